"""Reads CSV and other delimited text.

Polars is fast, but it silently pads short rows, truncates long ones and can lose rows after a stray
quote. So it reads only text in which every line is verified to be one complete row. Other text is
read row by row, which handles multi-line cells and reports each malformed row.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import numpy as np
lazy import polars as pl

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.original_text import OriginalText, TextLayout
from prognoval.io.readers.decoding import read_text_file
from prognoval.io.readers.layout import find_layout, is_blank
from prognoval.io.readers.text_footnotes import remove_footnotes
from prognoval.io.table import RowLocator, SourceColumn, SourceTable

_BATCH_CELLS = 2**18
_SCAN_BYTES = 2**20
_MAX_COUNTED_WIDTH = 200
"""A pattern that counts more cells than this is slower than a separate count."""


def read_delimited(
    path: Path, selection: ColumnSelection, read_options: ReadOptions
) -> SourceTable:
    """Read the columns in `selection` from the text file at `path`, as text.

    Raises InputError for a row whose cells cannot be assigned to columns with certainty.
    """
    decoded = read_text_file(path, read_options.encoding)
    text, original = decoded.to_utf8(), decoded if selection.includes_all_columns else None
    del decoded
    layout = find_layout(text, selection, path.name)
    text, footnote_rows = remove_footnotes(_remove_header(text, layout), layout)
    if len(text) > limits.MAX_ROWS:
        limits.check_row_count(text.count(b"\n"), path.name)
    header = layout.header[: layout.width]
    positions = selection.list_positions(header, path.name)
    cells, rows = (
        _read_simple(text, layout, positions)
        or _read_regular(text, layout, positions)
        or _read_by_row(text, layout, positions, path.name)
    )
    columns = {
        p: SourceColumn(header[p], series, rows) for p, series in zip(positions, cells, strict=True)
    }
    return SourceTable(
        path.name,
        header,
        columns,
        selection.locate_columns(header, path.name),
        separator=layout.separator,
        original=OriginalText(original, layout) if original else None,
        footnote_rows=footnote_rows,
    )


def _remove_header(text: bytes, layout: TextLayout) -> bytes:
    start = 0
    for _ in range(layout.header_end):
        start = text.find(b"\n", start) + 1 or len(text)
    return text[start:]


def _read_simple(
    body: bytes, layout: TextLayout, positions: list[int]
) -> tuple[pl.DataFrame, RowLocator] | None:
    """Return the cells if every line is one filled row, and no cell holds a separator or quote."""
    if not body or not positions:
        return None
    if layout.separator == " " or layout.width > len(layout.header):
        return None
    separator = layout.separator.encode()
    delimiters = body.translate(None, bytes(set(range(256)) - {*separator, *b'"\n'}))
    if b'"' in delimiters:
        delimiters = delimiters.replace(b'""', b"")
        if b'"' in delimiters or not _quotes_enclose_cells(body, separator):
            return None
    delimiters += b"" if body.endswith(b"\n") else b"\n"
    row_count = len(delimiters) // layout.width
    if delimiters != (separator * (layout.width - 1) + b"\n") * row_count:
        return None
    cells = _parse_cells(body, layout, positions)
    is_filled = pl.Series([False]).new_from_index(0, cells.height)
    for column in cells:
        is_filled |= (column.str.strip_chars_start().str.len_bytes() > 0).fill_null(False)
        if is_filled.all():
            numbers = np.arange(row_count) + (layout.header_end + 1)
            return (cells, RowLocator("row", numbers)) if cells.height == row_count else None
    return None


def _quotes_enclose_cells(body: bytes, separator: bytes) -> bool:
    """Return whether the quotes of `body` alternately start and end a cell."""
    content = np.frombuffer(body, np.uint8)
    is_delimiter = np.zeros(256, np.bool_)
    is_delimiter[[*separator, *b"\n"]] = True
    quote_count = 0
    for start in range(0, content.size, _SCAN_BYTES):
        quotes = start + np.flatnonzero(content[start : start + _SCAN_BYTES] == ord('"'))
        parity = quote_count % 2
        before, after = quotes[parity::2] - 1, quotes[1 - parity :: 2] + 1
        neighbours = np.concatenate([before[before >= 0], after[after < content.size]])
        if not is_delimiter[content[neighbours]].all():
            return False
        quote_count += quotes.size
    return True


def _read_regular(
    body: bytes, layout: TextLayout, positions: list[int]
) -> tuple[pl.DataFrame, RowLocator] | None:
    """Return the cells if every line is one whole row or is blank."""
    if not body:
        return None
    line, separator = pl.col("line"), re.escape(layout.separator)
    lines = (
        pl.scan_lines(body, name="line")
        .select(
            regular=_build_row_test(line, layout),
            filled=~line.str.contains(rf'^[\s"{separator}]*$'),
        )
        .collect(engine="streaming")
    )
    if not lines["regular"].all():
        return None
    numbers = lines["filled"].arg_true().cast(pl.Int64) + (layout.header_end + 1)
    cells = _parse_cells(body, layout, positions)
    if len(numbers) < lines.height and positions:
        cells = cells.filter(lines["filled"])
    return cells, RowLocator("row", numbers.to_numpy())


def _parse_cells(body: bytes, layout: TextLayout, positions: list[int]) -> pl.DataFrame:
    # The columns to the right of the last position need no schema.
    schema = {str(p): pl.String for p in range(max(positions, default=0) + 1)}
    frame = pl.scan_csv(
        body,
        has_header=False,
        separator=layout.separator,
        schema=schema,
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    return (frame if len(positions) == len(schema) else frame.select(pl.nth(positions))).collect()


def _build_row_test(line: pl.Expr, layout: TextLayout) -> pl.Expr:
    """Return an expression for whether `line` is blank or has `layout.width` well-formed cells."""
    separator = re.escape(layout.separator)
    # A run of spaces is one separator, so no cell between spaces is empty.
    bare = f'[^"{separator}]{"+" if layout.separator == " " else "*"}'
    cell = f'(?:"(?:[^"]|"")*"|{bare})'
    named_count = min(layout.width, len(layout.header))
    trailing_separators = separator * (layout.width - named_count)
    blank = rf"[\s{separator}]*"
    if layout.width <= _MAX_COUNTED_WIDTH:
        row = f"{cell}(?:{separator}{cell}){{{named_count - 1}}}{trailing_separators}"
        return line.str.contains(f"^(?:{row}|{blank})$")
    unquoted = line.str.replace_all('"[^"]*"', "")
    has_width = unquoted.str.count_matches(layout.separator, literal=True) == layout.width - 1
    is_row = line.str.contains(f"^{cell}(?:{separator}{cell})*{trailing_separators}$") & has_width
    return is_row | line.str.contains(f"^{blank}$")


def _read_by_row(
    body: bytes, layout: TextLayout, positions: list[int], source: str
) -> tuple[pl.DataFrame, RowLocator]:
    schema = {"first": pl.Int64, "last": pl.Int64} | {str(p): pl.String for p in positions}
    records = (
        (start, end, *[cells[p] for p in positions])
        for start, end, cells in _parse_checked_rows(body, layout, source)
    )
    batches = batched(records, max(1, _BATCH_CELLS // len(schema)), strict=False)
    frames = [pl.DataFrame(batch, schema, orient="row") for batch in batches]
    frame = pl.concat(frames) if frames else pl.DataFrame(schema=schema)
    numbers = np.asarray(frame["first"].to_numpy())
    if frame["first"].equals(frame["last"]):
        rows = RowLocator("row", numbers)
    else:
        rows = RowLocator("line", numbers, np.asarray(frame["last"].to_numpy()))
    return frame.drop("first", "last"), rows


def _parse_checked_rows(
    body: bytes, layout: TextLayout, source: str
) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the first line number, last line number and cells of each row that is not blank."""
    lines = io.TextIOWrapper(io.BytesIO(body), encoding="utf-8")
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    header_width = len(layout.header)
    end = layout.header_end
    try:
        for cells in reader:
            start, end = end + 1, layout.header_end + reader.line_num
            if is_blank(cells):
                continue
            if len(cells) != layout.width or not is_blank(cells[header_width:]):
                raise _build_ragged_error(start, len(cells), layout, source)
            if end > start and _spans_complete_rows(cells, layout):
                raise _build_quote_error(start, source)
            yield start, end, cells
    except csv.Error as error:
        raise _build_quote_error(end + 1, source) from error


def _spans_complete_rows(cells: list[str], layout: TextLayout) -> bool:
    """Return whether each line of `cells` would be a complete row if quotes were ditto marks."""
    lines = layout.separator.join(cells).split("\n")
    return all(line.count(layout.separator) == layout.width - 1 for line in lines)


def _build_ragged_error(line: int, cell_count: int, layout: TextLayout, source: str) -> InputError:
    header_width = len(layout.header)
    expected = (
        f"the header has {header_width}"
        if cell_count != header_width
        else f"other rows have {layout.width}"
    )
    hint = (
        "Put quotes around any cell that holds the separator (a decimal comma, say), "
        "and give every column a name. From R's write.table, pass row.names = FALSE."
        if cell_count > header_width
        else "Add the empty cells, or delete the row if it is a note or was cut short."
    )
    return InputError(
        f"The row on line {line} of {source} has {format_count(cell_count, 'cell')} but "
        f"{expected}, so values could land in the wrong column. {hint}"
    )


def _build_quote_error(line: int, source: str) -> InputError:
    return InputError(
        f'The row on line {line} of {source} has a quote (") that does not close at the end of '
        "its cell. Remove the quote, or put the cell in quotes and double those inside it."
    )
