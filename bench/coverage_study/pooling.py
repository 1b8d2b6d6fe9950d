"""Bias and coverage of random-effects summaries, of few studies and of small centres.

Each scenario draws the rows of a review from a bank of simulated centres, which `validate` has
measured once. Each centre's true values are known by numerical integration.
"""

import zlib
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from scipy.special import expit, logit

import prognoval as pv
from coverage_study.simulation import Comparison, Observations, Scenario, Seed
from prognoval.analysis.meta_analysis.pooled_estimate import CENTRES, pool_metric
from prognoval.core.estimate import Estimate
from prognoval.metrics.registry import get_pooling_scale
from prognoval.stats.intervals import IntervalSettings

MEASURES = ("auc", "oe_ratio", "calibration_slope", "calibration_intercept")
_INDEX = np.linspace(-5, 5, 201)
_DENSITY = np.exp(-(_INDEX**2) / 2) / np.exp(-(_INDEX**2) / 2).sum()
_BATCH_SIZE, _BANK_SIZE = 200, 6000


@dataclass(frozen=True)
class PoolingScenario:
    centre_count: int
    mean_events: int
    intercept_sd: float
    slope_sd: float
    censored: bool = False
    intercept: float = -2.5

    @property
    def label(self) -> str:
        return (
            f"{self.centre_count} centres, {self.mean_events} events, intercept SD "
            f"{self.intercept_sd}, slope SD {self.slope_sd}{', censored' * self.censored}"
        )


_SPECS = (
    PoolingScenario(5, 100, 0.25, 0.2),
    PoolingScenario(8, 100, 0.15, 0.12),
    PoolingScenario(20, 11, 0.35, 0.3),
    PoolingScenario(20, 11, 0.35, 0.3, censored=True, intercept=-1.5),
    PoolingScenario(60, 6, 0.0, 0.0),
    PoolingScenario(60, 6, 0.4, 0.3),
)


def compute_true_values(intercept: float, shift: float, slope: float) -> list[float]:
    """Return `MEASURES` in a centre whose log odds are `intercept + shift + slope * index`."""
    risks, predicted = expit(intercept + shift + slope * _INDEX), expit(intercept + _INDEX)
    cases, controls = risks * _DENSITY, (1 - risks) * _DENSITY
    auc = cases @ (controls.cumsum() - controls / 2) / (cases.sum() * controls.sum())
    offset = 0.0
    for _ in range(8):
        fitted = expit(logit(predicted) + offset)
        offset += (cases.sum() - _DENSITY @ fitted) / (_DENSITY @ (fitted * (1 - fitted)))
    return [auc, cases.sum() / (_DENSITY @ predicted), slope, offset]


def simulate_centres(
    scenario: PoolingScenario, count: int, rng: np.random.Generator
) -> tuple[list[dict[str, Estimate]], np.ndarray]:
    """Return each centre's estimates by measure, and its true values."""
    shifts = rng.normal(0, scenario.intercept_sd, count)
    slopes = rng.normal(1, scenario.slope_sd, count)
    mean_size = scenario.mean_events / (_DENSITY @ expit(scenario.intercept + _INDEX))
    sizes = (mean_size * rng.uniform(0.5, 1.5, count)).astype(int)
    centre = np.repeat(np.arange(count), sizes)
    index = rng.normal(size=centre.size)
    risks = expit(scenario.intercept + shifts[centre] + slopes[centre] * index)
    data = {"centre": centre, "risk": expit(scenario.intercept + index)}
    time = rng.exponential(-1 / np.log1p(-risks))
    if scenario.censored:
        dropout = rng.exponential(2.5, centre.size)
        data |= {"time": np.minimum(time, dropout), "event": time <= dropout}
        outcome = {"time": "time", "event": "event", "horizon": 1}
    else:
        data["event"], outcome = time <= 1, {"outcome": "event"}
    result = pv.validate(data, **outcome, risk="risk", centre="centre", measures=list(MEASURES))
    estimates = [{} for _ in range(count)]
    for row in result.study.measures:
        if row.centre not in (None, "pooled"):
            estimates[int(row.centre)][row.measure] = row
    truths = [
        compute_true_values(scenario.intercept, shift, slope)
        for shift, slope in zip(shifts, slopes, strict=True)
    ]
    return estimates, np.array(truths)


@lru_cache(maxsize=1)
def build_bank(scenario: PoolingScenario) -> tuple[list[dict[str, Estimate]], np.ndarray]:
    """Return the estimates of `_BANK_SIZE` centres, and a row of true values for each measure."""
    rng = np.random.default_rng(zlib.crc32(scenario.label.encode()))
    batches = [
        simulate_centres(scenario, _BATCH_SIZE, rng) for _ in range(_BANK_SIZE // _BATCH_SIZE)
    ]
    centres = [centre for estimates, _ in batches for centre in estimates]
    return centres, np.concatenate([true_values for _, true_values in batches]).T


@cache
def compute_true_mean(scenario: PoolingScenario, measure: str) -> float:
    """Return the mean of the bank's true values, on the pooling scale of `measure`."""
    true_values = build_bank(scenario)[1][MEASURES.index(measure)]
    return float(np.mean([*map(get_pooling_scale(measure).transform, true_values)]))


def simulate_review(scenario: PoolingScenario, seed: Seed) -> Observations:
    centres, truths = build_bank(scenario)
    review = np.random.default_rng(seed).integers(len(centres), size=scenario.centre_count)
    observations = {}
    for measure, true_values in zip(MEASURES, truths, strict=True):
        members = {str(number): centres[index][measure] for number, index in enumerate(review)}
        summary = pool_metric(Estimate(measure=measure), members, IntervalSettings(), CENTRES)
        row, fit, true_mean = summary.row, summary.fit, compute_true_mean(scenario, measure)
        observations[measure] = Comparison(
            fit.mean, *fit.compute_confidence_interval(0.95), true_mean
        )
        is_covered = (row.prediction_lower <= true_values) & (true_values <= row.prediction_upper)
        observations[f"{measure}, prediction interval"] = is_covered.mean()
    return observations


SCENARIOS = tuple(
    Scenario(spec.label, spec.label, partial(simulate_review, spec), 500) for spec in _SPECS
)
