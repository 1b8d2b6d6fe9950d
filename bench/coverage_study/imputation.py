"""Bias and coverage under `--missing impute`, where the model's terms are the true ones."""

from functools import cache, partial

import numpy as np
from scipy.special import expit

import prognoval as pv
from coverage_study.simulation import build_scenarios, compare_with_truth
from prognoval.core.inputs import ModelInputs
from prognoval.models.files import build_model

TERMS = {
    "linear": {"x": 1.0, "z": 0.6},
    "interaction": {"x": 0.5, "z": 0.5, "x * z": 0.8},
    "V-shaped": {"x": 0.3, "z": 0.5, "abs(x)": 1.0},
    "spline": {"rcs(x, knots=[-1.5, 0, 1.5])": [-0.6, 1.8], "z": 0.5},
    "logarithm": {"log(w)": 1.0, "z": 0.5},
    "binary interaction": {"b": 0.5, "z": 0.2, "b * z": 1.2},
}
"""`w` is log-normal, and `b` is 0 or 1. Both are functions of `x`, and are missing with it."""
INCOMPLETE_COLUMNS = {"none": [], "strong": ["x0"], "noise": ["x8", "x9", "x10", "x11"]}
MEASURES = ("auc", "oe_ratio", "calibration_slope", "brier")
OPTIONS = {
    "binary": {"outcome": "event"},
    "survival": {"time": "time", "event": "event", "horizon": 1, "time_unit": "years"},
}


@cache
def build_true_model(kind, shape):
    content = {"format": 1, "name": "true", "terms": TERMS[shape]}
    if kind == "binary":
        return build_model(content | {"kind": "logistic", "intercept": -1.2})
    baseline = {"baseline_cumulative_hazard": [[1, 0.25]], "centring": 0}
    return build_model(content | baseline | {"kind": "cox", "time_unit": "years"})


def draw_cohort(kind, shape, row_count, rng):
    z, residual = rng.normal(size=(2, row_count))
    x = 0.4 * z + np.sqrt(0.84) * residual
    columns = {"x": x, "z": z, "w": np.exp(x), "b": 1.0 * (x > 0.3)}
    index = build_true_model(kind, shape).compute_linear_predictor(ModelInputs(columns, row_count))
    return columns | draw_outcome(kind, index, rng)


def draw_outcome(kind, index, rng):
    if kind == "binary":
        return {"event": rng.random(index.size) < expit(index)}
    time, end = rng.exponential(4 * np.exp(-index)), rng.uniform(0.3, 3, index.size)
    return {"time": np.minimum(time, end), "event": time < end}


def remove_values(cohort, mechanism, rng):
    """Half of `x` is missing: at random, by `z` and the outcome, or with a fifth of `z` too."""
    chance, cohort = 0.5, dict(cohort)
    if mechanism == "MAR":
        chance = expit(0.7 * cohort["z"] + cohort["event"] - 0.3)
    is_missing = rng.random(cohort["z"].size) < chance
    if mechanism == "two columns":
        cohort["z"] = np.where(rng.random(is_missing.size) < 0.2, np.nan, cohort["z"])
    return cohort | {name: np.where(is_missing, np.nan, cohort[name]) for name in "xwb"}


@cache
def draw_large_cohort(kind, shape, row_count):
    return draw_cohort(kind, shape, row_count, np.random.default_rng(0))


@cache
def compute_truths(kind, shape):
    cohort, model = draw_large_cohort(kind, shape, 400_000), build_true_model(kind, shape)
    result = pv.validate(cohort, **OPTIONS[kind], model=model, measures=["auc", "brier"])
    return {name: result[name].estimate for name in ("auc", "brier")}


def simulate_validation(kind, shape, mechanism, seed, row_count=800, imputations=10):
    rng = np.random.default_rng(seed)
    cohort = remove_values(draw_cohort(kind, shape, row_count, rng), mechanism, rng)
    options = {"missing": "impute", "imputations": imputations, "seed": seed % 10**6}
    model, truths = build_true_model(kind, shape), compute_truths(kind, shape)
    result = pv.validate(cohort, **OPTIONS[kind], **options, model=model, measures=MEASURES)
    return {name: compare_with_truth(result[name], truths.get(name, 1.0)) for name in MEASURES}


def simulate_development(kind, shape, mechanism, seed, row_count=20_000, **options):
    """The saved model's slope is measured in new patients whose values are all known."""
    rng = np.random.default_rng(seed)
    cohort = remove_values(draw_cohort(kind, shape, row_count, rng), mechanism, rng)
    options = OPTIONS[kind] | {"measures": "calibration_slope"} | options
    settings = {"missing": "impute", "imputations": 3, "bootstrap": 4, "jobs": 1}
    predictors = " + ".join(TERMS[shape])
    result = pv.develop(cohort, **options, **settings, predictors=predictors)
    options.pop("shrink", None)
    new = pv.validate(draw_large_cohort(kind, shape, 400_000), **options, model=result.model)
    return {
        "apparent slope": result.get("calibration_slope", stage="apparent").estimate,
        "corrected slope": result["calibration_slope"].estimate,
        "slope of the saved model": new["calibration_slope"].estimate,
        "shrinkage advised": any(finding.code == "needs_shrinkage" for finding in result.findings),
    }


def draw_wide_cohort(kind, row_count, rng):
    """Of 12 predictors, `x0` is strong, `x1` and `x2` are weak, and the rest are noise."""
    values = 0.5 * rng.normal(size=row_count) + np.sqrt(0.75) * rng.normal(size=(12, row_count))
    index = 0.7 * values[0] + 0.3 * values[1] - 0.3 * values[2]
    columns = {f"x{number}": column for number, column in enumerate(values)}
    return columns | draw_outcome(kind, index - 0.8 * (kind == "binary"), rng)


def simulate_overfitting(kind, incomplete, mechanism, seed, row_count=350):
    """Half of each `incomplete` column is missing. The saved model is shrunk by its slope."""
    rng = np.random.default_rng(seed)
    cohort = draw_wide_cohort(kind, row_count, rng)
    chance = expit(0.7 * cohort["x1"] + cohort["event"] - 0.3) if mechanism == "MAR" else 0.5
    for name in incomplete:
        cohort[name] = np.where(rng.random(row_count) < chance, np.nan, cohort[name])
    options = OPTIONS[kind] | {"measures": "calibration_slope"}
    settings = {"missing": "impute", "imputations": 5, "bootstrap": 10, "jobs": 1}
    predictors = " + ".join(f"x{number}" for number in range(12))
    result = pv.develop(cohort, **options, **settings, predictors=predictors, shrink="slope")
    new = pv.validate(draw_wide_cohort(kind, 10_000, rng), **options, model=result.model)
    slope, factor = new["calibration_slope"].estimate, result.table("shrinkage")["factor"][0]
    return {"slope before shrinkage": slope * factor, "factor": factor, "slope after": slope}


def list_simulations():
    for kind in OPTIONS:
        for shape in TERMS:
            for mechanism in ("MCAR", "MAR", "two columns"):
                label, arguments = f"{kind}, {shape}, {mechanism}", (kind, shape, mechanism)
                yield f"validate, {label}", partial(simulate_validation, *arguments)
                yield f"develop, {label}", partial(simulate_development, *arguments)
                yield f"shrink, {label}", partial(simulate_development, *arguments, shrink="slope")
        for label, incomplete in INCOMPLETE_COLUMNS.items():
            for mechanism in ("MCAR", "MAR")[: 1 + bool(incomplete)]:
                simulation = partial(simulate_overfitting, kind, incomplete, mechanism)
                yield f"overfitted, {kind}, {label}, {mechanism}", simulation


SIMULATIONS = dict(list_simulations())

SCENARIOS = build_scenarios(SIMULATIONS, 200)
