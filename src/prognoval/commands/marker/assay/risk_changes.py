"""The changes in patients' risks when the new assay replaces the old one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Prediction
from prognoval.core.round_numbers import choose_round_edges
from prognoval.stats import intervals
from prognoval.stats.agreement import estimate_mean, estimate_quantile
from prognoval.stats.intervals import Interval, IntervalSettings

_BIN_COUNT = 30
_MIN_HISTOGRAM_LIMIT = 0.005


@dataclass(frozen=True)
class RiskChangeSpec:
    """The horizons and thresholds at which risks are compared."""

    horizons: tuple[float | None, ...]
    time_unit: str | None
    thresholds: tuple[float, ...]
    """If empty, the rounded quartiles of the old assay's risks are used."""


@dataclass(frozen=True)
class ThresholdCrossing:
    """The proportions of patients whose risk crosses `threshold`."""

    threshold: float
    total: Interval
    upwards: Interval
    downwards: Interval


@dataclass(frozen=True, eq=False)
class AssayRiskChange:
    """The risks by one assay minus those by the old assay."""

    assay_name: str
    mean: Interval
    mean_absolute: Interval
    absolute_95th_centile: Interval
    crossings: tuple[ThresholdCrossing, ...]
    histogram: FloatArray
    """The patients in each bin. The first and last bins include all larger changes."""


@dataclass(frozen=True, eq=False)
class RiskChanges:
    """The changes in risk at one horizon."""

    horizon: float | None
    patient_count: int
    by_assay: tuple[AssayRiskChange, ...]
    histogram_edges: FloatArray


def estimate_risk_changes(
    predictions: Sequence[Prediction], thresholds: Sequence[float], settings: IntervalSettings
) -> RiskChanges:
    """Compare each of `predictions` with the first, which is the old assay's."""
    old, *alternatives = predictions
    thresholds = thresholds or _compute_rounded_quartiles(old.values)
    absolute_changes = np.abs([new.values - old.values for new in alternatives])
    limit = max(float(np.quantile(absolute_changes, 0.99)), _MIN_HISTOGRAM_LIMIT)
    edges = choose_round_edges(-limit, limit, _BIN_COUNT)
    changes = (_estimate_change(old, new, thresholds, edges, settings) for new in alternatives)
    return RiskChanges(old.horizon, old.values.size, tuple(changes), edges)


def _compute_rounded_quartiles(risks: FloatArray) -> list[float]:
    rounded = (float(f"{risk:.2g}") for risk in np.quantile(risks, [0.25, 0.5, 0.75]))
    return sorted({risk for risk in rounded if 0 < risk < 1})


def _estimate_change(
    old: Prediction,
    new: Prediction,
    thresholds: Sequence[float],
    edges: FloatArray,
    settings: IntervalSettings,
) -> AssayRiskChange:
    change = new.values - old.values

    def restrict_interval(interval: Interval, bounds: intervals.Bounds) -> Interval:
        if intervals.is_zero_se(interval.upper - interval.lower):
            interval = intervals.widen_for_zero_count(interval, change.size, 1, settings)
        return interval.clip_to(bounds)

    def estimate_crossing(threshold: float) -> ThresholdCrossing:
        before, after = old.values >= threshold, new.values >= threshold
        proportions = (
            intervals.compute_wilson_interval(float(mask.mean()), mask.size, settings)
            for mask in (before != after, after & ~before, before & ~after)
        )
        return ThresholdCrossing(threshold, *proportions)

    mean_absolute = estimate_mean(np.abs(change), settings)
    upper_centile = estimate_quantile(np.abs(change), 0.95, settings)
    return AssayRiskChange(
        assay_name=new.model,
        mean=restrict_interval(estimate_mean(change, settings), intervals.DIFFERENCE_BOUNDS),
        mean_absolute=restrict_interval(mean_absolute, intervals.UNIT_BOUNDS),
        absolute_95th_centile=restrict_interval(upper_centile, intervals.UNIT_BOUNDS),
        crossings=tuple(map(estimate_crossing, thresholds)),
        histogram=np.histogram(change.clip(edges[0], edges[-1]), edges)[0].astype(np.float64),
    )
