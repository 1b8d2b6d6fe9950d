"""Wider intervals for a recalibration fit whose model-based standard error is too small."""

import math
from dataclasses import replace

import numpy as np

from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

_MIN_EXCESS = 0.1
"""A standard error that is too small by less than this still gives about 93% coverage."""
_CHANCE_EXCESS = 1.5
"""Divided by the square root of the events, it allows for noise in the ratio of standard errors."""


def compute_coefficient_interval(
    estimate: LinearizedEstimate, model_se: float, sample: RankedSample, settings: IntervalSettings
) -> Interval:
    """Return the Wald interval, or the sandwich's limits if those are clearly wider.

    `model_se` assumes that the outcome is linear in the transformed prediction. Outliers, and
    predictions that are too extreme in a tail, break that assumption. The result's `se` is
    `model_se` in both cases.
    """
    events = sample.event_table.event_count
    rarer_count = max(min(events, sample.patient_count - events), 1)
    max_se = model_se * (1 + max(_MIN_EXCESS, _CHANCE_EXCESS / math.sqrt(rarer_count)))
    if settings.use_published or (sandwich_se := estimate.compute_se()) <= max_se:
        return intervals.compute_wald_interval(estimate.value, model_se, settings, "Wald")
    settings = adjust_for_influential_rows(settings, estimate, sample)
    method = "Wald; widened to the sandwich estimate for lack of fit"
    return replace(
        intervals.compute_wald_interval(estimate.value, sandwich_se, settings, method), se=model_se
    )


def adjust_for_influential_rows(
    settings: IntervalSettings, estimate: LinearizedEstimate, sample: RankedSample
) -> IntervalSettings:
    """Return `settings` with Satterthwaite's degrees of freedom for a sandwich variance.

    They are low when a few rows dominate that variance.
    """
    squares = np.square(estimate.compute_influence())
    if not (fourth_moment := float(sample.counts @ squares**2)):
        return settings
    degrees_of_freedom = max(2 * float(sample.counts @ squares) ** 2 / fourth_moment, 2)
    return replace(
        settings, degrees_of_freedom=min(degrees_of_freedom, settings.degrees_of_freedom)
    )
