"""Loops over a design matrix, with a row for each term's column and a column for each patient."""

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.kernels.compile import kernel


@kernel
def gather_centred_columns(
    matrix: FloatArray,
    column_indices: Int64Array,
    rows: Int64Array,
    counts: FloatArray,
    out: FloatArray,
    statistics: FloatArray,
) -> None:
    """Copy the `column_indices` of the patients `rows` from `matrix` to `out`, minus their means.

    The three rows of `statistics` receive each column's mean, variance and maximum absolute value.
    """
    total = 0.0
    reference_row = 0
    for row in range(rows.size):
        total += counts[row]
        if counts[row] > 0:
            reference_row = row
    for index in range(column_indices.size):
        source, column = matrix[column_indices[index]], out[index]
        # Subtracting one of its own values makes a constant column exactly 0.
        origin = source[rows[reference_row]]
        for row in range(rows.size):
            column[row] = source[np.uint64(rows[row])] - origin
        mean = 0.0
        for row in range(rows.size):
            mean += counts[row] * column[row]
        mean /= total
        sum_of_squares = 0.0
        max_abs_bits = np.int64(0)
        for row in range(rows.size):
            value = column[row] - mean
            column[row] = value
            sum_of_squares += counts[row] * value * value
            # Absolute values are ordered like their bits, and integer comparisons vectorise.
            max_abs_bits = max(max_abs_bits, np.float64(abs(value)).view(np.int64))
        statistics[0, index] = origin + mean
        statistics[1, index] = sum_of_squares / total
        statistics[2, index] = np.int64(max_abs_bits).view(np.float64)


@kernel
def find_separating_columns(
    design: FloatArray, is_case: BoolArray, is_binary: bool, distances: FloatArray
) -> None:
    """Fill `distances` for each two-valued column in which exactly one value has a single outcome.

    The entry is the distance between the two values, and 0 for any other column. Unless
    `is_binary`, a value at which every patient has the event does not count, since its hazard is
    finite.
    """
    for index in range(design.shape[0]):
        column = design[index]
        first = second = column[0]
        # Bits 0 and 1 are a control and a case at the first value, and 2 and 3 at the second.
        seen_bits = 0
        for row in range(column.size):
            if first == second:
                second = column[row]
            if column[row] != first and column[row] != second:
                seen_bits = 15
            seen_bits |= 1 << (2 * (column[row] != first) + is_case[row])
            if seen_bits == 15:
                break
        required_bits = 3 if is_binary else 2
        is_separating = ((seen_bits & required_bits) == required_bits) != (
            (seen_bits >> 2 & required_bits) == required_bits
        )
        distances[index] = abs(second - first) if is_separating else 0.0


@kernel
def add_gram_matrix(design: FloatArray, weights: FloatArray, products: FloatArray) -> None:
    """Add the weighted inner product of each pair of columns to the lower triangle of `products`.

    It works in tiles of three columns by three, so that each loaded value is used three times.
    """
    last = design.shape[0] - 1
    for start in range(0, weights.size, 2048):
        weight = weights[start : start + 2048]
        for first in range(0, last + 1, 3):
            a, b = design[first, start:], design[min(first + 1, last), start:]
            c = design[min(first + 2, last), start:]
            for second in range(0, first + 1, 3):
                x, y = design[second, start:], design[min(second + 1, last), start:]
                z = design[min(second + 2, last), start:]
                ax = ay = az = bx = by = bz = cx = cy = cz = 0.0
                for row in range(weight.size):
                    wa, wb, wc = weight[row] * a[row], weight[row] * b[row], weight[row] * c[row]
                    ax, ay, az = ax + wa * x[row], ay + wa * y[row], az + wa * z[row]
                    bx, by, bz = bx + wb * x[row], by + wb * y[row], bz + wb * z[row]
                    cx, cy, cz = cx + wc * x[row], cy + wc * y[row], cz + wc * z[row]
                tile = (ax, ay, az, bx, by, bz, cx, cy, cz)
                for cell in range(9):
                    tile_row, tile_column = first + cell // 3, second + cell % 3
                    if tile_column <= tile_row <= last:
                        products[tile_row, tile_column] += tile[cell]
