"""The report of a planned development study."""

from collections.abc import Iterator, Mapping

from prognoval.analysis.planning.sample_size import compute_expected_events
from prognoval.commands.plan.development import (
    RULE_OF_THUMB_EVENTS_PER_PARAMETER,
    DevelopmentPlan,
    DevelopmentPlanSpec,
    ParameterAllowance,
    RequiredSizes,
    SizeCriterion,
    SizeProfile,
)
from prognoval.commands.plan.report_elements import (
    PlanContent,
    build_assumption,
    build_planned_size,
    build_size_rows,
)
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_count, format_exact, format_number, format_percent
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import FactRecord, LabelledTotal, Statement
from prognoval.reporting.sections.builder import ReportElement
from prognoval.stats import riley
from prognoval.stats.riley import ExpectedSurvivalOutcome

LEAST_SIZE_FINDING = Finding(
    "least_size",
    "Count every candidate coefficient, including spline terms, categories and any that "
    "selection drops. Take the model's strength from a validated figure, not an apparent one. "
    "These are least sizes for a regression model; flexible learners need more.",
    "note",
    policy=NO_COUNTS,
)


def build_development_content(plan: DevelopmentPlan, patient_count: int | None) -> PlanContent:
    """Return the content for `plan`. `patient_count` is the study's size, if that is fixed."""
    spec, events_per_patient = plan.spec, plan.spec.outcome.events_per_patient
    facts: list[FactRecord] = []
    elements: list[ReportElement] = [*_build_assumption_findings(spec)]
    if allowance := plan.allowance:
        facts += [
            build_planned_size(MetadataKey.PATIENTS, allowance.patient_count, events_per_patient),
            LabelledTotal(MetadataKey.PARAMETERS_ALLOWED, allowance.parameter_count, "parameter"),
            Statement(
                MetadataKey.LIMITED_BY,
                format_size_criterion(allowance.limiting_criterion, spec.target_shrinkage),
            ),
            Statement("Parameters by pmsampsize", f"{allowance.riley_parameter_count:,}"),
        ]
        elements += _build_allowance_elements(allowance, spec)
    if sizes := plan.required_sizes:
        facts += [
            build_planned_size(
                MetadataKey.PATIENTS_NEEDED, sizes.patient_count, events_per_patient
            ),
            Statement(
                MetadataKey.DRIVEN_BY,
                format_size_criterion(sizes.limiting_criterion, spec.target_shrinkage),
            ),
            Statement("Patients by pmsampsize", f"{sizes.riley_patient_count:,}"),
        ]
        elements += _build_required_size_elements(sizes, spec, patient_count)
    title = "Size for development"
    if patient_count:
        title = f"Developing a model in {patient_count:,} patients"
    return PlanContent(title, [*facts, *_build_assumption_statements(plan)], elements)


def build_too_few_patients_finding(
    fixed_size: int, parameter_count: int, required_size: int
) -> Finding:
    """Return the finding that `fixed_size` is below the `required_size` of the parameters."""
    message = (
        f"{fixed_size:,} patients are too few for {format_count(parameter_count, 'parameter')}, "
        f"which need {required_size:,}. Find more patients, or choose fewer predictors without "
        "looking at the outcome."
    )
    return Finding("too_few_patients", message, "problem", policy=NO_COUNTS)


def format_size_criterion(criterion: SizeCriterion, target_shrinkage: float) -> str:
    """Return the label of `criterion`, with its target."""
    shrinkage = format_exact(target_shrinkage)
    return {
        SizeCriterion.HEURISTIC_SHRINKAGE: f"Heuristic shrinkage of {shrinkage} or more",
        SizeCriterion.OPTIMISM: f"Optimism in R² of {riley.MAX_OPTIMISM} or less",
        SizeCriterion.OVERALL_RISK: f"Overall risk within {riley.MAX_RISK_MARGIN}",
        SizeCriterion.CALIBRATION_SLOPE: f"Calibration slope of {shrinkage} or more",
    }[criterion]


def _build_assumption_statements(plan: DevelopmentPlan) -> Iterator[Statement]:
    outcome, strength = plan.spec.outcome, plan.spec.strength
    if plan.spec.parameter_count:
        yield Statement("Candidate parameters", f"{plan.spec.parameter_count:,}")
    risk_text = format_percent(outcome.risk, 3)
    if isinstance(outcome, ExpectedSurvivalOutcome):
        risk_text += (
            f" by time {format_exact(outcome.horizon)}, from a constant rate of "
            f"{format_exact(outcome.rate)}; mean follow-up {format_exact(outcome.follow_up)}"
        )
    yield build_assumption("risk", risk_text)
    source = {
        "cox_snell": "as given",
        "concordance": f"from a C statistic of {format_exact(strength.value)}",
        "nagelkerke": f"from a Nagelkerke R² of {format_exact(strength.value)}",
    }[strength.statistic]
    value, maximum = format_number(plan.cox_snell), format_number(outcome.max_cox_snell)
    yield build_assumption("Cox-Snell R²", f"{value} of at most {maximum}, {source}")


def _build_assumption_findings(spec: DevelopmentPlanSpec) -> Iterator[Finding]:
    if spec.strength.is_default:
        message = (
            "Nothing says how strong the model will be, so a Nagelkerke R² of "
            f"{spec.strength.value} is assumed, as Riley advises. The size depends heavily on it: "
            "pass --auc, --cox-snell or --nagelkerke from a similar model."
        )
        yield Finding("assumed_strength", message, "caution", policy=NO_COUNTS)
    is_survival = isinstance(spec.outcome, ExpectedSurvivalOutcome)
    if is_survival and spec.strength.statistic == "concordance":
        message = "For time to an event, --auc is read as Harrell's C, and its R² is approximate."
        yield Finding("approximate_strength", message, "note", policy=NO_COUNTS)
    yield LEAST_SIZE_FINDING


def _build_allowance_elements(
    allowance: ParameterAllowance, spec: DevelopmentPlanSpec
) -> Iterator[ReportElement]:
    size, method = (
        allowance.patient_count,
        format_size_criterion(allowance.limiting_criterion, spec.target_shrinkage),
    )
    yield from build_size_rows(size, spec.outcome.events_per_patient, "given")
    yield Estimate(measure="parameters", estimate=allowance.parameter_count, method=method, n=size)
    yield Estimate(
        measure="pmsampsize_parameters", estimate=allowance.riley_parameter_count, n=size
    )
    if size < allowance.size_for_risk_margin:
        message = (
            "Even the overall risk is known only to within "
            f"{format_number(allowance.risk_margin, 2)}. To know it within {riley.MAX_RISK_MARGIN} "
            f"takes {allowance.size_for_risk_margin:,} patients, however few the parameters."
        )
        yield Finding("overall_risk_imprecise", message, "caution", policy=NO_COUNTS)


def _build_required_size_elements(
    sizes: RequiredSizes, spec: DevelopmentPlanSpec, fixed_size: int | None
) -> Iterator[ReportElement]:
    riley_size, planned = sizes.riley_patient_count, sizes.planned
    yield Estimate(measure="pmsampsize_patients", estimate=riley_size, n=riley_size)
    if fixed_size is None:
        method = format_size_criterion(sizes.limiting_criterion, spec.target_shrinkage)
        yield from build_size_rows(sizes.patient_count, spec.outcome.events_per_patient, method)
    elif fixed_size < sizes.patient_count:
        yield build_too_few_patients_finding(fixed_size, sizes.parameter_count, sizes.patient_count)
    slope, size = _build_slope_cell(planned), planned.patient_count
    yield Estimate(measure="events_per_parameter", estimate=planned.events_per_parameter, n=size)
    yield Estimate(measure="shrinkage", estimate=slope.estimate, reason=slope.reason, n=size)
    profiles = {
        format_size_criterion(criterion, spec.target_shrinkage): profile
        for criterion, profile in sizes.by_criterion.items()
    }
    label = f"For comparison: {RULE_OF_THUMB_EVENTS_PER_PARAMETER} events per parameter"
    profiles[label] = sizes.rule_of_thumb
    if fixed_size:
        profiles["Your study"] = planned
    yield _build_requirements_table(profiles, spec.outcome.events_per_patient)


def _build_requirements_table(
    profiles: Mapping[str, SizeProfile], events_per_patient: float
) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "requirement": label,
            "patients": profile.patient_count,
            "events": compute_expected_events(profile.patient_count, events_per_patient),
            "events_per_parameter": profile.events_per_parameter,
            "shrinkage": _build_slope_cell(profile),
        }
        for label, profile in profiles.items()
    ]
    return Table(
        name="requirements",
        title="Patients for each criterion",
        section="size",
        columns=(
            TableColumn("requirement", "Requirement", "text"),
            TableColumn("patients", "Patients", "count"),
            TableColumn("events", "Events", "count"),
            TableColumn("events_per_parameter", "Events per parameter"),
            TableColumn("shrinkage", "Expected shrinkage"),
        ),
        rows=tuple(rows),
        note="Shrinkage is the calibration slope to expect in new patients. 1 is no overfitting. "
        "The first three criteria are Riley's, as in pmsampsize. The heuristic in the first "
        "understates overfitting in a strong model.",
        headline=True,
        policy=NO_COUNTS,
    )


def _build_slope_cell(profile: SizeProfile) -> IntervalCell:
    if profile.calibration_slope is None:
        return IntervalCell(None, reason="the formula does not reach this size")
    return IntervalCell(profile.calibration_slope)
