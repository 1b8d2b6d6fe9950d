"""The expected values are those that files/make.R writes."""

import gzip
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import prognoval as pv
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.sources import open_table
from prognoval.io.text import read_text

FILES = Path(__file__).parent / "files"
BERLIN = ZoneInfo("Europe/Berlin")


def read_column(file, name, **options):
    return open_table(FILES / file, ColumnSelection((name,)), ReadOptions(**options))[name]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("y", [True, False, None, True]),
        ("nodes", [3, None, 0, 12]),
        ("p", [0.2, None, None, 0.029]),
        ("ward", ["Süd", None, "Crèche", "A"]),
        ("arm", ["b", "a", None, "b"]),
        ("entry", [date(2020, 1, 1), date(1959, 12, 31), None, date(2024, 2, 29)]),
        (
            "seen",
            [
                datetime(2020, 1, 1, 0, 30, tzinfo=BERLIN),
                None,
                None,
                datetime(2020, 7, 1, 12, tzinfo=BERLIN),
            ],
        ),
        ("stay", [1.5, None, 0, 10]),
        ("countdown", [4, 3, 2, 1]),
        ("code", ["7", None, "100000", "2"]),
        ("scaled", [0, 0.5, 1, 1.5]),
    ],
)
def test_vectors_keep_their_values(name, expected):
    assert read_column("types.rds", name).cells.to_list() == expected


def test_attributes_reach_the_columns():
    table = open_table(
        FILES / "types.rds",
        ColumnSelection(("arm", "grade", "stay"), includes_all_columns=True),
        ReadOptions(),
    )
    assert (table["arm"].declared_levels, table["arm"].order) == (("b", "unused", "a"), ())
    assert table["grade"].order == table["grade"].declared_levels == ("low", "mid", "high")
    assert table["stay"].time_unit == "weeks"
    assert (table.header[0], table.columns[0].cells.to_list()) == ("", ["P1", "P2", "P3", "P4"])


@pytest.mark.parametrize("name", ["outcome", "visits"])
def test_a_matrix_or_list_column_is_refused_when_used(name):
    with pytest.raises(InputError, match="one plain value"):
        read_text(read_column("types.rds", name))


def test_haven_labels_and_missing_codes():
    drug = read_column("workspace.RData", "drug")
    assert drug.cells.to_list() == [1, 2, 3, None]
    assert drug.value_labels == {1: "None", 2: "Aspirin", 3: "Warfarin"}
    assert read_column("workspace.RData", "pain").cells.to_list() == [1, None, None, 2]


def test_data_table_types():
    assert read_column("workspace.RData", "mrn").cells.to_list() == [2**53 + 1, None, 2, 3]
    assert read_column("workspace.RData", "day").cells[2] == date(2020, 1, 3)


def test_sheet_chooses_among_data_frames():
    with pytest.raises(InputError, match=r'"registry" and "trial" .* --sheet registry'):
        read_column("workspace.RData", "y")
    assert read_column("workspace.RData", "y", sheet="trial").cells.to_list() == [0, 1]
    assert read_column("list.rds", "y", sheet="test").cells.to_list() == [1]
    with pytest.raises(InputError, match='no data frame "threshold"'):
        read_column("workspace.RData", "y", sheet="threshold")
    with pytest.raises(InputError, match="holds no data frame"):
        read_column("matrix.rds", "y")


def test_truncated_and_oversized_files_are_refused(write_file, monkeypatch):
    content = gzip.decompress((FILES / "types.rds").read_bytes())
    assert len(read_column(write_file(content, "a.rds"), "y").cells) == 4
    for length in (20, len(content) // 2, len(content) - 3):
        with pytest.raises(InputError, match="cannot be read as an R file"):
            read_column(write_file(content[:length], "a.rds"), "y")
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        read_column("types.rds", "y")


def test_time_unit_must_match_a_difftime():
    options = {"time": "stay", "event": "y", "score": "scaled", "missing": "drop"}
    with pytest.raises(InputError, match="is in weeks, but --time-unit is years"):
        pv.validate(FILES / "types.rds", time_unit="years", **options)
    result = pv.validate(FILES / "types.rds", time_unit="Week", measures="harrell_c", **options)
    assert result["harrell_c"].estimate == 0  # The earlier of two deaths has the lower score.
