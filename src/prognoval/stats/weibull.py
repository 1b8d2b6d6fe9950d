"""Weibull regression, with the cumulative hazard rate * t^shape * exp(linear predictor).

The rate and the shape are profiled out, as a Cox model's baseline is. The likelihood then has no
intercept, and its information is the inverse of the slopes' covariance in the full likelihood.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import override

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.stats.likelihoods import HazardLikelihood
from prognoval.stats.newton import (
    Derivatives,
    InformationFactors,
    NewtonFit,
    Objective,
    compute_linear_predictor,
    compute_weighted_gram,
)

_MAX_ITERATIONS = 60
_SHAPE_TOLERANCE = 1e-10
_NO_SHAPE_REASON = "the Weibull shape has no finite estimate, as when all events are at one time"


@dataclass(frozen=True, eq=False)
class WeibullProfile:
    """The maximum over the rate and the shape, at a fixed linear predictor."""

    log_rate: float
    shape: float
    log_likelihood: float
    cumulative_hazards: FloatArray
    """Each row's cumulative hazard over its time at risk."""
    log_time_deviations: FloatArray
    """Each row's hazard-weighted mean log time, minus the mean over all rows."""
    mean_log_time: float
    shape_information: float


@dataclass(frozen=True, eq=False)
class WeibullLikelihood(HazardLikelihood):
    """The profile likelihood of a Weibull proportional hazards model. Event times are above 0."""

    @cached_property
    def _log_times(self) -> FloatArray:
        return np.log(np.where(self.time > 0, self.time, 1.0))

    @cached_property
    def _log_durations(self) -> FloatArray | None:
        """log(time / entry), which is capped for an entry of 0. None without delayed entry."""
        if self.entry is None:
            return None
        return self._log_times - np.log(np.maximum(self.entry, np.finfo(float).tiny))

    def _integrate_hazard(self, shape: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the log of the integral of t^(shape - 1) over each row's time at risk, and its
        first two derivatives in `shape`.
        """
        log_integrals = shape * self._log_times - math.log(shape)
        means, variances = self._log_times - 1 / shape, np.full(self.time.size, shape**-2)
        if (durations := self._log_durations) is not None:
            proportions = -np.expm1(-shape * durations)
            shifts = durations * (1 - proportions) / proportions
            log_integrals, means = log_integrals + np.log(proportions), means + shifts
            variances -= shifts * durations / proportions
        return np.where(self.time > 0, log_integrals, -np.inf), means, variances

    @np.errstate(all="ignore")
    def fit_baseline(self, linear_predictor: FloatArray, shape: float = 1.0) -> WeibullProfile:
        """Maximize the likelihood at `linear_predictor`, by Newton's method from `shape`.

        Raises NotEstimableError if the shape diverges.
        """
        event_counts, event_count = self.counts * self.is_case, self.event_count
        event_log_time = float(event_counts @ self._log_times)
        for _ in range(_MAX_ITERATIONS):
            log_integrals, means, variances = self._integrate_hazard(shape)
            log_hazards = linear_predictor + log_integrals
            largest = float(log_hazards.max(where=self.counts > 0, initial=-np.inf))
            hazards = np.exp(np.minimum(log_hazards - largest, 0))
            scale = event_count / (self.counts @ hazards)
            expected_events = self.counts * (hazards := hazards * scale)
            mean = float(expected_events @ means) / event_count
            information = float(expected_events @ (variances + np.square(means - mean)))
            step = float(np.divide(event_log_time - event_count * mean, information))
            if not math.isfinite(step):
                break
            if abs(step) < _SHAPE_TOLERANCE * shape:
                log_scale = math.log(scale) - largest
                log_likelihood = float(event_counts @ linear_predictor)
                log_likelihood += event_count * (log_scale - 1) + (shape - 1) * event_log_time
                log_rate = log_scale - math.log(shape)
                return WeibullProfile(
                    log_rate, shape, log_likelihood, hazards, means - mean, mean, information
                )
            shape = min(max(shape + step, shape / 2), 2 * shape)
        raise NotEstimableError(_NO_SHAPE_REASON)

    def _expand_profile(
        self, design: FloatArray, profile: WeibullProfile
    ) -> tuple[FloatArray, InformationFactors]:
        expected_events = self.counts * profile.cumulative_hazards
        cross_information = np.column_stack(
            [design @ expected_events, design @ (expected_events * profile.log_time_deviations)]
        )
        weights = -1 / np.array([self.event_count, profile.shape_information])
        residuals = self.counts * self.is_case - expected_events
        return residuals, ((design, expected_events), (cross_information, weights))

    @override
    def make_objective(self, design: FloatArray, offset: FloatArray) -> Objective:
        shape = 1.0

        def evaluate(coefficients: FloatArray) -> Derivatives:
            nonlocal shape
            try:
                profile = self.fit_baseline(_add_offset(design, coefficients, offset), shape)
            except NotEstimableError:
                if not coefficients.any():
                    raise
                # A trial step went too far, and is then halved.
                return -math.inf, np.zeros(len(design)), np.eye(len(design))
            shape, (residuals, factors) = profile.shape, self._expand_profile(design, profile)
            information = np.add(*(compute_weighted_gram(*factor) for factor in factors))
            return profile.log_likelihood, design @ residuals, information

        return evaluate

    @override
    def compute_log_likelihood(self, linear_predictor: FloatArray) -> float:
        return self.fit_baseline(linear_predictor).log_likelihood

    @override
    def compute_quadratic_expansion(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> tuple[FloatArray, InformationFactors]:
        return self._expand_profile(design, self.fit_baseline(linear_predictor))

    @override
    def compute_influences(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        profile = self.fit_baseline(_add_offset(design, fit.coefficients, offset))
        _, (_, (cross_information, weights)) = self._expand_profile(design, profile)
        residuals = self.is_case - profile.cumulative_hazards
        shape_scores = self.is_case * (self._log_times - profile.mean_log_time)
        shape_scores -= profile.cumulative_hazards * profile.log_time_deviations
        scores = design * residuals + (cross_information * weights) @ [residuals, shape_scores]
        influences: FloatArray = fit.covariance @ scores
        return influences


def _add_offset(design: FloatArray, coefficients: FloatArray, offset: FloatArray) -> FloatArray:
    term_sum = compute_linear_predictor(design, coefficients)
    return term_sum + offset if offset.size else term_sum
