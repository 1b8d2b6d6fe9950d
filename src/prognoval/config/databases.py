"""Binds --table and --query to the inputs that are databases."""

import os
from collections.abc import Sequence

from prognoval.config.options.cohort import FileOptions
from prognoval.config.options.declaration import AnyOption, Options
from prognoval.config.options.value_types import TableSource
from prognoval.core.errors import InputError
from prognoval.core.paths import expand_path
from prognoval.io.databases.queries import is_select
from prognoval.io.databases.source import Database, DatabaseSource, Query, is_query_file
lazy from prognoval.io.readers.arrow import buffer_stream


def bind_sources(sources: Sequence[object], options: Options) -> list[object]:
    """Return a command's positional `sources`, with each database as a `DatabaseSource`.

    An Arrow stream is buffered, since it can be read only once. Raises InputError if --table or
    --query is set and no source is a database, or if both are set.
    """
    databases = [Database.from_source(source) for source in sources]
    if not any(databases):
        options.reject(
            [FileOptions.table, FileOptions.query],
            "it is for a database, such as a .sqlite or .duckdb file or a postgresql:// URL.",
        )
    table, query_source = options.get(FileOptions.table), options.get(FileOptions.query)
    if table is not None and query_source is not None:
        raise InputError("--table and --query each select the rows to read. Give one.")
    query = None if query_source is None else Query.from_source(query_source)
    return [
        DatabaseSource(database, table, query) if database else buffer_stream(source)
        for source, database in zip(sources, databases, strict=True)
    ]


def bind_source(source: object, options: Options) -> object:
    """As `bind_sources`, for a command with one positional input."""
    return bind_sources([source], options)[0]


def bind_option_sources[O: Options](options: O, primary_source: object) -> O:
    """Return `options` with each further table bound, such as that of --development.

    If `primary_source` is a database, a value that is SQL, a .sql file or no existing file is a
    query or a table of that database.
    """
    primary_database = Database.from_source(primary_source)
    for declaration in _list_table_options(options):
        source = _bind_further_source(options.get(declaration), primary_database)
        options = options.with_value(declaration, source)
    return options


def copy_bound_sources[O: Options](bound_options: O, options: O) -> O:
    """Return `options` with each further table that it sets taken from `bound_options`."""
    for declaration in _list_table_options(options):
        options = options.with_value(declaration, bound_options.get(declaration))
    return options


def _list_table_options(options: Options) -> list[AnyOption]:
    return [
        declaration
        for declaration in options.declarations.values()
        if isinstance(declaration.value_type, TableSource) and options.is_set(declaration)
    ]


def _bind_further_source(source: object, primary_database: Database | None) -> object:
    if not isinstance(source, str | os.PathLike):
        return buffer_stream(source)
    is_file = os.path.lexists(expand_path(source))
    if primary_database and (is_query_file(source) or (is_select(str(source)) and not is_file)):
        return DatabaseSource(primary_database, query=Query.from_source(source))
    if database := Database.from_source(source):
        return DatabaseSource(database)
    if primary_database and isinstance(source, str) and not is_file:
        return DatabaseSource(primary_database, table=source)
    return source
