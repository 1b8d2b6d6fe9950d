"""The adapter for a statsmodels fit of a binary outcome: Logit, Probit, or a binomial GLM."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.inputs import ModelInputs
from prognoval.core.option_types import ClassLabel
from prognoval.io.readers.series import is_pandas
from prognoval.models.adapters.base import ModelAdapter
from prognoval.models.adapters.event_class import find_event_index
from prognoval.models.adapters.fitted_types import describe_frame


class StatsmodelsAdapter(ModelAdapter):
    """Predicts with a statsmodels result, fitted from a formula or from a design matrix."""

    has_classes = True

    def __init__(
        self, results: Any, name: str | None, inputs: Sequence[str], event: ClassLabel | None
    ) -> None:
        fit = results.model
        super().__init__(results, name or type(fit).__name__)
        class_names = {
            base_class.__name__ for base_class in type(getattr(fit, "family", fit)).__mro__
        }
        self.inspect_outcome(class_names, event)
        if any(getattr(fit, attribute, None) is not None for attribute in ("offset", "exposure")):
            raise self.build_error("has an offset, which predict() omits. Pass a function.")
        self.formula = getattr(fit, "formula", None)
        if self.formula is not None:
            self.set_columns(_find_formula_columns(str(self.formula), fit.data.frame), inputs, None)
            return
        if fit.exog is None:
            raise self.build_error("has had its data removed. Pass a function that gives the risk.")
        self.constant_index = None if fit.data.const_idx is None else int(fit.data.const_idx)
        # An ordinal model lists its thresholds after the columns.
        exog_names = fit.exog_names[: fit.exog.shape[1]]
        names = [name for index, name in enumerate(exog_names) if index != self.constant_index]
        self.set_columns(
            names if is_pandas(fit.data.orig_exog, "DataFrame") else None, inputs, len(names)
        )

    def inspect_outcome(self, class_names: set[str], event: ClassLabel | None) -> None:
        """Record what the model predicts. `class_names` are the bases of its family or class."""
        if class_names.isdisjoint({"Binomial", "BinaryModel"}) or np.ndim(self.model.params) != 1:
            raise self.build_error("has no binary outcome. Pass a function that gives risks.")
        self.predicts_event = (
            find_event_index(_get_classes(self.model.model), event, self.name) == 0
        )

    def inspect_training(self) -> None:
        if self.formula is not None:
            self.set_fitted_types(describe_frame(self.model.model.data.frame, self.columns))

    def predict_risks(
        self, inputs: ModelInputs, horizon: float | None, unit: str | None
    ) -> FloatArray:
        risks = self.call_model(inputs, lambda: self.model.predict(self.build_exog(inputs)))
        return risks if self.predicts_event else 1 - risks

    def build_exog(self, inputs: ModelInputs) -> Any:
        frame = self.build_pandas_frame(inputs)
        if self.formula is not None:
            return frame
        exog = frame.to_numpy(dtype=np.float64)
        if self.constant_index is None:
            return exog
        return np.insert(
            exog, self.constant_index, self.model.model.exog[0, self.constant_index], axis=1
        )


def is_statsmodels_result(source: object) -> bool:
    """Return whether `source` is the result of a statsmodels fit."""
    return hasattr(source, "params") and hasattr(getattr(source, "model", None), "exog_names")


def _get_classes(fit: Any) -> list[object]:
    """Return the class whose probability `fit` predicts, then the other.

    A formula gives a text or boolean outcome one column for each class, and predicts the first,
    such as False or Alive.
    """
    names = fit.endog_names
    if isinstance(names, str):
        return [1, 0]
    levels = [re.fullmatch(r".+?\[(.*)\]", str(name)) for name in names]
    if all(levels):
        return [level[1] for level in levels if level]
    return [f"column {name}" for name in names]


def _find_formula_columns(formula: str, training: Any) -> list[str]:
    """Return the columns of `training` that the right side of `formula` names."""
    right_side = formula.partition("~")[2]
    quoted_pattern = r"""Q\(\s*(["'])(.*?)\1\s*\)|`(.*?)`|(["']).*?\4"""
    quoted_names = {match[2] or match[3] for match in re.finditer(quoted_pattern, right_side)}
    identifiers = re.findall(
        r"(?<![\w.])[^\W\d]\w*+(?!\s*(?:\(|=[^=]))", re.sub(quoted_pattern, " ", right_side)
    )
    return [str(column) for column in training if column in quoted_names or column in identifiers]
