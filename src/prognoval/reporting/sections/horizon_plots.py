"""Plots against the horizon, which replace the figures of each earlier horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.estimate_rows import to_interval
from prognoval.core.disclosure import ESTIMATES
from prognoval.core.elements import Plot
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure, Series
from prognoval.core.report import Report
from prognoval.core.time_units import format_horizon
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections import series
from prognoval.reporting.sections.model_plots import overlay_calibration_curves

_MIN_HORIZON_COUNT = 3
_METRIC_NAMES = ("auc", "brier", "oe_ratio", "calibration_slope")
_DODGE_FRACTION = 0.012
"""The horizontal distance between the points of two models, as a fraction of the last horizon."""


def add_horizon_plots(report: Report, time_unit: str | None) -> Report:
    """Return `report` with plots against the horizon, if it has three horizons or more.

    The plots of every horizon but the last become details, which files omit.
    """
    horizons = sorted({row.horizon for row in report.measures if row.horizon})
    if len(horizons) < _MIN_HORIZON_COUNT:
        return report
    rows = [
        row
        for row in report.measures
        if row.versus is row.subgroup is row.centre is None and row.stage in (None, "corrected")
    ]
    axis = Axis(f"Horizon ({time_unit})" if time_unit else "Horizon", (0, 1.05 * horizons[-1]))
    metric_plots = [
        _build_metric_plot(name, metric_rows, axis)
        for name in _METRIC_NAMES
        if (
            metric_rows := [row for row in rows if row.measure == name and row.estimate is not None]
        )
    ]
    plots = (
        replace(plot, is_detail=bool(metric_plots) and plot.horizon in horizons[:-1])
        for plot in report.plots
    )
    overlays = _build_calibration_overlays(report.plots, time_unit)
    return replace(report, plots=(*plots, *overlays, *metric_plots))


def _build_metric_plot(name: str, rows: Sequence[Estimate], axis: Axis) -> Plot:
    metric, models = METRIC_REGISTRY[name], list(dict.fromkeys(row.model for row in rows))
    end = max(row.horizon or 0 for row in rows)
    lines: list[Series] = []
    if metric.ideal_value is not None:
        lines.append(series.build_reference_line([0, end], [metric.ideal_value] * 2, "Ideal"))
    for colour, model in enumerate(models):
        model_rows = sorted((r for r in rows if r.model == model), key=lambda r: r.horizon or 0)
        shift = _DODGE_FRACTION * end * (colour - (len(models) - 1) / 2) / max(len(models) / 4, 1)
        points = series.build_error_bars(
            [(row.horizon or 0) + shift for row in model_rows],
            [to_interval(row) or "" for row in model_rows],
            (model or "") if len(models) > 1 else "",
            colour,
        )
        lines += [replace(points, kind="line", label="", lower=None, upper=None), points]
    return Plot(
        name=f"{name}_by_horizon",
        title=f"{metric.label} at each horizon{', corrected for optimism' * bool(rows[0].stage)}",
        section=metric.section,
        figure=Figure(x=axis, y=Axis(metric.label), series=tuple(lines)),
        caption=f"{metric.interpretation} Whiskers are pointwise confidence intervals.",
        policy=ESTIMATES,
    )


def _build_calibration_overlays(plots: Sequence[Plot], time_unit: str | None) -> Iterator[Plot]:
    """Yield each model's calibration curves at every horizon, on shared axes."""
    plots = [plot for plot in plots if plot.name == "calibration"]
    for model in dict.fromkeys(plot.model for plot in plots):
        plots_by_label = {
            format_horizon(plot.horizon, time_unit).strip().capitalize(): plot
            for plot in plots
            if plot.model == model
        }
        if figure := overlay_calibration_curves(plots_by_label, has_bands=False):
            yield Plot(
                name="calibration_by_horizon",
                title=f"Calibration of {model} at each horizon",
                section="calibration",
                model=model,
                figure=replace(figure, y=replace(figure.y, label="Observed risk")),
                caption="Below the diagonal the model's risks are too high, and above it too low.",
                policy=plots[0].policy,
            )
