"""The Word file: a paper with its main tables and figures, and then its supplement."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from docx.document import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from prognoval.core.elements import Table
from prognoval.core.figure import Figure, IntervalRow
from prognoval.core.finding import sort_by_severity
from prognoval.core.report import Report
from prognoval.reporting.render import provenance
from prognoval.reporting.render.alt_text import format_alt_text
from prognoval.reporting.render.number_format import format_confidence_level
from prognoval.reporting.render.paper import word_markup as markup
from prognoval.reporting.render.paper.checklist import build_checklists
from prognoval.reporting.render.paper.decimals import format_table_with_common_decimals
from prognoval.reporting.render.paper.methods.analysis import list_interval_methods
from prognoval.reporting.render.paper.methods.section import build_methods_section
from prognoval.reporting.render.paper.numbering import (
    NumberedFigure,
    list_numbered_figures,
    list_numbered_tables,
)
from prognoval.reporting.render.paper.paragraphs import Paragraph, end_sentence
from prognoval.reporting.render.paper.results import build_results_paragraphs
from prognoval.reporting.render.paper.word_markup import (
    BOLD,
    KEEP_WITH_NEXT,
    SUPERSCRIPT,
    build_paragraph,
    build_run,
)
from prognoval.reporting.render.paper.word_styles import TEXT_HEIGHT, TEXT_WIDTH, create_document
from prognoval.reporting.render.sanitize import sanitize_text
from prognoval.reporting.render.tables import FormattedCell, FormattedColumn
lazy from prognoval.reporting.render.paper import figures

type Block = str | tuple[Figure, tuple[IntervalRow, ...]]
"""Markup, or a figure to draw with the rows of one page."""

_INTERPRETATION_COLUMN = "reading"
"""The column that explains each metric. It is moved from every table to one appendix."""
_FIGURE_SCALE = 0.68
"""Two calibration plots then fit on a page."""
_CAPTION_HEIGHT = 110


def render_word(report: Report) -> bytes:
    """Return `report` as the bytes of a .docx file."""
    document = create_document(sanitize_text(report.title))
    section_properties = document.element.body.sectPr
    for block in (
        *_build_front_matter(report),
        *_build_element_blocks(report),
        *_build_appendix(report),
    ):
        if isinstance(block, tuple):
            _add_figure(document, *block)
        else:
            for element in parse_xml(f"<w:body {nsdecls('w')}>{block}</w:body>"):
                section_properties.addprevious(element)
    return _save_without_timestamps(document)


def _build_front_matter(report: Report) -> Iterator[str]:
    if report.alert:
        yield build_paragraph(build_run(report.alert), "Alert")
    yield build_paragraph(build_run(report.title), "Title")
    yield from _build_section("In brief", _build_summary(report))
    methods = build_methods_section(report)
    yield from _build_section("Methods", map(_build_run_in_paragraph, methods.paragraphs))
    yield from _build_section(
        "Results", map(_build_run_in_paragraph, build_results_paragraphs(report))
    )
    references = (
        build_paragraph(build_run(f"{number}. {entry}"), "Note")
        for number, entry in enumerate(methods.references, 1)
    )
    yield from _build_section("References", references)


def _build_section[B](title: str, blocks: Iterable[B], properties: str = "") -> Iterator[B | str]:
    if content := list(blocks):
        yield build_paragraph(build_run(title), "Heading1", properties)
        yield from content


def _build_summary(report: Report) -> Iterator[str]:
    for item in report.answers:
        short = build_run(item.short, markup.TONE_COLOURS[item.tone])
        yield build_paragraph(build_run(f"{item.question} ") + short, "Heading2")
        yield from (build_paragraph(build_run(line)) for line in item.text.split("\n"))
    if report.answers and not report.profile.is_hypothetical:
        yield build_paragraph(build_run(_format_interval_note(report)), "Note")


def _build_run_in_paragraph(content: Paragraph) -> str:
    return build_paragraph(
        build_run(f"{end_sentence(content.heading)} ", BOLD) + build_run(content.text)
    )


def _format_interval_note(report: Report) -> str:
    return f"Brackets hold {format_confidence_level(report.level)} confidence intervals."


def _build_element_blocks(report: Report) -> Iterator[Block]:
    """Yield the main tables and figures, and then the supplement up to its appendices."""
    tables, plots = list_numbered_tables(report), list_numbered_figures(report)

    def build_tables(is_supplementary: bool) -> Iterator[str]:
        for numbered in tables:
            if numbered.is_supplementary == is_supplementary:
                yield from _build_table_blocks(
                    numbered.table, report, numbered.label, numbered.title
                )

    def build_figures(is_supplementary: bool) -> Iterator[Block]:
        for numbered in plots:
            if numbered.is_supplementary == is_supplementary:
                yield from _build_figure_blocks(numbered)

    yield from _build_section("Tables", build_tables(False), markup.PAGE_BREAK_BEFORE)
    yield from _build_section("Figures", build_figures(False))
    yield build_paragraph(build_run("Supplement"), "Title", markup.PAGE_BREAK_BEFORE)
    findings = (
        Paragraph(finding.level.capitalize(), finding.message)
        for finding in sort_by_severity(report.findings)
    )
    yield from _build_section("The study", _build_key_value_table(report.facts))
    yield from _build_section("Findings", map(_build_run_in_paragraph, findings))
    yield from _build_section("Supplementary tables", build_tables(True))
    yield from _build_section("Supplementary figures", build_figures(True))


def _build_table_blocks(
    table: Table, report: Report, label: str = "", title: str = ""
) -> Iterator[str]:
    columns = tuple(
        column
        for column in table.columns
        if not (column.key == _INTERPRETATION_COLUMN and column.detail)
    )
    formatted = format_table_with_common_decimals(replace(table, columns=columns))
    note = f"{_format_interval_note(report) * formatted.has_intervals} {table.note}".strip()
    notes = [build_run(note)] * bool(note) + [
        build_run(f"{number} ", SUPERSCRIPT) + build_run(reason)
        for number, reason in enumerate(formatted.reasons, 1)
    ]
    for index, block in enumerate(markup.split_columns(formatted.columns)):
        if label:
            yield _build_caption(label, title, index)
        yield markup.build_table(block, has_notes=bool(notes))
    yield from (build_paragraph(runs, "Note") for runs in notes)


def _build_caption(label: str, title: str, index: int) -> str:
    return build_paragraph(build_run(f"{label}{', continued' * (index > 0)}. {title}"), "Caption")


def _build_figure_blocks(figure: NumberedFigure) -> Iterator[Block]:
    for index, page in enumerate(figure.pages.values()):
        yield _build_caption(figure.label, figure.title, index)
        yield figure.plot.figure, page
        yield build_paragraph(build_run(figure.plot.caption), "Note")


def _add_figure(document: Document, figure: Figure, page_rows: tuple[IntervalRow, ...]) -> None:
    image = io.BytesIO(figures.render_compact_png(figure, page_rows, _compute_figure_scale))
    shape = document.add_paragraph(style="Figure").add_run().add_picture(image)
    shape._inline.docPr.set(
        "descr", sanitize_text(format_alt_text(replace(figure, rows=page_rows)))
    )


def _compute_figure_scale(width: float, height: float) -> float:
    return min(_FIGURE_SCALE, TEXT_WIDTH / width, (TEXT_HEIGHT - _CAPTION_HEIGHT) / height)


def _build_appendix(report: Report) -> Iterator[str]:
    interpretations = {
        str(row[table.columns[0].key]).partition(" at ")[0]: str(row[_INTERPRETATION_COLUMN])
        for table in report.tables
        if any(column.key == _INTERPRETATION_COLUMN and column.detail for column in table.columns)
        for row in table.rows
        if row.get(_INTERPRETATION_COLUMN) and table.columns[0].key in row
    }
    yield from _build_section(
        "Appendix: how to read each measure", _build_key_value_table(interpretations.items())
    )
    yield from _build_section(
        "Appendix: confidence intervals",
        _build_key_value_table(list_interval_methods(report).items()),
    )
    for checklist in build_checklists(report, is_word=True):
        introduction = build_paragraph(build_run(checklist.introduction), properties=KEEP_WITH_NEXT)
        yield from _build_section(
            checklist.table.title, [introduction, *_build_table_blocks(checklist.table, report)]
        )
    provenance_paragraphs = (
        build_paragraph(
            build_run(f"{label}: ", BOLD)
            + build_run(value, markup.MONOSPACE * (label == provenance.COMMAND_LABEL)),
            "Note",
        )
        for label, value in provenance.list_provenance_lines(report)
    )
    yield from _build_section(provenance.TITLE, provenance_paragraphs)


def _build_key_value_table(pairs: Iterable[Sequence[str]]) -> Iterator[str]:
    sides = (tuple(map(FormattedCell, side)) for side in zip(*pairs, strict=True))
    if columns := [FormattedColumn("", cells, is_text=True, detail=False) for cells in sides]:
        yield markup.build_table(columns, has_header=False)


def _save_without_timestamps(document: Document) -> bytes:
    """Return the document's bytes with fixed zip timestamps, so that they are reproducible."""
    dated, undated = io.BytesIO(), io.BytesIO()
    document.save(dated)
    with zipfile.ZipFile(dated) as old, zipfile.ZipFile(undated, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()
