"""The flow of patients, from the rows that were read to their outcomes."""

from collections.abc import Iterator, Sequence

from prognoval.core.disclosure import DERIVED
from prognoval.core.elements import FLOW_TABLE, Cell, Table, TableColumn
from prognoval.core.fact_lines import format_fact_line, format_non_event_counts
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.reporting.verdicts.scoped_estimates import ScopedEstimates


def build_flow_table(report: Report, estimate_sets: Sequence[ScopedEstimates]) -> Iterator[Table]:
    """Yield the flow table of a single-cohort report, from counts that are shown elsewhere."""
    source = report.source
    if (
        not (source and estimate_sets)
        or report.settings.has_selected_metrics
        or report.profile.is_meta_analysis
    ):
        return
    if any(estimates.scope.cohort for estimates in estimate_sets):
        return
    by_horizon = {estimates.scope.horizon: estimates for estimates in reversed(estimate_sets)}
    overall_rows = [
        (estimates, row)
        for _, estimates in sorted(by_horizon.items(), key=lambda item: item[0] or 0)
        if (row := next((r for r in estimates.rows if r.centre is r.subgroup is None), None))
    ]
    if not overall_rows or (analysed_count := overall_rows[0][1].n) is None:
        return
    summary = report.cohort_summary
    composition = summary.arms or summary.repeated_rows
    composition_text = format_fact_line(composition).text if composition else ""
    steps = [
        *_build_exclusion_rows(report, analysed_count),
        _build_row("stage", "Analysed", analysed_count, composition_text),
    ]
    for estimates, row in overall_rows:
        event_counts = summary.get_events(estimates.scope.horizon)
        follow_up_text = format_non_event_counts(event_counts) if event_counts else ""
        if row.events is not None and row.outcome_class is None:
            steps.append(
                _build_row("outcome", f"Had the event{estimates.horizon_label}", row.events)
            )
            no_event_label = "No event seen" if follow_up_text else "No event"
            steps.append(
                _build_row(
                    "outcome",
                    f"{no_event_label}{estimates.horizon_label}",
                    analysed_count - row.events,
                    follow_up_text,
                )
            )
    yield Table(
        name=FLOW_TABLE,
        title="Flow of patients",
        section="patients",
        columns=(
            TableColumn("step", "Step", "text"),
            TableColumn("count", "Number", "count"),
            TableColumn("detail", "Detail", "text"),
        ),
        rows=tuple(steps),
        policy=DERIVED,
    )


def _build_exclusion_rows(report: Report, analysed_count: int) -> Iterator[dict[str, Cell]]:
    source = report.source
    assert source
    if source.is_suppressed:
        return
    unselected_count = source.rows - source.dropped - analysed_count
    yield _build_row("stage", "Rows read", source.rows, source.name)
    if unselected_count > 0:
        keys = (
            MetadataKey.SELECTED,
            MetadataKey.LEFT_OUT,
            MetadataKey.LANDMARK,
            MetadataKey.IMPUTATIONS,
        )
        reasons = [f"{line.label}: {line.text}" for line in report.fact_lines if line.key in keys]
        yield _build_row("exit", "Set aside", unselected_count, ". ".join(reasons))
    if source.dropped:
        missing_text = ", ".join(f"{name} ({count:,})" for name, count in source.missing.items())
        yield _build_row("exit", "Left out for missing values", source.dropped, missing_text)


def _build_row(kind: str, step: str, count: int, detail: str = "") -> dict[str, Cell]:
    return {"step": step, "count": count, "detail": detail, "kind": kind}
