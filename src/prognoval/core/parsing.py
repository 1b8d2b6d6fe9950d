"""Parses numbers that a user entered for an option, with errors that name its flag."""

import math
from decimal import Decimal, InvalidOperation

from prognoval.core.errors import InputError


def format_flag(option_name: str) -> str:
    """Return the command-line spelling of an option: `--min-cell` for `min_cell`."""
    return "--" + option_name.replace("_", "-")


def parse_number(option_name: str, raw_value: object) -> float:
    """Return `raw_value` as a finite float. A percentage such as 20% gives 0.2."""
    text = str(raw_value).strip()
    try:
        value = float(Decimal(text.removesuffix("%")).scaleb(-2 * text.endswith("%")))
    except InvalidOperation, ArithmeticError, ValueError:
        value = math.nan
    if not math.isfinite(value):
        hint = " Use a decimal point, and repeat the option for several." if "," in text else ""
        raise InputError(f'{format_flag(option_name)} must be a number, not "{text}".{hint}')
    return value


def parse_probability(option_name: str, raw_value: object, *, is_closed: bool = False) -> float:
    """Return `raw_value` as a probability, which may be 0 or 1 only if `is_closed`."""
    value = parse_number(option_name, raw_value)
    if not (0 <= value <= 1 if is_closed else 0 < value < 1):
        bounds = "from 0 to 1" if is_closed else "above 0 and below 1"
        resembles_percentage = 1 <= value < 100 and "%" not in str(raw_value)
        hint = f" For {raw_value} in 100, write {raw_value}%." if resembles_percentage else ""
        raise InputError(
            f"{format_flag(option_name)} must be a probability {bounds}, not {raw_value}.{hint}"
        )
    return value


def parse_integer(option_name: str, raw_value: object, minimum: int, maximum: int | None) -> int:
    """Return `raw_value` as an integer from `minimum` to `maximum`, or with no upper bound."""
    value = parse_number(option_name, raw_value)
    if not (value.is_integer() and minimum <= value and (maximum is None or value <= maximum)):
        bounds = f"from {minimum:,} " + ("upwards" if maximum is None else f"to {maximum:,}")
        raise InputError(
            f"{format_flag(option_name)} must be a whole number {bounds}, not {raw_value}."
        )
    return int(value)
