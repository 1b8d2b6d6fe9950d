"""Read-only connections: DuckDB's own, and SQLAlchemy's for every other database."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Protocol
from urllib.parse import unquote

lazy import duckdb
lazy import polars as pl
lazy import sqlalchemy

from prognoval.core.errors import InputError
from prognoval.core.urls import redact_urls
from prognoval.io import limits
from prognoval.io.databases.source import Database
from prognoval.io.readers.arrow import convert_arrow_column
from prognoval.io.readers.checks import check_readable
from prognoval.io.readers.series import to_column
from prognoval.io.table import RowLocator, SourceColumn

PASSWORD_VARIABLE = "PROGNOVAL_DB_PASSWORD"
_BATCH_ROWS = 100_000
_CONNECT_TIMEOUT_SECONDS = 30
_READ_ONLY_STATEMENTS = frozendict(
    dict.fromkeys(("postgresql", "mysql", "mariadb", "oracle"), "SET TRANSACTION READ ONLY")
)


@dataclass(frozen=True)
class TableName:
    """A table or view. `schema` is None in the default schema."""

    schema: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class Connection(Protocol):
    """What the reader needs of a database."""

    def list_tables(self, schema: str | None) -> list[TableName]:
        """Return the tables and views of `schema`, or of the default schema."""

    def list_columns(self, table: TableName) -> list[str]: ...

    def fetch_table(self, table: TableName, columns: Sequence[str]) -> list[SourceColumn]: ...

    def fetch_query(self, text: str) -> list[SourceColumn]: ...


@contextmanager
def connect(database: Database) -> Iterator[Connection]:
    """Open `database` for reading. Any failure inside the block becomes an InputError."""
    if database.path:
        check_readable(database.path)
    open_connection = _open_duckdb if database.dialect == "duckdb" else _open_sqlalchemy
    try:
        with open_connection(database) as connection:
            yield connection
            return
    except InputError:
        raise
    except ModuleNotFoundError as error:
        is_in_extra = error.name in ("duckdb", "sqlalchemy", "psycopg")
        package = "prognoval[databases]" if is_in_extra else f"the driver {error.name}"
        message = f"Reading {database.name} needs {package}. Install it with pip."
    except Exception as error:  # Each driver has its own exception types.
        message = _describe_failure(database, error)
    # Raised outside the handler, so that no traceback holds the driver's message.
    raise InputError(message)


def _describe_failure(database: Database, error: Exception) -> str:
    text = str(getattr(error, "orig", None) or error).strip()
    detail = redact_urls(text.partition("\n")[0] or type(error).__name__).rstrip(".")
    secrets = re.findall(r"(?i)(?<=://)[^:/]*:(.+)@|(?:password|pwd)=([^&;]+)", database.url)
    for secret in filter(None, (*sum(secrets, ()), os.environ.get(PASSWORD_VARIABLE))):
        detail = detail.replace(secret, "***").replace(unquote(secret), "***")
    hint = f" Give the password in {PASSWORD_VARIABLE}." * ("password" in detail.lower())
    return f"{database.name} could not be read: {detail}.{hint}"


@contextmanager
def _open_duckdb(database: Database) -> Iterator[Connection]:
    assert database.path is not None
    config: dict[str, Any] = {"autoinstall_known_extensions": False}
    with duckdb.connect(database.path.absolute(), read_only=True, config=config) as connection:
        yield _DuckDbConnection(connection)


@dataclass(frozen=True)
class _DuckDbConnection:
    connection: Any

    def list_tables(self, schema: str | None) -> list[TableName]:
        statement = (
            "SELECT table_name FROM information_schema.tables WHERE table_catalog = "
            "current_database() AND lower(table_schema) = lower(coalesce(?, current_schema()))"
        )
        rows = self.connection.execute(statement, [schema]).fetchall()
        return [TableName(schema, name) for (name,) in sorted(rows)]

    def list_columns(self, table: TableName) -> list[str]:
        return list(self.connection.sql(f"SELECT * FROM {_quote_table(table)}").columns)

    def fetch_table(self, table: TableName, columns: Sequence[str]) -> list[SourceColumn]:
        names = ", ".join(map(_quote_identifier, columns))
        return self.fetch_query(f"SELECT {names} FROM {_quote_table(table)}")

    def fetch_query(self, text: str) -> list[SourceColumn]:
        # A read-only database still allows COPY, which writes a file.
        statements = self.connection.extract_statements(text)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise InputError("The query must be one SELECT statement.")
        table = self.connection.sql(statements[0]).limit(limits.MAX_ROWS + 1).to_arrow_table()
        columns = [convert_arrow_column(table, i, RowLocator()) for i in range(table.num_columns)]
        return [*map(_format_infinite_times, columns)]


def _format_infinite_times(column: SourceColumn) -> SourceColumn:
    """Return `column` as text if it holds DuckDB's infinity, which polars cannot represent."""
    if column.cells.dtype not in (pl.Date, pl.Datetime):
        return column
    ticks = column.cells.to_physical()
    is_infinite = (ticks.abs() == ticks.upper_bound().item()).fill_null(False)
    if not is_infinite.any():
        return column
    finite_text = column.cells.set(is_infinite, None).cast(pl.String)
    cells = finite_text.set(is_infinite & (ticks > 0), "infinity")
    return replace(column, cells=cells.set(is_infinite & (ticks < 0), "-infinity"))


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _quote_table(table: TableName) -> str:
    return ".".join(map(_quote_identifier, filter(None, (table.schema, table.name))))


@contextmanager
def _open_sqlalchemy(database: Database) -> Iterator[Connection]:
    engine = sqlalchemy.create_engine(_build_url(database), poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:  # Its transaction is never committed.
        if statement := _READ_ONLY_STATEMENTS.get(engine.dialect.name):
            connection.exec_driver_sql(statement)
        yield _SqlAlchemyConnection(connection)


def _build_url(database: Database) -> Any:
    if database.path:
        uri = database.path.absolute().as_uri()
        return sqlalchemy.URL.create("sqlite", database=uri, query={"mode": "ro", "uri": "true"})
    text = re.sub("^postgres://", "postgresql://", database.url)
    if text.count("@") > 1 or re.search(r"[/?].*@", text.partition("://")[2]):
        raise InputError(
            "The database URL is ambiguous, because a user name, password or parameter holds "
            f"@, / or ?. Percent-encode it, or give the password in {PASSWORD_VARIABLE}."
        )
    url = sqlalchemy.make_url(text)
    if url.password is None:
        url = url.set(password=os.environ.get(PASSWORD_VARIABLE))
    if url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_TIMEOUT_SECONDS)})
    return url


@dataclass(frozen=True)
class _SqlAlchemyConnection:
    connection: Any

    def list_tables(self, schema: str | None) -> list[TableName]:
        inspector = sqlalchemy.inspect(self.connection)
        if schema and schema not in inspector.get_schema_names():
            return []
        names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        if self.connection.dialect.name == "postgresql":
            names += inspector.get_materialized_view_names(schema)
        return [TableName(schema, name) for name in sorted(names)]

    def list_columns(self, table: TableName) -> list[str]:
        with self.connection.execute(self._build_select(table, ["*"]).limit(0)) as result:
            return list(result.keys())

    def fetch_table(self, table: TableName, columns: Sequence[str]) -> list[SourceColumn]:
        """Rows are ordered by any primary key, so that their numbers and hash are repeatable."""
        key = sqlalchemy.inspect(self.connection).get_pk_constraint(table.name, table.schema)
        statement = self._build_select(table, [*map(sqlalchemy.column, columns)]).order_by(
            *map(sqlalchemy.column, key["constrained_columns"])
        )
        options = {"stream_results": True}
        return _collect_columns(self.connection.execute(statement, execution_options=options))

    def fetch_query(self, text: str) -> list[SourceColumn]:
        # Without parameters, % and :name in the text reach the database unchanged.
        options = {"stream_results": True, "no_parameters": True}
        return _collect_columns(self.connection.exec_driver_sql(text, execution_options=options))

    def _build_select(self, table: TableName, columns: Sequence[Any]) -> Any:
        source = sqlalchemy.table(table.name, schema=table.schema)
        return sqlalchemy.select(*columns).select_from(source)


def _collect_columns(result: Any) -> list[SourceColumn]:
    """Convert a result in batches. A column that mixes types, as SQLite allows, becomes text."""
    with result:
        names, row_count = list(result.keys()), 0
        batches = [pl.DataFrame(schema=[(str(i), pl.Null) for i in range(len(names))])]
        for rows in result.partitions(_BATCH_ROWS):
            limits.check_row_count(row_count := row_count + len(rows), "the database")
            columns = enumerate(zip(*rows, strict=True))
            batches.append(pl.DataFrame({str(i): _to_cells(values) for i, values in columns}))
    frame = pl.concat(batches, how="vertical_relaxed", rechunk=True)
    return [SourceColumn(name, frame.to_series(i), RowLocator()) for i, name in enumerate(names)]


def _to_cells(values: Sequence[object]) -> pl.Series:
    cells = to_column("", values, RowLocator()).cells
    # Otherwise a batch of nulls would make the whole column text.
    return cells.cast(pl.Null) if cells.null_count() == len(cells) else cells
