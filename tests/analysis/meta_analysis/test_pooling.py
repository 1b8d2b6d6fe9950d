import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit

from prognoval.analysis.meta_analysis.effect_sizes import (
    compute_effect_size,
    convert_confidence_level,
)
from prognoval.analysis.meta_analysis.pooling import pool_estimates
from prognoval.core.estimate import Estimate
from prognoval.metrics.registry import METRIC_REGISTRY, get_pooling_scale
from prognoval.reporting.render.drawing.canvas import create_canvas
from prognoval.reporting.sections.meta_analysis.section import build_pooled_section
from prognoval.stats.intervals import IntervalSettings, compute_wilson_interval
from prognoval.stats.random_effects import fit_random_effects

METAFOR = json.loads((Path(__file__).parent / "metafor.json").read_text())
LIMITS = ("estimate", "lower", "upper", "prediction_lower", "prediction_upper")
DEFAULT_SETTINGS = IntervalSettings()


def make_centre_rows(measure, values, errors, **fields):
    return [
        (f"Centre {i}", Estimate(measure=measure, estimate=value, se=se, **fields))
        for i, (value, se) in enumerate(zip(values, errors, strict=True))
    ]


def make_proportion_row(events, patients):
    actual = compute_wilson_interval(events / patients, patients, DEFAULT_SETTINGS)
    limits = {"lower": actual.lower, "upper": actual.upper}
    return Estimate(measure="sensitivity", estimate=actual.estimate, se=actual.se, **limits)


def get_table(pooled, name):
    return next(table for table in pooled.tables if table.name == name).rows


@pytest.mark.parametrize("case", METAFOR["slopes"], ids=lambda case: f"{len(case['y'])} studies")
def test_matches_metafor(case):
    rows = make_centre_rows("calibration_slope", case["y"], case["se"])
    pooled, expected = (
        build_pooled_section(
            pool_estimates(rows, IntervalSettings(case["level"], use_published=True))
        ),
        case["expected"],
    )
    for field in LIMITS:
        assert getattr(pooled.rows[0], field) == pytest.approx(expected[field], abs=1e-6)
    for field in ("tau", "i_squared"):
        assert get_table(pooled, "pooled")[0][field] == pytest.approx(expected[field], abs=1e-6)
    fit = fit_random_effects(np.array(case["y"]), np.array(case["se"]) ** 2)
    assert fit.heterogeneity_p == pytest.approx(expected["q_p"], abs=1e-9)


def test_reml_takes_the_highest_peak_of_the_likelihood():
    rng, grid = np.random.default_rng(0), np.append(0, np.geomspace(1e-8, 1e4, 5000))

    def likelihood(values, total):
        weights = 1 / total
        mean = (weights * values).sum(-1, keepdims=True) / weights.sum(-1, keepdims=True)
        squares = (weights * (values - mean) ** 2).sum(-1)
        return -np.log(total).sum(-1) - np.log(weights.sum(-1)) - squares

    for _ in range(100):
        variances = np.exp(rng.normal(-3, 3, 4))
        values = rng.standard_t(2, 4) * np.sqrt(variances)
        actual = likelihood(values, variances + fit_random_effects(values, variances).tau ** 2)
        assert actual >= likelihood(values, variances + grid[:, None]).max() - 1e-8


def test_scales_follow_the_bounds():
    names = {name: get_pooling_scale(name).name for name in METRIC_REGISTRY}
    assert {names[name] for name in ("auc", "harrell_c", "brier", "psep", "ppv")} == {"logit"}
    assert names["oe_ratio"] == "log"
    assert {names[name] for name in ("calibration_slope", "net_benefit")} == {"linear"}
    assert get_pooling_scale("auc", is_difference=True).name == "linear"
    assert get_pooling_scale("psep").transform(0.4) == pytest.approx(2 * math.atanh(0.4))
    unpoolable = {name for name in METRIC_REGISTRY if METRIC_REGISTRY[name].unpoolable_reason}
    assert unpoolable == {"emax", "eci", "evpi", "ici", "e50", "e90", "cox_ici", "psep_reciprocal"}


@pytest.mark.parametrize("name", METRIC_REGISTRY)
def test_a_scale_has_its_inverse_and_its_slope(name):
    value = max(METRIC_REGISTRY[name].bounds[0], 0) + 0.3
    scale = get_pooling_scale(name)
    assert scale.inverse_transform(scale.transform(value)) == pytest.approx(value)
    assert scale.compute_derivative(value) == pytest.approx(
        (scale.transform(value + 1e-6) - scale.transform(value - 1e-6)) / 2e-6
    )
    assert (
        scale.bounds[0]
        <= scale.inverse_transform(-50)
        <= scale.inverse_transform(50)
        <= scale.bounds[1]
    )


def test_equal_errors_on_the_logit_scale_give_the_plain_mean_there():
    values = np.array([0.6, 0.75, 0.9])
    rows = make_centre_rows("auc", values, 0.1 * values * (1 - values), n=100, events=20)
    [row] = pool_estimates(rows, IntervalSettings(use_published=True), centre="pooled").rows
    assert row.estimate == pytest.approx(expit(logit(values).mean()))
    assert (row.n, row.events, row.centre) == (300, 60, "pooled")


@pytest.mark.parametrize("events", [0, 29])
def test_none_or_all_stays_in_with_half_an_event(events):
    actual = compute_effect_size(
        make_proportion_row(events, 29), get_pooling_scale("sensitivity"), DEFAULT_SETTINGS.z
    )
    assert actual.value == pytest.approx(math.log((events + 0.5) / (29 - events + 0.5)))
    assert actual.se**2 == pytest.approx(1 / 0.5 + 1 / 29.5)
    wider = convert_confidence_level(
        make_proportion_row(events, 29), DEFAULT_SETTINGS, IntervalSettings(0.99)
    )
    exact = compute_wilson_interval(events / 29, 29, IntervalSettings(0.99))
    assert (wider.lower, wider.upper) == pytest.approx((exact.lower, exact.upper))
    pooled = build_pooled_section(
        pool_estimates(
            [("A", make_proportion_row(events, 29)), ("B", make_proportion_row(9, 20))],
            DEFAULT_SETTINGS,
        )
    )
    assert [row["centre"] for row in get_table(pooled, "adjusted")] == ["A"]


def test_a_standard_error_of_zero_does_not_take_all_the_weight():
    flat = Estimate(measure="net_benefit", estimate=0.0, se=0.0, lower=-0.3, upper=0.3)
    rows = [("Tiny", flat), *make_centre_rows("net_benefit", [0.1, 0.11, 0.09], [0.01] * 3)]
    assert pool_estimates(rows, DEFAULT_SETTINGS).rows[0].estimate == pytest.approx(0.1, abs=0.001)


def test_centres_without_an_estimate_are_listed():
    absent = Estimate(measure="auc", reason="nobody had the event", n=5)
    rows = [*make_centre_rows("auc", [0.7, 0.8], [0.02, 0.02], n=100), ("Tiny", absent)]
    pooled = build_pooled_section(pool_estimates(rows, DEFAULT_SETTINGS))
    assert get_table(pooled, "left_out") == (
        {"centre": "Tiny", "measures": "AUC", "reason": "nobody had the event"},
    )
    assert (pooled.rows[0].n, pooled.rows[0].prediction_lower) == (200, None)
    assert "only one" in pool_estimates(rows[1:], DEFAULT_SETTINGS).rows[0].reason


def test_calibration_errors_are_not_pooled():
    pooled = build_pooled_section(
        pool_estimates(make_centre_rows("ici", [0.02, 0.03, 0.04], [0.01] * 3), DEFAULT_SETTINGS)
    )
    assert pooled.rows[0].estimate is None
    assert "noise" in pooled.rows[0].reason
    assert not pooled.plots


def test_underdispersed_estimates_are_flagged():
    [identical] = pool_estimates(
        make_centre_rows("calibration_slope", [1.0] * 4, [0.2] * 4), DEFAULT_SETTINGS
    ).rows
    assert identical.upper == pytest.approx(1 + 3.182446 * 0.1)
    close = build_pooled_section(
        pool_estimates(
            make_centre_rows("calibration_slope", [1, 1.01, 1, 0.99], [0.2] * 4), DEFAULT_SETTINGS
        )
    )
    [finding] = [actual for actual in close.findings if actual.code == "narrow_pooled_interval"]
    assert "0.804 to 1.2" in finding.message


def test_only_rows_of_one_scope_are_pooled():
    rows = [
        *make_centre_rows("auc", [0.7, 0.7], [0.02] * 2, model="old"),
        *make_centre_rows("auc", [0.8, 0.8], [0.02] * 2, model="new"),
        *make_centre_rows("auc", [0.1, 0.1], [0.02] * 2, model="new", versus="old"),
    ]
    assert [row.estimate for row in pool_estimates(rows, DEFAULT_SETTINGS).rows] == pytest.approx(
        [0.7, 0.8, 0.1]
    )


def test_a_forest_of_100_long_names_has_no_text_cut_or_overlapping():
    rows = [
        (f"{'University Hospital of $omewhere ' * (i % 7)}{i}", row)
        for i, (_, row) in enumerate(
            make_centre_rows("oe_ratio", np.geomspace(0.2, 9, 100), [0.1] * 100)
        )
    ]
    canvas = create_canvas(
        build_pooled_section(pool_estimates(rows, DEFAULT_SETTINGS)).plots[0].figure
    )
    texts = canvas.axes[0].texts
    assert [text.get_text().split()[-1] for text in texts[:100]] == [str(i) for i in range(100)]
    boxes = [text.get_window_extent() for text in texts]
    assert all(canvas.bbox.contains(*box.p0) and canvas.bbox.contains(*box.p1) for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert min(text.get_size() for text in texts) == pytest.approx(10)
