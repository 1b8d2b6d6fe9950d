"""Random-effects meta-analysis of small studies, by each study's likelihood.

With few events, an estimate's variance depends on the estimate, so inverse-variance weights are
biased. Each likelihood is therefore linearised over the posterior of the study's true value (a
Gaussian variational approximation to the mixed model). The result is a working estimate and a
working variance for each study, to which the normal random-effects model applies.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, exprel

from prognoval.core.arrays import FloatArray
from prognoval.stats.weighted_regression import fit_weighted

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_NODE_WEIGHTS /= _NODE_WEIGHTS.sum()
_MAX_ITERATIONS = 500
_DAMPING_ITERATIONS = 10
_MIN_STEP = 0.2
_TOLERANCE = 1e-6
_MAX_EXPONENT = 30.0
_MIN_RELATIVE_PRECISION = 1e-10
"""Below this, a coefficient is diverging, and the normal equations would become singular."""


class StudyLikelihood(Protocol):
    """The likelihood of each study's true value."""

    def compute_derivatives(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the score and the information at `values`, whose last axis is the study."""


@dataclass(frozen=True, eq=False)
class PoissonLikelihood:
    """The likelihood of a log rate. Counts may be fractional."""

    counts: FloatArray
    exposures: FloatArray

    def compute_derivatives(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        expected = self.exposures * np.exp(values.clip(-_MAX_EXPONENT, _MAX_EXPONENT))
        return self.counts - expected, expected


@dataclass(frozen=True, eq=False)
class BinomialLikelihood:
    """The likelihood of a log odds. Counts may be fractional."""

    counts: FloatArray
    trials: FloatArray

    def compute_derivatives(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        probability = expit(values.clip(-_MAX_EXPONENT, _MAX_EXPONENT))
        expected = self.trials * probability
        return self.counts - expected, expected * (1 - probability)


@dataclass(frozen=True, eq=False)
class SkewedLikelihood:
    """The likelihood of a coefficient with a linear log information. `skew` 0 is normal."""

    estimates: FloatArray
    information: FloatArray
    """The information at the estimates."""
    skew: float
    """The derivative of the log information."""

    def compute_derivatives(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        distance = values - self.estimates
        exponent = (self.skew * distance).clip(-_MAX_EXPONENT, _MAX_EXPONENT)
        return -self.information * distance * exprel(exponent), self.information * np.exp(exponent)


def compute_working_estimates(
    likelihood: StudyLikelihood,
    values: FloatArray,
    variances: FloatArray,
    tau: float,
    design: FloatArray | None = None,
) -> tuple[FloatArray, FloatArray] | None:
    """Return each study's working estimate and variance, or None if they do not converge.

    `values`, `variances` and `tau` are starting values, from the normal model. There is no finite
    solution when, for example, no study has an event. With `design`, the true values vary about a
    regression on it, and not about their mean.
    """
    between_variance, previous = tau**2, np.full(values.size, np.inf)
    has_design = design is not None
    for iteration in range(_MAX_ITERATIONS):
        weights = 1 / (variances + between_variance)
        mean = fit_weighted(design, values, weights).fitted
        posterior_mean = mean + between_variance * weights * (values - mean)
        if np.all(np.abs(posterior_mean - previous) * np.sqrt(weights) < _TOLERANCE):
            return values, variances
        previous = posterior_mean
        posterior_sd = np.sqrt(between_variance * weights * variances)
        derivatives = likelihood.compute_derivatives(
            posterior_mean + np.outer(_NODES, posterior_sd)
        )
        score, information = (_NODE_WEIGHTS @ derivative for derivative in derivatives)
        # Full steps oscillate when most studies have no event, so the steps shrink.
        step = max(1 / (1 + iteration / _DAMPING_ITERATIONS), _MIN_STEP)
        precisions = (1 - step) / variances + step * information
        if not np.all(precisions > _MIN_RELATIVE_PRECISION * precisions.max() * has_design):
            return None
        weighted = (1 - step) * values / variances + step * (information * posterior_mean + score)
        values, variances = weighted / precisions, 1 / precisions
        between_variance += step * (
            _update_between_variance(values, variances, between_variance, design) - between_variance
        )
    return None


def _update_between_variance(
    values: FloatArray, variances: FloatArray, between_variance: float, design: FloatArray | None
) -> float:
    """Take one step of the fixed-point iteration for the REML estimate."""
    weights = 1 / (variances + between_variance)
    fit, squared_weights = fit_weighted(design, values, weights), weights**2
    excess = (values - fit.fitted) ** 2 + fit.fitted_variances - variances
    return max(float(squared_weights @ excess / squared_weights.sum()), 0.0)
