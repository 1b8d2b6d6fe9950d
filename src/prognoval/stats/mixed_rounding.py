"""Risks of which only some are rounded, as when two systems fill one column.

The zeros come from the coarsely rounded rows, so the finer precision does not describe them.
"""

from dataclasses import replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.stats.rounding import Rounding, infer_rounding

_STEPS = (0.01, 0.001)
_SUBDIVISIONS = 10
_TESTED_MULTIPLES = 5
"""Further from 0, rounding to significant digits also gives multiples of a step."""
_MIN_MULTIPLES = 3
_MIN_EXCESS_ROWS = 10
_TOLERANCE = 1e-7


def infer_coarsest_rounding(risk: FloatArray) -> Rounding | None:
    """Return the coarsest rounding that many rows of `risk` share, if it includes 0 or 1.

    Where other rows are more precise, only risks within half a step of 0 or 1 are replaced.
    """
    if not risk.size or (risk.min() > 0 and risk.max() < 1):
        return None
    common = infer_rounding(risk)
    for step in _STEPS:
        if common and common.step > step - _TOLERANCE:
            break
        if _has_excess_multiples(risk, step) and (
            coarse := infer_rounding(np.rint(risk / step) * step)
        ):
            low = coarse.means[0] if coarse.levels[0] == 0 else step / 4
            high = coarse.means[-1] if coarse.levels[-1] == 1 else 1 - step / 4
            edges = [step / 2, 1 - step / 2]
            levels = np.array([edges[0] - _TOLERANCE, *edges, edges[1] + _TOLERANCE])
            return replace(coarse, levels=levels, means=np.array([low, *edges, high]))
    return common


def _has_excess_multiples(risk: FloatArray, step: float) -> bool:
    """Return whether multiples of `step` near 0 or 1 far outnumber those of any offset grid."""
    distances, unit = np.minimum(risk, 1 - risk), step / _SUBDIVISIONS
    distances = distances[(distances > step / 2) & (distances < (_TESTED_MULTIPLES + 0.5) * step)]
    indices = np.rint(distances / unit).astype(np.int64)
    indices = indices[np.abs(distances - indices * unit) <= _TOLERANCE]
    offsets = indices % _SUBDIVISIONS
    row_counts = np.bincount(offsets, minlength=_SUBDIVISIONS)
    return bool(
        np.unique(indices[offsets == 0]).size >= _MIN_MULTIPLES
        and row_counts[0] >= 2 * row_counts[1:].max() + _MIN_EXCESS_ROWS
    )
