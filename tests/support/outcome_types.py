"""Simulated cohorts with a multinomial, an ordinal and a continuous outcome, and true models."""

import numpy as np
import polars as pl
from scipy.special import expit, softmax

CLASSES = ("a", "b", "c")
MULTINOMIAL = {
    "outcome": "kind",
    "outcome_type": "multinomial",
    "class_risk": [f"{label}=p_{label}" for label in CLASSES],
}
ORDINAL = {
    "outcome": "grade",
    "outcome_type": "ordinal",
    "class_risk": [f"{grade}=q{grade}" for grade in range(4)],
}
CONTINUOUS = {"outcome": "stay", "outcome_type": "continuous", "prediction": "expected"}


def draw_classes(rng, risks):
    return (rng.random(len(risks))[:, None] > risks.cumsum(axis=1)[:, :-1]).sum(axis=1)


def simulate_outcomes(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, row_count))
    risks = softmax(np.column_stack([0 * x, x - 0.3, z - 0.6]), axis=1)
    grade_risks = np.diff(expit([-np.inf, -1, 0.3, 1.5, np.inf] - 1.2 * x[:, None]), axis=1)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "kind": np.take(CLASSES, draw_classes(rng, risks)),
            "grade": draw_classes(rng, grade_risks),
            "stay": 20 + 3 * x + rng.normal(0, 2, row_count),
            "expected": 20 + 3 * x,
            **{f"p_{label}": risks[:, index] for index, label in enumerate(CLASSES)},
            **{f"q{grade}": grade_risks[:, grade] for grade in range(4)},
            "sex": rng.choice(["F", "M"], row_count),
            "site": rng.choice([*"PQRS"], row_count),
            "year": rng.integers(2015, 2019, row_count),
            "ward": rng.integers(0, 60, row_count),
            "w": rng.integers(1, 4, row_count),
        }
    )
