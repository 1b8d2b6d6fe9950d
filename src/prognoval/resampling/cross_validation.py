"""Held-out designs: k-fold, leave-one-out, leave-one-centre-out, and random or temporal splits.

Rank metrics are averaged within folds. All others are computed on each round's pooled predictions,
since a small fold adds noise to a metric such as the ICI.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import ClassOutcome
from prognoval.metrics.cluster_correction import adjust_degrees_of_freedom
from prognoval.metrics.evaluator import MetricKey, MetricValues
from prognoval.metrics.registry import CONCORDANCE_METRICS, METRIC_REGISTRY
from prognoval.metrics.smoothers import fit_calibration_curve
from prognoval.resampling.accumulators import (
    CorrectedPerformance,
    CurveMoments,
    HeldOutPredictions,
    MetricReplicates,
    check_failure_rate,
    get_most_common_reason,
    has_too_many_failures,
)
from prognoval.resampling.bootstrap_refits import VarianceRatios, refit_bootstrap_draws
from prognoval.resampling.evaluator import HorizonEvaluator, with_group_edges
from prognoval.resampling.fitting import FitRecord, RefitSummary, ResampleFitter
from prognoval.resampling.fold_variance import LOCAL_FACTOR, FoldVariance
from prognoval.resampling.job import (
    ApparentPerformance,
    ResamplingJob,
    ResamplingResult,
    correct_metrics,
)
from prognoval.resampling.leave_pair_out import compute_pair_corrections
from prognoval.resampling.leave_set_out import compute_set_corrections
from prognoval.resampling.parallel import map_replicates
from prognoval.resampling.splits import EXCLUDED, Folds
from prognoval.resampling.stability import estimate_noise_proportion
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.rule_partitions import estimate_rule_cuts, fix_rule_cuts
from prognoval.stats.intervals import Interval, IntervalSettings

METHOD = "held-out predictions, analytic interval widened for the model's instability"
SINGLE_GROUP_WARNING = "all training rows fell in one risk group, which counts as no separation"

_MAX_INTERVAL_ROUNDS = 10
_BEST, _MIDDLE, _WORST = range(3)
_THRESHOLD_METRICS = tuple(
    name for name, metric in METRIC_REGISTRY.items() if metric.is_per_threshold
)
_GROUP_METRICS = tuple(
    name for name, measure in METRIC_REGISTRY.items() if measure.section == "groups"
)


@dataclass(frozen=True, eq=False)
class _FoldPredictions:
    """The predictions at one horizon for one fold's rows, by the model that excluded them."""

    rows: Int64Array
    predictions: FloatArray
    groups: Int64Array
    has_single_group: bool
    rank_metrics: MetricValues
    flags: dict[float, BoolArray]
    """Whether each row reaches the cut that each threshold's rule has in the training rows."""


@dataclass(frozen=True, eq=False)
class _FoldTask:
    fitter: ResampleFitter
    folds: Folds
    row_ranks: Int64Array
    """Each row's rank in an order that is independent of the order of the input."""
    is_within_folds: bool

    def __call__(self, fit_index: int) -> tuple[FitRecord | str, list[_FoldPredictions]]:
        round_index, fold = divmod(fit_index, self.folds.fits_per_round)
        labels = self.folds.assign_rows(round_index)
        is_held_out = labels == fold
        counts = 1.0 - (is_held_out | (labels == EXCLUDED))
        record, predictions = self.fitter(fit_index, counts)
        return record, [
            self._evaluate_fold(*pair, counts, np.flatnonzero(is_held_out)) for pair in predictions
        ]

    def _evaluate_fold(
        self, evaluator: HorizonEvaluator, values: FloatArray, counts: FloatArray, rows: Int64Array
    ) -> _FoldPredictions:
        if evaluator.final_prediction.is_index:
            # A Cox index has no intercept, so each model's is given the final one's mean.
            values = values + (evaluator.final_prediction.values - values) @ counts / counts.sum()
        fold_values, groups, has_single_group = values[rows], np.full(rows.size, _MIDDLE), False
        if evaluator.group_rule:
            cuts = evaluator.group_rule.estimate_cuts(
                evaluator.build_sample(values).resample(counts)
            )
            if has_single_group := not cuts.size:
                ranks = np.argsort(np.argsort(self.row_ranks[rows])) + self.row_ranks[rows].min()
                groups = np.where(ranks % 2, _BEST, _WORST)
            else:
                groups[fold_values < cuts[0]], groups[fold_values >= cuts[-1]] = _BEST, _WORST
        rank_metrics = {}
        if self.is_within_folds:
            rank_metrics = evaluator.select_metrics(CONCORDANCE_METRICS).compute_values(
                evaluator.build_sample(fold_values, rows)
            )
        flags = {}
        if evaluator.parameters.threshold_rules:
            rule_cuts = estimate_rule_cuts(evaluator.build_sample(values).resample(counts))
            flags = {threshold: fold_values >= cut for threshold, cut in rule_cuts.items()}
        return _FoldPredictions(rows, fold_values, groups, has_single_group, rank_metrics, flags)


class HeldOutAccumulator:
    """Accumulates the folds at one horizon. The values of two procedures are paired by round."""

    def __init__(
        self, evaluator: HorizonEvaluator, folds: Folds, settings: IntervalSettings
    ) -> None:
        self.evaluator, self.settings = evaluator, settings
        self.fits_per_round = folds.fits_per_round
        round_count = math.ceil(folds.fit_count / folds.fits_per_round)
        self.within_folds = MetricReplicates(
            evaluator.select_metrics(CONCORDANCE_METRICS).keys, folds.fit_count
        )
        self.pooled = MetricReplicates(evaluator.keys, round_count)
        self.round_sizes = np.zeros(round_count)
        self.is_tested = np.zeros(evaluator.time_index.size, np.bool_)
        self.analytic_intervals: dict[MetricKey, list[tuple[Interval, int]]] = {
            key: [] for key in evaluator.keys
        }
        self.calibration = CurveMoments(3, evaluator.calibration_risks.size)
        self.net_benefit = CurveMoments(evaluator.decision_thresholds.size)
        self.latest_predictions = HeldOutPredictions(
            np.full(evaluator.final_prediction.values.shape, np.nan),
            np.full(evaluator.time_index.size, _MIDDLE),
            {
                threshold: self.is_tested.copy()
                for threshold in evaluator.parameters.threshold_rules
            },
        )
        self._pending_folds: list[_FoldPredictions] = []
        self._risk_range: FloatArray | None = None

    def add_fold(self, fit_index: int, fold: _FoldPredictions) -> None:
        """Record the predictions of one fold of the current round."""
        self.within_folds.add_values(fit_index, fold.rank_metrics)
        self._pending_folds.append(fold)

    def finish_round(self, round_index: int) -> None:
        """Pool the predictions of the current round, and evaluate them."""
        folds, self._pending_folds = self._pending_folds, []
        if not folds:
            return
        rows = np.concatenate([fold.rows for fold in folds])
        values = np.concatenate([fold.predictions for fold in folds])
        self.round_sizes[round_index], self.is_tested[rows] = rows.size, True
        self.latest_predictions.values[rows] = values
        self.latest_predictions.groups[rows] = np.concatenate([fold.groups for fold in folds])
        for threshold, flags in self.latest_predictions.flags.items():
            flags[rows] = np.concatenate([fold.flags[threshold] for fold in folds])
        views = build_held_out_samples(self.evaluator, self.latest_predictions, rows)
        sample = views[0][1]
        for evaluator, view in views:
            self.pooled.add_values(round_index, evaluator.compute_values(view))
            if interval_names := tuple(
                name
                for name, threshold in evaluator.keys
                if self._needs_interval(MetricKey(name, threshold))
            ):
                for key, interval in (
                    evaluator.select_metrics(interval_names)
                    .compute_intervals(view, self.settings)
                    .items()
                ):
                    self.analytic_intervals[key].append((interval, rows.size))
        self._add_curves(sample)
        sample.cache.clear()

    def _needs_interval(self, key: MetricKey) -> bool:
        return len(self.analytic_intervals[key]) < _MAX_INTERVAL_ROUNDS

    def _add_curves(self, sample: RankedSample) -> None:
        self.net_benefit.add_curve(self.evaluator.compute_net_benefit(sample))
        if (risks := self.evaluator.calibration_risks).size:
            if self._risk_range is None:
                self._risk_range = sample.compute_quantiles([0.005, 0.995])
            with suppress(NotEstimableError):
                band = fit_calibration_curve(sample).compute_band(
                    risks, adjust_degrees_of_freedom(self.settings, sample).z
                )
                is_in_range = (risks >= self._risk_range[0]) & (risks <= self._risk_range[1])
                self.calibration.add_curve(np.where(is_in_range, band, np.nan))

    def get_round_values(
        self, key: MetricKey, *, is_within_folds: bool
    ) -> tuple[FloatArray, FloatArray]:
        """Return the value of metric `key` in each round that has one, and the weight of each."""
        if not is_within_folds:
            check_failure_rate(self.pooled.failures[key], self.round_sizes.size, "repeats")
            is_observed = ~np.isnan(self.pooled.values[key])
            return self.pooled.values[key][is_observed], self.round_sizes[is_observed]
        values = self.within_folds.values[key]
        is_observed = ~np.isnan(values)
        if not is_observed.any():
            reason = get_most_common_reason(
                self.within_folds.failures[key], "no model could be built"
            )
            raise NotEstimableError(f"in every test set, {reason}")
        rounds = np.flatnonzero(is_observed) // self.fits_per_round
        sums = np.bincount(rounds, values[is_observed])
        fold_counts = np.bincount(rounds).astype(np.float64)
        return sums[fold_counts > 0] / fold_counts[fold_counts > 0], fold_counts[fold_counts > 0]

    def compute_margins(self, key: MetricKey) -> FloatArray:
        """Return the standard error and the lower and upper margins, for all the tested rows."""
        if not self.analytic_intervals[key]:
            reason = get_most_common_reason(self.pooled.failures[key], "it has no interval")
            raise NotEstimableError(f"in the held-out patients, {reason}")
        tested_count = self.is_tested.sum()
        margins = [
            _get_margins(interval) * math.sqrt(size / tested_count)
            for interval, size in self.analytic_intervals[key]
        ]
        mean: FloatArray = np.mean(margins, axis=0)
        return mean


def build_held_out_samples(
    evaluator: HorizonEvaluator, predictions: HeldOutPredictions, rows: Int64Array
) -> list[tuple[HorizonEvaluator, RankedSample]]:
    """Return `rows` ranked by prediction and then by risk group, each with the evaluator for it."""
    values, groups = predictions.values[rows], predictions.groups[rows]
    stated = _select_thresholds(
        evaluator, set(evaluator.parameters.thresholds) - {*predictions.flags}
    )
    views = [(stated.drop_metrics(_GROUP_METRICS), stated.build_sample(values, rows))]
    for threshold, flags in predictions.flags.items():
        # Each fold had its own cut, so the rows are put on either side of the reported threshold.
        at_rule = _select_thresholds(evaluator, {threshold}).select_metrics(_THRESHOLD_METRICS)
        sides = np.where(flags[rows], threshold, np.nextafter(threshold, -np.inf))
        views.append((at_rule, fix_rule_cuts(at_rule.build_sample(sides, rows))))
    if evaluator.group_rule:
        # Each fold had its own cuts, so the rows are put in the order of their groups.
        order = np.argsort(groups, kind="stable")
        ranking = Ranking(replace(evaluator.final_prediction, values=values), order, values[order])
        starts = groups[order].searchsorted([_MIDDLE, _WORST])
        views.append(
            (
                evaluator.select_metrics(_GROUP_METRICS),
                with_group_edges(evaluator.build_ranked_sample(ranking, rows), starts),
            )
        )
    return views


def _select_thresholds(evaluator: HorizonEvaluator, thresholds: set[float]) -> HorizonEvaluator:
    parameters = evaluator.parameters
    rules = frozendict(pair for pair in parameters.threshold_rules.items() if pair[0] in thresholds)
    parameters = replace(parameters, thresholds=tuple(sorted(thresholds)), threshold_rules=rules)
    return replace(evaluator, parameters=parameters)


def _get_margins(interval: Interval) -> FloatArray:
    return np.array(
        [interval.se, interval.estimate - interval.lower, interval.upper - interval.estimate]
    )


def run_folds(
    job: ResamplingJob, folds: Folds, *, is_within_folds: bool
) -> tuple[RefitSummary, list[HeldOutAccumulator]]:
    """Fit and evaluate every fold. Return the fits' summary, and each horizon's accumulator."""
    summary, evaluators = RefitSummary(folds.fit_count), job.evaluators
    accumulators = [HeldOutAccumulator(evaluator, folds, job.settings) for evaluator in evaluators]
    task = _FoldTask(job.build_fitter(), folds, job.units.row_ranks, is_within_folds)
    results = map_replicates(task, summary.fit_count, job.parallel, job.progress)
    for fit_index, (record, fold_results) in enumerate(results):
        summary.add_fit(
            fit_index,
            record,
            [SINGLE_GROUP_WARNING for result in fold_results if result.has_single_group],
        )
        for accumulator, result in zip(accumulators, fold_results, strict=False):
            accumulator.add_fold(fit_index, result)
        for accumulator in accumulators:
            if (
                fit_index + 1
            ) % accumulator.fits_per_round == 0 or fit_index + 1 == summary.fit_count:
                accumulator.finish_round(fit_index // accumulator.fits_per_round)
    return summary, accumulators


def cross_validate(
    job: ResamplingJob, folds: Folds, pair_count: int | None = None
) -> ResamplingResult:
    """Estimate the performance of `job.procedure` on held-out `folds`.

    With `pair_count`, folds are single units, and rank metrics use up to that many left-out pairs.
    """
    summary, accumulators = run_folds(job, folds, is_within_folds=not pair_count)
    labels = folds.assign_rows(0)
    test_size = np.count_nonzero(labels >= 0) / folds.fits_per_round
    training_odds = float(np.count_nonzero(labels != EXCLUDED) / test_size) - 1
    pair_corrections: Sequence[MetricReplicates | None] = [None] * len(accumulators)
    pooled = [accumulator.latest_predictions.values for accumulator in accumulators]
    if pair_count and isinstance(outcome := job.evaluators[0].joint_outcome, ClassOutcome):
        pair_corrections = compute_set_corrections(job, outcome, pooled, pair_count)
    elif pair_count:
        pair_corrections = compute_pair_corrections(job, pooled, pair_count)
    refits, corrected = refit_bootstrap_draws(job, folds), []
    for horizon_index, (accumulator, apparent) in enumerate(
        zip(accumulators, job.apparent, strict=True)
    ):
        variance = FoldVariance(
            estimate_noise_proportion(
                accumulator.evaluator, summary.get_panel_predictions(horizon_index), training_odds
            )
            if folds.fit_count > 1
            else 0.0,
            training_odds,
            accumulator.round_sizes.size,
            float(accumulator.round_sizes.mean()) / max(int(accumulator.is_tested.sum()), 1),
        )
        ratios = refits.compute_variance_ratios(horizon_index)
        corrected.append(
            _compute_corrected(
                accumulator, apparent, summary, variance, ratios, pair_corrections[horizon_index]
            )
        )
    return ResamplingResult(summary, corrected, refits.summary)


def _compute_corrected(
    accumulator: HeldOutAccumulator,
    apparent: ApparentPerformance,
    summary: RefitSummary,
    variance: FoldVariance,
    ratios: VarianceRatios,
    pair_corrections: MetricReplicates | None,
) -> CorrectedPerformance:
    """Return the held-out estimates, with analytic intervals widened by `variance` and `ratios`."""
    z = accumulator.settings.z
    squared_quantiles = np.array([1, z, z]) ** 2

    def correct_metric(key: MetricKey) -> Interval:
        check_failure_rate(summary.failures, summary.fit_count, "fits")
        is_rank_metric = key.name in CONCORDANCE_METRICS
        values, weights = accumulator.get_round_values(
            key, is_within_folds=is_rank_metric and not pair_corrections
        )
        estimate = float(np.average(values, weights=weights))
        margins = accumulator.compute_margins(key)
        if is_rank_metric and isinstance(apparent_interval := apparent.intervals[key], Interval):
            # Pooled ranks of several models can give a spurious exact value, such as AUC 0.
            margins = np.maximum(margins, _get_margins(apparent_interval))
        between_rounds = _compute_variance(values) * squared_quantiles
        squares = margins**2 * ratios.metrics.get(key, 1)
        squares += variance.compute_metric_added_variance(key.name, margins**2, between_rounds)
        if is_rank_metric and pair_corrections:
            check_failure_rate(
                pair_corrections.failures[key], pair_corrections.values[key].size, "left-out pairs"
            )
            corrections = pair_corrections.get_successful(key)
            estimate += float(corrections.mean())
            squares += _compute_variance(corrections) / corrections.size * squared_quantiles
        se, below, above = np.sqrt(squares).tolist()
        above += variance.compute_slope_allowance(key.name, estimate)
        return Interval(estimate, se, estimate - below, estimate + above, METHOD)

    round_count = accumulator.round_sizes.size
    band = _compute_band(accumulator, variance, ratios)
    failures: dict[MetricKey, tuple[Counter[str], int]] = {
        key: (reasons, round_count) for key, reasons in accumulator.pooled.failures.items()
    }
    rank_values = pair_corrections or accumulator.within_folds
    failures |= {
        key: (reasons, rank_values.values[key].size)
        for key, reasons in rank_values.failures.items()
    }
    validity_factor = np.nan if has_too_many_failures(summary.failures, summary.fit_count) else 1.0
    return CorrectedPerformance(
        intervals=correct_metrics(accumulator.evaluator.keys, correct_metric),
        failures=failures,
        calibration=band * validity_factor,
        net_benefit=accumulator.net_benefit.compute_mean_and_sd(round_count)[0] * validity_factor,
        held_out=accumulator.latest_predictions,
        by_fold={
            key: accumulator.within_folds.get_successful(key)
            for key in accumulator.within_folds.values
        },
    )


def _compute_band(
    accumulator: HeldOutAccumulator, variance: FoldVariance, ratios: VarianceRatios
) -> FloatArray:
    """Return rows of the mean calibration curve, its lower limit and its upper limit."""
    (curve, *limits), (sd, _, _) = accumulator.calibration.compute_mean_and_sd(variance.round_count)
    squares = np.square(limits - curve) * variance.round_proportion
    between_rounds = np.square(accumulator.settings.z * sd)
    added = variance.compute_added_variance(LOCAL_FACTOR, squares, between_rounds, is_bounded=True)
    below, above = np.sqrt(squares * ratios.curve + added)
    return np.array([curve, curve - below, curve + above]).clip(0, 1)


def _compute_variance(values: FloatArray) -> float:
    return float(values.var(ddof=1)) if values.size > 1 else 0.0
