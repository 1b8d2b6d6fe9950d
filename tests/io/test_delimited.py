import csv
import gzip
import hashlib
import io
import random

import pytest

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers import decoding, delimited
from prognoval.io.sources import open_table
from prognoval.io.text import read_text

CLEAN = "id,y,p\na,1,0.029\nb,0,0.5\nc,1,0.75\n"
AS_SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "id   y  p\n a   1  0.029\n b   0  0.5\n c   1  0.75\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'y,p\n1,"0,029"\n0,"0,5"\n1,"0,75"\n',
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Results for y and p, 2024\n\n" + CLEAN,
    "empty rows": "y,p\n\n1,0.029\n,\n  \n0,0.5\n,,,,\n1,0.75\n\n",
    "quoted empty row": 'y,p\n1,0.029\n"",""\n0,0.5\n1,0.75\n',
    "names": CLEAN.replace("y,p", " Y ,P\u00a0"),
    "padding": 'id, y, p\n"a, b", 1 , "0.029"\nb, 0, 0.5 \nc, 1, 0.75\n',
    "words": "y,p\nYES,2.9%\n no,50 %\nTRUE,75%\n",
    "points": "y,p\n1.0,2.9e-2\n0.0,.5\n1,+0.75\n",
    "spare separators": CLEAN.replace("\n", ",\n"),
    "spare separators in rows": "y,p\n1,0.029,\n0,0.5,\n1,0.75,\n",
    "spare separator in header": "y,p,\n1,0.029\n0,0.5\n1,0.75\n",
    "cell of two lines": CLEAN.replace("b,", '"b,\nand more",'),
    "inch marks": 'y,p,size\n1,0.029,5"\n0,0.5,6"\n1,0.75,7\n',
    "unrelated duplicates": "x,x,y,P,p\n1,1,1,9,0.029\n1,1,0,9,0.5\n1,1,1,9,0.75\n",
    "all quoted": '"y","p"\n"1","0.029"\n"0","0.5"\n"1","0.75"',
    "R row names": '"y" "p"\n"1" 1 0.029\n"2" 0 0.5\n"3" 1 0.75\n',
    "R row names and ids": '"id" "y" "p"\n"1" "a" 1 0.029\n"5" "a" 0 0.5\n"3" "c" 1 0.75\n',
    "R row names with commas": '"y","p"\n"Ann",1,0.029\n"Bo",0,0.5\n"Cy",1,0.75\n',
    "R row names unquoted": "y\tp\n1\t1\t0.029\n2\t0\t0.5\n4\t1\t0.75\n",
    "R row names with decimal commas": '"y";"p"\n"1";1;0,029\n"2";0;0,5\n"3";1;0,75\n',
    "wide and quoted": "".join('"x,""y",' * 600 + line + "\n" for line in CLEAN.splitlines()),
    "wide": "".join("x," * 600 + line + "\n" for line in CLEAN.splitlines()),
    "nearly wide": "".join("x," * 497 + line + "\n" for line in CLEAN.splitlines()),
}


def assert_clean(cohort):
    assert cohort.outcome.status.tolist() == [1, 0, 1]
    assert cohort.predictions[0].values.tolist() == [0.029, 0.5, 0.75]
    assert (cohort.source.rows, cohort.notices) == (3, ())


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_saved_give_the_clean_result(load_binary_cohort, write_file, form):
    assert_clean(load_binary_cohort(write_file(AS_SAVED[form])))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_usual_encodings_need_no_option(load_binary_cohort, write_file, encoding):
    path = write_file("y;p;Größe\nDécédé;0,029;1\nVivant;0,5;2\nDécédé;0,75;3\n", encoding=encoding)
    assert_clean(load_binary_cohort(path, positive="décédé"))


def test_other_encodings_are_named(load_binary_cohort, write_file):
    path = write_file("y,p\n死亡,0.029\n生存,0.5\n死亡,0.75\n", encoding="shift_jis")
    assert_clean(
        load_binary_cohort(path, positive="死亡", reading=ReadOptions(encoding="shift_jis"))
    )
    with pytest.raises(InputError, match=r"Line 2 .* is not utf-8"):
        load_binary_cohort(path, reading=ReadOptions(encoding="utf-8"))
    with pytest.raises(InputError, match="not a known text encoding"):
        load_binary_cohort(path, reading=ReadOptions(encoding="klingon"))


def test_source_names_and_hashes_the_file_as_stored(load_binary_cohort, write_file):
    compressed = gzip.compress(CLEAN.encode())
    cohort = load_binary_cohort(str(write_file(compressed, "a[1]*.CSV.GZ")))
    assert_clean(cohort)
    assert cohort.source.name == "a[1]*.CSV.GZ"
    assert cohort.source.sha256 == hashlib.sha256(compressed).hexdigest()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,p\n1,0.5\n0,0,5\n", "line 3 .* 3 cells but the header has 2"),
        ("y,p\n1,0,5\n0,0,5\n", "line 2 .* 3 cells but the header has 2"),
        ("id,y,p\n1,1,0,5\n2,0,0,25\n", "line 2 .* 4 cells but the header has 3"),
        ("id;y;p\n1;1;0;7\n2;1;1;8\n", "line 2 .* row.names = FALSE"),
        ("x," * 600 + "y,p\n" + '"x,",' * 599 + "1,0.5\n" + "x," * 600 + "1,0.5", "line 2 .* 601"),
        ("y,p,note\n1,0.5,\n0,0,5,\n", "line 3 .* 4 cells"),
        ("y,x,p,z\n1,1,0.5,0.1\n0,0.5,0.1\n", "line 3 .* 3 cells but the header has 4"),
        ('y,p\n1,0.5\n0,"0.5\n1,0.2\n', "line 3 .* quote"),
        ('y,p,ward\n1,0.5,"\n0,0.5,"\n', "line 2 .* quote"),
        ("y,p,p\n1,0.5,0.2\n", r"\(column 2\) and .* \(column 3\)"),
        ("Y,P,P \n1,0.5,0.2\n", "More than one column"),
        ("Title\ny;pp\n1;0,5\n", 'no column "p" .* Did you mean "pp"'),
        ("y,p\n", "no rows"),
        ("y,p\n\n,\n", "no rows"),
        ("\n\n", "empty"),
        ("Title\n\ny,p\n1,0.5\n\n0,<5\n", '"p" holds "<5" at row 6, which is not a number'),
        ('y,p,n\n1,0.5,"a\nb"\n0,?,c\n', "at line 4"),
        ("y,p\n1,0.5\n#REF!,0.2\n", "at row 3, which is a spreadsheet error"),
        ("y,p,id\n1,0.5,a\n,,b\n", '"y" has 1 missing value, at row 3'),
    ],
)
def test_errors_name_their_cause(load_binary_cohort, write_file, text, message):
    with pytest.raises(InputError, match=message):
        load_binary_cohort(write_file(text))


@pytest.mark.parametrize("seed", range(40))
def test_whatever_a_csv_writer_writes_is_read_back(write_file, seed):
    rng = random.Random(seed)
    fragments = ["a", "é", ",", ";", '"', " ", "#", "\\", *(["\n"] if seed % 2 else [])]
    rows = [["x" + "".join(rng.choices(fragments, k=2)) + "z" for _ in "abcd"] for _ in range(9)]
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",;\t")).writerows([list("abcd"), *rows])
    table = open_table(write_file(text.getvalue()), ColumnSelection(("b", "d")), ReadOptions())
    assert table["b"].cells.to_list() == [row[1] for row in rows]
    assert table["d"].cells.to_list() == [row[3] for row in rows]


def test_reading_all_columns_keeps_the_raw_cells(write_file):
    path = write_file("Title\nid;x;x\n007;1,50;NA\n")
    table = open_table(path, ColumnSelection(("ID",), includes_all_columns=True), ReadOptions())
    cells = [(column.name, column.cells[0]) for column in table.columns.values()]
    assert cells == [("id", "007"), ("x", "1,50"), ("x", "NA")]
    assert read_text(table["ID"]).to_list() == ["007"]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_TEXT_BYTES", 20), ("MAX_ROWS", 2)])
def test_limits(load_binary_cohort, write_file, monkeypatch, name, limit, value):
    path = write_file(gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN, name)
    monkeypatch.setattr(decoding, "_INITIAL_READ_BYTES", 8)
    assert_clean(load_binary_cohort(path))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="the limit"):
        load_binary_cohort(path)


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [(("décédé", "vivant"), "cp1252"), (("décédé", "vivant"), "utf-8"), (("М", "Ж"), "utf-8")],  # noqa: RUF001
)
def test_labels_are_decoded_wherever_they_first_appear(write_file, labels, encoding):
    statuses = ["x"] * 80_000 + [*labels] * 20
    path = write_file(
        "id;statut\r\n" + "".join(f"1;{label}\r\n" for label in statuses), encoding=encoding
    )
    assert (
        open_table(path, ColumnSelection(("statut",)), ReadOptions())["statut"].cells.to_list()
        == statuses
    )


def test_the_header_is_found_when_no_column_is_required(write_file):
    path = write_file("Review of 2024\n\nstudy;auc;n\nA;0,7;100\n")
    for selection in (
        ColumnSelection((), includes_all_columns=True),
        ColumnSelection((), ("auc",)),
    ):
        assert open_table(path, selection, ReadOptions()).header == ("study", "auc", "n")


def test_any_placement_of_quotes_is_read_as_the_csv_module_reads_it(write_file, monkeypatch):
    monkeypatch.setattr(delimited, "_SCAN_BYTES", 5)
    generator = random.Random(1)
    spellings = ["1", "1", '"2"', '"2"', '"3,4"', '5"6"', '"7"8', '"9""0"', '"', '""', ""]
    accepted_count = 0
    for _ in range(200):
        body = "".join(f"{','.join(generator.choices(spellings, k=2))},0\n" for _ in range(2))
        try:
            table = open_table(
                write_file("a,b,c\n" + body), ColumnSelection(("a", "b", "c")), ReadOptions()
            )
        except InputError:
            continue
        rows = zip(*(table[name].cells.fill_null("") for name in "abc"), strict=True)
        assert list(map(list, rows)) == list(csv.reader(io.StringIO(body), strict=True))
        accepted_count += 1
    assert accepted_count > 50
