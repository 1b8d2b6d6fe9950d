"""Adds summaries and policies to a report that was saved without them."""

from dataclasses import replace

from prognoval.core.report import Report
from prognoval.core.summaries import CohortSummary, MethodsSummary, add_records
from prognoval.reporting.migration.estimates import migrate_estimate, migrate_verdicts
from prognoval.reporting.migration.facts import parse_facts
from prognoval.reporting.migration.policies import migrate_finding, migrate_plot, migrate_table


def add_missing_policies(elements: object) -> object:
    """Return a JSON list of findings, tables or plots, with `unchecked` where none is stated."""
    if not isinstance(elements, list):
        return elements
    placeholder = {"policy": {"content": "unchecked"}}
    return [placeholder | item if isinstance(item, dict) else item for item in elements]


def migrate_report(report: Report) -> Report:
    """Return `report` with typed summaries and a policy for every element. No text changes."""
    if report.cohort_summaries:
        return report
    raw_min_cell = str(report.options.get("min_cell"))
    report = replace(
        _add_summaries(report), min_cell=int(raw_min_cell) if raw_min_cell.isdigit() else 1
    )
    return replace(
        report,
        measures=tuple(map(migrate_estimate, report.measures)),
        verdicts=report.verdicts and migrate_verdicts(report.verdicts),
        findings=tuple(map(migrate_finding, report.findings)),
        tables=tuple(migrate_table(table, report) for table in report.tables),
        plots=tuple(map(migrate_plot, report.plots)),
    )


def _add_summaries(report: Report) -> Report:
    lines: dict[str | None, list[tuple[str, str]]] = {}
    for table in report.tables:
        for row in table.rows if table.name == "landmark_patients" else ():
            landmark_lines = lines.setdefault(f"landmark {row.get('landmark')}", [*report.facts])
            landmark_lines.append((str(row.get("what")), str(row.get("text"))))
    horizons = {row.horizon for row in report.measures}
    records = {
        cohort: parse_facts(cohort_lines, horizons)
        for cohort, cohort_lines in (lines or {None: [*report.facts]}).items()
    }
    return replace(
        report,
        cohort_summaries=tuple(
            add_records(CohortSummary(cohort=cohort), records[cohort]) for cohort in records
        ),
        methods_summaries=tuple(
            add_records(MethodsSummary(cohort=cohort), records[cohort]) for cohort in records
        ),
    )
