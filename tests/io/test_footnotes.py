import csv
import io

import pytest
import xlsxwriter

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.sources import open_table
from prognoval.reporting.sections.cohort_notices import build_notice_findings

FIRST_COLUMNS = {
    "numbers": ["101", "102", "103"],
    "ids": ["PAT101", "PAT102", "XYZ103"],
    "names": ["Ann Lee", "St Mary Hospital", "Bo"],
}
NOTES = [
    ["Source: the regional registry, 2019 to 2024"],
    ["* p is the predicted risk", "† y is death within 30 days"],
    ["(3 rows affected)"],
    ["These data are confidential and must not leave the hospital"],
]


def build_rows(first_column):
    return [["key", "y", "p"], *([key, "1", "0.5"] for key in FIRST_COLUMNS[first_column])]


@pytest.fixture(params=["plain csv", "padded csv", "xlsx"])
def save_table(request, tmp_path):
    def save_table(rows):
        if request.param == "xlsx":
            with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
                sheet = book.add_worksheet()
                for index, row in enumerate(rows):
                    sheet.write_row(index, 0, row)
            return path
        text = io.StringIO("".join(",".join(row) + "\n" for row in rows))
        if request.param == "padded csv":
            csv.writer(text).writerows(row + [""] * (3 - len(row)) for row in rows)
        (path := tmp_path / "a.csv").write_text(text.getvalue(), "utf-8")
        return path

    return save_table


@pytest.mark.parametrize("first_column", FIRST_COLUMNS)
@pytest.mark.parametrize("notes", NOTES)
def test_notes_are_skipped_and_their_rows_recorded(save_table, first_column, notes):
    path = save_table([*build_rows(first_column), [], *([note] for note in notes)])
    table = open_table(path, ColumnSelection(("key", "p")), ReadOptions())
    assert table["key"].cells.to_list() == FIRST_COLUMNS[first_column]
    assert table.footnote_rows == (6, 7)[: len(notes)]


@pytest.mark.parametrize("notes", [[], [["Source: the registry"]]])
@pytest.mark.parametrize(
    ("first_column", "truncated_row"),
    [
        ("numbers", ["104"]),
        ("numbers", ["104", "1"]),
        ("numbers", ["NA"]),
        ("ids", ["PAT"]),
        ("ids", ["QRS"]),
        ("ids", ["*PAT104", "1"]),
        ("names", ["Royal Free Hospital of London"]),
        ("names", ["Ward: West", "1"]),
    ],
)
def test_a_truncated_row_is_never_a_note(
    load_binary_cohort, save_table, first_column, truncated_row, notes
):
    with pytest.raises(InputError, match=r"(line|row) 5"):
        load_binary_cohort(save_table([*build_rows(first_column), truncated_row, *notes]))


def test_a_note_between_data_rows_is_refused(load_binary_cohort, save_table):
    rows = build_rows("numbers")
    with pytest.raises(InputError, match=r"(line|row) 3"):
        load_binary_cohort(save_table([*rows[:2], ["Source: the registry"], *rows[2:]]))


def test_the_end_of_a_multiline_cell_is_not_a_note(write_file):
    path = write_file('y,comment\n1,none\n0,"first line\nNote: the second line"\n')
    table = open_table(path, ColumnSelection(("y",)), ReadOptions())
    assert (table.height, table.footnote_rows) == (2, ())


def test_a_closing_code_fence_is_reported_as_a_note(load_binary_cohort, write_file):
    cohort = load_binary_cohort(write_file("```csv\ny,p\n1,0.5\n0,0.25\n```\n"))
    assert cohort.predictions[0].values.tolist() == [0.5, 0.25]
    assert [finding.code for finding in build_notice_findings(cohort.notices)] == [
        "footnote_skipped"
    ]
