"""Merges the reports of several landmarks, and shows how performance changes between them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby

from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.core.disclosure import ESTIMATES
from prognoval.core.elements import Cell, Plot, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure
from prognoval.core.finding import Finding, sort_by_severity
from prognoval.core.formatting import format_exact, format_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import Statement
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.landmark_table import build_landmark_table
from prognoval.reporting.sections import series
from prognoval.reporting.sections.metric_tables import to_metric_cell

_TABULATED_METRICS = (
    "observed_risk",
    "auc",
    "harrell_c",
    "oe_ratio",
    "calibration_slope",
    "scaled_brier",
)
_HEADLINE_METRICS = ("auc", "oe_ratio")
_LANDMARK_NOTE = (
    "Each landmark has its own patients: those still at risk then. Time is counted from it."
)

type Trajectory = dict[str, dict[float, Estimate]]
"""One model's estimates at one horizon, by metric and then by landmark."""


def format_landmark(landmark: float) -> str:
    return f"landmark {format_exact(landmark)}"


def merge_landmark_reports(by_landmark: Mapping[float | None, Report]) -> Report:
    """Return one report. With several landmarks, each element's `cohort` names its landmark."""
    if len(by_landmark) == 1:
        return next(iter(by_landmark.values()))
    reports = {time: report for time, report in by_landmark.items() if time is not None}
    labelled_reports = [(format_landmark(landmark), report) for landmark, report in reports.items()]
    trajectories = _collect_trajectories(reports)
    first = labelled_reports[0][1]
    times = format_list([format_exact(landmark) for landmark in reports])
    merged = replace(
        first,
        cohort_summaries=tuple(
            replace(report.cohort_summary, cohort=cohort_label)
            for cohort_label, report in labelled_reports
        ),
        methods_summaries=tuple(
            replace(report.methods_summary, cohort=cohort_label)
            for cohort_label, report in labelled_reports
        ),
    ).add_facts(
        Statement(MetadataKey.LANDMARKS, f"{times}, each with the patients still at risk then")
    )
    return replace(
        merged,
        measures=tuple(
            replace(row, cohort=cohort_label)
            for cohort_label, report in labelled_reports
            for row in report.measures
        ),
        findings=sort_by_severity(_merge_findings(reports)),
        tables=(
            *(
                _build_trajectory_table(*key, trajectory)
                for key, trajectory in trajectories.items()
            ),
            build_landmark_table(merged),
            *(
                replace(element, cohort=cohort_label, headline=False)
                for cohort_label, report in labelled_reports
                for element in report.tables
            ),
        ),
        sliders=tuple(
            replace(element, cohort=cohort_label)
            for cohort_label, report in labelled_reports
            for element in report.sliders
        ),
        plots=(
            *_build_trajectory_plots(trajectories),
            *(
                replace(plot, cohort=cohort_label)
                for cohort_label, report in labelled_reports
                for plot in report.plots
            ),
        ),
    )


def _merge_findings(reports: Mapping[float, Report]) -> Iterator[Finding]:
    """Yield the findings that every landmark shares once, and the others with their landmark."""
    first = next(iter(reports.values())).findings
    common = [
        finding
        for finding in first
        if all(finding in sibling.findings for sibling in reports.values())
    ]
    yield from common
    for landmark, report in reports.items():
        for finding in report.findings:
            if finding not in common:
                cohort_label = format_landmark(landmark)
                yield replace(
                    finding.add_prefix(f"{cohort_label.capitalize()}: "), cohort=cohort_label
                )


def _collect_trajectories(
    reports: Mapping[float, Report],
) -> dict[tuple[str | None, float | None], Trajectory]:
    rows = [
        (landmark, row)
        for landmark, report in reports.items()
        for row in report.measures
        if row.measure in METRIC_REGISTRY
        and row.stage in (None, "corrected")
        and {row.versus, row.subgroup, row.centre, row.threshold} == {None}
    ]
    tabulated = [pair for pair in rows if pair[1].measure in _TABULATED_METRICS] or rows
    trajectories: dict[tuple[str | None, float | None], Trajectory] = {}
    for landmark, row in tabulated:
        trajectory = trajectories.setdefault((row.model, row.horizon), {})
        trajectory.setdefault(row.measure, {})[landmark] = row
    return trajectories


def _format_window(horizon: float | None) -> str:
    return "" if horizon is None else f", over the next {format_exact(horizon)}"


def _build_trajectory_table(
    model: str | None, horizon: float | None, trajectory: Trajectory
) -> Table:
    rows: dict[float, dict[str, Cell]] = {}
    for metric, by_landmark in trajectory.items():
        for landmark, row in by_landmark.items():
            counts: dict[str, Cell] = {"patients": row.n, "events": row.events}
            rows.setdefault(landmark, {"landmark": format_exact(landmark)} | counts)[metric] = (
                to_metric_cell(row)
            )
    return Table(
        name="landmarks",
        title=f"Each landmark, for {model or 'the model'}{_format_window(horizon)}",
        section="landmarks",
        columns=(
            TableColumn("landmark", "Landmark", "text"),
            TableColumn("patients", "Patients", "count"),
            TableColumn("events", "Events", "count"),
            *(
                TableColumn(
                    name,
                    METRIC_REGISTRY[name].label,
                    detail=len(trajectory) > 2 and name not in _HEADLINE_METRICS,
                )
                for name in trajectory
            ),
        ),
        rows=tuple(rows.values()),
        note=_LANDMARK_NOTE,
        headline=True,
        model=model,
        horizon=horizon,
        policy=ESTIMATES,
    )


def _build_trajectory_plots(
    trajectories: Mapping[tuple[str | None, float | None], Trajectory],
) -> Iterator[Plot]:
    by_horizon = sorted(trajectories.items(), key=lambda item: item[0][1] or 0)
    for horizon, items in groupby(by_horizon, key=lambda item: item[0][1]):
        models = {model or "": trajectory for (model, _), trajectory in items}
        for metric in dict.fromkeys(name for trajectory in models.values() for name in trajectory):
            lines = {
                model: by_metric[metric]
                for model, by_metric in models.items()
                if metric in by_metric
            }
            yield _build_trajectory_plot(metric, horizon, lines)


def _build_trajectory_plot(
    name: str, horizon: float | None, lines: Mapping[str, Mapping[float, Estimate]]
) -> Plot:
    metric, plot_series = METRIC_REGISTRY[name], []
    for colour, (model, rows) in enumerate(lines.items()):
        # Offset the models horizontally, so that their error bars do not overlap.
        offset = (colour - (len(lines) - 1) / 2) * (max(rows) - min(rows)) / 80
        intervals = [to_interval(row) or "" for row in rows.values()]
        points = series.build_error_bars(
            [landmark + offset for landmark in rows], intervals, model, colour
        )
        plot_series += [replace(points, kind="line", label="", lower=None, upper=None), points]
    return Plot(
        name=f"landmark_{name}",
        title=f"{metric.label} at each landmark{_format_window(horizon)}",
        section="landmarks",
        figure=Figure(
            x=Axis("Landmark"),
            y=Axis(metric.label, percent=metric.is_percentage),
            series=tuple(plot_series),
        ),
        caption=f"{metric.interpretation} Whiskers are confidence intervals.",
        horizon=horizon,
        policy=ESTIMATES,
    )
