"""Lists the data files of a directory of Parquet files."""

import re
from pathlib import Path

from prognoval.core.errors import InputError
from prognoval.io import limits

PARQUET_EXTENSIONS = (".parquet", ".parq", ".pq")
_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.avro": "Iceberg"}


def list_parquet_files(directory: Path) -> list[Path]:
    """Return the data files below `directory`, with part-2 before part-10.

    Names that start with "." or "_" are metadata, unless they are partitions such as _year=2020.
    Raises InputError if there are none or too many, or if a transaction log selects among them.
    """
    for pattern, table_format in _TRANSACTION_LOGS.items():
        if any(directory.glob(pattern)):
            raise InputError(
                f"{directory} is a {table_format} table, whose files can hold deleted rows. "
                "Export its current version as Parquet."
            )
    files: list[Path] = []
    for parent, subdirectories, names in directory.walk(
        on_error=_raise_error, follow_symlinks=True
    ):
        subdirectories[:] = [n for n in subdirectories if "=" in n or not n.startswith((".", "_"))]
        files += [parent / name for name in names if _is_parquet_part(parent / name)]
        if len(files) > limits.MAX_DIRECTORY_FILES:
            raise InputError(
                f"{directory} has more than {limits.MAX_DIRECTORY_FILES:,} files, the limit."
            )
    if not files:
        raise InputError(f"{directory} is a directory with no Parquet files. Name one data file.")
    return sorted(files, key=lambda file: _build_sort_key(file.relative_to(directory)))


def _is_parquet_part(path: Path) -> bool:
    if path.name.startswith((".", "_")):
        return False
    if path.suffix.lower() in PARQUET_EXTENSIONS:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:  # Hive and Athena write no extension.
        return file.read(4) == b"PAR1"


def _build_sort_key(relative_path: Path) -> tuple[str, str]:
    text = relative_path.as_posix()
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), text), text


def _raise_error(error: OSError) -> None:
    """Path.walk would skip a partition that cannot be listed."""
    raise error
