"""From total points to risks. Every risk here is the model's own, for a given index."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.models.kinds import (
    PointsModel,
)
from prognoval.publishing.horizons import LabeledHorizon
from prognoval.publishing.nomogram.geometry import (
    AxisSegment,
    NomogramError,
    RiskAxis,
    Ruler,
    Tick,
    ValueRange,
)
from prognoval.publishing.nomogram.panels import ScaledPanel
from prognoval.publishing.nomogram.risk_curves import RiskCurve
from prognoval.publishing.nomogram.text_layout import build_discrete_segments, format_tick_value
from prognoval.publishing.nomogram.ticks import (
    MonotoneScale,
    build_graduated_segment,
    list_multiples,
    list_round_steps,
    remove_float_noise,
)

_TOLERANCE = 0.0015
_TOLERANCE_BETWEEN_SEGMENTS = 0.003
_MAX_TABLE_ROWS = 200
_INDEX_STEP = 0.02


@dataclass(frozen=True)
class RiskAxisWithError:
    """A risk axis and its reading error."""

    axis: RiskAxis
    error: float
    """The maximum reading error of a risk, including the error of the totals."""


def select_table_rows(
    model: PointsModel, scaled_panel: ScaledPanel
) -> list[tuple[float, float, float]]:
    """Return the rows of the risk table that a total can fall in, or be interpolated from."""
    bands = model.bands
    first = sum(high < scaled_panel.min_total - 1e-9 for _, high, _ in bands)
    stop = sum(low <= scaled_panel.max_total + 1e-9 for low, _, _ in bands)
    if model.interpolate:
        first -= first > 0 and (first == len(bands) or bands[first][0] > scaled_panel.min_total)
        stop += stop == 0 or bands[stop - 1][1] < scaled_panel.max_total
    rows = [
        (
            max(low, min(scaled_panel.min_total, high)),
            min(high, max(scaled_panel.max_total, low)),
            risk,
        )
        for low, high, risk in bands[first:stop]
    ]
    if bands and not 0 < len(rows) <= _MAX_TABLE_ROWS:
        raise NomogramError(
            f"Its totals run from {format_tick_value(scaled_panel.min_total)} to "
            f"{format_tick_value(scaled_panel.max_total)}, for which "
            f"its table of risks has {len(rows):,} rows. Give it 1 to {_MAX_TABLE_ROWS}."
        )
    return rows


def build_table_axis(
    model: PointsModel, scaled_panel: ScaledPanel, totals: Ruler, horizon: LabeledHorizon
) -> RiskAxisWithError:
    """Return the risk axis of a points score, with a mark for each row of its table."""
    if model.recalibration:
        raise NomogramError("Its table of risks is recalibrated. Write the final risks in it.")
    rows = select_table_rows(model, scaled_panel)
    marks = [
        Tick(
            (low + high) / 2,
            (risk,),
            f"{format_tick_value(100 * risk)}%",
            half_width=(high - low) / 2,
        )
        for low, high, risk in rows
    ]
    segments = build_discrete_segments(marks, totals, "rows in its table of risks")
    lows, highs, risks = np.array(rows).T
    jumps = np.abs(np.diff(risks))
    # Without interpolation, a total that is misread at all may land in the next row.
    misread_fraction = (
        scaled_panel.error / (lows[1:] - highs[:-1])
        if model.interpolate
        else scaled_panel.error > 1e-6
    )
    error = float((jumps * misread_fraction).max(initial=0))
    return RiskAxisWithError(RiskAxis(horizon.time, f"Risk{horizon.label}", segments), error)


def build_curve_axis(
    curve: RiskCurve, scaled_panels: Mapping[int, ScaledPanel], totals: Ruler
) -> RiskAxisWithError:
    """Return the risk axis of a regression model, with a segment for each competing total.

    `scaled_panels` is keyed by position in the model's equations.
    """
    main_panel, horizon, title = scaled_panels[0], curve.horizon, curve.title
    sign = -1 if curve.model.is_index_protective else 1
    grid = np.linspace(
        0,
        main_panel.max_total,
        int(np.clip(main_panel.max_total * main_panel.index_per_point / _INDEX_STEP, 200, 4000)),
    )
    if len(scaled_panels) == 1:
        risks = curve.compute_risks({0: sign * main_panel.compute_index(grid)})
        segment = _build_risk_segment(grid, risks, totals, horizon)
        error = segment.error + main_panel.error * _compute_max_slope(risks, grid)
        return RiskAxisWithError(RiskAxis(horizon.time, title, (segment,)), error)

    competing_position = max(scaled_panels)
    competing_panel = scaled_panels[competing_position]
    step = next(
        step
        for step in list_round_steps(competing_panel.max_total)
        if competing_panel.max_total / step >= 30
    )
    competing_totals = np.array(
        [0, *list_multiples(step, 0, competing_panel.max_total + step)], np.float64
    )
    main_index, competing_index = (
        a.ravel()
        for a in np.meshgrid(
            main_panel.compute_index(grid), competing_panel.compute_index(competing_totals)
        )
    )
    indices = {0: main_index, competing_position: competing_index}
    surface = curve.compute_risks(indices).reshape(len(competing_totals), -1)
    row_indices, between_error = _select_surface_rows(surface)
    segments = tuple(
        replace(
            _build_risk_segment(grid, surface[row], totals, horizon),
            caption=f"total B = {format_tick_value(competing_totals[row])}",
        )
        for row in row_indices
    )
    error = max(segment.error for segment in segments) + between_error
    error += main_panel.error * _compute_max_slope(
        surface, grid
    ) + competing_panel.error * _compute_max_slope(surface.T, competing_totals)
    return RiskAxisWithError(
        RiskAxis(horizon.time, title, segments, tuple(competing_totals[row_indices].tolist())),
        error,
    )


def build_value_axis(scaled_panel: ScaledPanel, totals: Ruler, title: str) -> RiskAxisWithError:
    """Return the axis of a linear model's prediction, which is its index."""
    origin, slope = scaled_panel.index_origin, scaled_panel.index_per_point
    width = slope * scaled_panel.max_total
    resolution = 10.0 ** math.floor(math.log10(width / 100))
    low = remove_float_noise(math.floor(origin / resolution) * resolution)
    high = remove_float_noise(math.ceil((origin + width) / resolution) * resolution)
    scale = MonotoneScale(lambda values: (values - origin) / slope, totals, _TOLERANCE)
    first, last = (
        Tick((value - origin) / slope, (value,), scale.format_label(value)) for value in (low, high)
    )
    segment = build_graduated_segment(scale, first, last, (low, high))
    return RiskAxisWithError(RiskAxis(None, title, (segment,)), 0.0)


def _compute_max_slope(risks: FloatArray, totals: FloatArray) -> float:
    return float(np.abs(np.diff(risks) / np.diff(totals)).max())


def _select_surface_rows(surface: FloatArray) -> tuple[list[int], float]:
    """Return a few rows from which the others can be interpolated, and the interpolation error."""

    def compute_error(first: int, last: int) -> float:
        line = np.linspace(surface[first], surface[last], last - first + 1)
        return float(np.abs(line - surface[first : last + 1]).max())

    row_indices, final = [0], len(surface) - 1
    while (first := row_indices[-1]) < final:
        candidates = range(final, first, -1)
        row_indices.append(
            next(
                row
                for row in candidates
                if compute_error(first, row) <= _TOLERANCE_BETWEEN_SEGMENTS
            )
        )
    # Between two neighbouring rows, a curve is an eighth of its second difference from the line.
    curvature_error = float(np.abs(np.diff(surface, 2, axis=0)).max()) / 8
    return row_indices, max(
        compute_error(*rows) for rows in pairwise(row_indices)
    ) + curvature_error


def _build_risk_segment(
    grid: FloatArray, risks: FloatArray, totals: Ruler, horizon: LabeledHorizon
) -> AxisSegment:
    if (np.maximum.accumulate(risks) - risks).max() > 1e-6:
        raise NomogramError("Its recalibrated risk does not always rise with the total of points.")
    if not risks[-1] > 1e-9:
        raise NomogramError(
            f"Every patient's risk{horizon.label} is all but 0. Check the horizon and the baseline."
        )
    resolution = min(0.001, 10.0 ** math.floor(math.log10(risks[-1])) / 100)
    low = remove_float_noise(max(1, math.ceil(risks[0] / resolution)) * resolution)
    high = remove_float_noise(min(math.floor(risks[-1] / resolution) * resolution, 0.999))
    if low >= high:
        risk = remove_float_noise(round(float(risks.mean()) / resolution) * resolution)
        label = f"{format_tick_value(100 * risk)}%" if risk < 1 else ">99.9%"
        middle = float(grid[-1]) / 2
        return AxisSegment(
            (Tick(middle, (risk,), label, half_width=middle),), False, error=2 * resolution
        )
    monotone_risks = np.maximum.accumulate(risks)
    scale = MonotoneScale(
        lambda risk_values: np.interp(risk_values, monotone_risks, grid),
        totals,
        _TOLERANCE,
        is_risk=True,
    )
    start, finish = scale.to_position(np.array([low, high])).tolist()
    first, last = (
        Tick(start, (low,), scale.format_label(low)),
        Tick(finish, (high,), scale.format_label(high)),
    )
    if risks[0] < resolution:
        first = Tick(start, (low, ValueRange(0, low)), f"\N{LESS-THAN OR EQUAL TO}{first.label}")
    if risks[-1] > 0.999:
        last = Tick(
            finish, (high, ValueRange(high, 1)), f"\N{GREATER-THAN OR EQUAL TO}{last.label}"
        )
    segment = build_graduated_segment(scale, first, last, (low, high))
    return replace(segment, error=max(segment.error, resolution))
