"""The distinct (time, status) pairs of a cohort up to a horizon, each of which is called a cell."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int8Array, Int32Array
from prognoval.core.outcome import EventOutcome, OutcomeKind
from prognoval.kernels.follow_up import CASE, CENSORED, COMPETING, EVENT_FREE, assign_cells

_UNOBSERVED_TIME = math.ulp(0.0)
"""A row that enters at or after the horizon enters and is censored then, so is never at risk."""


@dataclass(frozen=True, eq=False)
class EventTimeGrid:
    """The cells in order of time. A binary outcome has two: the cases, and the event-free."""

    status: Int8Array
    time: FloatArray
    is_time_to_event: bool
    horizon: float | None
    has_delayed_entry: bool = False

    @cached_property
    def is_case(self) -> BoolArray:
        is_case: BoolArray = self.status == CASE
        return is_case

    @cached_property
    def case_indicator(self) -> FloatArray:
        """1 for a cell of cases, and otherwise 0."""
        return self.is_case.astype(np.float64)

    @cached_property
    def has_censoring(self) -> bool:
        """Whether any follow-up is unobserved, after censoring or before a delayed entry."""
        return self.has_delayed_entry or bool((self.status == CENSORED).any())

    @cached_property
    def has_competing_events(self) -> bool:
        return bool((self.status == COMPETING).any())

    @property
    def outcome_kind(self) -> OutcomeKind:
        """The kind of the outcome up to the horizon, which ignores later competing events."""
        if not self.is_time_to_event:
            return OutcomeKind.BINARY
        return OutcomeKind.COMPETING_RISKS if self.has_competing_events else OutcomeKind.SURVIVAL

    @property
    def has_endpoint(self) -> bool:
        """Whether cases and controls are defined: the outcome is binary or has a horizon."""
        return not self.is_time_to_event or self.horizon is not None

    def truncate(self, horizon: float) -> EventTimeGrid:
        """Return the cells up to `horizon`, followed by one cell for all other patients."""
        cell_count = np.searchsorted(self.time[:-1], horizon, side="right")
        if (
            cell_count
            and self.time[cell_count - 1] == horizon
            and self.status[cell_count - 1] == CENSORED
        ):
            cell_count -= 1
        return _append_event_free_cell(
            self.status[:cell_count], self.time[:cell_count], horizon, self.has_delayed_entry
        )

    def replace_unobserved_entries(self, entry: FloatArray) -> FloatArray:
        """Return `entry` as `build_time_grid` takes it, for rows that enter too late to count."""
        return np.where(entry < (self.horizon or math.inf), entry, _UNOBSERVED_TIME)


def build_time_grid(
    outcome: EventOutcome, horizon: float | None
) -> tuple[EventTimeGrid, Int32Array]:
    """Return the time grid of `outcome` up to `horizon`, and each row's index into it."""
    if outcome.is_binary:
        status = np.array([CASE, EVENT_FREE], np.int8)
        return EventTimeGrid(status, np.zeros(2), False, None), (outcome.status != CASE).astype(
            np.int32
        )
    if outcome.entry is not None and horizon is not None:
        is_observed = outcome.entry < horizon
        exit_time = np.where(is_observed, outcome.follow_up_time, _UNOBSERVED_TIME)
        outcome = replace(outcome, status=outcome.status * is_observed, time=exit_time)
    if horizon is None:
        order = np.argsort(outcome.follow_up_time)
    else:
        is_event_at_horizon = (outcome.follow_up_time == horizon) & (outcome.status != CENSORED)
        exited_rows = np.flatnonzero((outcome.follow_up_time < horizon) | is_event_at_horizon)
        order = exited_rows.take(np.argsort(outcome.follow_up_time.take(exited_rows)))
    time_index = np.full(outcome.follow_up_time.size, np.iinfo(np.int32).max, np.int32)
    time, status = np.empty(order.size), np.empty(order.size, np.int8)
    sorted_outcomes = outcome.follow_up_time.take(order), outcome.status.take(order)
    cell_count = assign_cells(*sorted_outcomes, order, time_index, time, status)
    time_grid = _append_event_free_cell(
        status[:cell_count], time[:cell_count], horizon, outcome.entry is not None
    )
    return time_grid, np.minimum(time_index, cell_count, out=time_index)


def _append_event_free_cell(
    status: Int8Array, time: FloatArray, horizon: float | None, has_delayed_entry: bool
) -> EventTimeGrid:
    end = math.inf if horizon is None else horizon
    return EventTimeGrid(
        np.append(status, np.int8(EVENT_FREE)),
        np.append(time, end),
        True,
        horizon,
        has_delayed_entry,
    )
