import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import prognoval as pv

SURVIVAL = {"time": "time", "event": "event", "horizon": 5, "risk": "risk", "cuts": [0.4, 0.55]}


def test_gusto_by_region_matches_metafor(gusto_with_risk, design_reference):
    result = pv.validate(gusto_with_risk, outcome="day30", risk="risk", centre="regl")
    for measure, expected in design_reference["gusto"].items():
        for centre, value in expected["centres"].items():
            assert result.get(measure, centre=centre).estimate == pytest.approx(value, abs=1e-6)
        pooled = result.get(measure, centre="pooled")
        for key in ("estimate", "lower", "upper"):
            assert getattr(pooled, key) == pytest.approx(expected[key], abs=1e-5), (measure, key)
    published = pv.validate(
        gusto_with_risk, outcome="day30", risk="risk", centre="regl", interval="wald"
    )
    for key in ("prediction_lower", "prediction_upper"):
        limit = getattr(published.get("auc", centre="pooled"), key)
        assert limit == pytest.approx(design_reference["gusto"]["auc"][key], abs=1e-5)


def test_a_centre_that_is_too_small_is_listed_and_left_out(wards):
    centres = wards.with_columns(centre=(pl.col("ward") % 4).cast(pl.String))
    tiny = centres.filter(died=0).head(3).with_columns(centre=pl.lit("cottage"))
    options = {"outcome": "died", "risk": "risk", "centre": "centre"}
    without, result = (
        pv.validate(centres, **options),
        pv.validate(pl.concat([centres, tiny]), **options),
    )
    assert result.get("auc", centre="cottage").reason == "nobody had the event"
    assert (
        result.get("auc", centre="pooled").estimate == without.get("auc", centre="pooled").estimate
    )
    assert any("cottage" in finding.message for finding in result.findings)


def test_a_subgroup_is_those_patients_alone(find_cohort_file):
    patients = pl.read_csv(find_cohort_file("gbsg.csv"))
    result = pv.validate(patients, **SURVIVAL, threshold=0.5, by="meno")
    subsets = [
        pv.validate(patients.filter(meno=level), **SURVIVAL, threshold=0.5) for level in (0, 1)
    ]
    for row in subsets[1].study.measures:
        actual = result.get(row.measure, subgroup="1")
        assert (actual.estimate, actual.se, actual.n) == pytest.approx(
            (row.estimate, row.se, row.n)
        )
    difference, (first, second) = (
        result.get("auc", subgroup="0", versus="1"),
        (subset["auc"] for subset in subsets),
    )
    assert difference.estimate == pytest.approx(first.estimate - second.estimate)
    assert difference.se == pytest.approx(np.hypot(first.se, second.se))
    assert len([plot for plot in result.study.plots if plot.name == "subgroup_calibration"]) == 2


def test_subgroups_that_share_clusters_are_compared_as_pairs(wards):
    """Each patient has a left and a right eye with one outcome, so this is a paired comparison."""
    noise = np.random.default_rng(1).normal(0, 0.05, wards.height)
    both = wards.with_row_index("id").with_columns(right=pl.col("risk") + noise)
    eyes = both.unpivot(
        ["risk", "right"], index=["id", "died"], variable_name="eye", value_name="score"
    )
    paired = pv.validate(both, outcome="died", score=["right", "risk"]).get("auc", versus="right")
    actual = pv.validate(eyes, outcome="died", score="score", id="id", by="eye").get(
        "auc", subgroup="risk", versus="right"
    )
    assert (actual.estimate, actual.se) == pytest.approx((paired.estimate, paired.se), rel=0.01)


def test_a_subgroup_whose_follow_up_ends_early_is_not_estimable(find_cohort_file):
    patients = pl.read_csv(find_cohort_file("gbsg.csv"))
    patients = patients.with_columns(
        early=(pl.col("time") < 3) & (pl.col("event") == 0) | (pl.col("time") < 1)
    )
    result = pv.validate(
        patients.with_columns(pl.col("early").cast(pl.Int8)), **SURVIVAL, by="early"
    )
    assert "ends before the horizon" in result.get("auc", subgroup="1").reason
    assert result.get("harrell_c", subgroup="1").estimate is not None


@pytest.mark.parametrize("yearly", [0.0, -0.15])
def test_drift_is_found_only_where_it_is(yearly):
    rng = np.random.default_rng(4)
    index, year = rng.normal(-1.5, 1, 30_000), rng.integers(2015, 2023, 30_000)
    died = rng.random(index.size) < expit(index + yearly * (year - 2015))
    result = pv.validate(
        {"died": died, "risk": expit(index), "year": year},
        outcome="died",
        risk="risk",
        period="year",
    )
    drifting = [finding.message for finding in result.findings if finding.code == "drift"]
    assert any("Observed / expected fell" in message for message in drifting) == bool(yearly)
    last = died[year == 2022].mean() / expit(index[year == 2022]).mean()
    assert result.get("oe_ratio", subgroup="2022").estimate == pytest.approx(last)
