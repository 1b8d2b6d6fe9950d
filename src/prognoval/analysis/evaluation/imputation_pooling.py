"""Pools the estimates of several imputed data sets by Rubin's rules."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognoval.analysis.evaluation.estimate_rows import (
    build_difference_row,
    build_estimate_row,
    to_interval,
)
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.estimate import Estimate
from prognoval.core.traits import SCALE_TRAITS
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY, get_pooling_scale
from prognoval.metrics.separation import invert_interval
from prognoval.stats.intervals import Interval, IntervalSettings, is_zero_se
from prognoval.stats.pooling_scale import PoolingScale


def pool_imputations(
    targets: Sequence[EvaluationTarget],
    imputed_results: Sequence[Sequence[ModelPerformance]],
    settings: IntervalSettings,
) -> list[ModelPerformance]:
    """Return the pooled performance of each of `targets`.

    `imputed_results` holds the results of each imputed data set, in the order of `targets`.
    """
    pooled = []
    for target, results in zip(targets, zip(*imputed_results, strict=True), strict=True):
        result, first = ModelPerformance(target), results[0]
        for key, row in first.estimates.items():
            result.estimates[key] = build_estimate_row(
                row, _pool_rows([imputed.estimates[key] for imputed in results], settings)
            )
        for key, row in first.differences.items():
            difference = _pool_rows([imputed.differences[key] for imputed in results], settings)
            result.differences[key] = build_difference_row(row, row.versus, difference, settings)
        psep, key = result.get_interval("psep"), MetricKey("psep_reciprocal")
        if psep and psep.estimate and key in result.estimates:
            result.estimates[key] = build_estimate_row(
                replace(result.estimates[key], reason=None), invert_interval(psep)
            )
        pooled.append(result)
    return pooled


def _pool_rows(rows: Sequence[Estimate], settings: IntervalSettings) -> Interval | str:
    intervals = [interval for row in rows if (interval := to_interval(row))]
    if len(intervals) < len(rows):
        reason = next(row.reason for row in rows if row.reason)
        return f"in {len(rows) - len(intervals)} of {len(rows)} imputed sets, {reason}"
    scale = get_pooling_scale(rows[0].measure, is_difference=rows[0].versus is not None)
    is_at_bound = any(
        math.isinf(scale.transform(limit))
        for imputed in intervals
        for limit in (imputed.lower, imputed.upper)
    )
    if is_at_bound or METRIC_REGISTRY[rows[0].measure].bootstrap_rule:
        scale = PoolingScale("linear", scale.bounds)
    return apply_rubins_rules(intervals, scale, settings)


def _compute_degrees_of_freedom(
    missing_fraction: float, imputation_count: int, complete_data_df: float
) -> float:
    """Return Barnard and Rubin's degrees of freedom, which are Rubin's own for a large sample.

    They are at least 1: theirs tend to 0 with `missing_fraction` near 1, and the limits overflow.
    """
    observed_data_df = (
        complete_data_df * (1 - 2 / (complete_data_df + 3)) * max(1 - missing_fraction, 1e-9)
    )
    reciprocal = missing_fraction**2 / (imputation_count - 1) + 1 / observed_data_df
    return max(1 / reciprocal, 1.0) if reciprocal else math.inf


def apply_rubins_rules(
    intervals: Sequence[Interval], scale: PoolingScale, settings: IntervalSettings
) -> Interval:
    """Return the pooled interval of `intervals`, one for each imputed data set, computed on
    `scale`.

    Each side has its own within-imputation variance, recovered from the limits. For normal
    intervals on `scale` that gives Rubin's total variance exactly. Identical intervals are returned
    unchanged, whatever their method.
    """
    imputation_count = len(intervals)
    value, lower, upper = np.array(
        [[*map(scale.transform, (i.estimate, i.lower, i.upper))] for i in intervals]
    ).T
    within = float(
        np.mean(
            [
                (interval.se * scale.compute_derivative(interval.estimate)) ** 2
                for interval in intervals
            ]
        )
    )
    between = (
        float(np.var(value - value[0], ddof=1)) * (1 + 1 / imputation_count)
        if imputation_count > 1
        else 0.0
    )
    quantile = settings.z
    if between:
        # A bound with no standard error, as in a single cluster, still has a width.
        half_widths = (upper - lower) / (2 * settings.z)
        within_variance = (
            float(np.mean(half_widths**2)) if is_zero_se(math.sqrt(within)) else within
        )
        degrees_of_freedom = _compute_degrees_of_freedom(
            between / (within_variance + between), imputation_count, settings.degrees_of_freedom
        )
        quantile = replace(settings, degrees_of_freedom=degrees_of_freedom).z

    def compute_margin(limits: np.ndarray) -> float:
        return quantile * math.sqrt(np.mean((limits - value) ** 2) / settings.z**2 + between)

    mean = float(value.mean())
    estimate = scale.inverse_transform(mean)
    return Interval(
        estimate,
        math.sqrt(within + between) / scale.compute_derivative(estimate),
        scale.inverse_transform(mean - compute_margin(lower)),
        scale.inverse_transform(mean + compute_margin(upper)),
        f"{intervals[0].method}; Rubin's rules over {imputation_count} sets, {scale.name} scale",
        traits=(*intervals[0].traits, *SCALE_TRAITS[scale.name], "multiply_imputed"),
    )
