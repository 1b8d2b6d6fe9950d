"""Censoring weights within strata, by Efron's redistribution to the right.

A censored patient's weight goes to the patients who are still at risk in the same stratum, which
gives that stratum's reverse Kaplan-Meier weights. If too few are left there, it goes to a window
of neighbouring strata. No weight is lost, and none grows without bound.

Strata form a grid of centres by risk groups, numbered `centre * group_count + group`. An entry is
a (slot, stratum) pair, and entries are sorted by slot. Odd slots hold censorings, and even slots
hold the other exits between them.
"""

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array
from prognoval.kernels.compile import kernel


@kernel
def _select_window(
    at_risk: FloatArray, stratum: int, group_count: int, min_at_risk: float, is_pooled: bool
) -> tuple[int, int, int, int]:
    """Return the smallest ranges of centres and groups around `stratum` with `min_at_risk`.

    The ranges are half-open. They span all centres if `is_pooled`.
    """
    centre, group = divmod(stratum, group_count)
    first, last = (0, at_risk.size // group_count) if is_pooled else (centre, centre + 1)
    low, high, total = group, group + 1, 0.0
    for start in range(first * group_count, last * group_count, group_count):
        total += at_risk[start + group]
    while total < min_at_risk and high - low < group_count:
        for start in range(first * group_count, last * group_count, group_count):
            total += at_risk[start + low - 1] if low > 0 else 0.0
            total += at_risk[start + high] if high < group_count else 0.0
        low, high = max(low - 1, 0), min(high + 1, group_count)
    return first, last, low, high


@kernel
def redistribute_weights(
    slot: Int32Array,
    stratum: Int32Array,
    counts: FloatArray,
    group_count: int,
    min_at_risk: float,
    patient_size: float,
    stratum_weights: FloatArray,
    exit_weights: FloatArray,
    windows: Int32Array,
    receiving_mass: FloatArray,
    inflation: FloatArray,
    exit_excess: FloatArray,
) -> None:
    """Fill in `exit_weights`, the weight that each entry's patients have when they leave.

    `min_at_risk` and `patient_size`, which is one patient's count, are in the units of `counts`.
    `stratum_weights` starts at 1 and ends as the weight at the horizon. For each censored entry,
    `windows` gets the strata that receive its weight, and `receiving_mass` their total weight
    before they do. `receiving_mass` starts at 0, and stays 0 where nobody is left to receive it.

    A window's r patients lie closer to their own mean than to the true one, so a variance from
    their residuals is too small. As in the jackknife, the weight that they receive counts
    r / (r - 1) times in an influence. `inflation` gets that factor, and `exit_excess` the weight
    that it adds to each entry's patients.
    """
    excess = np.zeros(stratum_weights.size)
    at_risk = np.zeros(stratum_weights.size)
    centre_at_risk = np.zeros(stratum_weights.size // group_count)
    for entry in range(slot.size):
        at_risk[stratum[entry]] += counts[entry]
        centre_at_risk[stratum[entry] // group_count] += counts[entry]
    end = 0
    while end < slot.size:
        start = end
        while end < slot.size and slot[end] == slot[start]:
            exit_weights[end], exit_excess[end] = (
                stratum_weights[stratum[end]],
                excess[stratum[end]],
            )
            if counts[end]:
                at_risk[stratum[end]] -= counts[end]
                centre_at_risk[stratum[end] // group_count] -= counts[end]
            end += 1
        for entry in range(start, end if slot[start] & 1 else start):
            if not counts[entry]:
                continue
            is_pooled = centre_at_risk[stratum[entry] // group_count] < min_at_risk
            first, last, low, high = _select_window(
                at_risk, stratum[entry] + 0, group_count, min_at_risk, is_pooled
            )
            mass = recipients = 0.0
            for offset in range(first * group_count, last * group_count, group_count):
                for other in range(offset + low, offset + high):
                    mass += stratum_weights[other] * at_risk[other]
                    recipients += at_risk[other]
            if mass <= 0:
                continue
            growth = counts[entry] * exit_weights[entry] / mass
            correction = patient_size / max(recipients - patient_size, patient_size)
            for offset in range(first * group_count, last * group_count, group_count):
                for other in range(offset + low, offset + high):
                    excess[other] += correction * growth * stratum_weights[other]
                    stratum_weights[other] *= 1 + growth
            receiving_mass[entry], inflation[entry] = mass, 1 + correction
            windows[entry, 0], windows[entry, 1] = first * group_count, last * group_count
            windows[entry, 2], windows[entry, 3] = low, high


@kernel
def differentiate_redistribution(
    slot: Int32Array,
    stratum: Int32Array,
    counts: FloatArray,
    group_count: int,
    stratum_weights: FloatArray,
    exit_weights: FloatArray,
    windows: Int32Array,
    receiving_mass: FloatArray,
    inflation: FloatArray,
    exit_excess: FloatArray,
    log_weight_gradient: FloatArray,
    influence: FloatArray,
) -> None:
    """Fill in a statistic's derivative in each entry's count, by way of the weights.

    This is reverse-mode differentiation of `redistribute_weights`, whose outputs it takes, with
    the windows held fixed. `log_weight_gradient` is the statistic's derivative in the log of each
    entry's exit weight. `stratum_weights` is overwritten, and `influence` starts at 0.
    """
    at_risk = np.zeros(stratum_weights.size)
    gradient = np.zeros(stratum_weights.size)
    at_risk_gradient = np.zeros(stratum_weights.size)
    start = slot.size
    while start > 0:
        end = start
        while start > 0 and slot[start - 1] == slot[end - 1]:
            start -= 1
        for entry in range(end - 1, start - 1, -1):
            if not receiving_mass[entry]:
                continue
            first, last = windows[entry, 0], windows[entry, 1]
            low, high = windows[entry, 2], windows[entry, 3]
            moved, mass, total = counts[entry] * exit_weights[entry], receiving_mass[entry], 0.0
            for offset in range(first, last, group_count):
                for other in range(offset + low, offset + high):
                    total += gradient[other]
            per_moved = total / (mass + moved)
            per_mass = -per_moved * moved / mass
            for offset in range(first, last, group_count):
                for other in range(offset + low, offset + high):
                    stratum_weights[other] *= mass / (mass + moved)
                    gradient[other] += per_mass * stratum_weights[other] * at_risk[other]
                    at_risk_gradient[other] += per_mass * stratum_weights[other] * inflation[entry]
            influence[entry] = per_moved
        for entry in range(start, end):
            through_moved = counts[entry] * exit_weights[entry] * influence[entry]
            gradient[stratum[entry]] += log_weight_gradient[entry] + through_moved
            at_risk[stratum[entry]] += counts[entry]
            influence[entry] *= exit_weights[entry] + exit_excess[entry]
            # A patient is at risk only in earlier slots, whose sum is the total less this.
            influence[entry] -= at_risk_gradient[stratum[entry]]
    for entry in range(slot.size):
        influence[entry] += at_risk_gradient[stratum[entry]]
