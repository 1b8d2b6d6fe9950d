"""A column's distribution given the others, estimated within bins of its regression."""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import ndtri

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.kernels.newton_steps import compute_newton_step

_RIDGE = 1e-5
DECIMALS = 9
"""Fitted values are rounded more coarsely than their rounding errors, so that equal rows tie."""
_MAX_TIED_PROPORTION = 0.1
"""A column in which one value is more frequent than this is not treated as continuous."""


def fit_linear_coefficients(
    design: FloatArray, target_rows: slice, target: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return the weighted regression of `target` on every row of `design` outside `target_rows`."""
    weighted = design * weights
    weighted[target_rows] = 0
    products = weighted @ design.T
    products[:, target_rows] = 0
    products.flat[:: len(design) + 1] += _RIDGE * products[0, 0]
    coefficients = np.empty(len(design))
    compute_newton_step(products, weighted @ target, np.empty_like(products), coefficients)
    return coefficients


class BinnedSampler:
    """Draws donors from the bin of fitted values that a patient falls in.

    A bin holds about twice the square root of the number of donors. Within it donors are sorted
    by `target`, so stratified uniform draws give stratified values.
    """

    _BIN_COUNT_EXPONENT = 1 / 2

    def __init__(
        self, design: FloatArray, target_rows: slice, target: FloatArray, weights: FloatArray
    ) -> None:
        self._coefficients = fit_linear_coefficients(design, target_rows, target, weights)
        donors = np.flatnonzero(weights)
        donors = donors[target[donors].argsort(kind="stable")]
        fitted = (self._coefficients @ design).take(donors).round(DECIMALS)
        ordered = np.sort(fitted)
        bin_count = math.ceil(donors.size**self._BIN_COUNT_EXPONENT / 2)
        starts = np.unique(ordered[np.arange(bin_count) * donors.size // bin_count])
        # Edges lie midway to the next lower value, so that a new value joins its nearest donor.
        self._edges = (starts[1:] + ordered[ordered.searchsorted(starts[1:]) - 1]) / 2
        bins = self._edges.searchsorted(fitted).astype(np.int16)
        order = bins.argsort(kind="stable")
        self._donors = donors[order]
        self._cumulative = np.cumulative_sum(weights[self._donors], include_initial=True)
        self._bounds = self._cumulative[bins[order].searchsorted(np.arange(starts.size + 1))]

    def draw_donors(self, design: FloatArray, quantiles: FloatArray) -> Int64Array:
        """Return the donor at each patient's quantile, from 0 to 1, of that patient's bin."""
        bins = self._edges.searchsorted(self._coefficients @ design)
        low = self._bounds[bins]
        points = low + quantiles * (self._bounds[bins + 1] - low)
        donors: Int64Array = self._donors[self._cumulative[1:-1].searchsorted(points, side="right")]
        return donors


@dataclass(frozen=True, eq=False)
class NormalScores:
    """The normal scores of a continuous column's observed values."""

    scores: FloatArray
    """The score of each row, or NaN where the value is missing."""
    rows: Int64Array
    """One row for each distinct value, in rising order."""
    midpoints: FloatArray

    @classmethod
    def from_values(cls, values: FloatArray) -> NormalScores | None:
        """Return None if `values`, which has NaN where missing, has too many ties."""
        observed = np.flatnonzero(~np.isnan(values))
        _, firsts, index, ties = np.unique(values[observed], True, True, True)
        if ties.max() > _MAX_TIED_PROPORTION * observed.size:
            return None
        distinct = ndtri((ties.cumsum() - ties / 2) / observed.size)
        scores = np.full(values.size, np.nan)
        scores[observed] = distinct[index]
        return cls(scores, observed[firsts], (distinct[1:] + distinct[:-1]) / 2)

    def find_nearest_rows(self, scores: FloatArray) -> Int64Array:
        """Return, for each of `scores`, a row whose observed score is nearest to it."""
        return self.rows[self.midpoints.searchsorted(scores)]


class ResidualSampler(BinnedSampler):
    """Adds a nearby donor's residual to a patient's fitted normal score.

    The imputed value is the observed one nearest to that sum. A patient is then not confined to the
    values in one bin, which are few where most are missing.
    """

    _BIN_COUNT_EXPONENT = 1 / 4

    def __init__(
        self,
        design: FloatArray,
        target_rows: slice,
        sources: Int64Array,
        weights: FloatArray,
        scores: NormalScores,
    ) -> None:
        """`sources` has the observed row whose value each row now holds."""
        target = scores.scores[sources]
        super().__init__(design, target_rows, target, weights)
        self._residuals, self._scores = target - self._coefficients @ design, scores

    def draw_donors(self, design: FloatArray, quantiles: FloatArray) -> Int64Array:
        drawn_scores = (
            self._coefficients @ design + self._residuals[super().draw_donors(design, quantiles)]
        )
        return self._scores.find_nearest_rows(drawn_scores)


def draw_stratified_quantiles(
    draw_count: int, row_count: int, rng: np.random.Generator
) -> FloatArray:
    """Return, for each row, one uniform draw from each of `draw_count` strata, in random order.

    The row varies fastest. The upper strata mirror the lower ones, which cancels the error in the
    mean of a symmetric distribution.
    """
    strata, offsets = np.arange(draw_count)[:, None], rng.random(row_count)
    quantiles = (strata + np.where(2 * strata < draw_count, offsets, 1 - offsets)) / draw_count
    return rng.permuted(quantiles, axis=0).ravel()
