"""Terms as products of factors: their identity, their margins, and how categories are coded."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import product

from prognoval.terms import tree
from prognoval.terms.tree import Node

type TermKey = frozenset[tuple[Node, int]]
"""A term's factors with their multiplicities, so that `a * b` equals `b * a`."""


def split_factors(node: Node) -> tuple[Node, ...]:
    """Return the operands of a product, or else `node` alone."""
    if isinstance(node, tree.Arithmetic) and node.operator == "*":
        return *split_factors(node.left), *split_factors(node.right)
    return (node,)


def multiply_factors(factors: Iterable[Node]) -> Node:
    """Return the product of one or more `factors`."""
    return reduce(lambda left, right: tree.Arithmetic("*", left, right), factors)


def get_term_key(term: Node) -> TermKey:
    """Return a key that is equal for terms that differ only in the order of their factors."""
    return frozenset(Counter(split_factors(term)).items())


def iter_spanned_terms(term: Node) -> Iterator[Node]:
    """Yield `term`, then each term that replaces some of its splines by their linear columns."""
    choices = (
        (factor, factor.operand) if isinstance(factor, tree.Spline | tree.Polynomial) else (factor,)
        for factor in split_factors(term)
    )
    return map(multiply_factors, product(*choices))


def collapse_indicators(term: Node, is_category: Callable[[Node], bool]) -> Node:
    """Return a model file's `term` with each indicator of a level replaced by its category."""

    def collapse(factor: Node) -> Node:
        match factor:
            case tree.InLevels(name):
                return tree.Input(name)
            case tree.InNumbers(operand) | tree.Comparison((operand, tree.Number()), ("==",)):
                return operand if is_category(operand) else factor
        return factor

    return multiply_factors(map(collapse, split_factors(term)))


class TermIndex:
    """Answers whether a term's columns are among those of some terms."""

    def __init__(self, terms: Iterable[Node]) -> None:
        self._keys = {get_term_key(part) for term in terms for part in iter_spanned_terms(term)}

    def spans(self, term: Node) -> bool:
        return get_term_key(term) in self._keys


def find_fully_coded(
    terms: Sequence[Node], is_category: Callable[[Node], bool], existing_terms: Sequence[Node] = ()
) -> dict[Node, frozenset[Node]]:
    """Return, for each interaction, the categories that get a column for every level.

    This is R's rule: a category omits its reference level only if the rest of the interaction is
    a term of the model, or is contained in an earlier term. So `g + g:x` has a slope per level.
    """
    fully_coded: dict[Node, frozenset[Node]] = {}
    index: TermIndex | None = None
    for term_index, term in enumerate(terms):
        factors = split_factors(term)
        for category in filter(is_category, factors):
            if not (margin := [factor for factor in factors if factor != category]):
                continue
            index = index or TermIndex([*existing_terms, *terms])
            if not index.spans(multiply_factors(margin)) and not any(
                set(margin).issubset(split_factors(earlier)) for earlier in terms[:term_index]
            ):
                fully_coded[term] = fully_coded.get(term, frozenset()) | {category}
    return fully_coded


def is_saturated(term: Node, fully_coded: frozenset[Node]) -> bool:
    """Return whether `term` has a column for every cell, so that the intercept aliases its last."""
    return fully_coded.issuperset(split_factors(term))
