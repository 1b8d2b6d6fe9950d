import numpy as np
import pytest
from scipy.special import expit

from prognoval.stats.rounding import infer_rounding

RISKS = expit(np.random.default_rng(0).normal(-1, 3, 100_000))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("step", [0.001, 1 / 300, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25])
def test_the_step_and_the_mean_at_each_end_are_recovered(step, dtype):
    rounded = (np.round(RISKS / step) * step).astype(dtype).astype(np.float64)
    rounding = infer_rounding(rounded)
    assert rounding.step == pytest.approx(step)
    assert rounding.means[0] == pytest.approx(RISKS[rounded == 0].mean(), rel=0.1)
    assert 1 - rounding.means[-1] == pytest.approx(1 - RISKS[rounded == 1].mean(), rel=0.1)


@pytest.mark.parametrize(
    "risks", [np.append(RISKS, 0), np.array([0.0, 1.0]), np.array([0.0]), np.array([0.01, 0.02])]
)
def test_risks_are_left_alone_unless_rounded_and_at_an_end(risks):
    assert infer_rounding(risks) is None


def test_a_few_distinct_risks_move_only_their_ends_by_a_quarter_of_a_percent():
    rounding = infer_rounding(np.repeat([0, 0.4, 0.6, 1], 100))
    assert rounding.means == pytest.approx([0.0025, 0.4, 0.6, 0.9975])
