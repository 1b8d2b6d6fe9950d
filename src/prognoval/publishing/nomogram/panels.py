"""An equation's axes, on one ruler of points."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.formatting import quote_text
from prognoval.models.equation import Equation
from prognoval.models.metadata import InputDefinition
from prognoval.publishing.nomogram.effects import PartialEffect, split_into_effects
from prognoval.publishing.nomogram.geometry import (
    AxisSegment,
    InputAxis,
    InputLevel,
    NomogramError,
    PointsPanel,
    Ruler,
    Tick,
    ValueRange,
)
from prognoval.publishing.nomogram.monotone_intervals import (
    MonotoneInterval,
    clip_to_range,
    find_monotone_intervals,
)
from prognoval.publishing.nomogram.text_layout import (
    build_discrete_segments,
    format_tick_value,
    measure_text_width,
)
from prognoval.publishing.nomogram.ticks import (
    MonotoneScale,
    build_graduated_segment,
    build_round_ruler,
)
from prognoval.reporting.render.sanitize import sanitize_text

# Of the index, shared among the axes. No risk changes by more than 0.37 times this.
_TOLERANCE = 0.01
_MAX_MERGED_LABEL_WIDTH = 110.0
_MIN_COUNT_RANGE = 5


@dataclass(frozen=True)
class ScaledPanel:
    """A panel, and the linear map from its total points to the prognostic index."""

    panel: PointsPanel
    index_origin: float
    index_per_point: float
    min_total: float
    max_total: float
    error: float
    """The maximum reading error of a total, in points."""

    def compute_index(self, totals: FloatArray) -> FloatArray:
        return self.index_origin + self.index_per_point * totals


@dataclass(frozen=True)
class _EffectProfile:
    effect: PartialEffect

    @cached_property
    def monotone_intervals(self) -> tuple[list[MonotoneInterval], float]:
        ends = self.effect.model_input.range
        return find_monotone_intervals(self.effect, *ends) if ends else ([], 0.0)

    @cached_property
    def missing_values(self) -> list[float]:
        """The effect where an optional input is missing, if it has one."""
        return [] if (value := self.effect.compute_missing_effect()) is None else [value]

    @cached_property
    def values(self) -> list[float]:
        """The effect at each level, or at both ends of each monotone interval."""
        model_input = self.effect.model_input
        if not model_input.levels:
            return [
                value
                for interval in self.monotone_intervals[0]
                for value in (interval.start_effect, interval.end_effect)
            ]
        x = range(len(model_input.levels)) if model_input.is_text else model_input.levels
        return [*map(float, self.effect(np.array(x, np.float64)))]


def build_panel(
    equation: Equation,
    inputs: Mapping[str, InputDefinition],
    cause: str | None,
    *,
    uses_model_points: bool,
) -> ScaledPanel:
    """Return the panel of `equation`.

    The widest axis runs from 0 to 100 points, unless `uses_model_points`.
    """
    blocks = [
        [_EffectProfile(effect) for effect in block]
        for block in split_into_effects(equation, inputs)
    ]
    values = [
        [value for profile in block for value in (*profile.values, *profile.missing_values)]
        for block in blocks
    ]
    lows, highs = (
        np.array([(min(block_values), max(block_values)) for block_values in values])
        .reshape(-1, 2)
        .T
    )
    if not (max_range := float((highs - lows).max(initial=0))) > 1e-12:
        subject = f"the hazard of {quote_text(cause)}" if cause else "the result"
        raise NomogramError(f"No input changes {subject}. Check the coefficients and the ranges.")
    if uses_model_points:
        zeros, index_per_point, start = np.zeros_like(lows), 1.0, equation.constant
        ruler = build_round_ruler(min(0.0, float(lows.min())), max(0.0, float(highs.max())))
    else:
        zeros, index_per_point, start, ruler = lows, max_range / 100, 0.0, Ruler(0.0, 100.0)
    continuous_axis_count = sum(
        any(interval.direction for s in block for interval in s.monotone_intervals[0])
        for block in blocks
    )
    tolerance = (max_range / 1000 if uses_model_points else _TOLERANCE / index_per_point) / max(
        continuous_axis_count, 1
    )
    axes = [
        [
            _build_axis(profile, _PointScale(float(zero), index_per_point, ruler, tolerance))
            for profile in block
        ]
        for block, zero in zip(blocks, zeros, strict=True)
    ]
    return ScaledPanel(
        PointsPanel(cause, ruler, tuple(axis for block in axes for axis in block), start),
        index_origin=equation.constant - start + float(zeros.sum()),
        index_per_point=index_per_point,
        min_total=start + float((lows - zeros).sum()) / index_per_point,
        max_total=start + float((highs - zeros).sum()) / index_per_point,
        error=sum(max(s.error for axis in block for s in axis.segments) for block in axes),
    )


@dataclass(frozen=True)
class _PointScale:
    zero: float
    index_per_point: float
    ruler: Ruler
    tolerance: float

    def to_points[T: (float, FloatArray)](self, effect: T) -> T:
        return (effect - self.zero) / self.index_per_point


def _build_axis(profile: _EffectProfile, point_scale: _PointScale) -> InputAxis:
    effect = profile.effect
    if levels := effect.model_input.levels:
        positions = map(point_scale.to_points, profile.values)
        marks = [
            Tick(position, (level,), _format_level(level))
            for position, level in zip(positions, levels, strict=True)
        ]
        continuous_segments: list[AxisSegment] = []
    else:
        continuous_segments, marks = _build_numeric_segments(profile, point_scale)
    marks += [
        Tick(point_scale.to_points(value), (math.nan,), "missing")
        for value in profile.missing_values
    ]
    description = f"values of {quote_text(effect.input_name)}"
    segments = (
        *continuous_segments,
        *(
            build_discrete_segments(_merge_coincident_marks(marks), point_scale.ruler, description)
            if marks
            else ()
        ),
    )
    if len(segments) == 1:
        segments = (replace(segments[0], caption=""),)
    condition = format_conditions(effect.conditions, effect.inputs)
    title = _format_axis_title(effect.input_name, effect.model_input)
    return InputAxis(effect.input_name, effect.conditions, title, condition, segments)


def format_conditions(
    conditions: Mapping[str, InputLevel], inputs: Mapping[str, InputDefinition]
) -> str:
    """Return text such as `if sex is F`, or "" if there are no `conditions`."""
    parts = [
        f"{_format_axis_title(name, inputs[name])} is {_format_level(level)}"
        for name, level in conditions.items()
    ]
    return f"if {' and '.join(parts)}" if parts else ""


def _format_axis_title(name: str, model_input: InputDefinition) -> str:
    return sanitize_text(
        (model_input.label or name) + (f" ({model_input.unit})" if model_input.unit else "")
    )


def _format_level(level: InputLevel) -> str:
    return sanitize_text(level) if isinstance(level, str) else format_tick_value(level)


def _merge_coincident_marks(marks: Sequence[Tick]) -> list[Tick]:
    """Merge marks that have the same points, as long as the merged label stays short."""
    merged: list[Tick] = []
    for mark in sorted(marks, key=lambda mark: round(mark.position, 9)):
        if merged and abs((last := merged[-1]).position - mark.position) < 1e-9:
            label = f"{last.label} or {mark.label}"
            if measure_text_width(label) <= _MAX_MERGED_LABEL_WIDTH:
                merged[-1] = replace(last, values=last.values + mark.values, label=label)
                continue
        merged.append(mark)
    return merged


def _build_numeric_segments(
    profile: _EffectProfile, point_scale: _PointScale
) -> tuple[list[AxisSegment], list[Tick]]:
    """Return a segment for each monotone interval, and a mark for each flat one."""
    intervals, noise_floor = profile.monotone_intervals
    full_range = ValueRange(intervals[0].value_range.low, intervals[-1].value_range.high)
    segments, flat_intervals = [], [interval for interval in intervals if not interval.direction]
    for before, interval, after in _zip_with_neighbours(intervals):
        if interval.direction:
            ends = []
            for neighbour, is_low in ((before, True), (after, False)):
                value = interval.start_effect if is_low else interval.end_effect
                # A level piece that runs into a scale is read at that scale's end.
                if (
                    neighbour in flat_intervals
                    and abs(neighbour.start_effect - value) <= noise_floor
                ):
                    flat_intervals.remove(neighbour)
                    flat_range = neighbour.value_range
                else:
                    flat_range = None
                ends.append(
                    _build_end_tick(
                        interval.value_range,
                        point_scale.to_points(value),
                        flat_range,
                        full_range,
                        is_low=is_low,
                    )
                )
            segments.append(
                _build_continuous_segment(
                    profile.effect, interval.value_range, ends, point_scale, full_range
                )
            )
    return segments, [
        Tick(
            point_scale.to_points(p.start_effect),
            (p.value_range,),
            _format_range(p.value_range, full_range),
        )
        for p in flat_intervals
    ]


def _zip_with_neighbours(
    intervals: list[MonotoneInterval],
) -> Iterator[tuple[MonotoneInterval | None, MonotoneInterval, MonotoneInterval | None]]:
    return zip([None, *intervals], intervals, [*intervals[1:], None], strict=False)


def _build_end_tick(
    value_range: ValueRange,
    position: float,
    flat_range: ValueRange | None,
    full_range: ValueRange,
    *,
    is_low: bool,
) -> Tick:
    value, is_included = (
        (value_range.low, value_range.includes_low)
        if is_low
        else (value_range.high, value_range.includes_high)
    )
    if flat_range:
        flat_range = (
            replace(flat_range, includes_high=True)
            if is_low
            else replace(flat_range, includes_low=True)
        )
        return Tick(position, (value, flat_range), _format_range(flat_range, full_range))
    return Tick(
        position,
        (value,),
        ("" if is_included else ">" if is_low else "<") + format_tick_value(value),
    )


def _build_continuous_segment(
    effect: PartialEffect,
    value_range: ValueRange,
    ends: list[Tick],
    point_scale: _PointScale,
    full_range: ValueRange,
) -> AxisSegment:
    def to_position(x: FloatArray) -> FloatArray:
        return point_scale.to_points(effect(clip_to_range(value_range, x)))

    may_be_count = (
        full_range.high - full_range.low >= _MIN_COUNT_RANGE and full_range.low.is_integer()
    )
    scale = MonotoneScale(
        to_position,
        point_scale.ruler,
        point_scale.tolerance,
        prefers_integers=may_be_count or effect.model_input.integer,
    )
    segment = build_graduated_segment(scale, ends[0], ends[1], (value_range.low, value_range.high))
    covered = [
        value_range,
        *(value for end in ends for value in end.values if isinstance(value, ValueRange)),
    ]
    first, last = min(covered, key=lambda s: s.low), max(covered, key=lambda s: s.high)
    return replace(
        segment,
        caption=_format_range(
            ValueRange(first.low, last.high, first.includes_low, last.includes_high)
        ),
    )


def _format_range(value_range: ValueRange, full_range: ValueRange | None = None) -> str:
    """Return text such as `40 to <60`. An end that is also an end of `full_range` is omitted."""
    low, high = format_tick_value(value_range.low), format_tick_value(value_range.high)
    if value_range.low == value_range.high:
        return low
    starts_at_minimum = (
        full_range is not None and value_range.low == full_range.low and value_range.includes_low
    )
    ends_at_maximum = (
        full_range is not None and value_range.high == full_range.high and value_range.includes_high
    )
    if starts_at_minimum and not ends_at_maximum:
        return ("\N{LESS-THAN OR EQUAL TO}" if value_range.includes_high else "<") + high
    if ends_at_maximum and not starts_at_minimum:
        return ("\N{GREATER-THAN OR EQUAL TO}" if value_range.includes_low else ">") + low
    low_prefix = "" if value_range.includes_low else ">"
    high_prefix = "" if value_range.includes_high else "<"
    return f"{low_prefix}{low} to {high_prefix}{high}"
