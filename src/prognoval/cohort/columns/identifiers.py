"""Encodes ids as integer codes from 0, in the ids' sort order. As text, 00123 differs from 123."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from prognoval.core.arrays import BoolArray, Int32Array
from prognoval.io.table import SourceColumn
from prognoval.io.text import is_text_column, read_text

# Up to this many possible values for each row, marking those that occur is quicker than sorting.
_MAX_RANGE_PER_ROW = 16
_PREFIXED_NUMBER = re.compile(r"([A-Za-z][A-Za-z_#-]*|)[0-9]+")


@dataclass(frozen=True, eq=False)
class IdentifierColumn:
    """A column parsed as identifiers."""

    column: SourceColumn
    codes: Int32Array
    """Each row's code, or -1 where the id is missing."""
    missing: BoolArray | None


def read_identifiers(column: SourceColumn) -> IdentifierColumn:
    """Return the dense code of each id in `column`."""
    cells = _normalize_ids(column)
    observed = cells.drop_nulls()
    if observed.is_empty():
        ranks = np.empty(0, np.int32)
    else:
        ranks = (
            _rank_text(observed)
            if observed.dtype == pl.String
            else compute_dense_ranks(observed.to_numpy())
        )
    if not cells.has_nulls():
        return IdentifierColumn(column, ranks, None)
    missing, codes = cells.is_null().to_numpy(), np.full(len(cells), -1, np.int32)
    codes[~missing] = ranks
    return IdentifierColumn(column, codes, missing)


def compute_dense_ranks(values: NDArray[np.integer]) -> Int32Array:
    """Return each value's index among the sorted distinct values."""
    minimum, maximum = int(values.min()), int(values.max())
    if maximum - minimum >= _MAX_RANGE_PER_ROW * values.size:
        order = np.argsort(values)
        ordered, ranks = values[order], np.zeros(values.size, np.int32)
        ranks[order[1:]] = np.cumsum(ordered[1:] != ordered[:-1], dtype=np.int32)
        return ranks
    offsets = (values - minimum).astype(np.intp, copy=False)
    is_present = np.zeros(maximum - minimum + 1, np.bool_)
    is_present[offsets] = True
    return np.cumsum(is_present, dtype=np.int32).take(offsets) - np.int32(1)


def find_first_rows(codes: Int32Array) -> Int32Array:
    """Return the index of the first row that has each code, for codes from 0."""
    rows = np.empty(codes.max() + 1, np.int32)
    rows[codes[::-1]] = np.arange(codes.size - 1, -1, -1, dtype=np.int32)
    return rows


def _normalize_ids(column: SourceColumn) -> pl.Series:
    """Return the ids as integers if that is lossless, so that a file and its frame agree, or as
    text.
    """
    cells = column.cells
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        column.reject_cells(
            cells.abs() > (2**24 if cells.dtype == pl.Float32 else 2**53),
            "which is too long to be stored exactly as a number, so different ids may have "
            "become the same. Store the ids as text.",
        )
    if cells.dtype.is_integer() or cells.dtype.is_float():
        integers = cells.cast(pl.Int64, strict=False)
        if integers.eq_missing(cells).all():
            return integers
    elif (
        is_text_column(column)
        and (numbers := _parse_numeric_ids(cells.cast(pl.String))) is not None
    ):
        return numbers
    text = read_text(column)
    return text if (numbers := _parse_numeric_ids(text)) is None else numbers


def _parse_numeric_ids(text: pl.Series) -> pl.Series | None:
    """Return the numeric part of ids such as 17 or P0017, if it alone distinguishes them."""
    if not (example := _PREFIXED_NUMBER.fullmatch(str(text.first(ignore_nulls=True)))):
        return None
    if prefix := example[1]:
        if not text.str.starts_with(prefix).all():
            return None
        text = text.str.strip_prefix(prefix)
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() > text.null_count():
        return None
    if text.str.starts_with("+").any() or text.str.starts_with("-").any():
        return None
    # Two spellings of one number differ in length.
    lengths = text.str.len_bytes()
    has_mixed_padding = (
        lengths.min() != lengths.max() and (text.str.starts_with("0") & (lengths > 1)).any()
    )
    return None if has_mixed_padding else integers


def _rank_text(text: pl.Series) -> Int32Array:
    """Return the dense rank of each string. Grouping by hash means that only distinct ids are
    sorted.
    """
    groups = compute_dense_ranks(text.hash().to_numpy())
    distinct = text.gather(find_first_rows(groups))
    if not distinct.gather(groups).equals(text):
        return np.asarray(text.rank("dense").to_numpy(), np.int32) - np.int32(1)
    ranks = np.empty(len(distinct), np.int32)
    ranks[distinct.arg_sort().to_numpy()] = np.arange(len(distinct), dtype=np.int32)
    return ranks.take(groups)
