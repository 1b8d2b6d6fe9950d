"""Ridge, lasso and elastic net, on glmnet's scale.

The fit maximises log likelihood / patients - strength * (r * sum |b| + (1 - r) * sum b^2 / 2),
where r is the L1 ratio and b is a coefficient times its column's standard deviation. As in
glmnet, a continuous outcome is standardised, and each class of a multinomial one has its own b.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.stats.likelihoods import Likelihood
from prognoval.stats.newton import STEP_TOLERANCE, compute_column_max_abs
from prognoval.stats.regression import Regression, RegressionFit, find_nonzero_columns

_TUNING_TOLERANCE = 0.1
_MAX_ENTERING_COLUMNS = 30
_COARSE_GRID_STRIDE = 4
# The search ends once the cross-validated log likelihood is this far below its best.
_EARLY_STOP_MARGIN = 5.0


@dataclass(frozen=True, eq=False)
class CandidateColumns:
    """The columns that a penalised fit may use."""

    matrix: FloatArray
    unpenalized: Int64Array
    penalized: Int64Array


class RegularizationPath:
    """Warm-started fits of one training set at decreasing penalty strengths."""

    def __init__(
        self, likelihood: Likelihood, candidates: CandidateColumns, l1_ratio: float
    ) -> None:
        likelihood = likelihood.prepare_for_penalty()
        self._candidates, self._l1_ratio, self._likelihood = candidates, l1_ratio, likelihood
        self.is_wide = candidates.penalized.size > np.count_nonzero(likelihood.counts)
        self._dual_basis: FloatArray | None = None
        self._score_cache: tuple[RegressionFit, FloatArray] | None = None
        if self.is_wide and not l1_ratio:
            regression = self._reduce_to_principal_components()
        else:
            regression = Regression.from_matrix(
                likelihood,
                candidates.matrix,
                np.append(candidates.unpenalized, candidates.penalized),
            )
        self._is_unpenalized = np.arange(len(regression.design)) < candidates.unpenalized.size
        sds = 1.0 if self._dual_basis is not None else np.sqrt(regression.variances)
        self._scales = np.where(self._is_unpenalized, 0.0, sds) / likelihood.outcome_scale
        regression = replace(
            regression, precision=regression.compute_separation_precision() * self._is_unpenalized
        )
        self._regression, self._solution = regression.solve_with_prior(
            regression.varying_columns[self._is_unpenalized[regression.varying_columns]]
        )
        self._prior = np.asarray(self._regression.precision) * self._is_unpenalized
        self._precision = self._prior
        self._is_usable = (regression.variances > 0) & ~self._is_unpenalized
        self._is_usable[self._solution.columns] = True

    @property
    def has_weak_prior(self) -> bool:
        """Whether an unpenalised column needed a weak prior because of a monotone likelihood."""
        return bool(self._prior.any())

    def compute_strengths(self) -> FloatArray:
        """Return a decreasing grid of strengths, from one that gives almost the null model.

        It must be called before `advance_to`.
        """
        if self._l1_ratio:
            scaled_scores = (
                self._compute_absolute_scores()[self._scales > 0] / self._scales[self._scales > 0]
            )
            max_strength = scaled_scores.max(initial=0) / self._l1_ratio * (1 + 1e-9)
            decades = np.arange(0, 2.01 if self.is_wide else 4.01, 1 / 20)
        else:
            # The information of all the standardised columns, over a tenth of a degree of freedom.
            relative_variances = (
                self._regression.variances[self._scales > 0] / self._scales[self._scales > 0] ** 2
            )
            max_strength = (
                relative_variances.sum() * self._compute_residuals_and_weights()[1].sum() / 0.1
            )
            decades = np.arange(0, 10, 1 / 5)
        return np.asarray(max(max_strength, 1e-12) / self._penalty_multiplier * 10.0**-decades)

    @property
    def _penalty_multiplier(self) -> float:
        """The multiplier of the penalty in the log likelihood, at a strength of 1."""
        return self._likelihood.patient_count / self._likelihood.outcome_scale

    def advance_to(self, strength: float, tolerance: float = STEP_TOLERANCE) -> FloatArray:
        """Fit at `strength`, and return the linear predictor of each of the likelihood's rows."""
        weight = strength * self._penalty_multiplier
        precision = self._prior + weight * (1 - self._l1_ratio) * self._scales**2
        regression, self._precision = replace(self._regression, precision=precision), precision
        if self._l1_ratio:
            self._fit_active_set(regression, weight * self._l1_ratio * self._scales, tolerance)
        else:
            columns = np.flatnonzero(self._is_usable)
            start = regression.compute_warm_start(self._solution, columns)
            self._solution = regression.maximize(columns, start, tolerance)
        return regression.compute_linear_predictor(self._solution)

    def compute_coefficients(self) -> FloatArray:
        """Return the current coefficient of every column of the matrix."""
        slopes, unpenalized = (
            self._likelihood.to_model_slopes(self._regression.expand_slopes(self._solution)),
            self._candidates.unpenalized,
        )
        penalized_slopes = slopes[unpenalized.size :]
        if self._dual_basis is not None:
            weights = self._dual_basis @ penalized_slopes
            penalized_slopes = np.concatenate(
                [
                    ((chunk.design @ weights).T * _invert_or_zero(chunk.variances)).T
                    for chunk in self._iterate_chunks()
                ]
            )
        coefficients = np.zeros((len(self._candidates.matrix), *slopes.shape[1:]))
        coefficients[unpenalized], coefficients[self._candidates.penalized] = (
            slopes[: unpenalized.size],
            penalized_slopes,
        )
        return coefficients

    def get_active_columns(self) -> tuple[Int64Array, FloatArray] | None:
        """Return the matrix columns that have a coefficient, with their current ridge precisions.

        Return None if there are more columns than patients, and they were reduced to components.
        """
        if self._dual_basis is not None:
            return None
        active = self._solution.columns[find_nonzero_columns(self._solution.slopes)]
        columns = np.append(self._candidates.unpenalized, self._candidates.penalized)
        return columns[active], self._precision[active]

    def _fit_active_set(self, regression: Regression, l1: FloatArray, tolerance: float) -> None:
        """Fit the active columns, and add others while any score exceeds its L1 penalty."""
        is_active = np.zeros(l1.size, np.bool_)
        is_active[self._solution.columns] = (l1 == 0)[self._solution.columns]
        is_active[self._solution.columns[find_nonzero_columns(self._solution.slopes)]] = True
        is_fitted = False
        while True:
            is_inactive = self._is_usable & ~is_active
            excess = (
                self._compute_absolute_scores() * _invert_or_zero(l1) * is_inactive
                if is_inactive.any()
                else 0 * l1
            )
            entering = np.flatnonzero(excess > 1)
            if is_fitted and not entering.size:
                return
            max_entering = max(_MAX_ENTERING_COLUMNS, int(is_active.sum()))
            is_active[entering[np.argsort(-excess[entering])[:max_entering]]] = True
            columns = np.flatnonzero(is_active)
            start = regression.compute_warm_start(self._solution, columns)
            self._solution, is_fitted = regression.maximize(columns, start, tolerance, l1), True

    def _compute_residuals_and_weights(self) -> tuple[FloatArray, FloatArray]:
        linear_predictor = self._regression.compute_linear_predictor(self._solution)
        residuals, factors = self._likelihood.compute_quadratic_expansion(
            self._likelihood.empty_design, linear_predictor
        )
        return residuals, factors[0][1]

    def _compute_absolute_scores(self) -> FloatArray:
        """Return each column's absolute score, which is cached for the start of the next fit."""
        if self._score_cache is None or self._score_cache[0] is not self._solution:
            residuals, _ = self._compute_residuals_and_weights()
            scores = np.abs(self._regression.design @ residuals)
            self._score_cache = self._solution, scores if scores.ndim == 1 else scores.max(axis=1)
        return self._score_cache[1]

    def _iterate_chunks(self) -> Iterator[Regression]:
        return Regression.iterate_chunks(
            self._likelihood, self._candidates.matrix, self._candidates.penalized
        )

    def _reduce_to_principal_components(self) -> Regression:
        """Return the equivalent ridge regression on at most n - 1 principal components."""
        likelihood = self._likelihood
        gram = np.zeros((likelihood.rows.size, likelihood.rows.size))
        for chunk in self._iterate_chunks():
            standardized = chunk.design
            standardized *= np.sqrt(_invert_or_zero(chunk.variances))[:, None]
            gram += standardized.T @ standardized
        counted_rows = np.flatnonzero(likelihood.counts)
        eigenvalues, eigenvectors = np.linalg.eigh(gram[np.ix_(counted_rows, counted_rows)])
        is_nonzero_component = eigenvalues > 1e-11 * eigenvalues[-1]
        self._dual_basis = np.zeros((len(gram), np.count_nonzero(is_nonzero_component)))
        self._dual_basis[counted_rows] = eigenvectors[:, is_nonzero_component] / np.sqrt(
            eigenvalues[is_nonzero_component]
        )
        unpenalized = Regression.from_matrix(
            likelihood, self._candidates.matrix, self._candidates.unpenalized
        )
        design = np.vstack([unpenalized.design, self._dual_basis.T @ gram])
        variances = np.square(design) @ likelihood.counts / likelihood.patient_count
        means, column_max_abs = np.zeros(len(design)), compute_column_max_abs(design)
        return Regression(likelihood, design, means, variances, column_max_abs, unpenalized.offset)


def _invert_or_zero(values: FloatArray) -> FloatArray:
    """Return 1 / `values`, or 0 where a value is not positive."""
    inverse: FloatArray = np.divide(1.0, values, out=np.zeros(values.size), where=values > 0)
    return inverse


def fit_at_strength(path: RegularizationPath, strength: float) -> FloatArray:
    """Return the coefficients at `strength`, by warm starts from stronger penalties."""
    strengths = path.compute_strengths()
    for stronger in strengths[strengths > strength][::_COARSE_GRID_STRIDE]:
        path.advance_to(stronger, _TUNING_TOLERANCE)
    path.advance_to(strength)
    return path.compute_coefficients()


@dataclass(frozen=True, eq=False)
class _TuningTrial:
    strength_index: int
    paths: list[RegularizationPath]
    log_likelihood: float
    """The cross-validated log likelihood."""


def tune_strength(
    likelihood: Likelihood,
    make_path: Callable[[Likelihood], RegularizationPath],
    strengths: FloatArray,
    held_out: Sequence[BoolArray],
) -> float:
    """Return the strength with the best Verweij and van Houwelingen cross-validated likelihood.

    Each fold contributes the log likelihood of all rows minus that of its training rows, both at
    the fit to its training rows. Every fourth strength is tried, and then those around the best.
    """
    likelihood = likelihood.prepare_for_penalty()
    training = [likelihood.with_counts(likelihood.counts * ~fold) for fold in held_out]

    def run_trial(strength_index: int, start: _TuningTrial) -> _TuningTrial:
        paths = [copy(path) for path in start.paths]
        try:
            linear_predictors = [
                path.advance_to(strengths[strength_index], _TUNING_TOLERANCE) for path in paths
            ]
        except NotEstimableError:
            return _TuningTrial(strength_index, start.paths, -math.inf)
        pairs = zip(training, linear_predictors, strict=True)
        total = sum(
            likelihood.compute_log_likelihood(linear_predictor)
            - fold_likelihood.compute_log_likelihood(linear_predictor)
            for fold_likelihood, linear_predictor in pairs
        )
        return _TuningTrial(strength_index, paths, total)

    best_trial = current_trial = _TuningTrial(0, [make_path(item) for item in training], -math.inf)
    for strength_index in range(0, strengths.size, _COARSE_GRID_STRIDE):
        current_trial = run_trial(strength_index, current_trial)
        if current_trial.log_likelihood > best_trial.log_likelihood:
            best_trial = current_trial
        elif current_trial.log_likelihood < best_trial.log_likelihood - _EARLY_STOP_MARGIN:
            break
    for distance in (_COARSE_GRID_STRIDE // 2, _COARSE_GRID_STRIDE // 4):
        neighbours = [
            p
            for p in (best_trial.strength_index - distance, best_trial.strength_index + distance)
            if 0 <= p < strengths.size
        ]
        best_trial = max(
            [best_trial, *(run_trial(strength_index, best_trial) for strength_index in neighbours)],
            key=lambda trial: trial.log_likelihood,
        )
    return float(strengths[best_trial.strength_index])


def assign_inner_folds(likelihood: Likelihood, fold_count: int, seed: int) -> list[BoolArray]:
    """Return the mask of the rows that each fold holds out, by outcome. No unit is split.

    The list is empty if fewer than two units have an outcome, since no fold could then be fitted.
    """
    unit = np.arange(likelihood.rows.size)
    if likelihood.training_design:
        unit = np.unique(likelihood.training_design.unit, return_inverse=True)[1]
    if (strata := likelihood.stratify_units(unit)) is None:
        return []
    order = np.random.default_rng(seed).permutation(strata.size)
    fold = np.empty(strata.size, np.int64)
    fold[order[np.argsort(strata[order], kind="stable")]] = np.arange(strata.size) % fold_count
    return [fold[unit] == fold_index for fold_index in range(min(fold_count, strata.size))]
