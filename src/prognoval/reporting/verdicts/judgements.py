"""Judges one criterion in one scope, with a comment that explains the status."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.grouped.performance import CASE_CONTROL_NOTE
from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_exact, format_number, format_percent, quote_text
from prognoval.core.verdicts import CriterionResult, VerdictStatus
from prognoval.reporting.verdicts.centres import judge_prediction_interval
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.decision_rule import (
    CriterionBounds,
    decide_row,
    has_disjoint_interval,
)
from prognoval.reporting.verdicts.required_sample_size import estimate_required_patients
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates, is_pooled

APPARENT_COMMENT = "Apparent performance flatters a model, so it cannot meet a criterion."
CERTAINTY_COMMENT = (
    "A claim of certainty is refuted by one exception, such as one survivor, and can never be "
    "proved."
)
BOTH_COHORTS_COMMENT = " The earlier cohort would have to grow in proportion."
_NO_ESTIMATE_COMMENT = "This study does not give it here."


def judge_criterion(
    criterion: Criterion, estimates: ScopedEstimates, *, is_setting_apparent: bool
) -> Iterator[CriterionResult]:
    """Yield a result for each row that `criterion` selects, or one inconclusive result."""
    lower_bound, upper_bound = criterion.stated_bounds
    template = CriterionResult(
        criterion=format_criterion(criterion),
        verdict="inconclusive",
        at_least=lower_bound,
        at_most=upper_bound,
        comment=_NO_ESTIMATE_COMMENT,
        outcome_class=estimates.outcome_class,
        **estimates.scope.to_fields(),
        **criterion.model_dump(include={"measure", "threshold", "subgroup", "centre", "versus"}),
    )
    rows = estimates.find_rows(criterion)
    if not rows:
        yield template
    for row, group in rows:
        is_apparent = is_setting_apparent or estimates.is_row_apparent(row)
        status, comment, required_count = _judge_row(criterion, row, is_apparent)
        yield replace(
            template,
            criterion=format_criterion(criterion.model_copy(update={"snooze": row.snooze}), group),
            group=group,
            threshold=row.threshold,
            verdict=status,
            estimate=row.estimate,
            lower=row.lower,
            upper=row.upper,
            patients_needed=required_count,
            comment=comment,
            is_apparent=is_apparent and _is_blocked_if_apparent(criterion, row),
            needs_both_cohorts=required_count is not None and _uses_earlier_cohort(row),
        )


def _is_blocked_if_apparent(criterion: Criterion, row: Estimate) -> bool:
    """Return whether `row` has an ordinary interval that does not rule `criterion` out."""
    if row.estimate is None or "case_control" in row.traits or has_disjoint_interval(row):
        return False
    return (
        not criterion.bounds.requires_certainty and decide_row(criterion.bounds, row) != "not met"
    )


def _uses_earlier_cohort(row: Estimate) -> bool:
    return bool(row.cohort and row.versus) or "uncertain_predictions" in row.traits


def _judge_row(
    criterion: Criterion, row: Estimate, is_apparent: bool
) -> tuple[VerdictStatus, str, int | None]:
    bounds = criterion.bounds
    if row.estimate is None:
        return "inconclusive", f"Not estimable: {row.reason or 'no reason was recorded'}.", None
    if "case_control" in row.traits:
        return "inconclusive", CASE_CONTROL_NOTE, None
    status = decide_row(bounds, row)
    if has_disjoint_interval(row):
        return status, row.note or "", None
    if bounds.requires_certainty:
        observation = (
            "These patients refute it." if status == "not met" else "There is no exception yet."
        )
        return status, f"{CERTAINTY_COMMENT} {observation}", None
    if is_apparent and _is_blocked_if_apparent(criterion, row):
        return "inconclusive", APPARENT_COMMENT, None
    if is_pooled(row) and status != "not met":
        return *judge_prediction_interval(bounds, row), None
    if status != "inconclusive":
        return status, "", None
    required_count = estimate_required_patients(row, bounds)
    return (
        status,
        _describe_required_size(
            row, bounds, required_count, criterion.subgroup or criterion.centre
        ),
        required_count,
    )


def _describe_required_size(
    row: Estimate, bounds: CriterionBounds, required_count: int | None, subset_label: str | None
) -> str:
    if row.lower is None or row.upper is None:
        return row.note or "Its interval has no end."
    if row.estimate is None or not row.n:
        return "The interval crosses the bound."
    if required_count is None:
        return "The estimate is so near the bound that no study would settle it."
    outcome = "met" if bounds.contains(row.estimate) else "not met"
    noun = f"patients in {quote_text(subset_label)}" if subset_label else "patients in all"
    forecast = (
        f"If the estimate held, about {required_count:,} {noun} would settle it as {outcome}."
    )
    return forecast + BOTH_COHORTS_COMMENT if _uses_earlier_cohort(row) else forecast


def format_criterion(criterion: Criterion, group: str | None = None) -> str:
    """Return `criterion` as text, such as `Sensitivity at threshold 0.2 is at least 90%`."""
    subject = criterion.definition.label
    if criterion.group is not None:
        subject += f" in group {quote_text(group or str(criterion.group))}"
    if criterion.threshold is not None:
        subject += f" at threshold {format_exact(criterion.threshold)}"
    if criterion.threshold_rule:
        subject += f" at threshold {criterion.threshold_rule}"
    if criterion.snooze:
        subject += f" with a snooze of {format_exact(criterion.snooze)} h"
    for subset_label in filter(None, (criterion.subgroup, criterion.centre)):
        subject += f" in {quote_text(subset_label)}"
    if criterion.versus:
        subject += f" less that of {quote_text(criterion.versus)}"
    format_bound = format_percent if criterion.definition.is_percentage else format_number
    lower_bound, upper_bound = (
        None if bound is None else format_bound(bound, 4) for bound in criterion.stated_bounds
    )
    if lower_bound and upper_bound:
        return f"{subject} is between {lower_bound} and {upper_bound}"
    if criterion.bounds.requires_certainty:
        return f"{subject} is {lower_bound or upper_bound}"
    return (
        f"{subject} is at least {lower_bound}"
        if lower_bound
        else f"{subject} is at most {upper_bound}"
    )
