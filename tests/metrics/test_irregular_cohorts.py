"""Intervals in cohorts with sparse follow-up or outlying predictions, against a known truth."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import prognoval as pv

FOLLOW_UP = {"time": "time", "event": "event", "horizon": 5, "risk": "risk"}


def draw_sparse_cohort(seed, followed_proportion=0.02):
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-1.5, 1, 1000))
    event_time = 5 * rng.exponential(size=1000) / -np.log1p(-risk)
    censoring_time = rng.permutation(np.linspace(0.01, 5 / (1 - followed_proportion), 1000))
    time = np.minimum(event_time, censoring_time)
    return {"risk": risk, "time": time, "event": event_time <= censoring_time}


def draw_cohort_with_outliers(outlier_count):
    rng = np.random.default_rng(3)
    index = rng.normal(-1.5, 1, 1000)
    event = rng.random(1000) < expit(index)
    index[np.flatnonzero(event)[:outlier_count]] -= 12
    return {"risk": expit(index), "event": event}


def test_oe_ratio_covers_one_with_sparse_follow_up():
    options = FOLLOW_UP | {"measures": "oe_ratio", "censoring_model": "marginal"}
    rows = [pv.validate(draw_sparse_cohort(seed), **options)["oe_ratio"] for seed in range(300)]
    miss_count = sum(not row.lower <= 1 <= row.upper for row in rows)
    assert miss_count <= stats.binom.isf(0.05, len(rows), 0.05)


def test_sparse_follow_up_widens_only_metrics_with_censoring_weights():
    result = pv.validate(draw_sparse_cohort(0), **FOLLOW_UP, censoring_model="marginal")
    for name in ("auc", "oe_ratio", "calibration_slope", "brier", "uno_c"):
        assert "sparse follow-up" in result[name].method
    for name in ("mean_risk", "harrell_c", "cox_slope"):
        assert "sparse follow-up" not in result[name].method


@pytest.mark.parametrize(("followed_proportion", "interval"), [(0.3, None), (0.02, "wald")])
def test_ample_follow_up_or_the_published_method_keeps_normal_limits(followed_proportion, interval):
    cohort = draw_sparse_cohort(0, followed_proportion)
    row = pv.validate(cohort, **FOLLOW_UP, interval=interval)["calibration_slope"]
    assert row.upper - row.estimate == pytest.approx(stats.norm.ppf(0.975) * row.se)


def test_slope_interval_uses_the_sandwich_variance_with_outliers():
    cohort = draw_cohort_with_outliers(3)
    row = pv.validate(cohort, outcome="event", risk="risk")["calibration_slope"]
    design, coefficients = np.column_stack([np.ones(1000), logit(cohort["risk"])]), np.zeros(2)
    for _ in range(20):
        fitted = expit(design @ coefficients)
        bread = np.linalg.inv(design.T * (fitted * (1 - fitted)) @ design)
        coefficients += bread @ design.T @ (cohort["event"] - fitted)
    squares = (design @ bread[1] * (cohort["event"] - fitted)) ** 2
    quantile = stats.t.ppf(0.975, 2 * squares.sum() ** 2 / (squares**2).sum())
    assert row.se == pytest.approx(bread[1, 1] ** 0.5)
    assert row.upper - row.estimate == pytest.approx(quantile * squares.sum() ** 0.5, rel=1e-3)


@pytest.mark.parametrize(("outlier_count", "interval"), [(0, None), (3, "wald")])
def test_a_good_fit_or_the_published_method_keeps_the_wald_interval(outlier_count, interval):
    cohort = draw_cohort_with_outliers(outlier_count)
    row = pv.validate(cohort, outcome="event", risk="risk", interval=interval)["calibration_slope"]
    assert row.upper - row.estimate == pytest.approx(stats.norm.ppf(0.975) * row.se)


def test_oe_ratio_is_not_estimable_in_a_subgroup_whose_risks_underflow():
    cohort = draw_cohort_with_outliers(0) | {"group": np.arange(1000) < 100}
    cohort["risk"][:100] *= 1e-300
    result = pv.validate(cohort, outcome="event", risk="risk", by="group", measures="oe_ratio")
    reasons = [row.reason for row in result.study.measures if row.n == 100]
    assert reasons[0] == "every predicted risk is 0"
