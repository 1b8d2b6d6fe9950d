import json
import time
from dataclasses import replace

import pytest
from support.command_runs import COMMAND_RUNS, get_command_result
from support.output_readers import read_directory

import prognoval as pv
from prognoval.cli.main import run

FORMATS = ("json", "csv", "html")


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_a_report_from_saved_results_equals_the_original(command, tmp_path):
    get_command_result(command).save(*(tmp_path / f"first.{kind}" for kind in FORMATS))
    outputs = [f"--output={tmp_path}/again.{kind}" for kind in FORMATS]
    assert run(["report", str(tmp_path / "first.json"), *outputs]) == 0
    for kind in FORMATS:
        assert (tmp_path / f"again.{kind}").read_bytes() == (
            tmp_path / f"first.{kind}"
        ).read_bytes()


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_paper_files_from_saved_results_equal_the_originals(command, tmp_path, monkeypatch):
    original = get_command_result(command)
    # Figures are slow to draw, and the test above has compared them all.
    plots = original.study.plots[: command in ("validate", "pool")]
    first, second = tmp_path / "first", tmp_path / "again"
    first.mkdir(), second.mkdir()
    names = ("a.json", "a.docx", "a.xlsx")
    monkeypatch.chdir(first)
    replace(original, study=replace(original.study, plots=plots)).save(*names, figures="figures")
    monkeypatch.chdir(second)
    monkeypatch.setattr(time, "time", lambda: 1e9)
    outputs = [f"--output={name}" for name in names]
    assert run(["report", str(first / "a.json"), *outputs, "--figures", "figures"]) == 0
    assert read_directory(second) == read_directory(first)
    assert len(read_directory(second)) == 4 + 3 * len(plots)


def test_the_original_software_versions_are_kept(tmp_path):
    saved = get_command_result("plan").to_dict()
    saved["provenance"]["versions"]["numpy"] = "0.0.7"
    (tmp_path / "a.json").write_text(json.dumps(saved))
    pv.report(tmp_path / "a.json").save(tmp_path / "a.html")
    assert "numpy 0.0.7" in (tmp_path / "a.html").read_text()


def test_the_results_file_is_not_overwritten(tmp_path):
    get_command_result("plan").save(tmp_path / "a.json")
    with pytest.raises(pv.InputError, match="it is an input"):
        pv.report(tmp_path / "a.json").save(tmp_path / "a.json")
