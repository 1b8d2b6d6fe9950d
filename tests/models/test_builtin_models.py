"""The bundled models against independent implementations, and wherever a model file is taken.

Each file in builtin_references holds random patients, with the result of the implementation that
the model file names beside its last worked patients. Those of pce.csv are from clincalc 0.4.0, and
those of score2.csv from cvd-risk 0.1.48.
"""

import hashlib
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.cli.main import run
from prognoval.core.builtin_models import list_builtin_names
from prognoval.models.files import parse_model
from prognoval.models.kinds import collect_inputs
from prognoval.models.serialization import serialize_model

pytestmark = pytest.mark.filterwarnings("ignore::prognoval.InputWarning")

REFERENCES = Path(__file__).with_name("builtin_references")
NAMES = list_builtin_names()
# The reference of pce rounds to 0.1%. That of score2_op moves a centring constant by 2e-4, which is
# multiplied by a scale of at most 1.1, and by the slope of the risk, which is at most 1 / e.
TOLERANCES = {"pce": 5e-4, "score2_op": 2e-4 * 1.1 / np.e + 1e-9}
MAP = ["sex=gender:1=male,2=female", "total_cholesterol=chol:mg/dL", "region==high"]
SURVIVAL = {"time": "time", "event": "event", "horizon": 10, "time_unit": "years"}


@pytest.fixture
def cohort_path(tmp_path, monkeypatch):
    """SCORE2's reference patients, with other names, units and codes, and an outcome."""
    random = np.random.default_rng(1)
    patients = pl.concat([pl.read_csv(REFERENCES / "score2.csv").filter(region="high")] * 30)
    times = random.exponential(-10 / np.log1p(-patients["risk"].to_numpy()))
    monkeypatch.chdir(tmp_path)
    patients.select(
        "age",
        "smoker",
        "sbp",
        "hdl",
        id=pl.int_range(pl.len()),
        gender=pl.col("sex").replace_strict({"male": 1, "female": 2}),
        chol=pl.col("total_cholesterol") * 38.67,
        time=np.minimum(times, 11),
        event=times < 11,
    ).write_csv("cohort.csv")
    return "cohort.csv", patients["risk"].mean()


def compute_score2_diabetes_tolerances(patients):
    """Return the largest difference in each risk that the rounding of coefficients can cause.

    The authors' program adds two numbers of four decimals for each of nine coefficients, so each
    can differ from the published one by 1e-4. Its regional scales have six decimals, not four.
    """
    columns = {name: patients[name].to_numpy() for name in patients.columns}
    age = abs(columns["age"] - 60) / 5
    factor_sum = (
        columns["smoker"]
        + abs(columns["sbp"] - 120) / 20
        + abs(columns["total_cholesterol"] - 6)
        + abs(columns["hdl"] - 1.3) / 0.5
    )
    index_error = 1e-4 * (age + factor_sum + age * factor_sum)
    hazard = -np.log1p(-columns["risk"])
    # In every region, scale1 is within 0.95 of 0, and scale2 is between 0.70 and 0.94.
    max_raw_log_hazard = (abs(np.log(hazard)) + 0.95) / 0.70
    log_hazard_error = 0.94 * index_error + 5e-5 * (1 + max_raw_log_hazard)
    return np.exp(-hazard * np.exp(-log_hazard_error)) - np.exp(-hazard)


def test_score2_diabetes_differs_from_its_authors_program_only_by_rounding():
    reference = pl.read_csv(REFERENCES / "score2_diabetes.csv", infer_schema_length=None)
    risks = pv.predict(reference.drop("risk"), model="builtin:score2_diabetes")["risk"]
    np.testing.assert_array_less(
        (risks - reference["risk"]).abs(), compute_score2_diabetes_tolerances(reference)
    )


@pytest.mark.parametrize("name", [name for name in NAMES if name != "score2_diabetes"])
def test_a_model_agrees_with_an_independent_implementation(name):
    reference = pl.read_csv(REFERENCES / f"{name}.csv", infer_schema_length=None)
    results = [column for column in reference.columns if column.startswith(("risk", "points"))]
    has_horizon = "horizon" in reference.columns
    for patients in reference.partition_by("horizon") if has_horizon else [reference]:
        options = {"horizon": patients["horizon"][0], "time_unit": "years"} if has_horizon else {}
        options |= {"time_unit": "days"} if name == "meld3" else {}
        actual = pv.predict(patients.drop(results), model=f"builtin:{name}", **options)
        np.testing.assert_allclose(
            actual.select(results),
            patients.select(results),
            rtol=0,
            atol=TOLERANCES.get(name, 1e-9),
        )


@pytest.mark.parametrize("name", NAMES)
def test_a_model_is_described_and_survives_serialization(name):
    model = pv.load_model(f"builtin:{name}")
    assert all([model.outcome, model.population, model.source])
    assert "for research and validation" in pv.describe_models(name).replace("\n#", "")
    assert len(model.patients) >= max(3, len(getattr(model, "strata", ())))
    for definition in collect_inputs(model).values():
        assert definition.label
        assert definition.levels or definition.range
    assert parse_model(serialize_model(model)).model_dump() == model.model_dump()


def test_the_command_lists_and_prints_the_models(capsys):
    assert run(["models"]) == 0
    listing = capsys.readouterr().out
    assert [name for name in NAMES if f"builtin:{name}  " not in listing] == []
    assert run(["models", "builtin:CHA2DS2-VASc"]) == 0
    assert parse_model(capsys.readouterr().out).name == "CHA2DS2-VASc"
    assert run(["models", "framingam"]) == 2
    assert 'Did you mean "framingham"' in capsys.readouterr().err


def test_a_name_without_its_prefix_gets_a_hint():
    with pytest.raises(pv.InputError, match="write builtin:pce"):
        pv.load_model("pce")


def test_follow_up_in_days_is_not_read_as_years(cohort_path):
    path, expected_risk = cohort_path
    cohort = pl.read_csv(path).with_columns(pl.col("time") * 365.25)
    options = {"model": "builtin:score2", "map": MAP, "measures": "mean_risk"} | SURVIVAL
    with pytest.raises(pv.InputError, match=r"--time-unit days --horizon 3652\.5"):
        pv.validate(cohort, **options)
    result = pv.validate(cohort, **options | {"horizon": 3652.5, "time_unit": "days"})
    assert result["mean_risk"].estimate == pytest.approx(expected_risk, abs=1e-9)


def test_a_name_cannot_be_a_path():
    with pytest.raises(pv.InputError, match="no bundled model"):
        pv.load_model("builtin:../../datasets/rotterdam_basic")


def test_the_manual_lists_every_model_with_its_inputs():
    page = (Path(__file__).parents[2] / "docs/guides/builtin-models.md").read_text("utf-8")
    for name in NAMES:
        row, *_ = [line for line in page.splitlines() if line.startswith(f"| `{name}` ")]
        inputs = collect_inputs(pv.load_model(f"builtin:{name}"))
        assert [input_name for input_name in inputs if f"`{input_name}`" not in row] == []


def test_the_provenance_names_the_model_and_reproduces_the_run(cohort_path):
    path, expected_risk = cohort_path
    result = pv.validate(path, model="builtin:score2", map=MAP, measures="mean_risk", **SURVIVAL)
    provenance = result.study.provenance
    digest = hashlib.sha256(pv.describe_models("score2").encode()).hexdigest()
    assert ("builtin:score2", digest) in [(item.name, item.sha256) for item in provenance.inputs]
    assert run([*shlex.split(provenance.command)[1:], "-o", "again.json"]) == 0
    assert pv.report("again.json")["mean_risk"].estimate == pytest.approx(expected_risk, abs=1e-4)
    assert result["mean_risk"].estimate == pytest.approx(expected_risk, abs=1e-9)


@pytest.mark.parametrize("is_sealed", [True, False])
def test_a_protocol_and_the_broker_take_a_bundled_model(cohort_path, is_sealed):
    path, expected_risk = cohort_path
    Path("plans").mkdir()
    Path("plans/protocol.toml").write_text(
        f'format = 2\naim = "Statins"\nmodel = "builtin:score2"\nmap = {MAP}\n'
        '[[criteria]]\nmeasure = "auc"\nat_least = 0.5\n'
    )
    protocol = {"protocol": "plans/protocol.toml"}
    direct = pv.validate(path, **protocol, **SURVIVAL)
    assert direct["mean_risk"].estimate == pytest.approx(expected_risk, abs=1e-9)
    seal_options = SURVIVAL | (protocol if is_sealed else {})
    pv.broker.seal(path, id="id", vault="vault", output="blinded.csv", **seal_options)
    look_options = {} if is_sealed else {"model": "builtin:score2", "map": MAP}
    look = pv.broker.score("blinded.csv", id="id", vault="vault", **look_options)
    assert look["auc"].estimate == pytest.approx(direct["auc"].estimate, abs=1e-3)
    assert look["mean_risk"].estimate == pytest.approx(expected_risk, abs=1e-3)


def test_a_published_score_keeps_its_acknowledgement(tmp_path):
    pv.publish("builtin:news2", tmp_path / "news2.html")
    assert "Reproduced from: Royal College" in (tmp_path / "news2.html").read_text("utf-8")
