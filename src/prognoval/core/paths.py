"""Expands and normalises the paths that users supply."""

import os
import unicodedata
from pathlib import Path

from prognoval.core.errors import InputError
from prognoval.core.urls import is_connection_string, is_url, redact_url


def expand_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` with ~ expanded. Raises InputError for a URL, which may hold a password."""
    if is_url(path):
        raise InputError(f"There is no file {redact_url(str(path))}. Give a local path, not a URL.")
    if is_connection_string(os.fspath(path)):
        raise InputError(
            "A connection string was given in place of a path. It is not shown, since it may hold "
            "a password. Name a database with a URL such as postgresql://USER@HOST/DATABASE."
        )
    # Path.expanduser would raise on a name such as "~draft.csv".
    return Path(os.path.expanduser(path))  # noqa: PTH111


def fold_path(path: str | os.PathLike[str]) -> str:
    """Return a key that is equal for paths that Windows or macOS takes for the same file."""
    return unicodedata.normalize("NFC", os.fspath(path)).casefold()
