"""Chooses round steps and edges for axes, bins and grids."""

import math

import numpy as np

from prognoval.core.arrays import FloatArray


def choose_round_step(span: float, max_step_count: int) -> float:
    """Return the least of 1, 2 or 5 times a power of ten that covers `span` in `max_step_count`
    steps.
    """
    min_step = max(span, 1e-300) / max_step_count
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(
        power * multiplier
        for multiplier in (1, 2, 5, 10)
        if power * multiplier >= min_step * (1 - 1e-9)
    )


def choose_round_edges(low: float, high: float, max_step_count: int) -> FloatArray:
    """Return evenly spaced round numbers, from at most `low` to at least `high`."""
    step = choose_round_step((high - low) or abs(high) or 1, max_step_count)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return np.array(
        [float(f"{step * index:.15g}") for index in range(first, max(last, first + 1) + 1)]
    )
