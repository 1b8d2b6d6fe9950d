import numpy as np
import pytest
from scipy import stats

from prognoval.stats.change_detection import fit_trend, scan_for_shift


def test_a_trend_with_excess_scatter_is_ordinary_least_squares():
    times, values = np.arange(6.0), np.array([0, 3, 1, 6, 2, 9.0])
    trend, expected = fit_trend(times, values, 0.01 * np.eye(6)), stats.linregress(times, values)
    assert (trend.slope, trend.se) == pytest.approx((expected.slope, expected.stderr))


def test_two_values_give_the_two_sample_z_test():
    shift = scan_for_shift(np.array([0.0, 10.0]), np.diag([9.0, 16.0]))
    assert (shift.start, shift.z, shift.p_value) == pytest.approx((1, 2, 2 * stats.norm.sf(2)))


@pytest.mark.parametrize(("start", "end"), [(0, 1), (0, 3), (5, 8), (11, 12), (9, 12)])
def test_a_shifted_window_or_its_complement_is_located(start, end):
    values = np.zeros(12)
    values[start:end] = 6
    shift = scan_for_shift(values, np.eye(12))
    assert (shift.start, shift.end) in {(start, end), (end, 12)}
    assert shift.p_value < 1e-4


def test_the_scan_keeps_its_error_rate():
    draws = np.random.default_rng(0).standard_normal((1000, 12))
    rate = np.mean([scan_for_shift(values, np.eye(12)).p_value < 0.05 for values in draws])
    assert 0.015 < rate <= 0.05
