"""Builds the report of `broker log`."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.commands.broker.entries import VaultLog
from prognoval.commands.broker.log.analysis import VerifiedLog
from prognoval.commands.broker.log.config import LogConfig
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_count
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import FactRecord, LabelledTotal, Statement, build_patient_total
from prognoval.reporting.sections.builder import ReportBuilder

_COLUMNS = (
    TableColumn("look", "Look", "count"),
    TableColumn("time", "When", "text"),
    TableColumn("predictions", "Predictions", "text"),
    TableColumn("clinical", "Clinical verdict", "text"),
    TableColumn("statistical", "Statistical verdict", "text", detail=True),
    TableColumn("reason", "Reason", "text"),
    TableColumn("sha256", "SHA-256 of the predictions", "text", detail=True),
    TableColumn("receipt", "Receipt", "text", detail=True),
)
_NO_RECEIPT_FINDING = Finding(
    "no_receipt",
    "The chain agrees with itself. Only --expect, with the latest receipt, shows that it was not "
    "rewritten or put back to an earlier copy.",
    "note",
    policy=NO_COUNTS,
)


def build_report(analysis: VerifiedLog, config: LogConfig) -> Report:
    """Return the table of looks, with a finding on how much of the log the receipt verifies."""
    rows = tuple(_build_rows(analysis.log))
    table = Table(
        name="log",
        title="Looks",
        section="looks",
        columns=_COLUMNS,
        rows=rows,
        headline=bool(rows),
        policy=NO_COUNTS,
    )
    report = ReportBuilder([_build_receipt_finding(analysis), table]).build(
        "broker log",
        "The vault's log",
        _build_facts(analysis.log),
        settings=config.interval_settings,
        source=None,
    )
    return replace(
        report,
        options={"expect": config.expected_receipt} if config.expected_receipt else {},
        receipt=analysis.log.hashes[-1],
    )


def _build_receipt_finding(analysis: VerifiedLog) -> Finding:
    if (index := analysis.receipt_index) is None:
        return _NO_RECEIPT_FINDING
    opening = f"The receipt is that of {f'look {index}' if index else 'the seal'}"
    if later_count := len(analysis.log.looks) - index:
        message = f"{opening}. It does not vouch for {format_count(later_count, 'later look')}."
        return Finding("looks_after_receipt", message, policy=NO_COUNTS)
    return Finding("receipt_matches", f"{opening}, the latest entry.", "note", policy=NO_COUNTS)


def _build_rows(log: VaultLog) -> Iterator[dict[str, Cell]]:
    for number, look in enumerate(log.looks, 1):
        cells = look.model_dump(include={"time", "clinical", "statistical", "reason", "sha256"})
        yield {"look": number, "predictions": look.source, "receipt": log.hashes[number], **cells}


def _build_facts(log: VaultLog) -> Iterator[FactRecord]:
    seal = log.seal
    yield build_patient_total(
        MetadataKey.SEALED, seal.patients, f" from {seal.source}, on {seal.time}"
    )
    protocol = f"{seal.protocol.name}: {seal.protocol.aim}" if seal.protocol else "none"
    yield Statement(MetadataKey.PROTOCOL, protocol)
    yield LabelledTotal(MetadataKey.LOOKS, len(log.looks), "look")
    yield Statement(MetadataKey.CHAIN, "verified, with the outcomes and the protocol")
