"""Assembles the report of an internal validation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.development.results import (
    InternalValidationResult,
)
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Plot, Table
from prognoval.core.estimate import Estimate
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import EventsPerParameter, FactRecord, Statement, ValidationDesign
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.reporting.class_parts import label_element
from prognoval.reporting.sections import evidence_findings, metadata
from prognoval.reporting.sections.builder import ReportBuilder, ReportElement
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.cohort_table import build_cohort_table
from prognoval.reporting.sections.development import (
    coefficients,
    findings,
    plots,
    stability,
    tables,
)
from prognoval.reporting.sections.development.effects import build_effect_section
from prognoval.reporting.sections.development.equation import build_equation_tables
from prognoval.reporting.sections.development.methods import (
    format_design,
    format_design_reason,
    format_procedure,
)
from prognoval.reporting.sections.development.proportional_odds import (
    build_proportional_odds_section,
)
from prognoval.reporting.sections.horizon_plots import add_horizon_plots
from prognoval.reporting.sections.missing_values import build_cohort_tables
from prognoval.reporting.sections.outcome_types.joint import (
    build_outcome_facts,
    build_sample_size_findings,
    count_class_patients,
)
from prognoval.reporting.sections.risk_groups import build_grouping_findings
from prognoval.reporting.sections.sampling_findings import build_cluster_and_weight_findings
lazy from prognoval.reporting.sections.meta_analysis.section import build_pooled_section


def build_sections(
    validation: InternalValidationResult, originals: Sequence[ModelPerformance | None] = ()
) -> Iterator[ReportElement]:
    """Yield the report's elements. `originals` has the model before updating, by horizon."""
    yield from build_notice_findings(validation.cohort.notices)
    yield from build_cohort_table(validation.characteristics)
    yield from build_cohort_tables(validation.cohort)
    if validation.has_event_outcome:
        yield from findings.build_target_findings(validation)
        yield from _build_planning_rows(validation)
    else:
        yield from build_sample_size_findings(validation.cohort)
    yield from findings.build_evidence_findings(validation)
    for index, performance in enumerate(validation.horizons):
        elements = _build_performance_section(
            validation, index, originals[index] if originals else None
        )
        yield from (label_element(element, performance.outcome_class) for element in elements)
    yield from tables.build_corrected_class_tables(validation)
    yield from findings.build_resampling_section(validation)
    yield from _build_model_section(validation)
    yield from build_proportional_odds_section(
        validation.proportional_odds, validation.procedure.name
    )


def _build_model_section(validation: InternalValidationResult) -> Iterator[ReportElement]:
    """Yield the coefficients, equation and effects. A linear model's give each category's mean."""
    model, name = validation.final_model, validation.procedure.name
    if not isinstance(model, FittedRegression):
        return
    elements: list[ReportElement] = [*coefficients.build_coefficient_table(validation)]
    if description := validation.model_description:
        elements += build_equation_tables(model, description, name)
        elements += build_effect_section(model, description, name)
    row_count = model.count_smallest_category()
    for element in elements:
        if row_count and isinstance(element, Table | Plot):
            counts = (*element.policy.counts, row_count)
            yield replace(element, policy=replace(element.policy, counts=counts))
        else:
            yield element


def _build_performance_section(
    validation: InternalValidationResult, index: int, original: ModelPerformance | None
) -> Iterator[ReportElement]:
    """Yield the elements of one horizon. Those of one class of the outcome are abridged."""
    performance = validation.horizons[index]
    is_class = performance.outcome_class is not None
    yield from (
        row for key in performance.apparent.estimates for row in performance.build_stage_rows(key)
    )
    if performance.is_joint:
        yield from findings.build_joint_findings(performance)
        yield from plots.build_calibration_line_plot(performance)
    elif performance.is_risk or not is_class:
        class_count = sum(each.is_risk for each in validation.horizons) if is_class else 1
        yield from findings.build_performance_findings(performance, class_count)
    if validation.has_event_outcome:
        yield from evidence_findings.build_cohort_findings(performance.target)
    if is_class:
        yield from build_grouping_findings(performance.target)
    else:
        yield from build_cluster_and_weight_findings(performance.target)
    is_full_report = validation.spec.selection.is_full_report and validation.has_event_outcome
    yield from tables.build_stage_tables(
        performance, is_full_report=is_full_report, original=original
    )
    if groups := validation.estimate_risk_groups(index):
        yield tables.build_groups_table(performance.target, groups)
    if not is_class:
        yield from tables.build_test_set_table(performance)
    if centres := performance.centres:
        yield from centres.rows
        section = build_pooled_section(centres.pooled)
        yield from replace(section, plots=()) if is_class else section
    yield from plots.build_calibration_plot(performance)
    yield from plots.build_decision_plot(performance)
    if instability := validation.estimate_instability(index):
        yield from stability.build_stability_section(performance, instability)
    if validation.has_event_outcome:
        curves = validation.bootstrap_refits.get_calibration_curves(index)
        yield from stability.build_calibration_instability_plot(performance, curves)
        yield from findings.build_absent_metric_findings(validation, performance)


def _build_planning_rows(validation: InternalValidationResult) -> Iterator[Estimate]:
    if (ratio := validation.events_per_parameter) is not None:
        scope = validation.horizons[0].target.scope
        note = "A count, which has no interval."
        yield Estimate(measure="events_per_parameter", estimate=ratio, se=0.0, note=note, **scope)


def build_validation_report(
    command: str,
    title: str,
    validation: InternalValidationResult,
    builder: ReportBuilder,
    extra_facts: Sequence[FactRecord] = (),
) -> Report:
    """Return the report of `builder`, with the facts of `validation` and `extra_facts`."""
    if class_sizes := tuple(count_class_patients(validation.cohort).values()):
        builder = ReportBuilder(
            [_protect_class_sizes(each, class_sizes) for each in builder.elements]
        )
    report = builder.build(
        command,
        title,
        [*_build_facts(validation), *coefficients.build_tuning_facts(validation), *extra_facts],
        settings=validation.spec.settings,
        source=validation.cohort.source,
    )
    report = add_horizon_plots(report, validation.spec.time_unit)
    return replace(
        report, setting="temporal" if validation.design.kind == "temporal" else "internal"
    )


def _protect_class_sizes(element: ReportElement, class_sizes: tuple[int, ...]) -> ReportElement:
    """Hide a description of the model with a small class, whose size its intercepts would give."""
    if not isinstance(element, Table | Plot) or element.section != "model":
        return element
    policy = replace(element.policy, counts=(*element.policy.counts, *class_sizes))
    return replace(element, policy=policy)


def _build_facts(validation: InternalValidationResult) -> Iterator[FactRecord]:
    cohort, procedure = validation.cohort, validation.procedure
    yield from metadata.build_cohort_facts(cohort)
    if validation.has_event_outcome:
        yield from (metadata.build_event_counts(each.target) for each in validation.horizons)
    else:
        yield from build_outcome_facts(cohort)
    yield from build_censoring_facts(validation)
    yield Statement(MetadataKey.PROCEDURE, format_procedure(procedure))
    if validation.has_event_outcome and (ratio := validation.events_per_parameter) is not None:
        yield EventsPerParameter(ratio, procedure.candidate_parameter_count or 0)
    reason = format_design_reason(
        validation.spec.design, validation.bootstrap_bias, cohort.outcome.kind
    )
    yield build_design_fact(validation, reason)


def build_censoring_facts(validation: InternalValidationResult) -> Iterator[FactRecord]:
    """Yield which censoring model ran at each horizon."""
    for performance in validation.horizons:
        label = performance.target.horizon_label
        yield from metadata.build_censoring_facts(performance.censoring, label)


def build_design_fact(validation: InternalValidationResult, reason: str = "") -> ValidationDesign:
    """Return the record of the design, whose description may give the size of a test set."""
    design, seed = validation.design, validation.spec.settings.seed
    policy = build_policy("size", counts=design.split_sizes)
    return ValidationDesign(format_design(design), seed, reason, policy)
