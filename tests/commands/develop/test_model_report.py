"""The equation, effects and instability plots in the report of a developed model."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from support.output_readers import read_word_blocks
from support.procedures import (
    BINARY_OUTCOME,
    COMPETING_OUTCOME,
    SURVIVAL_OUTCOME,
    fit_procedure,
    load_gbsg,
    load_mgus,
)

import prognoval as pv

EXPECTED = json.loads(Path(__file__).with_name("effects_reference.json").read_text())
RMS_TERMS = "rcs(age, 4) * hormon + factor(grade) + pol(nodes, 2) + size + lsp(er, 20) + pgr"
FIVE_YEARS = SURVIVAL_OUTCOME | {"horizon": 5, "time_unit": "years"}
TEN_YEARS = COMPETING_OUTCOME | {"horizon": 120, "time_unit": "months"}
QUICK = {"design": "bootstrap", "replicates": 2, "measures": "brier", "jobs": 1}
R_CASES = {
    "logistic": BINARY_OUTCOME | {"predictors": RMS_TERMS},
    "cox": FIVE_YEARS | {"predictors": RMS_TERMS},
    "strata": FIVE_YEARS | {"predictors": f"strat(meno) + {RMS_TERMS}"},
}


def get_table(result, name):
    return next(table for table in result.study.tables if table.name == name)


def list_plots(result, name):
    return [plot for plot in result.study.plots if plot.name.startswith(name)]


@pytest.mark.parametrize("name", R_CASES)
def test_effects_and_tests_match_rms(name):
    result, expected = pv.develop(load_gbsg(), **R_CASES[name], **QUICK), EXPECTED[name]
    effects = {}
    for row in get_table(result, "effects").rows:
        key, cell, values = row["predictor"], row["effect"], row["comparison"].split(" vs ")
        if key in expected["effects"]:
            assert [*map(float, reversed(values))] == expected["limits"][key]
        else:
            key = f"{key} - {':'.join(values)}"
        effects[key] = np.log([cell.estimate, cell.lower, cell.upper])
    assert effects.keys() == expected["effects"].keys()
    assert_allclose(
        [effects[k] for k in expected["effects"]], [*expected["effects"].values()], atol=1e-6
    )
    for prefix, tests in (("", expected["tests"]), ("nonlinear_", expected["nonlinearity"])):
        rows = [row for row in get_table(result, "tests").rows if f"{prefix}df" in row]
        actual = {r["predictor"]: [r[f"{prefix}chi_square"], r[f"{prefix}df"]] for r in rows}
        assert actual.keys() == tests.keys()
        assert_allclose([actual[key] for key in tests], [*tests.values()], rtol=1e-5)
    plots = {plot.figure.x.label: plot for plot in list_plots(result, "partial_effect")}
    assert plots.keys() == expected["tests"].keys()
    curve = plots["age"].figure.series[1]
    indices = [curve.x.index(age) for age in (curve.x[0], 53, curve.x[-1])]
    assert [curve.x[index] for index in indices] == expected["ages"]
    actual = np.log([curve.y, curve.lower, curve.upper]).T[indices]
    assert_allclose(actual, expected["age_curve"], atol=2e-5)


def test_basis_columns_have_no_ratio():
    formula = "rcs(age, 4) + nodes + I(nodes^2) + log(pgr + 1) * hormon + size"
    result = pv.develop(load_gbsg(), **FIVE_YEARS, predictors=formula, **QUICK)
    rows = get_table(result, "coefficients").rows
    assert [row["term"] for row in rows if "ratio" not in row] == [
        "age",
        "age'",
        "age''",
        "nodes",
        "nodes^2",
    ]


def read_word_file(path):
    """Return each table as dicts of text under its first headers, and all the paragraphs' text."""
    blocks, tables = read_word_blocks(path), []
    for table in (block for block in blocks if isinstance(block, list)):
        header, *rows = ([cell.replace("\N{MINUS SIGN}", "-") for cell in row] for row in table)
        tables.append([dict(zip(header, row, strict=True)) for row in rows])
    text = " ".join(block for block in blocks if isinstance(block, str))
    return tables, text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")


def evaluate_by_hand(term, patient):
    if term in ("Intercept", "Centring constant"):
        return 1
    return eval(term.replace("^", "**"), {"log": np.log}, patient)


def compute_risk_by_hand(tables, text, patient, horizon):
    """Follow the printed formulas, with nothing but the text of the Word file."""
    (equation,) = (rows for rows in tables if rows and "Value in the example" in rows[0])
    indices = {}
    for row in (row for row in equation if row["Coefficient"]):
        product = float(row["Coefficient"]) * evaluate_by_hand(row["Term"], patient)
        indices[row.get("Equation")] = indices.get(row.get("Equation"), 0) + product
    if "Risk = 1 / (1 + exp(-LP))" in text:
        return 1 / (1 + np.exp(-indices[None]))
    (baseline,) = (rows for rows in tables if rows and any("Time t" in key for key in rows[0]))
    baseline = [
        [*row.values()][-3:]
        for row in baseline
        if evaluate_by_hand(row.get("Stratum", "1"), patient)
    ]
    times, first, second = np.array(baseline, float).T
    assert times[-1] == horizon
    if weibull := re.search(r"H\(t\) = exp\((-?[\d.]+)\) \* t\^(\d+\.\d+)", text):
        assert first[-1] == pytest.approx(
            np.exp(float(weibull[1])) * horizon ** float(weibull[2]), rel=1e-5
        )
    if None in indices:
        assert "1 - exp(-H(t) * exp(LP))" in text
        return 1 - np.exp(-first[-1] * np.exp(indices[None]))
    a = np.diff(first, prepend=0) * np.exp(indices["event"])
    b = np.diff(second, prepend=0) * np.exp(indices["competing"])
    survival = np.append(1, np.exp(-a - b).cumprod()[:-1])
    return np.sum(survival * (1 - np.exp(-a - b)) * a / (a + b))


@pytest.mark.parametrize(
    ("load_data", "options"),
    [
        (load_gbsg, BINARY_OUTCOME | {"predictors": f"{RMS_TERMS} + offset(meno / 3)"}),
        (
            load_gbsg,
            FIVE_YEARS
            | {
                "predictors": "rcs(age, 5) + size + fp(nodes) + strata(meno)",
                "shrink": "heuristic",
            },
        ),
        (load_gbsg, FIVE_YEARS | {"predictors": "rcs(age, 3) + nodes", "regression": "weibull"}),
        (load_mgus, TEN_YEARS | {"predictors": "age + sex + mspike"}),
    ],
)
def test_reader_computes_a_risk_from_the_word_file(load_data, options, tmp_path):
    data, horizon = load_data(), options.get("horizon")
    result = pv.develop(data, **options, **QUICK)
    result.save(tmp_path / "report.docx")
    tables, text = read_word_file(tmp_path / "report.docx")
    assignments = re.search(r"constructed patient with (.*?)\.( |$)", text)[1]
    example = {k: eval(v) for k, v in re.findall(r"(\w+) = ('[^']*'|[\d.]+)", assignments)}
    assert data.filter(**example).is_empty()
    patients = [example, *data.select(*example).head(20).to_dicts()]
    units = {key: options.get(key) for key in ("horizon", "time_unit")}
    expected = pl.DataFrame(pv.predict(pl.DataFrame(patients), model=result.model, **units))["risk"]
    risks = [compute_risk_by_hand(tables, text, patient, horizon) for patient in patients]
    # The table of two causes has only a few intervals.
    assert_allclose(risks, expected, atol=5e-3 if "cause" in options else 1e-5, rtol=0)
    printed = re.search(r"example's risk[^.]*? is ([\d.]+)%", text)[1]
    assert float(printed) / 100 == pytest.approx(expected[0], rel=5e-4)


def test_example_is_moved_off_a_real_row():
    data = load_gbsg().select("y", "age", "nodes")
    data = pl.concat([data, pl.DataFrame({"y": [0], "age": [61], "nodes": [7]})])
    note = get_table(
        pv.develop(data, outcome="y", predictors="age + nodes", **QUICK), "equation"
    ).note
    age, nodes = map(int, re.search(r"age = (\d+) and nodes = (\d+)", note).groups())
    assert data.filter(age=age, nodes=nodes).is_empty()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, []),
        ({"select": "backward"}, ["too narrow"]),
        ({"penalty": "ridge", "strength": 0.05}, ["only descriptive"]),
        ({"shrink": "heuristic"}, ["only descriptive"]),
        ({"penalty": "lasso", "strength": 0.01}, ["too narrow", "only descriptive"]),
    ],
)
def test_selection_and_shrinkage_are_stated(options, expected):
    result = pv.develop(
        load_gbsg(), outcome="y", predictors="age + nodes + pgr", **options, **QUICK
    )
    notes = [get_table(result, name).note for name in ("effects", "tests")]
    for note in (*notes, list_plots(result, "partial_effect")[0].caption):
        assert [
            phrase for phrase in ("too narrow", "only descriptive") if phrase in note
        ] == expected


def test_update_gives_intervals_only_for_reestimated_coefficients():
    data = load_gbsg()
    model = fit_procedure(
        data.gather_every(2)
        .vstack(data.top_k(1, by="nodes"))
        .vstack(data.top_k(1, by="age"))
        .vstack(data.bottom_k(1, by="age")),
        predictors="age + nodes",
    ).build_model("published")
    result = pv.update(data, outcome="y", model=model, revision="slope", add="hormon", **QUICK)
    cells = {row["predictor"]: row["effect"] for row in get_table(result, "effects").rows}
    assert [name for name, cell in cells.items() if cell.lower] == ["hormon"]
    index = pl.DataFrame(pv.predict(data.drop("risk"), model=model))["risk"]
    refit = fit_procedure(
        data.with_columns(lp=(index / (1 - index)).log()), predictors="lp + hormon"
    )
    expected = refit.list_coefficients()[-1]
    assert np.log(cells["hormon"].upper) == pytest.approx(
        expected.estimate + 1.959964 * expected.se
    )


def test_baseline_of_a_stratum_with_two_events_is_not_saved(tmp_path):
    data = load_gbsg().sort("time").with_row_index()
    is_rare = pl.col("index").is_in([*data.filter(event=1)["index"][:2], *range(600, 686)])
    data = data.with_columns(site=is_rare.cast(pl.Int64))
    result = pv.develop(
        data, **FIVE_YEARS | {"horizon": 2}, predictors="age + strata(site)", **QUICK
    )
    assert len(get_table(result, "baseline").rows) == 2
    result.save(tmp_path / "result.json")
    saved = json.loads((tmp_path / "result.json").read_text())
    assert "baseline" not in [table["name"] for table in saved["tables"]]


@pytest.mark.parametrize("design", ["bootstrap", "kfold"])
def test_instability_falls_with_the_sample_size(design):
    def measure_instability(data):
        options = {"design": design, "replicates": 25 if design == "bootstrap" else 1, "jobs": 1}
        result = pv.develop(
            data,
            outcome="y",
            predictors="age + nodes",
            threshold=0.25,
            measures=["ici", "net_benefit"],
            **options,
        )
        (calibration,) = list_plots(result, "calibration_instability")
        curves = np.array(calibration.figure.series[1].y, float).reshape(25, -1)[:, :-1]
        (line,) = list_plots(result, "classification_instability")[0].figure.series
        assert abs(line.x[np.argmax(line.y)] - 0.25) < 0.03
        assert np.mean(line.y) == pytest.approx(
            get_table(result, "stability").rows[-1]["value"].estimate, rel=1e-3
        )
        return np.median(curves.std(axis=0))

    data = load_gbsg().drop("id")
    assert measure_instability(pl.concat([data] * 9)) < 0.6 * measure_instability(data)


@pytest.mark.parametrize("outcome_type", ["multinomial", "ordinal", "continuous"])
def test_other_outcomes_have_an_equation_and_effects(outcome_type):
    data = load_gbsg().select("grade", "age", "pgr", "meno")
    options = {"outcome": "grade", "outcome_type": outcome_type, "design": "split", "jobs": 1}
    result = pv.develop(data, **options, predictors="rcs(age, 3) + meno")
    table = get_table(result, "equation")
    example = {k: [float(v)] for k, v in re.findall(r"(age|meno) = (\d+)", table.note)}
    expected = pl.DataFrame(pv.predict(pl.DataFrame(example), model=result.model)).row(0)[2:]
    sums = np.array([row["product"] for row in table.rows if row["term"] == "Sum (LP)"])
    by_hand = {
        "multinomial": np.exp([0, *sums]) / np.exp([0, *sums]).sum(),
        "ordinal": -np.diff([1, *(1 / (1 + np.exp(-sums))), 0]),
        "continuous": sums,
    }
    assert_allclose(by_hand[outcome_type], expected, rtol=1e-9)
    # The effect of a binary predictor is its coefficient.
    cells = [r["effect"] for r in get_table(result, "effects").rows if r["predictor"] == "meno"]
    ratios = [
        row["ratio"] for row in get_table(result, "coefficients").rows if row["term"] == "meno"
    ]
    assert_allclose(
        *([(c.estimate, c.lower, c.upper) for c in each] for each in (cells, ratios)), rtol=1e-9
    )
    assert get_table(result, "tests").rows[0]["df"] == 2 * len(cells)


def test_a_nearly_constant_predictor_is_not_compared_at_one_patients_extreme():
    dose = np.append([120.0, 250.0, 389.1, 41.0], np.zeros(396))
    result = pv.develop(
        {"y": np.arange(400) % 2, "dose": dose}, outcome="y", predictors="dose", **QUICK
    )
    assert get_table(result, "effects").rows[0]["comparison"] == "200 vs 0"
    assert list_plots(result, "partial_effect_dose")[0].figure.series[1].x[-1] == 200
