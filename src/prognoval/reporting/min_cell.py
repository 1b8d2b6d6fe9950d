"""Applies small-cell suppression: immediately under --min-cell, and otherwise on saving."""

from dataclasses import replace

from prognoval.core.disclosure import DEFAULT_MIN_CELL
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import Statement
from prognoval.reporting.disclosure.cell_rule import CellRule, build_cell_rule
from prognoval.reporting.disclosure.suppression import (
    build_notice,
    has_patient_data,
    suppress_small_cells,
)
from prognoval.reporting.summary.build import add_summary
from prognoval.reporting.summary.study_design import add_broker_note


def apply_min_cell(report: Report, min_cell: int | None, rule: CellRule | None = None) -> Report:
    """Return `report` under the --min-cell that was given, and without its summary.

    `rule` is the broker's, which applies whether or not `min_cell` was given.
    """
    if min_cell is None and rule is None:
        return report
    if min_cell is not None:
        report = replace(report, options=report.options | {"min_cell": min_cell})
    if rule is None and min_cell == 1:
        return replace(report, min_cell=1)
    if not has_patient_data(report):
        notice = build_notice("Nothing is hidden by --min-cell, since no patients' data were read.")
        return replace(report, findings=(*report.findings, notice), answers=(), min_cell=min_cell)
    rule = rule or build_cell_rule(report, min_cell or DEFAULT_MIN_CELL)
    report = suppress_small_cells(report, rule, is_requested=min_cell not in (None, 1))
    if min_cell in (None, 1):
        return report
    text = f"counts of 1 to {rule.min_cell - 1:,} patients are hidden, with what would reveal them"
    methods = tuple(
        replace(
            summary,
            statements=tuple(
                statement
                for statement in summary.statements
                if statement.key != MetadataKey.SMALL_COUNTS
            ),
        )
        for summary in report.methods_summaries
    )
    return replace(report, methods_summaries=methods).add_facts(
        Statement(MetadataKey.SMALL_COUNTS, text)
    )


def prepare_for_saving(report: Report) -> Report:
    """Return `report` under the default minimum cell size, unless one has been applied already."""
    if report.min_cell is not None or not report.cohort_summaries:
        return report
    if not has_patient_data(report) or _is_aggregate_only(report):
        return replace(report, min_cell=1)
    rule = replace(build_cell_rule(report, DEFAULT_MIN_CELL), is_default=True)
    report = suppress_small_cells(report, rule, is_requested=False)
    return report if report.profile.objective == "sealing" else rebuild_overview(report)


def _is_aggregate_only(report: Report) -> bool:
    """Return whether `report` comes from published tables in which no study or group is small."""
    groups = (row for table in report.tables if table.name == "groups" for row in table.rows)
    sizes = {*(row.n for row in report.measures), *(row.get("patients") for row in groups)}
    return report.profile.has_aggregate_input and sizes.isdisjoint(range(1, DEFAULT_MIN_CELL))


def rebuild_overview(report: Report) -> Report:
    """Return `report`, which has been suppressed, with a summary of what is left."""
    report = add_summary(report)
    if not report.methods_summary.get_statements(MetadataKey.BROKER):
        return report
    look_count = 2 if report.alert else 1  # Only the first look differs from the rest.
    return replace(
        report, answers=tuple(add_broker_note(item, look_count) for item in report.answers)
    )


def _has_exact_event_curves(report: Report) -> bool:
    """Return whether an event curve has its steps, which the default minimum cell size keeps."""
    plots = (plot for plot in report.plots if plot.policy.content == "event_curves")
    return any(line.kind == "step" for plot in plots for line in plot.figure.series)


def raise_min_cell(report: Report, min_cell: int | None) -> Report:
    """Return a saved `report` under `min_cell`, if that is larger than its own."""
    if min_cell is None or min_cell < (report.min_cell or 0):
        return report
    if min_cell == report.min_cell and not _has_exact_event_curves(report):
        return report
    if min_cell == 1:
        return replace(report, min_cell=1)
    report = rebuild_overview(apply_min_cell(report, min_cell))
    if provenance := report.provenance:
        advice = f"{provenance.advice} Add --min-cell {min_cell} to it.".strip()
        provenance = replace(provenance, advice=advice)
    return replace(report, provenance=provenance)
