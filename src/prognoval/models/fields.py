"""The field types of model files and protocols, and the base class of their tables."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_exact, format_list, quote_text

MAX_TEXT_LENGTH = 2_000
UNION_TAGS = ("<rows>", "<term>")
"""The names of a union's members, which pydantic puts in an error's location."""
# Terminal control codes, bidirectional overrides and surrogates. Tabs and newlines are allowed.
_CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


class TomlRecord(BaseModel):
    """A TOML table. Its validators raise ValueError, to which loading adds the location."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, content: Any) -> Any:
        is_closed = isinstance(content, Mapping) and cls.model_config["extra"] == "forbid"
        for key in content if is_closed else ():
            if key not in cls.model_fields:
                field_names = list(cls.model_fields)
                hint = (
                    format_suggestion(str(key), field_names)
                    or f" The keys here are {format_list(field_names)}."
                )
                raise ValueError(f"There is no key {quote_text(str(key))}.{hint}")
        return content


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Start the message of any InputError with the `location` in the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {location}: {error}") from None


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def _check_printable(text: str) -> str:
    if _CONTROL_CHARACTERS.search(text):
        raise ValueError("It holds a control character. Type it again.")
    return text


def _parse_number_or_text(value: Any) -> float | str:
    if is_number(value):
        return float(value)
    if isinstance(value, str) and value.strip():
        return _check_printable(value)
    raise ValueError("It must be a number, or text in quotes.")


def _parse_class_label(value: Any) -> Any:
    return format_exact(value) if is_number(value) else value


def _parse_coefficients(value: Any) -> tuple[float, ...]:
    values = value if isinstance(value, list | tuple) else [value]
    if isinstance(value, Mapping):
        raise ValueError("Put a term that holds a dot in quotes.")
    if not all(map(is_number, values)):
        raise ValueError("It must be a number, or a list of numbers, without quotes.")
    return tuple(map(float, values))


def _check_not_nan(value: float) -> float:
    if math.isnan(value):
        raise ValueError("It must be a number.")
    return value


type FiniteFloat = Annotated[float, Field(strict=True, allow_inf_nan=False)]
type BoundFloat = Annotated[float, Field(strict=True), AfterValidator(_check_not_nan)]
"""A number, or inf or -inf for an open end."""
type PositiveFloat = Annotated[FiniteFloat, Field(gt=0)]
type NonNegativeFloat = Annotated[FiniteFloat, Field(ge=0)]
type Probability = Annotated[FiniteFloat, Field(ge=0, le=1)]
type NonNegativeInt = Annotated[int, Field(strict=True, ge=0)]
type StrictBool = Annotated[bool, Field(strict=True)]
type PrintableText = Annotated[
    str,
    Field(strict=True, min_length=1, max_length=MAX_TEXT_LENGTH),
    AfterValidator(_check_printable),
]
type NumberOrText = Annotated[float | str, PlainValidator(_parse_number_or_text)]
type ClassLabel = Annotated[PrintableText, BeforeValidator(_parse_class_label)]
type Coefficients = Annotated[tuple[float, ...], BeforeValidator(_parse_coefficients)]
type TimeUnit = Literal["hours", "days", "weeks", "months", "years"]
