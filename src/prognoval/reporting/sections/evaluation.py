"""The findings, tables and plots of one cohort's evaluation at one horizon."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.evaluation.horizon_result import HorizonResult, ModelResult
from prognoval.core.elements import Plot, Table
from prognoval.reporting.sections import comparison_plots, evidence_findings, metric_tables
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.model_findings import build_model_findings
from prognoval.reporting.sections.model_plots import (
    build_calibration_plot,
    build_distribution_plot,
    build_predictiveness_plot,
)
from prognoval.reporting.sections.risk_group_plots import build_risk_group_plots
from prognoval.reporting.sections.risk_groups import (
    build_grouping_findings,
    build_risk_group_findings,
    build_risk_group_tables,
)
from prognoval.reporting.sections.slider import build_threshold_slider
from prognoval.reporting.sections.tail_findings import build_tail_findings

_STACKED_IMPUTATIONS_NOTE = (
    " Drawn from all the imputed sets together, so its intervals may be a little narrow."
)


def build_evaluation_sections(result: HorizonResult) -> Iterator[ReportElement]:
    """Yield the estimates, findings, tables and plots of every model of `result`."""
    performances, targets, selection = result.performances, result.targets, result.spec.selection
    reference, is_full_report = targets[0], selection.is_full_report
    for target in targets:
        yield from build_grouping_findings(target)
    yield from evidence_findings.build_bootstrap_findings(result.bootstrap_failures)
    yield from evidence_findings.build_cohort_findings(reference)
    yield from metric_tables.build_metric_tables(
        performances, is_full_report=is_full_report, title=f"Performance{reference.horizon_label}"
    )
    yield from metric_tables.build_difference_tables(
        reference, performances, is_full_report=is_full_report
    )
    yield from comparison_plots.build_discrimination_plots(result.discrimination_curves)
    if result.decision_curves:
        yield comparison_plots.build_decision_plot(result.decision_curves)
    for model in result.models:
        yield from _build_model_sections(model, result)
    yield from evidence_findings.build_omitted_metric_findings(targets, selection.metrics)


def _build_model_sections(model: ModelResult, result: HorizonResult) -> Iterator[ReportElement]:
    performance, budget = model.performance, result.error_budget
    yield from performance.estimates.values()
    yield from performance.differences.values()
    yield from build_model_findings(performance, budget)
    yield from build_tail_findings(performance, model.tails, budget)
    yield from evidence_findings.build_difference_findings(performance, result.targets[0], budget)
    is_headline = (
        performance.target.has_explicit_thresholds or not result.spec.selection.is_full_report
    )
    yield from metric_tables.build_threshold_tables(performance, headline=is_headline)
    yield from build_threshold_slider(model.threshold_grid)
    elements = _build_plots_and_groups(model, result.spec.time_unit)
    yield from map(add_imputation_note, elements) if result.is_imputed else elements


def _build_plots_and_groups(model: ModelResult, time_unit: str | None) -> Iterator[ReportElement]:
    target = model.performance.target
    yield from (build_calibration_plot(target, diagram) for diagram in model.calibration_diagrams)
    if model.histograms:
        yield build_distribution_plot(target, model.histograms)
    if model.predictiveness:
        yield build_predictiveness_plot(target, model.predictiveness)
    if groups := model.risk_groups:
        yield from build_risk_group_tables(groups)
        yield from build_risk_group_findings(groups)
        time_label = f"Follow-up ({time_unit})" if time_unit else "Follow-up time"
        yield from build_risk_group_plots(groups, time_label)


def add_imputation_note(element: ReportElement) -> ReportElement:
    """Return `element` with a note that any intervals come from the stacked imputed data sets."""
    if isinstance(element, Table):
        return replace(element, note=element.note + _STACKED_IMPUTATIONS_NOTE)
    if isinstance(element, Plot) and any(series.lower for series in element.figure.series):
        return replace(element, caption=element.caption + _STACKED_IMPUTATIONS_NOTE)
    return element
