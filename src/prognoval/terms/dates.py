"""Dates in terms, which are measured in calendar years: 2020.5 is the middle of 2020."""

import re
from collections.abc import Callable, Set
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.terms import tree
from prognoval.terms.formatting import format_term
from prognoval.terms.tree import Node

_DATE = re.compile(
    r"([0-9]{4})(?:[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2})"
    r"(?:[T ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?)?)?)?"
)
_YEARS = range(1800, 2501)
_MIN_AGE = 15
_DATE_FUNCTIONS = ("min", "max", "coalesce")


def parse_date(text: str) -> tree.Number | None:
    """Return the start of the period that an ISO date such as 2014-03 names, or None."""
    period = _parse_period(text)
    return None if period is None else tree.Number(_to_years(period[0]), text.strip())


def convert_years_to_milliseconds(years: FloatArray) -> FloatArray:
    """Return the whole milliseconds since 1970 of dates in calendar years. NaN stays NaN."""
    integer_years = np.floor(np.nan_to_num(years, nan=1970))
    year = (integer_years - 1970).astype(np.int64)
    start, end = (
        (year + step).astype("M8[Y]").astype("M8[ms]").astype(np.int64) for step in (0, 1)
    )
    milliseconds: FloatArray = np.rint(start + (years - integer_years) * (end - start))
    return milliseconds


def is_date(node: Node, date_inputs: Set[str]) -> bool:
    """Return whether the value of `node` is a date, given the inputs that hold dates."""
    match node:
        case tree.Input(name):
            return name in date_inputs
        case tree.Number(_, date):
            return date is not None
        case tree.Call("if_else", (_, *branches)):
            return all(is_date(branch, date_inputs) for branch in branches)
        case tree.Call(function, arguments) if function in _DATE_FUNCTIONS:
            return all(is_date(argument, date_inputs) for argument in arguments)
    return False


def check_date_arithmetic(
    term: Node, date_inputs: Set[str], evaluate: Callable[[Node], FloatArray], hint: str
) -> None:
    """Raise where `term` adds to or subtracts a date, which R would count in days.

    A difference that is plainly an age is allowed, and so is a date less a year. `evaluate` gives
    the values of a part of `term`, and `hint` ends the message.
    """
    nodes = [node for node in tree.iter_nodes(term) if isinstance(node, tree.Arithmetic)]
    converts_days = any(
        isinstance(n.right, tree.Number) and 365 <= n.right.value < 366 for n in nodes
    )
    for node in nodes:
        left, right = (is_date(side, date_inputs) for side in (node.left, node.right))
        if node.operator not in "+-" or not (left or right):
            continue
        if left and right:
            differences = np.abs(evaluate(node))
            age_count = np.count_nonzero(differences >= _MIN_AGE)
            is_clear = not converts_days and bool(age_count > np.sum(differences < _MIN_AGE))
        else:
            other = node.right if left else node.left
            is_clear = node.operator == "-" and bool(np.nanmin(evaluate(other)) >= _YEARS.start)
        if not is_clear:
            raise InputError(f"{quote_text(format_term(node))} could count days or years. {hint}")


def resolve_dates(term: Node, date_inputs: Set[str]) -> Node:
    """Return `term` with each comparison of a date covering the whole day, month or year named.

    For example, `dx <= 2013` becomes `dx < 2014`. Raises `InputError` where a date is compared
    with a value that is not one.
    """
    match term:
        case tree.Comparison(operands, relations):
            operands = tuple(resolve_dates(operand, date_inputs) for operand in operands)
            if not any(is_date(operand, date_inputs) for operand in operands):
                return replace(term, operands=operands)
            pairs = zip(pairwise(operands), relations, strict=True)
            return _join_conditions(
                "and", [_build_comparison(a, sign, b, date_inputs) for (a, b), sign in pairs]
            )
        case tree.InNumbers(operand, numbers) if is_date(operand, date_inputs):
            years = map(tree.Number, numbers)
            return _join_conditions(
                "or", [_build_comparison(operand, "==", year, date_inputs) for year in years]
            )
        case tree.InLevels(name, levels) if name in date_inputs:
            dates = [_require_date(text) for text in levels]
            return _join_conditions(
                "or", [_build_comparison(tree.Input(name), "==", d, date_inputs) for d in dates]
            )
        case tree.Call("days_between" | "years_between" as function, arguments):
            for argument in arguments:
                if not is_date(argument, date_inputs):
                    raise InputError(
                        f"{function} takes dates, and "
                        f"{quote_text(format_term(argument))} is not one."
                    )
    return tree.map_children(term, lambda child: resolve_dates(child, date_inputs))


def _build_comparison(
    left: Node, relation: tree.Relation, right: Node, date_inputs: Set[str]
) -> Node:
    if isinstance(left, tree.Number) and not isinstance(right, tree.Number):
        mirrored: dict[tree.Relation, tree.Relation] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
        left, relation, right = right, mirrored.get(relation, relation), left
    if isinstance(right, tree.Number) and right.date is None and is_date(left, date_inputs):
        right = _parse_compact_date(right.value) or right
    if (
        not isinstance(right, tree.Number)
        or (end := _find_period_end(left, right, date_inputs)) is None
    ):
        return tree.Comparison((left, right), (relation,))
    match relation:
        case "<=":
            return tree.Comparison((left, end), ("<",))
        case ">":
            return tree.Comparison((left, end), (">=",))
        case "==" | "!=":
            inside = tree.Comparison((right, left, end), ("<=", "<"))
            return inside if relation == "==" else tree.Not(inside)
    return tree.Comparison((left, right), (relation,))


def _find_period_end(
    subject: Node, bound: tree.Number, date_inputs: Set[str]
) -> tree.Number | None:
    """Return the first moment after the period that `bound` names, or None for an instant."""
    names = tree.list_input_names(subject)
    if bound.date is not None and names and date_inputs.isdisjoint(names):
        raise InputError(
            f"Column {quote_text(names[0])} does not hold dates, so it cannot be compared with the "
            f"date {bound.date}. If it holds years, compare it with a year. Otherwise, save it as "
            "dates such as 2014-03-01."
        )
    if bound.date is None and not is_date(subject, date_inputs):
        return None
    if int(bound.value) not in _YEARS:
        raise InputError(
            f"A date is compared with {bound.date or format_exact(bound.value)}, which is not a "
            "year. Write a year such as 2014, or a date such as 2014-03-01."
        )
    if bound.date is None:
        return tree.Number(bound.value + 1) if bound.value.is_integer() else None
    period = _parse_period(bound.date)
    assert period is not None
    return parse_date(period[1].isoformat().removesuffix("T00:00:00"))


def _parse_compact_date(value: float) -> tree.Number | None:
    digits = format_exact(value)
    return parse_date(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}") if len(digits) == 8 else None


def _require_date(text: str) -> tree.Number:
    if (date := parse_date(text)) is None:
        raise InputError(f"A date is compared with {quote_text(text)}. Write it like 2014-03-01.")
    return date


def _join_conditions(operator: tree.LogicOperator, conditions: list[Node]) -> Node:
    return tree.Logic(operator, tuple(conditions)) if conditions[1:] else conditions[0]


def _parse_period(text: str) -> tuple[datetime, datetime] | None:
    if not (match := _DATE.fullmatch(text.strip())):
        return None
    parts = [int(part) for part in match.groups() if part is not None]
    year, month, day, hour, minute, second = *parts, *(1, 1, 1, 0, 0, 0)[len(parts) :]
    try:
        start = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    if year not in _YEARS:
        return None
    match len(parts):
        case 1:
            return start, datetime(year + 1, 1, 1)
        case 2:
            return start, datetime(year + month // 12, month % 12 + 1, 1)
    return start, start + timedelta(seconds={3: 86_400, 5: 60, 6: 1}[len(parts)])


def _to_years(moment: datetime) -> float:
    start, end = datetime(moment.year, 1, 1), datetime(moment.year + 1, 1, 1)
    return moment.year + (moment - start).total_seconds() / (end - start).total_seconds()
