"""Suppresses the cells of tables, by the content that each table's policy declares."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from prognoval.core.disclosure import ContentKind
from prognoval.core.elements import Cell, IntervalCell, Table
from prognoval.core.scope import Scope
from prognoval.reporting.disclosure.cell_rule import HIDDEN_CELL
from prognoval.reporting.disclosure.characteristics import find_hidden_columns
from prognoval.reporting.disclosure.populations import MIN_POOLED
from prognoval.reporting.disclosure.state import SuppressionState

type Row = dict[str, Cell]
type Handler = Callable[[SuppressionState, Table], Table | None]

_COMPANION_COLUMNS = ("development", "prediction_lower", "prediction_upper")
"""They are no rows of the results, and are shown if the rest of their row is."""
_SIZE_COLUMNS = ("patients", "events")
_FIRST_GROUP_QUESTION = 4


def suppress_table(state: SuppressionState, table: Table) -> Table | None:
    """Return what may be shown of `table`, or None if nothing may."""
    if not state.allows_policy(table.policy, Scope.from_element(table)):
        return None
    handler = _HANDLERS.get(table.policy.content)
    suppressed_table = handler(state, table) if handler else None
    if suppressed_table and suppressed_table.policy.cuts:
        return replace(suppressed_table, policy=replace(suppressed_table.policy, cuts=()))
    return suppressed_table


def _suppress_row(row: Row) -> Row:
    return {key: cell if isinstance(cell, str) else HIDDEN_CELL for key, cell in row.items()}


def _replace_rows(table: Table, rows: Iterable[Row]) -> Table | None:
    """Return None if every number has been suppressed."""
    suppressed_table = replace(table, rows=tuple(rows))
    cells = (cell for row in suppressed_table.rows for cell in row.values())
    has_numbers = any(not isinstance(cell, str | None) and cell != HIDDEN_CELL for cell in cells)
    return suppressed_table if has_numbers or suppressed_table.rows == table.rows else None


def _suppress_estimates(state: SuppressionState, table: Table) -> Table | None:
    count_keys = {column.key for column in table.columns if column.style == "count"} - {"k", "df"}
    if table.name == "subgroups" and not state.shows_topics(Scope.from_element(table), "subgroups"):
        table = replace(table, note="")  # It gives each subgroup's patients and events.
    rows = (_suppress_cells(state, row, count_keys) for row in table.rows)
    return _replace_rows(table, (row for row in rows if row.get("difference") != HIDDEN_CELL))


def _suppress_cells(state: SuppressionState, row: Row, count_keys: set[str]) -> Row:
    # A cell with no estimate gives only the reason, which may be that an outcome never occurred.
    is_shown = {
        key: state.shows_value(cell) or (cell.estimate is None and not state.has_hidden_rows)
        for key, cell in row.items()
        if isinstance(cell, IntervalCell) and key not in _COMPANION_COLUMNS
    }
    counts = (cell for key in count_keys if isinstance(cell := row.get(key), int | float))
    has_shown_cell = any(is_shown.values()) or not (is_shown or state.has_hidden_rows)
    if not (has_shown_cell and state.rule.allows_counts(*counts)):
        return _suppress_row(row)
    is_complete, suppressed = all(is_shown.values()), _suppress_row(row)

    def shows_cell(key: str) -> bool:
        if row[key] is None:
            return True
        if key == "development":
            return is_complete and state.estimates.shows_development
        return is_shown.get(key, is_complete or (key in _SIZE_COLUMNS and "who" not in row))

    return {key: cell if shows_cell(key) else suppressed[key] for key, cell in row.items()}


def _suppress_groups(state: SuppressionState, table: Table) -> Table | None:
    cuts = state.estimates.get_cuts(Scope.from_element(table))
    if cuts.is_solvable or len(cuts.groups) != len(table.rows):
        return None
    pairs = zip(table.rows, cuts.groups, strict=True)
    rows = [row if is_shown else _suppress_row(row) for row, is_shown in pairs]
    if not cuts.groups[0]:  # Every ratio is to the first group.
        rows = [row | {"ratio": HIDDEN_CELL} if "ratio" in row else row for row in rows]
    return _replace_rows(table, rows)


def _keep_if_all_groups_shown(state: SuppressionState, table: Table) -> Table | None:
    return table if state.estimates.get_cuts(Scope.from_element(table)).shows_all_groups() else None


def _suppress_group_questions(state: SuppressionState, table: Table) -> Table:
    if state.shows_topics(Scope.from_element(table), "groups"):
        return table
    shown_rows, group_rows = table.rows[:_FIRST_GROUP_QUESTION], table.rows[_FIRST_GROUP_QUESTION:]
    hidden = (row | {"answer": "Hidden, to protect a small count."} for row in group_rows)
    return replace(table, rows=(*shown_rows, *hidden))


def _suppress_trend(state: SuppressionState, table: Table) -> Table | None:
    """Suppress a trend over periods if it would determine the suppressed periods.

    A trend through the periods, like an average, would determine a few suppressed ones. Its first
    and last values are single periods' own.
    """
    hidden_periods = {
        row["period"]
        for periods in state.report.tables
        if periods.name == "periods" and Scope.from_element(periods) == Scope.from_element(table)
        for row in periods.rows
        if any(_suppress_cells(state, row, set()).get(key) == HIDDEN_CELL for key in _SIZE_COLUMNS)
    }
    if 0 < len(hidden_periods) < MIN_POOLED:
        return None
    ends: Row = {"first": HIDDEN_CELL, "last": HIDDEN_CELL} if hidden_periods else {}
    return replace(table, rows=tuple(row | ends for row in table.rows))


def _suppress_characteristics(state: SuppressionState, table: Table) -> Table | None:
    hidden = find_hidden_columns(state.estimates, table)
    pairs = zip(table.policy.row_groups, table.rows, strict=False)
    if not (shown_rows := [(name, row) for name, row in pairs if name not in hidden]):
        return None
    names, rows = zip(*shown_rows, strict=True)
    note = f" Hidden, to protect small counts: {', '.join(hidden)}." if hidden else ""
    policy = replace(table.policy, row_groups=names)
    return replace(table, rows=rows, note=table.note + note, policy=policy)


_HANDLERS: Mapping[ContentKind, Handler] = frozendict(
    {
        "indivisible": lambda _, table: table,
        "estimates": _suppress_estimates,
        "risk_groups": _suppress_groups,
        "all_risk_groups": _keep_if_all_groups_shown,
        "questions": _suppress_group_questions,
        "period_trend": _suppress_trend,
        "characteristics": _suppress_characteristics,
        "benefit_groups": lambda state, t: t if state.estimates.shows_benefit_groups else None,
    }
)
