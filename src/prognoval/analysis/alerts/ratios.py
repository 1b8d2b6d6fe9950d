"""Proportions, rates and quantiles over encounters, with intervals that are clustered by patient.

A function returns the reason, as text, if its quantity is not estimable.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from prognoval.core.arrays import FloatArray, Int32Array
from prognoval.kernels.sums import dot_product
from prognoval.metrics.interval_rules import compute_proportion_interval
from prognoval.stats.intervals import (
    POSITIVE_BOUNDS,
    UNIT_BOUNDS,
    Interval,
    IntervalSettings,
    compute_log_interval,
    is_zero_se,
)

type Counts = NDArray[np.bool_ | np.integer | np.floating]


@dataclass(frozen=True, eq=False)
class ClusteredRatio:
    """A ratio of two sums, with each cluster's contribution to both."""

    numerators: FloatArray
    denominators: FloatArray

    @classmethod
    def from_rows(
        cls, numerators: Counts, denominators: Counts, clusters: Int32Array
    ) -> ClusteredRatio:
        """Sum `numerators` and `denominators` within `clusters`."""
        totals = (np.bincount(clusters, values) for values in (numerators, denominators))
        return cls(*(np.asarray(total, np.float64) for total in totals))

    @cached_property
    def total(self) -> float:
        return float(self.denominators.sum())

    @cached_property
    def value(self) -> float:
        return float(self.numerators.sum()) / self.total

    @cached_property
    def cluster_count(self) -> int:
        return int(np.count_nonzero(self.denominators > 0))

    @property
    def influence(self) -> FloatArray:
        return (self.numerators - self.value * self.denominators) / self.total

    @cached_property
    def se(self) -> float:
        """The cluster-robust standard error, with no small-sample factor."""
        influence = self.influence
        return math.sqrt(dot_product(influence, influence))


def limit_degrees_of_freedom(settings: IntervalSettings, cluster_count: int) -> IntervalSettings:
    """Return `settings` for a variance that is estimated from `cluster_count` clusters."""
    return replace(settings, degrees_of_freedom=max(cluster_count - 1, 1))


def estimate_proportion(
    ratio: ClusteredRatio,
    settings: IntervalSettings,
    empty_reason: str,
    max_cluster_count: int | None = None,
) -> Interval | str:
    """Return Wilson's interval on the effective sample size.

    `max_cluster_count` limits the degrees of freedom, where only the patients with events inform
    the variance.
    """
    if not ratio.total:
        return empty_reason
    cluster_count, se = ratio.cluster_count, ratio.se
    is_binomial = cluster_count == ratio.total
    if not is_binomial:
        se *= math.sqrt(cluster_count / max(cluster_count - 1, 1) * (1 - 1 / ratio.total))
        settings = limit_degrees_of_freedom(
            settings, min(cluster_count, max_cluster_count or cluster_count)
        )

    def compute_effective_size() -> float:
        return ratio.total**2 / dot_product(ratio.denominators, ratio.denominators)

    interval = compute_proportion_interval(
        ratio.value, se, compute_effective_size, is_binomial, settings
    )
    return interval.clip_to(UNIT_BOUNDS)


def estimate_rate(ratio: ClusteredRatio, settings: IntervalSettings) -> Interval | str:
    """Return the interval of a count per unit of time, on the log scale."""
    if not ratio.total:
        return "there is no time at risk"
    if is_zero_se(ratio.se):
        count, (lower_tail, upper_tail) = ratio.numerators.sum(), settings.tail_probabilities
        lower = float(gammaincinv(count, lower_tail)) / ratio.total if count else 0.0
        upper = float(gammaincinv(count + 1, upper_tail)) / ratio.total
        se = math.sqrt(count) / ratio.total
        return Interval(ratio.value, se, lower, upper, "exact Poisson", is_at_boundary=True)
    cluster_count = ratio.denominators.size
    se = ratio.se * math.sqrt(cluster_count / max(cluster_count - 1, 1))
    settings = limit_degrees_of_freedom(settings, int(np.count_nonzero(ratio.numerators > 0)))
    return compute_log_interval(ratio.value, se, settings, "cluster-robust")


def invert_proportion(proportion: Interval | str) -> Interval | str:
    """Return the interval of 1 / `proportion`."""
    if isinstance(proportion, str):
        return proportion
    if not proportion.estimate:
        return "no alert was true"
    estimate = 1 / proportion.estimate
    upper = 1 / proportion.lower if proportion.lower > 0 else math.inf
    method = f"reciprocal of the PPV ({proportion.method})"
    return Interval(estimate, proportion.se * estimate**2, 1 / proportion.upper, upper, method)


def estimate_quantile(
    values: FloatArray, clusters: Int32Array, probability: float, settings: IntervalSettings
) -> Interval | str:
    """Return a quantile of the positive `values`, with Woodruff's interval."""
    if not (size := values.size):
        return "no event had an alert"
    estimate = float(np.quantile(values, probability))
    below = ClusteredRatio.from_rows(values <= estimate, np.ones(size), clusters)
    binomial_variance = below.value * (1 - below.value) / size
    design_effect = (
        below.se**2 / binomial_variance if binomial_variance else size / below.cluster_count
    )
    margin = settings.z * math.sqrt(max(design_effect, 1) * probability * (1 - probability) / size)
    # The i-th of n values estimates the quantile i / (n + 1). Beyond them, a limit is open.
    lower, upper = np.interp(
        (size + 1) * np.array([probability - margin, probability + margin]),
        np.arange(1, size + 1),
        np.sort(values),
        left=0,
        right=math.inf,
    ).tolist()
    se = (upper - lower) / (2 * settings.z)
    return Interval(estimate, se, lower, upper, "Woodruff").clip_to(POSITIVE_BOUNDS)
