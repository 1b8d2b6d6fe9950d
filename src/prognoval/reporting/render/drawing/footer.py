"""The elements below the axes: the marginal histogram, the rows of counts and the legend.

Each is positioned in points from the lower edge of the axes, so resizing the axes does not move it.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from prognoval.core.figure import CountsRow, Figure
from prognoval.reporting.render.drawing import style
from prognoval.reporting.render.drawing.series import LegendEntry, draw_series
from prognoval.reporting.render.drawing.text_layout import measure_text_width, wrap_text

_STRIP_HEIGHT = 30
_STRIP_GAP = 16
_COUNTS_LABEL_WIDTH = 85
_LEGEND_HANDLE_WIDTH = 4.4 * style.FONT_SIZE
"""The width of a legend column without its text: the handle and the padding."""


def draw_margin(ax: Axes, figure: Figure, width: float) -> list[LegendEntry]:
    """Draw the marginal histogram above the x ticks, and return its legend entries."""
    offset = _STRIP_GAP + _STRIP_HEIGHT
    edge_translation = ScaledTranslation(0, 0, ax.transAxes)  # type: ignore[arg-type]
    strip = ax.inset_axes(
        (0, -offset / 72, 1, _STRIP_HEIGHT / 72),
        transform=blended_transform_factory(
            ax.transAxes, ax.figure.dpi_scale_trans + edge_translation
        ),
        sharex=ax,
    )
    strip.set_axis_off()
    strip.set_in_layout(False)
    entries = draw_series(strip, figure.margin)
    ax.tick_params(axis="x", pad=offset + 4)
    label = wrap_text(figure.margin_label, width)
    _annotate_below(ax, label, 1, 4, ha="right", color=style.MUTED_COLOUR, size=style.FONT_SIZE - 1)
    return entries


def measure_axis_offset(ax: Axes) -> float:
    """Return how far the ticks and label of the x axis extend below the axes, in points."""
    ax.apply_aspect()
    box = ax.xaxis.get_tightbbox()
    return 0 if box is None else (ax.bbox.y0 - box.y0) * 72 / ax.figure.dpi


def draw_counts(ax: Axes, figure: Figure, width: float, offset: float) -> float:
    """Draw each row of counts under its x values, and return the offset below the last row."""
    max_width = max(
        measure_text_width(_format_count(count)) for row in figure.counts for count in row.counts
    )
    column_width = _compute_min_spacing(ax, figure.counts) * (width - _COUNTS_LABEL_WIDTH / 2)
    font_scale = min(1, 0.9 * column_width / max_width)
    offset += 6
    _annotate_below(ax, wrap_text(figure.counts_label, width), 0, offset, color=style.MUTED_COLOUR)
    offset += style.LINE_HEIGHT + 2
    for row in figure.counts:
        label = wrap_text(row.label, _COUNTS_LABEL_WIDTH)
        _annotate_below(
            ax,
            label,
            0,
            offset,
            shift=-font_scale * max_width / 2 - 8,
            ha="right",
            color=style.TEXT_COLOUR,
        )
        for x, count in zip(row.x, row.counts, strict=True):
            _annotate_below(
                ax,
                _format_count(count),
                x,
                offset,
                xycoords=("data", "axes fraction"),
                ha="center",
                color=style.TEXT_COLOUR,
                size=font_scale * style.FONT_SIZE,
            )
        offset += style.LINE_HEIGHT * (label.count("\n") + 1) + 1
    return offset


def _format_count(count: int | None) -> str:
    return "\N{EN DASH}" if count is None else f"{count:,}"


def _compute_min_spacing(ax: Axes, rows: Sequence[CountsRow]) -> float:
    """Return the minimum distance between two columns of counts, as a fraction of the axis."""
    low, high = ax.get_xlim()
    positions = sorted({x for row in rows for x in row.x})
    return min(((b - a) / abs(high - low) for a, b in pairwise(positions)), default=1)


def draw_legend(ax: Axes, entries: Sequence[LegendEntry], width: float, offset: float) -> None:
    """Draw the legend `offset` points below the axes, in as many columns as fit `width`."""
    labels = [wrap_text(label, width - _LEGEND_HANDLE_WIDTH) for _, label in entries]
    translation = ScaledTranslation(0, -(offset + 8) / 72, ax.figure.dpi_scale_trans)
    ax.legend(
        [handle for handle, _ in entries],
        labels,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        bbox_transform=ax.transAxes + translation,
        ncols=max(1, int(width // (max(map(measure_text_width, labels)) + _LEGEND_HANDLE_WIDTH))),
        fontsize=style.FONT_SIZE,
        labelcolor=style.TEXT_COLOUR,
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        handlelength=2.6,
        handletextpad=0.6,
        columnspacing=1.2,
        labelspacing=0.4,
    )


def _annotate_below(
    ax: Axes, text: str, x: float, offset: float, shift: float = 0, **options: Any
) -> None:
    defaults: dict[str, Any] = {"xycoords": "axes fraction", "size": style.FONT_SIZE}
    ax.annotate(
        text,
        (x, 0),
        (shift, -offset),
        textcoords="offset points",
        va="top",
        annotation_clip=False,
        **defaults | options,
    )
