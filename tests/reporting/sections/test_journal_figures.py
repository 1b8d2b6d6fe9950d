"""Event curves, calibration plots, plots against the horizon and forest plots."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from support.cohorts import write_cox_model

import prognoval as pv
from prognoval.analysis.evaluation import event_curves
from prognoval.reporting.render.outline import build_chapters

FOLLOW_UP = {"time": "time", "event": "event", "time_unit": "years"}


def make_survival_cohort(row_count=300):
    rng = np.random.default_rng(1)
    index = rng.normal(size=row_count)
    event_time, censoring_time = rng.exponential(8 * np.exp(-index)), rng.uniform(0, 12, row_count)
    return {
        "time": np.minimum(event_time, censoring_time),
        "event": (event_time < censoring_time).astype(int),
        "index": index,
    }


def make_binary_cohort(mean_logit, row_count):
    rng = np.random.default_rng(2)
    risk = expit(rng.normal(mean_logit, 1.4, row_count))
    return {"y": (rng.random(row_count) < risk).astype(int), "risk": risk}


def get_plot(result, name):
    return next(plot for plot in result.study.plots if plot.name == name)


def save_and_open(result, directory, **options):
    result.save(directory / "result.json")
    return pv.report(directory / "result.json", **options)


@pytest.fixture
def model(tmp_path):
    return write_cox_model(tmp_path, {step / 10: step / 80 for step in range(1, 61)})


@pytest.mark.parametrize("row_budget", [2_000_000, 1])
def test_event_curves_are_kaplan_meier_steps_with_bands(model, monkeypatch, row_budget):
    monkeypatch.setattr(event_curves, "_BAND_ROW_BUDGET", row_budget)
    cohort = make_survival_cohort()
    figure = get_plot(
        pv.validate(cohort, **FOLLOW_UP, horizon=5, model=model), "event_curves"
    ).figure
    rows = np.argsort(cohort["index"])[200:]
    time, event = cohort["time"][rows], cohort["event"][rows]
    curve = figure.series[2]
    assert curve.kind == "step"
    assert len(curve.x) > 40
    np.testing.assert_allclose(np.multiply(curve.x, 50), np.round(np.multiply(curve.x, 50)))
    at_risk, z = (time[:, None] <= time).sum(axis=1), norm.ppf(0.975)
    for x, y, upper in list(zip(curve.x, curve.y, curve.upper, strict=True))[1:]:
        sizes = at_risk[(event == 1) & (time <= x)]
        survival = np.prod(1 - 1 / sizes)
        assert y == pytest.approx(1 - survival, abs=1e-6)
        size = (1 - survival) / survival / np.sum(1 / (sizes * (sizes - 1)))
        margin = z * np.sqrt(survival * (1 - survival) / size + z**2 / 4 / size**2)
        expected = (1 - survival + z**2 / 2 / size + margin) / (1 + z**2 / size)
        assert upper == pytest.approx(expected, abs=1e-5 if row_budget > 1 else 0.01)


@pytest.mark.parametrize(("row_count", "tolerance"), [(300, 1e-6), (9000, 2e-4)])
def test_predicted_curves_are_each_groups_mean(model, row_count, tolerance):
    cohort = make_survival_cohort(row_count)
    figure = get_plot(
        pv.validate(cohort, **FOLLOW_UP, horizon=5, model=model), "event_curves"
    ).figure
    predicted = [line for line in figure.series if line.is_secondary]
    for line, index in zip(predicted, np.sort(cohort["index"]).reshape(3, -1), strict=True):
        expected = -np.expm1(-np.outer(line.x, np.exp(index)) / 8).mean(axis=1)
        np.testing.assert_allclose(line.y, expected, atol=tolerance)


def test_only_an_explicit_min_cell_coarsens_event_curves(model, tmp_path):
    cohort, options = make_survival_cohort(), FOLLOW_UP | {"horizon": 5, "model": model}
    result = pv.validate(cohort, **options)
    exact = get_plot(result, "event_curves").figure
    saved = get_plot(save_and_open(result, tmp_path), "event_curves").figure
    assert [(line.x, line.y, line.upper) for line in saved.series] == [
        (line.x, line.y, line.upper) for line in exact.series
    ]
    rows = np.argsort(cohort["index"])[200:]
    event_times = np.sort(cohort["time"][rows][cohort["event"][rows] == 1])
    for coarse in (
        pv.validate(cohort, **options, min_cell=3),
        save_and_open(result, tmp_path, min_cell=3),
    ):
        curve = get_plot(coarse, "event_curves").figure.series[2]
        steps = np.diff(event_times.searchsorted(curve.x, side="right"))
        assert (curve.kind, curve.event_counts) == ("line", ())
        assert steps[steps > 0].min() >= 5


def test_a_calibration_plot_prints_the_estimates_of_its_own_patients():
    cohort = make_binary_cohort(-1, 800) | {"sex": np.tile(["F", "M"], 400)}
    result = pv.validate(cohort, outcome="y", risk="risk", by="sex")
    for name, subgroup in (("calibration", None), ("subgroup_calibration", "F")):
        slope = result.get("calibration_slope", subgroup=subgroup)
        lines = get_plot(result, name).figure.annotations
        assert lines[0] == f"n = {slope.n}; events = {slope.events}"
        assert f"Slope {slope:.2f} ({slope.lower:.2f} to {slope.upper:.2f})" in lines
    assert any("Slope" in text.get_text() for text in result.plot("calibration").axes[0].texts)


def test_a_rare_outcome_has_logarithmic_axes_unless_a_range_is_given():
    cohort, options = (
        make_binary_cohort(-5, 6000),
        {"outcome": "y", "risk": "risk", "measures": "ici"},
    )
    figure = get_plot(pv.validate(cohort, **options), "calibration").figure
    assert (figure.x.log, figure.y.log) == (True, True)
    assert figure.x.limits[0] < min(figure.series[-1].x)
    result = pv.validate(cohort, **options, risk_range=[0, "2%"])
    figure = get_plot(result, "calibration").figure
    assert (figure.x.limits, figure.y.limits, figure.x.log) == ((0, 0.02), (0, 0.02), False)
    assert max(figure.series[1].x) == 0.02


def test_centres_have_curves_and_counts():
    cohort = make_binary_cohort(-1, 900) | {"centre": np.repeat([*"ABCD"], [400, 250, 215, 35])}
    result = pv.validate(cohort, outcome="y", risk="risk", centre="centre")
    _, *curves = get_plot(result, "centre_calibration").figure.series
    assert [curve.label for curve in curves] == [*"ABC"]
    alone = pv.validate(
        {name: cohort[name][:400] for name in ("y", "risk")}, outcome="y", risk="risk"
    )
    expected = get_plot(alone, "calibration").figure.series[1]
    np.testing.assert_allclose(
        curves[0].y, np.interp(curves[0].x, expected.x, expected.y), atol=5e-3
    )

    forest = get_plot(result, "forest_auc").figure
    assert (forest.rows[0].patients, forest.rows[0].events) == (400, cohort["y"][:400].sum())
    assert (forest.rows[4].patients, forest.rows[4].events) == (900, cohort["y"].sum())
    assert forest.annotations[0].startswith("I² = ")

    hidden = pv.validate(cohort, outcome="y", risk="risk", centre="centre", min_cell=30)
    assert "centre_calibration" not in {plot.name for plot in hidden.study.plots}
    shown_rows = [row for plot in hidden.study.plots for row in plot.figure.rows]
    assert {row.patients for row in shown_rows}.isdisjoint({35, 900})


def test_plots_against_the_horizon_replace_those_of_earlier_horizons(model):
    result = pv.validate(make_survival_cohort(), **FOLLOW_UP, horizon=[1, 3, 5], model=model)
    drawn = [plot for chapter in build_chapters(result.study) for plot in chapter.plots]
    assert {plot.horizon for plot in drawn} == {None, 5}
    assert len(get_plot(result, "calibration_by_horizon").figure.series) == 4
    points = get_plot(result, "brier_by_horizon").figure.series[-1]
    assert points.x == (1, 3, 5)
    expected = [result.get("brier", horizon=horizon).upper for horizon in points.x]
    assert points.upper == pytest.approx(expected, rel=1e-5)
    assert result.plot("calibration", horizon=1).axes


def test_a_developed_model_of_a_rare_outcome_has_logarithmic_axes():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    data = {"x": x, "y": rng.random(x.size) < 1 / (1 + np.exp(4.5 - 1.5 * x))}
    result = pv.develop(data, outcome="y", predictors="x", replicates=5, jobs=1)
    figures = {plot.name: plot.figure for plot in result.study.plots}
    for name in ("calibration", "calibration_instability"):
        assert (figures[name].x.log, figures[name].y.log) == (True, True)
    figure = figures["calibration"]
    assert 0 < figure.x.limits[0] <= figure.series[1].x[0] < 0.001
    assert sum(figure.margin[0].y) == x.size


def test_the_band_before_the_first_event_is_wilsons_for_no_event():
    time = np.tile(np.linspace(2, 9, 50), 2)
    cohort = {"time": time, "event": np.ones(100, int), "group": np.repeat([0, 1], 50)}
    result = pv.validate(cohort, time="time", event="event", horizon=5, group="group")
    (plot,) = (plot for plot in result.study.plots if plot.name == "event_curves")
    curve = plot.figure.series[0]
    index = np.searchsorted(curve.x, 1.0) - 1
    assert (curve.y[index], curve.lower[index]) == (0, 0)
    assert curve.upper[index] == pytest.approx(1.959964**2 / (50 + 1.959964**2), rel=1e-4)
