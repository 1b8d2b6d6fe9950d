"""Imputation is proper: sets vary as much as draws from the posterior do."""

import numpy as np
import pytest
from scipy.special import expit

from prognoval.core.outcome import EventOutcome
from prognoval.stats.imputation import Imputer


def compute_variance_ratio(is_binary, seed, row_count=600):
    """Return the variance of the gaps' mean between sets, over its posterior variance."""
    rng = np.random.default_rng(seed)
    z, is_missing = rng.normal(size=row_count), np.arange(row_count) % 2 == 0
    mean = expit(2 * z) if is_binary else 2 * z
    x = 1.0 * (rng.random(row_count) < mean) if is_binary else mean + rng.normal(size=row_count)
    values = np.array([np.where(is_missing, np.nan, x), z])
    outcome = EventOutcome(rng.integers(2, size=row_count, dtype=np.int8), None)
    imputer = Imputer(values, [is_binary, False], outcome, np.ones(row_count))
    means = [x[donors[0, is_missing]].mean() for donors in imputer.draw_sets(200, seed)]
    # The gaps' residuals and the observed rows' residuals each contribute 2 / row_count.
    return np.var(means, ddof=1) / (4 * np.var((x - mean)[~is_missing]) / row_count)


@pytest.mark.parametrize("is_binary", [False, True])
def test_the_variance_between_sets_is_the_posterior_variance(is_binary):
    ratios = [compute_variance_ratio(is_binary, seed) for seed in range(10)]
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("slope", [1, 2.5])
def test_values_that_are_missing_in_a_tail_keep_their_mean(slope):
    """Most donors lie below the gaps, so a donor's own value would be too low."""
    errors = []
    for rng in map(np.random.default_rng, range(10)):
        z, residual = rng.normal(size=(2, 4000))
        x, is_missing = z + residual, rng.random(4000) < expit(slope * z)
        values = np.array([np.where(is_missing, np.nan, x), z])
        outcome = EventOutcome(rng.integers(2, size=4000, dtype=np.int8), None)
        sets = Imputer(values, [False, False], outcome, np.ones(4000)).draw_sets(5, 0)
        errors += [np.mean(x[donors[0, is_missing]] - x[is_missing]) for donors in sets]
    assert np.mean(errors) == pytest.approx(0, abs=0.06)
