"""What fastexcel does not report about a sheet: its errors, merged cells, hidden rows and size.

It reads #DIV/0! and all but the first cell of a merged range as empty, it reads hidden rows like
any other, and it allocates a sheet's whole rectangle at once.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from prognoval.core.errors import InputError
from prognoval.io import limits


class MergedRange(NamedTuple):
    rows: range
    columns: range


@dataclass
class SheetMetadata:
    """Rows and columns are counted from 0 at cell A1."""

    errors: dict[int, dict[int, str]] = field(default_factory=dict)
    """The text of each error, by column and then row."""
    merged_ranges: list[MergedRange] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)

    def add_error(self, row: int, column: int, text: str) -> None:
        self.errors.setdefault(column, {})[row] = text


type SheetFilter = Callable[[list[str]], list[str]]
"""Takes the names of all worksheets, and returns those to inspect."""


def check_sheet_size(row_count: int, column_count: int, source: str) -> None:
    """Raise InputError if the rectangle from A1 to the last used cell exceeds the limit."""
    if row_count * column_count > limits.MAX_SHEET_CELLS:
        raise InputError(
            f"The cells of {source} reach row {row_count} and column "
            f"{format_column_letter(column_count - 1)}, past the limit of "
            f"{limits.MAX_SHEET_CELLS:,} cells. "
            "Delete any stray cells far from the table, or save it as CSV."
        )


def format_column_letter(index: int) -> str:
    """Return A for `index` 0, and AA for 26."""
    prefix = format_column_letter(index // 26 - 1) if index >= 26 else ""
    return prefix + chr(ord("A") + index % 26)
