"""Tests whether risk groups are out of order beyond chance."""

from collections.abc import Sequence
from itertools import combinations

from prognoval.stats.error_budget import ErrorBudget
from prognoval.stats.intervals import Interval, compute_difference_interval

_REFERENCE_RATIO = Interval(1, 0, 1, 1, "reference")


def has_reversal(
    risks: Sequence[Interval | str], ratios: Sequence[Interval | str], budget: ErrorBudget
) -> bool:
    """Return whether some group did significantly better than one with a lower predicted risk.

    `risks` are the groups' observed risks, from the lowest predicted. If there are none, `ratios`
    to the first group serve, and taking those as independent is conservative.
    """
    levels = risks or [_REFERENCE_RATIO, *ratios]
    pairs = list(combinations([level for level in levels if isinstance(level, Interval)], 2))
    differences = (compute_difference_interval(higher, lower, "") for lower, higher in pairs)
    return any(
        interval.upper < 0 and budget.split(len(pairs)).rejects(interval)
        for interval in differences
    )
