"""Draws each kind of series."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.typing import NDArray

from prognoval.core.figure import Axis, Coordinates, Series
from prognoval.reporting.render.drawing import style

type LegendEntry = tuple[Artist, str]

_MIN_BUBBLE_AREA, _MAX_BUBBLE_AREA = 6, 220
"""In square points."""
_SECONDARY_STYLE = {"linestyle": style.get_reference_line_style(0), "linewidth": 1.1}
_DODGE_STEP = 0.16
_DODGE_SPAN = 0.7
"""The spacing of points within a category, and the fraction of the category that they may fill."""


def draw_series(ax: Axes, series: Sequence[Series], *, dodge: bool = False) -> list[LegendEntry]:
    """Draw `series` on `ax`, and return the legend entries. `dodge` separates the points."""
    shifts = _compute_dodge_shifts(series) if dodge else {}
    handles = [_draw_by_kind(ax, item, shifts.get(i, 0)) for i, item in enumerate(series)]
    if any(item.is_secondary for item in series):  # Dashes then mark only the secondary lines.
        for handle, item in zip(handles, series, strict=True):
            if item.kind in ("line", "step"):
                handle.update(_SECONDARY_STYLE if item.is_secondary else {"linestyle": "solid"})
    return [
        (handle, item.label) for handle, item in zip(handles, series, strict=True) if item.label
    ]


def raise_to_log_axis(series: Sequence[Series], axis: Axis) -> Sequence[Series]:
    """Return `series` with points and limits below a logarithmic `axis` moved to its lower edge."""
    if not (axis.log and axis.limits):
        return series
    floor = axis.limits[0]

    def raise_values(values: Coordinates) -> Coordinates:
        return tuple(None if value is None else max(value, floor) for value in values)

    return [
        replace(item, y=raise_values(item.y), lower=item.lower and raise_values(item.lower))
        if item.kind == "points"
        else item
        for item in series
    ]


def _compute_dodge_shifts(series: Sequence[Series]) -> dict[int, float]:
    """Return the horizontal shift of each series of points, keyed by its index in `series`."""
    point_indices = [i for i, item in enumerate(series) if item.kind == "points"]
    step = min(_DODGE_STEP, _DODGE_SPAN / max(len(point_indices), 1))
    return {i: step * (rank - (len(point_indices) - 1) / 2) for rank, i in enumerate(point_indices)}


def _draw_by_kind(ax: Axes, series: Series, shift: float) -> Artist:
    match series.kind:
        case "line" | "step":
            return _draw_curve(ax, series)
        case "points" if series.weights:
            return _draw_bubbles(ax, series)
        case "points":
            return _draw_points(ax, series, shift)
        case "bars":
            return _draw_bars(ax, series)
        case "reference":
            return _draw_reference_line(ax, series)


def _to_array(numbers: Coordinates) -> NDArray[np.float64]:
    return np.array(numbers, dtype=np.float64)


def _draw_curve(ax: Axes, series: Series) -> Artist:
    x, colour, is_step = _to_array(series.x), style.get_colour(series.colour), series.kind == "step"
    if series.lower and series.upper:
        ax.fill_between(
            x,
            _to_array(series.lower),
            _to_array(series.upper),
            step="post" if is_step else None,
            facecolor=to_rgba(colour, 0.15),
            linewidth=0,
        )
    is_drawn = np.pad(~np.isnan(_to_array(series.y)), 1)
    is_isolated = is_drawn[1:-1] & ~is_drawn[:-2] & ~is_drawn[2:]
    (line,) = ax.plot(
        x,
        _to_array(series.y),
        color=colour,
        linestyle=style.get_line_style(series.colour),
        linewidth=1.6,
        drawstyle="steps-post" if is_step else "default",
        # A line through one point would be invisible.
        marker="." if is_isolated.any() else "none",
        markevery=is_isolated.tolist(),
        zorder=3,
    )
    return line


def _draw_points(ax: Axes, series: Series, shift: float) -> Artist:
    x, y, colour = _to_array(series.x) + shift, _to_array(series.y), style.get_colour(series.colour)
    # Each side has its own whisker, so that one limit shows when the other is missing.
    for limits in (series.lower, series.upper):
        if limits:
            ax.vlines(x, y, _to_array(limits), color=colour, linewidth=1, zorder=4)
    (points,) = ax.plot(
        x,
        y,
        color=colour,
        linestyle="none",
        marker=style.get_marker(series.colour),
        markersize=6,
        markeredgecolor="white",
        markeredgewidth=0.7,
        zorder=5,
    )
    return points


def _draw_bubbles(ax: Axes, series: Series) -> Artist:
    colour = style.get_colour(series.colour)
    return ax.scatter(
        _to_array(series.x),
        _to_array(series.y),
        s=np.maximum(_MAX_BUBBLE_AREA * np.array(series.weights), _MIN_BUBBLE_AREA),
        facecolor=to_rgba(colour, 0.25),
        edgecolor=colour,
        linewidth=0.8,
        zorder=2.5,
    )


def _draw_bars(ax: Axes, series: Series) -> Artist:
    colour = style.get_colour(series.colour)
    return ax.stairs(
        np.nan_to_num(_to_array(series.y)),
        _to_array(series.x or (0,)),
        fill=True,
        facecolor=to_rgba(colour, 0.25),
        edgecolor=colour,
        linestyle=style.get_line_style(series.colour),
        linewidth=1,
    )


def _draw_reference_line(ax: Axes, series: Series) -> Artist:
    (line,) = ax.plot(
        _to_array(series.x),
        _to_array(series.y),
        color=style.REFERENCE_COLOUR,
        linestyle=style.get_reference_line_style(series.colour),
        linewidth=1.1,
        zorder=2,
    )
    return line
