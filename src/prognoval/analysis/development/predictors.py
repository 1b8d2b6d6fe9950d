"""The columns and categories that terms use, and checks that none of them is the outcome."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prognoval.cohort.outcome_columns import get_outcome_names
from prognoval.cohort.term_columns import find_term_inputs
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import FollowUpColumns, InputColumn, OutcomeColumns
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.core.outcome import Outcome
from prognoval.io.column_selection import fold_name
from prognoval.procedures.categories import CategoricalInput
from prognoval.terms import tree
from prognoval.terms.dates import parse_date
from prognoval.terms.formula_variables import ReferenceLevel
from prognoval.terms.interactions import split_factors
from prognoval.terms.tree import Node

_MAX_STATUS_LABELS = 10


def get_outcome_columns(outcome: OutcomeColumns) -> tuple[str, ...]:
    """Return the columns that reveal the outcome. A date of entry is not among them."""
    if isinstance(outcome, FollowUpColumns) and outcome.dates:
        return outcome.dates.exit, outcome.event
    return get_outcome_names(outcome)


def check_no_outcome_predictor(columns: Iterable[str], outcome: OutcomeColumns) -> None:
    """Raise InputError if `columns` include an outcome column, or all inputs of an outcome term."""
    spellings = {fold_name(column): column for column in columns}
    names = (*get_outcome_names(outcome), *get_outcome_columns(outcome))
    for inputs in (*((name,) for name in names), *find_term_inputs(names).values()):
        if inputs and all(fold_name(name) in spellings for name in inputs):
            raise InputError(
                f"Column {quote_text(spellings[fold_name(inputs[0])])} is part of the outcome, so "
                "it cannot be a predictor. Leave it out."
            )


def check_no_outcome_copy(names: Iterable[str], cohort: Cohort[Any], inputs: ModelInputs) -> None:
    """Raise InputError if one of the columns `names` duplicates the outcome, or its time."""
    for name in names:
        if (values := inputs.get(name)) is None:
            continue
        cells = values.codes if isinstance(values, CategoricalArray) else values
        outcome = cohort.outcome
        if name in cohort.imputed_masks:
            observed_rows = np.flatnonzero(~cohort.imputed_masks[name])
            cells, outcome = cells[observed_rows], outcome.take(observed_rows)
        if np.array_equal(cells, outcome.arrays[-1]) or _is_status_copy(cells, outcome):
            raise InputError(
                f"Column {quote_text(name)} repeats the outcome, so it cannot be a predictor. "
                "Remove it, or name the columns with --predictors or a narrower --predictors-like."
            )


def _is_status_copy(cells: NDArray[np.number], outcome: Outcome) -> bool:
    """Return whether `cells` has few distinct values, none shared by events and non-events."""
    max_labels = min(_MAX_STATUS_LABELS, cells.size // 3)
    prefix_labels = set(cells[: 5 * max_labels].tolist())
    if len(prefix_labels) > max_labels or np.unique(cells).size > max_labels:
        return False
    is_case = outcome.is_case
    if is_case.all() or not is_case.any():
        return False
    return not np.intersect1d(cells[is_case], cells[~is_case]).size


def build_input_columns(
    terms: Sequence[Node],
    category_names: Collection[str],
    columns: Mapping[str, str] = frozendict(),
) -> list[InputColumn]:
    """Return the columns that `terms` read.

    `category_names` are categorical even if they are numeric. `columns` maps the name of an input
    to that of its column, where they differ.
    """
    names = tree.list_input_names(*terms)
    for name in category_names:
        if name not in names:
            hint = format_suggestion(name, names)
            raise InputError(f"--categories names {quote_text(name)}, which no term uses.{hint}")
    compared_texts = tree.find_text_inputs(*terms)
    # A comparison with a quoted date, as in dx == '2014-03', does not make a category.
    categorical_names = {
        *category_names,
        *(name for name, texts in compared_texts.items() if not all(map(parse_date, texts))),
    }
    bare_names = _find_bare_names(terms).union(compared_texts)
    return [
        InputColumn(
            name,
            columns.get(name, name),
            infer_levels=(
                "always"
                if name in categorical_names
                else ("if_text" if name in bare_names else "never")
            ),
        )
        for name in names
    ]


def _find_bare_names(terms: Sequence[Node]) -> set[str]:
    """Return the inputs that are a term or a factor of one, and so can be categorical."""
    factors = (factor for term in terms for factor in split_factors(term))
    return {factor.name for factor in factors if isinstance(factor, tree.Input)}


def find_categories(
    terms: Sequence[Node], inputs: ModelInputs, category_references: Mapping[str, ReferenceLevel]
) -> dict[str, CategoricalInput]:
    """Return the categorical inputs of `terms`. Raises InputError if one has too many levels."""
    bare_names = _find_bare_names(terms)
    categories = {
        name: CategoricalInput.from_values(name, inputs[name]).with_reference(
            category_references.get(name)
        )
        for name in tree.list_input_names(*terms)
        if name in category_references or isinstance(inputs[name], CategoricalArray)
    }
    for name, category in categories.items():
        if name in bare_names and 2 * len(category.levels) > inputs.size:
            raise InputError(
                f"Column {quote_text(name)} has {len(category.levels):,} different labels in "
                f"{inputs.size:,} rows, which is too many for a category. Leave it out, or merge "
                "some."
            )
    return categories
