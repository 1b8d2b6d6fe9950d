"""The points, smooth curve and histogram of a model's calibration plot."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from prognoval.analysis.evaluation.risk_groups import (
    ConfidenceBand,
    compute_mean_risks,
    estimate_observed_risk,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import CutCounts
from prognoval.core.errors import NotEstimableError
from prognoval.core.round_numbers import choose_round_edges, choose_round_step
from prognoval.metrics import curves
from prognoval.metrics.binning import (
    compute_tail_proportion,
    compute_trimmed_range,
    select_spaced_indices,
)
from prognoval.metrics.calibration_splines import (
    fit_cox_curve,
)
from prognoval.metrics.cut_counts import align_edges, count_cuts
from prognoval.metrics.registry import SMOOTHER_METRICS
from prognoval.metrics.smoothers import fit_calibration_curve
from prognoval.samples.grouping import group_by_quantiles
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import UNIT_BOUNDS, Interval, IntervalSettings

HISTOGRAM_BIN_COUNT = 40
_MIN_PATIENTS_FOR_DECILES = 200
_CURVE_POINT_COUNT = 80
_CROWDED_FRACTION = 0.1
_MAX_RARE_RISK = 0.05
_MIN_LOG_RISK = 1e-6


@dataclass(frozen=True)
class RiskAxis:
    """The limits and scale that both axes of a calibration plot share."""

    low: float
    high: float
    is_log: bool = False

    def space_risks(self, first: float, last: float, count: int) -> FloatArray:
        """Return `count` risks from `first` to `last`, evenly spaced on this scale."""
        return (np.geomspace if self.is_log else np.linspace)(first, last, count)

    def select_curve_risks(self, sample: RankedSample, count: int) -> FloatArray:
        """Return `count` risks on this axis that span nearly all of `sample`, or none."""
        first, last = compute_trimmed_range(sample, 0.005)
        if self.is_log:  # Its lowest risks need more digits than the trimmed range keeps.
            tail = compute_tail_proportion(sample.unweighted.patient_count, 0.005)
            first = float(f"{sample.compute_quantiles(tail):.2g}")
        first, last = max(first, self.low), min(last, self.high)
        return self.space_risks(first, last, count if first <= last else 0)


@dataclass(frozen=True)
class GroupedCalibration:
    """The mean predicted risk and the observed risk in consecutive groups of patients."""

    predicted_risks: tuple[float, ...]
    observed_risks: tuple[Interval | str, ...]
    cut_counts: tuple[CutCounts, ...]


@dataclass(frozen=True, eq=False)
class CalibrationDiagram:
    """The numbers of one calibration plot."""

    method: Literal["logistic", "cox"]
    groups: GroupedCalibration
    aligned_groups: GroupedCalibration | None
    """Groups cut at the thresholds of other tables, for suppression. None if they are the same."""
    curve: ConfidenceBand | None
    """None if the smooth curve is not estimable."""
    axis: RiskAxis
    histogram_edges: FloatArray
    histogram_counts: FloatArray


def compute_calibration_diagrams(
    target: EvaluationTarget, settings: IntervalSettings
) -> tuple[CalibrationDiagram, ...]:
    """Return a diagram for each kind of calibration curve that the metrics of `target` use."""
    diagrams = []
    if target.has_metric(*SMOOTHER_METRICS):
        diagrams.append(_compute_diagram("logistic", target, settings))
    if target.has_metric("cox_ici"):
        diagrams.append(_compute_diagram("cox", target, settings))
    return tuple(diagrams)


def to_open_bins(edges: FloatArray) -> FloatArray:
    """Return the lower edges of bins, of which the first and last are unbounded."""
    return np.append(-np.inf, edges[1:-1])


def find_calibration_edges(sample: RankedSample) -> list[int]:
    """Return the row edges of equal-sized groups, merged where ties or a small cohort leave few."""
    grouping = group_by_quantiles(
        sample, 10 if sample.patient_count >= _MIN_PATIENTS_FOR_DECILES else 5
    )
    kept_indices = select_spaced_indices(np.cumsum([0.0, *grouping.count_patients(sample)]))
    return list(dict.fromkeys(grouping.edges[index] for index in kept_indices))


def _estimate_groups(
    sample: RankedSample, edges: Sequence[int], settings: IntervalSettings
) -> GroupedCalibration:
    tables = (sample.tabulate_rows(*rows) for rows in pairwise(edges))
    observed_risks = tuple(estimate_observed_risk(table, settings) for table in tables)
    return GroupedCalibration(
        compute_mean_risks(sample, edges), observed_risks, count_cuts(sample, edges)
    )


def _compute_diagram(
    method: Literal["logistic", "cox"], target: EvaluationTarget, settings: IntervalSettings
) -> CalibrationDiagram:
    sample = target.sample
    edges = find_calibration_edges(sample)
    groups, aligned_groups, curve = _estimate_groups(sample, edges, settings), None, None
    if (aligned_edges := align_edges(sample, edges)) != edges:
        aligned_groups = _estimate_groups(sample, aligned_edges, settings)
    axis = RiskAxis(*target.risk_range) if target.risk_range else _choose_axis(sample, groups)
    fit_curve = fit_cox_curve if method == "cox" else fit_calibration_curve
    if (risks := axis.select_curve_risks(sample, _CURVE_POINT_COUNT)).size:
        with suppress(NotEstimableError):
            band = np.clip(fit_curve(sample).compute_band(risks, settings.z), *UNIT_BOUNDS)
            curve = ConfidenceBand(risks, *band)
    if curve and not target.risk_range:
        axis = replace(axis, high=max(axis.high, _round_risk_up(curve.y.max())))
    histogram = compute_risk_histogram(sample, axis)
    return CalibrationDiagram(method, groups, aligned_groups, curve, axis, *histogram)


def compute_risk_histogram(sample: RankedSample, axis: RiskAxis) -> tuple[FloatArray, FloatArray]:
    """Return the edges and counts of bars along `axis`. Each end bar includes those beyond it."""
    edges = axis.space_risks(axis.low, axis.high, HISTOGRAM_BIN_COUNT + 1)
    return edges, curves.compute_prediction_histogram(sample, to_open_bins(edges))


def _round_risk_up(risk: float) -> float:
    # At six digits, as it is plotted, so that rounding error cannot add a step to the axis.
    return min(float(choose_round_edges(0, float(f"{risk:.6g}"), 10)[-1]), 1.0)


def _find_log_axis_minimum(sample: RankedSample, high: float) -> float | None:
    """Return the lower limit of a logarithmic axis that ends at `high`, or None if linear suits.

    It is logarithmic for a rare outcome, if half of the patients would crowd against the origin.
    """
    is_crowded = float(sample.compute_quantiles(0.5)) < _CROWDED_FRACTION * high
    if not (is_crowded and sample.estimate_mean(sample.ranking.values).value < _MAX_RARE_RISK):
        return None
    lowest, highest = compute_trimmed_range(sample, 0.005)
    lowest_group = min(compute_mean_risks(sample, find_calibration_edges(sample)))
    if lowest_group < _MIN_LOG_RISK or highest <= lowest:
        return None
    return choose_round_step(lowest_group / 4, 1)


def choose_curve_axis(target: EvaluationTarget) -> RiskAxis:
    """Return the axis of a plot without grouped points. Without `risk_range`, it ends at 1."""
    if target.risk_range:
        return RiskAxis(*target.risk_range)
    _, highest = compute_trimmed_range(target.sample, 0.005)
    low = _find_log_axis_minimum(target.sample, _round_risk_up(highest))
    return RiskAxis(low or 0.0, 1.0, is_log=low is not None)


def _choose_axis(sample: RankedSample, groups: GroupedCalibration) -> RiskAxis:
    """Return round limits that cover the points and their intervals, and nearly every patient."""
    upper_limits = (risk.upper for risk in groups.observed_risks if isinstance(risk, Interval))
    _, highest = compute_trimmed_range(sample, 0.005)
    high = _round_risk_up(max(highest, *groups.predicted_risks, *upper_limits))
    low = _find_log_axis_minimum(sample, high)
    return RiskAxis(low or 0.0, high, is_log=low is not None)
