"""Makes user-supplied text safe to display."""

import re

# Control characters, those that reorder a line, and those that XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+"
)
_ASCII_SUBSTITUTES = {
    "\N{EN DASH}": "-",
    "\N{EM DASH}": "-",
    "\N{MINUS SIGN}": "-",
    "\N{LESS-THAN OR EQUAL TO}": "<=",
    "\N{GREATER-THAN OR EQUAL TO}": ">=",
    "\N{MULTIPLICATION SIGN}": "x",
    "\N{SUPERSCRIPT TWO}": "2",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}


def sanitize_text(text: str) -> str:
    """Return `text` on one line, without characters that control a terminal or break SVG."""
    return _UNPRINTABLE.sub(" ", text)


def make_encodable(text: str, encoding: str) -> str:
    """Return sanitized `text` that `encoding` can represent, with escapes where it cannot."""
    return "".join(
        character if character.encode(encoding, "ignore") else _substitute_character(character)
        for character in sanitize_text(text)
    )


def _substitute_character(character: str) -> str:
    return (
        _ASCII_SUBSTITUTES.get(character) or character.encode("ascii", "backslashreplace").decode()
    )
