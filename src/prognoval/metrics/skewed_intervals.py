"""Intervals that allow for the skewness and kurtosis of an estimate's influence values."""

import math
from dataclasses import replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.metrics.interval_rules import INFLUENCE_METHOD, IntervalFormula
from prognoval.samples.joint_sample import ContinuousSample
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.stats.intervals import Interval, IntervalSettings

_MIN_DEGREES_OF_FREEDOM = 2.0
_MAX_LEVERAGE = 0.9
"""Keeps the limits finite if one unit holds all the variance of the predictions."""


def invert_hall_transformation(quantile: float, skewness: float) -> float:
    """Return the studentized error that Hall's (1992) transformation maps to `quantile`.

    The transformation is t + g t^2 / 3 + g^2 t^3 / 27 + g / 6, where g is the `skewness` of the
    estimate. This form of its inverse is stable as g approaches 0.
    """
    shifted = quantile - skewness / 6
    root = math.cbrt(1 + skewness * shifted)
    return 3 * shifted / (root**2 + root + 1)


def _compute_slope_leverage(sample: ContinuousSample) -> FloatArray:
    """Return each unit's fraction of the sum of squares of the centred predictions."""
    predicted = sample.ranking.values
    squares = np.square(predicted - sample.estimate_weighted_mean(predicted).value)
    leverage = squares / (sample.counts @ squares)
    if sample.sampling:
        leverage = sample.sum_runs_by_unit([(0, leverage)], is_influence=False)
    return np.minimum(leverage, _MAX_LEVERAGE)


def compute_skewed_interval(
    formula: IntervalFormula,
    sample: ContinuousSample,
    estimate: LinearizedEstimate,
    settings: IntervalSettings,
    *,
    is_ratio: bool = False,
    has_leverage: bool = False,
) -> Interval:
    """Return the interval of `formula`, with Hall's transformation of Student's t.

    The skewness and Satterthwaite's degrees of freedom come from the influence of the independent
    units. Hall's expansion is that of a mean, so if `is_ratio` it may only lengthen a margin.
    `has_leverage` applies the HC3 adjustment of a least-squares slope. Only the limits are
    adjusted, never `se`, and nothing is adjusted with `settings.use_published`.
    """
    se = estimate.compute_se()
    influence, counts = estimate.compute_influence(), sample.counts
    if (totals := sample.sum_by_unit(influence)) is not None:
        influence, counts = totals, (totals != 0).astype(np.float64)
    if not se or not influence.any():
        note = "The errors show no variation, so there is no interval."
        return Interval(estimate.value, 0.0, -math.inf, math.inf, INFLUENCE_METHOD, True, note)
    if settings.use_published:
        return formula(estimate.value, se, settings, INFLUENCE_METHOD)

    if has_leverage:
        influence = influence / (1 - _compute_slope_leverage(sample))
    scale = float(np.abs(influence).max())
    scaled = influence / scale
    squares = np.square(scaled)
    second, third, fourth = (float(counts @ (squares * factor)) for factor in (1, scaled, squares))
    unit_count = float(counts.sum())
    excess = fourth / second**2 - 1 / unit_count
    degrees_of_freedom = min(2 / excess if excess > 0 else math.inf, unit_count - 1)
    degrees_of_freedom = max(degrees_of_freedom, _MIN_DEGREES_OF_FREEDOM)
    t_settings = replace(
        settings, degrees_of_freedom=min(degrees_of_freedom, settings.degrees_of_freedom)
    )
    method = f"{INFLUENCE_METHOD}, skewness-adjusted Student's t"

    def compute_side(skewness: float) -> Interval:
        """Return the symmetric interval whose margin is the lower margin under `skewness`."""
        factor = invert_hall_transformation(t_settings.z, skewness) / t_settings.z
        adjusted_se = scale * math.sqrt(second) * max(factor, 1.0 if is_ratio else 0.0)
        return formula(estimate.value, adjusted_se, t_settings, method)

    skewness = third / second**1.5
    return replace(compute_side(skewness), se=se, upper=compute_side(-skewness).upper)
