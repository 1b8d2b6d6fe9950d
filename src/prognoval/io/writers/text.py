"""Writes a source table, with appended columns, as delimited text."""

import csv
import io
from collections.abc import Iterable
from typing import TextIO

import numpy as np
import polars as pl

from prognoval.core.errors import InputError
from prognoval.io.decimal_marks import detect_decimal_marks
from prognoval.io.original_text import OriginalText
from prognoval.io.readers.checks import translate_errors
from prognoval.io.table import SourceTable

_SAMPLE_ROW_COUNT = 10_000


def write_text_table(stream: TextIO, table: SourceTable, added: pl.DataFrame) -> None:
    """Write `table` and `added` to `stream`. Raises InputError if they cannot be encoded or
    written.
    """
    if table.original:
        # The stream translates newlines itself.
        text = (
            _append_to_original(table, table.original, added)
            .replace("\r\n", "\n")
            .replace("\r", "\n")
        )
    else:
        text = _format_table(table, added, ",")
    try:
        stream.write(text)
    except UnicodeEncodeError as error:
        raise InputError(f"The table cannot be shown in {error.encoding}. Pass -o FILE.") from error
    except OSError as error:
        raise InputError(f"The table cannot be written: {error.strerror or error}.") from error


def serialize_text(table: SourceTable, added: pl.DataFrame, extension: str) -> bytes:
    """Return the file's bytes. Its separator is kept, unless it changes to or from .tsv."""
    separator = "\t" if extension == ".tsv" else ","
    is_same_format = (".tsv" in table.name.lower()) == (extension == ".tsv") or extension == ".txt"
    if table.original is None or not (is_same_format or table.separator == separator):
        return _format_table(table, added, separator).encode()
    content = table.original.content
    text = "\ufeff" * content.needs_bom + _append_to_original(table, table.original, added)
    with translate_errors(
        f"A new cell cannot be written in {content.encoding}", "Save the data as UTF-8."
    ):
        return text.encode(content.encoding)


def _append_to_original(table: SourceTable, original: OriginalText, added: pl.DataFrame) -> str:
    """Return the original text with the cells of `added` appended to the header and to each row."""
    layout, rows = original.layout, table.rows
    separator, extra_header_cells = layout.separator, len(layout.header) - layout.width
    # StringIO would hold four bytes for each character.
    lines = io.TextIOWrapper(
        io.BytesIO(original.content.text.encode()), "utf-8", newline=""
    ).readlines()
    has_decimal_comma = _uses_decimal_commas(table)
    suffixes = added.write_csv(
        include_header=False,
        separator=separator,
        decimal_comma=has_decimal_comma,
        null_value="NA" if separator == " " else "",
        line_terminator="\0",
    ).split("\0")
    header = separator * (1 + max(0, -extra_header_cells)) + _format_row(
        added.columns, separator
    ).rstrip("\n")
    lines[layout.header_end - 1] = _append_to_line(lines[layout.header_end - 1], header)
    ends = rows.numbers if rows.last_lines is None else rows.last_lines
    start = separator * (1 + max(0, extra_header_cells))
    for end, suffix in zip([] if ends is None else ends.tolist(), suffixes[:-1], strict=True):
        lines[end - 1] = _append_to_line(lines[end - 1], start + suffix)
    return "".join(lines)


def _append_to_line(line: str, suffix: str) -> str:
    body = line.rstrip("\r\n")
    return body + suffix + line[len(body) :]


def _uses_decimal_commas(table: SourceTable) -> bool:
    """Infer the decimal mark from the model's inputs, else other columns, else the separator."""
    rows = np.arange(0, table.height, 1 + table.height // _SAMPLE_ROW_COUNT)
    marks = detect_decimal_marks(table[name].take(rows) for name in table.positions_by_name)
    marks = marks or detect_decimal_marks(column.take(rows) for column in table.columns.values())
    return marks == {","} or (not marks and table.separator == ";")


def _format_table(table: SourceTable, added: pl.DataFrame, separator: str) -> str:
    columns = [*(_restore_integers(column.cells) for column in table.columns.values()), *added]
    frame = pl.DataFrame({str(position): cells for position, cells in enumerate(columns)})
    with translate_errors("The table cannot be written as text", "Write it as .parquet."):
        body = frame.write_csv(
            include_header=False,
            separator=separator,
            decimal_comma=table.original is not None and _uses_decimal_commas(table),
        )
    return _format_row([*table.header, *added.columns], separator) + body


def _restore_integers(cells: pl.Series) -> pl.Series:
    """SPSS, SAS and R store whole numbers as doubles, and the id 1001 must not become 1001.0."""
    if not cells.dtype.is_float():
        return cells
    cells = cells.fill_nan(None)
    integers = cells.cast(pl.Int64, strict=False)
    return integers if integers.cast(cells.dtype).eq_missing(cells).all() else cells


def _format_row(cells: Iterable[str], separator: str) -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerow(cells)
    return text.getvalue()
