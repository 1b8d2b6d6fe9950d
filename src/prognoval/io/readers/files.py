"""Chooses a path's reader by its extension."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.io.column_selection import ColumnSelection
from prognoval.io.hashing import hash_path
from prognoval.io.parquet_files import PARQUET_EXTENSIONS
from prognoval.io.readers.checks import check_file_options, check_readable, translate_errors
from prognoval.io.readers.columnar import read_ipc, read_parquet
from prognoval.io.readers.delimited import read_delimited
from prognoval.io.readers.directories import read_directory
from prognoval.io.table import SourceTable
lazy from prognoval.io.readers import archives, r_data, statistical
lazy from prognoval.io.readers.workbooks import workbook

_DAMAGE_HINT = "It may be damaged, cut short or another kind of file. Save or export it again."


@dataclass(frozen=True)
class _FileFormat:
    kind: str
    extensions: tuple[str, ...]
    get_reader: Callable[[], Callable[[Path, ColumnSelection, ReadOptions], SourceTable]]
    """Deferred, so that only the reader in use is imported."""
    options: tuple[str, ...] = ()


_TEXT_EXTENSIONS = (".csv", ".tsv", ".tab", ".txt")
_GZIPPED_TEXT_EXTENSIONS = tuple(f"{extension}.gz" for extension in _TEXT_EXTENSIONS)
_ENCODING, _WORKBOOK_OPTIONS = ("encoding",), ("sheet", "hidden_rows")
_FORMATS = (
    _FileFormat("a text file", _TEXT_EXTENSIONS, lambda: read_delimited, _ENCODING),
    _FileFormat("a gzipped text file", _GZIPPED_TEXT_EXTENSIONS, lambda: read_delimited, _ENCODING),
    _FileFormat(
        "an Excel workbook",
        (".xlsx", ".xlsm", ".xls"),
        lambda: workbook.read_workbook,
        _WORKBOOK_OPTIONS,
    ),
    _FileFormat(
        "an OpenDocument workbook", (".ods",), lambda: workbook.read_workbook, _WORKBOOK_OPTIONS
    ),
    _FileFormat("a Parquet file", PARQUET_EXTENSIONS, lambda: read_parquet),
    _FileFormat("an Arrow file", (".feather", ".arrow", ".arrows", ".ipc"), lambda: read_ipc),
    _FileFormat(
        "an R file", (".rds", ".rdata", ".rda"), lambda: r_data.read_r_data, ("sheet", "encoding")
    ),
    _FileFormat("a Stata file", (".dta",), lambda: statistical.read_statistical, _ENCODING),
    _FileFormat("an SPSS file", (".sav", ".zsav"), lambda: statistical.read_statistical, _ENCODING),
    _FileFormat(
        "a SAS file", (".sas7bdat", ".xpt"), lambda: statistical.read_statistical, _ENCODING
    ),
)
_EXTENSIONS = tuple(extension for file_format in _FORMATS for extension in file_format.extensions)


def read_file(path: Path, selection: ColumnSelection, read_options: ReadOptions) -> SourceTable:
    """Read `selection` from a file, a zip of one file, or a directory of Parquet files.

    The table has the name and hash of `path`. Raises InputError if `path` cannot be read, or if
    `read_options` has an option that does not apply to its format.
    """
    with translate_errors(f"{path.name} cannot be read", _DAMAGE_HINT):
        if path.is_dir():
            check_file_options(read_options, "a directory of Parquet files")
            table = read_directory(path.absolute(), selection)
        elif path.suffix.lower() == ".zip":
            check_readable(path)
            with archives.extract_table(path, _EXTENSIONS) as member:
                table = replace(_read_single_file(member, selection, read_options), name=path.name)
        else:
            table = _read_single_file(path, selection, read_options)
        return replace(table, sha256=hash_path(path))


def _read_single_file(
    path: Path, selection: ColumnSelection, read_options: ReadOptions
) -> SourceTable:
    check_readable(path)
    file_format = _find_format(path)
    check_file_options(read_options, file_format.kind, file_format.options)
    with translate_errors(f"{path.name} cannot be read as {file_format.kind}", _DAMAGE_HINT):
        # An absolute path cannot be taken for a URL or have its ~ expanded by a library.
        return file_format.get_reader()(path.absolute(), selection, read_options)


def _find_format(path: Path) -> _FileFormat:
    for file_format in _FORMATS:
        if path.name.lower().endswith(file_format.extensions):
            return file_format
    raise InputError(
        f"{path.name} is not a kind of file that can be read. "
        f"Use one of {', '.join(_EXTENSIONS)}, or a .zip of one such file. "
        "For a database, use sqlite:///FILE or duckdb:///FILE."
    )
