"""Converts numeric columns to risk and score predictions."""

import numpy as np

from prognoval.cohort.columns.decimals import from_percent
from prognoval.cohort.columns.numbers import NumericColumn
from prognoval.cohort.missing import CompleteRows
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Prediction
from prognoval.core.column_specs import PredictionColumn
from prognoval.core.notices import CohortNotice, SmallPercentages


def to_score_prediction(
    numbers: NumericColumn, prediction_spec: PredictionColumn, rows: CompleteRows
) -> Prediction:
    """Return the score on the complete `rows`, negated if a lower value means a higher risk."""
    values = rows.select(numbers.values)
    if prediction_spec.lower_is_riskier:
        values = np.subtract(0.0, values)  # unlike negation, this makes no -0.0
    return Prediction(
        prediction_spec.model,
        "score",
        values,
        prediction_spec.horizon,
        prediction_spec.lower_is_riskier,
    )


def to_risk_prediction(
    numbers: NumericColumn, prediction_spec: PredictionColumn, rows: CompleteRows
) -> tuple[Prediction, tuple[CohortNotice, ...]]:
    """Return the risk on the complete `rows`. Raises `InputError` for a value outside its scale."""
    is_percent_scale = prediction_spec.is_percent and not numbers.has_percent_signs
    values = rows.select(_to_probabilities(numbers, prediction_spec, is_percent_scale))
    risk = Prediction(prediction_spec.model, "risk", values, prediction_spec.horizon)
    if is_percent_scale and numbers.maximum <= 1:
        return risk, (SmallPercentages(prediction_spec.model, numbers.column.name.strip()),)
    return risk, ()


def _to_probabilities(
    numbers: NumericColumn, prediction_spec: PredictionColumn, is_percent_scale: bool
) -> FloatArray:
    upper_bound = 100 if is_percent_scale else 1
    if numbers.minimum < 0 or numbers.maximum > upper_bound:
        is_percentage = is_percent_scale or numbers.has_percent_signs
        scale = "0% and 100%" if is_percentage else "0 and 1"
        hint = "" if is_percentage else " Pass --percent if the column holds percentages."
        if prediction_spec.kind == "risk":
            hint += " Pass it with --score if it is a ranking on another scale."
        numbers.column.reject_cells(
            (numbers.values < 0) | (numbers.values > upper_bound),
            f"but a risk lies between {scale}.{hint}",
        )
    return from_percent(numbers.values) if is_percent_scale else numbers.values
