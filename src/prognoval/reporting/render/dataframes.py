"""Converts a report's estimates and tables to polars data frames."""

from collections.abc import Sequence
from typing import get_args, get_type_hints

lazy import polars as pl

from prognoval.core.elements import Cell, IntervalCell, Table, TableColumn
from prognoval.core.estimate import ESTIMATE_COLUMNS, Estimate


def build_estimates_frame(estimates: Sequence[Estimate]) -> pl.DataFrame:
    """Return the long table of `estimates`, whose schema is the same for every report."""
    hints = get_type_hints(Estimate)
    schema = {name: (*get_args(hints[name]), hints[name])[0] for name in ESTIMATE_COLUMNS}
    rows = [[getattr(row, name) for name in ESTIMATE_COLUMNS] for row in estimates]
    return pl.DataFrame(rows, schema=schema, orient="row")


def build_tables_frame(tables: Sequence[Table], scope_fields: Sequence[str]) -> pl.DataFrame:
    """Return `tables` concatenated vertically, with a leading column for each of `scope_fields`."""
    return pl.concat(
        [_build_table_frame(table, scope_fields) for table in tables], how="diagonal_relaxed"
    )


def _build_table_frame(table: Table, scope_fields: Sequence[str]) -> pl.DataFrame:
    table_series = [
        series for column in table.columns for series in _build_column_series(table, column)
    ]
    used_names = {series.name for series in table_series}
    scope_series = [
        pl.Series(
            field,
            [getattr(table, field)] * len(table.rows),
            pl.Float64 if field == "horizon" else pl.String,
        )
        for field in scope_fields
        if field not in used_names
    ]
    return pl.DataFrame([*scope_series, *table_series])


def _build_column_series(table: Table, column: TableColumn) -> list[pl.Series]:
    cells = [row.get(column.key) for row in table.rows]
    values = [cell.estimate if isinstance(cell, IntervalCell) else cell for cell in cells]
    series = [pl.Series(column.key, values, _infer_dtype(column, values), strict=False)]
    if any(isinstance(cell, IntervalCell) for cell in cells):
        for side in ("lower", "upper"):
            limits = [
                getattr(cell, side) if isinstance(cell, IntervalCell) else None for cell in cells
            ]
            series.append(pl.Series(f"{column.key}_{side}", limits, pl.Float64))
    return series


def _infer_dtype(column: TableColumn, values: Sequence[Cell]) -> type[pl.DataType]:
    if column.style == "text" or any(isinstance(value, str) for value in values):
        return pl.String
    if column.style == "count" and not any(isinstance(value, float) for value in values):
        return pl.Int64
    return pl.Float64
