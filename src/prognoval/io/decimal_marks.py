"""Evidence of whether text uses the point or the comma as its decimal mark."""

from collections.abc import Iterable

lazy import polars as pl

from prognoval.io.table import SourceColumn
from prognoval.io.text import is_text_column

OTHER_MARK = {".": ",", ",": "."}
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"


def detect_decimal_marks(columns: Iterable[SourceColumn]) -> set[str]:
    """Return the marks, of the point and the comma, that some text cell can only use as decimal."""
    texts = [
        column.cells.cast(pl.String).str.strip_chars().str.strip_chars_end("% ")
        for column in columns
        if is_text_column(column)
    ]
    return {mark for mark in ".," if any(requires_decimal_mark(text, mark).any() for text in texts)}


def build_thousands_pattern(mark: str) -> str:
    """Return a pattern for numbers such as 1,234. Appending + lets the last group repeat."""
    return rf"[+-]?[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{3}})"


def requires_decimal_mark(text: pl.Series, mark: str) -> pl.Series:
    """Return a mask of the cells that are numbers only if `mark` is the decimal mark."""
    is_decimal = text.str.contains(rf"^[+-]?[0-9]*[{mark}][0-9]+{_EXPONENT}$")
    could_be_thousands = text.str.contains(rf"^{build_thousands_pattern(mark)}$")
    return (is_decimal & ~could_be_thousands) | requires_thousands_mark(text, OTHER_MARK[mark])


def requires_thousands_mark(text: pl.Series, mark: str) -> pl.Series:
    """Return a mask of the cells in which `mark` must group thousands, such as 1,234.5 and
    1,234,567.
    """
    decimals = rf"[{OTHER_MARK[mark]}][0-9]+"
    return text.str.contains(
        rf"^{build_thousands_pattern(mark)}+(?:{decimals}|[{mark}][0-9]{{3}})$"
    )
