"""Recognises a table of time-stamped scores that are repeated through each hospital stay."""

import re
from collections.abc import Iterator

import numpy as np

from prognoval.cohort.columns.identifiers import read_identifiers
from prognoval.cohort.spec import CohortSpec
from prognoval.core.arrays import Int32Array
from prognoval.core.errors import InputError
from prognoval.core.notices import RepeatedScores
from prognoval.io.table import SourceColumn, SourceTable
lazy from prognoval.cohort.columns.dates import SECONDS_PER_DAY, looks_like_dates, read_dates

_TIMESTAMP_NAME = re.compile(
    r".*(?:time|timestamp|dttm|instant)|(?:.*[._ ])(?:at|ts|dt)|ts", re.IGNORECASE
)
_MIN_ROWS_PER_ID = 3
_MAX_SAMPLED_ROWS = 20_000


def is_timestamp_name(name: str) -> bool:
    """Return whether a column of this name could hold the time of each score."""
    return bool(_TIMESTAMP_NAME.fullmatch(name.strip()))


def find_repeated_scores(table: SourceTable, spec: CohortSpec) -> Iterator[RepeatedScores]:
    """Yield a notice if most rows follow another of the same patient by less than a day."""
    id_column = spec.get_id_column(table)
    if id_column is None or spec.landmarks or spec.imputation or spec.is_for_training:
        return
    columns = [
        column
        for column in table.columns.values()
        if is_timestamp_name(column.name) and looks_like_dates(column)
    ]
    if not columns:
        return
    ids = read_identifiers(id_column).codes
    if _MIN_ROWS_PER_ID * (int(ids.max()) + 1) > ids.size:
        return
    step = 1 + ids.size // _MAX_SAMPLED_ROWS
    rows = np.flatnonzero((ids >= 0) & (ids % step == 0))
    for column in columns:
        if rows.size and _has_short_gaps(column.take(rows), ids[rows]):
            yield RepeatedScores(column.name.strip())
            return


def _has_short_gaps(column: SourceColumn, ids: Int32Array) -> bool:
    try:
        seconds = read_dates(column).seconds
    except InputError:  # A column that nobody named must not stop the analysis.
        return False
    order = np.lexsort((seconds, ids))
    gaps = np.diff(seconds[order])[np.diff(ids[order]) == 0]
    return bool(2 * np.count_nonzero((gaps > 0) & (gaps < SECONDS_PER_DAY)) > gaps.size)
