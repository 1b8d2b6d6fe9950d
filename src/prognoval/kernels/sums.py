"""Sums over rows, without temporary arrays."""

from prognoval.core.arrays import FloatArray, Int32Array
from prognoval.kernels.compile import kernel


@kernel
def dot_product(left: FloatArray, right: FloatArray) -> float:
    total = 0.0
    for row in range(left.size):
        total += left[row] * right[row]
    return total


@kernel
def sum_weighted_squares(values: FloatArray, counts: FloatArray) -> float:
    total = 0.0
    for row in range(values.size):
        total += counts[row] * values[row] * values[row]
    return total


@kernel
def add_by_cell(totals: FloatArray, cell: Int32Array, amounts: FloatArray) -> None:
    """Add each row's amount to the total of its cell."""
    for row in range(cell.size):
        totals[cell[row]] += amounts[row]


@kernel
def count_draws(counts: FloatArray, draws: Int32Array) -> None:
    """Add 1 to `counts` at each index in `draws`."""
    for draw in draws:
        counts[draw] += 1.0


@kernel
def compute_linear_predictor(
    design: FloatArray, coefficients: FloatArray, intercept: float, out: FloatArray
) -> None:
    """Fill `out` with each patient's linear predictor. BLAS is slow at this with few terms."""
    for row in range(out.size):
        out[row] = intercept
    for term in range(coefficients.size):
        column, coefficient = design[term], coefficients[term]
        for row in range(out.size):
            out[row] += coefficient * column[row]


@kernel
def scale_and_shift_by_cell(
    values: FloatArray, cell: Int32Array, scale: FloatArray, shift: FloatArray, out: FloatArray
) -> None:
    """Fill `out` with `values`, each scaled and shifted by the constants of its cell."""
    for row in range(cell.size):
        out[row] = values[row] * scale[cell[row]] + shift[cell[row]]


@kernel
def add_products_by_cell(
    totals: FloatArray, cell: Int32Array, left: FloatArray, right: FloatArray
) -> None:
    """Add each row's product of `left` and `right` to the total of its cell."""
    for row in range(cell.size):
        totals[cell[row]] += left[row] * right[row]
