"""Quantiles of sorted values, in which a count stands for repeated rows."""

import numpy as np
from numpy.typing import ArrayLike

from prognoval.core.arrays import FloatArray


def get_order_statistics(
    values: FloatArray, cumulative_counts: FloatArray, ranks: ArrayLike
) -> FloatArray:
    """Return the values at `ranks`, which count patients from 0."""
    rows = np.searchsorted(cumulative_counts, np.asarray(ranks, np.float64), side="right")
    last_row = cumulative_counts.searchsorted(cumulative_counts[-1])
    statistics: FloatArray = values[np.minimum(rows, last_row)]
    return statistics


def compute_quantiles(
    values: FloatArray, cumulative_counts: FloatArray, levels: ArrayLike
) -> FloatArray:
    """Return the quantiles at `levels`, of Hyndman and Fan's type 7, which is R's default."""
    rank = (cumulative_counts[-1] - 1) * np.asarray(levels, np.float64)
    floor = np.floor(rank)
    below = get_order_statistics(values, cumulative_counts, floor)
    above = get_order_statistics(values, cumulative_counts, floor + 1)
    interpolated: FloatArray = below + (rank - floor) * (above - below)
    return interpolated
