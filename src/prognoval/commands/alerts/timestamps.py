"""Converts the time columns of several tables to milliseconds on one clock."""

from dataclasses import dataclass, field

import numpy as np
lazy import polars as pl

from prognoval.analysis.alerts.encounters import MS_PER_HOUR, NEVER
from prognoval.cohort.columns.dates import SECONDS_PER_DAY, read_dates
from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.columns.schema import get_schema
from prognoval.commands.alerts.options import ClockUnit
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError
from prognoval.io.table import RowLocator, SourceColumn, SourceTable, find_first_true

_MS_BY_UNIT = frozendict(seconds=1_000, minutes=60_000, hours=MS_PER_HOUR, days=24 * MS_PER_HOUR)
_MAX_MILLISECONDS = 2**53
_MIN_MIDNIGHT_COUNT = 5
"""From this many timestamps that are all at midnight, a column is taken to hold only dates."""
_MAX_MIDNIGHT_RATIO = 4
"""The limit on the count of times at midnight, relative to the next most common time of day."""


@dataclass(eq=False)
class TimestampParser:
    """Parses time columns, and checks that they can be compared with each other."""

    time_zone: str | None
    time_unit: ClockUnit | None
    zoned_example: str | None = None
    unzoned_example: str | None = None
    date_only_titles: list[str] = field(default_factory=list)
    has_times_of_day: bool = False
    ambiguous_count: int = 0
    """The number of times in an hour that a clock change repeated. Each is read as the earlier."""

    def parse_column(self, table: SourceTable, name: str) -> Int64Array:
        """Return the times in column `name`, with `NEVER` where a cell is empty."""
        column = table[name]
        if column.cells.null_count() == len(column.cells):
            return np.full(len(column.cells), NEVER)
        if self.time_unit:
            if get_schema(column).type == "date" and not column.cells.dtype.is_numeric():
                raise InputError(f"{column.title} holds dates, so leave out --time-unit.")
            values, factor = read_numbers(table, name).values, _MS_BY_UNIT[self.time_unit]
            column.reject_cells(
                np.abs(values) > _MAX_MILLISECONDS / factor,
                f"which is too large for a time in {self.time_unit}. Check --time-unit.",
            )
            return _round_milliseconds(values * factor)
        if _holds_numbers(column):
            raise InputError(
                f"{column.title} holds numbers, and not timestamps. Pass --time-unit with their "
                "unit (seconds, minutes, hours or days) if every table counts from one origin. "
                "Otherwise save the column as dates with times."
            )
        return self._parse_dates(column)

    def parse_clinical_times(self, table: SourceTable, name: str) -> Int64Array:
        """As `parse_column`, for times that follow no schedule, such as onsets and discharges.

        Raises InputError if an excess at midnight shows that some cells hold only a date.
        """
        times, column = self.parse_column(table, name), table[name]
        if self.time_unit or (times == NEVER).all():
            return times
        local_seconds = read_dates(column).seconds
        times_of_day = local_seconds % SECONDS_PER_DAY
        _, other_counts = np.unique(times_of_day[times_of_day > 0], return_counts=True)
        _, counts_by_day = np.unique(local_seconds[times_of_day == 0], return_counts=True)
        # An extract may truncate many stays at one midnight, so the commonest is not counted.
        midnight_count = counts_by_day.sum() - counts_by_day.max(initial=0)
        if other_counts.size and midnight_count > _MAX_MIDNIGHT_RATIO * other_counts.max():
            column.reject_cells(
                times_of_day == 0,
                "and far more times at midnight than at any other time, so some are dates with no "
                "time of day. Export their times, or remove those encounters from every table.",
            )
        return times

    def parse_option(self, flag: str, text: str) -> int:
        """Return the time that is the value `text` of the option `flag`."""
        try:
            if self.time_unit:
                time = round(float(text) * _MS_BY_UNIT[self.time_unit])
            else:
                column = SourceColumn(flag, pl.Series([text]), RowLocator())
                time = int(self._parse_dates(column, is_option=True)[0])
        except InputError, ValueError, OverflowError:
            time = NEVER
        if abs(time) > _MAX_MILLISECONDS:
            example = "a number" if self.time_unit else '"2024-12-31 23:59"'
            raise InputError(f"{flag} must be a time such as {example}, not {text}.")
        return time

    def check_consistency(self) -> None:
        """Raise InputError if the columns that were parsed are not on one clock."""
        if self.zoned_example and self.unzoned_example and not self.time_zone:
            raise InputError(
                f"{self.zoned_example}, with a time zone. {self.unzoned_example}, with none, so "
                "the two cannot be compared. Pass --time-zone with the zone of the times that "
                "state none, such as Europe/London or UTC."
            )
        if self.time_zone and not self.unzoned_example:
            raise InputError("--time-zone would have no effect: every time states its zone.")
        if self.date_only_titles and self.has_times_of_day:
            raise InputError(
                f"{self.date_only_titles[0]} holds dates with no time of day, so they cannot be "
                "ordered among the other tables' times. Export it with its times."
            )

    def _parse_dates(self, column: SourceColumn, *, is_option: bool = False) -> Int64Array:
        dates = read_dates(column)
        times = _round_milliseconds(dates.seconds * 1000)
        is_observed, is_zoned = times != NEVER, ~np.isnan(dates.utc_offsets)
        is_unzoned = is_observed & ~is_zoned
        if not is_option:
            self._record_precision(column, times, int(np.count_nonzero(is_observed)))
        if is_zoned.any():
            example = column.format_cell(find_first_true(is_zoned))
            self.zoned_example = self.zoned_example or f"{column.title} holds {example}"
            times -= (np.nan_to_num(dates.utc_offsets) * 1000).astype(np.int64)
        if is_unzoned.any():
            example = column.format_cell(find_first_true(is_unzoned))
            self.unzoned_example = self.unzoned_example or f"{column.title} holds {example}"
            if self.time_zone:
                rows = np.flatnonzero(is_unzoned)
                times[rows] = self._convert_to_utc(column, rows, times[rows])
        return times

    def _record_precision(self, column: SourceColumn, times: Int64Array, count: int) -> None:
        def has_time_of_day(values: Int64Array) -> bool:
            return bool((values[values != NEVER] % (1000 * SECONDS_PER_DAY)).any())

        if has_time_of_day(times[:1000]) or has_time_of_day(times):
            self.has_times_of_day = True
        elif count >= _MIN_MIDNIGHT_COUNT or (
            count and not column.cells.cast(pl.String).str.contains(":").any()
        ):
            self.date_only_titles.append(column.title)

    def _convert_to_utc(
        self, column: SourceColumn, rows: Int64Array, local_times: Int64Array
    ) -> Int64Array:
        local = pl.Series(local_times).cast(pl.Datetime("ms"))
        zoned = local.dt.replace_time_zone(self.time_zone, ambiguous="null", non_existent="null")
        times = zoned.dt.epoch("ms")
        if (irregular := times.is_null().arg_true()).len():
            earlier = local.gather(irregular).dt.replace_time_zone(
                self.time_zone, ambiguous="earliest", non_existent="null"
            )
            column.take(rows[irregular.to_numpy()]).reject_cells(
                earlier.is_null(),
                f"which the clocks of {self.time_zone} skipped. Check --time-zone.",
            )
            self.ambiguous_count += irregular.len()
            times = times.scatter(irregular, earlier.dt.epoch("ms"))
        return np.asarray(times.to_numpy())


def _holds_numbers(column: SourceColumn) -> bool:
    first_cells = column.cells.drop_nulls().head(100).cast(pl.String).str.strip_chars()
    return first_cells.cast(pl.Float64, strict=False).is_finite().any()


def _round_milliseconds(milliseconds: FloatArray) -> Int64Array:
    """Round `milliseconds` in place, and return them as integers."""
    milliseconds[np.isnan(milliseconds)] = NEVER
    return np.rint(milliseconds, out=milliseconds).astype(np.int64)
