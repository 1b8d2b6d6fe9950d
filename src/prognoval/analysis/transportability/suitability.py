"""Checks whether a model file was developed for the outcome and the landmark of a validation."""

import math
from dataclasses import dataclass

from prognoval.core.cohort import Cohort
from prognoval.core.time_units import convert_time
from prognoval.models.kinds import Model


@dataclass(frozen=True)
class LandmarkMismatch:
    """A model was developed at one landmark, and is validated at another or at none."""

    development_landmark: float
    development_unit: str
    validation_landmark: float | None
    validation_unit: str


def has_unmodelled_competing_events(model: Model, cohort: Cohort) -> bool:
    """Return whether `model` is a Cox model, and `cohort` has competing events that it ignores."""
    return model.kind == "cox" and bool((cohort.outcome.status > 1).any())


def find_landmark_mismatch(
    model: Model, cohort: Cohort, time_unit: str | None
) -> LandmarkMismatch | None:
    """Return the two landmarks if they differ by over 1%. Both time units must be known."""
    development_landmark = model.development.landmark if model.development else None
    if development_landmark is None or not (model.time_unit and time_unit):
        return None
    if cohort.landmark is not None:
        converted = convert_time(cohort.landmark, time_unit, model.time_unit)
        if math.isclose(converted, development_landmark, rel_tol=0.01):
            return None
    return LandmarkMismatch(development_landmark, model.time_unit, cohort.landmark, time_unit)
