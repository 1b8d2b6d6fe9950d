"""The summary of `alerts` in a ward's terms, with the tables and plots that its rows give."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.core.estimate import SUPPRESSED_REASON
from prognoval.core.formatting import format_exact, format_interval, format_number, format_percent
from prognoval.core.report import Report, SummaryItem
from prognoval.reporting.sections.alerts.burden_plot import build_burden_plots
from prognoval.reporting.sections.alerts.grid import (
    AlertRule,
    EstimateGrid,
    format_hours,
    format_snooze,
)
from prognoval.reporting.sections.alerts.tables import build_alert_tables
from prognoval.reporting.summary.headlines import mark_headline_findings, mark_key_figure
from prognoval.reporting.summary.scopes import is_above, is_below
from prognoval.reporting.summary.study_design import build_purpose_item

_MAX_LINES = 4
_DAYS_PER_MONTH = 30


def add_alert_summary(report: Report) -> Report:
    """Return the `report` of `alerts` with its summary, and its tables and plots of estimates."""
    grid = EstimateGrid(report.measures)
    items = (
        _build_ward_item(grid),
        _build_comparison_item(grid),
        build_purpose_item(report) if report.verdicts and report.verdicts.protocol else None,
    )
    report = replace(
        report,
        answers=tuple(filter(None, items)),
        tables=(*build_alert_tables(grid), *report.tables),
        plots=(*build_burden_plots(grid), *report.plots),
        findings=mark_headline_findings(report.findings, (), ()),
    )
    return replace(report, plots=mark_key_figure(report))


def _select_rules(grid: EstimateGrid, measure: str) -> tuple[list[AlertRule], bool]:
    """Return a few overall rules at the first window, and whether any rule was omitted."""
    all_rules = [rule for rule in grid.list_rules(measure) if rule.is_overall]
    rules = [rule for rule in all_rules if rule.horizon == all_rules[0].horizon]
    if len(rules) > _MAX_LINES:
        max_snooze = max(rule.snooze or 0 for rule in rules)
        rules = [rule for rule in rules if rule.snooze == max_snooze]
    if len(rules) > _MAX_LINES:
        rules = [rules[i * (len(rules) - 1) // (_MAX_LINES - 1)] for i in range(_MAX_LINES)]
    return rules, len(rules) < len(all_rules)


def _format_rule(model: str | None, rule: AlertRule) -> str:
    return f"{model} at {format_exact(rule.threshold or 0)}, {format_snooze(rule.snooze)}"


def _build_ward_item(grid: EstimateGrid) -> SummaryItem:
    rules, has_more = _select_rules(grid, "event_sensitivity")
    names = tuple(_format_rule(rule.model, rule) for rule in rules)
    lines = [
        f"{name}: {' '.join(_describe_rule(grid, rule))}"
        for name, rule in zip(names, rules, strict=True)
    ]
    lines.append(
        f"An alert is true if the event follows within {format_hours(rules[0].horizon)}."
        + " The report's tables have the other rules." * has_more
    )
    question = "What would a ward of 100 occupied beds see?"
    return SummaryItem(question, "\n".join(lines), topic="decisions", names=names)


def _describe_rule(grid: EstimateGrid, rule: AlertRule) -> Iterator[str]:
    names = ("alerts_per_100_days", "alert_ppv", "event_sensitivity", "lead_time")
    rows = [grid.get_row(name, rule) for name in names]
    burden, ppv, sensitivity, lead_time = (row.estimate if row else None for row in rows)
    if burden is not None:
        true_clause = "" if ppv is None else f", of which {format_number(burden * ppv, 2)} true"
        yield f"{format_number(burden, 2)} alerts a day{true_clause}."
    event_rate = grid.get_row("events_per_100_days", AlertRule())
    if sensitivity is not None and event_rate and event_rate.estimate is not None:
        events = event_rate.estimate * _DAYS_PER_MONTH
        yield (
            f"Of {format_number(events, 2)} events in {_DAYS_PER_MONTH} days, it would miss "
            f"{format_number(events * (1 - sensitivity), 2)}."
        )
    if lead_time is not None:
        yield f"The first alert comes a median of {format_number(lead_time, 2)} h before onset."
    if (first := grid.get_row("alert_before_action", rule)) and first.estimate is not None:
        yield f"It precedes the clinicians' action in {format_percent(first.estimate)} of events."
    if any(row and row.reason == SUPPRESSED_REASON for row in rows):
        yield "Some results are hidden, to protect a small count."


def _build_comparison_item(grid: EstimateGrid) -> SummaryItem | None:
    lines = []
    for rule in _select_rules(grid, "matched_sensitivity")[0]:
        if not (row := grid.get_row("matched_sensitivity", rule)) or row.estimate is None:
            continue
        conclusion = "is not shown to differ"
        if is_above(row, 0) or is_below(row, 0):
            conclusion = f"catches {'more' if row.estimate > 0 else 'fewer'} events"
        difference = format_interval(row, lambda value: format_number(100 * value, 2))
        lines.append(
            f"Against {_format_rule(row.versus, rule)}, {row.model} {conclusion}: {difference} "
            "for every 100."
        )
    question = "Which score catches more, for as many alerts?"
    return SummaryItem(question, "\n".join(lines), topic="discrimination") if lines else None
