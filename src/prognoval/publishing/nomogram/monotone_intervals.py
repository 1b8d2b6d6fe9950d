"""Splits the range of a numeric input into intervals on which its effect is monotone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.formatting import quote_text
from prognoval.publishing.nomogram.effects import PartialEffect
from prognoval.publishing.nomogram.geometry import NomogramError, ValueRange
from prognoval.terms import tree

MAX_INTERVALS = 60
_END_OFFSETS = np.geomspace(1e-7, 1e-3, 60, endpoint=False)
_UNIT_GRID = np.concatenate(
    [[0], _END_OFFSETS, np.linspace(0, 1, 1001)[1:-1], 1 - _END_OFFSETS[::-1], [1]]
)


@dataclass(frozen=True)
class MonotoneInterval:
    """A range of an input over which its effect is monotone."""

    value_range: ValueRange
    start_effect: float
    """The effect at its low end, approached from within."""
    end_effect: float
    direction: int
    """1 if it rises, -1 if it falls and 0 if it is level."""


def clip_to_range(value_range: ValueRange, values: FloatArray) -> FloatArray:
    """Clip `values` to `value_range`, moving those at an open end just inside it."""
    step = min(
        1e-13 * max(abs(value_range.low), abs(value_range.high)),
        (value_range.high - value_range.low) / 2,
    )
    low, high = (
        value_range.low + step * (not value_range.includes_low),
        value_range.high - step * (not value_range.includes_high),
    )
    return np.clip(values, low, high)


def find_monotone_intervals(
    effect: PartialEffect, low: float, high: float
) -> tuple[list[MonotoneInterval], float]:
    """Return the intervals in order, and the rounding error of a difference in effect."""
    breakpoints = sorted({low, high, *_find_breakpoints(effect, low, high)})
    _check_interval_count(effect, len(breakpoints))
    breakpoint_values = effect(np.array(breakpoints)).tolist()
    values = effect(_make_grid(low, high))
    noise_floor = 1e-6 * float(np.ptp([*values, *breakpoint_values])) + 1e-12 * float(
        np.abs(values).max()
    )
    intervals: list[MonotoneInterval] = []
    for point, value, following in zip(
        breakpoints, breakpoint_values, [*breakpoints[1:], None], strict=True
    ):
        intervals.append(MonotoneInterval(ValueRange(point, point), value, value, 0))
        if following is not None:
            intervals += _split_at_extrema(
                effect, ValueRange(point, following, False, False), noise_floor
            )
    intervals = _merge_intervals(intervals, noise_floor)
    _check_interval_count(effect, len(intervals))
    return intervals, noise_floor


def _check_interval_count(effect: PartialEffect, count: int) -> None:
    if count > MAX_INTERVALS:
        raise NomogramError(
            f"The effect of {quote_text(effect.input_name)} turns or jumps more than "
            f"{MAX_INTERVALS} times. Narrow its range."
        )


def _make_grid(low: float, high: float) -> FloatArray:
    return np.unique(np.clip(np.append(low + (high - low) * _UNIT_GRID[:-1], high), low, high))


def _find_breakpoints(effect: PartialEffect, low: float, high: float) -> Iterator[float]:
    """Yield the values at which a term may jump, bend sharply or be undefined."""
    nodes = [node for term in effect.terms for node in tree.iter_nodes(term.node)]
    literals = [n.value for n in nodes if isinstance(n, tree.Number) and low < n.value < high]
    grid = np.union1d(_make_grid(low, high), literals)
    pairs = [pair for node in nodes for pair in _list_critical_pairs(node)]
    for node in nodes:
        is_step = isinstance(node, tree.Call) and node.function in ("round", "floor")
        # Finer steps than these are drawn as a line, whose error is measured.
        if is_step and (steps := np.unique(effect.evaluate_node(node, grid))).size < MAX_INTERVALS:
            pairs += [(node, tree.Number(step + 0.5)) for step in steps[:-1].tolist()]
    for left, right in dict.fromkeys(pairs):
        difference = tree.Arithmetic("-", left, right)

        def compute_sign(x: FloatArray, difference: tree.Node = difference) -> FloatArray:
            return np.nan_to_num(np.sign(effect.evaluate_node(difference, x)[0]))

        changes = np.flatnonzero(np.diff(compute_sign(grid)))
        _check_interval_count(effect, len(changes) // 2)
        yield from (
            _find_sign_change(compute_sign, grid[i], grid[i + 1], high - low) for i in changes
        )


def _list_critical_pairs(node: tree.Node) -> Iterator[tuple[tree.Node, tree.Node]]:
    """Yield pairs of expressions at whose equality the behaviour of `node` changes."""
    match node:
        case tree.Comparison(operands):
            yield from pairwise(operands)
        case tree.Call("min" | "max", arguments):
            yield from combinations(arguments, 2)
        case tree.InNumbers(operand, numbers) | tree.Spline(_, operand, tuple(numbers)):
            yield from ((operand, tree.Number(number)) for number in numbers)
        case tree.Call(_, (operand,)) | tree.Arithmetic("/", _, operand):
            yield operand, tree.Number(0)
        case tree.Arithmetic("^", operand):
            yield operand, tree.Number(0)


def _find_sign_change(
    compute_sign: Callable[[FloatArray], FloatArray], low: float, high: float, range_width: float
) -> float:
    scale = max(abs(low), abs(high))
    for _ in range(7):
        grid = np.linspace(low, high, 257)
        changed = max(1, int((compute_sign(grid) != compute_sign(grid[:1])).argmax()))
        low, high = grid[changed - 1], grid[changed]
    if abs(high) < 1e-12 * range_width:
        return 0.0
    return next(
        _list_roundings(float(high), lambda candidate: abs(candidate - high) <= 1e-14 * scale)
    )


def _list_roundings(value: float, is_acceptable: Callable[[float], bool]) -> Iterator[float]:
    """Yield the acceptable roundings of `value`, from the fewest digits to `value` itself."""
    yield from filter(is_acceptable, [0.0, *(float(f"{value:.{n}g}") for n in range(1, 16))])
    yield value


def _split_at_extrema(
    effect: PartialEffect, value_range: ValueRange, noise_floor: float
) -> Iterator[MonotoneInterval]:
    """Split `value_range`, which contains no breakpoint, at the local extrema of `effect`."""
    grid = _make_grid(value_range.low, value_range.high)
    values = effect(clip_to_range(value_range, grid))
    if np.ptp(values) <= noise_floor:
        yield MonotoneInterval(value_range, float(values[0]), float(values[0]), 0)
        return
    extrema = sorted(
        {
            _round_extremum(effect, grid, values, i, noise_floor)
            for i in _find_extremum_indices(values, noise_floor)
        }
    )
    for low, high in pairwise([value_range.low, *extrema, value_range.high]):
        part = ValueRange(low, high, low != value_range.low, high != value_range.high)
        start, end = effect(clip_to_range(part, np.array([low, high]))).tolist()
        yield MonotoneInterval(part, start, end, 1 if end > start else -1)


def _find_extremum_indices(values: FloatArray, noise_floor: float) -> Iterator[int]:
    direction, extreme = 0.0, 0
    for index, value in enumerate(values.tolist()):
        change = value - values[extreme]
        if direction * change > 0:
            extreme = index
        elif abs(change) > noise_floor:
            if direction:
                yield extreme
            direction, extreme = np.sign(change), index


def _round_extremum(
    effect: PartialEffect, grid: FloatArray, values: FloatArray, index: int, noise_floor: float
) -> float:
    """Return a round value near the extremum, where the effect is nearly flat."""
    extremum, value_tolerance = (
        float(grid[index]),
        min(300 * noise_floor, float(np.ptp(values)) / 20),
    )
    max_distance = min(extremum - grid[0], grid[-1] - extremum) / 4

    def is_acceptable(candidate: float) -> bool:
        return bool(
            abs(candidate - extremum) <= max_distance
            and abs(effect(np.array([candidate]))[0] - values[index]) <= value_tolerance
        )

    return next(_list_roundings(extremum, is_acceptable))


def _merge_intervals(
    intervals: list[MonotoneInterval], noise_floor: float
) -> list[MonotoneInterval]:
    merged = intervals[:1]
    for interval in intervals[1:]:
        last = merged[-1]
        is_point = any(
            neighbour.value_range.low == neighbour.value_range.high
            for neighbour in (last, interval)
        )
        if abs(last.end_effect - interval.start_effect) > noise_floor:
            merged.append(interval)
        elif is_point or last.direction == interval.direction:
            value_range = replace(
                last.value_range,
                high=interval.value_range.high,
                includes_high=interval.value_range.includes_high,
            )
            merged[-1] = MonotoneInterval(
                value_range,
                last.start_effect,
                interval.end_effect,
                last.direction or interval.direction,
            )
        else:
            merged.append(
                replace(interval, value_range=replace(interval.value_range, includes_low=True))
            )
    return merged
