"""Weighted least squares of studies' estimates, for one set of weights or for a batch of them."""

from typing import NamedTuple

import numpy as np

from prognoval.core.arrays import FloatArray


class WeightedFit(NamedTuple):
    """A weighted least-squares fit. Each field has the leading axes of the weights."""

    coefficients: FloatArray
    covariance: FloatArray
    """The inverse of X'WX."""
    fitted: FloatArray
    fitted_variances: FloatArray


def fit_weighted(design: FloatArray | None, values: FloatArray, weights: FloatArray) -> WeightedFit:
    """Regress `values` on `design`, or on a constant if it is None.

    The last axis of `weights` is the study. With no `design`, that axis of `fitted` and
    `fitted_variances` has length 1, and broadcasts.
    """
    if design is None:
        variance = 1 / weights.sum(axis=-1, keepdims=True)
        mean = (weights @ values)[..., None] * variance
        return WeightedFit(mean, variance[..., None], mean, variance)
    weighted_design = design.T * weights[..., None, :]
    covariance = np.linalg.inv(weighted_design @ design)
    coefficients = np.matvec(covariance, weighted_design @ values)
    return WeightedFit(
        coefficients, covariance, coefficients @ design.T, np.vecdot(design @ covariance, design)
    )
