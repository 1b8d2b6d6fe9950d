import hashlib
import json
import shutil
import subprocess

import polars as pl
import pytest
from support.command_runs import (
    COMMAND_RUNS,
    DATASETS_DIRECTORY,
    GBSG,
    REVIEW_TABLE,
    get_command_result,
    rerun_command,
)

import prognoval as pv
from prognoval.api.reproduce import ReproduceCommandBuilder
from prognoval.commands.validate.command import COMMAND as VALIDATE
from prognoval.reporting.min_cell import prepare_for_saving

QUICK = {"outcome": "event", "risk": "risk", "measures": "auc"}


@pytest.fixture
def directory(tmp_path):
    shutil.copytree(DATASETS_DIRECTORY, tmp_path, dirs_exist_ok=True)
    shutil.copy(REVIEW_TABLE, tmp_path)
    return tmp_path


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_the_recorded_command_gives_the_same_numbers(command, directory):
    first = get_command_result(command).study
    rerun = rerun_command(first.provenance.command, directory).study
    assert first.measures
    saved = prepare_for_saving(first)
    assert (rerun.measures, rerun.tables) == (saved.measures, saved.tables)
    assert rerun.provenance.inputs == first.provenance.inputs
    assert str(DATASETS_DIRECTORY) not in json.dumps(get_command_result(command).to_dict())


def test_every_input_has_its_name_and_hash():
    provenance = get_command_result("validate").study.provenance
    assert [(record.role, record.name, record.sha256) for record in provenance.inputs] == [
        (role, name, hashlib.sha256((DATASETS_DIRECTORY / name).read_bytes()).hexdigest())
        for role, name in (("data", "gbsg.csv"), ("model", "rotterdam_basic.toml"))
    ]
    assert provenance.seed == 7
    assert {"prognoval", "numpy", "python"} <= provenance.versions.keys()


def test_a_cohort_is_hashed_once(monkeypatch):
    hashed, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda f, h: hashed.append(f) or digest(f, h))
    pv.validate(GBSG, **QUICK)
    assert len(hashed) == 1


def test_a_protocol_is_named_and_its_options_are_left_to_it(directory):
    (directory / "plan.toml").write_text('format = 1\naim = "Try"\nbootstrap = 50\nseed = 3\n')
    first = pv.validate(GBSG, **QUICK, protocol=directory / "plan.toml").study
    assert (first.provenance.seed, first.provenance.inputs[-1].name) == (3, "plan.toml")
    assert rerun_command(first.provenance.command, directory).study.measures == first.measures


def test_python_objects_are_named_and_the_call_runs():
    frame = pl.read_csv(GBSG)
    first = pv.validate(frame, **QUICK).study
    assert [(record.name, record.sha256) for record in first.provenance.inputs] == [
        ("data frame", None)
    ]
    rerun = eval(first.provenance.command, {"prognoval": pv, "data": frame})
    assert rerun.study.measures == first.measures


@pytest.mark.parametrize(
    ("options", "recorded"),
    [
        ({"where": "id != 1575"}, "WITHHELD"),
        ({"where": ["age > 40", "er != 1575"], "id": "er"}, ["age > 40", "WITHHELD"]),
    ],
)
def test_ids_and_machine_details_are_not_recorded(options, recorded):
    saved = pv.validate(GBSG, **QUICK, **options, jobs=2).to_dict()["provenance"]
    assert saved["options"]["where"] == recorded
    assert "WITHHELD stands for" in saved["advice"]
    assert not any(word in json.dumps(saved) for word in ("1575", "jobs"))


def test_the_broker_does_not_record_its_vault_path(tmp_path):
    vault = tmp_path / "secret place"
    results = [
        pv.broker.seal(GBSG, id="id", outcome="event", vault=vault, output=tmp_path / "b.csv"),
        pv.broker.score(GBSG, id="id", risk="risk", measures="auc", vault=vault),
        pv.broker.log(vault=vault),
    ]
    for result in results:
        assert "--vault VAULT" in result.study.provenance.command
        assert "secret place" not in json.dumps(result.to_dict())
        result.save(tmp_path / "saved.json")
        assert pv.report(tmp_path / "saved.json").study == result.study


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("name", ["a b", "$HOME `x` $(x)!", 'it\'s "q"', "a\tb\\", "é;*", "=a"])
def test_names_round_trip_through_a_shell(name):
    line, _ = ReproduceCommandBuilder(VALIDATE).build([], {"risk": name})
    echoed = subprocess.run(
        ["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, text=True, check=True
    )
    assert echoed.stdout.split("\0")[:-1] == ["prognoval", "validate", "--risk", name]
