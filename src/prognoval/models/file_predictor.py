"""The predictor that evaluates a model file."""

from collections.abc import Sequence

from prognoval.core.arrays import FloatArray
from prognoval.core.column_specs import InputColumn, ModelInputSpec
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.models.kinds import (
    Model,
    collect_inputs,
    list_imputable_terms,
)
from prognoval.models.predictor import Predictor
from prognoval.models.risks import to_model_time
from prognoval.terms.formatting import format_term


class ModelFilePredictor(Predictor):
    """Predicts with the equation of a loaded model file."""

    model_file: Model

    def __init__(self, model: Model, name: str | None = None) -> None:
        self.model_file, self.name = model, name or model.name
        columns = (
            InputColumn(
                key,
                key,
                spec.levels,
                spec.range,
                spec.unit,
                is_optional=spec.optional,
                quantity=spec.quantity,
            )
            for key, spec in collect_inputs(model).items()
        )
        terms = tuple(map(format_term, list_imputable_terms(model)))
        self.input_request = ModelInputSpec(self.name, tuple(columns), terms=terms)
        self.has_risks = model.has_risks
        self.has_risk_curves = bool(model.horizons and model.horizons.includes_earlier)
        self.time_unit, self.is_time_dependent = model.time_unit, model.time_unit is not None
        self.lower_is_riskier = model.is_index_protective
        self.has_fixed_horizon = model.has_fixed_horizon
        self.outcome_classes = model.class_labels
        self.outcome_type = model.outcome_type

    def check_horizons(self, horizons: Sequence[float | None], unit: str | None) -> None:
        super().check_horizons(horizons, unit)
        for horizon in filter(None, horizons):
            to_model_time(self.model_file, horizon, unit)

    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        return self.model_file.compute_risks(inputs, to_model_time(self.model_file, horizon, unit))

    def predict_class_risks(self, inputs: ModelInputs) -> FloatArray:
        return self.model_file.compute_class_risks(inputs).T

    def predict_values(self, inputs: ModelInputs) -> FloatArray:
        return self.model_file.compute_linear_predictor(inputs)

    def predict_scores(self, inputs: ModelInputs) -> FloatArray:
        if (outcome_type := self.model_file.outcome_type) != "event":
            raise InputError(
                f"The model {quote_text(self.name)} predicts a {outcome_type} outcome, and not "
                f"one event. It needs --outcome-type {outcome_type}."
            )
        if not self.model_file.is_ranked_by_index:
            return super().predict_scores(inputs)
        return self.model_file.compute_linear_predictor(inputs)
