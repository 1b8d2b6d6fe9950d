"""One step of Newton's method, from the score and the lower triangle of the information."""

import math

from prognoval.core.arrays import FloatArray
from prognoval.kernels.compile import kernel

# A column whose pivot is below this fraction of its diagonal is collinear with the others.
_MIN_RELATIVE_PIVOT = 1e-12
_MAX_SWEEPS = 20_000


@kernel
def factor_cholesky(information: FloatArray, factor: FloatArray) -> int:
    """Fill in the lower `factor`, and count the collinear columns, whose diagonal is set to 0."""
    redundant_count = 0
    for row in range(information.shape[0]):
        current = factor[row]
        for column in range(row + 1):
            previous = factor[column]
            inner_product = 0.0
            for k in range(column):
                inner_product += current[k] * previous[k]
            remainder = information[row, column] - inner_product
            if column < row:
                current[column] = remainder / previous[column] if previous[column] > 0 else 0.0
            elif remainder > max(_MIN_RELATIVE_PIVOT * information[row, row], 1e-200):
                current[row] = math.sqrt(remainder)
            else:
                current[row] = 0.0
                redundant_count += 1
    return redundant_count


@kernel
def _solve_cholesky(factor: FloatArray, values: FloatArray) -> None:
    """Overwrite `values` with the solution of the system whose Cholesky factor is `factor`."""
    for row in range(values.size):
        inner_product = 0.0
        for k in range(row):
            inner_product += factor[row, k] * values[k]
        values[row] = (values[row] - inner_product) / factor[row, row]
    for row in range(values.size - 1, -1, -1):
        solution = values[row] / factor[row, row]
        values[row] = solution
        for k in range(row):
            values[k] -= factor[row, k] * solution


@kernel
def compute_newton_step(
    information: FloatArray, score: FloatArray, factor: FloatArray, step: FloatArray
) -> bool:
    """Fill in `step`, or return False if `information` is singular. `factor` is scratch space."""
    if factor_cholesky(information, factor):
        return False
    for row in range(score.size):
        step[row] = score[row]
    _solve_cholesky(factor, step)
    return True


@kernel
def invert_information(information: FloatArray, factor: FloatArray, inverse: FloatArray) -> None:
    """Fill in `inverse`, which starts as zeros. `factor` is scratch space."""
    factor_cholesky(information, factor)
    for row in range(inverse.shape[0]):
        inverse[row, row] = 1.0
        _solve_cholesky(factor, inverse[row])


@kernel
def compute_lasso_step(
    information: FloatArray,
    score: FloatArray,
    coefficients: FloatArray,
    l1: FloatArray,
    tolerances: FloatArray,
    step: FloatArray,
) -> None:
    """Fill in `step` by coordinate descent, under a penalty of `l1` times each absolute
    coefficient.

    The upper triangle of `information` is filled in, and `score` becomes the score after the step.
    """
    for row in range(score.size):
        step[row] = 0.0
        for column in range(row):
            information[column, row] = information[row, column]
    for _ in range(_MAX_SWEEPS):
        has_converged = True
        for row in range(score.size):
            hessian_row = information[row]
            if not hessian_row[row] > 0:
                continue
            unpenalised = (coefficients[row] + step[row]) * hessian_row[row] + score[row]
            target = (
                math.copysign(max(abs(unpenalised) - l1[row], 0.0), unpenalised) / hessian_row[row]
            )
            change = (target - coefficients[row]) - step[row]
            if change != 0:
                step[row] = target - coefficients[row]
                has_converged = has_converged and abs(change) < tolerances[row]
                for column in range(score.size):
                    score[column] -= change * hessian_row[column]
        if has_converged:
            return
