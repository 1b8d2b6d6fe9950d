"""Checks the format version that every stored file declares."""

from prognoval.core.errors import InputError


def is_supported_format(version: object, max_version: int, subject: str = "It") -> bool:
    """Return whether `version` is from 1 to `max_version`. Raises InputError if it is later."""
    if type(version) is int and version > max_version:
        raise InputError(
            f"{subject} is in format {version}, which needs a later prognoval. This one reads "
            f"format {max_version}."
        )
    return version in range(1, max_version + 1) and version is not True
