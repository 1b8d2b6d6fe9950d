"""Arrow tables and streams, with the metadata that polars drops or rejects.

Polars keeps neither the level order nor the ordered flag of a dictionary column, and it rejects a
time zone such as +05:30.
"""

import re
from typing import Any

lazy import polars as pl
lazy import pyarrow as pa

from prognoval.io.readers.checks import translate_errors
from prognoval.io.readers.series import is_pandas, to_column
from prognoval.io.table import RowLocator, SourceColumn

_FRACTIONAL_OFFSET = re.compile(r"([+-])(\d\d):?(?!00)(\d\d)")


def is_arrow_table(data: object) -> bool:
    """Return whether `data` can be read only through the Arrow PyCapsule interface."""
    if not (hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")):
        return False
    return not (
        is_pandas(data, "DataFrame", "Series") or isinstance(data, pl.DataFrame | pl.Series)
    )


def buffer_stream(data: object) -> Any:
    """Return an Arrow stream as a pyarrow table, which can be read repeatedly.

    Any other `data` is returned as it is. Raises InputError if the stream fails or is no table.
    """
    if not is_arrow_table(data) or isinstance(data, pa.Table):
        return data
    with translate_errors("The Arrow stream cannot be read", "Pass a table with named columns."):
        if hasattr(data, "__arrow_c_stream__"):
            return pa.RecordBatchReader.from_stream(data).read_all()
        return pa.Table.from_batches([pa.record_batch(data)])


def convert_arrow_column(table: Any, position: int, rows: RowLocator) -> SourceColumn:
    """Return the column at `position` of a pyarrow `table`."""
    field, array = table.field(position), table.column(position)
    offset = _FRACTIONAL_OFFSET.fullmatch(getattr(field.type, "tz", None) or "")
    if offset:
        return SourceColumn(field.name, _format_timestamps(array, offset), rows)
    # Polars describes its own Enum and Categorical types in the field's metadata.
    is_from_polars = any(key.startswith(b"_PL_") for key in field.metadata or ())
    if is_from_polars or not pa.types.is_dictionary(field.type):
        return to_column(field.name, _to_series(table.select([position])), rows)
    array = array.unify_dictionaries()
    values = array.cast(field.type.value_type)
    cells = to_column(field.name, _to_series(pa.table([values], [field.name])), rows).cells
    dictionary = array.chunk(0).dictionary.to_pylist() if array.num_chunks else []
    levels = tuple(str(level) for level in dictionary if level is not None)
    order = levels if field.type.ordered else ()
    return SourceColumn(field.name, cells, rows, order=order, declared_levels=levels)


def _to_series(single_column_table: Any) -> pl.Series:
    return pl.DataFrame(single_column_table).to_series()


def _format_timestamps(array: Any, offset: re.Match[str]) -> pl.Series:
    """Return ISO 8601 text, the only form in which polars can hold both the clock and `offset`."""
    sign, hours, minutes = offset.groups()
    utc = _to_series(pa.table([array.cast(pa.timestamp(array.type.unit))], ["utc"]))
    local = utc.dt.offset_by(f"{sign.strip('+')}{hours}h{minutes}m")
    return local.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{sign}{hours}:{minutes}")
