"""Selects the pooled estimates to show, and builds the report elements of a meta-analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from prognoval.analysis.meta_analysis.pooled_estimate import PooledEstimate
from prognoval.analysis.meta_analysis.pooling import MetaAnalysis
from prognoval.core.elements import Plot, Table
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.meta_analysis.findings import build_pooled_findings
from prognoval.reporting.sections.meta_analysis.forest_plot import (
    MAX_FOREST_ROWS,
    build_forest_plots,
)
from prognoval.reporting.sections.meta_analysis.tables import build_pooled_tables

_MAX_RESULTS_SHOWN_IN_FULL = 8
"""With more results than this for one model, only the main ones have a forest plot."""
_MAX_TOTAL_FOREST_ROWS = 750
"""The limit on the rows of all forest plots together. Each adds almost a kilobyte to the page."""


@dataclass(frozen=True)
class PooledSection:
    """The report elements of a meta-analysis. Iteration yields all of them."""

    rows: tuple[Estimate, ...]
    tables: tuple[Table, ...]
    findings: tuple[Finding, ...]
    plots: tuple[Plot, ...]

    def __iter__(self) -> Iterator[ReportElement]:
        return chain(self.rows, self.tables, self.findings, self.plots)


def build_pooled_section(analysis: MetaAnalysis) -> PooledSection:
    """Return the pooled rows of `analysis`, with their tables, findings and forest plots."""
    tables: list[Table] = []
    findings: list[Finding] = []
    main_by_scope = [select_main(summaries) for summaries in analysis.summaries_by_scope]
    for summaries, main_summaries in zip(analysis.summaries_by_scope, main_by_scope, strict=True):
        tables += build_pooled_tables(summaries, main_summaries, analysis.unit)
        findings += build_pooled_findings(
            summaries, main_summaries, analysis.unit, analysis.settings
        )
    plots = build_forest_plots(_select_plotted(main_by_scope), analysis.unit)
    return PooledSection(analysis.rows, tuple(tables), tuple(findings), tuple(plots))


def _select_plotted(main_by_scope: Sequence[Sequence[PooledEstimate]]) -> Sequence[PooledEstimate]:
    """Select the same leading metrics of each scope, which limits the size of the page."""
    row_count = sum(min(len(main[0].study_rows), MAX_FOREST_ROWS) for main in main_by_scope)
    if row_count > _MAX_TOTAL_FOREST_ROWS:
        return main_by_scope[0][:1]
    metric_count = _MAX_TOTAL_FOREST_ROWS // (row_count or 1)
    return [summary for main in main_by_scope for summary in main[:metric_count]]


def select_main(summaries: Sequence[PooledEstimate]) -> Sequence[PooledEstimate]:
    """Return the results that appear in the summary table and have a forest plot."""
    main_summaries = [
        summary
        for summary in summaries
        if summary.fit
        and summary.metric.is_headline
        and summary.row.versus is None
        and summary.row.subgroup is None
    ]
    is_abridged = main_summaries and len(summaries) > _MAX_RESULTS_SHOWN_IN_FULL
    return main_summaries if is_abridged else summaries
