"""Parses the options that declare a multinomial, ordinal or continuous outcome."""

from prognoval.config.evaluation.columns import FOLLOW_UP_OPTIONS
from prognoval.config.options.cohort import OutcomeOptions, OutcomeTypeOptions
from prognoval.config.options.declaration import Options
from prognoval.core.column_specs import ClassColumns, ContinuousColumns
from prognoval.core.errors import InputError


def parse_typed_outcome_columns(options: Options) -> ClassColumns | ContinuousColumns | None:
    """Return the outcome that --outcome-type declares, or None for a binary or time-to-event one.

    For those, call `parse_outcome_columns`.

    Raises:
        InputError: If --outcome is absent, or an option for another type of outcome is set.
    """
    outcome_type = options.get(OutcomeTypeOptions.outcome_type)
    if outcome_type is None:
        return None
    if (column := options.get(OutcomeOptions.outcome)) is None:
        raise InputError(
            f"--outcome-type {outcome_type} needs the outcome's column: --outcome COL."
        )
    if outcome_type == "binary":
        return None
    options.reject(FOLLOW_UP_OPTIONS, f"--outcome-type {outcome_type} has no follow-up.")
    options.reject(
        [OutcomeOptions.positive], f"--outcome-type {outcome_type} has no single event value."
    )
    if outcome_type == "continuous":
        options.reject([OutcomeTypeOptions.order], "a continuous outcome has no classes.")
        return ContinuousColumns(column)
    return ClassColumns(column, outcome_type == "ordinal", options.get(OutcomeTypeOptions.order))
