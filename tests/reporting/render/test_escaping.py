"""Names and labels stay text in every format, and nothing of the machine gets in."""

import csv
import getpass
import html
import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from support.output_readers import read_directory, read_sheets, read_word_blocks, read_zip_members

import prognoval as pv

MODELS = ("=1+1", "<b>&amp;", r"$\x^$ $2")
CENTRES = ("+1+1", "-1+1", "@SUM(A1)", "{=A1}", "<r><t/></r>", "</w:t>]]>", "_x0041_", "a\x07\x1bb")
EXPECTED_TEXTS = (*MODELS, *CENTRES[:-1], "a b")
FILES = ("a.html", "a.json", "a.csv", "a.docx", "a.xlsx")
SECRET = "private_home"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    home = tmp_path_factory.mktemp(SECRET)
    random = np.random.default_rng(1)
    risk = random.uniform(0.1, 0.9, 800)
    columns = {name: risk ** (1 + n / 9) for n, name in enumerate(MODELS)}
    columns |= {"<i>y": np.where(random.random(800) < risk, "=$y$", "<no>"), "$c$": CENTRES * 100}
    pl.DataFrame(columns).write_csv(data := home / "<d> & $e$.csv")
    result = pv.validate(
        data, outcome="<i>y", positive="=$y$", risk=MODELS, centre="$c$", measures="auc"
    )
    # One has the models in its legend, and one has the centres for its rows.
    kinds = {bool(plot.figure.rows): plot for plot in result.study.plots}
    result = replace(result, study=replace(result.study, plots=tuple(kinds.values())))
    (written := home / "written").mkdir()
    result.save(*(written / name for name in FILES), figures=written / "figures")
    return written


def read_svg_texts(svg):
    return {"".join(item.itertext()) for item in ElementTree.fromstring(svg).iterfind(".//{*}text")}


def test_html(directory):
    page = (directory / "a.html").read_text("utf-8")
    cells = {html.unescape(text).strip() for text in re.findall(r">([^<]+)</t[hd]>", page)}
    assert cells >= set(EXPECTED_TEXTS)
    labels = set().union(*map(read_svg_texts, re.findall(r"<svg.*?</svg>", page, re.DOTALL)))
    assert labels >= set(CENTRES[:-1])
    assert not re.search(r"<(r|d|no)>|<i>y|[\x07\x1b]", page)


def test_figure_labels(directory):
    labels = set().union(
        *(read_svg_texts(path.read_bytes()) for path in directory.glob("figures/*.svg"))
    )
    assert labels >= set(CENTRES[:-1])
    assert all(any(name in text for text in labels) for name in MODELS)


def test_word(directory):
    blocks = read_word_blocks(directory / "a.docx")
    cells = {cell for table in blocks if isinstance(table, list) for row in table for cell in row}
    assert cells >= set(EXPECTED_TEXTS)
    assert any("<d> & $e$.csv" in cell for cell in cells)
    assert any("<i>y = =$y$" in text for text in blocks)


def test_xlsx(directory):
    cells = {
        cell for rows in read_sheets(directory / "a.xlsx").values() for row in rows for cell in row
    }
    # _x005F_ is how a workbook spells the underscore that would start an escape.
    assert cells >= {name.replace("_x0", "_x005F_x0") for name in EXPECTED_TEXTS}


def test_csv(directory):
    with (directory / "a.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    names = {row[key] for row in rows for key in ("model", "versus", "centre")}
    assert names >= {"'=1+1", "'+1+1", "'-1+1", "'@SUM(A1)", *MODELS[1:]}
    assert not any(name.startswith(("=", "+", "-", "@")) for name in names)


def test_a_control_character_hides_no_formula_in_csv(directory, tmp_path):
    result = pv.report(directory / "a.json")
    rows = (replace(result.study.measures[0], model="\0\t=1+1"),)
    replace(result, study=replace(result.study, measures=rows)).save(tmp_path / "a.csv")
    assert ",'\0\t=1+1," in (tmp_path / "a.csv").read_text()


def test_json_keeps_names_unchanged(directory):
    rows = json.loads((directory / "a.json").read_bytes())["measures"]
    assert {row[key] for row in rows for key in ("model", "centre")} >= {*MODELS, *CENTRES}


def test_no_file_names_the_machine_or_its_user(directory):
    files = read_directory(directory) | read_zip_members(directory / "a.docx")
    files |= {f"xlsx/{name}": item for name, item in read_zip_members(directory / "a.xlsx").items()}
    for name, content in files.items():
        assert SECRET.encode() not in content, name
        assert b"site-packages" not in content, name
        if "docProps" in name:
            words = " ".join(ElementTree.fromstring(content).itertext()).split()
            assert not {getpass.getuser(), "python-docx"}.intersection(words), name
    assert not any(b"CreationDate" in item for name, item in files.items() if name.endswith(".pdf"))
