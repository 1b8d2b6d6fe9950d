"""The summary items of a sample size calculation."""

from collections.abc import Iterator

from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report, SummaryItem
from prognoval.core.summaries import PlannedSize
from prognoval.reporting.summary.frequencies import format_frequency
from prognoval.reporting.summary.lines import join_sentences

_STATUS_LABELS = frozendict(met="met", not_met="not met", inconclusive="inconclusive")
_ASSUMPTIONS_NOTE = (
    "No patient was studied. Try other plausible values before you commit to a size."
)


def build_planning_items(report: Report) -> Iterator[SummaryItem]:
    """Yield the items on the required sample size and what the available patients can show."""
    methods = report.methods_summary
    limiting_target = methods.get_text(MetadataKey.DRIVEN_BY)
    limiting_text = f"The hardest target: {limiting_target}." if limiting_target else ""
    question = "How many patients are needed?"
    if required := methods.get_planned_size(MetadataKey.PATIENTS_NEEDED):
        text = join_sentences(_format_expected_events(required), limiting_text)
        yield SummaryItem(question, text, f"{required.patient_count:,}")
    elif reason := methods.get_text(MetadataKey.PATIENTS_NEEDED):
        yield SummaryItem(question, join_sentences(f"{reason}.", limiting_text), "No size will do")
    yield from _build_verdict_probability_item(report)
    available = methods.get_planned_size(MetadataKey.PATIENTS)
    if available and not any(row.measure.endswith("_met") for row in report.measures):
        yield from _build_adequacy_items(report, available, required)
    assumed = [
        f"{line.label}: {line.text}."
        for line in report.fact_lines
        if line.key == MetadataKey.ASSUMED
    ]
    yield SummaryItem(
        "How sure is that?",
        "\n".join([_ASSUMPTIONS_NOTE, *assumed]),
        "Only as sure as the assumptions",
        topic="scope",
    )


def _build_verdict_probability_item(report: Report) -> Iterator[SummaryItem]:
    rows = {row.measure: row for row in report.measures if row.estimate is not None}
    lines, patient_count = [], None
    for verdict in ("clinical", "statistical"):
        clauses = [
            f"{label} in {format_frequency(row.estimate or 0, 100)}"
            for key, label in _STATUS_LABELS.items()
            if (row := rows.get(f"{verdict}_{key}"))
        ]
        if clauses:
            patient_count = rows[f"{verdict}_met"].n
            lines.append(f"Of 100 such studies, the {verdict} verdict is {', '.join(clauses)}.")
    if lines and patient_count:
        yield SummaryItem(f"What can {patient_count:,} patients show?", "\n".join(lines))


def _format_expected_events(size: PlannedSize) -> str:
    if size.event_count is None:
        return ""
    return f"They would have about {size.event_count:,} events{size.suffix}."


def _build_adequacy_items(
    report: Report, available: PlannedSize, required: PlannedSize | None
) -> Iterator[SummaryItem]:
    size, text = f"{available.patient_count:,}", _format_expected_events(available)
    if required:
        question = f"Are {size} patients enough?"
        if (shortfall := required.patient_count - available.patient_count) > 0:
            text = join_sentences(text, f"The targets take {shortfall:,} more patients.")
            yield SummaryItem(question, text, "No", "bad")
        else:
            yield SummaryItem(
                question, join_sentences(text, "That meets every target."), "Yes", "good"
            )
    if (allowed := report.cohort_summary.get_total(MetadataKey.PARAMETERS_ALLOWED)) is not None:
        text = f"The hardest target: {report.methods_summary.get_text(MetadataKey.LIMITED_BY)}."
        yield SummaryItem(f"How many parameters can {size} patients support?", text, f"{allowed:,}")
