"""Computes follow-up times from dates, and checks a column's declared time unit."""

from dataclasses import replace

import numpy as np

from prognoval.cohort.columns.dates import SECONDS_PER_DAY, DateColumn, read_dates
from prognoval.cohort.term_columns import build_number_column
from prognoval.core.arrays import FloatArray
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.errors import InputError
from prognoval.core.outcome import EventOutcome, Outcome
from prognoval.core.time_units import HOURS_PER_UNIT, convert_time
from prognoval.io.table import SourceColumn, SourceTable, find_first_true

_MAX_FOLLOW_UP_YEARS = 125
# A simulated distribution of censoring times can have a tail beyond any lifetime.
_MAX_LONG_PROPORTION = 0.1


def _normalize_unit(time_unit: str) -> str:
    return time_unit.lower().removesuffix("s") + "s"


def check_follow_up_length(outcome: Outcome, time_unit: str | None) -> None:
    """Raise InputError if the censoring times, read in `time_unit`, often exceed a lifetime."""
    if not isinstance(outcome, EventOutcome) or outcome.is_binary:
        return
    if (unit := _normalize_unit(time_unit or "")) not in HOURS_PER_UNIT:
        return
    is_censored = outcome.status == 0
    is_too_long = outcome.follow_up_time > convert_time(_MAX_FOLLOW_UP_YEARS, "years", unit)
    if np.count_nonzero(is_censored & is_too_long) > _MAX_LONG_PROPORTION * is_censored.sum():
        raise InputError(
            f"With --time-unit {unit}, many patients are followed for over {_MAX_FOLLOW_UP_YEARS} "
            "years. --time-unit is the unit of --time and of --horizon, and a model's own unit is "
            "converted. For 10 years of follow-up in days, pass --time-unit days --horizon 3652.5."
        )


def check_time_unit(column: SourceColumn, time_unit: str | None) -> None:
    """Raise InputError if `column` declares a unit other than `time_unit`."""
    declared = column.time_unit
    if not declared or not time_unit or declared == _normalize_unit(time_unit):
        return
    hint = (
        f"Pass --time-unit {declared}, with --horizon in {declared}."
        if declared in HOURS_PER_UNIT
        else f"Convert the column to {time_unit}."
    )
    raise InputError(f"{column.title} is in {declared}, but --time-unit is {time_unit}. {hint}")


def add_follow_up_column(table: SourceTable, outcome: FollowUpColumns) -> SourceTable:
    """Return `table` with the column `outcome.time`, computed from the entry and exit dates."""
    assert outcome.dates is not None
    start, end = (
        read_exact_dates(table[name]) for name in (outcome.dates.entry, outcome.dates.exit)
    )
    if start.column is end.column:
        raise InputError(
            f"{start.column.title} is given for both --entry and --exit. Name two columns."
        )
    times = compute_elapsed_time(start, end, outcome.dates.unit)
    if (is_negative := times < 0).any():
        end.column.reject_cells(
            is_negative,
            f"but follow-up cannot end before it starts. {start.column.title} holds "
            f"{start.column.format_cell(find_first_true(is_negative))}. Correct one of them, and "
            "check that --entry and --exit are not swapped.",
        )
    return table.add_column(
        replace(build_number_column(table, outcome.time, times), rows=end.column.rows)
    )


def read_exact_dates(column: SourceColumn) -> DateColumn:
    """Parse `column` as dates. Raises `InputError` unless every date has a day."""
    dates = read_dates(column)
    if dates.precision != "day":
        raise InputError(
            f"{column.title} gives some dates only to the {dates.precision}, but follow-up needs "
            "the day. Complete them, or give its length with --time."
        )
    return dates


def compute_elapsed_time(start: DateColumn, end: DateColumn, unit: str) -> FloatArray:
    """Return the time from `start` to `end` in `unit`."""
    seconds = end.seconds - start.seconds - np.nan_to_num(end.utc_offsets - start.utc_offsets)
    # A date with no time of day is not before a moment on that same day.
    seconds[(end.seconds == start.seconds // SECONDS_PER_DAY * SECONDS_PER_DAY) & (seconds < 0)] = 0
    return seconds / (3600 * HOURS_PER_UNIT[unit])
