"""Censoring that depends on risk or on the centre, under the default `--censoring-model auto`.

The truth is each measure in a very large cohort with no censoring.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np
from scipy.special import ndtr

import prognoval as pv
from coverage_study.populations import HORIZON, OLD_WEIGHT, Columns, Population
from coverage_study.scenarios import compare_estimates, index_estimates
from coverage_study.simulation import Observations, Scenario, Seed

MEASURES = (
    *("observed_risk", "oe_ratio", "calibration_intercept", "calibration_slope"),
    *("auc", "uno_c", "brier", "psep", "sensitivity", "specificity", "ppv", "npv", "net_benefit"),
)
TRUTH_ROW_COUNT = 500_000
_BASELINE_HAZARD, _DROPOUT_HAZARD, _CENTRE_COUNT = 0.06, 0.1, 4


@dataclass(frozen=True)
class CensoredPopulation(Population):
    """Exponential event times with a hazard ratio of e for each SD of the index `x`."""

    outcome: Literal["binary", "survival", "competing"] = "survival"
    risk: float = 0.26
    mechanism: Literal["dropout", "u_shaped", "entry", "centre", "other_model"] = "dropout"
    effect: float = 1.0
    """The dropout hazard ratio or, for `entry`, the correlation of `x` with the entry date."""

    @property
    def label(self) -> str:
        return f"{self.outcome}, {self.mechanism} {self.effect:g}"

    @property
    def options(self) -> dict[str, object]:
        return super().options | ({"centre": "centre"} if self.mechanism == "centre" else {})

    def draw(self, rows: int, rng: np.random.Generator) -> Columns:
        x, noise = rng.standard_normal((2, rows))
        older = OLD_WEIGHT * x + np.sqrt(1 - OLD_WEIGHT**2) * noise
        centre = rng.integers(_CENTRE_COUNT, size=rows)
        # The first centre is sicker than either model predicts.
        frailty = np.where(centre == 0, 2, 0.75) if self.mechanism == "centre" else 1
        event_time = rng.exponential(1 / (_BASELINE_HAZARD * frailty * np.exp(x)))
        competing_time = np.full(rows, np.inf)
        if self.outcome == "competing":
            competing_time = rng.exponential(4 * HORIZON, rows)
        censoring_time = self._draw_censoring_times(x, older, centre, rng)
        times = np.array([censoring_time, event_time, competing_time])
        return {
            "time": times.min(axis=0),
            "event": times.argmin(axis=0).astype(np.int8),
            "x": x,
            "centre": centre,
            "new": self.predicted(x),
            "old": self.predicted(OLD_WEIGHT * older),
        }

    def predicted(self, x: np.ndarray) -> np.ndarray:
        return -np.expm1(-_BASELINE_HAZARD * HORIZON * np.exp(x.clip(max=4)))

    def _draw_censoring_times(
        self, x: np.ndarray, older: np.ndarray, centre: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if not self.effect:
            return np.full(x.size, 2 * HORIZON)
        if self.mechanism == "entry":
            noise = np.sqrt(1 - self.effect**2) * rng.standard_normal(x.size)
            return 10 - 8 * ndtr(self.effect * x + noise)
        exponent = {
            "dropout": x,
            "u_shaped": np.abs(x) - 0.8,
            "centre": 2.0 * (centre == 0) - 0.5,
            "other_model": (x + older) / np.sqrt(2 + 2 * OLD_WEIGHT),
        }[self.mechanism]
        return rng.exponential(1 / (_DROPOUT_HAZARD * self.effect**exponent))


def _validate(population: CensoredPopulation, cohort: Columns, **options: object) -> pv.Result:
    measures = [*MEASURES, *["cox_slope"] * (population.outcome == "survival")]
    return pv.validate(cohort, **population.options | options, measures=measures)


@cache
def _compute_uncensored_truth(population: CensoredPopulation, row_count: int) -> dict[str, float]:
    result = _validate(
        population, population.draw(row_count, np.random.default_rng(0)), centre=None
    )
    return {name: row.estimate for name, row in index_estimates(result).items()}


def compute_truth(population: CensoredPopulation, row_count: int) -> dict[str, float]:
    """Return each measure in `row_count` patients of `population` who are never censored."""
    mechanism = "centre" if population.mechanism == "centre" else "dropout"
    return _compute_uncensored_truth(replace(population, mechanism=mechanism, effect=0), row_count)


def simulate_validation(
    population: CensoredPopulation, row_count: int, truth_row_count: int, seed: Seed
) -> Observations:
    result = _validate(population, population.draw(row_count, np.random.default_rng(seed)))
    return compare_estimates(result, compute_truth(population, truth_row_count)) | {
        "conditional weights": result.study.methods_summary.censoring[0].model == "conditional"
    }


def simulate_development(seed: Seed) -> Observations:
    """The truth is how the final model does in new patients who are never censored."""
    population, rng = CensoredPopulation(effect=2), np.random.default_rng(seed)
    options = {"time": "time", "event": "event", "horizon": HORIZON, "time_unit": "years"}
    options |= {"measures": ["auc", "uno_c", "oe_ratio", "calibration_slope", "brier"]}
    result = pv.develop(population.draw(1500, rng), **options, predictors="x", bootstrap=50, jobs=1)
    new_patients = replace(population, effect=0).draw(100_000, rng)
    external = pv.validate(new_patients, **options, model=result.model)
    truths = {
        f"{row.measure}, {result['auc'].model}": row.estimate
        for row in index_estimates(external, versus=None).values()
    }
    return compare_estimates(result, truths, stage="corrected")


def build_scenario(
    population: CensoredPopulation, row_count: int, truth_row_count: int = TRUTH_ROW_COUNT
) -> Scenario:
    simulate = partial(simulate_validation, population, row_count, truth_row_count)
    return Scenario(population.label, f"{population.label}, n = {row_count:,}", simulate, 100)


def _list_populations() -> Iterator[CensoredPopulation]:
    yield from (CensoredPopulation(effect=ratio) for ratio in (1, 1.1, 1.25, 1.5, 2, 0.5))
    yield CensoredPopulation("competing", effect=2)
    yield CensoredPopulation(mechanism="u_shaped", effect=3)
    yield from (CensoredPopulation(mechanism="entry", effect=effect) for effect in (0.5, -0.5))
    yield CensoredPopulation(mechanism="centre", effect=2)
    yield CensoredPopulation(mechanism="other_model", effect=2)


SCENARIOS = (
    *(
        build_scenario(population, row_count)
        for population in _list_populations()
        for row_count in (600, 3_000)
    ),
    build_scenario(CensoredPopulation(effect=2), 30_000, 2_000_000),
    Scenario("develop, dropout 2", "develop, dropout 2, n = 1,500", simulate_development, 100),
)
