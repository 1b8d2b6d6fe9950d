"""Cohorts with late entrants, under the default `--censoring-model auto`.

The truth is each measure in a very large cohort that is followed from time 0 with no censoring.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

import prognoval as pv
from coverage_study.censoring import MEASURES, TRUTH_ROW_COUNT, CensoredPopulation, compute_truth
from coverage_study.populations import HORIZON, Columns
from coverage_study.scenarios import compare_estimates
from coverage_study.simulation import Observations, Scenario, Seed


@dataclass(frozen=True)
class EntryDesign:
    """The way in which the patients of `population` come under observation."""

    label: str
    population: CensoredPopulation
    late_log_odds: float = 0.2
    """At an index of 0. The default leaves half of the observed patients as late entrants."""
    late_odds_ratio: float = 1.0
    """For each SD of the index."""

    def draw(self, row_count: int, rng: np.random.Generator) -> Columns:
        """Return the observed patients among `row_count`, who drop out only after they enter."""
        cohort = CensoredPopulation(self.population.outcome, effect=0).draw(row_count, rng)
        x = cohort["x"]
        is_late = rng.random(row_count) < expit(
            self.late_log_odds + np.log(self.late_odds_ratio) * x
        )
        entry = is_late * rng.uniform(0, 0.9 * HORIZON, row_count)
        dropout = entry + rng.exponential(10 / self.population.effect**x)
        event = cohort["event"] * (cohort["time"] <= dropout)
        cohort |= {"entry": entry, "event": event, "time": np.minimum(cohort["time"], dropout)}
        return {name: column[cohort["time"] > entry] for name, column in cohort.items()}


def simulate_validation(design: EntryDesign, row_count: int, seed: Seed) -> Observations:
    population = design.population
    result = pv.validate(
        design.draw(row_count, np.random.default_rng(seed)),
        **population.options,
        delayed_entry="entry",
        measures=[*MEASURES, *["cox_slope"] * (population.outcome == "survival")],
    )
    return compare_estimates(result, compute_truth(population, TRUTH_ROW_COUNT)) | {
        "conditional weights": result.study.methods_summary.censoring[0].model == "conditional"
    }


DESIGNS = (
    EntryDesign("half late", CensoredPopulation()),
    EntryDesign("half late, competing", CensoredPopulation("competing")),
    EntryDesign("nine in ten late", CensoredPopulation(), late_log_odds=2.4),
    EntryDesign("late entry, odds ratio 1.2", CensoredPopulation(), late_odds_ratio=1.2),
    EntryDesign("late entry, odds ratio 2", CensoredPopulation(), late_odds_ratio=2),
    EntryDesign("half late, dropout 1.5", CensoredPopulation(effect=1.5)),
)
SCENARIOS = tuple(
    Scenario(
        design.label,
        f"{design.label}, n = {row_count:,}",
        partial(simulate_validation, design, row_count),
        200,
    )
    for design in DESIGNS
    for row_count in (1_000, 4_000)
)
