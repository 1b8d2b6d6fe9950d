"""Alternative text for figures, for screen readers."""

from collections.abc import Iterator

from prognoval.core.figure import Axis, Figure, Series
from prognoval.core.formatting import format_number, format_percent

_MAX_POINTS = 5
_MAX_ROWS = 12


def format_alt_text(figure: Figure) -> str:
    """Return a description of the axes and main values of `figure`."""
    description = _describe_forest_rows(figure) if figure.rows else _describe_series(figure)
    return " ".join([*description, *(f"{line}." for line in figure.annotations)])


def _describe_series(figure: Figure) -> Iterator[str]:
    yield f"Across: {figure.x.label}. Up: {figure.y.label}."
    for series in figure.series:
        if series.kind == "bars":
            yield from _describe_bars(series, figure)
        elif series.kind != "reference" and (points := _sample_points(series)):
            values = (
                f"{_format_axis_value(y, figure.y)} at {_format_axis_value(x, figure.x)}"
                for x, y in points
            )
            label = series.label or ("Predicted" if series.is_secondary else "Values")
            yield f"{label}: {', '.join(values)}."


def _sample_points(series: Series) -> list[tuple[float, float]]:
    """Return at most `_MAX_POINTS` evenly spaced points, including the first and the last."""
    pairs = zip(series.x, series.y, strict=False)
    points = [(x, y) for x, y in pairs if x is not None and y is not None]
    if len(points) <= _MAX_POINTS:
        return points
    return [points[step * (len(points) - 1) // (_MAX_POINTS - 1)] for step in range(_MAX_POINTS)]


def _describe_bars(bars: Series, figure: Figure) -> Iterator[str]:
    heights = [height or 0 for height in bars.y]
    if any(heights):
        max_index = heights.index(max(heights))
        left, right = (edge or 0 for edge in bars.x[max_index : max_index + 2])
        midpoint = _format_axis_value((left + right) / 2, figure.x)
        yield f"{bars.label or 'Bars'}: highest near {midpoint}."


def _describe_forest_rows(figure: Figure) -> Iterator[str]:
    yield f"{figure.x.label}."
    point_rows = [row for row in figure.rows if row.kind == "point"]
    estimates = [row.estimate for row in point_rows if row.estimate is not None]
    is_long = len(point_rows) > _MAX_ROWS
    if is_long and estimates:
        low, high = (_format_axis_value(aggregate(estimates), figure.x) for aggregate in (min, max))
        yield f"The {len(estimates):,} estimates run from {low} to {high}."
    for row in (row for row in figure.rows if not (is_long and row.kind == "point")):
        values = [] if row.estimate is None else [_format_axis_value(row.estimate, figure.x)]
        if row.lower is not None and row.upper is not None:
            values.append(
                f"from {_format_axis_value(row.lower, figure.x)} "
                f"to {_format_axis_value(row.upper, figure.x)}"
            )
        yield f"{row.label}: {', '.join(values) or 'left out'}."


def _format_axis_value(value: float, axis: Axis) -> str:
    if 0 <= round(value) < len(axis.categories):
        return axis.categories[round(value)]
    return format_percent(value) if axis.percent else format_number(value, 2)
