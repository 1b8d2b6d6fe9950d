"""Coarsens the data of figures, so that no step, segment or bar identifies a single patient."""

from itertools import pairwise

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array
from prognoval.samples.ranked_sample import RankedSample

MIN_BIN_COUNT = 5
_COUNT_TOLERANCE = 1e-6
"""Needed because a row of stacked imputed data sets counts as a fraction of a patient."""


def select_spaced_indices(
    cumulative_counts: FloatArray, min_count: int = MIN_BIN_COUNT
) -> Int32Array:
    """Return the indices of a curve's points that are at least `min_count` patients apart.

    The first and last points are always included. So is a point that adds no patient to the
    previous one, which keeps a flat segment flat.
    """
    counts = cumulative_counts.tolist()
    indices = [0]
    for index, count in enumerate(counts[1:-1], 1):
        distances = abs(count - counts[indices[-1]]), abs(counts[-1] - count)
        if not any(
            _COUNT_TOLERANCE < distance < min_count - _COUNT_TOLERANCE for distance in distances
        ):
            indices.append(index)
    return np.unique([*indices, len(counts) - 1])


def smooth_small_bars(heights: FloatArray, patient_counts: FloatArray) -> FloatArray:
    """Return `heights` with each bar of few patients averaged with its neighbours."""
    runs = pairwise(select_spaced_indices(np.append(0, np.cumsum(patient_counts))))
    return np.concatenate([np.full(end - start, heights[start:end].mean()) for start, end in runs])


def compute_tail_proportion(patient_count: float, tail: float) -> float:
    """Return `tail`, raised to hold `MIN_BIN_COUNT` patients so that it hides extreme values."""
    return min(max(tail, MIN_BIN_COUNT / patient_count), 0.5)


def compute_trimmed_range(sample: RankedSample, tail: float) -> tuple[float, float]:
    """Return the range of the predictions without each `tail`, rounded to hide patients' values."""
    tail = compute_tail_proportion(sample.unweighted.patient_count, tail)
    return round_range_inwards(*sample.compute_quantiles([tail, 1 - tail]).tolist())


def round_range_inwards(low: float, high: float) -> tuple[float, float]:
    """Return `low` and `high` rounded towards each other, by at most 1% of their difference."""
    if not high > low:
        return (float(f"{low:.3g}"),) * 2
    step = 10.0 ** np.floor(np.log10(high - low) - 2)
    return float(np.ceil(low / step - 1e-9) * step), float(np.floor(high / step + 1e-9) * step)
