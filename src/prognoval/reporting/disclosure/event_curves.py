"""Coarsens event curves and their numbers at risk."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from prognoval.core.figure import CountsRow, Series
from prognoval.metrics.binning import MIN_BIN_COUNT, select_spaced_indices
from prognoval.reporting.disclosure.cell_rule import CellRule
from prognoval.reporting.disclosure.rounding import (
    compute_proportion_step,
    round_curve,
    select_points,
)

COARSENING_REMARK = (
    f"Straight lines join points that are {MIN_BIN_COUNT} or more events apart, so no patient has "
    "a step."
)


def coarsen_curve(curve: Series, patient_count: int, rule: CellRule) -> Series:
    """Return the observed `curve` of `patient_count` patients, with no step of few events."""
    if curve.kind == "step":
        # A saved curve has no counts, but each of its steps holds at least one event.
        step_counts = np.cumsum([0, *(first != second for first, second in pairwise(curve.y))])
        spaced = select_spaced_indices(np.array(curve.event_counts or step_counts, np.float64))
        curve = select_points(curve, np.isin(range(len(curve.x)), spaced).tolist()) or curve
        curve = replace(curve, kind="line")
    if rule.is_sealed:  # The limits give the number at risk.
        curve = replace(curve, lower=None, upper=None)
    if rule.min_rows > MIN_BIN_COUNT:
        return round_curve(curve, compute_proportion_step(patient_count, rule.min_rows))
    return curve


def suppress_at_risk(row: CountsRow, rule: CellRule) -> CountsRow:
    """Hide each small number at risk. An explicit `rule` also removes small differences."""
    if rule.is_default:
        shown = (
            count if count is None or rule.allows_counts(count) else None for count in row.counts
        )
        return replace(row, counts=tuple(shown))
    first, *later = (count or 0 for count in row.counts)
    counts = [first]
    for count in later:
        if not rule.allows_counts(counts[-1] - count):
            count = counts[-1]
        counts.append(count if rule.allows_counts(count) else 0)
    return replace(row, counts=tuple(counts))
