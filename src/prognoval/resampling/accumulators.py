"""Constant-size accumulators of the results of resamples, and the limit on failed resamples."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.evaluator import MetricKey, MetricValues
from prognoval.stats.intervals import Interval

MAX_FAILURE_RATE = 0.1
"""Failures are rarely random, so above this rate the remaining resamples would be biased."""


def has_too_many_failures(failures: Counter[str], total_count: int) -> bool:
    """Return whether `failures` exceed `MAX_FAILURE_RATE` of `total_count`."""
    return failures.total() > MAX_FAILURE_RATE * total_count


def get_most_common_reason(failures: Counter[str], default: str) -> str:
    """Return the most frequent reason in `failures`, or `default` if there is none."""
    return max(failures, key=failures.__getitem__, default=default)


def check_failure_rate(failures: Counter[str], total_count: int, noun: str) -> None:
    """Raise NotEstimableError if `failures` exceed `MAX_FAILURE_RATE` of `total_count`."""
    if has_too_many_failures(failures, total_count):
        failure_count, reason = failures.total(), failures.most_common(1)[0][0]
        prefix = (
            f"{failure_count:,} of {total_count:,} {noun} failed, most often because "
            if total_count > 1
            else ""
        )
        raise NotEstimableError(prefix + reason)


class MetricReplicates:
    """The value of each metric in each resample, with NaN for a failure."""

    def __init__(self, keys: list[MetricKey], total_count: int) -> None:
        self.values = {key: np.full(total_count, np.nan) for key in keys}
        self.failures: defaultdict[MetricKey, Counter[str]] = defaultdict(Counter)

    def add_values(self, index: int, values: MetricValues) -> None:
        """Record the `values` of one resample. A reason or a non-finite value is a failure."""
        for key, value in values.items():
            if isinstance(value, str):
                self.failures[key][value] += 1
            elif math.isfinite(value):
                self.values[key][index] = value
            else:
                self.failures[key]["its value is not finite"] += 1

    def get_successful(self, key: MetricKey) -> FloatArray:
        """Return the values of metric `key` in the resamples that have one."""
        values = self.values[key]
        return values[~np.isnan(values)]


class CurveMoments:
    """The running mean and standard deviation of a curve, some of whose points may be NaN."""

    def __init__(self, *shape: int) -> None:
        self._sums = np.zeros((3, *shape))

    def add_curve(self, curve: FloatArray) -> None:
        """Add one resample's `curve`. An empty one is ignored."""
        if curve.size:
            is_observed = ~np.isnan(curve)
            values = np.where(is_observed, curve, 0.0)
            self._sums += (is_observed, values, values * values)

    def compute_mean_and_sd(self, total_count: int) -> tuple[FloatArray, FloatArray]:
        """Return the mean and SD, which are NaN where too many of `total_count` curves are."""
        has_enough = self._sums[0] >= max((1 - MAX_FAILURE_RATE) * total_count, 1)
        mean, mean_square = self._sums[1:] / np.where(has_enough, self._sums[0], np.nan)
        return mean, np.sqrt(np.maximum(mean_square - mean**2, 0))


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Each row's prediction by the last model that excluded it."""

    values: FloatArray
    """NaN for a row that no model predicted."""
    groups: Int64Array
    """Each row's risk group: best, middle or worst."""
    flags: dict[float, BoolArray]
    """Whether each row was flagged, by each threshold that a rule estimated in training rows."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrectedPerformance:
    """The expected performance of the final model in new patients, at one horizon."""

    intervals: dict[MetricKey, Interval | str]
    """Each metric's interval, or the reason why it is not estimable."""
    failures: Mapping[MetricKey, tuple[Counter[str], int]]
    """For each metric, the reasons why it failed for a fitted model, and the number of attempts."""
    calibration: FloatArray
    """Rows of the curve, its lower limit and its upper limit, at the evaluator's risks."""
    net_benefit: FloatArray
    held_out: HeldOutPredictions | None = None
    by_fold: Mapping[MetricKey, FloatArray] = field(default_factory=dict)
    by_draw: Mapping[MetricKey, FloatArray] = field(default_factory=dict)
    """From the optimism bootstrap: a row of values on each draw, and a row on the cohort."""
