"""Finds the table in a workbook: its sheet, its header and its data rows."""

from collections.abc import Collection
from pathlib import Path

import fastexcel
import numpy as np

from prognoval.core.arrays import Int64Array
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers.table_selection import (
    check_single_match,
    describe_tables,
    filter_table_names,
)
from prognoval.io.readers.workbooks.metadata import SheetMetadata, format_column_letter
from prognoval.io.readers.workbooks.ods import inspect_ods
from prognoval.io.readers.workbooks.sheet import Worksheet
from prognoval.io.readers.workbooks.xls import inspect_xls
from prognoval.io.readers.workbooks.xlsx import inspect_xlsx
from prognoval.io.table import RowLocator, SourceColumn, SourceTable

_INSPECTORS = {
    ".xlsx": inspect_xlsx,
    ".xlsm": inspect_xlsx,
    ".xls": inspect_xls,
    ".ods": inspect_ods,
}


def read_workbook(path: Path, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read the columns in `selection`, as text, from the sheet that has them.

    Raises InputError if several sheets have them and `read_options.sheet` is None, or if the table
    has hidden rows and `read_options.hidden_rows` is None.
    """
    metadata = _INSPECTORS[path.suffix.lower()](
        path, lambda names: filter_table_names(names, read_options.sheet, "sheet", path.name)
    )
    book = fastexcel.read_excel(path.read_bytes())
    sheet, header_row = _choose_sheet(book, metadata, selection, path.name)
    source = describe_tables([sheet.name], "sheet", path.name)
    header = tuple(sheet.head_rows[header_row])
    located = selection.locate_columns(header, source)
    filled_rows = sheet.find_filled_rows(header_row)
    data_rows, footnote_rows = np.split(
        filled_rows, [filled_rows.size - sheet.count_footnotes(filled_rows)]
    )
    kept_rows = _apply_hidden_rows(sheet, data_rows, read_options, source)
    if not selection.includes_all_columns:
        _check_distinct_rows(sheet, kept_rows, set(located.values()), source)
    rows = RowLocator("row", kept_rows + 1)
    columns = {
        p: SourceColumn(header[p], cells, rows, letter=format_column_letter(sheet.first_column + p))
        for p, cells in sheet.read_columns(
            selection.list_positions(header, source), kept_rows
        ).items()
    }
    return SourceTable(
        path.name,
        header,
        columns,
        located,
        dropped_hidden_row_count=data_rows.size - kept_rows.size,
        footnote_rows=tuple((footnote_rows + 1).tolist()),
    )


def _choose_sheet(
    book: fastexcel.ExcelReader,
    metadata: dict[str, SheetMetadata],
    selection: ColumnSelection,
    file: str,
) -> tuple[Worksheet, int]:
    matches: list[tuple[Worksheet, int]] = []
    other_rows: list[list[str]] = []
    for name, sheet_metadata in metadata.items():
        sheet = Worksheet.load(book, name, sheet_metadata)
        if (header_row := sheet.find_header_row(selection)) is None:
            other_rows += sheet.head_rows
        else:
            matches.append((sheet, header_row))
    if not matches:
        raise selection.build_not_found_error(
            other_rows, describe_tables(list(metadata), "sheet", file)
        )
    if not selection.required:  # Every sheet with content has matched.
        matches = [m for m in matches if selection.count_optional(m[0].head_rows[m[1]])] or matches
    check_single_match([sheet.name for sheet, _ in matches], "sheet", file)
    return matches[0]


def _apply_hidden_rows(
    sheet: Worksheet, rows: Int64Array, read_options: ReadOptions, source: str
) -> Int64Array:
    is_hidden = np.isin(rows, sheet.metadata.hidden_rows)
    if read_options.hidden_rows is None and is_hidden.any():
        raise InputError(
            f"The table in {source} has "
            f"{format_count(int(is_hidden.sum()), 'hidden or filtered row')}, "
            f"first at row {rows[is_hidden][0] + 1}. Pass --hidden-rows keep to use all "
            f"{rows.size:,} rows, or --hidden-rows drop to use only the visible ones."
        )
    return rows[~is_hidden] if read_options.hidden_rows == "drop" else rows


def _check_distinct_rows(
    sheet: Worksheet, rows: Int64Array, positions: Collection[int], source: str
) -> None:
    """Raise InputError for a row that only repeats the one above, through merged cells."""
    if len(positions) < 2 or not sheet.merged_ranges:
        return
    merged_counts = np.zeros(sheet.cells.height, np.int64)
    for merged_rows, columns in sheet.merged_ranges:
        count = sum(position in positions for position in columns)
        merged_counts[merged_rows.start + 1 : merged_rows.stop] += count
    if (repeated := rows[merged_counts[rows] >= len(positions)]).size:
        raise InputError(
            f"In row {repeated[0] + 1} of {source}, every column in use is merged with the row "
            "above, so one patient could be counted twice. Delete the extra rows, or unmerge the "
            "cells and fill them in if the rows are different patients."
        )
