"""Fine and Gray's regression: a Cox model in which patients with a competing event stay at risk.

They stay with the weight G(t-)/G(s-), where s is their own time and G is the Kaplan-Meier curve
of censoring, within their group if there are censoring groups. As in Gray's own program, ties are
Breslow's. With delayed entry, Y(u)/S(u-) replaces G(u-) (Geskus, 2011).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prognoval.core.arrays import FloatArray, Int8Array, Int32Array, Int64Array
from prognoval.core.outcome import compute_entry_index
from prognoval.stats.cox import CoxModel, RiskSets
from prognoval.stats.life_table import LifeTable, divide_or_zero
from prognoval.stats.newton import NewtonFit


@dataclass(frozen=True, eq=False)
class GroupCensoring:
    """The censoring distribution of one group of counted rows, which are in order of time."""

    rows: Int64Array
    """The group's indices among the model's rows."""
    time: FloatArray
    status: Int8Array
    counts: FloatArray
    event_times: FloatArray
    """The event times of all groups together."""

    @cached_property
    def _life_table(self) -> tuple[FloatArray, Int64Array, FloatArray, FloatArray]:
        """The distinct times, each row's index into them, and the numbers at risk and censored."""
        times, time_index = np.unique(self.time, return_inverse=True)
        at_risk = np.bincount(time_index, self.counts)[::-1].cumsum()[::-1]
        return times, time_index, at_risk, np.bincount(time_index, self.counts * (self.status == 0))

    @cached_property
    def _survival_before(self) -> FloatArray:
        """G just before each distinct time, and then after the last."""
        _, _, at_risk, censored = self._life_table
        return np.append(1.0, np.cumprod(1 - censored / np.maximum(at_risk, 1e-300)))

    @cached_property
    def survival(self) -> FloatArray:
        """G just before each event time."""
        return self._survival_before.take(np.searchsorted(self.times, self.event_times))

    @cached_property
    def competing_weights(self) -> tuple[Int64Array, FloatArray]:
        """The model's rows with a competing event, and 1/G just before each, or 0 where G is."""
        is_competing = self.status == 2
        survival = self._survival_before.take(self._time_index[is_competing])
        return self.rows[is_competing], divide_or_zero(np.ones(1), survival)

    @cached_property
    def prior_competing_counts(self) -> Int64Array:
        """The number of rows with a competing event before each event time."""
        return np.searchsorted(self.time[self.status == 2], self.event_times)

    def compute_influence(self, slopes: FloatArray) -> FloatArray:
        """Return each row's influence on sums with these `slopes` in the censoring hazards."""
        _, time_index, at_risk, censored = self._life_table
        scaled_slopes = slopes / at_risk
        expected = np.cumsum(scaled_slopes * censored / at_risk, axis=1)
        effect: FloatArray = (self.status == 0) * scaled_slopes[:, time_index] - expected[
            :, time_index
        ]
        return effect

    @cached_property
    def times(self) -> FloatArray:
        return self._life_table[0]

    @cached_property
    def _time_index(self) -> NDArray[np.signedinteger]:
        return self._life_table[1]


@dataclass(frozen=True, eq=False)
class TruncatedGroupCensoring(GroupCensoring):
    """The probability of being under observation, up to a constant, in a group with late entry."""

    entry: FloatArray

    @cached_property
    def times(self) -> FloatArray:
        """Includes the event times of other groups, since patients may enter between its own."""
        return np.union1d(self.time, self.event_times)

    @cached_property
    def _time_index(self) -> Int32Array:
        return self.times.searchsorted(self.time).astype(np.int32)

    @cached_property
    def _risk_sets(self) -> LifeTable:
        entry_index = compute_entry_index(self.entry, self.times)
        return LifeTable(
            entry_index, self._time_index, self.status > 0, self.counts, self.times.size
        )

    @cached_property
    def _survival_before(self) -> FloatArray:
        return divide_or_zero(self._risk_sets.at_risk, self._risk_sets.survival[:-1])

    def compute_influence(self, slopes: FloatArray) -> FloatArray:
        gradients = np.diff(slopes, axis=1, append=0)
        return np.array(
            [self._risk_sets.compute_influence(-gradient, gradient) for gradient in gradients]
        )


def estimate_censoring(
    time: FloatArray,
    status: Int8Array,
    counts: FloatArray,
    event_times: FloatArray,
    group: Int32Array | None,
    entry: FloatArray | None = None,
) -> tuple[GroupCensoring, ...]:
    """Return the censoring of each `group` that has a competing event. None makes one group."""
    group = np.zeros(time.size, np.int32) if group is None else group
    members = (np.flatnonzero(group == code) for code in np.unique(group[status == 2]))

    def estimate_group(rows: Int64Array) -> GroupCensoring:
        fields = rows, time.take(rows), status.take(rows), counts.take(rows), event_times
        if entry is None:
            return GroupCensoring(*fields)
        return TruncatedGroupCensoring(*fields, entry.take(rows))

    return tuple(map(estimate_group, members))


@dataclass(frozen=True, eq=False, kw_only=True)
class FineGrayModel(CoxModel):
    """A proportional subdistribution hazards model on fixed rows."""

    censoring: tuple[GroupCensoring, ...]

    def compute_robust_covariance(self, fit: NewtonFit, counts: FloatArray) -> FloatArray:
        influences = self.compute_influences(fit, counts)
        return (influences * counts) @ influences.T

    def compute_influences(self, fit: NewtonFit, counts: FloatArray) -> FloatArray:
        """Return the influences of Fine and Gray (1999), with the term for estimating G."""
        risk_sets, events = self._compute_fitted_risk_sets(fit, counts)
        steps, means = risk_sets.efron[0], risk_sets.at_risk[1:] / risk_sets.at_risk[0]
        increments = np.vstack([steps, means * steps])
        exposure = self._sum_while_at_risk(increments)
        row_means = means[:, np.minimum(self.slot // 2, len(events) - 1)]
        scores = self._is_event * (self.design - row_means)
        scores -= risk_sets.hazard * (self.design * exposure[0] - exposure[1:])
        weighted_hazard = counts * risk_sets.hazard
        for group in self.censoring:
            competing_sums = self._accumulate_competing(group, weighted_hazard)
            competing_sums = competing_sums[
                :, np.searchsorted(group.time[group.status == 2], group.times)
            ]
            later_sums = _accumulate_backward(increments * group.survival)
            later_sums = later_sums[:, np.searchsorted(group.event_times, group.times)]
            scores[:, group.rows] += group.compute_influence(
                competing_sums[1:] * later_sums[0] - competing_sums[0] * later_sums[1:]
            )
        influences: FloatArray = fit.covariance @ scores
        return influences

    @cached_property
    def _next_event_index(self) -> Int32Array:
        """The index of the first event time after each row's own time."""
        return (self.slot + 1) // 2

    def _accumulate_competing(
        self, group: GroupCensoring, weighted_hazard: FloatArray
    ) -> FloatArray:
        """Accumulate `weighted_hazard` / G over competing events, alone and by each term."""
        rows, inverse = group.competing_weights
        reweighted = weighted_hazard.take(rows) * inverse
        return _accumulate_forward(
            np.vstack([reweighted, reweighted * self.design.take(rows, axis=1)])
        )

    def _sum_while_at_risk(self, increments: FloatArray) -> FloatArray:
        """Return each row's weighted sums of `increments`, whose columns are event times."""
        cumulative = _accumulate_forward(increments)
        exposure = cumulative.take(self._next_event_index, axis=1)
        if self.entry_slot.size:
            exposure -= cumulative.take(self.entry_slot // 2, axis=1)
        for group in self.censoring:
            rows, inverse = group.competing_weights
            later_sums = _accumulate_backward(increments * group.survival)
            exposure[:, rows] += inverse * later_sums.take(
                self._next_event_index.take(rows), axis=1
            )
        return exposure

    def _sum_risk_sets(
        self, counts: FloatArray, hazard: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        at_risk, tied = super()._sum_risk_sets(counts, hazard)
        weighted_hazard = counts * hazard
        for group in self.censoring:
            competing_sums = self._accumulate_competing(group, weighted_hazard).take(
                group.prior_competing_counts, axis=1
            )
            at_risk += group.survival * competing_sums
        return at_risk, np.zeros_like(tied)

    def _compute_expected_events(self, risk_sets: RiskSets, counts: FloatArray) -> FloatArray:
        expected: FloatArray = (
            counts * risk_sets.hazard * self._sum_while_at_risk(risk_sets.efron[:1])[0]
        )
        return expected


def _accumulate_forward(values: FloatArray) -> FloatArray:
    """Return the cumulative sums along each row, from 0 to the total."""
    return np.cumulative_sum(values, axis=1, include_initial=True)


def _accumulate_backward(values: FloatArray) -> FloatArray:
    return _accumulate_forward(values[:, ::-1])[:, ::-1]
