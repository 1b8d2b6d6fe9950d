"""Checks plans against `validate` on patients who are simulated individually."""

import numpy as np
import pytest
from scipy.special import expit
from support.assertions import get_finding_codes

import prognoval as pv
from prognoval.cli.main import run

LOGIT_MEAN, LOGIT_SD = -1.5, 1.2
RISK_OPTIONS = {"logit_mean": LOGIT_MEAN, "logit_sd": LOGIT_SD}
WIDTHS = {"oe_ratio": 0.3, "calibration_slope": 0.4, "auc": 0.08, "psep": 0.15, "net_benefit": 0.06}
OUTCOMES = {
    "binary": {},
    "survival": {"horizon": 5, "censoring": 0.5},
    "competing": {"horizon": 5, "censoring": 0.4, "competing_risk": 0.3},
}
PROTOCOL = {
    "aim": "Pick out patients for admission",
    "criteria": [
        {"measure": "auc", "at_least": 0.72},
        {"measure": "sensitivity", "threshold": 0.2, "at_least": 0.7},
    ],
}


def simulate_validation(
    patient_count, seed, horizon=None, censoring=0.0, competing_risk=0.0, **options
):
    generator = np.random.default_rng(seed)
    risk = expit(generator.normal(LOGIT_MEAN, LOGIT_SD, int(patient_count)))
    if horizon is None:
        data = {"risk": risk, "died": generator.random(risk.size) < risk}
        return pv.validate(data, outcome="died", risk="risk", **options)
    total_risk = risk + (1 - risk) * competing_risk / (1 - risk.mean())
    time = generator.exponential(horizon / -np.log1p(-total_risk))
    censoring_time = generator.exponential(horizon / -np.log1p(-censoring), risk.size)
    cause = np.where(generator.random(risk.size) < risk / total_risk, 1, 2)
    data = {
        "risk": risk,
        "time": np.minimum(time, censoring_time),
        "event": cause * (time < censoring_time),
    }
    columns = {"time": "time", "event": "event", "cause": 1, "risk": "risk"}
    return pv.validate(data, horizon=horizon, **columns, **options)


def get_required_sizes(result, column="patients"):
    return dict(result.table("requirements").select("requirement", column).iter_rows())


def test_reproduces_rileys_validation_sizes():
    result = pv.plan(
        prevalence=0.018, auc=0.8, logit_mean=-5, logit_sd=2.5, width="oe_ratio=1", simulations=20
    )
    sizes = get_required_sizes(result)
    assert (sizes["Observed / expected"], sizes["AUC"]) == (905, 4252)
    assert sizes["Calibration slope"] == pytest.approx(4500, rel=0.02)
    assert result["patients"].estimate == sizes["Calibration slope"]
    assert "slope" in result["patients"].method
    assert get_finding_codes(result) >= {"assumptions_disagree", "oe_interval"}


def test_default_oe_interval_needs_fewer_patients_than_wald():
    options = {"prevalence": 0.2, "auc": 0.85, "simulations": 20}
    default, wald = (pv.plan(**options, interval=kind) for kind in ("default", "wald"))
    formula = get_required_sizes(default, "by_formula")["Observed / expected"]
    assert get_required_sizes(default, "by_our_intervals")["Observed / expected"] < 0.8 * formula
    assert get_required_sizes(wald, "by_our_intervals")["Observed / expected"] == pytest.approx(
        formula, 0.005
    )


@pytest.mark.parametrize("outcome", OUTCOMES.values(), ids=OUTCOMES)
def test_studies_of_the_planned_size_reach_the_planned_widths(outcome):
    targets = [f"{name}={width}" for name, width in WIDTHS.items()]
    plan = pv.plan(**RISK_OPTIONS, **outcome, threshold=0.3, width=targets, simulations=20)
    planned_sizes = get_required_sizes(plan, "patients" if outcome else "by_our_intervals").values()
    for (name, width), patient_count in zip(WIDTHS.items(), planned_sizes, strict=True):
        options = {"measures": name} | ({"threshold": 0.3} if name == "net_benefit" else {})
        rows = [
            simulate_validation(patient_count, seed, **outcome, **options)[name]
            for seed in range(40)
        ]
        assert np.median([row.upper - row.lower for row in rows]) == pytest.approx(width, rel=0.04)
        error = np.mean([row.se for row in rows]) / 40**0.5
        mean = np.mean([row.estimate for row in rows])
        assert mean == pytest.approx(plan[name].estimate, abs=4 * error)


def test_fixed_size_gives_the_simulated_widths():
    result = pv.plan(**RISK_OPTIONS, patients=400)
    rows = [simulate_validation(400, seed, measures="auc")["auc"] for seed in range(60)]
    widths = [row.upper - row.lower for row in rows]
    assert result["auc"].upper - result["auc"].lower == pytest.approx(np.median(widths), rel=0.03)
    [width_90th_centile] = result.table("precision").filter(measure="AUC")["unlucky_width"]
    assert width_90th_centile == pytest.approx(np.quantile(widths, 0.9), rel=0.04)


def test_the_population_has_the_assumed_performance():
    result = pv.plan(prevalence=0.1, auc=0.8, oe_ratio=1.3, slope=0.7, simulations=20)
    estimates = [result[name].estimate for name in ("auc", "oe_ratio", "calibration_slope")]
    assert estimates == pytest.approx([0.8, 1.3, 0.7], abs=0.001)
    assert result["events"].estimate == pytest.approx(0.1 * result["patients"].estimate, abs=1)


def test_protocol_size_attains_the_target_power():
    protocol = {**PROTOCOL, "conventions": False}
    patient_count = pv.plan(**RISK_OPTIONS, protocol=protocol)["patients"].estimate
    results = (
        simulate_validation(patient_count, seed, protocol=protocol, measures="auc")
        for seed in range(200)
    )
    is_met = [result.study.verdicts.clinical.verdict == "met" for result in results]
    assert np.mean(is_met) == pytest.approx(0.8, abs=0.08)


def test_protocol_options_are_followed_and_recorded():
    protocol = {**PROTOCOL, "conventions": False, "knots": 3, "level": 0.9}
    result = pv.plan(**RISK_OPTIONS, protocol=protocol, simulations=20)
    assert result.study.level == 0.9
    assert result.study.options["knots"] == 3


def test_a_small_study_is_likely_to_be_inconclusive():
    result = pv.plan(**RISK_OPTIONS, protocol=PROTOCOL, patients=100, simulations=20)
    assert result["statistical_inconclusive"].estimate > 0.8
    probabilities = result.table("clinical_chances")
    assert (
        probabilities["met"] + probabilities["not_met"] + probabilities["inconclusive"]
    ).to_numpy() == pytest.approx(1)
    assert probabilities["met"][0] < 0.5 < probabilities["met"][-1]


def test_failing_and_borderline_models_are_reported():
    def plan_for_bound(bound):
        criteria = [{"measure": "auc", "at_least": bound}]
        protocol = {"aim": "Rank", "criteria": criteria, "conventions": False}
        return pv.plan(prevalence=0.2, auc=0.75, protocol=protocol, simulations=50)

    assert "expected_to_fail" in get_finding_codes(plan_for_bound(0.8))
    assert plan_for_bound(0.75)["patients"].estimate is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": "acu=0.1"}, 'Did you mean "auc"'),
        ({"width": "auc=0"}, "above 0"),
        ({"width": "auc=0.00001"}, "more than 100,000,000"),
        ({"width": "ici=0.02"}, "--protocol"),
        ({"width": "sensitivity=0.1"}, "needs --threshold"),
        ({"censoring": 0.2}, "needs --horizon"),
        ({"horizon": 5}, "give --censoring"),
        ({"horizon": 5, "censoring": 0, "competing_risk": 0.8}, "less than 100%"),
        ({"oe_ratio": 0.1}, "Check --oe-ratio"),
        ({"logit_mean": -2}, "Give both"),
        ({"power": 0.9}, "needs --protocol"),
        ({"protocol": {**PROTOCOL, "horizon": [2, 5]}}, "one horizon, and this has 2 and 5"),
        ({"protocol": PROTOCOL, "groups": 4}, "no effect"),
        ({"protocol": PROTOCOL, "width": "auc=0.1"}, "no effect"),
        ({"protocol": {**PROTOCOL, "score": "points"}}, "score's thresholds"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.plan(prevalence=0.2, auc=0.75, **options)


def test_the_command_line_writes_a_report(tmp_path, capsys):
    report = tmp_path / "plan.html"
    assert run(["plan", "--prevalence", "20%", "--auc", "0.75", "-o", str(report)]) == 0
    assert "Calibration slope, for an interval 0.2 wide" in capsys.readouterr().out
    assert "<svg" in report.read_text()
