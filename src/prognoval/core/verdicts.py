"""The records of the statistical and clinical verdicts."""

from dataclasses import dataclass, field
from typing import Literal

from prognoval.core.disclosure import INTERNAL

type VerdictStatus = Literal["met", "not met", "inconclusive", "not assessed"]
type ValidationSetting = Literal["apparent", "internal", "temporal", "external"]


@dataclass(frozen=True, kw_only=True)
class CriterionResult:
    """The result of one criterion, for one model in one cohort at one horizon."""

    criterion: str
    """In words, such as `AUC at least 0.7`."""
    verdict: VerdictStatus
    measure: str
    at_least: float | None = None
    at_most: float | None = None
    model: str | None = None
    cohort: str | None = None
    horizon: float | None = None
    threshold: float | None = None
    subgroup: str | None = None
    centre: str | None = None
    group: str | None = None
    versus: str | None = None
    outcome_class: str | None = field(default=None, metadata=INTERNAL)
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    patients_needed: int | None = None
    """The approximate total sample size that would decide an inconclusive criterion, if the
    estimate held.
    """
    comment: str = ""
    """For display only. Code reads the fields below instead."""
    is_apparent: bool = field(default=False, compare=False, metadata=INTERNAL)
    """It is inconclusive because apparent performance cannot meet a criterion."""
    needs_both_cohorts: bool = field(default=False, compare=False, metadata=INTERNAL)
    """`patients_needed` holds only if an earlier cohort grows in proportion."""
    is_suppressed: bool = field(default=False, compare=False, metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class ScopeVerdict:
    """The verdict for one model in one cohort at one horizon."""

    name: str
    verdict: VerdictStatus
    model: str | None = None
    cohort: str | None = None
    horizon: float | None = None
    outcome_class: str | None = field(default=None, metadata=INTERNAL)
    development: bool = False
    """The model was built here, so this cohort can count against it but not for it."""


@dataclass(frozen=True)
class Verdict:
    """An overall verdict, with its reason and the results that it rests on."""

    verdict: VerdictStatus
    why: str
    criteria: tuple[CriterionResult, ...] = ()
    cases: tuple[ScopeVerdict, ...] = ()


@dataclass(frozen=True)
class ProtocolRecord:
    """The name, hash, aim and text of a protocol."""

    name: str
    """The file's base name."""
    sha256: str
    aim: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Verdicts:
    """The statistical and clinical verdicts of a report."""

    statistical: Verdict
    clinical: Verdict
    evidence: str
    """How strong the evidence is, in a sentence."""
    protocol: ProtocolRecord | None = None


_NOT_ASSESSED = Verdict("not assessed", "This command judges no model.")
UNASSESSED_VERDICTS = Verdicts(statistical=_NOT_ASSESSED, clinical=_NOT_ASSESSED, evidence="")


def format_required_sample_size(patient_count: int) -> str:
    """Return the clause of a verdict's reason that gives `CriterionResult.patients_needed`."""
    return f", which about {patient_count:,} patients would settle if the estimates held"
