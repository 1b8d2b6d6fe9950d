"""Rejects patterns of missing values for which both dropping and imputing give a wrong answer."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from prognoval.cohort.missing import describe_missing
from prognoval.cohort.variables import Variable, format_as_input
from prognoval.core.arrays import BoolArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.inputs import CategoricalArray
from prognoval.io.table import SourceColumn

# How improbable a pattern must be, under missingness completely at random, to be systematic.
_SYSTEMATIC_P_VALUE = 1e-3
_MIN_MISSING_PROPORTION = 0.1
_MIN_ROWS = 3


def check_status_has_two_values(
    column: SourceColumn, level_count: int, missing: BoolArray | None
) -> None:
    """Raise for an outcome that is marked for the event and left empty otherwise."""
    if missing is not None and level_count == 1 and np.count_nonzero(missing) >= _MIN_ROWS:
        term = f"not is_missing({format_as_input(column)})"
        raise InputError(
            f"{describe_missing(column, missing)}, and has the same value in every other row. If "
            f"an empty cell means no event, pass the term {quote_text(term)} in place of the "
            "column."
        )


def check_missing_by_outcome(
    variables: Iterable[Variable], is_event: BoolArray, is_known: BoolArray
) -> None:
    """Raise for a variable that is missing for every event, or for every non-event."""
    check_missing_by_class(variables, dict(_split_by_outcome(is_event, is_known)))


def check_missing_by_class(
    variables: Iterable[Variable], class_masks: Mapping[str, BoolArray]
) -> None:
    """Raise for a variable that is missing in every row of one of `class_masks`, by description."""
    for variable in variables:
        if (missing := variable.missing) is None or missing.all():
            continue
        for group, rows in class_masks.items():
            if np.count_nonzero(rows) >= _MIN_ROWS and missing[rows].all():
                raise InputError(
                    f"{variable.column.title} is missing for every patient {group}, so nothing "
                    "shows how it relates to the outcome, and no rule for missing values can help. "
                    "It may have been recorded after the outcome. Use a column that was known "
                    "when the prediction was made."
                )
        _check_not_checkbox(variable, missing)


def check_missing_follow_up(variable: Variable, is_event: BoolArray, is_known: BoolArray) -> None:
    """Raise if the end of follow-up is systematically missing for only one outcome."""
    if (missing := variable.missing) is None or missing.all():
        return
    missing_count = np.count_nonzero(missing & is_known)
    for group, rows in _split_by_outcome(is_event, is_known):
        group_size = np.count_nonzero(rows)
        if missing_count < _MIN_ROWS or np.count_nonzero(missing & rows) < missing_count:
            continue
        p_value = math.pow(group_size / np.count_nonzero(is_known), missing_count)
        is_common = missing_count >= _MIN_MISSING_PROPORTION * group_size
        if missing_count == group_size or (is_common and p_value < _SYSTEMATIC_P_VALUE):
            name = format_as_input(variable.column)
            raise InputError(
                f"{describe_missing(variable.column, missing)}, all in patients {group}. Leaving "
                "them out would bias the observed risk, and follow-up cannot be imputed. "
                "Complete it from another column, or with the date or time at which follow-up "
                "closed, by passing a term such as "
                f"{quote_text(f'coalesce({name}, last_contact)')} in its place."
            )


def _split_by_outcome(
    is_event: BoolArray, is_known: BoolArray
) -> tuple[tuple[str, BoolArray], ...]:
    return ("with the event", is_event & is_known), ("without the event", ~is_event & is_known)


def _check_not_checkbox(variable: Variable, missing: BoolArray) -> None:
    """Raise for a boolean column that is marked for yes and left empty for no."""
    values = variable.values
    if values is None or variable.column.schema is None or variable.column.schema.type != "boolean":
        return
    observed = (values.codes if isinstance(values, CategoricalArray) else values)[~missing]
    if observed.min() == observed.max() and missing.mean() >= _MIN_MISSING_PROPORTION:
        raise InputError(
            f"{describe_missing(variable.column, missing)}, and has the same value in every other "
            "row, so dropping or imputing would make it constant. If an empty cell means no, "
            "fill those cells in."
        )
