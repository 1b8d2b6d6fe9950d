"""Reads the tables of scores, events and stays, and matches their ids as text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.identifiers import find_first_rows, read_identifiers
from prognoval.cohort.tables import infer_schemas
from prognoval.cohort.term_columns import find_term_inputs
from prognoval.commands.alerts.config import AlertsConfig
from prognoval.core.arrays import Int32Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.column_selection import ColumnSelection, fold_name
from prognoval.io.sources import open_table
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import read_text

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".gz")


@dataclass(frozen=True, eq=False)
class WardTables:
    """The tables, with a schema on each column in use."""

    scores: SourceTable
    events: SourceTable
    stays: SourceTable | None


@dataclass(frozen=True, eq=False)
class EncounterCodes:
    """Each row's encounter, as one code over all tables, or -1 if its id is missing."""

    scores: Int32Array
    events: Int32Array
    stays: Int32Array
    count: int


def open_tables(data: object, config: AlertsConfig) -> WardTables:
    """Read the columns in use. A column of patients or strata may be in the scores or the stays."""
    names = config.stratum_columns
    term_inputs = (name for inputs in find_term_inputs(names).values() for name in inputs)
    attributes = tuple(filter(None, (config.cluster, *names, *term_inputs)))
    action = tuple(filter(None, [config.acted_at]))
    score_columns = tuple(score.column for score in config.scores)
    tables = [
        _open_table(data, config, (config.scored_at, *score_columns), attributes, is_primary=True),
        _open_table(config.events, config, (config.event_at,), action),
    ]
    if config.stays is not None:
        tables.append(_open_table(config.stays, config, config.stay_columns, attributes + action))
    read_options = config.read_options
    time_columns = (config.scored_at, config.event_at, *config.stay_columns, *action)
    if read_options.date_order and config.time_unit:
        raise InputError("--date-order would have no effect: with --time-unit, times are numbers.")
    headers = [name for table in tables for name in table.header]

    def infer_table(table: SourceTable) -> SourceTable:
        def select_codes(codes: Sequence[str]) -> tuple[str, ...]:
            """Omit each COL=VALUE whose column is in another table only."""
            other_names = {*map(fold_name, headers)} - {*map(fold_name, table.header)}
            return tuple(c for c in codes if fold_name(c.rpartition("=")[0]) not in other_names)

        return infer_schemas(
            table,
            replace(
                read_options,
                na=select_codes(read_options.na),
                not_na=select_codes(read_options.not_na),
            ),
            identifiers=tuple(filter(None, (config.id, config.cluster))),
            dates=() if config.time_unit else time_columns,
        )

    scores, events, *stays = map(infer_table, tables)
    return WardTables(scores, events, next(iter(stays), None))


def _open_table(
    source: object,
    config: AlertsConfig,
    required: tuple[str, ...],
    optional: tuple[str, ...],
    *,
    is_primary: bool = False,
) -> SourceTable:
    """--sheet selects only the scores, and --encoding applies to each text file."""
    read_options = config.read_options
    if not is_primary:
        is_text = isinstance(source, str | PurePath) and str(source).lower().endswith(
            _TEXT_SUFFIXES
        )
        encoding = read_options.encoding if is_text else None
        read_options = replace(read_options, sheet=None, encoding=encoding, is_shared=True)
    required = tuple(dict.fromkeys((config.id, *required)))
    optional = tuple(name for name in dict.fromkeys(optional) if name not in required)
    return open_table(source, ColumnSelection(required, optional), read_options)


def match_ids(tables: WardTables, id_name: str) -> EncounterCodes:
    """Return common codes for the ids of all tables, so that 17, 17.0 and "17" are one encounter.

    Raises InputError if an id has two spellings, as with 017 and 17.
    """
    sources = [table for table in (tables.scores, tables.events, tables.stays) if table]
    local_codes, texts = zip(*(_read_ids(table[id_name]) for table in sources), strict=True)
    _check_spelling(texts, [table.name for table in sources])
    ranks = pl.concat(texts).rank("dense").to_numpy().astype(np.int32) - np.int32(1)
    rank_parts = np.split(ranks, np.cumsum([len(part) for part in texts])[:-1])
    scores, events, *stays = (
        np.append(part, np.int32(-1)).take(codes)
        for part, codes in zip(rank_parts, local_codes, strict=True)
    )
    no_stays = np.empty(0, np.int32)
    return EncounterCodes(scores, events, next(iter(stays), no_stays), int(ranks.max()) + 1)


def _read_ids(column: SourceColumn) -> tuple[Int32Array, pl.Series]:
    """Return each row's code within `column`, and the text of each code."""
    codes = read_identifiers(column).codes
    if codes.max() < 0:
        raise InputError(f"{column.title} is empty in one of the tables. Check --id.")
    first_rows = find_first_rows(codes + 1)[1:]
    text = read_text(column.take(first_rows.astype(np.int64)))
    return codes, text.str.replace(r"^([0-9]+)\.0+$", "${1}").rename("id")


def _check_spelling(texts: Sequence[pl.Series], table_names: Sequence[str]) -> None:
    """Raise InputError for ids that differ only in case or leading zeros.

    They are different encounters only if the stays, which are `texts[2]`, list each of them.
    """
    ids = pl.concat(
        text.to_frame().with_columns(table=pl.lit(name), has_stay=index == 2)
        for index, (text, name) in enumerate(zip(texts, table_names, strict=True))
    )
    key = pl.col("id").str.normalize("NFKC").str.to_lowercase().str.strip_chars_start("0")
    conflicts = (
        ids.group_by("id")
        .agg(pl.col("table").first(), pl.col("has_stay").any())
        .with_columns(key=key)
        .filter(pl.col("key").is_duplicated())
        .filter(~pl.col("has_stay").all().over("key"))
        .sort("key", "id")
    )
    if conflicts.height:
        first, second = (
            f"{quote_text(text)} in {name}" for text, name, *_ in conflicts.head(2).rows()
        )
        raise InputError(
            f"--id is {first} and {second}. Ids are matched as text, so write them alike in every "
            "row and table. If they are different encounters, list each in --stays."
        )
