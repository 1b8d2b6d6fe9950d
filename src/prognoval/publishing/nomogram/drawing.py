"""Draws a nomogram's geometry. It computes no points and no risks."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from matplotlib.collections import LineCollection
from matplotlib.text import Text

from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.publishing.nomogram.geometry import (
    FONT_SIZE,
    LABEL_OVERHANG,
    RULER_WIDTH,
    AxisSegment,
    Nomogram,
    PointsPanel,
    Ruler,
    Tick,
)
from prognoval.publishing.nomogram.text_layout import has_glyph, measure_text_width, wrap_text
from prognoval.publishing.nomogram.ticks import build_ruler_segment
from prognoval.reporting.render.drawing.canvas import PRINT_SETTINGS, Canvas, use_default_style
from prognoval.reporting.render.drawing.style import GRID_COLOUR, MUTED_COLOUR
from prognoval.reporting.render.sanitize import sanitize_text

DPI = 300

# In printer's points, from the top left. The page is 183 mm wide, as two columns of a journal are.
_PAGE_WIDTH = 519.0
_MARGIN = 6.0
_RULER_LEFT = _PAGE_WIDTH - _MARGIN - LABEL_OVERHANG - RULER_WIDTH
_TITLE_WIDTH = _RULER_LEFT - LABEL_OVERHANG - 2 * _MARGIN
_TITLE_SIZE = 8.0
_LINE_HEIGHT = 10.0
_LABEL_HEIGHT = 15.0
_MAJOR_TICK_LENGTH, _MINOR_TICK_LENGTH, _FINE_TICK_LENGTH = 3.8, 2.3, 1.1
_BOLD_WIDTH_FACTOR = 1.18
_LINE_STYLES = {
    "guide": (GRID_COLOUR, 0.5),
    "leader": (MUTED_COLOUR, 0.4),
    "line": ("black", 0.6),
    "bar": ("black", 2.2),
}
_METADATA_WITHOUT_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}

type Point = tuple[float, float]


@dataclass(frozen=True)
class _TextLabel:
    x: float
    baseline: float
    text: str
    size: float = FONT_SIZE
    align: Literal["left", "center", "right"] = "left"
    is_bold: bool = False
    colour: str = "black"


@dataclass
class _PageLayout:
    """Collects lines and labels from the top down, which determines the page height."""

    y: float = _MARGIN
    labels: list[_TextLabel] = field(default_factory=list)
    lines: dict[str, list[list[Point]]] = field(
        default_factory=lambda: {pen: [] for pen in _LINE_STYLES}
    )

    def add_paragraph(self, text: str, size: float, *, bold: bool = False) -> None:
        for line in wrap_text(
            text, (_PAGE_WIDTH - 2 * _MARGIN) / (_BOLD_WIDTH_FACTOR if bold else 1.02), size
        ):
            self.y += 1.35 * size
            self.labels.append(_TextLabel(_MARGIN, self.y, line, size, is_bold=bold))
        self.y += 5

    def add_axis(
        self,
        title: str,
        segments: Sequence[AxisSegment],
        ruler: Ruler,
        condition: str = "",
        *,
        bold: bool = False,
    ) -> None:
        width = _TITLE_WIDTH / (_BOLD_WIDTH_FACTOR if bold else 1)
        heading = [(line, "black") for line in wrap_text(title, width, _TITLE_SIZE)]
        heading += [
            (line, MUTED_COLOUR) for line in wrap_text(condition, width, _TITLE_SIZE) if line
        ]
        baseline = (
            self.y + _LABEL_HEIGHT + 2 - _LINE_HEIGHT * (len(heading) > 1) * 0.7 - _LINE_HEIGHT
        )
        for line, colour in heading:
            baseline += _LINE_HEIGHT
            self.labels.append(
                _TextLabel(_MARGIN, baseline, line, _TITLE_SIZE, "left", bold, colour)
            )
        heading_width = (
            max(measure_text_width(line, _TITLE_SIZE) for line, _ in heading) / width * _TITLE_WIDTH
        )
        for segment in segments:
            if (
                segment.caption
                and heading_width + measure_text_width(segment.caption, 7) + 4 > _TITLE_WIDTH
            ):
                self.y = max(self.y, baseline + _LINE_HEIGHT - _LABEL_HEIGHT - 2)
            self.add_segment(segment, ruler)
        self.y = max(self.y, baseline + 2) + 6

    def add_segment(self, segment: AxisSegment, ruler: Ruler) -> None:
        self.y += _LABEL_HEIGHT
        ends = [
            _RULER_LEFT + ruler.to_page_x(tick.position + side * tick.half_width)
            for tick in segment.ticks
            for side in (-1, 1)
        ]
        self.lines["line"].append([(min(ends), self.y), (max(ends), self.y)])
        for tick in segment.ticks:
            self.add_tick(tick, ruler)
        caption = wrap_text(segment.caption, _TITLE_WIDTH, 7) if segment.caption else []
        for row, line in enumerate(caption):
            position = _MARGIN + _TITLE_WIDTH, self.y + 2 + row * _LINE_HEIGHT
            self.labels.append(_TextLabel(*position, line, 7, "right", colour=MUTED_COLOUR))
        space_below = _LABEL_HEIGHT if any(tick.is_below for tick in segment.ticks) else 3
        self.y += max(space_below, _LINE_HEIGHT * (len(caption) - 1))

    def add_tick(self, tick: Tick, ruler: Ruler) -> None:
        x, side = _RULER_LEFT + ruler.to_page_x(tick.position), 1 if tick.is_below else -1
        tip = self.y + side * (
            _MAJOR_TICK_LENGTH
            if tick.label
            else _FINE_TICK_LENGTH
            if tick.is_fine
            else _MINOR_TICK_LENGTH
        )
        self.lines["line"].append([(x, self.y), (x, tip)])
        if tick.half_width:
            # A hair is left at each end, to part bars that touch.
            length = max(
                ruler.to_page_x(tick.position + tick.half_width) + _RULER_LEFT - x - 0.4, 0
            )
            self.lines["bar"].append([(x - length, self.y), (x + length, self.y)])
        if abs(tick.label_shift) > 2:
            length = min(
                abs(tick.label_shift),
                max(2, abs(tick.label_shift) - measure_text_width(tick.label) / 4),
            )
            leader_end = x + (length if tick.label_shift > 0 else -length)
            self.lines["leader"].append([(x, tip), (leader_end, tip + side * 2)])
        if tick.label:
            baseline = tip + (2.6 + 0.76 * FONT_SIZE if tick.is_below else -2.8)
            self.labels.append(
                _TextLabel(x + tick.label_shift, baseline, tick.label, align="center")
            )

    @contextmanager
    def add_ruler(self, title: str, ruler: Ruler) -> Iterator[None]:
        """Add a ruler, with guide lines through the axes that are added inside the context."""
        segment = build_ruler_segment(ruler, prefers_integers=ruler.high - ruler.low >= 3)
        top = self.y + _LABEL_HEIGHT
        self.add_axis(title, [segment], ruler, bold=True)
        yield
        for x in (
            _RULER_LEFT + ruler.to_page_x(tick.position) for tick in segment.ticks if tick.label
        ):
            self.lines["guide"].append([(x, top), (x, self.y - 6)])
        self.y += 4


def _lay_out_page(nomograms: Sequence[Nomogram]) -> _PageLayout:
    layout = _PageLayout()
    for position, nomogram in enumerate(nomograms):
        layout.y += 2 * _LABEL_HEIGHT * bool(position)
        _lay_out_nomogram(layout, nomogram)
    return layout


def _lay_out_nomogram(layout: _PageLayout, nomogram: Nomogram) -> None:
    has_two_panels = len(nomogram.panels) > 1
    layout.add_paragraph(nomogram.title, 10, bold=True)
    for letter, panel in zip("AB", nomogram.panels, strict=False):
        if has_two_panels:
            role = "the predicted event" if letter == "A" else "the competing event"
            layout.add_paragraph(
                f"{letter}. {sanitize_text(panel.cause or '')}: {role}", 8.5, bold=True
            )
        _lay_out_panel(layout, panel)
    with layout.add_ruler("Total A" if has_two_panels else "Total points", nomogram.totals):
        for axis in nomogram.risks:
            layout.add_axis(axis.title, axis.segments, nomogram.totals, axis.condition_text)
    layout.add_paragraph(" ".join(nomogram.notes), 7)


def _lay_out_panel(layout: _PageLayout, panel: PointsPanel) -> None:
    with layout.add_ruler("Points", panel.ruler):
        for axis in panel.axes:
            layout.add_axis(axis.title, axis.segments, panel.ruler, axis.condition_text)


def draw_nomograms(nomograms: Sequence[Nomogram]) -> Canvas:
    """Return `nomograms` drawn one below another on a new canvas."""
    layout = _lay_out_page(nomograms)
    height = layout.y + _MARGIN
    with use_default_style(PRINT_SETTINGS):
        canvas = Canvas(figsize=(_PAGE_WIDTH / 72, height / 72))
        ax = canvas.add_axes((0, 0, 1, 1), xlim=(0, _PAGE_WIDTH), ylim=(height, 0))
        ax.set_axis_off()
        for line_style, (colour, thickness) in _LINE_STYLES.items():
            cap: Literal["butt", "projecting"] = "projecting" if line_style == "line" else "butt"
            lines = LineCollection(
                layout.lines[line_style], colors=colour, lw=thickness, capstyle=cap
            )
            lines.set(gid=line_style, snap=False)
            ax.add_collection(lines, autolim=False)
        for label in layout.labels:
            ax.text(
                label.x,
                label.baseline,
                label.text,
                size=label.size,
                ha=label.align,
                color=label.colour,
                weight="bold" if label.is_bold else "normal",
            )
    return canvas


def render_nomograms(nomograms: Sequence[Nomogram], file_format: str) -> bytes:
    """Return `nomograms` as the bytes of a file, where `file_format` is `svg`, `pdf` or `png`."""
    canvas, image = draw_nomograms(nomograms), io.BytesIO()
    characters = "".join(text.get_text() for text in canvas.findobj(Text))
    if file_format != "svg" and (missing_glyphs := [c for c in characters if not has_glyph(c)]):
        raise InputError(
            f"The font of a .{file_format} nomogram has no {quote_text(missing_glyphs[0])}. "
            "Write it as .svg, which uses the reader's fonts."
        )
    with use_default_style(PRINT_SETTINGS):
        canvas.savefig(
            image, format=file_format, dpi=DPI, metadata=_METADATA_WITHOUT_DATE[file_format]
        )
    return image.getvalue()
