"""Builds the series of a figure from arrays."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from prognoval.core.arrays import FloatArray
from prognoval.core.figure import Series, round_coordinates
from prognoval.stats.intervals import Interval

to_coordinates = round_coordinates


def build_line(x: FloatArray, y: FloatArray, label: str = "", colour: int = 0) -> Series:
    return Series(kind="line", label=label, x=to_coordinates(x), y=to_coordinates(y), colour=colour)


def build_bars(edges: FloatArray, heights: FloatArray, label: str = "", colour: int = 0) -> Series:
    return replace(build_line(edges, heights, label, colour), kind="bars")


def build_band(
    x: FloatArray, y: FloatArray, lower: FloatArray, upper: FloatArray, label: str = ""
) -> Series:
    """Return a line with a confidence band from `lower` to `upper`."""
    return replace(
        build_line(x, y, label), lower=to_coordinates(lower), upper=to_coordinates(upper)
    )


def build_reference_line(
    x: Iterable[float], y: Iterable[float], label: str = "", dashes: int = 0
) -> Series:
    return Series(
        kind="reference", label=label, x=to_coordinates(x), y=to_coordinates(y), colour=dashes
    )


def build_error_bars(
    x: Iterable[float], intervals: Sequence[Interval | str], label: str, colour: int = 0
) -> Series:
    """Return points with their `intervals`, leaving out each that is not estimable."""
    rows = [
        (math.nan,) * 3
        if isinstance(interval, str)
        else (interval.estimate, interval.lower, interval.upper)
        for interval in intervals
    ]
    y, lower, upper = (to_coordinates(column) for column in zip(*rows, strict=True))
    return Series(
        kind="points",
        label=label,
        x=to_coordinates(x),
        y=y,
        lower=lower,
        upper=upper,
        colour=colour,
    )
