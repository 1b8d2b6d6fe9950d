import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError

Y, P = [1, 0, 1], [0.2, 0.7, 0.029]
OUTCOMES = [
    Y,
    (True, False, True),
    [np.int64(1), 0.0, "yes"],
    np.array(Y, np.uint8),
    np.array(Y, ">f8"),
    np.array(Y, bool),
    np.array(["Yes", "no", "YES"]),
    np.array([b"1", b"0", b"1"]),
    pd.Series(Y, dtype="Int8"),
    pd.Series(Y, dtype="boolean"),
    pd.Series(Y, dtype=object),
    pd.Series(["yes", "no", "yes"]),
    pd.Categorical(["yes", "no", "yes"], categories=["unused", "yes", "no"]),
    pd.Series(Y, dtype="category"),
    pl.Series(["true", "false", "true"], dtype=pl.Categorical),
    pl.Series(["1", "0", "1"], dtype=pl.Enum(["1", "0"])),
]
RISKS = [
    np.array(P, np.float32),
    np.array(P, np.float16),
    np.array([P, P]).T.copy()[:, 0],
    [Decimal(str(p)) for p in P],
    pd.Series(P, dtype="Float32"),
    pd.Series(P, dtype="category"),
    pd.Series(["20%", "70%", "2.9%"], dtype="string"),
    pl.Series([Decimal(str(p)) for p in P]),
    pl.concat([pl.Series(P[:1]), pl.Series(P[1:])]),
]
SOURCES = [
    *({"y": y, "p": P} for y in OUTCOMES),
    *({"y": Y, "p": p} for p in RISKS),
    pd.DataFrame({"Y ": Y, "p": P, 3: [{}, {}, {}], "time": -1}, index=[9, 9, 2]),
    pl.DataFrame({"y": Y, "p": P, "N": [[1], [2], [3]]}),
    pl.LazyFrame({"y": Y, "p": P, "^.*$": Y}),
]


@pytest.mark.parametrize("data", SOURCES)
def test_every_container_gives_the_same_arrays(load_binary_cohort, data):
    cohort = load_binary_cohort(data)
    status, risks = cohort.outcome.status, cohort.predictions[0].values
    assert (status.tolist(), risks.tolist()) == (Y, P)
    assert (status.dtype, risks.dtype) == (np.int8, np.float64)
    assert status.flags.c_contiguous
    assert risks.flags.c_contiguous
    assert (cohort.source.name, cohort.source.sha256) == ("data frame", None)


@pytest.mark.parametrize("column", ["y", "p"])
@pytest.mark.parametrize(
    "incomplete",
    [
        [1, None, 0],
        [True, None, False],
        [1, pd.NA, 0],
        np.array([1, np.nan, 0]),
        np.ma.array([1, 1, 0], mask=[False, True, False]),
        pd.array([1, None, 0], dtype="Int64"),
        pd.array([True, None, False], dtype="boolean"),
        pd.Series(["1", None, "0"]),
        pd.Categorical([1, None, 0]),
        pl.Series([1, None, 0]),
    ],
)
def test_every_kind_of_missing_value_is_seen(load_binary_cohort, column, incomplete):
    with pytest.raises(InputError, match=rf'"{column}" has 1 missing value, at row 2 \(position 1'):
        load_binary_cohort({"y": Y, "p": P} | {column: incomplete})


def test_the_callers_arrays_are_shared_but_never_changed(load_binary_cohort):
    y, p = np.array([2, 1, 2], np.int8), np.array(P)
    assert np.shares_memory(
        load_binary_cohort({"y": y, "p": p}, positive=2).predictions[0].values, p
    )
    load_binary_cohort({"y": y, "p": p}, "score", positive=2, lower_is_riskier=True)
    assert (y.tolist(), p.tolist(), p.flags.writeable) == ([2, 1, 2], P, True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": pd.Series(Y, list("abc")), "p": pd.Series(P, list("cab"))}, "different indexes"),
        ({"y": Y, "p": P[:2]}, '"p" has 2 values but "y" has 3'),
        ({"y": Y, "p": np.ones((3, 2))}, r"shape \(3, 2\)"),
        ({"y": Y, "p": 0.5}, "one-dimensional"),
        ({"y": Y, "p": set(P)}, "one-dimensional"),
        ({"y": Y, "p": pl.Series([[1], [2], [3]])}, "List"),
        ({"y": [], "p": []}, "no rows"),
        (pd.DataFrame([[1, 0.1, 0.2]], columns=["y", "p", "p"]), "More than one column"),
        (pl.LazyFrame({"y": Y}).with_columns(p=pl.col("absent")), "cannot be read"),
        ([Y, P], "not list"),
    ],
)
def test_invalid_frames_are_rejected(load_binary_cohort, data, message):
    with pytest.raises(InputError, match=message):
        load_binary_cohort(data)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([date(2020, 1, 1)], "date"),
        (pl.Series([date(2020, 1, 1)]), "dates"),
        (pd.to_datetime(["2020-01-01"]), "dates"),
        (pd.to_datetime(["2020-01-01"], utc=True), "date"),
        (np.array(["2020-01-01"], "M8[D]"), "dates"),
        (pd.Series([timedelta(days=3)]), "durations"),
        (["5%"], "percentage"),
    ],
)
def test_a_time_column_of_another_type_is_rejected(load_survival_cohort, times, message):
    with pytest.raises(InputError, match=message):
        load_survival_cohort({"t": times, "e": [1]})


@pytest.mark.parametrize("option", ["sheet", "encoding"])
def test_file_options_are_refused(load_binary_cohort, option):
    with pytest.raises(InputError, match=f"--{option} does not apply to a data frame"):
        load_binary_cohort({"y": Y, "p": P}, reading=ReadOptions(**{option: "x"}))


def test_importing_loads_no_table_library():
    heavy_modules = "{'polars', 'pandas', 'fastexcel', 'pyreadstat', 'chardet', 'pyarrow', 'rdata'}"
    imports = "import sys, prognoval.cohort.outcome_columns, prognoval.cohort.counts"
    code = f"{imports}; print({heavy_modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
