import numpy as np
import pytest

from prognoval.kernels import matching

DONORS = np.array([0, 2, 3, 5, 6])
FITTED = np.array([4.0, 1, 4, 9, 2])
WEIGHTS = np.array([1.0, 0, 2, 3, 0, 1, 1])


@pytest.mark.parametrize("order", [[1, 4, 0, 2, 3], [1, 4, 2, 0, 3]])
@pytest.mark.parametrize(
    ("target", "pool_weight", "expected_proportions"),
    [
        (-50.0, 1, {2: 1}),
        (3.1, 2, {0: 1 / 4, 3: 3 / 4}),
        (2.9, 2, {2: 1 / 4, 6: 1 / 2, 0: 1 / 16, 3: 3 / 16}),
        (50.0, 2, {5: 1 / 2, 0: 1 / 8, 3: 3 / 8}),
        (50.0, 99, {0: 1 / 8, 2: 2 / 8, 3: 3 / 8, 5: 1 / 8, 6: 1 / 8}),
    ],
)
def test_donors_are_drawn_by_weight_and_distance(order, target, pool_weight, expected_proportions):
    rows, boundaries = np.empty(5, np.int64), np.empty((3, 6))
    run_count = matching.sort_donors(FITTED, np.array(order), DONORS, WEIGHTS, rows, boundaries)
    assert (run_count, rows.tolist()) == (4, [2, 6, 0, 3, 5])
    uniforms = (np.indices((16, 16)).reshape(2, -1) + 0.5) / 16
    matches = matching.match_donors(
        np.full(256, target), uniforms, rows, boundaries, run_count, pool_weight
    )
    assert (np.bincount(matches, minlength=7) / 256).tolist() == [
        expected_proportions.get(k, 0) for k in range(7)
    ]
