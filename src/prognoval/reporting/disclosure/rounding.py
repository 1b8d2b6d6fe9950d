"""Rounds curves and histograms whose points are on no grid, so that they give no exact count."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from prognoval.core.figure import Coordinates, Series, round_coordinates
from prognoval.metrics.binning import select_spaced_indices


def compute_proportion_step(patient_count: float, min_cell: int) -> float:
    """Return a proportion of at least `min_cell` patients that divides 1."""
    return 1 / max(patient_count // min_cell, 1)


def round_curve(series: Series, y_step: float, x_step: float | None = None) -> Series:
    """Round the coordinates of `series` to `y_step` and `x_step`.

    Interior points of a flat segment are dropped, since their positions imply counts.
    """
    x = _round_values(series.x, x_step) if x_step else series.x
    y, lower, upper = (
        values and _round_values(values, y_step)
        for values in (series.y, series.lower, series.upper)
    )
    points = list(zip(x, y or (), lower or x, upper or x, strict=True))
    heights = [(point[1], *point[2:] * bool(lower)) for point in points]
    interior = {
        index
        for index in range(1, len(points) - 1)
        if heights[index - 1] == heights[index] == heights[index + 1]
    }
    remaining_points = dict.fromkeys(
        point for index, point in enumerate(points) if index not in interior
    )
    x, y, low, high = (tuple(point[axis] for point in remaining_points) for axis in range(4))
    return replace(series, x=x, y=y, lower=lower and low, upper=upper and high)


def _round_values(values: Coordinates, step: float) -> Coordinates:
    return round_coordinates(np.nan if v is None else round(v / step) * step + 0.0 for v in values)


def round_bars(series: Series, patient_count: float, min_cell: int) -> Series | None:
    """Merge adjacent bars until each run holds `min_cell` patients, and round each run's total."""
    heights = np.array([height or 0 for height in series.y], np.float64)
    if patient_count < min_cell or not heights.any():
        return None
    patient_height = heights.sum() / patient_count
    counts = np.round(heights / patient_height, 2)
    runs = pairwise(select_spaced_indices(np.append(0, np.cumsum(counts)), min_cell))
    totals = [(round(counts[a:b].sum() / min_cell) * min_cell, b - a) for a, b in runs]
    rounded = (patient_height * total / width for total, width in totals for _ in range(width))
    return replace(series, y=round_coordinates(rounded))


def select_points(series: Series, is_kept: Sequence[bool]) -> Series | None:
    """Return the points of `series` for which `is_kept` is true, or None if there are none."""
    if not any(is_kept):
        return None
    x, y, lower, upper = (
        values
        and tuple(value for value, is_selected in zip(values, is_kept, strict=True) if is_selected)
        for values in (series.x, series.y, series.lower, series.upper)
    )
    return replace(series, x=x or (), y=y or (), lower=lower, upper=upper)
