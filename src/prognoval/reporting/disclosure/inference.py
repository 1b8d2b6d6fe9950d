"""Recovers the counts at a cut from proportions, as a reader could.

A fresh result carries exact counts. A saved one does not, and nor does a held-out estimate.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.core.disclosure import CutCounts
from prognoval.core.elements import SliderStop, Table, ThresholdSlider
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Series
from prognoval.core.report import Report
from prognoval.reporting.disclosure.cell_rule import UNKNOWN, sum_counts
from prognoval.reporting.disclosure.populations import SampleCounts


def is_weighted(report: Report) -> bool:
    """Return whether the estimates of `report` are weighted, so that proportions are not counts."""
    return report.settings.has_weights or report.settings.prevalence is not None


def compute_followed_fraction(report: Report, cohort: str | None, horizon: float | None) -> float:
    """Return the proportion of the patients with no event who were not censored."""
    for summary in report.cohort_summaries:
        counts = summary.get_events(horizon) if summary.cohort in (None, cohort) else None
        if counts and (other_count := sum(count or 0 for count in counts.other_counts)):
            return 1 - (counts.censored_count or 0) / other_count
    return 1


@dataclass(frozen=True)
class CutInference:
    """Infers the counts at a cut from the proportions that a report shows."""

    followed_fraction: float
    is_weighted: bool

    def infer_total(self, size: SampleCounts) -> CutCounts:
        return CutCounts(*size, (size.patients - size.events) * self.followed_fraction)

    def infer_at_threshold(
        self, rows: Mapping[str, Estimate], total: CutCounts
    ) -> CutCounts | None:
        """Return None if `rows`, which are keyed by measure, do not give all four cells."""
        sensitivity, specificity, flagged_fraction = (
            rows[name].estimate if name in rows else None
            for name in ("sensitivity", "specificity", "share_flagged")
        )
        if (sensitivity is None and total.events) or (specificity is None and total.controls):
            return None
        if math.isnan(total.controls):
            return None
        patients = (
            UNKNOWN
            if flagged_fraction is None or self.is_weighted
            else flagged_fraction * total.patients
        )
        events = (sensitivity or 0) * total.events
        return CutCounts(patients, events, (1 - (specificity or 0)) * total.controls)

    def infer_at_stop(
        self, stop: SliderStop, slider: ThresholdSlider, total: CutCounts
    ) -> CutCounts:
        event_rate = stop.caught + stop.missed
        events = total.events * stop.caught / (event_rate or 1)
        controls = total.controls * stop.needless / (slider.per - event_rate or 1)
        if self.is_weighted:
            return CutCounts(UNKNOWN, events, controls)
        patients = total.patients * (stop.caught + stop.needless) / slider.per
        return CutCounts(patients, events, controls if self.followed_fraction == 1 else UNKNOWN)

    def infer_group_edges(self, table: Table) -> list[CutCounts | None]:
        """Return the cuts between the rows of a table of risk groups, from the best group up."""
        groups = [
            (patients, events, patients - events if self.followed_fraction == 1 else UNKNOWN)
            if isinstance(patients := row.get("patients"), int)
            and isinstance(events := row.get("events"), int)
            else None
            for row in table.rows
        ]
        complete_groups = [group for group in groups if group]
        if len(complete_groups) == len(groups):
            return [
                CutCounts(*sum_counts(complete_groups[index:]))
                for index in range(1, len(complete_groups))
            ]
        return [None] * (len(groups) - 1)

    def infer_roc_cuts(self, curve: Series, total: CutCounts) -> list[CutCounts]:
        return [
            CutCounts(UNKNOWN, round((y or 0) * total.events), round((x or 0) * total.controls))
            for x, y in zip(curve.x, curve.y, strict=True)
        ]
