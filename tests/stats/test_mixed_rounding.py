import numpy as np
import pytest
from scipy.special import expit

import prognoval as pv
from prognoval.stats.mixed_rounding import infer_coarsest_rounding

RNG = np.random.default_rng(0)
RISKS = expit(RNG.normal(-4.4, 1.2, 40_000))
OUTCOMES = (RNG.random(RISKS.size) < RISKS).astype(int)


def compute_slope(risks, outcomes):
    result = pv.validate({"y": outcomes, "p": risks}, outcome="y", risk="p")
    assert "problem" not in {finding.level for finding in result.findings}
    return result["calibration_slope"].estimate


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize(
    ("coarse_proportion", "decimals"), [(0.99, 15), (0.5, 3), (0.5, 4), (0.03, 15)]
)
def test_partly_rounded_risks_keep_the_slope_of_the_exact_risks(
    coarse_proportion, decimals, is_mirrored
):
    exact, outcomes = (1 - RISKS, 1 - OUTCOMES) if is_mirrored else (RISKS, OUTCOMES)
    is_coarse = np.arange(exact.size) < coarse_proportion * exact.size
    mixed = np.where(is_coarse, exact.round(2), exact.round(decimals))
    is_interior = (mixed > 0) & (mixed < 1)
    expected = compute_slope(exact[is_interior], outcomes[is_interior])
    assert compute_slope(mixed, outcomes) == pytest.approx(expected, abs=0.04)


def test_one_precision_is_not_taken_for_a_mixture():
    assert infer_coarsest_rounding(RISKS.round(3)).step == pytest.approx(0.001)
    assert infer_coarsest_rounding(np.append(RISKS, 0)) is None
    two_digits = np.array([0, *(float(f"{risk:.2g}") for risk in RISKS[RISKS > 1e-4])])
    assert infer_coarsest_rounding(two_digits).step == pytest.approx(1e-5)
