"""Chooses one table of a file that holds several: a workbook's sheet or an R data frame."""

from collections.abc import Sequence

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_argument, format_truncated_list, quote_text
from prognoval.io.column_selection import fold_text


def filter_table_names(names: list[str], sheet: str | None, noun: str, file: str) -> list[str]:
    """Return the `names` that the option `sheet` allows. Raises InputError if it matches none."""
    if sheet is None:
        return names
    sheet = str(sheet)
    if (
        matches := [sheet]
        if sheet in names
        else [n for n in names if fold_text(n) == fold_text(sheet)]
    ):
        return matches
    raise InputError(
        f"There is no {noun} {quote_text(sheet)} in {file}.{format_suggestion(sheet, names)} "
        f"--sheet can be {format_truncated_list([*map(quote_text, names)], max_count=20)}."
    )


def check_single_match(names: Sequence[str], noun: str, file: str) -> None:
    """Raise InputError if several tables, called `names`, hold the requested columns."""
    if len(names) > 1:
        raise InputError(
            f"{noun.capitalize()}s {format_truncated_list([*map(quote_text, names)])} of {file} "
            f"each hold these columns. Choose one, such as --sheet {format_argument(names[0])}."
        )


def describe_tables(names: Sequence[str], noun: str, file: str) -> str:
    """Return a phrase such as `sheet "Data" of a.xlsx` or `any sheet of a.xlsx`."""
    return (
        f"{noun} {quote_text(names[0])} of {file}" if len(names) == 1 else f"any {noun} of {file}"
    )
