"""The polytomous discrimination index of one class, over rows sorted by that class's risk."""

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int8Array
from prognoval.kernels.compile import kernel


@kernel
def sum_class_wins(
    weights: FloatArray,
    codes: Int8Array,
    ends_tie: BoolArray,
    target: int,
    inverse_totals: FloatArray,
    quadrature: FloatArray,
    conditional_wins: FloatArray,
) -> float:
    """Return the chance that the patient of class `target` ranks highest, of one from each class.

    Breaking ties by a uniform number t makes the chance a polynomial in t, which `quadrature`
    integrates exactly: its rows are nodes in [0, 1] and their weights. `inverse_totals` holds the
    reciprocal of each class's total weight. Unless `conditional_wins` is empty, it receives the
    same chance given that each row is the one drawn from its class.
    """
    class_count, needs_rows = inverse_totals.size, conditional_wins.size > 0
    below, tied = np.zeros(class_count), np.zeros(class_count)
    beaten, tie_beaten, prefix = np.zeros(class_count), np.zeros(class_count), np.ones(class_count)
    total, start = 0.0, 0
    for row in range(weights.size):
        tied[codes[row]] += weights[row] * inverse_totals[codes[row]]
        if not ends_tie[row]:
            continue
        win = 0.0
        if tied[target] > 0:
            for other in range(class_count):
                tie_beaten[other] = 0.0
            node_count = 1 if start == row else quadrature.shape[1]
            for node in range(node_count):
                fraction = quadrature[0, node]
                node_weight = 1.0 if start == row else quadrature[1, node]
                product = node_weight
                for other in range(class_count):
                    prefix[other] = product
                    if other != target:
                        product *= below[other] + fraction * tied[other]
                win += product
                suffix = tied[target]
                for other in range(class_count - 1 if needs_rows else -1, -1, -1):
                    if other != target:
                        beaten[other] += prefix[other] * suffix
                        tie_beaten[other] += prefix[other] * suffix * fraction
                        suffix *= below[other] + fraction * tied[other]
            total += tied[target] * win
        for member in range(start, row + 1):
            code = codes[member]
            if needs_rows:
                tie_share = tie_beaten[code] if tied[target] > 0 else 0.0
                conditional_wins[member] = win if code == target else tie_share - beaten[code]
        for member in range(start, row + 1):
            below[codes[member]] += tied[codes[member]]
            tied[codes[member]] = 0.0
        start = row + 1
    for row in range(conditional_wins.size):
        conditional_wins[row] += beaten[codes[row]]
    return total
