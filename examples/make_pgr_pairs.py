"""Writes pgr_pairs.csv: the bundled GBSG cohort, with a simulated second assay of PGR."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

cohort = pl.read_csv((files("prognoval") / "datasets" / "gbsg.csv").read_bytes())
noise = np.random.default_rng(1).normal(size=(2, cohort.height))
new = 25 + 1.6 * cohort["pgr"].to_numpy() * np.exp(0.08 * noise[0]) + 2 * noise[1]
cohort.select("size", "grade", "nodes", "pgr", "time", "event").insert_column(
    4, pl.Series("pgr_new", new.round(1))
).write_csv(Path(__file__).with_name("pgr_pairs.csv"), float_precision=4)
