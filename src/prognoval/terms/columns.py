"""Expands a term into one expression for each of its columns, with no spline left implicit."""

from collections.abc import Sequence

from prognoval.terms import tree
from prognoval.terms.interactions import multiply_factors, split_factors
from prognoval.terms.tree import Node


def expand_columns(term: Node) -> tuple[Node, ...]:
    """Return an expression for each column of `term`, whose knots have been placed."""
    match term:
        case tree.Spline("lsp", operand, tuple(knots)):
            return operand, *(_build_excess(operand, knot) for knot in knots)
        case tree.Spline("rcs", operand, tuple(knots)):
            return operand, *(_build_cubic_column(operand, knot, knots) for knot in knots[:-2])
        case tree.Polynomial():
            return term.powers
        case tree.Arithmetic("*", left, right):
            lefts, rights = expand_columns(left), expand_columns(right)
            return tuple(tree.Arithmetic("*", a, b) for b in rights for a in lefts)
    return (term,)


def _build_excess(operand: Node, knot: float) -> Node:
    difference = tree.Arithmetic("+" if knot < 0 else "-", operand, tree.Number(abs(knot)))
    return tree.Call("max", (difference, tree.Number(0.0)))


def _build_cubic_column(operand: Node, knot: float, knots: Sequence[float]) -> Node:
    """Return the column of `core.splines.compute_spline_basis` that starts at `knot`."""

    def build_cube(location: float) -> Node:
        return tree.Arithmetic("^", _build_excess(operand, location), tree.Number(3.0))

    def build_correction(location: float, distance: float) -> Node:
        weight = tree.Number(distance / (knots[-1] - knots[-2]))
        return tree.Arithmetic("*", weight, build_cube(location))

    total = tree.Arithmetic("-", build_cube(knot), build_correction(knots[-2], knots[-1] - knot))
    total = tree.Arithmetic("+", total, build_correction(knots[-1], knots[-2] - knot))
    return tree.Arithmetic("/", total, tree.Number((knots[-1] - knots[0]) ** 2))


def _is_affine(node: Node) -> bool:
    """Return whether `node` is one input, shifted and scaled by constants."""
    match node:
        case tree.Negative(operand) | tree.Arithmetic("+" | "-" | "/", operand, tree.Number()):
            return _is_affine(operand)
    return isinstance(node, tree.Input)


def find_nonlinear_columns(terms: Sequence[Node], name: str) -> list[bool]:
    """Return whether each column of `terms` is non-linear in the input `name`, as rms counts it.

    The linear form is the input itself, or else the operand of its spline, such as `log(name)`.
    Without either, no column is non-linear, since no nested model is linear.
    """

    def select_factors(node: Node) -> list[Node]:
        return [f for f in split_factors(node) if tree.list_input_names(f) == (name,)]

    column_factors = [select_factors(c) for term in terms for c in expand_columns(term)]
    linear = {factors[0] for factors in column_factors if len(factors) == 1}
    linear = set(filter(_is_affine, linear)) or {
        f.operand for term in terms for f in select_factors(term) if isinstance(f, tree.Spline)
    }
    return [
        bool(linear) and (len(factors) > 1 or not linear.issuperset(factors))
        for factors in column_factors
    ]


def find_basis_columns(terms: Sequence[Node]) -> list[bool]:
    """Return whether each column of `terms` has a factor that is one of several bases of a curve.

    Such a column cannot change while the others are fixed, so its coefficient is not a log ratio.
    """

    def list_curve_parts(column: Node) -> dict[tuple[str, ...], Node]:
        factors: dict[tuple[str, ...], list[Node]] = {}
        for factor in split_factors(column):
            if (names := tree.list_input_names(factor)) and not tree.is_condition(factor):
                factors.setdefault(names, []).append(factor)
        return {names: multiply_factors(parts) for names, parts in factors.items()}

    columns = [list_curve_parts(column) for term in terms for column in expand_columns(term)]
    bases: dict[tuple[str, ...], set[Node | None]] = {}
    for names, part in (item for column in columns for item in column.items()):
        bases.setdefault(names, set()).add(None if _is_affine(part) else part)
    return [any(len(bases[names]) > 1 for names in column) for column in columns]
