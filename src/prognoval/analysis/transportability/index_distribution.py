"""The mean, SD and histogram of a model's prognostic index in both cohorts."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from prognoval.analysis.transportability.changes import UNPAIRED_DIFFERENCE_METHOD
from prognoval.core.arrays import FloatArray
from prognoval.core.estimate import to_finite
from prognoval.core.round_numbers import choose_round_edges
from prognoval.metrics.binning import compute_tail_proportion, smooth_small_bars
from prognoval.metrics.interval_rules import INFLUENCE_METHOD
from prognoval.models.metadata import DevelopmentRecord
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import (
    Interval,
    IntervalSettings,
    compute_difference_interval,
    compute_log_interval,
    compute_p_value,
    compute_wald_interval,
)

type IndexScale = Literal["linear_predictor", "points", "logit", "cloglog", "score", "class"]

_MIN_BIN_COUNT, _MAX_BIN_COUNT = 8, 24
_NORMAL_CURVE_POINT_COUNT = 80
_CONSTANT_INDEX_REASON = "every patient has the same index"


@dataclass(frozen=True, eq=False)
class PrognosticIndex:
    """One model's index in one cohort."""

    sample: RankedSample
    values: FloatArray
    """The index in the row order of `sample`."""
    scale: IndexScale

    @classmethod
    def from_predictions(cls, sample: RankedSample) -> PrognosticIndex:
        """Return the predictions of `sample`, with risks on the scale of a regression's link."""
        ranking, kind = sample.ranking, sample.ranking.prediction.kind
        if kind != "risk":
            values = -ranking.values if ranking.prediction.is_negated else ranking.values
            return cls(sample, values, "class" if kind == "class" else "score")
        if sample.time_grid.is_time_to_event:
            return cls(sample, ranking.cloglog, "cloglog")
        return cls(sample, ranking.logit, "logit")

    @property
    def values_in_cohort_order(self) -> FloatArray:
        return self.sample.to_cohort_order(self.values)


@dataclass(frozen=True)
class MomentComparison:
    """The mean or the SD of the index in both cohorts, each as an interval or a reason."""

    development: Interval | str
    validation: Interval | str
    difference: Interval | str
    p_value: float | None = None


@dataclass(frozen=True, eq=False)
class IndexHistogram:
    """The proportion of each cohort in each bin. The outer bins include all values beyond them."""

    edges: FloatArray
    validation: FloatArray
    development: FloatArray | None = None
    normal_curve: tuple[FloatArray, FloatArray] | None = None
    """Without development data, the x and y of a normal density with the recorded moments."""


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexComparison:
    """The distribution of one model's index in both cohorts."""

    scale: IndexScale
    mean: MomentComparison
    sd: MomentComparison
    histogram: IndexHistogram
    membership_auc: Interval | str | None
    """None without development data."""
    lacks_development_size: bool
    """Whether the model file has no patient count, so that its moments are treated as exact."""


def compare_index(
    validation: PrognosticIndex,
    development: PrognosticIndex | DevelopmentRecord,
    membership_auc: Interval | str | None,
    settings: IntervalSettings,
) -> IndexComparison:
    """Compare `validation` with the development data, or with a record that has index moments."""
    development_mean, development_sd = (
        _compute_recorded_moments(development, settings)
        if isinstance(development, DevelopmentRecord)
        else _estimate_moments(development, settings)
    )
    validation_mean, validation_sd = _estimate_moments(validation, settings)
    return IndexComparison(
        scale=validation.scale,
        mean=_compare_moment(development_mean, validation_mean, settings),
        sd=_compare_moment(development_sd, validation_sd, settings),
        histogram=_compute_histogram(validation, development),
        membership_auc=membership_auc,
        lacks_development_size=isinstance(development, DevelopmentRecord)
        and not development.patients,
    )


def estimate_sd_change(
    validation: PrognosticIndex, record: DevelopmentRecord, settings: IntervalSettings
) -> Interval | None:
    """Return the SD of `validation` minus that of `record`, or None if either is unavailable."""
    if not record.index:
        return None
    _, development_sd = _compute_recorded_moments(record, settings)
    _, validation_sd = _estimate_moments(validation, settings)
    difference = _compare_moment(development_sd, validation_sd, settings).difference
    return None if isinstance(difference, str) else difference


def _estimate_moments(
    index: PrognosticIndex, settings: IntervalSettings
) -> tuple[Interval | str, Interval | str]:
    """Return the mean and the SD of `index`."""
    sample, values = index.sample, index.values
    if not np.ptp(values):
        return _CONSTANT_INDEX_REASON, _CONSTANT_INDEX_REASON
    mean = sample.estimate_mean(values).apply_bessel_correction(sample.patient_count)
    correction = values.size / (values.size - 1)
    variance = sample.estimate_mean(np.square(values - mean.value)) * correction
    sd = math.sqrt(variance.value)
    # With two equally common values the first-order error vanishes, though the error does not.
    sd_se = max(variance.compute_se() / (2 * sd), sd / sample.effective_sample_size)
    return (
        compute_wald_interval(mean.value, mean.compute_se(), settings, INFLUENCE_METHOD),
        compute_log_interval(sd, sd_se, settings, INFLUENCE_METHOD),
    )


def _compute_recorded_moments(
    record: DevelopmentRecord, settings: IntervalSettings
) -> tuple[Interval, Interval]:
    """Return the mean and SD with normal-theory errors, which are 0 without a patient count."""
    assert record.index
    mean, sd = record.index.mean, record.index.sd
    se = sd / math.sqrt(record.patients or math.inf)
    normal_settings = IntervalSettings(settings.level)
    return (
        compute_wald_interval(mean, se, normal_settings, ""),
        compute_wald_interval(sd, se / math.sqrt(2), normal_settings, ""),
    )


def _compare_moment(
    development: Interval | str, validation: Interval | str, settings: IntervalSettings
) -> MomentComparison:
    if isinstance(development, str) or isinstance(validation, str):
        return MomentComparison(development, validation, _CONSTANT_INDEX_REASON)
    difference = compute_difference_interval(validation, development, UNPAIRED_DIFFERENCE_METHOD)
    p_value = to_finite(compute_p_value(difference, settings))
    return MomentComparison(development, validation, difference, p_value)


def _compute_histogram(
    validation: PrognosticIndex, development: PrognosticIndex | DevelopmentRecord
) -> IndexHistogram:
    limits = [*_compute_plot_limits(validation), *_compute_plot_limits(development)]
    bin_count = int(np.clip(validation.values.size**0.5, _MIN_BIN_COUNT, _MAX_BIN_COUNT))
    edges = choose_round_edges(min(limits), max(limits), bin_count)
    proportions = _compute_bin_proportions(validation, edges)
    if isinstance(development, PrognosticIndex):
        return IndexHistogram(edges, proportions, _compute_bin_proportions(development, edges))
    if not (development.index and (sd := development.index.sd)):
        return IndexHistogram(edges, proportions)
    x = np.linspace(edges[0], edges[-1], _NORMAL_CURVE_POINT_COUNT)
    z, standardized_width = (x - development.index.mean) / sd, (edges[1] - edges[0]) / sd
    y = np.exp(-z * z / 2) * standardized_width / math.sqrt(2 * math.pi)
    return IndexHistogram(edges, proportions, normal_curve=(x, y))


def _compute_plot_limits(index: PrognosticIndex | DevelopmentRecord) -> list[float]:
    if isinstance(index, DevelopmentRecord):
        assert index.index
        return [index.index.mean + sign * 2.5 * index.index.sd for sign in (-1, 1)]
    tail = compute_tail_proportion(index.sample.unweighted.patient_count, 0.001)
    return [*np.quantile(index.values, [tail, 1 - tail])]


def _compute_bin_proportions(index: PrognosticIndex, edges: FloatArray) -> FloatArray:
    sample, bin_count = index.sample, edges.size - 1
    bins = edges[1:-1].searchsorted(index.values, side="right")
    proportions = np.bincount(bins, sample.counts, bin_count) / sample.patient_count
    return smooth_small_bars(proportions, np.bincount(bins, sample.unweighted.counts, bin_count))
