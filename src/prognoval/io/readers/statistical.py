"""Stata, SPSS and SAS files."""

from pathlib import Path
from typing import Any

lazy import polars as pl
lazy import pyreadstat

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io import limits
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.readers.statistical_dates import (
    DateConverter,
    check_calendar,
    convert_sas_dates,
    convert_spss_dates,
    convert_stata_dates,
)
from prognoval.io.table import RowLocator, SourceColumn, SourceTable

_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_DATE_CONVERTERS: dict[str, DateConverter] = {
    "read_dta": convert_stata_dates,
    "read_sav": convert_spss_dates,
    "read_sas7bdat": convert_sas_dates,
    "read_xport": convert_sas_dates,
}
_TRANSPORT_RECORD_BYTES = 80


def read_statistical(
    path: Path, selection: ColumnSelection, read_options: ReadOptions
) -> SourceTable:
    """Read `selection` from the file at `path`, with the value labels and date types."""
    _check_complete(path)
    _, metadata = _call_reader(path, read_options, metadataonly=True)
    limits.check_row_count(metadata.number_rows or 0, path.name)
    header = tuple(metadata.column_names)
    positions = selection.list_positions(header, path.name)
    # Codes that the file declares to be missing arrive as nulls.
    frame, metadata = _call_reader(
        path, read_options, usecols=[header[p] for p in positions], row_limit=limits.MAX_ROWS + 1
    )
    limits.check_row_count(frame.height, path.name)
    located = selection.locate_columns(header, path.name)
    for position in located.values():
        check_calendar(header[position], metadata.original_variable_types.get(header[position]))
    convert_dates = _DATE_CONVERTERS[_READERS[path.suffix.lower()]]
    columns = {p: _build_column(frame[header[p]], metadata, convert_dates) for p in positions}
    return SourceTable(path.name, header, columns, located)


def _check_complete(path: Path) -> None:
    """Reject a truncated SAS transport file. It declares no row count, so only its length shows
    that.
    """
    if path.suffix.lower() == ".xpt" and path.stat().st_size % _TRANSPORT_RECORD_BYTES:
        raise InputError(f"{path.name} is cut short or is not a SAS file. Export it again.")


def _call_reader(path: Path, read_options: ReadOptions, **options: object) -> Any:
    read = getattr(pyreadstat, _READERS[path.suffix.lower()])
    try:
        return read(
            path,
            encoding=read_options.encoding,
            output_format="polars",
            disable_datetime_conversion=True,
            **options,
        )
    except (UnicodeError, pyreadstat.ReadstatError) as error:
        if isinstance(error, UnicodeError) or "encoding" in str(error) or "character" in str(error):
            raise InputError(
                f"The text in {path.name} cannot be decoded. "
                "Name its encoding, such as --encoding cp1252."
            ) from error
        raise


def _build_column(cells: pl.Series, metadata: Any, convert_dates: DateConverter) -> SourceColumn:
    display_format = metadata.original_variable_types.get(cells.name) or ""
    is_number = cells.dtype.is_numeric() or cells.dtype == pl.Null
    if is_number and (dates := convert_dates(cells, display_format)) is not None:
        return SourceColumn(cells.name, dates, RowLocator())
    # Stata's default type has single precision, which the reader widens digit for digit.
    if metadata.readstat_variable_types.get(cells.name) == "float" and cells.dtype.is_float():
        cells = cells.cast(pl.Float32)
    labels = metadata.variable_value_labels.get(cells.name, {})
    return SourceColumn(
        cells.name,
        cells,
        RowLocator(),
        value_labels=labels,
    )
