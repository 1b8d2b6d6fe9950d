"""Weighted multinomial logistic regression, in which class 0 is the reference."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.kernels.design_matrix import add_gram_matrix
from prognoval.stats.newton import (
    Derivatives,
    NewtonFit,
    Objective,
    compute_column_max_abs,
    maximize_likelihood,
)

_BLOCK_SIZE = 8_192
"""The rows in one block, few enough for its probabilities to stay in the processor's cache."""


def compute_softmax(log_odds: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a row of probabilities for each class, and the log probability of the reference.

    `log_odds` has a row for each class after the reference.
    """
    shift = log_odds.max(axis=0, initial=0)
    probabilities = np.empty((len(log_odds) + 1, shift.size))
    np.negative(shift, out=probabilities[0])
    np.subtract(log_odds, shift, out=probabilities[1:])
    total = np.exp(probabilities, out=probabilities).sum(axis=0)
    probabilities /= total
    return probabilities, -(shift + np.log(total))


def add_ones(design: FloatArray) -> FloatArray:
    """Return `design` after a row of ones, which is the intercept's term."""
    return np.vstack([np.ones(design.shape[1]), design])


def compute_class_information(terms: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the information of a coefficient for each of `terms` in each linear predictor.

    `weights` has the shape (predictors, predictors, patients). `terms` may be a stack of designs.
    """
    blocks = np.array([[(terms * pair) @ terms.mT for pair in row] for row in weights])
    size = terms.shape[-2] * len(weights)
    return np.moveaxis(blocks, (0, 1), (-3, -1)).reshape(*terms.shape[:-2], size, size)


@dataclass(frozen=True, eq=False)
class MultinomialModel:
    """A multinomial logistic model on fixed rows, which can be fitted under any weights.

    Coefficients have the flattened shape (1 + terms, classes - 1), with the intercepts first.
    """

    design: FloatArray
    """A row for each term after the intercept, and a column for each patient."""
    codes: Int64Array
    """Each patient's class, from 0."""
    class_count: int
    offset: FloatArray = field(default_factory=lambda: np.empty(0))
    """Empty, or log odds with a row for each class after the reference."""

    @cached_property
    def _terms(self) -> FloatArray:
        return add_ones(self.design)

    @cached_property
    def _indicators(self) -> FloatArray:
        indicators: FloatArray = 1.0 * (self.codes == np.arange(1, self.class_count)[:, None])
        return indicators

    def fit(self, weights: FloatArray, start: FloatArray | None = None) -> NewtonFit:
        """Return the maximum likelihood fit under `weights`, starting from `start` or from 0."""
        column_max_abs = compute_column_max_abs(self._terms).repeat(self.class_count - 1)
        start = np.zeros(column_max_abs.size) if start is None else start
        return maximize_likelihood(self.make_objective(weights), start, column_max_abs)

    def make_objective(self, weights: FloatArray) -> Objective:
        """Return the log likelihood, score and information as a function of coefficients."""
        term_count, equation_count = len(self._terms), self.class_count - 1
        weighted_indicators = self._indicators * weights
        starts = range(0, weights.size, _BLOCK_SIZE)
        blocks = [slice(start, start + _BLOCK_SIZE) for start in starts]
        block_terms = [np.ascontiguousarray(self._terms[:, block]) for block in blocks]
        pairs = [(k, j) for k in range(equation_count) for j in range(k + 1)]

        def evaluate(coefficients: FloatArray) -> Derivatives:
            log_likelihood, score = 0.0, np.zeros((term_count, equation_count))
            grams = np.zeros((equation_count, equation_count, term_count, term_count))
            for block, terms in zip(blocks, block_terms, strict=True):
                log_odds = coefficients.reshape(term_count, -1).T @ terms
                if self.offset.size:
                    log_odds += self.offset[:, block]
                probabilities, log_reference = compute_softmax(log_odds)
                observed, risks = weighted_indicators[:, block], probabilities[1:]
                expected = risks * weights[block]
                log_likelihood += np.einsum("kn,kn", observed, log_odds)
                log_likelihood += log_reference @ weights[block]
                score += terms @ (observed - expected).T
                for k, j in pairs:
                    add_gram_matrix(terms, expected[k] * ((k == j) - risks[j]), grams[k, j])
            return float(log_likelihood), score.ravel(), _interleave_grams(grams)

        return evaluate

    def predict_probabilities(self, fit: NewtonFit) -> FloatArray:
        """Return a row of fitted probabilities for each class."""
        return self._compute_probabilities(fit.coefficients)

    def compute_scores(self, coefficients: FloatArray) -> FloatArray:
        """Return each patient's unweighted score, with a row for each coefficient."""
        residuals = self._indicators - self._compute_probabilities(coefficients)[1:]
        return (self._terms[:, None] * residuals).reshape(coefficients.size, -1)

    def _compute_probabilities(self, coefficients: FloatArray) -> FloatArray:
        log_odds = coefficients.reshape(len(self._terms), -1).T @ self._terms
        return compute_softmax(log_odds + self.offset if self.offset.size else log_odds)[0]


def _interleave_grams(grams: FloatArray) -> FloatArray:
    """Return the information, from the lower triangles for each pair of classes k >= j."""
    grams = grams + np.tril(grams, -1).swapaxes(2, 3)
    blocks = grams.transpose(2, 3, 0, 1)
    blocks = blocks + np.tril(blocks, -1).swapaxes(2, 3)
    size = blocks.shape[0] * blocks.shape[2]
    return np.ascontiguousarray(blocks.transpose(0, 2, 1, 3)).reshape(size, size)
