"""A termination signal, or a standard stream that fails, leaves no litter and no traceback."""

import errno
import os
import signal
import subprocess
import sys
import time
from importlib.resources import files
from itertools import count
from pathlib import Path

import pytest

import prognoval as pv
from prognoval.cli.main import run
from prognoval.core.signals import exit_on_termination

GBSG = str(files("prognoval") / "datasets" / "gbsg.csv")
MODEL = str(files("prognoval") / "datasets" / "rotterdam_basic.toml")
SEAL = {"id": "id", "outcome": "event", "vault": "a/vault", "output": "blinded.csv"}
SEAL |= {"holdout": 0.5, "training": "training.csv"}
COUNTS = ["counts", "--sensitivity=0.8", "--specificity=0.9", "--prevalence=0.1"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc and /dev/full")


@pytest.fixture(autouse=True)
def _enter_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def raise_signal_at(monkeypatch, step, call_number, number):
    calls, real = count(1), getattr(os, step)

    def interrupt(*arguments, **options):
        if next(calls) == call_number:
            signal.raise_signal(number)
        return real(*arguments, **options)

    monkeypatch.setattr(os, step, interrupt)


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(("call_number", "name"), [(1, "SIGTERM"), (2, "SIGHUP"), (3, "SIGTERM")])
def test_a_terminated_seal_leaves_nothing(step, call_number, name, monkeypatch, tmp_path, capsys):
    number = getattr(signal, name, None) or signal.SIGBREAK
    raise_signal_at(monkeypatch, step, call_number, number)
    options = [f"--{key}={value}" for key, value in SEAL.items()]
    assert run(["broker", "seal", GBSG, *options]) == 128 + number
    assert capsys.readouterr().err.startswith("Interrupted.")
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(number) == signal.SIG_DFL


def test_a_terminated_python_call_cleans_up_and_exits(monkeypatch, tmp_path):
    raise_signal_at(monkeypatch, "fsync", 3, signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        pv.broker.seal(GBSG, **SEAL)
    assert not list(tmp_path.iterdir())


def test_an_ignored_signal_stays_ignored():
    previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        with exit_on_termination():
            assert signal.getsignal(signal.SIGTERM) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGTERM, previous)


BLOCKING_LEARNER = """
import multiprocessing, os, pathlib, time

def learner(training):
    if multiprocessing.parent_process():
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(120)
    time.sleep(0.06)
    return lambda rows: [0.3] * len(rows)
"""


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@on_linux
def test_sigterm_stops_the_workers():
    Path("blocking.py").write_text(BLOCKING_LEARNER)
    command = [sys.executable, "-m", "prognoval", "develop", GBSG, "--outcome=event", "--jobs=2"]
    command += ["--predictors=age", "--learner=blocking:learner"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: len(list(Path().glob("*.pid"))) == 2)
        finally:
            process.terminate()
        # The pipe closes only when every process that inherited it has exited.
        _, error = process.communicate(timeout=30)
    assert (process.returncode, error) == (143, "Interrupted. No file was left half written.\n")
    assert not [path for path in Path().glob("*.pid") if Path("/proc", path.stem).exists()]


@on_linux
@pytest.mark.parametrize(
    "arguments", [COUNTS, ["--help"], ["predict", GBSG, "--model", MODEL, "--column=new"]]
)
def test_a_full_standard_output_is_reported(arguments, monkeypatch, capsys):
    with Path("/dev/full").open("w") as full:
        monkeypatch.setattr(sys, "stdout", full)
        assert run(arguments) == 2
    assert "standard output: No space left" in capsys.readouterr().err


@on_linux
def test_a_full_standard_error_keeps_the_status(monkeypatch):
    with Path("/dev/full").open("w", buffering=1) as full:
        monkeypatch.setattr(sys, "stderr", full)
        assert run(["counts"]) == 2


def test_a_process_without_streams_writes_its_files(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    assert run([*COUNTS, "-o", "counts.json"]) == 0
    assert Path("counts.json").exists()


def test_a_closed_pipe_on_windows_is_no_error(monkeypatch):
    def fail_as_windows_does(text):
        raise OSError(errno.EINVAL, "Invalid argument")

    assert run(COUNTS) == 0  # Imports happen before the platform is changed.
    with Path("output").open("w") as output:
        monkeypatch.setattr(output, "write", fail_as_windows_does)
        monkeypatch.setattr(sys, "stdout", output)
        assert run(COUNTS) == 2
        monkeypatch.setattr(sys, "platform", "win32")
        assert run(COUNTS) == 0
