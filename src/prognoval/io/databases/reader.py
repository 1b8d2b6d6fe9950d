"""Reads a database's table or query as a source table."""

import hashlib
from dataclasses import replace
from typing import cast

lazy import polars as pl

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.databases.connections import Connection, TableName, connect
from prognoval.io.databases.source import DatabaseSource
from prognoval.io.readers.checks import check_file_options
from prognoval.io.readers.frames import build_table
from prognoval.io.table import RowLocator, SourceColumn, SourceTable

_HASH_BATCH_ROWS = 1_000_000


def read_database(
    source: DatabaseSource, selection: ColumnSelection, read_options: ReadOptions
) -> SourceTable:
    """Read the columns in `selection`, and record the hash of their rows in `source`.

    Raises InputError if the connection or the query fails, and then returns no rows.
    """
    check_file_options(read_options, "a database")
    if source.query is None:
        table = _read_table(source, selection)
    else:
        if source.query_result is None:
            with connect(source.database) as connection:
                source.query_result = connection.fetch_query(source.query.text)
        columns = cast(list[SourceColumn], source.query_result)
        header = tuple(column.name for column in columns)
        name = f"the query of {source.database.name}"
        table = build_table(header, columns.__getitem__, selection, name, RowLocator())
    source.rows_sha256 = _hash_rows(table)
    return replace(table, sha256=source.rows_sha256)


def _read_table(source: DatabaseSource, selection: ColumnSelection) -> SourceTable:
    with connect(source.database) as connection:
        table_name = _find_table(connection, source, selection)
        name = f"{table_name} in {source.database.name}"
        header = tuple(connection.list_columns(table_name))
        positions = selection.list_positions(header, name)
        fetched = connection.fetch_table(table_name, [header[p] for p in positions or [0]])
    columns = dict(zip(positions, fetched, strict=False))
    return build_table(header, columns.__getitem__, selection, name, RowLocator())


def _find_table(
    connection: Connection, source: DatabaseSource, selection: ColumnSelection
) -> TableName:
    """Return the table from the database's own catalogue, so that a name is never run as SQL."""
    tables = connection.list_tables(None)
    if source.table is None:
        if source.database.path and selection.required:
            tables = [
                table
                for table in tables
                if not selection.find_absent(connection.list_columns(table))
            ] or tables
        if source.database.path and len(tables) == 1:
            return tables[0]
        raise InputError(
            f"Name a table of {source.database.name} with --table, or give a --query."
            + _format_choices(tables)
        )
    if "." in source.table:
        tables += connection.list_tables(source.table.partition(".")[0])
    matches = [table for table in tables if str(table) == source.table] or [
        table for table in tables if str(table).casefold() == source.table.casefold()
    ]
    if len(matches) != 1:
        raise InputError(
            f"There is no table or view {quote_text(source.table)} in {source.database.name}."
            + (format_suggestion(source.table, [*map(str, tables)]) or _format_choices(tables))
        )
    return matches[0]


def _format_choices(tables: list[TableName]) -> str:
    if not tables:
        return " Its default schema has no tables. Name another schema as SCHEMA.TABLE."
    return f" It has {format_truncated_list([quote_text(str(table)) for table in tables])}."


def _hash_rows(table: SourceTable) -> str:
    """Return the SHA-256 hash of the columns that were read, written as CSV."""
    frame = pl.DataFrame(
        {
            f"{index}:{column.name}": _to_printable(column.cells)
            for index, column in enumerate(table.columns.values())
            if not column.cells.dtype.is_nested()
        }
    )
    digest = hashlib.sha256()
    for index, batch in enumerate(frame.iter_slices(_HASH_BATCH_ROWS)):
        digest.update(batch.write_csv(include_header=index == 0).encode())
    return digest.hexdigest()


def _to_printable(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    return cells.to_physical() if cells.dtype.is_temporal() else cells
