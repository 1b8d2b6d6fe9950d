"""The Brier score averaged over follow-up, for a model that gives a risk at every time."""

from collections.abc import Iterator

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.metrics.definition import Metric, MetricRequirement
from prognoval.metrics.interval_rules import make_influence_rule
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats.intervals import UNIT_BOUNDS, compute_logit_interval

_STEP_COUNT = 50


def _iterate_risks(sample: RankedSample) -> Iterator[tuple[float, FloatArray]]:
    """Yield the end of each step, with the risks by then in ranked order."""
    curves, horizon = sample.ranking.prediction.curves, sample.time_grid.horizon
    assert curves
    assert horizon
    # Rounding keeps a time such as 0.3 equal to the recorded follow-up of 0.3.
    times = [float(f"{horizon * step / _STEP_COUNT:.12g}") for step in range(1, _STEP_COUNT)]
    for time, risks in zip(times, curves.iterate_risks(times), strict=True):
        yield time, risks.take(sample.ranking.order)
    yield horizon, sample.ranking.values


@cache_per_sample
def _list_risks(sample: RankedSample) -> list[tuple[float, FloatArray]]:
    return list(_iterate_risks(sample))


@cache_per_sample
def integrated_brier(sample: RankedSample) -> LinearizedEstimate:
    """Return the mean Brier score from time 0 to the horizon, by the trapezoidal rule.

    Each time has its own censoring weights. Only a bootstrap keeps every time's risks in memory.
    """
    value, influence = 0.0, np.zeros(sample.counts.size)
    for time, risks in _list_risks(sample.parent) if sample.parent else _iterate_risks(sample):
        is_horizon = time == sample.time_grid.horizon
        truncated = sample if is_horizon else sample.truncate(time)
        score = truncated.estimate_weighted_mean((truncated.is_case - risks) ** 2)
        score *= (0.5 if is_horizon else 1) / _STEP_COUNT
        value += score.value
        if not sample.parent:
            influence += score.compute_influence()
    estimate = LinearizedEstimate.from_influence(value, sample, lambda: influence)
    return estimate.apply_bessel_correction(sample.patient_count)


METRICS = (
    Metric[RankedSample](
        name="integrated_brier",
        label="Integrated Brier score",
        long_name="the integrated Brier score",
        interpretation="The Brier score, averaged over time up to the horizon. Lower is better.",
        section="accuracy",
        estimate=integrated_brier,
        compute_interval=make_influence_rule(compute_logit_interval),
        bounds=UNIT_BOUNDS,
        requirements=(MetricRequirement.FOLLOW_UP, MetricRequirement.RISK_CURVES),
        is_validation_only=True,
        is_default=False,
    ),
)
