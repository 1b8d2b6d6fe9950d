"""Against rms::validate with 4,000 replicates, and van Geloven and others (2022)."""

import pytest

import prognoval as pv

PIMA = "npreg + glu + bp + skin + bmi + ped + age"
GBSG = "age + meno + grade + nodes + pgr + er + hormon"
RECURRENCE = {"time": "time", "event": "status_num", "cause": 1, "horizon": 5, "time_unit": "years"}


def get_coefficients(result):
    return dict(result.table("coefficients").select("term", "coefficient").iter_rows())


def test_logistic_optimism_matches_rms(find_cohort_file):
    result = pv.develop(
        find_cohort_file("pima_train.csv"),
        outcome="outcome",
        predictors=PIMA,
        bootstrap=1000,
        measures="auc,calibration_slope",
    )
    assert get_coefficients(result)["ped"] == pytest.approx(1.8204103675, abs=1e-6)
    assert result.get("auc", stage="apparent").estimate == pytest.approx(0.85026737968, abs=1e-9)
    # Three standard errors of the difference between 1,000 draws and 4,000.
    assert result["auc"].estimate == pytest.approx(0.82727701046, abs=0.003)
    assert result["calibration_slope"].estimate == pytest.approx(0.86993476825, abs=0.014)


def test_cox_optimism_matches_rms(find_cohort_file):
    result = pv.develop(
        find_cohort_file("gbsg.csv"),
        time="time",
        event="event",
        predictors=GBSG,
        bootstrap=1000,
        measures="harrell_c,cox_slope",
    )
    assert get_coefficients(result)["nodes"] == pytest.approx(0.055194881471, abs=1e-7)
    apparent = result.get("harrell_c", stage="apparent")
    assert apparent.estimate == pytest.approx(0.68443023326, abs=1e-9)
    assert result["harrell_c"].estimate == pytest.approx(0.67528494468, abs=0.0017)
    assert result["cox_slope"].estimate == pytest.approx(0.91274709314, abs=0.013)


def test_a_saved_competing_risks_model_validates_as_published(find_cohort_file, tmp_path):
    pv.develop(
        find_cohort_file("published/vangeloven_development.csv"),
        **RECURRENCE,
        predictors="age + size + ncat + hr_status",
        replicates=5,
        save_model=tmp_path / "recurrence.toml",
        min_cell=1,  # The published model has a step at each event time.
    )
    result = pv.validate(
        find_cohort_file("published/vangeloven_validation.csv"),
        **RECURRENCE,
        model=tmp_path / "recurrence.toml",
        threshold=0.2,
        measures="default,pseudo_intercept,pseudo_slope",
    )
    for name, printed, last_digit in [
        ("oe_ratio", 0.8060, 1e-4),
        ("auc", 0.7149, 1e-4),
        ("harrell_c", 0.71, 1e-2),
        ("brier", 0.0873, 1e-4),
        ("scaled_brier", 0.0568, 1e-4),
        ("pseudo_intercept", -0.151, 1e-3),
        ("pseudo_slope", 1.218, 1e-3),
        ("net_benefit", 0.01375, 1e-5),
    ]:
        assert result[name].estimate == pytest.approx(printed, abs=last_digit), name
