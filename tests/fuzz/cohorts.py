"""Small tables with defects, each determined by a specification that JSON can hold."""

from datetime import date, timedelta

import numpy as np
import polars as pl

# Each maps a numeric column and the outcome to a defective column.
NUMERIC_DEFECTS = {
    "tiny": lambda x, y: x * 1e-300,
    "denormal": lambda x, y: x * 1e-320,
    "small": lambda x, y: x * 1e-12,
    "large": lambda x, y: x * 1e12,
    "huge": lambda x, y: x * 1e160,
    "near_overflow": lambda x, y: x / max(np.nanmax(np.abs(x), initial=0), 1) * 1.7e308,
    "negated": lambda x, y: -x,
    "offset": lambda x, y: x + 1e9,
    "rounded": lambda x, y: x.round(),
    "coarse": lambda x, y: x.round(1),
    "nearly_constant": lambda x, y: x[0] + x * 1e-15,
    "near_one": lambda x, y: 1 - x * 1e-15,
    "outlier": lambda x, y: np.r_[x[0] * 1e9, x[1:]],
    "one_tiny": lambda x, y: np.r_[1e-300, x[1:]],
    "one_zero": lambda x, y: np.r_[0, x[1:]],
    "one_infinite": lambda x, y: np.r_[np.inf, x[1:]],
    "mostly_zero": lambda x, y: np.where(np.arange(x.size) % 9 == 0, x, 0),
    "zero_for_events": lambda x, y: x * (1 - y),
    "equals_outcome": lambda x, y: y.astype(float),
    "separates": lambda x, y: 0.2 + 0.6 * y + x / 1e4,
    "separates_inversely": lambda x, y: 0.8 - 0.6 * y + x / 1e4,
}
# Each maps a column of any type, the row index and the outcome to a defective column.
GENERAL_DEFECTS = {
    "constant": lambda x, index, y: x.gather(index * 0),
    "all_but_one_constant": lambda x, index, y: x.gather(np.where(index == index[-1], index, 0)),
    "two_values": lambda x, index, y: x.gather(index % 2),
    "constant_by_outcome": lambda x, index, y: x.gather(np.minimum(y, index[-1])),
    "sorted": lambda x, index, y: x.sort(),
    "one_missing": lambda x, index, y: x.clone().scatter(0, None),
    "some_missing": lambda x, index, y: x.clone().scatter(index[::4], None),
    "mostly_missing": lambda x, index, y: x.clone().scatter(index[2:], None),
    "all_missing": lambda x, index, y: x.clear(len(x)),
    "text": lambda x, index, y: x.cast(pl.String),
    "one_word": lambda x, index, y: x.cast(pl.String).scatter(0, "<5 é$\\"),
    "distinct_labels": lambda x, index, y: pl.Series([f"L{i}" for i in index]),
}


def build_table(kind, size, seed, event_rate, defects):
    """Return a table of `kind`, with each (column, defect name) of `defects` applied in order."""
    table = _BUILDERS[kind](size, np.random.default_rng(seed), event_rate)
    index = np.arange(table.height)
    outcome = table["y"].to_numpy() if "y" in table else index % 2
    for name, defect in defects:
        column = table[name]
        if defect in GENERAL_DEFECTS:
            column = GENERAL_DEFECTS[defect](column, index, outcome)
        elif column.dtype.is_numeric():
            with np.errstate(all="ignore"):
                values = NUMERIC_DEFECTS[defect](column.cast(pl.Float64).to_numpy(), outcome)
            column = pl.Series(values, nan_to_null=True)
        table = table.with_columns(column.alias(name))
    return table


def _build_patients(size, random, event_rate):
    age, crp = random.normal(60, 10, size).round(1), random.lognormal(1, 0.7, size)
    index = (age - 60) / 12 + np.log(crp) / 2 - 0.5
    risk = 1 / (1 + np.exp(-index - np.log(event_rate / (1 - event_rate))))
    onset, censoring = random.exponential(-3 / np.log1p(-risk)), random.uniform(0.5, 12, size)
    time, event = np.minimum(onset, censoring).round(2) + 0.01, (onset <= censoring).astype(int)
    entry = [date(2005, 1, 1) + timedelta(int(day)) for day in random.integers(0, 1400, size)]
    return pl.DataFrame(
        {
            "id": np.arange(size) + 1001,
            "y": (onset <= 3).astype(int),
            "time": time,
            "event": event,
            "status": event * random.choice([1, 1, 2], size),
            "risk": risk,
            "risk2": random.uniform(0.02, 0.9, size).round(2),
            "score": (2 * index).round(),
            "band": np.array(["low", "medium", "high"])[np.digitize(index, [-0.4, 0.4])],
            "age": age,
            "crp": crp,
            "crp_new": 1.2 * crp * random.lognormal(0, 0.1, size),
            "sex": random.choice(["F", "M"], size),
            "grade": random.integers(1, 4, size),
            "arm": random.integers(0, 2, size),
            "ward": random.choice(list("ABCD"), size, p=[0.45, 0.3, 0.2, 0.05]),
            "weight": random.uniform(0.5, 3, size),
            "joined": (time * random.random(size) * (random.random(size) < 0.3)).round(2) * 0.9,
            "year": [day.year for day in entry],
            "entry": entry,
            "exit": [day + timedelta(int(t * 365)) for day, t in zip(entry, time, strict=True)],
        }
    )


def _build_visits(size, random, event_rate):
    first = _build_patients(size, random, event_rate).with_columns(visit=0.0)
    later = first.with_columns(visit=0.4, crp=pl.col("crp") * random.lognormal(0, 0.3, size))
    return pl.concat([first, later.filter(pl.col("time") > 0.4)])


def _build_imputed_sets(size, random, event_rate):
    first = _build_patients(size, random, event_rate).with_columns(imputed_set=1)
    return pl.concat([first, first.with_columns(imputed_set=2, risk=pl.col("risk") ** 1.1)])


def _build_counts(size, random, event_rate):
    group_count = min(size, 2 + size % 3)
    rank = np.tile(np.arange(1, group_count + 1), 2)
    predicted = event_rate * rank / group_count
    patients = random.integers(1, size + 1, rank.size)
    return pl.DataFrame(
        {
            "cohort": np.repeat(["first", "second"], group_count),
            "group": [f"G{index}" for index in rank],
            "rank": rank,
            "events": random.binomial(patients, predicted),
            "patients": patients,
            "predicted": predicted,
        }
    )


def _build_studies(size, random, event_rate):
    patients = random.integers(20, 500, 1 + size % 13)
    return pl.DataFrame(
        {
            "study": [f"S{i}" for i in range(patients.size)],
            "auc": random.uniform(0.55, 0.9, patients.size),
            "auc_se": 0.5 / np.sqrt(patients),
            "patients": patients,
            "events": random.binomial(patients, event_rate),
            "expected": patients * event_rate,
            "year": random.integers(2000, 2020, patients.size),
            "region": random.choice(["north", "south"], patients.size),
        }
    )


_BUILDERS = {
    "patients": _build_patients,
    "visits": _build_visits,
    "imputed_sets": _build_imputed_sets,
    "counts": _build_counts,
    "studies": _build_studies,
}
COLUMNS = {kind: build_table(kind, 5, 0, 0.5, ()).columns for kind in _BUILDERS}
