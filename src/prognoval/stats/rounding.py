"""Rounded risks: the rounding step, and the mean risk that each rounded value represents.

A risk rounded to 0 or 1 has no logit. Taken literally, a few such rows dominate any logit or log
scale fit, so those fits use the conditional mean of the risk within each rounding interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri
lazy from scipy.interpolate import PchipInterpolator

from prognoval.core.arrays import FloatArray

_MAX_STEP = 0.25
_MAX_SPARSE_STEP = 0.01
"""A few distinct risks, such as 0, 0.2 and 0.6, can be multiples of a larger step by accident."""
_MAX_DECIMALS = 6
_TOLERANCE = 1e-7
"""Covers the error of a risk that was stored in single precision."""
_MIN_ROWS_TO_FIT = 50
_QUADRATURE_POINTS = 32


@dataclass(frozen=True, eq=False)
class Rounding:
    """Risks that are all multiples of `step`."""

    step: float
    levels: FloatArray
    """The distinct rounded risks, ascending."""
    means: FloatArray
    """The estimated mean of the unrounded risks at each level, strictly between 0 and 1."""
    is_dense: bool
    """Some risk is one step from 0 or 1, among enough rows for `step` to be no accident."""

    def unround(self, risk: FloatArray) -> FloatArray:
        """Return the mean unrounded risk at `risk`, interpolated between `levels`."""
        return np.interp(risk, self.levels, self.means)


def infer_rounding(risk: FloatArray) -> Rounding | None:
    """Return the rounding of `risk`, or None unless it is rounded and includes 0 or 1."""
    if not risk.size or (risk.min() > 0 and risk.max() < 1):
        return None
    levels, row_counts = np.unique(risk, return_counts=True)
    if (step := _infer_step(levels)) is None:
        return None
    distances = np.minimum(levels, 1 - levels)
    is_dense = bool(distances[distances > 0].min() < 1.5 * step)
    if not is_dense:
        step = min(step, _MAX_SPARSE_STEP)
    is_dense = is_dense and risk.size >= _MIN_ROWS_TO_FIT
    if is_dense and levels.size > 2:
        return Rounding(step, levels, _estimate_means(levels, row_counts, step), is_dense)
    return Rounding(step, levels, np.clip(levels, step / 4, 1 - step / 4), is_dense)


def _infer_step(levels: FloatArray) -> float | None:
    """Return the largest step 1/n of which every level is a multiple."""
    gaps = np.diff(np.concatenate([[0], levels, [1]]))
    gaps = gaps[gaps > _TOLERANCE]
    if gaps.size < 2 or np.count_nonzero((levels > 0) & (levels < 1)) >= gaps.size:
        return None
    decimal = (10**decimals for decimals in range(1, _MAX_DECIMALS + 1))
    for denominator in sorted({round(1 / gaps.min()), *decimal}):
        multiples = np.rint(levels * denominator)
        is_exact = np.abs(levels - multiples / denominator).max() <= _TOLERANCE
        if is_exact and denominator <= 10**_MAX_DECIMALS:
            step = np.gcd.reduce(multiples.astype(np.int64), initial=denominator) / denominator
            return float(step) if step <= _MAX_STEP else _MAX_SPARSE_STEP
    return None


def _estimate_means(levels: FloatArray, row_counts: np.ndarray, step: float) -> FloatArray:
    """Return each rounding interval's mean, from a monotone interpolation of the quantiles.

    Logits are interpolated against probits, which is exact for logit-normal risks and local for
    any others. The two outer intervals extend the nearest segment.
    """
    proportions = row_counts / row_counts.sum()
    cumulative = np.cumsum(proportions)
    probits, logits = ndtri(cumulative[:-1]), logit((levels[1:] + levels[:-1]) / 2)
    nodes, node_weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)
    points = ndtri(cumulative[:, None] - np.outer(proportions, (nodes + 1) / 2))
    inner = np.clip(points, probits[0], probits[-1])
    slopes = np.diff(logits) / np.diff(probits)
    extension = (points - inner) * np.where(points < inner, slopes[0], slopes[-1])
    risks = expit(PchipInterpolator(probits, logits)(inner) + extension)
    risks = np.clip(risks, levels[:, None] - step / 2, levels[:, None] + step / 2)
    means: FloatArray = np.clip(risks @ node_weights / 2, step / 100, 1 - step / 100)
    return means
