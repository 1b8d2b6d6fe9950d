"""The weighted logistic likelihood and its derivatives, in one pass over the rows.

The C library's exp and log take one number at a time and would be most of the cost, so both are
series here, exact to rounding, which compile to vector instructions.
"""

import math

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.kernels.compile import kernel

BLOCK_SIZE = 512
"""The rows in one block, few enough for the scratch arrays to stay in the L1 cache."""

_LN2 = math.log(2)
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH_SERIES = 1 / np.arange(31, 0, -2)


@kernel
def _exp_negative(x: float) -> float:
    x = min(x, 700.0)
    exponent = np.int64(x * (1 / _LN2) + 0.5)
    remainder = exponent * _LN2 - x
    series = 0.0
    for power in range(14):
        series = series * remainder + _EXP_SERIES[power]
    return series * np.int64((1023 - exponent) << 52).view(np.float64)


@kernel
def accumulate_logistic_likelihood(
    design: FloatArray,
    offset: FloatArray,
    is_case: BoolArray,
    weights: FloatArray,
    coefficients: FloatArray,
    scratch: FloatArray,
    score: FloatArray,
    information: FloatArray,
) -> float:
    """Return the log likelihood, and add to `score` and to the lower triangle of `information`.

    `design` has a row for each term after the intercept, `offset` may be empty, and `scratch` has
    the shape (3, BLOCK_SIZE).
    """
    log_likelihood = 0.0
    term_count = design.shape[0]
    linear, residual, variance = scratch[0], scratch[1], scratch[2]
    for start in range(0, weights.size, BLOCK_SIZE):
        row_count = min(BLOCK_SIZE, weights.size - start)
        for row in range(row_count):
            linear[row] = coefficients[0]
        if offset.size:
            column = offset[start:]
            for row in range(row_count):
                linear[row] += column[row]
        for term in range(term_count):
            column, coefficient = design[term, start:], coefficients[term + 1]
            for row in range(row_count):
                linear[row] += coefficient * column[row]

        weight, case = weights[start:], is_case[start:]
        residual_sum = variance_sum = 0.0
        for row in range(row_count):
            sign = 2.0 * case[row] - 1.0
            margin = sign * linear[row]
            odds = _exp_negative(abs(margin))
            reciprocal = 1.0 / ((1.0 + odds) * (2.0 + odds))
            max_probability = reciprocal * (2.0 + odds)
            # log(1 + odds) is 2 atanh(ratio), and the ratio is at most a third.
            ratio = reciprocal * (1.0 + odds) * odds
            series = 0.0
            for power in range(16):
                series = series * (ratio * ratio) + _ATANH_SERIES[power]
            log_likelihood += weight[row] * (min(margin, 0.0) - 2.0 * ratio * series)
            residual[row] = weight[row] * sign * max_probability * (odds if margin > 0 else 1.0)
            variance[row] = weight[row] * odds * max_probability * max_probability
            residual_sum += residual[row]
            variance_sum += variance[row]
        score[0] += residual_sum
        information[0, 0] += variance_sum

        weighted = linear
        for term in range(term_count):
            column = design[term, start:]
            residual_sum = variance_sum = 0.0
            for row in range(row_count):
                weighted[row] = variance[row] * column[row]
                residual_sum += residual[row] * column[row]
                variance_sum += weighted[row]
            score[term + 1] += residual_sum
            information[term + 1, 0] += variance_sum
            # Four sums at a time share their loads.
            for other in range(0, term - 2, 4):
                a, b = design[other, start:], design[other + 1, start:]
                c, d = design[other + 2, start:], design[other + 3, start:]
                sum_a = sum_b = sum_c = sum_d = 0.0
                for row in range(row_count):
                    sum_a += weighted[row] * a[row]
                    sum_b += weighted[row] * b[row]
                    sum_c += weighted[row] * c[row]
                    sum_d += weighted[row] * d[row]
                information[term + 1, other + 1] += sum_a
                information[term + 1, other + 2] += sum_b
                information[term + 1, other + 3] += sum_c
                information[term + 1, other + 4] += sum_d
            for other in range((term + 1) // 4 * 4, term + 1):
                other_column = design[other, start:]
                product = 0.0
                for row in range(row_count):
                    product += weighted[row] * other_column[row]
                information[term + 1, other + 1] += product
    return log_likelihood
