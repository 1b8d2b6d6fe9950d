"""Predictive mean matching: the choice of a donor for each missing value of one column.

Drawing among k donors gives about (k - 1) / (k + 1) of the variance that Rubin's rules need between
sets, so k grows with the sample. A continuous column takes the donor's residual and not its value,
which keeps so wide a pool from attenuating the regression.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.kernels.matching import match_donors, sort_donors
from prognoval.stats.conditional_sampling import (
    DECIMALS,
    BinnedSampler,
    NormalScores,
    fit_linear_coefficients,
)


class DonorMatcher:
    """A regression, and its donors in the order of their fitted values."""

    _POOL_FACTOR = 1
    """The number of donors for a patient, over the square root of the number of all donors."""

    def __init__(
        self, design: FloatArray, target_rows: slice, target: FloatArray, weights: FloatArray
    ) -> None:
        """Regress `target` on `design` without `target_rows`, among patients with a weight."""
        self._coefficients = fit_linear_coefficients(design, target_rows, target, weights)
        self._fitted = self._coefficients @ design
        (donors,) = (weights > 0).nonzero()
        fitted = self._fitted.take(donors).round(DECIMALS)
        self._rows, self._donor_table = np.empty_like(donors), np.empty((3, donors.size + 1))
        self._runs = sort_donors(
            fitted, fitted.argsort(), donors, weights, self._rows, self._donor_table
        )
        self._pool_size = self._POOL_FACTOR * math.sqrt(weights.sum())

    def draw_donors(self, rows: Int64Array, rng: np.random.Generator) -> Int64Array:
        """Return a donor for each of these `rows` of the design."""
        fitted, uniforms = self._fitted.take(rows), rng.random((2, rows.size))
        return match_donors(
            fitted, uniforms, self._rows, self._donor_table, self._runs, self._pool_size
        )


class ResidualMatcher(DonorMatcher):
    """Adds a matched donor's residual to the fitted score, and takes the nearest observed value."""

    _POOL_FACTOR = 2

    def __init__(
        self, design: FloatArray, target_rows: slice, scores: NormalScores, weights: FloatArray
    ) -> None:
        self._scores, self._target = scores, np.where(weights > 0, scores.scores, 0)
        super().__init__(design, target_rows, self._target, weights)

    def draw_donors(self, rows: Int64Array, rng: np.random.Generator) -> Int64Array:
        donors = super().draw_donors(rows, rng)
        residuals = self._target.take(donors) - self._fitted.take(donors)
        return self._scores.find_nearest_rows(self._fitted.take(rows) + residuals)


@dataclass(frozen=True, eq=False)
class ImputationEquation[Sampler]:
    """Finds donors for one column."""

    observed_values: FloatArray
    steps: tuple[tuple[float | None, Sampler], ...]
    """A donor is kept if it has the step's category. The last step, with None, keeps any."""

    def draw_donors(
        self, row_count: int, draw: Callable[[Sampler, Int64Array], Int64Array]
    ) -> Int64Array:
        """Return a donor for each of `row_count` rows. `draw` samples the donors of some rows."""
        pending = np.arange(row_count)
        donors = draw(self.steps[0][1], pending)
        for (category, _), (_, sampler) in pairwise(self.steps):
            pending = pending[self.observed_values[donors[pending]] != category]
            donors[pending] = draw(sampler, pending)
        return donors


def draw_binned_donors(
    equation: ImputationEquation[BinnedSampler],
    design: FloatArray,
    draw_quantiles: Callable[[], FloatArray],
) -> Int64Array:
    """Return a donor for each patient in `design`, at the quantiles from `draw_quantiles`."""

    def draw(sampler: BinnedSampler, rows: Int64Array) -> Int64Array:
        return sampler.draw_donors(design.take(rows, 1), draw_quantiles()[rows])

    return equation.draw_donors(design.shape[1], draw)
