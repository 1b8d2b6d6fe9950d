import numpy as np
import pytest
from scipy.special import expit

import prognoval as pv


@pytest.mark.parametrize(("spread", "verdict"), [(0, "met"), (0.5, "inconclusive")])
def test_development_across_centres_must_hold_in_a_new_one(spread, verdict):
    generator = np.random.default_rng(0)
    x, centre = generator.normal(size=30_000), np.arange(30_000) % 20
    died = generator.random(x.size) < expit(x - 1 + spread * np.linspace(-1, 1, 20)[centre])
    criterion = {"measure": "oe_ratio", "between": [0.8, 1.25]}
    result = pv.develop(
        {"x": x, "centre": centre, "died": died},
        outcome="died",
        predictors="x",
        centre="centre",
        measures="oe_ratio",
        protocol={"format": 1, "aim": "Use it elsewhere", "criteria": [criterion]},
    )
    assert 0.8 < result["oe_ratio"].lower < result["oe_ratio"].upper < 1.25
    assert result.study.verdicts.clinical.verdict == verdict
