"""The optimism bootstrap: each model is evaluated on its bootstrap sample, and on the cohort."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.evaluator import MetricKey, MetricValues
from prognoval.metrics.registry import DISTANCE_METRICS, METRIC_REGISTRY, MODEL_FREE_METRICS
from prognoval.metrics.smoothers import fit_calibration_curve
from prognoval.resampling.accumulators import (
    CorrectedPerformance,
    CurveMoments,
    MetricReplicates,
    check_failure_rate,
)
from prognoval.resampling.evaluator import HorizonEvaluator, with_group_edges
from prognoval.resampling.fitting import FitRecord, RefitSummary, ResampleFitter
from prognoval.resampling.job import (
    ApparentPerformance,
    ResamplingJob,
    ResamplingResult,
    correct_metrics,
)
from prognoval.resampling.parallel import map_replicates
from prognoval.resampling.splits import SamplingUnits
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.rule_partitions import fix_rule_cuts
from prognoval.stats.intervals import (
    Interval,
    IntervalSettings,
    compute_percentile_interval,
    is_zero_se,
)

METHOD = "optimism bootstrap, location-shifted interval widened by the spread of optimism"
_ANALYTIC_METHOD = "optimism bootstrap, shifted analytic interval widened by the spread of optimism"
_DISTANCE_METHOD = "optimism bootstrap, interval from the spread of optimism"
SINGLE_GROUP_WARNING = "all patients fell in one risk group, which counts as no separation"

_OPTIMISM_ALLOWANCE = 0.5
"""A bootstrap sample shares 63% of its patients with the cohort, so optimism is underestimated.
The interval allows for this proportion more."""
_UNDERSTATED_FACTOR, _OVERSTATED_FACTOR = 1.5, 0.75
"""Multiples of the optimism, on the side of more and of less. Among noise it is underestimated by
about its own size. Beside a strong predictor, draws select more noise than the cohort does."""
_MIN_DECISION_CURVES, _DECISION_CURVE_ROW_BUDGET = 50, 250_000


def _count_decision_curves(units: SamplingUnits) -> int:
    """Return how many draws get a decision curve, which is slow and converges quickly."""
    return max(_MIN_DECISION_CURVES, _DECISION_CURVE_ROW_BUDGET // len(units))


@dataclass(frozen=True, eq=False)
class _DrawEvaluation:
    on_draw: MetricValues
    on_cohort: MetricValues
    calibration: FloatArray
    """Rows of the curve's optimism, the curve on the cohort and the curve on the draw."""
    net_benefit: FloatArray
    """The decision curve on the draw, minus that on the cohort."""
    has_single_group: bool


@dataclass(frozen=True, eq=False)
class _DrawTask:
    fitter: ResampleFitter
    units: SamplingUnits

    def __call__(self, draw_index: int) -> tuple[FitRecord | str, list[_DrawEvaluation]]:
        counts = self.units.draw_counts(self.fitter.seed, draw_index)
        record, predictions = self.fitter(draw_index, counts)
        has_curve = draw_index < _count_decision_curves(self.units)
        evaluations = [
            _evaluate_draw(*pair, counts, has_net_benefit=has_curve) for pair in predictions
        ]
        if isinstance(record, FitRecord):
            record = replace(record, calibration_curves=[e.calibration[1] for e in evaluations])
        return record, evaluations


def _evaluate_draw(
    evaluator: HorizonEvaluator,
    predictions: FloatArray,
    counts: FloatArray,
    *,
    has_net_benefit: bool,
) -> _DrawEvaluation:
    """Evaluate `predictions` on the draw and on the cohort, which share one sort."""
    cohort = evaluator.build_sample(predictions)
    if evaluator.group_rule:
        cuts = evaluator.group_rule.estimate_cuts(cohort.resample(counts))
        cohort = with_group_edges(cohort, cohort.ranking.values.searchsorted(cuts))
    if evaluator.parameters.threshold_rules:
        cohort = fix_rule_cuts(cohort, cohort.resample(counts))
    draw = cohort.resample(counts)
    has_single_group = len(cohort.parameters.group_edges) == 2
    on_draw, on_cohort = (
        evaluator.compute_values(sample)
        | (_build_single_group_values(evaluator, sample) if has_single_group else {})
        for sample in (draw, cohort)
    )
    draw_curve = evaluator.compute_calibration_curve(draw)
    cohort_curve = evaluator.compute_calibration_curve(cohort)
    calibration = np.array([draw_curve - cohort_curve, cohort_curve, draw_curve])
    net_benefit = (
        evaluator.compute_net_benefit(draw) - evaluator.compute_net_benefit(cohort)
        if has_net_benefit
        else np.empty(0)
    )
    # Cached closures refer to the samples, and that cycle would delay garbage collection.
    draw.cache.clear()
    cohort.cache.clear()
    return _DrawEvaluation(on_draw, on_cohort, calibration, net_benefit, has_single_group)


def _build_single_group_values(evaluator: HorizonEvaluator, sample: RankedSample) -> MetricValues:
    """Return the group metrics of an empty model. Omitting its draw would bias the mean upwards."""
    risk = replace(evaluator, metric_names=("observed_risk",)).compute_values(sample)[
        MetricKey("observed_risk")
    ]
    values = {"psep": 0.0, "predicted_psep": 0.0, "p_worst": risk, "p_best": risk}
    return {
        MetricKey(name): value for name, value in values.items() if name in evaluator.metric_names
    }


class OptimismAccumulator:
    """Accumulates the draws at one horizon. The values of two procedures are paired by draw."""

    def __init__(self, evaluator: HorizonEvaluator, draw_count: int) -> None:
        self.evaluator = evaluator
        self.on_draw = MetricReplicates(evaluator.keys, draw_count)
        self.on_cohort = MetricReplicates(evaluator.keys, draw_count)
        self.calibration = CurveMoments(3, evaluator.calibration_risks.size)
        self.net_benefit = CurveMoments(evaluator.decision_thresholds.size)
        self.has_single_group_draw = False

    def add_draw(self, draw_index: int, evaluation: _DrawEvaluation) -> None:
        """Record the evaluation of one draw."""
        self.has_single_group_draw |= evaluation.has_single_group
        # A draw that lacks either value is one failure, which `on_draw` counts.
        failures = {
            key: reason for key, reason in evaluation.on_cohort.items() if isinstance(reason, str)
        }
        self.on_draw.add_values(draw_index, evaluation.on_draw | failures)
        self.on_cohort.add_values(draw_index, evaluation.on_cohort)
        self.calibration.add_curve(evaluation.calibration)
        self.net_benefit.add_curve(evaluation.net_benefit)

    def correct_interval(
        self, key: MetricKey, apparent: Interval, summary: RefitSummary, settings: IntervalSettings
    ) -> Interval:
        """Return `apparent` less its optimism. Raises NotEstimableError if many draws failed."""
        check_failure_rate(
            summary.failures + self.on_draw.failures[key], summary.fit_count, "resamples"
        )
        on_draw, on_cohort = self.on_draw.values[key], self.on_cohort.values[key]
        is_complete = ~np.isnan(on_draw + on_cohort)
        draws = on_draw[is_complete], on_cohort[is_complete]
        if key.name in DISTANCE_METRICS:
            return _correct_distance(apparent, draws[0] - draws[1], settings)
        interval = _correct_analytic(apparent, draws[0] - draws[1], settings)
        if self.has_single_group_draw and METRIC_REGISTRY[key.name].section == "groups":
            # The final model too may have groups that are too small for the cohort to show.
            return _enclose_intervals(
                [interval, compute_percentile_correction(apparent, *draws, settings)]
            )
        return interval


def compute_margins(
    analytic: FloatArray, mean: FloatArray | float, sd: FloatArray | float, z: float
) -> FloatArray:
    """Return how far the limits of a corrected value lie below and above it.

    `analytic` has the same two margins of the apparent value, and `mean` and `sd` describe the
    optimism. The final model errs as a fixed one would, or as the optimism varies if that is more.
    A large mean optimism is itself biased, so a multiple of it is added in quadrature.
    """
    excess = np.maximum(np.square(z * sd) - np.square(analytic.mean(axis=0)), 0)
    is_positive = np.asarray(mean) > 0
    factors = np.where([is_positive, ~is_positive], _UNDERSTATED_FACTOR, _OVERSTATED_FACTOR)
    margins: FloatArray = np.sqrt(analytic**2 + excess + np.square(factors * mean))
    return margins


def _compute_sd(optimism: FloatArray) -> float:
    return float(optimism.std(ddof=1)) if optimism.size > 1 else 0.0


def _correct_analytic(
    apparent: Interval, optimism: FloatArray, settings: IntervalSettings
) -> Interval:
    """Return the apparent value minus the mean optimism, with limits for the final model's value.

    The variance of the values on the draws would include models that were not selected.
    """
    mean, sd = float(optimism.mean()), _compute_sd(optimism)
    analytic = np.array([apparent.estimate - apparent.lower, apparent.upper - apparent.estimate])
    below, above = compute_margins(analytic, mean, sd, settings.z).tolist()
    estimate = apparent.estimate - mean
    return Interval(
        estimate, max(sd, apparent.se), estimate - below, estimate + above, _ANALYTIC_METHOD
    )


def _correct_distance(
    apparent: Interval, optimism: FloatArray, settings: IntervalSettings
) -> Interval:
    """Correct a distance metric, whose analytic interval holds only near 0 and is not shifted."""
    mean, sd = float(optimism.mean()), max(_compute_sd(optimism), apparent.se / 2)
    below, above = compute_margins(np.zeros(2), mean, sd, settings.z).tolist()
    estimate = apparent.estimate - mean
    # Noise adds to a distance on both sides, so their difference cannot show that it is not 0.
    lower = min(estimate - below, apparent.lower)
    upper = max(estimate + above, apparent.upper) if is_zero_se(sd) else estimate + above
    return Interval(estimate, sd, lower, upper, _DISTANCE_METHOD)


def compute_percentile_correction(
    apparent: Interval, on_draw: FloatArray, on_cohort: FloatArray, settings: IntervalSettings
) -> Interval:
    """Return a corrected value with limits from the draws alone.

    It serves where the analytic interval cannot be shifted, as for a gain between nested models.
    The location-shifted interval (Noma et al. 2021) has no width for a calibration that is perfect
    in every draw, so the distribution of optimism gives limits too.
    """
    optimism = on_draw - on_cohort
    shift = float(optimism.mean())
    estimate = apparent.estimate - shift
    candidates = [
        _compute_percentile_interval(estimate, values, settings)
        for values in (on_draw - shift, apparent.estimate - optimism)
    ]
    if apparent.is_at_boundary or all(
        is_zero_se(interval.upper - interval.lower) for interval in candidates
    ):
        candidates.append(apparent.transform_linearly(1, -shift))
    return _extend_interval(_enclose_intervals(candidates), -_OPTIMISM_ALLOWANCE * shift)


def _compute_percentile_interval(
    estimate: float, values: FloatArray, settings: IntervalSettings
) -> Interval:
    """Return percentile limits, scaled by t / z to allow for a small number of clusters."""
    scale = settings.z / replace(settings, degrees_of_freedom=math.inf).z
    interval = compute_percentile_interval(estimate, values, settings).transform_linearly(
        scale, (1 - scale) * estimate
    )
    return replace(interval, estimate=estimate)


def _enclose_intervals(candidates: list[Interval]) -> Interval:
    lower = min(interval.lower for interval in candidates)
    upper = max(interval.upper for interval in candidates)
    return Interval(
        candidates[0].estimate, max(interval.se for interval in candidates), lower, upper, METHOD
    )


def _extend_interval(interval: Interval, distance: float) -> Interval:
    """Move the upper limit by a positive `distance`, or the lower limit by a negative one."""
    return replace(
        interval, lower=interval.lower + min(distance, 0), upper=interval.upper + max(distance, 0)
    )


def run_draws(
    job: ResamplingJob, draw_count: int
) -> tuple[RefitSummary, list[OptimismAccumulator]]:
    """Fit and evaluate every draw. Return the fits' summary, and each horizon's accumulator."""
    task = _DrawTask(job.build_fitter(excluded_metrics=MODEL_FREE_METRICS), job.units)
    summary = RefitSummary(draw_count)
    accumulators = [
        OptimismAccumulator(evaluator, draw_count) for evaluator in task.fitter.evaluators
    ]
    for draw_index, (record, evaluations) in enumerate(
        map_replicates(task, draw_count, job.parallel, job.progress)
    ):
        summary.add_fit(
            draw_index,
            record,
            [SINGLE_GROUP_WARNING for evaluation in evaluations if evaluation.has_single_group],
        )
        for accumulator, evaluation in zip(accumulators, evaluations, strict=False):
            accumulator.add_draw(draw_index, evaluation)
    return summary, accumulators


def run_optimism_bootstrap(job: ResamplingJob, draw_count: int) -> ResamplingResult:
    """Correct the apparent performance by the mean optimism of `draw_count` bootstrap samples."""
    summary, accumulators = run_draws(job, draw_count)
    pairs = zip(accumulators, job.apparent, strict=True)
    return ResamplingResult(
        summary, [_compute_corrected(*pair, summary, job) for pair in pairs], summary
    )


def _compute_apparent_band(apparent: ApparentPerformance, z: float) -> FloatArray:
    """Return rows of the calibration curve and its limits, which are NaN if there is no curve."""
    if (risks := apparent.evaluator.calibration_risks).size:
        with suppress(NotEstimableError):
            return np.array(fit_calibration_curve(apparent.sample).compute_band(risks, z))
    return np.full((3, risks.size), np.nan)


def _compute_corrected(
    accumulator: OptimismAccumulator,
    apparent: ApparentPerformance,
    summary: RefitSummary,
    job: ResamplingJob,
) -> CorrectedPerformance:
    def correct_metric(key: MetricKey) -> Interval:
        interval = apparent.get_interval(key)
        return (
            interval
            if key.name in MODEL_FREE_METRICS
            else accumulator.correct_interval(key, interval, summary, settings)
        )

    evaluator, draw_count, settings = accumulator.evaluator, summary.fit_count, job.settings
    curve_count = min(draw_count, _count_decision_curves(job.units))
    shift, sd = (rows[0] for rows in accumulator.calibration.compute_mean_and_sd(draw_count))
    band = _compute_apparent_band(apparent, settings.z)
    below, above = compute_margins(np.abs(band[1:] - band[0]), shift, sd, settings.z)
    curve = band[0] - shift
    return CorrectedPerformance(
        intervals=correct_metrics(apparent.evaluator.keys, correct_metric),
        failures={
            key: (reason, draw_count) for key, reason in accumulator.on_draw.failures.items()
        },
        calibration=np.clip([curve, curve - below, curve + above], 0, 1),
        net_benefit=evaluator.compute_net_benefit(apparent.sample)
        - accumulator.net_benefit.compute_mean_and_sd(curve_count)[0],
        by_draw={
            key: np.array([values, accumulator.on_cohort.values[key]])
            for key, values in accumulator.on_draw.values.items()
        },
    )
