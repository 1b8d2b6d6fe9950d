"""Converts linear predictors to risks, in place."""

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.models.baseline import BaselineHazard, to_hazard_ratios


def to_logistic_risk(linear_predictor: FloatArray) -> FloatArray:
    """Convert `linear_predictor` to risks in place. Odds against that overflow give a risk of 0."""
    with np.errstate(over="ignore"):
        odds_against = np.exp(
            np.negative(linear_predictor, out=linear_predictor), out=linear_predictor
        )
    odds_against += 1
    return np.divide(1, odds_against, out=odds_against)


def to_hazard_risk(
    linear_predictor: FloatArray, baseline: BaselineHazard, time: float
) -> FloatArray:
    """Convert `linear_predictor` to risks by `time` in place."""
    hazard = to_hazard_ratios(linear_predictor)
    hazard *= -baseline.get_cumulative_hazard(time)
    return np.subtract(0.0, np.expm1(hazard, out=hazard), out=hazard)
