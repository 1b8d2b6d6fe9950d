"""The syntax of the right side of `--map INPUT=...`, beyond a column or a term."""

import shlex

from prognoval.core.formatting import quote_text

CONSTANT_PREFIX = "="
"""Starts a value that every patient has, so that the whole entry reads INPUT==VALUE."""
QUALIFIER_SEPARATOR = ":"
"""Separates a column from its unit, or from the levels that its values stand for."""


def is_constant(text: object) -> bool:
    """Return whether `text` is a value for every patient, and not the name of a column."""
    return isinstance(text, str) and text.startswith(CONSTANT_PREFIX) and text != CONSTANT_PREFIX


def format_map_option(name: str, column: str, qualifier: str) -> str:
    """Return the option, quoted for a shell, that maps the input `name` to a qualified `column`."""
    entry = f"{name}={column}{QUALIFIER_SEPARATOR}{qualifier}"
    return f"--map {shlex.quote(entry) if entry.isprintable() else quote_text(entry)}"
