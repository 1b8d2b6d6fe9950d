"""The AUC and C of a model that is right, against every pair and against simulation."""

import numpy as np
import pytest
from scipy.special import expit
from support.assertions import get_finding, get_finding_codes

import prognoval as pv

COX = {"kind": "cox", "centring": 0, "time_unit": "years", "baseline_survival": [[1, 0.5]]}


def compute_concordance(values):
    """For each pair of different patients, whether the first is the higher."""
    return (np.sign(values[:, None] - values) + 1) / 2


@pytest.mark.parametrize("weighted", [False, True])
def test_the_expected_auc_is_that_of_every_pair(write_model, weighted):
    rng = np.random.default_rng(0)
    x, w = np.round(rng.normal(size=150), 1), rng.uniform(1, 3, 150) ** weighted
    cohort = {"x": x, "w": w, "event": rng.random(150) < 0.4}
    model = write_model(intercept=-1, terms={"x": 1})
    result = pv.validate(cohort, outcome="event", model=model, weight="w" if weighted else None)

    def compute_pairwise_auc(w):
        pairs = np.outer(w * expit(x - 1), w * expit(1 - x)) * (1 - np.eye(150))
        return (pairs * compute_concordance(x)).sum() / pairs.sum()

    jackknife = [compute_pairwise_auc(w * (np.arange(150) != row)) for row in range(150)]
    assert result["expected_auc"].estimate == pytest.approx(compute_pairwise_auc(w), abs=1e-12)
    assert result["expected_auc"].se == pytest.approx(np.std(jackknife) * 149**0.5, rel=0.04)
    difference = result["auc"].estimate - compute_pairwise_auc(w)
    assert result["auc_less_expected"].estimate == pytest.approx(difference)


def make_survival_cohort(row_count, slope, seed=0):
    rng = np.random.default_rng(seed)
    x = np.round(rng.normal(size=row_count), 1)
    event_times, censoring_times = rng.exponential(np.exp(-slope * x)), rng.uniform(0, 2, row_count)
    return {
        "x": x,
        "time": np.minimum(event_times, censoring_times),
        "event": event_times < censoring_times,
    }


def test_the_expected_c_is_that_of_every_risk_set(write_model):
    cohort = make_survival_cohort(120, 1)
    concordant = pairs = 0
    for time in cohort["time"][cohort["event"]]:
        x = cohort["x"][cohort["time"] >= time]
        probabilities = np.exp(x) / np.exp(x).sum()
        concordant += probabilities @ (compute_concordance(x).sum(axis=1) - 0.5)
        pairs += x.size - 1
    result = pv.validate(
        cohort, time="time", event="event", model=write_model(terms={"x": 1}, **COX)
    )
    assert result["expected_harrell_c"].estimate == pytest.approx(concordant / pairs, abs=1e-12)


@pytest.mark.parametrize(("slope", "is_wrong"), [(1, False), (0.7, True)])
def test_only_a_wrong_cox_model_falls_short(write_model, slope, is_wrong):
    model = write_model(terms={"x": 1}, **COX)
    result = pv.validate(
        make_survival_cohort(20_000, slope), time="time", event="event", model=model
    )
    difference = result["harrell_c_less_expected"]
    assert (abs(difference.estimate) > 3 * difference.se) == is_wrong
    assert ("below_expected" in get_finding_codes(result)) == is_wrong


def test_coarse_times_have_no_expected_c(write_model):
    cohort = make_survival_cohort(500, 1)
    cohort["time"] = np.ceil(cohort["time"] * 2)
    result = pv.validate(
        cohort, time="time", event="event", model=write_model(terms={"x": 1}, **COX)
    )
    assert "share a time" in result["expected_harrell_c"].reason


def make_binary_cohort(seed, sd=1.5, slope=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(0, sd, 5000)
    return {"risk": expit(x), "event": rng.random(5000) < expit(slope * x)}


def test_case_mix_is_distinguished_from_wrong_coefficients():
    options = {"outcome": "event", "risk": "risk", "development": make_binary_cohort(0)}
    homogeneous, wrong = (
        pv.validate(make_binary_cohort(1, **parameters), **options)
        for parameters in ({"sd": 0.75}, {"slope": 0.5})
    )
    assert homogeneous["auc"].estimate == pytest.approx(wrong["auc"].estimate, abs=1e-12)
    assert (
        "the patients here are more alike"
        in get_finding(homogeneous, "discrimination_fell").message
    )
    assert "below_expected" not in get_finding_codes(homogeneous)
    assert "the coefficients are wrong" in get_finding(wrong, "below_expected").message
    assert "psep_fell" in get_finding_codes(wrong)


@pytest.mark.parametrize(
    ("sd", "expected_text"), [(1, None), (2, "more alike"), (0.5, "more varied")]
)
def test_a_corrected_claim_is_not_the_case_mix_reference(write_model, sd, expected_text):
    x = np.random.default_rng(0).normal(size=2000)
    cohort = {"x": (x - x.mean()) / x.std(), "event": np.arange(2000) % 2}
    claim = {"measure": "auc", "stage": "corrected", "estimate": 0.6, "se": 0.01}
    record = {"patients": 500, "index": {"mean": 0, "sd": sd}, "claims": [claim]}
    model = write_model(intercept=0, terms={"x": 1}, development=record)
    answer = pv.validate(cohort, outcome="event", model=model).table("explanation")["answer"][0]
    assert expected_text in answer if expected_text else "more" not in answer
