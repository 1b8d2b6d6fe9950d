"""Computes the metrics of every target on the same bootstrap resamples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.core.errors import NotEstimableError
from prognoval.core.progress import ProgressCallback
from prognoval.metrics.evaluator import MetricKey
from prognoval.resampling.accumulators import MAX_FAILURE_RATE
from prognoval.resampling.replicates import (
    Replicates,
    ReplicateValue,
    draw_bootstrap_counts,
    run_replicates,
)

type BootstrapReplicates = dict[tuple[EvaluationTarget, MetricKey], Replicates]


@dataclass(frozen=True)
class BootstrapSpec:
    """The size, seed and parallelism of a bootstrap."""

    replicate_count: int
    seed: int
    worker_count: int | None = None


def run_bootstrap(
    targets: Sequence[EvaluationTarget], spec: BootstrapSpec, progress: ProgressCallback
) -> BootstrapReplicates:
    """Return the replicates of every metric that is estimable in the original cohort."""
    shapes = {
        (target, key): np.shape(record)
        for target in targets
        for key, record in target.evaluator.compute_bootstrap_statistics(target.sample).items()
        if not isinstance(record, str)
    }
    row_count, sampling = targets[0].sample.counts.size, targets[0].sample.sampling
    unit_index = np.unique(sampling.unit, return_inverse=True)[1] if sampling else None

    def compute_replicate(replicate_index: int) -> list[ReplicateValue]:
        counts = draw_bootstrap_counts(
            sampling.cluster_count if sampling else row_count, spec.seed, replicate_index
        )
        counts = counts if unit_index is None else counts.take(unit_index)
        records: list[ReplicateValue] = []
        for target in targets:
            try:
                sample = target.sample.resample(counts)
            except NotEstimableError as error:
                return [f"the weights cannot be estimated: {error}"] * len(shapes)
            records += (
                values
                for key, values in target.evaluator.compute_bootstrap_statistics(sample).items()
                if (target, key) in shapes
            )
            # Cached closures form a reference cycle with the sample, which delays its release.
            sample.cache.clear()
        return records

    values = run_replicates(
        compute_replicate,
        [*shapes.values()],
        spec.replicate_count,
        row_count=row_count,
        worker_count=spec.worker_count,
        progress=progress,
    )
    return dict(zip(shapes, values, strict=True))


def check_failure_rate(failure_count: int, replicate_count: int, reason: str) -> None:
    """Raise NotEstimableError if too many of the `replicate_count` replicates failed."""
    if failure_count > MAX_FAILURE_RATE * replicate_count:
        raise NotEstimableError(
            f"{failure_count:,} of {replicate_count:,} bootstrap replicates failed ({reason}); "
            "leave out --bootstrap for the analytic interval"
        )


@dataclass(frozen=True)
class BootstrapFailure:
    """One reason why replicates of a target failed, and the metrics that it affected."""

    target: EvaluationTarget
    reason: str
    metric_names: tuple[str, ...]
    max_failure_count: int
    """The largest number of failed replicates of any of those metrics."""
    replicate_count: int


def summarize_failures(
    target: EvaluationTarget, bootstrap_replicates: BootstrapReplicates
) -> Iterator[BootstrapFailure]:
    """Yield each reason why replicates of `target` failed."""
    by_metric = [
        (key.name, replicates)
        for (owner, key), replicates in bootstrap_replicates.items()
        if owner is target
    ]
    for reason in dict.fromkeys(
        reason for _, replicates in by_metric for reason in replicates.failures
    ):
        names = (name for name, replicates in by_metric if reason in replicates.failures)
        max_count = max(replicates.failures[reason] for _, replicates in by_metric)
        replicate_count = len(by_metric[0][1].values)
        yield BootstrapFailure(
            target, reason, tuple(dict.fromkeys(names)), max_count, replicate_count
        )
