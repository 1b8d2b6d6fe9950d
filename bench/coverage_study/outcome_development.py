"""Coverage and bias of the corrected values of multinomial, ordinal and linear models."""

import warnings
from functools import partial

import numpy as np

import prognoval as pv
from coverage_study.simulation import (
    ANY_PROBLEM,
    Observations,
    Scenario,
    Seed,
    compare_with_truth,
    has_problem,
)

PATIENT_COUNT, NEW_PATIENT_COUNT = 600, 20_000
SLOPES = np.array([[0.8, 0.5, -0.4, 0.2, 0, 0], [0.3, -0.6, 0.5, 0, 0.2, 0]])
DESIGNS = {"bootstrap": {"bootstrap": 40}, "k-fold": {"folds": 10, "replicates": 1}}
MEASURES = {
    "multinomial": ["pdi", "auc", "log_loss"],
    "ordinal": ["ordinal_c", "ranked_probability_score", "auc"],
    "continuous": ["r_squared", "rmse", "mae", "calibration_intercept"],
}


def draw_cohort(
    outcome_type: str, patient_count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return six normal predictors, and an outcome `y` that follows the default regression."""
    predictors = rng.standard_normal((SLOPES.shape[1], patient_count))
    indices = SLOPES @ predictors
    if outcome_type == "multinomial":
        utilities = np.vstack([np.zeros(patient_count), indices - 0.3])
        outcome = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=0)
    elif outcome_type == "ordinal":
        outcome = np.searchsorted([-1, 0.2, 1.4], indices[0] + rng.logistic(size=patient_count))
    else:
        outcome = indices[0] + rng.normal(0, 1.5, patient_count)
    return {f"x{index}": column for index, column in enumerate(predictors)} | {"y": outcome}


def simulate_study(outcome_type: str, design: dict[str, int], seed: Seed) -> Observations:
    """Develop a model in one cohort, and compare its report with its values in new patients."""
    rng, outcome = np.random.default_rng(seed), {"outcome": "y", "outcome_type": outcome_type}
    cohort = draw_cohort(outcome_type, PATIENT_COUNT, rng)
    outcome |= {"measures": [*MEASURES[outcome_type], "calibration_slope"]}
    result = pv.develop(cohort, **outcome, **design, predictors_like="x*", jobs=1, seed=seed.study)
    rows = [
        row
        for row in result.study.measures
        if row.stage == "corrected" and row.estimate is not None and row.threshold is None
    ]
    with warnings.catch_warnings(action="ignore"):  # Some lie outside the training range.
        truths = pv.validate(
            draw_cohort(outcome_type, NEW_PATIENT_COUNT, rng),
            **outcome,
            model=result.model,
        )
    true_values = {(row.measure, row.outcome_class): row.estimate for row in truths.study.measures}
    return (
        {ANY_PROBLEM: has_problem(result)}
        | {
            f"{row.measure} {row.outcome_class or ''}".strip(): compare_with_truth(row, truth)
            for row in rows
            if (truth := true_values.get((row.measure, row.outcome_class))) is not None
        }
        | {"odds not proportional": any(f.code == "odds_not_proportional" for f in result.findings)}
    )


SCENARIOS = tuple(
    Scenario(label, label, partial(simulate_study, outcome_type, design), 100)
    for outcome_type in ("multinomial", "ordinal", "continuous")
    for name, design in DESIGNS.items()
    for label in [f"{outcome_type.capitalize()}, {name}"]
)
