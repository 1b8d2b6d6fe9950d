"""Coverage of the ratios in the report of a developed model, and the size of its tests.

`x` is normal, `flag` is binary and `noise` has no effect. Event times are Weibull, with a shape
that differs between two sites only where the model has strata.
"""

from functools import partial

import numpy as np
from scipy.special import expit

from coverage_study.simulation import EVENT_COUNT, Comparison, Observations, Scenario, Seed
from prognoval.analysis.development.model_description import describe_model
from prognoval.cohort.loader import load_cohorts
from prognoval.commands.develop.config import parse_config
from prognoval.commands.develop.options import DevelopOptions
from prognoval.config.requirements import RunContext
from prognoval.stats.intervals import IntervalSettings

_SLOPES = {"x": 0.4, "flag": 0.7, "noise": 0.0}
_TERMS = "rcs(x, 4) + flag + noise"
_BINARY, _SURVIVAL = {"outcome": "y"}, {"time": "time", "event": "event", "horizon": 0.5}


def simulate_effects(patient_count: int, options: dict, seed: Seed) -> Observations:
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, patient_count))
    flag, site = rng.random((2, patient_count)) < [[0.2], [0.5]]
    index = _SLOPES["x"] * x + _SLOPES["flag"] * flag
    shape = 1.3 + site * ("strata" in options["predictors"])
    time = (rng.exponential(size=patient_count) / np.exp(index)) ** (1 / shape)
    censoring = rng.uniform(0, 1.5, patient_count)
    data = {"x": x, "noise": noise, "flag": 1 * flag, "site": 1 * site}
    data |= {"y": 1 * (rng.random(patient_count) < expit(index - 1.5))}
    data |= {"time": np.minimum(time, censoring), "event": 1 * (time < censoring)}
    spec = parse_config(DevelopOptions(**options), RunContext(data)).development
    cohort, procedure = spec.plan.bind(load_cohorts(data, spec.cohort)[0])
    description = describe_model(procedure.fit(np.ones(patient_count), 0), IntervalSettings())
    observations = {EVENT_COUNT: float(cohort.outcome.is_case.sum())}
    for effect in description.effects[0] if description else ():
        name, ((value, reference),) = effect.predictor.name, effect.predictor.comparisons
        if np.isfinite(limits := effect.comparisons[0, :, 0]).all():
            observations[name] = Comparison(*limits, _SLOPES[name] * (value - reference))
        if name == "noise":
            observations["noise, P < 0.05"] = effect.overall_test.p_value < 0.05
        elif test := effect.nonlinearity_test:
            observations["non-linearity, P < 0.05"] = test.p_value < 0.05
    return observations


_CASES = {
    "Logistic": (600, _BINARY | {"predictors": _TERMS}),
    "Stratified Cox": (400, _SURVIVAL | {"predictors": f"{_TERMS} + strata(site)"}),
    "Weibull": (400, _SURVIVAL | {"predictors": _TERMS, "regression": "weibull"}),
    "Firth, 60 patients": (60, _BINARY | {"predictors": "x + flag + noise", "firth": True}),
    "Backward": (600, _BINARY | {"predictors": _TERMS, "select": "backward"}),
}
SCENARIOS = tuple(
    Scenario(label, label, partial(simulate_effects, *case), 400) for label, case in _CASES.items()
)
