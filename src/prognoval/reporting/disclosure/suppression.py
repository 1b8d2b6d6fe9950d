"""Small-cell suppression of a whole report.

It needs only the report, so a saved result can be suppressed without the data. An element is kept
only if its policy allows it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import SectionElement, Table, ThresholdSlider
from prognoval.core.fact_lines import SUPPRESSED_TEXT
from prognoval.core.finding import Finding, sort_by_severity
from prognoval.core.formatting import format_truncated_list
from prognoval.core.report import Report
from prognoval.core.scope import Scope
from prognoval.core.summaries import SourceSummary
from prognoval.core.verdicts import Verdicts
from prognoval.reporting.disclosure.alerts import suppress_alert_report
from prognoval.reporting.disclosure.cell_rule import CellRule
from prognoval.reporting.disclosure.classes import split_by_class
from prognoval.reporting.disclosure.estimates import EstimateFilter
from prognoval.reporting.disclosure.findings import suppress_finding
from prognoval.reporting.disclosure.plots import suppress_plot
from prognoval.reporting.disclosure.precision import reduce_precision
from prognoval.reporting.disclosure.state import EVERY_SCOPE, SuppressionState
from prognoval.reporting.disclosure.summaries import suppress_summary
from prognoval.reporting.disclosure.tables import suppress_table
from prognoval.reporting.disclosure.verdicts import suppress_criteria_table, suppress_verdicts
from prognoval.reporting.landmark_table import LANDMARK_TABLE, build_landmark_table

NOTICE_CODE = "small_counts_hidden"
_ROUNDING_NOTICE = "Estimates whose last digits could reveal outcomes are rounded."


def has_patient_data(report: Report) -> bool:
    """Return whether `report` was computed from patient data rather than assumptions."""
    is_assumed = report.profile.has_group_counts and report.source is None
    return not (report.profile.is_hypothetical or is_assumed)


def suppress_small_cells(report: Report, rule: CellRule, *, is_requested: bool) -> Report:
    """Return `report` without the counts that `rule` forbids, and without its summary.

    Args:
        report: A new or a saved report. What it has already suppressed stays suppressed.
        rule: The minimum cell size, and the additional requirements of a broker.
        is_requested: Whether --min-cell was given. If not, a notice is added only if needed.
    """
    findings = tuple(finding for finding in report.findings if finding.code != NOTICE_CODE)
    report = replace(report, findings=findings)
    if report.profile.evaluates_alerts:
        suppressed, descriptions = suppress_alert_report(report, rule.min_cell)
        notice = _format_notice("; ".join(descriptions), rule, is_requested)
        return replace(
            suppressed, findings=(*suppressed.findings, *[build_notice(notice)] * bool(notice))
        )
    joint, *classes = (EstimateFilter(*part) for part in split_by_class(report, rule))
    state = SuppressionState(joint, tuple(row for part in classes for row in part.decisions))
    suppressed = _apply_state(state)
    for part in classes:
        suppressed = _add_class_part(suppressed, SuppressionState(part))
    notice = _describe_suppression(report, state, classes, suppressed, is_requested)
    if rule.is_sealed:
        suppressed, notice = reduce_precision(suppressed), f"{notice} {_ROUNDING_NOTICE}".lstrip()
    if notice:
        suppressed = replace(suppressed, findings=(*suppressed.findings, build_notice(notice)))
    return suppressed


def build_notice(message: str) -> Finding:
    """Return the note that tells the reader what was suppressed."""
    return Finding(NOTICE_CODE, message, "note", policy=NO_COUNTS)


def _apply_state(state: SuppressionState) -> Report:
    report, verdicts = state.report, suppress_verdicts(state)
    suppressed = replace(
        report,
        measures=tuple(state.estimates.build_estimates()),
        findings=tuple(dict.fromkeys(suppress_finding(state, f) for f in report.findings)),
        plots=tuple(filter(None, (suppress_plot(state, plot) for plot in report.plots))),
        answers=(),
        sliders=tuple(_suppress_sliders(state)),
        source=_suppress_source(state),
        verdicts=verdicts,
        cohort_summaries=tuple(suppress_summary(state, s) for s in report.cohort_summaries),
        methods_summaries=tuple(suppress_summary(state, s) for s in report.methods_summaries),
        min_cell=state.rule.min_cell,
        is_sealed=report.is_sealed or state.rule.is_sealed,
    ).add_facts()
    tables = (_suppress_any_table(state, table, suppressed, verdicts) for table in report.tables)
    return replace(suppressed, tables=tuple(filter(None, tables)))


def _add_class_part(suppressed: Report, state: SuppressionState) -> Report:
    part = state.report
    findings = dict.fromkeys(suppress_finding(state, finding) for finding in part.findings)
    return replace(
        suppressed,
        measures=(*suppressed.measures, *state.estimates.build_estimates()),
        findings=sort_by_severity((*suppressed.findings, *findings)),
        tables=(*suppressed.tables, *filter(None, (suppress_table(state, t) for t in part.tables))),
        plots=(*suppressed.plots, *filter(None, (suppress_plot(state, p) for p in part.plots))),
        sliders=(*suppressed.sliders, *_suppress_sliders(state)),
    )


def _suppress_any_table(
    state: SuppressionState, table: Table, suppressed: Report, verdicts: Verdicts | None
) -> Table | None:
    if table.name == LANDMARK_TABLE:
        return build_landmark_table(suppressed)
    if verdicts and table.policy.content == "criteria":
        return suppress_criteria_table(table, verdicts)
    return suppress_table(state, table)


def _suppress_source(state: SuppressionState) -> SourceSummary | None:
    source = state.report.source
    if source is None or state.report.profile.has_aggregate_input:
        return source
    if state.shows_topics(EVERY_SCOPE, "exclusions", "size"):
        return source
    return SourceSummary(source.name, 0, sha256=source.sha256, is_suppressed=True)


def _suppress_sliders(state: SuppressionState) -> Iterator[ThresholdSlider]:
    estimates = state.estimates
    hidden = {
        (Scope.from_element(row), row.threshold)
        for row, is_shown in estimates.decisions
        if not is_shown and row.versus is None and estimates.populations.is_overall(row)
    }
    for slider in state.report.sliders:
        cuts = estimates.get_cuts(scope := Scope.from_element(slider))
        stops = tuple(
            replace(stop, cut=None)
            for stop in slider.stops
            if stop.threshold in cuts.keys | cuts.stops and (scope, stop.threshold) not in hidden
        )
        if stops and not cuts.is_solvable:
            yield replace(slider, stops=stops, start=(len(stops) - 1) // 2)


def _describe_suppression(
    report: Report,
    state: SuppressionState,
    classes: Sequence[EstimateFilter],
    suppressed: Report,
    is_requested: bool,
) -> str:
    items = "; ".join(_list_suppressed(report, state, classes, suppressed))
    has_caveat = bool(items) and state.has_hidden_rows
    notice = _format_notice(items, state.rule, is_requested)
    return notice + " Verdicts rest on all the results, hidden or not." * has_caveat


def _format_notice(items: str, rule: CellRule, is_requested: bool) -> str:
    min_cell, is_sealed = rule.min_cell, rule.is_sealed
    if not items:
        return f"With --min-cell {min_cell}, no estimate or table had to be hidden." * is_requested
    reason = f"Each held a count of under {min_cell}, or could have revealed one"
    if rule.rows_per_patient > 1:
        reason = f"Each had so few rows that they could come from under {min_cell} patients"
    if is_sealed:
        text = f"To keep the outcomes sealed, this report hides {items}."
    elif is_requested:
        text = f"With --min-cell {min_cell}, this report hides {items}. {reason}."
    else:
        text = f"This file hides {items}. {reason}. --min-cell 1 saves everything."
    return text


def _list_suppressed(
    report: Report, state: SuppressionState, classes: Sequence[EstimateFilter], suppressed: Report
) -> Iterator[str]:
    hidden = [row for row, is_shown in state.decisions if not is_shown]
    if hidden:
        yield f"{len(hidden):,} of {len(report.measures):,} estimates"
    members = (
        part.populations.get_member(row)
        for part in (state.estimates, *classes)
        for row, is_shown in part.decisions
        if not (is_shown or part.populations.shows_population(row))
    )
    lines = (line for line in suppressed.fact_lines if line.text == SUPPRESSED_TEXT)
    names_by_template = {
        "the results of {}": sorted({member.label for member in members if member}),
        "lines at the top ({})": [line.label.lower() for line in lines],
        "tables ({})": _list_removed(report.tables, suppressed.tables),
        "figures ({})": _list_removed(report.plots, suppressed.plots),
    }
    for template, names in names_by_template.items():
        if names:
            yield template.format(format_truncated_list(names, 12))
    if not state.shows_topics(EVERY_SCOPE, "exclusions"):
        yield "the numbers of patients left out"
    if reworded := {f.message for f in report.findings} - {f.message for f in suppressed.findings}:
        yield f"the details of {len(reworded):,} of the findings"


def _list_removed(before: Sequence[SectionElement], after: Sequence[SectionElement]) -> list[str]:
    remaining_keys = {(part.name, part.title, Scope.from_element(part)) for part in after}
    names = (
        part.name
        for part in before
        if (part.name, part.title, Scope.from_element(part)) not in remaining_keys
        and part.policy.content != "derived"
    )
    return [name.replace("_", " ") for name in dict.fromkeys(names)]
