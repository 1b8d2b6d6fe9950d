"""Fits text to a width in points."""

import textwrap
from functools import lru_cache

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from prognoval.reporting.render.drawing.style import FONT_SIZE
from prognoval.reporting.render.sanitize import sanitize_text


def measure_text_width(text: str) -> float:
    """Return the width of the longest line of `text`, in points."""
    return max((_measure_line_width(line) for line in text.splitlines() if line), default=0)


@lru_cache(maxsize=10_000)
def _measure_line_width(line: str) -> float:
    """Return the width of `line`, cached because every forest plot has the same labels."""
    font = FontProperties(size=FONT_SIZE)
    return text_to_path.get_text_width_height_descent(line, font, False)[0]


def wrap_text(text: str, width: float) -> str:
    """Return `text` without control characters, wrapped to lines no wider than `width`."""
    line = wrapped_text = sanitize_text(text)
    line_length = len(line)
    while line_length > 1 and (max_width := measure_text_width(wrapped_text)) > width:
        max_length = max(map(len, wrapped_text.splitlines()))
        line_length = max(1, min(line_length - 1, int(max_length * width / max_width)))
        wrapped_text = textwrap.fill(line, line_length)
    return wrapped_text


def truncate_text(text: str, width: float, max_lines: int) -> str:
    """Wrap `text` to `max_lines`, eliding the middle since names often differ at the end."""
    line = sanitize_text(text)
    wrapped_text, kept_length = wrap_text(line[: 4 * int(width)], width), len(line)
    while (line_count := wrapped_text.count("\n") + 1) > max_lines:
        kept_length = min(
            kept_length - 1, int(min(kept_length, 4 * width) * (max_lines + 0.9) / line_count)
        )
        start, end = line[: kept_length - kept_length // 3], line[len(line) - kept_length // 3 :]
        wrapped_text = wrap_text(f"{start}\N{HORIZONTAL ELLIPSIS}{end}", width)
    return wrapped_text
