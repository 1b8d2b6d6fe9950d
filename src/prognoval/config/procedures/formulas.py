"""Parses the options that hold formulas, or that match the names of columns."""

import re
from collections.abc import Sequence
from fnmatch import translate
from typing import Any

from prognoval.analysis.development.predictors import get_outcome_columns
from prognoval.cohort.outcome_columns import get_outcome_inputs
from prognoval.cohort.patient_ids import is_patient_id_name
from prognoval.cohort.term_columns import find_term_inputs
from prognoval.config.options.cohort import OutcomeOptions
from prognoval.config.options.declaration import Option, Options
from prognoval.config.options.procedure import DesignOptions, ProcedureOptions, TrainingOptions
from prognoval.config.reading import parse_read_options
from prognoval.core.column_specs import OutcomeColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.io.column_selection import ColumnSelection, fold_name
from prognoval.io.sources import open_table
from prognoval.terms.formula import DotExpander, Formula, parse_formula
from prognoval.terms.formula_variables import ReferenceLevel
from prognoval.terms.limits import MAX_TERMS
from prognoval.terms.tree import Node

_RESPONSE_OPTIONS = (OutcomeOptions.outcome, OutcomeOptions.time, OutcomeOptions.event)
_NON_PREDICTOR_OPTIONS = (
    TrainingOptions.id,
    TrainingOptions.cluster,
    TrainingOptions.weight,
    TrainingOptions.entry,
    TrainingOptions.visit,
    DesignOptions.period,
    DesignOptions.centre,
)
"""Each names a column that has some other purpose than prediction."""


def parse_option_formula(
    options: Options,
    *declarations: Option[Any, tuple[str, ...]],
    expand_dot: DotExpander | None = None,
    existing_terms: Sequence[Node] = (),
    allows_specials: bool = False,
) -> Formula:
    """Return the one formula that the values of `declarations` make together."""
    texts = [text for declaration in declarations for text in options.get(declaration)]
    response = [name for declaration in _RESPONSE_OPTIONS if (name := options.get(declaration))]
    return parse_formula(
        texts,
        response=response,
        expand_dot=expand_dot,
        existing_terms=existing_terms,
        allows_specials=allows_specials,
    )


def parse_categories(options: Options, *formulas: Formula) -> dict[str, ReferenceLevel]:
    """Return the inputs that --categories or a `factor()` declares, with their reference levels."""
    references: dict[str, ReferenceLevel] = dict.fromkeys(options.get(ProcedureOptions.categories))
    for formula in formulas:
        references |= formula.categories
    return references


def parse_predictors(data: object, options: Options, outcome: OutcomeColumns) -> Formula:
    """Parse --predictors and --force, where `.` is each column that could be a predictor."""

    def expand_dot(explicit_names: Sequence[str]) -> list[str]:
        spellings = {fold_name(name): name for name in explicit_names}
        header, usable = _list_columns(data, options, outcome)
        # A reserved column that the formula names stays, so that `. - id` has a term to remove.
        included = {*map(fold_name, usable), *spellings}
        return [spellings.get(key, name) for name in header if (key := fold_name(name)) in included]

    return parse_option_formula(
        options,
        ProcedureOptions.predictors,
        ProcedureOptions.force,
        expand_dot=expand_dot,
        allows_specials=options.get(ProcedureOptions.learner) is None,
    )


def match_columns(
    data: object, options: Options, outcome: OutcomeColumns, patterns: Sequence[str]
) -> list[str]:
    """Return the columns that match `patterns`, in table order, without the outcome and ids."""
    if not patterns:
        return []
    header, usable = _list_columns(data, options, outcome)
    matched: set[str] = set()
    for pattern in patterns:
        if not (matches := [*filter(re.compile(translate(pattern), re.IGNORECASE).match, usable)]):
            columns = format_truncated_list([quote_text(name) for name in header], 20)
            raise InputError(
                f"No column that could be a predictor is like {quote_text(pattern)}, where * "
                f"stands for any text. The columns are {columns}."
            )
        matched.update(matches)
    if len(matched) > MAX_TERMS:
        raise InputError(f"There are more than {MAX_TERMS:,} predictors, the limit.")
    return [name for name in dict.fromkeys(usable) if name in matched]


def _list_columns(
    data: object, options: Options, outcome: OutcomeColumns
) -> tuple[list[str], list[str]]:
    """Return the header, and those of its columns that could be predictors."""
    names = get_outcome_columns(outcome)
    selection = ColumnSelection(names, terms=find_term_inputs(names))
    table = open_table(data, selection, parse_read_options(options))
    header = [name.strip() for name in table.header]
    reserved_names = (
        "",
        *get_outcome_inputs(outcome),
        *(options.get(declaration) or "" for declaration in _NON_PREDICTOR_OPTIONS),
        *options.get(TrainingOptions.auxiliary),
    )
    reserved = set(map(fold_name, reserved_names))
    return header, [
        name for name in header if fold_name(name) not in reserved and not is_patient_id_name(name)
    ]
