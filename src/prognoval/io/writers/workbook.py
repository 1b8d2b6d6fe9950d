"""Writes a source table, with appended columns, as one worksheet of values."""

import io
from typing import Any

import polars as pl
import xlsxwriter

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.table import SourceTable
from prognoval.io.writers.frames import convert_cells, parse_lossless_numbers

_WORKBOOK_OPTIONS = {
    "in_memory": True,
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "nan_inf_to_errors": True,
    "remove_timezone": True,
    "default_date_format": "yyyy-mm-dd",
}


def serialize_workbook(table: SourceTable, added: pl.DataFrame) -> bytes:
    """Return an .xlsx file's bytes. Raises InputError if a column exceeds the format's limits."""
    columns = [(column.name, _list_cell_values(table, p)) for p, column in table.columns.items()]
    columns += [(column.name, column.to_list()) for column in added]
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, _WORKBOOK_OPTIONS) as book:
        sheet = book.add_worksheet()
        # Text such as {=A1} would become a formula, whatever the options say.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for position, (name, values) in enumerate(columns):
            if sheet.write_column(0, position, [name, *values]):
                raise InputError(
                    f"Column {quote_text(name)} does not fit in a workbook, which limits its rows, "
                    "its columns and the text in a cell. Write .csv or .parquet."
                )
    return content.getvalue()


def _list_cell_values(table: SourceTable, position: int) -> list[Any]:
    cells = convert_cells(table, position)
    if cells.dtype == pl.Float32:  # Widened in binary, 0.1 would become 0.10000000149.
        cells = cells.cast(pl.String).cast(pl.Float64)
    if cells.dtype.is_integer():
        # A workbook would round a long id.
        return [v if v is None or abs(v) < 10**15 else str(v) for v in cells.to_list()]
    if cells.dtype != pl.String or table.columns[position].letter is None:
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).to_list()
    # A workbook was read as text, and one column can hold several kinds of value.
    times = cells.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    booleans = cells.replace_strict({"true": True, "false": False}, default=None)
    candidates = zip(parse_lossless_numbers(cells), times, booleans, cells, strict=True)
    return [next((value for value in cell if value is not None), None) for cell in candidates]
