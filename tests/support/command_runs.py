"""One quick run of every command that gives a report, on the bundled cohorts."""

import contextlib
import shlex
from functools import cache
from importlib import resources
from pathlib import Path

import prognoval as pv
from prognoval.cli.main import run

DATASETS_DIRECTORY = Path(str(resources.files("prognoval") / "datasets"))
REVIEW_TABLE = Path(__file__).with_name("review.csv")
GBSG = DATASETS_DIRECTORY / "gbsg.csv"
SURVIVAL_OPTIONS = {"time": "time", "event": "event", "horizon": 5}
BINARY_OPTIONS = {"outcome": "event", "replicates": 20, "jobs": 1}
BASIC_MODEL_OPTIONS = {
    "model": DATASETS_DIRECTORY / "rotterdam_basic.toml",
    "time_unit": "years",
    **SURVIVAL_OPTIONS,
}

COMMAND_RUNS = {
    "validate": lambda: pv.validate(
        GBSG, **BASIC_MODEL_OPTIONS, risk="risk_pgr", threshold=0.5, where='size != "<=20"', seed=7
    ),
    "counts": lambda: pv.counts(sensitivity=0.8, specificity=0.9, prevalence=0.1),
    "develop": lambda: pv.develop(
        GBSG, **BINARY_OPTIONS, predictors="age + nodes", select="backward"
    ),
    "update": lambda: pv.update(GBSG, **BASIC_MODEL_OPTIONS, replicates=20, jobs=1, measures="auc"),
    "pool": lambda: pv.pool(REVIEW_TABLE),
    "plan": lambda: pv.plan(parameters=24, prevalence=0.174, cox_snell=0.288),
    "marker added": lambda: pv.marker.added(
        GBSG, **BINARY_OPTIONS, predictors="age", marker="log(nodes)"
    ),
    "marker assay": lambda: pv.marker.assay(
        GBSG,
        model=DATASETS_DIRECTORY / "rotterdam_pgr.toml",
        marker="pgr",
        new="er",
        horizon=5,
        time_unit="years",
    ),
    "marker treatment": lambda: pv.marker.treatment(
        DATASETS_DIRECTORY / "colon_trial.csv",
        **BINARY_OPTIONS,
        treatment="treated",
        marker="nodes",
        missing="drop",
    ),
}


@cache
def get_command_result(command):
    return COMMAND_RUNS[command]()


def rerun_command(command, directory):
    """Return the result of running the recorded `command` line in `directory`."""
    program, *words = shlex.split(command)
    assert program == "prognoval"
    with contextlib.chdir(directory):
        assert run([*words, "-o", "again.json"]) == 0
    return pv.report(directory / "again.json")
