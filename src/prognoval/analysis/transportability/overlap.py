"""Detects patients shared by two cohorts: equal inputs and outcomes, more often than by chance.

Ids are no evidence, since unrelated cohorts reuse them. Each of four tests suits data of one
granularity, and returns the number of shared patients that it can demonstrate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr, gammaln, logsumexp, pdtrc
lazy import polars as pl

from prognoval.analysis.transportability.joined_inputs import join_inputs
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import ModelInputSpec

_ALPHA = 1e-4
"""The false positive rate of each test, between cohorts that share no patient."""
_MIN_DISTINCT_VALUES = 20
"""The minimum for a measurement. Flags and grades are too correlated to treat as independent."""
_MIN_PATTERN_SIZE = 10
"""The number of patients that a pattern needs to enter the chi-square test."""
_COARSE_DUPLICATE_PROPORTION = 0.9
_NEIGHBOUR_OFFSETS = (-2, -1, 1, 2)


@dataclass(frozen=True)
class CohortOverlap:
    """The estimated overlap between the development and validation cohorts."""

    shared_count: int
    """The approximate number of shared patients, or 0 if chance could explain the matches."""
    patient_count: int
    is_coarse: bool
    """Whether nearly all patients have a duplicate by chance, so that only a large overlap is
    detectable.
    """


@dataclass(frozen=True, eq=False)
class _PatternCounts:
    """The number of patients in each cohort with each combination of inputs and outcome."""

    development: FloatArray
    validation: FloatArray
    first_row: np.ndarray


def estimate_overlap(
    development: Cohort, validation: Cohort, input_specs: Sequence[ModelInputSpec]
) -> CohortOverlap:
    """Return the overlap of two cohorts, each of which holds a patient only once."""
    sizes = development.outcome.status.size, validation.outcome.status.size
    if validation.source.sha256 and validation.source.sha256 == development.source.sha256:
        return CohortOverlap(sizes[1], sizes[1], False)
    columns = [first.values for first in join_inputs(input_specs, development, validation)]
    pairs = zip(development.predictions, validation.predictions, strict=True)
    predictions = (
        [] if columns else [np.append(first.values, second.values) for first, second in pairs]
    )
    columns.append(
        np.append(development.outcome.status, validation.outcome.status).astype(np.float64)
    )
    if development.outcome.is_time_to_event and validation.outcome.is_time_to_event:
        columns.append(
            np.append(development.outcome.follow_up_time, validation.outcome.follow_up_time)
        )
    # Seven digits survive most exports. Predictions move together, so one counts as a measurement.
    measurements, other_predictions = (
        [_round_to_float32(column) for column in column_group]
        for column_group in ([*predictions[:1], *columns], predictions[1:])
    )
    patterns = _count_patterns([*other_predictions, *measurements], sizes[0])
    estimates = [
        _estimate_from_rare_matches(patterns, measurements),
        _estimate_from_split_pairs(patterns),
        _estimate_from_underdispersion(patterns),
    ]
    if validation.outcome.is_time_to_event and (patterns.development * patterns.validation).any():
        estimates.append(_estimate_from_equal_times([*other_predictions, *measurements], sizes[0]))
    max_shared = np.minimum(patterns.development, patterns.validation).sum()
    shared_count = max(round(min(max(estimates), max_shared)), any(estimates))
    return CohortOverlap(
        shared_count,
        sizes[1],
        _estimate_duplicate_probability(patterns.development) > _COARSE_DUPLICATE_PROPORTION,
    )


def _round_to_float32(values: FloatArray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32) + np.float32(0)


def _count_patterns(columns: Sequence[np.ndarray], development_size: int) -> _PatternCounts:
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
    row = pl.col("row")
    counts = (
        frame.with_row_index("row")
        .group_by(frame.columns)
        .agg(
            there=(row < development_size).sum(),
            here=(row >= development_size).sum(),
            first=row.min(),
        )
    )
    development, validation = (
        counts[name].to_numpy().astype(np.float64) for name in ("there", "here")
    )
    return _PatternCounts(development, validation, counts["first"].to_numpy())


def _estimate_duplicate_probability(counts: FloatArray) -> float:
    """Return the Good-Turing estimate of the probability that a new patient matches one of
    `counts`.
    """
    return float(counts[counts > 1].sum() / counts.sum())


def _estimate_excess_matches(patterns: _PatternCounts) -> float:
    """Return the number of validation patients with a match, minus those expected by chance."""
    chance_probability, patient_count = (
        _estimate_duplicate_probability(patterns.development),
        patterns.validation.sum(),
    )
    matched = patterns.validation[patterns.development > 0].sum()
    return (
        float((matched - chance_probability * patient_count) / (1 - chance_probability))
        if chance_probability < 1
        else 0.0
    )


def _estimate_from_rare_matches(patterns: _PatternCounts, columns: Sequence[np.ndarray]) -> float:
    """Estimate the overlap from matches so rare that none would be expected among all pairs."""
    is_in_both = (patterns.development > 0) & (patterns.validation > 0)
    if not is_in_both.any():
        return 0
    is_repeated = patterns.development + patterns.validation > 1
    rows = patterns.first_row[is_repeated]
    log_expected = np.full(
        rows.size, math.log(patterns.development.sum() * patterns.validation.sum())
    )
    for column in columns:
        values, counts = np.unique(column, return_counts=True)
        if values.size >= _MIN_DISTINCT_VALUES:
            log_expected += np.log(counts[values.searchsorted(column[rows])] / column.size)
    is_rare = log_expected < math.log(_ALPHA)
    match_count = np.count_nonzero(is_rare & is_in_both[is_repeated])
    # Rare patterns that repeat within a cohort show that the measurements depend on each other.
    is_repeated_within = is_rare & (
        np.maximum(patterns.development, patterns.validation)[is_repeated] > 1
    )
    if not match_count or is_repeated_within.any():
        return 0
    return max(float(match_count), _estimate_excess_matches(patterns))


def _estimate_from_split_pairs(patterns: _PatternCounts) -> float:
    """Estimate the overlap from patterns of exactly two patients, one in each cohort.

    This is the exact test for an excess of heterozygotes. A difference in case mix only gives
    fewer.
    """
    pairs = patterns.validation[patterns.development + patterns.validation == 2].astype(np.int64)
    development_pairs, split_pairs, validation_pairs = np.bincount(pairs, minlength=3).tolist()
    offsets = np.arange(-(split_pairs // 2), min(development_pairs, validation_pairs) + 1)
    splits = split_pairs + 2 * offsets
    log_weights = splits * math.log(2) - gammaln(splits + 1)
    log_weights -= gammaln(development_pairs - offsets + 1) + gammaln(
        validation_pairs - offsets + 1
    )
    if logsumexp(log_weights[offsets >= 0]) - logsumexp(log_weights) > math.log(_ALPHA):
        return 0
    return max(
        split_pairs - 2 * math.sqrt(development_pairs * validation_pairs),
        _estimate_excess_matches(patterns),
    )


def _estimate_from_equal_times(columns: Sequence[np.ndarray], development_size: int) -> float:
    """Estimate the overlap by comparing the matches with those under a neighbour's follow-up time.

    The last two of `columns` are the status and the time.
    """
    frame = pl.DataFrame({str(index): column for index, column in enumerate(columns[:-1])})
    rows = pl.DataFrame({"rest": frame.hash_rows(), "status": columns[-2], "time": columns[-1]})
    # A pattern that repeats within a cohort is no evidence: hospitals may have closing dates.
    development, validation = (
        cohort_rows.unique(keep="none").sort("status", "time", "rest")
        for cohort_rows in (rows[:development_size], rows[development_size:])
    )

    def count_matches(shift: int) -> int:
        shifted = validation.with_columns(pl.col("time").shift(shift))
        return shifted.join(development, on=["rest", "time"], how="semi").height

    observed, expected = (
        count_matches(0),
        sum(map(count_matches, _NEIGHBOUR_OFFSETS)) / len(_NEIGHBOUR_OFFSETS),
    )
    # Twice as many are allowed for, since neighbours are only roughly alike.
    return observed - expected if observed and pdtrc(observed - 1, 2 * expected + 1) < _ALPHA else 0


def _estimate_from_underdispersion(patterns: _PatternCounts) -> float:
    """Estimate the overlap from pattern proportions that agree better than independent samples
    could.
    """
    development, validation = patterns.development, patterns.validation
    if (development == validation).all():
        log_ways = gammaln(2 * validation + 1) - 2 * gammaln(validation + 1)
        log_total_ways = gammaln(2 * validation.sum() + 1) - 2 * gammaln(validation.sum() + 1)
        # Cohorts seldom have the same size by chance, so this needs less.
        return (
            float(validation.sum())
            if log_ways.sum() - log_total_ways < math.log(100 * _ALPHA)
            else 0
        )
    totals, proportion = (
        development + validation,
        validation.sum() / (development + validation).sum(),
    )
    is_common = totals * min(proportion, 1 - proportion) >= _MIN_PATTERN_SIZE / 2
    if (degrees_of_freedom := np.count_nonzero(is_common) - 1) < 1:
        return 0
    deviations = np.abs(validation - proportion * totals)[is_common]
    variances = (totals * proportion * (1 - proportion))[is_common]
    if chdtr(degrees_of_freedom, (np.square(deviations + 0.5) / variances).sum()) > _ALPHA:
        return 0
    # Sharing m patients leaves 1 - 2m/N of the variance.
    return float(
        (1 - (np.square(deviations) / variances).sum() / degrees_of_freedom) * totals.sum() / 2
    )
