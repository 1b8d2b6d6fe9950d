"""Model files that the R helper wrote predict as R does. make_r_exports.R makes the fixtures."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import prognoval as pv
from prognoval.cli.main import run

EXPORTS = Path(__file__).with_name("r_exports")
EXPECTED_RISKS = pl.read_csv(EXPORTS / "risks.csv")


@pytest.mark.filterwarnings("ignore::prognoval.InputWarning")
@pytest.mark.parametrize("column", EXPECTED_RISKS.columns)
def test_an_exported_fit_predicts_new_patients_as_r_does(column):
    name, _, horizon = column.partition("@")
    options = {"horizon": float(horizon), "time_unit": "years"} if horizon else {}
    result = pv.predict(EXPORTS / "patients.csv", model=EXPORTS / f"{name}.toml", **options)
    np.testing.assert_allclose(result["risk"], EXPECTED_RISKS[column], rtol=0, atol=1e-10)


def test_the_command_prints_the_helper_that_made_the_fixtures(capsys):
    assert run(["r-helper"]) == 0
    digest = hashlib.md5(capsys.readouterr().out.encode(), usedforsecurity=False).hexdigest()
    assert digest == (EXPORTS / "helper.md5").read_text().strip(), "Run make_r_exports.R again."
