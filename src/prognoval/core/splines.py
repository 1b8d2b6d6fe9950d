"""Harrell's restricted cubic splines."""

from collections.abc import Callable

import numpy as np

from prognoval.core.arrays import FloatArray

KNOT_CENTILES = frozendict(
    {
        3: (0.10, 0.50, 0.90),
        4: (0.05, 0.35, 0.65, 0.95),
        5: (0.05, 0.275, 0.50, 0.725, 0.95),
        6: (0.05, 0.23, 0.41, 0.59, 0.77, 0.95),
        7: (0.025, 0.1833, 0.3417, 0.50, 0.6583, 0.8167, 0.975),
    }
)
# rms treats a value as tied if this proportion of patients have it.
_MIN_TIED_PROPORTION = 0.05
# In a smaller sample, rms puts the outer knots at the fifth lowest and fifth highest values.
_MIN_LARGE_SAMPLE = 100


def compute_rms_knots(
    values: FloatArray,
    counts: FloatArray,
    knot_count: int,
    compute_quantiles: Callable[[FloatArray, FloatArray], FloatArray],
) -> FloatArray:
    """Return the distinct knots that `rcs(x, knot_count)` has in R's rms. There may be under 3.

    Args:
        values: The values of x, sorted.
        counts: How many patients each value stands for.
        knot_count: From 3 to 7.
        compute_quantiles: From counts and probabilities to the type 7 quantiles of `values`.
    """
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    frequencies = np.add.reduceat(counts, starts)
    distinct, frequencies = values[starts][frequencies > 0], frequencies[frequencies > 0]
    if distinct.size <= knot_count + 2:
        return distinct[1:-1]
    is_tied = frequencies / frequencies.sum() >= _MIN_TIED_PROPORTION
    # If only an extreme value is tied, its neighbour is a knot and the others lie beyond that.
    has_floor, has_ceiling = is_tied[[0, -1]] & ~is_tied[1:-1].any()
    if has_floor:
        counts = counts * (values > distinct[1])
    if has_ceiling:
        counts = counts * (values < distinct[-2])
    fixed = distinct[[1, -2]][[has_floor, has_ceiling]]
    free_count, tail = knot_count - fixed.size, KNOT_CENTILES[knot_count][0]
    probabilities = np.linspace(tail if free_count > 2 else 0.5, 1 - tail, free_count)
    if free_count > 1 and 5 < (size := counts.sum()) < _MIN_LARGE_SAMPLE:
        fifth = 4 / (size - 1)
        probabilities[0] = probabilities[0] if has_floor else fifth
        probabilities[-1] = probabilities[-1] if has_ceiling else 1 - fifth
    return np.union1d(fixed, compute_quantiles(counts, probabilities))


def compute_spline_basis(x: FloatArray, knots: FloatArray) -> FloatArray:
    """Return `x` and its k - 2 cubic terms as rows, scaled by the squared range of the k `knots`.

    With fewer than three knots, the only row is `x`.
    """
    basis = np.empty((max(len(knots) - 1, 1), x.size))
    basis[0] = x
    if len(knots) < 3:
        return basis

    def compute_truncated_cube(knot: float) -> FloatArray:
        excess = x - knot
        np.maximum(excess, 0, out=excess)
        excess *= excess * excess
        return excess

    last, penultimate = compute_truncated_cube(knots[-1]), compute_truncated_cube(knots[-2])
    difference = last - penultimate
    for row, knot in zip(basis[1:], knots, strict=False):
        np.multiply(difference, (knots[-2] - knot) / (knots[-1] - knots[-2]), out=row)
        row += compute_truncated_cube(knot)
        row -= penultimate
        row /= (knots[-1] - knots[0]) ** 2
    return basis
