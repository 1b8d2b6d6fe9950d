"""Formats numbers, lists and quoted text for sentences and labels."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Protocol

_MAX_QUOTE_LENGTH = 60


def format_number(value: float, digits: int = 3) -> str:
    """Return `value` to `digits` significant digits, with no exponent or trailing zeros.

    The integer part is never rounded to fewer digits.
    """
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value + 0.0:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def format_precise(value: float) -> str:
    """Return `value` to seven significant digits, with no exponent or thousands separator."""
    return format_number(value, 7).replace(",", "")


def format_exact(value: float) -> str:
    """Return the shortest text that parses back to `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")


def format_percent(proportion: float, digits: int = 2) -> str:
    """Return `proportion` as a percentage. A value below 1 is never rounded to 100%."""
    while proportion < 1 and format_number(100 * proportion, digits) == "100" and digits < 15:
        digits += 1
    return f"{format_number(100 * proportion, digits)}%"


def format_p_value(p_value: float) -> str:
    """Return text such as `P = 0.03` or `P < 0.001`."""
    return "P < 0.001" if p_value < 0.001 else f"P = {format_number(p_value, 2)}"


def format_distinct_numbers(values: Sequence[float], *, as_percent: bool = False) -> list[str]:
    """Format `values` with the fewest significant digits, from three, that distinguish them."""
    formatter = format_percent if as_percent else format_number
    for digits in range(3, 18):
        texts = [formatter(value, digits) for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts


def format_count(count: float, noun: str) -> str:
    """Return `count` with `noun`, which is pluralised unless `count` is 1."""
    return f"{round(count):,} {noun}" + ("" if count == 1 else "s")


def quote_text(text: str) -> str:
    """Return `text` in double quotes, truncated and with control characters replaced by spaces."""
    printable = "".join(
        character if character.isprintable() else " " for character in text[:_MAX_QUOTE_LENGTH]
    )
    return f'"{printable}..."' if len(text) > _MAX_QUOTE_LENGTH else f'"{printable}"'


def format_argument(text: str) -> str:
    """Return `text` as a command-line argument, quoted if necessary."""
    return text if re.fullmatch(r"[\w.,+=-]+", text) else quote_text(text)


def format_truncated_list(items: Sequence[str], max_count: int = 8) -> str:
    """Return the first `max_count` of `items` as a list in prose, with a count of any others."""
    return format_list(
        [*items[:max_count], f"{len(items) - max_count:,} more"]
        if len(items) > max_count
        else items
    )


def format_list(items: Sequence[str], conjunction: str = "and") -> str:
    """Return `items` as a list in prose, such as `a, b and c`."""
    return (
        f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)
    )


class IntervalLike(Protocol):
    """An estimate with confidence limits, any of which may be undefined."""

    @property
    def estimate(self) -> float | None: ...
    @property
    def lower(self) -> float | None: ...
    @property
    def upper(self) -> float | None: ...


def format_limits(
    lower: float | None, upper: float | None, format_value: Callable[[float], str] = format_number
) -> str:
    """Return `0.7 to 0.8`, `0.7 or more` or `0.8 or less`. It is empty if both limits are None."""
    if lower is None:
        return "" if upper is None else f"{format_value(upper)} or less"
    return f"{format_value(lower)} " + ("or more" if upper is None else f"to {format_value(upper)}")


def format_interval(
    interval: IntervalLike,
    format_value: Callable[[float], str] = format_number,
    *,
    template: str = "{estimate} ({limits})",
) -> str:
    """Return an estimate with its confidence limits, such as `0.75 (0.7 to 0.8)`.

    Args:
        interval: The numbers. With no limits, the result is the estimate alone, and with no
            estimate it is `not estimable`.
        format_value: Formats each number, for example `"{:.2f}".format` or `format_percent`.
        template: Arranges the fields `estimate` and `limits`.
    """
    if interval.estimate is None:
        return "not estimable"
    estimate = format_value(interval.estimate)
    limits = format_limits(interval.lower, interval.upper, format_value)
    return template.format(estimate=estimate, limits=limits) if limits else estimate
