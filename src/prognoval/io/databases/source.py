"""A table or query in a database, as the input of a command."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from prognoval.core.errors import InputError
from prognoval.core.paths import expand_path
from prognoval.core.urls import is_url, redact_url
from prognoval.io.databases.queries import check_single_select, is_select
lazy from prognoval.io.readers.checks import check_readable
lazy from prognoval.io.readers.decoding import decode_bytes

FILE_DIALECTS = frozendict(
    {".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb", ".ddb": "duckdb"}
)
_WEB_SCHEMES = ("http", "https", "ftp", "file", "s3", "gs")
_MAX_QUERY_BYTES = 2**20


@dataclass(frozen=True)
class Database:
    """Either the file of an embedded database, or the URL of a server."""

    dialect: str
    path: Path | None = None
    url: str = field(default="", repr=False)
    """It may hold a password. Show `name` or `argument` instead."""

    @classmethod
    def from_source(cls, source: object) -> Self | None:
        """Return the database that `source` names, or None if it is a data file or a frame."""
        if isinstance(source, str) and is_url(source):
            scheme, _, location = source.partition("://")
            dialect = scheme.partition("+")[0].lower()
            if dialect in FILE_DIALECTS.values():
                return cls(dialect, expand_path(location.removeprefix("/").partition("?")[0]))
            return None if dialect in _WEB_SCHEMES else cls(dialect, url=source)
        if isinstance(source, str | os.PathLike):
            path = Path(source)
            if file_dialect := FILE_DIALECTS.get(path.suffix.lower()):
                return cls(file_dialect, expand_path(path))
        return None

    @property
    def name(self) -> str:
        """The file's base name, or the URL without credentials."""
        return self.path.name if self.path else redact_url(self.url)

    @property
    def argument(self) -> str:
        """The text that names this database in the reproduce command."""
        is_self_describing = not self.path or self.path.suffix.lower() in FILE_DIALECTS
        return self.name if is_self_describing else f"{self.dialect}:///{self.name}"


@dataclass(frozen=True)
class Query:
    """One SELECT statement."""

    text: str = field(repr=False)
    path: Path | None = None
    """The file that it was read from."""

    @classmethod
    def from_source(cls, source: str | os.PathLike[str]) -> Self:
        """Return the query in `source`, which is SQL or the path of a .sql file."""
        query = cls._read(expand_path(source)) if is_query_file(source) else cls(str(source))
        check_single_select(query.text)
        return query

    @classmethod
    def _read(cls, path: Path) -> Self:
        check_readable(path)
        if path.stat().st_size > _MAX_QUERY_BYTES:
            raise InputError(f"{path.name} is larger than 1 MiB, which is the limit for a query.")
        if (decoded := decode_bytes(path.read_bytes())) is None:
            raise InputError(f"{path.name} is not text. Save it as UTF-8.")
        return cls(decoded.text, path)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode(errors="surrogateescape")).hexdigest()


@dataclass(eq=False)
class DatabaseSource:
    """A table or query of a database. With neither, it is the one table that has the columns."""

    database: Database
    table: str | None = None
    query: Query | None = None
    rows_sha256: str | None = None
    """The hash of the rows that were last read, which the reader sets."""
    query_result: object = field(default=None, repr=False)
    """The reader keeps it, so that a query runs once however often its columns are read."""

    @property
    def name(self) -> str:
        return f"{self.table} in {self.database.name}" if self.table else self.database.name

    @property
    def paths(self) -> list[Path]:
        """The files that it reads, which no output may replace."""
        return [path for path in (self.database.path, self.query and self.query.path) if path]


def is_query_file(source: object) -> bool:
    """Return whether `source` is the path of a .sql file, rather than SQL that ends in `.sql`."""
    is_text = isinstance(source, str | os.PathLike)
    return is_text and str(source).lower().endswith(".sql") and not is_select(str(source))
