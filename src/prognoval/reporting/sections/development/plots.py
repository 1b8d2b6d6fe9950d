"""The corrected calibration and decision curves, beside the apparent ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from prognoval.analysis.development.results import HorizonPerformance
from prognoval.core.disclosure import DisclosurePolicy, build_policy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, Figure
from prognoval.reporting.sections import series
from prognoval.reporting.sections.comparison_plots import attach_cuts
from prognoval.reporting.sections.model_plots import (
    CALIBRATION_STATISTICS,
    build_calibration_figure,
)


def build_calibration_plot(performance: HorizonPerformance) -> Iterator[Plot]:
    """Yield the corrected and apparent calibration curves, if there is a corrected curve."""
    target, risks = performance.target, performance.evaluator.calibration_risks
    band = performance.resampled.calibration
    if np.count_nonzero(~np.isnan(band[0])) < 2:
        return
    apparent = performance.apparent_calibration
    axis = performance.choose_calibration_axis(np.nanmax(band[0]))
    histogram = series.build_bars(*performance.compute_risk_histogram(axis))
    lines = [series.build_band(risks, band[0], band[1], band[2], "Corrected")]
    if not np.isnan(apparent).all():
        lines.append(series.build_line(risks, apparent, "Apparent", colour=1))
    yield Plot(
        name="calibration",
        title=f"Calibration{target.horizon_label}, corrected for optimism",
        section="calibration",
        statistics=CALIBRATION_STATISTICS,
        figure=replace(
            build_calibration_figure(target, axis, lines),
            margin=(histogram,),
            margin_label="Patients",
        ),
        caption="The corrected curve, with its confidence band, is what to expect in new patients. "
        "If it is flatter than the diagonal, the model's risks are too extreme."
        + " The axes are logarithmic."
        * axis.is_log,
        **target.scope,
        policy=DisclosurePolicy(content="calibration", topics=("measures",)),
    )


def build_calibration_line_plot(performance: HorizonPerformance) -> Iterator[Plot]:
    """Yield the corrected calibration line, if the outcome is continuous and there is one."""
    if (line := performance.compute_calibration_line()) is None:
        return
    predictions, *band = line
    limits = float(predictions[0]), float(predictions[-1])
    yield Plot(
        name="calibration",
        title="Calibration, corrected for optimism",
        section="calibration",
        figure=Figure(
            x=Axis("Predicted value", limits),
            y=Axis("Observed mean", limits),
            series=(
                series.build_reference_line(limits, limits, "Ideal"),
                series.build_band(predictions, band[0], band[1], band[2], "Corrected"),
            ),
            square=True,
        ),
        caption="The line of the corrected intercept and slope, with its confidence band. If it is "
        "flatter than the diagonal, the model's predictions are too extreme.",
        **performance.target.scope,
        policy=build_policy("measures"),
    )


def build_decision_plot(performance: HorizonPerformance) -> Iterator[Plot]:
    """Yield the corrected and apparent decision curves, if there is a corrected curve."""
    target, thresholds = performance.target, performance.evaluator.decision_thresholds
    if np.isnan(performance.resampled.net_benefit).all():
        return
    treat_all = performance.treat_all_net_benefit
    corrected = series.build_line(thresholds, performance.resampled.net_benefit, "Corrected")
    apparent = series.build_line(thresholds, performance.apparent_net_benefit, "Apparent", colour=1)
    height = target.sample.event_table.risk
    yield Plot(
        name="decision",
        title=f"Decision curve{target.horizon_label}, corrected for optimism",
        section="decisions",
        figure=Figure(
            x=Axis("Threshold probability", (0, float(thresholds[-1])), percent=True),
            y=Axis("Net benefit", (-0.2 * height, 1.08 * height)),
            series=(
                series.build_reference_line(thresholds, treat_all, "Treat all", dashes=1),
                series.build_reference_line(thresholds[[0, -1]], [0, 0], "Treat none"),
                attach_cuts(corrected, target, thresholds),
                attach_cuts(apparent, target, thresholds),
            ),
        ),
        caption="The model is worth using where its corrected line is above both grey ones.",
        **target.scope,
        policy=DisclosurePolicy(content="cut_curve", topics=("measures",)),
    )
