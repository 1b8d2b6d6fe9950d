"""Small-sample corrections, for a standard error that is estimated from few events."""

import math
from collections.abc import Collection
from dataclasses import replace

from prognoval.metrics.definition import MetricRequirement
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import Interval, IntervalSettings, widen_to_student_t

MIN_LARGE_SAMPLE_EVENTS = 40
"""From this many events, normal intervals hold their level in the coverage study."""
_EVENTS_PER_DEGREE_OF_FREEDOM = 3


def apply_small_sample_correction(
    interval: Interval,
    sample: RankedSample,
    settings: IntervalSettings,
    requirements: Collection[MetricRequirement] = (),
) -> Interval:
    """Widen `interval` to a t quantile, below `MIN_LARGE_SAMPLE_EVENTS` events."""
    return widen_for_event_count(interval, _count_limiting_outcome(sample, requirements), settings)


def widen_for_event_count(
    interval: Interval, event_count: float, settings: IntervalSettings
) -> Interval:
    """Widen `interval`, whose standard error is estimated from `event_count` independent events."""
    if event_count >= MIN_LARGE_SAMPLE_EVENTS or interval.is_at_boundary or settings.use_published:
        return interval
    degrees_of_freedom = max(
        event_count / (1 - event_count / MIN_LARGE_SAMPLE_EVENTS) / _EVENTS_PER_DEGREE_OF_FREEDOM, 1
    )
    return widen_to_student_t(interval, degrees_of_freedom, settings, "few events")


def add_discordant_pseudo_event(
    interval: Interval,
    standard_errors: tuple[float, float],
    sample: RankedSample,
    settings: IntervalSettings,
) -> Interval:
    """Widen the `interval` of a difference at a threshold by one discordant event.

    The error of such a difference comes from events that only one model flags. There may be none by
    chance, so one is added, as by Agresti and Min (2005). `standard_errors` are those of the two
    models' estimates.
    """
    event_count = _count_limiting_outcome(sample, ())
    if event_count >= MIN_LARGE_SAMPLE_EVENTS or settings.use_published:
        return interval
    single_event_se = math.hypot(*standard_errors) * math.sqrt(
        1 / max(event_count, 1) - 1 / MIN_LARGE_SAMPLE_EVENTS
    )
    lower_margin, upper_margin = (
        math.hypot(limit - interval.estimate, settings.z * single_event_se)
        for limit in (interval.lower, interval.upper)
    )
    return replace(
        interval, lower=interval.estimate - lower_margin, upper=interval.estimate + upper_margin
    )


def _count_limiting_outcome(
    sample: RankedSample, requirements: Collection[MetricRequirement]
) -> float:
    """Return the count of events or, for a metric that needs controls, of the rarer class."""
    unweighted = sample.unweighted
    event_count = unweighted.event_table.event_count
    return (
        event_count
        if MetricRequirement.FOLLOW_UP in requirements
        else min(event_count, unweighted.patient_count - event_count)
    )
