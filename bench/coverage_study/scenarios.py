"""Cohorts that meet the textbook assumptions: every measure of two models, and their difference."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import expit

import prognoval as pv
from coverage_study.paper_measures import PAPER_MEASURES
from coverage_study.populations import Columns, Population, sample_rows
from coverage_study.simulation import (
    EVENT_COUNT,
    Observations,
    Scenario,
    Seed,
    compare_with_truth,
)
from prognoval.core.estimate import Estimate

type Design = Callable[[Columns, np.random.Generator], tuple[Columns, dict[str, object]]]
"""Returns a cohort as it is observed, and the options that its design needs."""

TRUTH_ROW_COUNT = 1_000_000
_EXCLUDED_MEASURES = frozenset({"psep_reciprocal", "evpi", *PAPER_MEASURES})
"""The part `papers` covers `PAPER_MEASURES`, in a population with a bounded range of risks."""


def index_estimates(result: pv.Result, **filters: object) -> dict[str, Estimate]:
    """Return the estimates that match `filters`, by names such as `auc, difference`."""
    filters = {"centre": None, "stage": None} | filters
    return {
        f"{row.measure}, {'difference' if row.versus else row.model}": row
        for row in result.study.measures
        if row.estimate is not None
        and row.measure not in _EXCLUDED_MEASURES
        and all(getattr(row, key) == value for key, value in filters.items())
    }


def compare_estimates(
    result: pv.Result, truths: Mapping[str, float], **filters: object
) -> Observations:
    """Return the event count, and each estimate that matches `filters` beside its truth."""
    event_count = next(row.events for row in result.study.measures if row.events is not None)
    return {EVENT_COUNT: event_count} | {
        name: compare_with_truth(row, truths[name])
        for name, row in index_estimates(result, **filters).items()
        if name in truths
    }


@cache
def compute_truth(population: Population, row_count: int) -> dict[str, float]:
    """Return each measure in `row_count` patients. The estimators are checked against R."""
    cohort = population.draw(row_count, np.random.default_rng(0))
    result = pv.validate(cohort, **population.options, measures="all")
    values = {name: row.estimate for name, row in index_estimates(result).items()}
    if population.calibrated and not population.tied:
        # Even so large a cohort shows some distance where there is none.
        for name in ("ici", "e50", "e90"):
            values[f"{name}, new"], values[f"{name}, difference"] = 0.0, -values[f"{name}, old"]
    return values


def use_options(cohort, _rng, **options):
    return cohort, options


def sample_case_cohort(cohort, rng):
    """Every case, and a third of the others."""
    probability = np.where(cohort["event"] == 1, 1, 1 / 3)
    return sample_rows(cohort, probability, rng), {"weight": "weight"}


def remove_risks(cohort, rng):
    """The newer risk is missing for about 30%, more often where the older one is high."""
    is_missing = rng.random(cohort["old"].size) < expit(-1.7 + 2.5 * cohort["old"])
    cohort["new"] = np.where(is_missing, np.nan, cohort["new"])
    return cohort, {"missing": "impute", "imputations": 10}


def assign_centres(cohort, _rng):
    """Ten centres that do not differ."""
    centre = np.arange(cohort["old"].size) % 10
    return cohort | {"centre": centre}, {"centre": "centre", "measures": None}


def simulate_study(
    population: Population, row_count: int, design: Design, truth_row_count: int, seed: Seed
) -> Observations:
    rng = np.random.default_rng(seed)
    cohort, options = design(population.draw(row_count, rng), rng)
    try:
        result = pv.validate(cohort, **population.options | {"measures": "all"} | options)
    except pv.InputError:  # No events at all, in a small cohort with a rare outcome.
        return {}
    truths = compute_truth(replace(population, clustered=False), truth_row_count)
    return compare_estimates(result, truths, centre="pooled" if "centre" in options else None)


def build_scenario(
    family: str,
    population: Population,
    row_count: int,
    design: Design = use_options,
    study_count: int = 100,
    truth_row_count: int = TRUTH_ROW_COUNT,
) -> Scenario:
    simulate = partial(simulate_study, population, row_count, design, truth_row_count)
    label = f"{family}: {population.label}, n = {row_count:,}"
    return Scenario(family, label, simulate, study_count)


def _list_scenarios() -> Iterator[Scenario]:
    for outcome in ("binary", "survival", "competing"):
        light, heavy = (0.0, 0.0) if outcome == "binary" else (0.15, 0.7)
        for population, row_counts in (
            (Population(outcome, 0.3, light), (200, 1_000)),
            (Population(outcome, 0.3, heavy, calibrated=False), (200, 1_000, 10_000)),
            (Population(outcome, 0.3, light, calibrated=False, tied=True), (200, 1_000)),
            (Population(outcome, 0.02, heavy), (200, 1_000, 10_000)),
        ):
            truth_row_count = min(300 * max(row_counts), TRUTH_ROW_COUNT)
            for row_count in row_counts:
                yield build_scenario(
                    outcome, population, row_count, truth_row_count=truth_row_count
                )
    binary = Population("binary", 0.3, calibrated=False)
    for population in (binary, Population("survival", 0.3, 0.7, calibrated=False)):
        by_cluster = partial(use_options, cluster="cluster")
        yield build_scenario("clustered", replace(population, clustered=True), 1_000, by_cluster)
        yield build_scenario("weighted", population, 2_000, sample_case_cohort)
        yield build_scenario("ten centres", population, 10_000, assign_centres, 50)
    yield build_scenario("imputed", binary, 1_000, remove_risks, 50)
    bootstrap = partial(use_options, bootstrap=500, jobs=1)
    yield build_scenario("bootstrap", binary, 1_000, bootstrap, 25)


SCENARIOS = tuple(_list_scenarios())
