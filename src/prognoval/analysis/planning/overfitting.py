"""The calibration slope that a maximum likelihood fit will have in new patients.

Riley's criterion rests on the heuristic 1 - p / LR, which holds for weak models. In a strong model
the coefficients are also biased away from 0, and their noise attenuates the slope more than that
formula allows. Both effects are computed here to first order in 1 / n, by quadrature over a normal
linear predictor.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr, expit, ndtr

_EDGES = np.linspace(-6, 6, 241)
_DEVIATES = (_EDGES[1:] + _EDGES[:-1]) / 2
_BIN_PROPORTIONS = np.diff(ndtr(_EDGES)) / np.diff(ndtr(_EDGES)).sum()
_SD_RANGE = (1e-6, 20.0)
_TIME_STEP_COUNT = 200
_BASE_INFLATION_RATIO = 3
"""The ratio of `base_inflation` to `inflation` in a Cox model. It is 3 to 4 in a logistic model."""


@dataclass(frozen=True)
class DevelopmentPopulation:
    """Patients with a normal linear predictor.

    `noise`, `inflation` and `base_inflation` are n times a loss of slope, in a study of n patients.
    """

    concordance: float
    cox_snell: float
    noise: float
    """From the sampling error of each coefficient beyond the first."""
    inflation: float
    """From the bias away from 0 that each coefficient beyond the first adds."""
    base_inflation: float
    """From the bias of a model whose only predictor is the true linear predictor."""

    def compute_slope(self, patient_count: float, parameter_count: int) -> float:
        """Return the median slope, or 0 if the coefficients are likely to be infinite."""
        bias, noise = self._split_loss(parameter_count)
        if bias >= patient_count:
            return 0.0
        # The factor that inflates the coefficients also inflates their standard errors.
        factor = 1 / (1 - bias / patient_count)
        return 1 / (factor + factor**2 * noise / patient_count)

    def compute_patient_count(self, slope: float, parameter_count: int) -> float:
        """Return the number of patients at which `compute_slope` gives `slope`."""
        bias, noise = self._split_loss(parameter_count)
        linear = (2 - slope) * bias + slope * noise
        return (linear + math.sqrt(linear**2 - 4 * (1 - slope) * bias**2)) / (2 * (1 - slope))

    def _split_loss(self, parameter_count: int) -> tuple[float, float]:
        extra_count = parameter_count - 1
        return extra_count * self.inflation + self.base_inflation, extra_count * self.noise


def solve_population(
    describe: Callable[[float], DevelopmentPopulation], statistic: str, target: float
) -> DevelopmentPopulation:
    """Return the population whose field `statistic` is nearest to `target`."""

    def compute_excess(log_sd: float) -> float:
        return float(getattr(describe(math.exp(log_sd)), statistic)) - target

    low, high = map(math.log, _SD_RANGE)
    if compute_excess(high) <= 0:
        return describe(_SD_RANGE[1])
    if compute_excess(low) >= 0:
        return describe(_SD_RANGE[0])
    return describe(math.exp(brentq(compute_excess, low, high, xtol=1e-6)))


def describe_binary_population(event_proportion: float, sd: float) -> DevelopmentPopulation:
    """Return the population of a logistic model whose linear predictor has this `sd`."""
    prevalence, index, bound = event_proportion, sd * _DEVIATES, 40 + 6 * sd
    mean = brentq(
        lambda intercept: _BIN_PROPORTIONS @ expit(intercept + index) - prevalence, -bound, bound
    )
    risks = expit(mean + index)
    cases, controls = _BIN_PROPORTIONS * risks, _BIN_PROPORTIONS * (1 - risks)
    weights = cases * (1 - risks)
    centred = index - weights @ index / weights.sum()
    variance = 1 / float(weights @ centred**2)
    # The first-order bias of a logistic fit is the regression of leverage times (risk - 1/2).
    influence = weights * (risks - 0.5) * centred * variance
    leverage = 1 / weights.sum() + centred**2 * variance
    inflation = float(influence.sum() / weights.sum())
    entropy = _BIN_PROPORTIONS @ (entr(risks) + entr(1 - risks))
    return DevelopmentPopulation(
        concordance=float(cases @ (controls.cumsum() - controls / 2))
        / (cases.sum() * controls.sum()),
        cox_snell=-math.expm1(2 * float(entropy - entr(prevalence) - entr(1 - prevalence))),
        noise=variance - inflation,
        inflation=inflation,
        base_inflation=float(influence @ leverage),
    )


def describe_survival_population(event_proportion: float, sd: float) -> DevelopmentPopulation:
    """Return the population of a Cox model with a constant hazard and uniform censoring."""
    index = sd * _DEVIATES
    hazards = np.exp(index)

    def compute_event_excess(log_end: float) -> float:
        totals = hazards * math.exp(log_end)
        return float(_BIN_PROPORTIONS @ (1 + np.expm1(-totals) / totals)) - min(
            event_proportion, 0.999
        )

    log_end = brentq(compute_event_excess, -40 - 6 * sd, 40 + 6 * sd)
    log_start, log_stop = min(log_end, -6 * sd) - 9, min(log_end, 6 * sd + 3)
    edges = np.exp(np.linspace(log_start, log_stop, _TIME_STEP_COUNT + 1))
    times = np.sqrt(edges[1:] * edges[:-1])
    # Each row is a time, and each column is a value of the linear predictor.
    at_risk = _BIN_PROPORTIONS * np.exp(-np.minimum(np.outer(times, hazards), 600))
    uncensored = 1 - times / math.exp(log_end)
    events = at_risk * hazards * (uncensored * np.diff(edges))[:, None]
    events *= event_proportion / events.sum()
    event_totals = events.sum(axis=1)
    centred = index - (events @ index / event_totals)[:, None]
    information = float((events * centred**2).sum())
    mean_hazards = at_risk @ hazards / at_risk.sum(axis=1)
    log_ratio = float((events * (index - np.log(mean_hazards)[:, None])).sum())
    lower = (at_risk.cumsum(axis=1) - at_risk / 2) * uncensored[:, None]
    pairs = event_totals @ (at_risk.sum(axis=1) * uncensored)
    # A patient's fitted value follows their martingale residual, which favours steeper slopes.
    inflation = float(times @ (events * centred) @ hazards) / (information * event_proportion)
    return DevelopmentPopulation(
        concordance=float((events * lower).sum() / pairs),
        cox_snell=-math.expm1(-2 * log_ratio),
        noise=1 / information,
        inflation=inflation,
        base_inflation=_BASE_INFLATION_RATIO * inflation,
    )
