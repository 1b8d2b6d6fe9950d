"""Counts of concordant pairs, over rows sorted by prediction. A tie counts as one half."""

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array
from prognoval.kernels.compile import kernel


@kernel
def count_case_control_pairs(
    weights: FloatArray, is_case: BoolArray, ends_tie: BoolArray, weight_below: FloatArray
) -> tuple[float, float, float]:
    """Return the total weights of concordant case-control pairs, of cases and of controls.

    Unless `weight_below` is empty, it receives the weight of the other class below each row.
    """
    concordant = cases = controls = tied_cases = tied_controls = 0.0
    start = 0
    for row in range(weights.size):
        case_weight = weights[row] * is_case[row]
        tied_cases += case_weight
        tied_controls += weights[row] - case_weight
        if ends_tie[row]:
            controls_below = controls + 0.5 * tied_controls
            concordant += tied_cases * controls_below
            if weight_below.size:
                cases_below = cases + 0.5 * tied_cases
                for tied_row in range(start, row + 1):
                    weight_below[tied_row] = controls_below if is_case[tied_row] else cases_below
                start = row + 1
            cases += tied_cases
            controls += tied_controls
            tied_cases = tied_controls = 0.0
    return concordant, cases, controls


@kernel
def _compute_prefix_sum(tree: FloatArray, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank &= rank - 1
    return total


@kernel
def sum_lower_ranked(
    amounts: FloatArray,
    rank: Int32Array,
    is_query: BoolArray,
    ends_tie: BoolArray,
    tree: FloatArray,
    out: FloatArray,
) -> None:
    """For each query row, sum the `amounts` of rows with a lower prediction and a smaller `rank`.

    `tree` is a Fenwick tree of zeros, one longer than the number of ranks. `out` starts at zero.
    """
    start = 0
    for last in range(amounts.size):
        if not ends_tie[last]:
            continue
        for row in range(start, last + 1):
            if is_query[row]:
                out[row] = _compute_prefix_sum(tree, rank[row] + 0)
        for row in range(start, last + 1):
            if amounts[row] != 0:
                node = rank[row] + 1
                while node < tree.size:
                    tree[node] += amounts[row]
                    node += node & -node
        if last > start:
            for row in range(start, last + 1):
                if is_query[row]:
                    out[row] = 0.5 * (out[row] + _compute_prefix_sum(tree, rank[row] + 0))
        start = last + 1
