"""Patients with several rows, cuts within subgroups, and a model that was never saved."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.core.estimate import SUPPRESSED_REASON


def simulate_cohort(patient_count, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0.05, 0.75, patient_count)
    died = (rng.random(patient_count) < risk) * 1
    return pl.DataFrame({"id": np.arange(patient_count), "risk": risk, "died": died})


def test_the_rows_of_one_or_two_patients_are_a_small_cell():
    visits = {"risk": np.linspace(0.85, 0.95, 12), "died": [0, 1] * 6}
    frequent = pl.DataFrame({"id": [900] * 6 + [901] * 6, **visits})
    data = pl.concat([simulate_cohort(900), frequent])
    ward = pl.when(pl.col("id") >= 900).then(9).otherwise(pl.col("id") % 3)
    options = {"outcome": "died", "risk": "risk", "id": "id", "threshold": [0.4, 0.8]}
    result = pv.validate(data.with_columns(ward=ward), **options, by="ward")
    saved = pv.Result(result.saved_report)
    assert result.get("ppv", threshold=0.8).estimate == 0.5
    assert saved.get("ppv", threshold=0.8).reason == SUPPRESSED_REASON
    assert saved.get("observed_risk", subgroup="9").reason == SUPPRESSED_REASON
    assert saved.get("ppv", threshold=0.4) == result.get("ppv", threshold=0.4)
    assert saved.study.cohort_summary.repeated_rows.max_rows_per_patient is None

    ward = pl.when(pl.col("id") == 900).then(9).otherwise(pl.col("id") % 3)
    exact = pv.validate(data.with_columns(ward=ward), **options, by="ward", min_cell=1)
    assert not any(row.estimate for row in exact.study.measures if row.subgroup == "9")


@pytest.mark.parametrize("option", ["by", "centre"])
@pytest.mark.parametrize("seed", range(4))
def test_no_small_band_follows_from_the_members_that_show_a_threshold(option, seed):
    ward = np.random.default_rng(seed + 100).choice(6, 700, p=[0.35, 0.25, 0.2, 0.1, 0.06, 0.04])
    data, thresholds = simulate_cohort(700, seed).with_columns(ward=ward), [0.2, 0.4, 0.65]
    options = {"outcome": "died", "risk": "risk", "threshold": thresholds, option: "ward"}
    report = pv.validate(data, **options, measures=["sensitivity", "specificity"]).saved_report
    shown_wards = {threshold: set() for threshold in thresholds}
    for row in report.measures:
        label = row.subgroup or row.centre or ""
        if row.threshold and row.estimate is not None and not row.versus and label.isdigit():
            shown_wards[row.threshold].add(int(label))
    assert any(0 < len(wards) < 6 for wards in shown_wards.values())
    shown_wards = {0: set(range(6)), **shown_wards, 1: set(range(6))}
    risk, died = data["risk"].to_numpy(), data["died"].to_numpy()
    for low, high in combinations(shown_wards, 2):
        both = shown_wards[low] & shown_wards[high]
        for rows in (*(ward == index for index in both), ~np.isin(ward, [*both])):
            band = died[rows & (risk >= low) & (risk < high)]
            assert (low, high) == (0, 1) or not {band.sum(), band.size - band.sum()} & {1, 2}


@pytest.mark.parametrize("cause_count", [1, 2])
def test_a_model_that_was_never_saved_is_published_without_patients_values(cause_count, tmp_path):
    rng = np.random.default_rng(0)
    age, time = rng.uniform(40, 80, 300).round(4), rng.exponential(4, 300).round(5)
    data = pl.DataFrame({"age": age, "time": time, "event": rng.integers(0, cause_count + 1, 300)})
    outcome = {"time": "time", "event": "event", "horizon": 3, "time_unit": "years"}
    outcome |= {"cause": 1, "censored": 0} if cause_count > 1 else {}
    options = {"predictors": "age", "replicates": 20, "jobs": 1, "measures": "auc"}
    result = pv.develop(data, **outcome, **options)
    result.save(tmp_path / "result.json")
    pv.publish(result.model, tmp_path / "page.html", result=tmp_path / "result.json", horizon=3)
    page = (tmp_path / "page.html").read_text()
    private_values = [str(value) for value in (*time.tolist(), age.min(), age.max())]
    assert not [text for text in private_values if len(text) > 6 and text in page]
    exact = pv.develop(data, **outcome, **options, min_cell=1).model
    assert result.model.model_dump(exclude="inputs") == exact.model_dump(exclude="inputs")
