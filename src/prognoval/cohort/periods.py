"""Converts dates to calendar years, quarters or months, or to an order in time."""

import numpy as np

from prognoval.cohort.columns.dates import DateColumn, read_dates
from prognoval.cohort.columns.identifiers import compute_dense_ranks, find_first_rows
from prognoval.cohort.columns.missing_codes import check_numeric_codes
from prognoval.cohort.columns.numbers import check_magnitude, read_numbers
from prognoval.cohort.columns.schema import get_schema
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.inputs import CategoricalArray
from prognoval.io.table import SourceTable

MONTHS_PER_UNIT = frozendict(year=12, quarter=3, month=1)
MAX_PERIODS = 240
_MIN_DEFAULT_PERIODS = 4


def read_time_order(table: SourceTable, name: str) -> FloatArray:
    """Return numbers that increase with time, from a numeric or date column, with NaN where
    missing.
    """
    if get_schema(table[name]).type in ("date", "categorical"):
        return read_dates(table[name]).seconds
    numbers = read_numbers(table, name)
    check_magnitude(numbers)
    check_numeric_codes(numbers)
    return numbers.values


def to_periods(
    dates: DateColumn, rows: Int64Array | slice, unit: str | None
) -> tuple[CategoricalArray, tuple[float, ...]]:
    """Return the period of each of `rows`, and the midpoint of each period in years.

    If `unit` is None, it is the longest that gives at least four periods.
    """
    months, title = dates.months[rows], dates.column.title
    possible_units = [
        candidate
        for candidate, month_count in MONTHS_PER_UNIT.items()
        if month_count >= MONTHS_PER_UNIT.get(dates.precision, 1)
    ]
    if unit is None:
        suitable_units = (
            candidate
            for candidate in possible_units
            if _count_spanned_periods(months, candidate) >= _MIN_DEFAULT_PERIODS
        )
        unit = next(suitable_units, possible_units[-1])
    elif unit not in possible_units:
        raise InputError(
            f"{title} gives only the {dates.precision}, so it cannot be split by {unit}. "
            "Leave out --period-unit, or name a column of dates."
        )
    month_count = MONTHS_PER_UNIT[unit]
    codes = compute_dense_ranks(months // month_count)
    starts = (months[find_first_rows(codes)] // month_count * month_count).tolist()
    if len(starts) < 2:
        hint = (
            "Leave out --period." if unit == possible_units[-1] else "Pass a shorter --period-unit."
        )
        raise InputError(f"{title} lies within one {unit}, so there is nothing to compare. {hint}")
    if len(starts) > MAX_PERIODS:
        raise InputError(
            f"{title} covers {len(starts):,} {unit}s, and the limit is {MAX_PERIODS}. "
            "Pass a longer --period-unit."
        )
    labels = tuple(_format_period(start, unit) for start in starts)
    return CategoricalArray(codes, labels), tuple(
        (start + month_count / 2) / 12 for start in starts
    )


def _count_spanned_periods(months: Int64Array, unit: str) -> int:
    return int(np.ptp(months // MONTHS_PER_UNIT[unit])) + 1


def _format_period(start: int, unit: str) -> str:
    year, month = divmod(start, 12)
    suffixes = {"year": "", "quarter": f" Q{month // 3 + 1}", "month": f"-{month + 1:02}"}
    return f"{year}{suffixes[unit]}"
