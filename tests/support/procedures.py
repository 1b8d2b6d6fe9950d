"""Opens procedures as `develop` and `update` do, on cohorts with values from R."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

from prognoval.cohort.loader import load_cohorts
from prognoval.commands.develop import config as develop_config
from prognoval.commands.develop.options import DevelopOptions
from prognoval.commands.update import config as update_config
from prognoval.commands.update.options import UpdateOptions
from prognoval.config.requirements import RunContext

TESTS_DIRECTORY = Path(__file__).parents[1]
R_REFERENCE = json.loads((TESTS_DIRECTORY / "procedures" / "reference.json").read_text())
BINARY_OUTCOME, SURVIVAL_OUTCOME = {"outcome": "y"}, {"time": "time", "event": "event"}
COMPETING_OUTCOME = SURVIVAL_OUTCOME | {"cause": 1}
OUTCOMES = {"logistic": BINARY_OUTCOME, "cox": SURVIVAL_OUTCOME}


@cache
def load_gbsg():
    frame = pl.read_csv(str(files("prognoval") / "datasets" / "gbsg.csv"))
    return frame.with_columns(y=((pl.col("event") == 1) & (pl.col("time") <= 2)).cast(pl.Int64))


@cache
def load_mgus():
    return pl.read_csv(str(files("prognoval") / "datasets" / "mgus_late.csv"))


@cache
def load_wide():
    return pl.read_csv(TESTS_DIRECTORY / "procedures" / "wide.csv")


def bind_procedure(data, outcome, horizon, options):
    raw_values, context = {**outcome, "horizon": horizon, **options}, RunContext(data)
    if "model" in options:
        spec = update_config.parse_config(UpdateOptions(**raw_values), context).development
    else:
        spec = develop_config.parse_config(DevelopOptions(**raw_values), context).development
    return spec.plan.bind(load_cohorts(data, spec.cohort)[0])


def make_procedure(data, outcome=BINARY_OUTCOME, horizon=None, **options):
    return bind_procedure(data, outcome, horizon, options)[1]


def fit_procedure(data, outcome=BINARY_OUTCOME, horizon=None, counts=None, **options):
    cohort, procedure = bind_procedure(data, outcome, horizon, options)
    return procedure.fit(np.ones(cohort.outcome.row_count) if counts is None else counts, 0)


def list_coefficients(model):
    return [row.estimate for row in model.list_coefficients()]


def draw_bootstrap_counts(row_count, seed=0):
    return (
        np.bincount(
            np.random.default_rng(seed).integers(row_count, size=row_count), minlength=row_count
        )
        * 1.0
    )
