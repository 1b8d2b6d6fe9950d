"""Fits the model of each resample, and summarises all those fits."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.procedures.protocols import FittedModel, Procedure
from prognoval.resampling.evaluator import HorizonEvaluator

MAX_STABILITY_SAMPLE = 200
"""The maximum number of resamples, and of patients, on which stability is estimated."""
CALIBRATION_CURVE_COUNT = 25
"""The number of bootstrap models whose calibration curves in the cohort are retained."""
EXTREME_RISK_WARNING = (
    "some risks were exactly 0 or 1, which measures on a log scale take as 1e-12 from it"
)


@dataclass(frozen=True, eq=False)
class FitRecord:
    """What is retained of one resample's model."""

    selected_terms: tuple[str, ...]
    fit_warnings: tuple[str, ...]
    panel_predictions: list[FloatArray]
    """The predictions for the evaluator's panel of rows, at each horizon."""
    calibration_curves: Sequence[FloatArray] = ()
    """The model's calibration curve in the whole cohort, at each horizon, if it was computed."""


def add_calibration_curves(
    record: FitRecord | str,
    draw_index: int,
    predictions: Sequence[tuple[HorizonEvaluator, FloatArray]],
) -> FitRecord | str:
    """Return `record` with the curves of its `predictions`, if it is among the first draws."""
    if isinstance(record, str) or draw_index >= CALIBRATION_CURVE_COUNT:
        return record
    curves = [
        evaluator.compute_calibration_curve(evaluator.build_sample(values))
        if evaluator.calibration_risks.size
        else evaluator.calibration_risks
        for evaluator, values in predictions
    ]
    return replace(record, calibration_curves=curves)


def derive_seed(seed: int, fit_index: int) -> int:
    """Return the 32-bit seed of one fit. The final model has `fit_index` -1."""
    return (seed * 1_000_003 + fit_index + 1) % 2**32


def predict_cohort(
    procedure: Procedure, model: FittedModel, horizons: Sequence[float | None]
) -> tuple[list[FloatArray], tuple[str, ...]]:
    """Return every row's prediction at each horizon, and the warnings that a learner raised.

    Raises NotEstimableError if a prediction is not finite.
    """
    # Catching warnings is not safe among threads, on which no user's learner runs.
    recorder = warnings.catch_warnings(record=True, action="always")
    with recorder if procedure.is_custom_learner else nullcontext([]) as caught_warnings:
        by_horizon = {horizon: model.predict(None, horizon) for horizon in dict.fromkeys(horizons)}
    if not all(np.isfinite(values).all() for values in by_horizon.values()):
        raise NotEstimableError("some predictions are not finite numbers")
    return [by_horizon[horizon] for horizon in horizons], tuple(
        f"the learner gave a {warning.category.__name__}" for warning in caught_warnings or ()
    )


@dataclass(frozen=True, eq=False)
class ResampleFitter:
    """Fits the model of each resample. It can be pickled and sent to a worker."""

    procedure: Procedure
    evaluators: Sequence[HorizonEvaluator]
    seed: int

    def __call__(
        self, fit_index: int, counts: FloatArray
    ) -> tuple[FitRecord | str, list[tuple[HorizonEvaluator, FloatArray]]]:
        """Return the fit's record and its predictions at each horizon, or why it failed."""
        horizons = [evaluator.time_grid.horizon for evaluator in self.evaluators]
        try:
            model = self.procedure.fit(counts, derive_seed(self.seed, fit_index))
            predictions, prediction_warnings = predict_cohort(self.procedure, model, horizons)
        except NotEstimableError as failure:
            return str(failure), []
        pairs = [
            (evaluator, evaluator.project_predictions(values))
            for evaluator, values in zip(self.evaluators, predictions, strict=True)
        ]
        has_extreme_risk = any(
            evaluator.final_prediction.kind == "risk" and (values.min() == 0 or values.max() == 1)
            for evaluator, values in pairs
        )
        fit_warnings = (
            *model.fit_warnings,
            *prediction_warnings,
            *[EXTREME_RISK_WARNING] * has_extreme_risk,
        )
        panel_predictions = [values[evaluator.panel_rows] for evaluator, values in pairs]
        return FitRecord(model.selected_terms, fit_warnings, panel_predictions), pairs


class RefitSummary:
    """Counts of the failures, warnings and selected terms of all the resamples' models."""

    def __init__(self, fit_count: int) -> None:
        self.fit_count = fit_count
        self.failures: Counter[str] = Counter()
        self.warning_counts: Counter[str] = Counter()
        self.selection_counts: Counter[str] = Counter()
        self.model_size_counts: Counter[int] = Counter()
        self._panel_predictions: list[list[FloatArray]] = []
        self._calibration_curves: list[Sequence[FloatArray]] = []

    @property
    def success_count(self) -> int:
        return self.fit_count - self.failures.total()

    def add_fit(
        self, fit_index: int, record: FitRecord | str, fit_warnings: Iterable[str] = ()
    ) -> None:
        """Count one fit. `record` is the reason if it failed."""
        if isinstance(record, str):
            self.failures[record] += 1
            return
        self.warning_counts.update(dict.fromkeys((*record.fit_warnings, *fit_warnings), 1))
        self.selection_counts.update(record.selected_terms)
        self.model_size_counts[len(record.selected_terms)] += 1
        if fit_index * MAX_STABILITY_SAMPLE % self.fit_count < MAX_STABILITY_SAMPLE:
            self._panel_predictions.append(record.panel_predictions)
        if record.calibration_curves and fit_index < CALIBRATION_CURVE_COUNT:
            self._calibration_curves.append(record.calibration_curves)

    def get_calibration_curves(self, horizon_index: int) -> list[FloatArray]:
        """Return the estimable calibration curves of the retained resamples."""
        curves = (by_horizon[horizon_index] for by_horizon in self._calibration_curves)
        return [curve for curve in curves if curve.size and not np.isnan(curve).any()]

    def get_panel_predictions(self, horizon_index: int) -> FloatArray:
        """Return a row for each retained resample, and a column for each panel patient."""
        return np.array([panels[horizon_index] for panels in self._panel_predictions])
