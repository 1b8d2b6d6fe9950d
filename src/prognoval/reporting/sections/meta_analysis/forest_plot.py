"""Forest plots of each centre's estimate, the pooled estimate and the prediction interval."""

import math
import statistics
from collections.abc import Iterator, Sequence

from prognoval.analysis.meta_analysis.pooled_estimate import PooledEstimate, PoolingUnit
from prognoval.core.disclosure import DisclosurePolicy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, Figure, IntervalRow
from prognoval.core.formatting import format_exact
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.meta_analysis.tables import format_pooled_label, get_scope

MAX_FOREST_ROWS = 300

_MAX_AXIS_EXTENSION = 0.75
"""How far the axis may extend beyond the estimates and a typical interval, per unit of span."""


def build_forest_plots(summaries: Sequence[PooledEstimate], unit: PoolingUnit) -> Iterator[Plot]:
    """Yield a forest plot for each of `summaries` that has a fit."""
    for summary in summaries:
        if summary.fit:
            yield _build_forest_plot(summary, unit)


def _build_forest_plot(summary: PooledEstimate, unit: PoolingUnit) -> Plot:
    assert summary.fit
    row, is_log = summary.row, summary.scale.name == "log"
    rows = [*_build_study_rows(summary)] if len(summary.study_rows) <= MAX_FOREST_ROWS else []
    rows.append(
        IntervalRow(
            "Pooled estimate",
            row.estimate,
            row.lower,
            row.upper,
            "summary",
            patients=row.n,
            events=row.events,
        )
    )
    caption = (
        "A larger square has more weight. The diamond is the pooled estimate, with its interval."
    )
    if len(summary.effect_sizes) > 2:
        limits = row.prediction_lower, row.prediction_upper
        rows.append(IntervalRow("Prediction interval", None, *limits, "range"))
        caption += f" The bar below it is where the true value in a new {unit.singular} should lie."
    ideal = 0.0 if row.versus else METRIC_REGISTRY[row.measure].ideal_value
    if ideal is not None:
        caption += f" The dashed line is {'no difference' if row.versus else 'the ideal'}."
    threshold = None if row.threshold is None else format_exact(row.threshold)
    name_parts = (
        summary.metric.reported_name,
        threshold,
        row.versus and f"versus_{row.versus}",
        row.subgroup,
        row.stage,
    )
    return Plot(
        name="_".join(["forest", *filter(None, name_parts)]),
        title=f"{format_pooled_label(summary)} in each {unit.singular}",
        section="pooling",
        figure=Figure(
            x=Axis(
                format_pooled_label(summary),
                _compute_axis_limits(rows, ideal, is_log),
                summary.is_percentage,
                log=is_log,
            ),
            y=Axis(""),
            series=(),
            rows=tuple(rows),
            rows_reference=ideal,
            annotations=(f"I² = {summary.fit.i_squared:.0%}",),
        ),
        caption=caption,
        **get_scope(summary),
        policy=DisclosurePolicy(content="forest"),
    )


def _build_study_rows(summary: PooledEstimate) -> Iterator[IntervalRow]:
    assert summary.fit
    weights = dict(zip(summary.effect_sizes, summary.fit.weights.tolist(), strict=True))
    for label, row in summary.study_rows.items():
        if label in weights:
            yield IntervalRow(
                label,
                row.estimate,
                row.lower,
                row.upper,
                weight=weights[label],
                patients=row.n,
                events=row.events,
            )
        else:
            yield IntervalRow(label, None, None, None)


def _compute_axis_limits(
    rows: Sequence[IntervalRow], ideal: float | None, is_log: bool
) -> tuple[float, float] | None:
    """Return limits that include every estimate and most intervals, but not extremely wide ones."""

    def filter_plottable(values: Sequence[float | None]) -> list[float]:
        return [value for value in values if value is not None and (value > 0 or not is_log)]

    included = filter_plottable([ideal, *(row.estimate for row in rows)])
    lower, upper = (
        filter_plottable([row.lower for row in rows]),
        filter_plottable([row.upper for row in rows]),
    )
    if not (included and lower and upper):
        return None
    typical = (statistics.median_high(lower), statistics.median_low(upper))
    transform = math.log if is_log else float
    low, high = transform(min(*included, *typical)), transform(max(*included, *typical))
    extension = _MAX_AXIS_EXTENSION * (high - low)
    included += (
        limit for limit in lower + upper if low - extension <= transform(limit) <= high + extension
    )
    return min(included), max(included)
