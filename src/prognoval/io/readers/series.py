"""Converts any one-dimensional array to a column, without pyarrow or a copy of plain numbers."""

import sys
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import polars as pl

from prognoval.core.arrays import BoolArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.io.table import RowLocator, SourceColumn

_SAMPLE_SIZE = 1_000
_MAX_COMPARED_TEXTS = 8
_UUID_BYTES = 16


def is_pandas(value: object, *classes: str) -> bool:
    """Return whether `value` is an instance of one of the pandas `classes`, without importing
    pandas.
    """
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, c) for c in classes))


def to_column(name: str, values: Any, rows: RowLocator) -> SourceColumn:
    """Return the array `values` as a column. Raises InputError unless it is one-dimensional."""
    if isinstance(values, pl.Series):
        values = _unwrap_binary(values)
        order = tuple(values.dtype.categories) if isinstance(values.dtype, pl.Enum) else ()
        return SourceColumn(name, values, rows, order=order, declared_levels=order)
    _check_one_dimension(name, values)
    if is_pandas(values, "Series", "Index"):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if is_pandas(values, "Categorical"):
        categories = to_column(name, values.categories, rows).cells
        codes = _set_nulls(pl.Series(values.codes), values.codes < 0)
        levels = tuple(map(str, values.categories))
        order = levels if values.ordered else ()
        return SourceColumn(
            name, categories.gather(codes), rows, order=order, declared_levels=levels
        )
    return SourceColumn(name, _to_series(values), rows)


def _unwrap_binary(cells: pl.Series) -> pl.Series:
    """Return an extension type's storage, with UUIDs and printable ASCII bytes as text."""
    if isinstance(cells.dtype, pl.BaseExtension):
        cells = cells.ext.storage()
    if cells.dtype != pl.Binary:
        return cells
    digits = cells.bin.encode("hex")
    if digits.str.contains("^(?:[2-7].)*$").all():
        return cells.cast(pl.String)
    if (cells.bin.size() == _UUID_BYTES).all():
        return digits.str.replace("^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    return cells


def _check_one_dimension(name: str, values: Any) -> None:
    is_unordered = isinstance(values, str | bytes | Mapping | Set)
    if is_unordered or getattr(values, "ndim", 1) != 1 or not hasattr(values, "__len__"):
        shape = f" of shape {tuple(values.shape)}" if hasattr(values, "shape") else ""
        raise InputError(
            f"Column {quote_text(name)} is a {type(values).__name__}{shape}. "
            "Give a list or a one-dimensional array, with one value for each patient."
        )


def _to_series(values: Any) -> pl.Series:
    if isinstance(values, np.ma.MaskedArray):
        return _set_nulls(_from_numpy(values.data), np.ma.getmaskarray(values))
    if hasattr(values, "isna"):
        return _from_pandas_extension(values)
    if hasattr(values, "__array__"):
        return _from_numpy(np.asarray(values))
    return _from_objects(list(values))


def _from_pandas_extension(values: Any) -> pl.Series:
    if values.dtype.kind in "biuf" and hasattr(values.dtype, "numpy_dtype"):
        dtype = values.dtype.numpy_dtype
        filled = values.to_numpy(dtype=dtype, na_value=dtype.type(0))
        return _set_nulls(_from_numpy(filled), values.isna())
    if values.dtype.type is str and len(values) > _SAMPLE_SIZE >= 10 * len(
        values[:_SAMPLE_SIZE].unique()
    ):
        # Converting Arrow's text to objects would take longer than factorizing it.
        texts = values if values.dtype.storage == "pyarrow" else np.asarray(values)
        codes, texts = sys.modules["pandas"].factorize(texts)
        return _from_codes(codes, texts.tolist())
    return _from_objects(np.where(values.isna(), np.array(None), values.astype(object)).tolist())


def _from_numpy(array: NDArray[Any]) -> pl.Series:
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind == "S":
        array = array.astype(str)
    if array.dtype.kind == "U" and (series := _from_low_cardinality_text(array)) is not None:
        return series
    if array.dtype.kind not in "biuf":
        return _from_objects(array.tolist())
    dtype = np.dtype(np.float64) if array.itemsize > 8 else array.dtype.newbyteorder("=")
    return pl.Series(np.ascontiguousarray(array, dtype))


def _from_low_cardinality_text(array: NDArray[np.str_]) -> pl.Series | None:
    """Encode `array` by one comparison for each distinct text, with no string for each row."""
    if len(array) <= _SAMPLE_SIZE:
        return None
    texts = np.unique(array[:: len(array) // _SAMPLE_SIZE]).tolist()
    if len(texts) > _MAX_COMPARED_TEXTS:
        return None
    codes = np.full(len(array), -1, np.int8)
    for position, text in enumerate(texts):
        codes += (array == text).view(np.int8) * np.int8(position + 1)
    return None if codes.min() < 0 else _from_codes(codes, texts)


def _from_codes(codes: NDArray[np.signedinteger], texts: list[str]) -> pl.Series:
    """A code of -1 is missing."""
    return pl.Series(texts, dtype=pl.Enum(texts)).gather(_set_nulls(pl.Series(codes), codes < 0))


def _from_objects(values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pl.Series(values, dtype=pl.String)
    if types in ({bool}, {np.bool_}):
        return pl.Series([None if value is None else bool(value) for value in values])
    if types in ({float}, {int, float}):
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if types == {int} and all(abs(value) < 2**63 for value in values if value is not None):
        return pl.Series(values, dtype=pl.Int64)
    # As text, mixed types are parsed cell by cell like a file. Polars would null the minority.
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)


def _set_nulls(series: pl.Series, is_missing: BoolArray) -> pl.Series:
    return series.set(pl.Series(is_missing), None) if is_missing.any() else series
