"""Tables of metrics: side by side, at each threshold, and as differences."""

from collections.abc import Iterator, Sequence
from itertools import batched

from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import ESTIMATES
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.cells import to_interval_cell

_METRIC_COLUMN = TableColumn("measure", "Measure", "text")
_INTERPRETATION_COLUMN = TableColumn("reading", "How to read it", "text", detail=True)
_THRESHOLDS_PER_TABLE = 5


def to_metric_cell(row: Estimate) -> IntervalCell:
    """Return `row` as a table cell, in its metric's style."""
    is_percent = METRIC_REGISTRY[row.measure].is_percentage and row.versus is None
    return to_interval_cell(row, "percent" if is_percent else None)


def build_metric_grid(
    metrics: Sequence[AnyMetric], columns: Sequence[tuple[str, ModelPerformance, float | None]]
) -> tuple[tuple[TableColumn, ...], tuple[dict[str, Cell], ...]]:
    """Return a table's columns and rows: a row for each of `metrics`, and one column for each
    title, performance and threshold in `columns`.
    """
    reserved_keys = (_METRIC_COLUMN.key, _INTERPRETATION_COLUMN.key)
    headers = [
        TableColumn(f"{title}_" if title in reserved_keys else title, title)
        for title, _, _ in columns
    ]
    rows = []
    for metric in metrics:
        cells: dict[str, Cell] = {
            header.key: to_metric_cell(result.estimates[MetricKey(metric.name, threshold)])
            for header, (_, result, threshold) in zip(headers, columns, strict=True)
            if (metric.name, threshold) in result.estimates
        }
        if cells:
            rows.append({"measure": metric.label, **cells, "reading": metric.interpretation})
    used_headers = (header for header in headers if any(header.key in row for row in rows))
    return (_METRIC_COLUMN, *used_headers, _INTERPRETATION_COLUMN), tuple(rows)


def build_metric_tables(
    results: Sequence[ModelPerformance],
    *,
    is_full_report: bool,
    title: str,
    model: str | None = None,
) -> Iterator[Table]:
    """Yield the summary table and each section's table, with `results` side by side."""
    columns = [(result.target.title, result, None) for result in results]
    horizon = results[0].target.scope["horizon"]
    all_metrics = list(METRIC_REGISTRY.values())
    metrics_by_section = {
        "summary": [metric for metric in all_metrics if metric.is_headline]
        if is_full_report
        else all_metrics
    }
    if is_full_report:
        sections = dict.fromkeys(metric.section for metric in all_metrics)
        metrics_by_section |= {
            name: [metric for metric in all_metrics if metric.section == name] for name in sections
        }
    for section, metrics in metrics_by_section.items():
        headers, rows = build_metric_grid(metrics, columns)
        if rows:
            yield Table(
                name="separation" if section == "groups" else section,
                title=title,
                section=section,
                model=model,
                horizon=horizon,
                columns=headers,
                rows=rows,
                headline=section == "summary",
                policy=ESTIMATES,
            )


def build_threshold_tables(result: ModelPerformance, *, headline: bool) -> Iterator[Table]:
    """Yield the tables of the metrics at each threshold of `result`."""
    target = result.target
    note = (
        "" if target.has_explicit_thresholds else "Pass --threshold for the one that you would use."
    )
    for thresholds in batched(
        target.sample.parameters.thresholds, _THRESHOLDS_PER_TABLE, strict=False
    ):
        columns = [(target.format_threshold(value), result, value) for value in thresholds]
        headers, rows = build_metric_grid(list(METRIC_REGISTRY.values()), columns)
        if rows:
            yield Table(
                name="thresholds",
                title=target.threshold_heading,
                section="decisions",
                columns=headers,
                rows=rows,
                note=note,
                headline=headline,
                **target.scope,
                policy=ESTIMATES,
            )


def build_difference_tables(
    reference: EvaluationTarget, results: Sequence[ModelPerformance], *, is_full_report: bool
) -> Iterator[Table]:
    """Yield the differences of `results` from `reference`: the main ones, and then all."""
    headline_rows: list[dict[str, Cell]] = []
    all_rows: list[dict[str, Cell]] = []
    for result in results:
        for (name, threshold), row in result.differences.items():
            metric, target = METRIC_REGISTRY[name], result.target
            cells: dict[str, Cell] = {
                "name": target.title,
                "measure": target.format_metric_label(MetricKey(name, threshold)),
                "difference": to_metric_cell(row),
                "p_value": row.p_value,
            }
            all_rows.append(cells)
            if metric.better_direction and (threshold is None or target.has_explicit_thresholds):
                headline_rows.append(cells)
    rows_by_section = (
        {"summary": headline_rows, "comparison": all_rows}
        if is_full_report
        else {"summary": all_rows}
    )
    for section, rows in rows_by_section.items():
        if rows:
            yield Table(
                name="differences" if rows is all_rows else "main_differences",
                title=f"Differences from {reference.title}{reference.horizon_label}",
                section=section,
                model=reference.model if reference.cohort else None,
                horizon=reference.scope["horizon"],
                columns=(
                    TableColumn("name", "Cohort" if reference.cohort else "Model", "text"),
                    _METRIC_COLUMN,
                    TableColumn("difference", "Difference"),
                    TableColumn("p_value", "P", "p_value"),
                ),
                rows=tuple(rows),
                headline=section == "summary",
                policy=ESTIMATES,
            )
