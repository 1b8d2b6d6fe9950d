import gzip
import hashlib
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io import limits

FRAME = pl.DataFrame({"id": ["a", "b", "c"], "Y": [1.0, 0.0, 1.0], "P": [0.2, 0.7, 0.029]})
WRITERS = {
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "parquet": pl.DataFrame.write_parquet,
    "feather": pl.DataFrame.write_ipc,
    "arrows": pl.DataFrame.write_ipc_stream,
    "zip": lambda frame, path: write_zip(path, {"cohort.csv": frame.write_csv()}),
    "xlsx": pl.DataFrame.write_excel,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
    "sas7bdat": pyreadstat.write_sas7bdat,
}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture(params=WRITERS)
def saved_file(request, tmp_path):
    path = tmp_path / f"cohort [1].{request.param}"
    WRITERS[request.param](FRAME, path)
    return path


@pytest.fixture
def labelled(tmp_path):
    def labelled(codes, label_texts, **options):
        path = tmp_path / "cohort.sav"
        frame = pl.DataFrame({"y": codes, "p": codes}, schema={"y": float, "p": float})
        labels = {"y": label_texts, "p": label_texts}
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, **options)
        return path

    return labelled


def test_every_format_gives_the_same_cohort(load_binary_cohort, saved_file):
    cohort = load_binary_cohort(saved_file)
    assert cohort.outcome.status.tolist() == [1, 0, 1]
    assert cohort.predictions[0].values.tolist() == [0.2, 0.7, 0.029]
    assert cohort.source.name == saved_file.name


@pytest.mark.parametrize("damage", ["empty", "halved", "end cut", "noise"])
def test_damaged_files_are_refused(load_binary_cohort, saved_file, damage):
    original_bytes = saved_file.read_bytes()
    damaged = {
        "empty": b"",
        "halved": original_bytes[: len(original_bytes) // 2],
        "end cut": original_bytes[:-45],
        "noise": np.random.default_rng(1).bytes(4000),
    }
    saved_file.write_bytes(damaged[damage])
    with pytest.raises(InputError, match=r"cohort \[1\]"):
        load_binary_cohort(saved_file)


def test_a_file_under_another_extension_is_refused(load_binary_cohort, saved_file):
    for extension in ("csv", *WRITERS):
        is_arrow = {extension, saved_file.suffix[1:]} == {"feather", "arrows"}
        if not (saved_file.name.endswith(extension) or is_arrow):
            with pytest.raises(InputError):
                load_binary_cohort(saved_file.copy(saved_file.with_name(f"other.{extension}")))


@pytest.mark.parametrize("extension", ["parquet", "feather", "dta", "xpt"])
def test_rows_are_limited(load_binary_cohort, tmp_path, monkeypatch, extension):
    WRITERS[extension](FRAME, tmp_path / f"a.{extension}")
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        load_binary_cohort(tmp_path / f"a.{extension}")


def test_paths_are_literal_files_of_a_known_kind(load_binary_cohort, write_file, tmp_path):
    write_file("y,p\n1,0.5\n")
    for path, message in [
        (tmp_path / "*.csv", "no file"),
        (f"file://{tmp_path}/cohort.csv", "no file"),
        (tmp_path, "no Parquet files"),
        (write_file("y", "cohort.numbers"), r"\.xlsx"),
    ]:
        with pytest.raises(InputError, match=message):
            load_binary_cohort(path)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("a.csv", "sheet"),
        ("a.csv", "hidden_rows"),
        ("a.parquet", "encoding"),
        ("a.xlsx", "encoding"),
    ],
)
def test_options_that_do_not_apply_are_refused(load_binary_cohort, write_file, name, option):
    with pytest.raises(InputError, match=f"--{option.replace('_', '-')} does not apply"):
        load_binary_cohort(write_file("y,p\n", name), reading=ReadOptions(**{option: "x"}))


def test_stata_single_precision_keeps_its_decimals(load_binary_cohort, tmp_path):
    pd.DataFrame({"y": [1, 0], "p": np.float32([0.7, 0.2])}).to_stata(tmp_path / "a.dta")
    assert load_binary_cohort(tmp_path / "a.dta").predictions[0].values.tolist() == [0.7, 0.2]


@pytest.mark.parametrize("positive", ["2", "dead"])
def test_a_code_or_its_value_label_may_be_named(load_binary_cohort, labelled, positive):
    cohort = load_binary_cohort(
        labelled([1, 2], {1: "Alive", 2: "Dead"}), "class", positive=positive
    )
    assert (cohort.outcome.status.tolist(), cohort.outcome.description) == ([0, 1], "y = 2 (Dead)")
    assert cohort.predictions[0].classes == ("Alive", "Dead")


@pytest.mark.parametrize("positive", [None, "yes", True])
def test_yes_and_no_labels_decide_whatever_their_codes(load_binary_cohort, labelled, positive):
    for label_texts, status in [({1: "Yes", 2: "No"}, [1, 0]), ({1: "No", 2: "Yes"}, [0, 1])]:
        cohort = load_binary_cohort(labelled([1, 2], label_texts), "score", positive=positive)
        assert cohort.outcome.status.tolist() == status


def test_labels_that_contradict_their_codes_are_refused(load_binary_cohort, labelled):
    with pytest.raises(InputError, match="unclear which is the event"):
        load_binary_cohort(labelled([0, 1], {0: "Yes", 1: "No"}))
    with pytest.raises(InputError, match="a code or a value label"):
        load_binary_cohort(labelled([1, 2], {1: "0", 2: "1"}), "score", positive="1")


def test_declared_missing_codes_are_missing(load_binary_cohort, labelled):
    path = labelled([0, 1, 9], {9: "Unknown"}, missing_ranges={"y": [9], "p": [9]})
    assert load_binary_cohort(path, reading=ReadOptions(missing="drop")).source.missing == {
        "y": 1,
        "p": 1,
    }


def test_a_zip_is_read_without_its_metadata_and_hashed_as_stored(load_binary_cohort, tmp_path):
    members = {
        "export/": "",
        "__MACOSX/export/._cohort.csv": "\0",
        "export/README.txt": "y and p",
        "export/protocol.pdf": "%PDF",
        "../../export/cohort.csv": FRAME.write_csv(),
    }
    path = write_zip(tmp_path / "export.zip", members)
    cohort = load_binary_cohort(path)
    assert cohort.predictions[0].values.tolist() == [0.2, 0.7, 0.029]
    assert cohort.source.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.csv": "y,p\n1,0.5", "b.csv": "y,p\n1,0.5"}, 'several tables: "a.csv" and "b.csv"'),
        ({"a.pdf": "%PDF", "inner.zip": "PK"}, "holds no table"),
        ({"a.csv": "y,p\n" + "1,0.5\n" * 1000}, "the limit"),
    ],
)
def test_a_zip_must_hold_one_table_within_the_limit(
    load_binary_cohort, tmp_path, monkeypatch, members, message
):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        load_binary_cohort(write_zip(tmp_path / "a.zip", members))
