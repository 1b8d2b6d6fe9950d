"""The findings of `alerts`, which are about the data and the amount of evidence."""

from collections.abc import Iterator

from prognoval.commands.alerts.analysis import WardSummary
from prognoval.commands.alerts.config import AlertsConfig
from prognoval.commands.alerts.join import RowStatus, TableRole
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import format_count

_MIN_EVENTS = 100
_EXCLUSION_FINDINGS: tuple[tuple[TableRole, RowStatus, str, str], ...] = (
    (
        "events",
        RowStatus.EVENT_BEFORE_FIRST_SCORE,
        "events_before_first_score",
        "The event came at or before the first score in {}, left out since no alert could precede "
        "it.",
    ),
    (
        "events",
        RowStatus.NO_SCORE,
        "events_without_scores",
        "There was an event but no score in {}. Sensitivity does not count those events as missed.",
    ),
    (
        "events",
        RowStatus.UNMATCHED_ID,
        "unmatched_events",
        "The events of {} match no encounter that was analysed. If those were never scored, "
        "sensitivity is overstated.",
    ),
    (
        "events",
        RowStatus.OUTSIDE_STAY,
        "events_after_exit",
        "An event came after the stay or the extract had ended in {}, and was not counted.",
    ),
    (
        "events",
        RowStatus.UNKNOWN_ONSET,
        "unknown_onsets",
        "The onset is empty in {}, left out as having an event of unknown time. If there was no "
        "event, remove those rows from --events.",
    ),
    ("scores", RowStatus.UNMATCHED_ID, "unmatched_scores", "The scores of {} match no stay."),
    (
        "scores",
        RowStatus.CONFLICTING_DUPLICATE,
        "conflicting_scores",
        "Different scores share a time in {}, and the riskiest was used.",
    ),
)


def _build_count_finding(
    code: str, template: str, count: int, level: Severity, total: int = 0
) -> Finding:
    """`total` is a reported count that includes `count`, so that their difference is disclosed."""
    counts = [count, max(total - count, 0)]
    policy = build_policy(counts=counts, fallback=template.format("some encounters"))
    return Finding(code, template.format(format_count(count, "encounter")), level, policy=policy)


def build_findings(ward: WardSummary, config: AlertsConfig) -> Iterator[Finding]:
    """Yield the cautions and notes on `ward`."""
    if ward.event_count < _MIN_EVENTS:
        message = (
            f"There are fewer than {_MIN_EVENTS} events, so sensitivity and lead time are "
            "imprecise, however many scores there are."
        )
        yield Finding("few_events", message, policy=NO_COUNTS)
    counts = {(count.table, count.status): count.encounter_count for count in ward.row_counts}
    for table, status, code, template in _EXCLUSION_FINDINGS:
        if count := counts.get((table, status)):
            yield _build_count_finding(code, template, count, "caution")
    if count := ward.unscored_event_count:
        template = "No score lies within a window of onset in {}, so every rule misses the event."
        yield _build_count_finding(
            "events_without_recent_scores", template, count, "caution", ward.event_count
        )
    if ward.is_censored:
        template = (
            "The PPV of alerts and the measures over scores omit each window that "
            "passes the end of the extract."
        ) + " That end cut short {}, counted as having no event." * bool(ward.open_count)
        yield _build_count_finding(
            "censored_by_extract", template, ward.open_count, "note", ward.encounter_count
        )
    if ward.clock.ambiguous_count:
        message = "Times in an hour that a clock change repeated were read as its first occurrence."
        yield Finding("ambiguous_times", message, "note", policy=NO_COUNTS)
    if ward.clock.unzoned_example and not config.time_zone:
        message = (
            "The times state no zone, so a duration across a clock change may be wrong by an "
            "hour. Pass --time-zone if they are local times."
        )
        yield Finding("no_time_zone", message, "note", policy=NO_COUNTS)
    if not config.cluster:
        message = (
            "Each encounter was taken to be a different patient. If patients return, name their "
            "ids with --cluster."
        )
        yield Finding("encounters_independent", message, "note", policy=NO_COUNTS)
