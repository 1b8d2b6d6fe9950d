"""No saved file holds a value that names a patient, whatever its column is called."""

import tomllib

import numpy as np
import polars as pl
import pytest
from support.command_runs import DATASETS_DIRECTORY, GBSG, SURVIVAL_OPTIONS

import prognoval as pv
from prognoval.core.estimate import SUPPRESSED_REASON


@pytest.fixture(scope="module")
def cohort():
    data = pl.read_csv(GBSG)
    rows = np.arange(data.height)
    return data.with_columns(
        nhs_number=1234567890 + 7 * rows,
        bed=rows + 4001,
        family=pl.Series([f"Surname{row // 4}x" for row in rows]),
    )


def save_text(result, directory):
    result.save(*(paths := [directory / "saved.json", directory / "saved.html"]))
    return " ".join(path.read_text() for path in paths)


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("nhs_number != 1234567890", "1234567890"),
        ("nhs_number != 9434765919", "9434765919"),
        ("nhs_number > 1234567897 and age > 30", "1234567897"),
        ("bed != 4017", "4017"),
        ("not (4016 < bed < 4018)", "4018"),
        ("family != 'Surname3x'", "Surname3x"),
    ],
)
@pytest.mark.parametrize("in_protocol", [False, True])
def test_an_identifying_condition_is_withheld(cohort, condition, value, in_protocol, tmp_path):
    options = {"where": condition}
    if in_protocol:
        criteria = [{"measure": "auc", "at_least": 0.5}]
        options = {"protocol": {"aim": "Triage", **options, "criteria": criteria}}
    result = pv.validate(cohort, outcome="event", risk="risk", measures="auc", **options)
    assert f" {value}" not in (text := save_text(result, tmp_path).replace("'", " "))
    assert "WITHHELD" in text


@pytest.mark.parametrize("condition", ["age < 80", "grade != 4", "pgr == 0", "size != '<=20'"])
def test_an_ordinary_condition_is_recorded(cohort, condition):
    result = pv.validate(cohort, outcome="event", risk="risk", measures="auc", where=condition)
    assert result.study.options["where"] == condition


@pytest.mark.parametrize("condition", ["bed == 4017", "bed > 4684"])
def test_a_selection_of_one_or_two_patients_saves_no_result(cohort, condition, tmp_path):
    result = pv.validate(cohort, outcome="event", risk="risk", where=condition)
    assert result["mean_risk"].estimate is not None
    assert condition not in save_text(result, tmp_path)
    saved = pv.report(tmp_path / "saved.json").study
    assert {row.reason for row in saved.measures} == {SUPPRESSED_REASON}
    assert (saved.plots, saved.sliders) == ((), ())
    assert dict(saved.facts)["Events"] == "hidden"


def test_the_broker_records_no_identifying_condition(cohort, tmp_path):
    vault, condition = {"vault": tmp_path / "vault"}, "nhs_number != 1234567890"
    sealed = pv.broker.seal(
        cohort, id="id", outcome="event", where=condition, output=tmp_path / "blind.csv", **vault
    )
    look = pv.broker.score(cohort[1:].select("id", "risk"), id="id", risk="risk", **vault)
    assert "1234567890" not in save_text(sealed, tmp_path) + save_text(look, tmp_path)


QUICK = {"replicates": 20, "jobs": 1, "measures": "auc"}


def develop_and_save(data, directory, **options):
    result = pv.develop(data, **QUICK, **options, save_model=directory / "model.toml")
    return result, tomllib.loads((directory / "model.toml").read_text())


def test_a_saved_cox_model_has_round_times_and_ranges(cohort, tmp_path):
    options = {**SURVIVAL_OPTIONS, "time_unit": "years", "predictors": "age + log(nodes)"}
    result, saved = develop_and_save(cohort, tmp_path, **options)
    times, hazards = np.transpose(saved["baseline_cumulative_hazard"])
    np.testing.assert_allclose(np.diff(times, prepend=0), 0.05)
    # The slope changes only at knots, which are at least five events apart.
    knots = times[:-1][np.abs(np.diff(hazards, 2, prepend=0)) > 1e-12]
    event_times = cohort.filter(event=1)["time"]
    assert np.histogram(event_times, [0, *knots + 1e-9, np.inf])[0].min() >= 5
    assert saved["inputs"]["age"]["range"] == [20, 90]  # The patients are aged 21 to 80.
    assert saved["inputs"]["nodes"]["range"] == [1, 55]

    exact = pv.develop(cohort, **QUICK, **options).model
    for horizon, tolerance in ((5, 1e-12), (3, 0.01)):
        risks = (
            pl.DataFrame(
                pv.predict(cohort.drop("risk"), model=model, horizon=horizon, time_unit="years")
            )
            for model in (exact, tmp_path / "model.toml")
        )
        np.testing.assert_allclose(*(frame["risk"] for frame in risks), atol=tolerance)
    result.save(tmp_path / "results.json")
    pv.publish(tmp_path / "model.toml", result=tmp_path / "results.json", horizon=5)


def test_min_cell_1_saves_the_fitted_baseline(cohort, tmp_path):
    options = {**SURVIVAL_OPTIONS, "time_unit": "years", "predictors": "age", "min_cell": 1}
    _, saved = develop_and_save(cohort, tmp_path, **options)
    times = {time for time, _ in saved["baseline_cumulative_hazard"]}
    assert times >= set(cohort.filter(event=1)["time"])


def test_a_saved_model_of_competing_risks_keeps_its_risks(tmp_path):
    data = (
        pl.read_csv(DATASETS_DIRECTORY / "mgus_late.csv")
        .select("time", "event", "age")
        .drop_nulls()
    )
    horizon = float(round(data["time"].median()))
    options = {"time": "time", "event": "event", "cause": 1, "censored": 0, "horizon": horizon}
    options |= {"time_unit": "months", "predictors": "age"}
    _, saved = develop_and_save(data, tmp_path, **options)
    for hazard in saved["causes"].values():
        assert all(time == round(time, 2) for time, _ in hazard["baseline_cumulative_hazard"])
    risks = (
        pl.DataFrame(pv.predict(data, model=model, horizon=horizon, time_unit="months"))["risk"]
        for model in (pv.develop(data, **QUICK, **options).model, tmp_path / "model.toml")
    )
    np.testing.assert_allclose(*risks, atol=0.003)
