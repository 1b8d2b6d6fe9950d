"""What the sweep times: each command, each option that changes the work, and each format."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
from cohorts import simulate_cohort

import prognoval as pv

HORIZONS = range(1, 9)


@dataclass(frozen=True)
class SweepCase:
    label: str
    command: str
    options: dict[str, object]
    sizes: tuple[int, int, int]
    extension: str = "parquet"
    report: str = ""
    gene_count: int = 0
    write_input: Callable[[int, int], str] | None = None
    """From a size and a seed, the input of a command that reads no cohort."""


def make_cohort(row_count: int, seed: int, gene_count: int) -> pl.DataFrame:
    rng = np.random.default_rng([seed, row_count])
    frame = simulate_cohort(row_count, 10, rng)
    risk, time = frame["risk5"].to_numpy(), frame["time"].to_numpy()
    row, uniform = np.arange(row_count), rng.random(row_count)
    extra_columns = {
        "id": row,
        "pair": row // 2,
        "visit": row % 2 * 0.001,
        "pair_time": time[row // 2 * 2],
        "pair_event": frame["event"].to_numpy()[row // 2 * 2],
        "centre": rng.integers(0, 100, row_count),
        "ward": rng.integers(0, 8, row_count),
        "year": rng.integers(2000, 2020, row_count),
        "arm": rng.integers(0, 2, row_count),
        "weight": rng.uniform(1, 3, row_count),
        "tied": np.round(risk, 1).clip(0.05, 0.95),
        "whole_years": np.ceil(time),
        "exact_time": time - rng.random(row_count) / 400,
        "rare": (rng.random(row_count) < risk / 50).astype(int),
        "rare_risk": risk / 50,
        "cause": frame["event"].to_numpy() * (1 + (uniform < 0.3)),
        "with_gaps": np.where(uniform < 0.2, np.nan, risk),
        "new_x1": 0.2 + 1.1 * frame["x1"].to_numpy() + rng.normal(0, 0.1, row_count),
        **{f"r{k}": 1 - (1 - risk) ** (k / 5 * rng.lognormal(0, 0.2, row_count)) for k in HORIZONS},
        **{f"g{k}": rng.standard_normal(row_count) for k in range(gene_count)},
    }
    return frame.hstack(pl.DataFrame(extra_columns))


def write_cohort(row_count: int, extension: str, seed: int, gene_count: int = 0) -> str:
    name = f"{row_count}_{gene_count}.{extension}"
    if not Path(name).exists():
        frame = make_cohort(row_count, seed, gene_count)
        frame = frame if extension in ("parquet", "csv") else frame[:, :8]
        if extension in ("dta", "sav"):
            getattr(pyreadstat, f"write_{extension}")(frame, name)
        else:
            getattr(frame, f"write_{extension.replace('xlsx', 'excel')}")(name)
    return name


BINARY = {"outcome": "y"}
SURVIVAL = {"time": "time", "event": "event", "horizon": 5, "time_unit": "years"}
COMPETING = SURVIVAL | {"event": "cause", "cause": 1}
TEN_PREDICTORS = {"predictors_like": "x*"}
RISK, RISK5 = BINARY | {"risk": "risk"}, SURVIVAL | {"risk": "risk5"}
OUTCOMES = {"binary": BINARY, "survival": SURVIVAL, "competing": COMPETING}


def write_models() -> None:
    for name, outcome in OUTCOMES.items():
        data = write_cohort(3_000, "parquet", 99)
        pv.develop(data, **outcome, **TEN_PREDICTORS, replicates=20, save_model=f"{name}.toml")


def write_counts(row_count: int, seed: int) -> str:
    rank = np.arange(row_count) % 3 + 1
    events = np.random.default_rng(seed).binomial(200, rank / 5)
    table = {"cohort": np.arange(row_count) // 3, "group": rank, "rank": rank, "events": events}
    pl.DataFrame(table | {"patients": 200}).write_csv("counts.csv")
    return "counts.csv"


def write_review(study_count: int, seed: int) -> str:
    rng = np.random.default_rng(seed)
    table = {
        "auc": rng.uniform(0.65, 0.85, study_count),
        "auc_se": rng.uniform(0.01, 0.04, study_count),
    }
    pl.DataFrame(table | {"study": np.arange(study_count)}).write_csv("review.csv")
    return "review.csv"


def write_model(term_count: int, seed: int) -> str:
    data, name = write_cohort(3_000, "parquet", seed, term_count), f"{term_count}.toml"
    pv.develop(data, **BINARY, predictors_like="g*", design="split", save_model=name)
    return name


def write_results(centre_count: int, seed: int) -> str:
    frame = make_cohort(20_000, seed, 0).with_columns(pl.col("centre") % centre_count)
    pv.validate(frame, **RISK5, centre="centre").save("results.json")
    return "results.json"


def make_cases(
    command: str, sizes: tuple[int, int, int], options_by_label: dict[str, dict], **details: object
) -> list[SweepCase]:
    return [
        SweepCase(f"`{command}`: {k}", command, v, sizes, **details)
        for k, v in options_by_label.items()
    ]


LARGE_SIZES, MEDIUM_SIZES, SMALL_SIZES = (
    (1_000, 50_000, 500_000),
    (500, 5_000, 50_000),
    (300, 1_000, 10_000),
)
_VALIDATE = {
    "binary": RISK,
    "survival": RISK5,
    "competing risks": RISK5 | COMPETING,
    "heavy ties": RISK5 | {"risk": "tied", "time": "whole_years"},
    "no ties": RISK5 | {"time": "exact_time"},
    "rare events": {"outcome": "rare", "risk": "rare_risk"},
    "every measure": RISK5 | {"measures": "all"},
    "8 models": SURVIVAL | {"risk": [f"r{k}" for k in HORIZONS]},
    "8 horizons": SURVIVAL | {"horizon": [], "risk": [f"m=r{k}@{k}" for k in HORIZONS]},
    "100 centres": RISK5 | {"centre": "centre"},
    "8 subgroups": RISK5 | {"by": "ward"},
    "20 periods": RISK5 | {"period": "year"},
    "clusters": RISK5 | {"cluster": "pair"},
    "weights": RISK5 | {"weight": "weight"},
    "prevalence": RISK | {"prevalence": 0.05},
    "censoring model": RISK5 | {"censoring_predictors": "x1 + x2"},
    "landmarks": RISK5
    | {"time": "pair_time", "event": "pair_event", "id": "pair", "visit": "visit"}
    | {"landmark": [1, 2]},
    "model file": SURVIVAL | {"model": "survival.toml"},
    "cause-specific model file": COMPETING | {"model": "competing.toml"},
    "development data": SURVIVAL | {"model": "survival.toml", "development": "3000_0.parquet"},
}
_RESAMPLED = {
    "1,000 replicates": RISK5 | {"bootstrap": 1000},
    "20 imputations": RISK5 | {"risk": "with_gaps", "missing": "impute", "auxiliary": "x1"},
}
_DEVELOP = {
    **{name: outcome | TEN_PREDICTORS for name, outcome in OUTCOMES.items()},
    "Fine-Gray": COMPETING | TEN_PREDICTORS | {"regression": "fine_gray"},
    **{
        method: BINARY | TEN_PREDICTORS | {"select": method}
        for method in ("backward", "forward", "subsets")
    },
    "cutpoints": BINARY | TEN_PREDICTORS | {"cutpoints": "all"},
    "splines": SURVIVAL | {"predictors": "rcs(x1, knots=5) + rcs(x2, knots=4) + x3"},
    **{method: BINARY | TEN_PREDICTORS | {"penalty": method} for method in ("ridge", "lasso")},
    "Cox lasso": SURVIVAL | TEN_PREDICTORS | {"penalty": "lasso"},
    **{
        method: BINARY | TEN_PREDICTORS | {"design": method}
        for method in ("632plus", "kfold", "random")
    },
    "clusters": BINARY | TEN_PREDICTORS | {"cluster": "pair"},
    "8 centres": BINARY | TEN_PREDICTORS | {"centre": "ward"},
}
_SLOW = {
    "loo": BINARY | TEN_PREDICTORS | {"design": "loo"},
    "imputation": BINARY | {"predictors": "with_gaps + x1 + x2", "missing": "impute"},
}
_WIDE = {
    "2,000 predictors, screened": BINARY | {"predictors_like": "g*", "screen": 5},
    "2,000 predictors, lasso": SURVIVAL | {"predictors_like": "g*", "penalty": "lasso"},
}
_ASSAY = {"model": "survival.toml", "marker": "x1"} | SURVIVAL
_ADDED = {"predictors": "x2 + x3 + x4", "marker": "x1"}
_PREDICT = {"model": "binary.toml", "column": "p", "output": "p.csv"}
_PUBLISH = {"calculator": {"output": "c.html"}, "nomogram": {"output": "n.pdf"}}
_TRIAL = {"treatment": "arm", "marker": "x1"}
_PLAIN = SweepCase("", "validate", RISK5, (1_000, 10_000, 100_000))
_PLAN = {"prevalence": 0.2, "auc": 0.75, "threshold": 0.3}

CASES = (
    *make_cases("validate", LARGE_SIZES, _VALIDATE),
    *make_cases("validate", MEDIUM_SIZES, _RESAMPLED),
    *(replace(_PLAIN, label=f"From .{e}", extension=e) for e in ("csv", "xlsx", "dta", "sav")),
    *(replace(_PLAIN, label=f"To .{e}", report=f"r.{e}") for e in ("html", "json", "docx", "xlsx")),
    *make_cases("predict", LARGE_SIZES, {"CSV": _PREDICT}, extension="csv"),
    *make_cases("develop", SMALL_SIZES, _DEVELOP),
    *make_cases("develop", (100, 400, 4_000), _SLOW),
    *make_cases("develop", (150, 200, 2_000), _WIDE, gene_count=2_000),
    *make_cases(
        "update", SMALL_SIZES, {k: v | {"model": f"{k}.toml"} for k, v in OUTCOMES.items()}
    ),
    *make_cases("marker added", MEDIUM_SIZES, {k: v | _ADDED for k, v in OUTCOMES.items()}),
    *make_cases(
        "marker assay", MEDIUM_SIZES, {"pairs": _ASSAY | {"new": "new_x1"}, "stress test": _ASSAY}
    ),
    *make_cases("marker treatment", MEDIUM_SIZES, {k: v | _TRIAL for k, v in OUTCOMES.items()}),
    *make_cases(
        "broker seal",
        LARGE_SIZES,
        {"binary": BINARY | {"id": "id", "vault": "vault", "output": "b.parquet"}},
    ),
    *make_cases(
        "broker score", LARGE_SIZES, {"binary": {"id": "id", "vault": "vault", "risk": "risk"}}
    ),
    *make_cases(
        "plan", (0, 0, 0), {"binary": _PLAN, "survival": _PLAN | {"horizon": 5, "censoring": 0.3}}
    ),
    *make_cases(
        "counts", (6, 30, 300), {"to .html": {}}, report="r.html", write_input=write_counts
    ),
    *make_cases("pool", (5, 25, 250), {"to .html": {}}, report="r.html", write_input=write_review),
    *make_cases("publish", (2, 3, 30), _PUBLISH, write_input=write_model),
    *(
        SweepCase(
            f"`report`: centres to .{e}",
            "report",
            {},
            (3, 10, 100),
            report=f"r.{e}",
            write_input=write_results,
        )
        for e in ("html", "docx")
    ),
)
