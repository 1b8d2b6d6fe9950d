"""Estimates the metrics of several models in one cohort at one horizon, with paired differences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from prognoval.analysis.evaluation.bootstrap import BootstrapReplicates
from prognoval.analysis.evaluation.diagnostics import ModelDiagnostics, diagnose_model
from prognoval.analysis.evaluation.estimate_rows import (
    build_blank_row,
    build_difference_row,
    build_estimate_row,
    to_interval,
)
from prognoval.analysis.evaluation.metric_intervals import (
    MetricEstimate,
    estimate_metric,
    estimate_paired_difference,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.errors import NotEstimableError, try_estimate
from prognoval.core.estimate import Estimate
from prognoval.core.progress import ProgressCallback, ignore_progress
from prognoval.metrics.definition import AnyMetric, MetricRequirement
from prognoval.metrics.evaluator import MetricKey, SampleView
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import Interval, IntervalSettings


@dataclass(frozen=True, eq=False)
class ModelPerformance:
    """The estimates of one target, and its paired differences from the first target."""

    target: EvaluationTarget
    estimates: dict[MetricKey, Estimate] = field(default_factory=dict)
    differences: dict[MetricKey, Estimate] = field(default_factory=dict)
    influences: dict[MetricKey, NDArray[np.float32]] = field(default_factory=dict)
    """The influence function of each estimate, by cluster. Empty unless `keep_influences` was set.
    """

    @cached_property
    def diagnostics(self) -> ModelDiagnostics:
        return diagnose_model(self.target)

    def get_interval(self, name: str, threshold: float | None = None) -> Interval | None:
        """Return the interval of metric `name`, or None if it is absent or not estimable."""
        row = self.estimates.get(MetricKey(name, threshold))
        return None if row is None else to_interval(row)


def estimate_performance(
    targets: Sequence[EvaluationTarget],
    settings: IntervalSettings,
    bootstrap_replicates: BootstrapReplicates | None = None,
    progress: ProgressCallback = ignore_progress,
    keep_influences: bool = False,
) -> list[ModelPerformance]:
    """Return the performance of each of `targets`, with differences from the first.

    Each metric is estimated for all targets before the next, so only one metric's influence
    functions are in memory at a time.
    """
    results = [ModelPerformance(target) for target in targets]
    step_count = sum(
        len(target.sample.parameters.thresholds) if metric.is_per_threshold else 1
        for target in targets
        for metric in target.metrics
    )
    for metric, participants in _iterate_metric_steps(targets):
        reference: MetricEstimate | str | None = None
        for index, view, threshold in participants:
            thresholds = threshold, participants[0][2]
            result, key = results[index], MetricKey(metric.name, threshold)
            target = result.target
            estimate: MetricEstimate | str
            try:
                replicates = (
                    bootstrap_replicates.get((target, key)) if bootstrap_replicates else None
                )
                estimate = estimate_metric(metric, view, settings, replicates)
            except NotEstimableError as error:
                estimate = str(error)
            blank_row = build_blank_row(target, key)
            result.estimates[key] = build_estimate_row(
                blank_row, estimate if isinstance(estimate, str) else estimate.interval
            )
            if keep_influences and isinstance(estimate, MetricEstimate):
                result.influences[key] = estimate.influence.astype(np.float32)
            if index == 0:
                reference = estimate
            elif (
                reference
                and metric.is_comparable
                and _is_comparable(metric, target, targets[0], thresholds)
            ):
                difference = _estimate_difference(metric, estimate, reference, target, settings)
                result.differences[key] = build_difference_row(
                    blank_row, targets[0].model, difference, settings
                )
            progress("Measuring", sum(len(result.estimates) for result in results), step_count)
    return results


def _iterate_metric_steps(
    targets: Sequence[EvaluationTarget],
) -> Iterator[tuple[AnyMetric, list[tuple[int, SampleView, float | None]]]]:
    """Yield each metric at each view, with the index, view and threshold of the targets that use
    it.
    """
    for stages in zip_longest(
        *(target.evaluator.iterate_stages(target.sample) for target in targets)
    ):
        for metric in METRIC_REGISTRY.values():
            participants = [
                (index, stage[0], stage[1])
                for index, stage in enumerate(stages)
                if stage and metric in stage[2]
            ]
            yield metric, participants


def _is_comparable(
    metric: AnyMetric,
    target: EvaluationTarget,
    reference: EvaluationTarget,
    stage_thresholds: tuple[float | None, float | None],
) -> bool:
    """Threshold metrics are comparable at equal thresholds or rules, or if each has only one."""
    if not metric.is_per_threshold:
        return True
    samples = target.sample, reference.sample
    thresholds, reference_thresholds = (sample.parameters.thresholds for sample in samples)
    rule, reference_rule = (
        sample.parameters.threshold_rules.get(threshold or 0.0)
        for sample, threshold in zip(samples, stage_thresholds, strict=True)
    )
    predictions = [sample.ranking.prediction for sample in samples]
    scales = {(prediction.kind, prediction.classes) for prediction in predictions}
    if not (
        len(thresholds) == len(reference_thresholds) == 1
        or (rule is not None and rule == reference_rule)
        or (
            _list_stated(samples[0]) == _list_stated(samples[1])
            and len(scales) == 1
            and not (rule or reference_rule)
        )
    ):
        return False
    harm_thresholds = {
        threshold if sample.ranking.prediction.kind == "risk" else sample.parameters.harm_threshold
        for sample, threshold in zip(samples, stage_thresholds, strict=True)
    }
    return len(harm_thresholds) == 1 or MetricRequirement.HARM_THRESHOLD not in metric.requirements


def _list_stated(sample: RankedSample) -> list[float]:
    """Return the thresholds that no rule estimated."""
    parameters = sample.parameters
    return [value for value in parameters.thresholds if value not in parameters.threshold_rules]


def _estimate_difference(
    metric: AnyMetric,
    estimate: MetricEstimate | str,
    reference: MetricEstimate | str,
    target: EvaluationTarget,
    settings: IntervalSettings,
) -> Interval | str:
    if isinstance(estimate, str):
        return estimate
    if isinstance(reference, str):
        return f"for the first model, {reference}"
    return try_estimate(
        lambda: estimate_paired_difference(metric, estimate, reference, target.sample, settings)
    )
