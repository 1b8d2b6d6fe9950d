"""Assembles the report elements of a transportability analysis."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.transportability.development import MESSAGE_PREFIX
from prognoval.analysis.transportability.results import (
    HorizonTransportability,
    TransportabilitySummary,
)
from prognoval.core.elements import Table
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_list
from prognoval.core.parsing import format_flag
from prognoval.core.summaries import DevelopmentSize
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.transportability.case_mix import build_case_mix_tables
from prognoval.reporting.sections.transportability.changes import (
    build_change_section,
    build_main_changes_table,
)
from prognoval.reporting.sections.transportability.discrimination import (
    build_discrimination_section,
)
from prognoval.reporting.sections.transportability.findings import (
    build_independence_findings,
    build_suitability_findings,
)
from prognoval.reporting.sections.transportability.index_distribution import build_index_section
from prognoval.reporting.sections.transportability.questions import build_questions_section

_STACKED_IMPUTATIONS_NOTE = (
    " The imputed sets are fitted together, so P values and intervals may be a little small."
)


def build_transportability_sections(result: HorizonTransportability) -> Iterator[ReportElement]:
    """Yield the rows, tables, plots and findings of one horizon."""
    changes_by_model = [model.changes for model in result.models]
    yield from build_main_changes_table(changes_by_model, is_full_report=result.is_full_report)
    for changes in changes_by_model:
        yield from build_change_section(changes)
    if result.case_mix:
        yield from build_case_mix_tables(result.case_mix)
    for element in _build_model_sections(result):
        if result.has_stacked_imputations and isinstance(element, Table):
            yield replace(element, note=element.note + _STACKED_IMPUTATIONS_NOTE)
        else:
            yield element


def _build_model_sections(result: HorizonTransportability) -> Iterator[ReportElement]:
    for model in result.models:
        if model.index:
            yield from build_index_section(model.target, model.index)
    for model in result.models:
        if model.discrimination:
            yield from build_discrimination_section(model.target, model.discrimination)
        if model.questions:
            yield from build_questions_section(model.questions)


def build_summary_findings(summary: TransportabilitySummary) -> Iterator[Finding]:
    """Yield the findings that do not belong to one horizon."""
    yield from build_independence_findings(summary.independence)
    if summary.development:
        for finding in build_notice_findings(summary.development.cohort.notices):
            yield finding.add_prefix(MESSAGE_PREFIX)
    for suitability in summary.suitability:
        yield from build_suitability_findings(suitability)


def build_development_facts(summary: TransportabilitySummary) -> Iterator[DevelopmentSize]:
    """Yield the header line that describes the development cohort, if there is one."""
    if (development := summary.development) is None:
        return
    remarks = []
    if development.ignores_row_filter:
        remarks.append("to whom --where does not apply")
    if flags := [format_flag(role) for role in development.absent_roles]:
        remarks.append(f"with no column for {format_list(flags, 'or')}")
    cohort = development.cohort
    patient_count = cohort.outcome.row_count // cohort.design.imputation_count
    yield DevelopmentSize(patient_count, cohort.source.name, cohort.source.dropped, tuple(remarks))
