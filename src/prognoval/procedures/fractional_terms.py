"""The candidate columns of `fp(x)` terms, and the selection of their powers from training rows."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.inputs import ModelInputs
from prognoval.procedures.design_matrix import DesignMatrix, TermNodes
from prognoval.stats.design_effect import estimate_design_effect
from prognoval.stats.fractional_polynomials import LINEAR, FormSearch, Powers, TermForms, list_forms
from prognoval.stats.likelihoods import Likelihood
from prognoval.stats.regression import Regression
from prognoval.stats.selection import SelectionCriterion
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_term
from prognoval.terms.formula_variables import FractionalSpec
from prognoval.terms.tree import Node

_MIN_DISTINCT_VALUES = frozendict({1: 4, 2: 6})
"""By degree. With fewer values, the powers cannot be told apart."""
_NO_CONVERGENCE_WARNING = (
    "the powers of the fractional polynomials did not converge, so the last ones were kept"
)


@dataclass(frozen=True, eq=False)
class FractionalTerm:
    """One `fp(x)` term, with every column that one of its forms has."""

    forms: Mapping[Powers, TermNodes]
    columns: Mapping[Node, FloatArray]
    alpha: float

    @classmethod
    def from_operand(
        cls, operand: Node, spec: FractionalSpec, inputs: ModelInputs
    ) -> FractionalTerm:
        """Shift and scale `operand` as mfp does, by all rows, so that each has a prediction."""
        values = evaluate_term(operand, inputs)[0]
        distinct = np.unique(values)
        degree = sum(distinct.size >= _MIN_DISTINCT_VALUES[d + 1] for d in range(spec.degree))
        forms: dict[Powers, TermNodes] = {}
        if degree:
            base = _shift_and_scale(operand, distinct, float(values.mean()))
            forms = {powers: _build_power_nodes(base, powers) for powers in list_forms(degree)}
        forms[LINEAR] = (operand,)
        nodes = dict.fromkeys(node for form in forms.values() for node in form)
        return cls(forms, {node: evaluate_term(node, inputs)[0] for node in nodes}, spec.alpha)

    @property
    def degree(self) -> int:
        """The number of powers that are estimated, which is 0 for a straight line."""
        return max(map(len, self.forms)) if len(self.forms) > 1 else 0


def _shift_and_scale(operand: Node, distinct: FloatArray, mean: float) -> Node:
    if distinct[0] <= 0:
        shift = math.ceil(round(10 * (np.diff(distinct).min() - distinct[0]), 9)) / 10
        shift = shift if shift + distinct[0] > 0 else round(shift + 0.1, 1)
        operand, mean = tree.Arithmetic("+", operand, tree.Number(shift)), mean + shift
    if exponent := round(math.log10(mean)):
        return tree.Arithmetic("/", operand, tree.Number(float(f"1e{exponent}")))
    return operand


def _build_power_nodes(base: Node, powers: Powers) -> TermNodes:
    logarithm = tree.Call("log", (base,))

    def raise_to(node: Node, power: float) -> Node:
        return node if power == 1 else tree.Arithmetic("^", node, tree.Number(power))

    nodes = [raise_to(base, power) if power else logarithm for power in powers]
    if len(set(powers)) < len(powers):
        nodes[1] = tree.Arithmetic("*", nodes[0], logarithm) if powers[0] else raise_to(nodes[0], 2)
    return tuple(nodes)


@dataclass(frozen=True, eq=False)
class SelectedForms:
    """The nodes of each fractional polynomial, and the terms that were not excluded."""

    nodes: dict[int, TermNodes]
    terms: Int64Array
    fit_warnings: tuple[str, ...]


def select_fractional_forms(
    likelihood: Likelihood,
    design: DesignMatrix,
    fractional_terms: Mapping[int, FractionalTerm],
    forced_terms: Collection[int],
    marginal_terms: Mapping[int, frozenset[int]],
    criterion: SelectionCriterion,
) -> SelectedForms:
    """Select the powers of `fractional_terms`, and exclude unforced terms by `criterion`."""
    rows, terms = [design.matrix], []
    for k in range(len(design.nodes)):
        columns: dict[Powers, Int64Array] = {LINEAR: np.arange(*design.starts[k : k + 2])}
        if fractional := fractional_terms.get(k):
            indices = {node: i for i, node in enumerate(fractional.columns, sum(map(len, rows)))}
            rows.append(np.array([*fractional.columns.values()]))
            columns = {
                powers: np.array([indices[node] for node in nodes])
                for powers, nodes in fractional.forms.items()
            }
        alpha = fractional.alpha if fractional else 1.0
        terms.append(
            TermForms(columns, alpha, k in forced_terms, marginal_terms.get(k, frozenset()))
        )
    matrix = np.vstack(rows)
    design_effect = estimate_design_effect(likelihood, design.matrix, np.arange(len(design.matrix)))
    criterion = replace(criterion, design_effect=design_effect)
    forms, has_converged = (
        Regression.from_matrix(likelihood, matrix, np.arange(len(matrix)))
        .add_separation_prior()
        .fit_with_prior(lambda regression: FormSearch(regression, terms, criterion).select_forms())
    )
    return SelectedForms(
        {k: term.forms[forms[k]] for k, term in fractional_terms.items() if forms[k]},
        np.flatnonzero([len(form) for form in forms]),
        () if has_converged else (_NO_CONVERGENCE_WARNING,),
    )
