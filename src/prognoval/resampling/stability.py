"""The instability of individual predictions across the models of resamples."""

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.resampling.evaluator import HorizonEvaluator
from prognoval.resampling.fitting import MAX_STABILITY_SAMPLE


def select_panel_rows(predictions: FloatArray, row_ranks: Int64Array) -> Int64Array:
    """Return rows that are evenly spaced from the lowest prediction to the highest."""
    predictions = predictions if predictions.ndim == 1 else predictions[:, 0]
    panel_size = min(predictions.size, MAX_STABILITY_SAMPLE)
    indices = (2 * np.arange(panel_size) + 1) * predictions.size // (2 * panel_size)
    return np.lexsort((row_ranks, predictions))[indices]


def to_common_scale(
    evaluator: HorizonEvaluator, panel_predictions: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the final model's and the resamples' risks, or the centiles of their scores."""
    final = evaluator.final_prediction.values[evaluator.panel_rows]
    if evaluator.final_prediction.kind in ("risk", "class_risks"):
        return final, panel_predictions
    return _compute_centiles(final), np.array([_compute_centiles(row) for row in panel_predictions])


def _compute_centiles(scores: FloatArray) -> FloatArray:
    sorted_scores = np.sort(scores)
    doubled_ranks = sorted_scores.searchsorted(scores) + sorted_scores.searchsorted(
        scores, side="right"
    )
    return doubled_ranks / (2 * scores.size)


def estimate_noise_proportion(
    evaluator: HorizonEvaluator, panel_predictions: FloatArray, training_odds: float
) -> float:
    """Return the proportion of the variance of the final predictions that is sampling noise.

    It is the delete-d jackknife estimate. `training_odds` is the ratio of training to test rows.
    """
    if not panel_predictions.size:
        return 1.0
    final, resampled = to_common_scale(evaluator, panel_predictions)
    noise_variance = training_odds * float((resampled - final).var(axis=1).mean())
    total_variance = float(final.var(axis=0).mean())
    return noise_variance / total_variance if noise_variance < total_variance else 1.0
