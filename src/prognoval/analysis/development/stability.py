"""The stability of term selection and of individual predictions across bootstrap samples."""

from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.procedures.protocols import FittedModel, Procedure
from prognoval.resampling.fitting import RefitSummary

_MAX_BAND_COUNT = 20
_MIN_BAND_SIZE = 5


@dataclass(frozen=True)
class TermFrequency:
    """How often one candidate term was selected in bootstrap samples."""

    term: str
    is_in_final_model: bool
    proportion: float


def compute_selection_frequencies(
    procedure: Procedure, final_model: FittedModel, refits: RefitSummary
) -> tuple[TermFrequency, ...]:
    """Return the final model's terms and then the others, each by descending frequency.

    The result is empty if `procedure` selects nothing, or if fewer than two refits succeeded.
    """
    if refits.success_count < 2:
        return ()
    selected = set(final_model.selected_terms)
    frequencies = (
        TermFrequency(term, term in selected, refits.selection_counts[term] / refits.success_count)
        for term in procedure.candidate_terms
    )
    return tuple(sorted(frequencies, key=lambda row: (not row.is_in_final_model, -row.proportion)))


@dataclass(frozen=True, eq=False, kw_only=True)
class PredictionInstability:
    """How far the predictions of bootstrap models lie from those of the final model."""

    model_count: int
    patient_count: int
    mean_prediction: float
    mean_change: float
    change_95th_centile: float
    crossing_proportions: dict[float, float]
    """By threshold, the proportion of predictions that change side."""
    band_means: FloatArray
    """The final model's mean prediction in bands of patients, which reveal no individual's risk."""
    band_quantiles: FloatArray
    """Rows of the bootstrap models' median, 2.5th and 97.5th centile in each band."""
    band_crossing_proportions: dict[float, FloatArray]
    """By threshold, the proportion of each band's predictions that change side."""


def estimate_prediction_instability(
    final: FloatArray, resampled: FloatArray, thresholds: tuple[float, ...]
) -> PredictionInstability:
    """Compare the ascending predictions `final` with each row of `resampled`."""
    differences = resampled - final
    band_count = min(_MAX_BAND_COUNT, max(final.size // _MIN_BAND_SIZE, 1))
    bands = np.array_split(np.arange(final.size), band_count)
    band_means = np.array([final[band].mean() for band in bands])
    band_differences = [np.quantile(differences[:, band], [0.5, 0.025, 0.975]) for band in bands]
    crossings = {t: ((resampled >= t) != (final >= t)).mean(axis=0) for t in thresholds}
    return PredictionInstability(
        model_count=len(resampled),
        patient_count=final.size,
        mean_prediction=float(final.mean()),
        mean_change=float(np.abs(differences).mean()),
        change_95th_centile=float(np.quantile(np.abs(differences), 0.95)),
        crossing_proportions={t: float(values.mean()) for t, values in crossings.items()},
        band_crossing_proportions={
            threshold: np.array([values[band].mean() for band in bands])
            for threshold, values in crossings.items()
        },
        band_means=band_means,
        band_quantiles=np.clip(band_means + np.transpose(band_differences), 0, 1),
    )
