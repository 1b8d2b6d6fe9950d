"""Inputs on which other tools have failed. Every expected value is worked by hand."""

import numpy as np
import pandas as pd
import pytest
from support.assertions import (
    assert_same_numbers,
    assert_valid_result,
    collect_numbers,
    get_finding,
)
from support.cohorts import make_exact_cohort, make_outcome_options, make_tied_cohort

import prognoval as pv

FOLLOW_UP = {"time": "time", "event": "event"}
BINARY = {"outcome": "event", "risk": "risk"}


def validate_follow_up(time, event, score=None, **options):
    score = range(len(time), 0, -1) if score is None else score
    cohort = {"time": time, "event": event, "score": list(score)}
    return pv.validate(cohort, **FOLLOW_UP, score="score", **options)


def validate_binary(risk, event, **options):
    return pv.validate({"risk": risk, "event": event}, **BINARY, **options)


def test_follow_up_that_ends_at_the_horizon_makes_controls():
    result = validate_follow_up(
        [1, 3, 5, 5, 5], [1, 1, 0, 0, 0], [5, 2, 4, 3, 1], horizon=5, threshold=4
    )
    assert result["observed_risk"].estimate == pytest.approx(0.4)
    assert result["specificity"].estimate == pytest.approx(2 / 3)
    assert result["auc"].estimate == pytest.approx(4 / 6)


def test_a_horizon_past_follow_up_is_refused():
    with pytest.raises(pv.InputError, match=r"last usable --horizon is 5\."):
        validate_follow_up([1, 3, 5, 5, 5], [1, 1, 0, 0, 0], horizon=6)


def test_a_horizon_past_the_last_event_is_usable_if_nobody_is_left():
    assert validate_follow_up([1, 2, 3], [1, 0, 1], horizon=6)["observed_risk"].estimate == 1


def test_a_group_whose_follow_up_ends_early_is_not_estimable():
    result = validate_follow_up([1, 2, 3, 9], [1, 0, 1, 0], horizon=5, groups=2, min_group_size=1)
    assert "before the horizon" in result["p_worst"].reason
    assert result["psep"].estimate is None
    assert result["p_best"].estimate == 0.5


def test_an_event_tied_with_a_censoring_at_the_horizon():
    result = validate_follow_up([1, 2, 3, 3], [1, 0, 1, 0], [0, 0, 1, 0], horizon=3, threshold=1)
    assert result["observed_risk"].estimate == pytest.approx((1 + 1.5) / 4, abs=1e-15)
    # One flagged patient with a risk of 1, and three others with a risk of 1/3.
    assert result["sensitivity"].estimate == pytest.approx(1 / (1 + 3 * 1 / 3), abs=1e-15)


def test_unos_c_with_an_event_and_a_censoring_at_one_time():
    result = validate_follow_up([2, 2, 4, 6, 8], [1, 0, 1, 0, 0], [3, 5, 1, 2, 0])
    assert result["uno_c"].estimate == pytest.approx(43 / 68)


def test_follow_up_past_the_horizon_changes_nothing():
    def with_longest(time):
        cohort = make_tied_cohort("survival", 60)
        cohort["time"] = np.append(time, np.minimum(cohort["time"][1:], 6))
        return collect_numbers(
            pv.validate(cohort, **FOLLOW_UP, horizon=3, risk="new", measures="all")
        )

    assert_same_numbers(with_longest(10), with_longest(6))


@pytest.mark.parametrize(("cause", "risk"), [(1, 0.5), (2, 0.25)])
def test_two_causes_at_one_time(cause, risk):
    result = validate_follow_up([1, 1, 2, 3], [1, 2, 1, 0], horizon=3, cause=cause)
    assert result["observed_risk"].estimate == risk


def test_a_death_at_time_zero_counts():
    result = validate_follow_up([0, 2, 3, 4], [1, 0, 1, 0], horizon=1)
    assert result["observed_risk"].estimate == 0.25
    assert result["harrell_c"].estimate == 1


def test_a_negative_time_is_refused():
    with pytest.raises(pv.InputError, match=r'"time".*-2.*row'):
        validate_follow_up([1, -2, 3], [1, 0, 1], horizon=2)


@pytest.mark.parametrize("name", ["harrell_c", "uno_c"])
def test_concordance_without_a_comparable_pair(name):
    row = validate_follow_up([1, 2, 3], [0, 0, 1])[name]
    assert row.estimate is None
    assert "outlived" in row.reason


def test_a_horizon_in_the_wrong_unit():
    with pytest.raises(pv.InputError, match=r"no events by .* 2\..*from 6 to 120.*unit"):
        validate_follow_up([6, 30, 120], [1, 1, 0], horizon=2)


@pytest.mark.parametrize(
    ("event", "hint", "option", "risk"),
    [
        ([2, 1, 2, 1], "--censored", {"censored": 1}, 5 / 8),
        ([1, 2, 1, 0], "--cause", {"cause": 1}, 1 / 2),
    ],
)
def test_ambiguous_event_codes(event, hint, option, risk):
    with pytest.raises(pv.InputError, match=hint):
        validate_follow_up([1, 2, 3, 4], event, horizon=3)
    result = validate_follow_up([1, 2, 3, 4], event, horizon=3, **option)
    assert result["observed_risk"].estimate == pytest.approx(risk)


RISKS = [0.029, 0.01, 0.5, 0.2]


@pytest.mark.parametrize(
    "raw_value",
    [["Yes", "no", "YES", "No"], ["TRUE", "FALSE"] * 2, ["1.0", "0.0"] * 2, [True, False] * 2],
)
def test_alternative_spellings_of_one_and_zero(raw_value):
    assert_same_numbers(
        collect_numbers(validate_binary(RISKS, raw_value)),
        collect_numbers(validate_binary(RISKS, [1, 0, 1, 0])),
    )


@pytest.mark.parametrize("labels", [["Dead", "Alive"], [2, 1]])
def test_other_labels_need_the_positive_one(labels):
    with pytest.raises(pv.InputError, match="--positive"):
        validate_binary(RISKS, labels * 2)
    result = validate_binary(RISKS, labels * 2, positive=labels[0])
    assert_same_numbers(
        collect_numbers(result), collect_numbers(validate_binary(RISKS, [1, 0, 1, 0]))
    )


@pytest.mark.parametrize("threshold", [0.029, "2.9%"])
@pytest.mark.parametrize(
    ("raw_value", "options"),
    [(["2.9%", "1%", "50%", "20%"], {}), ([2.9, 1, 50, 20], {"percent": True})],
)
def test_percentages_are_flagged_at_their_own_value(raw_value, options, threshold):
    result = validate_binary(raw_value, [1, 0, 1, 0], threshold=threshold, **options)
    assert result["share_flagged"].estimate == 0.75
    assert collect_numbers(result) == collect_numbers(
        validate_binary(RISKS, [1, 0, 1, 0], threshold=0.029)
    )


def test_bare_risks_above_one_are_refused():
    with pytest.raises(pv.InputError, match=r"(?=.*--score)(?=.*--percent)"):
        validate_binary([2.9, 1, 50, 20], [1, 0, 1, 0])


def test_series_with_different_indexes_are_never_paired_by_position():
    with pytest.raises(pv.InputError, match="index"):
        validate_binary(pd.Series([0.1, 0.5, 0.9], list("abc")), pd.Series([1, 0, 0], list("cab")))


def test_unrelated_columns_change_nothing_and_the_frame_is_kept():
    cohort = make_tied_cohort("survival", 60)
    minimal_frame = pd.DataFrame({"t": cohort["time"], "d": cohort["event"], "p": cohort["new"]})
    frame = minimal_frame.assign(N=3, time=-1.0, risk=cohort["old"], weight=np.arange(60))
    before = frame.copy(deep=True)
    options = {"time": "t", "event": "d", "risk": "p", "horizon": 5}
    assert collect_numbers(pv.validate(frame, **options)) == collect_numbers(
        pv.validate(minimal_frame, **options)
    )
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("kind", ["binary", "competing"])
def test_the_callers_arrays_are_kept(kind):
    cohort = make_tied_cohort(kind, 60)
    options = {"risk": "old", "score": "new", "lower_is_riskier": "new", "measures": "all"}
    pv.validate(cohort, **make_outcome_options(kind), **options)
    np.testing.assert_equal(cohort, make_tied_cohort(kind, 60))


def test_risks_of_zero_and_one_stay_in():
    result = validate_binary([0, 0, 0.3, 0.6, 1, 1], [0, 1, 0, 1, 1, 0])
    assert (result["brier"].n, result["brier"].estimate) == (6, pytest.approx(0.375))
    assert "2 of them proved it wrong" in get_finding(result, "certain_risks").message
    assert_valid_result(result)


def test_the_intercept_holds_the_slope_at_one():
    result = pv.validate(make_exact_cohort([0.2, 0.5], [0.1, 0.4], group_size=100), **BINARY)
    assert result["calibration_intercept"].estimate == pytest.approx(0.556, abs=5e-4)
    assert result["calibration_slope"].estimate == pytest.approx(np.log(4) / np.log(6))


def test_a_risk_at_the_threshold_is_flagged():
    result = validate_binary([0, 0.2, 0.2, 0.8], [1, 0, 1, 0], threshold=0.2)
    assert result["net_benefit"].estimate == pytest.approx(0.125)


def test_a_threshold_of_one_is_refused():
    with pytest.raises(pv.InputError, match=r"--threshold.*below 1"):
        validate_binary([0, 0.2, 0.2, 0.8], [1, 0, 1, 0], threshold=1)


def test_more_pairs_than_a_32_bit_integer_holds():
    result = pv.validate(make_exact_cohort([0.25, 0.75], group_size=60_000), **BINARY)
    auc = result["auc"]
    # Each class's placements have a variance of 3/64.
    assert (auc.events, auc.estimate) == (60_000, 0.75)
    assert auc.se == pytest.approx(np.sqrt(2 * 3 / 64 / 59_999))
    assert_valid_result(result)


def test_resampling_continues_when_a_predictor_nearly_separates():
    event = np.zeros(40, int)
    event[[33, 35, 36, 37, 38, 39]] = 1
    result = validate_binary(np.linspace(0.02, 0.8, 40), event, bootstrap=100, jobs=1)
    assert result["calibration_slope"].estimate is None
    assert "of 100 bootstrap replicates failed" in result["calibration_slope"].reason
    assert result["brier"].method == "bootstrap percentile; widened for few events"
    failures = [
        finding.message for finding in result.findings if finding.code == "bootstrap_failures"
    ]
    assert any("calibration_slope" in text and "separate" in text for text in failures)
    assert_valid_result(result)


def test_resamples_that_lack_a_rare_class_are_counted():
    cohort = {"class": [1] * 49 + [2] * 49 + [3] * 2, "event": [0, 0, 0, 1] * 24 + [0, 1, 0, 1]}
    options = {"bootstrap": 400, "measures": "psep", "min_group_size": 1}
    result = pv.validate(cohort, outcome="event", group="class", **options)
    message = get_finding(result, "bootstrap_failures").message
    failed = int(message.split("up to ")[1].split()[0])
    # A resample lacks both of its rows with a chance of 0.98^100: 53 in 400, with an sd of 7.
    assert 53 - 21 < failed < 53 + 21


def test_text_deep_in_a_workbooks_numeric_column(tmp_path):
    scores = [float(row) for row in range(1500)]
    scores[1399] = "<5"
    path = tmp_path / "cohort.xlsx"
    pd.DataFrame({"event": [0, 1] * 750, "marker": scores}).to_excel(path, index=False)
    with pytest.raises(pv.InputError, match=r"<5.*B1401|B1401.*<5"):
        pv.validate(path, outcome="event", score="marker")


def test_one_risk_column_cannot_serve_two_horizons():
    with pytest.raises(pv.InputError, match="risks for one horizon"):
        pv.validate(make_tied_cohort("survival"), **FOLLOW_UP, risk="new", horizon=[3, 5])


@pytest.mark.parametrize(
    ("options", "nearest"),
    [({"treshold": 0.2}, "threshold"), ({"measures": "breir"}, "brier")],
)
def test_a_misspelling_gets_the_nearest_name(options, nearest):
    with pytest.raises(pv.InputError, match=f'Did you mean "{nearest}"'):
        validate_binary(RISKS, [1, 0, 1, 0], **options)
