"""`validate --model`, through Python and the command line."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
import xlsxwriter
from lifelines import CoxPHFitter
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from support.assertions import assert_valid_result, get_finding_codes

import prognoval as pv
from prognoval.cli.main import run

MCLERNON = ["harrell_c", "uno_c", "auc", "oe_ratio", "cox_slope", "cox_ici", "brier"]
MCLERNON += ["scaled_brier", "net_benefit"]
PUBLISHED = {
    "Rotterdam basic": [0.6524, 0.6354, 0.6807, 1.0174, 1.0562, 0.0301, 0.2239, 0.1043, 0.3615],
    "Rotterdam with PGR": [0.6746, 0.6570, 0.7055, 0.9938, 1.1437, 0.0248, 0.2160, 0.1359, 0.3595],
}
INPUTS = ["age", "nodes", "pgr"]


def run_to_json(tmp_path, *arguments):
    assert run(["validate", *map(str, arguments), "-o", str(tmp_path / "out.json")]) == 0
    return json.loads((tmp_path / "out.json").read_text())


def test_mclernon_from_the_command_line(datasets_directory, tmp_path):
    options = "--time time --event event --horizon 5 --time-unit years --threshold 0.23 --knots 3"
    actual = run_to_json(
        tmp_path,
        datasets_directory / "gbsg.csv",
        *options.split(),
        *("--measures", ",".join(MCLERNON)),
        *(
            "--model",
            datasets_directory / "rotterdam_basic.toml",
            "--model",
            datasets_directory / "rotterdam_pgr.toml",
        ),
    )
    rows = {
        (row["model"], row["measure"]): row["estimate"]
        for row in actual["measures"]
        if not row.get("versus")
    }
    for model, values in PUBLISHED.items():
        assert [rows[model, name] for name in MCLERNON] == pytest.approx(values, abs=5.1e-5)
    tables = [table for table in actual["tables"] if table["name"] != "columns"]
    assert {table["section"] for table in tables} <= {"summary", "decisions", "verdicts"}


def test_gusto(find_cohort_file, model_directory):
    result = pv.validate(
        find_cohort_file("published/gusto.csv.gz"),
        outcome="day30",
        model=model_directory / "logistic.toml",
        where="regl in (1, 7, 9, 10, 11, 12, 14, 15)",
    )
    names = ("auc", "oe_ratio", "calibration_intercept", "calibration_slope", "brier")
    actual = [result[name].estimate for name in (*names, "index_slope")]
    assert actual == pytest.approx([0.81439, 0.97752, -0.02857, 1.00416, 0.0545, 1.00416], abs=2e-5)
    assert (result["auc"].n, result["auc"].events) == (23_034, 1_565)
    assert result.table("groups")["group"].to_list() == ["low", "medium", "high"]


def test_follow_up_in_another_unit_is_converted(gbsg, datasets_directory):
    months = gbsg.with_columns(pl.col("time") * 12)
    result = pv.validate(
        months,
        time="time",
        event="event",
        horizon=60,
        time_unit="months",
        model=datasets_directory / "rotterdam_basic.toml",
    )
    assert result["oe_ratio"].estimate == pytest.approx(1.0174, abs=5e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--time time --event event --horizon 5", "Pass --time-unit"),
        ("--time time --event event --horizon 5 --time-unit months", "only at 60 months"),
        ("--time time --event event --horizon 3 --time-unit years", "only at 5 years"),
        ("--outcome event", "needs --time and --event"),
        ("--time time --event event --map node=nodes", 'Did you mean "nodes"'),
    ],
)
def test_invalid_options_are_rejected(datasets_directory, capsys, options, message):
    model = ["--model", str(datasets_directory / "rotterdam_basic.toml")]
    assert run(["validate", str(datasets_directory / "gbsg.csv"), *model, *options.split()]) == 2
    assert message in " ".join(capsys.readouterr().err.split())


def test_map_joins_inputs_to_columns_in_both_cohorts(
    gbsg, rotterdam, datasets_directory, five_year_options
):
    validation, development_data = (
        cohort.rename({"nodes": "lymph"}) for cohort in (gbsg, rotterdam)
    )
    options = five_year_options | {
        "model": datasets_directory / "rotterdam_basic.toml",
        "development": development_data,
    }
    with pytest.raises(pv.InputError, match="--map"):
        pv.validate(validation, **options)
    result = pv.validate(validation, **options, map={"nodes": "lymph"})
    assert result["auc"].estimate == pytest.approx(0.6807, abs=5e-5)


def test_a_points_score_with_its_risks_and_groups(model_directory):
    # 0, 1, 2 and 4 points, with 1, 2, 3 and 6 events in 10.
    cohort = {
        "age": np.repeat([50, 70, 80, 80], 10),
        "prior stroke": np.repeat([0, 0, 0, 1], 10),
        "event": (np.arange(10) < np.array([[1], [2], [3], [6]])).ravel(),
    }
    result = pv.validate(cohort, outcome="event", model=model_directory / "points.toml")
    assert result["oe_ratio"].estimate == pytest.approx(12 / (0.1 + 0.5 + 2 + 5))
    assert result.table("groups")["patients"].to_list() == [10, 10, 20]
    assert result["psep"].estimate == pytest.approx(9 / 20 - 1 / 10)
    assert_valid_result(result)


def test_a_score_without_risks_is_only_ranked(gbsg, write_model):
    terms = {"nodes < 4": 2, "pgr > 20": 1}
    model = write_model(kind="points", terms=terms, lower_is_riskier=True)
    result = pv.validate(gbsg, outcome="event", model=model)
    points = gbsg.select(2 * (pl.col("nodes") < 4) + (pl.col("pgr") > 20)).to_series()
    assert result["auc"].estimate == pytest.approx(roc_auc_score(gbsg["event"], -points))
    assert "brier" not in result
    assert (result.table("variables")["multiple"] > 0).all()


def test_the_cox_slope_of_an_index_needs_no_horizon(gbsg, datasets_directory):
    truncated = gbsg.with_columns(
        event=pl.col("event") * (pl.col("time") <= 5), time=pl.col("time").clip(0, 5)
    )
    result = pv.validate(
        truncated, time="time", event="event", model=datasets_directory / "rotterdam_pgr.toml"
    )
    assert result["cox_slope"].estimate == pytest.approx(1.1437, abs=5e-5)
    assert result["index_slope"].estimate == pytest.approx(1.1437, abs=5e-5)
    assert "auc" not in result
    assert_valid_result(result)


def test_named_models_from_other_libraries(datasets_directory):
    validation, development_data = (
        read_pandas(datasets_directory / name) for name in ("gbsg.csv", "rotterdam.csv")
    )
    classifier = LogisticRegression().fit(development_data[INPUTS], development_data["event"])
    regression = smf.logit("event ~ age + nodes + size", development_data).fit(disp=0)

    def rule(table):
        return table["nodes"] / 60

    risks = {
        "classifier": classifier.predict_proba(validation[INPUTS])[:, 1],
        "regression": regression.predict(validation),
        "rule": rule(validation),
    }
    models = {"classifier": classifier, "regression": regression, "rule": rule}
    result = pv.validate(validation, outcome="event", model=models, development=development_data)
    for name, risk in risks.items():
        brier = result.get("brier", model=name).estimate
        assert brier == pytest.approx(brier_score_loss(validation["event"], risk))
    change = roc_auc_score(validation["event"], rule(validation)) - roc_auc_score(
        development_data["event"], rule(development_data)
    )
    assert result.get("auc", model="rule", versus="development").estimate == pytest.approx(change)
    # The function is handed the ids and outcomes too, which are no part of the case mix.
    inputs = {label.partition(":")[0] for label in result.table("case_mix")["input"]}
    assert inputs == {*INPUTS, "size"}
    assert "overlap" not in get_finding_codes(result)


def read_pandas(path):
    return pytest.importorskip("pandas").read_csv(path)


@pytest.mark.filterwarnings("ignore::pandas.errors.Pandas4Warning")
def test_a_lifelines_model(datasets_directory):
    validation, development_data = (
        read_pandas(datasets_directory / name) for name in ("gbsg.csv", "rotterdam.csv")
    )
    cox = CoxPHFitter().fit(development_data[[*INPUTS, "time", "event"]], "time", "event")
    result = pv.validate(
        validation, time="time", event="event", horizon=5, model=cox, development=development_data
    )
    risk = 1 - cox.predict_survival_function(validation, times=[5]).to_numpy()
    assert result["mean_risk"].estimate == pytest.approx(risk.mean(), abs=1e-3)
    assert_valid_result(result)


def test_the_results_hold_no_directory_and_no_data(
    gbsg, rotterdam, datasets_directory, five_year_options, tmp_path
):
    validation, development_data = (
        cohort.with_columns(id=pl.format("patient-{}", "id")) for cohort in (gbsg, rotterdam)
    )
    development_data.write_csv(tmp_path / "earlier.csv")
    for development, name in (
        (development_data, "data frame"),
        (tmp_path / "earlier.csv", "earlier.csv"),
    ):
        model = {"mine": datasets_directory / "rotterdam_pgr.toml"}
        actual = pv.validate(
            validation, **five_year_options, model=model, development=development, id="id"
        )
        text = json.dumps(actual.to_dict())
        assert actual.study.options["development"] == name
        assert actual.study.options["model"] == {"mine": "rotterdam_pgr.toml"}
        for secret in (
            str(datasets_directory),
            str(tmp_path),
            "patient-",
            str(gbsg["time"][0])[:12],
        ):
            assert secret not in text


def test_the_development_file_is_never_overwritten(
    datasets_directory, rotterdam, five_year_options, tmp_path
):
    rotterdam.write_csv(path := tmp_path / "earlier.csv")
    model = datasets_directory / "rotterdam_basic.toml"
    result = pv.validate(
        datasets_directory / "gbsg.csv", **five_year_options, model=model, development=path
    )
    with pytest.raises(pv.InputError):
        result.save(path)


def test_the_demo(tmp_path):
    result = pv.demo()
    for model, values in PUBLISHED.items():
        assert result.get("auc", model=model).estimate == pytest.approx(values[2], abs=5e-5)
        assert result.get("psep", model=model, versus="development").estimate < 0
        assert result.table("questions", model=model).height == 6
    assert result.study.setting == "external"
    assert len(repr(result).splitlines()) <= 70
    assert_valid_result(result)
    assert run(["demo", "-o", str(tmp_path / "demo.html")]) == 0
    assert "Six questions" in (tmp_path / "demo.html").read_text(encoding="utf-8")


def test_reading_options_reach_the_development_cohort(find_cohort_file, tmp_path):
    rotterdam = pl.read_csv(find_cohort_file("rotterdam.csv")).gather_every(7).head(400)
    is_coded = pl.int_range(pl.len()) >= 390
    coded = rotterdam.with_columns(nodes=pl.when(is_coded).then(999).otherwise("nodes"))
    with xlsxwriter.Workbook(tmp_path / "development.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        coded.write_excel(workbook, sheet)
        sheet.set_row(1, options={"hidden": True})
    options = {"time": "time", "event": "event", "horizon": 5, "score": "nodes", "measures": "auc"}
    settings = {"hidden_rows": "drop", "na": "nodes=999", "missing": "drop"}
    path = find_cohort_file("gbsg.csv")
    result = pv.validate(path, development=tmp_path / "development.xlsx", **options, **settings)
    expected = pv.validate(path, development=rotterdam[1:390], **options)
    assert result.measures["estimate"].equals(expected.measures["estimate"])
