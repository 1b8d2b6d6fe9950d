"""Parses a column as labels: a few distinct levels, and each row's index among them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from prognoval.cohort.columns.levels import Level, find_exact_spellings
from prognoval.cohort.columns.numbers import to_floats
from prognoval.core.arrays import BoolArray
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.io.column_selection import fold_text
from prognoval.io.table import SourceColumn, find_first_true
from prognoval.io.text import build_type_error, is_text_column, read_text

type LevelCodes = NDArray[np.signedinteger]

_MAX_SPELLINGS_PER_LABEL = 20
_SMALL_CODES = range(-9, 100)
_NO_YES_PAIRS = (
    *(("no", "yes"), ("false", "true"), ("nein", "ja"), ("falsch", "wahr"), ("non", "oui")),
    *(("faux", "vrai"), ("no", "s\u00ed"), ("no", "si"), ("no", "s\u00ec"), ("n\u00e3o", "sim")),
    *(("nee", "ja"), ("nej", "ja"), ("nei", "ja"), ("nie", "tak"), ("n", "y")),
)


class TooManyLabelsError(InputError):
    """Raised for a column with too many levels. Callers add a hint for the column's role."""


@dataclass(frozen=True, eq=False)
class LabelColumn:
    """A column parsed as labels."""

    column: SourceColumn
    levels: tuple[Level, ...]
    """The levels that occur: numbers in ascending order, then text in alphabetical order."""
    codes: LevelCodes
    """Each row's index into `levels`, or -1 where the value is missing."""
    missing: BoolArray | None
    """The missing-value mask, or None if no value is missing."""

    @property
    def description(self) -> str:
        """The start of a message, such as `Column "status" holds 1 and 2`."""
        levels = format_truncated_list([level.quoted_text for level in self.levels])
        return f"{self.column.title} holds {levels}"

    def get_level_mask(self, level: Level) -> BoolArray:
        """Return the mask of the rows that have `level`."""
        mask: BoolArray = self.codes == self.levels.index(level)
        return mask

    def cite_level(self, level: Level) -> str:
        """Return `level` and the location of its first cell, for a message."""
        row = find_first_true(self.get_level_mask(level))
        return f"{level.quoted_text} at {self.column.format_location(row)}"

    def find_rarest_level(self) -> Level:
        """Return the level with the fewest rows."""
        return min(self.levels, key=lambda level: int(np.count_nonzero(self.get_level_mask(level))))

    def infer_booleans(self) -> dict[Level, bool] | None:
        """Return the boolean value of each level, if the column is clearly 0/1, yes/no or
        true/false.
        """
        from_codes = {level: bool(level.key) for level in self.levels if level.key in (0, 1)}
        from_text = {
            level: boolean
            for level in self.levels
            if (boolean := level.labelled_boolean) is not None
        }
        names = {fold_text(level.value_label or level.text): level for level in self.levels}
        for no, yes in _NO_YES_PAIRS:
            if names.keys() == {no, yes} and len(self.levels) == 2:
                from_text = {names[no]: False, names[yes]: True}
        if len(from_codes) == len(self.levels):
            return from_codes if from_text.items() <= from_codes.items() else None
        return from_text if len(set(from_text.values())) == len(self.levels) else None

    def find_level(self, label: object, option: str) -> Level | None:
        """Return the level whose code or value label is `label`, or None. Errors name `option`."""
        requested = Level.from_value(
            label, {level.text for level in self.levels if level.key == level.text}
        )
        matches = [level for level in self.levels if level.is_named_by(requested)]
        if len(matches) > 1:
            raise InputError(
                f"{self.description}, so {option} {requested.quoted_text} could be a code or a "
                "value label. Recode the column, or name it in the way that is not shared."
            )
        if not matches and requested.key in (0, 1) and (booleans := self.infer_booleans()):
            candidates = (
                level for level in booleans if not requested.is_number or level.key in (0, 1)
            )
            matches = [level for level in candidates if booleans[level] == bool(requested.key)]
        return matches[0] if matches else None

    def require_level(self, label: object, option: str) -> Level:
        """Return the level whose code or value label is `label`. Raises `InputError` if there is
        none.
        """
        if level := self.find_level(label, option):
            return level
        names = [
            name
            for candidate in self.levels
            for name in (candidate.text, candidate.value_label)
            if name
        ]
        raise InputError(
            f"{self.description}, but not {Level.from_value(label).quoted_text}."
            f"{format_suggestion(str(label), names)} Pass {option} with one of its values."
        )


def read_labels(column: SourceColumn, max_count: int) -> LabelColumn:
    """Parse `column` as labels. Raises `TooManyLabelsError` if it has over `max_count` levels."""
    spellings, codes = _factorize(column, max_count * _MAX_SPELLINGS_PER_LABEL)
    by_key: dict[float | str, Level] = {}
    for level in filter(None, spellings):
        by_key.setdefault(level.key, level)
    if len(by_key) > max_count:
        raise _make_too_many_labels_error(column)
    keys = sorted(by_key, key=lambda key: (isinstance(key, str), key))
    index_by_key = {key: index for index, key in enumerate(keys)}
    renumbered = [index_by_key[level.key] if level else -1 for level in spellings]
    if renumbered != list(range(len(spellings))):
        codes = np.array(renumbered, np.min_scalar_type(-len(spellings) - 1))[codes]
    levels = _attach_value_labels((by_key[key] for key in keys), column)
    return LabelColumn(column, levels, codes, codes < 0 if -1 in renumbered else None)


def _attach_value_labels(levels: Iterable[Level], column: SourceColumn) -> tuple[Level, ...]:
    value_labels = {
        Level.from_value(code).key: value_label for code, value_label in column.value_labels.items()
    }
    return tuple(replace(level, value_label=value_labels.get(level.key)) for level in levels)


def _factorize(column: SourceColumn, max_count: int) -> tuple[list[Level | None], LevelCodes]:
    """Return each distinct spelling (None if it means missing), and each row's index among them."""
    cells = column.cells
    if is_text_column(column) and column.numbers is not None and _has_integer_schema(column):
        values, codes = _factorize_numbers(column, column.numbers, max_count)
        return [None if np.isnan(value) else Level.from_value(value) for value in values], codes
    if is_text_column(column) or (cells.dtype == pl.Boolean and cells.has_nulls()):
        return _factorize_text(column, max_count)
    if cells.dtype == pl.Boolean:
        values, codes = _factorize_numbers(column, cells.to_numpy().view(np.int8), max_count)
        return [Level.from_value(bool(value)) for value in values], codes
    if not cells.dtype.is_numeric():
        raise build_type_error(column, "labels")
    is_integer_dtype = (
        cells.dtype in (pl.Int8, pl.Int16, pl.Int32, pl.Int64) and not cells.has_nulls()
    )
    numbers = cells.to_numpy() if is_integer_dtype else to_floats(column)
    values, codes = _factorize_numbers(column, numbers, max_count)
    if np.isinf(values).any():
        column.reject_cells(np.isinf(numbers), "which is infinite. Correct it, or empty the cell.")
    return [None if np.isnan(value) else Level.from_value(value) for value in values], codes


def _has_integer_schema(column: SourceColumn) -> bool:
    return column.schema is not None and column.schema.type in ("integer", "boolean")


def _factorize_numbers(
    column: SourceColumn, numbers: NDArray[np.number], max_count: int
) -> tuple[list[float], LevelCodes]:
    if small_codes := _factorize_small_integers(numbers):
        return small_codes
    values = pl.Series(numbers).unique().to_numpy()
    if len(values) > max_count:
        raise _make_too_many_labels_error(column)
    values = np.sort(values)
    return values.tolist(), np.searchsorted(values, numbers)


def _factorize_small_integers(numbers: NDArray[np.number]) -> tuple[list[float], LevelCodes] | None:
    """Factorize consecutive codes such as 0/1/2 without hashing or sorting, or return None."""
    with np.errstate(invalid="ignore"):
        codes = numbers.astype(np.int8)
    minimum, maximum = int(codes.min()), int(codes.max())
    if minimum not in _SMALL_CODES or maximum not in _SMALL_CODES or (codes != numbers).any():
        return None
    if not all((codes == value).any() for value in range(minimum + 1, maximum)):
        return None
    codes -= minimum
    return list(range(minimum, maximum + 1)), codes


def _factorize_text(column: SourceColumn, max_count: int) -> tuple[list[Level | None], LevelCodes]:
    cells = column.cells.cast(pl.String).fill_null("")
    first_indices = cells.arg_unique()
    if len(first_indices) > max_count:
        raise _make_too_many_labels_error(column)
    spellings = cells.gather(first_indices)
    codes = cells.cast(pl.Enum(spellings)).to_physical().cast(pl.Int32).to_numpy()
    texts = read_text(column.take(first_indices.to_numpy()))
    exact_spellings = find_exact_spellings(texts.drop_nulls())
    exact_spellings |= column.schema.exact_spellings if column.schema else frozenset()
    return [
        None if text is None else Level.from_value(text, exact_spellings) for text in texts
    ], codes


def _make_too_many_labels_error(column: SourceColumn) -> TooManyLabelsError:
    return TooManyLabelsError(
        f"Column {quote_text(column.name)} holds too many different values to be categories."
    )
