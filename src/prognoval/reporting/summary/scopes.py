"""Selects and names the scopes that the summary describes, and tests their intervals."""

from collections.abc import Sequence
from dataclasses import replace

from prognoval.core.estimate import Estimate
from prognoval.core.report import Report
from prognoval.reporting.class_parts import format_class_label
from prognoval.reporting.verdicts.scoped_estimates import (
    ScopedEstimates,
    add_class_name,
    group_estimates,
    keep_varying_fields,
)


def list_summary_scopes(
    report: Report, *, include_comparators: bool = True
) -> list[ScopedEstimates]:
    """Return the estimates of each scope, under names that can begin a sentence.

    A development cohort is omitted if its model was also evaluated in another cohort.
    """
    has_cohorts = report.profile.has_group_counts
    candidates = [
        estimates
        for estimates in group_estimates(
            report, report.settings.development_cohorts if has_cohorts else None
        )
        if include_comparators or not estimates.is_comparator
    ]
    validated_models = {
        estimates.scope.model for estimates in candidates if not estimates.is_development
    }
    selected = [
        estimates
        for estimates in candidates
        if not (estimates.is_development and estimates.scope.model in validated_models)
    ]
    return [replace(estimates, name=_format_name(estimates, selected)) for estimates in selected]


def _format_name(estimates: ScopedEstimates, peers: Sequence[ScopedEstimates]) -> str:
    model, cohort, horizon = keep_varying_fields(estimates.scope, [peer.scope for peer in peers])
    if cohort and estimates.report.settings.has_landmarks:
        cohort = cohort.capitalize()
    subject = f"{cohort} ({model})" if cohort and model else cohort or model or ""
    horizon_label = "" if horizon is None else estimates.horizon_label
    name = subject + horizon_label if subject else horizon_label.strip().capitalize()
    if estimates.outcome_class is None:
        return name
    return (
        add_class_name(name, estimates.outcome_class)
        if name
        else f"Class {format_class_label(estimates.outcome_class)}"
    )


def is_above(row: Estimate | None, value: float) -> bool:
    """Return whether the whole interval of `row` is above `value`."""
    return row is not None and row.lower is not None and row.lower > value


def is_below(row: Estimate | None, value: float) -> bool:
    """Return whether the whole interval of `row` is below `value`."""
    return row is not None and row.upper is not None and row.upper < value
