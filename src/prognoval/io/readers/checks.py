"""The input checks and error translation that every reader shares."""

import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

lazy import polars as pl

from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.parsing import format_flag


def check_readable(path: Path) -> None:
    """Raise InputError unless `path` is a readable regular file that is not empty."""
    try:
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            path.open("rb").close()
    except (FileNotFoundError, ValueError) as error:
        raise InputError(f"There is no file {path}. Give the path of a local file.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is a directory or a stream. Give the path of one file.")
    if status.st_size == 0:
        raise InputError(f"{path.name} is empty. Save or export it again.")


def check_file_options(
    read_options: ReadOptions, kind: str, accepted: Collection[str] = ()
) -> None:
    """Raise InputError for a file option in `read_options` that is not `accepted` for `kind`."""
    for option in ("sheet", "encoding", *(() if read_options.is_shared else ("hidden_rows",))):
        if getattr(read_options, option) is not None and option not in accepted:
            raise InputError(f"{format_flag(option)} does not apply to {kind}. Leave it out.")


@contextmanager
def translate_errors(problem: str, hint: str) -> Iterator[None]:
    """Re-raise any library exception as an InputError that states `problem` and `hint`.

    Parsers raise many different exception types on damaged input.
    """
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{problem}: memory ran out. Use fewer rows or columns.") from error
    except (Exception, pl.exceptions.PanicException) as error:
        detail = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(f"{problem} ({quote_text(detail)}). {hint}") from error
