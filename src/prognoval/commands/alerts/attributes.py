"""Reads each encounter's patient, subgroups, centre and period."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from prognoval.cohort.columns.dates import read_dates
from prognoval.cohort.columns.identifiers import compute_dense_ranks, read_identifiers
from prognoval.cohort.periods import to_periods
from prognoval.cohort.subgroups import read_centres, read_subgroups
from prognoval.cohort.term_columns import add_term_columns, find_term_inputs
from prognoval.commands.alerts.config import AlertsConfig
from prognoval.commands.alerts.join import JoinedTables
from prognoval.commands.alerts.tables import WardTables
from prognoval.core.arrays import BoolArray, Int32Array, Int64Array
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import CategoricalArray
from prognoval.io.table import SourceColumn, SourceTable

_MAX_CENTRES = 200


@dataclass(frozen=True, eq=False)
class Stratum:
    """The encounters of one subgroup, period or centre."""

    field: Literal["subgroup", "centre"]
    label: str
    indices: Int64Array


def read_clusters(tables: WardTables, joined: JoinedTables, config: AlertsConfig) -> Int32Array:
    """Return each encounter's patient. An encounter with no patient id is its own cluster."""
    encounter_count = joined.onsets.size
    if config.cluster is None:
        return np.arange(encounter_count, dtype=np.int32)
    table, rows = _find_table(tables, joined, "--cluster", config.cluster)
    column = table[config.cluster]
    all_codes = read_identifiers(column).codes
    codes = all_codes[rows]
    _check_complete(column.take(rows), codes < 0, config)
    if table is tables.scores:
        indices = joined.score_indices
        column.reject_cells(
            (indices >= 0)
            & (all_codes >= 0)
            & (all_codes != codes[indices])
            & (codes >= 0)[indices],
            "but another row of that --id has another patient. --id must identify the encounter.",
        )
    own_codes = int(codes.max()) + 1 + np.arange(encounter_count)
    clusters = compute_dense_ranks(np.where(codes < 0, own_codes, codes))
    if clusters.max() == 0:
        raise InputError(
            f"{column.title} has the same value in every row, and one cluster gives no interval. "
            "Name another column."
        )
    return clusters


def read_strata(tables: WardTables, joined: JoinedTables, config: AlertsConfig) -> list[Stratum]:
    """Return the strata. A column of the scores is read at each encounter's first score."""
    is_prefixed = len(config.by) + bool(config.period) > 1

    def read_table(flag: str, name: str) -> SourceTable:
        table, rows = _find_table(tables, joined, flag, name)
        return add_term_columns(table.take(rows), [name])

    def split(flag: str, column: SourceColumn, groups: object, prefix: str) -> Iterator[Stratum]:
        assert isinstance(groups, CategoricalArray)
        _check_complete(column, groups.codes < 0, config)
        codes = np.unique(groups.codes[groups.codes >= 0]).tolist()
        if len(codes) < 2:
            raise InputError(
                f"{column.title} has one value for every encounter, so there is nothing to "
                f"compare. Leave out {flag}, or name another column."
            )
        if len(codes) > _MAX_CENTRES and flag == "--centre":
            raise InputError(
                f"--centre has {len(codes):,} values, and the limit is {_MAX_CENTRES}."
            )
        for code in codes:
            indices, level = np.flatnonzero(groups.codes == code), groups.levels[code]
            if flag == "--centre":
                yield Stratum("centre", level, indices)
            else:
                yield Stratum("subgroup", f"{prefix}={level}" if is_prefixed else level, indices)

    strata: list[Stratum] = []
    for name in config.by:
        variable = read_subgroups(read_table("--by", name), name)
        strata += split("--by", variable.column, variable.values, name)
    if config.period:
        dates = read_dates(read_table("--period", config.period)[config.period])
        rows = np.flatnonzero(~np.isnan(dates.seconds))
        if not rows.size:
            raise InputError(f"{dates.column.title} holds no date. Check --period.")
        periods, codes = (
            to_periods(dates, rows, config.period_unit)[0],
            np.full(joined.onsets.size, -1),
        )
        codes[rows] = periods.codes
        strata += split("--period", dates.column, CategoricalArray(codes, periods.levels), "period")
    if config.centre:
        variable = read_centres(read_table("--centre", config.centre), config.centre)
        strata += split("--centre", variable.column, variable.values, "")
    return strata


def _find_table(
    tables: WardTables, joined: JoinedTables, flag: str, name: str
) -> tuple[SourceTable, Int64Array]:
    """Return the table that has the column or term `name`, and each encounter's row in it."""
    inputs = find_term_inputs([name]).get(name) or (name,)
    header: list[str] = []
    for table, rows in ((tables.stays, joined.stay_rows), (tables.scores, joined.first_score_rows)):
        if table and (name in table or all(column in table for column in inputs)):
            return table, rows
        header += table.header if table else ()
    raise InputError(
        f"{flag}: neither the scores nor --stays has a column {quote_text(name)}."
        f"{format_suggestion(name, header)}"
    )


def _check_complete(column: SourceColumn, is_missing: BoolArray, config: AlertsConfig) -> None:
    if config.read_options.missing == "refuse" and is_missing.any():
        raise InputError(
            f"{column.title} is empty at {column.format_location(int(is_missing.argmax()))}. Fill "
            "it in, or pass --missing drop to analyse that encounter without it."
        )
