"""Small-cell suppression of `alerts`, which counts events."""

import itertools
import json

import pytest
from support.wards import WORKED_EXAMPLE, Stay, draw_sparse_stays, draw_stays, run_stays

import prognoval

GRID = {"threshold": list(range(1, 10)), "window": ["3h", "4h"], "snooze": [0, "3h"], "by": "unit"}
EVENT_SHARES = ("event_sensitivity", "encounter_sensitivity")


def list_counts(rows, subgroup):
    return {
        (row.measure, row.threshold, row.horizon, row.snooze): round(row.estimate * row.events)
        for row in rows
        if row.measure in EVENT_SHARES and row.subgroup == subgroup and row.estimate is not None
    }


def has_small_difference(counts, min_cell):
    return any(0 < abs(a - b) < min_cell for a, b in itertools.combinations([0, *counts], 2))


@pytest.mark.parametrize("min_cell", [3, 5])
def test_no_subtraction_gives_a_small_count(min_cell):
    stays = draw_stays(0, 300)
    assert has_small_difference(
        list_counts(run_stays(stays, **GRID).study.measures, None).values(), 3
    )
    rows = run_stays(stays, min_cell=min_cell, **GRID).study.measures
    overall, *strata = (list_counts(rows, label) for label in (None, "a", "b"))
    for counts in (overall, *strata):
        assert len(counts) > 3
        assert not has_small_difference(counts.values(), min_cell)
    for counts in strata:
        assert not any(0 < overall[key] - count < min_cell for key, count in counts.items())


def test_saved_file_hides_the_results_of_one_event(tmp_path):
    run_stays(WORKED_EXAMPLE).save(tmp_path / "results.json")
    document = json.loads((tmp_path / "results.json").read_text())
    assert {row["estimate"] for row in document["measures"]} == {None}
    assert document["plots"] == []
    assert ["Events", "hidden"] in document["facts"]
    assert "600" not in json.dumps([document["answers"], document["tables"]])


@pytest.mark.parametrize(("scored_event_count", "is_hidden"), [(1, True), (5, False), (59, False)])
def test_window_auc_is_hidden_if_few_events_have_a_score(scored_event_count, is_hidden):
    result = run_stays(draw_sparse_stays(60, scored_event_count), min_cell=5)
    (row,) = (row for row in result.study.measures if row.measure == "auc")
    assert (row.estimate is None) == is_hidden


@pytest.mark.parametrize(("late_count", "expected"), [(19, "hidden"), (10, 10), (20, 20)])
def test_a_line_is_hidden_if_it_covers_all_but_a_few_events(late_count, expected):
    scores = [(0, 4), (9, 6), (11, 7)]
    stays = [
        Stay(index, index, 0, 30, [10] * (index < 20), scores[: 2 + (index < late_count)])
        for index in range(60)
    ]
    (table,) = (t for t in run_stays(stays, min_cell=3).study.tables if t.name == "rows")
    (line,) = (row for row in table.rows if row["status"] == "At or after onset")
    assert line["encounters"] == expected


def test_a_finding_hides_a_count_of_all_but_one_event():
    findings = run_stays(draw_sparse_stays(60, 1), min_cell=3).findings
    (message,) = (f.message for f in findings if f.code == "events_without_recent_scores")
    assert "59" not in message


def test_saved_results_can_be_suppressed_later(tmp_path):
    stays = draw_stays(1, 200)
    run_stays(stays, min_cell=1, **GRID).save(tmp_path / "results.json")
    later = prognoval.report(tmp_path / "results.json", min_cell=5).study
    expected = run_stays(stays, min_cell=5, **GRID).study
    assert (later.measures, later.tables, later.answers) == (
        expected.measures,
        expected.tables,
        expected.answers,
    )


def test_hidden_estimate_is_hidden_in_its_verdict():
    protocol = {"aim": "Warn", "criteria": [{"measure": "alert_ppv", "at_least": 0.1}]}
    (result,) = run_stays(WORKED_EXAMPLE, protocol=protocol, min_cell=3).verdicts.clinical.criteria
    assert (result.estimate, result.is_suppressed) == (None, True)


def test_every_format_is_written(tmp_path):
    paths = [tmp_path / f"report.{suffix}" for suffix in ("html", "docx", "xlsx", "csv")]
    run_stays(draw_stays(2, 200), cluster="patient").save(*paths)
    assert "100 occupied beds" in paths[0].read_text()
    assert "snooze" in paths[-1].read_text().splitlines()[0]
