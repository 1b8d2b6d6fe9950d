"""Centres powers and products that would be collinear in floating point.

Over a few calendar years, `year^3` differs from a quadratic in `year` by one part in a million.
If a model has all the lower-order terms, `(year - 2012)^3` spans the same models, and is well
conditioned both in the fit and in the saved equation.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from prognoval.core.arrays import FloatArray
from prognoval.terms import limits, tree
from prognoval.terms.interactions import iter_spanned_terms, split_factors
from prognoval.terms.tree import Node

# Of a column's norm, outside the span of its lower-order terms. Its square is a Cholesky pivot.
_MIN_RELATIVE_RESIDUAL = 3e-4


def split_power(factor: Node) -> tuple[Node, int]:
    """Return the base and the whole exponent of `factor`, which is 1 if it is not such a power."""
    match factor:
        case tree.Arithmetic("^", base, tree.Number(exponent)):
            if exponent in range(2, limits.MAX_DEGREE + 1):
                return base, int(exponent)
    return factor, 1


def count_degrees(term: Node) -> Counter[Node]:
    """Return the exponent of each base in the product `term`."""
    degrees: Counter[Node] = Counter()
    for base, exponent in map(split_power, split_factors(term)):
        degrees[base] += exponent
    return degrees


def find_centres(
    terms: Sequence[Node],
    get_values: Callable[[Node], FloatArray | None],
    existing_terms: Sequence[Node] = (),
) -> dict[Node, float]:
    """Return a round centre for each base that needs one and whose lower-order terms are present.

    `get_values` gives the observed values of a base, or None for a category.
    """
    orders: dict[Node, int] = {}
    margins: dict[Node, list[Counter[Node]]] = {}
    for degrees in map(count_degrees, terms):
        for factor, degree in degrees.items():
            is_polynomial = isinstance(factor, tree.Polynomial)
            base = factor.operand if isinstance(factor, tree.Polynomial) else factor
            order = degree * (tree.count_columns(factor) if is_polynomial else 1) - (
                len(degrees) == 1
            )
            if order and tree.count_columns(base) == 1 and not tree.is_condition(base):
                orders[base] = max(order, orders.get(base, 0))
                margins.setdefault(base, []).append(degrees - Counter([factor]))
    centres = {
        base: centre
        for base, order in orders.items()
        if (centre := _choose_centre(get_values(base), order)) is not None
    }
    if not centres:
        return {}
    spanned = (part for term in (*existing_terms, *terms) for part in iter_spanned_terms(term))
    monomials = {frozenset(), *(frozenset(count_degrees(part).items()) for part in spanned)}
    return {
        base: centre
        for base, centre in centres.items()
        if all(frozenset(margin.items()) in monomials for margin in margins[base])
    }


def _choose_centre(values: FloatArray | None, order: int) -> float | None:
    if values is None or not values.size:
        return None
    mean, sd = float(values.mean()), float(values.std())
    if not 0 < sd < abs(mean) * _MIN_RELATIVE_RESIDUAL ** (1 / order):
        return None
    return round(mean, -math.floor(math.log10(sd)))


def centre_term(term: Node, centres: Mapping[Node, float]) -> Node:
    """Return `term` with `centres` subtracted from its bases. A linear main effect is unchanged."""

    def centre_base(base: Node) -> Node:
        if (centre := centres.get(base)) is None:
            return base
        return tree.Arithmetic("-" if centre > 0 else "+", base, tree.Number(abs(centre)))

    def centre_factor(factor: Node) -> Node:
        match factor:
            case tree.Arithmetic("*"):
                return tree.map_children(factor, centre_factor)
            case tree.Polynomial(operand):
                return replace(factor, operand=centre_base(operand))
            case tree.Arithmetic("^", base) if split_power(factor)[1] > 1:
                return replace(factor, left=centre_base(base))
        return centre_base(factor)

    return term if not centres or term in centres else centre_factor(term)
