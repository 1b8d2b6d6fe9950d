"""Reads columns as their schema's type, and evaluates the terms that use them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from prognoval.cohort.columns.categories import to_categories
from prognoval.cohort.columns.labels import LabelColumn, read_labels
from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.missing_codes import check_numeric_codes
from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.columns.schema import get_schema
from prognoval.cohort.columns.values import read_as_numbers, read_values
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.io import limits
from prognoval.io.table import SourceColumn, SourceTable
lazy from prognoval.cohort.columns.dates import are_serial_dates
lazy from prognoval.terms import tree
lazy from prognoval.terms.dates import check_date_arithmetic, resolve_dates
lazy from prognoval.terms.evaluate import evaluate_column_term, evaluate_unchecked
lazy from prognoval.terms.formatting import format_term
lazy from prognoval.terms.tree import Node

_MAX_LABELS = 100 * limits.MAX_LEVELS
_DATE_HINT = "Write days_between(START, END) or years_between(START, END)."


@dataclass(frozen=True, eq=False)
class Variable:
    """A column's values and missing-value mask, on every row of a table."""

    column: SourceColumn
    values: InputValues | None
    """The values, or None if they must not be summarized or modelled, as for ids."""
    missing: BoolArray | None

    @property
    def name(self) -> str:
        return self.column.name.strip()


def read_variable(table: SourceTable, name: str) -> Variable:
    """Read a covariate as categories, numbers or calendar years, as its schema says."""
    return Variable(table[name], *read_values(table, name))


def to_categorical_variable(labels: LabelColumn) -> Variable:
    """Return `labels` as a variable of categories."""
    return Variable(labels.column, to_categories(labels), labels.missing)


def format_as_input(column: SourceColumn) -> str:
    """Return the name of `column` as a term must spell it."""
    return format_term(tree.Input(column.name.strip()))


def find_date_inputs(table: SourceTable, term: Node) -> set[str]:
    """Return the inputs of `term` whose columns hold dates."""
    return {name for name in tree.list_input_names(term) if get_schema(table[name]).type == "date"}


def check_term_codes(table: SourceTable, term: Node) -> None:
    """Raise for a suspected missing-value code in an input, unless `term` itself names it."""
    literals: list[float] = []
    for node in tree.iter_nodes(term):
        literals += [node.value] if isinstance(node, tree.Number) else []
        literals += node.numbers if isinstance(node, tree.InNumbers) else []
    compared = tree.find_text_inputs(term)
    for name in tree.list_input_names(term):
        if get_schema(table[name]).is_numeric and name not in compared:
            check_numeric_codes(read_as_numbers(table, name), literals)


def evaluate_term_on_table(
    table: SourceTable, term: Node
) -> tuple[list[FloatArray], dict[str, Variable]]:
    """Return the columns of `term`, with NaN where they are unknown, and the inputs that it read.

    Raises `InputError` for a row that has every input but no finite value.
    """
    if not tree.list_input_names(term):
        raise InputError(f"The term {quote_text(format_term(term))} names no column.")
    table = _retype_serial_dates(table, term)
    date_inputs = find_date_inputs(table, term)
    resolved = resolve_dates(term, date_inputs)
    variables = _read_inputs(table, resolved)
    values = {
        name: variable.values for name, variable in variables.items() if variable.values is not None
    }
    is_single = tree.count_columns(term) == 1
    columns = (
        [evaluate_column_term(resolved, values)]
        if is_single
        else evaluate_unchecked(resolved, values)
    )
    is_undefined = ~np.logical_and.reduce([np.isfinite(column) for column in columns])
    for variable in variables.values():
        if variable.missing is not None:
            is_undefined &= ~variable.missing
    next(iter(variables.values())).column.reject_cells(
        is_undefined,
        f"where the term {quote_text(format_term(term))} has no finite value. "
        "Correct the data or the term.",
    )
    check_date_arithmetic(
        term, date_inputs, partial(evaluate_column_term, inputs=values), _DATE_HINT
    )
    return columns, variables


def _retype_serial_dates(table: SourceTable, term: Node) -> SourceTable:
    """Type a column of Excel's serial numbers as dates, if `term` uses it as a date."""
    for node in tree.iter_nodes(term):
        parts = tree.get_children(node)
        has_date = any(
            isinstance(child, tree.Number) and 1900 <= child.value < 2200 for child in parts
        )
        is_interval = isinstance(node, tree.Call) and node.function.endswith("_between")
        if not (is_interval or (has_date and isinstance(node, tree.Comparison))):
            continue
        for name in (part.name for part in parts if isinstance(part, tree.Input)):
            schema = get_schema(column := table[name])
            if schema.is_numeric and are_serial_dates(read_as_numbers(table, name).values):
                dated = replace(column, schema=replace(schema, type="date"))
                table = replace(
                    table, columns={**table.columns, table.positions_by_name[name]: dated}
                )
    return table


def _is_compared_with_codes(term: Node, name: str, codes: Sequence[float]) -> bool:
    """Return whether `term` compares the input with its stored codes, and not with 1 for yes."""
    for node in tree.iter_nodes(term):
        parts = tree.get_children(node)
        if tree.Input(name) not in parts:
            continue
        if isinstance(node, tree.InNumbers):
            return set(node.numbers) <= set(codes)
        literals = [part for part in parts if isinstance(part, tree.Number)]
        if isinstance(node, tree.Comparison) and literals:
            return all(literal.value in codes and not literal.is_boolean for literal in literals)
    return False


def _read_inputs(table: SourceTable, term: Node) -> dict[str, Variable]:
    compared = tree.find_text_inputs(term)
    missing_test_inputs = {
        node.arguments[0].name
        for node in tree.iter_nodes(term)
        if isinstance(node, tree.Call)
        and node.function == "is_missing"
        and isinstance(node.arguments[0], tree.Input)
    }
    variables = {}
    for name in tree.list_input_names(term):
        schema = get_schema(table[name])
        is_text = schema.type == "categorical" and not schema.codes
        if name in compared or (name in missing_test_inputs and is_text):
            variables[name] = _read_levels(table[name], compared.get(name, ()))
        else:
            uses_codes = _is_compared_with_codes(term, name, schema.codes)
            numbers = (read_numbers if uses_codes else read_as_numbers)(table, name)
            variables[name] = Variable(numbers.column, numbers.values, numbers.missing)
    return variables


def _read_levels(column: SourceColumn, term_levels: Sequence[str]) -> Variable:
    """Read `column` as categories, with each level that `term_levels` names spelled as there."""
    labels = read_labels(column, _MAX_LABELS)
    names = [level.display_text for level in labels.levels]
    renamed: dict[Level, str] = {}
    for text in term_levels:
        if not (level := labels.find_level(text, "the level")):
            suggestions = [
                name
                for candidate in labels.levels
                for name in (candidate.text, candidate.value_label)
                if name
            ]
            raise InputError(
                f"{labels.description}, but not "
                f"{quote_text(text)}.{format_suggestion(text, suggestions)} Compare it with one "
                "of its values."
            )
        if renamed.setdefault(level, text) != text:
            raise InputError(
                f"{quote_text(text)} and {quote_text(renamed[level])} are the same label in column "
                f"{quote_text(column.name)}. Spell it in one way."
            )
        names[labels.levels.index(level)] = text
    return Variable(column, CategoricalArray(labels.codes, tuple(names)), labels.missing)
