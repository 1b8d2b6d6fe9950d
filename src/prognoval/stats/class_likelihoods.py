"""The likelihoods of multinomial logistic and proportional-odds regression.

Both have a linear predictor with a row for each class after the first. It is the log odds of that
class against the first, or of that class and any higher against the lower ones.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.special import expit

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.kernels.design_matrix import find_separating_columns
from prognoval.stats.logistic import LogisticModel
from prognoval.stats.multinomial import MultinomialModel, compute_softmax
from prognoval.stats.newton import (
    Derivatives,
    InformationFactors,
    NewtonFit,
    Objective,
    compute_linear_predictor,
)
from prognoval.stats.training_rows import TrainingRows

_NULL_DIRECTION_CURVATURE = 1e-7
"""Adding one number to a column's slopes in every class changes no probability. This relative
curvature in that direction makes the information invertible, and leaves the maximum unchanged."""


@dataclass(frozen=True, eq=False)
class _ClassLikelihood(TrainingRows):
    codes: Int64Array
    class_count: int

    def __post_init__(self) -> None:
        if not self.class_totals.all():
            raise NotEstimableError("a class of the outcome is absent from the training rows")

    @cached_property
    def class_totals(self) -> FloatArray:
        return np.asarray(np.bincount(self.codes, self.counts, self.class_count), float)

    @property
    def intercept_count(self) -> int:
        return self.class_count - 1

    @property
    def bic_sample_size(self) -> float:
        return self.patient_count

    def compute_predictor(
        self, design: FloatArray, slopes: FloatArray, intercepts: FloatArray
    ) -> FloatArray:
        slopes = self.to_model_slopes(slopes)
        return self.add_intercepts(compute_linear_predictor(design, slopes), intercepts)

    def add_intercepts(self, term_sum: FloatArray, intercepts: FloatArray) -> FloatArray:
        return term_sum + intercepts[:, None]

    def stratify_units(self, unit: Int64Array) -> Int64Array | None:
        """Return the rarest class of each `unit`, or None if a class has a single unit."""
        has_class = np.zeros((self.class_count, unit.max() + 1), np.bool_)
        has_class[self.codes, unit] = True
        unit_counts = has_class.sum(axis=1)
        if unit_counts.min() < 2:
            return None
        strata: Int64Array = has_class[np.argsort(unit_counts, kind="stable")].argmax(axis=0)
        return strata

    def _subtract_mean_offset(self, intercepts: FloatArray, offset: FloatArray) -> FloatArray:
        return intercepts - offset @ self.counts / self.patient_count if offset.size else intercepts

    def _find_ranges_without(self, design: FloatArray, masks: list[BoolArray]) -> FloatArray:
        """Return the range of each two-valued column with a value that has no row of some mask."""
        ranges = np.empty((len(masks), len(design)))
        for mask, mask_ranges in zip(masks, ranges, strict=True):
            find_separating_columns(design, mask, False, mask_ranges)
        largest: FloatArray = ranges.max(axis=0)
        return largest


@dataclass(frozen=True, eq=False)
class MultinomialLikelihood(_ClassLikelihood):
    """The likelihood of multinomial logistic regression."""

    is_symmetric: bool = field(default=False, kw_only=True)
    """Whether the first class has slopes too, so that a penalty does not depend on the order."""

    @property
    def slope_count(self) -> int:
        return self.class_count - (not self.is_symmetric)

    def prepare_for_penalty(self) -> Self:
        return replace(self, is_symmetric=self.class_count > 2)

    def to_model_slopes(self, slopes: FloatArray) -> FloatArray:
        return slopes[:, 1:] - slopes[:, :1] if self.is_symmetric else slopes

    def compute_start(self, offset: FloatArray) -> FloatArray:
        log_odds = np.log(self.class_totals[1:] / self.class_totals[0])
        return self._subtract_mean_offset(log_odds, offset)

    def make_objective(self, design: FloatArray, offset: FloatArray) -> Objective:
        objective = self._make_model(design, offset).make_objective(self.counts)
        if not self.is_symmetric:
            return objective
        first_slope, class_count = self.intercept_count, self.class_count
        contrasts = np.zeros(
            ((len(design) + 1) * first_slope, first_slope + len(design) * class_count)
        )
        contrasts[:first_slope, :first_slope] = np.eye(first_slope)
        contrasts[first_slope:, first_slope:] = np.kron(
            np.eye(len(design)), self.to_model_slopes(np.eye(class_count)).T
        )
        scales = _NULL_DIRECTION_CURVATURE * (np.square(design) @ self.counts)
        null_curvature = np.kron(np.diag(scales), np.ones((class_count, class_count)))

        def evaluate_symmetric(coefficients: FloatArray) -> Derivatives:
            log_likelihood, score, information = objective(contrasts @ coefficients)
            information = contrasts.T @ information @ contrasts
            information[first_slope:, first_slope:] += null_curvature
            return log_likelihood, score @ contrasts, information

        return evaluate_symmetric

    def compute_probabilities(self, linear_predictor: FloatArray) -> FloatArray:
        """Return a row of probabilities for each class."""
        return compute_softmax(linear_predictor)[0]

    def compute_row_log_likelihoods(
        self, linear_predictor: FloatArray, rows: Int64Array | slice = slice(None)
    ) -> FloatArray:
        """Return the unweighted log likelihood of each of `rows`, which have `linear_predictor`."""
        is_observed = self.codes[rows] == np.arange(1, self.class_count)[:, None]
        log_odds: FloatArray = (linear_predictor * is_observed).sum(axis=0)
        return log_odds + compute_softmax(linear_predictor)[1]

    def compute_log_likelihood(self, linear_predictor: FloatArray) -> float:
        return float(self.compute_row_log_likelihoods(linear_predictor) @ self.counts)

    def compute_row_derivatives(
        self, linear_predictor: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each row's unweighted score and information in its linear predictors."""
        risks = self.compute_probabilities(linear_predictor)[1:]
        residuals = (self.codes == np.arange(1, self.class_count)[:, None]) - risks
        return residuals, risks[:, None] * (np.eye(len(risks))[:, :, None] - risks)

    def compute_quadratic_expansion(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> tuple[FloatArray, InformationFactors]:
        """Return a column of weighted residuals for each slope, and the mean information.

        The factors are exact only for two classes. Tests use `compute_row_derivatives`.
        """
        risks = self.compute_probabilities(linear_predictor)[-self.slope_count :]
        is_observed = self.codes == np.arange(self.class_count)[-self.slope_count :, None]
        residuals = (self.counts * (is_observed - risks)).T
        weights = self.counts * (risks * (1 - risks)).mean(axis=0)
        centring = (design @ weights)[:, None], np.array([-1 / weights.sum()])
        return residuals if self.slope_count > 1 else residuals[:, 0], ((design, weights), centring)

    def compute_covariance(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        if self.training_design is None:
            return fit.covariance
        scores = self._make_model(design, offset).compute_scores(fit.coefficients)
        return self.training_design.compute_covariance(fit.covariance @ scores, fit.covariance)

    def find_separating_ranges(self, design: FloatArray) -> FloatArray:
        masks = [self.codes == code for code in range(self.class_count)]
        return self._find_ranges_without(design, masks)

    def _make_model(self, design: FloatArray, offset: FloatArray) -> MultinomialModel:
        return MultinomialModel(design, self.codes, self.class_count, np.atleast_2d(offset))


@dataclass(frozen=True, eq=False)
class OrdinalLikelihood(_ClassLikelihood):
    """The likelihood of proportional-odds regression. Its rows are in order of class.

    With u and v the log odds of reaching a patient's class and the next, that class has the
    probability expit(u) * expit(-v) * (1 - exp(v - u)). So the likelihood is that of one logistic
    regression for each two adjacent classes, times a factor that depends only on the intercepts.
    """

    def compute_start(self, offset: FloatArray) -> FloatArray:
        below = self.class_totals.cumsum()[:-1]
        above = self.class_totals[::-1].cumsum()[-2::-1]
        return self._subtract_mean_offset(np.log(above / below), offset)

    def make_objective(self, design: FloatArray, offset: FloatArray) -> Objective:
        first_slope, size = self.intercept_count, self.intercept_count + len(design)
        edges = self.codes.searchsorted(np.arange(self.class_count + 1))
        offsets = np.broadcast_to(offset, (first_slope, offset.shape[-1]))
        objectives = []
        for split in range(first_slope):
            rows = slice(edges[split], edges[split + 2])
            model = LogisticModel(
                design[:, rows].copy(), self.codes[rows] > split, offsets[split, rows].copy()
            )
            objectives.append(model.make_objective(self.counts[rows]))
        offset_gaps = -np.diff(offsets[:, 0]) if offset.size else 0.0
        differences, inner_totals = -np.diff(np.eye(first_slope), axis=0), self.class_totals[1:-1]

        def evaluate(coefficients: FloatArray) -> Derivatives:
            score, information = np.zeros(size), np.zeros((size, size))
            gaps = differences @ coefficients[:first_slope] + offset_gaps
            if not (gaps > 0).all():
                return -math.inf, score, information
            gap_terms, gap_scores, gap_information = _differentiate_gaps(gaps)
            log_likelihood = float(inner_totals @ gap_terms)
            score[:first_slope] = (inner_totals * gap_scores) @ differences
            information[:first_slope, :first_slope] = (
                differences.T * (inner_totals * gap_information) @ differences
            )
            split_coefficients = coefficients[first_slope - 1 :].copy()
            for split, objective in enumerate(objectives):
                split_coefficients[0] = coefficients[split]
                value, split_score, split_information = objective(split_coefficients)
                log_likelihood += value
                score[split] += split_score[0]
                score[first_slope:] += split_score[1:]
                information[split, split] += split_information[0, 0]
                information[first_slope:, split] = split_information[1:, 0]
                information[first_slope:, first_slope:] += split_information[1:, 1:]
            return log_likelihood, score, information

        return evaluate

    def compute_probabilities(self, linear_predictor: FloatArray) -> FloatArray:
        """Return a row of probabilities for each class."""
        probabilities = np.ones((self.class_count, linear_predictor.shape[1]))
        with np.errstate(over="ignore", divide="ignore"):
            odds = np.exp(linear_predictor)
            probabilities[:-1] /= 1 + odds
            probabilities[1:] /= 1 + 1 / odds
        probabilities[1:-1] *= -np.expm1(np.diff(linear_predictor[:, :1], axis=0))
        return probabilities

    def compute_row_log_likelihoods(
        self, linear_predictor: FloatArray, rows: Int64Array | slice = slice(None)
    ) -> FloatArray:
        """Return the unweighted log likelihood of each of `rows`, which have `linear_predictor`."""
        reached, following = _select_adjacent(linear_predictor, self.codes[rows])
        gap_terms = _differentiate_gaps(reached - following)[0]
        values: FloatArray = gap_terms - np.logaddexp(0, -reached) - np.logaddexp(0, following)
        return values

    def compute_log_likelihood(self, linear_predictor: FloatArray) -> float:
        objective = self.make_objective(self.empty_design, linear_predictor)
        return objective(np.zeros(self.intercept_count))[0]

    def compute_row_derivatives(
        self, linear_predictor: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return each row's unweighted score and information in its linear predictors."""
        reached, following = _select_adjacent(linear_predictor, self.codes)
        _, gap_scores, gap_information = _differentiate_gaps(reached - following)
        missed, exceeded, codes = expit(-reached), expit(following), self.codes
        size, rows = self.class_count + 1, np.arange(codes.size)
        residuals, information = np.zeros((size, rows.size)), np.zeros((size, size, rows.size))
        residuals[codes, rows] = missed + gap_scores
        residuals[codes + 1, rows] = -exceeded - gap_scores
        information[codes, codes, rows] = missed * (1 - missed) + gap_information
        information[codes + 1, codes + 1, rows] = exceeded * (1 - exceeded) + gap_information
        information[codes, codes + 1, rows] = information[codes + 1, codes, rows] = -gap_information
        return residuals[1:-1], information[1:-1, 1:-1]

    def compute_quadratic_expansion(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> tuple[FloatArray, InformationFactors]:
        """Return each row's weighted residual, and the information factors given the intercepts."""
        reached, following = _select_adjacent(linear_predictor, self.codes)
        missed, exceeded = expit(-reached), expit(following)
        cross, rows = np.zeros((self.class_count + 1, missed.size)), np.arange(missed.size)
        cross[self.codes, rows] = self.counts * missed * (1 - missed)
        cross[self.codes + 1, rows] = self.counts * exceeded * (1 - exceeded)
        factors: InformationFactors = ((design, cross.sum(axis=0)),)
        if len(design):
            objective = self.make_objective(self.empty_design, linear_predictor)
            values, vectors = np.linalg.eigh(objective(np.zeros(self.intercept_count))[2])
            factors += ((design @ cross[1:-1].T @ vectors, -1 / values),)
        return self.counts * (missed - exceeded), factors

    def compute_covariance(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        if self.training_design is None:
            return fit.covariance
        intercepts, slopes = np.split(fit.coefficients, [self.intercept_count])
        predictor = self.compute_predictor(design, slopes, intercepts)
        residuals = self.compute_row_derivatives(predictor + offset if offset.size else predictor)[
            0
        ]
        scores = np.vstack([residuals, design * residuals.sum(axis=0)])
        return self.training_design.compute_covariance(fit.covariance @ scores, fit.covariance)

    def find_separating_ranges(self, design: FloatArray) -> FloatArray:
        masks = [self.codes > 0, self.codes < self.class_count - 1]
        return self._find_ranges_without(design, masks)


def _select_adjacent(
    linear_predictor: FloatArray, codes: Int64Array
) -> tuple[FloatArray, FloatArray]:
    """Return each patient's log odds of reaching their own class, and the next."""
    rows, last = np.arange(codes.size), len(linear_predictor) - 1
    reached = np.where(codes > 0, linear_predictor[codes - 1, rows], np.inf)
    following = np.where(codes <= last, linear_predictor[np.minimum(codes, last), rows], -np.inf)
    return reached, following


def _differentiate_gaps(gaps: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return log(1 - exp(-gaps)), its derivative and minus its second derivative."""
    proportions = -np.expm1(-gaps)
    derivatives = np.exp(-gaps) / proportions
    return np.log(proportions), derivatives, derivatives / proportions


ClassLikelihood = MultinomialLikelihood | OrdinalLikelihood
