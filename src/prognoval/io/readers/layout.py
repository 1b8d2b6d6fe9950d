"""Detects the header row and the separator of delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise

from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.original_text import TextLayout

_SEPARATORS = (",", ";", "\t", "|")
_HEAD_BYTES = 2**22
_MAX_SAMPLE_CELLS = 20_000
_MIN_SAMPLE_ROWS = 5
_ID_NAME = re.compile(r"(?i)id\b|\b(?:no|nr|num)|name|pat|subj|mrn|study|case|record|sample|^n$")
_DECIMAL_POINT = re.compile(r"\d\.\d")


def find_layout(text: bytes, selection: ColumnSelection, source: str) -> TextLayout:
    """Return the layout of `text`, whose header is the row that holds the columns in `selection`.

    Raises InputError, naming `source`, if no separator gives such a row.
    """
    head = text[:_HEAD_BYTES]
    if selection.required:
        match = _find_required_header(head, selection)
    else:
        match = _find_likely_header(head, selection)
    if match is None:
        rows = (cells for s in _SEPARATORS for _, cells in _parse_head_rows(head, s))
        raise selection.build_not_found_error(rows, source)
    return _infer_layout(head, *match)


def is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _find_required_header(head: bytes, selection: ColumnSelection) -> tuple[str, int] | None:
    """Return the separator and last line of the first row that has every required column."""
    best: tuple[str, int] | None = None
    for separator in (*_SEPARATORS, " "):
        # Spaces come last, since they would also split a title that mentions the columns.
        if best and separator == " ":
            break
        for line, cells in _parse_head_rows(head, separator):
            if best and line >= best[1]:
                break
            if not selection.find_absent(cells):
                best = separator, line
                break
    return best


def _find_likely_header(head: bytes, selection: ColumnSelection) -> tuple[str, int] | None:
    """Return the separator and last line of the header when no column is required."""
    scores: dict[tuple[str, int], tuple[int, bool, bool, int]] = {}
    for separator in (*_SEPARATORS, " "):
        rows = list(_parse_head_rows(head, separator))
        if (index := selection.find_header([cells for _, cells in rows])) is not None:
            line, cells = rows[index]
            match_count = selection.count_optional(cells)
            scores[separator, line] = match_count, len(cells) > 1, separator != " ", -line
    return max(scores, key=scores.__getitem__, default=None)


def _infer_layout(head: bytes, separator: str, header_end: int) -> TextLayout:
    rows = _parse_head_rows(head, separator)
    header = next(cells for line, cells in rows if line == header_end)
    sample_size = max(_MIN_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(header))
    sample = list(islice(((n, cells) for n, cells in rows if not is_blank(cells)), sample_size))
    widths = Counter(len(cells) for _, cells in sample)
    if not widths or len(header) in widths:
        return TextLayout(separator, tuple(header), header_end, len(header))
    width = widths.most_common(1)[0][0]
    if width == len(header) + 1:
        lines = head.split(b"\n", sample[-1][0])
        full_rows = [(n, cells) for n, cells in sample if len(cells) == width]
        is_quoted = all(lines[n - 1].startswith(b'"') for n, _ in full_rows)
        if _has_row_names(header, [cells for _, cells in full_rows], separator, is_quoted):
            return TextLayout(separator, ("", *header), header_end, width)
    # Only the header, or only the rows, end in spare separators.
    named_count = max((i + 1 for i, name in enumerate(header) if name.strip()), default=0)
    return TextLayout(separator, tuple(header), header_end, max(width, named_count))


def _has_row_names(
    header: list[str], rows: list[list[str]], separator: str, is_quoted: bool
) -> bool:
    """Return whether each row's extra cell is a row name, as R's write.table writes it.

    The alternatives are a spare separator, an unquoted decimal comma, and an unnamed last column
    in a table whose first column is an id. A row name would shift each of those by one column.
    """
    names = [cells[0] for cells in rows]
    if is_blank([cells[-1] for cells in rows]) or len(set(names)) < max(2, len(names)):
        return False
    is_numbered = all(name.isdecimal() for name in names)
    if is_quoted and is_numbered and not _ID_NAME.search(header[0]):
        return True
    if separator == "," and not any(_DECIMAL_POINT.search(c) for cells in rows for c in cells):
        return False
    if _ID_NAME.search(header[0]):
        return len({cells[1] for cells in rows}) == len(rows) or (is_quoted and is_numbered)
    if is_numbered:
        return all(int(first) < int(second) for first, second in pairwise(names))
    return all(name[:1].isalpha() for name in names)


def _parse_head_rows(head: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the last line number and the cells of each row that could be the header."""
    lines = io.TextIOWrapper(io.BytesIO(head), "utf-8", errors="ignore", newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    # The wrong separator can make a wide row into one cell that is too long to parse.
    with suppress(csv.Error):
        for cells in islice(reader, limits.HEADER_SEARCH_ROWS):
            yield reader.line_num, cells
