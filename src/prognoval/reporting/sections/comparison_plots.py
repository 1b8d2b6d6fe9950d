"""Plots with a line for each model or cohort: ROC, precision-recall and decision curves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.analysis.evaluation.decision_curves import DecisionCurveAnalysis
from prognoval.analysis.evaluation.discrimination_curves import DiscriminationCurves, ThresholdCurve
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import DisclosurePolicy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, Figure, Series
from prognoval.metrics.cut_counts import count_at_thresholds
from prognoval.reporting.sections import series

_CURVE_POLICY = DisclosurePolicy(content="cut_curve", topics=("measures",))
_SENSITIVITY_AXIS = Axis("Sensitivity", (0, 1), percent=True)


def build_discrimination_plots(
    results: Sequence[DiscriminationCurves], model: str | None = None
) -> Iterator[Plot]:
    """Yield the ROC and precision-recall plots. `model` names the model that `results` share."""
    reference = results[0].target
    suffix = f": {model}" if model else reference.horizon_label

    def build_plot(name: str, title: str, figure: Figure, best_corner: str) -> Plot:
        return Plot(
            name=name,
            title=f"{title}{suffix}",
            section="discrimination",
            model=model,
            horizon=reference.scope["horizon"],
            figure=figure,
            caption=f"Each point is a threshold. The nearer the {best_corner} corner, the better.",
            policy=_CURVE_POLICY,
        )

    if lines := _build_lines([(result.target, result.roc) for result in results]):
        chance = series.build_reference_line([0, 1], [0, 1], "Chance")
        x = Axis("1 - specificity", (0, 1), percent=True)
        figure = Figure(x=x, y=_SENSITIVITY_AXIS, series=(chance, *lines), square=True)
        yield build_plot("roc", "ROC curve", figure, "top left")
    if lines := _build_lines([(result.target, result.precision_recall) for result in results]):
        y = Axis("Positive predictive value", (0, 1), percent=True)
        figure = Figure(x=_SENSITIVITY_AXIS, y=y, series=lines, square=True)
        yield build_plot("precision_recall", "Precision-recall curve", figure, "top right")


def _build_lines(
    curves: Sequence[tuple[EvaluationTarget, ThresholdCurve | None]],
) -> tuple[Series, ...]:
    return tuple(
        _build_line(curve, target.model, target.title, colour)
        for colour, (target, curve) in enumerate(curves)
        if curve
    )


def _build_line(curve: ThresholdCurve, model: str | None, label: str, colour: int) -> Series:
    aligned = _build_line(curve.aligned, model, label, colour) if curve.aligned else None
    line = series.build_line(curve.x, curve.y, label, colour)
    return replace(line, model=model, cuts=curve.cut_counts, aligned=aligned)


def attach_cuts(line: Series, target: EvaluationTarget, thresholds: FloatArray) -> Series:
    """Return `line` with the counts at each of its points, which are at `thresholds`."""
    cuts = count_at_thresholds(target.sample, thresholds.tolist())
    return replace(line, model=target.model, cuts=cuts)


def build_decision_plot(analysis: DecisionCurveAnalysis) -> Plot:
    """Return the plot of each model's net benefit, beside treating all and treating none."""
    reference, max_threshold = analysis.model_curves[0].target, analysis.max_threshold
    lines = [
        series.build_reference_line(analysis.thresholds, analysis.treat_all, "Treat all", dashes=1),
        series.build_reference_line([0, max_threshold], [0, 0], "Treat none"),
    ]
    for model_curve in analysis.model_curves:
        target, label = model_curve.target, model_curve.target.title
        if model_curve.fixed_threshold is not None:
            label += f" {target.format_threshold(model_curve.fixed_threshold)}"
        lines.append(_build_line(model_curve.curve, target.model, label, model_curve.target_index))
    height = analysis.observed_risk or 0.1
    return Plot(
        name="decision",
        title=f"Decision curve{reference.horizon_label}",
        section="decisions",
        horizon=reference.scope["horizon"],
        figure=Figure(
            x=Axis("Threshold probability", (0, max_threshold), percent=True),
            y=Axis("Net benefit", (-0.2 * height, 1.08 * height)),
            series=tuple(lines),
        ),
        caption="Net benefit is true positives minus false positives weighted by the odds of the "
        "threshold, per patient. At each threshold, the highest line is the best strategy.",
        policy=_CURVE_POLICY,
    )
