"""The estimates of `alerts`, against a worked example, a plain reference and `validate`."""

import itertools

import polars as pl
import pytest
from scipy import stats
from support.wards import (
    WORKED_EXAMPLE,
    Stay,
    build_tables,
    compute_reference,
    draw_sparse_stays,
    draw_stays,
    list_encounters,
    run_stays,
    run_tables,
)

import prognoval
from prognoval import InputError


def select_estimates(result, threshold, window, snooze, subgroup=None):
    return {
        row.measure: row.estimate
        for row in result.study.measures
        if row.subgroup == subgroup
        and row.threshold in (None, threshold)
        and row.horizon in (None, window)
        and row.snooze in (None, snooze)
    }


def test_worked_example():
    result = run_stays(WORKED_EXAMPLE)
    assert result["alerts_per_100_days"].estimate == pytest.approx(600)
    assert result["alert_ppv"].estimate == pytest.approx(1 / 3)
    assert result.get("event_sensitivity", horizon=4, snooze=3, threshold=5).estimate == 1
    assert result["lead_time"].estimate == 5
    assert "600 alerts a day, of which 200 true" in result.study.answers[0].text


def test_first_and_last_scores_bound_an_encounter_without_stays():
    scores, events, _ = build_tables(WORKED_EXAMPLE)
    assert run_tables(scores, events)["alerts_per_100_days"].estimate == pytest.approx(7200 / 7)


@pytest.mark.parametrize(("onset", "hours_at_risk"), [(8, 10), (9, 11), (2000, 11)])
def test_onset_after_the_last_score_adds_at_most_one_window_at_risk(onset, hours_at_risk):
    scores, events, _ = build_tables(WORKED_EXAMPLE)
    result = run_tables(scores, events.with_columns(onset=onset))
    assert result["alerts_per_100_days"].estimate == pytest.approx(3 * 2400 / hours_at_risk)


@pytest.mark.parametrize(("seed", "min_lead"), [(0, 0), (1, 0), (2, 2)])
def test_grid_matches_reference(seed, min_lead):
    stays = draw_stays(seed)
    result = run_stays(
        stays,
        threshold=[4, 8],
        window=["3h", "8h"],
        snooze=[0, "120min", "6h"],
        min_lead=f"{min_lead}h",
        cluster="patient",
        acted_at="acted",
    )
    for rule in itertools.product([4, 8], [3, 8], [0, 2, 6]):
        expected = compute_reference(stays, *rule, min_lead)
        assert select_estimates(result, *rule) == pytest.approx(expected)
    for row in result.study.measures:
        assert row.lower <= row.estimate <= (row.upper or row.estimate)


def test_open_stays_are_censored_at_the_last_time():
    stays = [s._replace(end=min(s.end, 90)) for s in draw_stays(3) if s.start < 88]
    stays = [
        s._replace(
            onsets=[t for t in s.onsets if t <= 90], scores=[p for p in s.scores if p[0] <= 90]
        )
        for s in stays
    ]
    scores, events, table = build_tables(stays)
    expected = compute_reference(stays, 5, 4, 3, extract_end=90)
    assert expected != compute_reference(stays, 5, 4, 3)
    open_table = table.with_columns(pl.col("end").replace(90, None))
    for result in (
        run_tables(scores, events, open_table, acted_at="acted"),
        run_tables(scores, events, table, acted_at="acted", extract_end=90),
    ):
        assert select_estimates(result, 5, 4, 3) == pytest.approx(expected)


def test_subgroup_matches_reference():
    stays = draw_stays(4)
    result = run_stays(stays, by="unit", acted_at="acted")
    expected = compute_reference(stays[::2], 5, 4, 3)
    del expected["events_per_100_days"]
    assert select_estimates(result, 5, 4, 3, "a") == pytest.approx(expected)
    centre_row = run_stays(stays, centre="unit").get("alert_ppv", centre="a")
    assert centre_row.estimate == pytest.approx(expected["alert_ppv"])


def test_reversed_score_gives_the_same_alerts():
    stays = draw_stays(5)
    scores, events, table = build_tables(stays)
    options = {"lower_is_riskier": "x", "threshold": -5, "acted_at": "acted"}
    result = run_tables(scores.with_columns(-pl.col("x")), events, table, **options)
    assert select_estimates(result, -5, 4, 3) == pytest.approx(compute_reference(stays, 5, 4, 3))


def test_window_measures_agree_with_validate_on_clustered_scores():
    stays = draw_stays(6)
    rows = [
        (stay.patient, (value + 0.5) / 10, onset is not None and onset <= time + 4)
        for stay, onset, scores in list_encounters(stays)
        for time, value in scores
    ]
    options = {"risk": "x", "threshold": 0.5, "cluster": "patient"}
    frame = pl.DataFrame(rows, ["patient", "x", "y"], orient="row")
    names = ["auc", "sensitivity", "specificity", "ppv", "brier"]
    expected = prognoval.validate(frame, outcome="y", measures=names, **options)
    scores, events, table = build_tables(stays)
    scores = scores.with_columns((pl.col("x") + 0.5) / 10)
    result = run_tables(scores, events, table, score=None, measures="brier", **options)
    for name in names:
        assert result[name].estimate == pytest.approx(expected[name].estimate)
        # The two differ in their small-sample factors.
        assert result[name].se == pytest.approx(expected[name].se, rel=0.03)


def test_copies_of_a_patient_do_not_narrow_intervals():
    stays = [stay._replace(patient=stay.id) for stay in draw_stays(7, 200)]
    copies = [*stays, *(stay._replace(id=stay.id + 1000) for stay in stays)]
    single, doubled = (run_stays(ward, cluster="patient") for ward in (stays, copies))
    for name in ("alerts_per_100_days", "event_sensitivity", "alert_ppv", "auc", "encounter_auc"):
        assert doubled[name].se == pytest.approx(single[name].se, rel=0.03)


def test_events_with_no_score_in_the_window_do_not_narrow_its_auc():
    expected, actual = (run_stays(draw_sparse_stays(count, 5))["auc"] for count in (5, 60))
    assert (actual.lower, actual.upper) == pytest.approx((expected.lower, expected.upper))


def test_specificity_has_the_degrees_of_freedom_of_patients_with_false_positives():
    stays = [
        Stay(i, i, 0, 30, [12] * (i >= 90), [(time, 9 * (i < 4)) for time in range(5)])
        for i in range(100)
    ]
    row = run_stays(stays)["specificity"]
    # Wilson's limits solve the score equation. Each patient is one Bernoulli observation.
    effective_size = 99 / (1 - 1 / 500)
    statistic = (0.96 - row.lower) / (row.lower * (1 - row.lower) / effective_size) ** 0.5
    assert statistic == pytest.approx(stats.t.ppf(0.975, 3))


def test_rescaled_score_is_no_better_at_equal_burden():
    scores, events, table = build_tables(draw_stays(8))
    scores = scores.with_columns(y=pl.col("x") * 10)
    result = run_tables(scores, events, table, score=["x", "y"], threshold="x=5")
    assert result.get("matched_sensitivity", versus="x").estimate == 0
    assert result.table("matched_thresholds")["matched"].to_list() == ["50"]


def test_coarse_score_is_interpolated_to_equal_burden():
    stays = draw_stays(9)
    scores, events, table = build_tables(stays)
    scores = scores.with_columns(y=pl.col("x") // 4)
    result = run_tables(scores, events, table, score=["x", "y"], threshold="x=6")
    low, reference, high = (compute_reference(stays, threshold, 4, 3) for threshold in (4, 6, 8))
    burden, caught = "alerts_per_100_days", "event_sensitivity"
    weight = (reference[burden] - high[burden]) / (low[burden] - high[burden])
    expected = weight * low[caught] + (1 - weight) * high[caught] - reference[caught]
    assert result.get("matched_sensitivity", versus="x").estimate == pytest.approx(expected)


def test_timing_plots_match_worked_example():
    plots = {plot.name: plot.figure.series[0] for plot in run_stays(WORKED_EXAMPLE).study.plots}
    assert (plots["alert_burden"].x, plots["alert_burden"].y) == ((600,), (1,))
    assert plots["lead_time"].y[:7] == (1, 1, 1, 1, 1, 1, 0)
    assert plots["run_up"].y == (7, 7, 2, 6, 6)


def test_protocol_judges_each_snooze_or_the_one_named():
    criteria = [
        {"measure": "event_sensitivity", "at_least": 0.05},
        {"measure": "alerts_per_100_days", "at_most": 10, "snooze": 6},
    ]
    protocol = {"aim": "Warn early", "snooze": ["0", "6h"], "criteria": criteria}
    verdict = run_stays(draw_stays(0), snooze=None, protocol=protocol).verdicts.clinical
    assert sorted((result.measure, result.verdict) for result in verdict.criteria) == [
        ("alerts_per_100_days", "not met"),
        *[("event_sensitivity", "met")] * 2,
    ]


def test_other_commands_refuse_alert_criteria_and_results():
    protocol = {"aim": "Warn", "criteria": [{"measure": "alert_ppv", "at_least": 0.1}]}
    with pytest.raises(InputError, match="prognoval alerts"):
        prognoval.validate({"y": [0, 1], "x": [1, 2]}, outcome="y", score="x", protocol=protocol)
    with pytest.raises(InputError, match="results of alerts"):
        prognoval.pool(run_stays(draw_stays(0)), run_stays(draw_stays(1)))
