"""The findings on whether a validation is independent of, and suited to, its models."""

from collections.abc import Iterable, Iterator

from prognoval.analysis.transportability.independence import CohortIndependence
from prognoval.analysis.transportability.results import ModelSuitability
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import (
    format_exact,
    format_percent,
    format_truncated_list,
    quote_text,
)
from prognoval.core.time_units import format_duration
from prognoval.core.verdicts import ValidationSetting
from prognoval.models.metadata import PerformanceClaim


def build_independence_findings(independence: CohortIndependence) -> Iterator[Finding]:
    """Yield a finding for each fingerprint that is unexpected, and for any overlap."""
    yield from build_own_cohort_findings(independence.models_built_on_validation)
    for name in independence.models_built_elsewhere:
        message = (
            f"The --development cohort is not exactly the one that {quote_text(name)} was built "
            "on, as its file's fingerprint shows. Check that it is the right file."
        )
        yield Finding("other_development_cohort", message, "caution", name, policy=NO_COUNTS)
    overlap = independence.overlap
    if overlap and overlap.shared_count:
        assert independence.setting
        yield _build_overlap_finding(
            overlap.shared_count, overlap.patient_count, independence.setting
        )
    elif overlap and overlap.is_coarse:
        message = (
            "Nearly all patients have the same inputs and outcome as somebody else, so a partial "
            "overlap between the cohorts would not show."
        )
        yield Finding("overlap_unknown", message, "note", policy=NO_COUNTS)


def _build_overlap_finding(
    shared_count: int, patient_count: int, setting: ValidationSetting
) -> Finding:
    if shared_count == patient_count:
        opening, hint = f"All {patient_count:,} patients", "Validate in other patients."
    else:
        percentage = format_percent(shared_count / patient_count)
        opening = f"About {shared_count:,} of the {patient_count:,} patients ({percentage})"
        hint = "Leave them out."
    return Finding(
        "overlap",
        f"{opening} are in the development cohort too: they have the same inputs and outcome, "
        f"beyond chance. The validation is therefore not external, and counts as {setting}. {hint}",
        "problem",
        policy=build_policy(
            "size",
            counts=(shared_count, patient_count - shared_count),
            fallback="Some or all of the patients are in the development cohort too, so the "
            f"validation counts as {setting}.",
        ),
    )


def build_suitability_findings(suitability: ModelSuitability) -> Iterator[Finding]:
    """Yield a finding for each respect in which the validation does not match a model file."""
    name = suitability.model_name
    if suitability.has_unmodelled_competing_events:
        message = (
            f"{quote_text(name)} is a Cox model, whose risks are those if nothing else could "
            "happen first. Some of these patients had a competing event, so expect its risks to "
            "run too high. To judge it on its own terms, code the competing events as censored."
        )
        yield Finding("ignores_competing_events", message, model=name, policy=NO_COUNTS)
    if mismatch := suitability.landmark_mismatch:
        development = format_duration(mismatch.development_landmark, mismatch.development_unit)
        validation = "no --landmark"
        if mismatch.validation_landmark is not None:
            validation = format_duration(mismatch.validation_landmark, mismatch.validation_unit)
        message = (
            f"{quote_text(name)} was built for patients still at risk at a landmark of "
            f"{development}, and is used here at {validation}. Its risks were not made for that "
            "time."
        )
        yield Finding("other_landmark", message, model=name, policy=NO_COUNTS)
    if claims := suitability.unmatched_claims:
        labels = dict.fromkeys(_format_claim(claim, suitability.time_unit) for claim in claims)
        message = (
            f"Some claims of {quote_text(name)} were not compared, since this study does not take "
            f"the measure at that horizon or threshold: {format_truncated_list([*labels], 4)}."
        )
        yield Finding("claims_not_compared", message, "note", name, policy=NO_COUNTS)


def _format_claim(claim: PerformanceClaim, time_unit: str | None) -> str:
    label = claim.measure
    if claim.threshold is not None:
        label += f" at a threshold of {format_exact(claim.threshold)}"
    if claim.horizon:
        label += f" by {format_exact(claim.horizon)} {time_unit or ''}"
    return label.rstrip()


def build_own_cohort_findings(model_names: Iterable[str]) -> Iterator[Finding]:
    """Yield a problem for each model that is evaluated in the cohort that it was built on."""
    for name in model_names:
        message = (
            f"These are patients that {quote_text(name)} was built on, as its file's fingerprint "
            "shows. Its performance here is apparent, and flatters it. Validate it in other "
            "patients."
        )
        yield Finding("own_cohort", message, "problem", name, policy=NO_COUNTS)
