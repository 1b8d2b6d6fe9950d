"""The variance that an analytic interval of held-out predictions lacks.

The analytic interval takes the predictions as fixed. But each row also trains the models that are
tested on the others, which adds variance in proportion to the noise in the predictions. Averaging
over repeats removes the part that comes from how rows were dealt to folds.
"""

from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.metrics.registry import (
    DISTANCE_METRICS,
    INTERCEPT_METRICS,
    METRIC_REGISTRY,
    MODEL_FREE_METRICS,
    SLOPE_METRICS,
)

# Each factor multiplies the noise proportion. bench/coverage_study/development.py tuned them.
_SMOOTH_FACTOR = 1.5
"""For metrics of the whole ranking or likelihood, such as the AUC and the calibration slope."""
LOCAL_FACTOR = 0.6
"""For metrics at a threshold or of one risk group, and for points of the calibration curve."""
_LEVEL_FACTOR = 0.5
_LEVEL_METRICS = ("mean_risk", "predicted_mean", "oe_ratio", *INTERCEPT_METRICS)
_FACTORS = frozendict(
    dict.fromkeys(MODEL_FREE_METRICS, 0.0)
    | dict.fromkeys(_LEVEL_METRICS, _LEVEL_FACTOR)
    | dict.fromkeys((*DISTANCE_METRICS, "p_worst", "p_best"), LOCAL_FACTOR)
    | {"psep": 1.0, "predicted_psep": 1.0}
)
_MIN_ROUNDS_TO_BOUND = 10
_MIN_COMPLETE_PROPORTION = 0.95


def get_noise_factor(name: str) -> float:
    """Return the relative variance that metric `name` gains when the predictions are all noise."""
    if name in _FACTORS:
        return _FACTORS[name]
    return LOCAL_FACTOR if METRIC_REGISTRY[name].is_per_threshold else _SMOOTH_FACTOR


@dataclass(frozen=True)
class FoldVariance:
    """What a held-out design contributes to the variance of each of its estimates."""

    noise_proportion: float
    """The proportion of the predictions' variance that is noise. It is 0 for a single split."""
    training_odds: float
    """The number of training rows for each test row of a fit."""
    round_count: int
    round_proportion: float
    """The mean proportion of the tested rows that one round tests."""

    def compute_added_variance(
        self, factor: float, analytic: FloatArray, between_rounds: FloatArray, *, is_bounded: bool
    ) -> FloatArray:
        """Return what to add to the variances `analytic`, given those `between_rounds`.

        With `is_bounded`, the gain is at most `training_odds / 2` times `between_rounds`, which is
        its size where rounds differ only in which pairs of rows share a fold.
        """
        gain = factor * self.noise_proportion * analytic
        if self.round_proportion < _MIN_COMPLETE_PROPORTION:
            return gain + between_rounds / self.round_count
        if is_bounded and self.round_count >= _MIN_ROUNDS_TO_BOUND:
            gain = np.minimum(gain, (self.training_odds / 2 + 1) * between_rounds)
        return np.maximum(gain - between_rounds * (1 - 1 / self.round_count), 0)

    def compute_slope_allowance(self, name: str, estimate: float) -> float:
        """Return how much higher the final model's slope may be, for having all the rows.

        Overfitting lowers a slope by about 1/n. The allowance is 0 for any other metric `name`.
        """
        if name not in SLOPE_METRICS or not self.noise_proportion:
            return 0.0
        return min(max(1 - estimate, 0), 1) / (self.training_odds + 1)

    def compute_metric_added_variance(
        self, name: str, analytic: FloatArray, between_rounds: FloatArray
    ) -> FloatArray:
        """Return `compute_added_variance` for metric `name`. A level barely varies by round."""
        factor, is_bounded = get_noise_factor(name), name not in _LEVEL_METRICS
        return self.compute_added_variance(factor, analytic, between_rounds, is_bounded=is_bounded)
