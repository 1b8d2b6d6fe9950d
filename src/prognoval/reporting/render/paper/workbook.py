"""The xlsx file: a sheet for each table, with every number unrounded."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

import xlsxwriter
from xlsxwriter.format import Format

from prognoval.core.elements import Cell, CellStyle, IntervalCell, Table, TableColumn
from prognoval.core.errors import InputError
from prognoval.core.estimate import ESTIMATE_COLUMNS
from prognoval.core.finding import sort_by_severity
from prognoval.core.report import Report
from prognoval.reporting.render.number_format import format_confidence_level, format_value
from prognoval.reporting.render.paper.numbering import NumberedTable, list_numbered_tables
from prognoval.reporting.render.provenance import TITLE, list_provenance_lines
from prognoval.reporting.render.sanitize import sanitize_text

_FIXED_DATE = datetime(1980, 1, 1)
_MAX_SHEET_NAME_LENGTH, _MAX_CELL_LENGTH = 31, 32_767
"""Of a sheet's name and a cell's text, in Excel."""
_COLUMN_WIDTH_RANGE = (11, 70)
_HEADER_ROW = 3


@dataclass(frozen=True)
class FormattedNumber:
    """A number with its Excel number format."""

    value: float
    number_format: str


type CellValue = str | float | FormattedNumber | None


@dataclass(frozen=True)
class WorksheetContent:
    """The name, heading and cells of one worksheet."""

    name: str
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[CellValue]]


def render_workbook(report: Report) -> bytes:
    """Return `report` as the bytes of an .xlsx file."""
    sheets = [
        *(_build_table_sheet(numbered, report) for numbered in list_numbered_tables(report)),
        *_build_other_sheets(report),
    ]
    listing = [(sheet.name, sheet.title) for sheet in sheets]
    contents = WorksheetContent("Contents", report.title, report.alert, ("Sheet", "Holds"), listing)
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as workbook:
        workbook.set_properties({"created": _FIXED_DATE})
        _write_sheets(workbook, [contents, *sheets])
    return content.getvalue()


def _build_table_sheet(numbered: NumberedTable, report: Report) -> WorksheetContent:
    table, level = numbered.table, format_confidence_level(report.level)
    columns = [part for column in table.columns for part in _expand_column(table, column, level)]
    name = re.sub(r"[\W_]+", " ", f"{numbered.code} {table.name}", flags=re.ASCII)
    return WorksheetContent(
        name[:_MAX_SHEET_NAME_LENGTH].strip(),
        f"{numbered.label}. {numbered.title}",
        table.note,
        [label for label, _ in columns],
        list(zip(*(values for _, values in columns), strict=True)),
    )


def _expand_column(
    table: Table, column: TableColumn, level: str
) -> Iterator[tuple[str, list[CellValue]]]:
    """Yield the estimates of `column`, then any limits and reasons for missing estimates."""
    cells = [row.get(column.key) for row in table.rows]
    yield column.label, [_to_cell_value(cell, column.style, "estimate") for cell in cells]
    limits = {
        side: [
            _to_cell_value(cell, column.style, side) if isinstance(cell, IntervalCell) else None
            for cell in cells
        ]
        for side in ("lower", "upper")
    }
    if any(limits["lower"]) or any(limits["upper"]):
        yield from (
            (f"{column.label}: {side} {level} limit", values) for side, values in limits.items()
        )
    reasons: list[CellValue] = [
        cell.reason if isinstance(cell, IntervalCell) and cell.estimate is None else None
        for cell in cells
    ]
    if any(reasons):
        yield f"{column.label}: why absent", reasons


def _to_cell_value(cell: Cell, style: CellStyle, field_name: str) -> CellValue:
    if isinstance(cell, IntervalCell):
        cell, style = getattr(cell, field_name), cell.style or style
    return (
        FormattedNumber(cell, _choose_number_format(cell, style))
        if isinstance(cell, int | float)
        else cell
    )


def _choose_number_format(value: float, style: CellStyle) -> str:
    """Return the Excel format that shows the same digits as the report."""
    text = format_value(value, style)
    if "e" in text or text.startswith("<"):
        return "0.0E+00"
    decimals = len(text.removesuffix("%").partition(".")[2]) + 2 * text.startswith(">")
    return f"#,##0.{'0' * decimals}".rstrip(".") + "%" * text.endswith("%")


def _build_other_sheets(report: Report) -> Iterator[WorksheetContent]:
    if report.measures:
        names = ESTIMATE_COLUMNS
        rows = [[getattr(row, name) for name in names] for row in report.measures]
        note = f"The limits are of {format_confidence_level(report.level)} intervals."
        yield WorksheetContent("Measures", "Every estimate, one to a row", note, names, rows)
    if report.findings:
        finding_rows = [
            (finding.level, finding.message) for finding in sort_by_severity(report.findings)
        ]
        yield WorksheetContent("Findings", "Findings", "", ("Level", "Finding"), finding_rows)
    yield WorksheetContent("Study", "The study", "", ("About", "Detail"), report.facts)
    yield WorksheetContent(
        "Provenance", TITLE, "", ("About", "Detail"), list_provenance_lines(report)
    )


def _write_sheets(workbook: xlsxwriter.Workbook, sheets: Iterable[WorksheetContent]) -> None:
    @cache
    def get_format(
        number_format: str = "General", *, wrap: bool = False, bold: bool = False
    ) -> Format:
        return workbook.add_format(
            {"num_format": number_format, "text_wrap": wrap, "bold": bold, "valign": "top"}
        )

    for sheet in sheets:
        worksheet = workbook.add_worksheet(sheet.name)
        worksheet.freeze_panes(_HEADER_ROW + 1, 0)
        for column_index, column in enumerate(zip(*sheet.rows, strict=True)):
            max_length = max((len(cell) for cell in column if isinstance(cell, str)), default=0)
            max_length = max(max_length, len(sheet.header[column_index]) // 2)
            worksheet.set_column(
                column_index,
                column_index,
                min(max(max_length + 3, _COLUMN_WIDTH_RANGE[0]), _COLUMN_WIDTH_RANGE[1]),
            )
        for row_index, line in enumerate(
            [(sheet.title,), (sheet.note,), (), sheet.header, *sheet.rows]
        ):
            for column_index, value in enumerate(line):
                match value:
                    case None | "":
                        continue
                    case str():
                        style = get_format(
                            wrap=row_index >= _HEADER_ROW, bold=row_index in (0, _HEADER_ROW)
                        )
                        error_code = worksheet.write_string(
                            row_index, column_index, _truncate_cell_text(value), style
                        )
                    case FormattedNumber():
                        error_code = worksheet.write_number(
                            row_index, column_index, value.value, get_format(value.number_format)
                        )
                    case _:
                        error_code = worksheet.write_number(
                            row_index, column_index, value, get_format()
                        )
                if error_code:
                    raise InputError(f"{sheet.title} is too large for a workbook. Write .json.")


def _truncate_cell_text(text: str) -> str:
    text = sanitize_text(text)
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[: _MAX_CELL_LENGTH - 1]}…"
