"""A cause-specific model's risks. A large cohort needs no pass over time for each patient.

The risk is a function of the two hazard ratios that is as smooth as an exponential. So its values
on a Chebyshev grid give it to rounding error, for all but patients with extreme hazards.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from prognoval.core.arrays import FloatArray
from prognoval.models.baseline import BaselineHazard, to_hazard_ratios
from prognoval.stats.newton import compute_linear_predictor

# The first term left out of the series is under 1e-16, up to this cumulative hazard.
_NODE_COUNT, _MAX_CUMULATIVE_HAZARD = 22, 8.0
_CHEBYSHEV_NODES = chebpts1(_NODE_COUNT)
_VALUES_TO_COEFFICIENTS = np.linalg.inv(chebvander(_CHEBYSHEV_NODES, _NODE_COUNT - 1))
_MIN_ROWS, _MIN_STEPS = 2 * _NODE_COUNT**2, 100
_BLOCK_SIZE, _BLOCK_CELLS = 4096, 2**16


def interpolate_incidence(
    linear_predictors: list[FloatArray],
    baselines: list[BaselineHazard],
    time: float,
    *,
    product_limit: bool = True,
) -> FloatArray:
    """Return `compute_cumulative_incidence`, by Chebyshev interpolation where that is faster.

    It may overwrite `linear_predictors`.
    """
    compute_risks = partial(
        compute_cumulative_incidence, baselines=baselines, time=time, product_limit=product_limit
    )
    increments = [
        np.diff(baseline.cumulative_hazards[: baseline.count_steps(time)], prepend=0)
        for baseline in baselines
    ]
    return interpolate_risks(linear_predictors, increments, compute_risks)


def interpolate_risks(
    linear_predictors: list[FloatArray],
    increments: list[FloatArray],
    compute_risks: Callable[[list[FloatArray]], FloatArray],
) -> FloatArray:
    """Return `compute_risks(linear_predictors)`, which integrates the baselines' `increments`."""
    if (
        len(linear_predictors) != 2
        or linear_predictors[0].size < _MIN_ROWS
        or sum(map(len, increments)) < _MIN_STEPS
    ):
        return compute_risks(linear_predictors)
    upper_bounds = [*map(_compute_upper_bound, increments)]
    is_in_range = (linear_predictors[0] <= upper_bounds[0]) & (
        linear_predictors[1] <= upper_bounds[1]
    )
    risk = np.empty(is_in_range.size)
    risk[~is_in_range] = compute_risks([values[~is_in_range] for values in linear_predictors])
    coefficients, rows = (
        _fit_chebyshev_series(upper_bounds, compute_risks),
        np.flatnonzero(is_in_range),
    )
    for block in np.array_split(rows, 1 + rows.size // _BLOCK_SIZE):
        first, second = (
            np.exp(values[block] - upper_bound)
            for values, upper_bound in zip(linear_predictors, upper_bounds, strict=True)
        )
        first_basis, second_basis = (
            chebvander(2 * values - 1, _NODE_COUNT - 1).T for values in (first, second)
        )
        # BLAS would round equal patients differently, and so break their ties.
        terms = zip(first_basis, coefficients, strict=True)
        risk[block] = first * sum(
            values * compute_linear_predictor(second_basis, row) for values, row in terms
        )
    return np.minimum(risk, 1, out=risk)


def _compute_upper_bound(increments: FloatArray) -> float:
    """Return the linear predictor up to which no increment exceeds 1/2, so two causes sum to at
    most 1.
    """
    return -math.log(
        max(increments.sum() / _MAX_CUMULATIVE_HAZARD, 2 * increments.max(initial=1e-100))
    )


def _fit_chebyshev_series(
    upper_bounds: list[float], compute_risks: Callable[[list[FloatArray]], FloatArray]
) -> FloatArray:
    """Return the coefficients of the risk divided by the first hazard ratio, which keeps small
    risks precise.
    """
    relative_hazards = (_CHEBYSHEV_NODES + 1) / 2
    first, second = np.meshgrid(
        *(upper_bound + np.log(relative_hazards) for upper_bound in upper_bounds), indexing="ij"
    )
    risks = compute_risks([first.ravel(), second.ravel()])
    coefficients: FloatArray = (
        _VALUES_TO_COEFFICIENTS
        @ (risks.reshape(first.shape) / relative_hazards[:, None])
        @ _VALUES_TO_COEFFICIENTS.T
    )
    return coefficients


def compute_cumulative_incidence(
    linear_predictors: list[FloatArray],
    baselines: list[BaselineHazard],
    time: float,
    *,
    product_limit: bool = True,
) -> FloatArray:
    """Return the first cause's cumulative incidence by `time`, overwriting `linear_predictors`.

    With `product_limit`, each increment of a baseline is a jump at an event time. Without it, the
    increment accrues at a constant hazard since the previous time.
    """
    ratios = [to_hazard_ratios(index) for index in linear_predictors]
    times = np.unique(
        np.concatenate([baseline.times[: baseline.count_steps(time)] for baseline in baselines])
    )
    jumps = np.zeros((len(baselines), len(times)))
    for row, baseline in zip(jumps, baselines, strict=True):
        step_count = baseline.count_steps(time)
        row[np.searchsorted(times, baseline.times[:step_count])] = np.diff(
            baseline.cumulative_hazards[:step_count], prepend=0
        )
    risk = np.empty(ratios[0].size)
    block_size = max(1, _BLOCK_CELLS // max(1, len(times)))
    for start in range(0, risk.size, block_size):
        rows = slice(start, start + block_size)
        risk[rows] = _integrate_risk([ratio[rows] for ratio in ratios], jumps, product_limit)
    return np.minimum(risk, 1, out=risk)


def _integrate_risk(ratios: list[FloatArray], jumps: FloatArray, product_limit: bool) -> FloatArray:
    increments = np.multiply.outer(ratios[0], jumps[0])
    total = increments.copy()
    for ratio, jump in zip(ratios[1:], jumps[1:], strict=True):
        total += np.multiply.outer(ratio, jump)
    return accumulate_incidence(increments, total, product_limit=product_limit)


def accumulate_incidence(
    increments: FloatArray, total: FloatArray, *, product_limit: bool
) -> FloatArray:
    """Return each row's risk from the hazard `increments` of one cause and the `total` of all.

    Both have a column for each interval of time, and are overwritten.
    """
    if not product_limit:
        exit_probability = -np.expm1(-total)
        increments *= np.divide(exit_probability, total, out=total, where=total > 0)
        total = exit_probability
    elif total.max(initial=0) > 1:
        # The total exit probability cannot exceed 1, so rescale the causes in proportion.
        excess = np.maximum(total, 1)
        increments /= excess
        total /= excess
    increments[:, 1:] *= np.cumprod(np.subtract(1, total, out=total), axis=1, out=total)[:, :-1]
    risk: FloatArray = increments.sum(axis=1)
    return risk
