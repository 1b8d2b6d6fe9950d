"""Conditional censoring weights against brute force."""

import numpy as np
import pytest

from prognoval.core.cohort import Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.core.study_design import CensoringStrata
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.censoring_choice import apply_strata
from prognoval.samples.partitions import partition_at_thresholds
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid

HORIZON = 5.0


def draw_cohort(row_count, *, is_tied, dropout_mean=9.0):
    rng = np.random.default_rng(row_count)
    x = rng.uniform(-1, 1, row_count)
    times = rng.exponential([dropout_mean * np.exp(-x), 9 * np.exp(-x), np.full(row_count, 30)])
    time = np.ceil(2 * times.min(axis=0)) / 2 if is_tied else times.min(axis=0)
    return time, times.argmin(axis=0).astype(np.int8), -np.expm1(-0.5 * np.exp(x))


def build_sample(time, status, risk, group, centre=None, counts=None):
    centre = np.zeros(time.size) if centre is None else centre
    strata = CensoringStrata(group.astype(np.int32), centre.astype(np.int32))
    ranking = Ranking.from_prediction(Prediction("model", "risk", risk))
    sample = RankedSample.from_ranking(
        ranking, *build_time_grid(EventOutcome(status, time), HORIZON), counts
    )
    return apply_strata([sample], strata)[0]


def compute_aalen_johansen(time, status, horizon):
    risk, survival = 0.0, 1.0
    for exit_time in np.unique(time[time <= horizon]):
        exits, at_risk = status[time == exit_time], np.sum(time >= exit_time)
        risk += survival * np.sum(exits == 1) / at_risk
        survival *= 1 - np.count_nonzero(exits) / at_risk
    return risk


def compute_stratified_risk(time, status, stratum, horizon=HORIZON):
    masks = [stratum == code for code in np.unique(stratum)]
    return sum(
        mask.mean() * compute_aalen_johansen(time[mask], status[mask], horizon) for mask in masks
    )


@pytest.mark.parametrize(
    ("row_count", "is_tied", "tolerance"),
    [(2_000, True, 1e-12), (400, False, 1e-12), (4_000, False, 2e-4)],
)
def test_observed_risk_is_the_mean_of_each_stratums_estimate(row_count, is_tied, tolerance):
    """The largest cohort has more censoring times than slots."""
    time, status, risk = draw_cohort(row_count, is_tied=is_tied, dropout_mean=12)
    group, centre = np.digitize(risk, [0.3, 0.45]), np.arange(row_count) % 2
    sample, stratum = build_sample(time, status, risk, group, centre), 3 * centre + group
    for horizon, table in ((HORIZON, sample.event_table), (2.0, sample.event_table.truncate(2.0))):
        expected = compute_stratified_risk(time, status, stratum, horizon)
        assert table.risk == pytest.approx(expected, abs=tolerance)
    [partition], is_unflagged = partition_at_thresholds(sample, [0.45]), risk < 0.45
    expected = compute_stratified_risk(
        time[is_unflagged], status[is_unflagged], stratum[is_unflagged]
    )
    assert partition.low.risk == pytest.approx(expected, abs=tolerance)


def test_an_exhausted_stratum_passes_its_weight_to_its_neighbour():
    time = np.array([1.0, 2, 2, *[3, 9, 9, 9], *[9] * 5])
    status = np.array([1, 0, 0, *[1, 0, 0, 0], *[0] * 5], np.int8)
    group = np.repeat([2, 1, 0], [3, 4, 5])
    sample = build_sample(time, status, (group + 1) / 10, group)
    assert sample.to_cohort_order(sample.weights) == pytest.approx([1, 0, 0, *[1.5] * 4, *[1] * 5])
    with pytest.raises(NotEstimableError, match="ends before the horizon"):
        sample.tabulate_rows(9, 12).risk  # noqa: B018


def test_an_exhausted_centre_passes_its_weight_to_the_same_group_in_other_centres():
    time = np.array([2.0, 2, *[9] * 8])
    group, centre = np.array([1, 1, *[1] * 4, *[0] * 4]), np.array([1, 1, *[0] * 8])
    sample = build_sample(time, np.zeros(10, np.int8), (group + 1) / 10, group, centre)
    assert sample.to_cohort_order(sample.weights) == pytest.approx([0, 0, *[1.5] * 4, *[1] * 4])


def test_concordance_weighs_each_pair_by_both_patients_weights():
    time, status, risk = draw_cohort(200, is_tied=True)
    sample = build_sample(time, status, risk, np.digitize(risk, [0.3, 0.45]))
    weights = sample.to_cohort_order(sample.weights)
    is_case = (status == 1) & (time <= HORIZON)
    is_comparable = (time[None] > time[:, None]) | ((time[None] == time[:, None]) & ~is_case)
    is_comparable |= (status == 2)[None]
    pairs = np.outer(weights * is_case, weights) * is_comparable
    expected = (pairs * (risk[:, None] > risk[None])).sum() / pairs.sum()
    for name in ("harrell_c", "uno_c"):
        assert METRIC_REGISTRY[name].estimate(sample).value == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", ["observed_risk", "auc", "uno_c", "brier", "calibration_slope", "sensitivity", "ppv"]
)
def test_influence_is_the_derivative_in_each_count(name):
    """Large counts remove the correction for small risk sets. Many strata run out."""
    time, status, risk = draw_cohort(120, is_tied=True, dropout_mean=4)
    group, centre = np.digitize(risk, np.linspace(0.2, 0.7, 8)), np.arange(120) % 3
    time[centre == 0] = time[centre == 0].clip(max=3)
    status[(centre == 0) & (time == 3)] = 0
    metric, counts = METRIC_REGISTRY[name], np.full(120, 2.0**20)

    def estimate(row_counts):
        sample = build_sample(time, status, risk, group, centre, row_counts)
        return metric.estimate(
            next(partition_at_thresholds(sample, [0.35])) if metric.is_per_threshold else sample
        )

    result = estimate(counts)
    derivatives = [
        (estimate(counts + step).value - estimate(counts - step).value) / 2**11
        for step in 2**10 * np.eye(120)[::4]
    ]
    influence = result.rows.to_cohort_order(result.compute_influence())[::4]
    assert influence == pytest.approx(derivatives, abs=1e-4 * np.abs(derivatives).max())
