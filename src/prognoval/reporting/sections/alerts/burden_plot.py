"""The plot of events caught against alert burden. It is built after suppression."""

import math
from collections.abc import Iterator

from prognoval.core.disclosure import DERIVED
from prognoval.core.elements import Plot
from prognoval.core.estimate import Estimate
from prognoval.core.figure import Axis, Figure, Series, round_coordinates
from prognoval.reporting.sections.alerts.grid import EstimateGrid, format_hours, format_snooze

type _Point = tuple[float, Estimate]


def build_burden_plots(grid: EstimateGrid) -> Iterator[Plot]:
    """Yield a plot for each window, with a line for each score and snooze."""
    lines: dict[float | None, dict[tuple[str | None, float | None], list[_Point]]] = {}
    for rule in grid.list_rules("event_sensitivity"):
        burden = grid.get_row("alerts_per_100_days", rule)
        caught = grid.get_row("event_sensitivity", rule)
        if not (rule.is_overall and burden and caught):
            continue
        if burden.estimate is not None and caught.estimate is not None:
            points = lines.setdefault(rule.horizon, {}).setdefault((rule.model, rule.snooze), [])
            points.append((burden.estimate, caught))
    for window, points_by_line in lines.items():
        has_models = len({model for model, _ in points_by_line}) > 1
        series = (
            element
            for colour, ((model, snooze), points) in enumerate(points_by_line.items())
            for element in _build_series(
                points, f"{model}, " * has_models + format_snooze(snooze), colour
            )
        )
        yield Plot(
            name="alert_burden",
            title=f"Events caught against alert burden, window {format_hours(window)}",
            section="alerts",
            horizon=window,
            figure=Figure(
                x=Axis("Alerts per 100 patient-days"),
                y=Axis("Event sensitivity", (0.0, 1.0), percent=True),
                series=tuple(series),
            ),
            caption="Each point is a threshold, with its confidence interval. A rule that lies "
            "higher and further left catches more events with fewer alerts.",
            policy=DERIVED,
        )


def _build_series(points: list[_Point], label: str, colour: int) -> Iterator[Series]:
    points = sorted(points, key=lambda point: point[0])
    x = round_coordinates(burden for burden, _ in points)
    y, lower, upper = (
        round_coordinates(
            math.nan if (value := getattr(row, name)) is None else value for _, row in points
        )
        for name in ("estimate", "lower", "upper")
    )
    yield Series(kind="line", label=label, x=x, y=y, colour=colour)
    yield Series(kind="points", x=x, y=y, lower=lower, upper=upper, colour=colour)
