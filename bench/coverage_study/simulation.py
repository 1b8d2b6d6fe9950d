"""The simulation loop that every scenario shares, and its bias, coverage and rate summaries."""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

EVENT_COUNT, ANY_PROBLEM = "event count", "any problem"
"""Names of observations that the tables give a column of their own."""
CELL_SCHEMA = {
    **dict.fromkeys(("family", "scenario", "quantity"), pl.String),
    "studies": pl.Int64,
    **dict.fromkeys(("events", "bias", "coverage", "above", "below", "rate"), pl.Float64),
    **dict.fromkeys(("mean", "median"), pl.Float64),
}
_TOLERANCE = 1e-12


class Seed(NamedTuple):
    """The entropy of one study, which `np.random.default_rng` accepts."""

    scenario: int
    study: int


class Comparison(NamedTuple):
    """An estimate with its interval, and the true value."""

    estimate: float
    lower: float
    upper: float
    truth: float


type Observations = Mapping[str, bool | float | Comparison]
"""One study's results by name. An omitted boolean is false."""


@dataclass(frozen=True, eq=False)
class Scenario:
    family: str
    """Scenarios of one family share a row in the summary table."""
    label: str
    simulate: Callable[[Seed], Observations]
    study_count: int = 300


def build_scenarios(
    simulations: Mapping[str, Callable[[int], Observations]], study_count: int
) -> tuple[Scenario, ...]:
    """Return a scenario for each label in `simulations`, whose functions take an integer seed."""
    return tuple(
        Scenario(label, label, lambda seed, simulate=simulate: simulate(sum(seed)), study_count)
        for label, simulate in simulations.items()
    )


def compare_with_truth(row, truth: float) -> Comparison:
    """Return the estimate and limits of `row` beside `truth`. A missing limit is infinite."""
    lower = -math.inf if row.lower is None else row.lower
    return Comparison(row.estimate, lower, math.inf if row.upper is None else row.upper, truth)


def has_problem(result) -> bool:
    return any(finding.level == "problem" for finding in result.findings)


def run_studies(scenario: Scenario, study_count: int) -> list[Observations]:
    scenario_seed = zlib.crc32(scenario.label.encode())
    return [scenario.simulate(Seed(scenario_seed, study)) for study in range(study_count)]


def run_scenario(scenario: Scenario, study_count: int | None = None) -> pl.DataFrame:
    """Return the cells of `study_count` studies, or by default of `scenario.study_count`."""
    return summarize_studies(scenario, run_studies(scenario, study_count or scenario.study_count))


def summarize_studies(scenario: Scenario, studies: Sequence[Observations]) -> pl.DataFrame:
    """Return a cell for each quantity that `studies` observe.

    A `Comparison` gives `bias`, in standard deviations of the estimate's error, `coverage`, and
    how often the interval lay wholly `above` and `below` the truth. A boolean gives `rate`, and
    a number gives `mean` and `median`.
    """
    values = defaultdict(list)
    for observations in studies:
        for quantity, value in observations.items():
            values[quantity].append(value)
    event_counts = values.pop(EVENT_COUNT, None)
    shared = {"family": scenario.family, "scenario": scenario.label}
    shared["events"] = np.mean(event_counts) if event_counts else None
    cells = [
        shared | {"quantity": quantity} | _summarize_values(np.array(series), len(studies))
        for quantity, series in values.items()
    ]
    return pl.DataFrame(cells, CELL_SCHEMA)


def _summarize_values(values: np.ndarray, study_count: int) -> dict[str, float | None]:
    if values.dtype == bool:
        return {"studies": study_count, "rate": values.sum() / study_count}
    if values.ndim == 1:
        return {"studies": len(values), "mean": values.mean(), "median": np.median(values)}
    estimate, lower, upper, truth = values.astype(float).T
    error = estimate - truth
    above, below = np.mean(lower > truth + _TOLERANCE), np.mean(upper < truth - _TOLERANCE)
    return {
        "studies": len(values),
        "bias": error.mean() / error.std() if error.std() > _TOLERANCE else None,
        "coverage": 1 - above - below,
        "above": above,
        "below": below,
    }
