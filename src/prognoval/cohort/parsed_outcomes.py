"""The columns of each kind of outcome, parsed on every row of a table, missing values included."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from prognoval.cohort.columns.class_outcomes import encode_class_outcome, read_outcome_classes
from prognoval.cohort.columns.labels import LabelColumn
from prognoval.cohort.columns.missing_codes import check_numeric_codes
from prognoval.cohort.columns.numbers import NumericColumn, check_magnitude, read_numbers
from prognoval.cohort.columns.outcomes import (
    CodedStatus,
    encode_binary_outcome,
    encode_event_status,
    read_entry_times,
    read_status,
    read_times,
    round_to_horizons,
)
from prognoval.cohort.missing_patterns import (
    check_missing_by_class,
    check_missing_by_outcome,
    check_missing_follow_up,
    check_status_has_two_values,
)
from prognoval.cohort.variables import Variable, to_categorical_variable
from prognoval.core.column_specs import (
    BinaryColumns,
    ClassColumns,
    ContinuousColumns,
    FollowUpColumns,
    OutcomeColumns,
)
from prognoval.core.errors import InputError
from prognoval.core.inputs import CategoricalArray
from prognoval.core.notices import CohortNotice
from prognoval.core.outcome import ClassOutcome, ContinuousOutcome, EventOutcome, Outcome
from prognoval.core.summaries import OutcomeCoding
from prognoval.io.table import SourceTable, find_first_true

type RowIndex = np.ndarray | slice
"""A mask, indices or a slice of a table's rows."""


class ParsedOutcome(Protocol):
    """The parsed columns of an outcome of any kind."""

    @property
    def columns(self) -> tuple[LabelColumn | NumericColumn, ...]:
        """The columns, with the status, class or measurement last."""

    @property
    def comparison_variables(self) -> tuple[Variable, ...]:
        """The outcome as variables, on which incomplete patients are compared with the rest."""

    def encode(self, rows: RowIndex) -> tuple[Outcome, tuple[CohortNotice, ...]]:
        """Return the outcome of the complete `rows`. Raises `InputError` if it is ambiguous."""

    def check_missing_patterns(
        self, outcome_variables: Sequence[Variable], covariates: Sequence[Variable]
    ) -> None:
        """Raise for missing values that depend on the outcome so that no rule can handle them."""


@dataclass(frozen=True, eq=False)
class ParsedEventOutcome:
    """The `ParsedOutcome` of a binary or time-to-event outcome."""

    spec: BinaryColumns | FollowUpColumns
    status: LabelColumn
    times: NumericColumn | None
    entry: NumericColumn | None = None

    @property
    def columns(self) -> tuple[LabelColumn | NumericColumn, ...]:
        return *filter(None, (self.entry, self.times)), self.status

    @property
    def comparison_variables(self) -> tuple[Variable, ...]:
        codes = np.where(self.status.codes < 0, -1, self.encode_status().status).astype(np.int8)
        levels = ("no event", "event", "competing event")[: max(2, int(codes.max()) + 1)]
        status = Variable(
            replace(self.status.column, name="Outcome"), CategoricalArray(codes, levels), None
        )
        if not (times := self.times):
            return (status,)
        return status, Variable(replace(times.column, name="Follow-up"), times.values, None)

    def encode_status(self) -> CodedStatus:
        """Return each row's status code. Raises `InputError` if the coding is ambiguous."""
        if isinstance(self.spec, BinaryColumns):
            return encode_binary_outcome(self.status, self.spec)
        return encode_event_status(self.status, self.spec)

    def encode(self, rows: RowIndex) -> tuple[EventOutcome, tuple[CohortNotice, ...]]:
        coding = self.encode_status()
        time = self.times.values[rows] if self.times else None
        entry = self.entry.values[rows] if self.entry else None
        if entry is not None and not entry.any():
            entry = None
        return EventOutcome(coding.status[rows], time, coding.summary, entry=entry), coding.notices

    def check_missing_patterns(
        self, outcome_variables: Sequence[Variable], covariates: Sequence[Variable]
    ) -> None:
        status = self.status
        if not status.levels:
            return
        check_status_has_two_values(status.column, len(status.levels), status.missing)
        status_codes, is_known = self.encode_status().status, status.codes >= 0
        if self.times is not None:
            check_missing_follow_up(outcome_variables[-2], status_codes > 0, is_known)
        check_missing_by_outcome(
            (*outcome_variables[:-1], *covariates), status_codes == 1, is_known
        )


@dataclass(frozen=True, eq=False)
class ParsedClassOutcome:
    """The `ParsedOutcome` of a multinomial or ordinal outcome."""

    spec: ClassColumns
    labels: LabelColumn

    @property
    def columns(self) -> tuple[LabelColumn, ...]:
        return (self.labels,)

    @property
    def comparison_variables(self) -> tuple[Variable, ...]:
        values = to_categorical_variable(self.labels).values
        return (Variable(replace(self.labels.column, name="Outcome"), values, None),)

    def encode(self, rows: RowIndex) -> tuple[ClassOutcome, tuple[CohortNotice, ...]]:
        return encode_class_outcome(self.labels, self.spec, rows), ()

    def check_missing_patterns(
        self, outcome_variables: Sequence[Variable], covariates: Sequence[Variable]
    ) -> None:
        labels = self.labels
        masks = {
            f"of class {level.quoted_text}": labels.get_level_mask(level) for level in labels.levels
        }
        check_missing_by_class(covariates, masks)


@dataclass(frozen=True, eq=False)
class ParsedContinuousOutcome:
    """The `ParsedOutcome` of a continuous outcome."""

    numbers: NumericColumn

    @property
    def columns(self) -> tuple[NumericColumn, ...]:
        return (self.numbers,)

    @property
    def comparison_variables(self) -> tuple[Variable, ...]:
        return (Variable(replace(self.numbers.column, name="Outcome"), self.numbers.values, None),)

    def encode(self, rows: RowIndex) -> tuple[ContinuousOutcome, tuple[CohortNotice, ...]]:
        name = self.numbers.column.name.strip()
        coding = OutcomeCoding(f"{name} (continuous)", kind="continuous")
        return ContinuousOutcome(self.numbers.values[rows], coding), ()

    def check_missing_patterns(
        self, outcome_variables: Sequence[Variable], covariates: Sequence[Variable]
    ) -> None:
        check_missing_by_class(covariates, {})


def read_outcome(
    table: SourceTable, spec: OutcomeColumns, horizons: Sequence[float] = ()
) -> ParsedOutcome:
    """Parse the columns of `spec`. Times within rounding of `horizons` are set to them."""
    match spec:
        case ClassColumns():
            return ParsedClassOutcome(spec, read_outcome_classes(table[spec.outcome], spec))
        case ContinuousColumns():
            numbers = read_numbers(table, spec.outcome)
            check_magnitude(numbers)
            check_numeric_codes(numbers)
            return ParsedContinuousOutcome(numbers)
        case _:
            return read_event_outcome(table, spec, horizons)


def read_event_outcome(
    table: SourceTable, spec: BinaryColumns | FollowUpColumns, horizons: Sequence[float] = ()
) -> ParsedEventOutcome:
    """Parse a binary or time-to-event outcome, as `read_outcome` does."""
    if isinstance(spec, BinaryColumns):
        status = read_status(table[spec.outcome], [spec.positive], spec.has_type_option)
        return ParsedEventOutcome(spec, status, None)
    if table[spec.time] is table[spec.event]:
        raise InputError(
            f"{table[spec.time].title} is given for both --time and --event. Name two columns."
        )
    times = read_times(table, spec.time)
    status = read_status(table[spec.event], [spec.cause, spec.censored])
    if horizons:
        times = round_to_horizons(times, horizons, lambda: encode_event_status(status, spec).status)
    entry = None if spec.entry is None else _read_entry(table, spec.entry, times)
    return ParsedEventOutcome(spec, status, times, entry)


def _read_entry(table: SourceTable, name: str, times: NumericColumn) -> NumericColumn:
    entry = read_entry_times(table, name)
    is_too_late = (entry.values >= times.values) & (entry.values > 0)
    if is_too_late.any():
        entry.column.reject_cells(
            is_too_late,
            f"but --delayed-entry must be before the end of follow-up. {times.column.title} holds "
            f"{times.column.format_cell(find_first_true(is_too_late))}. Count both from the "
            "moment of prediction: if --time counts from entry, pass their sum as a term. A "
            "patient who left on entering was never at risk, and --where can leave them out.",
        )
    return entry
