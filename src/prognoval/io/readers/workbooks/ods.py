"""Sheet metadata of OpenDocument spreadsheets."""

from itertools import product
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from prognoval.io import limits
from prognoval.io.readers.table_selection import describe_tables
from prognoval.io.readers.workbooks.metadata import (
    MergedRange,
    SheetFilter,
    SheetMetadata,
    check_sheet_size,
)

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


def inspect_ods(path: Path, select_sheets: SheetFilter) -> dict[str, SheetMetadata]:
    """Return the metadata of the selected sheets.

    Raises InputError if any sheet is too large, since fastexcel loads them all.
    """
    sheets: dict[str, SheetMetadata] = {}
    with ZipFile(path) as archive, archive.open("content.xml") as content:
        size = archive.getinfo("content.xml").file_size
        limits.check_byte_count(size, limits.MAX_WORKBOOK_BYTES, path.name)
        metadata, source, row, column_count = SheetMetadata(), path.name, 0, 0
        for event, element in ElementTree.iterparse(content, ("start", "end")):
            if event == "start" and element.tag == f"{_TABLE}table":
                name = element.get(f"{_TABLE}name", "")
                metadata = sheets[name] = SheetMetadata()
                source, row, column_count = describe_tables([name], "sheet", path.name), 0, 0
            elif event == "end" and element.tag == f"{_TABLE}table-row":
                rows = range(row, row + _get_count(element, "rows-repeated"))
                column_count = _inspect_row(element, rows, column_count, metadata, source)
                row = rows.stop
                element.clear()
    return {name: sheets[name] for name in select_sheets(list(sheets))}


def _inspect_row(
    element: ElementTree.Element,
    rows: range,
    column_count: int,
    metadata: SheetMetadata,
    source: str,
) -> int:
    """Add a row that repeats over `rows` to `metadata`. Return the sheet's new `column_count`."""
    column, has_content = 0, False
    for cell in element:
        columns = range(column, column + _get_count(cell, "columns-repeated"))
        column = columns.stop
        if not (len(cell) or cell.get(_VALUE_TYPE)):
            continue
        has_content, column_count = True, max(column_count, column)
        check_sheet_size(rows.stop, column_count, source)
        height, width = _get_count(cell, "rows-spanned"), _get_count(cell, "columns-spanned")
        if height * width > 1:
            metadata.merged_ranges += (
                MergedRange(range(top, top + height), range(left, left + width))
                for top, left in product(rows, columns)
            )
        if cell.get(_CALC_TYPE) == "error":
            text = "".join(cell.itertext()).strip()
            for top, left in product(rows, columns):
                metadata.add_error(top, left, text if text.startswith("#") else "#VALUE!")
    if has_content and element.get(f"{_TABLE}visibility", "visible") != "visible":
        metadata.hidden_rows += rows
    return column_count


def _get_count(element: ElementTree.Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))
