"""Builds the custodian's report on what `broker seal` sealed and released."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.commands.broker.seal.analysis import SealAnalysis
from prognoval.commands.broker.seal.config import SealConfig
from prognoval.commands.broker.seal.leak_findings import (
    build_suspected_leak_finding,
    build_withheld_finding,
)
from prognoval.config.recording import withhold_condition
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_count, format_truncated_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import FactRecord, Statement, build_patient_total
from prognoval.reporting.sections.builder import ReportBuilder

_NO_PROTOCOL_FINDING = Finding(
    "no_protocol",
    "No protocol was sealed, so no look at this vault can give a clinical verdict.",
    policy=NO_COUNTS,
)
_SHUFFLED_FINDING = Finding(
    "rows_shuffled",
    "The rows were in an order that reveals the outcome, so the blinded copy is shuffled.",
    "note",
    policy=NO_COUNTS,
)


def build_report(analysis: SealAnalysis, config: SealConfig) -> Report:
    """Return the report, with a finding for each column that does or may reveal the outcome."""
    report = ReportBuilder([*_build_findings(analysis, config)]).build(
        "broker seal",
        "Outcomes sealed",
        _build_facts(analysis, config),
        settings=config.interval_settings,
        source=analysis.intake.cohort.source,
    )
    options = dict(config.recorded_options)
    is_withheld = analysis.intake.has_identifying_condition
    return replace(report, options=withhold_condition(options) if is_withheld else options)


def _build_findings(analysis: SealAnalysis, config: SealConfig) -> Iterator[Finding]:
    intake = analysis.intake
    yield from intake.findings
    for position, leak in analysis.withheld_leaks.items():
        yield build_withheld_finding(intake.table.columns[position], leak)
    for position, leak in analysis.suspected_leaks.items():
        is_id = position == intake.id_position
        yield build_suspected_leak_finding(intake.table.columns[position], leak, is_id=is_id)
    if config.protocol is None:
        yield _NO_PROTOCOL_FINDING
    if analysis.is_shuffled:
        yield _SHUFFLED_FINDING


def _build_facts(analysis: SealAnalysis, config: SealConfig) -> Iterator[FactRecord]:
    source, patient_count = analysis.intake.table, analysis.sealed_patients.height
    yield build_patient_total(MetadataKey.SEALED, patient_count, f" from {source.name}")
    yield Statement(MetadataKey.OUTCOME, analysis.intake.cohort.outcome.description)
    excluded_names = [source.header[position] for position in sorted(analysis.excluded_positions)]
    yield Statement("Kept back", format_truncated_list(excluded_names))
    labels = ("Blinded copy", "Training part")
    for label, path, table in zip(
        labels, config.output_paths, analysis.released_tables, strict=False
    ):
        text = f"{path.name}, with {format_count(table.height, 'patient')}"
        yield Statement(label, text, build_policy(counts=[table.height]))
    if config.protocol:
        yield Statement("Aim", config.protocol.aim)
