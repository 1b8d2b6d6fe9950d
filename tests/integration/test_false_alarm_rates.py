"""A quick slice of the studies of sentences and of broken assumptions in bench/coverage_study."""

import numpy as np
import pytest
from coverage_study.broken_assumptions import SCENARIOS, SIMULATORS, simulate_rounding
from coverage_study.sentence_scenarios import CORRECT_MODELS, WRONG_MODELS
from coverage_study.sentences import build_scenario
from coverage_study.simulation import ANY_PROBLEM, run_scenario
from scipy import stats

STUDY_COUNTS = {
    "weak model, ten groups": 30,
    "rounded risks": 20,
    "immature years": 20,
    "Cox file, development": 40,
    "every option": 2,
}


def estimate_alarm_rates(spec, study_count):
    return dict(run_scenario(build_scenario(spec), study_count).select("quantity", "rate").rows())


def compute_max_rate(study_count):
    """Return the rate that an alarm with a true rate of 5% exceeds in one run in 200."""
    return stats.binom.isf(0.005, study_count, 0.05) / study_count


@pytest.mark.parametrize("label", STUDY_COUNTS)
def test_a_correct_model_seldom_raises_any_alarm(label):
    scenario = next(scenario for scenario in CORRECT_MODELS if scenario.label == label)
    rates = estimate_alarm_rates(scenario, STUDY_COUNTS[label])
    assert max(rates.values(), default=0) <= compute_max_rate(STUDY_COUNTS[label]), rates


@pytest.mark.parametrize("scenario", WRONG_MODELS, ids=lambda scenario: scenario.label)
def test_a_plain_fault_raises_its_alarms(scenario):
    rates = estimate_alarm_rates(scenario, 4)
    assert all(rates.get(name, 0) >= 0.5 for name in scenario.expected_alarms), rates


def test_a_wrong_level_of_risk_is_a_problem():
    assert estimate_alarm_rates(WRONG_MODELS[0], 4)[ANY_PROBLEM] == 1


@pytest.mark.parametrize("label", [label for label in SIMULATORS if label.startswith("rounded")])
def test_rounding_moves_calibration_by_under_a_quarter_of_a_standard_error(label):
    spec, step = SIMULATORS[label].args

    def compute_shifts(seed):
        rounded, exact = (
            simulate_rounding(spec, rounding_step, np.random.default_rng(seed))
            for rounding_step in (step, None)
        )
        pairs = zip(rounded, exact, strict=True)
        return [(a.estimate - b.estimate) / b.se for (_, _, a), (_, _, b) in pairs]

    assert np.abs(np.mean([compute_shifts(seed) for seed in range(40)], axis=0)).max() < 0.25


def test_intervals_cover_the_truth_under_a_new_baseline():
    cells = run_scenario(next(s for s in SCENARIOS if s.label == "doubled baseline hazard"), 20)
    assert cells.height == 2
    assert 1 - cells["coverage"].min() <= compute_max_rate(20)
