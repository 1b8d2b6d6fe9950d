"""Builds the report of `counts`."""

from prognoval.commands.counts.analysis import GroupedTableAnalysis
from prognoval.commands.counts.config import CountsConfig
from prognoval.commands.counts.grouped_report import build_grouped_report
from prognoval.commands.counts.predictive_values import NO_INTERVAL_HINT, PredictiveValues
from prognoval.core.disclosure import ESTIMATES, NO_COUNTS, build_policy
from prognoval.core.elements import Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_percent
from prognoval.core.report import Report
from prognoval.core.summaries import Statement
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.builder import ReportBuilder
from prognoval.reporting.sections.metric_tables import to_metric_cell


def build_report(analysis: GroupedTableAnalysis | PredictiveValues, config: CountsConfig) -> Report:
    """Return the report on a table of counts, or on the predictive values of a test."""
    if isinstance(analysis, PredictiveValues):
        return _build_predictive_values_report(analysis)
    return build_grouped_report(analysis)


def _build_predictive_values_report(analysis: PredictiveValues) -> Report:
    spec, builder = analysis.spec, ReportBuilder()
    if spec.sample_sizes is None:
        builder.add([Finding("no_intervals", NO_INTERVAL_HINT, "caution", policy=NO_COUNTS)])
    if spec.sensitivity + spec.specificity < 1:
        message = (
            "The ranking is reversed: sensitivity and specificity sum to less than 1, so flagged "
            "patients do better."
        )
        policy = build_policy("measures")
        builder.add([Finding("reversed_ranking", message, "problem", policy=policy)])
    table = Table(
        name="summary",
        title=f"At a prevalence of {format_percent(spec.prevalence, 6)}",
        section="summary",
        columns=(
            TableColumn("measure", "Measure", "text"),
            TableColumn("value", "Value"),
            TableColumn("reading", "How to read it", "text", detail=True),
        ),
        rows=tuple(
            {
                "measure": METRIC_REGISTRY[row.measure].label,
                "value": to_metric_cell(row),
                "reading": METRIC_REGISTRY[row.measure].interpretation,
            }
            for row in analysis.rows
        ),
        note=(
            "The prevalence is taken as known, and the sensitivity and specificity as holding at "
            "it."
        ),
        headline=True,
        policy=ESTIMATES,
    )
    builder.add(analysis.rows, [table])
    facts = [
        Statement("Sensitivity", format_percent(spec.sensitivity, 6)),
        Statement("Specificity", format_percent(spec.specificity, 6)),
        Statement("Prevalence", format_percent(spec.prevalence, 6)),
    ]
    return builder.build("counts", "Predictive values", facts, settings=spec.settings, source=None)
