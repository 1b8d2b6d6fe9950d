"""Sheet metadata of .xlsx and .xlsm files. Patterns scan the XML much faster than a parser."""

import posixpath
import re
from collections.abc import Iterator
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

_BLOCK_BYTES = 2**22
_LAST_TAG_END = re.compile(rb"(?s).*(?:</(?:\w+:)?row>|<(?:\w+:)?mergeCell [^>]*>)")
# These two match only cells with content, since those with just a format close themselves.
_FAR_COLUMN = re.compile(rb'r="([A-Z]{2,3})\d+"[^>/]*>')
_LAST_ROW = re.compile(rb'(?s).*r="[A-Z]+(\d+)"[^>/]*>')
_ERROR_CELL = re.compile(rb'(?s)<(?:\w+:)?c( [^>]*?\bt="e"[^>/]*)>(.*?)</(?:\w+:)?c>')
_REFERENCE = re.compile(rb'\br="([A-Z]+)(\d+)"')
_ERROR_TEXT = re.compile(rb"v>(#[^<]*)<")
_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")
_ROW_TAG = re.compile(rb"<(?:\w+:)?row\b([^>]*)>")
_ROW_NUMBER = re.compile(rb"""\br=["'](\d+)""")
_HIDDEN = re.compile(rb"""\bhidden=["'](?:1|true)|\bht=["']0(?:\.0*)?["']""")


def inspect_xlsx(path: Path, select_sheets: SheetFilter) -> dict[str, SheetMetadata]:
    """Return the metadata of the selected sheets. Raises InputError if one is too large."""
    with ZipFile(path) as archive:
        unpacked_size = sum(member.file_size for member in archive.infolist())
        limits.check_byte_count(unpacked_size, limits.MAX_WORKBOOK_BYTES, path.name)
        parts = _find_worksheet_parts(archive)
        return {
            name: _inspect_sheet(archive, parts[name], describe_tables([name], "sheet", path.name))
            for name in select_sheets(list(parts))
        }


def _find_worksheet_parts(archive: ZipFile) -> dict[str, str]:
    """Return the archive member of each worksheet, by name. Chart sheets are left out."""
    (workbook_part,) = _read_relationships(archive, "", "/officeDocument").values()
    targets = _read_relationships(archive, workbook_part, "/worksheet")
    sheets = ElementTree.fromstring(archive.read(workbook_part)).iterfind("{*}sheets/{*}sheet")
    return {
        sheet.attrib["name"]: targets[value]
        for sheet in sheets
        for key, value in sheet.items()
        if key.endswith("}id") and value in targets
    }


def _read_relationships(archive: ZipFile, part: str, type_suffix: str) -> dict[str, str]:
    """Return the members of one type that `part` links to, by relationship id."""
    directory, name = posixpath.split(part)
    links = ElementTree.fromstring(archive.read(posixpath.join(directory, "_rels", f"{name}.rels")))
    return {
        link.attrib["Id"]: posixpath.normpath(
            posixpath.join("/", directory, link.attrib["Target"])
        )[1:]
        for link in links
        if link.attrib["Type"].endswith(type_suffix)
    }


def _inspect_sheet(archive: ZipFile, part: str, source: str) -> SheetMetadata:
    metadata = SheetMetadata()
    column_count, row_count, may_hide_rows = 26, 0, False
    for block in _read_blocks(archive, part):
        far_columns = map(_parse_column_letter, set(_FAR_COLUMN.findall(block)))
        column_count = max(column_count, max(far_columns, default=0) + 1)
        if last := _LAST_ROW.match(block):
            row_count = max(row_count, int(last[1]))
        check_sheet_size(row_count, column_count, source)
        _add_errors(metadata, block)
        for left, top, right, bottom in _MERGED_RANGE.findall(block):
            columns = range(_parse_column_letter(left), _parse_column_letter(right) + 1)
            metadata.merged_ranges.append(MergedRange(range(int(top) - 1, int(bottom)), columns))
        if b"hidden=" in block or b'ht="0' in block:
            may_hide_rows = may_hide_rows or _HIDDEN.search(block) is not None
    if may_hide_rows:
        metadata.hidden_rows.extend(_find_hidden_rows(archive, part))
    return metadata


def _find_hidden_rows(archive: ZipFile, part: str) -> Iterator[int]:
    row_number = 0
    for block in _read_blocks(archive, part):
        for attributes in _ROW_TAG.findall(block):
            match = _ROW_NUMBER.search(attributes)
            row_number = int(match[1]) if match else row_number + 1
            if _HIDDEN.search(attributes):
                yield row_number - 1


def _parse_column_letter(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters))) - 1


def _read_blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """Yield the XML of `part` in blocks that split no row and no merged range."""
    remainder = b""
    with archive.open(part) as file:
        while block := file.read(_BLOCK_BYTES):
            complete = _LAST_TAG_END.match(block)
            end = complete.end() if complete else len(block)
            yield remainder + block[:end]
            remainder = block[end:]
    yield remainder


def _add_errors(metadata: SheetMetadata, block: bytes) -> None:
    if b't="e"' not in block:
        return
    for attributes, content in _ERROR_CELL.findall(block):
        if reference := _REFERENCE.search(attributes):
            text = _ERROR_TEXT.search(content)
            row, column = int(reference[2]) - 1, _parse_column_letter(reference[1])
            metadata.add_error(row, column, text[1].decode() if text else "#VALUE!")
