"""Numbers tables and figures consistently in the Word file, the workbook and --figures."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from prognoval.core.elements import Plot, SectionElement, Table
from prognoval.core.figure import Figure, IntervalRow
from prognoval.core.formatting import format_list
from prognoval.core.report import Report
from prognoval.reporting.render.outline import SCOPE_FIELDS, build_chapters, format_full_title
from prognoval.reporting.render.paper.selection import select_main_plots, select_main_tables
lazy from prognoval.reporting.render.drawing.forest_plot import paginate_rows

_MAX_STEM_LENGTH = 56
"""In characters. Each may take four of the 255 bytes that a file's name has."""
_SECTION_SUBJECTS = frozendict(
    discrimination="Discrimination",
    calibration="Calibration",
    accuracy="Overall accuracy",
    groups="Prognostic separation",
    decisions="Classification and net benefit",
    comparison="All measures",
)
"""These distinguish the tables that share a title, in an output that has no section headings."""


@dataclass(frozen=True)
class NumberedElement:
    """The number and the distinct title of a table or a figure."""

    noun: ClassVar[str]
    number: int
    """Main and supplementary elements are each numbered from 1."""
    is_supplementary: bool
    title: str

    @property
    def code(self) -> str:
        return f"{'S' * self.is_supplementary}{self.number}"

    @property
    def label(self) -> str:
        return f"{self.noun} {self.code}"


@dataclass(frozen=True)
class NumberedTable(NumberedElement):
    """A table with its number and title."""

    noun = "Table"
    table: Table


@dataclass(frozen=True)
class NumberedFigure(NumberedElement):
    """A plot with its number, title and pages."""

    noun = "Figure"
    plot: Plot
    pages: frozendict[str, tuple[IntervalRow, ...]]
    """The rows of each page, keyed by file stem. Only a long forest plot has several pages."""


def list_numbered_tables(report: Report) -> list[NumberedTable]:
    """Return the main tables of `report`, and then the supplementary ones in chapter order."""
    tables = [table for chapter in build_chapters(report) for table in chapter.tables]
    return [NumberedTable(*entry) for entry in _number(tables, select_main_tables(tables))]


def list_numbered_figures(report: Report) -> list[NumberedFigure]:
    """Return the main plots of `report`, and then the supplementary ones in chapter order."""
    plots = [plot for chapter in build_chapters(report) for plot in chapter.plots]
    stems = dict(zip(map(id, plots), _make_file_stems(plots), strict=True))
    return [
        NumberedFigure(
            number, is_supplementary, title, plot, _name_pages(plot.figure, stems[id(plot)])
        )
        for number, is_supplementary, title, plot in _number(plots, select_main_plots(plots))
    ]


def _number[E: SectionElement](
    elements: Sequence[E], main_elements: Sequence[E]
) -> Iterator[tuple[int, bool, str, E]]:
    """Yield each element after its number, whether it is supplementary, and its distinct title."""
    main_ids = set(map(id, main_elements))
    supplementary = [element for element in elements if id(element) not in main_ids]
    ordered = [*main_elements, *supplementary]
    titles = _make_titles(ordered)
    for index, (element, title) in enumerate(zip(ordered, titles, strict=True), 1):
        is_supplementary = index > len(main_elements)
        yield index - len(main_elements) * is_supplementary, is_supplementary, title, element


def _make_titles(elements: Sequence[SectionElement]) -> Iterator[str]:
    """Yield each title with whatever makes it distinct: its scope, its section, or a number."""
    full_titles = [format_full_title(element, elements) for element in elements]
    sections_by_title: dict[str, set[str]] = {}
    for element, title in zip(elements, full_titles, strict=True):
        sections_by_title.setdefault(title, set()).add(element.section)
    titles = [
        f"{_SECTION_SUBJECTS[element.section]}: {title[0].lower()}{title[1:]}"
        if len(sections_by_title[title]) > 1 and element.section in _SECTION_SUBJECTS
        else title
        for element, title in zip(elements, full_titles, strict=True)
    ]
    totals, counts = Counter(titles), Counter[str]()
    for title in titles:
        counts[title] += 1
        yield title if totals[title] == 1 else f"{title} (part {counts[title]} of {totals[title]})"


def format_reference(elements: Sequence[NumberedElement]) -> str:
    """Return a reference to tables or figures, such as `Table 2` or `Tables 2 and S5 to S9`."""
    spans: list[str] = []
    for _, run in groupby(
        enumerate(elements), lambda pair: (pair[1].is_supplementary, pair[1].number - pair[0])
    ):
        codes = [element.code for _, element in run]
        spans += codes if len(codes) < 3 else [f"{codes[0]} to {codes[-1]}"]
    return f"{elements[0].noun}{'s' * (len(elements) > 1)} {format_list(spans)}"


def _make_file_stems(plots: Sequence[Plot]) -> Iterator[str]:
    """Yield a file stem for each plot, without its number so that a rerun replaces the file."""
    stem_counts: Counter[str] = Counter()
    for plot in plots:
        same_name = [peer for peer in plots if peer.name == plot.name]
        words = [plot.name] + [
            f"{value:g}" if field == "horizon" else value
            for field in SCOPE_FIELDS
            if (value := getattr(plot, field)) is not None
            and any(getattr(peer, field) != value for peer in same_name)
        ]
        stem = re.sub(r"[\W_]+", "-", " ".join(words).casefold())[:_MAX_STEM_LENGTH].strip("-")
        stem_counts[stem] += 1
        yield stem if stem and stem_counts[stem] == 1 else f"{stem}_{stem_counts[stem]}"


def _name_pages(figure: Figure, stem: str) -> frozendict[str, tuple[IntervalRow, ...]]:
    pages = paginate_rows(figure)
    if len(pages) == 1:
        return frozendict({stem: pages[0]})
    return frozendict({f"{stem}_part{number}": rows for number, rows in enumerate(pages, 1)})
