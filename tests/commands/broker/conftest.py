import numpy as np
import polars as pl
import pytest

import prognoval as pv


@pytest.fixture
def cohort():
    rng = np.random.default_rng(2)
    risk = (1 / (1 + np.exp(1 - 1.5 * rng.normal(size=300)))).round(4)
    died = np.where(rng.random(300) < risk, "Dead", "Alive")
    return pl.DataFrame({"id": [f"{i:05}" for i in range(300)], "risk": risk, "status": died})


@pytest.fixture
def seal(cohort, tmp_path):
    def run_seal(data=cohort, **options):
        defaults = {"id": "id", "outcome": "status", "positive": "Dead"}
        paths = {"vault": tmp_path / "vault", "output": tmp_path / "blinded.csv"}
        return pv.broker.seal(data, **defaults | paths | options)

    return run_seal


@pytest.fixture
def score(cohort, tmp_path):
    def run_score(data=cohort, **options):
        defaults = {"id": "id", "risk": "risk", "vault": tmp_path / "vault"}
        return pv.broker.score(data, **defaults | options)

    return run_score


@pytest.fixture
def read_looks(tmp_path):
    return lambda **options: pv.broker.log(vault=tmp_path / "vault", **options).table("log")
