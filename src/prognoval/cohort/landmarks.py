"""Reduces a table of visits to one row for each patient, using only values known by a landmark."""

from dataclasses import dataclass, replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.identifiers import read_identifiers
from prognoval.cohort.columns.missing_codes import check_numeric_codes
from prognoval.cohort.columns.numbers import check_magnitude, read_numbers
from prognoval.cohort.columns.schema import get_schema
from prognoval.cohort.filtered_table import FilteredTable
from prognoval.cohort.follow_up import compute_elapsed_time, read_exact_dates
from prognoval.cohort.missing import describe_missing, find_complete_rows
from prognoval.cohort.parsed_outcomes import read_event_outcome
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.term_columns import build_number_column
from prognoval.cohort.variables import Variable
from prognoval.core.arrays import BoolArray, FloatArray, Int32Array, Int64Array
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, format_number
from prognoval.core.notices import CohortNotice, SingleMeasurements
from prognoval.core.summaries import LandmarkCounts
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.table import SourceColumn, SourceTable, find_first_true
from prognoval.io.text import is_text_column, read_text

# Times are rounded, so that 5.1 - 0.1 is not below a horizon of 5.
_ROUNDING_DECIMALS = 10


@dataclass(frozen=True, eq=False)
class VisitTable:
    """The rows that have an id and a visit time, sorted by patient and then by time."""

    table: SourceTable
    spec: CohortSpec
    rows: Int64Array
    patient_codes: Int32Array
    times: FloatArray
    outcome_rows: dict[int, Int64Array]
    """For each outcome column, by position, the row that holds each patient's value."""
    follow_up_times: FloatArray
    """Each patient's length of follow-up."""
    notices: tuple[CohortNotice, ...]

    @classmethod
    def from_table(cls, table: SourceTable, spec: CohortSpec) -> VisitTable:
        """Return the visits of `table`. Raises `InputError` if a patient's outcomes disagree."""
        assert spec.id is not None
        outcome = _get_follow_up_columns(spec)
        ids, visits = read_identifiers(table[spec.id]), _read_visit_times(table, spec)
        _check_ids_are_filled(ids.column, ids.missing)
        complete = find_complete_rows(table, [ids, visits], spec.read_options)
        times = np.asarray(visits.values)
        rows = complete.select(np.arange(table.height))
        rows = rows[np.lexsort((times[rows], ids.codes[rows]))]
        patient_codes = (np.cumsum(_mark_run_starts(ids.codes[rows])) - 1).astype(np.int32)
        outcome_columns = read_event_outcome(table, outcome)
        # Validate the coding on all patients, since those at risk may lack some of its levels.
        outcome_columns.encode_status()
        assert outcome_columns.times is not None
        status = np.where(outcome_columns.status.codes < 0, np.nan, outcome_columns.status.codes)
        status_rows = _find_outcome_rows(outcome_columns.status.column, status, rows, patient_codes)
        time_rows = _find_outcome_rows(
            outcome_columns.times.column, outcome_columns.times.values, rows, patient_codes
        )
        dates = (outcome.dates.entry, outcome.dates.exit) if outcome.dates else ()
        outcome_rows = {table.positions_by_name[name]: time_rows for name in (outcome.time, *dates)}
        follow_up_times = outcome_columns.times.values[time_rows]
        _check_same_unit(
            visits.column, rows, times[rows], follow_up_times[patient_codes], patient_codes
        )
        outcome_rows[table.positions_by_name[outcome.event]] = status_rows
        return cls(
            table,
            spec,
            rows,
            patient_codes,
            times[rows],
            outcome_rows,
            follow_up_times,
            complete.notices,
        )

    def select_at_landmark(self, landmark: float) -> FilteredTable:
        """Return one row for each patient at risk at `landmark`, with the latest known values.

        A patient whose follow-up is missing is kept, so that the missing-value rule applies.
        """
        is_at_risk = ~(self.follow_up_times <= landmark)
        is_known = is_at_risk[self.patient_codes] & (self.times <= landmark)
        if not is_known.any():
            raise InputError(
                f"Nobody who is at risk at the landmark of {format_exact(landmark)} had a visit by "
                f"then. The first visit is at {format_number(self.times.min(), 4)}, and the "
                f"longest follow-up is {format_number(np.nanmax(self.follow_up_times), 4)}. Is "
                "--landmark in the same unit?"
            )
        is_first_visit = _mark_run_starts(self.patient_codes[is_known])
        kept_patients = self.patient_codes[is_known][is_first_visit]
        history = _VisitHistory(
            self.table.take(self.rows[is_known]),
            np.cumsum(is_first_visit) - 1,
            self.times[is_known],
        )
        reads_all_columns = any(input_spec.includes_all_columns for input_spec in self.spec.inputs)
        latest_rows = {
            position: self.rows[is_known][history.find_latest_rows(column)]
            for position, column in history.table.columns.items()
            if position not in self.outcome_rows and (column.schema or reads_all_columns)
        }
        latest_rows |= {
            position: rows[kept_patients] for position, rows in self.outcome_rows.items()
        }
        last_visits = self.rows[is_known][np.append(is_first_visit[1:], True)]
        table = _subtract_landmark(self.table.take(last_visits, latest_rows), self.spec, landmark)
        table, notices = _add_trend_columns(table, history, self.spec, landmark)
        counts = LandmarkCounts(
            time=landmark,
            used_count=kept_patients.size,
            visit_count=history.times.size,
            not_at_risk_count=int(np.count_nonzero(~is_at_risk)),
            no_visit_count=int(np.count_nonzero(is_at_risk)) - kept_patients.size,
        )
        return FilteredTable(table, (counts,), (*self.notices, *notices))


@dataclass(frozen=True, eq=False)
class _VisitHistory:
    """The sorted visits, up to a landmark, of the patients who are at risk."""

    table: SourceTable
    patient_codes: Int64Array
    times: FloatArray

    def find_latest_rows(self, column: SourceColumn) -> Int64Array:
        """Return each patient's last row with a value in `column`, or any row if none has one."""
        cells = read_text(column) if is_text_column(column) else column.cells
        is_known = (
            (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_not_null().to_numpy()
        )
        self._check_no_conflicts(column, cells, np.flatnonzero(is_known))
        return _find_last_known(is_known, self.patient_codes)

    def _check_no_conflicts(self, column: SourceColumn, cells: pl.Series, rows: Int64Array) -> None:
        is_same_visit = (np.diff(self.patient_codes[rows]) == 0) & (np.diff(self.times[rows]) == 0)
        before, after = rows[:-1][is_same_visit], rows[1:][is_same_visit]
        if before.size and (is_different := cells.gather(before) != cells.gather(after)).any():
            first_cell, second_cell = (
                column.format_cell(int(indices[find_first_true(is_different)]))
                for indices in (before, after)
            )
            raise InputError(
                f"{column.title} holds {first_cell} and {second_cell}, for the same patient and "
                "visit, so the latest is unknown. Keep one of them, or give the visits different "
                "times."
            )

    def compute_trend(self, name: str, kind: str) -> tuple[FloatArray, int]:
        """Return each patient's change or slope, and how many have one value and so trend 0."""
        numbers = read_numbers(self.table, name)
        check_magnitude(numbers)
        check_numeric_codes(numbers)
        values = numbers.values
        trend, is_known = np.full(self.patient_codes[-1] + 1, np.nan), ~np.isnan(values)
        if not is_known.any():
            return trend, 0
        values, times, is_first = (
            values[is_known],
            self.times[is_known],
            _mark_run_starts(self.patient_codes[is_known]),
        )
        groups, is_last = np.cumsum(is_first) - 1, np.append(is_first[1:], True)
        has_one_visit = times[is_first] == times[is_last]
        values = values - values[is_first][groups]
        if kind == "change":
            estimates = values[is_last].round(_ROUNDING_DECIMALS)
        else:
            times = times - (np.bincount(groups, times) / np.bincount(groups))[groups]
            sum_of_squares = np.where(has_one_visit, np.inf, np.bincount(groups, times * times))
            estimates = np.bincount(groups, times * values) / sum_of_squares
        trend[self.patient_codes[is_known][is_first]] = estimates + 0.0
        return trend, int(np.count_nonzero(has_one_visit))


def _get_follow_up_columns(spec: CohortSpec) -> FollowUpColumns:
    assert isinstance(spec.outcome, FollowUpColumns)
    return spec.outcome


def _mark_run_starts(codes: Int32Array | Int64Array) -> BoolArray:
    return np.append(True, codes[1:] != codes[:-1])


def _find_last_known(is_known: BoolArray, patient_codes: Int32Array | Int64Array) -> Int64Array:
    starts = np.flatnonzero(_mark_run_starts(patient_codes))
    return np.maximum(starts, np.maximum.reduceat(np.arange(is_known.size) * is_known, starts))


def _read_visit_times(table: SourceTable, spec: CohortSpec) -> Variable:
    assert spec.visit is not None
    column, outcome = table[spec.visit], _get_follow_up_columns(spec)
    if column is table[outcome.time]:
        raise InputError(f"{column.title} is given for both --time and --visit. Name two columns.")
    is_date = get_schema(column).type == "date"
    if outcome.dates is not None and is_date:
        entry = read_exact_dates(table[outcome.dates.entry])
        times = compute_elapsed_time(entry, read_exact_dates(column), outcome.dates.unit)
        return Variable(column, times, np.isnan(times) if np.isnan(times).any() else None)
    if is_date:
        raise InputError(
            f"{column.title} holds dates, so follow-up must be given by dates too. Pass --entry "
            "and --exit, or give each visit's time since the start, in the unit of --time."
        )
    numbers = read_numbers(table, spec.visit)
    return Variable(column, numbers.values, numbers.missing)


def _find_outcome_rows(
    column: SourceColumn, values: FloatArray, rows: Int64Array, patient_codes: Int32Array
) -> Int64Array:
    """Return a row that holds each patient's value, which may be missing on that patient's other
    rows.
    """
    patient_values, is_known = values[rows], ~np.isnan(values[rows])
    last_rows = _find_last_known(is_known, patient_codes)
    if (differs := is_known & (patient_values != patient_values[last_rows][patient_codes])).any():
        index = find_first_true(differs)
        raise InputError(
            f"{column.title} holds {column.format_cell(int(rows[index]))} but "
            f"{column.format_cell(int(rows[last_rows[patient_codes[index]]]))}, for the same "
            "patient. Give each of a patient's visits the same final outcome."
        )
    return rows[last_rows]


def _check_same_unit(
    column: SourceColumn,
    rows: Int64Array,
    times: FloatArray,
    follow_up_times: FloatArray,
    patient_codes: Int32Array,
) -> None:
    """Raise if most repeat visits come after the end of follow-up, as with different units."""
    late_visits = np.flatnonzero(times > follow_up_times)
    if late_visits.size > 2 and 2 * late_visits.size > np.count_nonzero(
        ~_mark_run_starts(patient_codes) | (times > follow_up_times)
    ):
        visit = late_visits[rows[late_visits].argmin()]
        raise InputError(
            f"{column.title} holds {column.format_cell(int(rows[visit]))}, a visit after that "
            f"patient's follow-up ended at {format_number(follow_up_times[visit], 6)}, as most "
            "repeat visits are. Give visits and follow-up in the same unit, counted from the "
            "same start."
        )


def _check_ids_are_filled(column: SourceColumn, missing: BoolArray | None) -> None:
    """Raise if each id is on one row only, as happens when merged cells are saved as text."""
    if missing is None or missing.all():
        return
    codes = read_identifiers(column).codes[~missing]
    if codes.max() + 1 == codes.size:
        raise InputError(
            f"{describe_missing(column, missing)}, and no id is on more than one row. If each is "
            "written only on the patient's first visit, copy it down to the other visits."
        )


def _subtract_landmark(table: SourceTable, spec: CohortSpec, landmark: float) -> SourceTable:
    name = _get_follow_up_columns(spec).time
    remaining_times = (read_numbers(table, name).values - landmark).round(_ROUNDING_DECIMALS)
    column = replace(
        table[name], cells=pl.Series(remaining_times), letter=None, numbers=remaining_times
    )
    return replace(table, columns={**table.columns, table.positions_by_name[name]: column})


def _add_trend_columns(
    table: SourceTable, history: _VisitHistory, spec: CohortSpec, landmark: float
) -> tuple[SourceTable, list[CohortNotice]]:
    single_visit_counts: dict[str, int] = {}
    for name, trend in spec.trends.items():
        if name not in table and name not in spec.term_inputs:
            if trend[0] not in table:
                raise ColumnSelection((trend[0],)).build_not_found_error([table.header], table.name)
            values, single_visit_counts[name] = history.compute_trend(*trend)
            table = table.add_column(build_number_column(table, name, values))
    if not any(single_visit_counts.values()):
        return table, []
    return table, [SingleMeasurements(landmark, single_visit_counts)]
