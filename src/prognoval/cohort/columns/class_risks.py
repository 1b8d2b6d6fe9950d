"""Assembles the columns of class risks into a matrix, and checks that each row sums to 1."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognoval.cohort.columns.labels import LabelColumn
from prognoval.cohort.columns.numbers import NumericColumn
from prognoval.cohort.columns.predictions import to_risk_prediction
from prognoval.cohort.missing import CompleteRows
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Prediction
from prognoval.core.column_specs import PredictionColumn
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_number, quote_text
from prognoval.core.notices import CohortNotice
from prognoval.core.outcome import ClassOutcome

_MAX_ROUNDING_DECIMALS = 3
"""Risks that show more decimals may still have been rounded to this many significant digits."""


def to_class_risk_predictions(
    columns: Sequence[tuple[PredictionColumn, LabelColumn | NumericColumn]],
    outcome: ClassOutcome,
    rows: CompleteRows,
) -> Iterator[tuple[Prediction, tuple[CohortNotice, ...]]]:
    """Yield each model's matrix of class risks on the complete `rows`, with its notices.

    Raises:
        InputError: If a model lacks a class, or a row's risks miss 1 by more than rounding.
    """
    by_model: dict[str, list[tuple[PredictionColumn, NumericColumn]]] = {}
    for spec, numbers in columns:
        if spec.kind == "class_risks" and isinstance(numbers, NumericColumn):
            by_model.setdefault(spec.model, []).append((spec, numbers))
    for model, model_columns in by_model.items():
        names = [spec.outcome_class or "" for spec, _ in model_columns]
        order = find_class_columns(outcome, names, model)
        vectors = [
            to_risk_prediction(numbers, spec, rows)[0].values for spec, numbers in model_columns
        ]
        risks = np.array([vectors[index] for index in order]).T
        if (row := find_invalid_sum(risks)) is not None:
            first_column = model_columns[0][1].column
            location = first_column.format_location(
                int(rows.select(np.arange(len(first_column.cells)))[row])
            )
            raise InputError(
                f"The class risks of {quote_text(model)} sum to "
                f"{format_number(float(risks[row].sum()), 4)} at {location}, but they must sum "
                "to 1 apart from rounding. Give one --class-risk for each class, with the risk of "
                "that class alone and not a cumulative risk."
            )
        yield Prediction(model, "class_risks", risks), ()


def find_class_columns(outcome: ClassOutcome, names: Sequence[str], model: str) -> list[int]:
    """Return, for each class of `outcome`, its index among a model's class `names`.

    Raises `InputError`, which names `model`, unless `names` denote each class once.
    """
    class_indices = [outcome.predicted_indices[name] for name in names]
    for index, label in enumerate(outcome.classes):
        if (count := class_indices.count(index)) != 1:
            raise InputError(
                f"The model {quote_text(model)} has {'several risks' if count else 'no risk'} for "
                f"the class {quote_text(label)}. Every model needs one risk for each class."
            )
    return [class_indices.index(index) for index in range(outcome.class_count)]


def find_invalid_sum(risks: FloatArray) -> int | None:
    """Return the first row of `risks` that misses a sum of 1 by more than rounding, or None."""
    errors = np.abs(risks.sum(axis=1) - 1)
    for decimals in range(_MAX_ROUNDING_DECIMALS, 0, -1):
        is_invalid = ~(errors <= risks.shape[1] * 0.5 * 10.0**-decimals + 1e-9)
        if not is_invalid.any():
            return None
        if decimals == 1 or not np.allclose(risks, risks.round(decimals - 1), rtol=0, atol=1e-7):
            break
    return int(is_invalid.argmax())
