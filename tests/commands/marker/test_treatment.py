"""Prognostic and predictive markers, in simulated trials with known effects."""

import numpy as np
import polars as pl
import pyreadstat
import pytest
from scipy.special import expit
from support.assertions import assert_same_numbers, collect_numbers, get_finding_codes
from support.markers import (
    OUTCOME_KINDS,
    PREDICTIVE_CODES,
    add_simulated_outcome,
    build_relative_effect_elements,
    compute_true_benefit,
    draw_skewed_trial,
    draw_trial,
    list_codes_without_resampling,
)

import prognoval as pv


def run_treatment(data, options, **overrides):
    return pv.marker.treatment(data, **{"replicates": 40} | options | overrides)


def test_a_prognostic_marker_is_rarely_called_predictive():
    codes_by_trial = [
        list_codes_without_resampling(*draw_trial(kind, 400, seed))
        for kind in OUTCOME_KINDS
        for seed in range(200)
    ]
    assert np.mean([bool(codes & PREDICTIVE_CODES) for codes in codes_by_trial]) <= 0.05
    assert np.mean(["prognostic" in codes for codes in codes_by_trial]) > 0.9


@pytest.mark.parametrize(("kind", "shape"), [("binary", "log-normal"), ("survival", "very skewed")])
def test_a_skewed_prognostic_marker_is_called_predictive_at_the_nominal_rate(kind, shape):
    trials = (draw_skewed_trial(kind, 2000, shape, seed) for seed in range(80))
    codes_by_trial = [list_codes_without_resampling(*trial) for trial in trials]
    assert np.mean([bool(codes & PREDICTIVE_CODES) for codes in codes_by_trial]) <= 0.1
    assert any("interaction_from_curve" in codes for codes in codes_by_trial)


def test_a_skewed_predictive_marker_is_detected_with_its_ratio():
    result = run_treatment(*draw_skewed_trial("survival", 3000, "log-normal", 1, interaction=-0.3))
    row = result["relative_interaction"]
    assert PREDICTIVE_CODES & get_finding_codes(result)
    assert row.lower < np.exp(-0.3 * 1.349) < row.upper < 1


@pytest.mark.parametrize(
    ("shape", "interaction", "modifier"),
    [
        ("very skewed", -0.3, np.positive),
        ("step", 0, np.positive),
        ("linear in a skewed", -0.2, np.exp),
    ],
)
def test_the_interaction_is_unbiased_on_any_scale(shape, interaction, modifier):
    trial_data = draw_skewed_trial("survival", 30_000, shape, 1, interaction, modifier=modifier)
    elements = build_relative_effect_elements(*trial_data)
    row = next(
        element
        for element in elements
        if getattr(element, "measure", None) == "relative_interaction"
    )
    expected = interaction * np.ptp(modifier(np.array([-0.6745, 0.6745])))
    assert np.log(row.estimate) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(("shape", "interaction"), [("very skewed", -0.6), ("U-shaped", 0)])
def test_benefits_and_the_rule_follow_a_curved_marker(shape, interaction):
    data, options = draw_skewed_trial("binary", 30_000, shape, 2, interaction)
    result = run_treatment(data, options, replicates=20, threshold=0.14)
    expected = compute_true_benefit(shape, np.array([-0.6745, 0.6745]), interaction)
    estimates = [result[name].estimate for name in ("benefit_low", "benefit_high")]
    assert estimates == pytest.approx(expected, abs=0.02)
    latent = np.random.default_rng(0).normal(size=10**5)
    best_gain = np.maximum(compute_true_benefit(shape, latent, interaction) - 0.14, 0).mean()
    gain = result.get("net_benefit", versus="treat none")
    assert gain.estimate == pytest.approx(best_gain, abs=0.01)
    assert "marker_curves" in get_finding_codes(result)


@pytest.mark.parametrize("marker", ["m", "log(m + 1)", "pol(m, 2)"])
def test_saturated_marker_ratios_match_the_2_by_2_tables(marker):
    """Each shape is saturated, so the ratios are those of the 2 by 2 tables at 0 and 1."""
    cells = {(0, 0): (300, 60), (0, 1): (300, 30), (1, 0): (150, 75), (1, 1): (150, 50)}
    cells |= {(5, 0): (30, 12), (5, 1): (30, 15)}
    values, arms = np.repeat(list(cells), [size for size, _ in cells.values()], axis=0).T
    died = np.concatenate([np.arange(size) < count for size, count in cells.values()])
    options = {"outcome": "died", "treatment": "arm", "marker": marker}
    result = run_treatment({"m": values, "arm": arms, "died": died}, options, replicates=20)
    assert result["treatment_ratio_low"].estimate == pytest.approx(4 / 9)
    assert result["treatment_ratio_high"].estimate == pytest.approx(1 / 2)
    assert result["benefit_high"].estimate == pytest.approx(25 / 150)


def test_a_u_shaped_marker_is_prognostic():
    codes = list_codes_without_resampling(*draw_skewed_trial("binary", 1000, "U-shaped", 1))
    assert "prognostic" in codes


def test_nonlinear_prognostic_effect_is_not_called_an_interaction():
    rng = np.random.default_rng(1)
    marker, arm = rng.exponential(size=20_000), rng.integers(2, size=20_000)
    index = 3 * np.log1p(marker) - 3 * arm
    data, options = add_simulated_outcome({"m": marker, "arm": arm}, index, "binary", rng)
    codes = list_codes_without_resampling(data, options | {"marker": "m", "treatment": "arm"})
    assert {"prognostic", "interaction_from_curve"} <= codes


@pytest.mark.parametrize(
    ("prognostic", "interaction", "code"),
    [
        (0.6, 0, "prognostic"),
        (0, -0.7, "predictive"),
        (0.6, -0.7, "prognostic_and_predictive"),
        (0, 0, "cannot_tell"),
    ],
)
def test_marker_role_follows_the_simulated_effects(prognostic, interaction, code):
    assert {code, "assumes_randomisation"} <= get_finding_codes(
        run_treatment(*draw_trial("survival", 1200, 1, prognostic, interaction))
    )


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_a_rule_that_gains_meets_a_protocol(kind):
    criteria = [
        {"measure": "net_benefit", "versus": f"treat {policy}", "threshold": 0, "at_least": 0.01}
        for policy in ("all", "none")
    ]
    result = run_treatment(
        *draw_trial(kind, 3000, 2, 0.5, -1, 0), protocol={"aim": "Treat", "criteria": criteria}
    )
    assert "rule_gains" in get_finding_codes(result)
    assert result.verdicts.clinical.verdict == "met"
    assert result["absolute_interaction"].lower > 0


def test_rule_gain_interval_covers_the_true_gain():
    result = run_treatment(
        *draw_trial("binary", 8000, 3, 0.5, -1, -0.3), threshold=0.05, replicates=200
    )
    marker = np.random.default_rng(0).normal(size=10**6)
    net_benefits = expit(0.5 * marker - 0.7) - expit(-0.5 * marker - 1) - 0.05
    for policy, expected in (
        ("none", np.maximum(net_benefits, 0).mean()),
        ("all", np.maximum(-net_benefits, 0).mean()),
    ):
        row = result.get("net_benefit", versus=f"treat {policy}")
        assert row.lower < expected < row.upper < row.lower + 0.04


def test_optimism_of_a_noise_rule_is_corrected():
    results = [run_treatment(*draw_trial("binary", 300, seed, 0, 0, 0)) for seed in range(15)]
    apparent, corrected = (
        np.mean(
            [
                result.get("net_benefit", versus="treat all", stage=stage).estimate
                for result in results
            ]
        )
        for stage in ("apparent", "corrected")
    )
    assert corrected < apparent - 0.005
    assert not any("rule_gains" in get_finding_codes(result) for result in results)


def test_rule_that_treats_all_has_no_gain_over_treating_all():
    result = run_treatment(*draw_trial("binary", 2000, 4, 0.3, 0, -2))
    row = result.get("net_benefit", versus="treat all")
    assert row.lower < row.estimate == 0 < row.upper
    assert "rule_changes_nothing" in get_finding_codes(result)


def test_power_matches_the_simulated_detection_rate():
    # The quartiles of a standard normal marker are 1.349 apart.
    trials = [draw_trial("binary", 600, seed, 0.3, np.log(1.5) / 1.349) for seed in range(150)]
    detection_rate = np.mean(
        [bool(list_codes_without_resampling(*trial) & PREDICTIVE_CODES) for trial in trials]
    )
    result = run_treatment(*trials[0])
    assert result["interaction_power"].estimate == pytest.approx(detection_rate, abs=0.1)
    assert "trial_too_small" in get_finding_codes(result)
    assert "trial_too_small" not in get_finding_codes(run_treatment(*trials[0], interaction=4))


def test_results_are_invariant_to_arm_labels_and_row_order():
    data, options = draw_trial("competing", 300, 5)
    reversed_data = {name: values[::-1] for name, values in data.items()}
    reversed_data["arm"] = np.where(reversed_data["arm"], "Drug", "Placebo")
    assert_same_numbers(
        collect_numbers(run_treatment(reversed_data, options, treated="drug")),
        collect_numbers(run_treatment(data, options)),
    )


@pytest.mark.parametrize("marker", ["kind", "m > 0", "rcs(m, knots=3)"])
def test_interaction_is_detected_for_each_kind_of_term(marker):
    data, options = draw_trial("survival", 1500, 6, 0.5, -0.8)
    data["kind"] = np.array(["a", "b", "c"])[np.digitize(data["m"], [-0.5, 0.5])]
    result = run_treatment(data, options, marker=marker, horizon=[3, 5])
    assert result["relative_interaction"].upper < 1
    assert result.get("absolute_interaction", horizon=3).lower > 0


def test_marker_imbalance_between_arms_is_reported():
    data, options = draw_trial("binary", 500, 7)
    data["arm"] = data["m"] + data["arm"] > 0.5
    assert "arms_differ" in get_finding_codes(run_treatment(data, options))


@pytest.mark.parametrize(
    ("columns", "overrides", "message"),
    [
        ({}, {"treatment": None}, "who was treated"),
        ({}, {"horizon": None}, "Pass --horizon"),
        ({}, {"predictors": "arm"}, "is the treatment"),
        ({}, {"treated": 2}, "but not 2"),
        ({}, {"interaction": 1}, "not 1"),
        ({}, {"marker": "m > 0", "groups": 3}, "no effect"),
        ({"arm": np.arange(90) % 3}, {}, "exactly two arms"),
        ({"arm": ["Drug", "Placebo", "Placebo."] * 30}, {}, "differ only in punctuation"),
        ({"arm": np.arange(90) % 2 + 1}, {}, "Pass --treated"),
    ],
)
def test_invalid_options_are_rejected(columns, overrides, message):
    data, options = draw_trial("survival", 90, 8)
    with pytest.raises(pv.InputError, match=message):
        run_treatment(data | columns, options, **overrides)


def test_misfitted_linear_term_does_not_rule_out_an_interaction(find_cohort_file):
    """Its interval is 0.86 to 1.14, but that of a spline reaches beyond 1.5."""
    options = {"time": "time", "event": "event", "horizon": 5, "missing": "drop"}
    result = run_treatment(
        find_cohort_file("colon_trial.csv"), options, treatment="treated", marker="nodes"
    )
    assert "marker_curves" in get_finding_codes(result)
    assert not any("ruled out" in finding.message for finding in result.findings)


def test_fine_gray_scale_artefact_is_not_called_an_interaction():
    rng = np.random.default_rng(1)
    marker, arm = rng.normal(size=5_000), rng.integers(2, size=5_000)
    # Neither hazard has an interaction. The treatment halves one, and raises the other.
    times = rng.exponential(10 * np.exp([0.7 * arm - marker, -2 * arm - 2 * marker]))
    data = {"m": marker, "arm": arm, "time": times.min(axis=0), "event": 1 + times.argmin(axis=0)}
    options = {"time": "time", "event": "event", "cause": 1, "censored": 0, "horizon": 5}
    options |= {"marker": "m", "treatment": "arm"}
    assert {"prognostic", "interaction_from_scale"} <= list_codes_without_resampling(data, options)
    assert PREDICTIVE_CODES & list_codes_without_resampling(
        data, options | {"regression": "fine_gray"}
    )


def test_every_level_has_its_ratio():
    deaths = {"a": (20, 10), "b": (20, 40), "c": (50, 30)}  # Of 100 controls, and 100 treated.
    cells = [(level, arm, counts[arm]) for level, counts in deaths.items() for arm in (0, 1)]
    data = {
        "m": np.repeat([level for level, _, _ in cells], 100),
        "arm": np.repeat([arm for _, arm, _ in cells], 100),
        "died": np.concatenate([np.arange(100) < died for *_, died in cells]),
    }
    options = {"outcome": "died", "marker": "m", "replicates": 20}
    ratios = pv.marker.treatment(data, **options, treatment="arm").table("relative")["estimate"]
    assert ratios[:3].to_list() == pytest.approx([4 / 9, 8 / 3, 3 / 7])
    data["noise"] = np.arange(600) % 2
    added_result = pv.marker.added(data, **options, predictors="noise", where="arm == 1")
    assert added_result.table("association")["estimate"][:2].to_list() == pytest.approx([6, 27 / 7])


def test_labelled_arms_are_identified_by_code_and_by_label(tmp_path):
    data, options = draw_trial("binary", 200, 9)
    path, frame = tmp_path / "trial.sav", pl.DataFrame(data).cast(pl.Float64)
    pyreadstat.write_sav(frame, str(path), variable_value_labels={"arm": {0: "Placebo", 1: "Drug"}})
    expected = run_treatment(data, options)["benefit"].estimate
    for treated in (None, 1, "drug"):
        assert run_treatment(path, options, treated=treated)["benefit"].estimate == expected
