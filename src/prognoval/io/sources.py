"""Opens any kind of source as a table."""

import os
from dataclasses import replace

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.paths import expand_path
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.databases.source import DatabaseSource
from prognoval.io.readers.arrow import is_arrow_table
from prognoval.io.readers.files import read_file
from prognoval.io.readers.frames import read_frame
from prognoval.io.table import SourceTable
lazy from prognoval.io.databases.reader import read_database


def open_table(data: object, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read the columns in `selection` from `data`, with the file options in `read_options`.

    `data` is a path, a `DatabaseSource`, a pandas or polars frame, an Arrow table or stream, or a
    dict of arrays. A stream is consumed, so a caller that opens it twice must pass it through
    `buffer_stream`. Raises InputError if `data` cannot be read, lacks a required column or has no
    rows.
    """
    if any(not isinstance(name, str) or not name.strip() for name in selection.required):
        raise InputError("Name each column with text that is not empty.")
    if isinstance(data, SourceTable):  # Already read, as when the broker has joined two sources.
        return replace(data, positions_by_name=selection.locate_columns(data.header, data.name))
    if isinstance(data, DatabaseSource):
        table = read_database(data, selection, read_options)
    elif isinstance(data, str | os.PathLike):
        table = read_file(expand_path(data), selection, read_options)
    else:
        table = read_frame(data, selection, read_options)
    if table.height == 0:
        hint = " An Arrow stream can be read only once." if is_arrow_table(data) else ""
        raise InputError(f"The table ({table.name}) has column names but no rows.{hint}")
    return table
