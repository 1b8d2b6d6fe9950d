import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import prognoval as pv

BINARY = {"outcome": "died", "risk": "risk"}
SURVIVAL = {"time": "time", "event": "event", "horizon": 24, "risk": "risk"}


def index_estimates(result):
    return {
        (row.measure, row.model, row.versus, row.threshold): row for row in result.study.measures
    }


@pytest.mark.parametrize("design", ["clustered", "weighted"])
@pytest.mark.parametrize("outcome", ["binary", "survival"])
def test_sandwich_errors_match_r(wards, design_reference, design, outcome):
    options = BINARY if outcome == "binary" else SURVIVAL
    result = pv.validate(
        wards, **options, cluster="ward", weight="weight" if design == "weighted" else None
    )
    for measure, expected in design_reference[design][outcome].items():
        assert result[measure].estimate == pytest.approx(expected["estimate"], abs=1e-6), measure
        assert result[measure].se == pytest.approx(expected["se"], rel=0.01), measure
        assert result[measure].n == wards.height


def test_tripling_every_row_under_its_own_id_changes_nothing(find_cohort_file):
    once = pl.read_csv(find_cohort_file("gbsg.csv"))
    options = {"time": "time", "event": "event", "horizon": 5, "risk": ["risk", "risk_pgr"]}
    options |= {"cluster": "id", "cuts": [0.4, 0.55], "threshold": 0.5}
    single, tripled = (
        index_estimates(pv.validate(pl.concat([once] * k), **options)) for k in (1, 3)
    )
    assert single.keys() == tripled.keys()
    for key, row in single.items():
        # A difference near 0 has no scale of its own, so it is judged against its error.
        assert tripled[key].estimate == pytest.approx(row.estimate, rel=0.01, abs=0.01 * row.se), (
            key
        )
        assert tripled[key].se == pytest.approx(row.se, rel=0.01), key


def test_repeated_ids_are_clustered_and_the_bootstrap_keeps_them_together(wards):
    once = wards.with_row_index("id")
    tripled = pl.concat([once] * 3).sample(fraction=1, shuffle=True, seed=1)
    analytic = pv.validate(once, **BINARY, measures="auc")["auc"]
    resampled = pv.validate(tripled, **BINARY, measures="auc", id="id", bootstrap=1000)["auc"]
    assert resampled.se == pytest.approx(analytic.se, rel=0.08)


@pytest.mark.parametrize("options", [BINARY, SURVIVAL])
def test_integer_weights_give_the_estimates_of_repeated_rows(wards, options):
    weighted = wards.with_columns(times=pl.col("weight").ceil().cast(pl.Int64))
    repeated = weighted.select(
        pl.all().gather(np.repeat(np.arange(wards.height), weighted["times"]))
    )
    fixed = options | {"cuts": [0.3, 0.5], "threshold": 0.4, "censoring_model": "marginal"}
    expected = index_estimates(pv.validate(repeated, **fixed))
    # Quantiles and Efron's ties tell weights from repeats.
    excluded = {"ici", "e50", "e90", "cox_slope", "royston_d"}
    for key, row in index_estimates(pv.validate(weighted, **fixed, weight="times")).items():
        if row.measure not in excluded:
            assert row.estimate == pytest.approx(expected[key].estimate, abs=1e-8), key


def test_the_unit_of_the_weights_does_not_matter(wards):
    scaled = wards.with_columns(pl.col("weight") * 1000)
    original, rescaled = (
        index_estimates(pv.validate(data, **SURVIVAL, weight="weight")) for data in (wards, scaled)
    )
    for key, row in original.items():
        assert (rescaled[key].estimate, rescaled[key].se) == pytest.approx(
            (row.estimate, row.se), rel=1e-6
        ), key


@pytest.mark.parametrize("method", ["weight", "prevalence"])
def test_a_case_control_sample_of_gusto_recovers_the_cohort(gusto_with_risk, method):
    options = {"outcome": "day30", "risk": "risk", "cuts": [0.03, 0.1], "threshold": 0.1}
    cases, controls = (gusto_with_risk.filter(pl.col("day30") == value) for value in (1, 0))
    sampled_controls = controls.sample(cases.height, seed=1)
    sample = pl.concat(
        [
            cases.with_columns(w=1.0),
            sampled_controls.with_columns(w=controls.height / sampled_controls.height),
        ]
    )
    option = (
        {"weight": "w"}
        if method == "weight"
        else {"prevalence": cases.height / gusto_with_risk.height}
    )
    expected, actual = (
        pv.validate(gusto_with_risk, **options),
        pv.validate(sample, **options, **option),
    )
    for measure in (
        "auc",
        "oe_ratio",
        "calibration_slope",
        "brier",
        "ppv",
        "npv",
        "psep",
        "net_benefit",
    ):
        assert (
            abs(actual[measure].estimate - expected[measure].estimate) < 2.5 * actual[measure].se
        ), measure
    assert pv.validate(sample, **options)["ppv"].estimate > 3 * expected["ppv"].estimate


def test_another_prevalence_follows_bayes_rule(wards):
    unadjusted = pv.validate(wards, **BINARY, threshold=0.4)
    adjusted = pv.validate(wards, **BINARY, threshold=0.4, prevalence=0.05)
    sensitivity, specificity = unadjusted["sensitivity"], unadjusted["specificity"]
    true_positives, false_positives = 0.05 * sensitivity.estimate, 0.95 * (1 - specificity.estimate)
    ppv = true_positives / (true_positives + false_positives)
    assert adjusted["ppv"].estimate == pytest.approx(ppv)
    assert adjusted["auc"].estimate == pytest.approx(unadjusted["auc"].estimate)
    # The prevalence is known, so only the two proportions vary.
    log_odds_se = np.hypot(
        sensitivity.se / sensitivity.estimate, specificity.se / (1 - specificity.estimate)
    )
    assert adjusted["ppv"].se == pytest.approx(ppv * (1 - ppv) * log_odds_se, rel=1e-6)


def test_group_tests_allow_for_clusters():
    """Wards differ, the score is one number for each ward, and it means nothing."""
    rng = np.random.default_rng(3)
    ward, rejected = np.repeat(np.arange(60), 20), np.zeros(2)
    for _ in range(60):
        died = rng.random(ward.size) < expit(rng.normal(0, 1.5, 60)[ward])
        data = {"died": died, "score": rng.random(60)[ward], "ward": ward}
        for clustered in (0, 1):
            result = pv.validate(
                data,
                outcome="died",
                score="score",
                measures="psep",
                cluster="ward" if clustered else None,
            )
            rejected[clustered] += result.table("group_tests")["p_value"][0] < 0.05
    assert rejected[0] > 25
    assert rejected[1] <= 8


def test_few_clusters_are_a_finding_and_widen_the_interval(wards):
    result = pv.validate(wards.with_columns(pl.col("ward") % 5), **BINARY, cluster="ward")
    slope = result["calibration_slope"]
    assert (slope.upper - slope.estimate) / slope.se == pytest.approx(2.776445, rel=1e-6)
    assert "few_clusters" in {finding.code for finding in result.findings}
