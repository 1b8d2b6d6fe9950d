"""The metrics of multinomial, ordinal and continuous outcomes, against brute force."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from prognoval.core.cohort import Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import ClassOutcome, ContinuousOutcome, OutcomeKind
from prognoval.metrics.registry import METRIC_REGISTRY, list_joint_metrics
from prognoval.samples.class_views import list_class_views
from prognoval.samples.joint_sample import build_joint_sample
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid

ROW_COUNT = 24
KINDS = (OutcomeKind.MULTINOMIAL, OutcomeKind.ORDINAL, OutcomeKind.CONTINUOUS)
CASES = [(kind, metric.name) for kind in KINDS for metric in list_joint_metrics(kind)]


def make_data(kind, class_count=4, has_ties=True):
    rng = np.random.default_rng(5)
    if kind is OutcomeKind.CONTINUOUS:
        predicted = rng.normal(10, 2, ROW_COUNT).round()
        outcome = ContinuousOutcome(0.8 * predicted + rng.normal(3, 1, ROW_COUNT))
        return outcome, Prediction("m", "value", predicted)
    codes = (np.arange(ROW_COUNT) % class_count).astype(np.int8)
    risks = rng.dirichlet(np.ones(class_count), ROW_COUNT)
    if has_ties:
        risks = (1 + rng.multinomial(8 - class_count, risks)) / 8
    outcome = ClassOutcome(codes, tuple("abcde"[:class_count]), kind is OutcomeKind.ORDINAL)
    return outcome, Prediction("m", "class_risks", risks)


def compute_pdi(codes, risks):
    members = [np.flatnonzero(codes == code) for code in range(risks.shape[1])]
    scores = []
    for rows in product(*members):
        is_highest = risks[[*rows]] == risks[[*rows]].max(axis=0)
        scores.append(np.mean(is_highest.diagonal() / is_highest.sum(axis=0)))
    return np.mean(scores)


def compute_ordinal_c(codes, risks):
    ranks = risks @ np.arange(risks.shape[1])
    differences = (
        ranks[codes == high][:, None] - ranks[codes == low]
        for low, high in combinations(range(risks.shape[1]), 2)
    )
    return np.mean([np.mean((pairs > 0) + 0.5 * (pairs == 0)) for pairs in differences])


BRUTE_FORCE = {
    "pdi": compute_pdi,
    "ordinal_c": compute_ordinal_c,
    "multiclass_brier": lambda y, p: ((np.eye(p.shape[1])[y] - p) ** 2).sum(axis=1).mean(),
    "multiclass_log_loss": lambda y, p: -np.log(p[np.arange(y.size), y]).mean(),
    "ranked_probability_score": lambda y, p: np.mean(
        [((y >= k) - p[:, k:].sum(axis=1)) ** 2 for k in range(1, p.shape[1])]
    ),
    "observed_mean": lambda y, p: y.mean(),
    "predicted_mean": lambda y, p: p.mean(),
    "linear_calibration_intercept": lambda y, p: (y - p).mean(),
    "linear_calibration_slope": lambda y, p: np.polyfit(p, y, 1)[0],
    "r_squared": lambda y, p: 1 - ((y - p) ** 2).sum() / ((y - y.mean()) ** 2).sum(),
    "rmse": lambda y, p: np.sqrt(((y - p) ** 2).mean()),
    "mae": lambda y, p: np.abs(y - p).mean(),
}


@pytest.mark.parametrize("has_ties", [True, False])
@pytest.mark.parametrize(("kind", "name"), CASES)
def test_value_matches_brute_force(kind, name, has_ties):
    outcome, prediction = make_data(kind, has_ties=has_ties)
    actual = METRIC_REGISTRY[name].estimate(build_joint_sample(outcome, prediction)).value
    assert actual == pytest.approx(BRUTE_FORCE[name](outcome.arrays[0], prediction.values))


def test_pdi_shares_five_way_ties():
    outcome, prediction = make_data(OutcomeKind.MULTINOMIAL, class_count=5)
    constant = replace(prediction, values=np.full((ROW_COUNT, 5), 0.2))
    for model, expected in (
        (constant, 0.2),
        (prediction, compute_pdi(outcome.codes, prediction.values)),
    ):
        actual = METRIC_REGISTRY["pdi"].estimate(build_joint_sample(outcome, model)).value
        assert actual == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_counts_equal_repeated_rows(kind, name):
    outcome, prediction = make_data(kind)
    counts = np.random.default_rng(1).integers(0, 4, ROW_COUNT)
    rows = np.repeat(np.arange(ROW_COUNT), counts)
    counted = build_joint_sample(outcome, prediction).resample(counts.astype(float))
    repeated = build_joint_sample(outcome.take(rows), prediction.take(rows))
    actual, expected = map(METRIC_REGISTRY[name].estimate, (counted, repeated))
    assert actual.value == pytest.approx(expected.value)
    assert actual.compute_se() == pytest.approx(expected.compute_se())


@pytest.mark.parametrize("has_ties", [True, False])
@pytest.mark.parametrize(("kind", "name"), CASES)
def test_influence_is_the_derivative_in_each_count(kind, name, has_ties):
    sample, metric = build_joint_sample(*make_data(kind, has_ties=has_ties)), METRIC_REGISTRY[name]
    counts = np.full(ROW_COUNT, 1e7)  # Makes Bessel's corrections negligible.
    derivatives = [
        np.subtract(*(metric.estimate(sample.resample(counts + s)).value for s in (step, -step)))
        / 2e3
        for step in 1e3 * np.eye(ROW_COUNT)
    ]
    influence = metric.estimate(sample.resample(counts)).compute_influence()
    assert 1e7 * sample.to_cohort_order(influence) == pytest.approx(
        1e7 * np.array(derivatives), abs=1e-6
    )


@pytest.mark.parametrize(
    ("kind", "name", "binary_name", "factor"),
    [
        (OutcomeKind.MULTINOMIAL, "pdi", "auc", 1),
        (OutcomeKind.MULTINOMIAL, "multiclass_brier", "brier", 2),
        (OutcomeKind.MULTINOMIAL, "multiclass_log_loss", "log_loss", 1),
        (OutcomeKind.ORDINAL, "ordinal_c", "auc", 1),
        (OutcomeKind.ORDINAL, "ranked_probability_score", "brier", 1),
    ],
)
def test_two_classes_give_the_binary_metric(kind, name, binary_name, factor):
    outcome, prediction = make_data(kind, class_count=2)
    view = list_class_views(outcome)[-1]
    binary = RankedSample.from_ranking(
        Ranking.from_prediction(view.to_binary_prediction(prediction)),
        *build_time_grid(view.to_binary_outcome(outcome), None),
    )
    actual = METRIC_REGISTRY[name].estimate(build_joint_sample(outcome, prediction))
    expected = METRIC_REGISTRY[binary_name].estimate(binary)
    assert actual.value == pytest.approx(factor * expected.value)
    assert actual.compute_se() == pytest.approx(factor * expected.compute_se())


@pytest.mark.parametrize(
    ("kind", "name"),
    [case for case in CASES if METRIC_REGISTRY[case[1]].compute_no_information_value],
)
def test_no_information_value_pairs_every_outcome_with_every_prediction(kind, name):
    outcome, prediction = make_data(kind)
    metric, rows = METRIC_REGISTRY[name], np.arange(ROW_COUNT)
    crossed = build_joint_sample(
        outcome.take(np.repeat(rows, ROW_COUNT)), prediction.take(np.tile(rows, ROW_COUNT))
    )
    actual = metric.compute_no_information_value(build_joint_sample(outcome, prediction))
    assert actual == pytest.approx(metric.estimate(crossed).value)


def test_rank_metric_names_an_empty_class():
    outcome, prediction = make_data(OutcomeKind.ORDINAL)
    sample = build_joint_sample(outcome, prediction).resample((outcome.codes != 2).astype(float))
    with pytest.raises(NotEstimableError, match='class "c"'):
        METRIC_REGISTRY["ordinal_c"].estimate(sample)
