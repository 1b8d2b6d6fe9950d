"""Suppresses the counts in a report's summaries, from which its facts are formatted."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.core import summaries as records
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.fact_lines import SUPPRESSED_TEXT
from prognoval.core.scope import Scope
from prognoval.core.summaries import CohortSummary, FactRecord, MethodsSummary
from prognoval.reporting.disclosure.state import SuppressionState


def suppress_summary[S: (CohortSummary, MethodsSummary)](state: SuppressionState, summary: S) -> S:
    """Return `summary` with each count that may not be shown replaced by None."""
    return records.add_records(type(summary)(cohort=summary.cohort), _list_records(state, summary))


def _list_records(
    state: SuppressionState, summary: CohortSummary | MethodsSummary
) -> Iterator[FactRecord]:
    scope = Scope(None, summary.cohort, None)
    shows_size = state.shows_topics(scope, "size")
    shows_exclusions = shows_size and state.shows_topics(scope, "exclusions")
    for record in records.list_records(summary):
        match record:
            case records.Statement() if not state.allows_policy(record.policy, scope):
                yield replace(record, text=SUPPRESSED_TEXT, policy=NO_COUNTS)
            case records.LabelledTotal() if not state.allows_policy(record.policy, scope):
                yield replace(record, count=None, policy=NO_COUNTS)
            case records.ValidationDesign() if not state.allows_policy(record.policy, scope):
                yield records.ValidationDesign("a design whose sizes are hidden", record.seed)
            case records.EventsPerParameter() if not state.shows_topics(
                scope, "cohort", "parameters"
            ):
                yield replace(record, value=None)
            case records.EventCounts():
                yield _suppress_events(state, record, summary.cohort)
            case records.ArmSizes() if not (
                state.estimates.shows_arms and state.shows_topics(scope, "cohort")
            ):
                yield replace(record, treated_count=None, control_count=None)
            case _:
                sized = _suppress_sizes(state, record, shows_size)
                yield sized if shows_exclusions else _suppress_exclusions(sized)


def _suppress_events(
    state: SuppressionState, counts: records.EventCounts, cohort: str | None
) -> records.EventCounts:
    scope = Scope(None, cohort, counts.horizon)
    if (patients := counts.event_patient_count) is not None and not (
        state.shows_topics(scope, "cohort", "size")
        and state.rule.allows_differences([patients, counts.event_count or 0])
    ):
        counts = replace(counts, event_patient_count=None)
    if not state.rule.allows_counts(*counts.remark_counts):
        counts = replace(counts, remark="", remark_counts=())
    if state.shows_topics(scope, "cohort", "size"):
        if state.shows_topics(scope, "follow_up"):
            return counts
    else:
        counts = replace(counts, event_count=None, risk=None, remark="", remark_counts=())
    return replace(counts, competing_count=None, censored_count=None, event_free_count=None)


def _suppress_sizes(state: SuppressionState, record: FactRecord, shows_size: bool) -> FactRecord:
    def allows_counts(*counts: int | None) -> bool:
        return shows_size and state.rule.allows_differences([count or 0 for count in counts])

    match record:
        case records.SampleSize() if not allows_counts(record.count):
            return replace(record, count=None)
        case records.DevelopmentSize() if not allows_counts(record.patient_count):
            return replace(record, patient_count=None)
        case records.RepeatedRows() if not allows_counts(record.row_count, record.patient_count):
            return records.RepeatedRows(None, None)
        case records.RepeatedRows():
            return replace(record, max_rows_per_patient=None)
        case records.ClusterCounts() if not allows_counts(record.row_count, record.cluster_count):
            return replace(record, row_count=None, cluster_count=None)
    return record


def _suppress_exclusions(record: FactRecord) -> FactRecord:
    match record:
        case records.SampleSize() | records.DevelopmentSize() if record.dropped_count:
            return replace(record, dropped_count=None)
        case records.RowSelection():
            return replace(record, excluded_count=None, row_count=None)
        case records.ZeroWeightRows():
            return records.ZeroWeightRows(None)
        case records.LandmarkCounts():
            unknown = dict.fromkeys(("used_count", "visit_count", "not_at_risk_count"))
            return replace(record, **unknown, no_visit_count=None)  # type: ignore[arg-type]
    return record
