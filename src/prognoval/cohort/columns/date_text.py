"""Splits date strings in common formats into their components."""

import re

lazy import polars as pl

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_WEEKDAY_PATTERN = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* +"
_TIME_PATTERN = (
    r"(?:(?:[ t:,_]+|,? at )(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?:(?<half>[ap])\.?m\.?)?"
    r" ?(?:(?<utc>z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?))"
)
_FORMAT_TOKENS = {
    "YEAR": r"(?<year>[0-9]{4})",
    "YY": r"(?<year>[0-9]{4}|[0-9]{2})",
    "MM": r"(?<month>[0-9]{1,2})",
    "NAME": r"(?<name>[a-z]{3,9})",
    "DD": r"(?<day>[0-9]{1,2})(?:st|nd|rd|th)?",
    "~": r"[-/., ]",
}
_DATE_FORMATS = (
    "YEAR~+MM~+DD",
    "(?<first>[0-9]{1,2})~+(?<middle>[0-9]{1,2})~+YY",
    "DD(?: of)?~*NAME~*YY",
    "NAME~*DD~+YY",
    "YEAR~*NAME~*DD",
    "YEAR(?<month>[0-9]{2})(?<day>[0-9]{2})",
    "YEAR[-/m]MM",
    "MM[-/]YEAR",
    "YEAR~*q(?<quarter>[1-4])",
    "q(?<quarter>[1-4])~*YEAR",
    r"YEAR(?:[.,]0+)?",
)
_MONTH_YEAR_FORMAT = "NAME~*YEAR"
_INTEGER_COMPONENTS = ("year", "month", "day", "quarter", "first", "middle")


def split_dates(text: pl.Series) -> pl.DataFrame:
    """Return one row of components for each cell of `text`, with nulls for those that it omits.

    `first` and `middle` are a day and a month in unknown order. `seconds` is the time of day, and
    `zone` the UTC offset in seconds. `short` marks a two-digit year.
    """
    text = text.str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_WEEKDAY_PATTERN, "")
    days = text.str.replace(f"{_TIME_PATTERN}$", "").str.strip_suffix(".").rename("text")
    # There are far fewer distinct days than distinct timestamps.
    parts = days.to_frame().join(
        _split_days(days.drop_nulls().unique()), on="text", how="left", maintain_order="left"
    )
    return parts.drop("text").hstack(_split_times(text))


def _split_days(days: pl.Series) -> pl.DataFrame:
    frames = []
    # Dec 2020 must not be taken for the 20th of December 2020.
    for date_format in (_MONTH_YEAR_FORMAT, *_DATE_FORMATS):
        pattern = (
            "^"
            + re.sub("|".join(_FORMAT_TOKENS), lambda token: _FORMAT_TOKENS[token[0]], date_format)
            + "$"
        )
        is_match = days.str.contains(pattern)
        matched, days = days.filter(is_match), days.filter(~is_match)
        frames.append(matched.str.extract_groups(pattern).struct.unnest().with_columns(matched))
    month_from_name = pl.col("name").replace_strict(
        _MONTH_NUMBERS, default=0, return_dtype=pl.Int64
    )
    return pl.concat(frames, how="diagonal").select(
        "text",
        *(pl.col(part).cast(pl.Int64) for part in _INTEGER_COMPONENTS if part != "month"),
        month=pl.when(pl.col("name").is_null())
        .then(pl.col("month").cast(pl.Int64))
        .otherwise(month_from_name),
        short=pl.col("year").str.len_bytes() == 2,
    )


def _split_times(text: pl.Series) -> pl.DataFrame:
    def get_component(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    meridiem, hour = pl.col("half"), get_component("hour")
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "p"))
    utc_offset = get_component("zone_hour") * 3600 + get_component("zone_minute") * 60
    has_zone = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
    return (
        text.str.extract_groups(f"{_TIME_PATTERN}$")
        .struct.unnest()
        .select(
            seconds=hour * 3600 + get_component("minute") * 60 + get_component("second"),
            zone=pl.when(pl.col("sign") == "-").then(-utc_offset).when(has_zone).then(utc_offset),
        )
    )
