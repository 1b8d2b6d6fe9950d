import json
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from support.browser import PHONE_VIEWPORT, chromium, open_page  # noqa: F401
from support.published_models import (
    EXAMPLES,
    FORMAT_2_MODELS,
    MODELS_DIRECTORY,
    list_patient_rows,
    predict_risks,
    simulate_patients,
    write_model,
)

import prognoval as pv
from prognoval.core.builtin_models import list_builtin_names
from prognoval.core.formatting import format_exact

# Enters many patients in one call, through the controls and events that a user's typing reaches.
ENTER_ALL = """rows => rows.map(row => {
  document.querySelectorAll("form input, form select").forEach((control, i) => {
    const option = [...(control.options ?? [])].find(option => option.text === row[i]);
    control.value = option ? option.value : row[i];
    control.dispatchEvent(new Event("input", {bubbles: true}));
  });
  const shown = [...document.querySelectorAll(".risk data, #prediction")]
    .filter(d => d.checkVisibility());
  return [shown.map(d => Number(d.value)), document.querySelector("#group")?.textContent];
})"""


@pytest.fixture
def calculator(open_page, tmp_path):  # noqa: F811
    def open_calculator(model, **options):
        pv.publish(model, tmp_path / "calculator.html", **options)
        return open_page(tmp_path / "calculator.html", PHONE_VIEWPORT)

    return open_calculator


def format_input(patient):
    values = ("" if value is None else value for value in patient.values())
    return [value if isinstance(value, str) else format_exact(value) for value in values]


def enter_patient(page, *values):
    for control, value in zip(page.locator("form input, form select").all(), values, strict=True):
        if control.evaluate("control => control.tagName") == "SELECT":
            control.select_option(label=value)
        else:
            control.fill(value)
    page.get_by_role("button", name="Show result").click()


def read_risks(page):
    return [float(data.get_attribute("value")) for data in page.locator(".risk data:visible").all()]


@pytest.mark.parametrize("name", EXAMPLES)
def test_agrees_with_predict(calculator, name):
    path, horizons = EXAMPLES[name]
    model, page = pv.load_model(path), calculator(path, horizon=horizons)
    patients = simulate_patients(model, 100)
    expected, rows = (
        predict_risks(model, patients, horizons),
        [*map(format_input, list_patient_rows(patients))],
    )
    actual, groups = zip(*page.evaluate(ENTER_ALL, rows), strict=True)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)
    if model.groups and model.groups.on == "risk":
        group_horizons = [model.groups.horizon] if model.groups.horizon else []
        above = np.digitize(predict_risks(model, patients, group_horizons)[:, 0], model.groups.cuts)
        assert list(groups) == [model.groups.labels[position] for position in above]
    enter_patient(page, *rows[0])
    np.testing.assert_allclose(read_risks(page), expected[0], rtol=0, atol=1e-9)


@pytest.mark.parametrize("name", FORMAT_2_MODELS)
def test_agrees_with_predict_for_format_2(calculator, name):
    model = pv.load_model(FORMAT_2_MODELS[name])
    options = {"horizon": [5, 10], "time_unit": "years"} if model.time_unit else {}
    patients = simulate_patients(model, 25)
    table = pv.predict(patients, model=model, **options)
    columns = [column for column in table if column not in (*patients, "risk_group")]
    rows = [*map(format_input, list_patient_rows(patients))]
    actual, groups = zip(*calculator(model, **options).evaluate(ENTER_ALL, rows), strict=True)
    expected = np.column_stack([table[column] for column in columns])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)
    assert list(groups) == list(table.get("risk_group", [None] * len(rows)))


@pytest.mark.parametrize("name", list_builtin_names())
def test_agrees_with_predict_for_a_bundled_model(calculator, name):
    model = pv.load_model(f"builtin:{name}")
    horizons = model.horizons
    options = {}
    if horizons and not model.has_fixed_horizon:
        horizon = min(5, horizons.times[-1]) if horizons.includes_earlier else horizons.times[-1]
        options = {"horizon": horizon, "time_unit": model.time_unit}
    references = MODELS_DIRECTORY.parents[1] / "models" / "builtin_references" / f"{name}.csv"
    patients = pl.read_csv(references, infer_schema_length=None).select(model.input_names).head(25)
    column = "risk" if model.has_risks else "points"
    # The patients span the range of bilirubin, so its unit must be stated.
    units = {"bilirubin": "bilirubin:mg/dL"} if "bilirubin" in model.inputs else {}
    table = pv.predict(patients, model=model, map=units, **options)
    columns = [f"risk_{label}" for label in model.class_labels] or [column]
    script = ENTER_ALL if column == "risk" else ENTER_ALL.replace("#prediction", "#total")
    rows = [*map(format_input, patients.iter_rows(named=True))]
    actual = [risks for risks, _ in calculator(model, **options).evaluate(script, rows)]
    np.testing.assert_allclose(actual, table.select(columns).to_numpy(), rtol=0, atol=1e-9)


def test_an_age_beyond_the_baseline_gets_no_risk(calculator):
    page = calculator(FORMAT_2_MODELS["piecewise_age"], horizon=20)
    enter_patient(page, "1", "75")
    assert read_risks(page) == []
    assert "only from age 35 to 90" in page.inner_text("#status")


def test_a_score_without_risks(calculator):
    page = calculator(MODELS_DIRECTORY / "score.toml")
    enter_patient(page, "1", "36")
    assert page.inner_text("#total") == "0.3"
    assert page.inner_text("#group") == "fit"
    assert "A lower total means a higher risk" in page.inner_text("#answer")
    assert read_risks(page) == []


def test_frequencies_icons_and_groups_by_keyboard_on_a_phone(calculator):
    page = calculator(MODELS_DIRECTORY / "points.toml")
    assert page.get_by_label("age (years)").get_attribute("inputmode") == "decimal"
    for keys in ("70,5", "1", "m"):
        page.keyboard.press("Tab")
        page.keyboard.type(keys)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "result"
    answer = page.inner_text("#answer")
    assert "20 of 100 patients like this one are expected to have the outcome within 30" in answer
    assert "A risk describes a group" in answer
    assert (page.inner_text("#total"), page.inner_text("#group")) == ("4", "high")

    def dots():
        return [page.get_attribute(kind, "d").count("M") for kind in (".with", ".without")]

    assert dots() == [20, 80]
    enter_patient(page, "40", "0", "female")
    assert (page.inner_text(".frequency"), dots()) == ("4 of 1,000", [4, 996])
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
    page.get_by_role("button", name="Clear").click()
    assert (read_risks(page), page.input_value("input")) == ([], "")


def test_no_risk_for_a_missing_or_impossible_value(calculator, tmp_path):
    page = calculator(write_model(tmp_path, '"log(x)" = 1', "x.range = [0, 2000]"))
    refusals = {
        "": "This is needed",
        "2001": "not for values above 2000",
        "-1": "not for values below 0",
        "12 mg": "Enter a number",
        "1,2,3": "Enter a number",
        "0x10": "Enter a number",
        "1,250": "could mean 1250 or 1.25.",
        "1.200": "could mean 1200 or 1.2.",
        "1.234": "could mean 1234 or 1.2340.",
        "0": "not defined for these values",
    }
    for text, message in refusals.items():
        page.fill("input", " 2,500 ")  # As 2500 is out of range, this can only be 2.5.
        assert read_risks(page) == pytest.approx([2.5 / (2.5 + np.exp(2))], abs=1e-12)
        page.fill("input", text)
        assert read_risks(page) == []
        page.keyboard.press("Enter")
        assert message in page.inner_text("main")


def test_the_suggested_spelling_of_an_ambiguous_number_is_accepted(calculator, tmp_path):
    page = calculator(write_model(tmp_path, '"log(x)" = 1', "x.range = [0, 2000]"))
    for text in ("1.2340", "1234", "1.2", "0.125"):
        page.fill("input", text)
        assert read_risks(page) == pytest.approx(
            [float(text) / (float(text) + np.exp(2))], abs=1e-12
        )


def test_an_integer_column_rejects_fractions(calculator, tmp_path):
    path = tmp_path / "nodes.toml"
    data = {"nodes": [0, 1, 2, 3, 5, 8, 1500, 9] * 5, "y": [0, 1, 0, 0, 1] * 8}
    pv.develop(data, outcome="y", predictors="nodes", replicates=20, jobs=1, save_model=path)
    page = calculator(path)
    assert page.get_attribute("input", "inputmode") == "numeric"
    for text, message in {"4.5": "Enter a whole number.", "1.200": "If this means 1200"}.items():
        enter_patient(page, text)
        assert read_risks(page) == []
        assert message in page.inner_text("#problem-0")
    enter_patient(page, "4.0")
    assert read_risks(page) == pytest.approx(pv.predict({"nodes": [4]}, model=path)["risk"])


def test_a_date_predictor_is_entered_as_a_date(calculator, tmp_path):
    path, cohort = (
        tmp_path / "date.toml",
        MODELS_DIRECTORY.parents[1] / "cases" / "date_predictor.csv",
    )
    pv.develop(cohort, outcome="y", predictors="dx", replicates=20, jobs=1, save_model=path)
    page = calculator(path)
    enter_patient(page, "2016-03-01")
    expected = pv.predict({"dx": [2016 + 60 / 366]}, model=path)["risk"]
    assert read_risks(page) == pytest.approx(expected, abs=1e-12)
    assert re.fullmatch(r"From 20\d\d-01-01 to 20\d\d-01-01", page.inner_text("#hint-0"))
    enter_patient(page, "1916-03-01")
    assert read_risks(page) == []
    assert "not for this date" in page.inner_text("#problem-0")


@pytest.mark.parametrize("device", ["mouse", "touch"])
def test_the_first_press_of_clear_after_an_invalid_value_clears(calculator, tmp_path, device):
    page = calculator(write_model(tmp_path, "x = 1\nz = 1", "z.range = [0, 10]"))
    page.fill("#input-0", "3")
    page.focus("#input-1")
    page.keyboard.type("9999")
    box = page.locator("#clear").bounding_box()
    point = {"x": box["x"] + 5, "y": box["y"] + 5}
    if device == "mouse":
        page.mouse.click(**point)
    else:
        session = page.context.new_cdp_session(page)
        session.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect(page.locator("#input-0")).to_have_value("")
    assert page.input_value("#input-1") == ""
    assert page.locator(".problem").all_inner_texts() == ["", ""]


def test_no_certainty_is_shown(calculator, tmp_path):
    page = calculator(write_model(tmp_path, "x = 1", ""))
    assert "states no range" in page.inner_text("form")
    for value, frequency in (("-30", "Fewer than 1 of 1,000"), ("30", "More than 99 of 100")):
        page.fill("input", value)
        assert page.inner_text(".frequency") == frequency


def test_a_total_that_the_table_lacks(calculator, tmp_path):
    page = calculator(write_model(tmp_path, "x = 1", "", 'kind = "points"\nrisks = [[0, 0.1]]'))
    page.fill("input", "0.5")
    assert read_risks(page) == []
    assert page.inner_text("#status") == "The model lists no risk for a total of 0.5 points."


def test_model_file_text_is_escaped(calculator, tmp_path):
    text = "</script><!-- <b id=made>bold</b> &amp; {{ 1 + 1 }} ${1} " + "w" * 80
    words = json.dumps(text)
    path = write_model(
        tmp_path,
        f"{json.dumps(f"__proto__ == '{text}'")} = 2\n{json.dumps(f'`{text}`')} = 1",
        f'__proto__ = {{ label = {words}, unit = {words}, levels = ["constructor", {words}] }}\n'
        f'[groups]\non = "index"\ncuts = [0]\nlabels = ["low", {words}]',
        f'kind = "logistic"\nintercept = -2\noutcome = {words}\nsource = {words}',
    )
    path.write_text(path.read_text().replace('"Mine"', words))
    page = calculator(path)
    assert text in page.inner_text("#status")
    enter_patient(page, text, "0")
    assert read_risks(page) == [0.5]
    assert page.title() == page.inner_text("h1") == page.inner_text("#group") == text
    assert page.locator("#made").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
