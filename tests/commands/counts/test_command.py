"""Published tables, and predictive values without one."""

import math

import pytest
from support.assertions import get_finding, get_finding_codes

import prognoval as pv


def make_counts_table(**cohorts):
    """Each cohort is its groups' events and patients, from the best prognosis to the worst."""
    rows = [
        (name, f"group {rank}", rank, *group)
        for name, groups in cohorts.items()
        for rank, group in enumerate(groups, 1)
    ]
    columns = map(list, zip(*rows, strict=True))
    return dict(zip(("cohort", "group", "rank", "events", "patients"), columns, strict=True))


ASTHMA = make_counts_table(Fischl=[(4, 120), (81, 85)], Centor=[(18, 65), (11, 21)])


@pytest.mark.parametrize(
    ("worst", "best", "limits"),
    [
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((9, 10), (3, 10), (0.1705, 0.8090)),
        ((5, 56), (0, 29), (-0.0381, 0.1926)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
        ((10, 10), (0, 20), (0.6791, 1)),
    ],
)
def test_psep_has_the_limits_of_newcombe_1998(worst, best, limits):
    row = pv.counts(make_counts_table(only=[best, worst]))["psep"]
    assert (row.lower, row.upper) == pytest.approx(limits, abs=5e-5)


def test_limits_at_none_and_all_are_exact():
    result = pv.counts(make_counts_table(only=[(0, 20), (29, 29)]))
    z_squared = 1.959964**2
    assert (result["p_best"].lower, result["p_worst"].upper, result["auc"].upper) == (0, 1, 1)
    assert result["p_worst"].lower == pytest.approx(29 / (29 + z_squared))
    assert result["p_best"].upper == pytest.approx(z_squared / (20 + z_squared))


def test_the_change_in_psep_from_the_first_cohort():
    result = pv.counts(ASTHMA, interval="wald")
    row = result.get("psep", cohort="Centor", versus="Fischl")
    counts = zip(ASTHMA["events"], ASTHMA["patients"], strict=True)
    se = math.sqrt(sum(events * (size - events) / size**3 for events, size in counts))
    change = (11 / 21 - 18 / 65) - (81 / 85 - 4 / 120)
    assert (row.estimate, row.se, row.upper) == pytest.approx((change, se, change + 1.959964 * se))
    assert "PSEP fell by 0.67" in get_finding(result, "psep_fell").message


def test_a_rise_in_psep_is_only_a_note():
    result = pv.counts(make_counts_table(Centor=[(18, 65), (11, 21)], Fischl=[(4, 120), (81, 85)]))
    assert get_finding(result, "psep_rose").level == "note"


def test_the_first_cohort_supplies_predicted_risks_with_their_error():
    carried = pv.counts(ASTHMA).get("oe_ratio", cohort="Centor")
    assert carried.estimate == pytest.approx(29 / (65 * 4 / 120 + 21 * 81 / 85))
    with_known_risks = pv.counts(ASTHMA | {"predicted": [4 / 120, 81 / 85] * 2})
    exact = with_known_risks.get("oe_ratio", cohort="Centor")
    assert exact.estimate == pytest.approx(carried.estimate)
    assert carried.lower < exact.lower < exact.upper < carried.upper


def test_the_error_of_predicted_risks_reaches_the_slope():
    # Two groups fit a line exactly, so the slope is a ratio of two log odds ratios.
    result = pv.counts(
        make_counts_table(a=[(200, 1000), (600, 1000)], b=[(300, 1000), (500, 1000)])
    )
    first, second = math.log(6), math.log(7 / 3)
    variances = (1 / 200 + 1 / 800 + 1 / 600 + 1 / 400), (1 / 300 + 1 / 700 + 2 / 500)
    se = second / first * math.sqrt(variances[0] / first**2 + variances[1] / second**2)
    row = result.get("calibration_slope", cohort="b")
    assert row.estimate == pytest.approx(second / first)
    assert row.se == pytest.approx(se, rel=0.01)


def test_a_case_control_sample_supplies_no_risks_and_no_change():
    result = pv.counts(ASTHMA | {"case_control": [1, 1, 0, 0]})
    assert "oe_ratio" not in result
    assert "not comparable" in result.get("psep", cohort="Fischl").note
    assert result.get("psep", versus="Fischl").estimate is None
    assert result.get("auc", versus="Fischl").estimate < 0
    assert get_finding_codes(result) & {"case_control", "psep_fell"} == {"case_control"}


def test_other_groups_give_no_change_in_psep():
    result = pv.counts(ASTHMA | {"group": ["under 4", "4 or more", "under 2", "2 or more"]})
    assert "groups differ" in result.get("psep", versus="Fischl").reason


def test_cohorts_are_compared_only_within_a_study():
    result = pv.counts(ASTHMA | {"study": ["one", "one", "two", "two"]})
    assert [row for row in result.study.measures if row.versus] == []


def test_small_groups_are_merged_alike_in_every_cohort():
    groups = make_counts_table(a=[(5, 50), (20, 50), (30, 50)], b=[(5, 50), (10, 45), (5, 5)])
    result = pv.counts(groups, min_group_size=20)
    assert [result.get("p_worst", cohort=name).estimate for name in "ab"] == [0.5, 0.3]


def test_a_threshold_flags_by_predicted_risk_whatever_the_rank():
    groups = make_counts_table(only=[(10, 100), (20, 100), (60, 100)]) | {
        "predicted": [0.1, 0.5, 0.3]
    }
    result = pv.counts(groups, threshold=0.4)
    assert result["ppv"].estimate == pytest.approx(0.2)
    assert result["psep"].estimate == pytest.approx(0.5)


def test_predictive_values_by_bayes_rule():
    result = pv.counts(sensitivity=0.8, specificity=0.9, prevalence=0.1)
    actual = [result[name].estimate for name in ("ppv", "npv", "psep")]
    assert actual == pytest.approx([8 / 17, 81 / 83, 8 / 17 - 2 / 83])
    assert result["ppv"].lower is None
    assert "no_intervals" in get_finding_codes(result)


def test_predictive_values_propagate_the_error_of_both_proportions():
    result = pv.counts(sensitivity=0.8, specificity=0.9, prevalence=0.1, cases=5000, controls=9000)
    se_of_logit = math.sqrt(0.2 / (0.8 * 5000) + 0.9 / (0.1 * 9000))
    assert result["ppv"].se == pytest.approx(8 / 17 * 9 / 17 * se_of_logit, rel=0.01)


ACCURACY_OPTIONS = {"sensitivity": 0.8, "specificity": 0.9, "prevalence": 0.1}


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (None, {"sensitivity": 0.8}, "--specificity and --prevalence"),
        (None, ACCURACY_OPTIONS | {"sensitivity": 80}, "80%"),
        (None, ACCURACY_OPTIONS | {"prevalence": 0}, "--prevalence"),
        (None, ACCURACY_OPTIONS | {"cases": 10}, "--controls"),
        (None, ACCURACY_OPTIONS | {"level": 0.9}, "--level"),
        (None, ACCURACY_OPTIONS | {"threshold": 0.2}, "--threshold"),
        (ASTHMA, {"prevalence": 0.1}, "--prevalence"),
        (ASTHMA, {"threshold": 0.2, "harm_threshold": 0.2}, "--harm-threshold"),
        (ASTHMA, {"measures": "uno_c"}, "--measures"),
        (make_counts_table(only=[(1, 9), (5, 9)]), {"threshold": 0.2}, "--threshold"),
        (make_counts_table(only=[(1, 9), (10, 9)]), {}, "more than"),
    ],
)
def test_invalid_options_are_rejected(groups, options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.counts(groups, **options)


def test_a_case_control_sample_is_not_told_to_give_a_harm_threshold():
    result = pv.counts(ASTHMA | {"case_control": [1, 1, 0, 0]}, harm_threshold=0.2)
    assert result["net_benefit"].cohort == "Centor"
    messages = " ".join(actual.message for actual in result.findings)
    assert "Net benefit is not given for Fischl" in messages
    assert "--harm-threshold" not in messages


def test_many_cohorts_get_every_number_and_no_figure():
    cohorts = {f"c{n}": [(n, 100), (50 + n, 100)] for n in range(1, 32)}
    result = pv.counts(make_counts_table(**cohorts), measures=["psep", "auc"])
    assert result.get("psep", cohort="c31").estimate == pytest.approx(0.5)
    assert result.study.plots == ()
    assert "not_drawn" in get_finding_codes(result)


def test_a_table_too_long_for_published_counts_is_refused():
    with pytest.raises(pv.InputError, match="can have 2,000 rows"):
        pv.counts(make_counts_table(**{f"c{n}": [(1, 9), (5, 9)] for n in range(1001)}))
