"""A look whose report cannot be written is either not used, or kept."""

import errno
import json
import os

import pytest

import prognoval as pv
from prognoval.cli.main import run

SCORE = ["broker", "score", "blinded.csv", "--id=id", "--risk=risk", "--vault=vault"]
FIRST_LOOK = ["broker", "log", "--vault=vault", "--look=1"]


@pytest.fixture(autouse=True)
def sealed(seal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seal(protocol={"aim": "Admit", "criteria": [{"measure": "auc", "at_least": 0.6}]})


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    "output", ["--output=absent/a.html", "--output=blinded.csv", "--figures=blinded.csv"]
)
def test_an_output_that_cannot_be_written_uses_no_look(output, read_looks):
    assert run([*SCORE, output]) == 2
    assert read_looks().is_empty()


def test_a_report_lost_to_a_full_disk_is_recovered_from_the_log(
    cohort, read_looks, tmp_path, monkeypatch, capsys
):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        assert run([*SCORE, "-o", "lost.json"]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "broker log --look" in printed.err
    assert run([*FIRST_LOOK, "-o", "kept.json"]) == 0
    recovered = json.loads((tmp_path / "kept.json").read_text())
    open_study = pv.validate(cohort, outcome="status", positive="Dead", risk="risk")
    assert recovered["measures"][:3] == open_study.to_dict()["measures"][:3]
    for row, exact in zip(
        recovered["measures"][3:10], open_study.study.measures[3:10], strict=True
    ):
        assert abs(row["estimate"] - exact.estimate) <= exact.se / 20  # A look rounds these.
    assert read_looks()["receipt"].to_list() == [recovered["receipt"]]


def test_each_recovered_look_equals_the_original(score, read_looks):
    original = [score(measures="auc"), score(measures="brier", again="a check", min_cell=5)]
    recovered = [pv.broker.log(vault="vault", look=number) for number in (1, 2)]
    assert [result.to_dict() for result in recovered] == [result.to_dict() for result in original]
    assert read_looks().height == 2


def test_only_a_recorded_look_can_be_recovered(score):
    with pytest.raises(pv.InputError, match="no look yet"):
        pv.broker.log(vault="vault", look=1)
    score(measures="auc")
    with pytest.raises(pv.InputError, match="from 1 to 1, not 2"):
        pv.broker.log(vault="vault", look=2)
