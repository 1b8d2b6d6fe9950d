"""Internal-external cross-validation: each held-out centre, and their random-effects summary."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, expit, logit

from prognoval.analysis.evaluation.cohort_evaluation import group_row_indices
from prognoval.analysis.evaluation.estimate_rows import (
    build_blank_row,
    build_estimate_row,
    to_interval,
)
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.estimate import POOLED, Estimate
from prognoval.core.inputs import CategoricalArray
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import CONCORDANCE_METRICS, METRIC_REGISTRY, MODEL_FREE_METRICS
from prognoval.resampling.accumulators import CorrectedPerformance, HeldOutPredictions
from prognoval.resampling.cross_validation import build_held_out_samples
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.stats.intervals import Interval, IntervalSettings
lazy from prognoval.analysis.evaluation.strata import is_stratum_metric
lazy from prognoval.analysis.meta_analysis.pooling import MetaAnalysis, pool_estimates

_WIDENED_METHOD = "held-out predictions, interval widened to hold that of the centres' summary"
_WITHIN_CENTRES_NOTE = "The summary of the values within centres, as the corrected value is."
_INTERCEPT_KEY = MetricKey("calibration_intercept")
_HETEROGENEITY_P = 0.2
"""Intervals widen only below this P value. Always widening covers 98% if centres are alike."""
_NO_MODEL_REASON = "no model could be built without this centre"


@dataclass(frozen=True, eq=False)
class CentrePerformance:
    """The held-out estimates of each centre, and their pooled summary."""

    rows: tuple[Estimate, ...]
    pooled: MetaAnalysis
    apparent: ModelPerformance
    """The final model in all the patients, with AUC and C summarised within centres."""

    def adjust_overall(self, corrected: CorrectedPerformance) -> CorrectedPerformance:
        """Return `corrected` with the pooled estimates of rank metrics, which hold within centres.

        If centres are heterogeneous, the other intervals widen to enclose the pooled interval,
        since the errors of centres cancel when their rows are combined.
        """
        intervals = dict(corrected.intervals)
        for row in self.pooled.rows:
            key, summary = MetricKey(row.measure, row.threshold), to_interval(row)
            if isinstance(interval := intervals[key], str) or row.measure in MODEL_FREE_METRICS:
                continue
            if row.measure in CONCORDANCE_METRICS:
                intervals[key] = summary or row.reason or ""
            elif summary and self._is_heterogeneous(key, summary, interval):
                lower = min(interval.lower, summary.lower)
                upper = max(interval.upper, summary.upper)
                se = max(interval.se, summary.se)
                intervals[key] = replace(
                    interval, se=se, lower=lower, upper=upper, method=_WIDENED_METHOD, traits=()
                )
        band = _widen_band(
            corrected.calibration,
            corrected.intervals.get(_INTERCEPT_KEY),
            intervals.get(_INTERCEPT_KEY),
        )
        return replace(corrected, intervals=intervals, calibration=band, by_fold={})

    def _is_heterogeneous(self, key: MetricKey, summary: Interval, overall: Interval) -> bool:
        """Return whether the centres vary by more than the standard error of `overall` explains."""
        rows = (row for row in self.rows if (row.measure, row.threshold) == key)
        degrees_of_freedom = max(sum(row.estimate is not None for row in rows) - 1, 1)
        return bool(
            summary.se**2 * degrees_of_freedom
            > overall.se**2 * chdtri(degrees_of_freedom, _HETEROGENEITY_P)
        )


def estimate_centre_performance(
    evaluator: HorizonEvaluator,
    apparent: ModelPerformance,
    corrected: CorrectedPerformance,
    centres: CategoricalArray,
    factory: TargetFactory,
    settings: IntervalSettings,
) -> CentrePerformance:
    """Evaluate the held-out predictions of `corrected` in each centre, and pool the results."""
    held_out, target = corrected.held_out, apparent.target
    assert held_out
    has_thresholds = target.has_explicit_thresholds or bool(factory.protocol_thresholds)
    names = tuple(
        name
        for name in evaluator.metric_names
        if is_stratum_metric(
            METRIC_REGISTRY[name], factory.selection.explicit_names, has_thresholds
        )
    )
    evaluator = evaluator.select_metrics(names)
    centre_rows = group_row_indices(centres.codes, len(centres.levels))

    def evaluate_centres(
        centre_evaluator: HorizonEvaluator, predictions: HeldOutPredictions
    ) -> list[tuple[str, Estimate]]:
        return [
            (label, replace(row, stage="corrected"))
            for label, rows in zip(centres.levels, centre_rows, strict=True)
            for row in _evaluate_centre(centre_evaluator, target, predictions, rows, settings)
        ]

    labelled_rows = evaluate_centres(evaluator, held_out)
    # Optimism is a difference, so both sides compare the same pairs of the same centres.
    final_values = np.where(np.isnan(held_out.values), np.nan, evaluator.final_prediction.values)
    final_rows = evaluate_centres(
        evaluator.select_metrics(CONCORDANCE_METRICS), replace(held_out, values=final_values)
    )
    apparent_rows = dict(apparent.estimates)
    for row in pool_estimates(final_rows, settings).rows:
        key = MetricKey(row.measure)
        summary = build_estimate_row(apparent_rows[key], to_interval(row) or row.reason or "")
        apparent_rows[key] = replace(summary, note=_WITHIN_CENTRES_NOTE)
    return CentrePerformance(
        tuple(replace(row, centre=label) for label, row in labelled_rows),
        pool_estimates(labelled_rows, settings, centre=POOLED),
        replace(apparent, estimates=apparent_rows),
    )


def _widen_band(
    band: FloatArray, fixed: Interval | str | None, widened: Interval | str | None
) -> FloatArray:
    """Add to the calibration `band` what the intercept's interval gained between centres."""
    if fixed is widened or not (isinstance(fixed, Interval) and isinstance(widened, Interval)):
        return band
    gain = ((widened.upper - widened.lower) ** 2 - (fixed.upper - fixed.lower) ** 2) / 4
    curve, *limits = logit(band.clip(1e-12, 1 - 1e-12))
    below, above = np.sqrt(np.square(limits - curve) + gain)
    return np.array([band[0], expit(curve - below), expit(curve + above)])


def _evaluate_centre(
    evaluator: HorizonEvaluator,
    target: EvaluationTarget,
    predictions: HeldOutPredictions,
    rows: Int64Array,
    settings: IntervalSettings,
) -> Iterator[Estimate]:
    if rows.size == 1:  # Its results would be one patient's data.
        blanks = (replace(build_blank_row(target, key), n=1, events=None) for key in evaluator.keys)
        yield from (build_estimate_row(blank, "it has only one patient") for blank in blanks)
        return
    if np.isnan(predictions.values[rows]).any():
        centre_target = replace(
            target,
            sample=evaluator.restrict_sample(
                evaluator.build_sample(evaluator.final_prediction.values[rows], rows)
            ),
        )
        yield from (
            build_estimate_row(build_blank_row(centre_target, key), _NO_MODEL_REASON)
            for key in evaluator.keys
        )
        return
    for view_evaluator, sample in build_held_out_samples(evaluator, predictions, rows):
        centre_target = replace(target, sample=evaluator.restrict_sample(sample))
        intervals = view_evaluator.compute_intervals(sample, settings)
        for key, value in view_evaluator.compute_values(sample).items():
            reason = value if isinstance(value, str) else "it has no interval"
            yield build_estimate_row(
                build_blank_row(centre_target, key), intervals.get(key) or reason
            )
