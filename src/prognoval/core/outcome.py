"""The outcomes of a cohort. Behaviour that depends on the kind of outcome is defined here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int8Array, Int32Array, Int64Array
from prognoval.core.summaries import OutcomeCoding

MAX_CLASSES = 20

_UNSPECIFIED_CODING = OutcomeCoding("")
_CONTINUOUS_STRATUM_COUNT = 4


class OutcomeKind(StrEnum):
    """The statistical type of an outcome."""

    BINARY = "binary"
    SURVIVAL = "survival"
    COMPETING_RISKS = "competing_risks"
    MULTINOMIAL = "multinomial"
    ORDINAL = "ordinal"
    CONTINUOUS = "continuous"


TIME_TO_EVENT_KINDS = frozenset({OutcomeKind.SURVIVAL, OutcomeKind.COMPETING_RISKS})
EVENT_KINDS = TIME_TO_EVENT_KINDS | {OutcomeKind.BINARY}
CLASS_KINDS = frozenset({OutcomeKind.MULTINOMIAL, OutcomeKind.ORDINAL})


def compute_entry_index(entry: FloatArray, times: FloatArray) -> Int32Array:
    """Return the index of the first of the sorted `times` at which each row has entered.

    A row is at risk only after its `entry`, unless that is 0.
    """
    index = np.zeros(entry.size, np.int32)
    late_rows = np.flatnonzero(entry)
    index[late_rows] = times.searchsorted(entry.take(late_rows), side="right")
    return index


class Outcome(Protocol):
    """What resampling, imputation and model building require of any kind of outcome."""

    @property
    def kind(self) -> OutcomeKind: ...

    @property
    def description(self) -> str:
        """How the outcome was read from the data, such as `status = Dead`."""

    @property
    def row_count(self) -> int: ...

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The arrays that together determine each row's outcome. The first defines its strata."""

    @property
    def is_case(self) -> BoolArray:
        """Whether each row has the event that carries the information, if the kind has one."""

    @property
    def limiting_sample_size(self) -> int:
        """The count that limits how many parameters can be estimated (Harrell, 2015)."""

    def take(self, rows: Int64Array) -> Self:
        """Return the outcomes of `rows`, in that order."""

    def compute_strata(self, horizons: Sequence[float | None]) -> Int64Array:
        """Return each row's stratum for stratified folds, in an analysis at `horizons`."""

    def compute_imputation_terms(self, counts: FloatArray) -> FloatArray:
        """Return the terms that represent the outcome in an imputation model, one in each row."""


@dataclass(frozen=True, eq=False)
class EventOutcome:
    """A binary, survival or competing-risks `Outcome`."""

    status: Int8Array
    """0 for no event or censored, 1 for the event of interest, 2 for a competing event."""
    time: FloatArray | None = None
    """Finite and not negative. Branch on `kind`, and read the times from `follow_up_time`."""
    coding: OutcomeCoding = _UNSPECIFIED_CODING
    censoring_group: Int32Array | None = None
    """The groups within which a Fine-Gray fit estimates censoring. None makes one group."""
    entry: FloatArray | None = None
    """A row is at risk at u if `entry` < u <= `time`, or from the start if `entry` is 0."""

    @cached_property
    def kind(self) -> OutcomeKind:
        """The kind of these rows. Rows without a competing event are survival data."""
        if self.time is None:
            return OutcomeKind.BINARY
        return OutcomeKind.COMPETING_RISKS if (self.status == 2).any() else OutcomeKind.SURVIVAL

    @property
    def is_binary(self) -> bool:
        return self.kind is OutcomeKind.BINARY

    @property
    def is_time_to_event(self) -> bool:
        return self.kind in TIME_TO_EVENT_KINDS

    @property
    def follow_up_time(self) -> FloatArray:
        """The time of each row's event or censoring. Raises TypeError for a binary outcome."""
        if self.time is None:
            raise TypeError("a binary outcome has no follow-up time")
        return self.time

    @property
    def description(self) -> str:
        return self.coding.description

    @property
    def row_count(self) -> int:
        return self.status.size

    @property
    def is_case(self) -> BoolArray:
        """Whether each row had the event of interest, at any time."""
        is_case: BoolArray = self.status == 1
        return is_case

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(array for array in (self.status, self.time, self.entry) if array is not None)

    @property
    def limiting_sample_size(self) -> int:
        """The number of events or, for a binary outcome, of non-events if they are fewer."""
        event_count = int(np.count_nonzero(self.is_case))
        return min(event_count, self.row_count - event_count) if self.is_binary else event_count

    def take(self, rows: Int64Array) -> Self:
        time = self.follow_up_time[rows] if self.is_time_to_event else None
        group = None if self.censoring_group is None else self.censoring_group[rows]
        entry = None if self.entry is None else self.entry[rows]
        return replace(
            self, status=self.status[rows], time=time, censoring_group=group, entry=entry
        )

    def compute_strata(self, horizons: Sequence[float | None]) -> Int64Array:
        """Return a code for each row's status and the number of `horizons` that it outlived."""
        strata = self.status.astype(np.int64)
        if self.is_binary:
            return strata
        passed_counts = np.searchsorted([time for time in horizons if time], self.follow_up_time)
        return strata * (len(horizons) + 1) + passed_counts

    def compute_imputation_terms(self, counts: FloatArray) -> FloatArray:
        """Return each cause's indicator and Nelson-Aalen hazard (White and Royston, 2009).

        With delayed entry the hazard accumulates from the row's entry.
        """
        causes = (1, 2) if 2 in self.status else (1,)
        events = np.array([self.status == cause for cause in causes], float)
        if self.is_binary:
            return events
        times, time_index = np.unique(self.follow_up_time, return_inverse=True)
        at_risk = np.cumsum(np.bincount(time_index, counts)[::-1])[::-1]
        entry_index = np.zeros(1, np.int32)
        if self.entry is not None:
            entry_index = compute_entry_index(self.entry, times)
            entered = np.cumsum(np.bincount(entry_index, counts, times.size))[: times.size]
            at_risk = at_risk - (entered[-1] - entered)
        at_risk = np.maximum(at_risk, np.finfo(float).tiny)
        steps = [np.bincount(time_index, counts * is_event) / at_risk for is_event in events]
        hazards = np.cumulative_sum(steps, axis=1, include_initial=True)
        return np.vstack([events, hazards[:, time_index + 1] - hazards[:, entry_index]])


@dataclass(frozen=True, eq=False)
class ClassOutcome:
    """A multinomial or ordinal `Outcome`.

    Its predictions are a matrix with a row for each patient and a column for each of `classes`.
    """

    codes: Int8Array
    """Each row's index into `classes`."""
    classes: tuple[str, ...]
    """The labels, from the lowest class or the reference class. A class may have no rows."""
    is_ordered: bool
    coding: OutcomeCoding = _UNSPECIFIED_CODING
    predicted_indices: frozendict[str, int] = field(default_factory=frozendict)
    """The index into `classes` of each name in `ClassColumns.predicted_classes`."""

    @property
    def kind(self) -> OutcomeKind:
        return OutcomeKind.ORDINAL if self.is_ordered else OutcomeKind.MULTINOMIAL

    @property
    def description(self) -> str:
        return self.coding.description

    @property
    def row_count(self) -> int:
        return self.codes.size

    @property
    def class_count(self) -> int:
        return len(self.classes)

    @cached_property
    def class_sizes(self) -> Int64Array:
        """The number of rows in each class."""
        return np.bincount(self.codes, minlength=self.class_count)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (self.codes,)

    @property
    def is_case(self) -> BoolArray:
        """Whether each row is outside the largest class."""
        is_case: BoolArray = self.codes != self.class_sizes.argmax()
        return is_case

    @property
    def limiting_sample_size(self) -> int:
        """n - sum(n_k^3) / n^2 if the classes are ordered, and else the smallest class's size."""
        sizes = self.class_sizes[self.class_sizes > 0].astype(np.float64)
        if self.is_ordered:
            return round(self.row_count - float((sizes**3).sum()) / self.row_count**2)
        return int(sizes.min()) if sizes.size > 1 else 0

    def take(self, rows: Int64Array) -> Self:
        return replace(self, codes=self.codes[rows])

    def compute_strata(self, horizons: Sequence[float | None]) -> Int64Array:
        """Return each row's class."""
        return self.codes.astype(np.int64)

    def compute_imputation_terms(self, counts: FloatArray) -> FloatArray:
        """Return an indicator of each class that occurs, except the first."""
        indicators: BoolArray = self.codes == np.flatnonzero(self.class_sizes)[1:, None]
        return indicators.astype(np.float64)


@dataclass(frozen=True, eq=False)
class ContinuousOutcome:
    """An `Outcome` that is a measurement. Its predictions are on the same scale."""

    values: FloatArray
    coding: OutcomeCoding = _UNSPECIFIED_CODING

    @property
    def kind(self) -> OutcomeKind:
        return OutcomeKind.CONTINUOUS

    @property
    def description(self) -> str:
        return self.coding.description

    @property
    def row_count(self) -> int:
        return self.values.size

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return (self.values,)

    @property
    def is_case(self) -> BoolArray:
        """True for every row, since each carries information."""
        return np.ones(self.row_count, np.bool_)

    @property
    def limiting_sample_size(self) -> int:
        return self.row_count

    def take(self, rows: Int64Array) -> Self:
        return replace(self, values=self.values[rows])

    def compute_strata(self, horizons: Sequence[float | None]) -> Int64Array:
        """Return the quartile group of each row's value."""
        levels = np.arange(1, _CONTINUOUS_STRATUM_COUNT) / _CONTINUOUS_STRATUM_COUNT
        return np.searchsorted(np.quantile(self.values, levels), self.values).astype(np.int64)

    def compute_imputation_terms(self, counts: FloatArray) -> FloatArray:
        """Return the values."""
        return self.values[None]
