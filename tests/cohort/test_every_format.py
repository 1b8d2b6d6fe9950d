"""One cohort, in every format and spelling, gives one result from each command."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import rdata

import prognoval as pv

ROW_COUNT = 150
STAGES = ["I", "II", "III"]
FOLLOW_UP = {"entry": "admitted", "exit": "last_seen", "event": "died", "horizon": 2}
SELECTION = {"where": "admitted >= 2012-03-01", "na": "nodes=999", "missing": "drop"}


def simulate_cohort(seed):
    rng = np.random.default_rng(seed)
    age, stage = rng.normal(60, 10, ROW_COUNT).round(1), rng.integers(0, 3, ROW_COUNT)
    hazard = np.exp(0.04 * (age - 60) + 0.4 * stage) / 2000
    days = np.ceil(rng.exponential(1 / hazard))
    censoring = rng.integers(200, 2000, ROW_COUNT)
    admitted = np.datetime64("2012-01-01") + rng.integers(0, 1000, ROW_COUNT)
    return pl.DataFrame(
        {
            "age": age,
            "nodes": np.where(np.arange(ROW_COUNT) % 25 == 0, 999, rng.poisson(3, ROW_COUNT)),
            "stage": np.array(STAGES)[stage],
            "smoker": rng.integers(0, 2, ROW_COUNT),
            "admitted": admitted,
            "last_seen": admitted + np.minimum(days, censoring).astype(int),
            "died": (days <= censoring).astype(int),
            "risk": (1 - np.exp(-730 * hazard)).round(3),
        }
    )


def respell_cells(frame, rng, decimal_mark):
    """Return the cohort as text, with a random spelling for each column."""

    def choose(*options):
        return options[rng.integers(len(options))]

    def spell_boolean(name):
        no, yes = choose(("0", "1"), ("No", "Yes"), ("FALSE", "TRUE"), ("nein", "ja"))
        return pl.col(name).replace_strict({0: no, 1: yes})

    date_format = choose("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y")
    percent = (pl.col("risk") * 100).round(1).cast(pl.String) + "%"
    is_odd = pl.int_range(pl.len()) % 2 == 1
    text = frame.with_columns(
        pl.col("admitted", "last_seen").dt.strftime(date_format),
        spell_boolean("smoker"),
        spell_boolean("died"),
        nodes=choose(pl.col("nodes"), pl.col("nodes").cast(pl.Float64)),
        stage=pl.when(is_odd)
        .then("stage")
        .otherwise(choose("stage", pl.col("stage").str.to_lowercase() + " ")),
        risk=choose(pl.col("risk"), percent),
    ).cast(pl.String)
    text = text.with_columns(
        pl.col("age", "nodes", "risk").str.replace(".", decimal_mark, literal=True)
    )
    return text.rename(choose(str.upper, str.title, lambda name: name.replace("_", " ")))


def write_text(frame, directory, rng):
    separator, decimal_mark = [(",", "."), (";", ","), ("\t", "."), ("|", ".")][rng.integers(4)]
    text = respell_cells(frame, rng, decimal_mark).write_csv(
        separator=separator, line_terminator=rng.choice(["\n", "\r\n"])
    )
    content = (rng.choice(["", "Cohort export\n\n"]) + text).encode(
        rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    )
    path = directory / rng.choice(["a.csv", "a.txt", "a.csv.gz", "a.zip"])
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("cohort.csv", content)
    else:
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def to_pandas(frame):
    dates = {name: frame[name].to_numpy().astype("M8[ns]") for name in ("admitted", "last_seen")}
    return pd.DataFrame(frame.to_dict(as_series=False) | dates)


def make_labelled_writer(write, suffix):
    def write_file(frame, directory, rng):
        coded = frame.with_columns(pl.col("stage").replace_strict(STAGES, [1, 2, 3]))
        labels = {"stage": dict(enumerate(STAGES, 1)), "died": {0: "No", 1: "Yes"}}
        write(to_pandas(coded), directory / f"a{suffix}", variable_value_labels=labels)
        return directory / f"a{suffix}"

    return write_file


def make_writer(suffix, write):
    def write_file(frame, directory, rng):
        write(frame, directory / f"a{suffix}")
        return directory / f"a{suffix}"

    return write_file


def to_r_frame(frame):
    table = pd.DataFrame(frame.cast({pl.Date: pl.String}).to_dict(as_series=False))
    table["stage"] = pd.Categorical(table["stage"], pd.Index(STAGES, dtype=object))
    table.columns = table.columns.astype(object)
    return table.astype({"admitted": object, "last_seen": object})


SOURCES = {
    **{f"text {index}": write_text for index in range(8)},
    "xlsx": make_writer(".xlsx", pl.DataFrame.write_excel),
    "parquet": make_writer(".parquet", pl.DataFrame.write_parquet),
    "partitions": make_writer(
        "", lambda frame, path: frame.write_parquet(path, partition_by="stage")
    ),
    "feather": make_writer(".feather", pl.DataFrame.write_ipc),
    "rds": make_writer(".rds", lambda frame, path: rdata.write_rds(path, to_r_frame(frame))),
    "rdata": make_writer(
        ".RData", lambda frame, path: rdata.write_rda(path, {"d": to_r_frame(frame)})
    ),
    "xpt": make_writer(".xpt", lambda frame, path: pyreadstat.write_xport(to_pandas(frame), path)),
    "sav": make_labelled_writer(pyreadstat.write_sav, ".sav"),
    "dta": make_labelled_writer(pyreadstat.write_dta, ".dta"),
    "pandas": lambda frame, *_: to_pandas(frame).astype({"stage": "category", "died": bool}),
    "arrow": lambda frame, *_: pa.table(frame),
    "lazy": lambda frame, *_: frame.lazy(),
    "dict": lambda frame, *_: frame.to_dict(as_series=False),
}


def run_commands(data, model=None):
    validated = pv.validate(data, risk="risk", score="nodes", **FOLLOW_UP, **SELECTION)
    developed = pv.develop(
        data,
        predictors="age + nodes + stage + smoker + admitted",
        design="bootstrap",
        replicates=20,
        measures="auc",
        **FOLLOW_UP,
        **SELECTION,
    )
    with pytest.warns(pv.InputWarning):
        predicted = pv.predict(
            data,
            model=model or developed.model,
            column="p",
            horizon=2,
            time_unit="years",
            na="nodes=999",
            missing="drop",
        )
    risks = (predicted.collect() if isinstance(predicted, pl.LazyFrame) else predicted)["p"]
    numbers = {
        "validate": validated.measures.select("estimate", "lower", "upper").to_numpy(),
        "develop": developed.measures.filter(stage="apparent")["estimate"].to_numpy(),
        "predict": np.sort(np.asarray(risks, float)),
    }
    return numbers, developed.model


@pytest.mark.filterwarnings("ignore::prognoval.InputWarning")
@pytest.mark.parametrize(("seed", "source"), [*enumerate(SOURCES)])
def test_every_source_gives_the_result_of_the_typed_frame(tmp_path, seed, source):
    frame = simulate_cohort(seed)
    expected, model = run_commands(frame)
    actual, _ = run_commands(SOURCES[source](frame, tmp_path, np.random.default_rng(seed)), model)
    for command, numbers in expected.items():
        np.testing.assert_allclose(actual[command], numbers, rtol=1e-7, atol=1e-10, err_msg=command)
