"""Estimators under delayed entry, against brute force and numerical derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from support.prevalent_cohorts import HORIZON, select_observed, simulate_population

from prognoval.core.cohort import Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.core.study_design import StudyDesign
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.partitions import partition_at_thresholds
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.sampling import SamplingDesign
from prognoval.samples.time_grid import build_time_grid
from prognoval.samples.truncated_table import TruncatedEventTable, TruncatedRows
from prognoval.samples.truncation_weights import DelayedEntry
from prognoval.stats.likelihoods import NO_OFFSET, RegressionFamily
from prognoval.stats.newton import compute_column_max_abs, maximize_likelihood

SMOOTH_METRICS = [
    *("auc", "harrell_c", "uno_c", "observed_risk", "mean_risk", "oe_ratio", "brier"),
    *("calibration_intercept", "calibration_slope", "log_loss", "psep", "predicted_psep"),
    *("average_precision", "share_flagged", "sensitivity", "npv", "net_benefit_gain"),
]


def make_outcome(competing_rate=0.05, size=400):
    """Return an outcome with tied times and entries after the horizon, and tied risks."""
    cohort = select_observed(simulate_population(size, 3, competing_rate=competing_rate))
    entry = np.floor(cohort["entry"].to_numpy() * 5) / 4
    time = np.maximum(np.ceil(cohort["time"].to_numpy() * 4) / 4, entry + 0.25)
    outcome = EventOutcome(cohort["event"].to_numpy().astype(np.int8), time, entry=entry)
    return outcome, cohort["risk"].to_numpy().round(2).clip(0.01, 0.99)


def make_sample(outcome, risk, horizon=HORIZON, *, weights=None, is_conditional=False):
    time_grid, time_index = build_time_grid(outcome, horizon)
    entry = None
    if outcome.entry is not None:
        rows = TruncatedRows.from_entry(time_grid, time_index, outcome.entry)
        group = (risk > np.median(risk)).astype(np.int32) if is_conditional else None
        entry = DelayedEntry(rows, group)
        assert entry.is_conditional == is_conditional
    sampling = SamplingDesign.from_design(StudyDesign(weight=weights), risk.size, entry=entry)
    ranking = Ranking.from_prediction(Prediction("model", "risk", risk))
    sample = RankedSample.from_ranking(ranking, time_grid, time_index).with_sampling(sampling)
    edges = (0, ranking.find_first_at_least(0.25), ranking.find_first_at_least(0.45), risk.size)
    return replace(sample, parameters=MetricParameters(thresholds=(0.4,), group_edges=edges))


def estimate_metric(name, sample):
    metric = METRIC_REGISTRY[name]
    view = next(partition_at_thresholds(sample, [0.4])) if metric.is_per_threshold else sample
    return metric.estimate(view)


def count_at_risk(outcome, time):
    return np.sum((outcome.entry < time) & (time <= outcome.time))


def compute_survival_before(outcome, time):
    event_times = outcome.time[outcome.status > 0]
    times, counts = np.unique(event_times[event_times < time], return_counts=True)
    return np.prod([1 - d / count_at_risk(outcome, u) for u, d in zip(times, counts, strict=True)])


def test_the_weights_are_survival_over_the_number_at_risk():
    outcome, risk = make_outcome()
    horizon, expected = 4.9, np.zeros(risk.size)
    for row in np.flatnonzero((outcome.status > 0) | (outcome.time > horizon)):
        if outcome.entry[row] < (time := min(outcome.time[row], horizon)):
            expected[row] = compute_survival_before(outcome, time) / count_at_risk(outcome, time)
    sample = make_sample(outcome, risk, horizon)
    assert sample.to_cohort_order(sample.weights) / risk.size == pytest.approx(expected, abs=1e-12)
    assert estimate_metric("mean_risk", sample).value == pytest.approx(expected @ risk)


@pytest.mark.parametrize("name", ["harrell_c", "uno_c"])
def test_c_over_all_follow_up_matches_an_enumeration_of_pairs(name):
    outcome, risk = make_outcome()
    time, status = outcome.time, outcome.status
    weight = np.array(
        [compute_survival_before(outcome, u) / count_at_risk(outcome, u) for u in time]
    )
    weight = weight if name == "uno_c" else np.ones(risk.size)
    concordant = total = 0.0
    for case in np.flatnonzero(status == 1):
        is_later = (time > time[case]) | ((time == time[case]) & (status != 1))
        pairs = weight[case] ** 2 * (is_later & (outcome.entry < time[case]))
        pairs += weight[case] * weight * ((status == 2) & (time < time[case]))
        concordant += pairs @ ((risk < risk[case]) + (risk == risk[case]) / 2)
        total += pairs.sum()
    estimate = estimate_metric(name, make_sample(outcome, risk, None))
    assert estimate.value == pytest.approx(concordant / total)


@pytest.mark.parametrize("is_conditional", [False, True])
@pytest.mark.parametrize("name", SMOOTH_METRICS)
def test_the_influence_includes_the_estimation_of_the_weights(name, is_conditional):
    outcome, risk = make_outcome()
    weights, direction = np.random.default_rng(0).uniform(0.5, 1.5, (2, risk.size))
    direction, step = direction - 1, 1e-5
    upper, lower, estimate = (
        estimate_metric(
            name,
            make_sample(
                outcome, risk, weights=weights * (1 + shift), is_conditional=is_conditional
            ),
        )
        for shift in (step * direction, -step * direction, 0)
    )
    influence = estimate.rows.sum_by_unit(estimate.compute_influence())
    # Some estimators apply Bessel's correction, which is 0.14% here.
    derivative = (upper.value - lower.value) / (2 * step)
    assert influence @ direction == pytest.approx(derivative, rel=0.003)


@pytest.mark.parametrize("name", ["auc", "harrell_c", "cox_slope", "oe_ratio", "psep", "ppv"])
def test_a_replicate_equals_its_repeated_rows(name):
    outcome, risk = make_outcome(0)
    rows = np.random.default_rng(1).integers(0, risk.size, risk.size)
    replicate = make_sample(outcome, risk).resample(np.bincount(rows, minlength=risk.size) * 1.0)
    expected = estimate_metric(name, make_sample(outcome.take(rows), risk[rows]))
    assert estimate_metric(name, replicate).value == pytest.approx(expected.value)


@pytest.mark.parametrize("name", ["auc", "harrell_c", "uno_c", "observed_risk", "brier", "psep"])
def test_entry_at_time_0_gives_the_estimates_and_errors_of_censoring_alone(name):
    outcome, risk = make_outcome()
    actual, expected = (
        estimate_metric(name, make_sample(replace(outcome, entry=entry), risk))
        for entry in (np.zeros(risk.size), None)
    )
    # Uno's C counts a pair if both outcomes are known, and not if both are at risk.
    assert actual.value == pytest.approx(expected.value, abs=0.02 if name == "uno_c" else 1e-9)
    assert name == "uno_c" or actual.compute_se() == pytest.approx(expected.compute_se())


def test_a_truncated_table_equals_the_table_of_the_earlier_horizon():
    outcome, risk = make_outcome()
    late, early = (
        make_sample(outcome, risk, time).without_entry_weights.event_table for time in (HORIZON, 2)
    )
    assert late.truncate(2).risk == pytest.approx(early.risk)
    assert late.truncate(2).risk_se == pytest.approx(early.risk_se)
    assert late.count_at_risk(np.array([0, 1.0, 3.1])).tolist() == [
        np.sum(outcome.entry == 0),
        *(count_at_risk(outcome, time) for time in (1.0, 3.1)),
    ]


def test_a_table_of_late_entrants_alone_has_no_risk():
    outcome, _ = make_outcome()
    rows = TruncatedRows.from_entry(*build_time_grid(outcome, HORIZON), outcome.entry)
    with pytest.raises(NotEstimableError, match="at risk early"):
        TruncatedEventTable(rows, (outcome.entry > 1) * 1.0).risk  # noqa: B018


@pytest.mark.parametrize("group_count", [1, 2])
def test_the_fine_gray_influence_includes_the_estimation_of_its_weights(group_count):
    outcome, risk = make_outcome()
    outcome = replace(outcome, censoring_group=np.arange(risk.size, dtype=np.int32) % group_count)
    likelihood = RegressionFamily(outcome, "fine_gray").make_likelihood(np.ones(risk.size))
    design = (risk - risk.mean())[None, likelihood.rows]
    direction, step = np.random.default_rng(0).normal(size=risk.size), 1e-4

    def fit_slope(counts):
        model = replace(likelihood, counts=counts)._make_model(design, NO_OFFSET)
        objective = replace(model, unweighted_counts=np.ones(risk.size)).make_objective(counts)
        return maximize_likelihood(objective, np.zeros(1), compute_column_max_abs(design))

    upper, lower, fit = (fit_slope(1 + sign * step * direction) for sign in (1, -1, 0))
    influence = likelihood._make_model(design, NO_OFFSET).compute_influences(fit, likelihood.counts)
    derivative = (upper.coefficients - lower.coefficients) / (2 * step)
    assert influence @ direction == pytest.approx(derivative, rel=1e-4)


def test_imputation_terms_accumulate_the_hazard_from_entry():
    outcome, risk = make_outcome(0)
    event_times = outcome.time[outcome.status == 1]
    steps = np.array([1 / count_at_risk(outcome, time) for time in event_times])
    is_at_risk = (outcome.entry[:, None] < event_times) & (event_times <= outcome.time[:, None])
    terms = outcome.compute_imputation_terms(np.ones(risk.size))
    assert terms[1] == pytest.approx(is_at_risk @ steps)
