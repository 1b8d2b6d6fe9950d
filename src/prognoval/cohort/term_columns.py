"""Evaluates terms that are used in place of columns, such as `1 - surv5`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.schema import infer_schema
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.input_mapping import CONSTANT_PREFIX, is_constant
from prognoval.io.table import SourceColumn, SourceTable
lazy from prognoval.cohort.variables import (
    check_term_codes,
    evaluate_term_on_table,
    find_date_inputs,
)
lazy from prognoval.terms import tree
lazy from prognoval.terms.dates import convert_years_to_milliseconds, is_date
lazy from prognoval.terms.parse import parse_column_term
lazy from prognoval.terms.tree import Node

_BOOLEAN_LABELS: frozendict[float | str, str] = frozendict({0: "no", 1: "yes"})


def try_parse_term(name: str) -> Node | None:
    """Return the term that `name` spells, or None if it can only be a column's name."""
    if not isinstance(name, str) or name.replace(".", "_").isidentifier():
        return None
    try:
        term = parse_column_term(name)
    except InputError:
        return None
    return term if tree.list_input_names(term) else None


def find_term_inputs(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Return the input columns of each of `names` that is a valid term or a constant."""
    return {
        name: tree.list_input_names(term) if term else ()
        for name in names
        if (term := try_parse_term(name)) or is_constant(name)
    }


def add_term_columns(table: SourceTable, names: Iterable[str]) -> SourceTable:
    """Return `table` with a column for each of `names` that it lacks and that is a term."""
    for name in dict.fromkeys(names):
        if is_constant(name) and name not in table:
            table = table.add_column(infer_schema(table, _build_constant_column(table, name)))
        if name in table or (term := try_parse_term(name)) is None:
            continue
        if isinstance(term, tree.Input):
            table = replace(
                table,
                positions_by_name={
                    **table.positions_by_name,
                    name: table.positions_by_name[term.name],
                },
            )
        else:
            table = table.add_column(infer_schema(table, _evaluate_column(table, name, term)))
    return table


def build_number_column(table: SourceTable, name: str, values: FloatArray) -> SourceColumn:
    """Return a typed column of numbers that were computed for the rows of `table`."""
    return infer_schema(table, SourceColumn(name, pl.Series(values), table.rows))


def _build_constant_column(table: SourceTable, name: str) -> SourceColumn:
    level = Level.from_value(name.removeprefix(CONSTANT_PREFIX))
    cells = pl.repeat(level.key if level.is_number else level.text, table.height, eager=True)
    return SourceColumn(name, cells, table.rows)


def _evaluate_column(table: SourceTable, name: str, term: Node) -> SourceColumn:
    check_term_codes(table, term)
    (values,), _ = evaluate_term_on_table(table, term)
    if is_date(term, find_date_inputs(table, term)):
        milliseconds = pl.Series(convert_years_to_milliseconds(values), nan_to_null=True)
        return SourceColumn(name, milliseconds.cast(pl.Int64).cast(pl.Datetime("ms")), table.rows)
    labels = _BOOLEAN_LABELS if tree.is_condition(term) else frozendict()
    return SourceColumn(
        name, pl.Series(np.ascontiguousarray(values)), table.rows, value_labels=labels
    )
