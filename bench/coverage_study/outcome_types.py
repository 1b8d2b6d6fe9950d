"""Coverage of the metrics of multinomial, ordinal and continuous outcomes, and of differences.

Each cohort has the true model and an overfitted one. The truth is the value in 400,000 patients.
"""

from functools import cache, partial

import numpy as np
from scipy.special import expit, softmax

import prognoval as pv
from coverage_study.simulation import (
    ANY_PROBLEM,
    Observations,
    Scenario,
    Seed,
    compare_with_truth,
)

_TRUTH_ROW_COUNT = 400_000
_MEASURES = {
    "multinomial": "pdi, brier, log_loss",
    "ordinal": "ordinal_c, ranked_probability_score, brier, log_loss",
    "continuous": "r_squared, rmse, mae, calibration_intercept, calibration_slope",
}
_CLUSTER_SIZE = 5


def compute_class_risks(kind: str, x: np.ndarray, z: np.ndarray) -> np.ndarray:
    if kind == "ordinal":
        return np.diff(expit([-np.inf, -1, 0.3, 1.5, np.inf] - x[:, None]), axis=1)
    return softmax(np.column_stack([0 * x, x - 0.3, z - 0.6]), axis=1)


def simulate_cohort(kind: str, variant: str, row_count: int, rng: np.random.Generator) -> tuple:
    """Return a table, and the options of `validate` that describe it."""
    cluster = np.arange(row_count) // _CLUSTER_SIZE
    x, z, noise = rng.normal(size=(3, row_count))
    shared = rng.normal(size=cluster[-1] + 1)[cluster]
    options = {"outcome": "y", "outcome_type": kind}
    table = {"ward": cluster, "w": rng.uniform(0.3, 2, row_count)}
    if variant == "clustered":
        x, options["cluster"] = (x + shared) / 2**0.5, "ward"
    if variant == "weighted":
        options["weight"] = "w"
    indices = {"true": x, "overfitted": 1.2 * x + 0.6 * noise + 0.2}
    if kind == "continuous":
        errors = rng.normal(size=row_count)
        if variant == "skewed":
            errors = (rng.gamma(4, size=row_count) - 4) / 2 * np.exp(0.2 * x)
        return table | {"y": x + errors} | indices, options | {"prediction": [*indices]}
    risks = {model: compute_class_risks(kind, index, z) for model, index in indices.items()}
    table["y"] = (rng.random(row_count)[:, None] > risks["true"].cumsum(axis=1)[:, :-1]).sum(axis=1)
    columns = {
        f"{model}:{k}": risks[model][:, k] for model in risks for k in range(risks[model].shape[1])
    }
    table |= {name.replace(":", "_"): values for name, values in columns.items()}
    return table, options | {"class_risk": [f"{name}={name.replace(':', '_')}" for name in columns]}


def estimate_rows(kind: str, table: dict, **options: object) -> dict:
    """Return the estimates of the whole outcome, and of one pair of classes, by name."""
    measures = _MEASURES[kind] + ", pairwise_auc" * (kind == "multinomial")
    result = pv.validate(table, measures=measures, **options)
    return {
        f"{row.measure}, {'difference' if row.versus else row.model}": row
        for row in result.study.measures
        if row.outcome_class in (None, "1 vs 2")
    }


@cache
def compute_truths(kind: str, variant: str) -> dict[str, float]:
    # Clusters and independent weights leave the marginal distribution as it is.
    table, options = simulate_cohort(kind, variant, _TRUTH_ROW_COUNT, np.random.default_rng(0))
    return {name: row.estimate for name, row in estimate_rows(kind, table, **options).items()}


def simulate_study(kind: str, variant: str, row_count: int, seed: Seed) -> Observations:
    table, options = simulate_cohort(kind, variant, row_count, np.random.default_rng(seed))
    if variant == "bootstrap":
        options |= {"bootstrap": 200, "jobs": 1}
    truths = compute_truths(kind, "skewed" if variant == "skewed" else "plain")
    rows = estimate_rows(kind, table, **options)
    return {name: compare_with_truth(row, truths[name]) for name, row in rows.items()}


def simulate_findings(kind: str, seed: Seed) -> Observations:
    """Return whether the default report finds a problem with the true model."""
    table, options = simulate_cohort(kind, "plain", 500, np.random.default_rng(seed))
    key = "prediction" if kind == "continuous" else "class_risk"
    options[key] = [text for text in options[key] if text.startswith("true")]
    findings = pv.validate(table, **options).findings
    return {ANY_PROBLEM: any(finding.level == "problem" for finding in findings)}


_DESIGNS = (("plain", 500), ("plain", 100), ("clustered", 500), ("weighted", 500))
SCENARIOS = (
    *(
        Scenario(kind, f"{kind}, {variant}, {size}", partial(simulate_study, kind, variant, size))
        for kind in _MEASURES
        for variant, size in _DESIGNS
    ),
    Scenario(
        "continuous, skewed errors", "skewed", partial(simulate_study, "continuous", "skewed", 500)
    ),
    *(
        Scenario(
            "bootstrap", f"{kind}, bootstrap", partial(simulate_study, kind, "bootstrap", 500), 100
        )
        for kind in _MEASURES
    ),
    *(
        Scenario(kind, f"{kind}, findings", partial(simulate_findings, kind), 100)
        for kind in _MEASURES
    ),
)
