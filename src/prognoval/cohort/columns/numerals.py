"""Parses numbers stored as text, with decimal commas, thousands separators and percent signs."""

from weakref import WeakKeyDictionary

lazy import polars as pl

from prognoval.cohort.columns.decimals import from_percent
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_argument
from prognoval.io.decimal_marks import (
    OTHER_MARK,
    build_thousands_pattern,
    detect_decimal_marks,
    requires_decimal_mark,
    requires_thousands_mark,
)
from prognoval.io.table import SourceColumn, SourceTable, find_first_true
from prognoval.io.text import MISSING_SPELLINGS, DateCellError, read_text

_DATE = r"^(?:\d{4}-\d\d-\d\d|\d{1,4}[./-]\w{1,3}[./-]\d{2,4}(?:$|[ T])|\d+:\d\d)"
_SPACED_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}(?:[ '\u2019][0-9]{3})+(?:[.,][0-9]+)?$"
_NUMERAL = r"^[+\-\u2212]?[0-9.,' ]*[0-9](?:[eE][+-]?[0-9]+)?\s*%?$"
_CERTAINLY_DECIMAL = r"^[+-]?(?:0?\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))$"
_BOUND = r"(?i)^(?:[<>\u2264\u2265]=?|(?:less|more|greater) than|under|over|below|above)\s*[.,]?\d"
_ANNOTATED_NUMBER = r"^[+-]?[.,]?\d[^\p{L}]*$"
_HEAD_SIZE = 200
_MIN_THREE_DIGIT_COUNT = 3
_DECIMAL_MARK_CACHE: WeakKeyDictionary[SourceTable, set[str]] = WeakKeyDictionary()


class NotANumberError(InputError):
    """Raised for a cell that is not a number. Callers add the hint that suits the column's role."""


def is_mostly_numerals(cells: pl.Series) -> bool:
    """Return whether most cells that are not missing are numerals, so that "<5" is an error."""
    counts = cells.rename("text").value_counts(name="count").drop_nulls()
    text = counts["text"].str.strip_chars()
    is_observed = ~text.str.to_lowercase().is_in(MISSING_SPELLINGS)
    numeral_count = counts["count"].filter(text.str.contains(_NUMERAL)).sum()
    return 2 * numeral_count > counts["count"].filter(is_observed).sum()


def parse_numerals(table: SourceTable, column: SourceColumn) -> tuple[FloatArray, bool]:
    """Return the numbers of `column`, with NaN if missing, and whether they had percent signs."""
    if (plain_numbers := _parse_plain_numbers(table, column)) is not None:
        return plain_numbers.to_numpy(), False
    text = _normalize_to_ascii(read_text(column))
    has_percent_sign = text.str.ends_with("%")
    text = text.str.strip_suffix("%").str.strip_chars_end()
    numbers = _normalize_decimal_marks(table, column, text).cast(pl.Float64, strict=False)
    _check_all_parsed(column, text, numbers)
    if not has_percent_sign.any():
        return numbers.to_numpy(), False
    column.reject_cells(
        ~has_percent_sign & (numbers != 0),
        f"but also {column.format_cell(find_first_true(has_percent_sign))}, so its scale is "
        "unclear. Write every value with a percent sign, or none.",
    )
    return from_percent(numbers.to_numpy()), True


def _parse_plain_numbers(table: SourceTable, column: SourceColumn) -> pl.Series | None:
    """Parse by a fast path if each cell is missing or a bare number with one decimal mark, else
    None.
    """
    cells = column.cells.cast(pl.String)
    head = cells.head(_HEAD_SIZE)
    has_decimal_commas = (
        head.str.contains(",", literal=True).any() and requires_decimal_mark(head, ",").any()
    )
    if has_decimal_commas and cells.str.contains(".", literal=True).any():
        return None
    with_points = cells.str.replace(",", ".", literal=True) if has_decimal_commas else cells
    numbers = with_points.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        unparsed = cells.filter(numbers.is_null()).drop_nulls()
        if not unparsed.str.to_lowercase().is_in(MISSING_SPELLINGS).all():
            return None
    return numbers if has_decimal_commas or _is_point_decimal(table, column, cells) else None


def _normalize_to_ascii(text: pl.Series) -> pl.Series:
    if (text.str.len_bytes() != text.str.len_chars()).any():
        # Normalising a superscript would turn 10² into 102.
        has_superscript = text.str.contains(r"\p{No}").fill_null(False)
        text = text.zip_with(has_superscript, text.str.normalize("NFKC")).str.replace_all(
            "\u2212", "-"
        )
    has_spaced_thousands = text.str.contains(_SPACED_THOUSANDS).fill_null(False)
    return (
        text.str.replace_all(r"[ '\u2019]", "").zip_with(has_spaced_thousands, text)
        if has_spaced_thousands.any()
        else text
    )


def _normalize_decimal_marks(
    table: SourceTable, column: SourceColumn, text: pl.Series
) -> pl.Series:
    if not text.str.contains(",", literal=True).any():
        is_decimal = _is_point_decimal(table, column, text)
        return text if is_decimal else text.str.replace_all(".", "", literal=True)
    mark = _infer_decimal_mark(table, column, text)
    thousands_mark = OTHER_MARK[mark]
    has_thousands = text.str.contains(
        rf"^{build_thousands_pattern(thousands_mark)}+(?:[{mark}][0-9]*)?$"
    ).fill_null(False)
    if not (
        requires_thousands_mark(text, thousands_mark).any()
        or _is_thousands_separator(table, text, thousands_mark)
    ):
        column.reject_cells(has_thousands, _format_ambiguous_mark_message(thousands_mark))
    if has_thousands.any():
        text = text.str.replace_all(thousands_mark, "", literal=True).zip_with(has_thousands, text)
    return text.str.replace(",", ".", literal=True) if mark == "," else text


def _infer_decimal_mark(table: SourceTable, column: SourceColumn, text: pl.Series) -> str:
    commas, points = requires_decimal_mark(text, ","), requires_decimal_mark(text, ".")
    if commas.any():
        column.reject_cells(
            points,
            f"but also {column.format_cell(find_first_true(commas))}, so it mixes decimal points "
            "with decimal commas. Use one of them throughout.",
        )
        return ","
    return "," if not points.any() and _get_decimal_marks(table) == {","} else "."


def _is_thousands_separator(table: SourceTable, text: pl.Series, mark: str) -> bool:
    """Return whether `mark` separates thousands, as in a column of 850, 975, 990 and 1,234.

    That needs several bare numbers in the hundreds, and the other decimal mark in other columns.
    """
    hundreds_count = text.str.contains(r"^[1-9][0-9]{2}$").sum()
    return hundreds_count >= _MIN_THREE_DIGIT_COUNT and _get_decimal_marks(table) == {
        OTHER_MARK[mark]
    }


def _is_point_decimal(table: SourceTable, column: SourceColumn, text: pl.Series) -> bool:
    """Return whether 1.234 is a decimal. Raises `InputError` if the rest of the file does not
    decide.
    """
    head = text.head(_HEAD_SIZE)
    if (
        head.str.contains(_CERTAINLY_DECIMAL).any()
        or not text.str.contains(".", literal=True).any()
    ):
        return True
    is_ambiguous = text.str.contains(rf"^{build_thousands_pattern('.')}$")
    if not is_ambiguous.any() or requires_decimal_mark(text, ".").any():
        return True
    if _is_thousands_separator(table, text, "."):
        return False
    marks = _get_decimal_marks(table)
    if "," in marks or (table.separator == ";" and not marks):
        column.reject_cells(is_ambiguous, _format_ambiguous_mark_message("."))
    return True


def _get_decimal_marks(table: SourceTable) -> set[str]:
    """Return the decimal marks of `table`, cached because each of thousands of columns may need
    them.
    """
    if table not in _DECIMAL_MARK_CACHE:
        _DECIMAL_MARK_CACHE[table] = detect_decimal_marks(
            table[name] for name in table.positions_by_name
        )
    return _DECIMAL_MARK_CACHE[table]


def _format_ambiguous_mark_message(mark: str) -> str:
    name = "comma" if mark == "," else "point"
    return (
        f"in which the {name} could mark decimals or thousands. Save the file with no thousands "
        "separators, with decimal points, and with commas between cells."
    )


def _check_all_parsed(column: SourceColumn, text: pl.Series, numbers: pl.Series) -> None:
    unparsed = numbers.is_null() & text.is_not_null()
    if not unparsed.any():
        return
    index = find_first_true(unparsed)
    if text.slice(index, 1).str.contains(_DATE).item():
        raise DateCellError(
            f"{column.title} holds {column.format_cell(index)}, which is a date or a clock time, "
            "where a number is needed. For follow-up between two dates, pass --entry and --exit."
        )
    # Declaring these missing would discard known values, and at one end of the range.
    problem = f"{column.title} holds {column.format_cell(index)}, which is not a number"
    if text.slice(index, 1).str.contains(_BOUND).item():
        raise NotANumberError(
            f"{problem} but a bound. Replace each bound in the data with a typical value beyond "
            "it, such as 0.5 for <1. Treating it as missing would bias the results."
        )
    if text.slice(index, 1).str.contains(_ANNOTATED_NUMBER).item():
        raise NotANumberError(f"{problem}. Write one number in each cell, with nothing beside it.")
    pair = format_argument(f"{column.name.strip()}={str(column.cells[index]).strip()}")
    raise NotANumberError(
        f"{problem}. Correct it, or pass --na {pair} if it means that the value is unknown."
    )
