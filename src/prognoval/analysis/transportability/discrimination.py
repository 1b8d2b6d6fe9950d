"""Attributes a model's discrimination to case mix or coefficients, by its model-based AUC or C."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.transportability.budget import allocate_aspect_budget
from prognoval.analysis.transportability.changes import (
    UNPAIRED_DIFFERENCE_METHOD,
    MetricChange,
    select_preferred_changes,
)
from prognoval.analysis.transportability.model_based import (
    estimate_expected_auc,
    estimate_expected_c,
    estimate_recalibrated_auc,
)
from prognoval.core.errors import NotEstimableError
from prognoval.core.estimate import Estimate
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.interval_rules import INFLUENCE_METHOD
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import (
    DIFFERENCE_BOUNDS,
    UNIT_BOUNDS,
    Interval,
    IntervalSettings,
    compute_difference_interval,
    compute_wald_interval,
    is_zero_se,
)

type _ModelBasedEstimator = Callable[[RankedSample], LinearizedEstimate]


@dataclass(frozen=True)
class ExpectedDiscrimination:
    """A model-based AUC or C. Each field is an interval, or the reason why there is none."""

    expected: Interval | str
    difference: Interval | str
    """The observed value minus `expected`, in the same patients."""


@dataclass(frozen=True, kw_only=True)
class DiscriminationAnalysis:
    """The observed and model-based discrimination of one model at one horizon."""

    observed: Estimate
    """The AUC or Harrell's C in the validation cohort."""
    validation: ExpectedDiscrimination
    recalibrated: ExpectedDiscrimination | None
    """For an AUC, the model-based value at the observed level of risk."""
    are_coefficients_rejected: bool
    """Whether the recalibrated difference, or else the plain one, is significant."""
    change: MetricChange | None
    development_expected: Interval | str | None
    """None without development data."""
    reference: Interval | None
    """The model-based value at development: `development_expected`, or an apparent claim."""
    case_mix_effect: Interval | None
    """The model-based value in the validation cohort minus `reference`."""
    index_sd_change: Interval | None
    """The change from the SD of the index that the model file records."""


def analyze_discrimination(
    performance: ModelPerformance,
    development: RankedSample | None,
    changes: Sequence[MetricChange],
    index_sd_change: Interval | None,
    settings: IntervalSettings,
    *,
    is_logistic: bool,
) -> DiscriminationAnalysis | None:
    """Compare the AUC or C of `performance` with the value that the model implies.

    Args:
        performance: The model's estimates in the validation cohort.
        development: The model's sample in the development cohort, if there is one.
        changes: The changes in the model's metrics from development.
        index_sd_change: The change in the SD of the index, which is copied to the result.
        settings: The level and method of the intervals.
        is_logistic: Whether an intercept, and not a baseline hazard, sets the level of risk.

    Returns:
        None if that metric was not estimated, or for a score, which implies no value.
    """
    sample = performance.target.sample
    if sample.ranking.prediction.kind == "risk":
        key, estimator = MetricKey("auc"), estimate_expected_auc
    elif sample.ranking.prediction.is_index and not sample.time_grid.has_competing_events:
        key, estimator = MetricKey("harrell_c"), estimate_expected_c
    else:
        return None
    if key not in performance.estimates:
        return None
    validation = _compare_with_expected(key, estimator, sample, settings)
    development_expected, recalibrated = None, None
    if development:
        development_expected = _compare_with_expected(
            key, estimator, development, settings
        ).expected
    if key.name == "auc":
        recalibrating_estimator = partial(estimate_recalibrated_auc, is_logistic=is_logistic)
        recalibrated = _compare_with_expected(key, recalibrating_estimator, sample, settings)
    reference = development_expected or _find_apparent_claim(changes, key)
    case_mix_effect = None
    if isinstance(reference, Interval) and isinstance(validation.expected, Interval):
        case_mix_effect = compute_difference_interval(validation.expected, reference, "")
    difference, budget = (recalibrated or validation).difference, allocate_aspect_budget(settings)
    return DiscriminationAnalysis(
        observed=performance.estimates[key],
        validation=validation,
        recalibrated=recalibrated,
        are_coefficients_rejected=isinstance(difference, Interval) and budget.rejects(difference),
        change=select_preferred_changes(changes).get(key),
        development_expected=development_expected,
        reference=reference if isinstance(reference, Interval) else None,
        case_mix_effect=case_mix_effect,
        index_sd_change=index_sd_change,
    )


def _compare_with_expected(
    key: MetricKey,
    estimator: _ModelBasedEstimator,
    sample: RankedSample,
    settings: IntervalSettings,
) -> ExpectedDiscrimination:
    metric = METRIC_REGISTRY[key.name]
    try:
        observed, expected = metric.estimate(sample), estimator(sample)
    except NotEstimableError as error:
        return ExpectedDiscrimination(str(error), str(error))
    influence = expected.compute_influence()
    expected = LinearizedEstimate.from_influence(expected.value, sample, lambda: influence)
    if is_zero_se(se := expected.compute_se()):
        reason = "the predictions do not vary, or are all certain"
        return ExpectedDiscrimination(reason, reason)
    interval = compute_wald_interval(expected.value, se, settings, INFLUENCE_METHOD)
    interval = interval.clip_to(UNIT_BOUNDS)
    if observed.value in (0, 1) or sample.event_table.event_count < 2:
        observed_interval = metric.compute_interval(sample, observed, settings)
        difference = compute_difference_interval(
            observed_interval, interval, UNPAIRED_DIFFERENCE_METHOD
        )
    else:
        paired = observed - expected
        difference = compute_wald_interval(
            paired.value, paired.compute_se(), settings, "paired influence functions"
        )
    return ExpectedDiscrimination(interval, difference.clip_to(DIFFERENCE_BOUNDS))


def _find_apparent_claim(changes: Sequence[MetricChange], key: MetricKey) -> Interval | str | None:
    """Return the apparent claim for `key`, which approximates the model-based development value.

    An optimism-corrected claim is lower, and would make the same case mix look more heterogeneous.
    """
    estimates = (change.development for change in changes if change.development.key == key)
    return next((estimate.interval for estimate in estimates if estimate.basis == "apparent"), None)
