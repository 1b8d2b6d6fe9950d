"""A source's columns with their original types, and the location of each cell for messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
lazy import polars as pl

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.schema import ColumnSchema
from prognoval.io.original_text import OriginalText

# Named in a dataclass directly, this would import polars at start-up.
type CellSeries = pl.Series


@dataclass(frozen=True, eq=False)
class RowLocator:
    """Maps row indices to the row or line numbers that the user sees in the source."""

    style: Literal["row", "line", "frame"] = "row"
    """`line` is for text in which a row can take up several lines."""
    numbers: Int64Array | None = None
    """Each row's number in its file, where that is not simply 1, 2, 3..."""
    last_lines: Int64Array | None = None
    """Where each row ends, if any takes up several lines."""

    def get_number(self, index: int) -> int:
        return index + 1 if self.numbers is None else int(self.numbers[index])

    def take(self, indices: Int64Array) -> RowLocator:
        return RowLocator(
            self.style, indices + 1 if self.numbers is None else self.numbers[indices]
        )

    def format_row(self, index: int) -> str:
        """Return the name of row `index`, such as `row 12` or `line 14`."""
        number = self.get_number(index)
        if self.style == "frame":
            return f"row {number} (position {number - 1})"
        return f"{self.style} {number}"


@dataclass(frozen=True, eq=False)
class SourceColumn:
    """One column of a source, with the metadata that its format declares."""

    name: str
    """The name as it is spelled in the source."""
    cells: CellSeries
    rows: RowLocator
    letter: str | None = None
    """Its letter in a spreadsheet."""
    value_labels: Mapping[float | str, str] = field(default_factory=dict)
    """What each code means, in a Stata or SPSS file."""
    order: tuple[str, ...] = ()
    """The categories of an ordered categorical."""
    declared_levels: tuple[str, ...] = ()
    """The levels of a factor, categorical or Enum in their declared order, ordered or not.
    Levels that no row has are included."""
    time_unit: str | None = None
    """The unit that an R difftime declares: seconds, minutes, hours, days or weeks."""
    schema: ColumnSchema | None = None
    """Set by `cohort.tables.infer_schemas` for each column that is used."""
    numbers: FloatArray | None = None
    """The text of `cells` as it was parsed to infer `schema`, so that it is parsed only once."""

    @property
    def title(self) -> str:
        return f"Column {quote_text(self.name.strip())}"

    def format_location(self, index: int) -> str:
        """Return the location of cell `index`, such as `row 12` or `row 12 (cell C12)`."""
        row = self.rows.format_row(index)
        return f"{row} (cell {self.letter}{self.rows.get_number(index)})" if self.letter else row

    def format_cell(self, index: int) -> str:
        """Return the value and location of cell `index`, such as `"<5" at row 12`."""
        cell = self.cells[index]
        if isinstance(cell, float):
            return f"{format_exact(cell)} at {self.format_location(index)}"
        text = quote_text(cell.strip()) if isinstance(cell, str) else cell
        return f"{text} at {self.format_location(index)}"

    def take(self, indices: Int64Array) -> SourceColumn:
        """Return the cells at `indices`, which keep their row numbers."""
        return replace(
            self,
            cells=self.cells.gather(indices),
            rows=self.rows.take(indices),
            numbers=None if self.numbers is None else self.numbers[indices],
        )

    def reject_cells(self, is_invalid: BoolArray | pl.Series, problem: str) -> None:
        """Raise InputError for the first cell in `is_invalid`. `problem` ends the sentence."""
        if is_invalid.any():
            raise InputError(
                f"{self.title} holds {self.format_cell(find_first_true(is_invalid))}, {problem}"
            )


@dataclass(frozen=True, eq=False)
class SourceTable:
    """The selected columns of a source, without its title and empty rows."""

    name: str
    header: tuple[str, ...]
    """The name of every column, read or not."""
    columns: Mapping[int, SourceColumn]
    """The columns that were read, by their index in `header`."""
    positions_by_name: Mapping[str, int]
    """The index in `header` of each requested name."""
    sha256: str | None = None
    separator: str | None = None
    original: OriginalText | None = None
    """Set only if every column of a text file was selected."""
    source_rows: RowLocator | None = None
    """The locations of its rows in the source, if some cells were taken from other rows."""
    dropped_hidden_row_count: int = 0
    """How many hidden or filtered rows of a workbook `--hidden-rows drop` excluded."""
    footnote_rows: tuple[int, ...] = ()
    """The row numbers of the notes below the table, which were not read as data."""

    @property
    def height(self) -> int:
        return next((len(column.cells) for column in self.columns.values()), 0)

    @property
    def rows(self) -> RowLocator:
        return self.source_rows or next(iter(self.columns.values())).rows

    def __contains__(self, name: str) -> bool:
        return name in self.positions_by_name

    def __getitem__(self, name: str) -> SourceColumn:
        return self.columns[self.positions_by_name[name]]

    def take(
        self, indices: Int64Array, column_overrides: Mapping[int, Int64Array] | None = None
    ) -> SourceTable:
        """Return the rows at `indices`. `column_overrides` gives other indices for some columns."""
        columns = {
            p: column.take((column_overrides or {}).get(p, indices))
            for p, column in self.columns.items()
        }
        return replace(self, columns=columns, original=None, source_rows=self.rows.take(indices))

    def add_column(self, column: SourceColumn) -> SourceTable:
        """Return the table with the derived `column` appended."""
        position = len(self.header)
        return replace(
            self,
            header=(*self.header, column.name),
            columns={**self.columns, position: column},
            positions_by_name={**self.positions_by_name, column.name: position},
        )


def find_first_true(mask: BoolArray | pl.Series) -> int:
    """Return the index of the first true element of `mask`."""
    return int(mask.argmax()) if isinstance(mask, np.ndarray) else int(mask.arg_true()[0])
