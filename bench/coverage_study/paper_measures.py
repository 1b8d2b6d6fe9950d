"""The measures that are reported on request, the lowess, and thresholds that a rule estimates.

The truth is each measure in a very large cohort with no censoring. The index is bounded, so that
the range of risks over which Emax is taken is the same in every cohort.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np

import prognoval as pv
from coverage_study.simulation import EVENT_COUNT, Observations, Scenario, Seed, compare_with_truth
from prognoval.core.estimate import Estimate
from prognoval.models.files import build_model

_HORIZON, _TRUTH_ROW_COUNT = 5, 400_000
_DISTANCES = ("ici", "e90", "emax", "eci")
PAPER_MEASURES = (
    *("partial_auc", "cox_snell_r2", "nagelkerke_r2", "integrated_brier", "emax", "eci"),
    *("positive_likelihood_ratio", "negative_likelihood_ratio", "lift"),
    *("number_needed_to_evaluate", "standardized_net_benefit"),
)
_ANALYSES = {
    "measures": {"threshold": 0.25, "measures": list(PAPER_MEASURES)},
    "lowess": {"smoother": "lowess", "measures": list(_DISTANCES)},
    "rules": {
        "threshold": ["top:10%", "sensitivity:80%", "specificity:90%"],
        "measures": ["share_flagged", "sensitivity", "specificity", "ppv", "npv"],
    },
}
_RULE_METRICS = {
    "top:10%": "share_flagged",
    "sensitivity:80%": "sensitivity",
    "specificity:90%": "specificity",
}


@dataclass(frozen=True)
class Design:
    """Exponential event times, predicted by a calibrated model and by one that is too extreme."""

    analysis: str
    is_censored: bool
    row_count: int


def _build_cox_model(name: str, slope: float) -> object:
    baseline = [[step / 10, 0.005 * step] for step in range(1, 10 * _HORIZON + 1)]
    keys = {"format": 1, "name": name, "kind": "cox", "time_unit": "years", "centring": 0}
    keys |= {"step_function": True, "baseline_cumulative_hazard": baseline}
    return build_model(keys | {"terms": {name: slope}})


_MODELS = (_build_cox_model("calibrated", 1), _build_cox_model("extreme", 1.2))


def _validate(design: Design, rng: np.random.Generator) -> dict[str, Estimate]:
    x, noise = rng.uniform(-1.7, 1.7, (2, design.row_count))
    event_time = rng.exponential(20 * np.exp(-x))
    censoring_time = rng.uniform(0, 15, x.size) if design.is_censored else 2 * _HORIZON
    cohort = {"calibrated": x, "extreme": 0.8 * x + 0.5 * noise}
    cohort |= {"time": np.minimum(event_time, censoring_time), "event": event_time < censoring_time}
    options = _ANALYSES[design.analysis]
    result = pv.validate(
        cohort,
        time="time",
        event="event",
        horizon=_HORIZON,
        time_unit="years",
        model=list(_MODELS),
        censoring_model="marginal",
        **options,
    )
    return {
        _format_name(row): row
        for row in result.study.measures
        if row.estimate is not None and _RULE_METRICS.get(row.threshold_rule) != row.measure
        if row.measure in options["measures"]
    }


def _format_name(row: Estimate) -> str:
    suffix = f" at {row.threshold_rule}" if row.threshold_rule else ""
    return f"{row.measure}{suffix}, {'difference' if row.versus else row.model}"


@cache
def _compute_truth(analysis: str) -> dict[str, float]:
    rows = _validate(Design(analysis, False, _TRUTH_ROW_COUNT), np.random.default_rng(0))
    truths = {name: row.estimate for name, row in rows.items()}
    for name in (name for name in _DISTANCES if f"{name}, calibrated" in truths):
        truths[f"{name}, calibrated"] = 0.0
        truths[f"{name}, difference"] = truths[f"{name}, extreme"]
    return truths


def simulate_validation(design: Design, seed: Seed) -> Observations:
    rows, truths = _validate(design, np.random.default_rng(seed)), _compute_truth(design.analysis)
    comparisons = {name: compare_with_truth(row, truths[name]) for name, row in rows.items()}
    return {EVENT_COUNT: next(iter(rows.values())).events} | comparisons


def _build_scenario(design: Design) -> Scenario:
    follow_up = "censored" if design.is_censored else "complete"
    label = f"{design.analysis}, {follow_up}, n = {design.row_count:,}"
    return Scenario(label, label, partial(simulate_validation, design), 200)


SCENARIOS = tuple(
    _build_scenario(Design(analysis, *size))
    for analysis, size in product(_ANALYSES, ((False, 200), (True, 1000)))
)
