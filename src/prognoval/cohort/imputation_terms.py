"""A model's nonlinear terms, as columns of the outcome model of an imputation."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.core.outcome import EVENT_KINDS, TIME_TO_EVENT_KINDS, Outcome
from prognoval.core.splines import KNOT_CENTILES
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_unchecked
from prognoval.terms.tree import Node

_EVENTS_PER_GENERIC_COLUMN = 10


@dataclass(frozen=True, eq=False)
class NonlinearTerms:
    """Terms that are not a column of the imputation model, such as products and splines."""

    terms: Sequence[Node]
    inputs: Mapping[str, InputValues]
    """The inputs by name. Only observed values are read, and the others are arbitrary."""
    columns: Mapping[str, int]
    """The imputation model's column index for each incomplete input."""

    @classmethod
    def from_terms(
        cls,
        terms: Iterable[Node],
        inputs: Mapping[str, InputValues],
        columns: Mapping[str, int],
        is_observed: Mapping[str, BoolArray],
        coded: Collection[str] = (),
    ) -> NonlinearTerms:
        """Place knots and expand categories, from the rows in which each input `is_observed`.

        `coded` names the numeric inputs that are categories.
        """
        expander = _TermExpander(inputs, is_observed, coded)
        expanded = dict.fromkeys(
            node
            for term in terms
            if not (isinstance(term, tree.Input) and term.name not in coded)
            for node in expander.expand_term(term)
            if not _is_linear(node, inputs, is_observed)
        )
        used_inputs = {name: inputs[name] for name in tree.list_input_names(*expanded)}
        return cls([*expanded], used_inputs, columns)

    def needs_outcome_model(self, outcome: Outcome) -> bool:
        """Return whether linear imputation would be incompatible with the model.

        Under a Cox model it is only an approximation, which attenuates strong effects.
        """
        return (
            bool(self.terms) and outcome.kind in EVENT_KINDS
        ) or outcome.kind in TIME_TO_EVENT_KINDS

    def evaluate(self, rows: Int64Array, donors: Int64Array) -> FloatArray:
        """Return a row for each column of the terms, with NaN or infinity where undefined."""
        arrays = {
            name: values[donors[self.columns[name]] if name in self.columns else rows]
            for name, values in self.inputs.items()
        }
        columns = [column for term in self.terms for column in evaluate_unchecked(term, arrays)]
        return np.array(columns).reshape(len(columns), rows.size)


def _is_linear(
    node: Node, inputs: Mapping[str, InputValues], is_observed: Mapping[str, BoolArray]
) -> bool:
    """Return whether `node` is a function of one input that is categorical or binary."""
    names = tree.list_input_names(node)
    if len(names) != 1:
        return not names
    values = inputs[names[0]]
    return (
        isinstance(values, CategoricalArray) or np.unique(values[is_observed[names[0]]]).size <= 2
    )


@dataclass(frozen=True, eq=False)
class _TermExpander:
    """Expands categories into indicators, and places the knots of splines."""

    inputs: Mapping[str, InputValues]
    is_observed: Mapping[str, BoolArray]
    coded: Collection[str]

    def expand_term(self, node: Node) -> list[Node]:
        match node:
            case tree.Arithmetic("*", left, right):
                lefts, rights = self.expand_term(left), self.expand_term(right)
                return [tree.Arithmetic("*", a, b) for a in lefts for b in rights]
            case tree.Input(name):
                return self._expand_input(name)
            case tree.Spline(knots=int(count)):
                return [self._place_knots(node, count)]
        return [node]

    def _expand_input(self, name: str) -> list[Node]:
        observed = self.inputs[name][self.is_observed[name]]
        if isinstance(observed, CategoricalArray):
            codes = np.unique(observed.codes)[1:]
            return [tree.InLevels(name, (observed.levels[code],)) for code in codes]
        if name in self.coded:
            levels = np.unique(observed)[1:].tolist()
            return [tree.InNumbers(tree.Input(name), (level,)) for level in levels]
        return [tree.Input(name)]

    def _place_knots(self, spline: tree.Spline, count: int) -> Node:
        names = tree.list_input_names(spline)
        rows = np.logical_and.reduce([self.is_observed[name] for name in names])
        [values] = evaluate_unchecked(spline.operand, {n: self.inputs[n][rows] for n in names})
        is_cubic = spline.kind == "rcs"
        centiles = KNOT_CENTILES[count] if is_cubic else np.arange(1, count + 1) / (count + 1)
        knots = np.unique(np.quantile(values, centiles)) if values.size else values
        if knots.size < (min(KNOT_CENTILES) if is_cubic else 1):
            return spline.operand
        return replace(spline, knots=tuple(knots.tolist()))


def list_generic_terms(
    inputs: Mapping[str, InputValues], incomplete: Collection[str], event_count: int
) -> list[Node]:
    """Return terms that stand in for those of a model whose equation is not known.

    They are a spline in each `incomplete` numeric input, and then its product with every other
    input. Each family is included if there are 10 events for each column so far.
    """
    widths = {
        name: len(values.levels) - 1 if isinstance(values, CategoricalArray) else 1
        for name, values in inputs.items()
    }
    numeric_names = [name for name in incomplete if not isinstance(inputs[name], CategoricalArray)]
    pairs = sorted({tuple(sorted((a, b))) for a in incomplete for b in inputs if a != b})
    spare_column_count = (
        event_count // _EVENTS_PER_GENERIC_COLUMN - sum(widths.values()) - 2 * len(numeric_names)
    )
    terms: list[Node] = []
    if spare_column_count >= 0:
        terms += [tree.Spline("rcs", tree.Input(name), 4) for name in numeric_names]
    if spare_column_count >= sum(widths[a] * widths[b] for a, b in pairs):
        terms += [tree.Arithmetic("*", tree.Input(a), tree.Input(b)) for a, b in pairs]
    return terms
