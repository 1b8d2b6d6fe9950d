"""Rejects tables whose rows are not patients: stacked imputed data sets, and time intervals."""

import re

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.identifiers import read_identifiers
from prognoval.cohort.columns.labels import read_labels
from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.columns.outcomes import read_entry_times
from prognoval.cohort.parsed_outcomes import read_event_outcome
from prognoval.cohort.spec import MAX_IMPUTATIONS, CohortSpec
from prognoval.cohort.variables import format_as_input
from prognoval.core.arrays import BoolArray, FloatArray, Int32Array
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_argument, quote_text
from prognoval.io.table import SourceColumn, SourceTable

# As mice, Stata, SAS and SPSS name the column, and as people do.
_IMPUTATION_NAME = re.compile(
    r"[._]*(?:imp|imputation|imputed|mi_m|mj)[._ ]*(?:id|no|nr|num|number|set)?", re.IGNORECASE
)
_SET_NAME = re.compile(r"m|mi|(?:mi|data)?[._ ]?set|dataset|copy|rep|replicate", re.IGNORECASE)
_START_NAME = re.compile(
    r"(?:t|time|day|interval)?[._ ]?(?:start|begin|from)[._ ]?(?:time|day)?|_?t0|time[01]",
    re.IGNORECASE,
)
_STOP_NAME = re.compile(r".*stop.*|_t|time2", re.IGNORECASE)
_MIN_PATIENTS_AS_EVIDENCE = 8
_MIN_ROWS_AS_EVIDENCE = 20
_RESHAPE_HINT = (
    "Give each row the patient's final time and status, then keep one row for each patient, or "
    "pass --id, --visit and --landmark."
)


def is_layout_column(name: str) -> bool:
    """Return whether a column of this name could reveal one of the refused layouts."""
    return any(
        pattern.fullmatch(name.strip()) for pattern in (_IMPUTATION_NAME, _SET_NAME, _START_NAME)
    )


def check_not_stacked(table: SourceTable, spec: CohortSpec) -> None:
    """Raise if `table` holds several imputed data sets that --imputation does not name."""
    if spec.imputation is not None:
        return
    for column in table.columns.values():
        name = column.name.strip()
        is_named = _IMPUTATION_NAME.fullmatch(name)
        if (
            not (is_named or _SET_NAME.fullmatch(name))
            or (count := _count_stacked_sets(column)) < 2
        ):
            continue
        if is_named or _have_identical_outcomes(column, table[spec.outcome_columns[-1]]):
            hint = (
                f"Pass --imputation {format_argument(name)} to pool them."
                if spec.can_pool_imputations
                else f"This command cannot pool them (--imputation is for validate). Pass the "
                f"original data{' with --missing impute' if spec.can_impute else ''}, or select "
                f"one set with --where '`{name}` == 1'."
            )
            raise InputError(
                f"{column.title} numbers {count} stacked imputed data sets, so each patient has "
                f"several rows. {hint}"
            )


def _count_stacked_sets(column: SourceColumn) -> int:
    """Return the number of sets, or 0 unless they are numbered consecutively and equally large."""
    try:
        labels = read_labels(column, MAX_IMPUTATIONS)
    except InputError:
        return 0
    numbers = [level.key for level in labels.levels if level.key != 0]
    sizes = {
        np.count_nonzero(labels.get_level_mask(level)) for level in labels.levels if level.key != 0
    }
    is_numbered = numbers == list(range(1, len(numbers) + 1)) and len(sizes) == 1
    # With 0 and 1 alone, a column such as `imputed` is more likely a flag.
    return len(labels.levels) if is_numbered and len(numbers) > 1 and sizes != {1} else 0


def _have_identical_outcomes(set_column: SourceColumn, status_column: SourceColumn) -> bool:
    frame = pl.DataFrame({"set": set_column.cells, "status": status_column.cells})
    outcomes = frame.group_by("set", maintain_order=True).agg("status")["status"]
    return len(outcomes[0]) >= _MIN_ROWS_AS_EVIDENCE and outcomes.n_unique() == 1


def check_not_start_stop(table: SourceTable, spec: CohortSpec) -> None:
    """Raise if the rows are (start, stop] intervals, whose stop is not a length of follow-up."""
    outcome = spec.outcome
    if not isinstance(outcome, FollowUpColumns) or outcome.dates or spec.landmarks:
        return
    start_positions = [
        position
        for position, column in table.columns.items()
        if _START_NAME.fullmatch(column.name.strip())
    ]
    id_column = spec.get_id_column(table)
    subtracted = {
        table.positions_by_name.get(name) for name in spec.term_inputs.get(outcome.time, ())
    }
    if not outcome.entry and (
        not (start_positions or id_column) or not subtracted.isdisjoint(start_positions)
    ):
        return
    stop, stops = table[outcome.time], read_numbers(table, outcome.time).values
    ids = None if id_column is None or spec.imputation else read_identifiers(id_column).codes
    if outcome.entry:
        _check_one_interval_each(
            table[outcome.entry], read_entry_times(table, outcome.entry).values, stops, ids
        )
        return
    for position in start_positions:
        start = table.columns[position]
        try:
            values = read_numbers(table.add_column(start), start.name).values
        except InputError:
            continue  # Such as dates.
        if start is not stop and _are_intervals(values, stops, ids, stop):
            length = f"{format_as_input(stop)} - {format_as_input(start)}"
            entry_hint = (
                ""
                if _has_continued_intervals(values, stops, ids)
                else "If each patient has one row, and came under observation at its start, pass "
                f"--delayed-entry {format_argument(start.name)}. Otherwise: "
            )
            raise InputError(
                f"Columns {quote_text(start.name)} and {quote_text(stop.name)} give each row an "
                "interval of time (the start-stop or counting-process layout), but --time counts "
                f"every row from 0. {entry_hint}{_RESHAPE_HINT} If each row is a new prediction, "
                f"made at the start of its interval, pass --time {quote_text(length)}."
            )
    if ids is not None and ids.max() + 1 < ids.size:
        is_event = read_event_outcome(table, outcome).encode_status().status > 0
        if _are_events_on_last_rows(ids, stops, is_event):
            raise InputError(
                f"{stop.title} rises over each patient's rows, and only the last row has the "
                f"event (the start-stop or counting-process layout), but --time counts every "
                f"row from 0. {_RESHAPE_HINT}"
            )


def _are_intervals(
    starts: FloatArray, stops: FloatArray, ids: Int32Array | None, stop: SourceColumn
) -> bool:
    if not (starts > 0).any() or (starts > stops).any():
        return False
    is_named = bool(_STOP_NAME.fullmatch(stop.name.strip()))
    return is_named or _has_continued_intervals(starts, stops, ids)


def _check_one_interval_each(
    entry: SourceColumn, starts: FloatArray, stops: FloatArray, ids: Int32Array | None
) -> None:
    has_evidence = ids is not None or np.count_nonzero(starts > 0) >= _MIN_PATIENTS_AS_EVIDENCE
    is_repeated = ids is None or ids.max() + 1 < ids.size
    if has_evidence and is_repeated and _has_continued_intervals(starts, stops, ids):
        raise InputError(
            f"{entry.title} starts most late rows where the previous row ends (the start-stop or "
            "counting-process layout), but --delayed-entry needs one row for each patient, with "
            "the prediction made at time 0. Keep each patient's first start and predictions, with "
            "the final time and status."
        )


def _has_continued_intervals(starts: FloatArray, stops: FloatArray, ids: Int32Array | None) -> bool:
    """Return whether most of the rows that start late begin where the previous row ends."""
    is_late = starts > 0
    order = np.arange(starts.size) if ids is None else np.lexsort((stops, ids))
    continues = (starts[order][1:] == stops[order][:-1]) & is_late[order][1:]
    return bool(2 * np.count_nonzero(continues) > np.count_nonzero(is_late))


def _are_events_on_last_rows(ids: Int32Array, times: FloatArray, is_event: BoolArray) -> bool:
    order = np.lexsort((times, ids))
    ids, times, is_event = ids[order], times[order], is_event[order]
    has_next = np.append(ids[1:] == ids[:-1], False)
    is_last_of_several = np.append(False, has_next[:-1]) & ~has_next
    if (is_event & has_next).any() or (has_next[:-1] & (times[1:] == times[:-1])).any():
        return False
    return bool(np.count_nonzero(is_event & is_last_of_several) >= _MIN_PATIENTS_AS_EVIDENCE)
