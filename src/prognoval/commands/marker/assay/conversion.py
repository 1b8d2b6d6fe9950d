"""Converts the new assay's values to the old one's, inside the model's own terms."""

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context

import numpy as np

from prognoval.commands.marker.assay.comparison import AssayComparison
from prognoval.core.arrays import BoolArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.formatting import format_count
from prognoval.core.inputs import ModelInputs
from prognoval.models.files import build_model
from prognoval.models.kinds import Model
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_unchecked
from prognoval.terms.formatting import format_term
from prognoval.terms.parse import parse_term
from prognoval.terms.tree import Node

REGRESSION_LABELS = frozendict(
    passing_bablok="Passing-Bablok", deming="Deming", least_squares="Least squares"
)
_SIGNIFICANT_DIGITS = 8


def _find_defined(term: Node, inputs: ModelInputs) -> BoolArray:
    return np.isfinite(evaluate_unchecked(term, inputs))


def find_marker_floor(model: Model, inputs: ModelInputs, marker: str) -> float | None:
    """Return the value at which a non-negative marker is clamped, or None if it can be negative.

    It is 0 or, if a term is undefined there, the marker's lowest value.
    """
    values = np.asarray(inputs[marker])
    if not (values := values[~np.isnan(values)]).size or values.min() < 0:
        return None

    def is_usable(floor: float) -> bool:
        clamped_inputs = {**inputs, marker: np.full(inputs.size, floor)}
        terms = (
            term.node
            for term in model.all_terms
            if {*tree.list_input_names(term.node)} <= clamped_inputs.keys()
        )
        # A stratum's term may be undefined for other strata's patients, whatever the floor.
        return all(
            (
                np.isfinite(evaluate_unchecked(term, clamped_inputs)) >= _find_defined(term, inputs)
            ).all()
            for term in terms
        )

    # Rounded down as far as the terms allow, since the report shows it and it is a patient's.
    lowest = float(values.min())
    rounded = (
        float(Context(precision, ROUND_FLOOR).create_decimal(repr(lowest)))
        for precision in range(1, 17)
    )
    return next(filter(is_usable, (0.0, *rounded)), lowest)


@dataclass(frozen=True)
class AssayConversion:
    """The term that gives the old assay's value of `marker` from the column `new_column`."""

    marker: str
    new_column: str
    term: Node
    """The old value, from the new."""
    method_description: str
    line: tuple[float, float]
    """The intercept and slope that give the new value, or its logarithm."""
    is_log_scale: bool

    @classmethod
    def from_comparison(
        cls, comparison: AssayComparison, method: str, floor: float | None
    ) -> AssayConversion:
        """Invert the line of `method`. Raises NotEstimableError if the assays are unrelated."""
        if isinstance(line := comparison.lines[method], str):
            raise NotEstimableError(line)
        if isinstance(comparison.correlation, str) or comparison.correlation.lower <= 0:
            raise NotEstimableError("the data do not show that the assays are related")
        intercept, slope = (
            float(f"{coefficient.estimate:.{_SIGNIFICANT_DIGITS}g}")
            for coefficient in (line.intercept, line.slope)
        )
        (marker, new_column), is_log_scale = comparison.spec.names, comparison.spec.is_log_scale
        term: Node = tree.Input(new_column)
        if is_log_scale:
            term = tree.Call("log", (term,))
        term = tree.Arithmetic("+" if intercept < 0 else "-", term, tree.Number(abs(intercept)))
        term = tree.Arithmetic("/", term, tree.Number(slope))
        if is_log_scale:
            term = tree.Call("exp", (term,))
        elif floor is not None:
            term = tree.Call("max", (term, tree.Number(floor)))
        pairs = format_count(comparison.pair_count, "paired sample")
        description = f"{REGRESSION_LABELS[method]} regression on {pairs}"
        return cls(marker, new_column, term, description, (intercept, slope), is_log_scale)

    @property
    def formula(self) -> str:
        return f"{self.marker} = {format_term(self.term)}"

    def convert_model(self, model: Model) -> Model:
        """Return `model` for the new assay, without the old assay's examples and claims."""
        content = model.model_dump(exclude_defaults=True, exclude={"patients", "development"})
        if model.needs_format_2:
            # A variable reaches the strata, baselines and recalibration too.
            content["variables"] = {self.marker: format_term(self.term), **model.variables}
        else:
            for equation in content["causes"].values() if "causes" in content else [content]:
                equation["terms"] = {
                    format_term(self._substitute_marker(parse_term(text))): values
                    for text, values in equation["terms"].items()
                }
        inputs = content.setdefault("inputs", {})
        old_input = inputs.pop(self.marker, {})
        inputs[self.new_column] = {"label": f"{old_input.get('label', self.marker)}, new assay"}
        inputs[self.new_column]["optional"] = old_input.get("optional", False)
        if "range" in old_input:
            inputs[self.new_column]["range"] = self._convert_range(*old_input["range"])
        content["name"] = f"{model.name}, for {self.new_column}"
        conversion_note = f"Converted with {self.formula}, by {self.method_description}."
        content["source"] = (
            f"{model.source.rstrip('.')}. {conversion_note}" if model.source else conversion_note
        )
        return build_model(content)

    def _convert_range(self, low: float, high: float) -> list[float]:
        """Return the range in the new assay's values, so that a wrong unit is still detected."""
        (intercept, slope), limits = self.line, np.array([low, high])
        if self.is_log_scale:
            with np.errstate(over="ignore", divide="ignore"):  # An infinite end leaves it open.
                converted = np.exp(intercept + slope * np.log(np.maximum(limits, 0)))
        else:
            converted = intercept + slope * limits
        if low == 0:  # Samples with none of the marker scatter on both sides of the intercept.
            converted[0] = min(converted[0], 0)
        return [float(f"{limit:.{_SIGNIFICANT_DIGITS}g}") for limit in converted]

    def _substitute_marker(self, node: Node) -> Node:
        if node == tree.Input(self.marker):
            return self.term
        return tree.map_children(node, self._substitute_marker)
