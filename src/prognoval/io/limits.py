"""Limits on the size of an input."""

from prognoval.core.errors import InputError

MAX_ROWS = 50_000_000
MAX_TEXT_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 2 * 2**30
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_DIRECTORY_FILES = 100_000
MAX_SHEET_CELLS = 100_000_000
MAX_GROUP_ROWS = 2_000
MAX_LABELS = 50
MAX_LEVELS = 1_000
HEADER_SEARCH_ROWS = 100


def check_row_count(row_count: int, source: str) -> None:
    """Raise InputError, naming `source`, if `row_count` exceeds the limit."""
    if row_count > MAX_ROWS:
        raise InputError(
            f"There are more than {MAX_ROWS:,} rows in {source}, which is the limit. "
            "Use a random sample of the patients."
        )


def check_byte_count(byte_count: int, limit: int, source: str) -> None:
    """Raise InputError, naming `source`, if `byte_count` exceeds `limit`."""
    if byte_count > limit:
        raise InputError(
            f"The content of {source} is larger than {limit / 2**30:g} GiB, which is the limit. "
            "Keep only the columns you need, or save it as Parquet."
        )
