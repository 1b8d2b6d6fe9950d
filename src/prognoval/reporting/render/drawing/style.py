"""Colours, dashes and sizes. Lengths are in points."""

from typing import Final

from matplotlib.typing import LineStyleType

TEXT_COLOUR: Final = "#1f2933"
MUTED_COLOUR: Final = "#566270"
REFERENCE_COLOUR: Final = "#7b8794"
GRID_COLOUR: Final = "#e6e9ed"
STRIPE_COLOUR: Final = "#f4f6f8"
FONT_SIZE: Final = 10
LINE_HEIGHT: Final = 1.3 * FONT_SIZE

# Okabe and Ito's colour-blind-safe hues without the faint yellow, then three of Paul Tol's.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#222222",
    "#882255",
    "#999933",
    "#332288",
)
# The lengths share no factor with the number of colours, so that the pairs are slow to repeat.
_DASHES: tuple[LineStyleType, ...] = (
    "solid",
    (0, (4, 1.3)),
    (0, (1, 1)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (8, 1.5)),
    (0, (2.2, 1.2)),
    (0, (4, 1, 1, 1, 1, 1)),
)
_MARKERS = "os^DvPX"
_REFERENCE_DASHES: tuple[LineStyleType, ...] = ((0, (5, 3)), (0, (1, 2)), (0, (7, 2, 1, 2)))


def get_colour(index: int) -> str:
    """Return the colour of the series at `index`."""
    return _COLOURS[index % len(_COLOURS)]


def get_line_style(index: int) -> LineStyleType:
    """Return the dash pattern of the series at `index`."""
    return _DASHES[index % len(_DASHES)]


def get_marker(index: int) -> str:
    """Return the marker of the series at `index`."""
    return _MARKERS[index % len(_MARKERS)]


def get_reference_line_style(index: int) -> LineStyleType:
    """Return the dash pattern of the reference line at `index`."""
    return _REFERENCE_DASHES[index % len(_REFERENCE_DASHES)]
