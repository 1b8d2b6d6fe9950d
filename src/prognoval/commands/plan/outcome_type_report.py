"""The report of a planned study of a continuous or a multinomial outcome."""

from collections.abc import Iterator

from prognoval.commands.plan.development import SizeCriterion
from prognoval.commands.plan.development_report import (
    LEAST_SIZE_FINDING,
    build_too_few_patients_finding,
    format_size_criterion,
)
from prognoval.commands.plan.outcome_types import (
    LinearDevelopmentSpec,
    LinearValidationSpec,
    MultinomialDevelopmentSpec,
    OutcomeTypePlan,
    OutcomeTypeSpec,
    Requirement,
    get_limiting_requirement,
)
from prognoval.commands.plan.report_elements import PlanContent, build_assumption
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_exact, format_list, format_number, format_percent
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import FactRecord, LabelledTotal, PlannedSize, Statement
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.builder import ReportElement
from prognoval.stats.linear_sizes import MAX_RELATIVE_MARGIN
from prognoval.stats.riley import MAX_RISK_MARGIN

_SHARED_CRITERIA = frozendict(
    heuristic_shrinkage=SizeCriterion.HEURISTIC_SHRINKAGE,
    calibration_slope=SizeCriterion.CALIBRATION_SLOPE,
    optimism=SizeCriterion.OPTIMISM,
)


def build_outcome_type_content(plan: OutcomeTypePlan, fixed_size: int | None) -> PlanContent:
    """Return the content for `plan`. `fixed_size` is the study's size, if the user gave it."""
    spec, is_validation = plan.spec, isinstance(plan.spec, LinearValidationSpec)
    facts: list[FactRecord] = []
    elements: list[ReportElement] = []
    title = f"Size for {'validation' if is_validation else 'development'}"
    if fixed_size:
        title = (
            f"{'Validating' if is_validation else 'Developing'} a model in {fixed_size:,} patients"
        )
        facts.append(PlannedSize(MetadataKey.PATIENTS, fixed_size, None))
        elements.append(_build_count_row("patients", fixed_size, "given"))
    if plan.allowance:
        allowed_count, limit = plan.allowance
        reason = _format_requirement(limit, spec)
        facts += [
            LabelledTotal(MetadataKey.PARAMETERS_ALLOWED, allowed_count, "parameter"),
            Statement(MetadataKey.LIMITED_BY, reason),
        ]
        elements.append(
            Estimate(measure="parameters", estimate=allowed_count, method=reason, n=fixed_size)
        )
    if plan.requirements:
        limit = get_limiting_requirement(plan.requirements)
        size, reason = limit.patient_count, _format_requirement(limit, spec)
        facts += [
            PlannedSize(MetadataKey.PATIENTS_NEEDED, size, None),
            Statement(MetadataKey.DRIVEN_BY, reason),
        ]
        if not fixed_size:
            elements.append(_build_count_row("patients", size, reason))
        elements += _build_required_size_elements(plan, size, fixed_size)
    elements += _build_findings(spec)
    return PlanContent(title, [*facts, *_build_assumptions(spec)], elements)


def _build_count_row(name: str, patient_count: int, method: str | None = None) -> Estimate:
    return Estimate(measure=name, estimate=patient_count, method=method, n=patient_count)


def _format_requirement(requirement: Requirement, spec: OutcomeTypeSpec) -> str:
    subject, margin = requirement.subject, format_percent(MAX_RELATIVE_MARGIN, 2)
    if requirement.kind == "residual_sd":
        return f"Residual SD within {margin}"
    if isinstance(spec, LinearValidationSpec):
        width = format_number(spec.widths[subject])
        return f"{METRIC_REGISTRY[subject].label}, for an interval {width} wide"
    if requirement.kind == "mean":
        return f"Mean outcome within {margin}"
    if requirement.kind == "class_risk":
        return f"Risk of each class within {MAX_RISK_MARGIN} ({subject})"
    label = format_size_criterion(_SHARED_CRITERIA[requirement.kind], spec.target_shrinkage)
    return f"{label} ({subject})" if subject else label


def _build_required_size_elements(
    plan: OutcomeTypePlan, required_size: int, fixed_size: int | None
) -> Iterator[ReportElement]:
    spec = plan.spec
    columns = [
        TableColumn("requirement", "Requirement", "text"),
        TableColumn("patients", "Patients", "count"),
    ]
    rows: list[dict[str, Cell]] = [
        {"requirement": _format_requirement(item, spec), "patients": item.patient_count}
        for item in plan.requirements
    ]
    if isinstance(spec, LinearValidationSpec):
        size = fixed_size or required_size
        columns.append(TableColumn("expected_width", f"Width with {size:,} patients"))
        for row, item in zip(rows, plan.requirements, strict=True):
            width = spec.compute_width(item.subject, size, plan.level) if item.subject else None
            row["expected_width"] = width
        note = "These are the criteria of Archer et al. (2021). A width is the whole interval."
    else:
        published = (item for item in plan.requirements if item.kind != "calibration_slope")
        yield _build_count_row(
            "pmsampsize_patients", get_limiting_requirement(published).patient_count
        )
        if fixed_size and fixed_size < required_size and spec.parameter_count:
            yield build_too_few_patients_finding(fixed_size, spec.parameter_count, required_size)
        note = "These are the criteria of Riley et al. (2019), as in pmsampsize."
    if isinstance(spec, MultinomialDevelopmentSpec):
        note = (
            "Each row names the class or pair that needs the most patients. The first three "
            "criteria are those of Pate et al. (2023). The heuristic in the first understates "
            "overfitting in a strong model."
        )
    yield Table(
        name="requirements",
        title="Patients for each criterion",
        section="size",
        columns=tuple(columns),
        rows=tuple(rows),
        note=note,
        headline=True,
        policy=NO_COUNTS,
    )


def _build_assumptions(spec: OutcomeTypeSpec) -> Iterator[Statement]:
    match spec:
        case LinearValidationSpec(performance=performance):
            r_squared, slope = map(format_exact, (performance.r_squared, performance.slope))
            yield build_assumption("performance", f"R² {r_squared}, slope {slope}")
            unit = f"SD {format_exact(performance.sd)}" if spec.has_sd else "in units of its SD"
            yield build_assumption("outcome", f"normal, {unit}")
            return
        case LinearDevelopmentSpec():
            yield build_assumption("R²", format_exact(spec.r_squared))
            if spec.mean_and_sd:
                mean, sd = map(format_exact, spec.mean_and_sd)
                yield build_assumption("outcome", f"mean {mean} and SD {sd}")
            suffix = ""
        case MultinomialDevelopmentSpec():
            classes = [f"{label} {format_percent(p, 3)}" for label, p in spec.proportions.items()]
            yield build_assumption("classes", format_list(classes))
            if aucs := [
                f"{pair.label} {format_exact(pair.auc)}" for pair in spec.pairs if pair.auc
            ]:
                yield build_assumption("AUC", "; ".join(aucs))
            scope = "overall" + " and for each pair with no AUC" * (len(aucs) < len(spec.pairs))
            yield build_assumption("Nagelkerke R²", f"{format_exact(spec.nagelkerke)} {scope}")
            suffix = " in each class's equation"
    if spec.parameter_count:
        yield Statement("Candidate parameters", f"{spec.parameter_count:,}{suffix}")


def _build_findings(spec: OutcomeTypeSpec) -> Iterator[Finding]:
    if isinstance(spec, LinearValidationSpec):
        message = (
            "Each size gives its target width in the average study, if errors are normal with a "
            "constant variance. Add patients for a skewed outcome, missing values or clustering."
        )
        yield Finding("average_study", message, "note", policy=NO_COUNTS)
        return
    if isinstance(spec, MultinomialDevelopmentSpec) and spec.is_default_strength:
        message = (
            f"A Nagelkerke R² of {spec.nagelkerke} is assumed for each pair of classes with no "
            "AUC. The size depends heavily on it: pass --pairwise-auc or --auc from a similar "
            "model."
        )
        yield Finding("assumed_strength", message, "caution", policy=NO_COUNTS)
    yield LEAST_SIZE_FINDING
