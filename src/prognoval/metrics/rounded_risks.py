"""Calibration where risks are rounded to 0 or 1.

Such a risk lies anywhere within half a step of the end, and the other risks do not determine its
mean. Slopes exclude those rows. Measures that need every row get a wider interval.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import bdtrc

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.kernels.follow_up import CENSORED
from prognoval.metrics.definition import AnyMetric, MetricFamily
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats.intervals import Interval, IntervalSettings

_MIN_ROUNDING_P = 0.001
_END_MEAN_SD = 0.1
"""The SD of the error in the estimated mean risk at 0 or 1, in rounding steps. It was about 0.08
over beta, gamma, t, uniform and bimodal distributions of risk."""


@dataclass(frozen=True)
class EndRisks:
    """The patients with a risk of exactly 0 or 1, counted without weights."""

    patient_count: float
    exception_count: float
    """Events at a risk of 0, and known non-events at a risk of 1."""
    is_rounded: bool
    """Whether the risks are rounded, and risks within half a step explain the exceptions."""


def _find_interior_rows(sample: RankedSample) -> slice:
    """Return the ranked rows whose risk is strictly between 0 and 1."""
    ranking = sample.ranking
    return slice(int(ranking.values.searchsorted(0, side="right")), ranking.find_first_at_least(1))


def count_end_risks(sample: RankedSample) -> EndRisks:
    """Count the risks of 0 or 1 in `sample`, which must hold risks, and their exceptions."""
    sample, interior = sample.unweighted, _find_interior_rows(sample)
    zeros, ones = slice(interior.start), slice(interior.stop, None)
    counts, is_case, rounding = sample.counts, sample.is_case, sample.ranking.rounding
    is_control = ~is_case[ones] & (sample.time_grid.status[sample.time_index[ones]] != CENSORED)
    patient_count = float(counts[zeros].sum() + counts[ones].sum())
    exception_count = float(counts[zeros] @ is_case[zeros] + counts[ones] @ is_control)
    is_rounded = rounding is not None and bool(
        bdtrc(round(exception_count) - 1, round(patient_count), rounding.step / 2) > _MIN_ROUNDING_P
    )
    return EndRisks(patient_count, exception_count, is_rounded)


@cache_per_sample
def excludes_end_risks(sample: RankedSample) -> bool:
    """Return whether slopes exclude the risks of 0 or 1. Those that the outcomes refute stay in."""
    rounding = sample.ranking.rounding
    return rounding is not None and rounding.is_dense and count_end_risks(sample).is_rounded


def _zero_end_rows(sample: RankedSample, values: FloatArray) -> FloatArray:
    rows, result = _find_interior_rows(sample), np.zeros(values.size)
    result[rows] = values[rows]
    return result


@cache_per_sample
def _select_interior(sample: RankedSample) -> RankedSample:
    """Return `sample` with a count of 0 for each risk of 0 or 1."""
    risks = sample.ranking.values[_find_interior_rows(sample)]
    if risks[0] == risks[-1]:
        raise NotEstimableError("the risks are rounded so coarsely that only one is not 0 or 1")
    return replace(
        sample,
        counts=_zero_end_rows(sample, sample.counts),
        unweighted_counts=None
        if sample.unweighted_counts is None
        else _zero_end_rows(sample, sample.unweighted_counts),
        parent=sample.parent and _select_interior(sample.parent),
    )


def adapt_to_rounding(metric: AnyMetric) -> AnyMetric:
    """Return `metric`, changed to exclude risks rounded to 0 or 1 if it is a slope.

    Selecting rows by their prediction does not bias a regression on that prediction.
    """
    if metric.family is not MetricFamily.CALIBRATION_SLOPE:
        return metric

    def estimate_slope(sample: RankedSample) -> LinearizedEstimate:
        if not excludes_end_risks(sample.original):
            return metric.estimate(sample)
        slope = metric.estimate(interior := _select_interior(sample))
        rows = sample if slope.rows is interior else sample.without_entry_weights
        return LinearizedEstimate.from_influence(
            slope.value, rows, lambda: _zero_end_rows(sample, slope.compute_influence())
        )

    def compute_interval(
        sample: RankedSample, slope: LinearizedEstimate, settings: IntervalSettings
    ) -> Interval:
        if not excludes_end_risks(sample.original):
            return metric.compute_interval(sample, slope, settings)
        interval = metric.compute_interval(_select_interior(sample), slope, settings)
        return replace(interval, method=f"{interval.method}; without risks rounded to 0 or 1")

    return replace(metric, estimate=estimate_slope, compute_interval=compute_interval)


def widen_for_rounding(
    interval: Interval, metric: AnyMetric, sample: RankedSample, settings: IntervalSettings
) -> Interval:
    """Add the error of the mean risk at 0 and 1 to the limits of O/E, an intercept or an ICI.

    O/E is of the risks as given, so its interval also extends to the O/E of the unrounded risks.
    `interval.se` stays the sampling error, since all parts of a cohort share the rounding error.
    """
    rounding = sample.ranking.rounding
    if rounding is None or not rounding.is_dense or settings.use_published:
        return interval
    interior, risk = _find_interior_rows(sample), sample.ranking.unrounded
    end_count = math.hypot(
        sample.counts[: interior.start].sum(), sample.counts[interior.stop :].sum()
    )
    mean_margin = settings.z * _END_MEAN_SD * rounding.step * end_count / sample.patient_count
    estimate, lower, upper = interval.estimate, interval.lower, interval.upper

    def add_margin(margin: float) -> tuple[float, float]:
        lower_margin, upper_margin = (
            math.hypot(limit - estimate, margin) for limit in (lower, upper)
        )
        return estimate - lower_margin, estimate + upper_margin

    match metric.name:
        case "oe_ratio" if estimate > 0:
            mean_risk = sample.estimate_mean(risk).value
            factor = sample.estimate_mean(sample.ranking.values).value / mean_risk
            lower_margin, upper_margin = (
                math.hypot(math.log(max(limit / estimate, 1e-300)), mean_margin / mean_risk)
                for limit in (lower, upper)
            )
            lower = min(lower, estimate * factor * math.exp(-lower_margin))
            upper = max(upper, estimate * factor * math.exp(upper_margin))
        case "calibration_intercept" | "pseudo_intercept":
            lower, upper = add_margin(mean_margin / sample.estimate_mean(risk * (1 - risk)).value)
        case "ici" | "cox_ici":
            lower, upper = add_margin(mean_margin)
        case _:
            return interval
    method = f"{interval.method}; widened for rounded risks"
    return replace(interval, lower=lower, upper=upper, method=method)
