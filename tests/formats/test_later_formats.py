"""A file from a later prognoval is refused as that, whatever else in it has changed."""

import sqlite3
from contextlib import closing

import pytest

import prognoval as pv

COHORT = {"id": [1, 2, 3, 4], "died": [0, 1, 0, 1], "risk": [0.1, 0.2, 0.3, 0.4]}
LATER = "is in format 2, which needs a later prognoval"


@pytest.mark.parametrize(("option", "version"), [("model", 3), ("protocol", 3)])
def test_a_model_or_protocol(option, version, tmp_path):
    (file := tmp_path / "later.toml").write_text(f"format = {version}\nunknown = 1\n")
    with pytest.raises(pv.InputError, match=f"later.toml.*format {version}, which needs a later"):
        pv.validate(COHORT, outcome="died", risk="risk", **{option: file})


def test_results(tmp_path):
    (file := tmp_path / "later.json").write_text('{"format": 2, "unknown": []}')
    with pytest.raises(pv.InputError, match=f"later.json {LATER}"):
        pv.report(file)


def test_a_vault(tmp_path):
    pv.broker.seal(COHORT, id="id", outcome="died", vault=tmp_path, output=tmp_path / "b.csv")
    with closing(sqlite3.connect(tmp_path / "vault.sqlite")) as database, database:
        database.execute("UPDATE log SET entry = json_set(entry, '$.format', 2)")
    with pytest.raises(pv.InputError, match=f"The vault {LATER}"):
        pv.broker.log(vault=tmp_path)
