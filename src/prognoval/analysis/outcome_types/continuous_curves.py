"""The calibration curve, residuals and groups of predictions of a continuous outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from prognoval.analysis.evaluation.calibration_diagram import (
    HISTOGRAM_BIN_COUNT,
    find_calibration_edges,
    to_open_bins,
)
from prognoval.analysis.evaluation.risk_groups import ConfidenceBand
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.analysis.outcome_types.class_curves import (
    MIN_ROWS_FOR_QUARTILES,
    compute_spline_terms,
)
from prognoval.core.arrays import FloatArray
from prognoval.core.splines import KNOT_CENTILES
from prognoval.metrics.binning import compute_trimmed_range
from prognoval.metrics.calibration_splines import DEFAULT_KNOT_COUNT
from prognoval.metrics.continuous import rmse
from prognoval.metrics.curves import compute_prediction_histogram
from prognoval.metrics.interval_rules import INFLUENCE_METHOD
from prognoval.samples import grouping
from prognoval.samples.joint_sample import ContinuousSample
from prognoval.stats import intervals
from prognoval.stats.intervals import Interval, IntervalSettings

_POINT_COUNT = 80
_MIN_ROWS_PER_TERM = 5
_MAX_CONDITION_NUMBER = 1e12


@dataclass(frozen=True)
class GroupMeans:
    """The means of one group of consecutive predictions."""

    patient_count: int
    predicted: float
    observed: Interval | str


@dataclass(frozen=True, eq=False)
class ContinuousFigures:
    """The numbers of one model's calibration plot, residual plot and table of groups."""

    points: tuple[GroupMeans, ...]
    curve: ConfidenceBand | None
    histogram_edges: FloatArray
    histogram_counts: FloatArray
    residual_quantiles: FloatArray
    """For each of `points`: the 10th, 50th and 90th centile of the residuals, or NaN."""
    groups: dict[str, GroupMeans]
    """The risk groups, by label."""
    predicted_mean: float
    rmse: float


def compute_continuous_figures(
    sample: ContinuousSample, factory: TargetFactory, settings: IntervalSettings
) -> ContinuousFigures:
    """Return the figures of `sample`, with the risk groups and knots that `factory` defines."""
    cuts = factory.cuts.get_values(sample)
    groups = (
        grouping.group_by_values(sample, cuts)
        if cuts
        else grouping.group_by_quantiles(sample, factory.group_count)
    ).merge_small_groups(sample, factory.min_group_size)
    edges, (low, high) = find_calibration_edges(sample), compute_trimmed_range(sample, 0.005)
    margin = 0.0 if high > low else abs(low) / 2 or 0.5
    histogram_edges = np.linspace(low - margin, high + margin, HISTOGRAM_BIN_COUNT + 1)
    knot_count = factory.parameters.knot_count or DEFAULT_KNOT_COUNT
    return ContinuousFigures(
        _estimate_group_means(sample, edges, settings),
        _fit_curve(sample, np.linspace(low, high, _POINT_COUNT), knot_count, settings),
        histogram_edges,
        compute_prediction_histogram(sample, to_open_bins(histogram_edges)),
        np.array([_compute_residual_quantiles(sample, slice(*rows)) for rows in pairwise(edges)]),
        dict(
            zip(groups.labels, _estimate_group_means(sample, groups.edges, settings), strict=True)
        ),
        sample.estimate_weighted_mean(sample.ranking.values).value,
        rmse(sample).value,
    )


def _estimate_group_means(
    sample: ContinuousSample, edges: Sequence[int], settings: IntervalSettings
) -> tuple[GroupMeans, ...]:
    def estimate_group(start: int, end: int) -> GroupMeans:
        count = round(sample.unweighted.counts[start:end].sum())
        predicted = sample.estimate_mean(sample.ranking.values, start, end).value
        if count < 2:
            return GroupMeans(count, predicted, "the group has one patient")
        mean = sample.estimate_mean(sample.observed, start, end).apply_bessel_correction(count)
        t_settings = replace(
            settings, degrees_of_freedom=min(settings.degrees_of_freedom, count - 1)
        )
        se = mean.compute_se()
        observed = intervals.compute_wald_interval(mean.value, se, t_settings, INFLUENCE_METHOD)
        return GroupMeans(count, predicted, observed)

    return tuple(estimate_group(*rows) for rows in pairwise(edges))


def _compute_residual_quantiles(sample: ContinuousSample, rows: slice) -> FloatArray:
    if sample.unweighted.counts[rows].sum() < MIN_ROWS_FOR_QUARTILES:
        return np.full(3, math.nan)
    weights = None if sample.unweighted_counts is None else sample.counts[rows]
    quantiles = np.quantile(
        sample.residuals[rows], (0.1, 0.5, 0.9), weights=weights, method="inverted_cdf"
    )
    # Each is one patient's residual, so it is rounded.
    return np.array([float(f"{value:.2g}") for value in quantiles])


def _fit_curve(
    sample: ContinuousSample, grid: FloatArray, knot_count: int, settings: IntervalSettings
) -> ConfidenceBand | None:
    """Return the least-squares spline of the outcome on the prediction, with a sandwich band."""
    if grid[0] == grid[-1] or sample.unweighted.patient_count < _MIN_ROWS_PER_TERM * knot_count:
        return None
    centre, scale = grid.mean(), grid[-1] - grid[0]
    knots = (sample.compute_quantiles(KNOT_CENTILES[knot_count]) - centre) / scale
    design, grid_design = (
        np.vstack([np.ones(values.size), compute_spline_terms((values - centre) / scale, knots)])
        for values in (sample.ranking.values, grid)
    )
    gram = (design * sample.counts) @ design.T
    if not np.linalg.cond(gram) < _MAX_CONDITION_NUMBER:
        return None
    projection = np.linalg.solve(gram, design)
    coefficients = projection @ (sample.counts * sample.observed)
    covariance = sample.compute_covariance(projection * (sample.observed - coefficients @ design))
    fitted = coefficients @ grid_design
    margins = settings.z * np.sqrt(np.abs((covariance @ grid_design * grid_design).sum(axis=0)))
    return ConfidenceBand(grid, fitted, fitted - margins, fitted + margins)
