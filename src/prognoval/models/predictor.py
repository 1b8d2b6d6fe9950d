"""The interface through which every kind of model predicts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Prediction
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.inputs import ModelInputs
lazy from prognoval.models.input_mapping import map_input
lazy from prognoval.models.kinds import Model


class Predictor(ABC):
    """A source of risks or scores. Horizons are in `unit`, which is None if it is unstated."""

    name: str
    input_request: ModelInputSpec
    """The columns that the model reads, under its own names."""
    has_risks: bool = True
    """If false, the model gives only a score."""
    is_time_dependent: bool = False
    """Whether its risks are for a stated time. If false, they apply to the user's horizon."""
    has_fixed_horizon: bool = False
    """Whether it predicts a binary outcome by one stated time, and so needs no horizon."""
    has_risk_curves: bool = False
    """Whether it gives a risk at every time before a horizon that it supports."""
    has_classes: bool = False
    """Whether it was fitted to class labels, one of which is the event."""
    time_unit: str | None = None
    """Only a model file states one. Another library's model is taken to share the cohort's."""
    lower_is_riskier: bool = False
    outcome_type: Literal["event", "multinomial", "ordinal", "continuous"] = "event"
    outcome_classes: tuple[str, ...] = ()
    """The class of each column of `predict_class_risks`."""
    model_file: Model | None = None
    """The content of the model file, or None for another library's model."""

    @abstractmethod
    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        """Return risks from 0 to 1, or raise InputError. A one-horizon model accepts None."""

    def iterate_risks(
        self, inputs: ModelInputs, times: Sequence[float], unit: str | None
    ) -> Iterator[FloatArray]:
        """Yield the risks by each of `times`. It requires `has_risk_curves`."""
        return (self.predict_risks(inputs, time, unit) for time in times)

    def predict_scores(self, inputs: ModelInputs) -> FloatArray:
        """Return a score that ranks patients at any time, such as a linear predictor or points."""
        raise InputError(f"The model {quote_text(self.name)} ranks patients only by a --horizon.")

    def predict_class_risks(self, inputs: ModelInputs) -> FloatArray:
        """Return a row for each patient, with a risk for each of `outcome_classes`."""
        raise InputError(f"The model {quote_text(self.name)} gives no risk for each class.")

    def predict_values(self, inputs: ModelInputs) -> FloatArray:
        """Return the predictions of a continuous outcome."""
        raise InputError(f"The model {quote_text(self.name)} predicts no continuous outcome.")

    def check_outcome_type(self, outcome_type: str) -> None:
        """Raise InputError unless it predicts that type. Class risks suit ordered classes too."""
        if self.outcome_type == outcome_type or (
            self.outcome_classes and outcome_type in ("multinomial", "ordinal")
        ):
            return
        problem = f"needs --outcome-type {self.outcome_type}"
        if self.outcome_type == "event":
            problem = f"predicts one event, so it does not suit --outcome-type {outcome_type}"
        raise InputError(f"The model {quote_text(self.name)} {problem}.")

    def check_horizons(self, horizons: Sequence[float | None], unit: str | None) -> None:
        """Raise InputError for `horizons` at which the model has no risk. This needs no data."""
        if self.has_risks and not self.is_time_dependent and len(horizons) > 1:
            raise InputError(
                f"The model {quote_text(self.name)} gives risks for one horizon, but "
                f"{len(horizons)} were given. Pass only the horizon that it predicts."
            )

    def build_predictions(
        self, inputs: ModelInputs, horizons: Sequence[float | None], unit: str | None
    ) -> tuple[Prediction, ...]:
        """Return risks for each of `horizons`, or one score if the model has no risks or lacks a
        horizon.
        """
        self.check_horizons(horizons, unit)
        if not self.has_risks or (
            self.is_time_dependent and not any(horizons) and not self.has_fixed_horizon
        ):
            scores = self.predict_scores(inputs)
            values = np.subtract(0.0, scores) if self.lower_is_riskier else scores
            return (Prediction(self.name, "score", values, is_negated=self.lower_is_riskier),)
        return tuple(
            Prediction(self.name, "risk", self.predict_risks(inputs, horizon, unit), horizon)
            for horizon in horizons or [None]
        )


def build_input_requests(
    predictors: Sequence[Predictor], columns: Mapping[str, str]
) -> list[ModelInputSpec]:
    """Return each predictor's input request. `columns` maps renamed inputs to their columns."""
    input_names = [
        column.name for predictor in predictors for column in predictor.input_request.columns
    ]
    for name in columns:
        if name not in input_names:
            inputs = format_truncated_list(
                [quote_text(input_name) for input_name in dict.fromkeys(input_names)], 20
            )
            hint = (
                f"The inputs are {inputs}."
                if input_names
                else "List a function's inputs with inputs=."
            )
            raise InputError(
                f"--map names {quote_text(name)}, which is no model's input."
                f"{format_suggestion(name, input_names)} Write --map INPUT=COLUMN. {hint}"
            )
    return [_map_columns(predictor.input_request, columns) for predictor in predictors]


def _map_columns(request: ModelInputSpec, columns: Mapping[str, str]) -> ModelInputSpec:
    mapped = (
        map_input(column, columns[column.name])
        if column.name in columns
        else replace(column, column=column.name)
        for column in request.columns
    )
    return replace(request, columns=tuple(mapped))
