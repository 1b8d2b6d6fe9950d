"""Report elements that the kinds of plan share: sizes and assumptions."""

from collections.abc import Iterator
from dataclasses import dataclass

from prognoval.analysis.planning.population import ValidationAssumptions, ValidationPopulation
from prognoval.analysis.planning.sample_size import compute_expected_events
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_exact, format_number, format_percent
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import FactRecord, PlannedSize, Statement
from prognoval.reporting.sections.builder import ReportElement

_RELATIVE_RISK_TOLERANCE = 0.05
_AUC_TOLERANCE = 0.01


@dataclass(frozen=True)
class PlanContent:
    """The title, header facts and elements of a plan's report."""

    title: str
    facts: list[FactRecord]
    elements: list[ReportElement]


def build_size_rows(
    patient_count: int, events_per_patient: float, method: str
) -> Iterator[Estimate]:
    """Yield the rows `patients` and `events`. `method` says what determined the size."""
    event_count = compute_expected_events(patient_count, events_per_patient)
    for name, value in (("patients", patient_count), ("events", event_count)):
        yield Estimate(
            measure=name, estimate=value, method=method, n=patient_count, events=event_count
        )


def build_planned_size(
    key: str, patient_count: int, events_per_patient: float, suffix: str = ""
) -> PlannedSize:
    """Return the header fact `key`, with `patient_count` and its expected events."""
    event_count = compute_expected_events(patient_count, events_per_patient)
    return PlannedSize(key, patient_count, event_count, suffix)


def build_assumption(subject: str, text: str) -> Statement:
    """Return the header line "Assumed `subject`: `text`"."""
    return Statement(MetadataKey.ASSUMED, text, qualifier=f" {subject}")


def build_population_statements(population: ValidationPopulation) -> Iterator[Statement]:
    """Yield the header lines that state a planned validation's assumptions."""
    true, predicted, follow_up = population.true, population.predicted, population.follow_up
    horizon_label = f" by time {format_exact(follow_up.horizon)}" if follow_up else ""
    yield build_assumption("risk", format_percent(true.mean_risk, 3) + horizon_label)
    yield build_assumption(
        "performance",
        f"AUC {format_number(true.auc)}, O/E {format_number(population.oe_ratio)}, "
        f"slope {format_number(population.calibration_slope)}",
    )
    mean, sd = format_number(round(predicted.mean, 6)), format_number(predicted.sd)
    yield build_assumption("logit of risk", f"normal, mean {mean} and SD {sd}")
    if follow_up:
        text = f"{format_percent(follow_up.censoring, 3)} lost at random before the horizon"
        if follow_up.competing_risk:
            text += f"; competing risk {format_percent(follow_up.competing_risk, 3)}"
        yield build_assumption("follow-up", f"{text}; constant hazards")


def build_conflict_findings(assumptions: ValidationAssumptions) -> Iterator[Finding]:
    """Warn if the distribution of risk contradicts the prevalence or AUC given beside it."""
    true, risk, auc = assumptions.population.true, assumptions.prevalence, assumptions.auc
    risk_differs = abs(risk / true.mean_risk - 1) > _RELATIVE_RISK_TOLERANCE
    if risk_differs or abs(auc - true.auc) > _AUC_TOLERANCE:
        message = (
            f"--logit-mean and --logit-sd imply a risk of {format_percent(true.mean_risk, 3)} and "
            f"an AUC of {format_number(true.auc)}, not {format_percent(risk, 3)} and "
            f"{format_number(auc)}. Riley's formulas for O/E and AUC use your figures, and all "
            "else uses the distribution. If your figures are right, leave out the distribution: "
            "the size may change a lot."
        )
        yield Finding("assumptions_disagree", message, "caution", policy=NO_COUNTS)
