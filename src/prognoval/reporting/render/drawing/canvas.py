"""Draws a whole figure on a new canvas, or on axes that the user supplies."""

import io
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.figure
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg

from prognoval.core.figure import Figure, IntervalRow
from prognoval.reporting.render.drawing.annotations import draw_annotations
from prognoval.reporting.render.drawing.axes import configure_axes
from prognoval.reporting.render.drawing.footer import (
    draw_counts,
    draw_legend,
    draw_margin,
    measure_axis_offset,
)
from prognoval.reporting.render.drawing.forest_plot import (
    ROW_HEIGHT,
    ForestLayout,
    draw_forest_plot,
)
from prognoval.reporting.render.drawing.series import draw_series, raise_to_log_axis

# In points. Every canvas is equally wide, so that text is the same size throughout a report.
_WIDTH = 380
_FOREST_WIDTH = 680
"""A forest plot spans two columns."""
_AXES_WIDTH = 310
_AXES_HEIGHT = 225
_BORDER = 5
_DEFAULT_BOTTOM_MARGIN = 30
"""The space below ordinary axes, for ticks and a label."""
_SETTINGS_LOCK = threading.RLock()
"""matplotlib's settings are global, so overlapping contexts would restore each other's values."""
_SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "prognoval"}
PRINT_SETTINGS = {
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts, which are the default.
    "text.hinting": "no_hinting",  # It cannot be seen at 300 dpi, and takes a third of the time.
}


class Canvas(matplotlib.figure.Figure):
    """A figure that displays itself in a notebook without being registered with pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        with use_literal_text():
            self.savefig(image, format="png", dpi=200)
        return image.getvalue(), {"width": round(100 * self.get_figwidth())}


@contextmanager
def use_literal_text() -> Iterator[None]:
    """Draw labels literally: `$` is not mathematics, and missing glyphs raise no warning."""
    settings = matplotlib.rc_context({"text.parse_math": False, "text.usetex": False})
    with _SETTINGS_LOCK, settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
        yield


@contextmanager
def use_default_style(settings: Mapping[str, Any] = frozendict()) -> Iterator[None]:
    """Replace the user's settings by the defaults and `settings`, for reproducible files."""
    style = matplotlib.style.context(["default", {**_SVG_SETTINGS, **settings}])
    with _SETTINGS_LOCK, style, use_literal_text():
        yield


def create_canvas(
    figure: Figure, page_rows: Sequence[IntervalRow] = ()
) -> matplotlib.figure.Figure:
    """Return `figure` drawn on a new canvas. `page_rows` restricts a forest plot to those rows."""
    with use_literal_text():
        canvas = Canvas()
        canvas.set_layout_engine("none")
        FigureCanvasAgg(canvas)
        ax = canvas.add_subplot()
        if figure.rows:
            _draw_forest_canvas(canvas, ax, figure, ForestLayout(figure, page_rows))
            return canvas
        height = _AXES_WIDTH if figure.square else _AXES_HEIGHT
        _set_geometry(canvas, (0, 0, _AXES_WIDTH, height), (_WIDTH, height))
        _draw_figure(ax, figure)
        _fit_canvas(canvas, ax, figure.square)
    return canvas


def _draw_forest_canvas(canvas: Canvas, ax: Axes, figure: Figure, layout: ForestLayout) -> None:
    left, right = (margin + _BORDER for margin in layout.compute_margins())
    width, height = (
        max(_FOREST_WIDTH - left - right, _AXES_WIDTH / 2),
        layout.total_height * ROW_HEIGHT,
    )
    bottom = _DEFAULT_BOTTOM_MARGIN + ROW_HEIGHT + _BORDER
    top = _BORDER + ROW_HEIGHT * (layout.has_top_ticks or bool(layout.count_columns))
    _set_geometry(
        canvas, (left, bottom, width, height), (left + width + right, bottom + height + top)
    )
    draw_forest_plot(ax, figure, layout, width, height)


def draw_on_axes(ax: Axes, figure: Figure) -> matplotlib.figure.Figure:
    """Draw `figure` on `ax`, and return the matplotlib figure that holds `ax`."""
    root = ax.get_figure(root=True)
    assert root is not None
    with use_literal_text():
        _draw_figure(ax, figure)
        if root.get_layout_engine() is None:
            _reserve_footer_space(ax)
    return root


def _draw_figure(ax: Axes, figure: Figure) -> None:
    width, height = (pixels * 72 / ax.figure.dpi for pixels in ax.bbox.size)
    if figure.rows:
        draw_forest_plot(ax, figure, ForestLayout(figure), width, height)
        return
    if figure.square:
        width = height = min(width, height)
    entries = draw_series(
        ax, raise_to_log_axis(figure.series, figure.y), dodge=bool(figure.x.categories)
    )
    configure_axes(ax, figure, width, height)
    if figure.annotations:
        draw_annotations(ax, figure, width, height)
    if figure.margin:
        entries += draw_margin(ax, figure, width)
    if figure.counts:
        ax.set_xticks(sorted({x for row in figure.counts for x in row.x}))
    offset = measure_axis_offset(ax)
    if figure.counts:
        offset = draw_counts(ax, figure, width, offset)
    if entries:
        draw_legend(ax, entries, width, offset)


def _reserve_footer_space(ax: Axes) -> None:
    """Shrink `ax` so that the elements below it stay within its subplot."""
    subplot_spec = ax.get_subplotspec()
    tight_box = ax.get_tightbbox() or ax.bbox
    excess = ax.bbox.y0 - tight_box.y0 - _DEFAULT_BOTTOM_MARGIN * ax.figure.dpi / 72
    if subplot_spec is not None and excess > 0:
        fraction = min(
            excess / (ax.get_position(original=True).height * ax.figure.bbox.height), 0.7
        )
        # Splitting the grid's cell, unlike setting a position, survives a later tight_layout().
        ax.set_subplotspec(
            subplot_spec.subgridspec(2, 1, height_ratios=(1 - fraction, fraction), hspace=0)[0]
        )


def _fit_canvas(canvas: Canvas, ax: Axes, is_square: bool) -> None:
    """Resize `canvas` around the decorations of `ax` in one pass. Layout engines need several."""
    legend = ax.get_legend()
    points_per_pixel = 72 / canvas.dpi
    legend_width = legend.get_window_extent().width * points_per_pixel if legend else 0
    tight_box = ax.get_tightbbox() or ax.bbox
    overhangs = np.abs(np.subtract(tight_box.extents, ax.bbox.extents))
    left, bottom, right, top = overhangs * points_per_pixel + _BORDER
    width = max(_WIDTH - left - right, 0.75 * _AXES_WIDTH)
    height = width if is_square else _AXES_HEIGHT
    size = (left + max(width + right, legend_width + _BORDER), bottom + height + top)
    _set_geometry(canvas, (left, bottom, width, height), size)


def _set_geometry(
    canvas: Canvas, box: tuple[float, float, float, float], size: tuple[float, float]
) -> None:
    (left, bottom, width, height), (canvas_width, canvas_height) = box, size
    canvas.set_size_inches(canvas_width / 72, canvas_height / 72)
    canvas.subplots_adjust(
        left / canvas_width,
        bottom / canvas_height,
        (left + width) / canvas_width,
        (bottom + height) / canvas_height,
    )
