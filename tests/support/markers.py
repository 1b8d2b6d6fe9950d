"""Simulated cohorts with a known truth, for the marker commands."""

import numpy as np
from scipy.special import expit

from prognoval.commands.marker.treatment.config import parse_config
from prognoval.commands.marker.treatment.interaction import estimate_interaction
from prognoval.commands.marker.treatment.interaction_report import build_interaction_section
from prognoval.commands.marker.treatment.options import TreatmentOptions
from prognoval.commands.marker.treatment.trial import load_trial
from prognoval.config.requirements import RunContext
from prognoval.models.files import build_model

OUTCOME_KINDS = ("binary", "survival", "competing")
PREDICTIVE_CODES = {"predictive", "prognostic_and_predictive"}


MARKER_SHAPES = {
    "log-normal": (np.exp, lambda z: 0.8 * z),
    "very skewed": (lambda z: np.exp(2 * z), lambda z: 0.8 * z),
    "slightly skewed": (lambda z: np.exp(0.35 * z), lambda z: 0.8 * z),
    "linear in a skewed": (np.exp, lambda z: 0.4 * (np.exp(z) - 1)),
    "step": (np.exp, lambda z: 1.5 * (z > 0.5)),
    "U-shaped": (lambda z: z, lambda z: 0.5 * (z**2 - 1)),
    "zero-inflated count": (lambda z: np.floor(np.exp(z)), lambda z: np.log1p(np.floor(np.exp(z)))),
}
"""The marker and its prognostic effect, each as a function of a standard normal value."""


def build_relative_effect_elements(data, options):
    config = parse_config(TreatmentOptions(**options), RunContext(data))
    result = estimate_interaction(load_trial(data, config.trial), config.plausible_interaction)
    return list(build_interaction_section(result))


def list_codes_without_resampling(data, options):
    return {
        getattr(element, "code", None) for element in build_relative_effect_elements(data, options)
    }


def add_simulated_outcome(columns, index, kind, rng):
    """The columns with outcomes of this log odds or log hazard, and the options that name them."""
    size = index.size
    if kind == "binary":
        return columns | {"died": rng.random(size) < expit(index - 0.7)}, {"outcome": "died"}
    times = [rng.uniform(1, 12, size), rng.exponential(10 * np.exp(-index))]
    times += [rng.exponential(15, size)] * (kind == "competing")
    options = {"time": "time", "event": "event", "horizon": 5, "time_unit": "years"}
    data = columns | {"time": np.min(times, axis=0), "event": np.argmin(times, axis=0)}
    return data, options | ({"cause": 1} if kind == "competing" else {})


def draw_marker_cohort(kind, size, seed, effect=0.0):
    rng = np.random.default_rng(seed)
    age, stage, marker = rng.normal(size=(3, size))
    columns = {"age": age, "stage": stage, "m": marker}
    data, options = add_simulated_outcome(
        columns, 0.7 * age + 0.4 * stage + effect * marker, kind, rng
    )
    return data, options | {"predictors": "age + stage", "marker": "m"}


def draw_trial(kind, size, seed, prognostic=0.6, interaction=0.0, effect=-0.4):
    rng = np.random.default_rng(seed)
    marker, arm = rng.normal(size=size), rng.integers(2, size=size)
    index = prognostic * marker + arm * (effect + interaction * marker)
    data, options = add_simulated_outcome({"m": marker, "arm": arm}, index, kind, rng)
    return data, options | {"marker": "m", "treatment": "arm"}


def draw_underweighted_age(kind, size, seed, effect=0.0):
    """The marker is age plus a residual with log ratio `effect`. The model underweights age."""
    rng = np.random.default_rng(seed)
    age, stage, residual = rng.normal(size=(3, size))
    columns = {"age": age, "stage": stage, "m": age + residual}
    data, options = add_simulated_outcome(
        columns, 0.9 * age + 0.6 * stage + effect * residual, kind, rng
    )
    model = {"format": 1, "name": "published", "terms": {"age": 0.1, "stage": 0.6}}
    if kind == "binary":
        model |= {"kind": "logistic", "intercept": -0.7}
    else:
        model |= {"kind": "cox", "time_unit": "years", "centring": 0}
        model |= {"baseline_cumulative_hazard": [[5, 0.5]]}
    return data, options | {"model": build_model(model), "marker": "m"}


def draw_rare_marker(kind, size, seed, ratio):
    """0.5% of patients have the marker, which multiplies their odds or hazard by `ratio`."""
    rng = np.random.default_rng(seed)
    age, marker = rng.normal(size=size), 1.0 * (np.arange(size) < size / 200)
    index = 0.8 * age - 1 + np.log(ratio) * marker
    data, options = add_simulated_outcome({"age": age, "m": marker}, index, kind, rng)
    return data, options | {"predictors": "age", "marker": "m"}


def draw_skewed_trial(kind, size, shape, seed, interaction=0.0, effect=-0.7, modifier=np.positive):
    """The treatment's log ratio is linear in `modifier` of the standard normal value."""
    rng = np.random.default_rng(seed)
    latent, arm = rng.normal(size=size), rng.integers(2, size=size)
    marker, prognostic = (function(latent) for function in MARKER_SHAPES[shape])
    index = prognostic + arm * (effect + interaction * modifier(latent))
    data, options = add_simulated_outcome({"m": marker, "arm": arm}, index, kind, rng)
    return data, options | {"marker": "m", "treatment": "arm"}


def compute_true_benefit(shape, latent, interaction=0.0, effect=-0.7):
    """Return the fall in risk in a binary `draw_skewed_trial`, at these standard normal values."""
    index = MARKER_SHAPES[shape][1](latent) - 0.7
    return expit(index) - expit(index + effect + interaction * latent)


def draw_assays(kind, size, seed, noise=0.1):
    """The new assay reads 2 + 1.5 times the old. The model is the true one without competition."""
    rng = np.random.default_rng(seed)
    age, true, first, second = rng.normal(size=(4, size))
    old, new = 10 + true + noise * first, 2 + 1.5 * (10 + true + noise * second)
    data, options = add_simulated_outcome(
        {"age": age, "m": old, "m2": new}, 0.5 * age + 0.8 * true, kind, rng
    )
    model = {"format": 1, "name": "truth", "terms": {"age": 0.5, "m": 0.8}}
    if kind == "binary":
        return data, options, model | {"kind": "logistic", "intercept": -8.7}
    model |= {"time_unit": "years", "centring": 8}
    if kind == "survival":
        return data, options, model | {"kind": "cox", "baseline_cumulative_hazard": [[5, 0.5]]}
    causes = {
        name: {
            "terms": terms,
            "centring": centring,
            "step_function": True,
            "baseline_cumulative_hazard": [[step / 20, step / 20 / mean] for step in range(1, 101)],
        }
        for name, terms, centring, mean in (
            ("event", model.pop("terms"), model.pop("centring"), 10),
            ("other", {"m": 1e-6}, 0, 15),
        )
    }
    return data, options, model | {"kind": "cause_specific", "cause": "event", "causes": causes}
