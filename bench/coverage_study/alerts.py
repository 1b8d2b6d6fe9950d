"""The measures of `alerts` in simulated wards, where patients return and their scores correlate.

The truth is each measure in a very large ward.
"""

from functools import cache, partial

import numpy as np
from simulated_ward import simulate_ward

import prognoval as pv
from coverage_study.simulation import EVENT_COUNT, Observations, Scenario, Seed, compare_with_truth
from prognoval.core.estimate import Estimate

_TRUTH_ENCOUNTER_COUNT = 400_000


def _evaluate_ward(encounter_count: int, seed: int) -> dict[str, Estimate]:
    ward = simulate_ward(encounter_count, seed)
    result = pv.alerts(
        ward.scores,
        id="encounter",
        scored_at="time",
        score=["vendor", "news2"],
        events=ward.events,
        event_at="onset",
        acted_at="acted",
        stays=ward.stays,
        entry="admitted",
        exit="discharged",
        cluster="patient",
        window="8h",
        threshold="vendor=60",
        snooze="12h",
    )
    rows = (row for row in result.study.measures if row.estimate is not None)
    return {row.measure: row for row in rows if row.model != "news2" or row.versus}


@cache
def _compute_truth() -> dict[str, float]:
    return {name: row.estimate for name, row in _evaluate_ward(_TRUTH_ENCOUNTER_COUNT, 0).items()}


def simulate_evaluation(encounter_count: int, seed: Seed) -> Observations:
    rows = _evaluate_ward(encounter_count, int(np.random.default_rng(seed).integers(1, 2**62)))
    truths = _compute_truth()
    comparisons = {name: compare_with_truth(row, truths[name]) for name, row in rows.items()}
    return {EVENT_COUNT: rows["event_sensitivity"].events} | comparisons


SCENARIOS = tuple(
    Scenario(label := f"{count:,} encounters", label, partial(simulate_evaluation, count), 500)
    for count in (300, 1_500)
)
