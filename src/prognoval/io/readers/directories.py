"""A directory of Parquet files, as Spark, Dask, DuckDB, polars and pyarrow write it."""

from pathlib import Path
from typing import Any
from urllib.parse import unquote

lazy import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.parquet_files import list_parquet_files
from prognoval.io.readers.arrow import convert_arrow_column
from prognoval.io.readers.checks import translate_errors
from prognoval.io.readers.columnar import restore_numeric_categoricals
from prognoval.io.readers.frames import build_table
from prognoval.io.table import RowLocator, SourceTable

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def read_directory(directory: Path, selection: ColumnSelection) -> SourceTable:
    """Read the Parquet files below `directory` as one table, with KEY=VALUE partitions as columns.

    Raises InputError if a file is damaged, or if the files have different columns or types.
    """
    name = directory.name
    header: tuple[str, ...] = ()
    selected: list[str] = []
    parts, partitions, row_count = [], [], 0
    files = list_parquet_files(directory)
    for path in files:
        relative = path.relative_to(directory)
        partition = _parse_partition(relative)
        problem = f"{relative} in {name} cannot be read as a Parquet file"
        with translate_errors(problem, "Export the directory again."), pq.ParquetFile(path) as file:
            stored = file.schema_arrow.names
            columns = (*stored, *(key for key in partition if key not in stored))
            if not header:
                header = columns
                selected = [header[position] for position in selection.list_positions(header, name)]
            if different := set(header) ^ set(columns):
                raise InputError(
                    f"Only one of {files[0].relative_to(directory)} and {relative} in {name} has "
                    f"column {quote_text(min(different))}, so they are not parts of one table. "
                    "Name one file, or move the other out of the directory."
                )
            limits.check_row_count(row_count := row_count + file.metadata.num_rows, name)
            parts.append(file.read([column for column in selected if column in stored]))
            partitions.append((partition, file.metadata.num_rows))
    table = build_table(
        header,
        lambda p: _concatenate_column(header[p], parts, partitions),
        selection,
        name,
        RowLocator(),
    )
    pandas_metadata = (parts[0].schema.metadata or {}).get(b"pandas", b"")
    return restore_numeric_categoricals(table, pandas_metadata.decode())


def _concatenate_column(
    name: str, parts: list[Any], partitions: list[tuple[dict[str, str | None], int]]
) -> object:
    if all(name in part.column_names for part in parts):
        problem = f"Column {quote_text(name)} has different types in the directory's files"
        with translate_errors(problem, "Export every file with one schema."):
            table = pa.concat_tables(
                [p.select([name]) for p in parts], promote_options="permissive"
            )
        return convert_arrow_column(table, 0, RowLocator())
    text = pl.Series([partition[name] for partition, _ in partitions], dtype=pl.String)
    integers = text.cast(pl.Int64, strict=False)
    values = integers if integers.cast(pl.String).equals(text) else text  # 007 stays text.
    repeats = (values.new_from_index(index, count) for index, (_, count) in enumerate(partitions))
    return pl.concat(repeats, rechunk=True)


def _parse_partition(relative_path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in relative_path.parent.parts if "=" in part)
    return {unquote(k): None if v == _NULL_PARTITION else unquote(v) for k, v in pairs}
