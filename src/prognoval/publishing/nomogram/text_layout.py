"""Measures text, and positions labels so that they do not overlap."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font, LoadFlags
from scipy.optimize import isotonic_regression

from prognoval.core.formatting import quote_text
from prognoval.publishing.nomogram.geometry import (
    FONT_SIZE,
    LABEL_OVERHANG,
    RULER_WIDTH,
    AxisSegment,
    NomogramError,
    Ruler,
    Tick,
)

LABEL_GAP = 5.0
_MAX_LABEL_SHIFT = 14.0
_MAX_SEGMENTS = 30


@cache
def _load_font() -> FT2Font:
    return FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))


def has_glyph(character: str) -> bool:
    """Return whether the nomogram's font can draw `character`."""
    return bool(_load_font().get_char_index(ord(character)))


@cache
def _measure_character_ems(character: str) -> float:
    if not has_glyph(character):
        return 1.2
    glyph = _load_font().load_char(ord(character), LoadFlags.NO_SCALE)
    return glyph.horiAdvance / _load_font().units_per_EM


def measure_text_width(text: str, size: float = FONT_SIZE) -> float:
    """Return the width of `text` at the font size `size`, in points."""
    return size * sum(map(_measure_character_ems, text))


def wrap_text(text: str, width: float, size: float = FONT_SIZE) -> list[str]:
    """Return `text` wrapped to `width`. A word is broken only if it is wider than a line."""
    lines = [""]
    for word in text.split():
        if lines[-1] and measure_text_width(f"{lines[-1]} {word}", size) > width:
            lines.append("")
        for character in f" {word}" if lines[-1] else word:
            if measure_text_width(lines[-1] + character, size) > width:
                lines.append("")
            lines[-1] += character
    return lines


def format_tick_value(value: float) -> str:
    """Return `value` without an exponent or trailing zeros."""
    digits = np.format_float_positional(value + 0.0, 10, fractional=False, trim="-")
    return digits.replace("-", "\N{MINUS SIGN}")


def separate_labels(ticks: Sequence[Tick], ruler: Ruler) -> tuple[Tick, ...] | None:
    """Return `ticks` with the minimum label shifts that prevent overlap, or None if none do."""
    order = sorted((i for i, t in enumerate(ticks) if t.label), key=lambda i: ticks[i].position)
    widths = np.array([measure_text_width(ticks[i].label) + LABEL_GAP for i in order])
    free_width = RULER_WIDTH + 2 * LABEL_OVERHANG + LABEL_GAP - widths.sum()
    if free_width < 0:
        return None
    ideal_positions = np.array([ruler.to_page_x(ticks[i].position) for i in order])
    packed = np.cumsum(widths) - widths / 2 - LABEL_OVERHANG - LABEL_GAP / 2
    shifts = (
        packed
        + np.clip(isotonic_regression(ideal_positions - packed).x, 0, free_width)
        - ideal_positions
    )
    shifts_by_index = dict(zip(order, shifts.round(6).tolist(), strict=True))
    return tuple(
        replace(tick, label_shift=shifts_by_index.get(i, 0.0)) for i, tick in enumerate(ticks)
    )


def build_discrete_segments(
    marks: Sequence[Tick], ruler: Ruler, description: str
) -> tuple[AxisSegment, ...]:
    """Distribute `marks` over both sides of the fewest segments that fit their labels."""
    for mark in marks:
        if measure_text_width(mark.label) > RULER_WIDTH:
            raise NomogramError(f"The label {quote_text(mark.label)} is too long. Shorten it.")
    marks = sorted(marks, key=lambda mark: mark.position)
    for side_count in range(1, min(len(marks), 2 * _MAX_SEGMENTS) + 1):
        sides = [separate_labels(marks[first::side_count], ruler) for first in range(side_count)]
        if all(
            side and _has_small_shifts(side, has_free_side=side_count == 1 < len(marks))
            for side in sides
        ):
            positioned = [side or () for side in sides] + [()]
            return tuple(
                AxisSegment(
                    (*upper, *(replace(mark, is_below=True) for mark in lower)), is_continuous=False
                )
                for upper, lower in zip(positioned[::2], positioned[1::2], strict=False)
            )
    raise NomogramError(f"There are too many {description} to label. Merge some of them.")


def _has_small_shifts(marks: Sequence[Tick], *, has_free_side: bool) -> bool:
    """Return whether the label shifts are acceptable. `has_free_side` tightens the limit."""
    return all(
        abs(mark.label_shift)
        <= (2 if has_free_side else _MAX_LABEL_SHIFT + measure_text_width(mark.label) / 2)
        for mark in marks
    )
