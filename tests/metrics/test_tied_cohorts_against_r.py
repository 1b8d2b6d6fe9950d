import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support.assertions import assert_matches_reference, assert_same_numbers, collect_numbers
from support.cohorts import OUTCOME_KINDS, make_outcome_options

import prognoval as pv

REFERENCE = Path(__file__).parents[1] / "reference"
EXPECTED = json.loads((REFERENCE / "simulated.json").read_text())
HORIZON = 8
ANALYSIS_OPTIONS = {
    "risk": ["old", "new"],
    "threshold": 0.3,
    "cuts": [0.2, 0.35, 0.5],
    "measures": "all",
}


def read_cohort(kind):
    return pl.read_csv(REFERENCE / f"{kind}.csv").rename({"outcome": "event"}, strict=False)


@cache
def run_validation(kind):
    return pv.validate(read_cohort(kind), **make_outcome_options(kind, HORIZON), **ANALYSIS_OPTIONS)


def list_reference_cases(section):
    return [(kind, name) for kind in OUTCOME_KINDS for name in EXPECTED[kind][section]]


@pytest.mark.parametrize(("kind", "name"), list_reference_cases("measures"))
def test_metric(kind, name):
    assert_matches_reference(
        run_validation(kind).get(name, model="new"), EXPECTED[kind]["measures"][name]
    )


@pytest.mark.parametrize(("kind", "name"), list_reference_cases("differences"))
def test_paired_difference(kind, name):
    row = run_validation(kind).get(name, model="new", versus="old")
    assert_matches_reference(row, EXPECTED[kind]["differences"][name])


@pytest.mark.parametrize(
    ("kind", "name"), [("binary", "Chi-square"), ("survival", "Log-rank"), ("competing", "Gray")]
)
def test_tests_of_difference_and_trend(kind, name):
    rows = run_validation(kind).table("group_tests", model="new").to_dicts()
    assert [row["test"] for row in rows] == [f"{name} test", f"{name} test for trend"]
    # cmprsk has no test for trend.
    for row, expected in zip(rows, EXPECTED[kind]["tests"], strict=kind != "competing"):
        assert {key: row[key] for key in expected} == pytest.approx(expected, rel=1e-6, abs=0)


def test_grays_trend_over_two_groups_is_grays_test():
    options = make_outcome_options("competing", HORIZON)
    result = pv.validate(read_cohort("competing"), **options, risk="new", groups=2, measures="psep")
    overall, trend = result.table("group_tests")["chi_square"]
    assert trend == pytest.approx(overall)


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_odds_and_hazard_ratios(kind):
    groups = run_validation(kind).table("groups", model="new")
    actual = groups.select("ratio", "ratio_lower", "ratio_upper")[1:].to_numpy()
    expected = np.array(EXPECTED[kind]["ratios"])
    np.testing.assert_allclose(actual[:, 0], expected[:, 0], atol=1e-6)
    # On the log scale, each limit's distance is a multiple of the standard error.
    margins, expected_margins = (np.log(row[:, 1:] / row[:, :1]) for row in (actual, expected))
    np.testing.assert_allclose(margins, expected_margins, rtol=0.01)


def get_figure(kind, name):
    plots = run_validation(kind).study.plots
    [figure] = [plot.figure for plot in plots if (plot.name, plot.model) == (name, "new")]
    return figure


def compute_aalen_johansen(time, event, query_times):
    risk, survival, steps = 0.0, 1.0, {}
    for exit_time in np.unique(time):
        exits, at_risk = event[time == exit_time], np.sum(time >= exit_time)
        steps[exit_time] = risk = risk + survival * np.sum(exits == 1) / at_risk
        survival *= 1 - np.count_nonzero(exits) / at_risk
    return np.array(
        [max([0, *(r for t, r in steps.items() if t <= query_time)]) for query_time in query_times]
    )


@pytest.mark.parametrize("kind", OUTCOME_KINDS[1:])
def test_event_curves_and_separation_over_time(kind):
    """Figures choose their own times, so R checks the estimator that checks their points."""
    time, event, risk = (read_cohort(kind)[name].to_numpy() for name in ("time", "event", "new"))
    groups = [np.digitize(risk, ANALYSIS_OPTIONS["cuts"]) == group for group in range(4)]

    def compute_curve(group, query_times):
        return compute_aalen_johansen(time[group], event[group], query_times)

    lines = get_figure(kind, "event_curves").series
    for group, line, reference in zip(groups, lines, EXPECTED[kind]["event_curves"], strict=True):
        np.testing.assert_allclose(compute_curve(group, [0, 2, 4, 6, 8]), reference, atol=1e-9)
        np.testing.assert_allclose(
            line.y, compute_curve(group, line.x), atol=1e-4
        )  # They are rounded.
        assert (line.x[0], line.x[-1]) == (0, HORIZON)
        assert set(time[group & (event == 1) & (time <= HORIZON)]) <= set(line.x)
    line = get_figure(kind, "psep_over_time").series[-1]
    assert len(line.x) > 5
    expected = compute_curve(groups[-1], line.x) - compute_curve(groups[0], line.x)
    np.testing.assert_allclose(line.y, expected, atol=1e-4)


@pytest.mark.parametrize("kind", OUTCOME_KINDS[1:])
def test_numbers_at_risk(kind):
    time, risk = (read_cohort(kind)[name].to_numpy() for name in ("time", "new"))
    rows = get_figure(kind, "event_curves").counts
    assert len(rows) == 4
    for group, row in enumerate(rows):
        group_times = time[np.digitize(risk, ANALYSIS_OPTIONS["cuts"]) == group]
        assert row.counts == tuple((group_times >= query_time).sum() for query_time in row.x)


@pytest.mark.parametrize("kind", OUTCOME_KINDS[1:])
def test_follow_up_cut_at_the_horizon_changes_nothing(kind):
    truncated = read_cohort(kind).with_columns(
        time=pl.col("time").clip(upper_bound=HORIZON),
        event=pl.col("event") * (pl.col("time") <= HORIZON),
    )
    result = pv.validate(truncated, **make_outcome_options(kind, HORIZON), **ANALYSIS_OPTIONS)
    assert_same_numbers(collect_numbers(result), collect_numbers(run_validation(kind)))


@pytest.mark.parametrize("table", EXPECTED["fisher"], ids=lambda table: str(table["events"]))
def test_fishers_exact_test(table):
    ranks = list(range(1, len(table["events"]) + 1))
    counts = {name: table[name] for name in ("events", "patients")}
    result = pv.counts({"group": ranks, "rank": ranks, **counts})
    test = result.table("group_tests").row(0, named=True)
    assert test["test"] == "Fisher's exact test"
    assert test["p_value"] == pytest.approx(table["p_value"], rel=1e-6)
