"""The plots of the timing of alerts and scores before onset."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.analysis.alerts.curves import TimingCurves
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Plot
from prognoval.core.figure import Axis, Figure
from prognoval.core.formatting import format_exact
from prognoval.reporting.disclosure.alerts import LEAD_TIME_PLOT
from prognoval.reporting.sections.series import build_band, build_line


def build_timing_plots(curves: TimingCurves, event_count: int) -> Iterator[Plot]:
    """Yield the share of events with an alert, and the scores, by hours before onset."""
    hours = curves.hours
    x_axis = Axis("Hours before onset", (0.0, float(hours[-1])))
    lines = tuple(
        replace(
            build_line(hours, counts / event_count, f"Threshold {format_exact(threshold)}", colour),
            event_counts=tuple(map(float, counts)),
        )
        for colour, (threshold, counts) in enumerate(curves.alerted_counts.items())
    )
    if lines:
        y_axis = Axis("Events with an alert by then", (0.0, 1.0), percent=True)
        yield Plot(
            name=LEAD_TIME_PLOT,
            title=f"Events caught by hours before onset: {curves.model}",
            section="timing",
            model=curves.model,
            figure=Figure(x=x_axis, y=y_axis, series=lines),
            caption="The share of all events whose first alert fired at least this long before "
            "onset. No snooze changes it.",
            policy=build_policy("thresholds"),
        )
    if (has_scores := curves.run_up_counts > 0).any():
        lower, median, upper = curves.run_up_quartiles[:, has_scores]
        band = build_band(((hours[1:] + hours[:-1]) / 2)[has_scores], median, lower, upper)
        band = replace(band, event_counts=tuple(map(float, curves.run_up_counts[has_scores])))
        yield Plot(
            name="run_up",
            title=f"Scores before onset: {curves.model}",
            section="timing",
            model=curves.model,
            figure=Figure(x=x_axis, y=Axis(curves.model), series=(band,)),
            caption="The median score of the encounters with an event, with its interquartile "
            "range. A score that changes only in the last hours gives little warning.",
            policy=build_policy("measures"),
        )
