"""Degrees of freedom with clusters of unequal size."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import prognoval as pv
from prognoval.metrics.cluster_correction import compute_satterthwaite_df


@pytest.mark.parametrize("correlation", [0, 0.1, 1])
def test_degrees_of_freedom_match_the_full_covariance_matrix(correlation):
    sizes = np.array([1, 2, 2, 5, 9, 30])
    membership = np.eye(sizes.size).repeat(sizes, axis=1)
    covariance = correlation * membership.T @ membership + (1 - correlation) * np.eye(sizes.sum())
    residual_totals = membership @ (np.eye(sizes.sum()) - 1 / sizes.sum())
    eigenvalues = np.linalg.eigvalsh(residual_totals @ covariance @ residual_totals.T)
    expected = eigenvalues.sum() ** 2 / (eigenvalues @ eigenvalues)
    assert compute_satterthwaite_df(sizes * 1.0, correlation) == pytest.approx(expected)
    assert compute_satterthwaite_df(np.full(40, 7.0), correlation) == pytest.approx(39)


def draw_cohort(seed):
    """The mean risk is a half, by symmetry."""
    rng = np.random.default_rng(seed)
    relative_sizes = rng.lognormal(0, 1.2, 40)
    ward = rng.choice(40, 2000, p=relative_sizes / relative_sizes.sum())
    x = rng.standard_normal(ward.size)
    y = rng.random(ward.size) < expit(x + 0.7 * rng.standard_normal(40)[ward])
    return {"ward": ward, "risk": expit(x), "y": y}


def test_the_ratio_is_covered_with_40_unequal_clusters():
    options = {"outcome": "y", "risk": "risk", "cluster": "ward", "measures": "oe_ratio"}
    rows = [pv.validate(draw_cohort(seed), **options)["oe_ratio"] for seed in range(300)]
    assert 0.93 <= np.mean([row.lower < 1 < row.upper for row in rows]) <= 0.98


def test_wald_intervals_keep_one_less_than_the_number_of_clusters():
    cohort = draw_cohort(0)
    options = {"outcome": "y", "risk": "risk", "cluster": "ward", "interval": "wald"}
    row = pv.validate(cohort, **options)["calibration_slope"]
    expected = stats.t.ppf(0.975, np.unique(cohort["ward"]).size - 1)
    assert (row.upper - row.estimate) / row.se == pytest.approx(expected)
