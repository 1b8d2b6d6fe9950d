"""The text about verdicts that all output formats share."""

from collections.abc import Iterator
from dataclasses import dataclass

from prognoval.core.report import Report
from prognoval.core.verdicts import Verdict, Verdicts
from prognoval.reporting.render.tables import format_table

PROTOCOL_HINT = (
    "For a clinical verdict, write the aim and criteria before the study, and pass --protocol FILE:"
)
EXAMPLE_PROTOCOL_LINES = (
    "format = 1",
    'aim = "Pick out patients for early admission"',
    "[[criteria]]",
    'measure = "psep"',
    "at_least = 0.5",
)


@dataclass(frozen=True)
class VerdictPanel:
    """A verdict with its title and the question that it answers."""

    title: str
    question: str
    verdict: Verdict


def list_panels(verdicts: Verdicts) -> tuple[VerdictPanel, VerdictPanel]:
    """Return the clinical and the statistical verdict, with their headings."""
    return (
        VerdictPanel("Clinical verdict", "Is it fit for its purpose?", verdicts.clinical),
        VerdictPanel("Statistical verdict", "Are its predictions right?", verdicts.statistical),
    )


def list_verdict_facts(verdicts: Verdicts | None) -> Iterator[tuple[str, str]]:
    """Yield a (label, status) line for each verdict."""
    if verdicts:
        clinical = verdicts.clinical.verdict
        hint = " (write a --protocol for one)" if clinical == "not assessed" else ""
        yield "Clinical verdict", clinical + hint
        yield "Statistical verdict", verdicts.statistical.verdict


def list_evidence_lines(verdicts: Verdicts) -> list[tuple[str, str]]:
    """Return (label, text) lines on the aim and the strength of the evidence."""
    aim_lines = [("Aim", verdicts.protocol.aim)] if verdicts.protocol else []
    return [*aim_lines, ("Evidence", verdicts.evidence)]


def list_clinical_criteria(report: Report) -> Iterator[tuple[str, str]]:
    """Yield the status and a one-line description of each clinical criterion, for narrow output."""
    for table in (table for table in report.tables if table.name == "clinical_criteria"):
        columns = format_table(table, detail=True).columns
        value_column = next(column for column in columns if not column.is_text)
        for row, cell in zip(table.rows, value_column.cells, strict=True):
            scope_prefix = f"{row['for']}: " if row["for"] else ""
            estimate_text = f"{cell.text} {cell.interval}".strip()
            yield (
                str(row["verdict"]),
                f"{scope_prefix}{row['criterion']}? Found {estimate_text}. {row['comment']}",
            )
