"""Judges a criterion across centres or studies, whose pooled estimate can hide a failure."""

from collections.abc import Iterator

from prognoval.core.disclosure import build_policy
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import format_number, format_truncated_list, quote_text
from prognoval.core.verdicts import VerdictStatus
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.decision_rule import CriterionBounds, decide_interval, decide_row
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates, is_pooled

_STATUS_PHRASES: frozendict[VerdictStatus, str] = frozendict(
    {"met": "holds in", "not met": "does not hold in", "inconclusive": "is unsettled in"}
)


def judge_prediction_interval(bounds: CriterionBounds, row: Estimate) -> tuple[VerdictStatus, str]:
    """Return the status and comment of a pooled `row` that does not rule `bounds` out.

    The prediction interval decides, so more patients need not settle it.
    """
    low, high = row.prediction_lower, row.prediction_upper
    is_met = decide_row(bounds, row) == "met"
    average_text = (
        "The average satisfies it." if is_met else "The average's interval crosses the bound."
    )
    if low is None or high is None:
        return "inconclusive", f"{average_text} There is no prediction interval for a new place."
    is_met = is_met and decide_interval(bounds, row.estimate, low, high) == "met"
    interval_text = f"In a new place, expect {format_number(low)} to {format_number(high)}."
    return "met" if is_met else "inconclusive", f"{average_text} {interval_text}"


def build_centre_finding(
    criterion: Criterion, criterion_text: str, estimates: ScopedEstimates
) -> Iterator[Finding]:
    """Yield a finding that lists the centres by the status of `criterion` in each."""
    if criterion.centre or criterion.group is not None:
        return
    centres_by_status: dict[VerdictStatus, list[str]] = {status: [] for status in _STATUS_PHRASES}
    for centre in dict.fromkeys(row.centre for row in estimates.rows if row.centre):
        for row, _ in estimates.find_rows(criterion.model_copy(update={"centre": centre})):
            if row.estimate is not None and not is_pooled(row):
                centres_by_status[decide_row(criterion.bounds, row)].append(quote_text(centre))
    if clauses := [
        f"{_STATUS_PHRASES[status]} {format_truncated_list(centres, 5)}"
        for status, centres in centres_by_status.items()
        if centres
    ]:
        scope_label = f" for {estimates.name}" if estimates.name else ""
        message = (
            f"Place by place{scope_label}, the criterion {quote_text(criterion_text)} "
            f"{'; it '.join(clauses)}."
        )
        level: Severity = "caution" if centres_by_status["not met"] else "note"
        yield Finding(
            "criterion_by_place",
            message,
            level,
            estimates.scope.model,
            horizon=estimates.scope.horizon,
            policy=build_policy("centres", "groups", "thresholds"),
        )
