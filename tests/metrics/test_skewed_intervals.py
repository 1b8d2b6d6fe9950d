"""The intervals of a continuous outcome, against known true values and brute force."""

import math

import numpy as np
import pytest
from scipy import stats

from prognoval.core.cohort import Prediction
from prognoval.core.outcome import ContinuousOutcome
from prognoval.core.study_design import StudyDesign
from prognoval.metrics.evaluator import MetricEvaluator
from prognoval.metrics.skewed_intervals import invert_hall_transformation
from prognoval.samples.joint_sample import build_joint_sample
from prognoval.samples.sampling import SamplingDesign
from prognoval.stats.intervals import IntervalSettings

ROW_COUNT = 300
EVALUATOR = MetricEvaluator(("linear_calibration_slope", "rmse"))


def simulate_sample(rng, is_skewed):
    predicted = np.exp(1 + 0.5 * rng.normal(size=ROW_COUNT))
    errors = rng.normal(size=ROW_COUNT)
    observed = predicted * np.exp(errors - 0.5) if is_skewed else predicted + errors
    return build_joint_sample(ContinuousOutcome(observed), Prediction("m", "value", predicted))


def compute_intervals(sample, **settings):
    return list(EVALUATOR.compute_intervals(sample, IntervalSettings(**settings)).values())


@pytest.mark.parametrize(
    ("is_skewed", "true_rmse", "min_coverage"),
    [(False, 1.0, (0.93, 0.93)), (True, math.sqrt((math.e - 1) * math.exp(2.5)), (0.89, 0.92))],
)
def test_coverage_of_slope_and_rmse(is_skewed, true_rmse, min_coverage):
    rng = np.random.default_rng(3)
    is_covered = []
    for _ in range(2000):
        slope, rmse = compute_intervals(simulate_sample(rng, is_skewed))
        is_covered.append((slope.lower < 1 < slope.upper, rmse.lower < true_rmse < rmse.upper))
    coverage = np.mean(is_covered, axis=0)
    assert (coverage >= min_coverage).all()
    assert (coverage <= 0.97).all()


@pytest.mark.parametrize("skewness", [-0.9, 0, 1e-14, 0.3, 1])
@pytest.mark.parametrize("quantile", [-4.3, 1.96])
def test_inverse_of_hall_transformation(quantile, skewness):
    error = invert_hall_transformation(quantile, skewness)
    transformed = error + skewness * error**2 / 3 + skewness**2 * error**3 / 27 + skewness / 6
    assert transformed == pytest.approx(quantile)


def test_wald_interval_is_unadjusted_and_has_the_same_estimate_and_se():
    sample = simulate_sample(np.random.default_rng(4), is_skewed=True)
    adjusted, wald = compute_intervals(sample), compute_intervals(sample, use_published=True)
    assert [(item.estimate, item.se) for item in adjusted] == [
        (item.estimate, item.se) for item in wald
    ]
    slope = wald[0]
    expected = stats.norm.interval(0.95, slope.estimate, slope.se)
    assert (slope.lower, slope.upper) == pytest.approx(expected)


def test_constant_weights_give_the_unweighted_limits():
    sample = simulate_sample(np.random.default_rng(4), is_skewed=True)
    design = SamplingDesign.from_design(StudyDesign(weight=np.full(ROW_COUNT, 7.0)), ROW_COUNT)
    weighted = compute_intervals(sample.with_sampling(design))
    for actual, expected in zip(weighted, compute_intervals(sample), strict=True):
        assert (actual.lower, actual.upper) == pytest.approx(
            (expected.lower, expected.upper), rel=0.01
        )
