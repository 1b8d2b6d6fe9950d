"""The Methods, the Results and the checklist claim what ran, and nothing else."""

import re
from dataclasses import replace

import pytest
from support.command_runs import (
    COMMAND_RUNS,
    DATASETS_DIRECTORY,
    GBSG,
    SURVIVAL_OPTIONS,
    get_command_result,
)

import prognoval as pv
from prognoval.reporting.render.html_page import render_fragment
from prognoval.reporting.render.paper.checklist import build_checklists
from prognoval.reporting.render.paper.methods.section import build_methods_section
from prognoval.reporting.render.paper.numbering import list_numbered_tables
from prognoval.reporting.render.paper.results import build_results_paragraphs

BINARY = {"outcome": "event", "risk": "risk", "measures": "auc"}
SURVIVAL = {**SURVIVAL_OPTIONS, "risk": "risk", "measures": ["auc", "observed_risk"]}
COLON = {
    "data": DATASETS_DIRECTORY / "colon_trial.csv",
    "outcome": "event",
    "score": "nodes",
    "measures": "auc",
}
STEPS = (
    "Kaplan-Meier estimates",
    "Aalen-Johansen",
    "reverse Kaplan-Meier",
    "Cox model on",
    "bootstrap",
    "imputed",
    "Rubin",
    "exclusion",
    "subgroups",
    "random effects",
    "were compared",
    "Brier",
    "weighted",
    "clustering",
    "selected",
    "protocol",
)


def build_methods_paragraphs(report):
    return build_methods_section(report).paragraphs


def join_paragraphs(paragraphs):
    return " ".join(paragraph.text for paragraph in paragraphs)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (BINARY, set()),
        (BINARY | {"measures": ["auc", "brier"], "bootstrap": 50}, {"Brier", "bootstrap"}),
        (BINARY | {"by": "meno", "where": "age > 30"}, {"subgroups", "selected"}),
        (BINARY | {"centre": "size"}, {"random effects"}),
        (BINARY | {"risk": ["risk", "risk_pgr"]}, {"were compared"}),
        (BINARY | {"weight": "age", "cluster": "nodes"}, {"weighted", "clustering"}),
        (SURVIVAL, {"Kaplan-Meier estimates", "reverse Kaplan-Meier"}),
        (SURVIVAL | {"censoring_predictors": "age"}, {"Cox model on"}),
        (SURVIVAL | {"event": "grade", "cause": 2, "censored": 1},
         {"Aalen-Johansen", "reverse Kaplan-Meier"}),
        ({"time": "time", "event": "event", "score": "age", "measures": "harrell_c"}, set()),
        (COLON | {"missing": "drop"}, {"exclusion"}),
        ({"data": DATASETS_DIRECTORY / "colon_trial.csv", "outcome": "event", "measures": "auc",
          "score": "nodes", "missing": "impute", "imputations": 3}, {"imputed", "Rubin"}),
    ],
)  # fmt: skip
def test_the_methods_name_exactly_the_steps_that_ran(options, expected):
    actual = join_paragraphs(
        build_methods_paragraphs(pv.validate(**{"data": GBSG} | options).study)
    )
    assert {step for step in STEPS if step in actual} == expected


def test_a_measure_that_could_not_be_estimated_is_not_claimed():
    report = pv.validate(GBSG, **BINARY).study
    assert "AUC" in join_paragraphs(build_methods_paragraphs(report))
    failed = tuple(replace(row, estimate=None) for row in report.measures)
    assert "AUC" not in join_paragraphs(build_methods_paragraphs(replace(report, measures=failed)))


def test_the_results_give_a_known_auc_at_the_requested_level():
    # Of the 12 pairs, only the event at 0.3 against the others at 0.4 and 0.5 are wrong.
    data = {"y": [0, 0, 0, 0, 1, 1, 1], "p": [0.1, 0.2, 0.4, 0.5, 0.3, 0.6, 0.7]}
    report = pv.validate(data, outcome="y", risk="p", measures="auc", level=0.9).study
    assert "We analysed 7 patients" in join_paragraphs(build_methods_paragraphs(report))
    assert "There were 3 events" in join_paragraphs(build_results_paragraphs(report))
    assert "For p, the AUC was 0.83 (90% CI " in join_paragraphs(build_results_paragraphs(report))


def test_a_developed_model_is_reported_by_its_corrected_values():
    result = get_command_result("develop")
    actual = join_paragraphs(build_results_paragraphs(result.study))
    assert f"The corrected AUC was {result['auc'].estimate:.3f}" in actual
    assert "apparent" not in actual


def test_many_models_are_reported_by_their_range():
    scores = ["age", "nodes", "pgr", "er"]
    result = pv.validate(GBSG, outcome="event", score=scores, measures="auc")
    aucs = [result.get("auc", model=name).estimate for name in scores]
    assert f"AUC ranged from {min(aucs):.3f} to {max(aucs):.3f}" in join_paragraphs(
        build_results_paragraphs(result.study)
    )


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_every_table_that_is_cited_exists(command):
    report = get_command_result(command).study
    titles = {numbered.label: numbered.title for numbered in list_numbered_tables(report)}
    assert build_methods_paragraphs(report)
    assert build_results_paragraphs(report)
    for paragraph in build_results_paragraphs(report):
        if match := re.fullmatch(r"(.*) \((Table S?\d+)\)", paragraph.heading):
            assert titles[match[2]] == match[1]


def get_checklist_statuses(report, **where):
    return {row["item"]: row["status"] for row in build_checklists(report, **where)[-1].table.rows}


def test_the_checklist_has_the_52_items_of_tripod_ai():
    letters = {3: 3, 5: 2, 6: 3, 8: 3, 9: 3, 12: 7, 18: 6, 20: 3, 23: 2, 27: 3}
    expected = [
        f"{item}{letter}"
        for item in range(1, 28)
        for letter in "abcdefg"[: letters.get(item, 0)] or [""]
    ]
    assert len(expected) == 52
    assert list(get_checklist_statuses(get_command_result("plan").study)) == expected


def test_the_checklist_follows_what_ran():
    default_statuses = get_checklist_statuses(pv.validate(GBSG, **BINARY).study)
    assert (
        default_statuses["23b"],
        default_statuses["14"],
        default_statuses["17"],
        default_statuses["10"],
    ) == ("No",) * 4
    assert (default_statuses["12c"], default_statuses["23a"]) == (
        "Does not apply",
        "In part: At a glance",
    )
    report = pv.validate(GBSG, **BINARY, centre="size", by="meno").study
    assert get_checklist_statuses(report)["23a"].startswith("Yes")
    first = next(
        numbered for numbered in list_numbered_tables(report) if numbered.table.section == "pooling"
    )
    assert re.match(
        rf"Yes: Tables? {first.code}\b", get_checklist_statuses(report, is_word=True)["23b"]
    )
    developed = get_checklist_statuses(get_command_result("develop").study, is_word=True)
    assert (developed["12c"], developed["24"]) == ("In part: Methods", "Does not apply")
    # A model's coefficients, refitted to explain a validation, are no update.
    assert get_checklist_statuses(get_command_result("validate").study)["24"] == "No"
    assert get_checklist_statuses(get_command_result("update").study)["24"].startswith("In part")
    assert get_checklist_statuses(get_command_result("plan").study)["10"].startswith("In part")


def test_the_page_has_the_checklist():
    assert "Ethical approval and consent" in render_fragment(get_command_result("plan").study)
