"""Report elements that the marker commands share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from prognoval.analysis.marker.estimate_rows import build_chi_square_row
from prognoval.analysis.marker.regression import TermTests
from prognoval.core.disclosure import ESTIMATES
from prognoval.core.elements import Cell, CellStyle, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_exact, format_interval, format_percent
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.summaries import Statement
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.intervals import Interval

RATIO_LABELS = frozendict(
    logistic="Odds ratio",
    cox="Hazard ratio",
    cause_specific="Cause-specific hazard ratio",
    fine_gray="Subdistribution hazard ratio",
)
BIAS_HINT = "Use fewer terms."
"""The remedy for a biased bootstrap, since the marker commands have no other design."""


class LabeledEstimate(NamedTuple):
    """One row of an estimate table."""

    label: str
    row: Estimate
    style: CellStyle | None = None


def format_percent_interval(interval: Interval) -> str:
    """Return a proportion with its limits, as percentages to three significant digits."""
    return format_interval(interval, lambda value: format_percent(value, 3))


def label_term_tests(tests: TermTests) -> list[tuple[str, str, ChiSquareTest]]:
    """Return the name, label and result of each of `tests`, with the preferred one last."""
    if tests.robust_wald is None:
        return [("likelihood_ratio", "Likelihood ratio chi-square", tests.likelihood_ratio)]
    return [
        ("likelihood_ratio", "Pseudo-likelihood ratio chi-square", tests.likelihood_ratio),
        ("wald_test", "Robust Wald chi-square", tests.robust_wald),
    ]


def build_test_entry(
    template: Estimate, name: str, label: str, test: ChiSquareTest
) -> LabeledEstimate:
    """Return the entry for `test`, whose label gives its degrees of freedom."""
    row = build_chi_square_row(replace(template, measure=name), test)
    return LabeledEstimate(f"{label}, {test.df} df", row)


def build_answer_statements(
    elements: Iterable[ReportElement], answers: Mapping[str, str]
) -> Iterator[Statement]:
    """Yield a short header statement for each finding whose code is in `answers`."""
    findings = [item for item in elements if isinstance(item, Finding) and item.code in answers]
    for finding in findings:
        horizon = finding.horizon if len(findings) > 1 else None
        qualifier = f" at {format_exact(horizon)}" if horizon else ""
        yield Statement(MetadataKey.ANSWER, answers[finding.code], qualifier=qualifier)


def build_estimate_table(
    name: str, title: str, section: str, entries: Sequence[LabeledEstimate], note: str = ""
) -> Table:
    """Return a table with one row for each entry, and a column of P values if any entry has one."""
    columns = [TableColumn("quantity", "Quantity", "text"), TableColumn("estimate", "Estimate")]
    if any(entry.row.p_value is not None for entry in entries):
        columns.append(TableColumn("p_value", "P", "p_value"))
    rows: list[dict[str, Cell]] = []
    for label, row, style in entries:
        rows.append({"quantity": label, "estimate": to_interval_cell(row, style)})
        if row.p_value is not None:
            rows[-1]["p_value"] = row.p_value
    return Table(
        name=name,
        title=title,
        section=section,
        horizon=entries[0].row.horizon,
        columns=tuple(columns),
        rows=tuple(rows),
        note=note,
        headline=True,
        policy=ESTIMATES,
    )
