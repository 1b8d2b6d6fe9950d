"""Decides which columns leave the custodian, and in what form."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from prognoval.cohort.columns.categories import to_categories
from prognoval.cohort.columns.dates import (
    infer_date_order,
    looks_like_dates,
    needs_date_order,
    read_dates,
)
from prognoval.cohort.columns.labels import read_labels
from prognoval.cohort.columns.missing_codes import is_missing_label
from prognoval.cohort.columns.schema import get_schema, infer_schema
from prognoval.commands.broker.seal.intake import CohortIntake
from prognoval.commands.broker.seal.leak_findings import build_leaking_input_error
from prognoval.commands.broker.seal.leaks import Leak, LeakScreen
from prognoval.commands.broker.seal.pair_leaks import find_date_pairs, find_numeric_pairs
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.schema import ColumnSchema, DateOrder
from prognoval.io import limits
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import read_text

_MAX_UNREADABLE_DATES = 20


def find_leaking_columns(
    screen: LeakScreen, intake: CohortIntake, rows: Int64Array, date_order: DateOrder | None
) -> dict[int, Leak]:
    """Return the evidence against each column that restates the outcome, by its position.

    `rows` are the table's rows that are sealed. Raises InputError if a sealed model reads such a
    column and --release does not name it.
    """
    excluded = intake.outcome_positions | intake.withheld_positions
    exempt = intake.released_positions | {intake.id_position}
    columns = {
        p: c.take(rows[screen.rows]) for p, c in intake.table.columns.items() if p not in excluded
    }
    dates = _read_date_columns(columns, date_order)
    leaks, numbers = {}, {}
    for position, column in columns.items():
        values = dates[position] if position in dates else screen.read_numbers(column)
        if leak := screen.find_restatement(column, values, is_date=position in dates):
            leaks[position] = leak
        elif values is not None:
            numbers[position] = values
    pairs = find_date_pairs(screen, {p: dates[p] for p in dates if p in numbers})
    for position, partner in (*pairs, *find_numeric_pairs(screen, numbers)):
        leaks.setdefault(position, Leak("pair", columns[partner].name.strip()))
    for position in intake.input_positions & leaks.keys() - exempt:
        raise build_leaking_input_error(columns[position], leaks[position])
    return {position: leaks[position] for position in sorted(leaks.keys() - exempt)}


def _read_date_columns(
    columns: dict[int, SourceColumn], order: DateOrder | None
) -> dict[int, FloatArray]:
    date_columns = {p: column for p, column in columns.items() if looks_like_dates(column)}
    if order is None and (ambiguous := [*filter(needs_date_order, date_columns.values())]):
        with suppress(InputError):  # Either order is within a year, and so serves the screen.
            order = infer_date_order(ambiguous)
    return {
        position: _read_years(column, order or "dmy") for position, column in date_columns.items()
    }


def _read_years(column: SourceColumn, order: DateOrder) -> FloatArray:
    """Return calendar years, with NaN for cells that are not dates, such as a placeholder.

    The column may never be analysed, so an invalid cell must neither abort sealing nor hide a leak.
    """
    schema = ColumnSchema(column.name, "date", date_order=order, real_values=("future",))
    distinct = column.cells.arg_unique().to_numpy().astype(np.int64)
    years, pending, failure_count = np.full(len(column.cells), np.nan), [distinct], 0
    while pending and failure_count < _MAX_UNREADABLE_DATES:
        rows = pending.pop()
        try:
            dates = read_dates(replace(column, schema=schema).take(rows))
        except InputError:
            failure_count += rows.size == 1
            pending += np.array_split(rows, 2) if rows.size > 1 else []
        else:
            years[rows] = np.where(np.isnan(dates.seconds), np.nan, dates.years)
    indexed = column.cells.to_frame("cell").with_row_index()
    first_rows = indexed.select(pl.col("index").min().over("cell"))
    return years.take(first_rows.to_series().to_numpy())


def apply_value_labels(table: SourceTable, coded_positions: Collection[int]) -> SourceTable:
    """Return `table` with labels in place of category codes, since no output format holds both.

    The columns at `coded_positions` keep their codes.
    """
    labelled = {
        position: replace(column, cells=_read_labelled_cells(table, column), numbers=None)
        for position, column in table.columns.items()
        if column.value_labels and position not in coded_positions
    }
    return replace(table, columns={**table.columns, **labelled})


def _read_labelled_cells(table: SourceTable, column: SourceColumn) -> pl.Series:
    typed_column = infer_schema(table, column)
    if get_schema(typed_column).levels:
        categories = to_categories(read_labels(typed_column, limits.MAX_LEVELS))
        levels = pl.Series(categories.levels, dtype=pl.Enum([*dict.fromkeys(categories.levels)]))
        codes = pl.Series(categories.codes)
        return levels.gather(codes.set(codes < 0, None))
    # A code that is labelled as unknown must not pass for a measurement.
    missing = {
        code: label for code, label in column.value_labels.items() if is_missing_label(label)
    }
    if not missing:
        return column.cells
    labels = column.cells.replace_strict(missing, default=None, return_dtype=pl.String)
    return labels.fill_null(read_text(column)) if labels.count() else column.cells
