"""A column as text, and the spellings of a missing value."""

lazy import polars as pl

from prognoval.core.errors import InputError
from prognoval.io.table import SourceColumn

MISSING_SPELLINGS = ("", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null")
SPREADSHEET_ERROR = r"^#(?:[A-Z/0_]+[!?]|#+)$"


def read_text(column: SourceColumn) -> pl.Series:
    """Return `column` as trimmed text, with nulls for missing values. An id such as 007 is kept."""
    cells = column.cells
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise build_type_error(column, "words or numbers")
    text = cells.cast(pl.String).str.strip_chars()
    if cells.dtype.is_float():
        text = text.str.strip_suffix(".0")
    real_values = {value.lower() for value in column.schema.real_values} if column.schema else set()
    missing = [spelling for spelling in MISSING_SPELLINGS if spelling not in real_values]
    text = text.set(text.str.to_lowercase().is_in(missing).fill_null(False), None)
    column.reject_cells(
        text.str.contains(SPREADSHEET_ERROR),
        "which is a spreadsheet error. Correct the formula, or empty the cell if it is missing.",
    )
    return text


def is_text_column(column: SourceColumn) -> bool:
    return column.cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)


class DateCellError(InputError):
    """Raised for a date or a clock time in a column that must hold numbers."""


def build_type_error(column: SourceColumn, expected: str) -> InputError:
    """Return an error that `column` does not hold the `expected` kind of value."""
    dtype = column.cells.dtype
    if dtype == pl.Duration:
        description, hint = "durations", "Convert them to a number of days, months or years."
    elif dtype.is_temporal():
        description, hint = "dates or clock times", "For follow-up, pass --entry and --exit."
    else:
        description, hint = f"values of type {dtype}", "Give one plain value for each patient."
    error_type = DateCellError if dtype.is_temporal() and dtype != pl.Duration else InputError
    return error_type(f"{column.title} holds {description}, where {expected} are needed. {hint}")
