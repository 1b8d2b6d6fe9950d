import hashlib
import uuid
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import prognoval as pv
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.sources import open_table

IDS = [uuid.UUID(int=number) for number in (1, 2**127, 3)]
OPTIONS = {"outcome": "y", "risk": "p", "measures": "auc"}


def read_columns(data, *names):
    return open_table(data, ColumnSelection(names), ReadOptions())


@pytest.fixture(params=["memory", "stream", "parquet", "feather", "directory"])
def store(request, tmp_path):
    def store(table):
        if request.param in ("memory", "stream"):
            return table if request.param == "memory" else table.to_reader(1)
        path = tmp_path / ("a.feather" if request.param == "feather" else "a.parquet")
        if request.param == "feather":
            pyarrow.feather.write_feather(table, path)
        else:
            pq.write_table(table, path, row_group_size=2)
        return tmp_path if request.param == "directory" else path

    return store


@pytest.fixture
def cohort():
    rng = np.random.default_rng(1)
    risk = rng.uniform(0.05, 0.95, 120)
    y = (rng.uniform(size=120) < risk).astype(int)
    return pa.table({"y": y, "p": risk, "site": np.repeat(["007", "7", "a/b"], 40)})


def test_categoricals_keep_their_levels(store):
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["mid", None, "low"], ["low", "mid", "high"], ordered=True),
            "arm": pd.Categorical(["a", "b", "a"], ["b", "a"]),
            "stage": pd.Categorical([3, 1, 2]),
        }
    )
    table = read_columns(store(pa.Table.from_pandas(frame)), *frame)
    assert table["grade"].cells.to_list() == ["mid", None, "low"]
    assert table["grade"].order == ("low", "mid", "high")
    assert (table["arm"].declared_levels, table["arm"].order) == (("b", "a"), ())
    assert table["stage"].declared_levels == ("1", "2", "3")


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc"])
def test_a_polars_enum_is_ordered_and_a_categorical_declares_nothing(tmp_path, writer):
    schema = {"grade": pl.Enum(["low", "high"]), "arm": pl.Categorical}
    path = tmp_path / ("a.arrow" if writer == "write_ipc" else "a.parquet")
    getattr(pl.DataFrame({"grade": ["high", "low"], "arm": ["b", "a"]}, schema), writer)(path)
    table = read_columns(path, "grade", "arm")
    assert (table["grade"].order, table["arm"].declared_levels) == (("low", "high"), ())


@pytest.mark.parametrize("dtype", [pa.uuid(), pa.binary(16)])
def test_uuids_become_text(store, dtype):
    data = store(pa.table({"id": pa.array([value.bytes for value in IDS], dtype)}))
    assert read_columns(data, "id")["id"].cells.to_list() == list(map(str, IDS))


@pytest.mark.parametrize(
    ("zone", "expected"),
    [("+05:30", "2020-01-01T01:30:00+05:30"), ("-03:30", "2019-12-31T16:30:00-03:30")],
)
def test_a_fractional_offset_keeps_its_clock_and_zone(store, zone, expected):
    timestamps = pa.array([datetime(2019, 12, 31, 20, tzinfo=UTC), None], pa.timestamp("us", zone))
    table = pa.table({"seen": timestamps, "y": [0, 1]})
    assert read_columns(store(table), "seen")["seen"].cells.to_list() == [expected, None]
    assert read_columns(store(table), "y")["y"].cells.to_list() == [0, 1]


def test_commands_consume_a_stream_once(cohort):
    frame = pl.DataFrame(cohort)
    expected = pv.validate(frame, **OPTIONS)["auc"].estimate
    stream = cohort.to_reader(7)
    assert pv.validate(stream, **OPTIONS)["auc"].estimate == expected
    assert pv.validate(cohort.to_batches()[0], **OPTIONS)["auc"].estimate == expected
    with pytest.raises(InputError, match="only once"):
        pv.validate(stream, **OPTIONS)
    model = pv.develop(cohort.to_reader(), outcome="y", predictors="p", bootstrap=20, jobs=1).model
    predicted = pv.predict(cohort.to_reader(), model=model)
    assert predicted["risk"].to_pylist() == pv.predict(frame, model=model)["risk"].to_list()


def test_a_partitioned_directory_is_one_table(cohort, tmp_path):
    directory = tmp_path / "year=1" / "cohort"
    pq.write_to_dataset(cohort, directory, ["site"], basename_template="part-{i}.parquet")
    table = open_table(
        directory, ColumnSelection(("site", "p"), includes_all_columns=True), ReadOptions()
    )
    assert table.header == ("y", "p", "site")
    assert table["site"].cells.to_list() == cohort["site"].to_pylist()
    assert table["p"].cells.to_list() == cohort["p"].to_pylist()


def test_a_directory_is_ordered_and_hashed_by_its_data_files(cohort, tmp_path):
    manifest = ""
    for number, part in ((2, cohort[:50]), (10, cohort[50:])):
        pq.write_table(part, path := tmp_path / f"part-{number}.parquet")
        manifest += f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
    (tmp_path / "_temporary").mkdir()
    for name in ("_SUCCESS", ".part-2.parquet.crc", "README.md", "_temporary/part-0.parquet"):
        (tmp_path / name).write_text("x")
    assert read_columns(tmp_path, "p")["p"].cells.to_list() == cohort["p"].to_pylist()
    (record,) = pv.validate(f"{tmp_path}/", **OPTIONS).study.provenance.inputs
    assert record.name == tmp_path.name
    assert record.sha256 == hashlib.sha256(manifest.encode()).hexdigest()


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("b.parquet", {"y": [1], "q": [0.5]}, "not parts of one table"),
        ("b.parquet", {"y": [1], "p": [datetime(2020, 1, 1)]}, '"p" has different types'),
        ("b.parquet", None, r"b\.parquet in .* cannot be read"),
        ("_delta_log", None, "Delta Lake"),
    ],
)
def test_a_directory_that_is_not_one_table_is_refused(tmp_path, name, columns, message):
    pq.write_table(pa.table({"y": [0], "p": [0.5]}), tmp_path / "a.parquet")
    if columns:
        pq.write_table(pa.table(columns), tmp_path / name)
    else:
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=message):
        read_columns(tmp_path, "y", "p")


def test_the_current_directory_is_recorded_by_name(cohort, tmp_path, monkeypatch):
    pq.write_table(cohort, tmp_path / "a.parquet")
    monkeypatch.chdir(tmp_path)
    provenance = pv.validate(".", **OPTIONS).study.provenance
    assert provenance.inputs[0].name == tmp_path.name
    assert provenance.command.startswith(f"prognoval validate {tmp_path.name} ")
