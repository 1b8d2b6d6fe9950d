"""The table of the facts that differ between landmarks."""

from prognoval.core.disclosure import DERIVED
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.formatting import format_exact
from prognoval.core.report import Report

LANDMARK_TABLE = "landmark_patients"


def build_landmark_table(report: Report) -> Table:
    """Return the fact lines that are specific to each landmark of `report`."""
    shared_lines, lines_by_cohort = report.fact_lines, report.lines_by_cohort
    rows: tuple[dict[str, Cell], ...] = tuple(
        {
            "landmark": format_exact(summary.landmark.time) if summary.landmark else summary.cohort,
            "what": line.label,
            "text": line.text,
        }
        for summary in report.cohort_summaries
        for line in lines_by_cohort[summary.cohort]
        if line not in shared_lines
    )
    return Table(
        name=LANDMARK_TABLE,
        title="Who was studied at each landmark",
        section="landmarks",
        columns=(
            TableColumn("landmark", "Landmark", "text"),
            TableColumn("what", "About", "text"),
            TableColumn("text", "Detail", "text"),
        ),
        rows=rows,
        policy=DERIVED,
    )
