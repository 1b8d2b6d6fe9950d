"""Infers a column's schema from its values and its file's metadata.

Inference tolerates invalid cells, since `--where` may exclude their rows. The parser of the
inferred type refuses those that remain.
"""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.categories import to_categories
from prognoval.cohort.columns.labels import read_labels
from prognoval.cohort.columns.levels import find_exact_spellings
from prognoval.cohort.columns.numbers import to_floats
from prognoval.cohort.columns.numerals import is_mostly_numerals, parse_numerals
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.schema import ColumnSchema, ColumnType
from prognoval.io import limits
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import MISSING_SPELLINGS, is_text_column
lazy from prognoval.cohort.columns.dates import are_compact_dates, looks_like_dates
lazy from prognoval.cohort.columns.missing_codes import is_missing_label

_SAMPLE_SIZE = 64
# A band such as 20-50 or >50 would fail to parse only after a pass over every row.
_ENDS_IN_NUMBER = re.compile(r"(?![<>])(?!.*\d\s*-).*\d")


def get_schema(column: SourceColumn) -> ColumnSchema:
    """Return the schema of a column that `infer_schemas` has typed."""
    assert column.schema is not None, f"Column {column.name!r} has no schema."
    return column.schema


def infer_schema(
    table: SourceTable, column: SourceColumn, *, as_labels: bool = False
) -> SourceColumn:
    """Return `column` with its schema, and with its numbers if they were parsed from text.

    `table` is evidence of the decimal mark. With `as_labels`, numbers are category codes. A schema
    that `column` already has supplies the missing-value codes.
    """
    schema = column.schema or ColumnSchema(column.name.strip(), "float")
    dtype = column.cells.dtype
    if dtype in (pl.Date, pl.Datetime):
        return replace(column, schema=replace(schema, type="date"))
    if as_labels or column.declared_levels or column.order:
        return _attach_categorical_schema(column, schema)
    if dtype.is_numeric() or dtype == pl.Boolean:
        return _attach_numeric_schema(
            column, schema, None if dtype.is_integer() else to_floats(column)
        )
    if not is_text_column(column):
        return replace(column, schema=schema)  # Every parser refuses it, and names its dtype.
    if _starts_with_numerals(column) or is_mostly_numerals(column.cells.cast(pl.String)):
        with suppress(InputError):
            numbers, percent = parse_numerals(table, column)
            return _attach_numeric_schema(column, replace(schema, percent=percent), numbers)
        if is_mostly_numerals(column.cells.cast(pl.String)) and not looks_like_dates(column):
            return replace(column, schema=schema)
    if looks_like_dates(column):
        return replace(column, schema=replace(schema, type="date"))
    return _attach_categorical_schema(column, schema)


def _starts_with_numerals(column: SourceColumn) -> bool:
    cells = (str(cell).strip() for cell in column.cells.head(3) if cell is not None)
    return all(_ENDS_IN_NUMBER.fullmatch(c) or c.lower() in MISSING_SPELLINGS for c in cells)


def _attach_numeric_schema(
    column: SourceColumn, schema: ColumnSchema, numbers: FloatArray | None
) -> SourceColumn:
    """Return `column` with a numeric schema. `numbers` is None for an integer dtype."""
    if column.value_labels and _is_mostly_labelled(column):
        return _attach_categorical_schema(column, schema)
    column_type: ColumnType = "integer"
    if numbers is not None and not (
        _are_integers(numbers[:_SAMPLE_SIZE]) and _are_integers(numbers)
    ):
        column_type = "float"
    elif _is_zero_or_one(column.cells if numbers is None else pl.Series(numbers)):
        column_type = "boolean"
    elif _starts_with_eight_digits(column) and are_compact_dates(
        to_floats(column) if numbers is None else numbers
    ):
        column_type = "date"
    return replace(column, schema=replace(schema, type=column_type), numbers=numbers)


def _starts_with_eight_digits(column: SourceColumn) -> bool:
    return len(str(column.cells.first(ignore_nulls=True)).strip().removesuffix(".0")) == 8


def _are_integers(numbers: FloatArray) -> bool:
    return not (np.floor(numbers) < numbers).any()


def _is_zero_or_one(integers: pl.Series) -> bool:
    return integers.max() in (0, 1) and integers.min() in (0, 1)


def _is_mostly_labelled(column: SourceColumn) -> bool:
    """Return whether most codes have value labels.

    A scale with only its ends labelled, or a count with a label for unknown, is numeric.
    """
    codes = column.cells.drop_nulls().unique().head(limits.MAX_LEVELS + 1)
    labels = [column.value_labels.get(code) for code in codes]
    labels = [label for label in labels if label is None or not is_missing_label(label)]
    return 2 * sum(label is not None for label in labels) > len(labels)


def _attach_categorical_schema(column: SourceColumn, schema: ColumnSchema) -> SourceColumn:
    """Return `column` with a categorical schema, which has no levels if they are too many or
    invalid.
    """
    schema = replace(schema, type="categorical", ordered=bool(column.order))
    if column.cells.dtype.is_nested() or column.cells.dtype == pl.Object:
        return replace(column, schema=schema)
    distinct = replace(column, schema=schema).take(column.cells.arg_unique().to_numpy())
    if len(distinct.cells) <= limits.MAX_LEVELS:
        with suppress(InputError):
            schema = _describe_levels(distinct, schema)
    return replace(column, schema=schema)


def _describe_levels(distinct: SourceColumn, schema: ColumnSchema) -> ColumnSchema:
    labels = read_labels(distinct, limits.MAX_LEVELS)
    categories = to_categories(labels)
    keys = dict(zip(categories.codes.tolist(), labels.codes.tolist(), strict=True))
    levels = [labels.levels[keys[index]] for index in range(len(categories.levels))]
    is_coded = all(level.is_number for level in levels)
    spellings = map(str, distinct.cells.drop_nulls()) if is_text_column(distinct) else ()
    return replace(
        schema,
        type="boolean" if labels.infer_booleans() and not is_coded else "categorical",
        levels=categories.levels,
        codes=tuple(float(level.key) for level in levels) if is_coded else (),
        exact_spellings=find_exact_spellings(spellings),
    )
