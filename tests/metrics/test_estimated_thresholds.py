"""Thresholds that are defined by the share flagged, the sensitivity or the specificity."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm
from support.cohorts import make_outcome_options, make_tied_cohort

import prognoval as pv

MEASURES = ["share_flagged", "sensitivity", "specificity", "ppv"]
RULES = ["top:10%", "sensitivity:80%", "specificity:90%"]


def make_binormal_cohort(row_count, seed=0):
    rng = np.random.default_rng(seed)
    y = (np.arange(row_count) % 5 == 0).astype(int)
    x = rng.normal(size=row_count) + y
    return {
        "y": y,
        "x": x,
        "risk": expit(x - 1.9),
        "old": expit(x + rng.normal(size=row_count) - 2),
    }


def test_each_rule_attains_its_target_and_reports_an_equivalent_threshold():
    cohort = make_binormal_cohort(500)
    result = pv.validate(cohort, outcome="y", risk="risk", threshold=RULES)
    for rule, measure, target in zip(RULES, MEASURES, (0.1, 0.8, 0.9), strict=False):
        assert result.get(measure, threshold=rule).estimate == pytest.approx(target)
        row = result.get("ppv", threshold=rule)
        assert row.estimate == pytest.approx(cohort["y"][cohort["risk"] >= row.threshold].mean())
        assert row.threshold not in cohort["risk"]


@pytest.mark.parametrize("kind", ["binary", "competing"])
def test_under_ties_a_rule_takes_the_nearest_threshold_that_meets_it(kind):
    cohort, options = make_tied_cohort(kind, 300), make_outcome_options(kind)
    options |= {"risk": "new", "measures": "sensitivity"}
    row = pv.validate(cohort, **options, threshold="sensitivity:80%")["sensitivity"]
    higher = cohort["new"][cohort["new"] >= row.threshold].min() + 0.01
    assert pv.validate(cohort, **options, threshold=higher)["sensitivity"] < 0.8 <= row.estimate


@pytest.mark.parametrize("options", [{}, {"bootstrap": 200, "jobs": 1}])
def test_standard_error_includes_threshold_uncertainty(options):
    """The variance of a point on a binormal ROC curve is known."""
    result = pv.validate(
        make_binormal_cohort(20_000),
        outcome="y",
        score="x",
        threshold="sensitivity:80%",
        measures=MEASURES,
        **options,
    )
    cut = 1 - norm.ppf(0.8)
    specificity, slope = norm.cdf(cut), norm.pdf(cut) / norm.pdf(cut - 1)
    expected = np.sqrt(specificity * (1 - specificity) / 16_000 + slope**2 * 0.16 / 4000)
    assert result["specificity"].se == pytest.approx(expected, rel=0.2)
    assert result["sensitivity"].se == pytest.approx(np.sqrt(0.16 / 4000), rel=0.2)


def test_models_are_compared_at_one_rule_and_subgroups_share_its_threshold():
    cohort = make_binormal_cohort(600) | {"sex": np.repeat(["F", "M"], 300)}
    result = pv.validate(
        cohort, outcome="y", risk=["old", "risk"], threshold=[0.2, *RULES], by="sex"
    )
    for threshold in (0.2, *RULES):
        old, new = (
            result.get("ppv", model=model, threshold=threshold) for model in ("old", "risk")
        )
        difference = result.get("ppv", versus="old", threshold=threshold)
        assert difference.estimate == pytest.approx(new.estimate - old.estimate)
        flagged = result.get("share_flagged", model="risk", threshold=threshold, subgroup="F")
        assert flagged.estimate == pytest.approx(np.mean(cohort["risk"][:300] >= new.threshold))


@pytest.mark.parametrize("design", [{"bootstrap": 40}, {"design": "kfold", "replicates": 3}])
def test_develop_estimates_the_threshold_in_the_training_rows(design):
    """A model of noise has a sensitivity of one minus its specificity."""
    rng = np.random.default_rng(0)
    cohort = {f"x{index}": rng.normal(size=300) for index in range(20)}
    result = pv.develop(
        cohort | {"y": np.arange(300) % 3 // 2},
        outcome="y",
        predictors=" + ".join(cohort),
        threshold="sensitivity:80%",
        measures=MEASURES,
        jobs=1,
        **design,
    )
    assert result.get("sensitivity", stage="apparent").estimate == pytest.approx(0.8)
    assert result["sensitivity"] < 0.76
    assert result["sensitivity"].estimate + result["specificity"].estimate < 1.15


@pytest.mark.parametrize(
    ("options", "keys"), [({"threshold": "top:10%"}, {}), ({}, {"threshold": "top:0.1"})]
)
def test_a_protocol_judges_a_rule(options, keys):
    protocol = {
        "aim": "Triage",
        **options,
        "criteria": [{"measure": "ppv", "at_least": 0.3, **keys}],
    }
    result = pv.validate(make_binormal_cohort(2000), outcome="y", risk="risk", protocol=protocol)
    (criterion,) = result.study.verdicts.clinical.criteria
    row = result.get("ppv", threshold="top:10%")
    assert (criterion.verdict, criterion.threshold, criterion.lower) == (
        "met",
        row.threshold,
        row.lower,
    )


def test_a_sealed_protocol_cannot_hold_a_rule(tmp_path):
    criterion = {"measure": "ppv", "threshold": "sensitivity:80%", "at_least": 0.3}
    with pytest.raises(pv.InputError, match="estimated from sealed outcomes"):
        pv.broker.seal(
            make_binormal_cohort(200) | {"id": np.arange(200)},
            outcome="y",
            id="id",
            vault=tmp_path / "vault",
            output=tmp_path / "blinded.csv",
            protocol={"aim": "Triage", "criteria": [criterion]},
        )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("top:0.1%", "would flag nobody"),
        ("sensitivity:100%", "above 0 and below 1"),
        ("sens:80%", "or a rule such as"),
        ("top:10%,top:20%", "Repeat --threshold"),
    ],
)
def test_an_unattainable_rule_is_refused(rule, message):
    with pytest.raises(pv.InputError, match=message):
        pv.validate(make_binormal_cohort(200), outcome="y", risk="risk", threshold=rule)


def test_intervals_cover_when_the_threshold_may_cross_a_tie():
    """The population's specificity at x = 4/3 is 0.909, just above the target."""
    scores, rng, covered = np.arange(-12, 15) / 3, np.random.default_rng(0), []
    expected = norm.sf(scores[norm.cdf(scores) >= 0.9][0] - 1)
    fine_expected = norm.sf(norm.ppf(0.9) - 1)
    for _ in range(40):
        y = (np.arange(800) % 3 == 0).astype(int)
        x = rng.normal(size=800) + y
        result = pv.validate(
            {"y": y, "x": x, "tied": np.floor(3 * x)},
            outcome="y",
            score=["x", "tied"],
            threshold="specificity:90%",
            measures="sensitivity",
        )
        row, difference = (result.get("sensitivity", model="tied", versus=v) for v in (None, "x"))
        covered.append(
            [
                row.lower <= expected <= row.upper,
                difference.lower <= expected - fine_expected <= difference.upper,
            ]
        )
    assert (np.mean(covered, axis=0) >= 0.9).all()


def test_the_csv_names_the_rule_of_an_estimated_threshold(tmp_path):
    options = {"outcome": "y", "risk": "risk", "measures": "ppv", "threshold": ["top:20%", 0.3]}
    pv.validate(make_binormal_cohort(400), **options).save(tmp_path / "estimates.csv")
    rows = pl.read_csv(tmp_path / "estimates.csv").filter(measure="ppv")
    rules = {row["threshold"] == 0.3: row["threshold_rule"] for row in rows.iter_rows(named=True)}
    assert rules == {True: None, False: "top:20%"}
