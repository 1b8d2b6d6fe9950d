"""Renders figures for submission to a journal: no title, an opaque background and editable text."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from PIL import Image

from prognoval.core.figure import Figure, IntervalRow
from prognoval.core.report import Report
from prognoval.reporting.render.drawing.canvas import (
    PRINT_SETTINGS,
    create_canvas,
    use_default_style,
)
from prognoval.reporting.render.paper.numbering import NumberedFigure, list_numbered_figures
from prognoval.reporting.render.sanitize import sanitize_text

DPI = 300
CAPTIONS_FILE = "captions.txt"

_NO_METADATA = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "pdf": dict.fromkeys(("Creator", "Producer", "CreationDate")),
}


def render_figure_files(report: Report) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each SVG, PDF and PNG file, and of the captions file."""
    figures = list_numbered_figures(report)
    pages = (
        (numbered.plot.figure, *page) for numbered in figures for page in numbered.pages.items()
    )
    for figure, stem, page_rows in pages:
        with _draw_for_print(figure, page_rows) as canvas:
            contents = {
                file_format: _encode_vector(canvas, file_format) for file_format in _NO_METADATA
            }
            contents["png"] = _encode_png(_rasterize(canvas, 1))
        yield from ((f"{stem}.{file_format}", content) for file_format, content in contents.items())
    paragraphs = [report.alert, *map(_format_caption, figures)]
    paragraphs += [] if figures else ["This result has no figures."]
    yield (
        CAPTIONS_FILE,
        "\n".join(f"{sanitize_text(text)}\n" for text in paragraphs if text).encode(),
    )


def render_compact_png(
    figure: Figure, page_rows: Sequence[IntervalRow], compute_scale: Callable[[float, float], float]
) -> bytes:
    """Return a 256-colour PNG, scaled by `compute_scale` of its width and height in points."""
    with _draw_for_print(figure, page_rows) as canvas:
        image = _rasterize(canvas, compute_scale(*(72 * canvas.get_size_inches())))
    return _encode_png(image.quantize(method=Image.Quantize.MAXCOVERAGE))


@contextmanager
def _draw_for_print(figure: Figure, page_rows: Sequence[IntervalRow]) -> Iterator[Canvas]:
    """Yield a canvas whose output is independent of the user's matplotlib settings."""
    with use_default_style(PRINT_SETTINGS):
        yield create_canvas(figure, page_rows)


def _format_caption(figure: NumberedFigure) -> str:
    return f"{figure.label} ({', '.join(figure.pages)}). {figure.title}. {figure.plot.caption}"


def _encode_vector(canvas: Canvas, file_format: str) -> bytes:
    content = io.BytesIO()
    canvas.savefig(content, format=file_format, metadata=_NO_METADATA[file_format])
    return content.getvalue()


def _rasterize(canvas: Canvas, scale: float) -> Image.Image:
    """Return an RGB image. `savefig` would add an alpha channel, which some journals reject."""
    canvas.set_dpi(DPI * scale)
    pixels, size = FigureCanvasAgg(canvas).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombytes("RGB", size, pixels, "raw", "RGBX")


def _encode_png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "png", dpi=(DPI, DPI))
    return content.getvalue()
