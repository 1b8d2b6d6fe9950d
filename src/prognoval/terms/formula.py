"""Expands an R model formula into a list of terms.

Operators have R's meanings. A spelling whose R meaning is probably not the intended one, such as
`age^2` or `weight/height`, is rejected with both alternatives. Arithmetic on one column and a
constant, which R rejects, is one term. So is a comparison, which extends to the nearest `+`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.terms import limits, tree
from prognoval.terms.formatting import format_term
from prognoval.terms.formula_variables import (
    FormulaVariable,
    FractionalSpec,
    ReferenceLevel,
    parse_special,
    parse_variable,
)
from prognoval.terms.interactions import TermIndex, get_term_key, multiply_factors, split_factors
from prognoval.terms.parse import parse_terms
from prognoval.terms.spans import TokenSpan
from prognoval.terms.tree import Node

type DotExpander = Callable[[Sequence[str]], Sequence[str]]
"""From the names that a formula mentions, to the columns that `.` stands for."""
type _Term = frozenset[int]
"""The indices of a term's variables, which are numbered in order of first appearance."""
type _Terms = dict[_Term, None]
"""An ordered set."""

_CONDITION_SIGNS = frozenset(["==", "!=", "<", "<=", ">", ">=", "and", "or", "not"])
_MAX_TERM_PAIRS = 20 * limits.MAX_TERMS


@dataclass(frozen=True)
class Formula:
    """The expanded terms of a formula, and the inputs that it declares as factors."""

    terms: tuple[Node, ...] = ()
    """Main effects first, then interactions by their order, each as a product."""
    categories: Mapping[str, ReferenceLevel] = frozendict()
    """The inputs declared as factors, with their reference levels."""
    implicit_names: frozenset[str] = frozenset()
    """The inputs that only `.` names."""
    strata: tuple[Node, ...] = ()
    """The inputs and conditions whose combinations each have a baseline hazard."""
    offsets: tuple[Node, ...] = ()
    fractional: Mapping[Node, FractionalSpec] = frozendict()
    """The `terms` that are fractional polynomials."""


def parse_formula(
    texts: Iterable[str],
    *,
    response: Sequence[str] = (),
    expand_dot: DotExpander | None = None,
    existing_terms: Sequence[Node] = (),
    allows_specials: bool = False,
) -> Formula:
    """Expand `texts` as the parts of one formula, joined by `+`.

    Args:
        texts: Right-hand sides, each with an optional `~` or `response ~`.
        response: The outcome's column names, which any left-hand side must repeat.
        expand_dot: Lists the columns of `.`. Without it, `.` is rejected.
        existing_terms: Terms that are in the model already, and can be an interaction's margins.
        allows_specials: Whether to accept `strata()`, `offset()` and `fp()`.

    Raises:
        InputError: If the formula is malformed, ambiguous or unsupported.
    """
    spans = [_strip_response(TokenSpan.from_text(text), response) for text in texts]
    expander = _FormulaExpander(
        expand_dot, spans, parse_special if allows_specials else parse_variable
    )
    terms: _Terms = {}
    for span in spans:
        expander.add_summands(span, terms)
    return expander.build_formula(terms, existing_terms)


def convert_to_formula(text: str) -> str:
    """Return a formula with the meaning that `text` has as arithmetic terms joined by `+`.

    Text that is not such a list is returned unchanged, since it can only be a formula.
    """
    try:
        terms = parse_terms(text)
    except InputError:
        return text
    summands = [summand.text for _, summand in TokenSpan.from_text(text).split("+")]
    is_arithmetic = [isinstance(term, tree.Arithmetic | tree.Negative) for term in terms]
    if not any(is_arithmetic):
        return text
    pairs = zip(summands, is_arithmetic, strict=True)
    return " + ".join(f"I({summand})" if needs_call else summand for summand, needs_call in pairs)


def _strip_response(span: TokenSpan, response: Sequence[str]) -> TokenSpan:
    *left_sides, (_, right_side) = span.split("~")
    if len(left_sides) > 1:
        raise span.build_error("there is more than one ~.")
    for _, left_side in left_sides:
        operands = [left_side] if left_side else []
        if left_side.function_name in ("Surv", "Hist"):
            operands = [operand for _, operand in left_side.trim(2, 1).split(",")]
        names = [operand.text.strip("`").casefold() for operand in operands]
        if names and names != [name.casefold() for name in response]:
            raise left_side.build_error(
                "the outcome is set by --outcome, or by --time and --event, and this differs from "
                "it. Remove the text before ~."
            )
    return right_side


def _is_constant(span: TokenSpan) -> bool:
    return (
        bool(span)
        and not any(token.kind == "name" for token in span.tokens)
        and not span.has_sign(".")
    )


def _is_condition(span: TokenSpan) -> bool:
    """`a %in% b` is an interaction, and `a %in% c(1, 2)` is a condition."""
    if any(sign in _CONDITION_SIGNS for _, sign in span.iter_signs()):
        return True
    operands = [operand for _, operand in span.split(["in"])[1:]]
    return any(operand.function_name == "c" or _is_constant(operand) for operand in operands)


def _has_constant_operand(span: TokenSpan) -> bool:
    """Return whether the outermost operator of `span` has a number that R rejects there."""
    for signs, allowed in ((("+", "-"), ("0", "1")), (("*", "/"), ())):
        if len(operands := span.split(signs)) > 1:
            return any(_is_constant(part) and part.text not in allowed for _, part in operands)
    base, *exponents = (operand for _, operand in span.split(["**"]))
    if not exponents:
        return False
    return _is_arithmetic(base) or not (len(exponents) == 1 and exponents[0].text.isdecimal())


def _is_arithmetic(span: TokenSpan) -> bool:
    """Return whether `span` is arithmetic on one column, such as `(age - 60) / 10`."""
    while span.is_bracketed:
        span = span.trim(1, 1)
    if not _has_constant_operand(span) or span.has_sign(":", "."):
        return False
    variable = parse_variable(span)
    return len(tree.list_input_names(variable.node)) == 1


@dataclass
class _FormulaExpander:
    expand_dot: DotExpander | None
    spans: list[TokenSpan]
    parse_operand: Callable[[TokenSpan], FormulaVariable]
    variables: list[FormulaVariable] = field(default_factory=list)
    indices: dict[FormulaVariable, int] = field(default_factory=dict)
    dot_names: Sequence[str] | None = None

    @property
    def explicit_names(self) -> list[str]:
        return [token.value for span in self.spans for token in span.tokens if token.kind == "name"]

    def add_summands(self, span: TokenSpan, terms: _Terms) -> _Terms:
        """Apply the `+` and `-` of `span` to `terms` in place, and return them."""
        for _, summand in span.split("+"):
            if summand.is_name or _is_condition(summand) or _is_arithmetic(summand):
                terms |= self._expand_variable(summand)
                continue
            for sign, operand in summand.split("-"):
                if not sign and operand and operand.first.value == "-":
                    sign, operand = "-", operand.trim(1, 0)
                if operand.text in ("0", "1"):
                    _check_intercept(sign, operand, summand)
                elif sign:
                    self._remove_terms(operand, terms, summand)
                else:
                    terms |= self._expand_product(operand)
                    _check_term_count(len(terms))
        _check_term_count(len(terms))
        return terms

    def _remove_terms(self, span: TokenSpan, terms: _Terms, context: TokenSpan) -> None:
        removed = self._expand_product(span)
        if terms.keys().isdisjoint(removed):
            raise context.build_error(
                f"- removes a term, and {quote_text(span.text)} is not among the terms before it. "
                f"For arithmetic, write I({context.text})."
            )
        for term in removed:
            terms.pop(term, None)

    def _expand_product(self, span: TokenSpan) -> _Terms:
        operands = span.split(("*", "/"))
        if len(operands) == 1:
            return self._expand_interaction(span)
        if _is_arithmetic(span):
            return self._expand_variable(span)
        if any(_is_constant(operand) for _, operand in operands):
            raise span.build_error(f"put arithmetic inside I(), as in I({span.text}).")
        if any(sign == "/" for sign, _ in operands):
            outer, inner = operands[0][1].text, operands[1][1].text
            raise span.build_error(
                f"/ is nesting in R, and not division. For a ratio, write I({span.text}). For "
                f"nesting, write {outer} + {outer}:{inner}."
            )
        return reduce(_cross_terms, (self._expand_interaction(operand) for _, operand in operands))

    def _expand_interaction(self, span: TokenSpan) -> _Terms:
        if len(operands := span.split(["in"])) > 1:
            # In R, a %in% (b + c) is a:b:c.
            inner, *outer = (self._expand_interaction(operand) for _, operand in operands)
            outer_term = frozenset(index for terms in outer for term in terms for index in term)
            return _build_interactions(inner, {outer_term: None})
        return reduce(
            _build_interactions, (self._expand_power(operand) for _, operand in span.split(":"))
        )

    def _expand_power(self, span: TokenSpan) -> _Terms:
        base, *exponents = (operand for _, operand in span.split(["**"]))
        if not exponents:
            return self._expand_operand(span)
        if _is_arithmetic(span):
            return self._expand_variable(span)
        terms = self._expand_operand(base)
        if len(terms) < 2 or _has_constant_operand(span) or not exponents[0].text.strip("0"):
            raise span.build_error(
                "^ crosses terms in R, as in (a + b + c)^2, and is not a power. For a power, "
                f"write I({span.text})."
            )
        crossed = terms
        for _ in range(int(min(float(exponents[0].text), len(terms))) - 1):
            crossed = _build_interactions(terms, crossed)
        return crossed

    def _expand_operand(self, span: TokenSpan) -> _Terms:
        if not span:
            raise span.build_error("a term is empty or missing.")
        if span.text == ".":
            return self._expand_dot(span)
        if not span.is_bracketed:
            return self._expand_variable(span)
        inner = span.trim(1, 1)
        (_, effects), *groups = inner.split(["or"])
        if groups and effects.text == "1":
            raise span.build_error(
                "for random intercepts, remove this term and pass --empirical-bayes "
                f"{groups[0][1].text}."
            )
        if _is_condition(inner) or _is_arithmetic(inner):
            return self._expand_variable(inner)
        return self.add_summands(inner, {})

    def _expand_dot(self, span: TokenSpan) -> _Terms:
        if self.expand_dot is None:
            raise span.build_error("only develop's --predictors takes a dot. List the terms.")
        if self.dot_names is None:
            self.dot_names = self.expand_dot(self.explicit_names)
        return {self._register(FormulaVariable(tree.Input(name))): None for name in self.dot_names}

    def _expand_variable(self, span: TokenSpan) -> _Terms:
        variable = self.parse_operand(span)
        if functions := tree.list_functions(variable.node) & {"coalesce", "is_missing"}:
            raise span.build_error(
                f"{min(functions)} is only for a model file's optional inputs. Compute this as a "
                "column first, or pass --missing impute."
            )
        if not all(map(tree.list_input_names, (variable.node, *variable.strata))):
            raise span.build_error(
                "this term uses no column. Put a name that is a number in backticks, and "
                "arithmetic inside I()."
            )
        return {self._register(variable): None}

    def _register(self, variable: FormulaVariable) -> _Term:
        index = self.indices.setdefault(variable, len(self.indices))
        if index == len(self.variables):
            self.variables.append(variable)
        return frozenset([index])

    def build_formula(self, terms: _Terms, existing_terms: Sequence[Node]) -> Formula:
        products = [[self.variables[i] for i in sorted(term)] for term in sorted(terms, key=len)]
        variables = [variable for product in products for variable in product]
        strata = tuple(dict.fromkeys(node for variable in variables for node in variable.strata))
        products = _remove_specials(products)
        nodes = [multiply_factors(variable.node for variable in product) for product in products]
        _check_interactions(products, [*existing_terms, *strata, *nodes])
        unique = {get_term_key(node): node for node in nodes}
        return Formula(
            tuple(unique.values()),
            frozendict.fromkeys(node.name for node in strata if isinstance(node, tree.Input))
            | _collect_categories([variable for product in products for variable in product]),
            frozenset(self.dot_names or ()).difference(self.explicit_names),
            strata,
            tuple(variable.node for variable in variables if variable.is_offset),
            _collect_fractional(variables),
        )


def _remove_specials(products: list[list[FormulaVariable]]) -> list[list[FormulaVariable]]:
    """Return the products that have coefficients. In an interaction, a stratum is a factor."""
    for variable in (variable for product in products if product[1:] for variable in product):
        label = quote_text(format_term(variable.node))
        if variable.is_offset or variable.fractional:
            name = "offset" if variable.is_offset else "fp"
            raise InputError(
                f"{name}() of {label} cannot be part of an interaction. Write it as a term of its "
                "own, and use the column itself, or rcs(), in the interaction."
            )
        if variable.strata[1:]:
            raise InputError(
                f"strata() of {label} and other columns cannot be part of an interaction. Write "
                "strata() for each column."
            )
    return [
        [replace(variable, strata=()) if variable.strata else variable for variable in product]
        for product in products
        if product[1:] or not (product[0].strata or product[0].is_offset)
    ]


def _collect_fractional(variables: list[FormulaVariable]) -> frozendict[Node, FractionalSpec]:
    specs: dict[Node, FractionalSpec] = {}
    for variable in variables:
        if (spec := variable.fractional) and specs.setdefault(variable.node, spec) != spec:
            label = quote_text(format_term(variable.node))
            raise InputError(f"The formula has two different fp() of {label}. Keep one.")
    return frozendict(specs)


def _check_intercept(sign: str, operand: TokenSpan, context: TokenSpan) -> None:
    if (operand.text == "0") != (sign == "-"):
        raise context.build_error(
            "this removes the intercept, which a risk model needs. Leave it out or, for "
            "arithmetic, write it inside I(), as in I(grade - 1)."
        )


def _check_term_count(count: int, max_count: int = limits.MAX_TERMS) -> None:
    if count > max_count:
        raise InputError(f"There are more than {limits.MAX_TERMS:,} terms, which is the limit.")


def _build_interactions(left: _Terms, right: _Terms) -> _Terms:
    _check_term_count(len(left) * len(right), _MAX_TERM_PAIRS)
    terms = {first | second: None for first in left for second in right}
    _check_term_count(len(terms))
    return terms


def _cross_terms(left: _Terms, right: _Terms) -> _Terms:
    return left | right | _build_interactions(left, right)


def _check_interactions(products: list[list[FormulaVariable]], all_terms: Sequence[Node]) -> None:
    interactions = [product for product in products if len(product) > 1]
    index = TermIndex(all_terms if interactions else ())
    for product in interactions:
        term = multiply_factors(variable.node for variable in product)
        label = ":".join(format_term(variable.node) for variable in product)
        if len(product) > limits.MAX_ORDER or tree.count_columns(term) > limits.MAX_COLUMNS:
            raise InputError(
                f"The interaction {quote_text(label)} has more than {limits.MAX_ORDER} variables "
                f"or {limits.MAX_COLUMNS} columns, which are the limits."
            )
        for variable in product:
            margin = [other.node for other in product if other != variable]
            if variable.needs_margin and not index.spans(multiply_factors(margin)):
                raise InputError(
                    f"The interaction {quote_text(label)} needs the term "
                    f"{quote_text(':'.join(map(format_term, margin)))} too. Add that or, for the "
                    f"product alone, write I({format_term(term)})."
                )


def _collect_categories(variables: list[FormulaVariable]) -> frozendict[str, ReferenceLevel]:
    factors = {variable.node: variable for variable in variables if variable.is_factor}
    for variable in variables if factors else ():
        for node in split_factors(variable.node):
            if factors.get(node, variable) != variable:
                name = format_term(node)
                raise InputError(
                    f"The formula codes {quote_text(name)} in two ways. Write the same "
                    f"factor({name}) in every term that uses it, and remove any other with "
                    f"- {name}."
                )
    return frozendict(
        (tree.list_input_names(node)[0], variable.reference) for node, variable in factors.items()
    )
