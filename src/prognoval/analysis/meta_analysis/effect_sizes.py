"""Transforms an estimate and its standard error to the metric's pooling scale."""

import math
from dataclasses import dataclass, replace

from prognoval.core.estimate import Estimate, to_finite
from prognoval.metrics.registry import get_pooling_scale
from prognoval.stats.intervals import IntervalSettings, is_zero_se
from prognoval.stats.pooling_scale import PoolingScale

_MAX_WIDTH_RATIO = 2
"""An interval this many times wider than its standard error implies was widened deliberately."""
_MAX_STANDARD_ERROR = 1e50
"""Powers of a larger standard error overflow."""


@dataclass(frozen=True)
class EffectSize:
    """An estimate and its standard error on the pooling scale."""

    value: float
    se: float
    adjustment: str = ""
    """A description of any departure from the reported estimate and standard error."""


def compute_effect_size(row: Estimate, scale: PoolingScale, z: float) -> EffectSize | str:
    """Return the effect size of `row`, or the reason why it has none.

    `z` is the critical value of the row's interval.
    """
    effect = _transform_estimate(row, scale, z)
    if isinstance(effect, EffectSize) and not effect.se < _MAX_STANDARD_ERROR:
        return "its standard error is too large to carry any information"
    return effect


def _transform_estimate(row: Estimate, scale: PoolingScale, z: float) -> EffectSize | str:
    if row.estimate is None:
        return row.reason or "it gives no estimate"
    value = scale.transform(row.estimate)
    if math.isinf(value):
        return _apply_continuity_correction(row, scale, z)
    derivative = scale.compute_derivative(row.estimate)
    reported_se = None if row.se is None or is_zero_se(row.se) else row.se * derivative
    if row.lower is None or row.upper is None or is_zero_se(row.upper - row.lower):
        return (
            EffectSize(value, reported_se)
            if reported_se
            else "it has no standard error or interval"
        )
    delta_method_se = (row.upper - row.lower) * derivative / (2 * z)
    transformed_se = (scale.transform(row.upper) - scale.transform(row.lower)) / (2 * z)
    if reported_se and min(delta_method_se, transformed_se) <= _MAX_WIDTH_RATIO * reported_se:
        return EffectSize(value, reported_se)
    implied_se = transformed_se if math.isfinite(transformed_se) else delta_method_se
    adjustment = (
        "" if row.se is None else "its standard error was taken from its much wider interval"
    )
    return EffectSize(value, implied_se, adjustment)


def _apply_continuity_correction(row: Estimate, scale: PoolingScale, z: float) -> EffectSize | str:
    """Add half an event, as for 0 events in n, with n recovered from the score interval.

    Excluding such centres would drop exactly those with the most extreme results.
    """
    assert row.estimate is not None
    is_at_upper_bound = scale.transform(row.estimate) > 0
    limit = row.lower if is_at_upper_bound else row.upper
    if limit is None or math.isinf(transformed_limit := scale.transform(limit)):
        return "its estimate is at the end of the range, with no interval to say how surely"
    # Wilson's limit for 0 in n has odds of z^2 / n.
    sample_size = z**2 * math.exp(transformed_limit if is_at_upper_bound else -transformed_limit)
    adjustment = "its estimate is at the end of the range, so half an event was added"
    if scale.name == "log":
        return EffectSize(math.log(0.5 / sample_size), math.sqrt(2), adjustment)
    log_odds = math.log((sample_size + 0.5) / 0.5)
    return EffectSize(
        log_odds if is_at_upper_bound else -log_odds,
        math.sqrt(2 + 1 / (sample_size + 0.5)),
        adjustment,
    )


def convert_confidence_level(
    row: Estimate, source_settings: IntervalSettings, target_settings: IntervalSettings
) -> Estimate:
    """Return `row` with a standard error and an interval at the target level, deriving any that is
    missing.
    """
    scale = get_pooling_scale(row.measure, is_difference=row.versus is not None)
    effect = compute_effect_size(row, scale, source_settings.z)
    if isinstance(effect, str) or row.estimate is None:
        return row
    transformed = scale.transform(row.estimate)
    if row.se is None and math.isfinite(transformed):
        row = replace(row, se=effect.se / scale.compute_derivative(row.estimate))
    has_interval = row.lower is not None and row.upper is not None and row.lower < row.upper
    if has_interval and source_settings.level == target_settings.level:
        return row
    if math.isfinite(transformed):
        limits = [
            scale.inverse_transform(effect.value + sign * target_settings.z * effect.se)
            for sign in (-1, 1)
        ]
    else:
        # At a bound, the odds of a score limit are proportional to z^2.
        shift = math.copysign(2, -transformed) * math.log(target_settings.z / source_settings.z)
        limits = [
            scale.inverse_transform(scale.transform(limit or 0.0) + shift)
            for limit in (row.lower, row.upper)
        ]
    return replace(row, lower=to_finite(limits[0]), upper=to_finite(limits[1]))
