"""Bias and coverage with rounded risks, immature periods, a new baseline and a capped risk."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from coverage_study import sentence_scenarios as scenarios
from coverage_study.simulation import Observations, Scenario, Seed, compare_with_truth
from coverage_study.validation_cohorts import CohortSpec
from prognoval.core.elements import IntervalCell
from prognoval.core.estimate import Estimate

type Observation = tuple[str, float, Estimate | IntervalCell]
"""A quantity's name, its true value and its estimate."""
type Simulator = Callable[[np.random.Generator], Iterator[Observation]]

_IDEALS = {"calibration_intercept": 0, "calibration_slope": 1}
_CAPPED_PREDICTION, _CAP = 0.5, 0.3


def simulate_rounding(
    spec: CohortSpec, step: float | None, rng: np.random.Generator
) -> Iterator[Observation]:
    ideals = _IDEALS | ({"cox_slope": 1} if spec.outcome == "survival" else {})
    result = scenarios.simulate_risk_column(spec, rng, step=step, measures=list(ideals))
    return ((name, ideal, result[name]) for name, ideal in ideals.items())


def simulate_doubled_hazard(rng: np.random.Generator) -> Iterator[Observation]:
    spec = replace(scenarios.SURVIVAL, intercept=-1.0)
    result = scenarios.simulate_model_file(spec, rng, scenarios.transform_index(shift=np.log(2)))
    yield "auc_less_recalibrated", 0, result["auc_less_recalibrated"]
    yield "index_slope", 1, result["index_slope"]


def simulate_immature_periods(rng: np.random.Generator) -> Iterator[Observation]:
    spec = replace(scenarios.IMMATURE, row_count=12_000)
    measures = ["auc", "oe_ratio", "calibration_slope"]
    result = scenarios.simulate_risk_column(spec, rng, period="year", measures=measures)
    tables = {table.name: table for table in result.study.tables}
    yield "O/E in the last but one year", 1, tables["immature_periods"].rows[-2]["oe_ratio"]
    for row in tables["drift"].rows:
        yield f"Trend: {row['measure']}", 0, row["yearly"]


@cache
def _compute_capped_ici() -> float:
    patients = replace(scenarios.LARGE, row_count=1_000_000).draw_patients(np.random.default_rng(0))
    return float(np.maximum(patients["risk"] - _CAP, 0).mean())


def simulate_capped_risk(rng: np.random.Generator) -> Iterator[Observation]:
    result = scenarios.simulate_risk_column(
        scenarios.LARGE, rng, scenarios.cap_risk, measures="ici"
    )
    plot = next(plot for plot in result.study.plots if plot.name == "calibration")
    curve = next(series for series in plot.figure.series if series.kind == "line")
    band = (np.interp(_CAPPED_PREDICTION, curve.x, y) for y in (curve.y, curve.lower, curve.upper))
    yield "Curve at a predicted 50%", _CAP, IntervalCell(*band)
    yield "ici", _compute_capped_ici(), result["ici"]


_RARE_SURVIVAL = CohortSpec("survival", 8000, -4.4)
SIMULATORS: dict[str, Simulator] = {
    "rounded to 1%, binary": partial(simulate_rounding, scenarios.RARE, 0.01),
    "rounded to 1%, survival": partial(simulate_rounding, _RARE_SURVIVAL, 0.01),
    "rounded to 1%, competing": partial(
        simulate_rounding, replace(_RARE_SURVIVAL, outcome="competing"), 0.01
    ),
    "rounded to 5%, binary": partial(simulate_rounding, scenarios.RARE, 0.05),
    "rounded to 10%, zeros and ones": partial(
        simulate_rounding, CohortSpec(intercept=0, coefficient=1.5), 0.1
    ),
    "doubled baseline hazard": simulate_doubled_hazard,
    "immature years": simulate_immature_periods,
    "risk capped at 30%": simulate_capped_risk,
}


def simulate_study(simulator: Simulator, seed: Seed) -> Observations:
    rows = simulator(np.random.default_rng(seed))
    return {name: compare_with_truth(estimate, truth) for name, truth, estimate in rows}


SCENARIOS = tuple(
    Scenario(label, label, partial(simulate_study, simulator))
    for label, simulator in SIMULATORS.items()
)
