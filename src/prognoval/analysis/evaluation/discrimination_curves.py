"""The ROC and precision-recall curves of several models or cohorts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.evaluation.calibration_diagram import find_calibration_edges
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.threshold_grid import list_slider_thresholds
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import CutCounts
from prognoval.core.errors import NotEstimableError
from prognoval.metrics import curves
from prognoval.metrics.cut_counts import align_edges, count_at_thresholds
from prognoval.samples.ranked_sample import RankedSample

type CurveFunction = Callable[[RankedSample, FloatArray | None], tuple[FloatArray, FloatArray]]

MAX_ROWS_TO_ALIGN = 20_000
"""In a larger cohort, enough of a curve's own points fit the shared grid of cuts."""


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """A curve with one point for each threshold, and the counts of patients at each."""

    x: FloatArray
    y: FloatArray
    cut_counts: tuple[CutCounts, ...]
    aligned: ThresholdCurve | None = None
    """The same curve, including the thresholds of other tables and plots, for suppression."""


@dataclass(frozen=True, eq=False)
class DiscriminationCurves:
    """One target's curves. Each is None if its metric was not selected or is not estimable."""

    target: EvaluationTarget
    roc: ThresholdCurve | None
    precision_recall: ThresholdCurve | None


def compute_discrimination_curves(
    targets: Sequence[EvaluationTarget],
) -> tuple[DiscriminationCurves, ...]:
    """Return the curves of each of `targets`."""
    return tuple(
        DiscriminationCurves(
            target,
            _estimate_curve(target, "auc", curves.compute_roc_curve),
            _estimate_curve(target, "average_precision", curves.compute_precision_recall_curve),
        )
        for target in targets
    )


def _estimate_curve(
    target: EvaluationTarget, metric_name: str, compute_curve: CurveFunction
) -> ThresholdCurve | None:
    if not target.has_metric(metric_name):
        return None
    sample = target.sample
    try:
        curve = _compute_points(sample, compute_curve, None)
        if sample.counts.size > MAX_ROWS_TO_ALIGN:
            return curve
        aligned = _compute_points(sample, compute_curve, _list_shared_thresholds(sample))
    except NotEstimableError:
        return None
    return replace(curve, aligned=aligned)


def _compute_points(
    sample: RankedSample, compute_curve: CurveFunction, thresholds: FloatArray | None
) -> ThresholdCurve:
    x, y = compute_curve(sample, thresholds)
    thresholds = curves.get_roc_thresholds(sample) if thresholds is None else thresholds
    with_origin = np.append(np.inf, thresholds)[-x.size :]
    return ThresholdCurve(x, y, count_at_thresholds(sample, with_origin.tolist()))


def _list_shared_thresholds(sample: RankedSample) -> FloatArray:
    """Return the curve's thresholds with those of the slider, risk groups and calibration plot."""
    thresholds = [*curves.get_roc_thresholds(sample).tolist(), *list_slider_thresholds(sample)]
    calibration_edges = find_calibration_edges(sample)
    indices = {*map(sample.ranking.find_first_at_least, thresholds), *sample.parameters.group_edges}
    indices |= {*calibration_edges, *align_edges(sample, calibration_edges)}
    return sample.ranking.values[sorted(indices - {sample.counts.size}, reverse=True)]
