"""Recovers the traits of estimates and judgements from the text that version 0.1.0 saved."""

from dataclasses import replace

from prognoval.core.estimate import Estimate
from prognoval.core.traits import EstimateTrait
from prognoval.core.verdicts import Verdict, Verdicts

_METHOD_PHRASES: dict[EstimateTrait, str] = {
    "multiply_imputed": "Rubin's rules",
    "random_effects": "random effects (",
    "count_model": "count model",
}
_CASE_CONTROL_NOTE = "A case-control sample fixes the share of events, so"
_SUPPRESSED_COMMENT = "Its value is hidden, to protect a small count."


def migrate_estimate(row: Estimate) -> Estimate:
    """Return `row` with the stored traits that its method and note state."""
    traits = [trait for trait, phrase in _METHOD_PHRASES.items() if phrase in (row.method or "")]
    if (row.note or "").startswith(_CASE_CONTROL_NOTE):
        traits.append("case_control")
    return replace(row, traits=tuple(traits))


def migrate_verdicts(verdicts: Verdicts) -> Verdicts:
    """Return `verdicts` with each judgement marked as suppressed if its comment says so."""

    def migrate_verdict(verdict: Verdict) -> Verdict:
        criteria = (
            replace(judgement, is_suppressed=judgement.comment == _SUPPRESSED_COMMENT)
            for judgement in verdict.criteria
        )
        return replace(verdict, criteria=tuple(criteria))

    return replace(
        verdicts,
        clinical=migrate_verdict(verdicts.clinical),
        statistical=migrate_verdict(verdicts.statistical),
    )
