"""--min-cell on each command's study, on a saved one, and on parts that it has never met."""

import json
import re
from dataclasses import replace
from itertools import pairwise

import polars as pl
import pytest
from support.command_runs import (
    COMMAND_RUNS,
    DATASETS_DIRECTORY,
    GBSG,
    SURVIVAL_OPTIONS,
    get_command_result,
)

import prognoval as pv
from prognoval.core.disclosure import UNCHECKED
from prognoval.core.estimate import SUPPRESSED_REASON, Estimate
from prognoval.core.finding import Finding
from prognoval.core.summaries import Statement
from prognoval.reporting.min_cell import apply_min_cell

PATIENT_DATA_COMMANDS = [name for name in COMMAND_RUNS if name not in ("counts", "plan", "pool")]


def suppress_saved_result(command, min_cell, directory):
    (directory / "full.json").write_text(json.dumps(get_command_result(command).to_dict()))
    return pv.report(directory / "full.json", min_cell=min_cell)


def list_floats(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return {number for item in value for number in list_floats(item)}
    return {value} if isinstance(value, float) else set()


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_values_are_unchanged_or_absent(command, tmp_path):
    full, result = get_command_result(command).study, suppress_saved_result(command, 10, tmp_path)
    pairs = list(zip(full.measures, result.study.measures, strict=True))
    shown_pairs = [(old, new) for old, new in pairs if new.reason != SUPPRESSED_REASON]
    assert all(old == new for old, new in shown_pairs)
    assert {row.measure for row in full.measures[:1]} <= {new.measure for _, new in shown_pairs}
    lost = {old.estimate for old, new in pairs if new.reason == SUPPRESSED_REASON}
    lost -= {old.estimate for old, _ in shown_pairs}
    assert {value for value in lost if value and round(value, 6) != value}.isdisjoint(
        list_floats(result.to_dict())
    )
    assert (
        result.verdicts.statistical.verdict
        == get_command_result(command).verdicts.statistical.verdict
    )
    assert [finding.code for finding in result.findings].count("small_counts_hidden") == 1


@pytest.mark.parametrize("command", PATIENT_DATA_COMMANDS)
def test_a_cohort_that_is_itself_small_leaves_no_number(command, tmp_path):
    full, result = get_command_result(command).study, suppress_saved_result(command, 1000, tmp_path)
    report = result.study
    assert {row.reason for row in report.measures} == {SUPPRESSED_REASON}
    assert (report.plots, report.sliders, report.source.is_suppressed) == ((), (), True)
    assert {table.name for table in report.tables} <= {"statistical_criteria", "columns"}
    counts = {count for row in full.measures for count in (row.n, row.events) if count}
    text = json.dumps(result.to_dict()) + repr(result)
    assert not re.findall(rf"(?<![\w.])({'|'.join(map(str, counts))})(?![\w.])", text)


def test_an_ordinary_report_keeps_its_answers_and_main_measures():
    full, result = pv.demo(), pv.demo(min_cell=10)
    assert [item.short for item in result.study.answers] == [
        item.short for item in full.study.answers
    ]
    for name in ("summary", "main_changes", "groups", "cohort", "flow", "case_mix"):
        assert result.table(name).equals(full.table(name))
    assert {"calibration", "roc", "decision", "event_curves"} <= {
        plot.name for plot in result.study.plots
    }
    assert all(len(slider.stops) > 2 for slider in result.study.sliders)
    at_risk = [row.counts for plot in result.study.plots for row in plot.figure.counts]
    assert at_risk
    assert not any(0 < a - b < 10 for counts in at_risk for a, b in pairwise((*counts, 0)))


def test_a_saved_result_is_treated_as_a_fresh_one(tmp_path):
    options = {
        **SURVIVAL_OPTIONS,
        "risk": ["risk", "risk_pgr"],
        "by": "grade",
        "threshold": [0.3, 0.5],
    }
    pv.validate(GBSG, **options, min_cell=1).save(tmp_path / "full.json")
    fresh = pv.validate(GBSG, **options, min_cell=10)
    from_saved = pv.report(tmp_path / "full.json", min_cell="10")
    assert replace(from_saved.study, provenance=None) == replace(fresh.study, provenance=None)
    assert "--min-cell 10" in fresh.study.provenance.command
    assert "--min-cell 10" in from_saved.study.provenance.advice

    fresh.save(tmp_path / "hidden.json")
    assert pv.report(tmp_path / "hidden.json", min_cell=5).study == fresh.study


def test_elements_without_a_policy_are_suppressed():
    report = get_command_result("validate").study
    novel = replace(
        report.add_facts(Statement("Twins", "7777", UNCHECKED)),
        measures=(*report.measures, Estimate(measure="twins", estimate=7777.0)),
        findings=(
            *report.findings,
            Finding("twins", "There are 7777.", "problem", policy=UNCHECKED),
        ),
        tables=(
            *report.tables,
            replace(report.tables[0], name="twins", note="7777", policy=UNCHECKED),
        ),
        plots=(
            *report.plots,
            replace(report.plots[0], name="twins", caption="7777", policy=UNCHECKED),
        ),
    )
    result = pv.Result(apply_min_cell(novel, 5))
    assert not re.search(r"(?<![\w.])7777", json.dumps(result.to_dict()))
    assert [item.level for item in result.findings if item.code == "twins"] == ["problem"]


def test_published_counts_with_a_small_cell_hide_their_study():
    result = pv.counts(DATASETS_DIRECTORY / "case_studies.csv", min_cell=5)
    table = pl.read_csv(DATASETS_DIRECTORY / "case_studies.csv")
    cells = pl.concat_list("events", pl.col("patients") - pl.col("events"))
    small = set(table.filter(cells.list.eval(pl.element().is_between(1, 4)).list.any())["study"])
    with_auc = {row.model for row in result.study.measures if row.measure == "auc" and row.se}
    assert with_auc == set(table["study"]) - small != set()


def test_a_small_pooled_study_causes_complementary_suppression(tmp_path):
    table = {
        "study": list("abcde"),
        "auc": [0.7, 0.72, 0.68, 0.75, 0.8],
        "auc_se": [0.02, 0.03, 0.03, 0.04, 0.1],
        "patients": [900, 700, 500, 300, 100],
        "events": [90, 70, 50, 30, 3],
    }
    pl.DataFrame(table).write_csv(tmp_path / "review.csv")
    result = pv.pool(tmp_path / "review.csv", min_cell=5)
    assert result.table("studies")["events"].to_list() == [90, 70, None, None, None]
    assert result["auc"].estimate == pv.pool(tmp_path / "review.csv")["auc"].estimate


def test_the_broker_hides_what_it_found_on_sealing(tmp_path):
    data = pl.read_csv(GBSG)
    data = data.with_columns(data["event"].scatter([5, 6], None))
    vault = {"vault": tmp_path / "vault"}
    pv.broker.seal(
        data, id="id", outcome="event", missing="drop", output=tmp_path / "blinded.csv", **vault
    )
    predictions = data.drop_nulls().select("id", "risk")
    with pytest.raises(pv.InputError, match="No look was used"):
        pv.broker.score(predictions, id="id", risk="risk", min_cell=2, **vault)
    result = pv.broker.score(predictions, id="id", risk="risk", min_cell=5, **vault)
    [dropped] = [item for item in result.findings if item.code == "rows_dropped"]
    assert not re.search(r"\d", dropped.message)
    assert pv.broker.log(**vault, min_cell=5).table("log").height == 1
