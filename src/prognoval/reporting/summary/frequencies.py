"""Formats proportions as natural frequencies, such as `39 (31 to 47)` of 100 patients."""

from dataclasses import replace

from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_interval

_DENOMINATORS = (100, 1_000, 10_000, 100_000, 1_000_000)
_MIN_COUNT = 10
"""A count below this is too coarse for a comparison."""


def choose_denominator(*proportions: float | None) -> int:
    """Return the smallest round denominator that suits all of `proportions`.

    The largest must give a count of at least `_MIN_COUNT`, and the smallest at least 1.
    """
    magnitudes = [abs(proportion) for proportion in proportions if proportion] or [1]
    candidates = (
        denominator
        for denominator in _DENOMINATORS
        if round(denominator * max(magnitudes)) >= _MIN_COUNT
        and round(denominator * min(magnitudes)) >= 1
    )
    return next(candidates, _DENOMINATORS[-1])


def format_frequency(proportion: float, denominator: int, *, is_proportion: bool = True) -> str:
    """Return `proportion` as a count out of `denominator`.

    Only 0 is written as 0 and, if `is_proportion`, only 1 is written as the whole denominator.
    """
    count = round(proportion * denominator)
    if count == 0 and proportion > 0:
        return "under 1"
    if is_proportion and count == denominator and proportion < 1:
        return f"over {denominator - 1:,}"
    return f"{count:,}"


def format_frequency_limits(
    row: Estimate, denominator: int, *, complement: bool = False, is_proportion: bool = True
) -> str:
    """Return the limits of `row` as text such as ` (31 to 47)`, or "" if the interval is open."""
    if row.lower is None or row.upper is None:
        return ""
    lower, upper = (1 - row.upper, 1 - row.lower) if complement else (row.lower, row.upper)
    texts = (
        format_frequency(limit, denominator, is_proportion=is_proportion)
        for limit in (lower, upper)
    )
    return f" ({' to '.join(texts)})"


def negate_estimate(row: Estimate) -> Estimate:
    """Return `row` with its sign reversed, so that a negative gain can be stated as a loss."""
    estimate, lower, upper = (x and -x for x in (row.estimate, row.upper, row.lower))
    return replace(row, estimate=estimate, lower=lower, upper=upper)


def format_frequency_difference(row: Estimate, denominator: int = 100) -> str:
    """Return a difference in proportions, such as `2.5 (0.9 to 4.1)`. No limit is rounded to 0."""
    assert row.estimate is not None

    def format_scaled(proportion: float) -> str:
        count = denominator * proportion
        return f"{count:z,.1f}" if abs(count) >= 0.05 else f"{count:z.1g}"

    if row.lower is None or row.upper is None:
        return format_scaled(row.estimate)
    return format_interval(row, format_scaled)
