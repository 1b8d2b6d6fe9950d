"""Dates in Stata, SAS and SPSS files, which are numbers that only a display format marks."""

import re
from collections.abc import Callable

import numpy as np
lazy import polars as pl

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text

type DateConverter = Callable[[pl.Series, str], pl.Series | None]
"""Takes numbers and their display format. Returns None if the format is not temporal."""

_SECONDS_PER_DAY = 86_400
_DAYS_FROM_1960 = 3_653
_DAYS_FROM_1582 = 141_428
"""From the origins of Stata and SAS, and of SPSS (14 October 1582), to 1 January 1970."""

_STATA_FORMAT = re.compile(r"%-?(?:t([cCdwmqhy])|(d))(.*)")
_STATA_CLOCK_FORMAT = re.compile(r"(?:[Hh]{2}|[Mm]{2}|[Ss]{2}|\.s+|[AaPp]\.?[Mm]\.?|[:_.])+")
_STATA_PERIODS_PER_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
# The months that began just after a leap second, which %tC counts and %tc does not.
_LEAP_SECOND_MONTHS = (
    *(
        f"{year}-01"
        for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)
    ),
    *(f"{year}-07" for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)),
)

_SAS_DATETIME = re.compile(
    r"DATETIME|DATEAMPM|MDYAMPM|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)|NLDATM[A-Z]*"
    r"|(?:[BE]|IS)8601(?:D[NTXZ]|LX)|[A-Z]{3}DFDT"
)
_SAS_DATE = re.compile(
    r"DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(?:[BE]|IS)8601DA|NLDATE[A-Z]*"
    r"|WEEKDAT[EX]|WORDDAT[EX]|MONYY|YYMON|JULIAN|JULDAY|PDJUL[GI]|DAY|DOWNAME|WEEKDAY|MONNAME"
    r"|MONTH|QTRR?|YEAR|(?:YY)?WEEK[UVW]|MINGUO|NENGO|HE?BDATE|HDATE"
    r"|[A-Z]{3}DF(?:DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SAS_TIME = re.compile(
    r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(?:E|AP)|(?:[BE]|IS)8601(?:T[MXZ]|LZ)"
)
_SPSS_DATE = re.compile(r"[AEJS]?DATE|QYR|MOYR|WKYR")


def convert_stata_dates(numbers: pl.Series, display_format: str) -> pl.Series | None:
    """Return `numbers` as dates or times. A week, month, quarter or year becomes its first day."""
    if not (match := _STATA_FORMAT.fullmatch(display_format)):
        return None
    unit, numbers = match[1] or match[2], numbers.cast(pl.Float64)
    if unit == "d":
        return days_to_dates(numbers - _DAYS_FROM_1960)
    if unit not in "cC":
        return _convert_stata_periods(numbers, unit)
    seconds = numbers / 1000
    if _STATA_CLOCK_FORMAT.fullmatch(match[3]) and _is_within_one_day(seconds):
        return seconds_to_times(seconds)
    seconds -= _DAYS_FROM_1960 * _SECONDS_PER_DAY
    return seconds_to_datetimes(_remove_leap_seconds(seconds) if unit == "C" else seconds)


def convert_sas_dates(numbers: pl.Series, display_format: str) -> pl.Series | None:
    """Return `numbers`, which count days or seconds from 1960, as dates or times."""
    name = _parse_format_name(display_format)
    if _SAS_DATETIME.fullmatch(name):
        return seconds_to_datetimes(numbers.cast(pl.Float64) - _DAYS_FROM_1960 * _SECONDS_PER_DAY)
    if _SAS_DATE.fullmatch(name):
        return days_to_dates(numbers.cast(pl.Float64) - _DAYS_FROM_1960)
    return seconds_to_times(numbers.cast(pl.Float64)) if _SAS_TIME.fullmatch(name) else None


def convert_spss_dates(numbers: pl.Series, display_format: str) -> pl.Series | None:
    """Return `numbers`, which count seconds from 14 October 1582, as dates or times."""
    name = _parse_format_name(display_format)
    if name in ("DATETIME", "YMDHMS"):
        return seconds_to_datetimes(numbers.cast(pl.Float64) - _DAYS_FROM_1582 * _SECONDS_PER_DAY)
    if _SPSS_DATE.fullmatch(name):
        return days_to_dates((numbers.cast(pl.Float64) + 0.5) / _SECONDS_PER_DAY - _DAYS_FROM_1582)
    is_time = name in ("TIME", "DTIME", "MTIME")
    return seconds_to_times(numbers.cast(pl.Float64)) if is_time else None


def check_calendar(column_name: str, display_format: str | None) -> None:
    """Raise InputError for a Stata business date, whose calendar is in another file."""
    if re.match("%-?tb", display_format or ""):
        raise InputError(
            f"Column {quote_text(column_name)} has the business-calendar format {display_format}, "
            "and the file does not hold the calendar. Convert the column with Stata's dofb()."
        )


def days_to_dates(days: pl.Series) -> pl.Series:
    """Return `days` since 1970 as dates. A value that is not finite becomes null."""
    return days.cast(pl.Float64).floor().cast(pl.Int32, strict=False).cast(pl.Date)


def seconds_to_datetimes(seconds: pl.Series) -> pl.Series:
    """Return `seconds` since 1970 as datetimes with no time zone."""
    return _to_microseconds(seconds).cast(pl.Datetime("us"))


def seconds_to_times(seconds: pl.Series) -> pl.Series:
    """Return `seconds` as clock times, or as durations if any is outside one day."""
    if _is_within_one_day(seconds):
        return (_to_microseconds(seconds) * 1000).cast(pl.Time)
    return _to_microseconds(seconds).cast(pl.Duration("us"))


def _to_microseconds(seconds: pl.Series) -> pl.Series:
    return (seconds.cast(pl.Float64) * 1e6).round().cast(pl.Int64, strict=False)


def _is_within_one_day(seconds: pl.Series) -> bool:
    return seconds.is_between(0, _SECONDS_PER_DAY, closed="left").all()


def _parse_format_name(display_format: str) -> str:
    """Return a format without its width and decimals, such as E8601DA for e8601da10."""
    return display_format.strip().upper().rstrip("0123456789.")


def _convert_stata_periods(periods: pl.Series, unit: str) -> pl.Series:
    index = pl.lit(periods.floor().cast(pl.Int32, strict=False))
    if unit == "y":
        dates = pl.date(index, 1, 1)
    else:
        per_year = _STATA_PERIODS_PER_YEAR[unit]
        year, period = 1960 + index // per_year, index % per_year
        if unit == "w":  # Week 1 starts on 1 January, and week 52 has the spare days.
            dates = pl.date(year, 1, 1) + pl.duration(days=7 * period)
        else:
            dates = pl.date(year, 1 + period * (12 // per_year), 1)
    return pl.select(dates).to_series().alias(periods.name)


def _remove_leap_seconds(seconds: pl.Series) -> pl.Series:
    starts = np.sort(np.array(_LEAP_SECOND_MONTHS, "M8[s]")).astype(np.int64)
    counts = np.searchsorted(starts + np.arange(starts.size), seconds.to_numpy(), side="right")
    return seconds - pl.Series(counts)
