"""Ticks at round values: labelled where there is room, and close enough to interpolate between."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.publishing.nomogram.geometry import AxisSegment, NomogramError, Ruler, Tick
from prognoval.publishing.nomogram.text_layout import (
    LABEL_GAP,
    format_tick_value,
    measure_text_width,
    separate_labels,
)

_MIN_LABEL_SPACING = 19.0
_MIN_TICK_SPACING = 3.0
_MIN_PRINTABLE_SPACING = 1.3
_DEFAULT_DIVISIONS = 5
_MAX_DIVISIONS = 20
_DECADES = 9
_PROBE_FRACTIONS = np.linspace(0, 1, 33)


@dataclass(frozen=True)
class MonotoneScale:
    """A monotone map from values to positions on a ruler."""

    to_position: Callable[[FloatArray], FloatArray]
    ruler: Ruler
    tolerance: float
    is_risk: bool = False
    """A risk scale is read from position to value, so its errors are measured in value."""
    prefers_integers: bool = False
    """The values may be counts, so fractions are marked only where accuracy needs them."""

    def format_label(self, value: float) -> str:
        return f"{format_tick_value(100 * value)}%" if self.is_risk else format_tick_value(value)

    def to_page_x(self, values: Sequence[float]) -> list[float]:
        return [self.ruler.to_page_x(position) for position in self.to_position(np.array(values))]

    def compute_error(self, values: Sequence[float]) -> float:
        """Return the maximum error of linear interpolation between ticks at `values`."""
        between = np.array(values[:-1])[:, None] + np.outer(np.diff(values), _PROBE_FRACTIONS)
        positions = self.to_position(between.ravel()).reshape(between.shape)
        rises = positions[:, -1:] - positions[:, :1]
        errors = np.abs(positions - positions[:, :1] - rises * _PROBE_FRACTIONS)
        if self.is_risk:
            errors *= np.diff(values)[:, None] / np.maximum(np.abs(rises), 1e-300)
        return float(errors.max())


def build_graduated_segment(
    scale: MonotoneScale, first: Tick, last: Tick, ends: tuple[float, float]
) -> AxisSegment:
    """Return a segment with ticks from `first` to `last`, whose values are `ends`."""
    labels = _fill_labels(scale, dict(zip(ends, (first.label, last.label), strict=True)))
    coarse = sorted(
        [
            *labels,
            *(v for pair in pairwise(sorted(labels)) for v in _list_minor_ticks(scale, *pair)),
        ]
    )
    curved_pairs = (
        pair for pair in pairwise(coarse) if scale.compute_error(pair) > scale.tolerance
    )
    fine = {value for pair in curved_pairs for value in _list_minor_ticks(scale, *pair)}
    inner = sorted([*coarse[1:-1], *fine])
    ticks = (
        Tick(position, (value,), labels.get(value, ""), is_fine=value in fine)
        for position, value in zip(scale.to_position(np.array(inner)).tolist(), inner, strict=True)
    )
    if (positioned := separate_labels([first, *ticks, last], scale.ruler)) is None:
        raise NomogramError("An axis has numbers too long to label. Use another unit.")
    return AxisSegment(
        positioned, is_continuous=True, error=scale.compute_error([ends[0], *inner, ends[1]])
    )


def build_ruler_segment(ruler: Ruler, *, prefers_integers: bool) -> AxisSegment:
    """Return the ticks of `ruler` itself."""
    ends = ruler.low, ruler.high
    first, last = (Tick(end, (end,), format_tick_value(end)) for end in ends)
    return build_graduated_segment(
        MonotoneScale(np.asarray, ruler, math.inf, prefers_integers=prefers_integers),
        first,
        last,
        ends,
    )


def build_round_ruler(low: float, high: float) -> Ruler:
    """Return the shortest ruler with round ends that covers `low` to `high`."""
    step = next(step for step in list_round_steps(high - low) if 8 * step <= high - low)
    if low.is_integer() and high.is_integer():
        step = max(step, 1)
    ends = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    return Ruler(*(remove_float_noise(end * step) for end in ends))


def remove_float_noise(value: float) -> float:
    """Round `value` to 13 significant digits."""
    return float(f"{value:.13g}")


def list_round_steps(span: float, digits: Sequence[int] = (5, 1)) -> Iterator[float]:
    """Yield round step sizes for a range of width `span`, from large to small."""
    top = math.ceil(math.log10(span))
    return (digit * 10.0**power for power in range(top, top - _DECADES, -1) for digit in digits)


def list_multiples(step: float, low: float, high: float) -> list[float]:
    """Return the multiples of `step` strictly between `low` and `high`."""
    counts = range(math.floor(low / step), math.ceil(high / step) + 1)
    return [value for count in counts if low < (value := remove_float_noise(count * step)) < high]


def _fill_labels(scale: MonotoneScale, labels: dict[float, str]) -> dict[float, str]:
    """Add progressively finer round values to `labels`, while they fit."""
    for coarser, step in pairwise(list_round_steps(max(labels) - min(labels))):
        for low, high in pairwise(sorted(labels)):
            values = _list_label_candidates(scale, low, high, step, coarser)
            _add_fitting_labels(scale, labels, low, high, values)
    return labels


def _list_label_candidates(
    scale: MonotoneScale, low: float, high: float, step: float, coarser: float
) -> list[float]:
    left, middle, right = scale.to_page_x([low, (low + high) / 2, high])
    length, search_width = abs(right - left), 12 * step
    is_long = length >= 2.5 * _MIN_LABEL_SPACING
    if high - low > search_width:
        # So many steps are worth trying only at a steep end, where coarser ones found no room.
        fraction = abs(middle - left) / length if is_long else 0.5
        if 0.15 < fraction < 0.85:
            return []
        low, high = (low, low + search_width) if fraction > 0.5 else (high - search_width, high)
        return list_multiples(step, low, high)
    error, values = scale.compute_error([low, high]), list_multiples(step, low, high)
    if scale.prefers_integers and step < 1 and error <= 4 * scale.tolerance:
        return []
    if error > scale.tolerance:
        # Where 15 had no room, 14 is not squeezed in.
        return values if is_long or not list_multiples(coarser, low, high) else []
    # A straight scale takes every multiple or none, so that its labels are evenly spaced.
    max_width = max((measure_text_width(scale.format_label(value)) for value in values), default=0)
    return (
        values
        if length * step / (high - low) >= max(max_width + LABEL_GAP, _MIN_LABEL_SPACING)
        else []
    )


def _add_fitting_labels(
    scale: MonotoneScale, labels: dict[float, str], low: float, high: float, values: list[float]
) -> None:
    if not values:
        return
    all_values = [low, high, *values]
    positions = dict(zip(all_values, scale.to_page_x(all_values), strict=True))
    direction, labelled_values = math.copysign(1, positions[high] - positions[low]), [low, high]

    def has_clearance(a: float, b: float) -> bool:
        width = sum(measure_text_width(labels.get(v) or scale.format_label(v)) for v in (a, b)) / 2
        return direction * (positions[b] - positions[a]) >= max(
            width + LABEL_GAP, _MIN_LABEL_SPACING - 2
        )

    for value in values:
        index = bisect(labelled_values, value)
        if has_clearance(labelled_values[index - 1], value) and has_clearance(
            value, labelled_values[index]
        ):
            labelled_values.insert(index, value)
            labels[value] = scale.format_label(value)


def _list_minor_ticks(scale: MonotoneScale, low: float, high: float) -> list[float]:
    """Return evenly spaced values between two labels: a few, or more if accuracy needs them."""
    selected: list[float] = []
    for step in list_round_steps(high - low, (5, 2, 1)):
        if (high - low) / step > _MAX_DIVISIONS + 1e-9:
            break
        values = list_multiples(step, low, high)
        spacings = np.abs(np.diff(scale.to_page_x([low, *values, high])))
        if scale.compute_error([low, *selected, high]) > scale.tolerance:
            selected = values if np.median(spacings) >= _MIN_PRINTABLE_SPACING else selected
        elif len(values) < _DEFAULT_DIVISIONS and (step >= 1 or not scale.prefers_integers):
            is_aligned = any(abs(math.remainder(end, step)) < 1e-6 * step for end in (low, high))
            if (
                is_aligned
                and spacings.min() >= _MIN_TICK_SPACING
                and not _is_uneven(spacings, step)
            ):
                selected = values
    return selected


def _is_uneven(spacings: FloatArray, step: float) -> bool:
    """Return whether steps of 2 divide a gap of 5, which a reader would mistake for thirds."""
    return f"{step:e}".startswith("2") and len(spacings) != _DEFAULT_DIVISIONS
