"""Pairs of columns that together reveal an outcome which neither reveals alone."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from prognoval.commands.broker.seal.leaks import MIN_CORRELATED_ROWS, LeakScreen, correlate_ranks
from prognoval.core.arrays import FloatArray

_MIN_CORRELATION = 0.95
_MAX_RESIDUAL_RATIO = 0.25
"""A pair's residual variance must be at most this fraction of that of its better column."""
_FALSE_ALARM_RATE = 1e-3
_SEARCH_ROW_COUNT = 300
_SEARCH_R_SQUARED = 0.8
_BLOCK_SIZE = 256


def find_date_pairs(
    screen: LeakScreen, dates: Mapping[int, FloatArray]
) -> Iterator[tuple[int, int]]:
    """Yield the keys of a later and an earlier date whose difference reveals the outcome.

    The difference may be the follow-up of only those with the event, or of only those without.
    """
    subsets = (np.ones_like(screen.event), screen.event, ~screen.event)
    time = None if screen.time is None else screen.time.to_numpy()
    for later, earlier in combinations(dates, 2):
        difference = dates[later] - dates[earlier]
        if np.nansum(np.sign(difference)) < 0:
            later, earlier, difference = earlier, later, -difference
        pair = (dates[later], dates[earlier])
        if screen.separates_events(difference) or (
            time is not None
            and any(
                _is_follow_up(difference[rows], [x[rows] for x in pair], time[rows], len(dates))
                for rows in subsets
            )
        ):
            yield later, earlier


def find_numeric_pairs(
    screen: LeakScreen, numbers: Mapping[int, FloatArray]
) -> Iterator[tuple[int, int]]:
    """Yield the keys of a column to withhold and its partner, if they combine to the follow-up.

    Any linear combination counts, so the columns may have different units. Of a difference, such as
    age at exit minus age at entry, the minuend is withheld. Of a sum, both terms are.
    """
    if screen.time is None or len(numbers) < 2:
        return
    keys, time = list(numbers), screen.time.to_numpy()
    rows = slice(None, None, 1 + time.size // _SEARCH_ROW_COUNT)
    sample = np.column_stack([_standardize(numbers[key][rows]) for key in keys])
    for first, second in _search_pairs(sample, _standardize(time[rows])):
        pair = np.column_stack([_standardize(numbers[keys[i]]) for i in (first, second)])
        complete = ~np.isnan(pair).any(axis=1)
        design = np.column_stack([pair[complete], np.ones(complete.sum())])
        slopes = np.linalg.lstsq(design, _standardize(time)[complete])[0][:2]
        if _is_follow_up(pair @ slopes, list(pair.T), time, len(keys)):
            if slopes[0] > 0 or slopes[1] < 0:
                yield keys[first], keys[second]
            if slopes[1] > 0 or slopes[0] < 0:
                yield keys[second], keys[first]


def _is_follow_up(
    combined: FloatArray, pair: list[FloatArray], time: FloatArray, column_count: int
) -> bool:
    correlation, row_count = correlate_ranks(combined, time)
    if correlation < _MIN_CORRELATION:
        return False
    residual = max(1 - correlation**2, 0)
    residual_alone = min(1 - correlate_ranks(column, time)[0] ** 2 for column in pair)
    # The null probability of an R-squared this high with two regressors, times the pairs tried.
    p_value = residual ** ((row_count - 3) / 2) * column_count**2 / 2
    return bool(residual < _MAX_RESIDUAL_RATIO * residual_alone and p_value < _FALSE_ALARM_RATE)


def _standardize(values: FloatArray) -> FloatArray:
    """Centre on the median and scale to [-1, 1], so that no sum of squares overflows."""
    observed = values[~np.isnan(values)] / 4
    centre = np.median(observed) if observed.size else 0
    return (values / 4 - centre) / (np.abs(observed - centre).max(initial=0) or 1)


def _search_pairs(sample: FloatArray, time: FloatArray) -> Iterator[tuple[int, int]]:
    """Yield the pairs of columns whose regression explains most of `time`, on their shared rows."""
    is_observed, values = (~np.isnan(sample)).astype(np.float64), np.nan_to_num(sample)
    squares, t = values**2, time[:, None]
    for start in range(0, sample.shape[1], _BLOCK_SIZE):
        block, rest = slice(start, start + _BLOCK_SIZE), slice(start, None)
        in_x, x, in_y, y = (
            is_observed[:, block],
            values[:, block],
            is_observed[:, rest],
            values[:, rest],
        )
        count = in_x.T @ in_y
        with np.errstate(all="ignore"):  # A constant column gives NaN, which is no candidate.
            sum_x, sum_y, sum_t = x.T @ in_y, in_x.T @ y, (in_x * t).T @ in_y
            xx = squares[:, block].T @ in_y - sum_x**2 / count
            yy = in_x.T @ squares[:, rest] - sum_y**2 / count
            tt = (in_x * t**2).T @ in_y - sum_t**2 / count
            xy = x.T @ y - sum_x * sum_y / count
            xt = (x * t).T @ in_y - sum_x * sum_t / count
            yt = (in_x * t).T @ y - sum_y * sum_t / count
            r_squared = (yy * xt**2 - 2 * xy * xt * yt + xx * yt**2) / ((xx * yy - xy**2) * tt)
        is_candidate = (r_squared >= _SEARCH_R_SQUARED) & (count >= MIN_CORRELATED_ROWS)
        for first, second in np.argwhere(np.triu(is_candidate, 1)).tolist():
            yield start + first, start + second
