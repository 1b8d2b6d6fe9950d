"""The rule that defines which counts are too small to disclose."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

from prognoval.core.elements import IntervalCell
from prognoval.core.estimate import SUPPRESSED_REASON, Estimate
from prognoval.core.report import Report
from prognoval.core.scope import Scope

HIDDEN_CELL = IntervalCell(None, reason=SUPPRESSED_REASON)
UNKNOWN = math.nan
"""A count that cannot be derived from the report. It is never small."""

MIN_SEARCH_BITS = 40
"""A look describes no set whose events can be assigned in fewer than 2 to this power ways."""

_TOLERANCE = 1e-4


class Member(NamedTuple):
    """A subgroup, period or centre: one of the parts that add up to a cohort."""

    partition: str | None
    """None if the column that defines it is not known."""
    label: str


class Disclosure(NamedTuple):
    """A set of patients whose outcomes a report sums."""

    scope: Scope
    member: Member | None = None
    flagged_count: float | None = None
    """So many patients from the top of the ranking. None stands for the measures of them all."""
    versus: tuple[str, float] | None = None
    """For a paired difference, the other model and the number of patients that it flags."""


@dataclass(frozen=True)
class CellRule:
    """A count is small from 1 to `min_cell - 1`. A count of 0 describes nobody."""

    min_cell: int
    level: float
    """The confidence level of the study's intervals."""
    is_sealed: bool = False
    """The reader knows every prediction and no outcome, so each cell must hold both outcomes."""
    approved: frozenset[Disclosure] | None = None
    """If set, the only sets of patients that may be described."""
    hidden_members: frozenset[Member] = frozenset()
    """Members to suppress whatever their counts, because those of another class are small."""
    rows_per_patient: int = 1
    """The maximum number of rows of one patient. The counts that are checked are of rows."""
    has_known_weights: bool = False
    """The reader knows each patient's weight, so a weighted count identifies a subset."""
    is_default: bool = False
    """It applies only because a file is being saved, so event curves keep their steps."""

    @property
    def min_rows(self) -> int:
        """The minimum number of rows that is certain to come from `min_cell` patients."""
        return (self.min_cell - 1) * self.rows_per_patient + 1

    def allows_counts(self, *counts: float) -> bool:
        """Return whether none of `counts` is small."""
        return not any(_TOLERANCE < abs(count) < self.min_rows - _TOLERANCE for count in counts)

    def allows_cell(self, patients: float, events: float, controls: float = UNKNOWN) -> bool:
        """Return whether a set of patients with these counts may be described."""
        outcome_counts = events, patients - events, controls
        is_uniform = abs(patients) > _TOLERANCE and any(abs(n) < 0.5 for n in outcome_counts)
        is_checked = self.has_known_weights and abs(patients) > _TOLERANCE
        if is_checked and compute_search_bits(abs(patients), abs(events)) < MIN_SEARCH_BITS:
            return False
        return self.allows_counts(patients, *outcome_counts) and not (self.is_sealed and is_uniform)

    def allows_differences(self, counts: Sequence[float]) -> bool:
        """Return whether each of `counts` is allowed, and the difference of any two."""
        return self.allows_counts(*counts, *(a - b for a, b in combinations(counts, 2)))

    def allows_fraction(self, fraction: float | None, total: float | None) -> bool:
        """Return whether `fraction` of `total`, and its complement, are both allowed counts."""
        if fraction is None or total is None:
            return False
        return self.allows_counts(fraction * total, (1 - fraction) * total)

    def allows_proportion(self, proportion: Estimate | IntervalCell) -> bool:
        """Apply `allows_fraction` with the denominator that the width of the interval implies."""
        fraction, z = proportion.estimate, NormalDist().inv_cdf((1 + self.level) / 2)
        if fraction is None:
            return False
        totals = [
            z * z * limit * (1 - limit) / (fraction - limit) ** 2  # Wilson's interval, inverted.
            for limit in (proportion.lower, proportion.upper)
            if limit is not None and _TOLERANCE**2 < limit < 1 - _TOLERANCE**2 and limit != fraction
        ]
        return bool(totals) and self.allows_fraction(fraction, min(totals))

    def is_approved(self, disclosure: Disclosure) -> bool:
        return self.approved is None or disclosure in self.approved


def build_cell_rule(report: Report, min_cell: int, *, is_sealed: bool = False) -> CellRule:
    """Return the rule under which no count in `report` describes fewer than `min_cell` patients.

    A suppressed study no longer has the most rows of one patient, so their mean is used.
    """
    row_counts = [
        rows.max_rows_per_patient or math.ceil((rows.row_count or 1) / (rows.patient_count or 1))
        for summary in report.cohort_summaries
        if (rows := summary.repeated_rows)
    ]
    return CellRule(min_cell, report.level, is_sealed, rows_per_patient=max(row_counts, default=1))


def compute_search_bits(patient_count: float, event_count: float) -> float:
    """Return log2 of the number of ways to assign `event_count` events to the patients."""
    other_count = max(patient_count - event_count, 0)
    logs = [math.lgamma(count + 1) for count in (patient_count, event_count, other_count)]
    return (logs[0] - logs[1] - logs[2]) / math.log(2)


def sum_counts(counts: Iterable[Sequence[float]]) -> tuple[float, ...]:
    """Return the element-wise sum of sequences of equal length."""
    return tuple(map(sum, zip(*counts, strict=True)))
