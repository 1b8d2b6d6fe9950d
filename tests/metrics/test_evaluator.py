"""The evaluator and the declarations of metrics, against hand calculations."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from prognoval.core.cohort import Prediction
from prognoval.core.outcome import EventOutcome
from prognoval.metrics.evaluator import MetricEvaluator, MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid
from prognoval.stats.intervals import IntervalSettings

RISKS = np.array([0.1, 0.2, 0.3, 0.6, 0.7])
EVENTS = np.array([0, 1, 0, 1, 1], np.int8)
THRESHOLDS = (0.25, 0.9)
EVALUATOR = MetricEvaluator(("auc", "ppv"))


def make_sample(outcome, horizon=None):
    ranking = Ranking.from_prediction(Prediction("model", "risk", RISKS))
    sample = RankedSample.from_ranking(ranking, *build_time_grid(outcome, horizon))
    return replace(sample, parameters=MetricParameters(thresholds=THRESHOLDS))


def test_a_pickled_evaluator_gives_a_value_or_a_reason_for_each_key():
    values = pickle.loads(pickle.dumps(EVALUATOR)).compute_values(make_sample(EventOutcome(EVENTS)))
    assert values == {
        MetricKey("auc"): pytest.approx(5 / 6),
        MetricKey("ppv", 0.25): pytest.approx(2 / 3),
        MetricKey("ppv", 0.9): "nobody is flagged",
    }
    assert EVALUATOR.list_keys(THRESHOLDS) == list(values)


def test_intervals_omit_metrics_that_are_not_estimable():
    intervals = EVALUATOR.compute_intervals(make_sample(EventOutcome(EVENTS)), IntervalSettings())
    assert list(intervals) == [MetricKey("auc"), MetricKey("ppv", 0.25)]
    ppv = intervals[MetricKey("ppv", 0.25)]
    assert (ppv.lower, ppv.upper) == pytest.approx((0.2077, 0.9385), abs=1e-4)  # Wilson, 2 of 3.


@pytest.mark.parametrize(
    ("name", "compute_loss"),
    [
        ("brier", lambda event, risk: (event - risk) ** 2),
        ("log_loss", lambda event, risk: -np.log(np.where(event, risk, 1 - risk))),
    ],
)
def test_the_no_information_value_pairs_every_outcome_with_every_risk(name, compute_loss):
    actual = METRIC_REGISTRY[name].compute_no_information_value(make_sample(EventOutcome(EVENTS)))
    assert actual == pytest.approx(compute_loss(EVENTS[:, None], RISKS).mean())


@pytest.mark.parametrize(
    ("outcome", "inapplicable"),
    [
        (EventOutcome(EVENTS), {"harrell_c", "cox_slope"}),
        (EventOutcome(EVENTS, np.arange(1.0, 6)), set()),
        (EventOutcome(np.array([2, 1, 0, 1, 1], np.int8), np.arange(1.0, 6)), {"cox_slope"}),
    ],
)
def test_outcome_kinds_decide_which_metrics_apply(outcome, inapplicable):
    sample = make_sample(outcome, 4.5)
    for name in ("auc", "harrell_c", "cox_slope"):
        metric = METRIC_REGISTRY[name]
        assert (outcome.kind not in metric.outcome_kinds) == (name in inapplicable)
        assert bool(metric.find_unmet_requirement(sample)) == (name in inapplicable)
