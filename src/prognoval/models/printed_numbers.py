"""Numbers that keep the precision with which they were printed."""

import re
from decimal import Decimal
from typing import Annotated, Self

from pydantic import BeforeValidator

_NUMERAL = re.compile(r"[+-]?(?:[0-9]{1,20}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?%?")


class FloatLiteral(float):
    """A float with its source text, in which 0.10 is more precise than 0.1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def parse_printed_number(printed: str) -> tuple[float, float]:
    """Return the value of `printed`, and half a unit in its last digit."""
    number = Decimal(printed.removesuffix("%")).scaleb(-2 * printed.endswith("%"))
    return float(number), 0.5 * 10.0 ** int(number.as_tuple().exponent)


def _to_printed_text(value: object) -> str:
    text = value.text if isinstance(value, FloatLiteral) else str(value).replace(" %", "%")
    if not _NUMERAL.fullmatch(text):
        raise ValueError('It must be a number as it was printed, such as 0.20 or "20%".')
    return text


type PrintedNumber = Annotated[str, BeforeValidator(_to_printed_text)]
