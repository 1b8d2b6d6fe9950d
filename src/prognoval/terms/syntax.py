"""Parses a term's structure with Python's grammar.

Python's parser sees none of the user's text: each name, number and string reaches it as `x`, and
every token has the same width, so that a node's column identifies its token. An input can therefore
be called `lambda` or `tumour.size`. The syntax tree is only read, never executed.
"""

import ast
from dataclasses import dataclass
from itertools import accumulate, pairwise

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.terms import limits
from prognoval.terms.tokens import Token, build_term_error, tokenize

_TOKEN_WIDTH = 4
_BRACKET_DEPTH_CHANGES = {"(": 1, "[": 1, ")": -1, "]": -1}
TOO_DEEP_MESSAGE = f"it is nested more than {limits.MAX_DEPTH} deep. Split it into several terms."


@dataclass(frozen=True)
class SyntaxTree:
    """A term's text, its tokens and its Python syntax tree."""

    text: str
    tokens: list[Token]
    root: ast.expr

    def get_token(self, node: ast.expr | ast.keyword) -> Token:
        """Return the first token of `node`."""
        return self.tokens[node.col_offset // _TOKEN_WIDTH]

    def build_error(self, node: ast.expr | ast.keyword, problem: str) -> InputError:
        """Return an error that states `problem` at the first token of `node`."""
        return build_term_error(self.text, self.get_token(node).start, problem)


def parse_syntax(text: str) -> SyntaxTree:
    """Return the syntax tree of `text`. Raises InputError if it is malformed or too long."""
    tokens = _tokenize_and_check(text)
    source = "".join((t.value if t.kind == "sign" else "x").ljust(_TOKEN_WIDTH) for t in tokens)
    try:
        return SyntaxTree(text, tokens, ast.parse(source, mode="eval").body)
    except SyntaxError as error:
        column = error.offset - 1 if error.offset else len(source)
        token = tokens[min(column // _TOKEN_WIDTH, len(tokens) - 1)]
        raise build_term_error(text, token.start, _describe_syntax_error(tokens)) from None


def compute_bracket_depths(tokens: list[Token]) -> list[int]:
    """Return the number of open brackets after each token."""
    return list(
        accumulate(
            _BRACKET_DEPTH_CHANGES.get(t.value, 0) if t.kind == "sign" else 0 for t in tokens
        )
    )


def _tokenize_and_check(text: str) -> list[Token]:
    if len(text) > limits.MAX_CHARACTERS or len(tokens := [*tokenize(text)]) > limits.MAX_TOKENS:
        raise InputError(
            f"The term {quote_text(text)} is too long: the limit is {limits.MAX_CHARACTERS:,} "
            f"characters and {limits.MAX_TOKENS} words and signs. Split it into several terms."
        )
    if not tokens:
        raise InputError("A term is empty.")
    for token, depth in zip(tokens, compute_bracket_depths(tokens), strict=True):
        if depth > limits.MAX_DEPTH:
            raise build_term_error(text, token.start, TOO_DEEP_MESSAGE)
    for previous, token in pairwise(tokens):
        if "sign" not in (previous.kind, token.kind):
            raise build_term_error(
                text,
                token.start,
                f"a sign such as * is missing before {quote_text(token.value)}. Put a name that "
                "holds spaces in backticks, as in `heart rate`, and text in quotes.",
            )
    return tokens


def _describe_syntax_error(tokens: list[Token]) -> str:
    if compute_bracket_depths(tokens)[-1]:
        return "the brackets do not match."
    if any(b.value == "=" and a.value != "knots" for a, b in pairwise(tokens)):
        return "compare with ==, <= or >=, since = alone is only for knots."
    return "something is missing or out of place."
