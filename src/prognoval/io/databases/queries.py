"""Checks the text of a user's SQL query. The database itself parses and runs it."""

import re

from prognoval.core.errors import InputError

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_SELECT = re.compile(r"[\s(]*(select|with|from|values|table)(\s|\(|\*)", re.IGNORECASE)
_MATCHED_LITERAL = re.compile(
    r"'|\$|(?:(?<![<>])=|<>|\bbetween\b)[\s(]*(?:\"|(?![01]\b)\d)|\bin\s*\(\s*[\d\"]", re.IGNORECASE
)


def _strip_comments(text: str) -> str:
    return re.sub(f"({_QUOTED})|{_COMMENT}", lambda match: match[1] or " ", text, flags=re.DOTALL)


def is_select(text: str) -> bool:
    """Return whether `text` starts as a query does, after any comments."""
    return _SELECT.match(_strip_comments(text)) is not None


def check_single_select(text: str) -> None:
    """Raise InputError unless `text` is one statement, which starts as a query does."""
    if not is_select(text):
        raise InputError(
            "The query must be one SELECT statement, or the path of a .sql file that holds one. "
            "To read a whole table or view, pass its name to --table."
        )
    if ";" in re.sub(_QUOTED, "x", _strip_comments(text)).rstrip("; \t\r\n"):
        raise InputError(
            "The query has several statements, and only one SELECT is run. Replace temporary "
            "tables by a WITH clause."
        )


def may_identify_patients(text: str) -> bool:
    """Return whether a query has a comment, or a literal that could be a patient's id or name."""
    return _strip_comments(text) != text or _MATCHED_LITERAL.search(text) is not None
