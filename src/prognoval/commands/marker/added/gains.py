"""Differences in performance between two models, corrected for optimism on the same resamples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.development.results import HorizonPerformance
from prognoval.analysis.evaluation.estimate_rows import build_difference_row, to_interval
from prognoval.analysis.evaluation.performance import estimate_performance
from prognoval.core.estimate import Estimate
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.resampling.accumulators import MAX_FAILURE_RATE
from prognoval.resampling.optimism import compute_percentile_correction
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

MAIN_METRICS = ("auc", "harrell_c", "brier", "information", "psep", "net_benefit")


@dataclass(frozen=True, eq=False)
class PerformanceGains:
    """The performance of `model` minus that of `versus`, at one horizon."""

    model: HorizonPerformance
    versus: HorizonPerformance
    apparent: dict[MetricKey, Estimate]
    corrected: dict[MetricKey, Estimate]

    def get_intervals(self, keys: Iterable[MetricKey]) -> dict[MetricKey, Interval]:
        """Return the corrected gain of each of `keys` that has an interval."""
        return {key: interval for key in keys if (interval := to_interval(self.corrected[key]))}


def estimate_gains(
    model: HorizonPerformance, versus: HorizonPerformance, settings: IntervalSettings
) -> PerformanceGains:
    """Return the paired differences.

    Distances from perfect calibration are omitted, since their optimism is not an additive shift.
    """

    def is_additive(metric: AnyMetric) -> bool:
        return metric.is_comparable and not metric.bootstrap_rule

    targets = [
        replace(target, metrics=tuple(filter(is_additive, target.metrics)))
        for target in (versus.target, model.target)
    ]
    apparent = {
        key: replace(row, stage="apparent")
        for key, row in estimate_performance(targets, settings)[1].differences.items()
        if key in model.resampled.by_draw and key in versus.resampled.by_draw
    }
    corrected = {
        key: build_difference_row(
            replace(row, stage="corrected", note=None),
            row.versus,
            _estimate_corrected_gain(key, row, model, versus, settings),
            settings,
        )
        for key, row in apparent.items()
    }
    # The apparent gain of a nested model is above 0 even for noise, so it has no valid test.
    apparent = {key: replace(row, p_value=None) for key, row in apparent.items()}
    return PerformanceGains(model, versus, apparent, corrected)


def _estimate_corrected_gain(
    key: MetricKey,
    row: Estimate,
    model: HorizonPerformance,
    versus: HorizonPerformance,
    settings: IntervalSettings,
) -> Interval | str:
    if (apparent := to_interval(row)) is None:
        return row.reason or ""
    for performance in (model, versus):
        if reason := performance.corrected.estimates[key].reason:
            return reason
    differences = model.resampled.by_draw[key] - versus.resampled.by_draw[key]
    is_failed = np.isnan(differences).any(axis=0)
    if is_failed.mean() > MAX_FAILURE_RATE:
        failure_count = is_failed.sum()
        return (
            f"{failure_count:,} of {is_failed.size:,} resamples failed for one model or the other"
        )
    on_resample, on_cohort = differences[:, ~is_failed]
    interval = compute_percentile_correction(apparent, on_resample, on_cohort, settings)
    if intervals.is_zero_se(interval.upper - interval.lower):
        patient_count = model.target.sample.patient_count
        interval = intervals.widen_for_zero_count(interval, patient_count, 1, settings)
    return interval.clip_to(METRIC_REGISTRY[key.name].difference_bounds)
