import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import prognoval as pv

# Runs the command line, and stops it dead, or holds it, as it reaches one SQL statement.
DRIVER = """
import os, signal, sqlite3, sys
from prognoval.cli.main import run
from prognoval.commands.broker.score import report

action, statement, *arguments = sys.argv[1:]
connect = sqlite3.connect

def interrupt_at_statement(sql):
    if sql.startswith(statement) and action == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if sql.startswith(statement):
        print("ready", file=sys.stderr, flush=True)
        sys.stdin.readline()

def connect_with_trace(*args, **options):
    database = connect(*args, **options)
    database.set_trace_callback(interrupt_at_statement)
    return database

sqlite3.connect = connect_with_trace
if statement == "after the record":
    report._add_look_details = lambda *_: interrupt_at_statement(statement)
sys.exit(run(arguments))
"""
SCORE = "broker score blinded.csv --id id --risk risk --measures auc --vault vault"


@pytest.fixture
def start_process(tmp_path):
    def starting(action, statement, line=SCORE):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", DRIVER, action, statement, *line.split()]
        return subprocess.Popen(command, cwd=tmp_path, text=True, **pipes)

    return starting


def test_two_processes_started_together_give_one_first_look(seal, start_process, read_looks):
    seal()
    processes = [start_process("hold", "BEGIN IMMEDIATE") for _ in range(2)]
    assert [process.stderr.readline() for process in processes] == ["ready\n"] * 2
    for process in processes:
        print(file=process.stdin, flush=True)
    outputs = [process.communicate()[0] for process in processes]
    ends = sorted((p.returncode, "AUC" in out) for p, out in zip(processes, outputs, strict=True))
    assert ends == [(0, True), (2, False)]
    assert read_looks().height == 1


@pytest.mark.parametrize(("statement", "recorded"), [("UPDATE head", 0), ("after the record", 1)])
def test_a_killed_look_leaves_no_result_without_its_record(
    seal, start_process, read_looks, tmp_path, statement, recorded
):
    seal()
    process = start_process("kill", statement, f"{SCORE} -o out.json")
    assert (process.communicate()[0], process.returncode) == ("", -signal.SIGKILL)
    assert not (tmp_path / "out.json").exists()
    assert read_looks().height == recorded


def test_a_killed_seal_leaves_no_vault_and_can_be_run_again(
    cohort, seal, start_process, read_looks, tmp_path
):
    cohort.write_csv(tmp_path / "c.csv")
    line = "broker seal c.csv --id id --outcome status --positive Dead --vault vault -o b.csv"
    process = start_process("kill", "INSERT INTO log", line)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    seal()
    assert read_looks().is_empty()


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE log SET entry = replace(entry, 'units', 'other')",
        "UPDATE log SET entry = replace(entry, '0.9', '0.5') WHERE number = 0",
        "DELETE FROM log WHERE number = 1",
        "DELETE FROM log WHERE number = 2",
        "DELETE FROM log",
        "UPDATE outcomes SET parquet = x'00'",
    ],
)
def test_an_edited_or_removed_entry_is_detected(seal, score, read_looks, tmp_path, change):
    seal(protocol={"aim": "Admit", "criteria": [{"measure": "auc", "at_least": 0.9}]})
    score(measures="auc")
    score(measures="auc", again="wrong units")
    with closing(sqlite3.connect(tmp_path / "vault" / "vault.sqlite")) as database, database:
        database.execute(change)
    for use in (read_looks, lambda: score(again="more")):
        with pytest.raises(pv.InputError, match="has been altered"):
            use()


def test_a_receipt_detects_an_earlier_copy_put_back(seal, score, read_looks, tmp_path):
    first, file = seal().receipt, tmp_path / "vault" / "vault.sqlite"
    earlier_content = file.read_bytes()
    receipt = score().receipt
    assert read_looks(expect=receipt)["receipt"].to_list() == [receipt]
    assert pv.broker.log(vault=file.parent, expect=first).findings[0].code == "looks_after_receipt"
    file.write_bytes(earlier_content)
    with pytest.raises(pv.InputError, match="no entry has that receipt"):
        read_looks(expect=receipt)
    file.write_bytes(b"not a database, but long enough to be read as one" * 9)
    with pytest.raises(pv.InputError, match="cannot be used"):
        read_looks()
