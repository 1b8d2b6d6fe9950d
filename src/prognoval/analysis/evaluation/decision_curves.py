"""The net benefit of several models over a range of threshold probabilities."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from prognoval.analysis.evaluation.calibration_diagram import find_calibration_edges
from prognoval.analysis.evaluation.discrimination_curves import MAX_ROWS_TO_ALIGN, ThresholdCurve
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.threshold_grid import list_slider_thresholds
from prognoval.core.arrays import FloatArray
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics import curves
from prognoval.metrics.clinical_utility import compute_treat_all_benefit
from prognoval.metrics.cut_counts import align_edges, count_at_thresholds
from prognoval.samples.ranked_sample import RankedSample

_POINT_COUNT = 50


@dataclass(frozen=True, eq=False)
class DecisionCurve:
    """One model's net benefit at each threshold probability."""

    target_index: int
    target: EvaluationTarget
    fixed_threshold: float | None
    """The one threshold, on the ranked scale, at which a score or class flags. None for a risk."""
    curve: ThresholdCurve


@dataclass(frozen=True, eq=False)
class DecisionCurveAnalysis:
    """The decision curves of the models, and of treating everybody."""

    model_curves: tuple[DecisionCurve, ...]
    thresholds: FloatArray
    treat_all: FloatArray
    max_threshold: float
    observed_risk: float


def compute_decision_curves(targets: Sequence[EvaluationTarget]) -> DecisionCurveAnalysis | None:
    """Return the curves of the risks, and of each score or class with exactly one threshold.

    It returns None if no target has a curve.
    """
    eligible_targets = {
        index: target
        for index, target in enumerate(targets)
        if target.has_metric("net_benefit")
        and (_is_risk(target) or len(target.sample.parameters.thresholds) == 1)
    }
    if not eligible_targets:
        return None
    sample = targets[0].sample
    risk = sample.event_table.risk
    highest = max(risk, *map(_get_max_harm_threshold, eligible_targets.values()))
    max_threshold = min(float(choose_round_edges(0, 1.1 * highest, 10)[-1]), 1.0)
    thresholds = np.linspace(0, min(max_threshold, 0.99), _POINT_COUNT + 1)
    treat_all = [compute_treat_all_benefit(sample, odds) for odds in thresholds / (1 - thresholds)]
    model_curves = tuple(
        _compute_model_curve(index, target, thresholds)
        for index, target in eligible_targets.items()
    )
    return DecisionCurveAnalysis(model_curves, thresholds, np.array(treat_all), max_threshold, risk)


def _compute_model_curve(index: int, target: EvaluationTarget, grid: FloatArray) -> DecisionCurve:
    sample = target.sample
    if not _is_risk(target):
        threshold = sample.parameters.thresholds[0]
        return DecisionCurve(index, target, threshold, _compute_points(sample, grid, threshold))
    curve = _compute_points(sample, curves.select_spaced_thresholds(sample, grid))
    if sample.counts.size <= MAX_ROWS_TO_ALIGN:
        shared = [value for value in _list_shared_thresholds(sample) if value <= grid[-1]]
        thresholds = np.union1d(curve.x.round(12), shared)
        curve = replace(curve, aligned=_compute_points(sample, thresholds))
    return DecisionCurve(index, target, None, curve)


def _list_shared_thresholds(sample: RankedSample) -> Iterator[float]:
    """Yield round thresholds at the cuts that suppression admits before those of any curve."""
    yield from {*list_slider_thresholds(sample)} - {*sample.parameters.threshold_rules}
    values, edges = sample.ranking.values, find_calibration_edges(sample)
    for index in {*edges, *align_edges(sample, edges), *sample.parameters.group_edges}:
        if 0 < index < values.size:
            floors = (math.floor(values[index] * scale) / scale for scale in (100, 1000, 10_000))
            yield from islice((value for value in floors if value > values[index - 1]), 1)


def _compute_points(
    sample: RankedSample, harm_thresholds: FloatArray, fixed_threshold: float | None = None
) -> ThresholdCurve:
    flagging_thresholds = (
        harm_thresholds.tolist()
        if fixed_threshold is None
        else [fixed_threshold] * harm_thresholds.size
    )
    net_benefit = curves.compute_decision_curve(sample, harm_thresholds, fixed_threshold)
    cut_counts = count_at_thresholds(sample, flagging_thresholds)
    return ThresholdCurve(harm_thresholds, net_benefit, cut_counts)


def _is_risk(target: EvaluationTarget) -> bool:
    return target.sample.ranking.prediction.kind == "risk"


def _get_max_harm_threshold(target: EvaluationTarget) -> float:
    parameters = target.sample.parameters
    if _is_risk(target):
        return max(float(target.sample.compute_quantiles(0.99)), *parameters.thresholds)
    return 2 * (parameters.harm_threshold or 0)
