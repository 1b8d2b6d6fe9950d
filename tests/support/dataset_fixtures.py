"""Fixtures of the bundled and reference cohorts, and of model files to validate on them."""

import json
from importlib.resources import files
from pathlib import Path

import polars as pl
import pytest
import tomlkit

DATASETS = Path(str(files("prognoval") / "datasets"))
REFERENCE = Path(__file__).parents[1] / "reference"


@pytest.fixture(scope="session")
def datasets_directory():
    return DATASETS


@pytest.fixture(scope="session")
def model_directory():
    return Path(__file__).parents[1] / "models" / "files"


@pytest.fixture(scope="session")
def gbsg():
    return pl.read_csv(DATASETS / "gbsg.csv")


@pytest.fixture(scope="session")
def rotterdam():
    return pl.read_csv(DATASETS / "rotterdam.csv")


@pytest.fixture(scope="session")
def five_year_options():
    return {"time": "time", "event": "event", "horizon": 5, "time_unit": "years"}


@pytest.fixture
def write_model(tmp_path):
    """A model file from its keys: logistic unless they say otherwise, or a bundled one changed."""

    def write(base_model=None, **keys):
        start = {"format": 1, "name": "m", "kind": "logistic"}
        if base_model:
            start = tomlkit.parse((DATASETS / f"rotterdam_{base_model}.toml").read_text()).unwrap()
        path = tmp_path / f"model_{len(list(tmp_path.iterdir()))}.toml"
        path.write_text(tomlkit.dumps(start | keys))
        return path

    return write


@pytest.fixture(scope="session")
def design_reference():
    return json.loads((REFERENCE / "structure.json").read_text())


@pytest.fixture(scope="session")
def wards():
    return pl.read_csv(REFERENCE / "wards.csv")


@pytest.fixture(scope="session")
def imputed_sets():
    return pl.read_csv(REFERENCE / "imputed.csv")


@pytest.fixture(scope="session")
def gusto_with_risk(find_cohort_file):
    column = pl.col
    index = (
        -2.0841861
        + 0.0781423 * column("age")
        + 0.4026548 * (column("miloc") == "Other")
        + 0.5773049 * (column("miloc") == "Anterior")
        + 0.4677806 * (column("pmi") == "yes")
        + 0.7665919 * (column("Killip") != "I")
        - 0.0774778 * column("sysbp").clip(upper_bound=100)
        + 0.0182409 * column("pulse")
    )
    patients = pl.read_csv(find_cohort_file("published/gusto.csv.gz"))
    return patients.with_columns(risk=1 / (1 + (-index).exp()))
