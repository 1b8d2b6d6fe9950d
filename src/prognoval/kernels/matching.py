"""Predictive mean matching. Donors are sorted, and each occupies an interval as long as its weight.

A run is the set of donors with one fitted value, which are equally near to any patient.
"""

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.kernels.compile import kernel


@kernel
def sort_donors(
    fitted: FloatArray,
    order: Int64Array,
    donors: Int64Array,
    weights: FloatArray,
    rows: Int64Array,
    boundaries: FloatArray,
) -> int:
    """Fill `rows` with `donors` sorted by fitted value and then by row, and return the run count.

    `order` sorts `fitted`, with ties in any order, and is overwritten. The three rows of
    `boundaries` receive the cumulative weight before each donor, that before each run, and the
    lowest value that is nearest to each run.
    """
    run_indices = np.empty(order.size, np.int64)
    run_count, previous = 0, 0.0
    for index in range(order.size):
        donor = order[index]
        if not run_count or fitted[donor] != previous:
            boundaries[2, run_count] = (fitted[donor] + previous) / 2
            order[run_count], previous = index, fitted[donor]
            run_count += 1
        run_indices[donor] = run_count - 1
    for donor in range(order.size):
        rows[order[run_indices[donor]]] = donors[donor]
        order[run_indices[donor]] += 1
    boundaries[0, 0] = boundaries[1, 0] = 0.0
    for index in range(order.size):
        boundaries[0, index + 1] = boundaries[0, index] + weights[rows[index]]
    for run in range(run_count):
        boundaries[1, run + 1] = boundaries[0, order[run]]
    return run_count


@kernel
def _find_interval(starts: FloatArray, count: int, value: float) -> int:
    """Return which of `count` intervals holds `value`, by a binary search with no branches."""
    low = 0
    while count > 1:
        half = count >> 1
        low += half * (starts[low + half] <= value)
        count -= half
    return low


@kernel
def match_donors(
    targets: FloatArray,
    uniforms: FloatArray,
    rows: Int64Array,
    boundaries: FloatArray,
    run_count: int,
    pool_weight: float,
) -> Int64Array:
    """Return a donor for each of `targets`, from the nearest `pool_weight` or from a larger run.

    `uniforms` has two rows of uniform draws: the first selects a run, and the second a donor in it.
    """
    donor_starts, run_starts, midpoints = boundaries[0], boundaries[1], boundaries[2]
    total, matches = run_starts[run_count], np.empty(targets.size, np.int64)
    for target in range(targets.size):
        run = _find_interval(midpoints, run_count, targets[target])
        start, end = run_starts[run], run_starts[run + 1]
        width = min(max(end - start, pool_weight), total)
        start = min(max((start + end - width) / 2, 0.0), total - width)
        run = _find_interval(run_starts, run_count, start + width * uniforms[0, target])
        point = run_starts[run] + (run_starts[run + 1] - run_starts[run]) * uniforms[1, target]
        matches[target] = rows[_find_interval(donor_starts, rows.size, point)]
    return matches
