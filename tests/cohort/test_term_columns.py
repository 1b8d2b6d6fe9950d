import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import prognoval as pv
from prognoval import InputError

DX = pl.col("dx")
FOLLOW_UP = {"time": "time", "event": "event", "horizon": 5}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("dx >= 2014-03-01", datetime.datetime(2014, 3, 1) <= DX),
        ("dx >= '2014-03-01'", datetime.datetime(2014, 3, 1) <= DX),
        ("as.Date('2014/03/01') <= dx", datetime.datetime(2014, 3, 1) <= DX),
        ("dx >= 20140301", datetime.datetime(2014, 3, 1) <= DX),
        ("dx - 1980-01-01 >= 34", DX.dt.year() >= 2014),
        ("dx <= 2013", DX.dt.year() <= 2013),
        ("dx > 2013", DX.dt.year() > 2013),
        ("year(dx) <= 2013", DX.dt.year() <= 2013),
        ("dx != 2014", DX.dt.year() != 2014),
        ("dx %in% c(2013, 2015)", DX.dt.year().is_in([2013, 2015])),
        (
            "2013 <= dx <= 2014-06",
            DX.dt.strftime("%Y-%m").is_between(pl.lit("2013"), pl.lit("2014-06")),
        ),
        ("dx <= 2015-06-28", DX.dt.date() <= datetime.date(2015, 6, 28)),
        ("dx != '2015-06-28'", DX.dt.date() != datetime.date(2015, 6, 28)),
    ],
)
@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d %H:%M", "%d/%m/%Y", "%Y%m%d"])
def test_dates_in_conditions(find_case_file, read_single_cohort, where, expected, spelling):
    frame = pl.read_csv(find_case_file("date_predictor.csv"), try_parse_dates=True)
    frame = frame.with_columns(DX.cast(pl.Datetime) + pl.duration(hours=13))
    data = frame.with_columns(DX.dt.strftime(spelling)) if spelling else frame
    cohort = read_single_cohort(data, "age", where=where)
    assert cohort.predictions[0].values.tolist() == frame.filter(expected)["age"].to_list()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "age >= 2014-03-01"}, "does not hold dates"),
        ({"where": "dx >= 41699"}, "not a year"),
        ({"where": "dx >= 01/03/2014"}, "year first"),
        ({"where": "2020-01-01 - dx <= 7"}, "days_between"),
        ({"where": "2016-01-01 < dx + 30"}, "days_between"),
        ({"where": "days_between(age, dx) > 1"}, "takes dates"),
        ({"where": "y %in% 0:1"}, r"c\(1, 2, 3\)"),
        ({"where": "y == Dead"}, "put it in quotes: 'Dead'"),
        ({"weight": "(2020-01-01 - dx) / 365.25"}, "days_between"),
    ],
)
def test_unclear_date_terms_are_rejected(find_case_file, read_single_cohort, options, message):
    with pytest.raises(InputError, match=message):
        read_single_cohort(find_case_file("date_predictor.csv"), "age", **options)


def test_terms_give_the_result_of_their_columns(gbsg):
    data = gbsg.select(
        "age",
        "meno",
        survival=1 - pl.col("risk"),
        status=pl.col("event").replace_strict({0: "alive", 1: "dead"}),
        died_at=pl.when(pl.col("event") == 1).then("time"),
        seen_at=pl.when(pl.col("event") == 0).then("time"),
    )
    terms = {"time": "coalesce(died_at, seen_at)", "event": "status == 'dead'", "horizon": 5}
    result = pv.validate(data, risk="model=1 - survival", weight="1 + meno", **terms)
    precomputed = gbsg.with_columns(w=1 + pl.col("meno"))
    expected = pv.validate(precomputed, risk="model=risk", weight="w", **FOLLOW_UP)
    for measure in ("auc", "oe_ratio", "calibration_slope", "brier"):
        assert result[measure].estimate == pytest.approx(expected[measure].estimate, rel=1e-12)
        assert result[measure].lower == pytest.approx(expected[measure].lower, rel=1e-9)


def test_an_exact_column_name_comes_first(read_single_cohort):
    data = {"y": [0, 1], "a": [5, 5], "b": [1, 3], "a - b": [7, 8]}
    assert read_single_cohort(data, "a - b").predictions[0].values.tolist() == [7, 8]
    assert read_single_cohort(data, "(a - b)").predictions[0].values.tolist() == [4, 2]


@pytest.mark.parametrize(
    ("column", "option"), [("risk (cutoff=5)", "risk (cutoff=5)"), ("p=a@5", "`p=a@5`")]
)
def test_a_name_with_an_equals_sign(gbsg, column, option):
    result = pv.validate(gbsg.rename({"risk": column}), risk=option, **FOLLOW_UP)
    assert result["auc"].estimate == pv.validate(gbsg, risk="risk", **FOLLOW_UP)["auc"].estimate


def test_the_hint_for_a_graded_outcome_works(find_case_file, read_single_cohort):
    path = find_case_file("graded_outcome.csv")
    with pytest.raises(InputError, match='--outcome "grade > 0"'):
        read_single_cohort(path, "age", outcome="grade")
    status = read_single_cohort(path, "age", outcome="grade > 0").outcome.status
    assert status.tolist() == (pl.read_csv(path)["grade"] > 0).to_list()


@pytest.mark.filterwarnings("ignore::prognoval.InputWarning")
def test_a_model_input_can_be_a_term(gbsg, find_cohort_file):
    data = gbsg.with_columns(doubled=pl.col("nodes") * 2).drop("nodes")
    model = find_cohort_file("rotterdam_basic.toml")
    options = {"model": model, "horizon": 5, "time_unit": "years", "column": "p"}
    result = pv.predict(data, map={"nodes": "doubled / 2"}, **options)
    assert result.columns == [*data.columns, "p"]
    assert result["p"].equals(pv.predict(gbsg, **options)["p"])


def test_the_broker_withholds_the_inputs_of_an_outcome_term(gbsg, tmp_path):
    data = gbsg.select("id", "age", "grade")
    blinded = tmp_path / "blinded.csv"
    pv.broker.seal(data, id="id", outcome="grade > 2", vault=tmp_path / "vault", output=blinded)
    assert pl.read_csv(blinded).columns == ["id", "age"]


def test_excel_serial_numbers_are_dates(read_single_cohort):
    data = {"a": ["43831", "2020-01-01"], "b": [44197, 43862.5], "e": [0, 1], "x": [1, 2]}
    cohort = read_single_cohort(data, entry="a", exit="b", event="e", time_unit="days")
    assert cohort.outcome.time.tolist() == [366, 31.5]


@pytest.mark.parametrize("closure", [np.nextafter(5, 0), 5 - 1e-6, 1826 / 365.25, 1825 / 365.25])
def test_follow_up_just_short_of_the_horizon_reaches_it(gbsg, closure):
    def close_at(time):
        is_open = pl.col("time") >= 4.99
        return gbsg.with_columns(
            time=pl.when(is_open).then(time).otherwise("time"),
            event=pl.when(is_open).then(0).otherwise("event"),
        )

    result, expected = (pv.validate(close_at(t), risk="risk", **FOLLOW_UP) for t in (closure, 6.0))
    for measure in ("auc", "observed_risk", "brier"):
        assert result[measure].estimate == pytest.approx(expected[measure].estimate, rel=1e-12)


def test_the_hints_for_a_survival_probability_work(find_case_file):
    path = find_case_file("survival_probability.csv")
    with pytest.raises(InputError, match='--risk "1 - surv5"'):
        pv.validate(path, risk="surv5", lower_is_riskier="surv5", **FOLLOW_UP)
    reversed_result = pv.validate(path, risk="surv5", **FOLLOW_UP)
    assert any('--risk "1 - COL"' in finding.message for finding in reversed_result.study.findings)
    result = pv.validate(path, risk="1 - surv5", **FOLLOW_UP)
    assert result["auc"].estimate == pytest.approx(1 - reversed_result["auc"].estimate)


@pytest.mark.parametrize("as_serial", [False, True])
def test_days_between_is_exact_in_every_year(read_single_cohort, as_serial):
    starts = np.datetime64("2011-06-01") + np.arange(0, 2000, 7)
    stays = 30 + np.arange(starts.size) % 2
    dates = {"a": starts, "b": starts + stays}
    if as_serial:
        dates = {k: (v - np.datetime64("1899-12-30")).astype(int) for k, v in dates.items()}
    data = dates | {"y": np.arange(starts.size) // 2 % 2, "x": stays}
    assert set(
        read_single_cohort(data, where="days_between(a, b) <= 30").predictions[0].values
    ) == {30}
    assert (
        read_single_cohort(data, "days_between(a, b)").predictions[0].values.tolist()
        == stays.tolist()
    )
    assert (
        read_single_cohort(data, where="a >= 2014").outcome.status.size
        == (starts >= np.datetime64("2014")).sum()
    )


def test_date_arithmetic_in_a_predictor_is_rejected(find_case_file):
    with pytest.raises(InputError, match="days or years"):
        pv.develop(
            find_case_file("date_predictor.csv"), outcome="y", predictors="I(2018-01-01 - dx > 3)"
        )


@pytest.mark.parametrize(
    ("birth_dates", "message"),
    [
        ([f"25/06/{year % 100:02}" for year in range(1925, 1955)], "century"),
        (["1970-01-01"] + [f"2012-06-{day:02}" for day in range(1, 30)], "--na born=1970-01-01"),
    ],
)
def test_dates_that_cannot_be_right_are_rejected(read_single_cohort, birth_dates, message):
    with pytest.raises(InputError, match=message):
        read_single_cohort(
            {"y": [0, 1] * 15, "x": range(30), "born": birth_dates}, where="born < 2030"
        )


@pytest.mark.parametrize("labels", [{1: "Yes", 2: "No"}, {1: "No", 2: "Yes"}])
def test_labelled_yes_counts_as_one_but_keeps_its_code(read_single_cohort, tmp_path, labels):
    path = tmp_path / "smokers.sav"
    frame = pd.DataFrame({"y": [0, 0, 1, 1], "smoker": [1, 2, 1, 2], "x": [1, 2, 3, 4]})
    pyreadstat.write_sav(frame, path, variable_value_labels={"smoker": labels})
    is_smoker = (frame["smoker"].map(labels) == "Yes").to_numpy()
    for score in ("smoker", "1 * smoker", "smoker == TRUE", "smoker != 0"):
        assert read_single_cohort(path, score).predictions[0].values.tolist() == is_smoker.tolist()
    assert read_single_cohort(path, where="smoker == 2").predictions[0].values.tolist() == [2, 4]
