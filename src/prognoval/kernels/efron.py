"""Risk sets of a Cox model, and Efron's rule for tied events.

Slot 2k + 1 is an event at event time k, and slot 2k is leaving between times k - 1 and k. A row
with entry slot 2k is at risk from event time k onwards.
"""

import math

from prognoval.core.arrays import FloatArray, Int32Array
from prognoval.kernels.compile import kernel


@kernel
def compute_efron_sums(
    at_risk: FloatArray, tied: FloatArray, events: FloatArray, ties: FloatArray, sums: FloatArray
) -> float:
    """Sum over the events of each time, and return the sum of log D over them all.

    The k-th of d tied events has f = k/d and the denominator D = at_risk - f * tied. The five rows
    of `sums` get the sums of 1/D, f/D, 1/D^2, f/D^2 and f^2/D^2. `ties` holds d. It differs
    from `events` only under sampling weights, where each tied event has their mean weight.
    """
    log_denominators = 0.0
    for time in range(events.size):
        sum_inverse = sum_f_inverse = sum_inverse2 = sum_f_inverse2 = sum_f2_inverse2 = 0.0
        mean_weight = events[time] / ties[time] if ties[time] else 0.0
        for event in range(int(ties[time])):
            fraction = event / ties[time]
            denominator = at_risk[time] - fraction * tied[time]
            log_denominators += mean_weight * math.log(denominator)
            inverse = 1.0 / denominator
            sum_inverse += inverse
            sum_f_inverse += fraction * inverse
            sum_inverse2 += inverse * inverse
            sum_f_inverse2 += fraction * inverse * inverse
            sum_f2_inverse2 += (fraction * inverse) ** 2
        sums[0, time] = mean_weight * sum_inverse
        sums[1, time] = mean_weight * sum_f_inverse
        sums[2, time] = mean_weight * sum_inverse2
        sums[3, time] = mean_weight * sum_f_inverse2
        sums[4, time] = mean_weight * sum_f2_inverse2
    return log_denominators


@kernel
def compute_risk_set_sums(
    design: FloatArray,
    slot: Int32Array,
    entry_slot: Int32Array,
    counts: FloatArray,
    hazard: FloatArray,
    slot_sums: FloatArray,
    at_risk: FloatArray,
    tied: FloatArray,
) -> None:
    """At each event time, sum over the rows at risk and over the tied events.

    Row 0 sums hazards, and each other row hazards times a term. `slot_sums` is scratch space.
    `entry_slot` is empty without delayed entry.
    """
    for sum_index in range(at_risk.shape[0]):
        for index in range(slot_sums.size):
            slot_sums[index] = 0.0
        term = design[sum_index - 1] if sum_index else hazard
        for row in range(slot.size):
            slot_sums[slot[row]] += counts[row] * hazard[row] * (term[row] if sum_index else 1.0)
        for row in range(entry_slot.size):
            if entry_slot[row]:
                amount = counts[row] * hazard[row] * (term[row] if sum_index else 1.0)
                slot_sums[entry_slot[row]] -= amount
        total = 0.0
        for time in range(at_risk.shape[1] - 1, -1, -1):
            total += slot_sums[2 * time + 2] + slot_sums[2 * time + 1]
            at_risk[sum_index, time] = total
            tied[sum_index, time] = slot_sums[2 * time + 1]


@kernel
def scale_to_expected_events(
    hazard: FloatArray,
    counts: FloatArray,
    slot: Int32Array,
    entry_slot: Int32Array,
    cumulative: FloatArray,
) -> None:
    """Turn each row's relative hazard into its expected number of events."""
    if entry_slot.size:
        for row in range(slot.size):
            hazard[row] *= counts[row] * (cumulative[slot[row]] - cumulative[entry_slot[row]])
    else:
        for row in range(slot.size):
            hazard[row] *= counts[row] * cumulative[slot[row]]


@kernel
def factor_risk_set_means(at_risk: FloatArray, tied: FloatArray, efron_sums: FloatArray) -> None:
    """Transform each term's sums in place, for the information matrix.

    Their weighted squares then add up to the squares of the term's mean in every event's risk set.
    The weights replace row 0, and are negative.
    """
    for time in range(at_risk.shape[1]):
        sum_inverse2, sum_f_inverse2 = efron_sums[2, time], efron_sums[3, time]
        at_risk[0, time] = sum_f_inverse2 / sum_inverse2 if sum_inverse2 > 0 else 0.0
        tied[0, time] = at_risk[0, time] * sum_f_inverse2 - efron_sums[4, time]
    for sum_index in range(1, at_risk.shape[0]):
        for time in range(at_risk.shape[1]):
            at_risk[sum_index, time] -= at_risk[0, time] * tied[sum_index, time]
    for time in range(at_risk.shape[1]):
        at_risk[0, time] = -efron_sums[2, time]
