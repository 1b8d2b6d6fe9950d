"""Sheet metadata of .xls files, whose format bounds a sheet at 65,536 rows and 256 columns."""

import io
from pathlib import Path
from typing import Any

lazy import xlrd

from prognoval.io import limits
from prognoval.io.readers.workbooks.metadata import MergedRange, SheetFilter, SheetMetadata


def inspect_xls(path: Path, select_sheets: SheetFilter) -> dict[str, SheetMetadata]:
    """Return the metadata of the selected sheets. Raises InputError if the file is too large."""
    limits.check_byte_count(path.stat().st_size, limits.MAX_WORKBOOK_BYTES, path.name)
    with xlrd.open_workbook(
        file_contents=path.read_bytes(),
        formatting_info=True,
        on_demand=True,
        ragged_rows=True,
        logfile=io.StringIO(),
    ) as book:
        names = select_sheets(book.sheet_names())
        return {name: _inspect_sheet(book.sheet_by_name(name)) for name in names}


def _inspect_sheet(sheet: Any) -> SheetMetadata:
    metadata = SheetMetadata(
        merged_ranges=[
            MergedRange(range(top, bottom), range(left, right))
            for top, bottom, left, right in sheet.merged_cells
        ],
        hidden_rows=[row for row, info in sheet.rowinfo_map.items() if info.hidden],
    )
    for row in range(sheet.nrows):
        if xlrd.XL_CELL_ERROR in sheet.row_types(row):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    text = xlrd.error_text_from_code.get(cell.value, "#VALUE!")
                    metadata.add_error(row, column, text)
    return metadata
