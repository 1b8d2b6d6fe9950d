"""What --save-model records."""

import numpy as np
import polars as pl
import pytest

import prognoval as pv

BINARY = {"outcome": "died", "predictors": "age + crp + sex", "replicates": 20}
FOLLOW_UP = {"time": "years", "event": "event", "horizon": 4, "time_unit": "years"}


def test_the_file_records_performance_case_mix_and_groups(ward_cohort, tmp_path):
    result = pv.develop(ward_cohort, **BINARY, threshold=0.3, save_model=tmp_path / "ward.toml")
    model = pv.load_model(tmp_path / "ward.toml")
    record = model.development
    claims = {claim.measure: claim for claim in record.claims}
    assert (model.name, record.patients, record.events) == ("ward", 300, ward_cohort["died"].sum())
    assert claims["auc"].stage == "corrected"
    assert claims["auc"].lower == pytest.approx(result["auc"].lower, abs=1e-6)
    assert claims["net_benefit"].threshold == 0.3
    assert record.inputs["age"].sd == pytest.approx(ward_cohort["age"].std(), rel=1e-5)
    assert record.inputs["sex"].shares["F"] == pytest.approx(
        (ward_cohort["sex"] == "F").mean(), rel=1e-5
    )
    risks = pv.predict(ward_cohort, model=tmp_path / "ward.toml")["risk"]
    assert np.bincount(np.searchsorted(model.groups.cuts, risks)).tolist() == [100, 100, 100]
    assert str(tmp_path) not in str(result.to_dict())


def test_its_own_cohort_is_apparent_in_any_order_or_unit(ward_cohort):
    model = pv.develop(ward_cohort, **FOLLOW_UP, predictors="age + crp", replicates=5).model
    in_months = FOLLOW_UP | {"horizon": 48, "time_unit": "months", "model": model}
    reordered = ward_cohort.reverse().with_columns(pl.col("years") * 12)
    assert pv.validate(reordered, **in_months).study.setting == "apparent"
    shuffled = reordered.with_columns(pl.col("age").shuffle(seed=1))
    assert pv.validate(shuffled, **in_months).study.setting is None


def test_nothing_is_written_when_there_is_no_model_to_save(ward_cohort, tmp_path):
    path = tmp_path / "model.toml"
    with pytest.raises(pv.InputError, match="--time-unit"):
        pv.develop(ward_cohort, time="years", event="event", predictors="age", save_model=path)
    with pytest.raises(pv.InputError, match="no term was kept"):
        pv.develop(
            ward_cohort,
            outcome="died",
            predictors="noise",
            select="backward",
            p_value=1e-9,
            save_model=path,
        )
    assert not list(tmp_path.iterdir())
