"""Ranges of a formula's tokens, split at the operators that are outside all brackets."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.terms import limits
from prognoval.terms.syntax import TOO_DEEP_MESSAGE
from prognoval.terms.tokens import Token, build_term_error, tokenize

_CLOSING_BRACKETS = {"(": ")", "[": "]"}


@dataclass(frozen=True, slots=True)
class TokenSpan:
    """The tokens of `source` from index `start` up to `stop`."""

    source: str
    all_tokens: list[Token]
    closing_indices: dict[int, int]
    """For the index of each opening bracket, that of its closing bracket."""
    start: int
    stop: int

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Tokenize a formula. Raises InputError if it is too long or its brackets do not match."""
        if len(text) > limits.MAX_LIST_CHARACTERS:
            raise InputError(
                f"The terms are longer than {limits.MAX_LIST_CHARACTERS:,} characters."
            )
        tokens = list(tokenize(text, extra_signs=":~."))
        for token, following in pairwise(tokens):
            if token.kind == following.kind == "sign" and token.value == following.value == ":":
                raise build_term_error(text, token.start, "remove the package's name and ::.")
        return cls(text, tokens, _match_brackets(text, tokens), 0, len(tokens))

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def tokens(self) -> list[Token]:
        return self.all_tokens[self.start : self.stop]

    @property
    def first(self) -> Token:
        return self.all_tokens[self.start]

    @property
    def text(self) -> str:
        return self.source[self._get_offset(self.start) : self._get_offset(self.stop)].strip()

    @property
    def is_name(self) -> bool:
        return len(self) == 1 and self.first.kind == "name"

    @property
    def is_bracketed(self) -> bool:
        return self.closing_indices.get(self.start) == self.stop - 1 and self.first.value == "("

    @property
    def function_name(self) -> str | None:
        """The name of the function, if the whole span is one call."""
        is_call = len(self) > 2 and self.first.kind == "name" and self.trim(1, 0).is_bracketed
        return self.first.value if is_call else None

    def trim(self, leading: int, trailing: int) -> TokenSpan:
        """Return the span without its `leading` first and `trailing` last tokens."""
        return self._slice(self.start + leading, self.stop - trailing)

    def has_sign(self, *signs: str) -> bool:
        """Return whether any of `signs` occurs, at any depth."""
        return any(token.kind == "sign" and token.value in signs for token in self.tokens)

    def iter_signs(self) -> Iterator[tuple[int, str]]:
        """Yield the index and value of each sign outside brackets, apart from unary minus."""
        index, follows_operand = self.start, False
        while index < self.stop:
            token = self.all_tokens[index]
            is_operand = token.kind != "sign" or token.value in ("(", "[", ".")
            if not is_operand and (follows_operand or token.value != "-"):
                yield index, token.value
            index, follows_operand = self.closing_indices.get(index, index) + 1, is_operand

    def split(self, signs: Collection[str]) -> list[tuple[str, TokenSpan]]:
        """Return the operands of `signs`, each with the sign before it ("" for the first)."""
        operands, start, previous_sign = [], self.start, ""
        for index, sign in self.iter_signs():
            if sign in signs:
                operands.append((previous_sign, self._slice(start, index)))
                start, previous_sign = index + 1, sign
        return [*operands, (previous_sign, self._slice(start, self.stop) if operands else self)]

    def build_error(self, problem: str) -> InputError:
        """Return an error that quotes the span, or the whole formula if the span is empty."""
        return InputError(f"In the formula, at {quote_text(self.text or self.source)}: {problem}")

    def _slice(self, start: int, stop: int) -> TokenSpan:
        return TokenSpan(self.source, self.all_tokens, self.closing_indices, start, stop)

    def _get_offset(self, index: int) -> int:
        return self.all_tokens[index].start if index < len(self.all_tokens) else len(self.source)


def _match_brackets(text: str, tokens: list[Token]) -> dict[int, int]:
    closing_indices: dict[int, int] = {}
    stack: list[int] = []
    for index, token in enumerate(tokens):
        if token.kind != "sign":
            continue
        if token.value in _CLOSING_BRACKETS:
            stack.append(index)
            if len(stack) > limits.MAX_DEPTH:
                raise build_term_error(text, token.start, TOO_DEEP_MESSAGE)
        elif token.value in _CLOSING_BRACKETS.values():
            if not stack or _CLOSING_BRACKETS[tokens[stack[-1]].value] != token.value:
                raise build_term_error(text, token.start, "the brackets do not match.")
            closing_indices[stack.pop()] = index
    if stack:
        raise build_term_error(text, tokens[stack[-1]].start, "the brackets do not match.")
    return closing_indices
