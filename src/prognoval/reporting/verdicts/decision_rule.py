"""The rule behind both verdicts: a whole interval is compared with a criterion's bounds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from prognoval.core.estimate import Estimate
from prognoval.core.verdicts import VerdictStatus

_TOLERANCE = 1e-12


@dataclass(frozen=True)
class CriterionBounds:
    """The values that satisfy a criterion, both ends included."""

    at_least: float = -math.inf
    at_most: float = math.inf
    requires_certainty: bool = False
    """Only the end of the metric's range satisfies the criterion, as with a risk of 100%."""

    def contains(self, value: float) -> bool:
        return self.at_least - _TOLERANCE <= value <= self.at_most + _TOLERANCE


def decide_interval(
    bounds: CriterionBounds, estimate: float | None, lower: float | None, upper: float | None
) -> VerdictStatus:
    """Return the status of an interval against `bounds`.

    An `estimate` of None is not estimable, and a limit of None leaves that side open.
    """
    if estimate is None:
        return "inconclusive"
    if bounds.requires_certainty:
        # One exception refutes certainty, even where a bootstrap interval still reaches it.
        return "inconclusive" if bounds.contains(estimate) else "not met"
    lower = -math.inf if lower is None else lower
    upper = math.inf if upper is None else upper
    if upper < bounds.at_least or lower > bounds.at_most:
        return "not met"
    return "met" if bounds.at_least <= lower and upper <= bounds.at_most else "inconclusive"


def decide_row(bounds: CriterionBounds, row: Estimate) -> VerdictStatus:
    """Return the status of the interval of `row` against `bounds`."""
    if has_disjoint_interval(row):
        return "inconclusive"
    return decide_interval(bounds, row.estimate, row.lower, row.upper)


def has_disjoint_interval(row: Estimate) -> bool:
    """Return whether `row` is 1 / PSEP with a confidence set of two disjoint intervals."""
    return row.measure == "psep_reciprocal" and row.lower is None


def combine_statuses(statuses: Iterable[VerdictStatus]) -> VerdictStatus:
    """Return "not met" if any status is, "met" if all are, and otherwise "inconclusive"."""
    distinct = set(statuses)
    if "not met" in distinct:
        return "not met"
    if distinct <= {"not assessed"}:
        return "not assessed"
    return "met" if distinct == {"met"} else "inconclusive"
