import numpy as np
import pytest
from numpy.testing import assert_allclose

from prognoval.kernels.follow_up import (
    CASE,
    CENSORED,
    COMPETING,
    EVENT_FREE,
    add_censoring_influence,
    assign_cells,
    compute_censoring_weights,
)


@pytest.mark.parametrize("times", [1, 6, 1000])
def test_assign_cells(times):
    rng = np.random.default_rng(times)
    time, status = rng.integers(times, size=40) * 0.5, rng.integers(3, size=40, dtype=np.int8)
    order = np.argsort(time)
    cell, cell_time, cell_status = np.empty(40, np.int32), np.empty(40), np.empty(40, np.int8)
    cell_count = assign_cells(time[order], status[order], order, cell, cell_time, cell_status)
    rows = list(zip(time, status, strict=True))
    expected = sorted(
        set(rows), key=lambda end: (end[0], [CASE, COMPETING, CENSORED].index(end[1]))
    )
    assert list(zip(cell_time[:cell_count], cell_status[:cell_count], strict=True)) == expected
    assert [expected[cell_index] for cell_index in cell] == rows


def draw_cells(seed):
    rng = np.random.default_rng(seed)
    status = np.append(rng.integers(3, size=20), EVENT_FREE).astype(np.int8)
    return np.append(rng.integers(4, size=20), 2.0), status


def compute_inverse_censoring_survival(counts, status):
    """For each cell, one over the chance of passing every earlier censoring."""
    passes = [
        1 - counts[cell] / counts[cell:].sum() if status[cell] == CENSORED else 1
        for cell in range(counts.size)
    ]
    return np.array([1 / np.prod(passes[:cell]) for cell in range(counts.size)])


@pytest.mark.parametrize("seed", range(3))
def test_censoring_weights(seed):
    counts, status = draw_cells(seed)
    weights = np.empty(counts.size)
    cases, controls = compute_censoring_weights(counts, status, counts.sum(), weights)
    expected = compute_inverse_censoring_survival(counts, status) * (status != CENSORED)
    assert_allclose(weights, expected)
    assert cases == pytest.approx((counts * expected)[status == CASE].sum())
    assert cases + controls == pytest.approx(counts.sum())


def test_censoring_weights_when_the_last_patient_is_censored():
    status = np.array([CASE, CENSORED, CASE, CENSORED, EVENT_FREE], np.int8)
    weights = np.empty(5)
    assert compute_censoring_weights(np.array([1.0, 1, 1, 1, 0]), status, 4.0, weights) == (0, 0)
    assert_allclose(weights, [1, 0, 1.5, 0, 0])


@pytest.mark.parametrize("seed", range(3))
def test_influence_through_censoring(seed):
    counts, status = draw_cells(seed)
    log_weight_gradient = np.random.default_rng(seed).normal(size=counts.size) * (
        status != CENSORED
    )
    influence = np.ones(counts.size)
    add_censoring_influence(counts, status, counts.sum(), log_weight_gradient, influence)
    derivatives = [
        log_weight_gradient
        @ np.log(
            compute_inverse_censoring_survival(counts + step, status)
            / compute_inverse_censoring_survival(counts - step, status)
        )
        for step in 1e-5 * np.eye(counts.size)
    ]
    assert_allclose(influence - 1, np.divide(derivatives, 2e-5), atol=1e-8)
