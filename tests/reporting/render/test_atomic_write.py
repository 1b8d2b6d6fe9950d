"""A run that fails while writing leaves the directory as it was, and says so once."""

import errno
import os
import shutil
import signal
from itertools import count
from pathlib import Path

import pytest
from support.command_runs import GBSG, REVIEW_TABLE, get_command_result
from support.output_readers import read_directory

import prognoval as pv
from prognoval.cli.main import run

OUTPUTS = ("-o", "a.docx", "-o", "new.xlsx", "-o", "a.json", "--figures", "new/figures")
POOL = ("pool", str(REVIEW_TABLE), *OUTPUTS)
FILES = 7


def raise_disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


def raise_interrupt():
    signal.default_int_handler(signal.SIGINT, None)


@pytest.fixture(autouse=True)
def existing_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.docx", "a.json", "model.toml"):
        Path(name).write_text(f"earlier {name}")
    return read_directory(tmp_path)


def fail_at(monkeypatch, step, call, failure):
    calls, original_function = count(1), getattr(os, step)
    monkeypatch.setattr(
        os, step, lambda *a, **k: failure() if next(calls) == call else original_function(*a, **k)
    )


@pytest.mark.parametrize(
    ("step", "call", "failure", "status", "message"),
    [
        ("fsync", 2, raise_disk_full, 2, "No space left on device. No file was changed."),
        ("fsync", FILES, raise_disk_full, 2, "No space left on device. No file was changed."),
        ("replace", FILES, raise_disk_full, 2, "No space left on device. No file was changed."),
        ("fsync", 5, raise_interrupt, 130, "Interrupted."),
        ("replace", 3, raise_interrupt, 130, "Interrupted."),
    ],
)
def test_a_failure_at_any_step(
    step, call, failure, status, message, existing_files, tmp_path, monkeypatch, capsys
):
    fail_at(monkeypatch, step, call, failure)
    assert run(POOL) == status
    (error_line,) = capsys.readouterr().err.splitlines()
    assert message in error_line
    assert read_directory(tmp_path) == existing_files


def test_a_move_is_rolled_back_without_hard_links(existing_files, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", lambda *_: raise_disk_full())
    fail_at(monkeypatch, "replace", 2, raise_disk_full)
    with pytest.raises(pv.InputError):
        get_command_result("plan").save("a.json", "a.csv")
    assert read_directory(tmp_path) == existing_files


def test_a_model_is_not_saved_without_its_report(existing_files, tmp_path, monkeypatch):
    develop = ["develop", str(GBSG), "--outcome=event", "--predictors=age", "--replicates=20"]
    develop += ["--jobs=1", "--save-model=model.toml", "--output=a.json"]
    fail_at(monkeypatch, "fsync", 2, raise_disk_full)
    assert run(develop) == 2
    assert read_directory(tmp_path) == existing_files
    assert run(develop) == 0
    after = read_directory(tmp_path)
    assert after.keys() == existing_files.keys()
    assert [name for name in sorted(after) if after[name] != existing_files[name]] == [
        "a.json",
        "model.toml",
    ]


@pytest.mark.parametrize("directory", ["a.json", "a.json/figures", "locked/figures", ""])
def test_an_invalid_directory_is_rejected_before_the_data_are_read(directory, monkeypatch, capsys):
    Path("locked").mkdir()
    # Permissions do not bind root, who often runs the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "locked")
    assert run(["pool", "absent.csv", "--figures", directory]) == 2
    assert "figures" in capsys.readouterr().err


def test_figures_do_not_overwrite_an_input(tmp_path, capsys):
    shutil.copy(POOL[1], "captions.txt")
    before = read_directory(tmp_path)
    assert run(["pool", "captions.txt", "-o", "a.json", "--figures", "."]) == 2
    assert "it is an input" in capsys.readouterr().err
    assert read_directory(tmp_path) == before
