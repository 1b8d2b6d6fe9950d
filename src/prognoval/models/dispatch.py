"""Chooses the predictor for a model by its attributes, without importing its library."""

import os
from collections.abc import Sequence

from prognoval.core.column_specs import ClassColumns, ContinuousColumns
from prognoval.core.errors import InputError
from prognoval.core.option_types import ClassLabel
from prognoval.models.predictor import Predictor
lazy from prognoval.models.adapters.base import ModelAdapter
lazy from prognoval.models.adapters.classifier import ClassifierAdapter
lazy from prognoval.models.adapters.function import FunctionAdapter
lazy from prognoval.models.adapters.outcome_types import create_outcome_adapter
lazy from prognoval.models.adapters.regression import StatsmodelsAdapter, is_statsmodels_result
lazy from prognoval.models.adapters.survival import LifelinesAdapter, ScikitSurvivalAdapter
lazy from prognoval.models.file_predictor import ModelFilePredictor
lazy from prognoval.models.files import build_model, load_model
lazy from prognoval.models.kinds import MODEL_KINDS, StratifiedModel


def open_model(
    source: object,
    *,
    name: str | None = None,
    event: ClassLabel | None = None,
    inputs: Sequence[str] = (),
    is_refit: bool = False,
    outcome: ClassColumns | ContinuousColumns | None = None,
) -> Predictor:
    """Return the predictor of `source`: a path, a loaded model, a fitted estimator or a function.

    `event` is the outcome's label for the event, unless that is 1, yes or true, and selects a
    classifier's class. `inputs` lists the columns, in order, of a model that recorded no names.
    With `is_refit`, it was fitted on the frame that it will be given, so it is not inspected.
    With `outcome`, another library's model is adapted to give class risks or values.
    """
    if isinstance(source, Predictor):
        return source
    if isinstance(source, str | os.PathLike) or hasattr(source, "model_dump"):
        if inputs:
            raise InputError("A model file names its own inputs. Use map= in place of inputs=.")
        if isinstance(source, str | os.PathLike):
            return ModelFilePredictor(load_model(source), name)
        if isinstance(source, (*MODEL_KINDS.values(), StratifiedModel)):
            # A copy made by `model_copy(update=...)` has not been validated.
            return ModelFilePredictor(build_model(source.model_dump(exclude_defaults=True)), name)
    if isinstance(source, type):
        raise InputError(f"{source.__name__} is a class. Pass a model that has been fitted.")
    if outcome:
        adapter = create_outcome_adapter(source, name, inputs, outcome)
    else:
        adapter = _create_adapter(source, name, event, inputs)
    if not is_refit:
        adapter.inspect_training()
    return adapter


def _create_adapter(
    source: object, name: str | None, event: ClassLabel | None, inputs: Sequence[str]
) -> ModelAdapter:
    if hasattr(source, "fit_right_censoring"):
        return LifelinesAdapter(source, name, inputs)
    if hasattr(source, "predict_survival_function") or hasattr(source, "_predict_risk_score"):
        return ScikitSurvivalAdapter(source, name, inputs)
    if hasattr(source, "predict_proba") or hasattr(source, "decision_function"):
        return ClassifierAdapter(source, name, inputs, event)
    if is_statsmodels_result(source):
        return StatsmodelsAdapter(source, name, inputs, event)
    if callable(source):
        return FunctionAdapter(source, name, inputs)
    raise InputError(
        f"A {type(source).__name__} gives no risks. Pass a model file, a fitted scikit-learn "
        "classifier, a fitted statsmodels, lifelines or scikit-survival model, or a function "
        "from a table to risks."
    )
