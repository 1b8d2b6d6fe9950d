"""Formats a term tree as text that parses back to the same tree."""

from collections.abc import Iterable

from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.terms import tree
from prognoval.terms.tokens import NAME_PATTERN, RESERVED_WORDS
from prognoval.terms.tree import Node

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(9)


def format_term(node: Node) -> str:
    """Return the text of `node`."""
    return _format_node(node)[0]


def format_column_names(node: Node) -> tuple[str, ...]:
    """Return a label for each column of `node`. A spline's later columns are marked by primes."""
    return tuple(_format_column_names(node, _OR))


def _format_column_names(node: Node, min_precedence: int) -> list[str]:
    match node:
        case tree.Spline():
            return [
                _format_operand(node.operand, _ATOM) + "'" * n
                for n in range(tree.count_columns(node))
            ]
        case tree.Polynomial():
            return [_format_operand(power, min_precedence) for power in node.powers]
        case tree.Arithmetic("*", left, right) if tree.count_columns(node) > 1:
            left_names = _format_column_names(left, _PRODUCT)
            return [f"{a} * {b}" for b in _format_column_names(right, _PRODUCT) for a in left_names]
    return [_format_operand(node, min_precedence)]


def _format_operand(node: Node, min_precedence: int) -> str:
    """Return the text of `node`, in brackets if its precedence is below `min_precedence`."""
    text, precedence = _format_node(node)
    return text if precedence >= min_precedence else f"({text})"


def _format_node(node: Node) -> tuple[str, int]:
    """Return the text of `node` and the precedence of its outermost operator."""
    match node:
        case tree.Number(_, str(date)):
            return (f"'{date}'" if date.isdigit() or "/" in date else date), _ATOM
        case tree.Number(value):
            return format_exact(value), _SIGN if value < 0 else _ATOM
        case tree.Input(name):
            return _format_name(name), _ATOM
        case tree.Negative(operand):
            return f"-{_format_operand(operand, _SIGN)}", _SIGN
        case tree.Arithmetic("^", left, right):
            return f"{_format_operand(left, _ATOM)}^{_format_operand(right, _SIGN)}", _POWER
        case tree.Arithmetic(operator, left, right):
            precedence = _SUM if operator in "+-" else _PRODUCT
            return (
                f"{_format_operand(left, precedence)} {operator} "
                f"{_format_operand(right, precedence + 1)}",
                precedence,
            )
        case tree.Call(function, arguments):
            return f"{function}({', '.join(map(format_term, arguments))})", _ATOM
        case tree.Comparison(operands, relations):
            first, *rest = (_format_operand(operand, _SUM) for operand in operands)
            tail = "".join(f" {r} {text}" for r, text in zip(relations, rest, strict=True))
            return first + tail, _COMPARISON
        case tree.InLevels() | tree.InNumbers():
            return _format_membership(node, "==", "in"), _COMPARISON
        case tree.Not(tree.InLevels() | tree.InNumbers() as inner):
            return _format_membership(inner, "!=", "not in"), _COMPARISON
        case tree.Not(operand):
            return f"not {_format_operand(operand, _NOT)}", _NOT
        case tree.Logic(connective, operands):
            precedence = _AND if connective == "and" else _OR
            return f" {connective} ".join(
                _format_operand(part, precedence + 1) for part in operands
            ), precedence
        case tree.Polynomial(operand, degree):
            return f"pol({format_term(operand)}, {degree})", _ATOM
        case tree.Spline(kind, operand, knots):
            knots_text = knots if isinstance(knots, int) else f"[{_format_numbers(knots)}]"
            keyword = "" if node.rms_knots else "knots="
            return f"{kind}({format_term(operand)}, {keyword}{knots_text})", _ATOM


def _format_membership(
    node: tree.InLevels | tree.InNumbers, single_operator: str, list_operator: str
) -> str:
    if isinstance(node, tree.InNumbers):
        operand = _format_operand(node.operand, _SUM)
        return f"{operand} {list_operator} ({_format_numbers(node.numbers)})"
    levels = ", ".join(_enclose_in_quotes(level, "'\"") for level in node.levels)
    relation = (
        f"{single_operator} {levels}" if len(node.levels) == 1 else f"{list_operator} ({levels})"
    )
    return f"{_format_name(node.name)} {relation}"


def _format_numbers(values: Iterable[float]) -> str:
    return ", ".join(map(format_exact, values))


def _format_name(name: str) -> str:
    return (
        name
        if NAME_PATTERN.fullmatch(name) and name not in RESERVED_WORDS
        else _enclose_in_quotes(name, "`")
    )


def _enclose_in_quotes(text: str, quotes: str) -> str:
    for quote in quotes:
        if quote not in text:
            return quote + text + quote
    raise InputError(f"{quote_text(text)} holds quotes that a term cannot. Rename it.")
