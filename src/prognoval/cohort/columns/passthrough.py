"""Columns that are passed through to another library's model, which declares no input types."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.columns.numerals import is_mostly_numerals
from prognoval.cohort.columns.schema import get_schema
from prognoval.core.arrays import BoolArray
from prognoval.core.column_specs import InputColumn
from prognoval.core.errors import InputError
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.io.table import SourceTable
from prognoval.io.text import is_text_column, read_text


@dataclass(frozen=True)
class LibraryColumn(InputColumn):
    """An input of another library's model."""

    accepts_missing: bool = False
    """Whether the model accepts missing values here, which are then not rejected, dropped or
    imputed.
    """
    has_labels: bool = False
    """Whether the model was fitted on text values in this column."""
    categories: tuple[str | float, ...] = ()
    """The categories that the model was fitted on, if it records them."""
    takes_years: bool = False
    """Whether dates are passed as calendar years, because the model cannot convert them."""


def is_read_in_years(table: SourceTable, column: InputColumn) -> bool:
    """Return whether `column` holds dates that its model gets in calendar years."""
    takes_years = isinstance(column, LibraryColumn) and column.takes_years
    return takes_years and get_schema(table[column.column]).type == "date"


def read_passthrough_column(
    table: SourceTable, name: str, *, has_labels: bool = False
) -> tuple[InputValues | None, BoolArray | None]:
    """Return the values of column `name` and its missing-value mask.

    Text from a file is parsed as numbers if most cells are numerals, unless `has_labels` says that
    the model was fitted on text.
    """
    column = table[name]
    if is_text_column(column):
        text = read_text(column)
        is_untyped = (table.separator is not None or column.letter is not None) and not has_labels
        if not (is_untyped and is_mostly_numerals(text)):
            return _parse_text_values(text, is_untyped), _get_null_mask(text)
    elif not (column.cells.dtype.is_numeric() or column.cells.dtype == pl.Boolean):
        return None, _get_null_mask(column.cells)
    numbers = read_numbers(table, name)
    return numbers.values, numbers.missing


def read_all_columns(table: SourceTable) -> dict[str, InputValues]:
    """Return the values of every uniquely named column.

    A parse error is not raised, because the model may never use that column.
    """
    arrays: dict[str, InputValues] = {}
    for name, position in find_unique_names(table).items():
        try:
            values, _ = read_passthrough_column(
                replace(table, positions_by_name={**table.positions_by_name, name: position}), name
            )
        except InputError:
            cells = (column := table.columns[position]).cells
            values = (
                _parse_text_values(cells.cast(pl.String), False) if is_text_column(column) else None
            )
        if values is not None:
            arrays[name] = values
    return arrays


def find_unique_names(table: SourceTable) -> dict[str, int]:
    """Return the position of each column whose name is not repeated."""
    names = [name.strip() for name in table.header]
    name_counts = Counter(names)
    return {
        name: position for position, name in enumerate(names) if name and name_counts[name] == 1
    }


def _parse_text_values(text: pl.Series, is_untyped: bool) -> InputValues:
    levels = text.drop_nulls().unique().sort()
    if is_untyped and set(levels.str.to_lowercase()) <= {"true", "false"}:
        return (text.str.to_lowercase() == "true").cast(pl.Float64).to_numpy()
    codes = text.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
    return CategoricalArray(np.asarray(codes.to_numpy()), tuple(levels))


def _get_null_mask(cells: pl.Series) -> BoolArray | None:
    return cells.is_null().to_numpy() if cells.has_nulls() else None
