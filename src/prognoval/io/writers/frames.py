"""Converts a source table, with appended columns, to a frame in memory."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from prognoval.io.readers.series import is_pandas
from prognoval.io.table import SourceTable

_MAX_EXACT_DIGITS = 15


def append_to_frame(data: Any, table: SourceTable, added: pl.DataFrame) -> Any:
    """Return a copy of `data`, of the same type, with the columns of `added`."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.with_columns(added.get_columns())
    if not (isinstance(data, Mapping) or is_pandas(data, "DataFrame")):
        return to_polars_frame(table, added)
    arrays = {column.name: column.to_numpy(writable=True) for column in added}
    return {**data, **arrays} if isinstance(data, Mapping) else data.assign(**arrays)


def to_polars_frame(table: SourceTable, added: pl.DataFrame) -> pl.DataFrame:
    """Return `table` and `added` as one frame. An empty or repeated column name gets a number."""
    columns: dict[str, pl.Series] = {}
    for position, name in enumerate(table.header):
        while not name or name in columns:
            name = f"{name or 'column'}_{position + 1}"
        columns[name] = convert_cells(table, position)
    return pl.DataFrame(columns).hstack(added)


def convert_cells(table: SourceTable, position: int) -> pl.Series:
    """Return the column at `position`. Text becomes numbers if its schema is numeric, or
    losslessly.
    """
    column = table.columns[position]
    if column.cells.dtype != pl.String or (table.separator is None and column.letter is None):
        return column.cells
    text = column.cells.replace("", None)
    if (numbers := parse_lossless_numbers(text)).null_count() == text.null_count():
        integers = text.cast(pl.Int64, strict=False)
        return integers if integers.null_count() == text.null_count() else numbers
    if column.numbers is not None and column.schema and not column.schema.percent:
        return pl.Series(column.numbers, nan_to_null=True)
    return text


def parse_lossless_numbers(text: pl.Series) -> pl.Series:
    """Return the numbers in `text`, with null where the text would not round-trip, as for 00123."""
    numbers = text.cast(pl.Float64, strict=False)
    is_lossless = numbers.cast(pl.String).str.strip_suffix(".0") == text.str.strip_suffix(".0")
    return numbers.set(
        ~(is_lossless & (numbers.abs() < 10.0**_MAX_EXACT_DIGITS)).fill_null(False), None
    )
