"""Weights estimated from the cohort: for another prevalence, and for dependent censoring."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array
from prognoval.kernels.follow_up import CENSORED
from prognoval.samples.ranked_sample import check_both_outcomes
from prognoval.samples.sampling import EstimatedWeights
from prognoval.samples.time_grid import EventTimeGrid
from prognoval.stats.cox import CoxModel
from prognoval.stats.newton import NewtonFit, compute_linear_predictor


@dataclass(frozen=True, eq=False)
class PrevalenceReweighting:
    """Weights the rows so that the cases have the proportion `prevalence` of the total weight."""

    is_case: BoolArray
    prevalence: float

    def __call__(self, unweighted_counts: FloatArray, counts: FloatArray) -> EstimatedWeights:
        class_index = self.is_case.astype(np.intp)
        class_totals = np.bincount(class_index, counts, 2)
        check_both_outcomes(class_totals[1], class_totals[0])

        def compute_weight_influence(log_weight_gradient: FloatArray) -> FloatArray:
            return (
                -counts
                * (np.bincount(class_index, log_weight_gradient, 2) / class_totals)[class_index]
            )

        factors = np.array([1 - self.prevalence, self.prevalence]) / class_totals
        return EstimatedWeights(factors[class_index], compute_weight_influence)


@dataclass(frozen=True, eq=False)
class CensoringReweighting:
    """Weights each patient whose outcome is known by 1/G(T-), from a Cox model of censoring."""

    design: FloatArray
    time_grid: EventTimeGrid
    time_index: Int32Array

    def __call__(self, unweighted_counts: FloatArray, counts: FloatArray) -> EstimatedWeights:
        is_censored = self.time_grid.status == CENSORED
        centred = self.design - self.design.mean(axis=1, keepdims=True)
        model = CoxModel.from_time_index(centred, self.time_index, is_censored, unweighted_counts)
        censoring_fit = _CensoringFit(model, model.fit(counts), counts)
        is_observed = ~is_censored[self.time_index]
        return EstimatedWeights(
            is_observed * np.exp(censoring_fit.cumulative_hazard),
            censoring_fit.compute_weight_influence,
        )


@dataclass(frozen=True, eq=False)
class _CensoringFit:
    model: CoxModel
    fit: NewtonFit
    counts: FloatArray

    @cached_property
    def _hazard(self) -> FloatArray:
        return np.exp(compute_linear_predictor(self.model.design, self.fit.coefficients))

    def _sum_later_exits(self, values: FloatArray, *, include_ties: bool) -> FloatArray:
        """Return, at each censoring time, the sum of `values` over the rows that exit after it."""
        last_time = (self.model.slot + include_ties) >> 1
        return np.cumsum(np.bincount(last_time, values, self.model.event_time_count + 1)[::-1])[
            ::-1
        ][1:]

    @cached_property
    def _risk_sets(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """At each censoring time: the number censored, and the total hazard before and after it."""
        weighted_hazard = self.counts * self._hazard
        before, after = (
            self._sum_later_exits(weighted_hazard, include_ties=include_ties)
            for include_ties in (True, False)
        )
        censored = np.bincount(self.model.slot, self.counts, 2 * self.model.event_time_count + 1)[
            1::2
        ]
        # A time with no later exit, or with no censored row in this replicate, changes no weight.
        is_usable = (censored > 0) & (after > 0) & (before > after)
        return censored * is_usable, np.where(is_usable, before, 2), np.where(is_usable, after, 1)

    @cached_property
    def cumulative_hazard(self) -> FloatArray:
        """Each row's cumulative hazard of censoring.

        Tied censorings leave the risk set evenly. If no predictor has an effect, G is therefore the
        reverse Kaplan-Meier curve, whatever the number of ties.
        """
        censored, before, after = self._risk_sets
        steps = censored * np.log1p((before - after) / after) / (before - after)
        baseline: FloatArray = np.append(0, np.cumsum(steps))[self.model.slot >> 1]
        return self._hazard * baseline

    @cached_property
    def _step_derivatives(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each hazard step's derivatives in the censored count, their hazard and the rest's."""
        censored, before, after = self._risk_sets
        exit_hazard = before - after
        count_derivative = np.log1p(exit_hazard / after) / exit_hazard
        exit_derivative = censored * (1 / before - count_derivative) / exit_hazard
        return count_derivative * (censored > 0), exit_derivative, -censored / (before * after)

    @cached_property
    def _coefficient_influences(self) -> FloatArray:
        return self.model.compute_influences(self.fit, self.counts)

    def compute_weight_influence(self, log_weight_gradient: FloatArray) -> FloatArray:
        """Return each row's influence through the weights, from cached fixed terms."""
        count_derivative, exit_derivative, survivor_derivative = self._step_derivatives
        step_gradient = self._sum_later_exits(
            log_weight_gradient * self._hazard, include_ties=False
        )
        # These arrays are indexed by slot. The odd slots are the censoring times.
        hazard_gradient = np.append(0, np.cumsum(step_gradient * survivor_derivative)).repeat(2)[
            :-1
        ]
        hazard_gradient[1::2] += step_gradient * exit_derivative
        count_gradient = np.zeros(hazard_gradient.size)
        count_gradient[1::2] = step_gradient * count_derivative

        hazard_influence = self.counts * self._hazard * hazard_gradient.take(self.model.slot)
        gradient = self.model.design @ (
            log_weight_gradient * self.cumulative_hazard + hazard_influence
        )
        count_influence = (
            count_gradient.take(self.model.slot) + gradient @ self._coefficient_influences
        )
        total: FloatArray = hazard_influence + self.counts * count_influence
        return total
