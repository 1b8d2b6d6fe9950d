"""Conversions that keep a float equal to the decimal that the user entered.

A risk that equals a threshold must not fall below it through a rounding error.
"""

import numpy as np
from numpy.typing import NDArray

from prognoval.core.arrays import FloatArray

_EXACT_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_BLOCK_SIZE = 2**14


def from_percent(percentages: FloatArray) -> FloatArray:
    """Divide by 100 so that 2.9 gives 0.029, where plain division gives 0.028999999999999998."""
    with np.errstate(over="ignore"):
        digits = np.rint(percentages * 1e13)
    # Both operands are exact integers, so the quotient is the nearest double to the decimal.
    is_short_decimal = (digits / 1e13 == percentages) & (np.abs(digits) < 2**53)
    return np.where(is_short_decimal, digits / 1e15, percentages / 100)


def upcast_to_float64(values: NDArray[np.floating]) -> FloatArray:
    """Return doubles in which a float32 0.7 is 0.7, not 0.699999988. Ranks are unchanged."""
    upcast = np.empty(len(values))
    for start in range(0, len(values), _BLOCK_SIZE):
        upcast[start : start + _BLOCK_SIZE] = _upcast_block(values[start : start + _BLOCK_SIZE])
    return upcast


def _upcast_block(values: NDArray[np.floating]) -> FloatArray:
    with np.errstate(all="ignore"):
        upcast = values.astype(np.float64)
        magnitude = np.floor(np.log10(np.abs(values))).astype(np.intp)
        scale = _EXACT_POWERS_OF_TEN.take(
            np.finfo(values.dtype).precision - 1 - magnitude, mode="clip"
        )
        rounded = np.rint(upcast * scale) / scale
        return np.where(rounded.astype(values.dtype) == values, rounded, upcast)
