"""The unweighted counts of patients on each side of a cut, for the check of small cells."""

from collections.abc import Iterable, Sequence

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import DEFAULT_MIN_CELL, CutCounts
from prognoval.kernels.follow_up import CENSORED
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample

_MAX_SHIFT = 200
"""The largest number of rows by which `align_edges` moves an edge."""


@cache_per_sample
def _accumulate_counts(sample: RankedSample) -> tuple[FloatArray, FloatArray, FloatArray | None]:
    """Return the cumulative counts of patients, of events and of censored patients, if any."""
    censored = None
    if sample.time_grid.has_censoring:
        is_censored = (sample.time_grid.status == CENSORED).take(sample.time_index)
        censored = np.cumsum(sample.counts * is_censored)
    return sample.cumulative_counts, np.cumsum(sample.counts * sample.is_case), censored


def _count_above(sample: RankedSample, indices: np.ndarray) -> FloatArray:
    """Return the counts of patients, events and controls from each of `indices` upwards."""
    patients, events, censored = (
        np.zeros(indices.size)
        if cumulative is None
        else cumulative[-1] - np.where(indices > 0, cumulative[indices - 1], 0)
        for cumulative in _accumulate_counts(sample.unweighted)
    )
    # Rounding removes the error of summing the fractional counts of imputed copies.
    return np.round(np.column_stack([patients, events, patients - events - censored]), 5)


def count_cuts(sample: RankedSample, indices: Iterable[int]) -> tuple[CutCounts, ...]:
    """Return the counts from each of `indices` to the top of the ranking."""
    return tuple(
        map(CutCounts._make, _count_above(sample, np.fromiter(indices, np.int64)).tolist())
    )


def count_at_thresholds(sample: RankedSample, thresholds: Iterable[float]) -> tuple[CutCounts, ...]:
    """Return the counts at or above each of `thresholds`, which are on the ranked scale."""
    return count_cuts(sample, map(sample.ranking.find_first_at_least, thresholds))


def align_edges(sample: RankedSample, edges: Sequence[int]) -> list[int]:
    """Return `edges` moved so that no small cell lies between them and the analysis's own cuts.

    Each inner edge moves to the nearest such index, or is dropped if there is none nearby.
    """
    parameters, values = sample.parameters, sample.ranking.values
    fixed_edges = [
        *map(sample.ranking.find_first_at_least, parameters.thresholds),
        *parameters.group_edges,
    ]
    aligned = [edges[0], edges[-1]]
    max_shift = min(_MAX_SHIFT, values.size // (2 * len(edges)))
    for edge in edges[1:-1]:
        candidates = np.arange(max(edge - max_shift, 1), min(edge + max_shift + 1, values.size))
        candidates = candidates[values[candidates] > values[candidates - 1]]
        other_counts = _count_above(sample, np.array([*fixed_edges, *aligned]))
        bands = np.abs(_count_above(sample, candidates)[:, None] - other_counts)
        cells = np.dstack([bands, bands[..., 0] - bands[..., 1]])
        allowed = candidates[~((cells > 1e-4) & (cells < DEFAULT_MIN_CELL - 1e-4)).any(axis=(1, 2))]
        if allowed.size:
            aligned.append(int(allowed[np.abs(allowed - edge).argmin()]))
    return sorted(set(aligned))
