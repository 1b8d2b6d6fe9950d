"""Loops over the cells of an event time grid, which are the distinct (time, status) pairs.

Cells are in order of time. At one time, cases come first, then competing events, then censorings,
so a loop over cells needs no rule for ties. The last cell holds the patients who were event-free at
the horizon.
"""

from prognoval.core.arrays import FloatArray, Int8Array, Int32Array, Int64Array
from prognoval.kernels.compile import kernel

CENSORED, CASE, COMPETING, EVENT_FREE = 0, 1, 2, 3


@kernel
def assign_cells(
    time: FloatArray,
    status: Int8Array,
    order: Int64Array,
    cell: Int32Array,
    cell_time: FloatArray,
    cell_status: Int8Array,
) -> int:
    """Assign each row of `order` to its cell, and return the number of cells. `time` is sorted."""
    cell_count = 0
    start = 0
    while start < time.size:
        end = start
        status_bits = 0
        while end < time.size and time[end] == time[start]:
            status_bits |= 1 << status[end]
            end += 1
        has_case = (status_bits >> CASE) & 1
        has_competing = (status_bits >> COMPETING) & 1
        for row in range(start, end):
            row_status = status[row]
            cell_index = (
                cell_count
                + (row_status != CASE) * has_case
                + (row_status == CENSORED) * has_competing
            )
            cell[order[row]] = cell_index
            cell_time[cell_index] = time[start]
            cell_status[cell_index] = row_status
        cell_count += has_case + has_competing + ((status_bits >> CENSORED) & 1)
        start = end
    return cell_count


@kernel
def compute_censoring_weights(
    counts: FloatArray, status: Int8Array, total: float, weights: FloatArray
) -> tuple[float, float]:
    """Fill `weights` with 1/G(T-) for each cell, and with 0 for censored cells.

    Returns the total weights of cases and of controls, both 0 if G falls to 0. This module
    multiplies by booleans in place of branches, which would be mispredicted half of the time.
    """
    at_risk = total
    weight = 1.0
    cases = controls = 0.0
    for cell in range(counts.size):
        censored = counts[cell] * (status[cell] == CENSORED)
        weights[cell] = weight * (status[cell] != CENSORED)
        mass = counts[cell] * weights[cell]
        cases += mass * (status[cell] == CASE)
        controls += mass * (status[cell] > CASE)
        is_exhausted = (censored > 0) & (censored == at_risk)
        weight *= (1 + censored / max(at_risk - censored, 1e-300)) if not is_exhausted else 0.0
        at_risk -= counts[cell]
    return (cases, controls) if weight > 0 else (0.0, 0.0)


@kernel
def add_censoring_influence(
    counts: FloatArray,
    status: Int8Array,
    total: float,
    log_weight_gradient: FloatArray,
    influence: FloatArray,
) -> None:
    """Add to `influence` a statistic's derivative in each cell's count, by way of G.

    `log_weight_gradient` is the statistic's derivative in the log of each cell's weight.
    """
    later_gradient = 0.0
    for cell in range(counts.size):
        later_gradient += log_weight_gradient[cell]
    at_risk = total
    accumulated = 0.0
    for cell in range(counts.size):
        later_gradient -= log_weight_gradient[cell]
        at_risk_after = at_risk - counts[cell]
        changes_g = (status[cell] == CENSORED) & (at_risk_after > 0)
        per_pair = changes_g * later_gradient / max(at_risk * at_risk_after, 1e-100)
        influence[cell] += accumulated + per_pair * at_risk_after
        accumulated -= per_pair * counts[cell]
        at_risk = at_risk_after
