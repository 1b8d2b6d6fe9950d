"""The rules and limits of strata, variables, recalibration and baselines in t."""

import copy
import time
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.published_models import FORMAT_2_MODELS

import prognoval as pv
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.models.files import build_model, parse_model
from prognoval.models.fingerprint import compute_equation_digest
from prognoval.models.kinds import collect_inputs
from prognoval.models.serialization import serialize_model

TEXTS = {name: path.read_text() for name, path in FORMAT_2_MODELS.items()}
LOGISTIC = {"format": 2, "name": "Mine", "kind": "logistic", "intercept": 0}
YEARS = {"horizon": 10, "time_unit": "years"}
WEIBULL = '"0.002 * t^1.3"'


@pytest.mark.parametrize("line", ['recalibration = "risk / 2"', 'terms_are = "odds_ratios"'])
def test_a_key_typed_after_the_last_stratum_is_refused(line):
    text = 'format = 2\nname = "Mine"\nkind = "logistic"\nintercept = 0\n' + "".join(
        f'[[strata]]\nwhen = "x == {level}"\nterms.age = 1\n' for level in (0, 1)
    )
    with pytest.raises(pv.InputError, match="Only the last stratum") as error:
        parse_model(text + line)
    remedy = str(error.value).partition("write ")[2].partition(" in the")[0]
    model = parse_model(text.replace("terms.age", f"{remedy}\nterms.age", 1) + line)
    assert pv.predict({"x": [0], "age": [0]}, model=model)["risk"][0] == 0.5


def test_a_recalibration_under_variables_is_refused():
    with pytest.raises(pv.InputError, match="Move it above"):
        build_model(LOGISTIC | {"terms": {"age": 1}, "variables": {"recalibration": "risk / 2"}})


def edit_model(name, old, new):
    assert old in TEXTS[name]
    return parse_model(TEXTS[name].replace(old, new, 1))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("stratified", "format = 2", "format = 1", "Begin it with format = 2"),
        ("optional", "format = 2", "format = 1", "Begin it with format = 2"),
        ("stratified", "(age - 60) / 5", "scaled_age / 5", "uses itself, which is circular"),
        ("stratified", "(age - 60) / 5", "age * is_male", "which is defined after it"),
        ("stratified", "[variables]", "[variables]\ntreated = 1", "shadows an input"),
        ("stratified", "[variables]", "[variables]\nrisk = 1", "shadows a reserved name"),
        ("stratified", "[variables]", '[variables]\ntime_scale = "age"', "Move it above"),
        ("stratified", "[variables]", "[variables]\nshift = 1", "shadows a top-level one"),
        ("stratified", "variables = { shift = -0.5 }", "", "is an input in the stratum"),
        ("stratified", '"not is_male"', '"is_male"', "Two strata have the same when"),
        ("stratified", '"not is_male"', '"age"', "when must be a condition"),
        ("stratified", "centring = 0.1", "centering = 0.1", 'stratum 2.*no key "centering"'),
        ("stratified", "centring = 0.1", 'time_unit = "days"', "is for the whole model"),
        ("stratified", "centring = 0\n", "centring = 0\nterms.age = 1\n", "has no effect"),
        ("stratified", "1 - risk", "1 - age", "must use risk"),
        ("stratified", WEIBULL, '"-0.002 * t"', "is negative at t"),
        ("stratified", WEIBULL, '"0.1 * exp(-t)"', "falls at t"),
        ("stratified", WEIBULL, '"0.1 * exp(t)"', "is not 0 at t = 0"),
        ("stratified", WEIBULL, '"0.1"', "must use t"),
        ("stratified", WEIBULL, "[[3, 0.1]]", "no time in common"),
        ("smooth_causes", "causes.cancer.constant_hazard_until = 1", "", "constant_hazard_until"),
        ("piecewise_age", "(t >= 50)", "log(t)", "can only compare with numbers"),
        ("piecewise_age", "[45, 70,", "[46, 70,", "must start where the last one ends"),
        ("stratified", f"cumulative_hazard = {WEIBULL}", "hazard = [[1, 10, 0.1]]", "start at 0"),
        ("gompertz_age", '"cox"', '"fine_gray"', "has no time_scale"),
        ("optional", ", optional = true", "", "never missing"),
        ("weibull", "scale = 0.8", "", "Give a scale"),
        ("weibull", "scale = 0.8", "scale = 0", "above 0"),
        ("ordinal", "thresholds", "intercepts", "intercepts must fall"),
        ("ordinal", "1.5, ", "", "Give 3 numbers"),
        ("multinomial", '"benign"', '"Invasive"', "Two classes are the same"),
        ("linear", "unit =", 'recalibration = "risk"\nunit =', "no risk of one event"),
    ],
)
def test_a_fault_is_refused_on_loading(name, old, new, message):
    with pytest.raises(pv.InputError, match=message):
        edit_model(name, old, new)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("stratified", '"not is_male"', '"age > 75"', "row 2.* age is 70.* is in no stratum"),
        ("stratified", '"not is_male"', '"age > 0"', 'row 1.* in the strata "Women" and "is_male"'),
        ("stratified", WEIBULL, '"0.1 * t - 0.01 * t^2"', "falls at t = 5"),
        ("stratified", '"1 - exp(-exp(', '"2 - exp(-exp(', "must give a risk from 0 to 1"),
        ("royston_parmar", "0.3 * treated", "1.25 * treated", "row 2.* treated is 1.* rises"),
        ("piecewise_age", "[70, 90,", "[70, 75,", "from age 35 to 75.* row 2"),
    ],
)
def test_a_fault_is_refused_for_the_patient_who_meets_it(name, old, new, message):
    patients = {"age": [40, 70], "sex": ["M", "F"], "treated": [0, 1]}
    with pytest.raises(pv.InputError, match=message):
        pv.predict(patients, model=edit_model(name, old, new), **YEARS)


@pytest.mark.parametrize(
    ("name", "expected", "wrong"),
    [
        ("linear", "prediction = 4.5", "prediction = 4.6"),
        ("ordinal", "risks = { 0 = 0.378 }", "risks = { 1 = 0.378 }"),
    ],
)
def test_worked_patients_of_other_outcomes_are_checked(name, expected, wrong):
    text = TEXTS[name] + "[[patients]]\ninputs = { age = 50, treated = 0 }\n"
    assert parse_model(text + expected).patients
    with pytest.raises(pv.InputError, match="but the file says"):
        parse_model(text + wrong)


@pytest.mark.parametrize("template", ["{0} + {0}", "{0} * {0}", "exp({0})"])
def test_variables_cannot_expand_without_limit(template):
    variables = {"v0": "x"} | {f"v{n + 1}": template.format(f"v{n}") for n in range(190)}
    start = time.process_time()
    with pytest.raises(pv.InputError, match="With its variables written out"):
        build_model(LOGISTIC | {"variables": variables, "terms": {"v190": 1}})
    assert time.process_time() - start < 2


def test_strata_cannot_multiply_inherited_terms_without_limit():
    variables = {"v0": "x"} | {f"v{n + 1}": f"v{n} + v{n}" for n in range(11)}
    strata = [{"when": f"g == {n}"} for n in range(1000)]
    with pytest.raises(pv.InputError, match="too large"):
        build_model(LOGISTIC | {"variables": variables, "terms": {"v11": 1}, "strata": strata})


def test_a_model_that_needs_nothing_new_is_written_as_format_1():
    assert serialize_model(build_model(LOGISTIC | {"terms": {"x": 1}})).startswith("format = 1")


@pytest.mark.parametrize(
    ("name", "old", "new", "is_same"),
    [
        ("stratified", "Women", "Females", True),
        ("stratified", "0.002 * t^1.3", "0.002*t**1.3", True),
        ("stratified", "t^1.3", "t^1.4", False),
        ("stratified", "age - 60", "age - 61", False),
        ("stratified", "shift = -0.5", "shift = -0.6", False),
        ("stratified", "sex == 'M'", "sex == 'F'", False),
        ("smooth_causes", "until = 1", "until = 2", False),
        ("gompertz_age", 'time_scale = "age"', 'time_scale = "age"\nmax_horizon = 5', False),
        ("weibull", '"weibull"\nintercept', '"log_normal"\nintercept', False),
        ("multinomial", "age = 0.05", "age = 0.06", False),
        ("ordinal", "2.5", "2.6", False),
    ],
)
def test_the_digest_changes_only_with_the_predictions(name, old, new, is_same):
    digests = map(compute_equation_digest, (parse_model(TEXTS[name]), edit_model(name, old, new)))
    assert (len(set(digests)) == 1) == is_same


def list_paths(value, path=()):
    is_container = isinstance(value, dict | list)
    keys = () if not is_container else value if isinstance(value, dict) else range(len(value))
    return [p for key in keys for p in [(*path, key), *list_paths(value[key], (*path, key))]]


TERMS = st.recursive(
    st.sampled_from(["t", "age", "risk", "treated", "marker", "sex", "shift", "0", "2", "1e300"]),
    lambda parts: st.builds(
        str.format,
        st.sampled_from(
            [
                *("({} + {})", "({} * {})", "({} / {})", "({} ^ {})", "({} < {})", "log({})"),
                *("coalesce({}, {})", "is_missing({})", "round({}, 1)", "if_else({} > 1, {}, 0)"),
                "rcs({}, knots=[0, 1, 2])",
            ]
        ),
        parts,
        parts,
    ),
    max_leaves=4,
)
OTHER_VALUES = [0, -1, 1e-300, 1e299, float("nan"), True, "", [], {}, [[]], [[0, 0]], [{}]]
NEW_KEYS = ["recalibration", "time_scale", "scale", "baseline_risk", "variables", "causes", "terms"]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(TEXTS)), st.data())
def test_a_mutated_file_is_refused_or_gives_risks(name, data):
    content = parent = tomllib.loads(TEXTS[name])
    *parents, key = data.draw(st.sampled_from(list_paths(content)))
    for step in parents:
        parent = parent[step]
    action = data.draw(st.sampled_from(["replace", "replace", "delete", "add", "rename"]))
    value = copy.deepcopy(data.draw(TERMS | st.sampled_from(OTHER_VALUES)))
    if action == "delete":
        del parent[key]
    elif action == "replace" or isinstance(parent, list):
        parent[key] = value
    elif action == "add":
        parent[data.draw(st.sampled_from(NEW_KEYS))] = value
    else:
        parent[data.draw(TERMS)] = parent.pop(key)
    try:
        model = build_model(content)
        arrays = {
            name: CategoricalArray(np.array([0, len(spec.levels) - 1]), spec.levels)
            if spec.is_text
            else np.array(spec.levels[:1] * 2 or [40.0, np.nan if spec.optional else 70.0])
            for name, spec in collect_inputs(model).items()
        }
        inputs = ModelInputs(arrays, 2)
        risks = (
            model.compute_class_risks(inputs)
            if model.class_labels
            else model.compute_risks(inputs, 5.0)
        )
    except pv.InputError:
        return
    assert ((risks >= 0) & (risks <= 1)).all()
    restored = parse_model(serialize_model(model))
    assert compute_equation_digest(restored) == compute_equation_digest(model)
