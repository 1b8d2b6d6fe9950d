"""The user's table comes back with columns added and nothing else changed."""

import datetime
import io
import subprocess
import sys

import fastexcel
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import prognoval as pv
from prognoval.cli.main import run

MODEL = """\
format = 1
name = "Table"
kind = "logistic"
intercept = 0
terms = { "log(x) * 0" = 1 }
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "m.toml").write_text(MODEL)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('id,x,note\n00123,1.50,"a, b"\n', 'id,x,note,risk\n00123,1.50,"a, b",0.5\n'),
        ("id;x\r\n\u00e9;1,5", "id;x;risk\r\n\u00e9;1,5;0,5"),
        ("id;x\n1;1.5\n", "id;x;risk\n1;1.5;0.5\n"),
        ('id,x\n1,"1,5"\n', 'id,x,risk\n1,"1,5","0,5"\n'),
        ("Title\n\nid\tx\n1\t2\n\n2\t3\n", "Title\n\nid\tx\trisk\n1\t2\t0.5\n\n2\t3\t0.5\n"),
        ('x,note\n1,"a\nb\n"\n2, c\n', 'x,note,risk\n1,"a\nb\n",0.5\n2, c,0.5\n'),
        ("a,a,x\n1,2,3,\n", "a,a,x,,risk\n1,2,3,,0.5\n"),
        ("a,x,\n1,2\n", "a,x,,risk\n1,2,,0.5\n"),
        ("a  x\n1  2\n", "a  x risk\n1  2 0.5\n"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_text_file_keeps_every_byte(working_directory, before, after, encoding):
    (working_directory / "in.csv").write_bytes(before.encode(encoding))
    pv.predict("in.csv", "out.csv", model="m.toml")
    assert (working_directory / "out.csv").read_bytes() == after.encode(encoding)


def test_the_command_line(working_directory, capsys):
    (working_directory / "in.csv").write_text("id,dose\n1,NA\n2,4\n")
    command = ["predict", "in.csv", "--model", "m.toml", "--map", "x=dose"]
    assert run(command) == 2
    assert "1 missing value, at row 2" in capsys.readouterr().err
    assert run([*command, "--missing", "drop"]) == 0
    out, err = capsys.readouterr()
    assert out == "id,dose,risk\n1,NA,\n2,4,0.5\n"
    assert err == "Warning: 1 of 2 rows lack an input, and were kept with no prediction.\n"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("x\n1\n", "--model bad.toml", 'bad.toml cannot be used. There is no key "intercpt". Did'),
        ("x\n1\n", "--model absent.toml", "There is no file absent.toml"),
        ("x\n1\n", "", "pass --model FILE"),
        ("x,Risk\n1,2\n", "--model m.toml", 'already has a column "Risk"'),
        ("x\n1\nNA\n0\n", "--model m.toml --missing drop", "at row 4, where x is 0"),
        ("y\n1\n", "--model m.toml", "--map INPUT=COLUMN"),
        ("y\n1\n", "--model m.toml --map y=x", '"y", which is no model\'s input'),
        ("y\n1\n", "--model m.toml --map x", "--map takes INPUT=COLUMN"),
        ("x\n1\n", "--model m.toml -o in.csv", "it is an input"),
        ("x\n1\n", "--model m.toml -o m.toml", "it is an input"),
        ("x\n1\n", "--model m.toml -o out.html", "no known format"),
    ],
)
def test_bad_input_writes_nothing(working_directory, capsys, table, options, message):
    (working_directory / "in.csv").write_text(table)
    (working_directory / "bad.toml").write_text(MODEL.replace("intercept", "intercpt"))
    output = "" if "-o " in options else "-o out.csv"
    assert run(f"predict in.csv {options} {output}".split()) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in working_directory.iterdir()) == [
        "bad.toml",
        "in.csv",
        "m.toml",
    ]
    assert (working_directory / "in.csv").read_text() == table


def test_none_on_the_command_line_is_text(working_directory, capsys):
    (working_directory / "in.csv").write_text("x\n1\n")
    assert run(["predict", "in.csv", "--model", "m.toml", "--column", "none"]) == 0
    assert capsys.readouterr().out == "x,none\n1,0.5\n"


def test_the_result_has_the_type_of_the_input_table():
    frame = pd.DataFrame({"id": ["007", "8"], "x": [None, 2.0]}, index=["b", "b"])
    with pytest.warns(pv.InputWarning):
        actual = pv.predict(frame, model="m.toml", missing="drop")
    pd.testing.assert_frame_equal(actual, frame.assign(risk=[float("nan"), 0.5]))
    assert "risk" not in frame
    polars = pl.DataFrame({"x": [1], "list": [[1]]})
    expected = polars.with_columns(risk=0.5)
    assert pv.predict(polars, model="m.toml").equals(expected)
    assert pv.predict(polars.lazy(), model="m.toml").collect().equals(expected)
    assert pv.predict({"x": [1], "n": "n"}, model="m.toml") == {"x": [1], "n": "n", "risk": 0.5}


def test_only_text_that_loses_nothing_becomes_a_number(working_directory):
    (working_directory / "in.csv").write_text("id;code;n;x\n00123;1.10;7;1,50\n")
    expected = [("00123", "1.10", 7, 1.5, 0.5)]
    assert pv.predict("in.csv", model="m.toml").rows() == expected
    pv.predict("in.csv", "out.parquet", model="m.toml")
    assert pl.read_parquet("out.parquet").rows() == expected


def test_a_workbook_keeps_its_values():
    row = ["00123", 1 / 3, "=A1", "{=A1}", datetime.datetime(2020, 1, 2), True, 12]
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "x", "a", "b", "date", "flag", "n"])
        for column, value in enumerate(row):
            (sheet.write_string if isinstance(value, str) else sheet.write)(1, column, value)
    pv.predict("in.xlsx", "out.xlsx", model="m.toml")
    assert fastexcel.read_excel("out.xlsx").load_sheet(0).to_polars().rows() == [(*row, 0.5)]


def test_other_sources_and_separators(working_directory):
    pv.predict({"id": ["007"], "x": [1.5]}, stream := io.StringIO(), model="m.toml")
    assert stream.getvalue() == "id,x,risk\n007,1.5,0.5\n"
    (working_directory / "in.csv").write_text('id,x\n"a,b",1.50\n')
    pv.predict("in.csv", "out.tsv", model="m.toml")
    assert (working_directory / "out.tsv").read_text() == "id\tx\trisk\na,b\t1.50\t0.5\n"


def test_validation_without_a_model_does_not_import_model_code():
    script = (
        "import sys, prognoval.cli.main, prognoval as pv\n"
        "pv.validate({'y': [0, 1, 0, 1], 'p': [.1, .4, .5, .8]}, outcome='y', risk='p')\n"
        "assert not {'prognoval.models.kinds', 'prognoval.terms.parse'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
