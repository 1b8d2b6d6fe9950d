"""Parses text into a term tree. Any syntax that is not handled here is rejected."""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal, cast, get_args

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_list, quote_text
from prognoval.core.splines import KNOT_CENTILES
from prognoval.terms import limits, tree
from prognoval.terms.dates import parse_date
from prognoval.terms.syntax import (
    TOO_DEEP_MESSAGE,
    SyntaxTree,
    compute_bracket_depths,
    parse_syntax,
)
from prognoval.terms.tokens import tokenize
from prognoval.terms.tree import Node

_OPERATORS: dict[type, tree.Operator] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "^",
}
_RELATIONS: dict[type, tree.Relation] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_FUNCTIONS = (*get_args(tree.Function.__value__), "rcs", "lsp")
_COLUMN_FUNCTIONS = (*_FUNCTIONS, *get_args(tree.ColumnFunction.__value__))
_ALIASES = {
    "ln": "log",
    "pmin": "min",
    "pmax": "max",
    "ifelse": "if_else",
    "is.na": "is_missing",
    "year": "floor",
}
_MAX_DIGITS = 12
_VARIADIC = ("min", "max", "coalesce")
_TEXT_USAGE_MESSAGE = "text can only be compared with an input, by ==, != or in, as in sex == 'F'."


@lru_cache(maxsize=1024)
def parse_term(text: str) -> Node:
    """Parse one term of a model. Raises InputError if `text` is not a valid term."""
    syntax = parse_syntax(text)
    return _TreeBuilder(syntax).build_term(syntax.root)


def parse_term_with_variables(text: str, variables: Mapping[str, Node]) -> Node:
    """Parse one term, in which each name in `variables` stands for its tree, which is shared."""
    syntax = parse_syntax(text)
    return _TreeBuilder(syntax, variables=variables).build_term(syntax.root)


def parse_condition(text: str) -> Node:
    """Parse a term that is true or false for each patient. Raises InputError for any other."""
    syntax = parse_syntax(text)
    return _TreeBuilder(syntax, _COLUMN_FUNCTIONS).build_condition(syntax.root)


@lru_cache(maxsize=1024)
def parse_column_term(text: str) -> Node:
    """Parse a term with one value for each row, which is used in place of a column."""
    syntax = parse_syntax(text)
    return _TreeBuilder(syntax, _COLUMN_FUNCTIONS).build_single_column(syntax.root)


def parse_terms(text: str) -> tuple[Node, ...]:
    """Parse a list of terms, which is split at each + outside all brackets."""
    if len(text) > limits.MAX_LIST_CHARACTERS:
        raise InputError(f"The terms are longer than {limits.MAX_LIST_CHARACTERS:,} characters.")
    tokens = list(tokenize(text))
    plus_offsets = [
        token.start
        for token, depth in zip(tokens, compute_bracket_depths(tokens), strict=True)
        if (token.kind, token.value, depth) == ("sign", "+", 0)
    ]
    if len(plus_offsets) >= limits.MAX_TERMS:
        raise InputError(f"There are more than {limits.MAX_TERMS:,} terms, which is the limit.")
    return tuple(
        parse_term(text[a + 1 : b].strip()) for a, b in pairwise([-1, *plus_offsets, len(text)])
    )


def _build_inverse_logit(operand: Node) -> Node:
    negated = tree.Arithmetic("-", tree.Number(0.0), operand)
    denominator = tree.Arithmetic("+", tree.Number(1.0), tree.Call("exp", (negated,)))
    return tree.Arithmetic("/", tree.Number(1.0), denominator)


@dataclass(frozen=True)
class _TreeBuilder:
    syntax: SyntaxTree
    functions: tuple[str, ...] = _FUNCTIONS
    depth: int = 0
    variables: Mapping[str, Node] = frozendict()

    def build_term(self, node: ast.expr) -> Node:
        if self.depth >= limits.MAX_DEPTH:
            raise self.syntax.build_error(node, TOO_DEEP_MESSAGE)
        term = replace(self, depth=self.depth + 1)._build_node(node)
        if tree.count_columns(term) > limits.MAX_COLUMNS:
            raise self.syntax.build_error(node, f"it has more than {limits.MAX_COLUMNS} columns.")
        return term

    def build_single_column(self, node: ast.expr) -> Node:
        if tree.count_columns(term := self.build_term(node)) > 1:
            raise self.syntax.build_error(
                node, "a spline has several columns, so it can only stand alone or be multiplied."
            )
        return term

    def build_condition(self, node: ast.expr) -> Node:
        if not tree.is_condition(term := self.build_term(node)):
            raise self.syntax.build_error(node, "a comparison is needed, such as diabetes == 1.")
        return term

    def _build_node(self, node: ast.expr) -> Node:
        match node:
            case ast.Name():
                return self._build_atom(node)
            case ast.UnaryOp(ast.USub(), operand):
                if isinstance(inner := self.build_single_column(operand), tree.Number):
                    return tree.Number(0.0 - inner.value)
                return tree.Negative(inner)
            case ast.UnaryOp(ast.Not(), operand):
                return tree.Not(self.build_condition(operand))
            case ast.BinOp(left, ast.Mult(), right):
                return tree.Arithmetic("*", self.build_term(left), self.build_term(right))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                operator = _OPERATORS[type(sign)]
                return tree.Arithmetic(
                    operator, self.build_single_column(left), self.build_single_column(right)
                )
            case ast.BoolOp(boolean_operator, operands):
                conditions = tuple(map(self.build_condition, operands))
                return tree.Logic(
                    "and" if isinstance(boolean_operator, ast.And) else "or", conditions
                )
            case ast.Compare():
                return self._build_comparison(node)
            case ast.Call(ast.Name()) if self.syntax.get_token(node.func).kind == "name":
                return self._build_call(node)
            case ast.Call():
                raise self.syntax.build_error(
                    node, "a * is missing before the bracket that follows."
                )
            case ast.Tuple():
                raise self.syntax.build_error(node, "a comma is out of place. Use decimal points.")
        raise self.syntax.build_error(node, "this is not part of the term language.")

    def _build_atom(self, node: ast.Name) -> Node:
        token = self.syntax.get_token(node)
        if token.kind in ("text", "date"):
            if date := parse_date(token.value):
                return date
            is_date = token.kind == "date" or token.value[:1].isdigit()
            problem = "write a date that exists, year first, such as 2014-03-01."
            raise self.syntax.build_error(node, problem if is_date else _TEXT_USAGE_MESSAGE)
        if token.kind == "name":
            return self.variables.get(token.value) or tree.Input(token.value)
        if not math.isfinite(value := float(token.value)):
            raise self.syntax.build_error(node, "the number is too large.")
        return tree.Number(value, is_boolean=token.kind == "boolean")

    def _is_text(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self.syntax.get_token(node).kind == "text"

    def _build_comparison(self, node: ast.Compare) -> Node:
        match node.ops, node.comparators:
            case [ast.In() | ast.NotIn()], [choices]:
                membership = self._build_membership(
                    node.left, self._get_list_items(choices) or [choices]
                )
            case [ast.Eq() | ast.NotEq()], [right] if self._is_text(right):
                membership = self._build_membership(node.left, [right])
            case [ast.Eq() | ast.NotEq()], [right] if self._is_text(node.left):
                membership = self._build_membership(right, [node.left])
            case relations, others if all(type(relation) in _RELATIONS for relation in relations):
                operands = tuple(map(self.build_single_column, (node.left, *others)))
                return tree.Comparison(operands, tuple(_RELATIONS[type(r)] for r in relations))
            case _:
                raise self.syntax.build_error(
                    node, "in cannot be chained. Join the parts with and."
                )
        return (
            tree.Not(membership) if isinstance(node.ops[0], ast.NotIn | ast.NotEq) else membership
        )

    def _get_list_items(self, node: ast.expr) -> list[ast.expr] | None:
        """Return the items of `(1, 2)`, `[1, 2]` or R's `c(1, 2)`, or None for another node."""
        match node:
            case ast.Tuple(items) | ast.List(items):
                pass
            case ast.Call(ast.Name(), items, []) if self.syntax.get_token(node.func).value == "c":
                pass
            case _:
                return None
        if not items:
            raise self.syntax.build_error(node, "the list is empty.")
        return items

    def _build_membership(self, subject: ast.expr, items: list[ast.expr]) -> Node:
        operand = self.build_single_column(subject)
        tokens = [self.syntax.get_token(item) for item in items if isinstance(item, ast.Name)]
        if sum(token.kind in ("text", "date") for token in tokens) < len(items):
            return tree.InNumbers(operand, tuple(map(self._parse_number, items)))
        if not isinstance(operand, tree.Input):
            raise self.syntax.build_error(subject, _TEXT_USAGE_MESSAGE)
        return tree.InLevels(
            operand.name, tuple(self.syntax.get_token(item).value for item in items)
        )

    def _parse_number(self, node: ast.expr) -> float:
        term = None if self._is_text(node) else self.build_single_column(node)
        if not isinstance(term, tree.Number):
            raise self.syntax.build_error(
                node, "a plain number is needed. After in, list only numbers, or only quoted text."
            )
        return term.value

    def _build_call(self, node: ast.Call) -> Node:
        raw_name = self.syntax.get_token(node.func).value
        name = _ALIASES.get(raw_name, raw_name)
        if name in ("as.Date", "plogis") and len(node.args) == 1 and not node.keywords:
            operand = self.build_single_column(node.args[0])
            return operand if name == "as.Date" else _build_inverse_logit(operand)
        if name not in self.functions:
            hint = (
                format_suggestion(name, self.functions)
                or f" The functions are {format_list(self.functions)}."
            )
            raise self.syntax.build_error(
                node, f"there is no function {quote_text(raw_name)}.{hint}"
            )
        if name == "if_else":
            return self._build_if_else(node)
        if name == "round" and len(node.args) == 2 and not node.keywords:
            return self._build_decimal_rounding(node)
        if name.endswith("_between"):
            if node.keywords or len(node.args) != 2:
                raise self.syntax.build_error(node, f"{name} takes a start date and an end date.")
            return tree.Call(
                cast("tree.ColumnFunction", name), tuple(map(self.build_single_column, node.args))
            )
        if name in ("rcs", "lsp"):
            return self._build_spline(node, "rcs" if name == "rcs" else "lsp")
        is_variadic = name in _VARIADIC
        if node.keywords or not (len(node.args) > 1 if is_variadic else len(node.args) == 1):
            arity = "two or more values" if is_variadic else "one value"
            raise self.syntax.build_error(node, f"{raw_name} takes {arity}.")
        arguments = tuple(map(self.build_single_column, node.args))
        pairs = zip(node.args, arguments, strict=True)
        if sum(isinstance(a, tree.Number) and not self._is_variable(n) for n, a in pairs) > 1:
            raise self.syntax.build_error(
                node, f"{name} has two plain numbers. Use decimal points."
            )
        return tree.Call(cast("tree.Function", name), arguments)

    def _is_variable(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and self.syntax.get_token(node).value in self.variables

    def _build_decimal_rounding(self, node: ast.Call) -> Node:
        digits = self.build_single_column(node.args[1])
        if not isinstance(digits, tree.Number) or digits.value not in range(_MAX_DIGITS + 1):
            raise self.syntax.build_error(
                node, f"round takes a value, and then from 0 to {_MAX_DIGITS} decimal places."
            )
        factor = tree.Number(10.0**digits.value)
        scaled = tree.Arithmetic("*", self.build_single_column(node.args[0]), factor)
        return tree.Arithmetic("/", tree.Call("round", (scaled,)), factor)

    def _build_if_else(self, node: ast.Call) -> Node:
        if node.keywords or len(node.args) != 3:
            raise self.syntax.build_error(node, "if_else takes a condition and two values.")
        return tree.Call(
            "if_else",
            (self.build_condition(node.args[0]), *map(self.build_single_column, node.args[1:])),
        )

    def _build_spline(self, node: ast.Call, kind: Literal["rcs", "lsp"]) -> Node:
        keywords = [self.syntax.get_token(keyword).value for keyword in node.keywords]
        if len(node.args) != 1 or keywords != ["knots"]:
            raise self.syntax.build_error(
                node, f"write a spline as {kind}(age, knots=[40, 55, 70])."
            )
        knots = self._parse_knots(node.keywords[0].value, kind)
        return tree.Spline(kind, self.build_single_column(node.args[0]), knots)

    def _parse_knots(self, node: ast.expr, kind: str) -> tuple[float, ...] | int:
        min_count = min(KNOT_CENTILES) if kind == "rcs" else 1
        if not isinstance(node, ast.List | ast.Tuple):
            max_count = max(KNOT_CENTILES)
            if (count := self._parse_number(node)) not in range(min_count, max_count + 1):
                raise self.syntax.build_error(
                    node,
                    f"give the knots in [brackets], or a count from {min_count} to {max_count}.",
                )
            return int(count)
        knots = tuple(map(self._parse_number, node.elts))
        if not min_count <= len(knots) <= limits.MAX_KNOTS:
            raise self.syntax.build_error(
                node, f"{kind} takes {min_count} to {limits.MAX_KNOTS} knots."
            )
        if any(low >= high for low, high in pairwise(knots)):
            raise self.syntax.build_error(node, "each knot must be above the one before.")
        return knots
