"""Evaluates a set of metrics on a sample: their values, bootstrap statistics and intervals."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.cluster_correction import adjust_degrees_of_freedom
from prognoval.metrics.definition import AnyMetric, Metric
from prognoval.metrics.few_events import apply_small_sample_correction
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.metrics.sparse_follow_up import widen_for_sparse_follow_up
from prognoval.samples.partitions import ThresholdPartition
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.rule_partitions import iterate_partitions
from prognoval.stats.intervals import Interval, IntervalSettings


class MetricKey(NamedTuple):
    """Identifies one value of a metric."""

    name: str
    threshold: float | None = None
    """On the ranked scale. None for a metric of the whole sample."""

    @property
    def metric(self) -> AnyMetric:
        return METRIC_REGISTRY[self.name]


type SampleView = RankedSample | ThresholdPartition
"""The argument of a metric's estimator."""
type MetricValues = dict[MetricKey, float | str]
"""Each metric's value, or the reason why it is not estimable."""


class EvaluationStage(NamedTuple):
    """The whole sample or its partition at one threshold, with the metrics that take it."""

    view: SampleView
    threshold: float | None
    metrics: tuple[AnyMetric, ...]


@dataclass(frozen=True)
class MetricEvaluator:
    """A set of registered metrics. It holds only their names, so it can be sent to a worker."""

    names: tuple[str, ...]

    @classmethod
    def from_metrics(cls, metrics: Iterable[AnyMetric]) -> MetricEvaluator:
        return cls(tuple(metric.name for metric in metrics))

    @property
    def metrics(self) -> tuple[AnyMetric, ...]:
        return tuple(METRIC_REGISTRY[name] for name in self.names)

    def list_keys(self, thresholds: Sequence[float]) -> list[MetricKey]:
        """Return the key of each value at `thresholds`, ordered by metric and then threshold."""
        return [
            MetricKey(metric.name, threshold)
            for metric in self.metrics
            for threshold in (thresholds if metric.is_per_threshold else [None])
        ]

    def iterate_stages(self, sample: RankedSample) -> Iterator[EvaluationStage]:
        """Yield the whole `sample`, and then its partition at each of its thresholds."""
        metrics = self.metrics
        yield EvaluationStage(sample, None, tuple(m for m in metrics if not m.is_per_threshold))
        if threshold_metrics := tuple(metric for metric in metrics if metric.is_per_threshold):
            for partition in iterate_partitions(sample):
                yield EvaluationStage(partition, partition.threshold, threshold_metrics)

    def compute_values(self, sample: RankedSample) -> MetricValues:
        """Return the point estimate of each metric in `sample`."""
        return self._evaluate(sample, lambda metric, view: metric.estimate(view).value)

    def compute_bootstrap_statistics(
        self, sample: RankedSample
    ) -> dict[MetricKey, float | FloatArray | str]:
        """Return what a bootstrap replicate stores for each metric, which is usually its value."""
        resampled = MetricEvaluator.from_metrics(m for m in self.metrics if m.has_interval)
        return resampled._evaluate(sample, Metric.compute_bootstrap_statistic)

    def compute_intervals(
        self, sample: RankedSample, settings: IntervalSettings
    ) -> dict[MetricKey, Interval]:
        """Return each estimable metric's analytic interval, for fixed and exact predictions."""
        settings = adjust_degrees_of_freedom(settings, sample)

        def compute_interval(metric: AnyMetric, view: SampleView) -> Interval:
            interval = metric.compute_interval(view, metric.estimate(view), settings)
            return apply_corrections(interval, metric, sample, settings).clip_to(metric.bounds)

        results = self._evaluate(sample, compute_interval)
        return {key: result for key, result in results.items() if isinstance(result, Interval)}

    def _evaluate[T](
        self, sample: RankedSample, compute: Callable[[AnyMetric, SampleView], T]
    ) -> dict[MetricKey, T | str]:
        results: dict[MetricKey, T | str] = {}
        for view, threshold, metrics in self.iterate_stages(sample):
            for metric in metrics:
                key = MetricKey(metric.name, threshold)
                try:
                    results[key] = compute(metric, view)
                except NotEstimableError as error:
                    results[key] = str(error)
        return results


def apply_corrections(
    interval: Interval,
    metric: AnyMetric,
    sample: RankedSample,
    settings: IntervalSettings,
    *,
    is_bootstrap: bool = False,
) -> Interval:
    """Widen an `interval` of `metric` for few events, and for sparse follow-up at the horizon."""
    if is_bootstrap or not metric.is_valid_with_few_events:
        interval = apply_small_sample_correction(interval, sample, settings, metric.requirements)
    return widen_for_sparse_follow_up(interval, metric, sample, settings)
