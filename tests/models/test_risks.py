"""Risks from model files, against papers, R and hand arithmetic."""

import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.cohort.loader import load_inputs
from prognoval.core.column_specs import ReadOptions
from prognoval.models.dispatch import open_model
from prognoval.models.files import build_model

MCLERNON = [
    "harrell_c",
    "uno_c",
    "auc",
    "oe_ratio",
    "cox_slope",
    "cox_ici",
    "brier",
    "scaled_brier",
]


def predict_risks(data, model, **options):
    return pv.predict(data, model=model, **options)["risk"].tolist()


def make_model(kind, **keys):
    return build_model({"format": 1, "name": "m", "kind": kind, "terms": {"x": 1}} | keys)


@pytest.mark.parametrize(
    ("name", "published", "net_benefit"),
    [
        ("basic", [0.6524, 0.6354, 0.6807, 1.0174, 1.0562, 0.0301, 0.2239, 0.1043], 0.3615),
        ("pgr", [0.6746, 0.6570, 0.7055, 0.9938, 1.1437, 0.0248, 0.2160, 0.1359], 0.3595),
    ],
)
def test_mclernon_2023(find_cohort_file, model_file, name, published, net_benefit):
    with pytest.warns(pv.InputWarning, match="4 of 686 rows"):
        table = pv.predict(
            find_cohort_file("gbsg.csv"), model=model_file(f"rotterdam_{name}"), column="p"
        )
    options = {"time": "time", "event": "event", "horizon": 5, "knots": 3, "threshold": 0.23}
    result = pv.validate(table, risk="p", measures="all", **options)
    actual = [result[measure].estimate for measure in [*MCLERNON, "net_benefit"]]
    assert actual == pytest.approx([*published, net_benefit], abs=5.1e-5)


def test_gusto(find_cohort_file, model_file):
    table = pv.predict(find_cohort_file("published/gusto.csv.gz"), model=model_file("logistic"))
    us = table.filter(pl.col("regl").is_in([1, 7, 9, 10, 11, 12, 14, 15]))
    assert (len(us), us["day30"].sum()) == (23_034, 1_565)
    assert (us["day30"] - us["risk"]).mean() == pytest.approx(-0.001563, abs=1e-6)
    result = pv.validate(us, outcome="day30", risk="risk")
    names = ("auc", "oe_ratio", "calibration_intercept", "calibration_slope", "brier")
    actual = [result[name].estimate for name in names]
    assert actual == pytest.approx([0.81439, 0.97752, -0.02857, 1.00416, 0.05450], abs=2e-5)


@pytest.mark.parametrize("kind", ["cause_specific", "fine_gray"])
def test_competing_risks_match_riskregression(model_file, kind):
    horizons = [0.5, 24, 60.5, 120]
    path = Path(__file__).parent / "files" / "competing_risks.csv"
    table = pv.predict(
        pl.read_csv(path), model=model_file(kind), horizon=horizons, time_unit="months"
    )
    for horizon in horizons:
        np.testing.assert_allclose(table[f"risk_{horizon}"], table[f"{kind}_{horizon}"], atol=1e-12)


def test_competing_hazards_above_one_are_rescaled():
    def cause(hazards):
        steps = [[1, hazards[0]], [2, hazards[1]]]
        keys = {"centring": 0, "step_function": True, "terms": {"x": 1}}
        return keys | {"baseline_cumulative_hazard": steps}

    causes = {"a": cause([0.1, 0.3]), "b": cause([0.3, 0.4])}
    keys = {"kind": "cause_specific", "time_unit": "days", "cause": "a", "causes": causes}
    model = build_model({"format": 1, "name": "m", "product_limit": True} | keys)
    actual = predict_risks({"x": [0, 5, 900]}, model, horizon=2, time_unit="days")
    assert actual == pytest.approx([0.1 + 0.6 * 0.2, 0.25, 0.25])


def test_a_centred_cox_model(model_file):
    actual = predict_risks({"age": [60, 70]}, model_file("cox"), horizon=5, time_unit="years")
    assert actual == pytest.approx([0.1, 1 - 0.9 ** math.exp(0.5)])


@pytest.mark.parametrize(("horizon", "unit"), [(60, "months"), (1826.25, "days"), (5, "year")])
def test_a_horizon_is_converted(model_file, horizon, unit):
    actual = predict_risks({"age": [60]}, model_file("cox"), horizon=horizon, time_unit=unit)
    assert actual == pytest.approx([0.1])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cox", {"horizon": 5}, "unit of --horizon is not stated"),
        ("cox", {"horizon": 3, "time_unit": "years"}, "only at 1 and 5 years"),
        ("cox", {"horizon": 1825, "time_unit": "days"}, "only at 365.25 and 1826.25 days"),
        ("fine_gray", {"horizon": 50, "time_unit": "years"}, "up to"),
        ("cause_specific", {"horizon": 50, "time_unit": "years"}, "up to"),
        ("logistic", {"horizon": 1, "time_unit": "years"}, "only at 0.08"),
        ("points", {"horizon": 1}, "would have no effect"),
        ("cox", {}, "Select a horizon"),
    ],
)
def test_an_unsupported_horizon_is_rejected(model_file, name, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.predict({"age": [60]}, model=model_file(name), **options)


def test_a_step_function_is_constant_between_its_times():
    steps = [[0.1 * 3, 0.1], [2, 0.4]]
    model = make_model(
        "fine_gray", time_unit="years", centring=0, step_function=True, baseline_risk=steps
    )
    actual = pv.predict({"x": [0]}, model=model, horizon=[0.2, 0.3, 1.9, 2], time_unit="years")
    assert np.ravel(list(actual.values())[1:]) == pytest.approx([0, 0.1, 0.1, 0.4])


def test_odds_ratios_and_extremes():
    model = make_model("logistic", intercept=0, terms_are="odds_ratios", terms={"x": 3})
    assert predict_risks({"x": [0, 1, -1, 1e6, -1e6]}, model) == pytest.approx(
        [0.5, 0.75, 0.25, 1, 0]
    )


def test_points_with_their_risks_and_groups(model_file):
    data = {"age": [64, 65, 75, 75], "Prior_Stroke": ["no", "No", "0", "yes"]}
    actual = pv.predict(data, model=model_file("points"))
    assert actual["points"].tolist() == [0, 1, 2, 4]
    assert actual["risk"].tolist() == [0.01, 0.05, 0.2, 0.5]
    assert actual["risk_group"].tolist() == ["low", "medium", "high", "high"]


def test_a_total_that_the_table_lacks():
    table = [[0, 0.1], [0.3, 0.2], [1.3, 0.6]]
    assert predict_risks({"x": [3]}, make_model("points", risks=table, terms={"x": 0.1})) == [0.2]
    with pytest.raises(pv.InputError, match=r"row 2 .* has 0\.8 points"):
        predict_risks({"x": [0, 0.8]}, make_model("points", risks=table))
    between = make_model("points", risks=table, interpolate=True)
    assert predict_risks({"x": [0.8, 1.3]}, between) == pytest.approx([0.4, 0.6])
    for total in (-1, 1.4):
        with pytest.raises(pv.InputError, match="lists no risk"):
            predict_risks({"x": [total]}, between)


def build_predictions(model, data, horizons, unit=None):
    predictor = open_model(model)
    return predictor.build_predictions(
        load_inputs(data, predictor.input_request, ReadOptions()).inputs, horizons, unit
    )


def test_the_predictions_passed_to_validation(model_file):
    (score,) = build_predictions(make_model("points", lower_is_riskier=True), {"x": [2]}, [1, 2])
    assert (score.kind, score.is_negated, score.values[0], score.horizon) == (
        "score",
        True,
        -2,
        None,
    )
    (index,) = build_predictions(model_file("cox"), {"age": [70]}, [None])
    assert (index.kind, index.values[0]) == ("score", 0.5)
    both = build_predictions(model_file("cox"), {"age": [60]}, [12, 60], "months")
    assert [(p.horizon, round(p.values[0], 9)) for p in both] == [(12, 0.02), (60, 0.1)]
    with pytest.raises(pv.InputError, match="risks for one horizon, but 2"):
        build_predictions(make_model("logistic", intercept=0), {"x": [1]}, [1, 2])


def test_the_design_times_the_coefficients_is_the_index(model_file):
    predictor = open_model(model_file("rotterdam_basic"))
    data = {"size": ["20-50"], "grade": [3], "nodes": [3]}
    inputs = load_inputs(data, predictor.input_request, ReadOptions()).inputs
    design = list(predictor.model_file.equation.iterate_design(inputs))
    assert np.vstack([rows for _, rows in design]).ravel() == pytest.approx([1, 0, 1, 3, 18 / 81])
    assert sum(term.coefficients @ rows for term, rows in design) == pytest.approx([1.43518839])


def test_identical_patients_tie_wherever_they_are(model_file):
    patient = {"age": 71.3, "sex": "M", "hgb": 11.1, "mspike": 1.7}
    data = pl.DataFrame({name: [value] * 17_001 for name, value in patient.items()})
    for kind in ("cause_specific", "fine_gray"):
        actual = pv.predict(data, model=model_file(kind), horizon=5, time_unit="years")
        assert actual["risk"].n_unique() == 1
