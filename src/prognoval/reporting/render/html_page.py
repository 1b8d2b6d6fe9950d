"""The HTML report: one file that needs no network, and JavaScript only to move a slider."""

import base64
import hashlib
from functools import cache
from importlib import resources
from itertools import count

lazy import jinja2

from prognoval.core.elements import FLOW_TABLE, Plot
from prognoval.core.finding import sort_by_severity
from prognoval.core.report import Report
from prognoval.reporting.render import verdicts
from prognoval.reporting.render.alt_text import format_alt_text
from prognoval.reporting.render.number_format import (
    format_confidence_level,
    format_value,
    use_minus_sign,
)
from prognoval.reporting.render.outline import build_page_chapters, format_full_title
from prognoval.reporting.render.paper.checklist import build_checklists
from prognoval.reporting.render.provenance import list_provenance_lines
from prognoval.reporting.render.sanitize import sanitize_text
from prognoval.reporting.render.sliders import STOP_LABELS, format_stops
from prognoval.reporting.render.tables import NOT_ESTIMABLE, format_table
lazy from prognoval.reporting.render.drawing.svg import render_inline_svg


def render_page(report: Report) -> str:
    """Return `report` as a self-contained HTML document."""
    script = (
        resources.files("prognoval.reporting.render")
        .joinpath("templates/slider.js")
        .read_text("utf-8")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    script = script if report.sliders else ""
    return _render_template("page.html", report, script=script, script_hash=f"sha256-{digest}")


def render_fragment(report: Report) -> str:
    """Return `report` as HTML for a notebook cell. Its styles affect nothing outside it."""
    return _render_template("report.html", report)


def _render_template(template: str, report: Report, **variables: str) -> str:
    figure_numbers = count(1)

    def render_svg(plot: Plot) -> str:
        name = format_full_title(plot, report.plots)
        return render_inline_svg(
            plot.figure, name, format_alt_text(plot.figure), f"figure{next(figure_numbers)}-"
        )

    return (
        _get_environment()
        .get_template(template)
        .render(
            report=report,
            findings=sort_by_severity(report.findings),
            chapters=build_page_chapters(report),
            provenance=list_provenance_lines(report),
            confidence_level=format_confidence_level(report.level),
            render_svg=render_svg,
            **variables,
        )
    )


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("prognoval.reporting.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_remove_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        format_full_title=format_full_title,
        format_table=format_table,
        NOT_ESTIMABLE=NOT_ESTIMABLE,
        verdict_text=verdicts,
        format_stops=format_stops,
        STOP_LABELS=STOP_LABELS,
        FLOW_TABLE=FLOW_TABLE,
        build_checklists=build_checklists,
    )
    environment.filters.update(use_minus_sign=use_minus_sign, format_value=format_value)
    return environment


def _remove_control_characters(value: object) -> object:
    is_plain_text = isinstance(value, str) and not hasattr(value, "__html__")
    return sanitize_text(str(value)) if is_plain_text else value
