"""Joins scores, events and stays into encounters, and accounts for every row that it excludes."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

import numpy as np

from prognoval.analysis.alerts.encounters import MS_PER_HOUR, NEVER, ScoreSeries, to_milliseconds
from prognoval.cohort.columns.missing_codes import check_numeric_codes
from prognoval.cohort.columns.numbers import check_magnitude, read_numbers
from prognoval.commands.alerts.config import AlertsConfig, ScoreColumn
from prognoval.commands.alerts.tables import WardTables, match_ids
from prognoval.commands.alerts.timestamps import TimestampParser
from prognoval.core.arrays import BoolArray, FloatArray, Int32Array, Int64Array
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.kernels.alerts import distribute_rows

type TableRole = Literal["scores", "events", "stays"]

_MISSING_HINT = "Fill it in, or pass --missing drop to leave it out."


class RowStatus(Enum):
    """What became of a row. Each row of each table has exactly one status."""

    MISSING_VALUE = auto()
    NO_ONSET = auto()
    DUPLICATE = auto()
    CONFLICTING_DUPLICATE = auto()
    UNMATCHED_ID = auto()
    OUTSIDE_STAY = auto()
    NO_SCORE = auto()
    UNKNOWN_ONSET = auto()
    EVENT_BEFORE_FIRST_SCORE = auto()
    LATER_EVENT = auto()
    AFTER_ONSET = auto()
    WITHIN_MIN_LEAD = auto()
    ANALYSED = auto()


@dataclass(frozen=True)
class RowCount:
    """The rows of one table that have one status, and the encounters that they belong to."""

    table: TableRole
    status: RowStatus
    row_count: int
    encounter_count: int


@dataclass(eq=False)
class _RowFilter:
    """The rows of a table that remain, with counts of the others."""

    role: TableRole
    codes: Int32Array
    is_kept: BoolArray = field(init=False)
    counts: list[RowCount] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.is_kept = np.ones(self.codes.size, np.bool_)

    def exclude(self, status: RowStatus, is_excluded: BoolArray) -> None:
        is_excluded = is_excluded & self.is_kept
        if (codes := self.codes[is_excluded]).size:
            encounter_count = np.count_nonzero(np.bincount(codes + 1)[1:]) + (codes < 0).sum()
            self.counts.append(RowCount(self.role, status, codes.size, int(encounter_count)))
            self.is_kept &= ~is_excluded

    def list_counts(self, encounter_count: int) -> list[RowCount]:
        row_count = int(np.count_nonzero(self.is_kept))
        return [*self.counts, RowCount(self.role, RowStatus.ANALYSED, row_count, encounter_count)]


@dataclass(frozen=True, eq=False, kw_only=True)
class JoinedTables:
    """The analysed encounters, with the rows of the tables that describe each."""

    days_at_risk: FloatArray
    onsets: Int64Array
    action_times: Int64Array | None
    series: tuple[ScoreSeries, ...]
    extract_end: int
    score_indices: Int32Array
    """The analysed encounter of each row of the scores, in the table's order, or -1."""
    first_score_rows: Int64Array
    stay_rows: Int64Array
    row_counts: tuple[RowCount, ...]
    open_count: int
    """The encounters that the end of the extract cut short, before any event."""
    unscored_event_count: int
    """The events with no score of any kind within the longest window before onset."""
    clock: TimestampParser


def join_tables(tables: WardTables, config: AlertsConfig) -> JoinedTables:
    """Return the encounters of `tables`. Raises InputError if they cannot be joined."""
    return _Joiner(tables, config).join()


class _Joiner:
    """Arrays by encounter have one more element, which a missing id's code of -1 selects."""

    def __init__(self, tables: WardTables, config: AlertsConfig) -> None:
        self.tables, self.config = tables, config
        self.codes = match_ids(tables, config.id)
        self.size = self.codes.count + 1
        self.clock = clock = TimestampParser(config.time_zone, config.time_unit)
        self.score_times = clock.parse_column(tables.scores, config.scored_at)
        self.event_times = clock.parse_clinical_times(tables.events, config.event_at)
        self.stay_times = [
            clock.parse_clinical_times(stays, name)
            for name in config.stay_columns
            if (stays := tables.stays)
        ]
        self.action_times = self._read_action_times()
        self.extract_end = self._find_extract_end()
        clock.check_consistency()

    def join(self) -> JoinedTables:
        stays, entries, exits, stay_rows = self._read_stays()
        scores, order, times, values = self._read_scores()
        codes = scores.codes
        if self.tables.stays:
            scores.exclude(RowStatus.UNMATCHED_ID, (stay_rows < 0)[codes])
            scores.exclude(
                RowStatus.OUTSIDE_STAY, (times < entries[codes]) | (times > exits[codes])
            )
        elif self.extract_end != NEVER:
            scores.exclude(RowStatus.OUTSIDE_STAY, times > self.extract_end)
        is_scored, first_indices, last_indices = self._find_score_ranges(scores)
        first_times = times[first_indices]
        if not self.tables.stays:
            entries, last_times = first_times, times[last_indices]
        else:
            last_times = exits
        events, onsets, has_unknown_onset = self._read_events(is_scored, stay_rows >= 0, exits)
        stays.exclude(RowStatus.NO_SCORE, ~is_scored[stays.codes])
        is_prevalent = is_scored & (onsets <= first_times)
        for rows in (scores, events, stays):
            for status, mask in (
                (RowStatus.UNKNOWN_ONSET, has_unknown_onset),
                (RowStatus.EVENT_BEFORE_FIRST_SCORE, is_prevalent),
            ):
                if mask.any():
                    rows.exclude(status, mask[rows.codes])
        is_analysed = is_scored & ~is_prevalent & ~has_unknown_onset
        lead_times = onsets[codes] - times
        scores.exclude(RowStatus.AFTER_ONSET, lead_times <= 0)
        scores.exclude(
            RowStatus.WITHIN_MIN_LEAD, lead_times < to_milliseconds(self.config.min_lead)
        )
        is_in_window = scores.is_kept & (
            lead_times <= to_milliseconds(self.config.spec.windows[-1])
        )
        del lead_times
        analysed = np.flatnonzero(is_analysed)
        has_event = onsets[analysed] != NEVER
        event_count = int(has_event.sum())
        _check_analysable(analysed.size, event_count, int(is_prevalent.sum()))
        # Without stays, an onset long after the last score must not add unscored time at risk.
        max_ends = last_times[analysed] + to_milliseconds(self.config.spec.windows[-1])
        ends = np.where(has_event, np.minimum(onsets[analysed], max_ends), last_times[analysed])
        indices = np.where(is_analysed, np.cumsum(is_analysed) - 1, -1).astype(np.int32)
        return JoinedTables(
            days_at_risk=(ends - entries[analysed]) / (24 * MS_PER_HOUR),
            onsets=onsets[analysed],
            action_times=None if self.action_times is None else self.action_times[analysed],
            series=self._build_series(scores, times, values, analysed),
            extract_end=self.extract_end,
            score_indices=indices[self.codes.scores],
            first_score_rows=order[first_indices[analysed]],
            stay_rows=stay_rows[analysed],
            row_counts=(
                *scores.list_counts(analysed.size),
                *events.list_counts(event_count),
                *(stays.list_counts(analysed.size) if self.tables.stays else ()),
            ),
            open_count=int(np.count_nonzero(~has_event & (ends == self.extract_end))),
            unscored_event_count=event_count - np.unique(codes[is_in_window]).size,
            clock=self.clock,
        )

    def _check_complete(self, column: SourceColumn, is_missing: BoolArray, role: TableRole) -> None:
        if self.config.read_options.missing == "refuse" and is_missing.any():
            location = column.format_location(int(is_missing.argmax()))
            raise InputError(
                f"{column.title} of the {role} is empty at {location}. {_MISSING_HINT}"
            )

    def _read_action_times(self) -> Int64Array | None:
        if (name := self.config.acted_at) is None:
            return None
        for table, codes in (
            (self.tables.events, self.codes.events),
            (self.tables.stays, self.codes.stays),
        ):
            if table and name in table:
                return self._find_earliest(codes, self.clock.parse_clinical_times(table, name))
        raise InputError(
            f"--acted-at: neither --events nor --stays has a column {quote_text(name)}."
        )

    def _find_earliest(self, codes: Int32Array, times: Int64Array) -> Int64Array:
        earliest = np.full(self.size, NEVER)
        np.minimum.at(earliest, codes, times)
        return earliest

    def _find_extract_end(self) -> int:
        """Without --extract-end, a stay with no exit shows that the extract censors."""
        if self.config.extract_end is not None:
            return self.clock.parse_option("--extract-end", self.config.extract_end)
        if not self.stay_times:
            return NEVER
        entries, exits = self.stay_times
        if not ((exits == NEVER) & (entries != NEVER)).any():
            return NEVER
        columns = (self.score_times, self.event_times, entries, exits)
        return max(int(times.max(where=times != NEVER, initial=-NEVER)) for times in columns)

    def _read_stays(self) -> tuple[_RowFilter, Int64Array, Int64Array, Int64Array]:
        """Return the stays, and each encounter's entry, exit and row."""
        codes, table = self.codes.stays, self.tables.stays
        stays, stay_rows = _RowFilter("stays", codes), np.full(self.size, -1)
        if table is None:
            return stays, np.zeros_like(stay_rows), np.full(self.size, self.extract_end), stay_rows
        (entries, exits), (entry_name, exit_name) = self.stay_times, self.config.stay_columns
        self._check_complete(table[self.config.id], codes < 0, "stays")
        self._check_complete(table[entry_name], entries == NEVER, "stays")
        stays.exclude(RowStatus.MISSING_VALUE, (codes < 0) | (entries == NEVER))
        table[exit_name].reject_cells(
            stays.is_kept & (exits < entries), "which is before the stay's --entry. Correct it."
        )
        rows = np.flatnonzero(stays.is_kept)[::-1]
        stay_rows[codes[rows]] = rows
        first_rows = stay_rows[codes]
        table[self.config.id].reject_cells(
            stays.is_kept & ((entries != entries[first_rows]) | (exits != exits[first_rows])),
            "which has an earlier row in --stays with other times. Give each stay its own --id, "
            "and name the column of patients with --cluster.",
        )
        stays.exclude(RowStatus.DUPLICATE, first_rows != np.arange(codes.size))
        return stays, entries[stay_rows], np.minimum(exits[stay_rows], self.extract_end), stay_rows

    def _read_scores(self) -> tuple[_RowFilter, Int64Array, Int64Array, list[FloatArray]]:
        """Return the scores sorted by encounter and time: their rows, times and values."""
        table, codes, times = self.tables.scores, self.codes.scores, self.score_times
        del self.score_times
        self._check_complete(table[self.config.id], codes < 0, "scores")
        self._check_complete(table[self.config.scored_at], times == NEVER, "scores")
        order, codes, times = _sort_rows(codes, times)
        values = [self._read_values(table, score).take(order) for score in self.config.scores]
        scores = _RowFilter("scores", codes)
        has_no_value = np.logical_and.reduce([np.isnan(column) for column in values])
        is_repeat = np.append(False, (times[1:] == times[:-1]) & (codes[1:] == codes[:-1]))
        scores.exclude(RowStatus.MISSING_VALUE, (codes < 0) | (times == NEVER))
        if is_repeat.any():
            is_conflicting = _merge_duplicates(is_repeat, values)
            scores.exclude(RowStatus.CONFLICTING_DUPLICATE, is_conflicting)
            scores.exclude(RowStatus.DUPLICATE, is_repeat)
            has_no_value = np.logical_and.reduce([np.isnan(column) for column in values])
        scores.exclude(RowStatus.MISSING_VALUE, has_no_value)
        return scores, order, times, values

    def _read_values(self, table: SourceTable, score: ScoreColumn) -> FloatArray:
        numbers = read_numbers(table, score.column)
        if numbers.missing is not None:
            if numbers.missing.all():
                raise InputError(f"{numbers.column.title} of the scores holds no value.")
            self._check_complete(numbers.column, numbers.missing, "scores")
        check_magnitude(numbers)
        check_numeric_codes(numbers)
        if score.is_risk and (numbers.minimum < 0 or numbers.maximum > 1):
            numbers.column.reject_cells(
                (numbers.values < 0) | (numbers.values > 1),
                "but a --risk is from 0 to 1. Pass the column with --score.",
            )
        return -numbers.values if score.is_negated else numbers.values

    def _find_score_ranges(self, scores: _RowFilter) -> tuple[BoolArray, Int64Array, Int64Array]:
        """Return whether each encounter has a score, and the indices of its first and last."""
        rows = np.flatnonzero(scores.is_kept)
        if not rows.size:
            raise InputError(
                "No score is left: none has an id and a time within a stay and the extract. Check "
                "--id, --entry, --exit and --extract-end."
            )
        bounds = scores.codes[rows].searchsorted(np.arange(self.size + 1, dtype=np.int32))
        first_indices = rows.take(bounds[:-1], mode="clip")
        return np.diff(bounds) > 0, first_indices, rows.take(bounds[1:] - 1, mode="clip")

    def _read_events(
        self, is_scored: BoolArray, has_stay: BoolArray, exits: Int64Array
    ) -> tuple[_RowFilter, Int64Array, BoolArray]:
        """Return the events, each encounter's first onset, and whether that is unknown."""
        table, codes, times = self.tables.events, self.codes.events, self.event_times
        events, is_untimed = _RowFilter("events", codes), times == NEVER
        self._check_complete(table[self.config.id], codes < 0, "events")
        events.exclude(RowStatus.MISSING_VALUE, codes < 0)
        is_listed, has_unknown_onset = np.zeros((2, self.size), np.bool_)
        is_listed[codes] = True
        if not (is_listed & is_scored).any():
            raise InputError(
                f"No id of --events is among the scores. Check that {quote_text(self.config.id)} "
                "identifies the encounter in both tables."
            )
        if is_listed[is_scored].all():
            # The table lists every encounter, so an empty onset means that there was no event.
            events.exclude(RowStatus.NO_ONSET, is_untimed)
        elif (is_untimed := is_untimed & is_scored[codes]).any():
            column = table[self.config.event_at]
            has_unknown_onset[codes[is_untimed]] = True
            if has_unknown_onset.sum() > (is_scored & ~is_listed).sum():
                # --missing drop would remove most encounters without an event, and inflate PPV.
                raise InputError(
                    f"{column.title} of the events is empty for most encounters that have no "
                    "onset, but --events does not list every scored encounter. Remove such rows "
                    "if there was no event, so that --events holds only events."
                )
            if self.config.read_options.missing == "refuse":
                raise InputError(
                    f"{column.title} of the events is empty at "
                    f"{column.format_location(int(is_untimed.argmax()))}. Remove such rows if "
                    "there was no event, or pass --missing drop to leave out their encounters."
                )
            events.exclude(RowStatus.UNKNOWN_ONSET, has_unknown_onset[codes])
        events.exclude(RowStatus.UNMATCHED_ID, ~(is_scored | has_stay)[codes])
        events.exclude(RowStatus.NO_SCORE, ~is_scored[codes])
        events.exclude(RowStatus.OUTSIDE_STAY, times > exits[codes])
        rows = np.flatnonzero(events.is_kept)
        onsets = self._find_earliest(codes[rows], times[rows])
        events.exclude(RowStatus.LATER_EVENT, times > onsets[codes])
        rows, is_repeat = np.flatnonzero(events.is_kept), np.ones(codes.size, np.bool_)
        is_repeat[rows[np.unique(codes[rows], return_index=True)[1]]] = False
        events.exclude(RowStatus.DUPLICATE, is_repeat)
        return events, onsets, has_unknown_onset

    def _build_series(
        self, scores: _RowFilter, times: Int64Array, values: list[FloatArray], analysed: Int64Array
    ) -> tuple[ScoreSeries, ...]:
        is_kept = scores.is_kept
        codes, times = scores.codes[is_kept], times[is_kept]
        offsets = np.append(codes.searchsorted(analysed.astype(np.int32)), codes.size)
        all_series = []
        for score, column in zip(self.config.scores, values, strict=True):
            series = ScoreSeries(
                score.name, offsets, times, column[is_kept], score.is_risk, score.is_negated
            )
            is_missing = np.isnan(series.values)
            if is_missing.all():
                raise InputError(
                    f"Column {quote_text(score.column)} has no score left before an onset or exit."
                )
            all_series.append(series.select_rows(~is_missing) if is_missing.any() else series)
        return tuple(all_series)


def _sort_rows(codes: Int32Array, times: Int64Array) -> tuple[Int64Array, Int32Array, Int64Array]:
    """Return the order by encounter and time, with `codes` and `times` in that order."""
    counts = np.bincount(codes + 1)
    sorted_codes = np.repeat(np.arange(-1, counts.size - 1, dtype=np.int32), counts)

    def sort_by_code(row_codes: Int32Array) -> Int64Array:
        order = np.empty(row_codes.size, np.int64)
        distribute_rows(row_codes, np.cumsum(counts) - counts, order)
        return order

    order = sort_by_code(codes)
    sorted_times = times.take(order)
    # Most exports are already in order of time within each encounter.
    if ((sorted_times[1:] < sorted_times[:-1]) & (sorted_codes[1:] == sorted_codes[:-1])).any():
        by_time = np.argsort(times)
        order = by_time.take(sort_by_code(codes.take(by_time)))
        sorted_times = times.take(order)
    return order, sorted_codes, sorted_times


def _merge_duplicates(is_repeat: BoolArray, values: list[FloatArray]) -> BoolArray:
    """Give the first row of each time its highest values. Return the repeats of differing rows."""
    starts = np.flatnonzero(~is_repeat)
    differs = np.zeros(starts.size, np.bool_)
    for column in values:
        highest = np.fmax.reduceat(column, starts)
        differs |= np.fmin.reduceat(column, starts) < highest
        column[starts] = highest
    return is_repeat & np.repeat(differs, np.diff(starts, append=is_repeat.size))


def _check_analysable(encounter_count: int, event_count: int, prevalent_count: int) -> None:
    if not event_count:
        cause = (
            "every event is at or before its encounter's first score"
            if prevalent_count
            else "no event is within a scored stay"
        )
        raise InputError(
            f"No event is left: {cause}. Check --event-at, and that all tables use one clock."
        )
    if encounter_count < 2:
        raise InputError("Only one encounter is left, which gives no interval. Check --id.")
