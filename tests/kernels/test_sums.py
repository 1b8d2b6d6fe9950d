import numpy as np
import pytest
from numpy.testing import assert_allclose

from prognoval.kernels import sums
from prognoval.stats.newton import compute_weighted_gram

# Either side of a block's and a vector's length.
pytestmark = pytest.mark.parametrize("rows", [1, 7, 1024, 2051])


def draw_arrays(rows):
    rng = np.random.default_rng(rows)
    return *rng.normal(size=(3, rows)), rng.integers(5, size=rows, dtype=np.int32)


def test_dot_and_sum_of_squares(rows):
    left, right, _, _ = draw_arrays(rows)
    assert sums.dot_product(left, right) == pytest.approx((left * right).sum())
    assert sums.sum_weighted_squares(left, right) == pytest.approx((left**2 * right).sum())


def test_adding_by_cell(rows):
    left, right, _, cell = draw_arrays(rows)
    amounts, products, draw_counts = np.ones((3, 5))
    sums.add_by_cell(amounts, cell, left)
    sums.add_products_by_cell(products, cell, left, right)
    sums.count_draws(draw_counts, cell)
    for actual, values in ((amounts, left), (products, left * right), (draw_counts, np.ones(rows))):
        assert_allclose(actual, [1 + values[cell == cell_index].sum() for cell_index in range(5)])


def test_scale_and_shift_by_cell(rows):
    values, _, out, cell = draw_arrays(rows)
    scale, shift = np.arange(10.0).reshape(2, 5)
    sums.scale_and_shift_by_cell(values, cell, scale, shift, out)
    assert_allclose(out, values * scale[cell] + shift[cell])


def test_compute_linear_predictor(rows):
    first, second, out, _ = draw_arrays(rows)
    sums.compute_linear_predictor(np.array([first, second]), np.array([2.0, -3.0]), 0.5, out)
    assert_allclose(out, 0.5 + 2 * first - 3 * second)


def test_weighted_products(rows):
    rng = np.random.default_rng(rows)
    values, weights = rng.random((5, rows)), rng.random(rows)
    assert_allclose(compute_weighted_gram(values, weights), (values * weights) @ values.T)
