"""The apparent performance of the final model, and the evaluator for every resample's model."""

from dataclasses import replace

import numpy as np

from prognoval.analysis.development.outcome_targets import DevelopmentTarget
from prognoval.analysis.evaluation.calibration_diagram import choose_curve_axis
from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.core.arrays import FloatArray
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics.curves import select_spaced_thresholds
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import DISTANCE_METRICS, SMOOTHER_METRICS
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.resampling.job import ApparentPerformance
from prognoval.resampling.risk_groups import RiskGroupRule
from prognoval.resampling.splits import SamplingUnits
from prognoval.resampling.stability import select_panel_rows
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import Interval, IntervalSettings

PSEP_RECIPROCAL_KEY, PSEP_KEY = MetricKey("psep_reciprocal"), MetricKey("psep")
_CALIBRATION_POINT_COUNT, _DECISION_POINT_COUNT = 40, 20


def build_group_rule(factory: TargetFactory, sample: RankedSample) -> RiskGroupRule:
    """Return the rule by which risk groups are formed on the scale of `sample`."""
    return RiskGroupRule(
        factory.group_count, factory.cuts.get_values(sample), factory.min_group_size
    )


def build_apparent_performance(
    performance: ModelPerformance,
    source: DevelopmentTarget,
    factory: TargetFactory,
    units: SamplingUnits,
    settings: IntervalSettings,
    *,
    is_stable: bool,
) -> ApparentPerformance:
    """Return the apparent intervals of `performance`, with an evaluator of the same metrics."""
    target, sample = performance.target, performance.target.sample
    prediction = sample.ranking.prediction
    names = (
        PSEP_KEY[0] if metric.name == PSEP_RECIPROCAL_KEY[0] else metric.name
        for metric in target.metrics
    )
    rule = build_group_rule(factory, sample)
    evaluator = HorizonEvaluator(
        time_grid=sample.time_grid,
        time_index=sample.to_cohort_order(sample.time_index.astype(np.float64)).astype(np.int32),
        sampling=sample.sampling,
        censoring=sample.censoring,
        final_prediction=prediction,
        parameters=replace(sample.parameters, group_edges=(), is_training_data=is_stable),
        metric_names=tuple(dict.fromkeys(names)),
        group_rule=rule if target.grouping and sample.time_grid.has_endpoint else None,
        calibration_risks=_select_calibration_risks(target),
        decision_thresholds=_select_decision_thresholds(
            target, is_full_report=factory.selection.is_full_report
        ),
        panel_rows=select_panel_rows(prediction.values, units.row_ranks),
        projection=source.projection,
        joint_outcome=source.joint_outcome,
    )
    intervals: dict[MetricKey, Interval | str] = {
        key: to_interval(row) or row.reason or "" for key, row in performance.estimates.items()
    }
    # Stored rows do not say which intervals lie at a boundary, and may lack PSEP.
    intervals |= evaluator.drop_metrics(DISTANCE_METRICS).compute_intervals(sample, settings)
    intervals.setdefault(PSEP_KEY, "all patients fall in one risk group")
    return ApparentPerformance(evaluator, sample, intervals)


def _select_calibration_risks(target: EvaluationTarget) -> FloatArray:
    if not target.has_metric(*SMOOTHER_METRICS):
        return np.empty(0)
    axis = choose_curve_axis(target)
    return np.unique(axis.select_curve_risks(target.sample, _CALIBRATION_POINT_COUNT))


def _select_decision_thresholds(target: EvaluationTarget, *, is_full_report: bool) -> FloatArray:
    sample = target.sample
    if not (is_full_report and target.has_metric("net_benefit")):
        return np.empty(0)
    if sample.ranking.prediction.kind != "risk":
        return np.empty(0)
    max_risk = max(float(sample.compute_quantiles(0.99)), *sample.parameters.thresholds)
    max_threshold = min(float(choose_round_edges(0, max_risk, 10)[-1]), 0.95)
    return select_spaced_thresholds(
        sample, np.linspace(0, max_threshold, _DECISION_POINT_COUNT + 1)
    )
