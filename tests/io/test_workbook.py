from datetime import datetime
from pathlib import Path
from zipfile import ZipFile

import pytest
import xlsxwriter

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers.workbooks import xlsx
from prognoval.io.sources import open_table

TABLE = [["y", "p"], [1, 0.25], [0, 0.5]]


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(origin=(0, 0), **sheets):
        path = tmp_path / "cohort.xlsx"
        with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for r, row in enumerate(rows, origin[0]):
                    for c, cell in enumerate(row, origin[1]):
                        if str(cell).startswith("#"):
                            sheet.write_formula(r, c, "=1/0", None, cell)
                        else:
                            sheet.write(r, c, cell)
        return path

    return write_workbook


def test_an_untidy_sheet_is_read_to_the_last_digit(load_binary_cohort, write_workbook):
    rows = [["Title"], [], ["Y ", "P"], [True, 0.1234567890123456], [], ["no", 1e-12], [1, "0.5"]]
    cohort = load_binary_cohort(
        write_workbook(origin=(2, 27), Notes=[["about"]], Empty=[], Data=rows)
    )
    assert cohort.outcome.status.tolist() == [1, 0, 1]
    assert cohort.predictions[0].values.tolist() == [0.1234567890123456, 1e-12, 0.5]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("<5", "not a number"),
        ("#DIV/0!", "spreadsheet error"),
        (datetime(2020, 1, 1), "date"),
        (True, "not a number"),
    ],
)
def test_an_invalid_cell_in_a_late_row_is_located(
    load_binary_cohort, write_workbook, monkeypatch, cell, message
):
    monkeypatch.setattr(xlsx, "_BLOCK_BYTES", 1000)
    path = write_workbook(origin=(1, 1), Data=[["y", "p"], *[[1, 0.5]] * 1398, [0, cell]])
    with pytest.raises(InputError, match=rf"row 1401 \(cell C1401\), .*{message}"):
        load_binary_cohort(path, reading=ReadOptions(missing="drop"))


def test_not_available_is_missing_and_other_columns_may_hold_errors(
    load_binary_cohort, write_workbook
):
    path = write_workbook(
        Data=[["y", "p", "x"], [1, 0.5, "#REF!"], [0, "#N/A"], [None, None, "#REF!"]]
    )
    source = load_binary_cohort(path, reading=ReadOptions(missing="drop")).source
    assert (source.rows, source.missing) == (3, {"y": 1, "p": 2})


def test_sheets(load_binary_cohort, write_workbook):
    path = write_workbook(Old=TABLE, New=[["y", "p"], [1, 0.75]], Notes=[["y", "q"]])
    assert load_binary_cohort(path, reading=ReadOptions(sheet="new")).predictions[
        0
    ].values.tolist() == [0.75]
    with pytest.raises(InputError, match=r'"Old" and "New" .* --sheet Old'):
        load_binary_cohort(path)
    with pytest.raises(InputError, match='Did you mean "New"'):
        load_binary_cohort(path, reading=ReadOptions(sheet="Neww"))
    with pytest.raises(InputError, match='no column "p" in sheet "Notes"'):
        load_binary_cohort(path, reading=ReadOptions(sheet="Notes"))


def test_a_stray_far_cell_is_refused_before_the_sheet_is_allocated(load_binary_cohort, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["y", "p"])
        sheet.write("DZ1048576", 1)
    with pytest.raises(InputError, match="row 1048576 and column DZ"):
        load_binary_cohort(tmp_path / "far.xlsx")


def test_unpacked_size_is_limited(load_binary_cohort, write_workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="the limit"):
        load_binary_cohort(write_workbook(Data=TABLE))


def read_cells(path, *names, **options):
    table = open_table(path, ColumnSelection(names), ReadOptions(**options))
    return [table[name].cells.to_list() for name in names]


@pytest.mark.parametrize("extension", ["xls", "ods"])
def test_other_formats_report_what_xlsx_does(extension):
    """The expected values are those that files/make_workbooks.py writes."""
    path = Path(__file__).parent / "files" / f"untidy.{extension}"
    ids, y, p, entry, ratio = read_cells(path, "id", "y", "p", "entry", "ratio", hidden_rows="keep")
    assert (ids, y) == (["7", "7", "8", "9"], ["true", "false", "true", "false"])
    assert list(map(float, p)) == [0.1234567890123456, 1e-12, 0.5, 0.25]
    assert (entry[0][:10], ratio[1]) == ("2020-01-31", "#DIV/0!")
    assert read_cells(path, "id", hidden_rows="drop") == [["7", "7", "9"]]
    with pytest.raises(InputError, match="1 hidden or filtered row, first at row 6"):
        read_cells(path, "id")


@pytest.fixture
def write_formatted_workbook(tmp_path):
    def write_formatted_workbook(rows, merged=(), hidden=()):
        with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            for cell_range in merged:
                sheet.merge_range(cell_range, "")
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
            for index in hidden:
                sheet.set_row(index, options={"hidden": True})
        return path

    return write_formatted_workbook


def test_hidden_rows_need_a_decision(write_formatted_workbook):
    path = write_formatted_workbook([["Title"], *TABLE, [], [1, 0.75]], hidden=[0, 2, 4, 9])
    with pytest.raises(InputError, match=r"1 hidden .* row 3. .*keep to use all 3 rows"):
        read_cells(path, "p")
    assert read_cells(path, "p", hidden_rows="keep") == [["0.25", "0.5", "0.75"]]
    table = open_table(path, ColumnSelection(("p",)), ReadOptions(hidden_rows="drop"))
    assert table["p"].cells.to_list() == ["0.5", "0.75"]
    assert (table.dropped_hidden_row_count, table["p"].format_location(1)) == (1, "row 6 (cell B6)")
    assert read_cells(write_formatted_workbook([["Title"], *TABLE], hidden=[0, 7]), "p") == [
        ["0.25", "0.5"]
    ]


def test_a_merged_value_fills_its_range(write_formatted_workbook, monkeypatch):
    monkeypatch.setattr(xlsx, "_BLOCK_BYTES", 100)
    rows = [["id", "a", "b"], [1 / 3, 1, 2], [None, 3], [None], [9, 4, 5]]
    path = write_formatted_workbook(rows, merged=["A2:A4", "B3:C3"], hidden=[1])
    ids, b = read_cells(path, "id", "b", hidden_rows="drop")
    assert (list(map(float, ids)), b) == ([1 / 3, 9], ["3", "5"])


def test_a_header_of_two_rows(write_formatted_workbook):
    rows = [["id", "Outcome"], [None, "time", "event"], [1, 2.5, 0]]
    path = write_formatted_workbook(rows, merged=["A1:A2", "B1:C1"])
    assert read_cells(path, "id", "event") == [["1"], ["0"]]
    assert read_cells(path, "id") == [["1"]]


def test_a_patient_merged_over_two_rows_is_not_counted_twice(write_formatted_workbook):
    rows = [["y", "p", "drug"], [1, 0.5, "a"], [None, None, "b"], [0, 0.2, "c"]]
    with pytest.raises(InputError, match=r"row 3 .* counted twice"):
        read_cells(write_formatted_workbook(rows, merged=["A2:A3", "B2:B3"]), "y", "p")


@pytest.mark.parametrize("directory", ["", "book/"])
def test_the_workbook_part_may_be_in_any_directory(write_workbook, tmp_path, directory):
    path = tmp_path / "moved.xlsx"
    with ZipFile(write_workbook(Data=TABLE)) as source, ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name).replace(b"xl/", directory.encode())
            target.writestr(name.replace("xl/", directory), content)
    assert read_cells(path, "y", "p") == [["1", "0"], ["0.25", "0.5"]]
