import csv
import errno
import json
import os
from dataclasses import replace

import pytest
from support.reports import make_report

from prognoval.api.result import Result
from prognoval.core.errors import InputError
from prognoval.core.estimate import Estimate
from prognoval.reporting.render.output_files import check_output_paths

RESULT = Result(make_report())


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_json_holds_the_complete_report(tmp_path):
    RESULT.save("a.JSON")
    saved = json.loads((tmp_path / "a.JSON").read_bytes())
    assert saved == RESULT.to_dict()
    assert saved["format"] == 1
    assert saved["measures"][1]["estimate"] == 0.7 + 1 / 30
    assert saved["findings"][0]["code"] == "method"
    assert saved["verdicts"]["clinical"]["verdict"] == "not assessed"
    assert saved["tables"][0]["rows"][0]["m0"]["estimate"] == 0.7034
    assert saved["plots"][0]["figure"]["series"][0]["x"] == [0, 1]
    assert saved["provenance"]["source"]["dropped"] == 14
    assert {"prognoval", "numpy", "scipy", "numba"} <= saved["provenance"]["versions"].keys()


def test_json_is_strict(tmp_path):
    measures = (Estimate(measure="a", model="Größe", estimate=float("nan"), upper=float("inf")),)
    Result(replace(make_report(), measures=measures)).save("a.json")
    (row,) = json.loads((tmp_path / "a.json").read_bytes())["measures"]
    assert (row["model"], row["estimate"], row["upper"]) == ("Größe", None, None)


def test_csv_keeps_full_precision_and_escapes_formulas(tmp_path):
    Result(make_report(["=1+1", '-a,"b"\nc'])).save("a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as file:
        difference = list(csv.DictReader(file))[2]
    assert (difference["model"], difference["versus"]) == ('\'-a,"b"\nc', "'=1+1")
    assert float(difference["estimate"]) == -1 / 30
    assert difference["se"] == ""


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.pdf", "Use one of .html, .json, .csv, .docx, .xlsx"),
        ("a", "no known format"),
        ("absent/a.csv", "directory does not exist"),
        ("directory.csv", "it is a directory"),
        ("data.csv", "it is an input"),
        ("directory.csv/../data.csv", "it is an input"),
        ("soft.csv", "it is an input"),
        ("hard.csv", "it is an input"),
        ("a" * 300 + ".csv", "too long"),
    ],
    ids=lambda text: text[:20],
)
def test_an_invalid_output_path_is_rejected_and_nothing_is_written(name, cause, tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("kept")
    (tmp_path / "directory.csv").mkdir()
    (tmp_path / "soft.csv").symlink_to(data)
    (tmp_path / "hard.csv").hardlink_to(data)
    with pytest.raises(InputError, match=cause):
        check_output_paths([name], [data])
    with pytest.raises(InputError, match=cause):
        Result(make_report(), (data,)).save("good.json", name)
    assert data.read_text() == "kept"
    assert not (tmp_path / "good.json").exists()


def test_an_unwritable_directory_is_rejected(monkeypatch):
    # Permissions do not bind root, who often runs the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    with pytest.raises(InputError, match="its directory is not writable"):
        check_output_paths(["a.csv"], [])


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failure_preserves_existing_outputs_and_leaves_no_temporary_file(
    failure, raised, tmp_path, monkeypatch
):
    (tmp_path / "a.csv").write_text("earlier")
    synced = []

    def fail_on_second_file(descriptor):
        if synced:
            raise failure
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fail_on_second_file)
    with pytest.raises(raised):
        RESULT.save("a.csv", "b.json")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "earlier"}


def test_permissions_and_links_are_as_an_ordinary_write_leaves_them(tmp_path):
    (tmp_path / "ordinary").touch()
    (tmp_path / "private.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("private.csv")
    RESULT.save("new.csv", "link.csv")
    assert (tmp_path / "new.csv").stat().st_mode == (tmp_path / "ordinary").stat().st_mode
    assert (tmp_path / "private.csv").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "private.csv").read_text().startswith("measure,")
