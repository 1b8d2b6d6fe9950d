"""The linear predictor of a model: a constant plus the sum of terms times coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.inputs import InputValues, ModelInputs
from prognoval.terms import tree
from prognoval.terms.evaluate import TermEvaluator, evaluate_term
from prognoval.terms.formatting import format_term
from prognoval.terms.tree import Node, list_input_names

# A block of this many rows keeps a term's temporary arrays in the CPU cache.
_BLOCK_SIZE = 2**15


@dataclass(frozen=True)
class EquationTerm:
    """One parsed term of an equation, with its coefficients."""

    text: str
    """The term as the model file spells it."""
    node: Node
    coefficients: tuple[float, ...]
    """One coefficient for each column of the term. Ratios have been converted to logarithms."""


@dataclass(frozen=True)
class Equation:
    """The terms and constant of a linear predictor."""

    terms: tuple[EquationTerm, ...]
    constant: float
    """Added to the sum: the intercept, or minus the centring."""
    shared_nodes: tuple[Node, ...] = ()
    """The trees of the model's variables, which several terms may contain."""

    @property
    def input_names(self) -> tuple[str, ...]:
        return list_input_names(*(term.node for term in self.terms))

    def scale(self, factor: float) -> Equation:
        """Return the equation of this linear predictor times `factor`."""
        terms = (
            replace(term, coefficients=tuple(factor * value for value in term.coefficients))
            for term in self.terms
        )
        return replace(self, terms=tuple(terms), constant=factor * self.constant)

    def iterate_design(self, inputs: ModelInputs) -> Iterator[tuple[EquationTerm, FloatArray]]:
        """Yield each term with its values, which have one row for each of its coefficients."""
        return ((term, evaluate_term(term.node, inputs)) for term in self.terms)

    def compute_linear_predictor(self, inputs: ModelInputs) -> FloatArray:
        """Return the linear predictor of `inputs`. Raises InputError if any row's is not finite."""
        linear_predictor = np.full(inputs.size, self.constant)
        for start in range(0, inputs.size, _BLOCK_SIZE):
            rows = slice(start, start + _BLOCK_SIZE)
            self._add_terms(
                linear_predictor[rows], {name: values[rows] for name, values in inputs.items()}
            )
        if not (is_finite := np.isfinite(linear_predictor)).all():
            patient = inputs.take(np.flatnonzero(~is_finite)[:1])
            for term in self.terms:
                evaluate_term(term.node, patient)
            raise InputError(
                f"The sum of the model's terms overflows at {patient.format_location(0)}. "
                "Check that row, and the coefficients."
            )
        return linear_predictor

    def _add_terms(self, total: FloatArray, block: dict[str, InputValues]) -> None:
        # A matrix product could round two identical patients differently, and break their tie.
        product, evaluator = np.empty_like(total), TermEvaluator(block, self.shared_nodes)
        with np.errstate(all="ignore"):
            for term in self.terms:
                columns = evaluator.evaluate(term.node)
                for coefficient, column in zip(term.coefficients, columns, strict=True):
                    total += np.multiply(coefficient, column, out=product)


def merge_strata(
    conditions: Sequence[Node], equations: Sequence[Equation], *, keeps_constants: bool
) -> Equation:
    """Return one equation that equals each of `equations` where its condition holds.

    A term with the same coefficients in every stratum stays one term. Without `keeps_constants`,
    the result differs from each equation by a constant.
    """
    first = equations[0]
    shared = set.intersection(*({(t.node, t.coefficients) for t in e.terms} for e in equations))
    terms = [term for term in first.terms if (term.node, term.coefficients) in shared]
    for condition, equation in zip(conditions, equations, strict=True):
        if keeps_constants and equation is not first:
            difference = equation.constant - first.constant
            terms.append(EquationTerm(format_term(condition), condition, (difference,)))
        for term in equation.terms:
            if (term.node, term.coefficients) not in shared:
                node = _restrict_term(term.node, condition)
                terms.append(EquationTerm(format_term(node), node, term.coefficients))
    return Equation(tuple(terms), first.constant)


def _restrict_term(term: Node, condition: Node) -> Node:
    if tree.count_columns(term) > 1:
        return tree.Arithmetic("*", condition, term)
    # Unlike a product, this is 0 where the term is undefined outside its stratum.
    return tree.Call("if_else", (condition, term, tree.Number(0.0)))
