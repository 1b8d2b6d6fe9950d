"""A model under another assay, with paired samples and without."""

import math

import numpy as np
import pytest
from scipy.special import expit
from support.assertions import get_finding_codes
from support.markers import OUTCOME_KINDS, draw_assays

import prognoval as pv
from prognoval.models.files import build_model

ASSAY_COLUMNS = {"marker": "m", "new": "m2"}


def create_protocol(**criterion):
    return {"aim": "Admit", "criteria": [criterion]}


@pytest.fixture(scope="module")
def binary_case():
    data, options, model = draw_assays("binary", 3000, 1)
    return data, options | {"model": build_model(model)}


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_known_shift_is_estimated_and_corrected(kind, tmp_path):
    data, options, model = draw_assays(kind, 2000, 2)
    model_path = tmp_path / "new.toml"
    result = pv.marker.assay(
        data,
        **options,
        **ASSAY_COLUMNS,
        model=build_model(model),
        threshold=0.3,
        error_ratio=2.25,
        save_model=model_path,
    )
    for method in ("deming", "passing_bablok"):
        assert result[f"{method}_slope"].estimate == pytest.approx(1.5, abs=0.015)
        assert result[f"{method}_intercept"].estimate == pytest.approx(2, abs=0.15)
    ratios = {
        name: result.get("oe_ratio", model=f"{name} assay").estimate
        for name in ("old", "new", "converted")
    }
    assert ratios["new"] < 0.5
    assert ratios["converted"] == pytest.approx(ratios["old"], abs=0.005)
    assert result.get("share_crossing", model="new assay").lower > 0.3
    assert result.get("share_crossing", model="converted assay").upper < 0.06
    assert result.get("brier", model="new assay", versus="old assay").lower > 0.2
    data_without_old_assay = {name: values for name, values in data.items() if name != "m"}
    validation_result = pv.validate(
        data_without_old_assay, **options, model=model_path, measures="oe_ratio"
    )
    assert validation_result["oe_ratio"].estimate == pytest.approx(ratios["converted"])


def test_risk_changes_need_no_outcomes(binary_case):
    data, options = binary_case
    data = data | {"m2": data["m"] + 0.5}
    result = pv.marker.assay(data, **ASSAY_COLUMNS, model=options["model"], threshold=0.3)
    old, new = (expit(-8.7 + 0.5 * data["age"] + 0.8 * data[name]) for name in ("m", "m2"))
    expected = {
        "mean_risk_change": np.mean(new - old),
        "risk_change_95": np.quantile(new - old, 0.95),
        "share_crossing_up": np.mean((old < 0.3) & (new >= 0.3)),
        "share_crossing_down": 0,
    }
    assert {
        name: result.get(name, model="new assay").estimate for name in expected
    } == pytest.approx(expected)
    assert result.get("share_crossing", model="converted assay").estimate == 0
    assert result.verdicts.statistical.verdict == "not assessed"


@pytest.mark.parametrize("method", ["passing_bablok", "deming", "least_squares"])
def test_power_law_is_corrected_on_the_log_scale(binary_case, method):
    data, options = binary_case
    data = data | {"m2": 3 * data["m"] ** 1.4}
    result = pv.marker.assay(
        data, **ASSAY_COLUMNS, model=options["model"], log=True, conversion=method
    )
    assert result["deming_intercept"].estimate == pytest.approx(math.log(3))
    assert result.get("mean_absolute_risk_change", model="converted assay").estimate < 1e-6


def test_a_converted_value_never_leaves_the_models_domain():
    old = np.linspace(0.5, 20, 40)
    model = build_model(
        {"format": 1, "name": "x", "kind": "logistic", "intercept": 0, "terms": {"log(m)": 1}}
    )
    result = pv.marker.assay({"m": old, "m2": old + 5}, **ASSAY_COLUMNS, model=model)
    risks = pv.predict({"m2": [1.0, 7.0]}, model=result.model)["risk"]
    assert list(risks) == pytest.approx([1 / 3, 2 / 3])
    below_zero = pv.marker.assay({"m": old, "m2": old - 5}, **ASSAY_COLUMNS, model=model)
    assert "needs_conversion" in get_finding_codes(below_zero)


def test_unrelated_assays_are_not_converted(binary_case, tmp_path):
    data, options = binary_case
    data = data | {"m2": data["age"] * 0 + np.random.default_rng(0).permutation(data["m"])}
    assert {"no_conversion", "weak_correlation"} <= get_finding_codes(
        pv.marker.assay(data, **ASSAY_COLUMNS, **options)
    )
    with pytest.raises(pv.InputError, match="no model to save"):
        pv.marker.assay(data, **ASSAY_COLUMNS, **options, save_model=tmp_path / "new.toml")
    assert not list(tmp_path.iterdir())


def test_each_assay_gets_its_verdict(binary_case):
    data, options = binary_case
    result = pv.marker.assay(
        data,
        **ASSAY_COLUMNS,
        **options,
        protocol=create_protocol(measure="oe_ratio", between=[0.8, 1.25]),
    )
    verdicts = {case.model: case.verdict for case in result.verdicts.clinical.cases}
    assert verdicts == {"old assay": "met", "new assay": "not met", "converted assay": "met"}


def test_the_stress_test_agrees_with_validating_drifted_values(binary_case):
    data, options = binary_case
    protocol = create_protocol(measure="oe_ratio", between=[0.8, 1.25])
    result = pv.marker.assay(data, marker="m", **options, protocol=protocol)
    changes = {
        "shift_up": lambda magnitude: data["m"] + magnitude,
        "shift_down": lambda magnitude: data["m"] - magnitude,
        "scale_up": lambda magnitude: data["m"] * (1 + magnitude),
        "scale_down": lambda magnitude: data["m"] * (1 - magnitude),
    }
    for name, change in changes.items():
        row = result[f"drift_{name}"]
        results = [
            pv.validate(
                data | {"m": change(magnitude)}, **options, protocol=protocol, measures="oe_ratio"
            )
            for magnitude in (row.lower, row.estimate, row.upper)
        ]
        assert [results[k].verdicts.clinical.verdict for k in (0, 2)] == ["met", "not met"]
        assert abs(math.log(results[1]["oe_ratio"].estimate)) == pytest.approx(
            math.log(1.25), abs=0.04
        )


def test_only_noise_lowers_the_auc(binary_case):
    data, options = binary_case
    result = pv.marker.assay(
        data, marker="m", **options, protocol=create_protocol(measure="auc", at_least=0.68)
    )
    assert "no estimate crosses" in result["drift_shift_up"].reason
    assert 0.3 < result["drift_noise"].estimate < 1.5


def test_model_that_fails_without_drift_has_no_tolerance(binary_case):
    data, options = binary_case
    result = pv.marker.assay(
        data, marker="m", **options, protocol=create_protocol(measure="auc", at_least=0.9)
    )
    assert "fails_without_drift" in get_finding_codes(result)
    assert result["drift_noise"].estimate is None


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"marker": "mm"}, "not an input"),
        ({"marker": None}, "pass --marker"),
        ({"new": "m"}, "already in use"),
        ({"new": "died"}, "part of the outcome"),
        ({"new": None, "outcome": None}, "stress test needs"),
        ({"new": None, "conversion": "deming"}, "needs paired samples"),
        ({"model": None}, "no effect"),
        ({"outcome": None, "bootstrap": 100}, "needs outcomes"),
        ({"error_ratio": 0}, "error-ratio"),
        ({"marker": "age", "log": True}, "values above 0"),
    ],
)
def test_invalid_options_are_rejected(binary_case, overrides, message):
    data, options = binary_case
    with pytest.raises(pv.InputError, match=message):
        pv.marker.assay(data, **options | ASSAY_COLUMNS | overrides)


def test_the_range_is_converted_with_the_values():
    data, _, model = draw_assays("binary", 100, 1, noise=0)
    model |= {"inputs": {"m": {"range": [4, 16]}}}
    converted = pv.marker.assay(data, model=build_model(model), **ASSAY_COLUMNS).model
    assert converted.inputs["m2"].range == pytest.approx((2 + 1.5 * 4, 2 + 1.5 * 16))


def test_conversion_needs_only_the_two_assays(binary_case, tmp_path):
    data, options = binary_case
    expected_model = pv.marker.assay(data, **ASSAY_COLUMNS, model=options["model"]).model
    pairs = {name: data[name] for name in ASSAY_COLUMNS.values()}
    with pytest.raises(pv.InputError, match='no column "age"'):
        pv.marker.assay(pairs, **ASSAY_COLUMNS, model=options["model"])
    result = pv.marker.assay(
        pairs, **ASSAY_COLUMNS, model=options["model"], save_model=tmp_path / "m.toml"
    )
    assert result.model == expected_model
    assert "risks_not_compared" in get_finding_codes(result)


def test_a_model_with_one_time_needs_no_horizon_without_outcomes():
    data, _, model = draw_assays("survival", 200, 1)
    result = pv.marker.assay(data, **ASSAY_COLUMNS, model=build_model(model))
    old, new = (
        1 - np.exp(-0.5 * np.exp(0.5 * data["age"] + 0.8 * data[name] - 8)) for name in ("m", "m2")
    )
    row = result.get("mean_risk_change", model="new assay", horizon=5)
    assert row.estimate == pytest.approx(np.mean(new - old))
