"""A file of each format version still opens, whole. The patients are made up.

Never regenerate these files: add a folder for a new version.
"""

import json
import math
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest

import prognoval as pv


@pytest.fixture(params=["1"])
def stored_directory(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / request.param, tmp_path / "stored")


def contains_subset(container, subset):
    """A later version may add keys, and may lose none."""
    if isinstance(subset, dict):
        return all(
            key in container and contains_subset(container[key], item)
            for key, item in subset.items()
        )
    if isinstance(subset, list):
        return len(container) == len(subset) and all(
            map(contains_subset, container, subset, strict=True)
        )
    return container == subset


def test_a_model_predicts_as_its_file_says(stored_directory):
    file = tomllib.loads((stored_directory / "model.toml").read_text())
    hazard = [value for time, value in file["baseline_cumulative_hazard"] if time <= 3][-1]
    index = 70 * file["terms"]["age"] + file["terms"]["stage == 'II'"] - file["centring"]
    patient = {"age": [70], "stage": ["II"]}
    actual = pv.predict(
        patient, model=stored_directory / "model.toml", horizon=3, time_unit="years"
    )
    assert pl.DataFrame(actual)["risk"][0] == pytest.approx(1 - math.exp(-hazard * math.exp(index)))


def test_a_protocol_runs_and_the_model_knows_its_cohort(stored_directory):
    result = pv.validate(
        stored_directory / "cohort.csv",
        protocol=stored_directory / "protocol.toml",
        model=stored_directory / "model.toml",
    )
    assert [criterion.measure for criterion in result.verdicts.clinical.criteria] == [
        "ppv",
        "oe_ratio",
    ]
    assert result.study.setting == "apparent"


def test_results_are_drawn_and_saved_again(stored_directory):
    pv.report(stored_directory / "results.json").save(
        stored_directory / "again.json", stored_directory / "again.html"
    )
    rewritten, saved = (
        json.loads((stored_directory / n).read_text()) for n in ("again.json", "results.json")
    )
    assert contains_subset(rewritten, saved)
    assert "Pick out patients for early admission" in (stored_directory / "again.html").read_text()


def test_a_vault_gives_its_look_again_and_takes_another(stored_directory):
    vault = stored_directory / "vault"
    receipt = "7541c81ae8819b38ea63c6d623fb355a5d282732ffa8c2e5081f96d898c8639d"
    pv.broker.log(vault=vault, expect=receipt)
    first = pv.broker.log(vault=vault, look=1)
    options = {"model": stored_directory / "model.toml", "horizon": 3, "time_unit": "years"}
    pv.predict(stored_directory / "cohort.csv", **options, output=stored_directory / "risks.csv")
    risks = pl.read_csv(stored_directory / "risks.csv").select("id", "risk")
    second = pv.broker.score(risks, id="id", risk="risk", vault=vault, again="A later release")
    assert second["auc"].estimate == pytest.approx(first["auc"].estimate)
    assert second.verdicts.protocol.aim == "Pick out patients for early admission"
