"""Plans for continuous and multinomial outcomes. R's values come from outcome_types.R."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

import prognoval as pv

CONTINUOUS = {"outcome_type": "continuous"}
TUMOURS = {"benign": 2557, "borderline": 186, "early": 176, "late": 467, "metastatic": 120}
TUMOUR_AUCS = (0.85, 0.92, 0.99, 0.95, 0.75, 0.95, 0.87, 0.87, 0.71, 0.82)
MULTINOMIAL = {
    "outcome_type": "multinomial",
    "class_proportion": [f"{label}={count}" for label, count in TUMOURS.items()],
}


def list_sizes(result):
    return result.table("requirements")["patients"].to_list()


@pytest.mark.parametrize(
    ("r_squared", "parameter_count", "expected"),
    [
        (0.2, 25, [918, 401, 259]),
        (0.7, 10, [58, 62, 244]),
        (0.05, 3, [136, 58, 237]),
        (0.9, 40, [145, 81, 274]),
        (0.5, 2, [4, 21, 236]),
    ],
)
def test_linear_development_matches_pmsampsize(r_squared, parameter_count, expected):
    result = pv.plan(
        **CONTINUOUS, r_squared=r_squared, parameters=parameter_count, mean=1.9, sd=0.6
    )
    assert list_sizes(result)[:3] == expected
    assert result["patients"].estimate == max(expected)


def test_a_small_mean_sets_the_size():
    size = int(
        pv.plan(**CONTINUOUS, r_squared=0.5, parameters=5, mean=-0.5, sd=2)["patients"].estimate
    )
    margins = [stats.t.ppf(0.975, n - 6) * np.sqrt(2 / n) for n in (size, size - 1)]
    assert margins[0] <= 0.05 < margins[1]


@pytest.mark.parametrize(
    "options", [CONTINUOUS | {"r_squared": 0.2, "shrinkage": 0.9}, MULTINOMIAL | {"auc": 0.8}]
)
def test_the_allowed_parameters_invert_the_required_size(options):
    size = int(pv.plan(**options, parameters=12)["patients"].estimate)
    allowed = [pv.plan(**options, patients=n)["parameters"].estimate for n in (size, size - 1)]
    assert allowed == [12, 11]
    too_small = pv.plan(**options, patients=size - 1, parameters=12)
    assert "too_few_patients" in [finding.code for finding in too_small.findings]


def test_multinomial_development_matches_the_criteria_of_pate():
    pairs = zip(combinations(TUMOURS, 2), TUMOUR_AUCS, strict=True)
    aucs = [f"{second} vs {first}={auc}" for (first, second), auc in pairs]
    result = pv.plan(**MULTINOMIAL, pairwise_auc=aucs, parameters=17)
    assert list_sizes(result)[:3] == [13_064, 1_477, 524]
    assert result["pmsampsize_patients"].estimate == 13_064
    assert "early vs metastatic" in result["patients"].method


def test_linear_validation_matches_the_formulas_of_archer():
    # 4 R2 (1 - R2)^2 / SE^2, 1 / 0.051^2, (1 - R2) / (R2 SE^2) + 1, and the paper's 235.
    assert list_sizes(pv.plan(**CONTINUOUS, r_squared=0.5)) == [769, 385, 386, 235]


@pytest.mark.parametrize("slope", [1, 0.75])
def test_validate_gives_the_planned_widths(slope):
    size, sd, r_squared, rng = 20_000, 3, 0.4, np.random.default_rng(0)
    names = ["r_squared", "calibration_intercept", "calibration_slope", "rmse"]
    options = {"r_squared": r_squared, "sd": sd, "slope": slope, "width": "rmse=0.2"}
    table = pv.plan(**CONTINUOUS, **options, patients=size).table("requirements")
    prediction_variance = r_squared * sd**2 / (2 * slope - 1)
    prediction = rng.normal(0, np.sqrt(prediction_variance), size)
    outcome = rng.normal(slope * prediction, np.sqrt(sd**2 - slope**2 * prediction_variance))
    result = pv.validate({"y": outcome, "p": prediction}, outcome="y", prediction="p", **CONTINUOUS)
    widths = [result[name].upper - result[name].lower for name in names]
    assert widths == pytest.approx(table["expected_width"].to_list()[:4], rel=0.03)


def test_a_plan_with_no_events_is_saved_and_opened(tmp_path):
    result = pv.plan(**CONTINUOUS, r_squared=0.5, patients=500)
    result.save(tmp_path / "plan.json")
    assert str(pv.report(tmp_path / "plan.json")) == str(result)
    assert "events" not in str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"r_squared": 0.3, "parameters": 3}, "--outcome-type continuous"),
        ({"outcome_type": "ordinal", "parameters": 3}, "as multinomial"),
        (CONTINUOUS, "--r-squared"),
        (CONTINUOUS | {"r_squared": 0.3, "prevalence": 0.2}, "--prevalence"),
        (CONTINUOUS | {"r_squared": 0.3, "parameters": 3, "mean": 2}, "both --mean and --sd"),
        (CONTINUOUS | {"r_squared": 0.3, "slope": 0.5}, "cannot have"),
        (CONTINUOUS | {"r_squared": 0.3, "width": "calibration_intercept=1"}, "needs --sd"),
        (CONTINUOUS | {"r_squared": 0.3, "width": "auc=0.1"}, "r_squared=0.1"),
        (MULTINOMIAL, "each class against the rest"),
        (MULTINOMIAL | {"parameters": 3, "pairwise_auc": "a vs b=0.8"}, "a vs b"),
        (MULTINOMIAL | {"parameters": 3, "class_proportion": ["a=.2", "b=.3", "c=.2"]}, "add up"),
    ],
)
def test_inconsistent_options_are_refused(options, message):
    with pytest.raises(pv.InputError, match=message):
        pv.plan(**options)
