"""Plots of risk groups: their risks, their cumulative incidence, and PSEP over follow-up."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.evaluation.risk_groups import (
    ConfidenceBand,
    RiskGroupCurves,
    RiskGroupResult,
)
from prognoval.core.disclosure import DisclosurePolicy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, CountsRow, Figure, Series
from prognoval.reporting.sections import series


def build_risk_group_plots(groups: RiskGroupResult, time_label: str) -> Iterator[Plot]:
    """Yield the plots of `groups`. `time_label` is the label of the follow-up axis."""
    if (curves := groups.curves) is None:
        if groups.observed_risks:
            yield _build_risk_plot(groups)
        return
    axis = Axis(time_label, (0, curves.end_time or 1))
    yield _build_incidence_plot(groups, curves, axis)
    if curves.psep:
        yield _build_psep_plot(groups, curves.psep, curves.end_time, axis)


def _build_risk_plot(groups: RiskGroupResult) -> Plot:
    indices = range(groups.group_count)
    plot_series = [series.build_error_bars(indices, groups.observed_risks, "Observed")]
    if groups.predicted_risks:
        x, y = series.to_coordinates(indices), series.to_coordinates(groups.predicted_risks)
        plot_series.append(Series(kind="points", label="Predicted", x=x, y=y, colour=1))
    return Plot(
        name="groups",
        title=f"Risk in each group {groups.target.scope_label}",
        section="groups",
        figure=Figure(
            x=Axis("Risk group", categories=groups.grouping.labels),
            y=Axis("Risk", percent=True),
            series=tuple(plot_series),
        ),
        caption="Risk should rise from left to right. Whiskers are confidence intervals.",
        **groups.target.scope,
        policy=DisclosurePolicy(content="all_risk_groups", topics=("measures",)),
    )


def _build_incidence_plot(groups: RiskGroupResult, curves: RiskGroupCurves, axis: Axis) -> Plot:
    target, lines, at_risk = groups.target, [], []
    labelled_curves = zip(groups.grouping.labels, curves.incidence, strict=True)
    for colour, (label, curve) in enumerate(labelled_curves):
        band = series.build_band(curve.times, curve.incidence, curve.lower, curve.upper, label)
        event_counts = tuple(curve.event_counts.tolist())
        lines.append(replace(band, kind="step", colour=colour, event_counts=event_counts))
        at_risk.append(CountsRow(label, curves.tick_times, curve.at_risk_counts, colour))
    method = (
        "Aalen-Johansen"
        if target.sample.time_grid.has_competing_events
        else "one minus Kaplan-Meier"
    )
    caption = f"The cumulative incidence ({method}) of each group, with pointwise confidence bands."
    if curves.predicted:
        times, risks = curves.predicted
        lines += (
            replace(series.build_line(times, group_risks, colour=colour), is_secondary=True)
            for colour, group_risks in enumerate(risks)
        )
        lines.append(series.build_reference_line([], [], "Mean predicted risk"))
        caption += " Dashed lines are the groups' mean predicted risks."
    return Plot(
        name="event_curves",
        title=f"Events in each risk group {target.scope_label}{target.horizon_label}",
        section="groups",
        figure=Figure(
            x=axis,
            y=Axis("Cumulative incidence", percent=True),
            series=tuple(lines),
            counts=tuple(at_risk),
            counts_label="Number at risk",
        ),
        caption=caption,
        **target.scope,
        policy=DisclosurePolicy(content="event_curves", topics=("measures",)),
    )


def _build_psep_plot(
    groups: RiskGroupResult, psep: ConfidenceBand, end_time: float, axis: Axis
) -> Plot:
    return Plot(
        name="psep_over_time",
        title=f"Separation over time for {groups.target.title}{groups.target.horizon_label}",
        section="groups",
        figure=Figure(
            x=axis,
            y=Axis("PSEP"),
            series=(
                series.build_reference_line([0, end_time], [0, 0]),
                series.build_band(psep.x, psep.y, psep.lower, psep.upper),
            ),
        ),
        caption="The worst group's risk less the best group's, with its confidence band. It "
        "depends on the length of follow-up, so compare studies at the same time.",
        **groups.target.scope,
        policy=DisclosurePolicy(content="risk_difference_curve", topics=("measures",)),
    )
