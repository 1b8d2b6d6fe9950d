"""The plots, table of groups and finding on local calibration of a continuous outcome."""

import math
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from prognoval.analysis.outcome_types.continuous_curves import ContinuousFigures
from prognoval.core.disclosure import DisclosurePolicy, build_policy
from prognoval.core.elements import Plot, Table, TableColumn
from prognoval.core.figure import Axis, Figure, Series
from prognoval.core.finding import Finding, Severity
from prognoval.reporting.sections import series
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.reporting.verdicts.conventions import (
    MAX_BIAS_PER_RMSE,
    RATIO_BOUNDS,
    TAIL_FINDING_CODE,
)

_MIN_Z_SCORE = 4.0
"""It allows for the number of groups, and for the skewed distribution of a group's mean."""


def build_local_bias_findings(model: str, figures: ContinuousFigures) -> Iterator[Finding]:
    """Yield at most one finding, on the group of the calibration plot with the clearest bias.

    A curved relation can have an intercept of 0 and a slope of 1. A group's limit is the sum of
    the errors that the conventions on those two allow at its mean prediction.
    """
    candidates = []
    for index, point in enumerate(figures.points):
        if isinstance(point.observed, str):
            continue
        bias = point.observed.estimate - point.predicted
        distance = abs(point.predicted - figures.predicted_mean)
        excess = abs(bias) - MAX_BIAS_PER_RMSE * figures.rmse - (1 - RATIO_BOUNDS[0]) * distance
        se = max(point.observed.se, figures.rmse / math.sqrt(point.patient_count))
        if excess > 0 and abs(bias) > _MIN_Z_SCORE * se > 0:
            candidates.append((excess / se, index, bias))
    if len(figures.points) < 2 or not candidates:
        return
    z_score, index, bias = max(candidates)
    level: Severity = "problem" if z_score > _MIN_Z_SCORE else "caution"
    message = (
        f'The predictions of "{model}" are too {"low" if bias > 0 else "high"} in group '
        f"{index + 1} of {len(figures.points)} of the calibration plot, counting from the lowest "
        "predictions, by more than the limits on the calibration intercept and slope allow."
    )
    policy = build_policy("measures", counts=[point.patient_count for point in figures.points])
    yield Finding(TAIL_FINDING_CODE, message, level, model=model, policy=policy)


def build_continuous_elements(model: str, figures: ContinuousFigures) -> Iterator[Plot | Table]:
    """Yield the plots and the table of groups of `model`."""
    predicted = [point.predicted for point in figures.points]
    point_sizes = [point.patient_count for point in figures.points]
    limits = figures.histogram_edges[[0, -1]].tolist()
    lines = [series.build_reference_line(limits, limits, "Ideal")]
    if curve := figures.curve:
        lines.append(series.build_band(curve.x, curve.y, curve.lower, curve.upper, "Smooth curve"))
    observed = [point.observed for point in figures.points]
    yield Plot(
        name="calibration",
        title=f"Calibration of {model}",
        section="calibration",
        model=model,
        figure=Figure(
            x=Axis("Predicted value"),
            y=Axis("Observed mean"),
            series=(*lines, series.build_error_bars(predicted, observed, "Equal-sized groups", 1)),
            margin=(series.build_bars(figures.histogram_edges, figures.histogram_counts),),
            margin_label="Patients",
        ),
        caption="Below the diagonal the predictions are too high, and above it too low. The band "
        "and whiskers are confidence intervals. The strip shows where the patients are.",
        policy=DisclosurePolicy(
            content="group_means", topics=("measures",), counts=tuple(point_sizes)
        ),
    )
    if not np.isnan(figures.residual_quantiles).all():
        lower, median, upper = map(series.to_coordinates, figures.residual_quantiles.T)
        x = series.to_coordinates(predicted)
        yield Plot(
            name="residuals",
            title=f"Residuals of {model}",
            section="accuracy",
            model=model,
            figure=Figure(
                x=Axis("Predicted value"),
                y=Axis("Observed minus predicted"),
                series=(
                    series.build_reference_line(limits, [0, 0]),
                    Series(kind="points", x=x, y=median, lower=lower, upper=upper),
                ),
            ),
            caption="In each group of similar predictions, the point is the median error, and the "
            "whiskers hold the errors of 80% of the patients.",
            policy=build_policy("measures", counts=point_sizes),
        )
    group_sizes = [group.patient_count for group in figures.groups.values()]
    # Two nearly equal sets of patients would give away the outcomes of the few between them.
    edge_distances = {a - b for a in accumulate(group_sizes) for b in accumulate(point_sizes)}
    yield Table(
        name="group_means",
        title=f"Groups of {model}",
        section="groups",
        model=model,
        columns=(
            TableColumn("group", "Group", "text"),
            TableColumn("patients", "Patients", "count"),
            TableColumn("predicted", "Predicted mean"),
            TableColumn("observed", "Observed mean"),
        ),
        rows=tuple(
            {
                "group": label,
                "patients": group.patient_count,
                "predicted": group.predicted,
                "observed": to_interval_cell(group.observed),
            }
            for label, group in figures.groups.items()
        ),
        policy=build_policy("measures", counts=(*group_sizes, *sorted(edge_distances))),
    )
