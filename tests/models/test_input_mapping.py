"""`--map` converts units, recodes levels and sets constants, and a wrong unit stops the run."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.core.quantities import QUANTITIES
from prognoval.models.files import parse_model

pytestmark = pytest.mark.filterwarnings("ignore::prognoval.InputWarning")

# The woman and the man of the PooledCohort package's README, whose constants have more decimals.
PATIENTS = pl.DataFrame({"sex": ["female", "male"] * 10}).with_columns(
    race=pl.lit("white"),
    age=55,
    total_cholesterol=213,
    hdl=50,
    sbp=120,
    treated_bp=0,
    smoker=0,
    diabetes=0,
)
EXPECTED_RISKS = [0.02054450, 0.05378606] * 10


def replace_columns(**pairs):
    return PATIENTS.with_columns(**{name: pl.Series(pair * 10) for name, pair in pairs.items()})


def assert_expected_risks(patients, entries=None):
    risks = pv.predict(patients, model="builtin:pce", map=entries)["risk"]
    np.testing.assert_allclose(risks, EXPECTED_RISKS, rtol=2e-3)


def capture_error(patients, model="builtin:pce", **options):
    with pytest.raises(pv.InputError) as error:
        pv.predict(patients, model=model, **options)
    return str(error.value)


def list_suggested_entries(message):
    return [shlex.split(entry)[0] for entry in re.findall(r"--map ('[^']+'|\S+[^\s.])", message)]


def build_model(definition):
    return parse_model(
        f'format = 2\nname = "m"\nkind = "points"\n[terms]\nx = 1\n[inputs.x]\n{definition}'
    )


@pytest.mark.parametrize(
    ("quantity", "value", "unit", "expected", "model_unit"),
    [
        ("total_cholesterol", 200, "mg/dl", 5.17, "mmol/L"),
        ("triglycerides", 150, "mg/dL", 1.69, "mmol/L"),
        ("glucose", 7, "mmol/L", 126, "mg/dL"),
        ("creatinine", 177, "\u00b5mol/l", 2.0, "mg/dL"),
        ("bilirubin", 2, "mg/dL", 34.2, "umol/L"),
        ("urine_acr", 300, "mg/g", 33.9, "mg/mmol"),
        ("urea", 19.6, "BUN_mg/dL", 7, "mmol/L"),
        ("urea", 42, "urea_mg/dL", 7, "mmol/L"),
        ("hba1c", 7, "%", 53, "mmol/mol"),
        ("hba1c", 86, "mmol/mol", 10, "%"),
        ("temperature", 98.6, "\u00b0F", 37, "C"),
        ("calcium", 2.5, "mmol/L", 10, "mg/dL"),
        ("phosphate", 4.5, "mg/dL", 1.45, "mmol/L"),
        ("haemoglobin", 8.7, "mmol/L", 14, "g/dL"),
        ("blood_pressure", 16, "kPa", 120, "mmHg"),
    ],
)
def test_units_convert_as_in_clinical_tables(quantity, value, unit, expected, model_unit):
    model = build_model(f'quantity = "{quantity}"\nunit = "{model_unit}"')
    result = pv.predict({"lab": [value]}, model=model, map={"x": f"lab:{unit}"})
    assert result["points"][0] == pytest.approx(expected, rel=3e-3)


def test_a_converted_value_stays_at_its_cut():
    assert QUANTITIES["temperature"].convert(np.array([100.4, 95]), "F", "C").tolist() == [38, 35]


def test_one_error_gives_the_options_that_convert_every_column():
    patients = PATIENTS.with_columns(
        pl.col("total_cholesterol", "hdl") / 38.67, pl.col("age") * 365.25
    ).rename({"hdl": "HDL chol"})
    entries = list_suggested_entries(capture_error(patients, map="hdl=HDL chol"))
    assert sorted(entries) == [
        "age=age:days",
        "hdl=HDL chol:mmol/L",
        "total_cholesterol=total_cholesterol:mmol/L",
    ]
    assert_expected_risks(patients, entries)


def test_an_input_named_with_its_unit_is_not_taken_for_an_indicator():
    patients = {"age": [60], "sex": ["F"], "egfr": [30], "acr": [25], "north_america": [0]}
    message = capture_error(patients, "builtin:kfre", horizon=5, time_unit="years")
    assert "--map acr_mg_g=acr:UNIT" in message


def test_a_wrongly_stated_unit_is_refused():
    assert "--map hdl=hdl:mg/dL" in capture_error(PATIENTS, map="hdl=hdl:mmol/L")


def test_mixed_units_are_refused():
    hdl = pl.Series([50] * 15 + [1.3, 1.1, 0.9, 1.6, 2.0], strict=False)
    message = capture_error(PATIENTS.with_columns(hdl=hdl))
    assert "1.3" in message
    assert "may mix units" in message


def test_one_impossible_value_is_refused_until_it_is_declared():
    patients = PATIENTS.with_columns(hdl=pl.Series([50] * 19 + [1]))
    assert "--na hdl=1 for missing values, or --not-na hdl=1" in capture_error(patients)
    risks = pv.predict(patients, model="builtin:pce", na="hdl=1", missing="drop")["risk"]
    np.testing.assert_allclose(risks.drop_nulls(), EXPECTED_RISKS[:19], rtol=2e-3)
    with pytest.warns(pv.InputWarning, match="1 of 20 rows"):
        pv.predict(patients, model="builtin:pce", not_na="hdl=1")


def test_a_wide_spread_around_the_range_is_not_a_unit_error():
    patients = PATIENTS.with_columns(age=pl.Series([25, 55, 90, 30] * 5))
    with pytest.warns(pv.InputWarning, match="15 of 20 rows.*used as they are"):
        pv.predict(patients, model="builtin:pce")


def test_a_recoding_takes_the_abbreviations_of_the_sexes():
    assert_expected_risks(replace_columns(sex=[2, 1]), "sex=sex:1=M,2=F")


@pytest.mark.parametrize(("column", "value"), [("acr", 4.0), ("ACR (mg/mmol)", 40.0)])
def test_a_doubtful_unit_must_be_stated(column, value):
    model, data = build_model('quantity = "urine_acr"\nunit = "mg/g"'), {column: [value] * 10}
    entries = list_suggested_entries(capture_error(data, model, map={"x": column}))
    points = [pv.predict(data, model=model, map=entry)["points"][0] for entry in entries]
    assert points == pytest.approx([value * 8.84, value])


@pytest.mark.parametrize(
    "columns",
    [
        {"sex": ["F", "M"]},
        {"sex": ["Female", "MALE"], "race": ["White", "white"]},
        {"sex": ["woman", "man"], "smoker": ["no", "No"], "diabetes": [False, False]},
    ],
)
def test_natural_codings_need_no_option(columns):
    assert_expected_risks(replace_columns(**columns))


@pytest.mark.parametrize("codes", [[0, 1], [2, 1], ["M", "H"], ["a, b", "<=c"]])
def test_an_unclear_coding_gets_the_option_that_settles_it(codes):
    patients = replace_columns(sex=codes)
    [entry] = list_suggested_entries(capture_error(patients))
    for code, level in zip(codes, ["female", "male"], strict=True):
        entry = entry.replace(f"{code}=LEVEL", f"{code}={level}")
    assert_expected_risks(patients, entry)


def test_a_recoding_overrides_codes_that_look_like_levels():
    patients = replace_columns(smoker=[1, 2], race=["Asian", "White"])
    assert_expected_risks(patients, ["smoker=smoker:1=0,2=no", "race=race:Asian=white"])
    assert "holds 1" in capture_error(
        patients.drop("race"), map=["smoker=smoker:2=0", "race==white"]
    )


def test_constants_and_terms_replace_columns():
    patients = PATIENTS.drop("race", "smoker", "sbp").with_columns(pl.col("hdl") / 38.67 / 2)
    assert "--map INPUT==VALUE" in capture_error(patients)
    assert_expected_risks(patients, ["race==white", "smoker==no", "sbp==120", "hdl=2 * hdl:mmol/L"])


def test_a_colon_can_be_part_of_a_name():
    patients = PATIENTS.rename({"hdl": "lab:hdl", "sex": "form:sex"})
    assert_expected_risks(patients, ["hdl=`lab:hdl`", "sex=form:sex"])


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("hdl=hdl:mg/g", "must be mg/dL, mmol/L or g/L"),
        ("sex=sex:1=boy", '"boy" is not a level'),
        ("sex=sex:1=male,1.0=female", "given twice"),
        ("sex=sex:1=male,2", "VALUE=LEVEL"),
        ("race==green", 'In --map, "green" is not a level'),
    ],
)
def test_an_invalid_entry_is_refused(entry, expected):
    assert expected in capture_error(PATIENTS, map=entry)


def test_a_conversion_needs_a_quantity():
    assert "a quantity" in capture_error({"x": [1]}, build_model('unit = "g/L"'), map="x=x:g/dL")


@pytest.mark.parametrize(
    "definition",
    ['quantity = "zinc"', 'quantity = "albumin"', 'quantity = "age"\nunit = "days"\nlevels = [1]'],
)
def test_an_invalid_quantity_is_refused(definition):
    with pytest.raises(pv.InputError, match="quantity"):
        build_model(definition)
