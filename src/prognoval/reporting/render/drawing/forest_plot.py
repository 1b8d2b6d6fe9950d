"""Draws forest plots: one labelled interval per row."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.transforms import offset_copy

from prognoval.core.figure import Figure, IntervalRow
from prognoval.core.formatting import format_limits
from prognoval.reporting.render.drawing import style
from prognoval.reporting.render.drawing.axes import configure_axes
from prognoval.reporting.render.drawing.text_layout import measure_text_width, truncate_text
from prognoval.reporting.render.number_format import format_aligned_values
from prognoval.reporting.render.sanitize import sanitize_text

ROW_HEIGHT = 1.5 * style.FONT_SIZE
TEXT_GAP = 10

_LABEL_WIDTH = 230
_MAX_LABEL_LINES = 2
_BOLD_WIDTH_RATIO = 1.15
_EXTRA_LINE_HEIGHT = 0.8
"""In rows. It is also the space above a summary row."""
_MAX_ROWS_WITHOUT_TOP_TICKS = 30
_ROWS_PER_PAGE = 50


class ForestLayout:
    """The text and vertical position of each row, measured in rows from the top."""

    def __init__(self, figure: Figure, page_rows: Sequence[IntervalRow] = ()) -> None:
        self.rows = page_rows or figure.rows
        weights = (row.weight for row in figure.rows if _is_drawn_point(row))
        self.max_weight = max(weights, default=0) or 1
        self.labels = [
            truncate_text(row.label, _LABEL_WIDTH, _MAX_LABEL_LINES) for row in self.rows
        ]
        texts = format_aligned_values([*map(_list_values, self.rows)], is_percent=figure.x.percent)
        self.interval_texts = [*map(_format_row_interval, self.rows, texts, strict=True)]
        counts = {
            "Patients": [row.patients for row in self.rows],
            "Events": [row.events for row in self.rows],
        }
        self.count_columns = {
            heading: ["" if count is None else f"{count:,}" for count in column]
            for heading, column in counts.items()
            if any(count is not None for count in column)
        }
        self.count_widths = [
            _BOLD_WIDTH_RATIO * max(map(measure_text_width, (heading, *texts))) + TEXT_GAP
            for heading, texts in self.count_columns.items()
        ]
        heights = np.array([1 + _EXTRA_LINE_HEIGHT * label.count("\n") for label in self.labels])
        gaps = np.array([_EXTRA_LINE_HEIGHT * (row.kind == "summary") for row in self.rows])
        self.centres = np.cumsum(heights + gaps) - heights / 2
        self.heights = heights
        self.total_height = float((heights + gaps).sum()) + 0.3
        self.has_top_ticks = len(self.rows) > _MAX_ROWS_WITHOUT_TOP_TICKS

    def compute_margins(self) -> tuple[float, float]:
        """Return the left and right margins that the text needs, allowing for bold type."""
        left, right = (
            max(map(measure_text_width, texts)) for texts in (self.labels, self.interval_texts)
        )
        left = min(_BOLD_WIDTH_RATIO * left, left + 20) + sum(self.count_widths)
        return left + TEXT_GAP, _BOLD_WIDTH_RATIO * right + TEXT_GAP


def paginate_rows(figure: Figure) -> list[tuple[IntervalRow, ...]]:
    """Split the rows into printed pages, each of which ends with the figure's summary rows."""
    if not figure.rows:
        return [()]
    layout = ForestLayout(figure)
    points = [row for row in figure.rows if row.kind == "point"]
    summaries = figure.rows[len(points) :]
    if layout.total_height <= _ROWS_PER_PAGE + 2 or any(row.kind == "point" for row in summaries):
        return [figure.rows]
    page_count = math.ceil(len(points) / int(_ROWS_PER_PAGE / layout.heights.max()))
    pages = batched(points, math.ceil(len(points) / page_count), strict=False)
    return [(*page, *summaries) for page in pages]


def _is_drawn_point(row: IntervalRow) -> bool:
    return row.kind == "point" and row.estimate is not None


def _list_values(row: IntervalRow) -> list[float]:
    return [value for value in (row.estimate, row.lower, row.upper) if value is not None]


def _format_row_interval(row: IntervalRow, texts: Sequence[str]) -> str:
    if not (values := _list_values(row)):
        return "left out"
    text_by_value = {
        value: text.replace("-", "\N{MINUS SIGN}")
        for value, text in zip(values, texts, strict=True)
    }
    limits = format_limits(row.lower, row.upper, text_by_value.__getitem__)
    if row.estimate is None:
        return limits
    return text_by_value[row.estimate] + (limits and f" ({limits.replace('%', '')})")


def draw_forest_plot(
    ax: Axes, figure: Figure, layout: ForestLayout, width: float, height: float
) -> None:
    """Draw the rows of `layout` on `ax`, whose size in points is `width` by `height`."""
    configure_axes(ax, figure, width, height)
    ax.set_ylim(layout.total_height, 0)
    ax.set_yticks([])
    ax.tick_params(axis="x", labeltop=layout.has_top_ticks)
    if figure.rows_reference is not None:
        ax.axvline(
            figure.rows_reference,
            color=style.REFERENCE_COLOUR,
            linestyle=style.get_reference_line_style(0),
            lw=1,
        )
    _draw_stripes(ax, layout)
    positioned_rows = list(zip(layout.rows, layout.centres.tolist(), strict=True))
    _draw_points(
        ax, [(row, y) for row, y in positioned_rows if _is_drawn_point(row)], layout.max_weight
    )
    for row, y in positioned_rows:
        if row.kind != "point":
            _draw_summary_row(ax, row, y)
    _draw_overflow_arrows(ax, positioned_rows)
    # On a user's own axes there may be less room than the rows would like.
    size = style.FONT_SIZE * min(1, height / (layout.total_height * ROW_HEIGHT))
    _draw_text_columns(ax, layout, size)
    if figure.annotations:
        ax.annotate(
            "; ".join(map(sanitize_text, figure.annotations)),
            (1, 0),
            (TEXT_GAP, -6),
            xycoords="axes fraction",
            textcoords="offset points",
            va="top",
            size=size,
            color=style.TEXT_COLOUR,
        )


def _draw_text_columns(ax: Axes, layout: ForestLayout, size: float) -> None:
    """Draw the labels and counts to the left of `ax`, and the intervals to its right."""
    left_columns = {"": layout.labels} | layout.count_columns
    columns = [
        (heading, texts, 0, -TEXT_GAP - sum(layout.count_widths[index:]) * size / style.FONT_SIZE)
        for index, (heading, texts) in enumerate(left_columns.items())
    ]
    interval_heading = "Estimate (CI)" if layout.count_columns else ""
    for heading, texts, side, shift in (
        *columns,
        (interval_heading, layout.interval_texts, 1, TEXT_GAP),
    ):
        transform = offset_copy(
            ax.get_yaxis_transform(), ax.get_figure(root=True), shift, units="points"
        )
        draw_text = partial(
            ax.text, transform=transform, ha="left" if side else "right", va="center", size=size
        )
        if heading:
            draw_text(side, -0.55, heading, color=style.MUTED_COLOUR)
        for text, row, y in zip(texts, layout.rows, layout.centres.tolist(), strict=True):
            if text:
                draw_text(side, y, text, **_get_font_options(row))


def _draw_stripes(ax: Axes, layout: ForestLayout) -> None:
    """Shade alternate rows, to connect each label with its numbers."""
    shaded = [index for index, row in enumerate(layout.rows) if index % 2 and row.kind == "point"]
    bands = [
        [(0, y - half_height), (1, y - half_height), (1, y + half_height), (0, y + half_height)]
        for y, half_height in zip(layout.centres[shaded], layout.heights[shaded] / 2, strict=True)
    ]
    transform = ax.get_yaxis_transform()
    stripes = PolyCollection(bands, transform=transform, facecolor=style.STRIPE_COLOUR, zorder=0)
    ax.add_collection(stripes, autolim=False)


def _get_font_options(row: IntervalRow) -> dict[str, Any]:
    is_absent = row.kind == "point" and row.estimate is None
    return {
        "color": style.MUTED_COLOUR if is_absent else style.TEXT_COLOUR,
        "weight": "normal" if row.kind == "point" else "bold",
    }


def _clip_to_axes(ax: Axes, row: IntervalRow) -> tuple[float, float, float]:
    """Return the lower limit, the estimate and the upper limit, clipped to the x limits."""
    low, high = ax.get_xlim()
    values = (low, row.lower), (low, row.estimate), (high, row.upper)
    lower, estimate, upper = (end if v is None else min(max(v, low), high) for end, v in values)
    return lower, estimate, upper


def _draw_points(
    ax: Axes, positioned_rows: Sequence[tuple[IntervalRow, float]], max_weight: float
) -> None:
    if not positioned_rows:
        return
    lower, estimate, upper = np.array([_clip_to_axes(ax, row) for row, _ in positioned_rows]).T
    y, weights = np.array([(y, row.weight) for row, y in positioned_rows]).T
    ax.hlines(y, lower, upper, color=style.get_colour(0), linewidth=1, zorder=4)
    areas = 8 + 50 * weights / max_weight
    ax.scatter(
        estimate, y, areas, style.get_colour(0), marker="s", linewidths=0, zorder=5, clip_on=False
    )


def _draw_summary_row(ax: Axes, row: IntervalRow, y: float) -> None:
    lower, estimate, upper = _clip_to_axes(ax, row)
    if row.kind == "range":
        ax.hlines(y, lower, upper, color=style.get_colour(1), linewidth=4, zorder=4)
        return
    ax.axvline(estimate, color=style.get_colour(1), linewidth=0.7, alpha=0.6, zorder=3)
    corners = (lower, estimate, upper, estimate), (y, y - 0.4, y, y + 0.4)
    ax.fill(*corners, color=style.get_colour(1), linewidth=0.5, zorder=5)


def _draw_overflow_arrows(ax: Axes, positioned_rows: Sequence[tuple[IntervalRow, float]]) -> None:
    """Draw an arrow where an interval extends past the axes."""
    low, high = ax.get_xlim()
    drawn_rows = [
        (row, y) for row, y in positioned_rows if row.estimate is not None or row.kind == "range"
    ]
    overflows = {
        (low, "<"): [y for row, y in drawn_rows if row.lower is None or row.lower < low],
        (high, ">"): [y for row, y in drawn_rows if row.upper is None or row.upper > high],
    }
    for (edge, marker), y_values in overflows.items():
        ax.plot(
            [edge] * len(y_values),
            y_values,
            marker,
            color=style.TEXT_COLOUR,
            ms=4,
            zorder=6,
            clip_on=False,
        )
