"""Builds the report of `marker added`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from prognoval.analysis.development.results import HorizonPerformance
from prognoval.analysis.marker.estimate_rows import build_fit_row
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.commands.marker.added.analysis import AddedAnalysis, HorizonComparison
from prognoval.commands.marker.added.association_report import (
    build_association_section,
    build_nonlinearity_findings,
    build_required_ratio_elements,
)
from prognoval.commands.marker.added.config import AddedConfig
from prognoval.commands.marker.added.gains_report import (
    build_gains_section,
    build_reclassification_section,
)
from prognoval.commands.marker.added.nested_models import PublishedModel
from prognoval.commands.marker.added.usefulness_report import (
    ANSWERS,
    build_cut_cost_finding,
    build_usefulness_findings,
)
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Plot
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import FactRecord, Statement
from prognoval.procedures.fitted_regression import REGRESSION_NAMES
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportBuilder, ReportElement
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.cohort_table import build_cohort_table
from prognoval.reporting.sections.development.coefficients import build_coefficient_table
from prognoval.reporting.sections.development.findings import (
    build_absent_metric_findings,
    build_evidence_findings,
    build_performance_findings,
    build_resampling_section,
    build_target_findings,
)
from prognoval.reporting.sections.development.plots import (
    build_calibration_plot,
    build_decision_plot,
)
from prognoval.reporting.sections.development.report import build_censoring_facts, build_design_fact
from prognoval.reporting.sections.evidence_findings import build_cohort_findings
from prognoval.reporting.sections.marker import BIAS_HINT, build_answer_statements
from prognoval.reporting.sections.metadata import build_cohort_facts, build_event_counts
from prognoval.reporting.sections.metric_tables import build_metric_tables
from prognoval.reporting.sections.missing_values import build_cohort_tables
from prognoval.terms.formatting import format_term


def build_report(analysis: AddedAnalysis, config: AddedConfig) -> Report:
    """Return the report on what the marker adds to the established model."""
    models, settings = analysis.models, config.marker.validation.settings
    cohort, marker = models.cohort, models.markers[models.main_name]
    main_validation = analysis.validations[models.main_name]
    builder = ReportBuilder()
    builder.add(build_notice_findings(cohort.notices))
    builder.add(_build_published_model_findings(models.published_model))
    builder.add(build_cohort_tables(cohort), build_cohort_table(analysis.characteristics))
    for name, association in analysis.associations.items():
        template = build_fit_row(cohort.outcome, name)
        builder.add(build_association_section(association, template, settings))
    for comparison in analysis.comparisons:
        main_performance = comparison.performances[models.main_name]
        builder.add(
            _build_comparison_section(analysis, comparison),
            _build_performance_section(comparison.performances, main_performance),
            build_absent_metric_findings(main_validation, main_performance),
        )
    builder.add(
        build_nonlinearity_findings(marker, analysis.linearity_test),
        build_required_ratio_elements(analysis.required_ratio),
        build_evidence_findings(main_validation, BIAS_HINT),
        build_coefficient_table(main_validation),
    )
    for validation in analysis.validations.values():
        builder.add(build_target_findings(validation), build_resampling_section(validation))
    facts: list[FactRecord] = [
        *build_answer_statements(builder.elements, ANSWERS),
        *build_cohort_facts(cohort),
        *(build_event_counts(performance.target) for performance in main_validation.horizons),
        *build_censoring_facts(main_validation),
        Statement(MetadataKey.ESTABLISHED, _describe_established_model(analysis, config.marker)),
        build_design_fact(main_validation, "the same for each model"),
    ]
    title = f"What does {marker.label} add?"
    report = builder.build("marker added", title, facts, settings=settings, source=cohort.source)
    comparators = tuple(name for name in analysis.validations if name != models.main_name)
    return replace(report, setting="internal", comparators=comparators)


def _describe_established_model(analysis: AddedAnalysis, spec: MarkerSpec) -> str:
    labels = list(map(format_term, spec.covariates))
    if model := analysis.models.published_model:
        labels.insert(0, f"the index of {quote_text(model.name)}, with a new slope and baseline")
    kind = analysis.associations[analysis.models.main_name].regression_kind
    return f"{REGRESSION_NAMES[kind]} on {format_truncated_list(labels)}"


def _build_published_model_findings(model: PublishedModel | None) -> Iterator[Finding]:
    if model and model.uses_marker:
        message = (
            f"The model {quote_text(model.name)} already uses the marker, so this tests only "
            "whether it should count for more or less."
        )
        yield Finding("marker_in_model", message, policy=NO_COUNTS)
    if model and model.is_development_cohort:
        message = (
            f"These are patients that {quote_text(model.name)} was built on. That flatters it, and "
            "makes the marker's gain seem smaller. Give its terms as --predictors instead."
        )
        yield Finding("own_cohort", message, "problem", policy=NO_COUNTS)


def _build_comparison_section(
    analysis: AddedAnalysis, comparison: HorizonComparison
) -> Iterator[ReportElement]:
    for name, gains in comparison.gains.items():
        is_main = name == analysis.models.main_name
        title = f"What {analysis.models.markers[name].label} adds"
        yield from build_gains_section(gains, "gains", title, is_headline=is_main)
        if is_main:
            yield from build_reclassification_section(comparison.reclassifications, gains)
            yield from build_usefulness_findings(analysis, comparison)
    if cost := comparison.cut_cost:
        yield from build_gains_section(cost, "cut_cost", "What the cut costs", is_headline=True)
        yield build_cut_cost_finding(analysis, cost)


def _build_performance_section(
    performances: Mapping[str, HorizonPerformance], main: HorizonPerformance
) -> Iterator[ReportElement]:
    for performance in performances.values():
        for key in performance.apparent.estimates:
            yield from performance.build_stage_rows(key)
        title = f"Calibration{performance.target.horizon_label}, {performance.target.model}"
        yield from (replace(plot, title=title) for plot in build_calibration_plot(performance))
    yield from build_cohort_findings(main.target)
    yield from build_performance_findings(main)
    corrected = [performance.corrected for performance in performances.values()]
    title = f"Performance{main.target.horizon_label}, corrected for optimism"
    tables = build_metric_tables(corrected, is_full_report=True, title=title)
    yield from (table for table in tables if not table.headline)
    yield from _build_joint_decision_plot(performances, main)


def _build_joint_decision_plot(
    performances: Mapping[str, HorizonPerformance], main: HorizonPerformance
) -> Iterator[Plot]:
    """Yield the axes and reference lines of one model's plot, with every corrected curve."""
    for plot in build_decision_plot(main):
        references = [line for line in plot.figure.series if line.kind == "reference"]
        curves = (
            series.build_line(
                performance.evaluator.decision_thresholds,
                performance.resampled.net_benefit,
                name.capitalize(),
                colour,
            )
            for colour, (name, performance) in enumerate(performances.items())
            if not np.isnan(performance.resampled.net_benefit).all()
        )
        yield replace(
            plot,
            model=None,
            figure=replace(plot.figure, series=(*references, *curves)),
            caption="The marker helps at the thresholds where its line is the highest.",
        )
