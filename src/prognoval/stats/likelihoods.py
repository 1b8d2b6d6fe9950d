"""The likelihood of the outcomes of some training rows, for any design matrix."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
lazy from scipy.special import expit

from prognoval.core.arrays import BoolArray, FloatArray, Int8Array, Int32Array, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.stats.class_likelihoods import ClassLikelihood
from prognoval.stats.cox import CoxModel, assign_entry_slots
from prognoval.stats.fine_gray import FineGrayModel, GroupCensoring, estimate_censoring
from prognoval.stats.linear import LinearLikelihood
from prognoval.stats.logistic import LogisticModel
from prognoval.stats.newton import (
    InformationFactors,
    NewtonFit,
    Objective,
    compute_linear_predictor,
)
from prognoval.stats.training_design import TrainingDesign
from prognoval.stats.training_rows import TrainingRows, compute_row_counts

NO_OFFSET = np.empty(0)


@dataclass(frozen=True, eq=False)
class BinaryLikelihood(TrainingRows):
    """The binomial likelihood of logistic regression."""

    def __post_init__(self) -> None:
        if not (self.event_count and self.counts @ ~self.is_case):
            raise NotEstimableError("the training rows all have the same outcome")

    @property
    def bic_sample_size(self) -> float:
        return self.patient_count

    def compute_start(self, offset: FloatArray) -> FloatArray:
        """Return the starting value of the intercept, given `offset`."""
        mean_offset = offset @ self.counts / self.patient_count if offset.size else 0.0
        return np.array(
            [math.log(self.event_count / (self.patient_count - self.event_count)) - mean_offset]
        )

    def make_objective(self, design: FloatArray, offset: FloatArray) -> Objective:
        return LogisticModel(design, self.is_case, offset).make_objective(self.counts)

    def compute_log_likelihood(self, linear_predictor: FloatArray) -> float:
        return self.make_objective(self.empty_design, linear_predictor)(np.zeros(1))[0]

    def compute_quadratic_expansion(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> tuple[FloatArray, InformationFactors]:
        """Return each row's weighted residual, and the information factors given an intercept."""
        risk = expit(linear_predictor)
        weights = self.counts * risk * (1 - risk)
        centring = (design @ weights)[:, None], np.array([-1 / weights.sum()])
        return self.counts * (self.is_case - risk), ((design, weights), centring)

    def differentiate_information(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> FloatArray:
        """Return the derivative of the information's trace in each row's linear predictor."""
        risk = expit(linear_predictor)
        slopes = self.counts * risk * (1 - risk) * (1 - 2 * risk)
        gradient: FloatArray = slopes * np.square(design).sum(axis=0)
        return gradient

    def compute_covariance(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        if self.training_design is None:
            return fit.covariance
        linear_predictor = compute_linear_predictor(
            design, fit.coefficients[1:], fit.coefficients[0]
        )
        residuals = self.is_case - expit(
            linear_predictor + offset if offset.size else linear_predictor
        )
        scores = np.vstack([residuals, design * residuals])
        return self.training_design.compute_covariance(fit.covariance @ scores, fit.covariance)


@dataclass(frozen=True, eq=False)
class HazardLikelihood(TrainingRows):
    """The partial likelihood of Cox or Fine-Gray regression. Its rows are in order of time."""

    time: FloatArray
    status: Int8Array
    slot: Int32Array
    event_times: FloatArray
    is_subdistribution: bool
    censoring_group: Int32Array | None = field(default=None, kw_only=True)
    """Each row's group for the censoring weights of Fine-Gray regression."""
    entry: FloatArray | None = field(default=None, kw_only=True)
    """The time after which each row is at risk. None without delayed entry."""

    def __post_init__(self) -> None:
        if not self.event_count:
            raise NotEstimableError("the training rows have no events")

    @property
    def intercept_count(self) -> int:
        return 0

    @property
    def bic_sample_size(self) -> float:
        return self.event_count

    def compute_start(self, offset: FloatArray) -> FloatArray:
        return np.empty(0)

    def make_objective(self, design: FloatArray, offset: FloatArray) -> Objective:
        return self._make_model(design, offset).make_objective(self.counts)

    def compute_log_likelihood(self, linear_predictor: FloatArray) -> float:
        return self._make_model(self.empty_design, linear_predictor).compute_offset_log_likelihood(
            self.counts
        )

    def compute_quadratic_expansion(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> tuple[FloatArray, InformationFactors]:
        factors = self._make_model(design, linear_predictor).compute_information_factors(
            self.counts
        )
        return self.counts * self.is_case - factors[0][1], factors

    def compute_covariance(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        if self.training_design:
            model_covariance = None if self.is_subdistribution else fit.covariance
            return self.training_design.compute_covariance(
                self.compute_influences(design, offset, fit), model_covariance
            )
        if self.is_subdistribution:
            influences = self.compute_influences(design, offset, fit)
            return (influences * self.counts) @ influences.T
        return fit.covariance

    def compute_influences(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        """Return the derivative of each coefficient in each row's count."""
        return self._make_model(design, offset).compute_influences(fit, self.counts)

    def differentiate_information(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> FloatArray:
        """Return the derivative of the information's trace in each row's linear predictor."""
        return self._make_model(design, linear_predictor).differentiate_information(self.counts)

    def take(self, members: Int64Array) -> HazardLikelihood:
        """Return the partial likelihood of the rows at the ascending indices `members`."""
        time, is_case, design = self.time[members], self.is_case[members], self.training_design
        if design:
            draw_counts = design.unweighted_counts
            design = design.take(members, None if draw_counts is None else draw_counts[members])
        return HazardLikelihood(
            self.rows[members],
            self.counts[members],
            is_case,
            time,
            self.status[members],
            *_assign_slots(time, is_case),
            self.is_subdistribution,
            training_design=design,
            censoring_group=None if self.censoring_group is None else self.censoring_group[members],
            entry=None if self.entry is None else self.entry[members],
        )

    def compute_cumulative_hazard(self, linear_predictor: FloatArray) -> FloatArray:
        """Return the cumulative baseline hazard at each event time, for `linear_predictor`."""
        return (
            self._make_model(self.empty_design, linear_predictor)
            .compute_hazard_increments(self.counts)
            .cumsum()
        )

    def compute_row_cumulative_hazard(self, linear_predictor: FloatArray) -> FloatArray:
        """Return the baseline hazard that each row accumulates while it is at risk."""
        steps = np.append(0.0, self.compute_cumulative_hazard(linear_predictor))
        at_exit: FloatArray = steps[(self.slot + 1) // 2]
        return at_exit if self.entry is None else at_exit - steps[self._entry_slot // 2]

    @cached_property
    def _entry_slot(self) -> Int32Array:
        return assign_entry_slots(self.entry, self.event_times)

    @cached_property
    def _censoring(self) -> tuple[GroupCensoring, ...]:
        return estimate_censoring(
            self.time, self.status, self.counts, self.event_times, self.censoring_group, self.entry
        )

    @cached_property
    def _tie_counts(self) -> FloatArray | None:
        return self.training_design.tie_counts if self.training_design else None

    def _make_model(self, design: FloatArray, offset: FloatArray) -> CoxModel:
        arguments = (design, self.slot, self.event_times.size, self._tie_counts, offset)
        return (
            FineGrayModel(*arguments, entry_slot=self._entry_slot, censoring=self._censoring)
            if self.is_subdistribution
            else CoxModel(*arguments, entry_slot=self._entry_slot)
        )


def _assign_slots(time: FloatArray, is_case: BoolArray) -> tuple[Int32Array, FloatArray]:
    """Return `CoxModel.slot` and the event times, for rows in order of time with events first."""
    is_new_event_time = is_case.copy()
    is_new_event_time[1:] &= time[1:] != time[:-1]
    return 2 * is_new_event_time.cumsum(dtype=np.int32) - is_case, time.compress(is_new_event_time)


type Likelihood = BinaryLikelihood | HazardLikelihood | ClassLikelihood | LinearLikelihood


@dataclass(frozen=True, eq=False)
class RegressionFamily:
    """A kind of regression with the cohort's outcomes, which gives a likelihood for any counts."""

    outcome: EventOutcome
    kind: Literal["logistic", "cox", "fine_gray"]
    cause: int = 1
    """The status that is the event. For Cox, any other ends follow-up."""
    training_design: TrainingDesign | None = None

    @cached_property
    def _time_order(self) -> tuple[Int64Array, FloatArray]:
        """The rows in order of time, with events first among ties, and their times."""
        time = self.outcome.follow_up_time
        order = np.lexsort((self.outcome.status != self.cause, time))
        return order, time[order]

    def make_likelihood(self, counts: FloatArray) -> Likelihood:
        """Return the likelihood of the rows whose count is above 0."""
        if self.kind == "logistic":
            rows = np.flatnonzero(counts > 0)
            counts, training_design = compute_row_counts(self.training_design, rows, counts)
            is_case = self.outcome.status.take(rows) == 1
            return BinaryLikelihood(rows, counts, is_case, training_design=training_design)
        order, times = self._time_order
        counted_indices = np.flatnonzero(counts.take(order) > 0)
        rows, time = order.take(counted_indices), times.take(counted_indices)
        status = self.outcome.status.take(rows)
        is_case = status == self.cause
        survival_fields = (time, status, *_assign_slots(time, is_case), self.kind == "fine_gray")
        counts, training_design = compute_row_counts(self.training_design, rows, counts)
        group, entry = self.outcome.censoring_group, self.outcome.entry
        return HazardLikelihood(
            rows,
            counts,
            is_case,
            *survival_fields,
            training_design=training_design,
            censoring_group=None if group is None else group.take(rows),
            entry=None if entry is None else entry.take(rows),
        )
