"""An influence function is the estimate's derivative in the count of each row."""

from dataclasses import replace

import numpy as np
import pytest
from support.cohorts import HORIZON, OUTCOME_KINDS, make_tied_cohort

from prognoval.core.cohort import Prediction
from prognoval.core.outcome import EventOutcome
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.partitions import partition_at_thresholds
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid

ROW_COUNT = 125
"""The ICI is differentiated on a grid of this many patients, which is then exact."""
COPY_COUNT = 1_000_000
"""With each row copied so often, one more copy is a small step, and counts stay whole."""

APPROXIMATE_INFLUENCE_METRICS = {
    "uno_c": "its jackknife holds G fixed",
    "royston_d": "its dfbeta holds the normal scores fixed",
    "pseudo_intercept": "its sandwich holds the pseudo-values fixed",
    "pseudo_slope": "likewise",
    "e50": "a centile has no derivative",
    "e90": "likewise",
    "emax": "likewise",
    "evpi": "it has no sampling error",
}
COX_METRICS = ("cox_slope", "cox_ici")


def make_sample(kind, counts):
    cohort = make_tied_cohort(kind, ROW_COUNT, seed=7)
    time = cohort["time"]
    outcome = EventOutcome(cohort["event"].astype(np.int8), None if kind == "binary" else time)
    ranking = Ranking.from_prediction(Prediction("new", "risk", cohort["new"]))
    sample = RankedSample.from_ranking(ranking, *build_time_grid(outcome, HORIZON), counts)
    edges = (0, ranking.find_first_at_least(0.3), ranking.find_first_at_least(0.5), ROW_COUNT)
    return replace(sample, parameters=MetricParameters(thresholds=(0.4,), group_edges=edges))


def estimate_metric(metric, sample):
    return metric.estimate(
        next(partition_at_thresholds(sample, [0.4])) if metric.is_per_threshold else sample
    )


def list_applicable_metrics():
    samples = {kind: make_sample(kind, np.ones(ROW_COUNT)) for kind in OUTCOME_KINDS}
    return [
        (kind, name)
        for kind, sample in samples.items()
        for name, metric in METRIC_REGISTRY.items()
        if not metric.find_unmet_requirement(sample) and name not in APPROXIMATE_INFLUENCE_METRICS
    ]


@pytest.mark.parametrize(("kind", "name"), list_applicable_metrics())
def test_influence_is_the_derivative_in_each_count(kind, name):
    # Efron's rule loops over tied events, so a Cox fit gets fewer copies and a coarser step.
    copy_count, tolerance = (1000, 1e-3) if name in COX_METRICS else (COPY_COUNT, 1e-5)
    counts = copy_count * np.random.default_rng(1).integers(1, 4, ROW_COUNT).astype(float)
    if name in ("ici", "eci", "cox_ici"):
        counts, tolerance = (
            np.full(ROW_COUNT, float(copy_count)),
            0.05,
        )  # Its gradient is simulated.
    metric, sample = METRIC_REGISTRY[name], make_sample(kind, counts)
    estimate = estimate_metric(metric, sample)
    influence = estimate.rows.to_cohort_order(estimate.compute_influence())
    rows = np.arange(0, ROW_COUNT, 8 if name in COX_METRICS else 2)
    derivatives = [
        sum(
            sign * estimate_metric(metric, sample.resample(counts + sign * step)).value
            for sign in (1, -1)
        )
        for step in np.eye(ROW_COUNT)[rows]
    ]
    max_influence = np.abs(influence).max()
    np.testing.assert_allclose(
        influence[rows], np.divide(derivatives, 2), atol=tolerance * max_influence
    )
    assert estimate.compute_se() == pytest.approx(np.sqrt(counts @ influence**2))


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_counts_equal_repeated_rows(kind):
    counts = np.random.default_rng(2).integers(0, 4, ROW_COUNT)
    counted = make_sample(kind, counts.astype(float))
    cohort = make_tied_cohort(kind, ROW_COUNT, seed=7)
    time, event, risk = (cohort[name].repeat(counts) for name in ("time", "event", "new"))
    outcome = EventOutcome(event.astype(np.int8), None if kind == "binary" else time)
    ranking = Ranking.from_prediction(Prediction("new", "risk", risk))
    edges = (0, ranking.find_first_at_least(0.3), ranking.find_first_at_least(0.5), risk.size)
    parameters = replace(counted.parameters, group_edges=edges)
    repeated = replace(
        RankedSample.from_ranking(ranking, *build_time_grid(outcome, HORIZON)),
        parameters=parameters,
    )
    for name, metric in METRIC_REGISTRY.items():
        if not metric.find_unmet_requirement(counted):
            actual, expected = estimate_metric(metric, counted), estimate_metric(metric, repeated)
            assert (actual.value, actual.compute_se()) == pytest.approx(
                (expected.value, expected.compute_se())
            ), name
