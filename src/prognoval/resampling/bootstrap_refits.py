"""Bootstrap refits that accompany a held-out design.

Fold models share most of their training rows, so they understate how much another cohort's model
would differ. Stability therefore comes from bootstrap draws under every design. The same draws
give the variance that a held-out estimate gains when its training rows are not the final model's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.outcome import ContinuousOutcome
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import MODEL_FREE_METRICS
from prognoval.resampling import optimism
from prognoval.resampling.fitting import (
    FitRecord,
    RefitSummary,
    ResampleFitter,
    add_calibration_curves,
)
from prognoval.resampling.job import ResamplingJob
from prognoval.resampling.parallel import map_replicates
from prognoval.resampling.replicates import draw_bootstrap_counts
from prognoval.resampling.splits import EXCLUDED, Folds, RandomFolds, SamplingUnits

REFIT_COUNT = 25
MIN_LEARNER_REFIT_COUNT = 10
"""A user's learner may be slow, so it gets a quarter of the design's fits, down to this many."""
_MIN_MEASURED_REFITS = 5
_MIN_IMBALANCE = 0.01
"""A smaller `WeightImbalance.training` changes a variance by too little to be worth estimating."""


def _iterate_rounds(folds: Folds) -> Iterator[tuple[Int64Array, BoolArray]]:
    """Yield each round's labels, and which rows it tests. The last round may be cut short."""
    for round_index, first_fit in enumerate(range(0, folds.fit_count, folds.fits_per_round)):
        labels = folds.assign_rows(round_index)
        yield labels, (labels >= 0) & (labels < folds.fit_count - first_fit)


@dataclass(frozen=True)
class WeightImbalance:
    """How a design's row weights differ from the final model's, which are all 1/n.

    Row i has the weight a in the held-out estimate, and the mean weight 1/n + d in the fold
    models. To first order, the estimate errs by the sum of a * e + d * g, where e is the row's
    influence on the metric of a fixed model and g is its influence through the fit.
    """

    cross: float
    """sum(a * d) / sum(a * a)"""
    training: float
    """sum(d * d) / sum(a * a). It is 0 for k-fold, in which every row trains equally."""

    @classmethod
    def from_folds(cls, folds: Folds, row_count: int) -> WeightImbalance:
        """Return the imbalance of `folds`, each fit being weighted by its number of test rows."""
        test_weights, training_weights = np.zeros((2, row_count))
        for labels, is_tested in _iterate_rounds(folds):
            is_used = labels != EXCLUDED
            test_sizes = np.bincount(labels[is_tested])
            fit_weights = test_sizes / (np.count_nonzero(is_used) - test_sizes)
            test_weights += is_tested
            training_weights += is_used * fit_weights.sum()
            training_weights[is_tested] -= fit_weights[labels[is_tested]]
        test_weights /= test_weights.sum()
        excess = training_weights / training_weights.sum() - 1 / row_count
        scale = float(test_weights @ test_weights)
        return cls(float(test_weights @ excess) / scale, float(excess @ excess) / scale)

    def compute_variance_ratio(
        self, fixed: FloatArray, fitted: FloatArray, total: FloatArray
    ) -> FloatArray:
        """Return the error variance over that of a fixed model's estimate, and at least 1.

        `fixed`, `fitted` and `total` are the variances of e, g and e + g. The ratio is 1 where
        `fixed` is 0 or NaN.
        """
        added = self.cross * (total - fixed - fitted) + self.training * fitted
        relative = np.divide(added, fixed, out=np.zeros_like(added), where=fixed > 0)
        return 1 + np.fmax(relative, 0)


@dataclass(frozen=True, eq=False)
class VarianceRatios:
    """The factors by which an imbalance multiplies error variances."""

    metrics: dict[MetricKey, float]
    curve: FloatArray | float
    """At each point of the calibration curve."""


@dataclass(frozen=True, eq=False)
class Stratification:
    """A stratified test set has the cohort's event rate, so it errs in that as the cohort does."""

    tested_proportion: float
    """The proportion of rows tested, which is the variance ratio of the event rate."""
    case_counts: FloatArray
    """A row for each horizon, with the units that have an event in each draw."""
    is_risk_fixed: bool
    """Whether those counts fix the observed risk, as they do without weights or clusters."""

    @classmethod
    def from_folds(cls, job: ResamplingJob, folds: Folds, draw_count: int) -> Stratification | None:
        """Return None unless `folds` assigns units at random within strata."""
        if not isinstance(folds, RandomFolds):
            return None
        is_case = np.array(
            [evaluator.time_grid.is_case[evaluator.time_index] for evaluator in job.evaluators]
        )
        row_units, sampling = job.units.row_units, job.evaluators[0].sampling
        has_case = np.array([np.bincount(row_units, row) > 0 for row in is_case])
        draws = (
            draw_bootstrap_counts(len(job.units), job.settings.seed, draw_index)
            for draw_index in range(draw_count)
        )
        case_counts = np.transpose([has_case @ counts for counts in draws])
        is_risk_fixed = not (sampling and sampling.is_weighted) and not np.ptp(
            np.bincount(row_units)
        )
        is_risk_fixed = is_risk_fixed and np.array_equal(has_case[:, row_units], is_case)
        # Strata of a continuous outcome do not fix its mean.
        is_risk_fixed &= not isinstance(job.evaluators[0].joint_outcome, ContinuousOutcome)
        is_tested = np.zeros(is_case.shape[1], np.bool_)
        for _, tested_rows in _iterate_rounds(folds):
            is_tested |= tested_rows
        return cls(float(is_tested.mean()), case_counts, is_risk_fixed)


@dataclass(frozen=True, eq=False)
class BootstrapRefits:
    """The models of some bootstrap draws."""

    summary: RefitSummary
    imbalance: WeightImbalance
    horizons: list[optimism.OptimismAccumulator]
    """Their metrics at each horizon. Empty if the design is balanced."""
    stratification: Stratification | None = None

    def compute_variance_ratios(self, horizon_index: int) -> VarianceRatios:
        """Return the ratios at one horizon, which are all 1 for a balanced design."""
        if not self.horizons:
            return VarianceRatios({}, 1.0)
        draws, compute_ratio = self.horizons[horizon_index], self.imbalance.compute_variance_ratio
        stratification = self.stratification
        metrics: dict[MetricKey, float] = {}
        if stratification and stratification.is_risk_fixed:
            thresholds = (None, *draws.evaluator.parameters.thresholds)
            metrics = dict.fromkeys(
                map(MetricKey._make, product(MODEL_FREE_METRICS, thresholds)),
                stratification.tested_proportion,
            )
        for key, on_draw in draws.on_draw.values.items():
            on_cohort = draws.on_cohort.values[key]
            values = np.array([on_draw - on_cohort, on_cohort, on_draw])
            is_observed = ~np.isnan(values[0])
            if np.count_nonzero(is_observed) < _MIN_MEASURED_REFITS:
                continue
            variances = values[:, is_observed].var(axis=1, ddof=1, keepdims=True)
            metrics[key] = compute_ratio(*variances).item()
            if stratification and variances[0] > 0:
                counts = stratification.case_counts[horizon_index, is_observed]
                residual = _compute_residual_variances(values[:, is_observed], counts)
                unexplained = min((residual[0] / variances[0]).item(), 1)
                metrics[key] = (1 - unexplained) * stratification.tested_proportion
                metrics[key] += unexplained * compute_ratio(*residual).item()
        deviations = draws.calibration.compute_mean_and_sd(self.summary.success_count)[1]
        return VarianceRatios(metrics, compute_ratio(*deviations**2))


def _compute_residual_variances(values: FloatArray, counts: FloatArray) -> FloatArray:
    """Return a column of the variance of each row of `values` about its regression on `counts`."""
    design = np.column_stack([np.ones(counts.size), counts - counts.mean()])
    residuals = values.T - design @ np.linalg.lstsq(design, values.T)[0]
    variances: FloatArray = residuals.var(axis=0, ddof=2)[:, None]
    return variances


@dataclass(frozen=True, eq=False)
class _RefitTask:
    fitter: ResampleFitter
    units: SamplingUnits

    def __call__(self, draw_index: int) -> FitRecord | str:
        counts = self.units.draw_counts(self.fitter.seed, draw_index)
        record, predictions = self.fitter(draw_index, counts)
        return add_calibration_curves(record, draw_index, predictions)


def refit_bootstrap_draws(job: ResamplingJob, folds: Folds) -> BootstrapRefits:
    """Fit `job.procedure` to bootstrap draws, and measure the fits if `folds` is unbalanced."""
    draw_count = REFIT_COUNT
    if job.procedure.is_custom_learner:
        draw_count = min(max(folds.fit_count // 4, MIN_LEARNER_REFIT_COUNT), draw_count)
    imbalance = WeightImbalance.from_folds(folds, job.units.row_units.size)
    if imbalance.training >= _MIN_IMBALANCE:
        without_benefit = [
            replace(
                apparent, evaluator=replace(apparent.evaluator, decision_thresholds=np.empty(0))
            )
            for apparent in job.apparent
        ]
        summary, accumulators = optimism.run_draws(
            replace(job, apparent=without_benefit), draw_count
        )
        return BootstrapRefits(
            summary, imbalance, accumulators, Stratification.from_folds(job, folds, draw_count)
        )
    summary, task = RefitSummary(draw_count), _RefitTask(job.build_fitter(), job.units)
    for draw_index, record in enumerate(
        map_replicates(task, draw_count, job.parallel, job.progress)
    ):
        summary.add_fit(draw_index, record)
    return BootstrapRefits(summary, imbalance, [])
