"""Splits a term's text into tokens that record their offsets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text

type TokenKind = Literal["number", "boolean", "date", "name", "text", "sign"]

KEYWORDS = ("and", "or", "not", "in")
# To `\w` a superscript is a letter, so that age² would name the column age2.
_SUPERSCRIPTS = "\u00b2\u00b3\u00b9\u2070-\u207f"
NAME_PATTERN = re.compile(rf"[^\W\d{_SUPERSCRIPTS}](?:[^\W{_SUPERSCRIPTS}]|\.)*")
_UNICODE_SIGNS = {"\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u00d7": "*", "\u2212": "-"}
_R_SIGNS = {"&": "and", "&&": "and", "|": "or", "||": "or", "!": "not", "%in%": "in"}
_SPELLINGS = _UNICODE_SIGNS | _R_SIGNS | {"^": "**"}
_BOOLEANS = {"TRUE": "1", "True": "1", "FALSE": "0", "False": "0"}
RESERVED_WORDS = (*KEYWORDS, *_BOOLEANS)
# Without these, a date would be a subtraction or a division.
_DATE = (
    r"(?:[0-9]{4}[-/][0-9]{1,2}[-/][0-9]{1,2}(?:[T ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?)?"
    r"|(?:19|20)[0-9]{2}-(?:0[1-9]|1[0-2])"
    r"|[0-9]{1,2}(?P<mark>[-/.])[0-9]{1,2}(?P=mark)[0-9]{4})(?![0-9.])"
)
_TOKEN = re.compile(
    rf"(?P<date>{_DATE})"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"
    rf"|(?P<name>{NAME_PATTERN.pattern}|`[^`]+`)"
    r"""|(?P<text>'[^']*'|"[^"]*")"""
    rf"|(?P<sign>\*\*|[=!<>]=|&&?|\|\|?|%in%|[-!+*/^<>=(),\[\]{''.join(_UNICODE_SIGNS)}])"
    r"|(?P<stray>\S)"
)
_HINTS_BY_CHARACTERS = {
    "'\"`": "The quote is not closed.",
    "\u2018\u2019\u201c\u201d": "Replace curly quotes with straight ones.",
    "~": "Write not.",
    ":": "Write a product with *, and a range as a list such as c(1, 2, 3).",
    "\u00b2\u00b3": "Write a power with ^.",
    "\u2013\u2014": "Write a minus sign as -.",
}
_BACKTICK_HINT = "If it is part of an input's name, put the name in backticks: `a name`."


@dataclass(frozen=True)
class Token:
    """One number, name, string or sign, which starts at the offset `start`."""

    kind: TokenKind
    value: str
    """The text without its quotes. A sign has its Python spelling."""
    start: int


def build_term_error(text: str, start: int, problem: str) -> InputError:
    """Return an error that quotes the term `text` and states `problem` at the offset `start`."""
    return InputError(f"In the term {quote_text(text)}, at character {start + 1}: {problem}")


def tokenize(text: str, extra_signs: str = "") -> Iterator[Token]:
    """Yield the tokens of `text`. `extra_signs` are further characters to accept as signs."""
    for match in _TOKEN.finditer(text):
        kind, raw_text, start = match.lastgroup, match[0], match.start()
        if kind == "stray" and raw_text in extra_signs:
            kind = "sign"
        if kind == "stray":
            hint = next(
                (
                    hint
                    for characters, hint in _HINTS_BY_CHARACTERS.items()
                    if raw_text in characters
                ),
                _BACKTICK_HINT,
            )
            description = (
                quote_text(raw_text) if raw_text.isprintable() else f"U+{ord(raw_text):04X}"
            )
            raise build_term_error(text, start, f"{description} cannot be used. {hint}")
        if kind == "sign" or raw_text in KEYWORDS:
            yield Token("sign", _SPELLINGS.get(raw_text, raw_text), start)
        elif raw_text in _BOOLEANS:
            yield Token("boolean", _BOOLEANS[raw_text], start)
        else:
            yield Token(
                cast("TokenKind", kind),
                raw_text[1:-1] if raw_text[0] in "'\"`" else raw_text,
                start,
            )
