"""Efron and Tibshirani's .632+ bootstrap, which evaluates each model on its out-of-bag rows."""

from dataclasses import dataclass

import numpy as np

from prognoval.metrics.evaluator import MetricKey, MetricValues
from prognoval.metrics.registry import CONCORDANCE_METRICS, METRIC_REGISTRY
from prognoval.resampling.accumulators import (
    CorrectedPerformance,
    MetricReplicates,
    check_failure_rate,
)
from prognoval.resampling.fitting import (
    FitRecord,
    RefitSummary,
    ResampleFitter,
    add_calibration_curves,
)
from prognoval.resampling.job import (
    ApparentPerformance,
    ResamplingJob,
    ResamplingResult,
    correct_metrics,
)
from prognoval.resampling.optimism import compute_margins
from prognoval.resampling.parallel import map_replicates
from prognoval.resampling.splits import SamplingUnits
from prognoval.stats.intervals import Interval, IntervalSettings

SUPPORTED_METRICS = tuple(
    name for name, metric in METRIC_REGISTRY.items() if metric.compute_no_information_value
)
METHOD = ".632+ bootstrap, spread of the out-of-bag values"
_OUT_OF_BAG_SCALE = (0.368 / 0.632) ** 0.5
"""A value on 36.8% of the rows varies between draws with 0.632 / 0.368 times the variance of the
value on all of them."""


@dataclass(frozen=True, eq=False)
class _DrawTask:
    fitter: ResampleFitter
    units: SamplingUnits

    def __call__(self, draw_index: int) -> tuple[FitRecord | str, list[MetricValues]]:
        counts = self.units.draw_counts(self.fitter.seed, draw_index)
        rows = np.flatnonzero(counts == 0)
        if not rows.size:
            return "the draw left nobody out", []
        record, predictions = self.fitter(draw_index, counts)
        return add_calibration_curves(record, draw_index, predictions), [
            evaluator.compute_values(evaluator.build_sample(values[rows], rows))
            for evaluator, values in predictions
        ]


def compute_632_plus(apparent: float, out_of_bag: float, no_information: float) -> float:
    """Return the .632+ estimate from three losses. Overfitting lowers the weight of `apparent`."""
    capped = min(out_of_bag, no_information)
    overfitting = (capped - apparent) / (no_information - apparent) if capped > apparent else 0.0
    weight = 0.632 / (1 - 0.368 * overfitting)
    return 0.368 * apparent + 0.632 * out_of_bag + (weight - 0.632) * (capped - apparent)


def run_632_plus_bootstrap(job: ResamplingJob, draw_count: int) -> ResamplingResult:
    """Estimate performance by the .632+ bootstrap, with `draw_count` bootstrap samples."""
    summary = RefitSummary(draw_count)
    accumulators = [MetricReplicates(evaluator.keys, draw_count) for evaluator in job.evaluators]
    task = _DrawTask(job.build_fitter(), job.units)
    for draw_index, (record, evaluations) in enumerate(
        map_replicates(task, draw_count, job.parallel, job.progress)
    ):
        summary.add_fit(draw_index, record)
        for replicates, values in zip(accumulators, evaluations, strict=False):
            replicates.add_values(draw_index, values)
    pairs = zip(accumulators, job.apparent, strict=True)
    return ResamplingResult(
        summary, [_compute_corrected(*pair, summary, job.settings) for pair in pairs], summary
    )


def _compute_corrected(
    replicates: MetricReplicates,
    apparent: ApparentPerformance,
    summary: RefitSummary,
    settings: IntervalSettings,
) -> CorrectedPerformance:
    def correct_metric(key: MetricKey) -> Interval:
        interval = apparent.get_interval(key)
        compute_no_information_value = key.metric.compute_no_information_value
        assert compute_no_information_value, "the job holds only SUPPORTED_METRICS"
        check_failure_rate(
            summary.failures + replicates.failures[key], summary.fit_count, "resamples"
        )
        is_gain = key.name in CONCORDANCE_METRICS or key.metric.better_direction == "higher"
        values, sign = replicates.get_successful(key), -1 if is_gain else 1
        components = (
            interval.estimate,
            float(values.mean()),
            compute_no_information_value(apparent.sample),
        )
        estimate = sign * compute_632_plus(*(sign * value for value in components))
        sd = _OUT_OF_BAG_SCALE * float(values.std(ddof=1))
        analytic = np.array(
            [interval.estimate - interval.lower, interval.upper - interval.estimate]
        )
        below, above = compute_margins(analytic, 0.0, sd, settings.z).tolist()
        return Interval(estimate, max(sd, interval.se), estimate - below, estimate + above, METHOD)

    return CorrectedPerformance(
        intervals=correct_metrics(apparent.evaluator.keys, correct_metric),
        failures={
            key: (reasons, summary.fit_count) for key, reasons in replicates.failures.items()
        },
        calibration=np.empty((3, 0)),
        net_benefit=np.empty(0),
    )
