"""A centred design matrix on training rows, any subset of whose columns can be fitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.kernels.design_matrix import (
    add_gram_matrix,
    gather_centred_columns,
)
from prognoval.kernels.newton_steps import factor_cholesky
from prognoval.stats.likelihoods import NO_OFFSET, Likelihood
from prognoval.stats.newton import (
    DIVERGENCE_MESSAGE,
    STEP_TOLERANCE,
    DivergenceError,
    NewtonFit,
    add_normal_prior,
    maximize_likelihood,
)

WEAK_PRIOR_SD = 2.5
"""The SD of the prior for a log ratio that would otherwise be infinite."""
_CHUNK_CELLS = 2**16
_MAX_PRIOR_EXTENSIONS = 3
_MIN_RELATIVE_STEP = 1e-3
"""In a diverging fit, a coefficient is infinite if its step is this fraction of the largest."""
_SUSPECT_LINEAR_PREDICTOR, _MAX_TERM_VARIANCE = 15.0, 1e8
"""A term this large, with this variance, stopped only because its score was rounded to 0."""


class MonotoneLikelihoodError(NotEstimableError):
    """The likelihood rises without limit in some coefficients."""

    columns: Int64Array
    """The design columns of those coefficients."""


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """The fit of some columns of a `StatsmodelsAdapter`."""

    columns: Int64Array
    """The columns that were fitted, which exclude redundant ones."""
    fit: NewtonFit
    """Its coefficients are any intercepts, followed by those of `columns`."""
    slope_count: int = 1
    """The number of coefficients of each column."""

    @property
    def slopes(self) -> FloatArray:
        """The coefficient of each column, or a row for each if `slope_count` is above 1."""
        slopes = self.fit.coefficients[self.intercepts.size :]
        return slopes if self.slope_count == 1 else slopes.reshape(-1, self.slope_count)

    @property
    def intercepts(self) -> FloatArray:
        """The intercepts at the columns' means."""
        coefficients = self.fit.coefficients
        return coefficients[: coefficients.size - self.columns.size * self.slope_count]

    @property
    def intercept(self) -> float:
        """The intercept at the columns' means, or 0 if there is none."""
        return float(self.intercepts[0]) if self.intercepts.size else 0.0

    @property
    def log_likelihood(self) -> float:
        return self.fit.log_likelihood


@dataclass(frozen=True, eq=False)
class Regression:
    """A likelihood with candidate columns, an offset and a prior."""

    likelihood: Likelihood
    design: FloatArray
    """A centred row for each column."""
    means: FloatArray
    variances: FloatArray
    column_max_abs: FloatArray
    offset: FloatArray = field(default_factory=lambda: NO_OFFSET)
    precision: FloatArray | None = None
    """The precision of each coefficient's zero-mean normal prior, or 0 for no prior."""

    @classmethod
    def from_matrix(
        cls,
        likelihood: Likelihood,
        matrix: FloatArray,
        columns: Int64Array,
        offset: FloatArray = NO_OFFSET,
    ) -> Regression:
        """Select `columns` of `matrix`, which, like `offset`, holds all the rows of the cohort."""
        design, summaries = (
            np.empty((columns.size, likelihood.rows.size)),
            np.empty((3, columns.size)),
        )
        gather_centred_columns(
            matrix, columns, likelihood.rows, likelihood.counts, design, summaries
        )
        row_offset = offset.take(likelihood.rows, axis=-1) if offset.size else offset
        if likelihood.offset.size:
            fixed = likelihood.offset.take(likelihood.rows)
            # A baseline hazard absorbs the mean, whose exponential might overflow.
            fixed -= 0.0 if likelihood.intercept_count else fixed.mean()
            row_offset = row_offset + fixed if offset.size else fixed
        if (within := likelihood.remove_stratum_effects(design)) is not design:
            is_constant = np.abs(within) @ likelihood.counts == 0
            design[is_constant], summaries[1, is_constant] = 0.0, 0.0
        return cls(likelihood, design, summaries[0], summaries[1], summaries[2], row_offset)

    @classmethod
    def iterate_chunks(
        cls, likelihood: Likelihood, matrix: FloatArray, columns: Int64Array
    ) -> Iterator[Regression]:
        """Yield regressions on a few `columns` at a time, which fit in the processor's cache."""
        size = max(1, _CHUNK_CELLS // likelihood.rows.size)
        for start in range(0, columns.size, size):
            yield cls.from_matrix(likelihood, matrix, columns[start : start + size])

    @cached_property
    def varying_columns(self) -> Int64Array:
        return np.flatnonzero(self.variances > 0)

    def compute_separation_precision(self) -> FloatArray:
        """Return a weak prior precision for each binary column with a single-outcome level."""
        return np.square(self.likelihood.find_separating_ranges(self.design) / WEAK_PRIOR_SD)

    def add_separation_prior(self) -> Regression:
        """Return the regression with any prior that `compute_separation_precision` gives."""
        precision = self.compute_separation_precision()
        return replace(self, precision=precision) if precision.any() else self

    def solve(
        self,
        columns: Int64Array,
        start: FloatArray | None = None,
        tolerance: float = STEP_TOLERANCE,
    ) -> RegressionFit:
        """Return the maximum over the ascending `columns`. `start` affects only the speed.

        Raises MonotoneLikelihoodError if a coefficient is infinite.
        """
        try:
            return self._find_maximum(columns, start, tolerance)
        except MonotoneLikelihoodError:
            independent = self.find_independent_columns(columns)
            if start is None and independent.size == columns.size:
                raise
        return self._find_maximum(independent, None, tolerance)

    def fit_with_prior[T](self, fit: Callable[[Regression], T]) -> T:
        """Return `fit` of this regression, with a weak prior on each infinite coefficient.

        `fit` may solve several models, as selection does. It is called again whenever one of them
        has a monotone likelihood, and last of all with the prior on every column.
        """
        regression = self
        for _ in range(_MAX_PRIOR_EXTENSIONS):
            try:
                return fit(regression)
            except MonotoneLikelihoodError as error:
                regression = regression._add_prior(error.columns)
        return fit(regression._add_prior(self.varying_columns))

    def solve_with_prior(
        self, columns: Int64Array, start: FloatArray | None = None
    ) -> tuple[Regression, RegressionFit]:
        """Return the regression with any prior that `columns` need, and its maximum."""
        return self.fit_with_prior(
            lambda regression: (regression, regression.solve(columns, start))
        )

    def _add_prior(self, columns: Int64Array) -> Regression:
        """Add a prior that is scaled to a binary column's range, or else to twice the SD."""
        values = self.design[columns]
        lowest, highest = values.min(axis=1), values.max(axis=1)
        is_binary = ((values == lowest[:, None]) | (values == highest[:, None])).all(axis=1)
        units = np.where(is_binary, highest - lowest, 2 * np.sqrt(self.variances[columns]))
        precision = np.zeros(len(self.design)) if self.precision is None else self.precision.copy()
        precision[columns] = np.square(units / (WEAK_PRIOR_SD * self.likelihood.outcome_scale))
        return replace(self, precision=precision)

    def _find_maximum(
        self, columns: Int64Array, start: FloatArray | None, tolerance: float
    ) -> RegressionFit:
        first_slope, scale = self.likelihood.intercept_count, self.likelihood.outcome_scale
        slope_columns = columns.repeat(self.likelihood.slope_count)
        column_max_abs = self.column_max_abs[slope_columns] / scale
        try:
            solution = self.maximize(columns, start, tolerance)
        except DivergenceError as divergence:
            step_sizes = np.abs(divergence.step[first_slope:]) * column_max_abs
            # With a step that is 0 or NaN, every column counts.
            is_infinite = ~(step_sizes < _MIN_RELATIVE_STEP * step_sizes.max(initial=0))
        else:
            slope_sizes = np.abs(solution.slopes.ravel())
            if slope_sizes @ column_max_abs < _SUSPECT_LINEAR_PREDICTOR:
                return solution
            variances = solution.fit.covariance.diagonal()[first_slope:] / scale**2
            is_large = slope_sizes * column_max_abs > 1
            is_infinite = is_large & (
                variances * self.variances[slope_columns] > _MAX_TERM_VARIANCE
            )
            if not is_infinite.any():
                return solution
        error = MonotoneLikelihoodError(DIVERGENCE_MESSAGE)
        error.columns = np.unique(slope_columns[is_infinite])
        raise error

    def maximize(
        self,
        columns: Int64Array,
        start: FloatArray | None,
        tolerance: float = STEP_TOLERANCE,
        l1: FloatArray | None = None,
    ) -> RegressionFit:
        """Run Newton's method once. `l1` holds an L1 penalty for each column of the design."""
        slope_count = self.likelihood.slope_count
        if start is None:
            slopes = np.zeros(columns.size * slope_count)
            start = np.append(self.likelihood.compute_start(self.offset), slopes)
        objective = self.likelihood.make_objective(self.select_design(columns), self.offset)
        if self.precision is not None:
            objective = add_normal_prior(
                objective, self._prepend_intercept(self.precision, columns, 0.0)
            )
        column_max_abs = self._prepend_intercept(self.column_max_abs, columns, 1.0)
        column_max_abs /= self.likelihood.outcome_scale
        padded_l1 = None if l1 is None else self._prepend_intercept(l1, columns, 0.0)
        fit = maximize_likelihood(objective, start, column_max_abs, tolerance, padded_l1)
        return RegressionFit(columns, fit, slope_count)

    def compute_warm_start(self, solution: RegressionFit, columns: Int64Array) -> FloatArray:
        """Return the coefficients of `solution` for `columns`, with 0 for any that it lacks."""
        return np.append(solution.intercepts, self.expand_slopes(solution)[columns])

    def expand_slopes(self, solution: RegressionFit) -> FloatArray:
        """Return a coefficient for every column, with 0 for any that `solution` lacks."""
        slopes = np.zeros((len(self.design), *solution.slopes.shape[1:]))
        slopes[solution.columns] = solution.slopes
        return slopes

    def select_design(self, columns: Int64Array) -> FloatArray:
        return self.design if columns.size == len(self.design) else self.design.take(columns, 0)

    def compute_linear_predictor(self, solution: RegressionFit) -> FloatArray:
        linear_predictor = self.likelihood.compute_predictor(
            self.select_design(solution.columns), solution.slopes, solution.intercepts
        )
        return linear_predictor + self.offset if self.offset.size else linear_predictor

    def compute_covariance(self, solution: RegressionFit) -> FloatArray:
        """Return the covariance at the maximum. That of `solution.fit` is one step earlier."""
        fit = self.maximize(solution.columns, solution.fit.coefficients).fit
        if not fit.coefficients.size:  # Only a baseline hazard was estimated.
            return np.empty((0, 0))
        return self.likelihood.compute_covariance(
            self.select_design(solution.columns), self.offset, fit
        )

    def _prepend_intercept(
        self, values: FloatArray, columns: Int64Array, intercept_value: float
    ) -> FloatArray:
        first_slope, slope_count = self.likelihood.intercept_count, self.likelihood.slope_count
        padded = np.empty(first_slope + columns.size * slope_count)
        padded[:first_slope] = intercept_value
        padded[first_slope:] = values[columns].repeat(slope_count)
        return padded

    def find_independent_columns(self, columns: Int64Array) -> Int64Array:
        """Return the `columns` that are not linear combinations of earlier ones."""
        products, factor = np.zeros((2, columns.size, columns.size))
        design = self.likelihood.remove_stratum_effects(self.select_design(columns))
        add_gram_matrix(design, self.likelihood.counts, products)
        if self.precision is not None:
            products.flat[:: columns.size + 1] += self.precision[columns]
        factor_cholesky(products, factor)
        independent: Int64Array = columns[
            np.square(factor.diagonal()) > 1e-10 * products.diagonal()
        ]
        return independent


def find_nonzero_columns(slopes: FloatArray) -> Int64Array:
    """Return the columns that have a slope other than 0. `slopes` may have a row for each."""
    return np.flatnonzero(slopes if slopes.ndim == 1 else slopes.any(axis=1))
