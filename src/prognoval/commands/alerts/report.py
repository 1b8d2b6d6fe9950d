"""Builds the report of `alerts`. The summary stage adds the tables of its estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from prognoval.analysis.alerts.equal_burden import MatchedThreshold
from prognoval.commands.alerts.analysis import AlertsAnalysis, WardSummary
from prognoval.commands.alerts.config import AlertsConfig
from prognoval.commands.alerts.findings import build_findings
from prognoval.commands.alerts.join import RowCount, RowStatus
from prognoval.commands.alerts.plots import build_timing_plots
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.elements import Cell, Section, Table, TableColumn
from prognoval.core.formatting import format_count, format_exact, format_number
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.profile import ReportProfile
from prognoval.core.report import Report
from prognoval.core.summaries import Statement
from prognoval.reporting.disclosure.alerts import ACCOUNT_TABLE, MATCHES_TABLE
from prognoval.reporting.sections.alerts.grid import format_hours
from prognoval.reporting.sections.builder import ReportBuilder

_SECTIONS = (
    Section("verdicts", "The verdicts, criterion by criterion"),
    Section(
        "alerts",
        "How many alerts, and how many events caught?",
        "An alert fires when a score reaches the threshold, unless one fired within the snooze.",
    ),
    Section("timing", "How much warning?", "Scores at or after onset are never used."),
    Section("comparison", "Comparisons", "Scores are compared where they fire as many alerts."),
    Section(
        "discrimination",
        "Does it separate patients?",
        "Measures by encounter ignore timing, and measures by score weight long stays more.",
    ),
    Section("strata", "Subgroups, periods and centres"),
    Section("patients", "Who was studied?", "Each row that was read is counted exactly once."),
)
_STATUS_LABELS = frozendict(
    {
        RowStatus.MISSING_VALUE: "Missing id, time or score",
        RowStatus.NO_ONSET: "No onset, so no event",
        RowStatus.DUPLICATE: "Duplicate",
        RowStatus.CONFLICTING_DUPLICATE: "Same time as a different score",
        RowStatus.UNMATCHED_ID: "Unmatched id",
        RowStatus.OUTSIDE_STAY: "Outside the stay or extract",
        RowStatus.NO_SCORE: "Encounter with no score",
        RowStatus.UNKNOWN_ONSET: "Encounter with an event of unknown time",
        RowStatus.EVENT_BEFORE_FIRST_SCORE: "Event at or before the first score",
        RowStatus.LATER_EVENT: "After the first event",
        RowStatus.AFTER_ONSET: "At or after onset",
        RowStatus.WITHIN_MIN_LEAD: "Within the minimum lead time",
        RowStatus.ANALYSED: "Analysed",
    }
)


def build_report(analysis: AlertsAnalysis, config: AlertsConfig) -> Report:
    """Return the estimates, findings, account of rows and timing plots of `analysis`."""
    ward, builder = analysis.ward, ReportBuilder()
    builder.add(analysis.rows, build_findings(ward, config), [_build_account(ward.row_counts)])
    builder.add([_build_matches_table(analysis.matches)] if analysis.matches else [])
    for curves in analysis.curves:
        builder.add(build_timing_plots(curves, ward.event_count))
    report = builder.build(
        "alerts",
        "Evaluation of alerts",
        _build_facts(ward, config),
        settings=config.spec.settings,
        source=ward.source,
    )
    # The verdicts need the profile, and precede the pipeline's own record of it.
    return replace(report, sections=_SECTIONS, profile=ReportProfile(objective="alerts"))


def _build_facts(ward: WardSummary, config: AlertsConfig) -> Iterator[Statement]:
    encounters, patients, events = ward.encounter_count, ward.patient_count, ward.event_count
    patient_clause = f" of {format_count(patients, 'patient')}" if config.cluster else ""
    yield Statement(
        MetadataKey.PATIENTS,
        f"{format_count(encounters, 'encounter')}{patient_clause}, with "
        f"{format_number(ward.days_at_risk)} patient-days at risk",
        build_policy(counts=[encounters, patients]),
    )
    yield Statement(
        MetadataKey.EVENTS,
        format_count(events, "first event"),
        build_policy(counts=[events, encounters - events]),
    )
    if config.min_lead:
        yield Statement("Minimum lead time", format_hours(config.min_lead))


def _build_account(row_counts: Sequence[RowCount]) -> Table:
    rows: list[dict[str, Cell]] = []
    for role, group in groupby(row_counts, lambda count: count.table):
        counts, table = list(group), role.capitalize()
        rows.append({"table": table, "status": "Read", "rows": sum(c.row_count for c in counts)})
        rows += (
            {
                "table": table,
                "status": _STATUS_LABELS[count.status],
                "rows": count.row_count,
                "encounters": count.encounter_count,
            }
            for count in counts
        )
    return Table(
        name=ACCOUNT_TABLE,
        title="Rows read, left out and analysed",
        section="patients",
        columns=(
            TableColumn("table", "Table", "text"),
            TableColumn("status", "Status", "text"),
            TableColumn("rows", "Rows", "count"),
            TableColumn("encounters", "Encounters", "count"),
        ),
        rows=tuple(rows),
        note="An encounter can have rows of several statuses.",
        policy=build_policy("exclusions"),
    )


def _build_matches_table(matches: Sequence[MatchedThreshold]) -> Table:
    return Table(
        name=MATCHES_TABLE,
        title="Thresholds with the burden of the reference score",
        section="comparison",
        columns=(
            TableColumn("model", "Score", "text"),
            TableColumn("threshold", "Reference's threshold", "text"),
            TableColumn("snooze", "Snooze", "text"),
            TableColumn("matched", "Matched threshold", "text"),
        ),
        rows=tuple(
            {
                "model": match.model,
                "threshold": format_exact(match.threshold),
                "snooze": format_hours(match.snooze) if match.snooze else "none",
                "matched": " to ".join(map(format_exact, sorted(match.bracket))) or "none",
            }
            for match in matches
        ),
        note="Where no threshold fires exactly as many alerts, sensitivity is interpolated between "
        "the two that are shown.",
        policy=NO_COUNTS,
    )
