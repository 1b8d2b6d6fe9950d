"""Tables and plots of the benefit on the absolute scale."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from prognoval.analysis.evaluation.estimate_rows import (
    build_blank_row,
    build_difference_row,
    build_estimate_row,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.marker.marker import Marker
from prognoval.commands.marker.treatment.absolute_benefit import AbsoluteBenefit, GroupBenefit
from prognoval.commands.marker.treatment.trial import MarkerTrial
from prognoval.core.disclosure import DisclosurePolicy
from prognoval.core.elements import Cell, Plot, Table, TableColumn
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure, Series
from prognoval.metrics.evaluator import MetricKey
from prognoval.reporting.sections import series
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.sections.marker import LabeledEstimate, build_estimate_table
from prognoval.stats.intervals import Interval

_CURVE_POLICY = DisclosurePolicy(content="indivisible", topics=("measures",))
_GROUP_POLICY = DisclosurePolicy(content="benefit_groups", topics=("measures",))


def build_absolute_benefit_section(
    benefit: AbsoluteBenefit, trial: MarkerTrial, target: EvaluationTarget, group_count: int
) -> Iterator[ReportElement]:
    """Yield the elements at the horizon of `target`. `group_count` groups were requested."""
    template = build_blank_row(target, MetricKey(""))
    entries = list(_build_entries(benefit, trial, template))
    note = (
        "Benefit is the risk in controls less that in the treated. The interaction is the "
        "second benefit less the first. It need not be 0 even for a purely prognostic marker."
    )
    yield from (entry.row for entry in entries)
    title = f"Treatment effect on the absolute scale{target.horizon_label}"
    yield build_estimate_table("absolute", title, "benefit", entries, note)
    if benefit.curve:
        yield from _build_curve_plots(benefit, trial.marker, template.horizon, target.horizon_label)
    title = f"Observed and predicted benefit{target.horizon_label}"
    yield _build_group_table(benefit.groups, trial.marker, group_count, title, template.horizon)
    yield _build_group_plot(benefit.groups, trial.marker, title, template.horizon)


def _build_entries(
    benefit: AbsoluteBenefit, trial: MarkerTrial, template: Estimate
) -> Iterator[LabeledEstimate]:
    marker = trial.marker
    low, high = marker.format_values(marker.contrast_values)
    for name, label, interval in (
        ("risk_control", "Risk in controls", benefit.overall.control),
        ("risk_treated", "Risk in the treated", benefit.overall.treated),
        ("benefit", "Benefit overall", benefit.overall.benefit),
        ("benefit_low", f"Benefit where {marker.name} is {low}", benefit.at_contrast_values[0]),
        ("benefit_high", f"Benefit where {marker.name} is {high}", benefit.at_contrast_values[1]),
    ):
        row = build_estimate_row(replace(template, measure=name), interval)
        yield LabeledEstimate(label, row, "percent")
    template = replace(template, measure="absolute_interaction")
    row = build_difference_row(template, None, benefit.interaction, trial.spec.validation.settings)
    yield LabeledEstimate("Interaction", row, "percent")


def _build_curve_plots(
    benefit: AbsoluteBenefit, marker: Marker, horizon: float | None, horizon_label: str
) -> Iterator[Plot]:
    levels = () if marker.levels is None else tuple(marker.format_values(marker.levels))

    def build_curve(points: Sequence[Interval | str], label: str, colour: int) -> Series:
        if levels:
            return series.build_error_bars(range(len(levels)), points, label, colour)
        error_bars = series.build_error_bars(np.asarray(benefit.grid), points, label, colour)
        return replace(error_bars, kind="line")

    x_axis = Axis(marker.name, categories=levels)
    arm_curves = (
        build_curve([point.control for point in benefit.curve], "Controls", 1),
        build_curve([point.treated for point in benefit.curve], "Treated", 0),
    )
    range_text = "" if levels else ", over the middle 95% of the marker"
    yield Plot(
        name="risk_by_arm",
        title=f"Risk in each arm{horizon_label}",
        section="benefit",
        horizon=horizon,
        figure=Figure(x=x_axis, y=Axis(f"Risk{horizon_label}", percent=True), series=arm_curves),
        caption=f"The model's risks with their confidence limits{range_text}.",
        policy=_CURVE_POLICY,
    )
    curve = build_curve([point.benefit for point in benefit.curve], "Benefit", 0)
    zero_line = series.build_reference_line(
        [curve.x[0] or 0, curve.x[-1] or 0], [0, 0], "No benefit"
    )
    y_axis = Axis("Risk in controls less risk if treated", percent=True)
    yield Plot(
        name="benefit",
        title=f"Benefit of treatment{horizon_label}",
        section="benefit",
        horizon=horizon,
        figure=Figure(x=x_axis, y=y_axis, series=(zero_line, curve)),
        caption="Treatment helps where the benefit is above 0. Limits are for each point by "
        "itself.",
        policy=_CURVE_POLICY,
    )


def _build_group_table(
    groups: Sequence[GroupBenefit],
    marker: Marker,
    requested_count: int,
    title: str,
    horizon: float | None,
) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "group": group.label,
            "patients": group.patient_count,
            "control": to_interval_cell(group.observed.control),
            "treated": to_interval_cell(group.observed.treated),
            "observed": to_interval_cell(group.observed.benefit),
            "predicted": to_interval_cell(group.predicted),
        }
        for group in groups
    ]
    note = "Predicted benefit is from a model of these same patients, so this checks its shape."
    if marker.levels is None and len(groups) < requested_count:
        note += f" Ties allow only {len(groups)} of the {requested_count} groups."
    return Table(
        name="benefit_groups",
        title=title,
        section="benefit",
        horizon=horizon,
        columns=(
            TableColumn("group", marker.name, "text"),
            TableColumn("patients", "Patients", "count"),
            TableColumn("control", "Risk in controls", "percent", detail=True),
            TableColumn("treated", "Risk in the treated", "percent", detail=True),
            TableColumn("observed", "Observed benefit", "percent"),
            TableColumn("predicted", "Predicted benefit", "percent"),
        ),
        rows=tuple(rows),
        note=note,
        headline=True,
        policy=_GROUP_POLICY,
    )


def _build_group_plot(
    groups: Sequence[GroupBenefit], marker: Marker, title: str, horizon: float | None
) -> Plot:
    indices = range(len(groups))
    observed = [group.observed.benefit for group in groups]
    predicted = [group.predicted for group in groups]
    return Plot(
        name="benefit_groups",
        title=title,
        section="benefit",
        horizon=horizon,
        figure=Figure(
            x=Axis(marker.name, categories=tuple(group.label for group in groups)),
            y=Axis("Benefit", percent=True),
            series=(
                series.build_reference_line([-0.4, len(groups) - 0.6], [0, 0]),
                series.build_error_bars(indices, observed, "Observed"),
                series.build_error_bars(indices, predicted, "Predicted", colour=1),
            ),
        ),
        caption="Each predicted benefit should lie within the limits of the observed one.",
        policy=_GROUP_POLICY,
    )
