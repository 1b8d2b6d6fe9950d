"""The blinded copy holds no outcome, and all that a model needs."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pyreadstat
import pytest

import prognoval as pv

SURVIVAL = {"outcome": None, "positive": None, "time": "time", "event": "event"}
SIZE = 200


@pytest.fixture
def survival_cohort():
    rng = np.random.default_rng(5)
    age = rng.normal(60, 10, SIZE).round(1)
    onset = rng.exponential(2500 * np.exp((60 - age) / 20))
    censoring = rng.uniform(30, 2500, SIZE)
    entry = [date(2005, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 4000, SIZE)]
    return pl.DataFrame(
        {
            "id": np.arange(1001.0, 1001 + SIZE),
            "age": age,
            "drug": rng.choice([1.0, 2.0, 3.0], SIZE),
            "start": entry,
            "time": np.ceil(np.minimum(onset, censoring)),
            "event": (onset <= censoring).astype(float),
        }
    )


END = pl.col("start") + pl.duration(days=pl.col("time").cast(pl.Int64))
IS_EVENT = pl.col("event") == 1
ROW = pl.int_range(pl.len())
DAYS = pl.col("time").cast(pl.Int64)
LEAKS = {
    "R difftime": pl.format("{} days", DAYS),
    "R Surv": pl.when(IS_EVENT).then(DAYS.cast(pl.String)).otherwise(pl.format("{}+", DAYS)),
    "pandas timedelta": pl.format("{} days 00:00:00", DAYS),
    "German unit": pl.format("{} Tage", DAYS),
    "years and months": pl.format("{}y {}m", DAYS // 365, DAYS % 365 // 31),
    "mixed units": pl.when(DAYS < 700)
    .then(pl.format("{} weeks", DAYS // 7))
    .otherwise(pl.format("{} Months", DAYS // 30)),
    "later date": END,
    "day first": END.dt.strftime("%d/%m/%Y"),
    "month names": END.dt.strftime("%d %b %Y"),
    "faulty dates": pl.when(ROW % 40 > 0).then(END.cast(pl.String)).otherwise(pl.lit("9999-12-31")),
    "some dates missing": pl.when(ROW % 3 > 0).then(END),
    "date of events": pl.when(IS_EVENT).then(END),
    "date of a few events": pl.when(IS_EVENT & (ROW % 4 == 0)).then(END),
    "placeholder date": pl.when(IS_EVENT).then(END).otherwise(date(1900, 1, 1)),
    "date of the censored": pl.when(~IS_EVENT).then(END),
    "end for the censored only": END + pl.duration(days=IS_EVENT * (ROW * 37 % 2000)),
    "age at exit": pl.col("age") + pl.col("time") / 365.25,
    "age at exit in months": pl.when(ROW % 5 > 0).then(12 * pl.col("age") + pl.col("time") / 30.4),
    "year of exit": END.dt.year() + END.dt.ordinal_day() / 365,
    "other unit": (pl.col("time") / 30.4).round(),
    "duration": END - pl.col("start"),
    "recoded event": pl.when(IS_EVENT).then(pl.lit("x")).otherwise(pl.lit("y")),
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_column_that_restates_the_outcome_is_withheld(kind, survival_cohort, seal, tmp_path):
    result = seal(survival_cohort.with_columns(extra=LEAKS[kind]), **SURVIVAL)
    assert pl.read_csv(tmp_path / "blinded.csv").columns == ["id", "age", "drug", "start"]
    [finding] = [candidate for candidate in result.findings if candidate.code == "column_withheld"]
    assert "--release extra" in finding.message


def test_predictors_with_units_are_released(survival_cohort, seal, tmp_path):
    cohort = survival_cohort.with_columns(
        age=pl.format("{} years", "age"), dose=pl.format("{} mg", ROW * 37 % 50)
    )
    seal(cohort, **SURVIVAL)
    assert pl.read_csv(tmp_path / "blinded.csv").columns == ["id", "age", "drug", "start", "dose"]


def test_release_overrides_the_screen(survival_cohort, seal, tmp_path):
    seal(survival_cohort.with_columns(extra=END), **SURVIVAL, release="extra")
    assert "extra" in pl.read_csv(tmp_path / "blinded.csv")


def test_release_cannot_name_the_outcome(survival_cohort, seal):
    with pytest.raises(pv.InputError, match="--release cannot"):
        seal(survival_cohort, **SURVIVAL, release="time")


def test_dates_that_give_a_binary_outcome(survival_cohort, seal, tmp_path):
    data = survival_cohort.select("id", "start", end=END, early=pl.col("time") < 400)
    seal(data, outcome="early", positive=None)
    assert pl.read_csv(tmp_path / "blinded.csv").columns == ["id", "start"]


def test_baseline_columns_are_released(survival_cohort, seal, tmp_path):
    rng = np.random.default_rng(0)
    genes = {f"g{i}": rng.lognormal(size=SIZE) for i in range(40)}
    data = survival_cohort.with_columns(
        born=pl.col("start") - pl.duration(days=(pl.col("age") * 365).cast(pl.Int64)),
        surgery=pl.col("start") + pl.duration(days=ROW % 30),
        exported=date(2024, 1, 1),
        sparse=pl.when(ROW % 7 == 0).then(1.5),
        **genes,
    )
    seal(data, **SURVIVAL)
    assert pl.read_csv(tmp_path / "blinded.csv").columns == data.drop("time", "event").columns


def test_with_one_closing_date_the_entry_is_released_and_the_exit_is_not(
    survival_cohort, seal, tmp_path
):
    is_event = ROW % 25 == 0
    days = (date(2020, 1, 1) - pl.col("start")).dt.total_days() * (1 - 0.3 * is_event)
    data = survival_cohort.with_columns(time=days.ceil(), event=is_event).with_columns(end=END)
    seal(data, **SURVIVAL)
    assert pl.read_csv(tmp_path / "blinded.csv").columns == ["id", "age", "drug", "start"]


@pytest.fixture
def spss_file(survival_cohort, tmp_path):
    labels = {"drug": {1: "warfarin", 2: "apixaban", 3: "heparin"}, "event": {0: "no", 1: "yes"}}
    pyreadstat.write_sav(
        survival_cohort, path := tmp_path / "cohort.sav", variable_value_labels=labels
    )
    return path


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_a_model_of_the_source_scores_the_copy(extension, spss_file, seal, score, tmp_path):
    model, copy = tmp_path / "model.toml", tmp_path / f"blinded.{extension}"
    options = {"replicates": 10, "jobs": 1, "save_model": model}
    pv.develop(spss_file, outcome="event", predictors="age + drug + start", **options)
    seal(spss_file, outcome="event", positive=None, output=copy)
    expected = pv.predict(spss_file, model=model)["risk"]
    assert pv.predict(copy, model=model)["risk"].to_list() == pytest.approx(expected.to_list())
    pv.predict(copy, risks := tmp_path / "risks.csv", model=model)
    assert risks.read_text().splitlines()[1].startswith("1001,")
    assert score(risks)["mean_risk"].estimate == pytest.approx(expected.mean(), abs=0.005)


def test_a_sealed_model_of_codes_gets_codes(spss_file, seal, score, tmp_path):
    model = tmp_path / "model.toml"
    model.write_text('format = 1\nname = "M"\nkind = "logistic"\nintercept = -1\nterms.drug = 0.2')
    seal(spss_file, outcome="event", positive=None, protocol={"aim": "A", "model": str(model)})
    assert set(pl.read_csv(tmp_path / "blinded.csv")["drug"]) == {1, 2, 3}
    assert "auc" in score(tmp_path / "blinded.csv", risk=None)


def test_ids_that_came_back_as_doubles_are_matched(
    spss_file, survival_cohort, seal, score, tmp_path
):
    seal(spss_file, outcome="event", positive=None)
    survival_cohort.select("id", risk=pl.col("age") / 200).write_csv(
        risks := tmp_path / "risks.csv"
    )
    assert "\n1001.0," in risks.read_text()
    assert score(risks)["auc"].events == survival_cohort["event"].sum()


def test_a_code_for_unknown_is_released_as_its_label(survival_cohort, seal, tmp_path):
    data = survival_cohort.with_columns(age=pl.when(ROW > 0).then("age").otherwise(99))
    labels = {"age": {99: "Unknown"}}
    pyreadstat.write_sav(data, path := tmp_path / "cohort.sav", variable_value_labels=labels)
    seal(path, **SURVIVAL)
    released = pl.read_csv(tmp_path / "blinded.csv", infer_schema=False)["age"]
    assert released[0] == "Unknown"
    assert released[1:].cast(pl.Float64).equals(survival_cohort["age"][1:])


@pytest.mark.parametrize("outcome", [{"outcome": "time < 2"}, {"time": "time", "event": "event"}])
def test_a_copy_of_the_outcomes_source_is_withheld(find_cohort_file, tmp_path, outcome):
    cohort = pl.read_csv(find_cohort_file("gbsg.csv")).select("id", "age", "time", "event")
    cohort = cohort.with_columns(
        span=pl.Series([f"{t * 365.25:,.0f} days" for t in cohort["time"]])
    )
    blinded = tmp_path / "copy.csv"
    pv.broker.seal(cohort, id="id", vault=tmp_path / "sealed", output=blinded, **outcome)
    assert {"age", "span", "time"} & set(pl.read_csv(blinded).columns) == {"age"}
