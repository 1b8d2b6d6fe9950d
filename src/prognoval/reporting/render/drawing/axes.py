"""Scales, ticks, grid lines and axis labels."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.axis import Axis as Scale
from matplotlib.ticker import FuncFormatter, Locator, LogLocator, MaxNLocator, NullLocator

from prognoval.core.figure import Axis, Figure
from prognoval.reporting.render.drawing import style
from prognoval.reporting.render.drawing.text_layout import measure_text_width, wrap_text
from prognoval.reporting.render.sanitize import sanitize_text

_LIMIT_PADDING = 0.015
"""The fraction of an axis added past each limit, so that a line along the limit is not clipped."""
_MIN_LOG_TICK_RATIO = 6
"""A log axis that spans a smaller ratio would have too few of 1, 2 and 5."""
_SLANTED_LABEL_WIDTH = 130
_MIN_SLANTED_SPACING = 30
"""With fewer points than this for each category, slanted labels would overlap."""


def configure_axes(ax: Axes, figure: Figure, width: float, height: float) -> None:
    """Set the scales, ticks, grid and labels of `ax`, which is `width` by `height` points."""
    if figure.x.log:
        ax.set_xscale("log")
    if figure.y.log:
        ax.set_yscale("log")
    ax.spines[["top", "right", "left", "bottom"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.tick_params(length=0, pad=4, labelsize=style.FONT_SIZE, labelcolor=style.MUTED_COLOUR)
    ax.grid(axis="y" if figure.x.categories else "both", color=style.GRID_COLOUR, linewidth=0.7)
    for matplotlib_axis, axis, available_size in (
        (ax.xaxis, figure.x, width),
        (ax.yaxis, figure.y, height),
    ):
        matplotlib_axis.set_label_text(
            wrap_text(axis.label, available_size), size=style.FONT_SIZE, color=style.TEXT_COLOUR
        )
        matplotlib_axis.labelpad = 6
        _set_numeric_ticks(matplotlib_axis, axis)
    if limits := _compute_limits(figure.x):
        ax.set_xlim(limits)
    if limits := _compute_limits(figure.y):
        ax.set_ylim(limits)
    if figure.x.categories:
        _set_category_ticks(ax, figure.x.categories, width / len(figure.x.categories))
    if names := figure.y.categories:
        ax.set_yticks(range(len(names)), [wrap_text(name, width / 3) for name in names])
    if figure.square:
        ax.set_box_aspect(1)


def _compute_limits(axis: Axis) -> tuple[float, float] | None:
    if axis.categories:
        return -0.5, len(axis.categories) - 0.5
    if axis.limits is None or axis.limits[0] == axis.limits[1]:
        return None
    low, high = axis.limits
    if axis.log:
        return low / (high / low) ** _LIMIT_PADDING, high * (high / low) ** _LIMIT_PADDING
    return low - _LIMIT_PADDING * (high - low), high + _LIMIT_PADDING * (high - low)


def _set_numeric_ticks(matplotlib_axis: Scale, axis: Axis) -> None:
    factor, unit = (100, "%") if axis.percent else (1, "")

    def format_tick(value: float, _: int) -> str:
        text = f"{round(factor * value, 12):z,.9g}"
        if not axis.log and "e" not in text:  # Every tick gets the decimals of the longest.
            ticks = (
                f"{round(factor * tick, 12):.9g}" for tick in matplotlib_axis.get_majorticklocs()
            )
            decimals = max(len(tick.partition(".")[2]) for tick in (text, *ticks))
            text = f"{factor * value:z,.{decimals}f}"
        return f"{text}{unit}".replace("-", "\N{MINUS SIGN}")

    matplotlib_axis.set_major_locator(_choose_locator(axis))
    matplotlib_axis.set_minor_locator(NullLocator())
    matplotlib_axis.set_major_formatter(FuncFormatter(format_tick))


def _choose_locator(axis: Axis) -> Locator:
    span = axis.limits[1] / axis.limits[0] if axis.log and axis.limits else 1
    if span < _MIN_LOG_TICK_RATIO:
        return MaxNLocator(nbins=6, steps=[1, 2, 5, 10])
    if span < 10_000:
        return LogLocator(subs=(1, 2, 5) if span < 200 else (1, 3), numticks=10)
    return LogLocator(numticks=5)


def _set_category_ticks(ax: Axes, names: Sequence[str], available_size: float) -> None:
    """Draw `names` horizontally if their words fit, and otherwise slanted or vertical."""
    positions = range(len(names))
    words = (word for name in names for word in sanitize_text(name).split())
    if max(map(measure_text_width, words), default=0) <= 0.95 * available_size:
        ax.set_xticks(positions, [wrap_text(name, 0.95 * available_size) for name in names])
    elif available_size >= _MIN_SLANTED_SPACING:
        labels = [wrap_text(name, _SLANTED_LABEL_WIDTH) for name in names]
        ax.set_xticks(positions, labels, rotation=50, ha="right", rotation_mode="anchor")
    else:
        labels = [sanitize_text(name) for name in names]
        ax.set_xticks(positions, labels, rotation=90, ha="right", rotation_mode="anchor")
        ax.tick_params(axis="x", labelsize=min(style.FONT_SIZE, 0.9 * available_size))
        for label in ax.get_xticklabels():
            label.set_verticalalignment("center")
