"""Evaluates a term for each patient.

NaN means missing or undefined. It propagates through every operation, comparisons included, so that
an unknown never becomes false. As in R and SQL, one false operand still decides `and`, and one true
operand `or`.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import pairwise

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_exact, format_truncated_list, quote_text
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.core.splines import compute_spline_basis
from prognoval.terms import tree
from prognoval.terms.dates import convert_years_to_milliseconds
from prognoval.terms.formatting import format_term
from prognoval.terms.tree import Node

_MILLISECONDS_PER_DAY = 86_400_000
_OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    # Unlike fmin and fmax, these keep NaN.
    "min": np.minimum,
    "max": np.maximum,
    "and": np.minimum,
    "or": np.maximum,
}


def evaluate_term(term: Node, inputs: ModelInputs) -> FloatArray:
    """Return a row for each column of `term`. Raises InputError if any value is not finite."""
    columns = np.empty((tree.count_columns(term), inputs.size))
    for row, values in zip(columns, evaluate_unchecked(term, inputs), strict=True):
        row[:] = values
    if not (is_finite := np.isfinite(columns).all(axis=0)).all():
        patient = format_patient(tree.list_input_names(term), inputs, int(is_finite.argmin()))
        raise InputError(
            f"The term {quote_text(format_term(term))} has no finite value at {patient}. "
            "Correct the data or the term."
        )
    return columns


def evaluate_unchecked(term: Node, inputs: Mapping[str, InputValues]) -> list[FloatArray]:
    """Return the columns of `term`, which may hold NaN and may alias the arrays of `inputs`."""
    return TermEvaluator(inputs).evaluate(term)


def evaluate_column_term(term: Node, inputs: Mapping[str, InputValues]) -> FloatArray:
    """Return the values of a one-column `term`, with NaN where they are unknown."""
    return TermEvaluator(inputs).evaluate(term)[0]


class TermEvaluator:
    """Evaluates terms on one set of inputs. Each of `shared_nodes` is computed only once."""

    def __init__(
        self, inputs: Mapping[str, InputValues], shared_nodes: Iterable[Node] = ()
    ) -> None:
        self._inputs = inputs
        # Keyed by identity, since hashing a node visits its whole tree.
        self._cache: dict[int, FloatArray | None] = dict.fromkeys(map(id, shared_nodes))

    def evaluate(self, term: Node) -> list[FloatArray]:
        """Return the columns of `term`, which may hold NaN and must not be modified."""
        with np.errstate(all="ignore"):
            return self._evaluate_columns(term)

    def _evaluate_columns(self, node: Node) -> list[FloatArray]:
        match node:
            case tree.Spline(kind, operand, tuple(knots)):
                x = np.atleast_1d(self._evaluate_column(operand))
                if kind == "rcs":
                    return list(compute_spline_basis(x, np.array(knots)))
                return [x, *(np.maximum(x - knot, 0) for knot in knots)]
            case tree.Polynomial():
                return [self._evaluate_column(power) for power in node.powers]
            case tree.Arithmetic("*", left, right):
                left_columns = self._evaluate_columns(left)
                return [a * b for b in self._evaluate_columns(right) for a in left_columns]
        return [self._evaluate_column(node)]

    def _evaluate_column(self, node: Node) -> FloatArray:
        if id(node) not in self._cache:
            return self._compute_column(node)
        if (values := self._cache[id(node)]) is None:
            values = self._cache[id(node)] = self._compute_column(node)
        return values

    def _compute_column(self, node: Node) -> FloatArray:
        match node:
            case tree.Number(value):
                return np.asarray(value, np.float64)
            case tree.Input(name):
                return _get_numeric_input(name, self._inputs)
            case tree.InLevels(name, levels):
                return _evaluate_membership(name, levels, self._inputs)
            case tree.Spline():
                raise InputError(
                    f"The knots of {quote_text(format_term(node))} have not been placed."
                )
            case tree.Call("is_missing", (tree.Input(name),)):
                return find_missing(_get_input(name, self._inputs)).astype(np.float64)
        operands = [self._evaluate_column(child) for child in tree.get_children(node)]
        result = _apply_operator(node, operands)
        if isinstance(node, tree.Logic) and np.isnan(result).any():
            decisive = float(node.operator == "or")
            is_decided = reduce(np.logical_or, (operand == decisive for operand in operands))
            return np.where(is_decided, decisive, result)
        return result


def find_missing(values: InputValues) -> BoolArray:
    """Return the mask of the missing elements of `values`."""
    return values.codes < 0 if isinstance(values, CategoricalArray) else np.isnan(values)


def format_patient(names: Iterable[str], inputs: ModelInputs, index: int) -> str:
    """Return the location of patient `index`, with the values of the inputs in `names`."""
    descriptions = [f"{name} is {_format_value(inputs[name], index)}" for name in names]
    return (
        f"{inputs.format_location(index)}{', where ' if descriptions else ''}"
        f"{format_truncated_list(descriptions)}"
    )


def _apply_operator(node: Node, operands: list[FloatArray]) -> FloatArray:
    result: FloatArray
    match node:
        case tree.Negative():
            result = -operands[0]
        case tree.Not():
            result = 1 - operands[0]
        case tree.Arithmetic("^"):
            # NumPy takes NaN^0 and 1^NaN to be 1.
            result = _propagate_nan(operands, np.power(operands[0], operands[1]))
        case tree.Arithmetic(name) | tree.Logic(name) | tree.Call("min" | "max" as name):
            result = reduce(_OPERATORS[name], operands)
        case tree.Call("coalesce"):
            result = reduce(lambda a, b: np.where(np.isnan(a), b, a), operands)
        case tree.Call("days_between" | "years_between" as function):
            start, end = map(convert_years_to_milliseconds, operands)
            days = (end - start) / _MILLISECONDS_PER_DAY
            result = days if function == "days_between" else days / 365.25
        case tree.Call("is_missing"):
            result = np.isnan(operands[0]).astype(np.float64)
        case tree.Call("if_else"):
            result = _propagate_nan(operands[:1], np.where(operands[0] == 1, *operands[1:]))
        case tree.Call(function):
            result = getattr(np, function)(operands[0])
        case tree.InNumbers(_, numbers):
            is_true = reduce(np.logical_or, (operands[0] == number for number in numbers))
            result = _propagate_nan(operands, is_true)
        case tree.Comparison(_, relations):
            pairs = zip(relations, pairwise(operands), strict=True)
            is_true = reduce(np.logical_and, (_OPERATORS[sign](*pair) for sign, pair in pairs))
            result = _propagate_nan(operands, is_true)
    return result


def _propagate_nan(operands: list[FloatArray], result: FloatArray | BoolArray) -> FloatArray:
    for operand in operands:
        if (is_nan := np.isnan(operand)).any():
            result = np.where(is_nan, np.nan, result)
    return np.asarray(result, np.float64)


def _get_input(name: str, inputs: Mapping[str, InputValues]) -> InputValues:
    if name not in inputs:
        raise InputError(f"There is no input {quote_text(name)}.{format_suggestion(name, inputs)}")
    return inputs[name]


def _get_numeric_input(name: str, inputs: Mapping[str, InputValues]) -> FloatArray:
    if isinstance(values := _get_input(name, inputs), CategoricalArray):
        raise InputError(f"{quote_text(name)} holds text, so it can only be compared with text.")
    return np.asarray(values, np.float64)


def _evaluate_membership(
    name: str, levels: tuple[str, ...], inputs: Mapping[str, InputValues]
) -> FloatArray:
    if not isinstance(values := _get_input(name, inputs), CategoricalArray):
        raise InputError(f"{quote_text(name)} holds numbers, so it cannot be compared with text.")
    for level in levels:
        if level not in values.levels:
            hint = format_suggestion(level, values.levels)
            raise InputError(f"{quote_text(name)} has no level {quote_text(level)}.{hint}")
    is_true = reduce(
        np.logical_or, (values.codes == values.levels.index(member) for member in levels)
    )
    is_missing = values.codes < 0
    return np.where(is_missing, np.nan, is_true) if is_missing.any() else is_true.astype(np.float64)


def _format_value(values: InputValues, index: int) -> str:
    if isinstance(values, CategoricalArray):
        code = values.codes[index]
        return "missing" if code < 0 else quote_text(values.levels[code])
    return "missing" if np.isnan(values[index]) else format_exact(values[index])
