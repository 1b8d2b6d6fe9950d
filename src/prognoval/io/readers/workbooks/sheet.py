"""One sheet as a grid of text, so that no odd cell in a numeric column is lost."""

from dataclasses import dataclass
from functools import cached_property

import fastexcel
import numpy as np
import polars as pl

from prognoval.core.arrays import Int64Array
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers.footnotes import MAX_FOOTNOTE_ROWS, SAMPLE_ROW_COUNT, is_footnote
from prognoval.io.readers.workbooks.metadata import MergedRange, SheetMetadata


@dataclass(frozen=True, eq=False)
class Worksheet:
    """The cells of one sheet as text, with its metadata."""

    book: fastexcel.ExcelReader
    name: str
    metadata: SheetMetadata
    cells: pl.DataFrame
    """From the sheet's first row and from its first used column."""
    first_column: int

    @classmethod
    def load(cls, book: fastexcel.ExcelReader, name: str, metadata: SheetMetadata) -> Worksheet:
        """Load the sheet called `name`, with the text of its error cells."""
        loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        first_column = next((column.absolute_index for column in loaded.selected_columns), 0)
        cells = loaded.to_polars()
        for column, texts in metadata.errors.items():
            texts = {row: text for row, text in texts.items() if row < cells.height}
            if texts and 0 <= column - first_column < cells.width:
                series = cells.to_series(column - first_column)
                cells = cells.with_columns(series.scatter(list(texts), list(texts.values())))
        return cls(book, name, metadata, cells, first_column)

    @cached_property
    def merged_ranges(self) -> list[MergedRange]:
        """Those that start in `cells`, clipped to it and with its column positions."""
        height, width, offset = *self.cells.shape, self.first_column
        return [
            MergedRange(
                range(rows.start, min(rows.stop, height)),
                range(columns.start - offset, min(columns.stop - offset, width)),
            )
            for rows, columns in self.metadata.merged_ranges
            if rows.start < height and 0 <= columns.start - offset < width
        ]

    @cached_property
    def head_rows(self) -> list[list[str]]:
        """The rows that could be the header. A merged name repeats downwards, but not across."""
        head = self.cells.head(limits.HEADER_SEARCH_ROWS).rows()
        head_rows = [[cell or "" for cell in row] for row in head]
        for rows, columns in self.merged_ranges:
            for row in head_rows[rows.start + 1 : rows.stop]:
                row[columns.start] = head_rows[rows.start][columns.start]
        return head_rows

    def find_header_row(self, selection: ColumnSelection) -> int | None:
        """Return the index of the header, or of its last row if its names are merged downwards."""
        if (index := selection.find_header(self.head_rows)) is None:
            return None
        ends = (rows.stop for rows, _ in self.merged_ranges if index in rows)
        last = min(max(ends, default=index + 1), len(self.head_rows)) - 1
        return index if selection.find_absent(self.head_rows[last]) else last

    def find_filled_rows(self, header_row: int) -> Int64Array:
        """Return the indices of the rows below `header_row` that have content of their own."""
        blank_rows = pl.int_range(header_row + 1, self.cells.height, eager=True)
        is_filled = np.arange(self.cells.height) > header_row
        for column in self.cells:
            if blank_rows.is_empty():
                break
            blank_rows = blank_rows.filter(
                column.gather(blank_rows).fill_null("").str.strip_chars() == ""
            )
        is_filled[blank_rows.to_numpy()] = False
        return np.flatnonzero(is_filled)

    def count_footnotes(self, filled_rows: Int64Array) -> int:
        """Return how many of the last `filled_rows` are notes."""
        candidates: list[tuple[int, str]] = []
        for row in filled_rows[:0:-1][:MAX_FOOTNOTE_ROWS].tolist():
            filled = [
                (p, text) for p, text in enumerate(self.cells.row(row)) if text and text.strip()
            ]
            is_labelled = len(filled) == 2 and filled[0][1].strip().endswith(":")  # "Note:", text
            continues_merge = any(row in rows[1:] for rows, _ in self.merged_ranges)
            if continues_merge or not (len(filled) == 1 or is_labelled):
                break
            candidates.append(filled[0])
        data_rows = filled_rows[: filled_rows.size - len(candidates)]
        if not candidates or self.cells.width < 2:
            return 0
        sample = np.union1d(data_rows[:SAMPLE_ROW_COUNT], data_rows[-SAMPLE_ROW_COUNT:])
        for count, (position, text) in enumerate(candidates):
            if not is_footnote(text, self.cells.to_series(position).gather(sample).drop_nulls()):
                return count
        return len(candidates)

    def read_columns(self, positions: list[int], rows: Int64Array) -> dict[int, pl.Series]:
        """Return the cells at `rows` for each position. A merged value fills its whole range."""
        selected = set(positions)
        ranges = [r for r in self.merged_ranges if not selected.isdisjoint(r.columns)]
        exact = self._read_exact(sorted(selected | {columns.start for _, columns in ranges}))
        fills: dict[int, dict[int, str | None]] = {position: {} for position in positions}
        for merged_rows, columns in ranges:
            value = exact[columns.start][merged_rows.start]
            for position in selected.intersection(columns):
                fills[position] |= dict.fromkeys(merged_rows, value)
        for position, values in fills.items():
            if values:
                texts = pl.Series(list(values.values()), dtype=pl.String)
                exact[position] = exact[position].clone().scatter(list(values), texts)
        indices = pl.Series(rows, dtype=pl.UInt32)
        return {position: exact[position].gather(indices) for position in positions}

    def _read_exact(self, positions: list[int]) -> dict[int, pl.Series]:
        """Return whole columns, with the digits that fastexcel's nine decimal places lose."""
        if not positions:
            return {}
        selected = {self.first_column + position for position in positions}
        numbers = self.book.load_sheet(
            self.name,
            header_row=None,
            skip_rows=0,
            dtypes="float",
            use_columns=lambda column: column.absolute_index in selected,
        ).to_polars()
        # One long series takes a few calls, however many columns there are.
        text = pl.concat([self.cells.to_series(position) for position in positions])
        values = pl.concat(numbers.get_columns())
        is_rounded = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
        if is_rounded.any():
            text = values.cast(pl.String).zip_with(is_rounded, text)
        height = self.cells.height
        return {p: text.slice(index * height, height) for index, p in enumerate(positions)}
