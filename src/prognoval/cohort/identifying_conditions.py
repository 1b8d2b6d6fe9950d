"""Recognises a --where condition that would name a patient if a report recorded it."""

import re

import numpy as np

from prognoval.cohort.filtered_table import FilteredTable
from prognoval.cohort.variables import evaluate_term_on_table
from prognoval.core.disclosure import DEFAULT_MIN_CELL
from prognoval.io.column_selection import fold_name
from prognoval.io.table import SourceTable
from prognoval.terms import tree

_ID_NAME = re.compile(r"(.* |pat|patient|subj|subject|usubj|person|study|record|p)?ids?|mrn")
_MAX_LEVELS = 20
"""A column with more distinct values than this may hold identifiers."""
_MAX_ROWS_PER_IDENTIFIER = 50
_MIN_SERIAL_NUMBER = 10_000


def find_id_columns(condition: tree.Node, id_column: str | None) -> list[str]:
    """Return the columns of `condition` that are `id_column`, or are named as identifiers are."""
    return [
        name
        for name in tree.list_input_names(condition)
        if _ID_NAME.fullmatch(fold_name(name)) or fold_name(name) == fold_name(id_column or "")
    ]


def is_identifying(filtered: FilteredTable, condition: tree.Node, id_column: str | None) -> bool:
    """Return whether `condition` identifies a patient by a column that is not a known id.

    That is so if it holds a name or a serial number, or if an equality or a conjunction in it sets
    one or two rows apart. A single bound, such as `age < 90`, identifies nobody.
    """
    return any(
        _has_identifier_literal(filtered.table, node) or _isolates_few_rows(filtered, node)
        for node in tree.iter_nodes(condition)
        if tree.is_condition(node)
        and tree.list_input_names(node)
        and not find_id_columns(node, id_column)
    )


def _is_equality(node: tree.Node) -> bool:
    if isinstance(node, tree.Comparison):
        return bool({"==", "!="}.intersection(node.relations))
    return isinstance(node, tree.InNumbers | tree.InLevels)


def _has_identifier_literal(table: SourceTable, node: tree.Node) -> bool:
    """Return whether `node` holds a name or serial number, which identifies a patient."""
    if isinstance(node, tree.Logic | tree.Not):
        return False
    numbers = [n.value for n in tree.iter_nodes(node) if isinstance(n, tree.Number) and not n.date]
    numbers += node.numbers if isinstance(node, tree.InNumbers) else ()
    has_serial_number = any(n >= _MIN_SERIAL_NUMBER and n % 1 == 0 and n % 100 for n in numbers)
    if not (has_serial_number or isinstance(node, tree.InLevels)):
        return False
    min_count = max(_MAX_LEVELS, table.height / _MAX_ROWS_PER_IDENTIFIER)
    return any(table[name].cells.n_unique() > min_count for name in tree.list_input_names(node))


def _isolates_few_rows(filtered: FilteredTable, node: tree.Node) -> bool:
    is_interval = isinstance(node, tree.Comparison) and len(node.relations) > 1
    if not (_is_equality(node) or is_interval or isinstance(node, tree.Logic)):
        return False
    (condition_values,), _ = evaluate_term_on_table(filtered.table, node)
    sides = [0, 1]
    if not _is_equality(node):  # Two bounds isolate only the rows between them.
        sides = [0] if isinstance(node, tree.Logic) and node.operator == "or" else [1]
    return any(
        0 < filtered.count_patients(np.equal(condition_values, side)) < DEFAULT_MIN_CELL
        for side in sides
    )
