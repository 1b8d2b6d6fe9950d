"""The agreement of two assays that measured the same samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError, try_estimate
from prognoval.core.formatting import format_count, format_exact, quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.stats import intervals
from prognoval.stats.agreement import (
    AGREEMENT_LIMIT_SDS,
    JackknifeMoments,
    RegressionLine,
    estimate_limits_of_agreement,
    estimate_mean,
)
from prognoval.stats.intervals import Interval, IntervalSettings
from prognoval.stats.passing_bablok import fit_passing_bablok

MIN_BIN_SIZE = 10
RECOMMENDED_PAIR_COUNT = 40
_MAX_BIN_COUNT = 20
_MAX_VALUE = 1e50
_EQUALITY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ComparisonSpec:
    """The inputs that hold the two assays, and how they are compared."""

    old_name: str
    new_name: str
    is_log_scale: bool
    error_ratio: float
    """The new assay's error variance divided by the old one's, for Deming's regression."""
    settings: IntervalSettings

    @property
    def names(self) -> tuple[str, str]:
        return self.old_name, self.new_name


@dataclass(frozen=True)
class SampleBin:
    """A summary of samples with similar values, which discloses none of them."""

    old_mean: float
    new_mean: float
    midpoint: float
    """The mean of both assays."""
    difference: Interval
    """The mean difference, with its limits of agreement."""


@dataclass(frozen=True, eq=False)
class AssayComparison:
    """The agreement of the assays, on the log scale if `spec` says so.

    A text in place of an estimate is the reason why it is not estimable.
    """

    spec: ComparisonSpec
    pair_count: int
    bias: Interval
    limits_of_agreement: tuple[Interval, Interval]
    concordance: Interval | str
    correlation: Interval | str
    lines: Mapping[str, RegressionLine | str]
    """By method. Each gives the new value from the old."""
    significant_slope: Interval | None
    """The Passing-Bablok slope, if it differs significantly from 1."""
    is_bias_significant: bool
    scatter_ratio: float | None
    """The residual SD at high values over that at low values, if it is more than 2."""
    is_positive: bool
    """Whether every value is above 0."""
    overall: SampleBin
    bins: tuple[SampleBin, ...]


def compare_assays(inputs: ModelInputs, spec: ComparisonSpec) -> AssayComparison:
    """Return the agreement of the two assays in `inputs`.

    Raises:
        InputError: If there are too few samples, or the values are unusable.
    """
    if inputs.size < MIN_BIN_SIZE:
        raise InputError(
            f"Only {format_count(inputs.size, 'sample')} were measured by both assays. At least "
            f"{MIN_BIN_SIZE} are needed, and {RECOMMENDED_PAIR_COUNT} are usual."
        )
    _check_no_total_row(inputs, spec.names)
    old, new = (_get_scaled_values(inputs, name, spec.is_log_scale) for name in spec.names)
    moments, settings = JackknifeMoments.from_pairs(old, new), spec.settings
    passing_bablok = try_estimate(lambda: fit_passing_bablok(old, new, settings))
    deming = try_estimate(lambda: moments.fit_deming(spec.error_ratio, settings))
    least_squares = try_estimate(lambda: moments.fit_least_squares(settings))
    bias, slope = estimate_mean(new - old, settings), None
    # The intercept is not tested: far from 0 it repeats the slope's test, and misses a shift.
    test_settings = replace(settings, degrees_of_freedom=old.size - 1)
    if not isinstance(passing_bablok, str) and _is_significant(
        passing_bablok.slope, 1, test_settings
    ):
        slope = passing_bablok.slope
    return AssayComparison(
        spec=spec,
        pair_count=old.size,
        bias=bias,
        limits_of_agreement=estimate_limits_of_agreement(new - old, settings),
        concordance=try_estimate(lambda: moments.estimate_concordance(settings)),
        correlation=try_estimate(lambda: moments.estimate_correlation(settings)),
        lines={"passing_bablok": passing_bablok, "deming": deming, "least_squares": least_squares},
        significant_slope=slope,
        is_bias_significant=_is_significant(bias, 0, test_settings),
        scatter_ratio=None if spec.is_log_scale else _compute_scatter_ratio(old, new, deming),
        is_positive=bool(min(old.min(), new.min()) > 0),
        overall=_summarize_bin(old, new),
        bins=tuple(_summarize_bin(old[rows], new[rows]) for rows in _assign_bins(old + new)),
    )


def get_marker_values(inputs: ModelInputs, name: str) -> FloatArray:
    """Return the input `name`. Raises InputError if it is constant or implausibly large."""
    values = np.asarray(inputs[name], np.float64)
    if np.abs(values).max() > _MAX_VALUE:
        location = inputs.format_location(int(np.abs(values).argmax()))
        raise InputError(f"{quote_text(name)} is beyond 1e50 at {location}. Correct it.")
    if np.ptp(values) < 1 / _MAX_VALUE:
        raise InputError(f"{quote_text(name)} is the same for every sample. Name another column.")
    return values


def _check_no_total_row(inputs: ModelInputs, names: tuple[str, str]) -> None:
    """A table of numbers alone has no label by which a row of totals could be detected."""
    values = np.array([get_marker_values(inputs, name) for name in names])
    is_sum = np.isclose(values.sum(axis=1, keepdims=True), 2 * values, rtol=1e-4, atol=0)
    for row in np.flatnonzero((is_sum & (values != 0)).all(axis=0)):
        raise InputError(
            f"At {inputs.format_location(int(row))}, both assays hold the sum of all the other "
            "rows. Delete that row of totals."
        )


def _get_scaled_values(inputs: ModelInputs, name: str, is_log_scale: bool) -> FloatArray:
    values = get_marker_values(inputs, name)
    if is_log_scale and values.min() <= 0:
        raise InputError(
            f"--log needs values above 0, but {quote_text(name)} is {format_exact(values.min())} "
            f"at {inputs.format_location(int(values.argmin()))}. Leave out --log."
        )
    return np.log(values) if is_log_scale else values


def _is_significant(interval: Interval, null_value: float, settings: IntervalSettings) -> bool:
    """Test at half the significance level, since both the slope and the bias are tested."""
    if interval.lower - _EQUALITY_TOLERANCE <= null_value <= interval.upper + _EQUALITY_TOLERANCE:
        return False
    if intervals.is_zero_se(interval.upper - interval.lower):
        return True
    p_value = intervals.compute_p_value(interval.transform_linearly(1, -null_value), settings)
    return p_value < (1 - settings.level) / 2


def _compute_scatter_ratio(
    old: FloatArray, new: FloatArray, line: RegressionLine | str
) -> float | None:
    if isinstance(line, str):
        return None
    residuals, is_high = new - line.predict(old), old + new > np.median(old + new)
    halves = residuals[~is_high], residuals[is_high]
    if min(half.size for half in halves) < 2 * MIN_BIN_SIZE:
        return None
    low_sd, high_sd = (float(half.std()) for half in halves)
    return high_sd / low_sd if high_sd > 2 * low_sd > _EQUALITY_TOLERANCE * new.std() else None


def _assign_bins(values: FloatArray) -> list[Int64Array]:
    """Return the row indices of consecutive bins of `values`. Ties share a bin."""
    order = np.argsort(values)
    sorted_values, row_count = values[order], values.size
    bin_count, starts = min(row_count // MIN_BIN_SIZE, _MAX_BIN_COUNT), [0]
    boundaries = sorted_values[np.arange(1, bin_count) * row_count // bin_count]
    for start in sorted_values.searchsorted(boundaries).tolist():
        if min(start - starts[-1], row_count - start) >= MIN_BIN_SIZE:
            starts.append(start)
    return np.split(order, starts[1:])


def _summarize_bin(old: FloatArray, new: FloatArray) -> SampleBin:
    mean, margin = float((new - old).mean()), AGREEMENT_LIMIT_SDS * float((new - old).std(ddof=1))
    difference = Interval(mean, 0, mean - margin, mean + margin, "")
    return SampleBin(
        float(old.mean()), float(new.mean()), float((old + new).mean()) / 2, difference
    )
