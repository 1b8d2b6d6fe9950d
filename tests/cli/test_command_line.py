import json
import subprocess
import sys

import pytest

import prognoval as pv
from prognoval.cli.main import run

COHORT = """\
time,event,causes,signed,status,risk,points,incomplete
6,1,1,1,Dead,0.8,30,0.1
12,0,2,-2,Alive,0.3,-5,
24,1,1,3,Dead,0.4,12,0.3
60,0,0,4,Alive,0.5,-20,0.4
120,0,0,5,Alive,0.1,2,0.5
"""
BINARY = "validate cohort.csv --outcome event --risk risk"
SURVIVAL = "validate cohort.csv --time time --event event --risk risk"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "cohort.csv").write_text(COHORT)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_and_load_estimates(command, working_directory):
    assert run([*command.split(), "--min-cell=1", "-o", "out.json"]) == 0
    return json.loads((working_directory / "out.json").read_text())["measures"]


def test_the_command_line_matches_the_python_function(working_directory, find_cohort_file, capsys):
    (working_directory / "gbsg.csv").write_bytes(find_cohort_file("gbsg.csv").read_bytes())
    command = (
        "validate gbsg.csv --time time --event event --horizon 5 --risk risk --risk pgr=risk_pgr "
        "--threshold 0.4 --threshold 50% --groups 4 --knots 3 --level 0.9"
    )
    options = {"horizon": 5, "threshold": [0.4, 0.5], "groups": 4, "knots": 3, "level": 0.9}
    result = pv.validate(
        "gbsg.csv", time="time", event="event", risk=["risk", "pgr=risk_pgr"], **options
    )
    assert run_and_load_estimates(command, working_directory) == result.to_dict()["measures"]
    captured = capsys.readouterr()
    assert "AUC" in captured.out
    assert captured.err == ""


def test_a_negative_threshold_is_a_value_and_not_an_option(working_directory):
    command = "validate cohort.csv --outcome event --score points --threshold -5 --measures ppv"
    [row] = run_and_load_estimates(command, working_directory)
    assert (row["threshold"], row["estimate"]) == (-5, 0.5)


def test_counts_without_a_table(working_directory):
    rows = run_and_load_estimates(
        "counts --sensitivity 80% --specificity 0.9 --prevalence 0.1", working_directory
    )
    assert {row["measure"]: row["estimate"] for row in rows}["ppv"] == pytest.approx(8 / 17)


@pytest.mark.parametrize(
    ("command", "expected_text"),
    [
        (f"{SURVIVAL} --horizon 121", "last usable --horizon is 120"),
        (f"{SURVIVAL} --horizon 2", "from 6 to 120"),
        (f"{SURVIVAL} --horizon 12 --horizon 24", "one horizon"),
        (SURVIVAL, "--horizon"),
        ("validate cohort.csv --time signed --event event --score risk", "row 3"),
        ("validate cohort.csv --time time --event causes --score risk", "--cause"),
        ("validate cohort.csv --outcome status --risk risk", "--positive"),
        ("validate cohort.csv --outcome event --risk time", "--percent"),
        ("validate cohort.csv --outcome event --risk incomplete", "--missing drop"),
        ("validate cohort.csv --outcome event --risk rsik", '"risk"'),
        ("validate cohort.csv --outcome event", "--risk"),
        ("validate cohort.csv --risk risk", "--outcome"),
        ("validate absent.csv --outcome event --risk risk", "absent.csv"),
        (f"{BINARY} --threshold 1", "below 1"),
        (f"{BINARY} --threshold 0,2", "decimal point"),
        (f"{BINARY} --treshold 0.2", "--threshold"),
        (f"{BINARY} --outcome status", "--outcome"),
        (f"{BINARY} -o cohort.csv", "cohort.csv"),
        (f"{BINARY} -o report.pdf", ".html"),
        (f"{BINARY} -o absent/report.html", "absent"),
        ("validate", "DATA"),
        ("valdiate cohort.csv", "validate"),
        ("counts cohort.csv", "group"),
        ("counts", "--sensitivity"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(
    command, expected_text, working_directory, capsys
):
    (working_directory / "earlier.json").write_text("kept")
    assert run([*command.split(), "-o", "earlier.json", "-o", "new.html"]) == 2
    captured = capsys.readouterr()
    assert captured.out == ""
    assert captured.err.startswith("Error: ")
    assert captured.err.count("\n") == 1
    assert expected_text in captured.err
    files = {path.name: path.read_text() for path in working_directory.iterdir()}
    assert files == {"cohort.csv": COHORT, "earlier.json": "kept"}


@pytest.mark.parametrize("raw_path", ["~/cohort.csv", "~copy.csv"])
def test_a_tilde_is_the_home_directory_or_part_of_a_name(raw_path, working_directory, monkeypatch):
    monkeypatch.setenv("HOME", str(working_directory))
    (working_directory / "~copy.csv").write_text(COHORT)
    [row] = run_and_load_estimates(
        f"validate {raw_path} --outcome event --risk risk --measures auc", working_directory
    )
    assert row["estimate"] == pytest.approx(5 / 6)


def run_subprocess(command):
    arguments = [sys.executable, "-m", "prognoval", *command.split()]
    return subprocess.run(arguments, capture_output=True, text=True, check=False)


def test_a_subprocess_succeeds_without_writing_to_stderr(working_directory):
    process = run_subprocess(f"{BINARY} -o out.csv")
    assert (process.returncode, process.stderr) == (0, "")
    assert "auc" in (working_directory / "out.csv").read_text()


def test_a_subprocess_reports_bad_input_without_a_traceback():
    process = run_subprocess(f"{BINARY} --treshold 0.2")
    assert (process.returncode, process.stdout) == (2, "")
    assert process.stderr.count("\n") == 1
