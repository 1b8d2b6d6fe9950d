"""With no option, a saved file holds no count of one or two, and the Python result is exact."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.command_runs import COMMAND_RUNS, get_command_result

import prognoval as pv
from prognoval.core.estimate import SUPPRESSED_REASON


def simulate_cohort(patient_count, seed):
    rng = np.random.default_rng(seed)
    risk = 1 / (1 + np.exp(-rng.normal(-1, 1.3, patient_count)))
    columns = {
        "risk": risk,
        "other": np.clip(risk + rng.normal(0, 0.1, patient_count), 0.01, 0.99),
        "died": (rng.random(patient_count) < risk) * 1,
        "site": rng.choice(list("abcde"), patient_count),
        "sex": rng.choice(["f", "m"], patient_count),
    }
    return pl.DataFrame(columns)


def save_and_load(result, directory):
    result.save(directory / "saved.json")
    return pv.report(directory / "saved.json")


def list_flagged_counts(report, risk, died):
    """Return how many patients lie above each cut that the results give."""
    events, controls = died.sum(), (1 - died).sum()
    thresholds = {stop.threshold for slider in report.sliders for stop in slider.stops}
    thresholds |= {
        row.threshold for row in report.measures if row.measure == "ppv" and row.estimate
    }
    figures = {plot.name: plot.figure.series[-1] for plot in report.plots}
    decision = figures["decision"]
    thresholds |= {x for x, y in zip(decision.x, decision.y, strict=True) if y is not None}
    counts = {int((risk >= threshold).sum()) for threshold in thresholds}
    roc = figures["roc"]
    counts |= {round(x * controls + y * events) for x, y in zip(roc.x, roc.y, strict=True)}
    groups = next(table.rows for table in report.tables if table.name == "groups")
    if isinstance(groups[0]["patients"], int):
        counts.add(risk.size - groups[0]["patients"])
    if isinstance(groups[-1]["patients"], int):
        counts.add(groups[-1]["patients"])
    return sorted(counts | {0, risk.size})


@pytest.mark.parametrize(("patient_count", "seed"), [(90, 0), (300, 1), (700, 2)])
def test_a_saved_decision_curve_is_exact_and_spans_no_wide_gap(patient_count, seed, tmp_path):
    data = simulate_cohort(patient_count, seed)
    risk, died = data["risk"].to_numpy(), data["died"].to_numpy()
    result = pv.validate(data, outcome="died", risk="risk", threshold=0.23)
    (plot,) = (p for p in save_and_load(result, tmp_path).study.plots if p.name == "decision")
    x, y = (np.array(v, float) for v in (plot.figure.series[-1].x, plot.figure.series[-1].y))
    expected = [np.mean((risk >= t) * (died - (1 - died) * t / (1 - t))) for t in x]
    is_drawn = ~np.isnan(y)
    np.testing.assert_allclose(y[is_drawn], np.compress(is_drawn, expected), atol=1e-5)
    assert 0.23 in x[is_drawn]
    assert np.diff(x)[is_drawn[1:] & is_drawn[:-1]].max() <= 0.15 * plot.figure.x.limits[1]
    assert "Some thresholds are hidden" in plot.caption


@pytest.mark.parametrize(("patient_count", "seed"), [(90, 0), (300, 1), (700, 2), (3000, 3)])
def test_all_cuts_lie_on_one_grid(patient_count, seed, tmp_path):
    data = simulate_cohort(patient_count, seed)
    risk, died = data["risk"].to_numpy(), data["died"].to_numpy()
    events_above = np.append(0, np.cumsum(died[np.argsort(-risk)]))

    def count_small_cells(report):
        counts = list_flagged_counts(report, risk, died)
        assert len(counts) > min(patient_count / 30, 40)
        bands = [(b - a, events_above[b] - events_above[a]) for a, b in combinations(counts, 2)]
        return sum(0 < count < 3 for size, events in bands for count in (events, size - events))

    result = pv.validate(data, outcome="died", risk="risk", threshold=[0.1, 0.105, 0.3])
    assert count_small_cells(result.study) > 0
    assert count_small_cells(save_and_load(result, tmp_path).study) == 0


def test_a_threshold_that_flags_one_patient_is_saved_only_on_request(tmp_path):
    data = simulate_cohort(400, 4)
    options = {"outcome": "died", "risk": "risk", "threshold": [0.3, data["risk"].max()]}
    result = pv.validate(data, **options)
    assert result.get("share_flagged", threshold=data["risk"].max()).estimate == 1 / 400
    saved = save_and_load(result, tmp_path)
    hidden = {row.threshold for row in saved.study.measures if row.reason == SUPPRESSED_REASON}
    assert hidden == {data["risk"].max()}
    assert saved.get("ppv", threshold=0.3) == result.get("ppv", threshold=0.3)
    assert "--min-cell 1" in saved.findings[-1].message
    unsuppressed = save_and_load(pv.validate(data, **options, min_cell=1), tmp_path)
    assert unsuppressed.study.measures == result.study.measures


@pytest.mark.parametrize("size", [1, 2])
def test_a_tiny_centre_cannot_be_found_by_subtraction(size, tmp_path):
    data = simulate_cohort(600, 5)
    data = data.with_columns(data["site"].scatter(range(size), "tiny"))
    result = pv.validate(data, outcome="died", risk="risk", centre="site")
    rows = [row for row in save_and_load(result, tmp_path).study.measures if row.centre and row.n]
    shown_counts = {row.centre: (row.n, row.events) for row in rows}
    assert 1 < len(shown_counts) < 4
    patients, events = np.subtract(
        (600, data["died"].sum()), np.sum([*shown_counts.values()], axis=0)
    )
    assert min(events, patients - events) >= 3


def test_a_subgroup_that_is_another_plus_one_patient_is_not_saved(tmp_path):
    data = simulate_cohort(600, 6)
    extra = int(np.flatnonzero(data["sex"] == "m")[0])
    data = data.with_columns(screened=data["sex"].clone().scatter(extra, "f"))
    result = pv.validate(data, outcome="died", risk="risk", by=["sex", "screened"], measures="auc")
    sizes = {row.n for row in save_and_load(result, tmp_path).study.measures if row.n}
    assert all(abs(a - b) > 2 for a, b in combinations(sizes, 2))


def test_a_large_cohort_loses_no_estimate_finding_or_table(tmp_path):
    options = {"risk": ["risk", "other"], "by": "sex", "centre": "site", "threshold": 0.3}
    result = pv.validate(simulate_cohort(8000, 7), outcome="died", **options)
    exact, saved = result.study, save_and_load(result, tmp_path).study
    for name in ("measures", "findings", "facts", "answers", "verdicts", "source"):
        assert getattr(saved, name) == getattr(exact, name)
    assert [table.rows for table in saved.tables] == [table.rows for table in exact.tables]
    assert [plot.name for plot in saved.plots] == [plot.name for plot in exact.plots]


@pytest.mark.parametrize("command", COMMAND_RUNS)
def test_every_command_saves_its_main_results(command, tmp_path):
    exact, saved = (
        get_command_result(command).study,
        save_and_load(get_command_result(command), tmp_path).study,
    )
    hidden = [row for row in saved.measures if row.reason == SUPPRESSED_REASON]
    assert {row.measure for row in hidden if row.threshold is None} == set()
    assert saved.facts == exact.facts
    assert {table.name for table in saved.tables} == {table.name for table in exact.tables}
    assert {plot.name for plot in saved.plots} == {plot.name for plot in exact.plots}
    assert '"cuts": [' not in (tmp_path / "saved.json").read_text()


def test_the_minimum_of_a_saved_file_can_be_raised(tmp_path):
    data = simulate_cohort(400, 8)
    data = data.with_columns(data["site"].scatter(range(2), "tiny"))
    pv.validate(data, outcome="died", risk="risk", by="site").save(tmp_path / "default.json")
    raised = pv.report(tmp_path / "default.json", min_cell=20).study
    shown_counts = {
        row.subgroup: (row.n, row.events) for row in raised.measures if row.subgroup and row.n
    }
    remainder = np.subtract(
        (400, data["died"].sum()), np.sum([(0, 0), *shown_counts.values()], axis=0)
    )
    assert all(min(events, n - events) >= 20 for n, events in [*shown_counts.values(), remainder])
    assert [finding.code for finding in raised.findings].count("small_counts_hidden") == 1


def test_a_column_name_changes_no_finding():
    path = Path(pv.__file__).parent / "datasets" / "pbc_visits.csv"
    options = {"time": "time", "event": "event", "cause": 1, "id": "id", "visit": "visit_day"}

    def list_messages(name):
        data = pl.read_csv(path).rename({"bili": name})
        result = pv.validate(data, **options, landmark=[365, 730], horizon=730, score=name)
        return [finding.message.replace(name, "X") for finding in result.findings]

    assert list_messages("landmark_risk") == list_messages("bilirubin")


def test_results_saved_without_summaries_are_suppressed_by_their_text(tmp_path):
    stored = shutil.copy(Path(__file__).parents[2] / "formats" / "1" / "results.json", tmp_path)
    content = json.loads(Path(stored).read_text())
    unsuppressed, suppressed = pv.report(stored).study, pv.report(stored, min_cell=3).study
    assert unsuppressed.cohort_summary.size.count == content["measures"][0]["n"]
    assert set(unsuppressed.facts) <= set(suppressed.facts)
    assert all(
        element.policy.content != "unchecked"
        for element in (*unsuppressed.tables, *unsuppressed.plots)
    )
    assert suppressed.measures[0] == unsuppressed.measures[0]
