import math
import random
import re
from pathlib import Path

import numpy as np
import pytest

import prognoval as pv
from prognoval.models.files import build_model, load_model, parse_model
from prognoval.models.kinds import MODEL_KINDS
from prognoval.models.serialization import serialize_model

KINDS = ["logistic", "cox", "fine_gray", "cause_specific", "points"]


@pytest.mark.parametrize("name", [*KINDS, "rotterdam_basic", "rotterdam_pgr"])
def test_a_model_is_written_and_read_back_exactly(model_file, name):
    model = load_model(model_file(name))
    assert parse_model(serialize_model(model)) == model


def test_a_model_that_code_builds_is_read_back_exactly():
    steps = np.column_stack([np.arange(3000) / 7, np.arange(3000) / 9973]).tolist()
    model = build_model(
        {"format": 1, "name": 'A "B" \\ \u00e9', "kind": "cox", "time_unit": "days"}
        | {"centring": np.float64(0.1) + 0.2, "terms_are": "hazard_ratios", "step_function": True}
        | {"terms": {"a.b": 1 / 3, "`c d` > 1": 1e-20}, "baseline_cumulative_hazard": steps}
    )
    assert parse_model(serialize_model(model)) == model
    assert model.equation.terms[0].coefficients == pytest.approx([-math.log(3)])


def test_a_changed_copy_is_checked_before_it_is_used_or_written(model_file):
    changed = load_model(model_file("cox")).model_copy(update={"centring": 0.0})
    for use in (serialize_model, lambda model: pv.predict({"age": [1]}, model=model)):
        with pytest.raises(pv.InputError, match="worked patient 1"):
            use(changed)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_a_file_as_windows_saves_it(model_file, tmp_path, encoding):
    text = model_file("cox").read_text().replace('"Age"', '"Gr\u00f6\u00dfe"')
    (tmp_path / "m.toml").write_text(text, encoding, newline="\r\n")
    assert load_model(tmp_path / "m.toml") == parse_model(text)


def test_a_worked_patient_is_held_to_the_digits_printed(load_edited_model):
    # 1 - 0.9^exp(0.25) = 0.12653
    patient = "age = 60 }\nhorizon = 5\nrisk = 0.10"
    for printed in ("0.1", "0.13", '"12.7%"', "0.120\ntolerance = 0.01"):
        load_edited_model("cox", patient, f"age = 65 }}\nhorizon = 5\nrisk = {printed}")
    for printed in ("0.10", "0.130", '"12.6%"'):
        with pytest.raises(pv.InputError, match="worked patient 1: The model's risk is"):
            load_edited_model("cox", patient, f"age = 65 }}\nhorizon = 5\nrisk = {printed}")


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("cox", "centring = 3", "", 'The key "centring" is missing'),
        ("cox", "centring", "centering", 'no key "centering". Did you mean "centring"?'),
        ("cox", "range", "rnage", 'In inputs.age: There is no key "rnage". Did you mean "range"?'),
        ("cox", "[inputs.age]", "[inputs.agee]", 'uses the input "agee". Did you mean "age"?'),
        ("cox", '"cox"', '"Cox"', 'Did you mean "cox"?'),
        ("cox", '"years"', '"year"', 'Did you mean "years"?'),
        ("cox", "format = 1", 'format = "1"', "format = 2, unquoted"),
        ("cox", '"Age"', "\u201cAge\u201d", "curly quotes"),
        ("cox", '"Age"', "Age", "Put text in double quotes"),
        ("cox", "0.05", "0,05", "decimal point"),
        ("cox", "0.05", "\u22120.05", "minus sign"),
        ("cox", "0.05", '"0.05"', "In terms.age: It must be a number"),
        ("cox", "0.05", "nan", "It must be a number"),
        ("cox", "0.05", "true", "It must be a number"),
        ("cox", "0.05", "9" * 5000, "too long"),
        ("cox", "0.05", "[" * 5000, "nested too deeply"),
        ("cox", "0.05", "0.5", "worked patient 1"),
        ("cox", "0.05", "[0.05, 1]", "needs 1 coefficient, but has 2"),
        ("cox", "age = 0.05", "log(age) = 0.05", "Put a term in double quotes"),
        ("cox", "age = 0.05", 'age = 0.05\n"(age)" = 0', "repeats"),
        ("cox", "age = 0.05", "age = 0.05\nAge = 0", "differ only in letter case"),
        ("cox", "age = 0.05", '"rcs(age, knots=3)" = [1, 1]', "must list its knots"),
        ("cox", "age = 0.05", '"1" = 3', "uses no input"),
        ("cox", "age = 0.05", "\"age == 'old'\" = 3", "list all its levels"),
        ("cox", "[terms]", 'terms_are = "odds_ratios"\n[terms]', '"hazard_ratios"'),
        ("cox", "[1, 0.98]", "[1, 98]", "out of range"),
        ("cox", "[1, 0.98]", "[1, 0.5]", "baseline_survival rises at time 5"),
        ("cox", "[1, 0.98]", "[5, 0.98]", "must increase"),
        ("cox", "[[1, 0.98], [5, 0.9]]", "0.9", "a list in [brackets]"),
        ("cox", "[terms]", "baseline_risk = [[5, 0.1]]\n[terms]", "Give one of"),
        ("cox", "horizon = 5\nrisk", "risk", "Select a horizon"),
        ("cox", "risk = 0.10", "risk = 10", "a decimal or a percentage"),
        ("cox", "{ age = 60 }", "{}", '"age" has no value'),
        ("cox", "events = 80", "events = 800", "more events than patients"),
        ("cox", 'stage = "corrected"', "", 'claims, item 1: The key "stage" is missing'),
        ("cox", "lower = 0.6", "lower = 0.66", "between lower and upper"),
        ("logistic", "'Other'", "'Othre'", 'no level "Othre". Did you mean "Other"?'),
        ("logistic", "pmi == 'yes'", "pmi", "as a number, but its levels are text"),
        ("logistic", '"no", "yes"', '"no", "yes", "Yes"', "Two levels are the same"),
        ("logistic", '"no", "yes"', '"NA", "yes"', "means missing"),
        ("logistic", "[terms]", 'terms_are = "odds_ratios"\n[terms]', "not above 0"),
        ("logistic", "[0.05, 0.2]", "[5, 20]", "Write 20% as 0.2"),
        ("logistic", '"medium", ', "", "need 3 labels"),
        ("logistic", 'time_unit = "days"', "", "both horizon and time_unit"),
        ("rotterdam_basic", "grade == 3", "grade == 4", "no level 4"),
        ("rotterdam_basic", "0.4651", "0.5651", "add up to 1.1"),
        ("points", "[1, 0.05]", "[2, 0.05]", "above those of the row before"),
        ("points", "points = 3", "points = 2", "total is 3"),
        ("cause_specific", 'cause = "progression"', 'cause = "progresion"', "Did you mean"),
        ("cause_specific", "step_function = true", "", "every event time"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_explained(load_edited_model, name, old, new, message):
    with pytest.raises(pv.InputError, match=re.escape(message)):
        load_edited_model(name, old, new)


def test_a_file_that_is_too_large_is_not_read(tmp_path):
    (tmp_path / "m.toml").write_bytes(b"#" * (2**23 + 1))
    with pytest.raises(pv.InputError, match="larger than 8 MiB"):
        load_model(tmp_path / "m.toml")


def test_any_value_anywhere_loads_or_is_refused(model_file):
    draw = random.Random(2)
    texts = [
        model_file(name).read_text() for name in ("logistic", "cox", "points", "rotterdam_pgr")
    ]
    values = ["0", "-1", "1e308", "inf", "nan", "[]", "[[]]", "{}", '""', '"a"', "true", "9" * 400]
    values += ["2020-01-01", "[[0, 0]]", "[1, 'a']", "{ a = 1 }", "1e-320"]
    for _ in range(1500):
        text = draw.choice(texts)
        location = draw.choice(
            list(re.finditer(r'-?\d[\d.]*|(?<== )(?:"[^"]*"|\[.*\]|{.*})', text))
        )
        try:
            model = parse_model(
                text[: location.start()] + draw.choice(values) + text[location.end() :]
            )
        except pv.InputError:
            continue
        assert build_model(model.model_dump(exclude_defaults=True)) == model


def test_the_examples_in_the_docs_load():
    page = (Path(__file__).parents[2] / "docs/reference/model-files.md").read_text()
    kinds = [parse_model(text).kind for text in re.findall(r"```toml\n(.*?)```", page, re.DOTALL)]
    assert set(kinds) == set(MODEL_KINDS) - {"fine_gray"}
