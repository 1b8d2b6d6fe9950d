"""The checklists of reporting guidelines: which items a report covers, and where."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prognoval.core.disclosure import DERIVED
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.report import Report
from prognoval.reporting.render.outline import build_chapters
from prognoval.reporting.render.paper.checklist_items import TRIPOD, ChecklistItem
from prognoval.reporting.render.paper.numbering import (
    NumberedTable,
    format_reference,
    list_numbered_tables,
)
from prognoval.reporting.render.paper.remark_items import REMARK
from prognoval.reporting.render.provenance import TITLE as PROVENANCE_TITLE

_MARKER_OBJECTIVES = ("added_value", "treatment_interaction", "assay_agreement")
_COLUMNS = (
    TableColumn("item", "Item", "text"),
    TableColumn("topic", "Asks for", "text"),
    TableColumn("status", "In this report", "text"),
    TableColumn("rest", "The author must supply", "text"),
)


@dataclass(frozen=True)
class Checklist:
    """A reporting guideline's items, with the part of the report that covers each."""

    introduction: str
    table: Table


def build_checklists(report: Report, *, is_word: bool = False) -> list[Checklist]:
    """Return the checklists that apply to `report`, of which a broker's record has none.

    With `is_word`, they cite numbered tables and the Methods section rather than page headings.
    """
    if report.profile.is_administrative:
        return []
    tables = list_numbered_tables(report)
    guidelines = (REMARK, TRIPOD) if report.profile.objective in _MARKER_OBJECTIVES else (TRIPOD,)
    return [
        Checklist(
            f"Journals ask for these items in a paper on {guideline.subject}. The numbers are "
            f"those of {guideline.name} ({guideline.citation}) and the words are ours, so submit "
            "the official form.",
            Table(
                name="checklist",
                title=f"{guideline.name} checklist",
                section="checklist",
                columns=_COLUMNS,
                rows=tuple(_build_row(item, report, tables, is_word) for item in guideline.items),
                policy=DERIVED,
            ),
        )
        for guideline in guidelines
    ]


def _build_row(
    item: ChecklistItem, report: Report, tables: Sequence[NumberedTable], is_word: bool
) -> dict[str, Cell]:
    matching_tables = [
        numbered
        for numbered in tables
        if numbered.table.name in item.tables or numbered.table.section in item.sections
    ]
    locations = "; ".join(dict.fromkeys(_list_locations(item, report, matching_tables, is_word)))
    is_complete = not item.author_task or any(
        numbered.table.section == item.completing_section for numbered in matching_tables
    )
    if item.study_type == "development" and not report.profile.develops_model:
        status, remaining = "Does not apply", "Only if the paper also develops a model"
    elif item.study_type == "evaluation" and not report.profile.evaluates_existing_model:
        status, remaining = "Does not apply", "Only if the paper also evaluates a finished model"
    elif not locations:
        status, remaining = "No", "All of it"
    else:
        status, remaining = (
            (f"Yes: {locations}", "")
            if is_complete
            else (f"In part: {locations}", item.author_task)
        )
    return {"item": item.number, "topic": item.topic, "status": status, "rest": remaining}


def _list_locations(
    item: ChecklistItem, report: Report, matching_tables: Sequence[NumberedTable], is_word: bool
) -> Iterator[str]:
    if any(line.key in item.fact_keys for line in report.fact_lines):
        yield "Methods" if is_word else "The study"
    if matching_tables and is_word:
        yield format_reference(matching_tables)
    elif matching_tables:
        sections = {entry.table.section for entry in matching_tables}
        yield from (
            entry.section.title
            for entry in build_chapters(report)
            if entry.section.name in sections
        )
    match item.other_element:
        case "answers" if report.answers and not report.profile.is_hypothetical:
            yield "In brief" if is_word else "The first screen"
        case "findings" if any(finding.level != "note" for finding in report.findings):
            yield "Findings"
        case "protocol" if report.verdicts and report.verdicts.protocol:
            yield "Methods" if is_word else "The first screen"
        case "provenance" if report.provenance and report.provenance.command:
            yield PROVENANCE_TITLE
