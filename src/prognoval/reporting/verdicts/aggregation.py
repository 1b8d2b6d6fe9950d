"""Aggregates criterion results to a verdict for each scope and for the whole report."""

from collections.abc import Mapping, Sequence

from prognoval.core.formatting import format_truncated_list
from prognoval.core.verdicts import (
    CriterionResult,
    ScopeVerdict,
    Verdict,
    VerdictStatus,
    format_required_sample_size,
)
from prognoval.reporting.verdicts.decision_rule import combine_statuses
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates

type JudgementsByScope = Mapping[ScopedEstimates, Sequence[CriterionResult]]

_STATUS_PHRASES: frozendict[VerdictStatus, str] = frozendict(
    {"met": "held for", "not met": "did not hold for", "inconclusive": "is unsettled for"}
)


def aggregate_judgements(judgements_by_scope: JudgementsByScope, noun: str) -> Verdict:
    """Return a verdict, which is met only if it is met in every scope.

    `noun` is what its reason calls a criterion.
    """
    statuses = {
        estimates: combine_statuses(judgement.verdict for judgement in members)
        for estimates, members in judgements_by_scope.items()
    }
    # A development cohort can fail a model, but is no reason to doubt one that held elsewhere.
    validated_models = {
        estimates.scope.model for estimates in judgements_by_scope if not estimates.is_development
    }
    decisive_statuses = {
        estimates: status
        for estimates, status in statuses.items()
        if not estimates.is_development
        or status == "not met"
        or estimates.scope.model not in validated_models
    }
    verdict = combine_statuses(decisive_statuses.values())
    deciding = [
        judgement
        for estimates in decisive_statuses
        for judgement in judgements_by_scope[estimates]
        if judgement.verdict == verdict
    ]
    reason = _explain_verdict(verdict, deciding, noun)
    if any(estimates.name for estimates in decisive_statuses):
        reason = f"it {_describe_scopes(decisive_statuses)}: {reason}"
    cases = tuple(
        ScopeVerdict(
            name=estimates.name,
            verdict=status,
            outcome_class=estimates.outcome_class,
            development=estimates.is_development,
            **estimates.scope.to_fields(),
        )
        for estimates, status in statuses.items()
    )
    criteria = tuple(judgement for members in judgements_by_scope.values() for judgement in members)
    return Verdict(verdict, f"{reason[0].upper()}{reason[1:]}", criteria, cases)


def _describe_scopes(statuses: Mapping[ScopedEstimates, VerdictStatus]) -> str:
    names = {
        status: [
            _format_scope_label(estimates)
            for estimates in statuses
            if statuses[estimates] == status
        ]
        for status in _STATUS_PHRASES
    }
    return "; it ".join(
        f"{_STATUS_PHRASES[status]} {format_truncated_list(members, 4)}"
        for status, members in names.items()
        if members
    )


def _format_scope_label(estimates: ScopedEstimates) -> str:
    return f"the model {estimates.name}" if estimates.name.startswith("with ") else estimates.name


def _explain_verdict(verdict: VerdictStatus, deciding: Sequence[CriterionResult], noun: str) -> str:
    if verdict == "met":
        return f"the whole interval satisfies every {noun}."
    criterion_texts = list(
        dict.fromkeys(f'"{judgement.criterion.replace('"', "'")}"' for judgement in deciding)
    )
    criteria_text = f"the {noun} {criterion_texts[0]}" + (
        f" and {len(criterion_texts) - 1} more" if criterion_texts[1:] else ""
    )
    if verdict == "not met":
        return f"the data rule out {criteria_text}."
    if all(judgement.is_apparent for judgement in deciding):
        return f"apparent performance cannot meet a {noun}, so the model needs new patients."
    sizes = [
        judgement.patients_needed or 0
        for judgement in deciding
        if not (judgement.subgroup or judgement.centre)
    ]
    needs_one_cohort = not any(judgement.needs_both_cohorts for judgement in deciding)
    if needs_one_cohort and len(sizes) == len(deciding) and all(sizes):
        return f"the data leave open {criteria_text}{format_required_sample_size(max(sizes))}."
    return f"the data leave open {criteria_text}."
