"""Finds the notes below the table in delimited text."""

import csv

from prognoval.io.original_text import TextLayout
from prognoval.io.readers.footnotes import (
    MAX_FOOTNOTE_ROWS,
    SAMPLE_ROW_COUNT,
    has_note_prefix,
    is_footnote,
)

_SAMPLE_BYTES = 2**18
_CODE_FENCE = "```"


def remove_footnotes(body: bytes, layout: TextLayout) -> tuple[bytes, tuple[int, ...]]:
    """Return `body`, the lines below the header, without its notes, and their line numbers."""
    if layout.width < 2:
        return body, ()
    candidates: list[tuple[int, str]] = []
    end = len(body)
    while end > 0 and len(candidates) < MAX_FOOTNOTE_ROWS:
        start = body.rfind(b"\n", 0, end) + 1
        line = body[start:end].decode().rstrip(f"{layout.separator} \t")
        if line.strip(f'{layout.separator}"\x1a').strip():
            if (text := _parse_single_cell(line, layout.separator)) is None:
                break
            candidates.append((start, text))
        end = start - 1
    if not candidates or end <= 0:
        return body, ()
    lines = _sample_lines(body, end)
    rows = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    values = [cells[0] for cells in rows if len(cells) > 1]
    offsets = []
    for offset, text in candidates:
        if not (text == _CODE_FENCE or is_footnote(text, values)):
            break
        offsets.append(offset)
    if not offsets:
        return body, ()
    cut = offsets[-1]
    first_line = layout.header_end + body.count(b"\n", 0, cut) + 1
    return body[:cut], tuple(first_line + body.count(b"\n", cut, o) for o in reversed(offsets))


def _parse_single_cell(line: str, separator: str) -> str | None:
    """Return the text of a `line` that has one cell or is a sentence, and None for a data row."""
    if line.count('"') % 2:  # The end of a cell of several lines.
        return None
    if line.startswith('"'):
        cells = next(csv.reader([line], delimiter=separator))
        return cells[0] if len(cells) == 1 else None
    first, *others = line.split(separator)
    if not others:
        return line
    if separator == " ":
        is_prose = not any(character.isdigit() for character in line)
        return line if has_note_prefix(line) or (is_prose and line.endswith(".")) else None
    # In a sentence a space follows each comma, but so it does in a padded row of numbers.
    if not all(cell.startswith(" ") for cell in others):
        return None
    is_prose = all(any(map(str.isalpha, cell)) for cell in others) and len(first.split()) > 2
    return line if has_note_prefix(first) or is_prose else None


def _sample_lines(body: bytes, end: int) -> list[str]:
    """Return lines from the start of `body` and from just before the offset `end`."""
    head = body[: min(end, _SAMPLE_BYTES)].split(b"\n")[:SAMPLE_ROW_COUNT]
    tail = body[max(0, end - _SAMPLE_BYTES) : end].split(b"\n")[1:][-SAMPLE_ROW_COUNT:]
    return [line[:1000].decode(errors="ignore") for line in (*head, *tail)]
