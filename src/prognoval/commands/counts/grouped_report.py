"""Builds the report of `counts` for a table of risk groups."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.grouped.performance import (
    GroupedAnalysisSpec,
    GroupedCohortResult,
    GroupedStudyResult,
)
from prognoval.commands.counts.analysis import GroupedTableAnalysis
from prognoval.commands.counts.findings import build_change_findings, build_missing_metric_findings
from prognoval.core.disclosure import NO_COUNTS, DisclosurePolicy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, Figure
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_count, format_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import Statement, build_patient_total
from prognoval.reporting.sections import comparison_plots, evidence_findings, metric_tables, series
from prognoval.reporting.sections.builder import ReportBuilder, ReportElement
from prognoval.reporting.sections.model_findings import build_model_findings
from prognoval.reporting.sections.risk_groups import (
    build_merged_group_findings,
    build_risk_group_findings,
    build_risk_group_tables,
)
from prognoval.reporting.sections.slider import build_threshold_slider
from prognoval.stats.error_budget import ErrorBudget

_MAX_PLOTTED_COHORTS, _MAX_PLOTTED_ROWS = 30, 300
_NOT_PLOTTED_FINDING = Finding(
    "not_drawn",
    f"With more than {_MAX_PLOTTED_COHORTS} cohorts or {_MAX_PLOTTED_ROWS} rows, no figure could "
    "be read, so none is drawn. The tables hold every result.",
    "note",
    policy=NO_COUNTS,
)

_PSEP_ALPHA_PROPORTION = 0.5
"""PSEP's proportion of a cohort's error rate. Only a decrease is a problem, so half is spent."""


def build_grouped_report(analysis: GroupedTableAnalysis) -> Report:
    """Return the report on every study and cohort of the table."""
    spec, source = analysis.spec, analysis.source
    results = [result for study in analysis.studies for result in study.cohorts]
    budget = ErrorBudget(spec.settings).split(len(results))
    elements = [
        *(
            item
            for study in analysis.studies
            for item in _build_study_elements(study, spec, budget)
        ),
        *build_missing_metric_findings(results, spec),
    ]
    if len(results) > _MAX_PLOTTED_COHORTS or source.rows > _MAX_PLOTTED_ROWS:
        elements = [element for element in elements if not isinstance(element, Plot)]
        elements.append(_NOT_PLOTTED_FINDING)
    patient_count = sum(int(result.cohort.patients.sum()) for result in results)
    suffix = f" in {format_count(len(results), 'cohort')}"
    return ReportBuilder(elements).build(
        "counts",
        "Performance from published counts",
        [
            Statement(MetadataKey.TABLE, source.name),
            build_patient_total(MetadataKey.PATIENTS, patient_count, suffix),
        ],
        settings=spec.settings,
        source=source,
    )


def _build_study_elements(
    study: GroupedStudyResult, spec: GroupedAnalysisSpec, budget: ErrorBudget
) -> Iterator[ReportElement]:
    results = study.cohorts
    study_name, is_full_report = results[0].cohort.study, spec.selection.is_full_report
    performances = [
        ModelPerformance(
            result.by_rank.target,
            {
                key: row
                for performance in result.performances
                for key, row in performance.estimates.items()
            },
        )
        for result in results
    ]
    title = f"Performance in {study_name}" if study_name else "Performance"
    case_control_names = [result.cohort.name for result in results if result.cohort.case_control]
    note = (
        f"Case-control, so its risks and PSEP are not comparable: "
        f"{format_list(case_control_names)}."
        if case_control_names
        else ""
    )
    for table in metric_tables.build_metric_tables(
        performances, is_full_report=is_full_report, title=title, model=study_name
    ):
        yield replace(table, note=note)
    yield from comparison_plots.build_discrimination_plots(
        [result.curves for result in results], study_name
    )
    if spec.selection.has_groups:
        yield from _build_group_risk_plots(results)
    for result, combined in zip(results, performances, strict=True):
        yield from _build_cohort_elements(result, combined, spec, budget)
    for earlier, changes in study.comparisons:
        yield from metric_tables.build_difference_tables(
            earlier.by_rank.target, changes, is_full_report=is_full_report
        )
        for change in changes:
            yield from change.differences.values()
            yield from build_change_findings(change, budget.allocate(_PSEP_ALPHA_PROPORTION))


def _build_cohort_elements(
    result: GroupedCohortResult,
    combined: ModelPerformance,
    spec: GroupedAnalysisSpec,
    budget: ErrorBudget,
) -> Iterator[ReportElement]:
    target = result.by_rank.target
    yield from combined.estimates.values()
    yield from evidence_findings.build_cohort_findings(target)
    yield from build_model_findings(
        replace(combined, target=result.performances[-1].target), budget
    )
    for performance in result.performances:
        is_headline = (
            bool(spec.thresholds or spec.harm_threshold) or not spec.selection.is_full_report
        )
        yield from metric_tables.build_threshold_tables(performance, headline=is_headline)
    yield from build_threshold_slider(result.threshold_grid)
    if spec.selection.has_groups:
        note = "" if isinstance(result.predicted, str) else result.predicted.source
        yield from build_risk_group_tables(result.groups, note)
        yield from build_risk_group_findings(result.groups)
        yield from build_merged_group_findings(
            result.requested_grouping,
            result.groups.grouping,
            target.sample,
            spec.min_group_size,
            target.model,
        )
    if result.cohort.case_control:
        message = (
            f"{target.title} is a case-control sample. Its risks, PSEP, PPV and NPV reflect the "
            "chosen share of cases, and are not comparable with a cohort's."
        )
        yield Finding("case_control", message, "caution", **target.scope, policy=NO_COUNTS)


def _build_group_risk_plots(results: Sequence[GroupedCohortResult]) -> Iterator[Plot]:
    """Yield one plot for each set of groups, with every cohort that has those groups."""
    by_labels: dict[tuple[str, ...], list[GroupedCohortResult]] = {}
    for result in results:
        by_labels.setdefault(result.groups.grouping.labels, []).append(result)
    for labels, matching_results in by_labels.items():
        first_cohort = matching_results[0].cohort
        plotted_series = tuple(
            series.build_error_bars(
                range(len(labels)), result.groups.observed_risks, result.cohort.name, colour
            )
            for colour, result in enumerate(matching_results)
        )
        yield Plot(
            name="groups",
            title=f"Risk in each group: {first_cohort.study}"
            if first_cohort.study
            else "Risk in each group",
            section="groups",
            model=first_cohort.study,
            cohort=first_cohort.name if len(by_labels) > 1 else None,
            figure=Figure(
                x=Axis("Risk group", categories=labels),
                y=Axis("Observed risk", percent=True),
                series=plotted_series,
            ),
            caption=(
                "Risk should rise from left to right, and alike in every cohort. Whiskers are "
                "confidence intervals."
            ),
            policy=DisclosurePolicy(content="all_risk_groups", topics=("measures",)),
        )
