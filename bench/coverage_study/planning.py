"""The calibration slope that models have when they are developed at the size that `plan` gives."""

from functools import cache, partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import norm

import prognoval as pv
from coverage_study.simulation import build_scenarios
from prognoval.core.outcome import EventOutcome
from prognoval.stats.likelihoods import RegressionFamily
from prognoval.stats.regression import Regression

NEW_PATIENT_COUNT = 20_000


def draw_outcome(index, event_proportion, is_timed, rng, shift=None):
    """Return outcomes with this linear predictor, and the intercept that gives the events."""
    if is_timed:
        latent, end = rng.exponential(np.exp(-index)), rng.random(index.size)
        if shift is None:
            shift = np.quantile(latent / end, event_proportion)
        is_case = latent < shift * end
        return EventOutcome(is_case.astype(np.int8), np.minimum(latent, shift * end)), shift
    if shift is None:
        shift = brentq(
            lambda intercept: expit(intercept + index).mean() - event_proportion, -50, 50
        )
    return EventOutcome((rng.random(index.size) < expit(shift + index)).astype(np.int8)), shift


def fit_slopes(outcome, predictors):
    family = RegressionFamily(outcome, "logistic" if outcome.time is None else "cox")
    columns = np.arange(len(predictors))
    likelihood = family.make_likelihood(np.ones(outcome.status.size))
    return Regression.from_matrix(likelihood, predictors, columns).solve(columns).slopes


@cache
def build_population(event_proportion, concordance, is_timed):
    """Return the SD of the linear predictor and the intercept, found by simulation."""
    deviates = norm.ppf((np.arange(100_000) + 0.5) / 100_000)

    def draw(sd):
        return draw_outcome(sd * deviates, event_proportion, is_timed, np.random.default_rng(0))

    def compute_excess(sd):
        outcome = draw(sd)[0]
        data, options, name = {"x": deviates, "y": outcome.status}, {"outcome": "y"}, "auc"
        if is_timed:
            data["time"], options, name = outcome.time, {"time": "time", "event": "y"}, "harrell_c"
        return pv.validate(data, **options, score="x", measures=name)[name].estimate - concordance

    sd = brentq(compute_excess, 0.05, 10, xtol=0.005)
    return sd, draw(sd)[1]


@cache
def plan_study(event_proportion, concordance, parameter_count, is_timed):
    outcome = {"prevalence": event_proportion}
    if is_timed:
        outcome = {"rate": event_proportion, "follow_up": 1, "horizon": 1}
    return pv.plan(parameters=parameter_count, auc=concordance, **outcome)


def simulate_development(event_proportion, concordance, parameter_count, is_timed, seed):
    """Normal predictors can be rotated so that only the first has an effect."""
    rng = np.random.default_rng(seed)
    plan = plan_study(event_proportion, concordance, parameter_count, is_timed)
    sd, shift = build_population(event_proportion, concordance, is_timed)
    predictors = rng.normal(size=(parameter_count, int(plan["patients"].estimate)))
    outcome, _ = draw_outcome(sd * predictors[0], event_proportion, is_timed, rng, shift)
    slopes = fit_slopes(outcome, predictors)
    signal, noise = rng.normal(size=(2, NEW_PATIENT_COUNT))
    new_outcome, _ = draw_outcome(sd * signal, event_proportion, is_timed, rng, shift)
    index = slopes[0] * signal + np.linalg.norm(slopes[1:]) * noise
    return {
        "patients": float(plan["patients"].estimate),
        "promised": plan["shrinkage"].estimate,
        "slope": float(fit_slopes(new_outcome, index[None])[0]),
    }


SIMULATIONS = {
    f"{kind}, events {events}, C {concordance}, {parameters} parameters": partial(
        simulate_development, events, concordance, parameters, kind == "survival"
    )
    for kind in ("binary", "survival")
    for events, concordance, parameters in (
        (0.174, 0.89, 24),
        (0.174, 0.65, 12),
        (0.5, 0.8, 10),
        (0.5, 0.95, 12),
        (0.05, 0.85, 5),
        (0.9, 0.8, 30),
    )
}

SCENARIOS = build_scenarios(SIMULATIONS, 300)
