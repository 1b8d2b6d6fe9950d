"""Chooses a writer by the output's extension."""

import io

import polars as pl

from prognoval.io.readers.checks import translate_errors
from prognoval.io.table import SourceTable
from prognoval.io.writers.frames import to_polars_frame
from prognoval.io.writers.text import serialize_text
lazy from prognoval.io.writers.workbook import serialize_workbook

OUTPUT_EXTENSIONS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")


def serialize_table(table: SourceTable, added: pl.DataFrame, extension: str) -> bytes:
    """Return `table` with the columns of `added`, in the file format of `extension`."""
    with translate_errors(f"The table cannot be written as {extension}", "Choose another format."):
        if extension == ".xlsx":
            return serialize_workbook(table, added)
        if extension != ".parquet":
            return serialize_text(table, added, extension)
        content = io.BytesIO()
        to_polars_frame(table, added).write_parquet(content)
        return content.getvalue()
