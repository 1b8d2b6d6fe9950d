"""The development value of each metric, from the development data or a model file's claims."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isclose
from typing import Literal

from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.outcome import OutcomeKind
from prognoval.core.time_units import convert_time
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.models.kinds import Model
from prognoval.models.metadata import PerformanceClaim
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

type DevelopmentBasis = Literal["corrected", "data", "apparent"]

BASIS_LABELS = frozendict(
    corrected="corrected, as claimed",
    data="apparent, from the data",
    apparent="apparent, as claimed",
)
"""The name of each basis in an interval's method, from the most preferred to the least."""


@dataclass(frozen=True)
class DevelopmentEstimate:
    """The value of one metric at development."""

    key: MetricKey
    basis: DevelopmentBasis
    interval: Interval | str
    incomparable_reason: str = ""
    """Why it cannot be compared with the validation estimate. Empty if it can."""
    lacks_error: bool = False
    """Whether it is a claim with no standard error or limits."""
    lacks_horizon: bool = False
    """Whether it is a claim over unspecified follow-up, compared with a value at a horizon."""


def get_claims(model: Model) -> tuple[PerformanceClaim, ...]:
    """Return the performance claims in the file of `model`."""
    return model.development.claims if model.development else ()


def check_claims(model: Model) -> None:
    """Raise `InputError` for a claim with an unknown metric, or a value outside its bounds.

    The loader of model files cannot do this, because it does not depend on the metric registry.
    """
    for claim in get_claims(model):
        opening = f"The model {quote_text(model.name)} has a claim for {quote_text(claim.measure)}"
        if claim.measure not in METRIC_REGISTRY:
            hint = (
                format_suggestion(claim.measure, METRIC_REGISTRY)
                or f" Choose from {', '.join(METRIC_REGISTRY)}."
            )
            raise InputError(f"{opening}, which is not a measure.{hint}")
        minimum, maximum = METRIC_REGISTRY[claim.measure].bounds
        if not minimum <= claim.estimate <= maximum:
            raise InputError(
                f"{opening} of {format_exact(claim.estimate)}, which is outside the range of that "
                "measure. Write 75% as 0.75."
            )


def list_data_estimates(
    development: ModelPerformance, validation_target: EvaluationTarget
) -> Iterator[DevelopmentEstimate]:
    """Yield the estimates of `development`, for comparison with `validation_target`."""
    extreme_labels = [
        target.grouping and (target.grouping.labels[0], target.grouping.labels[-1])
        for target in (development.target, validation_target)
    ]
    group_reason = ""
    if extreme_labels[0] != extreme_labels[1]:
        group_reason = "the two cohorts' best or worst groups are not the same"
    for key, row in development.estimates.items():
        interval = to_interval(row) or f"in the development cohort, {row.reason}"
        yield DevelopmentEstimate(key, "data", interval, group_reason * _is_group_metric(key))


def match_claims(
    model: Model, validation: ModelPerformance, time_unit: str | None, settings: IntervalSettings
) -> dict[PerformanceClaim, DevelopmentEstimate]:
    """Return the claims of `model` whose metric, threshold and horizon `validation` estimates."""
    target, matches = validation.target, {}
    horizon = target.sample.time_grid.horizon
    for claim in get_claims(model):
        key = next((key for key in validation.estimates if _has_key(claim, key, target)), None)
        if key is None or not _is_at_horizon(claim, model, horizon, time_unit):
            continue
        interval = _compute_claim_interval(claim, settings)
        reason = _describe_group_mismatch(model, target) if _is_group_metric(key) else ""
        if claim.measure == "psep_reciprocal":
            reason = "it is unbounded, so see the change in PSEP"
        matches[claim] = DevelopmentEstimate(
            key,
            claim.stage,
            interval,
            reason,
            lacks_error=interval.lower == interval.upper,
            lacks_horizon=_is_over_follow_up(claim) and bool(horizon) and not claim.horizon,
        )
    return matches


def _is_group_metric(key: MetricKey) -> bool:
    return METRIC_REGISTRY[key.name].section == "groups"


def _is_over_follow_up(claim: PerformanceClaim) -> bool:
    return OutcomeKind.BINARY not in METRIC_REGISTRY[claim.measure].outcome_kinds


def _has_key(claim: PerformanceClaim, key: MetricKey, target: EvaluationTarget) -> bool:
    threshold = target.to_original_threshold(key.threshold)
    return (claim.measure, claim.threshold) == (key.name, threshold)


def _is_at_horizon(
    claim: PerformanceClaim, model: Model, horizon: float | None, time_unit: str | None
) -> bool:
    supported = model.horizons
    if claim.horizon is None:
        return not (horizon and supported) or bool(supported.sole_time) or _is_over_follow_up(claim)
    if horizon is None:
        # A binary outcome is assumed to be observed at the model's only horizon.
        is_sole_horizon = bool(supported and supported.sole_time == claim.horizon)
        return is_sole_horizon and not _is_over_follow_up(claim)
    if time_unit and supported:
        horizon = convert_time(horizon, time_unit, supported.unit)
    return isclose(horizon, claim.horizon)


def _compute_claim_interval(claim: PerformanceClaim, settings: IntervalSettings) -> Interval:
    """Return `claim` at the level of `settings`. The width is 0 if the claim has no error."""
    estimate, normal_settings = claim.estimate, IntervalSettings(settings.level)
    if claim.lower is None or claim.upper is None:
        se = claim.se or 0.0
        interval = intervals.compute_wald_interval(estimate, se, normal_settings, "claimed")
    else:
        claim_z = IntervalSettings(claim.level).z
        lower, upper = (
            estimate + (limit - estimate) * normal_settings.z / claim_z
            for limit in (claim.lower, claim.upper)
        )
        se = claim.se or (claim.upper - claim.lower) / (2 * claim_z)
        interval = Interval(estimate, se, lower, upper, "claimed")
    return interval.clip_to(METRIC_REGISTRY[claim.measure].bounds)


def _describe_group_mismatch(model: Model, target: EvaluationTarget) -> str:
    """Return why the risk groups of `target` are not those of `model`, or an empty string."""
    if model.groups is None:
        return "the model file does not say where its groups were cut, so the cuts may differ"
    origin = target.grouping_origin
    if not (target.grouping and origin and origin.source == "model_file"):
        return "the groups here are not cut where the model file's are"
    model_extremes, target_extremes = (
        {labels[0], labels[-1]} for labels in (model.groups.labels, target.grouping.labels)
    )
    if model_extremes != target_extremes:
        return "the model's best or worst group is empty or merged here"
    return ""
