"""Formats table values to about three significant digits, without rounding to a false 0 or 100%."""

import math
import re
from collections.abc import Sequence

from prognoval.core.elements import CellStyle
from prognoval.core.formatting import format_precise

_MAX_EXTRA_DECIMALS = 2
"""The decimals that may be added to distinguish a value from 0, from 100% or from the other limit.
"""
_PLAIN_RANGE = (1e-6, 1e9)
"""Outside this range, numbers are written with an exponent."""
_ROUNDING_ERROR = 1e-12


def format_value(value: float, style: CellStyle, decimals: int | None = None) -> str:
    """Return `value` as text in the column style `style`."""
    if isinstance(value, int) and style == "number":
        return f"{value:,}"
    return format_values([value], style, decimals)[0]


def format_values(
    values: Sequence[float], style: CellStyle, decimals: int | None = None
) -> list[str]:
    """Return an estimate and its limits as text, with `decimals` or else those that suit them."""
    if style == "p_value":
        return [_format_p_value(value) for value in values]
    if style == "precise":
        return [format_precise(value) for value in values]
    if style == "count" and all(value == round(value) for value in values):
        return [f"{value:z,.0f}" for value in values]
    is_percent = style == "percent"
    scaled = _scale_exactly(values, 100 if is_percent else 1)
    if decimals is None:
        decimals = choose_decimals(scaled, is_percent)
    return [
        _format_fixed(value, decimals, is_percent) + ("%" if is_percent else "") for value in scaled
    ]


def format_aligned_values(rows: Sequence[Sequence[float]], *, is_percent: bool) -> list[list[str]]:
    """Return each row's estimate and limits as text, with the decimals that suit a typical row."""
    scaled_rows = [_scale_exactly(values, 100 if is_percent else 1) for values in rows]
    choices = (choose_decimals(values, is_percent) for values in scaled_rows if any(values))
    counts = sorted(count for count in choices if count is not None)
    decimals = counts[len(counts) // 2] if counts else None
    return [
        [_format_fixed(value, decimals, is_percent) + "%" * is_percent for value in values]
        for values in scaled_rows
    ]


def format_confidence_level(level: float) -> str:
    """Return `level` as a percentage, such as `95%`."""
    return f"{100 * level:.10g}%"


def use_minus_sign(text: str) -> str:
    """Replace the hyphen of each negative number in `text` with a Unicode minus sign."""
    return re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", text)


def _format_p_value(value: float) -> str:
    if value < 0.001:
        return "<0.001"
    if 0.99 < value < 1:
        return ">0.99"
    return f"{value:.3f}" if value < 0.1 else f"{value:.2f}"


def _scale_exactly(values: Sequence[float], full_scale: int) -> list[float]:
    """Scale `values`, and make exact those that differ from 0 or 1 only by floating-point error."""
    negligible = _ROUNDING_ERROR * min(1, max(map(abs, values)))
    return [
        0
        if abs(value) < negligible
        else full_scale
        if abs(value - 1) < negligible
        else full_scale * value
        for value in values
    ]


def choose_decimals(values: Sequence[float], is_percent: bool) -> int | None:
    """Return the minimum decimals that suit all `values`, or None if they need an exponent."""
    # An estimate that might be zero is as precise as its interval is narrow, however small it is.
    reference_value = max(map(abs, values)) if min(values) <= 0 <= max(values) else abs(values[0])
    if reference_value == 0:
        return 0
    if reference_value < _PLAIN_RANGE[0]:
        return None
    magnitude = math.floor(math.log10(reference_value))
    min_decimals = max(1, 1 - magnitude) if is_percent else max(0, 2 - magnitude)
    candidates = range(min_decimals, min_decimals + _MAX_EXTRA_DECIMALS + 1)
    return min(
        candidates, key=lambda decimals: _count_lost_distinctions(values, decimals, is_percent)
    )


def _count_lost_distinctions(values: Sequence[float], decimals: int, is_percent: bool) -> int:
    full_scale = 100 if is_percent else 1
    rounded = [round(value, decimals) for value in values]
    false_zeros = sum(
        rounded_value == 0 != value for value, rounded_value in zip(values, rounded, strict=True)
    )
    false_maxima = sum(
        value < full_scale == rounded_value
        for value, rounded_value in zip(values, rounded, strict=True)
    )
    limits_merged = len(set(rounded[1:])) < len(set(values[1:]))
    return false_zeros + false_maxima + limits_merged


def _format_fixed(value: float, decimals: int | None, is_percent: bool) -> str:
    if decimals is None or abs(value) >= _PLAIN_RANGE[1]:
        return f"{value:.3g}"
    rounded, step = round(value, decimals), 10.0**-decimals
    if rounded == 0 != value:
        return f"<{step:.{decimals}f}" if value > 0 else f">{-step:.{decimals}f}"
    if is_percent and value < 100 == rounded:
        return f">{100 - step:.{decimals}f}"
    return f"{value:z,.{decimals}f}"
