"""The tables and plots of performance by calendar period."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from prognoval.analysis.evaluation.drift import DEFAULT_DRIFT_METRICS, DriftAnalysis
from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.analysis.evaluation.period_series import (
    DriftTests,
    ImmaturePeriod,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import ESTIMATES
from prognoval.core.elements import Cell, Plot, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure
from prognoval.core.formatting import format_exact
from prognoval.core.outcome import EVENT_KINDS
from prognoval.metrics.registry import METRIC_REGISTRY, get_pooling_scale
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.drift_findings import (
    build_drift_findings,
    build_immature_findings,
    build_period_policy,
)
from prognoval.reporting.sections.metric_tables import to_metric_cell

_MAX_LABELLED_PERIODS = 24


def build_drift_section(analysis: DriftAnalysis) -> Iterator[ReportElement]:
    """Yield the estimates, tables, plots and findings of every model by period."""
    immature = analysis.immature_periods
    yield from analysis.estimates
    for model in analysis.models:
        target = model.target
        yield _build_periods_table(target, model.estimates)
        yield from _build_immature_table(target, model.compared_estimates, immature)
        yield _build_trends_table(target, model.tests, immature)
        for name, rows in model.compared_estimates.items():
            yield _build_period_plot(target, name, rows, analysis.years, immature)
        for name in model.monitored_metrics:
            tests = model.tests[name]
            yield from build_drift_findings(target, name, tests, model.error_budget, immature)
    yield from build_immature_findings(analysis.horizon, immature)


def _format_horizon_note(immature: Mapping[str, ImmaturePeriod]) -> str:
    if not immature:
        return ""
    return (
        " Periods with shorter follow-up are measured at an earlier horizon, with the risks "
        "rescaled to it, and are tested against the other periods at that same horizon."
    )


def _build_periods_table(
    target: EvaluationTarget, estimates: Mapping[str, Mapping[str, Estimate]]
) -> Table:
    rows: tuple[dict[str, Cell], ...] = tuple(
        {
            "period": label,
            "patients": row.n,
            "events": row.events,
            **{name: to_metric_cell(by_period[label]) for name, by_period in estimates.items()},
        }
        for label, row in next(iter(estimates.values())).items()
    )
    return Table(
        name="periods",
        title=f"Each period, for {target.title}{target.horizon_label}",
        section="drift",
        columns=(
            TableColumn("period", "Period", "text"),
            TableColumn("patients", "Patients", "count"),
            *[TableColumn("events", "Events", "count")]
            * (target.sample.outcome_kind in EVENT_KINDS),
            *(TableColumn(name, METRIC_REGISTRY[name].label) for name in estimates),
        ),
        rows=rows,
        policy=ESTIMATES,
        **target.scope,
    )


def _build_immature_table(
    target: EvaluationTarget,
    compared: Mapping[str, Mapping[str, Estimate]],
    immature: Mapping[str, ImmaturePeriod],
) -> Iterator[Table]:
    """Yield the immature periods at their own horizons, which are no rows of the results."""
    horizons = {label: period.horizon for label, period in immature.items() if period.horizon}
    if not horizons:
        return
    table = _build_periods_table(
        target,
        {name: {label: rows[label] for label in horizons} for name, rows in compared.items()},
    )
    yield replace(
        table,
        name="immature_periods",
        title=f"Periods with shorter follow-up, for {target.title}",
        columns=(table.columns[0], TableColumn("horizon", "Horizon", "text"), *table.columns[1:]),
        rows=tuple(
            row | {"horizon": format_exact(horizons[str(row["period"])])} for row in table.rows
        ),
        note=_format_horizon_note(immature).strip(),
        policy=build_period_policy(immature),
    )


def _build_trends_table(
    target: EvaluationTarget,
    drifts: Mapping[str, DriftTests],
    immature: Mapping[str, ImmaturePeriod],
) -> Table:
    def build_row(name: str, drift: DriftTests) -> dict[str, Cell]:
        # An observed risk at an earlier horizon is not comparable with the first period's.
        skipped = immature if name == "observed_risk" else {}
        observed = [value for label, value in drift.observed.items() if label not in skipped]
        return {
            "measure": METRIC_REGISTRY[name].label,
            "scale": get_pooling_scale(name).name,
            "first": observed[0] if observed else None,
            "last": observed[-1] if observed else None,
            "yearly": to_interval_cell(drift.yearly_change),
            "p_value": drift.trend_p_value,
            "shift_p_value": drift.shift.p_value if drift.shift else None,
        }

    end_labels = {label for drift in drifts.values() for label in list(drift.observed)[-1:]}
    end_labels |= {label for drift in drifts.values() for label in list(drift.observed)[:1]}
    quoted_periods = {label: period for label, period in immature.items() if label in end_labels}
    policy = replace(
        build_period_policy(quoted_periods), content="period_trend", topics=("measures",)
    )
    return Table(
        name="drift",
        title=f"Trends over time for {target.title}{target.horizon_label}",
        section="drift",
        columns=(
            TableColumn("measure", "Measure", "text"),
            TableColumn("first", "At first"),
            TableColumn("last", "At last"),
            TableColumn("yearly", "Change in a year", detail=True),
            TableColumn("scale", "On the scale", "text", detail=True),
            TableColumn("p_value", "P, trend", "p_value"),
            TableColumn("shift_p_value", "P, shift", "p_value"),
        ),
        rows=tuple(build_row(name, drift) for name, drift in drifts.items()),
        note="First and last are observed, in the first and last periods with enough data. A shift "
        "is any run of periods that differs from the rest." + _format_horizon_note(immature),
        headline=True,
        policy=policy,
        **target.scope,
    )


def _build_period_plot(
    target: EvaluationTarget,
    name: str,
    rows: Mapping[str, Estimate],
    years: Mapping[str, float],
    immature: Mapping[str, ImmaturePeriod],
) -> Plot:
    metric, has_labels = METRIC_REGISTRY[name], len(rows) <= _MAX_LABELLED_PERIODS
    x = range(len(rows)) if has_labels else [years[label] for label in rows]
    plot_series = [
        series.build_error_bars(x, [to_interval(row) or "" for row in rows.values()], "")
    ]
    if name in DEFAULT_DRIFT_METRICS and (ideal := METRIC_REGISTRY[name].ideal_value) is not None:
        plot_series.insert(0, series.build_reference_line([x[0], x[-1]], [ideal, ideal], "Ideal"))
    return Plot(
        name=f"drift_{metric.reported_name}",
        title=f"{metric.label} in each period, for {target.title}{target.horizon_label}",
        section="drift",
        figure=Figure(
            x=Axis("Period", categories=tuple(rows)) if has_labels else Axis("Year"),
            y=Axis(metric.label, percent=metric.is_percentage),
            series=tuple(plot_series),
        ),
        caption=f"{metric.interpretation} Whiskers are confidence intervals."
        + _format_horizon_note(immature),
        **target.scope,
        policy=ESTIMATES,
    )
