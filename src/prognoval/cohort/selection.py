"""Excludes the rows that are outside the study, before their other values are validated."""

from dataclasses import replace

import numpy as np

from prognoval.cohort.columns.numbers import read_numbers
from prognoval.cohort.columns.outcomes import encode_event_status, read_status
from prognoval.cohort.filtered_table import FilteredTable
from prognoval.cohort.identifying_conditions import find_id_columns, is_identifying
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.variables import check_term_codes, evaluate_term_on_table
from prognoval.core.column_specs import FollowUpColumns, OutcomeColumns
from prognoval.core.disclosure import DEFAULT_MIN_CELL
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count, format_list, quote_text
from prognoval.core.summaries import RowSelection, ZeroWeightRows
from prognoval.io.table import SourceTable
from prognoval.terms.formatting import format_term
from prognoval.terms.tree import Node, list_input_names


def apply_where(filtered: FilteredTable, where: Node, spec: CohortSpec) -> FilteredTable:
    """Return the rows that meet `where`.

    Rows that a missing value leaves undecided are kept, so that the missing-value rule applies.
    """
    (condition_values,), inputs = evaluate_term_on_table(filtered.table, where)
    if not (condition_values == 1).any():
        raise InputError(
            f"None of the {format_count(condition_values.size, 'row')} meets --where "
            f"{quote_text(format_term(where))}. Check the term against the column's values and "
            "units."
        )
    is_withheld = filtered.count_patients(condition_values != 0) < DEFAULT_MIN_CELL
    is_withheld = is_withheld or is_identifying(filtered, where, spec.id)
    is_private = is_withheld or find_id_columns(where, spec.id)
    selection = RowSelection(
        f"a condition on {format_list(list_input_names(where))}"
        if is_private
        else format_term(where),
        filtered.count_patients(condition_values == 0),
        filtered.count_patients(np.ones(condition_values.size, np.bool_)),
        is_withheld,
    )
    undecided_masks = {
        name: variable.missing & np.isnan(condition_values)
        for name, variable in inputs.items()
        if variable.missing is not None
    }
    selected = replace(filtered, undecided_masks=undecided_masks).filter_rows(condition_values != 0)
    check_term_codes(selected.table, where)
    _check_coding(filtered.table, selected.table, spec.outcome)
    return selected.add_fact(selection)


def _check_coding(unfiltered: SourceTable, selected: SourceTable, outcome: OutcomeColumns) -> None:
    """Raise for an ambiguous unfiltered coding, lest the 1s of a 1/2 coding be read as events."""
    if not isinstance(outcome, FollowUpColumns) or outcome.event not in unfiltered:
        return
    declared_labels = [outcome.cause, outcome.censored]
    if len(read_status(selected[outcome.event], declared_labels).levels) < 2:
        encode_event_status(read_status(unfiltered[outcome.event], declared_labels), outcome)


def drop_zero_weights(filtered: FilteredTable, name: str) -> FilteredTable:
    """Return the rows whose weight in column `name` is not 0. Raises `InputError` if one is
    negative.
    """
    weights = read_numbers(filtered.table, name)
    column = weights.column
    column.reject_cells(
        weights.values < 0,
        "but a weight cannot be negative. Correct it, or name it with --na if it means unknown.",
    )
    if weights.maximum == 0:
        raise InputError(f"{column.title} has no weight above 0, so no rows are left.")
    if weights.minimum > 0:
        return filtered
    is_zero = weights.values == 0
    return filtered.filter_rows(~is_zero).add_fact(ZeroWeightRows(filtered.count_patients(is_zero)))
