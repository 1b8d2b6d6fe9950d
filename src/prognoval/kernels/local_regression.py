"""Local linear regression with tricube weights, as in Cleveland's lowess."""

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.kernels.compile import kernel


@kernel
def fit_local_line(
    x: FloatArray,
    y: FloatArray,
    counts: FloatArray,
    weights: FloatArray,
    centre: float,
    neighbour_count: float,
    min_sd: float,
    derivatives: FloatArray,
    outcome_derivatives: FloatArray,
) -> float:
    """Return the local line's value at `centre`, or NaN if its window has no weight.

    `x` ascends. The window reaches the `neighbour_count` nearest of `counts`, and the line is flat
    if the SD of `x` in it is at most `min_sd`. Unless `derivatives` is empty, it must hold zeros,
    and receives the value's derivative in each of `weights`. `outcome_derivatives` must then hold
    zeros too, and receives its derivative in each of `y`.
    """
    start, end = 0, x.size
    while start < end:
        middle = (start + end) // 2
        if x[middle] < centre:
            start = middle + 1
        else:
            end = middle
    radius, window_count = 0.0, 0.0
    while start > 0 or end < x.size:
        below = centre - x[start - 1] if start > 0 else np.inf
        above = x[end] - centre if end < x.size else np.inf
        if window_count >= neighbour_count and min(below, above) > radius:
            break
        radius = min(below, above)
        if below < above:
            start -= 1
            window_count += counts[start]
        else:
            window_count += counts[end]
            end += 1

    total = sum_x = sum_y = sum_xx = sum_xy = 0.0
    inverse_radius = 1 / radius if radius > 0 else 0.0
    for row in range(start, end):
        offset = x[row] - centre
        distance = abs(offset) * inverse_radius
        # R's lowess rounds the kernel to 1 and to 0 at these distances.
        tricube = 1.0 if distance <= 0.001 else (1 - distance**3) ** 3 * (distance <= 0.999)
        weight = tricube * weights[row]
        total += weight
        sum_x += weight * offset
        sum_y += weight * y[row]
        sum_xx += weight * offset * offset
        sum_xy += weight * offset * y[row]
        if derivatives.size:
            derivatives[row] = tricube
    if total <= 0:
        return np.nan

    mean_x, mean_y = sum_x / total, sum_y / total
    variance = sum_xx / total - mean_x * mean_x
    precision = 1 / variance if variance > min_sd * min_sd else 0.0
    slope = (sum_xy / total - mean_x * mean_y) * precision
    if derivatives.size:
        for row in range(start, end):
            deviation = x[row] - centre - mean_x
            residual = y[row] - mean_y - slope * deviation
            loading = derivatives[row] * (1 - mean_x * deviation * precision) / total
            derivatives[row] = loading * residual
            outcome_derivatives[row] = loading * weights[row]
    return mean_y - slope * mean_x
