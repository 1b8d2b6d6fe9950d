import numpy as np
import pytest
from numpy.testing import assert_allclose

from prognoval.kernels.pairs import count_case_control_pairs, sum_lower_ranked

pytestmark = pytest.mark.parametrize(("rows", "values"), [(1, 1), (9, 1), (60, 5), (60, 10**9)])


def draw_sorted_rows(rows, values):
    """Weights, flags, where ties end, and whether each column is below each row (a tie, half)."""
    rng = np.random.default_rng(rows)
    score = np.sort(rng.integers(values, size=rows))
    weights = rng.random(rows) * rng.integers(3, size=rows)
    lower = (np.sign(score[:, None] - score) + 1) / 2
    return weights, rng.random(rows) < 0.4, np.append(np.diff(score) > 0, True), lower


def test_case_control_pairs(rows, values):
    weights, is_case, ends_tie, lower = draw_sorted_rows(rows, values)
    cases, controls = weights * is_case, weights * ~is_case
    below = np.empty(rows)
    for out in (np.empty(0), below):
        actual = count_case_control_pairs(weights, is_case, ends_tie, out)
        assert actual == pytest.approx((cases @ lower @ controls, cases.sum(), controls.sum()))
    assert_allclose(below, np.where(is_case, lower @ controls, lower @ cases))


@pytest.mark.parametrize("rank_count", [1, 8, 13])
def test_sum_lower_ranked(rows, values, rank_count):
    amounts, is_query, ends_tie, lower = draw_sorted_rows(rows, values)
    rank = np.random.default_rng(rank_count).integers(rank_count, size=rows, dtype=np.int32)
    actual = np.zeros(rows)
    sum_lower_ranked(amounts, rank, is_query, ends_tie, np.zeros(rank_count + 1), actual)
    assert_allclose(actual, is_query * ((lower * (rank < rank[:, None])) @ amounts))
