"""Degrees of freedom for cluster-robust intervals, where clusters differ in size."""

import math
from dataclasses import replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import IntervalSettings

_MIN_WIDENING = 1.01
"""If an interval would widen by a smaller factor, the conventional degrees of freedom are kept."""


def adjust_degrees_of_freedom(settings: IntervalSettings, sample: RankedSample) -> IntervalSettings:
    """Return `settings` with the degrees of freedom that the clusters of `sample` allow.

    A few large clusters dominate a cluster-robust variance, which is then less certain than their
    number suggests. With `settings.use_published`, the degrees of freedom are that number minus 1.
    """
    if (sampling := sample.sampling) is None:
        return settings
    conventional = replace(settings, degrees_of_freedom=sampling.degrees_of_freedom)
    if settings.use_published or not 1 < sampling.degrees_of_freedom < math.inf:
        return conventional
    unit = sampling.unit.take(sample.ranking.order)
    sizes, events = np.bincount(unit).astype(np.float64), np.bincount(unit, sample.is_case)
    sizes, events = sizes[sizes > 0], events[sizes > 0]
    degrees_of_freedom = compute_satterthwaite_df(sizes, _estimate_correlation(sizes, events))
    adjusted = replace(settings, degrees_of_freedom=max(degrees_of_freedom, 1))
    return adjusted if adjusted.z > _MIN_WIDENING * conventional.z else conventional


def compute_satterthwaite_df(sizes: FloatArray, correlation: float) -> float:
    """Return Satterthwaite's degrees of freedom for the cluster-robust variance of a mean.

    They are tr(M)^2 / tr(M^2), where M is the covariance of the clusters' residual totals under
    the intracluster `correlation`. Equal `sizes` give one less than the number of clusters.
    """
    variances = sizes * (1 + correlation * (sizes - 1))
    # M is diag(variances) + factors.T @ core @ factors, so no square matrix of clusters is formed.
    factors = np.array([sizes / sizes.sum(), variances])
    core = np.array([[variances.sum(), -1], [-1, 0]])
    low_rank = core @ factors @ factors.T
    trace = variances.sum() + np.trace(low_rank)
    cross = np.trace(core @ (factors * variances) @ factors.T)
    return float(trace**2 / (variances @ variances + 2 * cross + np.trace(low_rank @ low_rank)))


def _estimate_correlation(sizes: FloatArray, events: FloatArray) -> float:
    """Return the intracluster correlation of the outcome, by analysis of variance, in [0, 1]."""
    row_count, degrees_of_freedom = sizes.sum(), sizes.size - 1
    risk = events.sum() / row_count
    typical_size = (row_count - sizes @ sizes / row_count) / degrees_of_freedom
    if risk in (0, 1) or typical_size <= 1:
        return 0.0
    mean_square = (np.square(events - risk * sizes) / sizes).sum() / degrees_of_freedom
    return float(np.clip((mean_square / (risk * (1 - risk)) - 1) / (typical_size - 1), 0, 1))
