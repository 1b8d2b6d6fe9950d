"""Univariable tests of each term: the chi-square test for trend, or the log-rank test."""

from itertools import pairwise

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.stats.chi_square import compute_log_p, compute_score_tests
from prognoval.stats.likelihoods import Likelihood
from prognoval.stats.regression import Regression

MAX_CUT_COUNT = 200
MIN_SIDE_PROPORTION = 0.1
_CHUNK_CELLS = 2**17


def compute_univariable_log_p(
    likelihood: Likelihood, matrix: FloatArray, starts: Int64Array, design_effect: float = 1.0
) -> FloatArray:
    """Return each term's log P value in a score test.

    Term k has the rows of `matrix` from `starts[k]` up to `starts[k + 1]`.
    """
    no_columns = np.empty(0, np.int64)
    null_fit = Regression.from_matrix(likelihood, matrix, no_columns).solve(no_columns)
    chunk = starts[:-1] * likelihood.rows.size // _CHUNK_CELLS
    edges = [0, *(np.flatnonzero(np.diff(chunk)) + 1), chunk.size]
    log_p_chunks = []
    for first, end in pairwise(edges):
        regression = Regression.from_matrix(
            likelihood, matrix, np.arange(starts[first], starts[end])
        )
        tests = compute_score_tests(regression, null_fit, starts[first : end + 1] - starts[first])
        log_p_chunks.append(compute_log_p(tests.statistics / design_effect, tests.df))
    return np.concatenate(log_p_chunks)


def find_best_cut(likelihood: Likelihood, values: FloatArray) -> float | None:
    """Return the c for which `values >= c` has the smallest P value, or None if there is none."""
    distinct, value_index = np.unique(values.take(likelihood.rows), return_inverse=True)
    counts = np.bincount(value_index, likelihood.counts)
    counts_below = counts.cumsum() - counts
    smaller_side = np.minimum(counts_below, likelihood.patient_count - counts_below) * (counts > 0)
    if not smaller_side.any():
        return None
    cuts = distinct[
        smaller_side
        >= min(MIN_SIDE_PROPORTION * likelihood.patient_count - 1e-9, smaller_side.max())
    ]
    cuts = cuts[np.linspace(0, cuts.size - 1, min(cuts.size, MAX_CUT_COUNT)).round().astype(int)]
    batches = np.array_split(cuts, min(cuts.size, 1 + cuts.size * values.size // _CHUNK_CELLS))
    log_p_chunks = [
        compute_univariable_log_p(
            likelihood, (values >= batch[:, None]) * 1.0, np.arange(batch.size + 1)
        )
        for batch in batches
    ]
    # Rounded, so that the lowest of equally good cuts wins whatever the order of the rows.
    return float(cuts[np.concatenate(log_p_chunks).round(9).argmin()])
