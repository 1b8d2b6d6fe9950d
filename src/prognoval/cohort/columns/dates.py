"""Parses a column as dates. An ambiguous day and month order is an error and is never guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from prognoval.cohort.columns.date_text import split_dates
from prognoval.cohort.columns.missing_codes import (
    format_code_hint,
    format_code_option,
    is_declared_real,
)
from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.schema import DATE_ORDERS, DateOrder
from prognoval.io.table import SourceColumn, find_first_true
from prognoval.io.text import build_type_error, is_text_column, read_text

type DatePrecision = Literal["day", "month", "quarter", "year"]

SECONDS_PER_DAY = 86_400
# Databases write 1 January 1900 or the year 9999 for a date that they do not have.
_MIN_TIMESTAMP, _MAX_TIMESTAMP = (
    np.datetime64(day, "s").astype(float) for day in ("1900-01-02", "2500-01-01")
)
# Excel counts days from 30 December 1899. Its numbers from 1970 on are above any past date in the
# day counts of R, Stata and SAS.
_EXCEL_EPOCH = 25_569
_FUTURE_CODE = "future"
_MAX_PLACEHOLDER_DAYS = 3
_MIN_OTHER_DATES = 10
_THIS_AND_NEXT_YEAR = (np.timedelta64(0, "Y"), np.timedelta64(1, "Y"))
_DATE_ORDER_HINT = (
    "Pass --date-order dmy if the day comes first, or --date-order mdy if the month does."
)
_NUMERIC_DATE_PATTERN = r"(?:^|[a-z,] )\s*[0-9]{1,2}[-/., ]+[0-9]{1,2}[-/., ]+[0-9]{2}"


@dataclass(frozen=True, eq=False)
class DateColumn:
    """A column parsed as dates."""

    column: SourceColumn
    seconds: FloatArray
    """Seconds since 1970 in local time, or NaN where missing."""
    utc_offsets: FloatArray
    """The UTC offset in seconds, or NaN where the cell has none."""
    missing: BoolArray | None
    precision: DatePrecision
    """The precision of the least precise cell."""

    @property
    def months(self) -> Int64Array:
        """Months since January of the year 0. The value is arbitrary where the date is missing."""
        return self._timestamps.astype("M8[M]").view(np.int64) + 1970 * 12

    @property
    def years(self) -> FloatArray:
        """Fractional calendar years, such as 2020.0 for the start of 2020."""
        year = self._timestamps.astype("M8[Y]")
        start, end = (
            (year + offset).astype("M8[s]").view(np.int64) for offset in _THIS_AND_NEXT_YEAR
        )
        years: FloatArray = year.view(np.int64) + 1970 + (self.seconds - start) / (end - start)
        return years

    @property
    def _timestamps(self) -> NDArray[np.datetime64]:
        return np.floor(np.nan_to_num(self.seconds)).astype(np.int64).view("M8[s]")


def infer_date_order(columns: Sequence[SourceColumn]) -> DateOrder | None:
    """Return the date order that cells such as 31/12/2020 prove, over all of `columns` together."""
    evidence: dict[DateOrder, str] = {}
    for column in filter(is_text_column, columns):
        cells = column.cells.cast(pl.String)
        rows = cells.str.contains(_NUMERIC_DATE_PATTERN).arg_true()
        rows = rows.gather(cells.gather(rows).arg_unique())
        parts = split_dates(cells.gather(rows).str.strip_chars())
        if _is_year_first_plausible(parts):
            return None
        day_first, month_first = (
            parts[day].is_between(13, 31) & (parts[month] <= 12)
            for day, month in (("first", "middle"), ("middle", "first"))
        )
        orders: dict[DateOrder, pl.Series] = {"dmy": day_first, "mdy": month_first}
        for order, is_evidence in orders.items():
            if is_evidence.any():
                citation = column.format_cell(rows[find_first_true(is_evidence)])
                evidence.setdefault(
                    order, f"{column.title} holds {citation}, with the {DATE_ORDERS[order]}"
                )
    if len(evidence) > 1:
        raise InputError(
            f"{evidence['dmy']}. {evidence['mdy']}. Write every date in the same order."
        )
    return next(iter(evidence), None)


def _is_year_first_plausible(parts: pl.DataFrame) -> bool:
    """Return whether the last number varies more than the first, as in 19-03-28 and 20-11-02."""
    first_component, last_component = pl.col("first"), pl.col("year")
    last_varies_more = (
        last_component.max() - last_component.min() > first_component.max() - first_component.min()
    )
    is_possible = (
        pl.col("short").all() & (last_component.max() <= 31) & (pl.col("middle").max() <= 12)
    )
    return bool(parts.select(is_possible & last_varies_more).item())


def needs_date_order(column: SourceColumn) -> bool:
    """Return whether `column` has dates such as 01/02/2020, whose meaning depends on the order."""
    return (
        is_text_column(column)
        and column.cells.cast(pl.String).str.contains(_NUMERIC_DATE_PATTERN).any()
    )


def looks_like_dates(column: SourceColumn) -> bool:
    """Return whether most of a sample of its cells are dates that could not be numbers."""
    if not is_text_column(column):
        return column.cells.dtype in (pl.Date, pl.Datetime)
    cells = column.cells.cast(pl.String)
    sample = cells.gather_every(1 + len(cells) // 200).str.strip_chars().unique()
    sample = sample.filter(sample.str.contains("[0-9]") & ~sample.str.contains(r"^[0-9]+$"))
    if not sample.str.contains(r"[0-9].*[-/., A-Za-z].*[0-9]{2}").any():
        return False
    parts = split_dates(sample)
    is_month = (pl.col("month").is_between(1, 12) | pl.col("quarter").is_not_null()) & (
        pl.col("year").is_between(1900, 2200) & pl.col("day").is_null()
    )
    is_date = pl.coalesce("day", "first").is_not_null() | is_month.fill_null(False)
    return bool(2 * parts.select(is_date.sum()).item() > len(sample))


def are_compact_dates(integers: FloatArray) -> bool:
    """Return whether each number that is not missing spells a date as 20140301 does."""
    observed = integers[~np.isnan(integers)]
    year, month, day = observed // 10_000, observed // 100 % 100, observed % 100
    is_valid = (year >= 1900) & (year < 2200) & (month >= 1) & (month <= 12) & (day >= 1)
    return bool((is_valid & (day <= 31)).all())


def are_serial_dates(numbers: FloatArray) -> bool:
    """Return whether each number that is not missing could be a date's serial number in Excel."""
    return bool(
        np.fmin.reduce(numbers) >= _EXCEL_EPOCH and np.fmax.reduce(numbers) < 3 * _EXCEL_EPOCH
    )


def read_dates(column: SourceColumn) -> DateColumn:
    """Parse `column` in its schema's date order. Raises `InputError` for invalid or placeholder
    dates.
    """
    cells, order = column.cells, column.schema.date_order if column.schema else None
    precision: DatePrecision = "day"
    if cells.dtype in (pl.Date, pl.Datetime):
        seconds, utc_offsets = _convert_timestamps(cells)
    elif is_text_column(column) or cells.dtype.is_numeric():
        seconds, utc_offsets, precision = _parse_date_text(column, order)
    else:
        raise build_type_error(column, "dates")
    _check_placeholders(column, seconds)
    missing = np.isnan(seconds)
    return DateColumn(column, seconds, utc_offsets, missing if missing.any() else None, precision)


def _check_placeholders(column: SourceColumn, seconds: FloatArray) -> None:
    if (is_out_of_range := (seconds < _MIN_TIMESTAMP) | (seconds >= _MAX_TIMESTAMP)).any():
        option = format_code_option(
            "--na", column, _format_cell(column, find_first_true(is_out_of_range))
        )
        column.reject_cells(
            is_out_of_range,
            f"which cannot be a patient's date. Correct it, or pass {option} if it means unknown.",
        )
    _check_earliest_date(column, seconds)
    # Two days allow for any time zone.
    is_future = seconds > np.datetime64(date.today(), "s").astype(float) + 2 * SECONDS_PER_DAY
    if not is_future.any() or is_declared_real(column, _FUTURE_CODE):
        return
    rows = np.flatnonzero(is_future)
    days, first_indices, counts = np.unique(
        seconds[rows] // SECONDS_PER_DAY, return_index=True, return_counts=True
    )
    if days.size > _MAX_PLACEHOLDER_DAYS and 2 * counts.max() < rows.size:
        # De-identified data may have every date shifted into the future.
        if rows.size < np.count_nonzero(~np.isnan(seconds)):
            column.reject_cells(
                is_future,
                "and other dates that are in the future. Correct them, or pass "
                f"{format_code_option('--not-na', column, _FUTURE_CODE)} if they are simulated or "
                "shifted.",
            )
        return
    for row in rows[first_indices[np.argsort(-counts)]].tolist():
        if not is_declared_real(column, code := _format_cell(column, row)):
            raise InputError(
                f"{column.title} holds {column.format_cell(row)}, which is in the future. "
                f"{format_code_hint(column, code)}"
            )


def _check_earliest_date(column: SourceColumn, seconds: FloatArray) -> None:
    """Raise for an epoch such as 1970-01-01, which software writes in place of a missing date."""
    earliest = np.fmin.reduce(seconds)
    is_earliest = seconds == earliest
    later_dates = seconds[seconds > earliest]
    if later_dates.size < _MIN_OTHER_DATES or later_dates.min() - earliest < max(
        np.ptp(later_dates), 5 * 365 * SECONDS_PER_DAY
    ):
        return
    code = _format_cell(column, row := find_first_true(is_earliest))
    is_origin = str(np.datetime64(int(earliest), "s"))[5:10] in ("01-01", "12-30", "12-31")
    if (is_origin or np.count_nonzero(is_earliest) > 1) and not is_declared_real(column, code):
        raise InputError(
            f"{column.title} holds {column.format_cell(row)}, long before all its other dates. "
            f"{format_code_hint(column, code)}"
        )


def _format_cell(column: SourceColumn, row: int) -> str:
    text = str(column.cells[row]).strip()
    return text[:10] if re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text) else text.removesuffix(".0")


def _convert_timestamps(cells: pl.Series) -> tuple[FloatArray, FloatArray]:
    def to_seconds(timestamps: pl.Series) -> FloatArray:
        return np.asarray(timestamps.dt.epoch("ms").cast(pl.Float64).to_numpy()) / 1000

    if getattr(cells.dtype, "time_zone", None) is None:
        return to_seconds(cells), np.full(len(cells), np.nan)
    local_seconds = to_seconds(cells.dt.replace_time_zone(None))
    return local_seconds, np.round(local_seconds - to_seconds(cells))


def _parse_date_text(
    column: SourceColumn, order: DateOrder | None
) -> tuple[FloatArray, FloatArray, DatePrecision]:
    cells = column.cells.cast(pl.String).fill_null("")
    first_indices = cells.arg_unique()
    distinct = column.take(first_indices.to_numpy().astype(np.int64))
    text = read_text(distinct)
    parts = _apply_date_order(distinct, split_dates(text), order)
    seconds = _to_seconds(parts)
    is_serial = text.str.contains(r"^[0-9]{5}(?:[.,][0-9]+)?$").fill_null(False).to_numpy()
    serials = text.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    distinct.reject_cells(
        is_serial & (serials < _EXCEL_EPOCH),
        "which may count days from 1899 (Excel), 1960 (SAS, Stata) or 1970 (R). Save the column "
        'as dates, or give follow-up with a term such as --time "(exit - entry) / 365.25".',
    )
    serial_days = np.where(is_serial, serials - _EXCEL_EPOCH, 0)
    seconds = np.where(is_serial, np.rint(serial_days * SECONDS_PER_DAY), seconds)
    order_clause = f" with the {DATE_ORDERS[order]}" if order and needs_date_order(column) else ""
    if (is_invalid := text.is_not_null().to_numpy() & np.isnan(seconds)).any():
        option = format_code_option("--na", column, text[find_first_true(is_invalid)])
        distinct.reject_cells(
            is_invalid,
            f"which is not a date{order_clause}. Write it like 2020-12-31, or pass {option} if it "
            "means unknown.",
        )
    text_dates = parts.filter(text.is_not_null() & pl.Series(~is_serial))
    precision: DatePrecision = "day"
    if text_dates["month"].has_nulls():
        is_year_only = text_dates["month"].is_null() & text_dates["quarter"].is_null()
        precision = "year" if is_year_only.any() else "quarter"
    elif text_dates["day"].has_nulls():
        precision = "month"
    codes = cells.cast(pl.Enum(cells.gather(first_indices))).to_physical().to_numpy()
    return seconds[codes], parts["zone"].to_numpy()[codes], precision


def _apply_date_order(
    column: SourceColumn, parts: pl.DataFrame, order: DateOrder | None
) -> pl.DataFrame:
    first_component, middle, last_component = pl.col("first"), pl.col("middle"), pl.col("year")
    if order is None:
        is_ambiguous = parts.select(
            (first_component != middle) & ((first_component <= 31) | pl.col("short"))
        )
        year_first_hint = " Pass --date-order ymd if the year does." if parts["short"].any() else ""
        column.reject_cells(
            is_ambiguous.to_series().fill_null(False),
            f"and no date shows which number is the day. {_DATE_ORDER_HINT}{year_first_hint}",
        )
    day, month = (middle, first_component) if order == "mdy" else (first_component, middle)
    year = last_component
    if order == "ymd":
        day, year = (
            pl.when(first_component.is_not_null()).then(last_component),
            pl.coalesce(first_component, last_component),
        )
    # A year of two digits is the last such year that has begun.
    current_year = date.today().year
    years_ago = parts.select(((current_year - year) % 100).filter("short")).to_series()
    if (years_ago >= 90).any() and (years_ago <= 10).any():
        column.reject_cells(
            parts.select(pl.col("short") & ((current_year - year) % 100 <= 10))
            .to_series()
            .fill_null(False),
            "and its years of two digits span almost a century, so the century of that date is "
            "unknown. Save the column with years of four digits.",
        )
    return parts.with_columns(
        day=pl.coalesce("day", day),
        month=pl.coalesce("month", month),
        year=pl.when("short").then(current_year - (current_year - year) % 100).otherwise(year),
    )


def _to_seconds(parts: pl.DataFrame) -> FloatArray:
    """Return seconds since 1970, or NaN for a date that does not exist."""
    month = pl.coalesce("month", pl.col("quarter") * 3 - 2, 1)
    iso_text = pl.format("{}-{}-{}", "year", month, pl.col("day").fill_null(1))
    day = iso_text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64)
    timestamp = pl.when(pl.col("seconds") <= SECONDS_PER_DAY).then(
        day * SECONDS_PER_DAY + pl.col("seconds")
    )
    return np.asarray(parts.select(timestamp).to_series().to_numpy())
