"""Finds outcomes that a look determines because each is 0 or 1.

The linear program in `audit` allows fractional outcomes. It therefore misses a patient whose
prediction is so unusual that the other patients can offset only part of a changed outcome.
"""

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray

_MIN_LEVERAGE = 0.3
_MAX_OUTLIERS = 10
_TOLERANCE = 1e-9


def has_determined_outcome(scores: FloatArray, is_event: BoolArray) -> bool:
    """Return whether the number of events and their sums of `scores` fix some patient's outcome.

    Args:
        scores: A row for each sum that the reader knows, and a column for each patient.
        is_event: Each patient's outcome. Both outcomes must occur.

    Each score is checked, and so is the combination that best isolates each outlying patient.
    """
    centred = scores - scores.mean(axis=1, keepdims=True)
    _, singular_values, directions = np.linalg.svd(centred, full_matrices=False)
    basis = directions[singular_values > _TOLERANCE * max(singular_values[0], 1)]
    leverage = np.square(basis).sum(axis=0)
    outliers = np.flatnonzero(leverage > _MIN_LEVERAGE)
    outliers = outliers[np.argsort(-leverage[outliers])[:_MAX_OUTLIERS]]
    isolating_scores = basis[:, outliers].T @ basis
    return any(_forces_outcome(score, is_event) for score in (*centred, *isolating_scores))


def _forces_outcome(score: FloatArray, is_event: BoolArray) -> bool:
    """Return whether the events' sum of `score` is out of reach once some outcome is reversed."""
    observed, event_count = score[is_event].sum(), np.count_nonzero(is_event)
    tolerance = _TOLERANCE * (1 + np.abs(score).sum())
    for sign in (1, -1):
        ascending = np.sort(sign * score)
        slack = sign * observed - ascending[:event_count].sum()
        # The least sum rises by this much if the highest is an event, or if the lowest is not.
        rises = ascending[-1] - ascending[event_count - 1], ascending[event_count] - ascending[0]
        if max(rises) > slack + tolerance:
            return True
    return False
