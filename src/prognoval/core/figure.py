"""A figure as data: axes and series, with no drawing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from prognoval.core.disclosure import INTERNAL, CutCounts

type Coordinates = tuple[float | None, ...]
"""None is a break in the series."""


def round_coordinates(values: Iterable[float]) -> Coordinates:
    """Return `values` to six digits, which is more than any figure shows."""
    return tuple(float(f"{value:.6g}") if math.isfinite(value) else None for value in values)


@dataclass(frozen=True)
class Axis:
    """The label, limits and scale of one axis."""

    label: str
    limits: tuple[float, float] | None = None
    percent: bool = False
    """Values are fractions, shown as percentages."""
    categories: tuple[str, ...] = ()
    """When set, these name the positions 0, 1, 2 and so on."""
    log: bool = False


@dataclass(frozen=True, kw_only=True)
class Series:
    """One line, step function, set of points or set of bars."""

    kind: Literal["line", "step", "points", "bars", "reference"]
    """A step holds each y until the next x. Bars have one more x than y: their edges. A
    reference is a quiet grey line, such as the diagonal."""
    label: str = ""
    """Its entry in the legend. Empty for none."""
    x: Coordinates
    y: Coordinates
    lower: Coordinates | None = None
    upper: Coordinates | None = None
    """Limits of y: a band round a line or step, and whiskers on points."""
    colour: int = 0
    """A position in the palette. For a reference, it picks the dashes."""
    weights: tuple[float, ...] = field(default=(), metadata=INTERNAL)
    """For a bubble plot: each point's area, as a fraction of the largest bubble's."""
    is_secondary: bool = field(default=False, metadata=INTERNAL)
    """A thin dashed line beside the series of its colour, such as a predicted curve."""
    event_counts: tuple[float, ...] = field(default=(), repr=False, metadata=INTERNAL)
    """For an event curve, the number of events by each x."""
    model: str | None = field(default=None, metadata=INTERNAL)
    """Whose ranking `cuts` refer to."""
    cuts: tuple[CutCounts, ...] = field(default=(), repr=False, metadata=INTERNAL)
    """The counts at each point of a curve, or at each edge of the groups that points stand for."""
    aligned: Series | None = field(default=None, repr=False, metadata=INTERNAL)
    """A variant whose cuts fit the shared grid better. It is drawn if counts are suppressed."""
    population: Literal["events", "controls", "development"] | None = field(
        default=None, metadata=INTERNAL
    )
    """The patients whom a histogram describes, if not the whole cohort."""


@dataclass(frozen=True)
class CountsRow:
    """A row of numbers under the x axis, such as a group's numbers at risk."""

    label: str
    x: tuple[float, ...]
    counts: tuple[int | None, ...]
    """None is a small count that is hidden."""
    colour: int = 0


@dataclass(frozen=True)
class IntervalRow:
    """One line of a forest plot. A point with no estimate is shown as left out."""

    label: str
    estimate: float | None
    lower: float | None
    upper: float | None
    kind: Literal["point", "summary", "range"] = "point"
    """A square with whiskers, a diamond, or a bar with no estimate."""
    weight: float = 1.0
    """Sets a square's area, relative to the others."""
    patients: int | None = field(default=None, metadata=INTERNAL)
    events: int | None = field(default=None, metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class Figure:
    """The axes and series of one plot."""

    x: Axis
    y: Axis
    series: tuple[Series, ...]
    square: bool = False
    margin: tuple[Series, ...] = ()
    """Bars in a low strip that shares the x axis, such as the spread of risks."""
    margin_label: str = ""
    counts: tuple[CountsRow, ...] = ()
    counts_label: str = ""
    rows: tuple[IntervalRow, ...] = ()
    """In place of series: intervals along x, from the top down. The figure grows to hold them."""
    annotations: tuple[str, ...] = field(default=(), metadata=INTERNAL)
    """Lines of statistics, which are drawn in a corner of the axes, or below the rows' labels."""
    rows_reference: float | None = None
    """Where a dashed line crosses the rows."""
