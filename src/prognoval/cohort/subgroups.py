"""Reads subgroup and centre columns."""

from prognoval.cohort.columns.labels import TooManyLabelsError, read_labels
from prognoval.cohort.variables import Variable, format_as_input, to_categorical_variable
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.table import SourceTable

MAX_SUBGROUPS = 20
MAX_CENTRES = 20_000


def read_subgroups(table: SourceTable, name: str) -> Variable:
    """Return column `name` as categories. Raises `InputError` beyond `MAX_SUBGROUPS` levels."""
    column = table[name]
    try:
        return to_categorical_variable(read_labels(column, MAX_SUBGROUPS))
    except TooManyLabelsError:
        term_name = format_as_input(column)
        raise InputError(
            f"{column.title} holds more than {MAX_SUBGROUPS} different values, too many for "
            f"subgroups. Split it with a term, such as --by {quote_text(f'{term_name} >= 65')}, "
            "or pass it with --centre if it names hospitals, or with --period if it holds dates."
        ) from None


def read_centres(table: SourceTable, name: str) -> Variable:
    """Return column `name` as categories. Raises `InputError` beyond `MAX_CENTRES` levels."""
    try:
        return to_categorical_variable(read_labels(table[name], MAX_CENTRES))
    except TooManyLabelsError:
        raise InputError(
            f"{table[name].title} holds more than {MAX_CENTRES:,} different values, too many "
            "for --centre. Pass it with --cluster to allow for them in the intervals."
        ) from None
