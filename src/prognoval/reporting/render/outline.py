"""The order and titles of a report's chapters, tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prognoval.core.elements import (
    FLOW_TABLE,
    Plot,
    Section,
    SectionElement,
    Table,
    ThresholdSlider,
)
from prognoval.core.report import Report

SCOPE_FIELDS = ("model", "cohort", "horizon", "outcome_class")
"""The fields that distinguish tables or plots with the same name."""
_MAX_PLOTS_WITHOUT_REPEAT = 3


@dataclass(frozen=True)
class Chapter:
    """A section with its plots, tables and sliders."""

    section: Section
    plots: tuple[Plot, ...]
    tables: tuple[Table, ...]
    sliders: tuple[ThresholdSlider, ...] = ()


def build_chapters(report: Report) -> list[Chapter]:
    """Return the non-empty sections. A section that a part names but `report` omits comes last."""
    sections = {section.name: section for section in report.sections}
    for part in (*report.tables, *report.plots):
        sections.setdefault(part.section, Section(part.section, part.section.capitalize()))
    tables = sorted(report.tables, key=lambda table: table.name != FLOW_TABLE)
    all_chapters = (
        Chapter(
            section,
            tuple(plot for plot in report.plots if plot.section == name and not plot.is_detail),
            tuple(table for table in tables if table.section == name),
        )
        for name, section in sections.items()
    )
    return [chapter for chapter in all_chapters if chapter.plots or chapter.tables]


def build_page_chapters(report: Report) -> list[Chapter]:
    """Return the chapters of the HTML page, which include the sliders and verdicts.

    A short report does not repeat the key figure that its summary shows.
    """
    repeats_key_figure = len(report.plots) > _MAX_PLOTS_WITHOUT_REPEAT
    plots = tuple(
        plot
        for plot in report.plots
        if not (plot.headline and report.answers)
        or (repeats_key_figure and plot.section != "summary")
    )
    chapters_by_name = {
        chapter.section.name: chapter for chapter in build_chapters(replace(report, plots=plots))
    }
    sections = {section.name: section for section in report.sections}
    for name, content in (("verdicts", report.verdicts), ("decisions", report.sliders)):
        if content:
            section = sections.setdefault(name, Section(name, name.capitalize()))
            chapters_by_name.setdefault(name, Chapter(section, (), ()))
    if report.sliders:
        chapters_by_name["decisions"] = replace(
            chapters_by_name["decisions"], sliders=report.sliders
        )
    return [
        chapters_by_name[name]
        for name in {**sections, **chapters_by_name}
        if name in chapters_by_name
    ]


def format_full_title(
    part: SectionElement | ThresholdSlider, peers: Sequence[SectionElement | ThresholdSlider]
) -> str:
    """Return the title of `part`, followed by its scope if one of `peers` has the same title."""
    same_title = [peer for peer in peers if peer.title == part.title]
    scope = [
        f"horizon {value:g}" if field == "horizon" else value
        for field in SCOPE_FIELDS
        if (value := getattr(part, field)) is not None
        and any(getattr(peer, field) != value for peer in same_title)
    ]
    return f"{part.title}: {', '.join(scope)}" if scope else part.title
