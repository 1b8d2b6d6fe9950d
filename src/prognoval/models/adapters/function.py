"""The adapter for a function from a table to risks."""

import inspect
from annotationlib import Format
from collections.abc import Sequence
from typing import Any

from prognoval.core.arrays import FloatArray
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.inputs import ModelInputs
from prognoval.models.adapters.base import ModelAdapter, to_frame


class FunctionAdapter(ModelAdapter):
    """Calls a function, passing `horizon` if it has a parameter of that name."""

    def __init__(self, function: Any, name: str | None, inputs: Sequence[str]) -> None:
        function_name = getattr(function, "__name__", "function")
        super().__init__(function, name or function_name.replace("<lambda>", "function"))
        signature = inspect.signature(function, annotation_format=Format.STRING)
        self.is_time_dependent = "horizon" in signature.parameters
        if inputs:
            self.set_columns(None, inputs, None)
        else:
            self.input_request = ModelInputSpec(
                self.name, (), is_passthrough=True, includes_all_columns=True
            )

    def inspect_training(self) -> None:
        """A function records nothing of its training data."""

    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        if self.is_time_dependent and horizon is None:
            raise self.build_error("predicts time-dependent risks. Pass a horizon.")
        table, keywords = to_frame(inputs), {"horizon": horizon} if self.is_time_dependent else {}
        return self.call_model(inputs, lambda: self.model(table, **keywords))
