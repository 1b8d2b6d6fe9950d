"""The change in each metric from development to validation, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

from prognoval.analysis.evaluation.estimate_rows import (
    build_blank_row,
    build_difference_row,
    to_interval,
)
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.transportability.claims import BASIS_LABELS, DevelopmentEstimate
from prognoval.core.estimate import DEVELOPMENT, Estimate
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.intervals import Interval, IntervalSettings, compute_difference_interval

UNPAIRED_DIFFERENCE_METHOD = "recovered from the two intervals"


@dataclass(frozen=True)
class MetricChange:
    """One metric of one model in both cohorts."""

    target: EvaluationTarget
    development: DevelopmentEstimate
    validation: Estimate
    difference: Estimate
    """The validation estimate minus the development estimate."""


def estimate_changes(
    validation: ModelPerformance,
    development_estimates: Sequence[DevelopmentEstimate],
    settings: IntervalSettings,
) -> tuple[MetricChange, ...]:
    """Return the changes in the metric order of `validation`, and then by preferred basis."""
    keys, bases = list(validation.estimates), list(BASIS_LABELS)
    ordered = sorted(
        development_estimates,
        key=lambda estimate: (keys.index(estimate.key), bases.index(estimate.basis)),
    )
    return tuple(_estimate_change(validation, estimate, settings) for estimate in ordered)


def select_preferred_changes(changes: Sequence[MetricChange]) -> dict[MetricKey, MetricChange]:
    """Return the first estimable change of each metric, or its first change if none is."""
    preferred: dict[MetricKey, MetricChange] = {}
    for change in sorted(changes, key=lambda change: change.difference.estimate is None):
        preferred.setdefault(change.development.key, change)
    return preferred


def _estimate_change(
    validation: ModelPerformance, development: DevelopmentEstimate, settings: IntervalSettings
) -> MetricChange:
    row = validation.estimates[development.key]
    blank_row = build_blank_row(validation.target, development.key)
    difference = _estimate_difference(row, development)
    difference_row = build_difference_row(blank_row, DEVELOPMENT, difference, settings)
    return MetricChange(validation.target, development, row, difference_row)


def _estimate_difference(row: Estimate, development: DevelopmentEstimate) -> Interval | str:
    if development.incomparable_reason:
        return development.incomparable_reason
    if isinstance(development.interval, str):
        return development.interval
    if (interval := to_interval(row)) is None:
        return str(row.reason)
    method = f"{UNPAIRED_DIFFERENCE_METHOD}; {BASIS_LABELS[development.basis]}"
    difference = compute_difference_interval(interval, development.interval, method)
    return difference.clip_to(METRIC_REGISTRY[row.measure].difference_bounds)
