"""Small-cell suppression of an `alerts` report, which counts encounters and events, not scores."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.elements import Cell, Plot, Table
from prognoval.core.fact_lines import SUPPRESSED_TEXT
from prognoval.core.figure import Series
from prognoval.core.report import Report
from prognoval.core.summaries import MethodsSummary, SourceSummary
from prognoval.core.verdicts import Verdicts
from prognoval.reporting.disclosure.alert_rows import DisclosedCounts, decide_rows
from prognoval.reporting.disclosure.estimates import suppress_estimate
from prognoval.reporting.disclosure.verdicts import hide_judgements, suppress_criteria_table

ACCOUNT_TABLE = "rows"
"""The name of the table that accounts for every row that was read."""
MATCHES_TABLE = "matched_thresholds"
LEAD_TIME_PLOT = "lead_time"


def suppress_alert_report(report: Report, min_cell: int) -> tuple[Report, list[str]]:
    """Return `report` without small counts or its summary, and a description of what was hidden."""
    disclosed = DisclosedCounts(min_cell)
    decisions = decide_rows(report, disclosed)
    rows = tuple(
        row if is_shown else suppress_estimate(row)
        for row, is_shown in zip(report.measures, decisions, strict=True)
    )
    shown = [row for row, is_shown in zip(rows, decisions, strict=True) if is_shown]
    values = {(row.measure, row.estimate, row.lower) for row in shown if row.estimate is not None}
    verdicts = hide_judgements(
        report.verdicts,
        lambda result: all(decisions) or (result.measure, result.estimate, result.lower) in values,
    )
    plots = [plot for plot in report.plots if plot.policy.content != "derived"]
    event_count = max((row.events or 0 for row in shown), default=0)
    shown_plots = [_suppress_plot(plot, event_count, disclosed) for plot in plots if shown]
    tables = [table for table in report.tables if table.policy.content != "derived"]
    shown_tables = [
        _suppress_table(table, verdicts, disclosed, bool(shown))
        for table in tables
        if shown or table.name != MATCHES_TABLE
    ]
    has_hidden_counts = any(
        table.name == ACCOUNT_TABLE and table not in shown_tables for table in tables
    )
    source = report.source
    if source and has_hidden_counts:
        source = SourceSummary(source.name, 0, sha256=source.sha256, is_suppressed=True)
    suppressed = replace(
        report,
        measures=rows,
        answers=(),
        verdicts=verdicts,
        source=source,
        tables=tuple(shown_tables),
        plots=tuple(filter(None, shown_plots)),
        findings=tuple(
            replace(finding, message=finding.policy.fallback, policy=NO_COUNTS, headline=False)
            if disclosed.is_small(*finding.policy.counts)
            else replace(finding, headline=False)
            for finding in report.findings
        ),
        methods_summaries=tuple(_suppress_facts(s, disclosed) for s in report.methods_summaries),
        min_cell=min_cell,
    )
    descriptions = {
        f"{decisions.count(False):,} of {len(rows):,} estimates": not all(decisions),
        "points of figures": _count_points(plots) != _count_points([*suppressed.plots]),
        "some numbers of rows": has_hidden_counts,
    }
    return suppressed.add_facts(), [text for text, applies in descriptions.items() if applies]


def _count_points(plots: list[Plot]) -> int:
    return sum(len(series.x) for plot in plots for series in plot.figure.series)


def _suppress_facts(summary: MethodsSummary, disclosed: DisclosedCounts) -> MethodsSummary:
    statements = tuple(
        replace(statement, text=SUPPRESSED_TEXT, policy=NO_COUNTS)
        if disclosed.is_small(*statement.policy.counts)
        else statement
        for statement in summary.statements
    )
    return replace(summary, statements=statements)


def _suppress_table(
    table: Table, verdicts: Verdicts | None, disclosed: DisclosedCounts, shows_totals: bool
) -> Table:
    if verdicts and table.policy.content == "criteria":
        return suppress_criteria_table(table, verdicts)
    if table.name != ACCOUNT_TABLE:
        return table
    return replace(table, rows=tuple(_suppress_account(table, disclosed, shows_totals)))


def _suppress_account(
    table: Table, disclosed: DisclosedCounts, shows_totals: bool
) -> Iterator[dict[str, Cell]]:
    """Hide each line that covers few encounters, or all but a few of those analysed.

    The rows read are then hidden too, since they would give the line by subtraction.
    """
    last_rows = {row["table"]: row for row in table.rows}.values()  # They count what was analysed.
    totals = [total for row in last_rows if isinstance(total := row.get("encounters"), int)]

    def is_small(row: dict[str, Cell]) -> bool:
        if not isinstance(count := row.get("encounters"), int):
            return False
        complements = [] if row in last_rows else [total - count for total in totals]
        return disclosed.is_small(count, *complements)

    affected_tables = {row["table"] for row in table.rows if is_small(row)}
    for row in table.rows:
        is_total = "encounters" not in row
        if is_small(row) or (is_total and row["table"] in affected_tables) or not shows_totals:
            yield row | {key: SUPPRESSED_TEXT for key in ("rows", "encounters") if key in row}
        else:
            yield row


def _suppress_plot(plot: Plot, event_count: int, disclosed: DisclosedCounts) -> Plot | None:
    def is_shown(count: float) -> bool:
        if plot.name == LEAD_TIME_PLOT:
            return disclosed.admit([((None, plot.model, True), count, event_count)])
        return not disclosed.is_small(count)

    def suppress_points(series: Series) -> Series | None:
        is_kept = [*map(is_shown, series.event_counts)]
        x, y, lower, upper = (
            tuple(compress(values or (), is_kept))
            for values in (series.x, series.y, series.lower, series.upper)
        )
        counts = tuple(compress(series.event_counts, is_kept))
        series = replace(series, x=x, y=y, lower=lower or None, upper=upper or None)
        return replace(series, event_counts=counts) if x else None

    lines = tuple(filter(None, map(suppress_points, plot.figure.series)))
    return (
        replace(plot, figure=replace(plot.figure, series=lines), headline=False) if lines else None
    )
