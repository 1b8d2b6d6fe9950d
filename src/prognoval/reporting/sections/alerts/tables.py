"""The tables of estimates. They are built after suppression, so they show only what the rows do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prognoval.core.disclosure import DERIVED
from prognoval.core.elements import Cell, CellStyle, Table, TableColumn
from prognoval.core.formatting import format_exact
from prognoval.metrics.alert_measures import ALERT_MEASURES, NUMBER_NEEDED, get_definition
from prognoval.reporting.sections.alerts.grid import AlertRule, EstimateGrid, format_hours
from prognoval.reporting.sections.cells import to_interval_cell

_MAX_HEADLINE_ROWS = 12
_DETAIL_MEASURES = (NUMBER_NEEDED, "alert_before_action")
_MAIN_MEASURES = ("event_sensitivity", "alerts_per_100_days", "alert_ppv", "lead_time")


@dataclass(frozen=True)
class _Layout:
    """A table with a row for each rule of its first measure, and a column for each measure."""

    name: str
    title: str
    section: str
    measures: tuple[str, ...]
    note: str
    stratum_field: str | None = None


_LAYOUTS = (
    _Layout(
        "alerts",
        "Alerts",
        "alerts",
        (*_MAIN_MEASURES, *_DETAIL_MEASURES),
        "An event is caught, and an alert is true, if onset follows the alert within the window. "
        "Lead time runs from an event's first alert, however early that was.",
    ),
    _Layout(
        "misses",
        "Missed events",
        "alerts",
        ("missed_too_early", "missed_snoozed", "missed_never"),
        "Each is a share of all events. Too early: the score reached the threshold only before "
        "the window. Snoozed: it did so within the window, but no alert fired.",
    ),
    _Layout(
        "lead_time",
        "Lead time",
        "timing",
        ("lead_time", "lead_time_q1", "lead_time_q3"),
        "Hours from the first alert to onset, among events with an alert. No snooze changes it.",
    ),
    _Layout(
        "encounters",
        "By encounter",
        "discrimination",
        ("encounter_sensitivity", "encounter_specificity", "encounter_ppv"),
        "An encounter is flagged if its highest score before onset reaches the threshold.",
    ),
    _Layout(
        "equal_burden",
        "Difference from the reference score at equal burden",
        "comparison",
        ("matched_sensitivity",),
        "The threshold is the reference's. This score's own threshold is set to fire as many "
        "alerts, and a positive difference means that it catches more of the events.",
    ),
    *(
        _Layout(
            f"alerts_by_{field}",
            f"Alerts by {field}",
            "strata",
            _MAIN_MEASURES,
            "The intervals are not adjusted for multiplicity.",
            field,
        )
        for field in ("subgroup", "centre")
    ),
)


def build_alert_tables(grid: EstimateGrid) -> Iterator[Table]:
    """Yield the tables of every score and window."""
    further_measures = (
        row.measure
        for row in grid.rows
        if row.threshold is not None and row.snooze is None and row.measure not in ALERT_MEASURES
    )
    window_layout = _Layout(
        "windows",
        "By score",
        "discrimination",
        tuple(dict.fromkeys(further_measures)),
        "Each score is a case if onset follows it within the window. No snooze applies.",
    )
    yield _build_discrimination_table(grid)
    for layout in (*_LAYOUTS, window_layout):
        yield from _build_layout_tables(grid, layout)


def _get_style(measure: str) -> CellStyle:
    return "percent" if get_definition(measure).is_percentage else "number"


def _build_discrimination_table(grid: EstimateGrid) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "model": row.model,
            "group": row.subgroup or row.centre,
            "measure": get_definition(row.measure).label
            + (f", window {format_hours(row.horizon)}" if row.horizon else ""),
            "value": to_interval_cell(row, _get_style(row.measure)),
        }
        for row in grid.rows
        if row.model and row.threshold is None
    ]
    columns = (
        TableColumn("model", "Score", "text"),
        TableColumn("group", "Group", "text"),
        TableColumn("measure", "Measure", "text"),
        TableColumn("value", "Value"),
    )
    return Table(
        name="discrimination",
        title="Over all thresholds",
        section="discrimination",
        columns=tuple(column for column in columns if any(row[column.key] for row in rows)),
        rows=tuple(rows),
        policy=DERIVED,
    )


def _build_layout_tables(grid: EstimateGrid, layout: _Layout) -> Iterator[Table]:
    field, rules_by_scope = layout.stratum_field, dict[AlertRule, list[AlertRule]]()
    for rule in grid.list_rules(layout.measures[0]):
        if getattr(rule, field) is not None if field else rule.is_overall:
            rules_by_scope.setdefault(AlertRule(rule.model, rule.horizon), []).append(rule)
    for index, (scope, rules) in enumerate(rules_by_scope.items()):
        measures = [name for name in layout.measures if grid.get_row(name, rules[0])]
        is_short = index == 0 and len(rules) <= _MAX_HEADLINE_ROWS
        window = f", window {format_hours(scope.horizon)}" if scope.horizon else ""
        yield Table(
            name=layout.name,
            title=f"{layout.title}: {scope.model}{window}",
            section=layout.section,
            model=scope.model,
            horizon=scope.horizon,
            columns=tuple(_iterate_columns(field, rules[0], measures)),
            rows=tuple(_build_row(grid, rule, measures) for rule in rules),
            note=layout.note,
            headline=is_short and layout.name in ("alerts", "equal_burden"),
            policy=DERIVED,
        )


def _iterate_columns(
    stratum_field: str | None, rule: AlertRule, measures: Sequence[str]
) -> Iterator[TableColumn]:
    if stratum_field:
        yield TableColumn("group", stratum_field.capitalize(), "text")
    yield TableColumn("threshold", "Threshold", "text")
    if rule.snooze is not None:
        yield TableColumn("snooze", "Snooze", "text")
    if stratum_field:
        yield TableColumn("events", "Events", "count")
    for name in measures:
        yield TableColumn(
            name, get_definition(name).label, _get_style(name), name in _DETAIL_MEASURES
        )


def _build_row(grid: EstimateGrid, rule: AlertRule, measures: Sequence[str]) -> dict[str, Cell]:
    rows = [row for name in measures if (row := grid.get_row(name, rule))]
    cells: dict[str, Cell] = {"threshold": format_exact(rule.threshold or 0)}
    if rule.snooze is not None:
        cells["snooze"] = format_hours(rule.snooze) if rule.snooze else "none"
    if not rule.is_overall:
        cells["group"] = rule.subgroup or rule.centre
        cells["events"] = next((row.events for row in rows if row.events is not None), None)
    return cells | {row.measure: to_interval_cell(row) for row in rows}
