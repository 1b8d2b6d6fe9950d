"""The random-effects estimate of one metric."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.meta_analysis.effect_sizes import EffectSize, compute_effect_size
from prognoval.analysis.meta_analysis.small_samples import fit_count_model
from prognoval.core.estimate import Estimate, to_finite
from prognoval.core.traits import SCALE_TRAITS, EstimateTrait
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.registry import METRIC_REGISTRY, get_pooling_scale
from prognoval.stats.intervals import IntervalSettings
from prognoval.stats.pooling_scale import PoolingScale
from prognoval.stats.random_effects import RandomEffectsFit, fit_random_effects

_MIN_RELATIVE_WIDTH = 0.9
"""A Hartung-Knapp interval below this fraction of the normal interval's width is too narrow."""


@dataclass(frozen=True)
class PoolingUnit:
    """The noun for what is pooled: centres or studies."""

    singular: str
    plural: str


CENTRES, STUDIES = PoolingUnit("centre", "centres"), PoolingUnit("study", "studies")


@dataclass(frozen=True, eq=False)
class PooledEstimate:
    """One metric's pooled estimate, with the estimates from which it was computed."""

    row: Estimate
    study_rows: Mapping[str, Estimate]
    """Each study's or centre's row, by its label."""
    effect_sizes: Mapping[str, EffectSize]
    exclusion_reasons: Mapping[str, str]
    """The reason why each excluded study was not pooled, by its label."""
    scale: PoolingScale
    fit: RandomEffectsFit | None

    @property
    def metric(self) -> AnyMetric:
        return METRIC_REGISTRY[self.row.measure]

    @property
    def uses_count_model(self) -> bool:
        return "count_model" in self.row.traits

    @property
    def adjustments(self) -> dict[str, str]:
        """How each study's estimate was adjusted for the normal model, by its label."""
        if self.fit is None or self.uses_count_model:
            return {}
        return {
            label: effect.adjustment
            for label, effect in self.effect_sizes.items()
            if effect.adjustment
        }

    @property
    def is_percentage(self) -> bool:
        return self.metric.is_percentage and self.row.versus is None

    def find_wider_normal_limits(self, settings: IntervalSettings) -> tuple[float, float] | None:
        """Return the usual normal limits if the Hartung-Knapp interval is clearly narrower."""
        if (fit := self.fit) is None:
            return None
        margin, invert = settings.z * fit.model_se, self.scale.inverse_transform
        _, upper = fit.compute_confidence_interval(settings.level)
        if upper < fit.mean + _MIN_RELATIVE_WIDTH * margin:
            return invert(fit.mean - margin), invert(fit.mean + margin)
        return None


def pool_metric(
    template: Estimate,
    study_rows: Mapping[str, Estimate],
    settings: IntervalSettings,
    unit: PoolingUnit,
) -> PooledEstimate:
    """Pool `study_rows`. `template` gives the metric and the scope of the pooled row."""
    scale = get_pooling_scale(template.measure, is_difference=template.versus is not None)
    if reason := METRIC_REGISTRY[template.measure].unpoolable_reason:
        return PooledEstimate(
            replace(template, reason=f"not pooled: {reason}"), study_rows, {}, {}, scale, None
        )
    results = {
        label: compute_effect_size(row, scale, settings.z) for label, row in study_rows.items()
    }
    effect_sizes = {
        label: effect for label, effect in results.items() if isinstance(effect, EffectSize)
    }
    exclusion_reasons = {
        label: result for label, result in results.items() if isinstance(result, str)
    }
    if len(effect_sizes) < 2:
        available = "only one" if effect_sizes else "none"
        reason = f"pooling takes two {unit.plural}, and {available} gives it"
        return PooledEstimate(
            replace(template, reason=reason),
            study_rows,
            effect_sizes,
            exclusion_reasons,
            scale,
            None,
        )
    values, standard_errors = np.array(
        [(effect.value, effect.se) for effect in effect_sizes.values()]
    ).T
    fit, model = fit_random_effects(values, standard_errors**2), "REML"
    traits: tuple[EstimateTrait, ...] = ("random_effects", *SCALE_TRAITS[scale.name])
    rows = [study_rows[label] for label in effect_sizes]
    if not settings.use_published and (
        count_fit := fit_count_model(rows, values, standard_errors**2, scale, fit)
    ):
        fit, model, traits = count_fit, "count model, REML", (*traits, "count_model")
    row = replace(
        _build_pooled_row(template, fit, scale, settings),
        method=f"random effects ({model}, Hartung-Knapp), {scale.name} scale",
        traits=traits,
        n=_sum_counts([study_rows[label].n for label in effect_sizes]),
        events=_sum_counts([study_rows[label].events for label in effect_sizes]),
        note=None if len(effect_sizes) > 2 else f"A prediction interval takes three {unit.plural}.",
    )
    return PooledEstimate(row, study_rows, effect_sizes, exclusion_reasons, scale, fit)


def _build_pooled_row(
    template: Estimate, fit: RandomEffectsFit, scale: PoolingScale, settings: IntervalSettings
) -> Estimate:
    estimate, level = scale.inverse_transform(fit.mean), settings.level
    prediction = fit.compute_prediction_interval(level, plug_in=settings.use_published)
    lower, upper = (
        to_finite(scale.inverse_transform(limit))
        for limit in fit.compute_confidence_interval(level)
    )
    prediction_lower, prediction_upper = (
        to_finite(scale.inverse_transform(limit)) for limit in prediction or (math.nan,) * 2
    )
    has_prediction_interval = fit.weights.size > 2
    return replace(
        template,
        estimate=to_finite(estimate),
        se=to_finite(fit.se / scale.compute_derivative(estimate))
        if math.isfinite(scale.transform(estimate))
        else None,
        lower=lower,
        upper=upper,
        prediction_lower=prediction_lower if has_prediction_interval else None,
        prediction_upper=prediction_upper if has_prediction_interval else None,
    )


def _sum_counts(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(count or 0 for count in counts)
