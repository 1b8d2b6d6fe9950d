"""Detects event times that are too coarse to say which events precede a horizon."""

import math

import numpy as np
from scipy.special import bdtrc

from prognoval.core.arrays import FloatArray

_WINDOW = 0.05
"""A proportion of the horizon. Events within one window count as recorded at one visit."""
_MAX_CHANCE_P = 0.001
_MIN_AMBIGUOUS_PROPORTION, _MIN_AMBIGUOUS_COUNT = 0.05, 5
_GRID_TOLERANCE = 1e-3
"""Measured in steps. It admits months that were converted to years and stored to four decimals."""
_MIN_ZERO_RATIO = 0.2
"""The ratio of events at time 0 to events at one step. Rounding to nearest gives about 0.5."""


def is_horizon_before_visit(
    event_times: FloatArray, horizon: float, imputation_count: int = 1
) -> bool:
    """Return whether many events that are dated just after `horizon` may have preceded it.

    Events that are found at scheduled visits are heaped at those visits, and each happened at some
    time since the previous one. `imputation_count` is the number of rows for each patient.
    """
    later_times = event_times[event_times > horizon]
    if not later_times.size:
        return False
    visit, window = float(later_times.min()), _WINDOW * horizon
    earlier_times = event_times[event_times < visit - window]
    previous = float(earlier_times.max(initial=0))
    if np.allclose([visit - horizon, horizon - previous], event_times.min(), _GRID_TOLERANCE):
        return False  # The times are midpoints of intervals, and one interval ends at the horizon.
    heap_count = np.count_nonzero(later_times <= visit + window) // imputation_count
    reference_count = np.count_nonzero(earlier_times >= visit - 3 * window) // imputation_count
    # The reference spans two windows, and the event that defines `visit` is no evidence.
    p_value = bdtrc(heap_count - 2, heap_count - 1 + reference_count, 1 / 3)
    ambiguous_count = heap_count * (horizon - previous) / (visit - previous)
    event_count = (event_times.size - later_times.size) / imputation_count
    return bool(p_value < _MAX_CHANCE_P) and _is_material(ambiguous_count, event_count)


def infer_truncation_step(
    event_times: FloatArray, horizon: float, imputation_count: int = 1
) -> float | None:
    """Return the step to which times were rounded down, if many events are tied at `horizon`.

    Those events then happened up to one step after it. Events at time 0 are the evidence, since
    neither rounding up nor scheduled visits give any. Otherwise the result is None.
    """
    tied_count = np.count_nonzero(event_times == horizon)
    if not _is_material(
        tied_count / imputation_count, np.count_nonzero(event_times <= horizon) / imputation_count
    ):
        return None
    step = float(event_times[event_times > 0].min())
    multiples = event_times / step
    is_on_grid = np.abs(multiples - np.rint(multiples)).max() < _GRID_TOLERANCE
    zero_count = np.count_nonzero(event_times == 0)
    is_truncated = zero_count >= _MIN_ZERO_RATIO * np.count_nonzero(event_times == step)
    return step if is_on_grid and is_truncated else None


def _is_material(ambiguous_count: float, event_count: float) -> bool:
    """Return whether those events would move the observed risk by 5%, and by half its SE."""
    relative = _MIN_AMBIGUOUS_PROPORTION * event_count
    return ambiguous_count >= max(_MIN_AMBIGUOUS_COUNT, relative, math.sqrt(event_count) / 2)
