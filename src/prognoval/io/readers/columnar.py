"""Parquet files, and Arrow IPC (Feather) files and streams."""

import base64
import json
import re
from dataclasses import replace
from pathlib import Path

lazy import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from prognoval.core.column_specs import ReadOptions
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers.arrow import convert_arrow_column
from prognoval.io.readers.frames import build_table, read_polars
from prognoval.io.table import RowLocator, SourceTable

_FRACTIONAL_OFFSET = re.compile(rb"[+-]\d\d:?(?!00)\d\d\0")
_IPC_FILE_MAGIC = b"ARROW1"


def read_parquet(path: Path, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read the columns in `selection` from the Parquet file at `path`.

    Polars is faster and already imported, so pyarrow reads only what polars cannot represent.
    """
    metadata = pl.read_parquet_metadata(path)
    has_offset = _FRACTIONAL_OFFSET.search(base64.b64decode(metadata.get("ARROW:schema", "")))
    table = (
        _read_with_pyarrow(path, selection) if has_offset else _read_with_polars(path, selection)
    )
    return restore_numeric_categoricals(table, metadata.get("pandas", ""))


def restore_numeric_categoricals(table: SourceTable, pandas_metadata: str) -> SourceTable:
    """Declare the levels of pandas categoricals of numbers, which Parquet stores as numbers."""
    if '"categorical"' not in pandas_metadata:
        return table
    fields = json.loads(pandas_metadata)["columns"]
    names = {field["name"] for field in fields if field["pandas_type"] == "categorical"}
    columns = {
        p: replace(c, declared_levels=tuple(map(str, c.cells.drop_nulls().unique().sort())))
        for p, c in table.columns.items()
        if c.name in names and c.cells.dtype.is_numeric()
    }
    return replace(table, columns={**table.columns, **columns})


def _read_with_polars(path: Path, selection: ColumnSelection) -> SourceTable:
    frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    table = read_polars(frame, selection, path.name, RowLocator())
    names = {p: c.name for p, c in table.columns.items() if c.cells.dtype == pl.Categorical}
    if not names:
        return table
    with pq.ParquetFile(path) as file:
        categoricals = file.read(list(names.values()))
    columns = {p: convert_arrow_column(categoricals, i, RowLocator()) for i, p in enumerate(names)}
    return replace(table, columns={**table.columns, **columns})


def read_ipc(path: Path, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read the columns in `selection` from the Arrow IPC file or stream at `path`."""
    with pa.OSFile(str(path)) as file:
        is_file_format = file.read(len(_IPC_FILE_MAGIC)) == _IPC_FILE_MAGIC
        file.seek(0)
        open_reader = pa.ipc.open_file if is_file_format else pa.ipc.open_stream
        header = tuple(open_reader(file).schema.names)
        positions = selection.list_positions(header, path.name)
        file.seek(0)
        options = pa.ipc.IpcReadOptions(included_fields=positions)
        table = open_reader(file, options=options).read_all()
    table.validate(full=True)  # IPC buffers are used as stored, so offsets may be out of bounds.
    return _build_from_arrow(table, header, positions, selection, path.name)


def _read_with_pyarrow(path: Path, selection: ColumnSelection) -> SourceTable:
    with pq.ParquetFile(path) as file:
        limits.check_row_count(file.metadata.num_rows, path.name)
        header = tuple(file.schema_arrow.names)
        positions = selection.list_positions(header, path.name)
        table = file.read([header[position] for position in positions])
    return _build_from_arrow(table, header, positions, selection, path.name)


def _build_from_arrow(
    arrow_table: object,
    header: tuple[str, ...],
    positions: list[int],
    selection: ColumnSelection,
    name: str,
) -> SourceTable:
    indices = {position: index for index, position in enumerate(positions)}
    return build_table(
        header,
        lambda p: convert_arrow_column(arrow_table, indices[p], RowLocator()),
        selection,
        name,
        RowLocator(),
    )
