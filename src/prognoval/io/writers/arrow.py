"""Appends columns to a pyarrow table."""

from typing import Any

import polars as pl


def append_columns(table: Any, added: pl.DataFrame) -> Any:
    """Return the pyarrow `table` with the columns of `added` at its end."""
    for column in added:
        table = table.append_column(column.name, column.to_arrow())
    return table
