"""The tables, plots and findings of each subgroup, and its differences from the largest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.subgroups import SubgroupAnalysis, SubgroupComparison
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import ESTIMATES, DisclosurePolicy, build_policy
from prognoval.core.elements import Plot, Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_list
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections import metric_tables
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.evaluation import add_imputation_note
from prognoval.reporting.sections.evidence_findings import MIN_EVENTS
from prognoval.reporting.sections.model_plots import build_calibration_plot
from prognoval.reporting.sections.subgroup_findings import build_subgroup_findings

_PLOT_POLICY = DisclosurePolicy(content="calibration", topics=("measures", "subgroups"))


def build_subgroup_section(analysis: SubgroupAnalysis) -> Iterator[ReportElement]:
    """Yield the estimates, tables, findings and plots of every model by one column."""
    column, comparisons = analysis.column, analysis.comparisons
    for results in zip(*(comparison.subgroups for comparison in comparisons), strict=True):
        for result in results:
            performance = result.performance
            for row in (*performance.estimates.values(), *performance.differences.values()):
                yield replace(row, subgroup=result.label)
    for comparison in comparisons:
        reference, differences = comparison.reference, comparison.differences
        performances = [subgroup.performance for subgroup in comparison.subgroups]
        followed = [group.performance for group in comparison.subgroups if group.is_followed]
        yield from (row for difference in differences for row in difference.differences.values())
        yield from _build_tables(performances, reference.target, differences, column)
        yield from build_subgroup_findings(
            followed, reference, differences, column, analysis.error_budget
        )
        plots = _build_calibration_plots(comparison, analysis)
        yield from map(add_imputation_note, plots) if analysis.is_imputed else plots
    by_label = {subgroup.label: subgroup.performance for subgroup in comparisons[0].subgroups}
    yield from _build_small_subgroup_findings(by_label, column)


def _build_calibration_plots(
    comparison: SubgroupComparison, analysis: SubgroupAnalysis
) -> Iterator[Plot]:
    prefix = "" if analysis.has_prefixed_labels else f"{analysis.column} = "
    for subgroup in comparison.subgroups:
        title = f"{comparison.target.title} in {prefix}{subgroup.label}"
        target = replace(subgroup.performance.target, title=title)
        for diagram in subgroup.calibration_diagrams:
            plot = build_calibration_plot(target, diagram)
            yield replace(
                plot,
                name=f"subgroup_{plot.name}",
                section="subgroups",
                subgroup=subgroup.label,
                policy=_PLOT_POLICY,
            )


def _build_tables(
    results: Sequence[ModelPerformance],
    reference: EvaluationTarget,
    differences: Sequence[ModelPerformance],
    column: str,
) -> Iterator[Table]:
    heading = f"{reference.model} by {column}"
    horizon_suffix = f",{reference.horizon_label}" if reference.horizon_label else ""
    explicit_thresholds = (
        reference.sample.parameters.thresholds if reference.has_explicit_thresholds else ()
    )
    for threshold in (None, *explicit_thresholds):
        columns, rows = metric_tables.build_metric_grid(
            list(METRIC_REGISTRY.values()),
            [(result.target.title, result, threshold) for result in results],
        )
        sizes = "; ".join(
            f"{result.target.title}: {row.n:,} patients"
            + ("" if row.events is None else f" and {row.events:,} events")
            for result in results
            for row in list(result.estimates.values())[:1]
        )
        threshold_suffix = (
            "" if threshold is None else f", flagging at {reference.format_threshold(threshold)}"
        )
        if rows:
            yield Table(
                name="subgroups" if threshold is None else "subgroup_thresholds",
                title=f"{heading}{threshold_suffix}{horizon_suffix}",
                section="subgroups",
                columns=columns,
                rows=rows,
                note=f"{sizes}."
                + " Risk groups are cut as in the whole cohort." * bool(reference.grouping)
                if threshold is None
                else "",
                **reference.scope,
                policy=ESTIMATES,
            )
    headline_differences = [
        ModelPerformance(
            difference.target,
            differences={
                key: row
                for key, row in difference.differences.items()
                if METRIC_REGISTRY[key[0]].is_headline or key[1] in explicit_thresholds
            },
        )
        for difference in differences
    ]
    for table in metric_tables.build_difference_tables(
        reference, headline_differences, is_full_report=False
    ):
        yield replace(
            table,
            name="subgroup_differences",
            title=f"{heading}: differences from {reference.title}{reference.horizon_label}",
            section="subgroups",
            model=reference.model,
            columns=(TableColumn("name", column, "text"), *table.columns[1:]),
            headline=True,
        )


def _build_small_subgroup_findings(
    results: dict[str, ModelPerformance], column: str
) -> Iterator[Finding]:
    events = {
        label: row.events
        for label, result in results.items()
        for row in list(result.estimates.values())[:1]
        if row.events is not None
    }
    if small_subgroups := [
        f"{label} ({count:,})" for label, count in events.items() if count < MIN_EVENTS
    ]:
        target = next(iter(results.values())).target
        message = (
            f"By {column}, there are under {MIN_EVENTS} events{target.horizon_label} in "
            f"{format_list(small_subgroups)}, so a real difference could be missed."
        )
        yield Finding(
            "small_subgroup",
            message,
            "caution",
            horizon=target.scope["horizon"],
            policy=build_policy(
                "subgroups",
                fallback="Some subgroups have few events, so a real difference could be missed.",
            ),
        )
