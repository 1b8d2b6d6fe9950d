"""Builds the data frame that is passed to another library's model.

A caller's frame keeps its type and its dtypes. Any other source becomes a pandas frame, with the
dtypes that pandas would read from that file.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import polars as pl

from prognoval.cohort.columns.passthrough import find_unique_names, is_read_in_years
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.io.readers.series import is_pandas
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import is_text_column

_MAX_EXACT_INTEGER = 2**53


def build_library_frame(
    data: Any,
    table: SourceTable,
    input_spec: ModelInputSpec,
    arrays: Mapping[str, InputValues],
    row_mask: BoolArray | None,
) -> Any:
    """Return the columns of `input_spec` under the model's names, with every row of `table`.

    `arrays` holds their parsed values. `row_mask` marks the rows that will be used, if not all.
    """
    positions = find_unique_names(table) if input_spec.includes_all_columns else {}
    positions |= {
        column.name: table.positions_by_name[column.column] for column in input_spec.columns
    }
    years = {
        column.name: arrays[column.name]
        for column in input_spec.columns
        if is_read_in_years(table, column)
    }
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        cells = {name: table.columns[position].cells for name, position in positions.items()}
        return pl.DataFrame(cells | years)
    if is_pandas(data, "DataFrame"):
        return _select_pandas_columns(data, table, positions).assign(**years)
    columns = {
        name: _convert_column(table, table.columns[position], arrays.get(name), row_mask)
        for name, position in positions.items()
    }
    return pd.DataFrame(columns | years)


def convert_to_pandas(cells: pl.Series) -> Any:
    """Return a polars series as a pandas series. Unlike `to_pandas`, this needs no pyarrow."""
    if isinstance(cells.dtype, pl.Enum):
        return pd.Series(pd.Categorical(cells.to_list(), cells.dtype.categories.to_list(), True))
    if cells.dtype == pl.Categorical:
        return pd.Series(pd.Categorical(cells.to_list()))
    return pd.Series(cells.to_numpy())


def _select_pandas_columns(data: Any, table: SourceTable, positions: Mapping[str, int]) -> Any:
    is_unmodified = table.rows.numbers is None and len(table.header) == data.shape[1]
    if is_unmodified and not any(
        _has_missing_codes(table.columns[position]) for position in positions.values()
    ):
        return data.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
    return pd.DataFrame(
        {name: _select_cells(data, table, position) for name, position in positions.items()}
    )


def _has_missing_codes(column: SourceColumn) -> bool:
    return bool(column.schema and column.schema.missing_codes)


def _select_cells(data: Any, table: SourceTable, position: int) -> Any:
    """Return the cells at `position`, for a table that was filtered or computed from `data`."""
    column = table.columns[position]
    if position >= data.shape[1]:
        return column.cells.to_numpy()
    rows = slice(None) if column.rows.numbers is None else column.rows.numbers - 1
    cells = data.iloc[rows, position].reset_index(drop=True)
    return cells.mask(column.cells.is_null().to_numpy()) if _has_missing_codes(column) else cells


def _convert_column(
    table: SourceTable, column: SourceColumn, values: InputValues | None, row_mask: BoolArray | None
) -> Any:
    if values is None:
        return convert_to_pandas(column.cells)
    if not isinstance(values, CategoricalArray):
        dtype = _choose_dtype(column, values if row_mask is None else values[row_mask])
        return values.copy() if dtype is None else np.nan_to_num(values).astype(dtype)
    labels = pd.Categorical.from_codes(values.codes, list(values.levels))
    if levels := column.order or column.declared_levels:
        categories = list(dict.fromkeys([*levels, *values.levels]))
        return labels.set_categories(categories, ordered=bool(column.order))
    is_categorical = column.cells.dtype in (pl.Categorical, pl.Enum) and table.separator is None
    return labels if is_categorical else pd.Series(labels).astype("str")


def _choose_dtype(column: SourceColumn, values: FloatArray) -> type | None:
    """Return the integer or boolean dtype of a numeric column, or None for floats."""
    cells = column.cells
    if not ((values == np.floor(values)) & (np.abs(values) < _MAX_EXACT_INTEGER)).all():
        return None
    if cells.dtype == pl.Boolean:
        return np.bool_
    if not is_text_column(column):
        # A spreadsheet stores every number as a float.
        return np.int64 if cells.dtype.is_integer() or column.letter else None
    text = cells.cast(pl.String)
    if text.str.contains("(?i)true|false").any():
        return np.bool_
    return None if text.str.contains(r"\d[.,]0+\s*$").any() else np.int64
