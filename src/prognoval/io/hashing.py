"""The SHA-256 hash that identifies an input."""

import hashlib
import os
from pathlib import Path

from prognoval.io.parquet_files import list_parquet_files


def hash_path(path: Path) -> str:
    """Return the hash of a file's bytes, or of a Parquet directory's manifest.

    The manifest has the line "HASH  RELATIVE/PATH" for each data file in reading order, so the
    directory's own name, its timestamps and its marker files do not change the hash.
    Raises OSError if a file cannot be read, and InputError for a directory with no table.
    """
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    lines = (
        f"{hash_path(f)}  {f.relative_to(path).as_posix()}\n" for f in list_parquet_files(path)
    )
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()
