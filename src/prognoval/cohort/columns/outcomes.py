"""Determines which labels of an outcome column mean the event, a competing event and no event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.labels import LabelColumn, TooManyLabelsError, read_labels
from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.missing_codes import (
    check_label_codes,
    check_numeric_codes,
    format_code_option,
)
from prognoval.cohort.columns.numbers import NumericColumn, check_magnitude, read_numbers
from prognoval.core.arrays import Int8Array
from prognoval.core.column_specs import BinaryColumns, FollowUpColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import (
    format_argument,
    format_exact,
    format_truncated_list,
    quote_text,
)
from prognoval.core.notices import CohortNotice, NobodyCensored
from prognoval.core.option_types import ClassLabel
from prognoval.core.summaries import OutcomeCoding
from prognoval.io import limits
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import DateCellError, build_type_error

# Relative to the horizon: single precision, and 365 days against a year of 365.25.
_ROUNDING_TOLERANCE = 1e-6
_CALENDAR_TOLERANCE = 1.5e-3
_MIN_CLOSURE_ROWS = 5


@dataclass(frozen=True, eq=False)
class CodedStatus:
    """The status code of each row, with a summary of how the labels were interpreted."""

    status: Int8Array
    summary: OutcomeCoding
    notices: tuple[CohortNotice, ...] = ()


def read_status(
    column: SourceColumn, declared_labels: Sequence[object] = (), has_type_option: bool = False
) -> LabelColumn:
    """Parse an outcome `column` as labels. `declared_labels` are never suspected of meaning
    missing. With `has_type_option`, the error for too many values offers --outcome-type.
    """
    try:
        labels = read_labels(column, limits.MAX_LABELS)
    except TooManyLabelsError:
        raise InputError(
            f"{column.title} holds more than {limits.MAX_LABELS} different values, so it cannot "
            "say who had the event. Name a column of codes, such as 0 and 1, or define the event "
            f"with a term such as {quote_text(f'{column.name.strip()} > 10')}."
            + " If it is a measurement to predict, pass --outcome-type continuous."
            * has_type_option
        ) from None
    check_label_codes(labels, declared_labels)
    return labels


def read_times(table: SourceTable, name: str) -> NumericColumn:
    """Parse column `name` as follow-up times. Raises `InputError` for an invalid time."""
    if table[name].cells.dtype == pl.Boolean:
        raise build_type_error(table[name], "follow-up times")
    times = read_numbers(table, name)
    if times.has_percent_signs:
        times.column.reject_cells(~np.isnan(times.values), "which is a percentage and not a time.")
    if times.minimum < 0:
        code = format_exact(times.values[(times.values < 0).argmax()])
        times.column.reject_cells(
            times.values < 0,
            f"but a follow-up time cannot be negative. Correct it, or pass "
            f"{format_code_option('--na', times.column, code)} if it is a code for unknown.",
        )
    check_magnitude(times)
    check_numeric_codes(times, allowed=(8, 9))
    return times


def read_entry_times(table: SourceTable, name: str) -> NumericColumn:
    """Parse column `name` as times of delayed entry. Raises `InputError` for an invalid time."""
    try:
        return read_times(table, name)
    except DateCellError:
        # The usual hint, --entry and --exit, would move time 0 to the date of entry.
        raise InputError(
            f"{table[name].title} holds dates, but --delayed-entry takes the time from the moment "
            "of prediction to entry, as a number in the unit of --time."
        ) from None


def round_to_horizons(
    times: NumericColumn, horizons: Sequence[float], get_status: Callable[[], Int8Array]
) -> NumericColumn:
    """Return `times` with those that differ from a horizon only by rounding set equal to it.

    That includes follow-up that was closed for many patients on an anniversary, such as after 1,826
    days, which is just short of 5 years of 365.25 days.
    """
    values = times.values
    for horizon in horizons:
        start, end = horizon * (1 - _CALENDAR_TOLERANCE), horizon * (1 + _ROUNDING_TOLERANCE)
        near_indices = np.flatnonzero((values >= start) & (values <= end) & (values != horizon))
        is_rounded = values[near_indices] >= horizon * (1 - _ROUNDING_TOLERANCE)
        if near_indices.size >= _MIN_CLOSURE_ROWS and 5 * near_indices.size >= np.count_nonzero(
            values >= start
        ):
            is_rounded |= get_status()[near_indices] == 0
        if is_rounded.any():
            values = values.copy()
            values[near_indices[is_rounded]] = horizon
    return replace(times, values=values)


def encode_binary_outcome(labels: LabelColumn, outcome_spec: BinaryColumns) -> CodedStatus:
    """Return status 1 for the event and 0 otherwise. Raises `InputError` if that is ambiguous."""
    if len(labels.levels) > 2:
        raise _make_non_binary_error(labels, outcome_spec.has_type_option)
    if outcome_spec.positive is not None:
        event: Level | None = labels.require_level(outcome_spec.positive, "--positive")
    elif booleans := labels.infer_booleans():
        event = _find_boolean_level(True, booleans)
    else:
        raise InputError(
            f"{labels.description}, so it is unclear which is the event. Pass the value that means "
            f"the event: {_format_choices('--positive', labels)}."
        )
    return CodedStatus(_build_status_codes(labels, event, []), _summarize_coding(labels, event, []))


def encode_event_status(labels: LabelColumn, outcome_spec: FollowUpColumns) -> CodedStatus:
    """Return status 0 for censoring, 1 for the event and 2 for a competing event.

    Raises `InputError` if `outcome_spec` and the labels leave the coding ambiguous.
    """
    _check_integer_codes(labels)
    cause = (
        None if outcome_spec.cause is None else labels.require_level(outcome_spec.cause, "--cause")
    )
    censored = _find_censored_level(labels, outcome_spec.censored, cause)
    events = [level for level in labels.levels if level != censored]
    if cause is None:
        if len(events) > 1:
            raise _make_ambiguous_cause_error(labels, events)
        cause = events[0] if events else None
    elif cause == censored:
        raise InputError(
            f"{labels.description}, and {cause.quoted_text} cannot mean both the event and "
            "censoring. Pass --cause and --censored with different values."
        )
    competing = [level for level in events if level != cause]
    clauses = []
    if competing:
        clauses.append(f"competing: {', '.join(level.display_text for level in competing)}")
    clauses.append(f"censored: {censored.display_text if censored else 'none'}")
    notices: tuple[CohortNotice, ...] = ()
    if cause and competing and censored is None and outcome_spec.censored is None:
        notices += (_build_no_censoring_notice(labels, cause, competing),)
    return CodedStatus(
        _build_status_codes(labels, cause, competing),
        _summarize_coding(labels, cause, clauses, bool(competing)),
        notices,
    )


def _find_censored_level(
    labels: LabelColumn, declared_label: ClassLabel | None, cause: Level | None
) -> Level | None:
    """Return the level that means censoring, or None if no patient is censored."""
    is_numeric = all(level.is_number for level in labels.levels)
    booleans = labels.infer_booleans()
    if declared_label is not None:
        # Naming the usual code is no mistake in a cohort that happens to have no censoring.
        if Level.from_value(declared_label).key == 0 and (
            booleans or (is_numeric and Level.from_value(declared_label).is_number)
        ):
            return labels.find_level(declared_label, "--censored")
        return labels.require_level(declared_label, "--censored")
    if booleans:
        return _find_boolean_level(False, booleans)
    if is_numeric and cause is not None:
        return next((level for level in labels.levels if level.key == 0), None)
    raise _make_ambiguous_coding_error(labels, is_numeric)


def _find_boolean_level(value: bool, booleans: dict[Level, bool]) -> Level | None:
    return next((level for level in booleans if booleans[level] == value), None)


def _build_status_codes(
    labels: LabelColumn, event: Level | None, competing: list[Level]
) -> Int8Array:
    if event is None:
        return np.zeros(len(labels.codes), np.int8)
    status = labels.get_level_mask(event).view(np.int8)
    for level in competing:
        status += labels.get_level_mask(level).view(np.int8) * np.int8(2)
    return status


def _summarize_coding(
    labels: LabelColumn, event: Level | None, clauses: list[str], has_competing_events: bool = False
) -> OutcomeCoding:
    name = labels.column.name.strip()
    event_text = f"{name} = {event.display_text}" if event else f"{name}: no events"
    description = "; ".join([event_text, *clauses])
    return OutcomeCoding(description, "" if name == "event" else event_text, has_competing_events)


def _check_integer_codes(labels: LabelColumn) -> None:
    for level in labels.levels:
        if isinstance(level.key, float) and not level.key.is_integer():
            raise InputError(
                f"{labels.column.title} holds {labels.cite_level(level)}, but event codes must be "
                "integers or labels. Correct it, and check that --time and --event are not swapped."
            )


def _make_ambiguous_coding_error(labels: LabelColumn, is_numeric: bool) -> InputError:
    keys = [level.key for level in labels.levels]
    if keys == [1, 2]:
        hint = (
            "Pass --censored 1 if 1 means censored and 2 the event, as in R. Pass --cause 1 or "
            "--cause 2 if they are two causes and nobody is censored."
        )
    elif keys == [0, 1, 2]:
        hint = (
            "Pass --cause 1 if 0 means censored, 1 the event and 2 a competing event, or "
            "--cause 2 if 2 is the event and 1 competes. Add --censored if 0 is not censoring."
        )
    elif len(keys) <= 2:
        hint = f"Pass the value that means no event: {_format_choices('--censored', labels)}."
    else:
        zero_clause = " if that is not 0" if is_numeric and 0 in keys else ""
        hint = (
            f"Pass --cause with the event of interest, and --censored with the value that means "
            f"no event{zero_clause}. All others then count as competing events, so correct any "
            f"that are mistakes: the rarest is {labels.cite_level(labels.find_rarest_level())}."
        )
    return InputError(f"{labels.description}, so it is unclear which is the event. {hint}")


def _format_choices(option: str, labels: LabelColumn) -> str:
    """Return `option` with each level, since suggesting one could invert the user's meaning."""
    return " or ".join(
        f"{option} {format_argument(level.value_label or level.text)}" for level in labels.levels
    )


def _make_non_binary_error(labels: LabelColumn, has_type_option: bool) -> InputError:
    name, first_level, rarest = (
        labels.column.name.strip(),
        labels.levels[0],
        labels.find_rarest_level(),
    )
    term_name = name if name.isidentifier() else f"`{name}`"
    term = (
        f"{term_name} > {first_level.text}" if first_level.is_number else f"{term_name} == 'VALUE'"
    )
    type_hint = ""
    if has_type_option:
        is_numeric = all(level.is_number for level in labels.levels)
        type_hint = (
            "To predict every value, pass --outcome-type multinomial for unordered classes"
            f"{',' if is_numeric else ' or'} --outcome-type ordinal for ordered classes"
            f"{' or --outcome-type continuous for a measurement' if is_numeric else ''}. "
        )
    return InputError(
        f"{labels.description}, but a binary --outcome needs two values. {type_hint}"
        "Define a single event with a term, "
        f"such as --outcome {quote_text(term)}. The rarest is {labels.cite_level(rarest)}: if "
        f"that means unknown, pass {format_code_option('--na', labels.column, rarest.text)}."
    )


def _make_ambiguous_cause_error(labels: LabelColumn, events: list[Level]) -> InputError:
    return InputError(
        f"{labels.description}, which leaves "
        f"{format_truncated_list([level.quoted_text for level in events])} as kinds of event. "
        f"Name the one of interest, such as --cause {format_argument(events[0].text)}. The others "
        "then count as competing events."
    )


def _build_no_censoring_notice(
    labels: LabelColumn, cause: Level, competing: list[Level]
) -> CohortNotice:
    return NobodyCensored(
        labels.column.name.strip(),
        tuple(level.quoted_text for level in labels.levels),
        cause.quoted_text,
        tuple(level.quoted_text for level in competing),
        competing[0].text,
    )
