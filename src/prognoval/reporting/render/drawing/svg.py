"""Renders a figure as SVG that can be inlined in an HTML page beside other figures."""

import io
import re
from collections.abc import Sequence
from xml.etree import ElementTree

from prognoval.core.figure import Figure, IntervalRow
from prognoval.reporting.render.drawing.canvas import create_canvas, use_default_style
from prognoval.reporting.render.drawing.forest_plot import paginate_rows
from prognoval.reporting.render.sanitize import sanitize_text

_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_FONT_FAMILY = re.compile(r"font-family:[^;]*;? ?")


def render_inline_svg(figure: Figure, name: str, description: str, prefix: str) -> str:
    """Return `figure` as SVG markup whose text is selectable and whose ids start with `prefix`.

    A forest plot that is longer than a printed page becomes several images, since a printer cuts
    through any image at the edge of a page.
    """
    first, *rest = paginate_rows(figure)
    images = [_convert_to_inline(_render_standalone_svg(figure, first), name, description, prefix)]
    for page_number, page_rows in enumerate(rest, 2):
        svg_text = _render_standalone_svg(figure, page_rows)
        images.append(
            _convert_to_inline(
                svg_text, f"{name}, part {page_number}", "", f"{prefix}{page_number}-"
            )
        )
    return "\n".join(images)


def _convert_to_inline(svg_text: str, name: str, description: str, prefix: str) -> str:
    root = ElementTree.fromstring(svg_text)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        _prefix_ids(element, prefix)
        if element.tag == "text":
            # The page's font takes over. Text was measured in a wider one, so it still fits.
            element.set("style", _FONT_FAMILY.sub("", element.get("style", "")))
    # matplotlib's style sheet would apply to the whole page.
    for parent in root.findall(".//style/.."):
        parent[:] = [child for child in parent if child.tag != "style"]
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "role": "img",
        "aria-label": sanitize_text(name),
        "stroke-linejoin": "round",
    }
    description_element = ElementTree.Element("desc")
    description_element.text = sanitize_text(description)
    root.insert(0, description_element)
    ElementTree.indent(root, space="")
    return ElementTree.tostring(root, encoding="unicode")


def _render_standalone_svg(figure: Figure, page_rows: Sequence[IntervalRow]) -> str:
    buffer = io.StringIO()
    with use_default_style():
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        create_canvas(figure, page_rows).savefig(buffer, format="svg", metadata=no_metadata)
    return buffer.getvalue()


def _prefix_ids(element: ElementTree.Element, prefix: str) -> None:
    attributes = element.attrib
    # Nothing refers to a group, so its id can go.
    if (name := attributes.pop("id", None)) and element.tag != "g":
        attributes["id"] = prefix + name
    if link := attributes.pop(_XLINK_HREF, None):
        attributes["href"] = link.replace("#", f"#{prefix}")
    if clip := attributes.get("clip-path"):
        attributes["clip-path"] = clip.replace("#", f"#{prefix}")
