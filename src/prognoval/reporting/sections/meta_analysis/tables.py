"""Tables of the pooled estimates, of each centre's estimates, and of exclusions and adjustments."""

from collections.abc import Iterator, Sequence

from prognoval.analysis.meta_analysis.pooled_estimate import PooledEstimate, PoolingUnit
from prognoval.core.disclosure import ESTIMATES, build_policy
from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.formatting import format_exact, format_list
from prognoval.core.scope import ScopeFields
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.metric_tables import to_metric_cell

_MAX_METRIC_COLUMNS = 8


def get_scope(summary: PooledEstimate) -> ScopeFields:
    return ScopeFields(
        model=summary.row.model, cohort=summary.row.cohort, horizon=summary.row.horizon
    )


def format_pooled_label(summary: PooledEstimate) -> str:
    """Return the metric's label, with its threshold, comparator, subgroup and stage."""
    row = summary.row
    threshold_text = "" if row.threshold is None else f" at {format_exact(row.threshold)}"
    versus_text = "" if row.versus is None else f", less that of {row.versus}"
    subgroup_text = "" if row.subgroup is None else f" in {row.subgroup}"
    stage_text = f" ({row.stage})" if row.stage else ""
    return f"{summary.metric.label}{threshold_text}{versus_text}{subgroup_text}{stage_text}"


def build_pooled_tables(
    summaries: Sequence[PooledEstimate], main_summaries: Sequence[PooledEstimate], unit: PoolingUnit
) -> Iterator[Table]:
    """Yield the tables of one model, cohort and horizon."""
    if len(main_summaries) < len(summaries):
        yield _build_pooled_table("main_pooled", "summary", main_summaries, unit)
    yield _build_pooled_table(
        "pooled", "pooling" if len(main_summaries) < len(summaries) else "summary", summaries, unit
    )
    yield _build_study_table(main_summaries[:_MAX_METRIC_COLUMNS], unit)
    yield from _build_exception_tables(summaries, unit)


def _build_pooled_table(
    name: str, section: str, summaries: Sequence[PooledEstimate], unit: PoolingUnit
) -> Table:
    subject = "Performance" if section == "summary" else "All measures"
    return Table(
        name=name,
        title=f"{subject} pooled over {unit.plural}",
        section=section,
        columns=list_pooled_columns(unit),
        rows=tuple(map(build_pooled_cells, summaries)),
        note=(
            f"The prediction interval, from and to, is where the true value in a new "
            f"{unit.singular} should lie. Tau is the SD of the true values, on the scale named. I² "
            "is the share of the variation that chance does not explain."
        ),
        headline=section == "summary",
        **get_scope(summaries[0]),
        policy=ESTIMATES,
    )


def list_pooled_columns(unit: PoolingUnit) -> tuple[TableColumn, ...]:
    """Return the columns that `build_pooled_cells` fills."""
    return (
        TableColumn("measure", "Measure", "text"),
        TableColumn("pooled", "Pooled estimate"),
        TableColumn("prediction_lower", "Prediction: from"),
        TableColumn("prediction_upper", "to"),
        TableColumn("k", unit.plural.capitalize(), "count"),
        TableColumn("i_squared", "I²", "percent"),
        TableColumn("scale", "Scale", "text", detail=True),
        TableColumn("tau", "Tau", detail=True),
        TableColumn("reading", "How to read it", "text", detail=True),
    )


def build_pooled_cells(summary: PooledEstimate) -> dict[str, Cell]:
    """Return the table row of one pooled metric."""
    row, fit, pooled = summary.row, summary.fit, to_metric_cell(summary.row)
    cells: dict[str, Cell] = {"measure": format_pooled_label(summary), "pooled": pooled}
    cells["reading"] = METRIC_REGISTRY[row.measure].interpretation
    if fit is None:
        return cells
    limits = {"prediction_lower": row.prediction_lower, "prediction_upper": row.prediction_upper}
    for key, limit in limits.items():
        cells[key] = (
            IntervalCell(limit, style="percent") if limit and summary.is_percentage else limit
        )
    return cells | {
        "k": len(summary.effect_sizes),
        "i_squared": fit.i_squared,
        "tau": fit.tau,
        "scale": summary.scale.name,
    }


def _build_study_table(summaries: Sequence[PooledEstimate], unit: PoolingUnit) -> Table:
    rows: list[dict[str, Cell]] = []
    for label in summaries[0].study_rows:
        rows_by_metric = {
            format_pooled_label(summary): summary.study_rows[label] for summary in summaries
        }
        row_with_size = next((row for row in rows_by_metric.values() if row.n is not None), None)
        sizes = (
            {"patients": row_with_size.n, "events": row_with_size.events} if row_with_size else {}
        )
        rows.append(
            {
                unit.singular: label,
                **sizes,
                **{key: to_metric_cell(row) for key, row in rows_by_metric.items()},
            }
        )
    has_events = not summaries[0].metric.joint_kinds
    return Table(
        name=unit.plural,
        title=f"Performance in each {unit.singular}",
        section="pooling",
        columns=(
            TableColumn(unit.singular, unit.singular.capitalize(), "text"),
            TableColumn("patients", "Patients", "count"),
            *[TableColumn("events", "Events", "count")] * has_events,
            *(TableColumn(label, label) for label in map(format_pooled_label, summaries)),
        ),
        rows=tuple(rows),
        **get_scope(summaries[0]),
        policy=ESTIMATES,
    )


def _build_exception_tables(
    summaries: Sequence[PooledEstimate], unit: PoolingUnit
) -> Iterator[Table]:
    excluded = [
        (label, reason, format_pooled_label(summary))
        for summary in summaries
        for label, reason in summary.exclusion_reasons.items()
    ]
    adjusted = [
        (label, reason, format_pooled_label(summary))
        for summary in summaries
        for label, reason in summary.adjustments.items()
    ]
    kinds = {"left_out": ("Left out", excluded), "adjusted": ("Adjusted for pooling", adjusted)}
    for name, (title, entries) in kinds.items():
        metric_labels: dict[tuple[str, str], list[str]] = {}
        for label, reason, metric_label in entries:
            metric_labels.setdefault((label, reason), []).append(metric_label)
        if metric_labels:
            yield Table(
                name=name,
                title=title,
                section="pooling",
                columns=(
                    TableColumn(unit.singular, unit.singular.capitalize(), "text"),
                    TableColumn("measures", "Measures", "text"),
                    TableColumn("reason", "Why", "text"),
                ),
                rows=tuple(
                    {unit.singular: label, "measures": format_list(names), "reason": reason}
                    for (label, reason), names in metric_labels.items()
                ),
                **get_scope(summaries[0]),
                policy=build_policy("centres"),
            )
