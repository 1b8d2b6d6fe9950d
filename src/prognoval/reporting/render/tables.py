"""Formats a table's cells as text, for the HTML, Word and terminal renderers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from prognoval.core.elements import Cell, CellStyle, IntervalCell, Table, TableColumn
from prognoval.core.estimate import SUPPRESSED_REASON
from prognoval.core.formatting import format_limits
from prognoval.reporting.render.number_format import format_value, format_values

NOT_ESTIMABLE = "not estimable"

type DecimalsByStyle = Mapping[CellStyle, int]
type DecimalsRule = Callable[[Table, TableColumn], DecimalsByStyle]


@dataclass(frozen=True)
class FormattedCell:
    """The estimate, interval and footnote of one cell."""

    text: str
    interval: str = ""
    footnote: int | None = None
    """The number, from 1, of the reason why the cell has no estimate."""


@dataclass(frozen=True)
class FormattedColumn:
    """A column's label and formatted cells."""

    label: str
    cells: tuple[FormattedCell, ...]
    is_text: bool
    detail: bool

    @property
    def has_intervals(self) -> bool:
        return any(cell.interval for cell in self.cells)


@dataclass(frozen=True)
class FormattedTable:
    """Formatted columns, and the footnotes that explain missing estimates."""

    columns: tuple[FormattedColumn, ...]
    reasons: tuple[str, ...]

    @property
    def has_intervals(self) -> bool:
        return any(column.has_intervals for column in self.columns)


def format_table(
    table: Table, *, detail: bool, choose_decimals: DecimalsRule = lambda *_: {}
) -> FormattedTable:
    """Return `table` as text, with its detail columns only if `detail` is true.

    `choose_decimals` may fix the decimals of a column. By default each cell has its own.
    """
    columns = [column for column in table.columns if detail or not column.detail]
    cells = (row.get(column.key) for row in table.rows for column in columns)
    reasons = tuple(dict.fromkeys(filter(None, map(_get_missing_reason, cells))))
    return FormattedTable(
        tuple(
            _format_column(table, column, reasons, choose_decimals(table, column))
            for column in columns
        ),
        reasons,
    )


def _get_missing_reason(cell: Cell) -> str | None:
    return cell.reason if isinstance(cell, IntervalCell) and cell.estimate is None else None


def _format_column(
    table: Table, column: TableColumn, reasons: tuple[str, ...], decimals: DecimalsByStyle
) -> FormattedColumn:
    cells = tuple(
        format_cell(row.get(column.key), column.style, reasons, decimals) for row in table.rows
    )
    return FormattedColumn(column.label, cells, column.style == "text", column.detail)


def format_cell(
    cell: Cell,
    style: CellStyle,
    reasons: tuple[str, ...] = (),
    decimals: DecimalsByStyle = frozendict(),
) -> FormattedCell:
    """Return `cell` as text. A missing estimate gets the footnote of its index in `reasons`."""
    match cell:
        case None:
            return FormattedCell("")
        case str():
            return FormattedCell(cell)
        case IntervalCell():
            return _format_quantity(cell, cell.style or style, reasons, decimals)
        case _:
            return FormattedCell(format_value(cell, style, decimals.get(style)))


def _format_quantity(
    cell: IntervalCell, style: CellStyle, reasons: tuple[str, ...], decimals: DecimalsByStyle
) -> FormattedCell:
    if cell.reason == SUPPRESSED_REASON:
        return FormattedCell("hidden")
    values = [value for value in (cell.estimate, cell.lower, cell.upper) if value is not None]
    text_by_value = dict(
        zip(
            values, format_values(values, style, decimals.get(style)) if values else (), strict=True
        )
    )
    limits = format_limits(cell.lower, cell.upper, text_by_value.__getitem__)
    if cell.lower is not None and cell.upper is not None:
        limits = limits.replace("%", "")
    interval = limits and f"({limits})"
    if cell.estimate is None:
        footnote = reasons.index(cell.reason) + 1 if cell.reason in reasons else None
        return FormattedCell(NOT_ESTIMABLE, interval, footnote)
    is_assumed = cell.lower == cell.estimate == cell.upper
    return FormattedCell(text_by_value[cell.estimate], "" if is_assumed else interval)
