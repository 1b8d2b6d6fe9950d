"""The normal likelihood of weighted linear regression."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.stats.multinomial import add_ones
from prognoval.stats.newton import (
    Derivatives,
    InformationFactors,
    NewtonFit,
    Objective,
    compute_linear_predictor,
    compute_weighted_gram,
)
from prognoval.stats.training_rows import TrainingRows

_MIN_RELATIVE_VARIANCE = 1e-20
"""The residual variance over the outcome's, below which a fit is exact and rounding remains."""
_LOG_2_PI = math.log(2 * math.pi)


@dataclass(frozen=True, eq=False)
class LinearLikelihood(TrainingRows):
    """The normal likelihood, with the residual variance profiled out unless it is fixed."""

    values: FloatArray
    fixed_variance: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not np.ptp(self.values[self.counts > 0]):
            raise NotEstimableError("the training rows all have the same outcome")

    @property
    def bic_sample_size(self) -> float:
        return self.patient_count

    @cached_property
    def _mean(self) -> float:
        return float(self.values @ self.counts) / self.patient_count

    @cached_property
    def outcome_scale(self) -> float:
        """The standard deviation of the outcome."""
        squares = float(np.square(self.values - self._mean) @ self.counts)
        return math.sqrt(self.fixed_variance or squares / self.patient_count)

    def prepare_for_penalty(self) -> Self:
        return replace(self, fixed_variance=self.outcome_scale**2)

    def compute_start(self, offset: FloatArray) -> FloatArray:
        mean_offset = offset @ self.counts / self.patient_count if offset.size else 0.0
        return np.array([self._mean - mean_offset])

    def make_objective(self, design: FloatArray, offset: FloatArray) -> Objective:
        terms, target = add_ones(design), self.values - offset if offset.size else self.values
        gram = compute_weighted_gram(terms, self.counts)

        def evaluate(coefficients: FloatArray) -> Derivatives:
            residuals = target - compute_linear_predictor(terms, coefficients)
            log_likelihood, variance = self._evaluate_residuals(residuals)
            return log_likelihood, terms @ (residuals * self.counts) / variance, gram / variance

        return evaluate

    def compute_log_likelihood(self, linear_predictor: FloatArray) -> float:
        return self._evaluate_residuals(self.values - linear_predictor)[0]

    def estimate_residual_sd(self, linear_predictor: FloatArray, parameter_count: int) -> float:
        """Return the residual standard deviation of a fit with `parameter_count` coefficients."""
        squares = float(np.square(self.values - linear_predictor) @ self.counts)
        return math.sqrt(squares / max(self.patient_count - parameter_count, 1))

    def fix_variance(self, linear_predictor: FloatArray) -> Self:
        """Return the likelihood with its variance fixed at that about `linear_predictor`."""
        variance = self._evaluate_residuals(self.values - linear_predictor)[1]
        return replace(self, fixed_variance=variance)

    def compute_row_log_likelihoods(
        self, linear_predictor: FloatArray, rows: Int64Array
    ) -> FloatArray:
        """Return the log likelihood of each of `rows` at the fixed variance, up to a constant."""
        return -np.square((self.values[rows] - linear_predictor) / self.outcome_scale) / 2

    def compute_quadratic_expansion(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> tuple[FloatArray, InformationFactors]:
        residuals = self.values - linear_predictor
        weights = self.counts / self._evaluate_residuals(residuals)[1]
        centring = (design @ weights)[:, None], np.array([-1 / weights.sum()])
        return residuals * weights, ((design, weights), centring)

    def compute_covariance(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        """Return the covariance with the unbiased residual variance, as R's `lm` does."""
        residual_df = max(self.patient_count - fit.coefficients.size, 1)
        covariance: FloatArray = fit.covariance * (self.patient_count / residual_df)
        if self.training_design is None:
            return covariance
        terms, target = add_ones(design), self.values - offset if offset.size else self.values
        residuals = target - compute_linear_predictor(terms, fit.coefficients)
        scores = terms * (residuals / self._evaluate_residuals(residuals)[1])
        return self.training_design.compute_covariance(fit.covariance @ scores, covariance)

    def compute_residual_scale(self, log_likelihood: float) -> float:
        """Return the residual standard deviation of a fit with `log_likelihood`."""
        return math.exp(-log_likelihood / self.patient_count - (1 + _LOG_2_PI) / 2)

    def find_separating_ranges(self, design: FloatArray) -> FloatArray:
        return np.zeros(len(design))

    def stratify_units(self, unit: Int64Array) -> Int64Array | None:
        return np.zeros(unit.max() + 1, np.int64) if unit.max() >= 2 else None

    def _evaluate_residuals(self, residuals: FloatArray) -> tuple[float, float]:
        """Return the log likelihood of `residuals`, and the variance that it assumes."""
        mean_square = float(np.square(residuals) @ self.counts) / self.patient_count
        mean_square = max(mean_square, _MIN_RELATIVE_VARIANCE * self.outcome_scale**2)
        variance = self.fixed_variance or mean_square
        deviance = _LOG_2_PI + math.log(variance) + mean_square / variance
        return -self.patient_count * deviance / 2, variance
