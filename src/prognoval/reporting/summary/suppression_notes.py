"""Marks the summary items that were computed from a report with suppressed results."""

from dataclasses import replace

from prognoval.core.estimate import SUPPRESSED_REASON
from prognoval.core.report import Report, SummaryItem

_METRICS_BY_TOPIC = frozendict(
    calibration=("oe_ratio", "calibration_slope", "ici"),
    discrimination=("auc", "harrell_c", "pdi", "ordinal_c"),
    decisions=("ppv", "sensitivity", "net_benefit"),
)


def note_suppressed_results(report: Report, item: SummaryItem) -> SummaryItem:
    """Return `item` with a note if any metric of its topic is suppressed in `report`."""
    is_suppressed = [
        row.reason == SUPPRESSED_REASON
        for row in report.measures
        if row.measure in _METRICS_BY_TOPIC.get(item.topic, ())
        and row.versus is row.subgroup is row.centre is None
    ]
    if not any(is_suppressed):
        return item
    if all(is_suppressed):
        return SummaryItem(
            item.question, f"These results are {SUPPRESSED_REASON}.", "Hidden", topic=item.topic
        )
    text = f"{item.text}\nThis leaves out results that are {SUPPRESSED_REASON}."
    if item.short in ("Yes", "No"):
        return replace(item, text=text, short=f"{item.short}, where shown", tone="unsure")
    return replace(item, text=text)
