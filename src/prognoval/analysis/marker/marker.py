"""The candidate marker: its term, its values, and the values at which it is contrasted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognoval.analysis.development.predictors import find_categories
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_distinct_numbers, quote_text
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.procedures.categories import CategoricalInput
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_term
from prognoval.terms.formatting import format_term
from prognoval.terms.formula_variables import ReferenceLevel
from prognoval.terms.tree import Node


@dataclass(frozen=True, eq=False)
class Marker:
    """A term of one input.

    A dichotomized marker, or a function of several columns, becomes an input itself.
    """

    original_term: Node
    """The term as the user wrote it."""
    term: Node
    name: str
    values: InputValues
    category: CategoricalInput | None

    @property
    def label(self) -> str:
        return format_term(self.original_term)

    @property
    def operand(self) -> Node:
        """The term without the spline or polynomial that the user put around it."""
        term = self.term
        return term.operand if isinstance(term, tree.Spline | tree.Polynomial) else term

    @cached_property
    def levels(self) -> InputValues | None:
        """The distinct values of a categorical or binary marker, or None for a continuous one."""
        if isinstance(values := self.values, CategoricalArray):
            return CategoricalArray(np.unique(values.codes), values.levels)
        distinct = np.unique(values)
        return distinct if self.category or distinct.size == 2 else None

    @cached_property
    def contrast_values(self) -> InputValues:
        """A low and a high value: the quartiles if they differ, or the first and last level."""
        if self.levels is not None:
            return self.levels[np.array([0, -1])]
        spans = (np.quantile(np.asarray(self.values), [tail, 1 - tail]) for tail in (0.25, 0.1, 0))
        return next(span for span in spans if span[0] < span[1])

    def iter_middle_levels(self) -> Iterator[tuple[str, InputValues]]:
        """Yield the label and value of each level between the two `contrast_values`."""
        if (levels := self.levels) is not None:
            for index, label in enumerate(self.format_values(levels)[1:-1], 1):
                yield label, levels[np.array([index])]

    def format_values(self, values: InputValues) -> list[str]:
        """Return a distinct label for each of the marker's `values`."""
        if isinstance(values, CategoricalArray):
            return [values.levels[code] for code in values.codes]
        if tree.is_condition(self.original_term):
            return ["yes" if value else "no" for value in values]
        return format_distinct_numbers(values.tolist())

    @property
    def contrast_label(self) -> str:
        """The two `contrast_values` as text, such as `nodes of 5 against 1`."""
        low, high = self.format_values(self.contrast_values)
        return f"{self.name}{' of' if self.levels is None else ':'} {high} against {low}"

    @property
    def numeric_values(self) -> FloatArray:
        """The marker's values, or the indices of its levels."""
        return self.values.codes * 1.0 if isinstance(self.values, CategoricalArray) else self.values


def create_marker(
    original_term: Node,
    inputs: ModelInputs,
    references: Mapping[str, ReferenceLevel] = frozendict(),
) -> Marker:
    """Return the marker of `original_term` in `inputs`. Raises InputError if it is constant."""
    names, term = tree.list_input_names(original_term), original_term
    if len(names) == 1 and not tree.is_condition(original_term):
        name, values = names[0], inputs[names[0]]
        category = find_categories([original_term], inputs, references).get(name)
    else:
        operand = original_term.operand if isinstance(original_term, tree.Spline) else original_term
        if tree.count_columns(operand) > 1:
            raise InputError("A marker cannot be a product with a spline. Put the spline outside.")
        name, values, category = format_term(operand), evaluate_term(operand, inputs)[0], None
        term = tree.Input(name)
        term = (
            replace(original_term, operand=term) if isinstance(original_term, tree.Spline) else term
        )
    marker = Marker(original_term, term, name, values, category)
    if not np.ptp(marker.numeric_values):
        raise InputError(
            f"The marker {quote_text(marker.label)} is the same for every patient, so it has no "
            "information. Check the term against the column's values."
        )
    return marker


def add_marker_input(inputs: ModelInputs, marker: Marker) -> ModelInputs:
    """Return `inputs` with the marker's values under its name."""
    return replace(inputs, arrays={**inputs, marker.name: marker.values})
