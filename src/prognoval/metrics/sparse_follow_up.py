"""Wider intervals where few patients are at risk, near the horizon or before others enter.

A late event then has a large censoring weight, so a standard error depends on how many such events
happened to occur. It is smallest when there were none, which is when the estimate is too low.
"""

import math

import numpy as np

from prognoval.kernels.follow_up import CENSORED
from prognoval.metrics.definition import AnyMetric
from prognoval.samples.event_table import EventTable
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats.intervals import Interval, IntervalSettings, widen_to_student_t

_MIN_CONTROL_WEIGHT = 5.0
"""With a smaller censoring weight at the horizon, normal intervals hold their level."""
_MAX_DEGREES_OF_FREEDOM = 120.0
"""With more, a 95% interval would widen by under 1%."""
_MIN_DEGREES_OF_FREEDOM = 3.0


def widen_for_sparse_follow_up(
    interval: Interval, metric: AnyMetric, sample: RankedSample, settings: IntervalSettings
) -> Interval:
    """Return `interval` on Student's t, with the degrees of freedom that follow-up allows."""
    if settings.use_published or interval.is_at_boundary or not metric.uses_censoring_weights:
        return interval
    degrees_of_freedom = compute_follow_up_degrees_of_freedom(sample)
    if degrees_of_freedom >= min(_MAX_DEGREES_OF_FREEDOM, settings.degrees_of_freedom):
        return interval
    return widen_to_student_t(interval, degrees_of_freedom, settings, "sparse follow-up")


@cache_per_sample
def compute_follow_up_degrees_of_freedom(sample: RankedSample) -> float:
    """Return Satterthwaite's degrees of freedom for Greenwood's variance at the horizon.

    With Y patients at risk, each event adds 1/Y^2 to that variance. Events are taken as Poisson
    with a constant hazard, so the result does not depend on when the late ones happened to fall.
    The degrees of freedom that equal weights would give are already in every interval, so only the
    excess variance counts. The result is infinite unless the weights are large.
    """
    time_grid = sample.time_grid
    if not time_grid.has_censoring or time_grid.horizon is None:
        return math.inf
    table = sample.unweighted.event_table
    if not (table.event_count and table.counts[-1]):
        return math.inf
    if not (time_grid.has_delayed_entry or _has_large_weights(table)):
        return math.inf
    at_risk, durations = table.at_risk, np.diff(time_grid.time, prepend=0)
    at_risk, durations = at_risk[at_risk > 0], durations[at_risk > 0]
    hazards = durations * (table.event_count / (durations @ at_risk))
    excess = (hazards @ at_risk**-3) / (hazards @ at_risk**-1) ** 2 - 1 / table.event_count
    return max(2 / float(excess), _MIN_DEGREES_OF_FREEDOM) if excess > 0 else math.inf


def _has_large_weights(table: EventTable) -> bool:
    counts, at_risk = table.counts, table.at_risk
    # Marginal weights are at most the cohort's size over the number followed to the horizon.
    if _MIN_CONTROL_WEIGHT * counts[-1] >= at_risk[0]:
        return False
    is_censored = table.time_grid.status == CENSORED
    return bool(np.prod(1 - counts[is_censored] / at_risk[is_censored]) * _MIN_CONTROL_WEIGHT <= 1)
