import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from prognoval.kernels.efron import (
    compute_efron_sums,
    compute_risk_set_sums,
    scale_to_expected_events,
)
from prognoval.stats.cox import CoxModel

ROW_COUNT, TIME_COUNT = 30, 4


def draw_rows():
    rng = np.random.default_rng(0)
    slot = rng.integers(2 * TIME_COUNT + 1, size=ROW_COUNT, dtype=np.int32)
    counts = rng.integers(3, size=ROW_COUNT).astype(float)
    return rng.normal(size=(2, ROW_COUNT)), slot, counts, rng.exponential(size=ROW_COUNT)


def test_efron_sums():
    at_risk, tied, events = np.array([[20, 15, 9, 4], [1.5, 0, 4, 4], [1, 0, 3, 5.0]])
    sums = np.empty((5, TIME_COUNT))
    total = compute_efron_sums(at_risk, tied, events, events, sums)
    expected_total = 0
    for time in range(TIME_COUNT):
        f = np.linspace(0, 1, int(events[time]), endpoint=False)
        d = at_risk[time] - f * tied[time]
        assert_allclose(
            sums[:, time], np.sum([1 / d, f / d, d**-2, f / d**2, (f / d) ** 2], axis=1)
        )
        expected_total += np.log(d).sum()
    assert total == pytest.approx(expected_total)


def draw_entry_slots(slot, is_delayed):
    """Return the kernels' argument, and each row's entry slot."""
    entry_slot = slot // 4 * 2 * is_delayed
    return (entry_slot if is_delayed else entry_slot[:0]), entry_slot


@pytest.mark.parametrize("is_delayed", [False, True])
def test_risk_set_sums(is_delayed):
    design, slot, counts, hazard = draw_rows()
    at_risk, tied = np.empty((2, 3, TIME_COUNT))
    argument, entry_slot = draw_entry_slots(slot, is_delayed)
    compute_risk_set_sums(
        design, slot, argument, counts, hazard, np.full(2 * TIME_COUNT + 1, np.nan), at_risk, tied
    )
    masses, event_slots = (
        np.vstack([np.ones(ROW_COUNT), design]) * counts * hazard,
        np.arange(1, 8, 2),
    )
    is_at_risk = (entry_slot[:, None] < event_slots) & (slot[:, None] >= event_slots)
    assert_allclose(at_risk, masses @ is_at_risk)
    assert_allclose(tied, masses @ (slot[:, None] == event_slots))


@pytest.mark.parametrize("is_delayed", [False, True])
def test_scale_to_expected_events(is_delayed):
    _, slot, counts, hazard = draw_rows()
    cumulative = np.linspace(0, 2, 2 * TIME_COUNT + 1)
    argument, entry_slot = draw_entry_slots(slot, is_delayed)
    expected = hazard * counts * (cumulative[slot] - cumulative[entry_slot])
    scale_to_expected_events(hazard, counts, slot, argument, cumulative)
    assert_allclose(hazard, expected)


def test_a_cox_fit_and_its_dfbeta_under_ties():
    rng = np.random.default_rng(1)
    x, cell = rng.normal(size=ROW_COUNT), rng.integers(6, size=ROW_COUNT, dtype=np.int32)
    is_event_cell = np.array([True, False, True, True, False, True])

    def coefficient(weights):
        """The root of Efron's score, in which tied events share their mean weight."""

        def score(beta):
            mass, total = weights * np.exp(beta * x), 0
            for event_cell in np.flatnonzero(is_event_cell):
                tied = cell == event_cell
                total += weights[tied] @ x[tied]
                for discounted_mass in np.arange(tied.sum()) / tied.sum():
                    at_risk = mass * ((cell >= event_cell) - discounted_mass * tied)
                    total -= weights[tied].mean() * np.average(x, weights=at_risk)
            return total

        return brentq(score, -2, 2, xtol=1e-14)

    ones = np.ones(ROW_COUNT)
    model = CoxModel.from_time_index(x[None], cell, is_event_cell)
    fit = model.fit(ones)
    assert fit.coefficients[0] == pytest.approx(coefficient(ones), abs=1e-6)
    steps = 1e-4 * np.eye(ROW_COUNT)[::3]
    expected = [(coefficient(ones + step) - coefficient(ones - step)) / 2e-4 for step in steps]
    assert_allclose(model.compute_dfbeta(fit, ones, np.ones(1))[::3], expected, rtol=1e-3)


def test_risk_sets_of_no_terms_stay_within_the_design():
    """Compiled, a read past the end would go unseen."""
    at_risk, tied = np.empty((2, 1, 1))
    rows = np.array([0, 1, 2], np.int32), np.empty(0, np.int32), np.ones(3), np.array([1.0, 2, 4])
    compute_risk_set_sums.py_func(np.empty((0, 3)), *rows, np.empty(3), at_risk, tied)
    assert (at_risk.item(), tied.item()) == (6, 2)
