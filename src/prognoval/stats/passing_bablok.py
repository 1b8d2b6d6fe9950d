"""Passing and Bablok's (1983) regression, without enumerating the slopes of all pairs of samples.

The slopes below b are the pairs that y - b x orders opposite to x. They are counted in O(n log n),
as for concordance, and bisection then finds the slope of any rank.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.kernels.pairs import sum_lower_ranked
from prognoval.stats import intervals
from prognoval.stats.agreement import RegressionLine, estimate_quantile
from prognoval.stats.intervals import Interval, IntervalSettings

MAX_SAMPLES = 20_000
_SIGNIFICANT_DIGITS = 11
_BISECTION_STEPS = 50


def fit_passing_bablok(
    old: FloatArray, new: FloatArray, settings: IntervalSettings
) -> RegressionLine:
    """Fit the line that gives `new` from `old`.

    Raises NotEstimableError unless its slope is positive.
    """
    order = np.lexsort((new, old))
    if is_thinned := order.size > MAX_SAMPLES:
        order = order[np.linspace(0, order.size - 1, MAX_SAMPLES).round().astype(np.int64)]
    slope = _estimate_slope(old[order], new[order], settings)
    if is_thinned:
        slope = replace(slope, note=f"From {MAX_SAMPLES:,} evenly spaced samples.")
    if not 0 < slope.estimate < math.inf or math.isinf(slope.upper):
        raise NotEstimableError("the new values do not rise steadily with the old")
    # The paper's limits allow only for the slope, and are too narrow for values either side of 0.
    intercept = estimate_quantile(new - slope.estimate * old, 0.5, settings)
    if slope.lower < slope.upper:
        intercept = intervals.propagate_uncertainty(
            intercept, [(slope, lambda b: float(np.median(new - b * old)))]
        )
    return RegressionLine(
        replace(intercept, method="order statistics, with the slope's error"), slope
    )


def _estimate_slope(x: FloatArray, y: FloatArray, settings: IntervalSettings) -> Interval:
    """Slopes of -1 are omitted, and those below -1 rank above all others. Rows must be sorted by
    `x`.
    """
    sample_count = x.size
    duplicate_count = _count_tied_pairs(x + 1j * y)
    # Rounding finds the slopes that are -1 in decimal, though not in binary.
    sums = np.round((x + y) / max(np.abs(x).max(), np.abs(y).max()), _SIGNIFICANT_DIGITS + 1)
    minus_one_count = _count_tied_pairs(sums) - duplicate_count
    skipped_count = _count_inversions(sums) + minus_one_count
    slope_count = sample_count * (sample_count - 1) // 2 - duplicate_count - minus_one_count
    # Equal standard deviations keep the bisection's precision in any units.
    scale = float(y.std() / x.std())
    x, y = (x - x.mean()) * scale, y - y.mean()

    @cache
    def count_slopes_below(angle: float) -> int:
        return _count_inversions(y * math.cos(angle) - x * math.sin(angle)) - skipped_count

    def find_slope_at_rank(rank: int) -> float:
        low, high = math.atan(-1 / scale), math.pi / 2 - 1e-9
        if count_slopes_below(high) < rank:
            return math.inf
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            low, high = (middle, high) if count_slopes_below(middle) < rank else (low, middle)
        return float(
            f"{scale * round(math.tan(high), _SIGNIFICANT_DIGITS + 2):.{_SIGNIFICANT_DIGITS}g}"
        )

    margin = settings.z * math.sqrt(sample_count * (sample_count - 1) * (2 * sample_count + 5) / 18)
    if (lower_rank := round((slope_count - margin) / 2)) < 1:
        raise NotEstimableError("too few samples differ")
    estimate = (
        find_slope_at_rank((slope_count + 1) // 2) + find_slope_at_rank(slope_count // 2 + 1)
    ) / 2
    lower, upper = find_slope_at_rank(lower_rank), find_slope_at_rank(slope_count - lower_rank + 1)
    return Interval(estimate, (upper - lower) / (2 * settings.z), lower, upper, "Passing-Bablok")


def _count_tied_pairs(values: np.ndarray) -> int:
    counts = np.unique(values, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _count_inversions(values: FloatArray) -> int:
    """Return the number of pairs whose earlier value is the greater."""
    ranks = np.unique(-values, return_inverse=True)[1].astype(np.int32)
    all_rows, counts = np.ones(values.size, np.bool_), np.zeros(values.size)
    tree = np.zeros(values.size + 1)
    sum_lower_ranked(np.ones(values.size), ranks, all_rows, all_rows, tree, counts)
    return round(counts.sum())
