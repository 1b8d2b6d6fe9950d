"""The models that a command runs itself, from model files or from other libraries."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from prognoval.cohort.columns.class_risks import find_class_columns
from prognoval.core.cohort import Cohort, Prediction, PredictionKind
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.core.outcome import EVENT_KINDS
from prognoval.core.risk_curves import RiskCurves
lazy from prognoval.models.fingerprint import compute_equation_digest
lazy from prognoval.models.predictor import Predictor
lazy from prognoval.models.risks import assign_groups


@dataclass(frozen=True)
class ModelSet:
    """Predictors, with the input columns that they read and the horizons at which they run."""

    predictors: tuple[Predictor, ...] = ()
    input_requests: tuple[ModelInputSpec, ...] = ()
    horizons: tuple[float | None, ...] = (None,)
    time_unit: str | None = None

    @property
    def prediction_kinds(self) -> dict[str, PredictionKind]:
        def is_risk(model: Predictor) -> bool:
            return model.has_risks and (
                any(self.horizons) or model.has_fixed_horizon or not model.is_time_dependent
            )

        return {model.name: "risk" if is_risk(model) else "score" for model in self.predictors}

    @property
    def equation_digests(self) -> dict[str, str]:
        return {
            model.name: compute_equation_digest(model.model_file)
            for model in self.predictors
            if model.model_file
        }

    def add_predictions(self, cohort: Cohort) -> Cohort:
        """Return `cohort` with the predictions of every model at every horizon."""
        if cohort.outcome.kind not in EVENT_KINDS:
            typed = (_predict_typed_outcome(model, cohort) for model in self.predictors)
            return replace(cohort, predictions=(*cohort.predictions, *typed))
        predictions = (
            _attach_file_metadata(
                self._attach_curves(prediction, model, cohort), model, cohort.inputs[model.name]
            )
            for model in self.predictors
            for prediction in model.build_predictions(
                cohort.inputs[model.name], self.horizons, self.time_unit
            )
        )
        return replace(cohort, predictions=(*cohort.predictions, *predictions))

    def _attach_curves(
        self, prediction: Prediction, model: Predictor, cohort: Cohort
    ) -> Prediction:
        if not (model.has_risk_curves and prediction.horizon):
            return prediction
        predict = partial(model.iterate_risks, unit=self.time_unit)
        return replace(prediction, curves=RiskCurves(predict, cohort.inputs[model.name]))


def _predict_typed_outcome(model: Predictor, cohort: Cohort[Any]) -> Prediction:
    inputs = cohort.inputs[model.name]
    if not model.outcome_classes:
        return Prediction(model.name, "value", model.predict_values(inputs))
    columns = find_class_columns(cohort.outcome, model.outcome_classes, model.name)
    return Prediction(model.name, "class_risks", model.predict_class_risks(inputs)[:, columns])


def _attach_file_metadata(
    prediction: Prediction, model: Predictor, inputs: ModelInputs
) -> Prediction:
    """Return `prediction` with the index flag and risk groups that the model's file defines."""
    if (file := model.model_file) is None:
        return prediction
    prediction = replace(prediction, is_index=prediction.kind == "score" and file.kind == "cox")
    if file.groups is None:
        return prediction
    codes, labels = assign_groups(file, file.groups, inputs), file.groups.labels
    if model.lower_is_riskier and file.groups.on != "risk":
        codes, labels = len(labels) - 1 - codes, labels[::-1]
    return replace(
        prediction,
        groups=CategoricalArray(codes, labels),
    )
