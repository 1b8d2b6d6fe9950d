"""Distinguishes a note below a table from a data row that is truncated or mostly empty.

The test is one-sided. A row that could be data stays in the table, where it is refused as ragged
or for its missing values.
"""

import re
from collections.abc import Iterable

from prognoval.io.text import MISSING_SPELLINGS

MAX_FOOTNOTE_ROWS = 50
SAMPLE_ROW_COUNT = 100
"""How many data rows, from each end of the table, a candidate is compared with."""

_NOTE_PREFIX = re.compile(r"[*†‡§¶#¹²³]+ ?[^\W\d]\S* |\(\d+ \w+.*\)$|[^\W\d][\w .]*:(?: |$)")
_LETTER = re.compile(r"[^\W\d_]")
_DIGIT = re.compile(r"\d")


def is_footnote(text: str, column_values: Iterable[str]) -> bool:
    """Return whether `text`, alone in its row, cannot be a value or the start of a value.

    `column_values` is a sample of the data cells in the same column.
    """
    text = text.strip()
    values = [
        value for cell in column_values if (value := cell.strip()).lower() not in MISSING_SPELLINGS
    ]
    if text.lower() in MISSING_SPELLINGS or not _LETTER.search(text):
        return False
    if any(value.startswith(text) for value in values):
        return False
    if has_note_prefix(text) and not any(map(has_note_prefix, values)):
        return True
    words = text.split()
    if len(words) > 2 * max((len(value.split()) for value in values), default=1):
        return True
    if not values or _DIGIT.search(words[0]):
        return False
    if not any(map(_LETTER.search, values)):  # Numbers or dates.
        return len(text) > 3
    return len(words) > 1 and all(" " not in value and _DIGIT.search(value) for value in values)


def has_note_prefix(text: str) -> bool:
    """Return whether `text` starts as "* Adjusted for", "Source: " or "(200 rows)" does."""
    return _NOTE_PREFIX.match(text) is not None
