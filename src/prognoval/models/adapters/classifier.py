"""The adapter for a scikit-learn classifier, pipeline or hyperparameter search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.inputs import ModelInputs
from prognoval.core.option_types import ClassLabel
from prognoval.models.adapters.base import ModelAdapter
from prognoval.models.adapters.event_class import find_event_index


class ClassifierAdapter(ModelAdapter):
    """Predicts with `predict_proba`, or ranks with `decision_function` if there is none."""

    has_classes = True

    def __init__(
        self, model: Any, name: str | None, inputs: Sequence[str], event: ClassLabel | None
    ) -> None:
        super().__init__(model, name)
        self.check_fitted("classes_")
        if any(np.ndim(label) for label in model.classes_):
            raise self.build_error(
                "predicts several outcomes. Pass a function that gives one risk."
            )
        self.event_index = find_event_index(list(model.classes_), event, self.name)
        self.has_risks = hasattr(model, "predict_proba")
        # A decision function is high for the second class.
        self.lower_is_riskier = not self.has_risks and self.event_index == 0
        self.set_sklearn_columns(inputs)

    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        features = self.build_features(inputs)
        return self.call_model(
            inputs, lambda: np.asarray(self.model.predict_proba(features))[:, self.event_index]
        )

    def predict_scores(self, inputs: ModelInputs) -> FloatArray:
        if self.has_risks:
            return self.predict_risks(inputs, None, None)
        features = self.build_features(inputs)
        return self.call_model(
            inputs, lambda: self.model.decision_function(features), expects_risks=False
        )
