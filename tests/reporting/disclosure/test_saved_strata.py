"""A saved or published stratified model hides its patients, and keeps its risks."""

import numpy as np
import polars as pl
import pytest

import prognoval as pv

HORIZON = {"horizon": 5, "time_unit": "years"}
OPTIONS = {"time": "time", "event": "event", "cause": 1, "predictors": "x + z + strata(site)"}
OPTIONS |= HORIZON | {"replicates": 20, "jobs": 1, "measures": "auc"}


def simulate_cohort(row_count):
    rng, site = np.random.default_rng(3), np.arange(row_count) % 2
    x, z = rng.normal(size=(2, row_count))
    hazards = [(0.05 + 0.1 * site) * np.exp(0.6 * x), 0.1 * np.exp(0.6 * z)]
    times = np.vstack([rng.uniform(2, 12, row_count), rng.exponential(1 / np.array(hazards))])
    return pl.DataFrame(
        {"x": x, "z": z, "site": site, "time": times.min(axis=0), "event": times.argmin(axis=0)}
    )


def test_neither_the_file_nor_the_calculator_holds_a_follow_up_time(tmp_path):
    cohort, path = simulate_cohort(300), tmp_path / "model.toml"
    pv.develop(cohort, **OPTIONS, save_model=path)
    text = path.read_text() + pv.publish(pv.develop(cohort, **OPTIONS).model, horizon=5).calculator
    assert not [time for time in cohort["time"] if repr(time)[:10] in text]


@pytest.mark.parametrize(("steps_per_year", "tolerance"), [(None, 0.001), (12, 0.001), (1, 1e-12)])
def test_a_saved_cause_specific_model_keeps_its_risks(steps_per_year, tolerance, tmp_path):
    cohort = simulate_cohort(6000)
    if steps_per_year:
        cohort = cohort.with_columns((pl.col("time") * steps_per_year).ceil() / steps_per_year)
    saved, fitted = (
        pv.predict(cohort, model=pv.develop(cohort, **OPTIONS, **options).model, **HORIZON)["risk"]
        for options in ({"save_model": tmp_path / "model.toml"}, {})
    )
    np.testing.assert_allclose(saved, fitted, atol=tolerance)


def test_a_baseline_of_two_events_is_saved_only_under_min_cell_1(tmp_path):
    cohort, path = simulate_cohort(300), tmp_path / "model.toml"
    event_rank = (pl.col("event") == 1).cum_sum().over("site")
    cohort = cohort.filter((pl.col("site") == 1) | (pl.col("event") != 1) | (event_rank <= 2))
    with pytest.raises(pv.InputError, match=r"site == 0. has under 3 events"):
        pv.develop(cohort, **OPTIONS, save_model=path)
    pv.develop(cohort, **OPTIONS, save_model=path, min_cell=1)
    assert len(pv.load_model(path).members) == 2


def test_a_stratum_does_not_borrow_the_hazard_of_competing_events():
    cohort = simulate_cohort(300).filter((pl.col("site") == 1) | (pl.col("event") != 2))
    with pytest.raises(pv.InputError, match="no competing event to estimate it from"):
        pv.develop(cohort, **OPTIONS)
