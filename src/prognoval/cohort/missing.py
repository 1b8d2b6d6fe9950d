"""Applies the missing-value rule, which rejects or drops incomplete rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from prognoval.core.arrays import BoolArray
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_count, format_truncated_list, quote_text
from prognoval.core.notices import CohortNotice, RowsDropped
from prognoval.core.summaries import SourceSummary
from prognoval.io.table import CellSeries, SourceColumn, SourceTable, find_first_true
from prognoval.io.text import read_text


class MaskedColumn(Protocol):
    """A parsed column with its missing-value mask."""

    @property
    def column(self) -> SourceColumn: ...
    @property
    def missing(self) -> BoolArray | None: ...


@dataclass(frozen=True, eq=False)
class CompleteRows:
    """The rows that remain after the missing-value rule."""

    source: SourceSummary
    mask: BoolArray | None = None
    """The mask of the remaining rows, or None if all remain."""
    notices: tuple[CohortNotice, ...] = ()

    def select[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        """Return the elements of `values` on the remaining rows."""
        return values if self.mask is None else values[self.mask]


def find_complete_rows(
    table: SourceTable,
    columns: Iterable[MaskedColumn],
    read_options: ReadOptions,
    *,
    can_impute: bool = False,
) -> CompleteRows:
    """Return the rows with no missing value in `columns`.

    Raises `InputError` if values are missing and `read_options` does not allow dropping them. With
    `can_impute`, the message also suggests imputation.
    """
    missing_masks: dict[SourceColumn, BoolArray] = {}
    for parsed in columns:
        if parsed.missing is not None:
            missing_masks[parsed.column] = missing_masks.get(parsed.column, False) | parsed.missing
    if not missing_masks:
        return CompleteRows(SourceSummary(table.name, table.height, sha256=table.sha256))
    for column, missing in missing_masks.items():
        check_has_values(column, missing)
    if read_options.missing == "refuse":
        descriptions = " ".join(
            f"{describe_missing(column, missing)}." for column, missing in missing_masks.items()
        )
        raise InputError(
            f"{descriptions} Fill in what is missing, or pass --missing drop to leave those rows "
            f"out.{' To keep them, pass --missing impute.' if can_impute else ''}"
        )
    return _drop_incomplete_rows(table, missing_masks)


def check_has_values(column: SourceColumn, missing: BoolArray | None) -> None:
    """Raise `InputError` if every value of `column` is missing."""
    if missing is not None and missing.all():
        raise InputError(
            f"{column.title} has no values, so no rows are left. Fill it in or name another."
        )


def describe_missing(column: SourceColumn, missing: BoolArray) -> str:
    """Return a clause with the number of missing values in `column`, and the first location."""
    count = int(np.count_nonzero(missing))
    preposition = "at" if count == 1 else "the first at"
    return (
        f"{column.title} has {format_count(count, 'missing value')}, "
        f"{preposition} {column.format_location(find_first_true(missing))}"
    )


def format_missing_counts(counts: Iterable[tuple[str, int]]) -> str:
    """Return the nonzero `counts` with their column names, such as `3 in "age"`."""
    return format_truncated_list(
        [f"{count:,} in {quote_text(name)}" for name, count in counts if count]
    )


def check_no_missing(column: SourceColumn, missing: BoolArray | None, hint: str) -> None:
    """Raise `InputError`, ending in `hint`, if `missing` marks any row."""
    if missing is not None and missing.any():
        raise InputError(f"{describe_missing(column, missing)}. {hint}")


def read_complete_text(column: SourceColumn, hint: str) -> CellSeries:
    """Return the text of `column`. Raises `InputError`, ending in `hint`, if a cell is missing."""
    text = read_text(column)
    check_no_missing(column, text.is_null().to_numpy(), hint)
    return text


def _drop_incomplete_rows(
    table: SourceTable, missing_masks: dict[SourceColumn, BoolArray]
) -> CompleteRows:
    is_incomplete = np.logical_or.reduce(list(missing_masks.values()))
    dropped_count = int(np.count_nonzero(is_incomplete))
    counts = {
        column.name.strip(): int(np.count_nonzero(mask)) for column, mask in missing_masks.items()
    }
    if dropped_count == table.height:
        raise InputError(
            f"No rows are left, because every row has a missing value "
            f"({format_missing_counts(counts.items())}). Fill them in, or leave out a column."
        )
    notice = RowsDropped(dropped_count, table.height, counts)
    source = SourceSummary(table.name, table.height, dropped_count, counts, table.sha256)
    return CompleteRows(source, ~is_incomplete, (notice,))
