"""Reads the submitted predictions, and joins them to the sealed outcomes."""

import hashlib
from dataclasses import replace

import polars as pl

from prognoval.cohort.missing import read_complete_text
from prognoval.commands.broker import sealed_frame
from prognoval.commands.broker.ids import match_ids, read_ids
from prognoval.commands.broker.score.config import ScoreConfig
from prognoval.core.errors import InputError
from prognoval.io.column_selection import ColumnSelection, fold_name
from prognoval.io.sources import open_table
from prognoval.io.table import SourceColumn, SourceTable


def join_sealed_columns(data: object, config: ScoreConfig) -> SourceTable:
    """Return the predictions and model inputs in `data`, with each patient's sealed values.

    Raises:
        InputError: If the ids are not those that were sealed, if a value is missing, or if a
            column has the name of a sealed column.
    """
    inputs, sealed = (*config.input_columns,), config.sealed_patients
    names = (*config.prediction_columns, *inputs)
    selection = ColumnSelection((config.id_column, *names), inputs=inputs)
    table = open_table(data, selection, config.read_options)
    ids = read_ids(table[config.id_column])
    new_names = {table[old]: new for old, new in config.input_columns.items() if new != old}
    submitted = [
        replace(column, name=new_names.get(column, column.name))
        for column in dict.fromkeys(table[name] for name in names)
    ]
    sealed_names = set(map(fold_name, sealed.columns))
    for column in submitted:
        if fold_name(column.name) in sealed_names:
            raise InputError(f"{column.title} has the name of a sealed column. Rename it.")
        if column.name not in config.optional_columns:
            read_complete_text(column, "Every sealed patient needs a prediction.")
    matched = sealed[match_ids(sealed[sealed_frame.ID], ids)].drop(sealed_frame.ID)
    columns = [*submitted, *(SourceColumn(cells.name, cells, table.rows) for cells in matched)]
    return SourceTable(
        table.name,
        tuple(column.name for column in columns),
        dict(enumerate(columns)),
        {},
        table.sha256 or _hash_predictions(ids, submitted),
        table.separator,
    )


def _hash_predictions(ids: pl.Series, columns: list[SourceColumn]) -> str:
    """Return a hash for predictions that were not read from a file."""
    frame = pl.DataFrame([ids, *(column.cells.alias(str(i)) for i, column in enumerate(columns))])
    return hashlib.sha256(frame.write_csv().encode()).hexdigest()
