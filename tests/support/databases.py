"""Creates tables in real SQLite, DuckDB and PostgreSQL databases."""

import os
import sqlite3
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass

import duckdb
import psycopg
import pytest


@dataclass(frozen=True)
class TemporaryDatabase:
    dialect: str
    source: str

    @contextmanager
    def connect(self):
        open_connection = {
            "sqlite": lambda: sqlite3.connect(self.source, autocommit=True),
            "duckdb": lambda: duckdb.connect(self.source),
            "postgresql": lambda: psycopg.connect(self.source, autocommit=True),
        }[self.dialect]
        with closing(open_connection()) as connection:
            yield connection

    def execute(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def create_table(self, name, columns, rows):
        values = ", ".join(f"({', '.join(map(format_literal, row))})" for row in rows)
        self.execute(f"CREATE TABLE {name} ({columns})")
        self.execute(f"INSERT INTO {name} VALUES {values}")


def format_literal(value):
    return "NULL" if value is None else f"'{value}'" if isinstance(value, str) else repr(value)


@pytest.fixture
def postgresql():
    server_url = os.environ.get("PROGNOVAL_TEST_POSTGRESQL")
    if not server_url:
        pytest.skip("set PROGNOVAL_TEST_POSTGRESQL to the URL of a PostgreSQL server")
    server, name = TemporaryDatabase("postgresql", server_url), f"test_{uuid.uuid4().hex}"
    server.execute(f"CREATE DATABASE {name}")
    yield TemporaryDatabase("postgresql", f"{server_url.rpartition('/')[0]}/{name}")
    server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgresql")
    return TemporaryDatabase(request.param, str(tmp_path / f"hospital.{request.param}"))
