"""Plots of one model's predictions: calibration, distribution by outcome and predictiveness."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.calibration_diagram import (
    CalibrationDiagram,
    GroupedCalibration,
    RiskAxis,
)
from prognoval.analysis.evaluation.centre_curves import MIN_CURVE_EVENTS, CentreCurves
from prognoval.analysis.evaluation.prediction_distribution import (
    OutcomeHistograms,
    PredictivenessCurve,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.disclosure import DisclosurePolicy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, Figure, Series
from prognoval.reporting.sections import series

CALIBRATION_STATISTICS = ("calibration_intercept", "calibration_slope", "oe_ratio", "ici", "auc")
_COX_CALIBRATION_STATISTICS = ("cox_slope", "oe_ratio", "cox_ici", "auc")
_DIAGONAL_CAPTION = "Below the diagonal the model's risks are too high, and above it too low."
_MAX_LEGEND_ENTRIES = 16


def build_calibration_plot(target: EvaluationTarget, diagram: CalibrationDiagram) -> Plot:
    """Return the plot of the observed against the predicted risks of `target`."""
    points = _build_group_points(target, diagram.groups, "Equal-sized groups")
    if diagram.aligned_groups:
        aligned = _build_group_points(target, diagram.aligned_groups, "Groups of similar size")
        points = replace(points, aligned=aligned)
    axis, is_cox = diagram.axis, diagram.method == "cox"
    is_lowess = target.sample.parameters.smoother == "lowess" and not is_cox
    lines = []
    if curve := diagram.curve:
        label = "Lowess" if is_lowess else "Smooth curve"
        lines.append(series.build_band(curve.x, curve.y, curve.lower, curve.upper, label))
    caption = (
        f"{_DIAGONAL_CAPTION} The band and whiskers are confidence intervals. The strip shows the "
        "distribution of predicted risks."
    )
    if axis.is_log:
        caption += " The axes are logarithmic, and a lower observed risk is drawn on the edge."
    if not all(axis.low <= risk <= axis.high for risk in diagram.groups.predicted_risks):
        caption += " Some groups lie beyond the axes, and the end bars include their patients."
    figure = build_calibration_figure(target, axis, (*lines, points))
    histogram = series.build_bars(diagram.histogram_edges, diagram.histogram_counts)
    heading = "Cox calibration" if is_cox else "Calibration"
    return Plot(
        name="cox_calibration" if is_cox else "calibration",
        title=f"{heading} {target.scope_label}{target.horizon_label}",
        section="calibration",
        figure=replace(figure, margin=(histogram,), margin_label="Patients"),
        caption=caption,
        statistics=_COX_CALIBRATION_STATISTICS if is_cox else CALIBRATION_STATISTICS,
        **target.scope,
        policy=DisclosurePolicy(content="calibration", topics=("measures",)),
    )


def build_calibration_figure(
    target: EvaluationTarget, axis: RiskAxis, lines: Sequence[Series]
) -> Figure:
    """Return `lines` over the diagonal, with both axes on `axis`."""
    limits = axis.low, axis.high
    return Figure(
        x=Axis("Predicted risk", limits, percent=True, log=axis.is_log),
        y=Axis(f"Observed risk{target.horizon_label}", limits, percent=True, log=axis.is_log),
        series=(series.build_reference_line(limits, limits, "Ideal"), *lines),
        square=True,
    )


def build_centre_calibration_plot(curves: CentreCurves) -> Plot:
    """Return the calibration curve of each centre that has one, on shared axes."""
    target, count = curves.target, len(curves.by_centre)
    has_legend = count <= _MAX_LEGEND_ENTRIES
    lines = [
        series.build_line(*curve, label if has_legend else "", colour)
        for colour, (label, curve) in enumerate(curves.by_centre.items())
    ]
    return Plot(
        name="centre_calibration",
        title=f"Calibration {target.scope_label} in each centre{target.horizon_label}",
        section="pooling",
        figure=build_calibration_figure(target, curves.axis, lines),
        caption=f"{_DIAGONAL_CAPTION} Each curve is one of the {count} largest centres that have "
        f"at least {MIN_CURVE_EVENTS} patients with the event, and as many without.",
        **target.scope,
        policy=DisclosurePolicy(content="calibration", topics=("measures", "centres")),
    )


def overlay_calibration_curves(plots: Mapping[str, Plot], *, has_bands: bool) -> Figure | None:
    """Return the smooth curves of `plots`, labelled by their keys, or None without two."""
    curves = [
        replace(curve, label=label, colour=colour)
        for colour, (label, plot) in enumerate(plots.items())
        if (curve := next((line for line in plot.figure.series if line.kind == "line"), None))
    ]
    if len(curves) < 2:
        return None
    if not has_bands:
        curves = [replace(curve, lower=None, upper=None) for curve in curves]
    figures = [plot.figure for plot in plots.values()]
    ends = [end for figure in figures for end in figure.x.limits or (0, 1)]
    limits, is_log = (min(ends), max(ends)), all(figure.x.log for figure in figures)
    x, y = (replace(axis, limits=limits, log=is_log) for axis in (figures[0].x, figures[0].y))
    ideal = series.build_reference_line(limits, limits, "Ideal")
    return Figure(x=x, y=y, series=(ideal, *curves), square=True)


def _build_group_points(target: EvaluationTarget, groups: GroupedCalibration, label: str) -> Series:
    points = series.build_error_bars(groups.predicted_risks, groups.observed_risks, label, colour=1)
    return replace(points, model=target.model, cuts=groups.cut_counts)


def build_distribution_plot(target: EvaluationTarget, histograms: OutcomeHistograms) -> Plot:
    """Return the overlaid histograms of the predictions of cases and of controls."""
    prediction = target.sample.ranking.prediction
    axis = {
        "class": Axis("Class", categories=prediction.classes),
        "risk": Axis("Predicted risk", percent=True),
        "score": Axis("Score"),
    }[prediction.kind]
    outcomes = (
        (histograms.control_counts, "No event"),
        (histograms.case_counts, f"Event{target.horizon_label}"),
    )
    bars = tuple(
        replace(
            series.build_bars(histograms.edges, counts / counts.sum(), label, colour),
            population="events" if counts is histograms.case_counts else "controls",
        )
        for colour, (counts, label) in enumerate(outcomes)
        if counts.any()
    )
    caption = "The less the two overlap, the better the model separates patients."
    if target.sample.time_grid.has_censoring:
        caption += " Patients are weighted for censoring."
    return Plot(
        name="risks_by_outcome",
        title=f"Predictions {target.scope_label}, by outcome{target.horizon_label}",
        section="discrimination",
        figure=Figure(
            x=axis, y=Axis("Share of each outcome's patients", percent=True), series=bars
        ),
        caption=caption,
        **target.scope,
        policy=DisclosurePolicy(content="histogram", topics=("measures",)),
    )


def build_predictiveness_plot(target: EvaluationTarget, curve: PredictivenessCurve) -> Plot:
    """Return the plot of the predicted risk against its quantile."""
    risks = series.build_line(curve.quantiles, curve.mean_risks, "Predicted risk")
    overall = series.build_reference_line([0, 1], [curve.observed_risk] * 2, "Observed risk of all")
    return Plot(
        name="predictiveness",
        title=f"Predictiveness {target.scope_label}{target.horizon_label}",
        section="discrimination",
        figure=Figure(
            x=Axis("Patients, from lowest risk to highest", (0, 1), percent=True),
            y=Axis("Predicted risk", percent=True),
            series=(overall, risks),
        ),
        caption="The steeper the curve, the more patients get a risk that is far from the average.",
        **target.scope,
        policy=DisclosurePolicy(content="predictiveness", topics=("measures",)),
    )
