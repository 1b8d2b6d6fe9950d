"""How a report was made, as labelled lines for every format."""

import json
from collections.abc import Iterator

from prognoval.core.provenance import Provenance
from prognoval.core.report import Report

TITLE = "How this report was made"
COMMAND_LABEL = "To repeat it"
"""The label of the line that holds the command."""


def list_provenance_lines(report: Report) -> list[tuple[str, str]]:
    """Return the non-empty (label, value) lines that say how `report` was made."""
    return [(label, value) for label, value in _generate_lines(report) if value]


def _generate_lines(report: Report) -> Iterator[tuple[str, str]]:
    provenance = report.provenance or Provenance(versions={})
    for record in provenance.inputs:
        digest = f"SHA-256 {record.sha256}" if record.sha256 else "not a file, so it has no hash"
        yield record.role.capitalize(), f"{record.name}, {digest}"
    if (source := report.source) and not source.is_suppressed:
        yield "Rows", f"{source.rows:,} read, {source.dropped:,} left out"
        yield "Missing values", "; ".join(f"{key}: {n:,}" for key, n in source.missing.items())
    yield "Receipt", report.receipt or ""
    options = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in report.options.items()
    )
    yield "Options", "; ".join(options)
    if provenance.seed is not None:
        yield "Seed", f"{provenance.seed}" + ("" if "seed" in report.options else " (the default)")
    yield (
        "Software",
        ", ".join(f"{name} {version}" for name, version in provenance.versions.items()),
    )
    yield COMMAND_LABEL, provenance.command
    yield "How", provenance.advice
