"""A nomogram as data. Positions are in the nomogram's own points, and sizes in printer's points."""

from dataclasses import dataclass

from prognoval.core.errors import InputError

RULER_WIDTH = 370.0
"""The length of a ruler on the page."""
LABEL_OVERHANG = 16.0
"""How far a label may extend past either end of a ruler."""
FONT_SIZE = 7.5
MAX_READING_ERROR = 0.01
"""In risk. A nomogram with a larger reading error carries a caution."""

type InputLevel = float | str


class NomogramError(InputError):
    """No nomogram can represent the model. The message names the cause and the remedy."""


@dataclass(frozen=True)
class ValueRange:
    """An interval whose ends may be open or closed."""

    low: float
    high: float
    includes_low: bool = True
    includes_high: bool = True


@dataclass(frozen=True)
class Tick:
    """A mark on an axis, with the values that are read there."""

    position: float
    values: tuple[InputLevel | ValueRange, ...]
    """The values at this tick. On a continuous scale, the first is the one to interpolate from."""
    label: str = ""
    """Empty for a minor tick, whose value is a round step from its neighbours'."""
    label_shift: float = 0.0
    """The horizontal offset of the label, which prevents overlap."""
    is_below: bool = False
    is_fine: bool = False
    """It divides the gap between two minor ticks, and is drawn shorter, as on a slide rule."""
    half_width: float = 0.0
    """The points that it also covers on either side, as a row of a table of risks does."""


@dataclass(frozen=True)
class AxisSegment:
    """One line of an axis."""

    ticks: tuple[Tick, ...]
    is_continuous: bool
    """Values between its ticks are read by interpolation."""
    caption: str = ""
    error: float = 0.0
    """The maximum interpolation error: in points for an input, or else in risk."""


@dataclass(frozen=True)
class Ruler:
    """The range of points that spans the width of the page."""

    low: float
    high: float

    def to_page_x(self, position: float) -> float:
        return RULER_WIDTH * (position - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class InputAxis:
    """The points for one input, for patients who have the levels in `conditions`."""

    input: str
    conditions: frozendict[str, InputLevel]
    title: str
    condition_text: str
    segments: tuple[AxisSegment, ...]


@dataclass(frozen=True)
class PointsPanel:
    """The axes whose points are added up to make one prognostic index."""

    cause: str | None
    ruler: Ruler
    axes: tuple[InputAxis, ...]
    initial_total: float
    """The total before any axis adds to it."""


@dataclass(frozen=True)
class RiskAxis:
    """Turns the first panel's total into a risk."""

    time: float | None
    title: str
    segments: tuple[AxisSegment, ...]
    competing_totals: tuple[float, ...] = ()
    """With a second panel, that panel's total for which each segment applies."""
    conditions: frozendict[str, InputLevel] = frozendict()
    """The levels of the patients whom it is for, if an input changes the risk at a given total."""
    condition_text: str = ""


@dataclass(frozen=True)
class Nomogram:
    """The panels, total-points ruler, risk axes and notes of a nomogram."""

    title: str
    panels: tuple[PointsPanel, ...]
    totals: Ruler
    risks: tuple[RiskAxis, ...]
    error: float
    """The maximum difference between an interpolated risk and the model's risk."""
    notes: tuple[str, ...]
    stratum: str = ""
    """The label of the stratum that it is for, if the model has strata."""
