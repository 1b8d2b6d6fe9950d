"""What a journal requires of the Word file, for every command."""

import re
from dataclasses import replace

import docx
import pytest
from support.command_runs import (
    COMMAND_RUNS,
    DATASETS_DIRECTORY,
    GBSG,
    REVIEW_TABLE,
    SURVIVAL_OPTIONS,
    get_command_result,
)
from support.output_readers import read_sheets, read_word_blocks

import prognoval as pv
from prognoval.api.registry import REGISTRY
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import IntervalCell, Table, TableColumn
from prognoval.reporting.render.paper.checklist import build_checklists
from prognoval.reporting.render.paper.decimals import format_table_with_common_decimals
from prognoval.reporting.render.paper.methods.section import build_methods_section
from prognoval.reporting.render.paper.numbering import list_numbered_figures, list_numbered_tables

EVERY_COMMAND = pytest.mark.parametrize("command", COMMAND_RUNS)
FLAG = re.compile(r"--[a-z][a-z-]+")
BINARY = {"outcome": "event", "risk": "risk"}


def get_methods_text(report):
    return " ".join(paragraph.text for paragraph in build_methods_section(report).paragraphs)


def check_methods(report):
    text, references = get_methods_text(report), build_methods_section(report).references
    assert not FLAG.search(text)
    assert not re.search(r"\.(csv|toml|json|xlsx)\b", text)
    citations = re.findall(r"\N{NO-BREAK SPACE}\[([\d, ]+)\]", text)
    numbers = dict.fromkeys(int(number) for group in citations for number in group.split(","))
    assert list(numbers) == list(range(1, len(references) + 1))
    assert references


@EVERY_COMMAND
def test_methods_cite_every_reference_in_order_and_name_no_option_or_file(command):
    check_methods(get_command_result(command).study)


def test_methods_name_no_option_that_chose_a_method():
    options = {**SURVIVAL_OPTIONS, "measures": "auc", "jobs": 1}
    validation = pv.validate(
        GBSG,
        **options,
        model=DATASETS_DIRECTORY / "rotterdam_basic.toml",
        time_unit="years",
        development=DATASETS_DIRECTORY / "rotterdam.csv",
        censoring_predictors="age",
        min_cell=5,
    )
    development = pv.develop(
        GBSG, **options, predictors="age + nodes", design="kfold", folds=2, replicates=1
    )
    check_methods(validation.study)
    check_methods(development.study)


@pytest.mark.parametrize(
    ("options", "expected_phrase", "expected_author", "absent_phrase"),
    [
        ({}, "restricted cubic spline", "Harrell", "lowess"),
        ({"knots": 5}, "up to 5 knots", "Harrell", "lowess"),
        ({"smoother": "lowess"}, "lowess", "Cleveland", "spline"),
    ],
)
def test_methods_name_the_smoother_that_ran(
    options, expected_phrase, expected_author, absent_phrase
):
    report = pv.validate(GBSG, **BINARY, measures="ici", **options).study
    text = get_methods_text(report)
    number = re.search(rf"{expected_phrase}[^[]*\[(\d+)\]", text)[1]
    assert build_methods_section(report).references[int(number) - 1].startswith(expected_author)
    assert absent_phrase not in text


@EVERY_COMMAND
def test_a_few_main_elements_come_first_and_no_two_share_a_title(command):
    report = get_command_result(command).study
    for elements, max_count in (
        (list_numbered_tables(report), 6),
        (list_numbered_figures(report), 5),
    ):
        main_count = sum(not element.is_supplementary for element in elements)
        assert bool(elements) <= main_count <= max_count
        assert [element.code for element in elements] == [
            *map(str, range(1, main_count + 1)),
            *(f"S{number}" for number in range(1, len(elements) - main_count + 1)),
        ]
        assert len({element.title for element in elements}) == len(elements)


def test_tables_that_differ_only_in_their_thresholds_have_distinct_titles():
    thresholds = [0.3, 0.35, 0.4, 0.45, 0.5, 0.55]
    report = pv.validate(GBSG, **BINARY, threshold=thresholds, measures="ppv").study
    titles = [
        entry.title for entry in list_numbered_tables(report) if entry.table.name == "thresholds"
    ]
    assert len(set(titles)) == len(titles) == 2


@EVERY_COMMAND
def test_no_checklist_recommends_an_option_that_its_command_refuses(command):
    (declaration,) = (entry.command for entry in REGISTRY.values() if entry.command.name == command)
    flags = {option.flag for option in declaration.options.declarations.values()}
    checklists = build_checklists(get_command_result(command).study)
    assert set(FLAG.findall(str([checklist.table.rows for checklist in checklists]))) <= flags
    expected = ["REMARK checklist"] * command.startswith("marker") + ["TRIPOD+AI checklist"]
    assert [checklist.table.title for checklist in checklists] == expected


def test_remark_has_twenty_items_and_follows_what_ran():
    added, assay = (
        {
            row["item"]: row["status"]
            for row in build_checklists(get_command_result(command).study, is_word=True)[
                0
            ].table.rows
        }
        for command in ("marker added", "marker assay")
    )
    assert list(added) == [*map(str, range(1, 21))]
    assert (added["5"], assay["17"]) == ("No", "No")
    assert assay["5"].startswith("In part: Table")
    assert added["17"].startswith("In part: Table")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([IntervalCell(0.68071, 0.62, 0.73), IntervalCell(1.0174, 0.9, 1.1), 0.00004],
         ["0.681", "1.017", "<0.001"]),
        ([IntervalCell(0.5, 0.4, 0.6), IntervalCell(-0.00293, -0.004, -0.002)],
         ["0.5000", "-0.0029"]),
        ([IntervalCell(405.99, 381.0, 432.0), IntervalCell(0.377, 0.2, 0.5)], ["405.99", "0.38"]),
        ([IntervalCell(0.68071), IntervalCell(0.0, style="percent"),
          IntervalCell(0.5081, style="percent"), 12],
         ["0.681", "0.0%", "50.8%", "12"]),
    ],
)  # fmt: skip
def test_a_column_has_one_number_of_decimals(cells, expected):
    table = Table(
        name="summary",
        title="Performance",
        section="summary",
        columns=(TableColumn("measure", "Measure", "text"), TableColumn("value", "Value")),
        rows=tuple({"value": cell} for cell in cells),
        policy=NO_COUNTS,
    )
    formatted = format_table_with_common_decimals(table)
    assert [cell.text for cell in formatted.columns[1].cells] == expected


def test_the_title_stays_text_in_every_format(tmp_path):
    title = '=1+1 <script>alert("x")</script> & {{ 7 * 7 }} [bold]$x$'
    result = pv.pool(REVIEW_TABLE, title=title)
    result.save(*(tmp_path / f"a.{suffix}" for suffix in ("docx", "xlsx", "html", "json")))
    assert read_word_blocks(tmp_path / "a.docx")[0] == title
    assert docx.Document(tmp_path / "a.docx").core_properties.title == title
    assert read_sheets(tmp_path / "a.xlsx")["Contents"][0] == [title]
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<script>alert" not in page
    assert "&lt;/script&gt; &amp; {{ 7 * 7 }}" in page
    assert title in str(result)
    assert "--title" in result.study.provenance.command
    assert pv.report(tmp_path / "a.json").study.title == title
    assert pv.report(tmp_path / "a.json", title="Another").study.title == "Another"


def test_plans_and_the_broker_take_a_title(tmp_path):
    assert pv.plan(parameters=4, prevalence=0.2, cox_snell=0.2, title="A").study.title == "A"
    data = {"id": range(60), "y": [0, 1, 0] * 20, "p": [0.2, 0.6, 0.4, 0.3] * 15}
    vault, blinded_path = tmp_path / "vault", tmp_path / "blinded.csv"
    sealed = pv.broker.seal(data, outcome="y", id="id", vault=vault, output=blinded_path, title="B")
    scored = pv.broker.score(blinded_path, id="id", vault=vault, risk="p", title="C")
    logged = pv.broker.log(vault=vault, look=1, title="D")
    assert [result.study.title for result in (sealed, scored, logged)] == ["B", "C", "D"]


def read_paper(result, path):
    """Return the cells of each table row by its label, and the captions of the main text."""
    result.save(path)
    blocks = read_word_blocks(path)
    cells_by_label = {}
    for label, *cells in (row for block in blocks if isinstance(block, list) for row in block):
        cells_by_label.setdefault(label, cells)
    return cells_by_label, [
        block
        for block in blocks[: blocks.index("Supplement")]
        if isinstance(block, str) and re.match(r"(Table|Figure) \d\. ", block)
    ]


def get_printed_estimates(cells):
    return [cell.split()[0].replace("\N{MINUS SIGN}", "-") for cell in cells]


def keep_plots(result, *names):
    """Drawing takes most of the time, so only the figures under test are kept."""
    plots = tuple(plot for plot in result.study.plots if plot.name in names)
    return replace(result, study=replace(result.study, plots=plots))


def test_one_command_rebuilds_the_study_of_mclernon(tmp_path):
    result = pv.validate(
        GBSG,
        **SURVIVAL_OPTIONS,
        time_unit="years",
        model=[DATASETS_DIRECTORY / f"rotterdam_{name}.toml" for name in ("basic", "pgr")],
        threshold=0.23,
        knots=3,
        measures="default,cox_ici",
        setting="external",
    )
    cells, captions = read_paper(keep_plots(result, "calibration", "decision"), tmp_path / "a.docx")
    expected = {
        "Harrell's C": ["0.652", "0.675"],
        "Uno's C": ["0.635", "0.657"],
        "AUC": ["0.681", "0.706"],
        "Observed / expected": ["1.017", "0.994"],
        "Cox slope": ["1.056", "1.144"],
        "ICI from a Cox curve": ["0.030", "0.025"],
        "Brier score": ["0.224", "0.216"],
        "Scaled Brier score": ["0.104", "0.136"],
        "Net benefit": ["0.362"],
    }
    assert {label: get_printed_estimates(cells[label]) for label in expected} == expected
    assert [caption for caption in captions if caption.startswith("Figure")] == [
        "Figure 1. Calibration of Rotterdam basic by 5 years",
        "Figure 2. Calibration of Rotterdam with PGR by 5 years",
        "Figure 3. Decision curve by 5 years",
    ]
    medians = [cells[label][2] for label in ("nodes", "pgr", "Time to the event or last follow-up")]
    assert medians == ["3.0", "32.5", "3.0"]
    (summary,) = (table for table in result.study.tables if table.name == "summary")
    assert "Calibration intercept" in [row["measure"] for row in summary.rows]


def test_one_command_rebuilds_the_study_of_van_geloven(find_cohort_file, tmp_path):
    result = pv.validate(
        find_cohort_file("published/vangeloven_validation_predictions.csv"),
        time="time",
        event="status_num",
        cause=1,
        horizon=5,
        risk="risk5_recurrence",
        threshold=0.2,
        interval="wald",
        measures="default,pseudo_intercept,pseudo_slope",
    )
    cells, captions = read_paper(keep_plots(result, "calibration", "decision"), tmp_path / "a.docx")
    assert cells["Observed / expected"] == ["0.806 (0.671 to 0.968)"]
    expected = {
        "AUC": ["0.715"],
        "Brier score": ["0.087"],
        "Scaled Brier score": ["0.057"],
        "Intercept from pseudo-values": ["-0.151"],
        "Slope from pseudo-values": ["1.218"],
        "Net benefit": ["0.014"],
    }
    assert {label: get_printed_estimates(cells[label]) for label in expected} == expected
    assert sum(caption.startswith("Figure") for caption in captions) == 2
    text = get_methods_text(result.study)
    assert all(name in text for name in ("Aalen-Johansen", "pseudo-values", "competing risks"))
