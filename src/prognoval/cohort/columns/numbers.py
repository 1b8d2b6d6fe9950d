"""Parses a column as numbers."""

from dataclasses import dataclass

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.decimals import upcast_to_float64
from prognoval.cohort.columns.numerals import parse_numerals
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.errors import InputError
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import build_type_error, is_text_column

MAX_MAGNITUDE = 1e50
"""The variance of a cubic term of such values is still a finite double, and so is its inverse."""


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A column parsed as numbers."""

    column: SourceColumn
    values: FloatArray
    """Finite, or NaN where missing. It may be a read-only view of the caller's data."""
    missing: BoolArray | None
    """The missing-value mask, or None if no value is missing."""
    minimum: float
    maximum: float
    has_percent_signs: bool
    """Whether the cells were written like 12%, in which case `values` holds fractions."""


def read_numbers(table: SourceTable, name: str) -> NumericColumn:
    """Parse column `name`. Raises `InputError` for a cell that is neither finite nor missing."""
    column = table[name]
    if column.numbers is not None:
        has_percent_signs = column.schema is not None and column.schema.percent
        return summarize_numbers(column, column.numbers, has_percent_signs)
    if is_text_column(column):
        return summarize_numbers(column, *parse_numerals(table, column))
    return summarize_numbers(column, to_floats(column))


def summarize_numbers(
    column: SourceColumn, values: FloatArray, has_percent_signs: bool = False
) -> NumericColumn:
    """Return `values` with their range and missing mask. Raises `InputError` if one is infinite."""
    minimum, maximum, missing = values.min(), values.max(), None
    if np.isnan(minimum):
        minimum, maximum, missing = np.fmin.reduce(values), np.fmax.reduce(values), np.isnan(values)
    if np.isinf(minimum) or np.isinf(maximum):
        column.reject_cells(
            np.isinf(values),
            "which is infinite. Correct it, or empty the cell if the value is missing.",
        )
    return NumericColumn(column, values, missing, float(minimum), float(maximum), has_percent_signs)


def check_magnitude(numbers: NumericColumn) -> None:
    """Raise InputError if arithmetic on `numbers` would overflow or underflow."""
    max_magnitude = max(-numbers.minimum, numbers.maximum)
    if max_magnitude > MAX_MAGNITUDE:
        numbers.column.reject_cells(
            np.abs(numbers.values) > MAX_MAGNITUDE,
            f"which is beyond {MAX_MAGNITUDE:g} and too large to compute with. Correct it, or "
            "rescale the column.",
        )
    if 0 < max_magnitude < 1 / MAX_MAGNITUDE:
        raise InputError(
            f"{numbers.column.title} has no value beyond {1 / MAX_MAGNITUDE:g}, which is too "
            "small to compute with. Correct it, or rescale the column."
        )


def to_floats(column: SourceColumn) -> FloatArray:
    """Return a column with a numeric dtype as doubles, with NaN for nulls."""
    if column.numbers is not None:
        return column.numbers
    cells = column.cells
    if cells.dtype in (pl.Float32, pl.Float16):
        return upcast_to_float64(cells.to_numpy())
    if cells.dtype == pl.Decimal:
        cells = cells.cast(pl.String)  # parsing rounds correctly, which dividing may not
    elif not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        raise build_type_error(column, "numbers")
    return np.ascontiguousarray(cells.cast(pl.Float64).to_numpy())
