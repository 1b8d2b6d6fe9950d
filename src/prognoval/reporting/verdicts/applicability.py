"""Rejects a criterion that matches no estimate, since it would judge nothing."""

from collections.abc import Sequence

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.estimate import DEVELOPMENT
from prognoval.core.formatting import format_exact, format_list, format_truncated_list, quote_text
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates, is_same_value

_SELECTOR_FIELDS = (
    "model",
    "cohort",
    "horizon",
    "snooze",
    "subgroup",
    "centre",
    "outcome_class",
    "versus",
)
_HINTS = {
    "subgroup": " Name the column of subgroups with --by.",
    "centre": " Name the column of centres with --centre.",
    "versus": " Models and cohorts are compared with the first.",
}


def check_criterion_selector(
    criterion: Criterion, name: str, values: Sequence[object], *, has_hint: bool = False
) -> None:
    """Raise `InputError` if the field `name` of `criterion` is set to none of `values`.

    With `has_hint`, the message names the option that would provide such values.
    """
    if reason := _explain_unknown_value(name, criterion, values):
        raise _make_criterion_error(criterion, reason + _HINTS.get(name, "") * has_hint)


def check_criteria_models(criteria: Sequence[Criterion], models: Sequence[str]) -> None:
    """Raise `InputError` for a criterion that names a model outside `models`."""
    for criterion in criteria:
        reason = _explain_unknown_value("model", criterion, models)
        if models[1:] and not (criterion.subgroup or is_same_value(criterion.versus, DEVELOPMENT)):
            reason = reason or _explain_unknown_value("versus", criterion, models)
        if reason:
            raise _make_criterion_error(criterion, reason)


def check_criterion_matches(criterion: Criterion, estimate_sets: Sequence[ScopedEstimates]) -> None:
    """Raise `InputError` if `criterion` matches no row of `estimate_sets`."""
    if not any(
        estimates.is_selected_by(criterion) and estimates.find_rows(criterion)
        for estimates in estimate_sets
    ):
        raise _make_criterion_error(criterion, _explain_no_match(criterion, estimate_sets))


def _make_criterion_error(criterion: Criterion, reason: str) -> InputError:
    return InputError(f"The protocol's criterion on {criterion.measure} cannot be judged. {reason}")


def _explain_no_match(criterion: Criterion, estimate_sets: Sequence[ScopedEstimates]) -> str:
    rows = [row for estimates in estimate_sets for row in estimates.rows]
    for name in _SELECTOR_FIELDS:
        if explanation := _explain_unknown_value(
            name, criterion, [getattr(row, name) for row in rows]
        ):
            return explanation + _HINTS.get(name, "")
    applicable = [estimates for estimates in estimate_sets if estimates.is_selected_by(criterion)]
    if criterion.group is not None:
        labels = [
            cells["group"]
            for estimates in applicable
            for table in estimates.group_tables
            for cells in table.rows
        ]
        has_changed_groups = any(estimates.has_changed_groups for estimates in applicable)
        return (
            _explain_unknown_value("group", criterion, labels)
            or "The groups have no observed risk."
        ) + (
            " A position names no group once some are merged or empty."
            if has_changed_groups
            else ""
        )
    metric_rows = [
        row
        for estimates in applicable
        for row in estimates.rows
        if row.measure == criterion.measure
    ]
    if metric_rows and (
        explanation := _explain_unknown_value(
            "threshold", criterion, [row.threshold for row in metric_rows]
        )
    ):
        return explanation
    requirements = format_list(
        [requirement.value for requirement in criterion.definition.requirements]
    )
    if metric_rows or not applicable:
        return "This study has no result for all that it names together."
    return f"This study does not give it. Measures like it {requirements}."


def _explain_unknown_value(name: str, criterion: Criterion, values: Sequence[object]) -> str:
    requested = getattr(criterion, name)
    available = [value for value in dict.fromkeys(values) if value is not None]
    if requested is None or any(is_same_value(value, requested) for value in available):
        return ""
    suggestion = (
        format_suggestion(requested, map(str, available)) if isinstance(requested, str) else ""
    )
    available_text = (
        format_truncated_list([_format_selector_value(value) for value in available], max_count=12)
        or "none"
    )
    requested_text = _format_selector_value(requested)
    return f"It names {name} = {requested_text}, and this study has {available_text}.{suggestion}"


def _format_selector_value(value: object) -> str:
    return format_exact(value) if isinstance(value, int | float) else quote_text(str(value))
