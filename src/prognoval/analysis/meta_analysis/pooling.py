"""Groups the estimates of several centres or studies by metric and scope, and pools each group."""

from collections.abc import Iterable
from dataclasses import dataclass

from prognoval.analysis.meta_analysis.pooled_estimate import (
    CENTRES,
    PooledEstimate,
    PoolingUnit,
    pool_metric,
)
from prognoval.core.estimate import Estimate
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True, eq=False)
class MetaAnalysis:
    """The pooled estimates of several centres or studies."""

    summaries_by_scope: tuple[tuple[PooledEstimate, ...], ...]
    """The pooled metrics of each model, cohort and horizon, in the order of the registry."""
    settings: IntervalSettings
    unit: PoolingUnit

    @property
    def rows(self) -> tuple[Estimate, ...]:
        return tuple(summary.row for summaries in self.summaries_by_scope for summary in summaries)


def pool_estimates(
    labelled_rows: Iterable[tuple[str, Estimate]],
    settings: IntervalSettings,
    *,
    unit: PoolingUnit = CENTRES,
    centre: str | None = None,
) -> MetaAnalysis:
    """Pool the rows that differ only in their centre or study.

    Args:
        labelled_rows: Each row with the label of its centre or study.
        settings: The method of the pooled intervals. The rows' intervals must be at its level.
        unit: Whether the labels name centres or studies.
        centre: The `centre` of the pooled rows, which distinguishes them from the whole cohort's.
    """
    rows_by_template: dict[Estimate, dict[str, Estimate]] = {}
    labels_by_model: dict[str | None, dict[str, None]] = {}
    for label, row in labelled_rows:
        study_rows = rows_by_template.setdefault(create_template_row(row, centre), {})
        assert label not in study_rows, f"{label} has {row.measure} twice"
        study_rows[label] = row
        labels_by_model.setdefault(row.model, {})[label] = None
    metric_names = list(METRIC_REGISTRY)
    summaries_by_scope: dict[tuple[object, ...], list[PooledEstimate]] = {}
    for template in sorted(rows_by_template, key=lambda row: metric_names.index(row.measure)):
        missing_row = Estimate(measure=template.measure, reason="it has no such result")
        study_rows = {
            label: rows_by_template[template].get(label, missing_row)
            for label in labels_by_model[template.model]
        }
        scope = template.model, template.cohort, template.horizon
        summary = pool_metric(template, study_rows, settings, unit)
        summaries_by_scope.setdefault(scope, []).append(summary)
    return MetaAnalysis(tuple(map(tuple, summaries_by_scope.values())), settings, unit)


def create_template_row(row: Estimate, centre: str | None) -> Estimate:
    """Return a row with the metric and scope of `row`, with `centre`, and with no values."""
    return Estimate(
        measure=row.measure,
        model=row.model,
        versus=row.versus,
        cohort=row.cohort,
        horizon=row.horizon,
        threshold=row.threshold,
        threshold_rule=row.threshold_rule if centre else None,
        subgroup=row.subgroup,
        stage=row.stage,
        outcome_class=row.outcome_class,
        centre=centre,
    )
