"""Draws lines of statistics in the emptier corner of a plot."""

import numpy as np
from matplotlib.axes import Axes

from prognoval.core.figure import Figure
from prognoval.reporting.render.drawing import style
from prognoval.reporting.render.drawing.text_layout import measure_text_width
from prognoval.reporting.render.sanitize import sanitize_text

_MARGIN = 0.025
_MAX_WIDTH_FRACTION = 0.55


def draw_annotations(ax: Axes, figure: Figure, width: float, height: float) -> None:
    """Draw `figure.annotations` on `ax`, which is `width` by `height` points."""
    text = "\n".join(map(sanitize_text, figure.annotations))
    text_width = measure_text_width(text)
    scale = min(0.9, _MAX_WIDTH_FRACTION * width / text_width)
    box_width = scale * text_width / width + 2 * _MARGIN
    box_height = scale * style.LINE_HEIGHT * len(figure.annotations) / height + 2 * _MARGIN
    x, y = _list_marks(ax, figure).T
    upper_left = np.count_nonzero((x >= 0) & (x < box_width) & (y > 1 - box_height) & (y <= 1))
    lower_right = np.count_nonzero((x <= 1) & (x > 1 - box_width) & (y < box_height) & (y >= 0))
    is_lower_right = lower_right < upper_left
    ax.text(
        *((1 + _MARGIN - box_width, _MARGIN) if is_lower_right else (_MARGIN, 1 - _MARGIN)),
        text,
        transform=ax.transAxes,
        va="bottom" if is_lower_right else "top",
        size=scale * style.FONT_SIZE,
        linespacing=1.3,
        color=style.TEXT_COLOUR,
        bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 2},
        zorder=2.5,
    )


def _list_marks(ax: Axes, figure: Figure) -> np.ndarray:
    """Return the position of every point and limit, as fractions of the axes."""
    marks = [
        point
        for series in figure.series
        for values in (series.y, series.lower, series.upper)
        for point in zip(series.x, values or (), strict=False)
        if None not in point
    ]
    return np.asarray((ax.transData - ax.transAxes).transform(np.array(marks).reshape(-1, 2)))
