"""Reads the characteristics of the studies that --moderator and --by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.meta_analysis.regression import Moderator
from prognoval.cohort.columns.values import read_values
from prognoval.cohort.missing import read_complete_text
from prognoval.cohort.tables import infer_schemas, open_source
from prognoval.cohort.term_columns import add_term_columns, try_parse_term
from prognoval.commands.pool.cells import clear_unreported_cells
from prognoval.commands.pool.study_estimates import number_duplicates
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_argument, format_truncated_list, quote_text
from prognoval.core.inputs import CategoricalArray
from prognoval.io.column_selection import ColumnSelection, fold_name, fold_text
from prognoval.io.table import SourceTable
from prognoval.terms import tree
from prognoval.terms.syntax import compute_bracket_depths
from prognoval.terms.tokens import tokenize

_MAX_LEVELS = 20


@dataclass(frozen=True, eq=False)
class ModeratorSpec:
    """The columns or terms that describe the studies, and the table that holds them."""

    moderators: tuple[str, ...]
    subgroups: tuple[str, ...]
    categories: tuple[str, ...]
    """The moderators whose numbers are category codes."""
    table: object
    """The value of --characteristics. If it is None, the one published table holds the columns."""


@dataclass(frozen=True)
class StudyCharacteristics:
    """The moderators of the meta-regression, and the variables that define subgroups."""

    moderators: tuple[Moderator, ...] = ()
    subgroups: tuple[Moderator, ...] = ()


def load_characteristics(
    spec: ModeratorSpec, published_source: object, labels: Sequence[str], read_options: ReadOptions
) -> StudyCharacteristics:
    """Return the values of each column in `spec` for the studies called `labels`.

    Without `spec.table`, the rows of `published_source` are those studies, in order.

    Raises:
        InputError: If a column is absent or invalid, or if a study has no row.
    """
    names = tuple(dict.fromkeys((*spec.moderators, *spec.subgroups)))
    if spec.table is None:
        selection = ColumnSelection(names, includes_all_columns=True)
        table = open_source(published_source, selection, read_options)
    else:
        table_options = replace(read_options, sheet=None)
        table = open_source(spec.table, ColumnSelection(("study", *names)), table_options)
        table = _select_studies(table, labels)
    _check_codes(table, read_options)
    for flag, selected in (("--moderator", spec.moderators), ("--by", spec.subgroups)):
        for name in selected:
            _reject_formula(table, flag, name)
    columns = {index: clear_unreported_cells(column) for index, column in table.columns.items()}
    table = replace(table, columns=columns)

    def read_all(selected: Sequence[str], categorical: Sequence[str]) -> tuple[Moderator, ...]:
        typed_table = infer_schemas(table, read_options, identifiers=["study"], labels=categorical)
        typed_table = add_term_columns(typed_table, selected)
        return tuple(
            _read_moderator(typed_table, name, labels, name in categorical) for name in selected
        )

    return StudyCharacteristics(
        read_all(spec.moderators, spec.categories), read_all(spec.subgroups, spec.subgroups)
    )


def _reject_formula(table: SourceTable, flag: str, name: str) -> None:
    """Raise InputError for `a + b` or `a * b`, which are two moderators in R and one in a term."""
    term = None if name in table else try_parse_term(name)
    if not isinstance(term, tree.Arithmetic):
        return
    tokens = list(tokenize(name))
    is_unbracketed = any(
        (token.kind, token.value, depth) == ("sign", term.operator, 0)
        for token, depth in zip(tokens, compute_bracket_depths(tokens), strict=True)
    )
    first, second = tree.list_input_names(term.left), tree.list_input_names(term.right)
    if term.operator in ("+", "*") and is_unbracketed and first and second:
        raise InputError(
            f"{flag} {format_argument(name)} would be computed as one value for each study, and "
            f"not expanded as an R formula. Repeat {flag} for each column. For the arithmetic "
            f"value, such as the product in an interaction, pass {quote_text(f'({name})')}."
        )


def _check_codes(table: SourceTable, read_options: ReadOptions) -> None:
    """Raise InputError for COL=VALUE of a column that is no moderator, which would be ignored."""
    used_names = {fold_name(table[name].name) for name in table.positions_by_name}
    for flag, codes in (("--na", read_options.na), ("--not-na", read_options.not_na)):
        for code in codes:
            if (name := code.rpartition("=")[0].strip("<>=")) and fold_name(name) not in used_names:
                raise InputError(
                    f"{flag} {format_argument(code)} names a column that --moderator and --by do "
                    "not use. To mark an estimate or a count as missing, empty its cell."
                )


def _select_studies(table: SourceTable, labels: Sequence[str]) -> SourceTable:
    """Return the row of each of `labels`. A results file may be named with its suffix."""
    names = read_complete_text(table["study"], "Name every study.")
    keys = number_duplicates([fold_text(name).removesuffix(".json") for name in names])
    index_by_key = {key: index for index, key in enumerate(keys)}
    if absent := [quote_text(label) for label in labels if fold_text(label) not in index_by_key]:
        raise InputError(
            f'The column "study" of {table.name} must name each study once, and does not name '
            f"{format_truncated_list(absent)} once. A results file is named without .json."
        )
    return table.take(np.array([index_by_key[fold_text(label)] for label in labels], np.int64))


def _read_moderator(
    table: SourceTable, name: str, labels: Sequence[str], is_categorical: bool
) -> Moderator:
    values, _ = read_values(table, name, as_levels=is_categorical)
    if is_categorical and not isinstance(values, CategoricalArray):
        column = replace(table[name], schema=None)
        table = replace(table, columns={**table.columns, table.positions_by_name[name]: column})
        values, _ = read_values(infer_schemas(table, ReadOptions(), labels=[name]), name)
    if not isinstance(values, CategoricalArray):
        pairs = zip(labels, values.tolist(), strict=True)
        return Moderator(name, {label: value for label, value in pairs if not np.isnan(value)})
    if len(values.levels) > _MAX_LEVELS:
        hint = (
            f"If they are numbers, pass --moderator {format_argument(name)}, or split them with a "
            f"term such as --by {quote_text(f'{name} >= 65')}."
            if is_categorical
            else f"It was read as text, such as {quote_text(values.levels[0])}. Leave one number "
            "in each cell, or merge categories."
        )
        raise InputError(f"{table[name].title} holds more than {_MAX_LEVELS} categories. {hint}")
    pairs = zip(labels, values.codes.tolist(), strict=True)
    return Moderator(name, {label: code for label, code in pairs if code >= 0}, values.levels)
