"""Data in memory: polars and pandas frames, Arrow tables and streams, and dicts of arrays."""

from collections.abc import Callable, Mapping
from typing import Any

lazy import polars as pl

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count, quote_text
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers.arrow import buffer_stream, convert_arrow_column, is_arrow_table
from prognoval.io.readers.checks import check_file_options, translate_errors
from prognoval.io.readers.series import is_pandas, to_column
from prognoval.io.table import RowLocator, SourceColumn, SourceTable

_FRAME_NAME = "data frame"
_FRAME_DESCRIPTION = "the data frame"
_FRAME_ROWS = RowLocator("frame")


def read_frame(data: Any, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read the columns in `selection` from `data`. Raises InputError for an unsupported type."""
    check_file_options(read_options, "a data frame")
    with translate_errors(
        "The data frame cannot be read", "Pass columns of plain numbers or text."
    ):
        if isinstance(data, Mapping):
            return _read_mapping(data, selection)
        if is_pandas(data, "DataFrame"):
            header = tuple(map(str, data.columns))
            return build_table(header, lambda position: data.iloc[:, position], selection)
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            return read_polars(data, selection)
        if is_arrow_table(data):
            return read_arrow(buffer_stream(data), selection)
    raise InputError(
        "The data must be a path, a pandas or polars data frame, an Arrow table or stream, or a "
        f"dict of arrays, not {type(data).__name__}."
    )


def read_polars(
    frame: pl.DataFrame | pl.LazyFrame,
    selection: ColumnSelection,
    file: str | None = None,
    rows: RowLocator = _FRAME_ROWS,
) -> SourceTable:
    """Read `selection` from a polars `frame`. `file` names its source, if it has one."""
    if isinstance(frame, pl.DataFrame):
        return build_table(tuple(frame.columns), frame.to_series, selection, file, rows)
    header = tuple(frame.collect_schema().names())
    positions = selection.list_positions(header, file or _FRAME_DESCRIPTION)
    collected = frame.select(pl.nth(positions)).head(limits.MAX_ROWS + 1).collect()
    return build_table(header, lambda position: collected[header[position]], selection, file, rows)


def read_arrow(
    table: Any, selection: ColumnSelection, file: str | None = None, rows: RowLocator = _FRAME_ROWS
) -> SourceTable:
    """Read `selection` from a pyarrow `table`. `file` names its source, if it has one."""
    header = tuple(table.column_names)
    return build_table(
        header, lambda p: convert_arrow_column(table, p, rows), selection, file, rows
    )


def _read_mapping(data: Mapping[Any, Any], selection: ColumnSelection) -> SourceTable:
    header, arrays = tuple(map(str, data)), list(data.values())
    positions = selection.list_positions(header, _FRAME_DESCRIPTION)
    series_positions = [p for p in positions if is_pandas(arrays[p], "Series")]
    for other in series_positions[1:]:
        if not arrays[other].index.equals(arrays[series_positions[0]].index):
            raise InputError(
                f"Columns {quote_text(header[series_positions[0]])} and "
                f"{quote_text(header[other])} are pandas Series with different indexes, so their "
                "rows may be different patients. "
                "Put them in one DataFrame, which matches rows by index."
            )
    return build_table(header, arrays.__getitem__, selection)


def build_table(
    header: tuple[str, ...],
    get_array: Callable[[int], object],
    selection: ColumnSelection,
    file: str | None = None,
    rows: RowLocator = _FRAME_ROWS,
) -> SourceTable:
    """Return the columns in `selection`, each from `get_array(position)`.

    Raises InputError if a required column is absent, or if the lengths differ.
    """
    source = file or _FRAME_DESCRIPTION
    arrays = ((p, get_array(p)) for p in selection.list_positions(header, source))
    columns = {
        p: array if isinstance(array, SourceColumn) else to_column(header[p], array, rows)
        for p, array in arrays
    }
    table = SourceTable(
        file or _FRAME_NAME, header, columns, selection.locate_columns(header, source)
    )
    limits.check_row_count(row_count := table.height, source)
    for column in columns.values():
        if len(column.cells) != row_count:
            raise InputError(
                f"{column.title} has {format_count(len(column.cells), 'value')} but "
                f"{quote_text(header[min(columns)])} has {row_count:,}. "
                "Give one value for each patient."
            )
    return table
