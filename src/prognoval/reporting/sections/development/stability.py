"""Reports the stability of term selection and of individual predictions."""

from collections.abc import Iterator, Sequence

import numpy as np

from prognoval.analysis.development.results import HorizonPerformance, InternalValidationResult
from prognoval.analysis.development.stability import PredictionInstability
from prognoval.core.arrays import FloatArray
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import IntervalCell, Plot, Table, TableColumn
from prognoval.core.figure import Axis, Figure
from prognoval.core.finding import Finding
from prognoval.core.formatting import (
    format_number,
    format_percent,
    format_truncated_list,
    quote_text,
)
from prognoval.core.round_numbers import choose_round_edges
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.model_plots import build_calibration_figure

_MAX_TABLE_ROWS = 200
_MIN_STABLE_FREQUENCY = 0.6
_LARGE_RELATIVE_CHANGE = 0.25
"""A large mean change in a patient's risk, as a proportion of the mean risk."""


def build_selection_section(
    validation: InternalValidationResult, noun: str = "Term"
) -> Iterator[ReportElement]:
    """Yield the table of selection frequencies, and a finding if a selected term is unstable."""
    if not (frequencies := validation.selection_frequencies):
        return
    model_name, policy = validation.procedure.name, build_policy("measures")
    note = f"Of {validation.bootstrap_refits.success_count:,} bootstrap samples."
    if (omitted_count := len(frequencies) - _MAX_TABLE_ROWS) > 0:
        note += f" {omitted_count:,} more are not listed."
    yield Table(
        name="selection",
        title=f"How often each {noun.lower()} was chosen",
        section="stability",
        model=model_name,
        columns=(
            TableColumn("term", noun, "text"),
            TableColumn("in_final_model", "In the final model", "text"),
            TableColumn("chosen", "Resamples that chose it", "percent"),
        ),
        rows=tuple(
            {
                "term": frequency.term,
                "in_final_model": "yes" if frequency.is_in_final_model else "no",
                "chosen": frequency.proportion,
            }
            for frequency in frequencies[:_MAX_TABLE_ROWS]
        ),
        note=note,
        policy=policy,
    )
    unstable_labels = [
        f"{quote_text(frequency.term)} ({format_percent(frequency.proportion)})"
        for frequency in frequencies
        if frequency.is_in_final_model and frequency.proportion < _MIN_STABLE_FREQUENCY
    ]
    if unstable_labels:
        message = (
            "Another cohort might well give another model: under "
            f"{format_percent(_MIN_STABLE_FREQUENCY)} of resamples chose "
            f"{format_truncated_list(unstable_labels, 5)}."
        )
        yield Finding("unstable_selection", message, "caution", model_name, policy=policy)


def build_stability_section(
    performance: HorizonPerformance, instability: PredictionInstability
) -> Iterator[ReportElement]:
    """Yield the table, plot and finding on the instability of predictions at one horizon."""
    target, policy = performance.target, build_policy("measures")
    prediction_name = "prediction" if performance.is_joint else "score"
    scale_name = "risk" if performance.is_risk else f"centile of the {prediction_name}"
    values_by_label = {
        f"Mean change in a patient's {scale_name}": instability.mean_change,
        "1 change in 20 is larger than": instability.change_95th_centile,
    } | {
        f"Patients who change side at {format_percent(threshold, 6)}": proportion
        for threshold, proportion in instability.crossing_proportions.items()
    }
    yield Table(
        name="stability",
        title=f"How far predictions move{target.horizon_label}",
        section="stability",
        columns=(
            TableColumn("measure", "Measure", "text"),
            TableColumn("value", "Value", "percent"),
        ),
        rows=tuple(
            {"measure": label, "value": IntervalCell(value)}
            for label, value in values_by_label.items()
        ),
        note=f"Each of {instability.model_count:,} bootstrap samples' models is compared with the "
        f"final one, in {instability.patient_count:,} patients. Changes are in percentage points.",
        **target.scope,
        policy=policy,
    )
    if np.ptp(instability.band_means) >= 1e-9 and performance.outcome_class is None:
        yield _build_stability_plot(performance, instability, scale_name)
        if instability.band_crossing_proportions:
            yield _build_classification_plot(performance, instability)
    mean_risk, mean_change = instability.mean_prediction, instability.mean_change
    if performance.is_risk and mean_change > _LARGE_RELATIVE_CHANGE * min(mean_risk, 1 - mean_risk):
        message = (
            f"One patient's risk{target.horizon_label} is unsteady: it moves by "
            f"{format_number(100 * mean_change, 2)} percentage points on average when the model "
            "is built from a resample."
        )
        yield Finding("unstable_risks", message, "caution", **target.scope, policy=policy)


def build_calibration_instability_plot(
    performance: HorizonPerformance, curves: Sequence[FloatArray]
) -> Iterator[Plot]:
    """Yield the calibration `curves` of bootstrap models in the cohort, if there are several."""
    target, risks = performance.target, performance.evaluator.calibration_risks
    if len(curves) < 2 or np.isnan(apparent := performance.apparent_calibration).any():
        return
    axis = performance.choose_calibration_axis(float(np.max(curves)))
    # One series, with a break after each curve.
    x, y = np.tile([*risks, np.nan], len(curves)), [v for c in curves for v in (*c, np.nan)]
    yield Plot(
        name="calibration_instability",
        title=f"Calibration instability{target.horizon_label}",
        section="stability",
        figure=build_calibration_figure(
            target,
            axis,
            (
                series.build_reference_line(x, y, "Bootstrap models", dashes=1),
                series.build_line(risks, apparent, "Final model"),
            ),
        ),
        caption=f"The calibration curves, in the whole cohort, of the models of {len(curves)} "
        "bootstrap samples. The more they spread, the less certain is the calibration of the "
        "final model in new patients.",
        **target.scope,
        policy=build_policy("measures", "refits"),
    )


def _build_classification_plot(
    performance: HorizonPerformance, instability: PredictionInstability
) -> Plot:
    means, by_threshold = instability.band_means, instability.band_crossing_proportions
    axis_limit = min(float(choose_round_edges(0, means.max(), 10)[-1]), 1.0)
    return Plot(
        name="classification_instability",
        title=f"Classification instability{performance.target.horizon_label}",
        section="stability",
        figure=Figure(
            x=Axis("Predicted risk from the final model", (0, axis_limit), percent=True),
            y=Axis("Bootstrap models that reclassify the patient", (0, 1), percent=True),
            series=tuple(
                series.build_line(means, proportions, f"At {format_percent(threshold, 6)}", colour)
                for colour, (threshold, proportions) in enumerate(by_threshold.items())
            ),
        ),
        caption="The proportion of bootstrap models that put a patient on the other side of the "
        "threshold, averaged in bands of patients. A stable model has one narrow peak.",
        **performance.target.scope,
        policy=build_policy("measures"),
    )


def _build_stability_plot(
    performance: HorizonPerformance, instability: PredictionInstability, scale_name: str
) -> Plot:
    median, lower, upper = instability.band_quantiles
    axis_limit = min(float(choose_round_edges(0, upper.max(), 10)[-1]), 1.0)
    return Plot(
        name="stability",
        title=f"One patient's {scale_name}{performance.target.horizon_label}, across resamples",
        section="stability",
        figure=Figure(
            x=Axis("From the final model", (0, axis_limit), percent=True),
            y=Axis("From a resample's model", (0, axis_limit), percent=True),
            series=(
                series.build_reference_line([0, axis_limit], [0, axis_limit], "No change"),
                series.build_band(
                    instability.band_means, median, lower, upper, "Median, and the middle 95%"
                ),
            ),
            square=True,
        ),
        caption="The wider the band, the more a prediction depends on who happened to be studied.",
        **performance.target.scope,
        policy=build_policy("measures"),
    )
