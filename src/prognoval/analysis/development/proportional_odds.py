"""Checks whether the terms of a proportional-odds model have one slope at every split."""

from dataclasses import dataclass

import numpy as np

from prognoval.core.errors import NotEstimableError
from prognoval.procedures.design_matrix import TermNodes
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.procedures.protocols import FittedModel
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.proportional_odds import compute_proportional_odds_tests
from prognoval.stats.regression import Regression
from prognoval.terms.formatting import format_term
from prognoval.terms.tree import count_columns, list_input_names


@dataclass(frozen=True)
class ProportionalOddsCheck:
    """Score tests against a separate slope at each split."""

    overall: ChiSquareTest
    by_term: tuple[tuple[str, ChiSquareTest], ...]


def check_proportional_odds(model: FittedModel) -> ProportionalOddsCheck | str | None:
    """Return the tests of the terms of `model`, or the reason why they are not estimable.

    The result is None unless `model` is a proportional-odds model with terms and several splits.
    """
    if not isinstance(model, FittedRegression) or model.context.kind != "ordinal":
        return None
    equation = model.equations[0]
    design, columns = equation.design, equation.nonzero_columns
    if not columns.size or equation.likelihood.intercept_count < 2:
        return None
    regression = Regression.from_matrix(equation.likelihood, design.matrix, columns)
    column_terms = np.searchsorted(design.starts, columns, side="right") - 1
    try:
        overall, by_term = compute_proportional_odds_tests(regression, column_terms)
    except NotEstimableError as failure:
        return str(failure)
    labelled = ((_format_label(design.nodes[term]), test) for term, test in by_term.items())
    return ProportionalOddsCheck(overall, tuple(labelled))


def _format_label(nodes: TermNodes) -> str:
    """Return the term itself if it has one column, and else the inputs that it uses."""
    if len(nodes) == count_columns(nodes[0]) == 1:
        return format_term(nodes[0])
    return " * ".join(list_input_names(*nodes))
