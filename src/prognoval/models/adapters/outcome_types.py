"""The adapters for models of a multinomial, ordinal or continuous outcome."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from prognoval.cohort.columns.class_risks import find_invalid_sum
from prognoval.core.arrays import FloatArray
from prognoval.core.column_specs import ClassColumns, ContinuousColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_number
from prognoval.core.inputs import ModelInputs
from prognoval.core.option_types import ClassLabel
from prognoval.models.adapters.base import ModelAdapter, to_frame
from prognoval.models.adapters.function import FunctionAdapter
from prognoval.models.adapters.regression import StatsmodelsAdapter, is_statsmodels_result


class TypedOutcomeAdapter(ModelAdapter):
    """Checks what `predict_raw` returns as class risks or as values."""

    @abstractmethod
    def predict_raw(self, inputs: ModelInputs) -> Any:
        """Return the library's own predictions."""

    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        raise self.build_error(f"predicts a {self.outcome_type} outcome, and not one event.")

    def predict_values(self, inputs: ModelInputs) -> FloatArray:
        return self.call_model(inputs, lambda: self.predict_raw(inputs), expects_risks=False)

    def predict_class_risks(self, inputs: ModelInputs) -> FloatArray:
        risks = self.call_model(
            inputs, lambda: self.predict_raw(inputs), column_count=len(self.outcome_classes)
        )
        if (row := find_invalid_sum(risks)) is not None:
            raise self.build_error(
                f"gave class risks that sum to {format_number(float(risks[row].sum()), 4)} at "
                f"{inputs.format_location(row)}, but they must sum to 1."
            )
        return risks


class ScikitLearnOutcomeAdapter(TypedOutcomeAdapter):
    """Predicts with a multiclass classifier's `predict_proba`, or a regressor's `predict`."""

    def __init__(self, model: Any, name: str | None, inputs: Sequence[str]) -> None:
        super().__init__(model, name)
        is_classifier = any(
            hasattr(model, name) for name in ("predict_proba", "decision_function", "classes_")
        )
        self.check_fitted("classes_" if is_classifier else "n_features_in_")
        self.outcome_type = "multinomial" if is_classifier else "continuous"
        if is_classifier:
            if not hasattr(model, "predict_proba") or any(map(np.ndim, model.classes_)):
                raise self.build_error("does not give one probability for each class.")
            self.outcome_classes = tuple(map(str, model.classes_))
        self.set_sklearn_columns(inputs)

    def predict_raw(self, inputs: ModelInputs) -> Any:
        predict = self.model.predict_proba if self.outcome_classes else self.model.predict
        return predict(self.build_features(inputs))


class StatsmodelsOutcomeAdapter(TypedOutcomeAdapter, StatsmodelsAdapter):
    """Predicts with MNLogit, OrderedModel, or a regression of a mean such as OLS."""

    has_classes = False

    def inspect_outcome(self, class_names: set[str], event: ClassLabel | None) -> None:
        fit = self.model.model
        if "OrderedModel" in class_names:
            self.outcome_type, self.outcome_classes = "ordinal", tuple(map(str, fit.labels))
        elif "MultinomialModel" in class_names:
            names = [str(fit._ynames_map[index]) for index in range(fit.J)]
            levels = [re.fullmatch(r".+?\[(.*)\]", name) for name in names]
            self.outcome_type = "multinomial"
            self.outcome_classes = tuple(
                level[1] if level and all(levels) else name
                for level, name in zip(levels, names, strict=True)
            )
        elif class_names & {"Binomial", "BinaryModel", "PHReg"} or np.ndim(self.model.params) != 1:
            raise self.build_error("is not a multinomial, ordinal or continuous regression.")
        else:
            self.outcome_type = "continuous"
            response = str(getattr(fit, "formula", None) or "").partition("~")[0].strip()
            if "(" in response and not response.startswith("Q("):
                raise self.build_error(
                    f"predicts {response}, so its scale is not that of a column. Pass a function "
                    "that gives predictions on the scale of the outcome."
                )

    def predict_raw(self, inputs: ModelInputs) -> Any:
        return self.model.predict(self.build_exog(inputs))


class FunctionOutcomeAdapter(TypedOutcomeAdapter, FunctionAdapter):
    """Calls a function that returns values, or a column of risks for each class in `order`."""

    def __init__(
        self,
        function: Any,
        name: str | None,
        inputs: Sequence[str],
        outcome: ClassColumns | ContinuousColumns,
    ) -> None:
        super().__init__(function, name, inputs)
        self.outcome_type = "continuous"
        if isinstance(outcome, ClassColumns):
            if not outcome.order:
                raise self.build_error(
                    "is a function, so the class of each column that it returns is unknown. List "
                    "the classes in that order with order=[...]."
                )
            self.outcome_type, self.outcome_classes = "multinomial", outcome.order

    def predict_raw(self, inputs: ModelInputs) -> Any:
        output = self.model(to_frame(inputs))
        names = [*map(str, getattr(output, "columns", ()))]
        if self.outcome_classes and sorted(names) == sorted(self.outcome_classes):
            return output[[output.columns[names.index(name)] for name in self.outcome_classes]]
        return output


def create_outcome_adapter(
    source: object,
    name: str | None,
    inputs: Sequence[str],
    outcome: ClassColumns | ContinuousColumns,
) -> ModelAdapter:
    """Return the adapter of `source` for `outcome`. Raises InputError if it is not a model."""
    if is_statsmodels_result(source):
        return StatsmodelsOutcomeAdapter(source, name, inputs, None)
    is_survival_model = any(
        hasattr(source, name) for name in ("predict_survival_function", "_predict_risk_score")
    )
    if not is_survival_model and (hasattr(source, "predict") or hasattr(source, "predict_proba")):
        return ScikitLearnOutcomeAdapter(source, name, inputs)
    if callable(source):
        return FunctionOutcomeAdapter(source, name, inputs, outcome)
    raise InputError(
        f"A {type(source).__name__} does not predict a {outcome.kind} outcome. Pass a model file, "
        "a fitted scikit-learn or statsmodels model, or a function from a table to predictions."
    )
