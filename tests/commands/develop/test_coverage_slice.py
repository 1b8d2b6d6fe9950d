"""A quick slice of bench/coverage_study/development.py."""

from dataclasses import replace

import numpy as np
import pytest
from coverage_study.development import build_scenario
from coverage_study.development_scenarios import SPECS
from coverage_study.simulation import ANY_PROBLEM, run_studies, summarize_studies
from scipy import stats

STUDY_COUNT = 30


def simulate_design(name, study_count=STUDY_COUNT, **options):
    spec = next(spec for spec in SPECS if spec.name == name)
    scenario = build_scenario(replace(spec, options=spec.options | options), 10_000)
    return scenario, run_studies(scenario, study_count)


@pytest.mark.parametrize(
    ("name", "options"),
    [("temporal", {}), ("k-fold", {"folds": 5, "replicates": 2}), (".632+", {"replicates": 40})],
)
def test_intervals_are_as_wide_as_the_errors_of_a_well_developed_model(name, options):
    scenario, results = simulate_design(name, **options)
    coverage = summarize_studies(scenario, results)["coverage"].drop_nulls()
    assert (
        1 - coverage.min() <= stats.binom.isf(0.01 / len(coverage), STUDY_COUNT, 0.05) / STUDY_COUNT
    )
    errors = [
        2 * 1.96 * (check.estimate - check.truth) / (check.upper - check.lower)
        for result in results
        for measure, check in result.items()
        if measure in ("auc", "brier", "oe_ratio", "calibration_slope")
    ]
    # The root mean square of 30 standard normal errors is outside this range 6% of the time.
    assert 0.76 < np.sqrt(np.mean(np.square(errors))) < 1.24
    problem_count = sum(result[ANY_PROBLEM] for result in results)
    assert problem_count <= stats.binom.isf(0.05, STUDY_COUNT, 0.05)


@pytest.mark.parametrize(
    ("name", "options"),
    [("k-fold, 30 predictors", {"replicates": 1}), ("temporal, halved odds", {})],
)
def test_a_faulty_model_is_a_problem(name, options):
    _, results = simulate_design(name, 8, **options)
    assert sum(result[ANY_PROBLEM] for result in results) >= 6
