"""Reads a column's values for a regression or a term, as the type that its schema gives."""

import numpy as np

from prognoval.cohort.columns.categories import to_categories
from prognoval.cohort.columns.labels import read_labels
from prognoval.cohort.columns.levels import group_similar_labels
from prognoval.cohort.columns.missing_codes import check_label_codes, check_numeric_codes
from prognoval.cohort.columns.numbers import (
    NumericColumn,
    check_magnitude,
    read_numbers,
    summarize_numbers,
)
from prognoval.cohort.columns.numerals import NotANumberError
from prognoval.cohort.columns.schema import get_schema
from prognoval.core.arrays import BoolArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_argument, format_list
from prognoval.core.inputs import InputValues
from prognoval.io import limits
from prognoval.io.table import SourceColumn, SourceTable
lazy from prognoval.cohort.columns.dates import read_dates


def read_values(
    table: SourceTable, name: str, *, as_levels: bool = False
) -> tuple[InputValues, BoolArray | None]:
    """Return a covariate's values and its missing rows. Suspected missing-value codes are refused.

    A categorical column gives `CategoricalArray`, and any other gives numbers. With `as_levels`, a
    numeric column is checked as category codes.
    """
    column = table[name]
    schema = get_schema(column)
    if as_levels or schema.type in ("categorical", "identifier") or schema.levels:
        return _read_levels(column)
    try:
        numbers = read_as_numbers(table, name)
    except NotANumberError as error:
        hint = f"If the column holds categories, pass --categories {format_argument(name)}."
        raise InputError(f"{error} {hint}") from None
    if numbers.has_percent_signs:
        column.reject_cells(
            ~np.isnan(numbers.values),
            "and it is unclear whether a term takes 50% as 50 or as 0.5. Remove the signs.",
        )
    check_magnitude(numbers)
    check_numeric_codes(numbers)
    return numbers.values, numbers.missing


def read_as_numbers(table: SourceTable, name: str) -> NumericColumn:
    """Read a column as numbers: yes is 1, no is 0, and a date is in calendar years."""
    column = table[name]
    schema = get_schema(column)
    if schema.type == "date":
        return summarize_numbers(column, read_dates(column).years)
    if 0 < len(schema.levels) <= 2:
        labels = read_labels(column, limits.MAX_LABELS)
        if booleans := labels.infer_booleans():
            values = np.array([*(booleans[level] for level in labels.levels), np.nan])
            return summarize_numbers(column, values.take(labels.codes))
    return read_numbers(table, name)


def _read_levels(column: SourceColumn) -> tuple[InputValues, BoolArray | None]:
    labels = read_labels(column, limits.MAX_LEVELS)
    check_label_codes(labels)
    for group in group_similar_labels(level.text for level in labels.levels):
        citations = format_list(
            [labels.cite_level(level) for level in labels.levels if level.text in group]
        )
        raise InputError(
            f"{column.title} holds {citations}, which differ only in punctuation. Spell them "
            "alike if they are one category, or rename one."
        )
    if get_schema(column).type == "categorical" or not all(
        level.is_number for level in labels.levels
    ):
        return to_categories(labels), labels.missing
    codes = np.array([*(level.key for level in labels.levels), np.nan], float)
    return codes.take(labels.codes), labels.missing
