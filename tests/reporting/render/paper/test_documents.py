import io
from dataclasses import replace

import docx
import pytest
from PIL import Image
from support.command_runs import get_command_result
from support.output_readers import read_sheets, read_word_blocks

import prognoval as pv
from prognoval.api.result import Result
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import IntervalCell, Plot, Table, TableColumn
from prognoval.core.figure import Axis, Figure, IntervalRow
from prognoval.core.report import Report
from prognoval.reporting.render.paper.numbering import list_numbered_figures

TABLE = Table(
    name="scores",
    title="Scores",
    section="summary",
    columns=(
        TableColumn("who", "Who", "text"),
        TableColumn("n", "Patients", "count"),
        TableColumn("risk", "Risk", "percent"),
    ),
    rows=(
        {"who": "007", "n": 1200, "risk": IntervalCell(0.123456789, 0.1, 0.15)},
        {"who": "b", "n": 0, "risk": IntervalCell(None, reason="Nobody is in it.")},
    ),
    note="Mind the gap.",
    policy=NO_COUNTS,
)


def make_result(tables=(), plots=(), **overrides):
    empty = dict.fromkeys(("facts", "measures", "findings", "sections"), ())
    report = Report(command="validate", title="T", level=0.9, tables=tables, plots=plots, **empty)
    return Result(replace(report, **overrides))


def make_forest_plot(rows, **scope):
    lines = tuple(IntervalRow(f"C{n}", 0.5, 0.4, 0.6) for n in range(rows))
    figure = Figure(x=Axis("AUC", (0, 1)), y=Axis(""), series=(), rows=lines)
    return Plot(
        name="forest",
        title="Forest",
        section="s",
        figure=figure,
        caption="Look.",
        **scope,
        policy=NO_COUNTS,
    )


@pytest.fixture(autouse=True)
def use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_word_has_real_tables_with_their_notes():
    make_result((TABLE,)).save("a.docx")
    blocks = read_word_blocks("a.docx")
    start = blocks.index("Table 1. Scores")
    assert blocks[start + 1 : start + 4] == [
        [
            ["Who", "Patients", "Risk"],
            ["007", "1,200", "12.3% (10.0 to 15.0)"],
            ["b", "0", "not estimable1"],
        ],
        "Brackets hold 90% confidence intervals. Mind the gap.",
        "1 Nobody is in it.",
    ]


def test_a_wide_table_is_split_and_loses_no_cell():
    models = [f"model {n}" for n in range(12)]
    columns = (TableColumn("who", "Who", "text"), *(TableColumn(name, name) for name in models))
    row = {"who": "AUC"} | {name: IntervalCell(n + 10.5, 1, 99) for n, name in enumerate(models)}
    make_result((replace(TABLE, columns=columns, rows=(row,)),)).save("a.docx")
    parts = [
        item
        for item in read_word_blocks("a.docx")
        if isinstance(item, list) and item[1][0] == "AUC"
    ]
    assert len(parts) > 1
    assert [label for head, _ in parts for label in head[1:]] == models
    assert [cell[:4] for _, body in parts for cell in body[1:]] == [f"{n}.5" for n in range(10, 22)]
    document = docx.Document("a.docx")
    page = document.sections[0]
    text_width = page.page_width - page.left_margin - page.right_margin
    assert all(sum(item.width for item in table.columns) <= text_width for table in document.tables)


def test_word_opens_with_the_alert_and_every_answer():
    report = replace(
        get_command_result("develop").study, plots=(make_forest_plot(2),), alert="A second look."
    )
    Result(replace(report, min_cell=1)).save("a.docx")
    blocks = read_word_blocks("a.docx")
    assert blocks[:2] == ["A second look.", report.title]
    opening = blocks[: blocks.index("Methods")]
    assert report.answers
    for answer in report.answers:
        assert {f"{answer.question} {answer.short}", *answer.text.split("\n")} <= set(opening)
    (picture,) = docx.Document("a.docx").inline_shapes
    assert "C1: 0.5" in picture._inline.docPr.get("descr")


def test_the_workbook_holds_numbers_unrounded_and_text_as_text():
    make_result((TABLE,), alert="A second look.").save("a.xlsx")
    book = read_sheets("a.xlsx")
    assert book["Contents"][:2] == [["T"], ["A second look."]]
    limits = ["Risk: lower 90% limit", "Risk: upper 90% limit"]
    assert book["1 scores"] == [
        ["Table 1. Scores"],
        ["Mind the gap."],
        ["Who", "Patients", "Risk", *limits, "Risk: why absent"],
        ["007", 1200, 0.123456789, 0.1, 0.15],
        ["b", 0, "Nobody is in it."],
    ]


def test_the_workbook_has_every_table_and_estimate():
    result = get_command_result("validate")
    result.save("a.xlsx")
    book = read_sheets("a.xlsx")
    assert sum(name.removeprefix("S")[0].isdigit() for name in book) == len(result.study.tables)
    assert len(book["Measures"][3:]) == len(result.study.measures)
    assert pytest.approx(result.study.measures[0].estimate, rel=1e-15) in book["Measures"][3]


def test_figures_meet_journal_requirements(tmp_path):
    make_result(plots=(make_forest_plot(2),)).save(figures="new/figures")
    files = {path.name: path.read_bytes() for path in (tmp_path / "new/figures").iterdir()}
    assert files.keys() == {"forest.svg", "forest.pdf", "forest.png", "captions.txt"}
    image = Image.open(io.BytesIO(files["forest.png"]))
    assert (image.mode, round(image.info["dpi"][0])) == ("RGB", 300)
    points = float(files["forest.svg"].partition(b'width="')[2].partition(b"pt")[0])
    assert image.width == pytest.approx(points / 72 * 300, abs=1)
    assert b"/FontFile2" in files["forest.pdf"]
    assert b"/Type3" not in files["forest.pdf"]
    assert files["captions.txt"] == b"Figure 1 (forest). Forest. Look.\n"


def test_each_figure_has_its_own_safe_name():
    models = ("../a", "A", "a?", "é" * 300, "é" * 301)
    figures = list_numbered_figures(
        make_result(plots=tuple(make_forest_plot(1, model=name) for name in models)).study
    )
    stems = [stem for figure in figures for stem in figure.pages]
    assert stems[:3] == ["forest-a", "forest-a_2", "forest-a_3"]
    assert len(set(stems)) == 5
    assert all(len(stem.encode()) < 240 for stem in stems)


def test_a_long_forest_plot_is_paginated():
    plot = make_forest_plot(102)
    pooled = IntervalRow("Pooled", 0.5, 0.45, 0.55, "summary")
    complete_plot = replace(plot, figure=replace(plot.figure, rows=(*plot.figure.rows, pooled)))
    (figure,) = list_numbered_figures(make_result(plots=(complete_plot,)).study)
    assert [(len(page), page[-1]) for page in figure.pages.values()] == [(35, pooled)] * 3
    assert sum((page[:-1] for page in figure.pages.values()), ()) == plot.figure.rows


def test_a_result_with_no_figure_says_so(tmp_path):
    pv.plan(parameters=24, prevalence=0.174, cox_snell=0.288).save(figures=tmp_path)
    assert (tmp_path / "captions.txt").read_text() == "This result has no figures.\n"
