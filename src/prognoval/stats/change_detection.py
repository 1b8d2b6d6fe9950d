"""Tests for a change in a series of estimates: a linear trend, and a shift in any window."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from prognoval.core.arrays import FloatArray

MIN_POINTS_FOR_TREND = 3
_WINDOW_GROWTH = 1.5


@dataclass(frozen=True)
class Trend:
    """The slope of a linear trend, with its standard error."""

    slope: float
    se: float
    """Inflated if the estimates scatter about the line more than their errors explain."""


@dataclass(frozen=True)
class Shift:
    """The estimates at indices `start` to `end` - 1, against all the others."""

    start: int
    end: int
    z: float
    p_value: float
    """Adjusted for every window that was scanned."""


def fit_trend(times: FloatArray, values: FloatArray, covariance: FloatArray) -> Trend:
    """Return the generalised least squares slope of `values` on `times`, of three or more."""
    precision = np.linalg.inv(covariance)
    design = np.column_stack([np.ones(times.size), times - times.mean()])
    coefficient_covariance = np.linalg.inv(design.T @ precision @ design)
    coefficients = coefficient_covariance @ design.T @ precision @ values
    residuals = values - design @ coefficients
    dispersion = float(residuals @ precision @ residuals) / (times.size - 2)
    se = math.sqrt(max(dispersion, 1) * coefficient_covariance[1, 1])
    return Trend(float(coefficients[1]), se)


def scan_for_shift(values: FloatArray, covariance: FloatArray) -> Shift:
    """Return the window of consecutive `values`, of two or more, that differs most from the rest.

    Half of the error rate goes to the windows that end with the series, since a recent change
    matters most, and half to the earlier ones.
    """
    value_count = values.size
    lengths = np.unique(np.rint(_WINDOW_GROWTH ** np.arange(value_count)))
    lengths = lengths[lengths < value_count - 1].astype(np.int64).tolist()
    recent_windows = [
        (value_count - length, value_count) for length in sorted({*lengths, value_count - 1})
    ]
    earlier_windows = [
        (start, start + length) for length in lengths for start in range(1, value_count - length)
    ] + [(0, length) for length in lengths if length > 1 and value_count - length not in lengths]
    starts, ends = np.array(recent_windows + earlier_windows).T
    indices = np.arange(value_count)
    windows = ((indices >= starts[:, None]) & (indices < ends[:, None])).astype(np.float64)
    precision = np.linalg.inv(covariance)
    totals = precision.sum(axis=0)
    contrasts = windows @ (precision - np.outer(totals, totals) / totals.sum())
    z = contrasts @ values / np.sqrt((contrasts * windows).sum(axis=1))
    family_sizes = np.repeat(
        [len(recent_windows), len(earlier_windows)], [len(recent_windows), len(earlier_windows)]
    )
    p_values = 2 * ndtr(-np.abs(z)) * family_sizes * (2 if earlier_windows else 1)
    best_index = int(np.abs(z).argmax())
    return Shift(
        int(starts[best_index]),
        int(ends[best_index]),
        float(z[best_index]),
        min(float(p_values.min()), 1),
    )
