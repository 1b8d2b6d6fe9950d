"""Each model's metrics by period, aligned to one horizon and tested for change."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.evaluation import maturity
from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation, group_row_indices
from prognoval.analysis.meta_analysis.effect_sizes import EffectSize, compute_effect_size
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.estimate import Estimate
from prognoval.core.inputs import CategoricalArray
from prognoval.core.outcome import TIME_TO_EVENT_KINDS
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.registry import get_pooling_scale
from prognoval.stats import intervals
from prognoval.stats.change_detection import MIN_POINTS_FOR_TREND, Shift, fit_trend, scan_for_shift
from prognoval.stats.intervals import Interval, IntervalSettings

type SeriesKey = tuple[str | None, str]
"""The names of a model and a metric."""
type RowsByKey = dict[SeriesKey, Estimate]

_MIN_EVENTS_FOR_FIT = 5
"""With fewer, a period's slope or concordance is too far from normal to enter a test."""
_COUNT_METRICS = ("oe_ratio", "observed_risk")
_MATURE_FRACTION_WITHOUT_HORIZON = 0.8


@dataclass(frozen=True)
class ImmaturePeriod:
    """A period that is not followed to the horizon, measured at an earlier one."""

    horizon: float | None
    """None if its follow-up is too short for any comparison."""
    rows: RowsByKey
    reference_rows: RowsByKey
    """The estimates in the pooled mature periods at `horizon`."""
    full_reference_rows: RowsByKey
    """The estimates in the pooled mature periods at the requested horizon."""


@dataclass(frozen=True, eq=False)
class PeriodSeries:
    """One metric in the periods that can be tested, on its pooling scale."""

    labels: list[str]
    values: FloatArray
    covariance: FloatArray


@dataclass(frozen=True)
class DriftTests:
    """The trend and shift tests of one metric, and the observed values in chronological order."""

    observed: dict[str, float]
    yearly_change: Interval | str
    """The change per year on the metric's pooling scale, or the reason why it is not estimable."""
    trend_p_value: float | None
    shift: Shift | None


def evaluate_immature_periods(
    overall: CohortEvaluation, periods: CategoricalArray, metric_filter: Callable[[AnyMetric], bool]
) -> dict[str, ImmaturePeriod]:
    """Return, by label, the periods whose follow-up ends well before the horizon.

    Without a horizon they are those followed for much less time than the longest followed, since
    concordance depends on the length of follow-up. `metric_filter` selects the metrics.
    """
    outcome, row_indices = (
        overall.cohort.outcome,
        group_row_indices(periods.codes, len(periods.levels)),
    )
    if outcome.kind not in TIME_TO_EVENT_KINDS:
        return {}
    limits = maturity.compute_follow_up_limits(outcome, overall.horizon, row_indices)
    horizon = overall.horizon or min(float(limits.max()), float(outcome.follow_up_time.max()))
    is_mature = limits >= horizon * (1 if overall.horizon else _MATURE_FRACTION_WITHOUT_HORIZON)
    if is_mature.all() or not is_mature.any():
        return {}
    mature_rows = np.flatnonzero(is_mature[periods.codes])
    full_reference = _estimate_subset(overall, mature_rows, metric_filter)
    by_horizon: dict[float | None, list[int]] = {}
    for index in np.flatnonzero(~is_mature).tolist():
        earlier_horizon = maturity.choose_earlier_horizon(horizon, limits[index])
        by_horizon.setdefault(earlier_horizon, []).append(index)
    immature = dict.fromkeys(np.flatnonzero(~is_mature).tolist(), ImmaturePeriod(None, {}, {}, {}))
    for earlier_horizon, indices in by_horizon.items():
        if earlier_horizon is None:
            continue
        try:
            early_evaluation = maturity.evaluate_at_earlier_horizon(
                overall, mature_rows, earlier_horizon
            )
        except NotEstimableError:
            continue
        reference = _estimate_subset(early_evaluation, mature_rows, metric_filter)
        for index in indices:
            rows = _estimate_subset(early_evaluation, row_indices[index], metric_filter)
            immature[index] = ImmaturePeriod(earlier_horizon, rows, reference, full_reference)
    return {periods.levels[index]: period for index, period in immature.items()}


def _estimate_subset(
    evaluation: CohortEvaluation, rows: Int64Array, metric_filter: Callable[[AnyMetric], bool]
) -> RowsByKey:
    return {
        (row.model, row.measure): row
        for result in evaluation.evaluate_subset(rows, metric_filter).performances
        for row in result.estimates.values()
    }


def build_period_series(
    key: SeriesKey,
    rows: Mapping[str, Estimate],
    immature: Mapping[str, ImmaturePeriod],
    settings: IntervalSettings,
) -> PeriodSeries:
    """Return the series of `rows`, which are by period label and in order of time.

    An immature period enters as its difference from the mature periods at its own horizon, added
    to their value at the study's horizon. The error of that step is shared between such periods.
    """
    aligned = list(_align_periods(key, rows, immature, settings))
    labels = [label for label, _, _ in aligned]
    if not labels:
        return PeriodSeries([], np.empty(0), np.empty((0, 0)))
    values = np.array([effect.value for _, effect, _ in aligned])
    variances = np.array([effect.se**2 for _, effect, _ in aligned])
    shared = np.array([variance for _, _, variance in aligned])
    variances = _stabilize_variances(key[1], values, variances, [rows[label] for label in labels])
    return PeriodSeries(labels, values, np.diag(variances) + np.minimum.outer(shared, shared))


def compute_drift_tests(
    values: PeriodSeries,
    rows: Mapping[str, Estimate],
    years: Mapping[str, float],
    settings: IntervalSettings,
) -> DriftTests:
    """Return the trend and the largest shift in `values`, the series of `rows`."""
    observed = {label: rows[label].estimate or 0.0 for label in values.labels}
    shift = scan_for_shift(values.values, values.covariance) if len(observed) > 1 else None
    if len(observed) < MIN_POINTS_FOR_TREND:
        reason = f"a trend takes {MIN_POINTS_FOR_TREND} periods that give the measure"
        return DriftTests(observed, reason, None, shift)
    times = np.array([years[label] for label in values.labels])
    trend = fit_trend(times, values.values, values.covariance)
    yearly = intervals.compute_wald_interval(
        trend.slope, trend.se, settings, "weighted least squares"
    )
    return DriftTests(observed, yearly, intervals.compute_p_value(yearly, settings), shift)


def _align_periods(
    key: SeriesKey,
    rows: Mapping[str, Estimate],
    immature: Mapping[str, ImmaturePeriod],
    settings: IntervalSettings,
) -> Iterator[tuple[str, EffectSize, float]]:
    """Yield each usable period's label, its aligned value and the variance of the alignment."""
    scale = get_pooling_scale(key[1])
    for label, row in rows.items():
        effect = compute_effect_size(row, scale, settings.z)
        is_sparse = key[1] not in _COUNT_METRICS and _count_rarer_outcome(row) < _MIN_EVENTS_FOR_FIT
        if isinstance(effect, str) or is_sparse:
            continue
        if (period := immature.get(label)) is None:
            yield label, effect, 0.0
            continue
        if key not in period.rows:
            continue
        early, full = (
            compute_effect_size(reference[key], scale, settings.z)
            for reference in (period.reference_rows, period.full_reference_rows)
        )
        if isinstance(early, EffectSize) and isinstance(full, EffectSize):
            aligned = replace(effect, value=effect.value - early.value + full.value)
            yield label, aligned, abs(early.se**2 - full.se**2)


def _count_rarer_outcome(row: Estimate) -> int:
    return min(row.events or 0, (row.n or 0) - (row.events or 0))


def _stabilize_variances(
    metric_name: str, values: FloatArray, variances: FloatArray, rows: Sequence[Estimate]
) -> FloatArray:
    """Return variances under which extreme z values are as rare as the normal tail implies."""
    if metric_name in _COUNT_METRICS:
        # To second order, this turns the Wald statistic of a log count into the Poisson deviance.
        excess = values - np.average(values, weights=1 / variances)
        stabilised: FloatArray = variances * np.exp(np.clip(excess, -1, math.log(20)) / 3)
        return stabilised
    # A small period's own standard error is too low just when its estimate is extreme.
    sizes = np.array([(row.events or 0) * (1 - (row.events or 0) / (row.n or 1)) for row in rows])
    return variances.clip(min=np.median(variances * sizes) / sizes)
