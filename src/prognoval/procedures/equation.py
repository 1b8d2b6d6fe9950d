"""One fitted linear predictor: a model with intercepts, or the model of one hazard."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.models.baseline import MAX_LINEAR_PREDICTOR, BaselineHazard
from prognoval.procedures.design_matrix import DesignMatrix
from prognoval.stats.design_effect import estimate_design_effect
from prognoval.stats.likelihoods import HazardLikelihood, Likelihood
from prognoval.stats.newton import compute_linear_predictor
from prognoval.stats.regression import Regression, RegressionFit, find_nonzero_columns
from prognoval.stats.stratified_hazard import StratifiedLikelihood
from prognoval.stats.weibull import WeibullLikelihood, WeibullProfile
from prognoval.terms.tree import Node

WEAK_PRIOR_WARNING = (
    "a coefficient would have been infinite, as when all training patients of one category have "
    "the same outcome, so it was kept finite by a weak prior (normal, SD 2.5)"
)
COLLINEARITY_WARNING = (
    "a column was constant in the training rows, or a sum of other columns, so it was left out"
)


@dataclass(frozen=True, eq=False)
class MaximumLikelihoodFit:
    """A maximum likelihood fit to a subset of the columns of a design matrix."""

    regression: Regression
    solution: RegressionFit
    columns: Int64Array
    """The design column of each column of `regression`."""

    @property
    def intercepts(self) -> FloatArray:
        """Each linear predictor where every column is 0."""
        means = self.regression.means[self.solution.columns]
        return self.solution.intercepts - means @ self.solution.slopes

    def expand_coefficients(self, column_count: int) -> FloatArray:
        """Return a coefficient for each design column, with 0 where none was fitted."""
        coefficients = np.zeros((column_count, *self.solution.slopes.shape[1:]))
        coefficients[self.columns[self.solution.columns]] = self.solution.slopes
        return coefficients

    def compute_standard_errors(self, column_count: int) -> tuple[FloatArray, FloatArray]:
        """Return the standard errors of the intercepts, and a row of them for each design column.

        They are NaN for a column that was not fitted or that has a prior.
        """
        regression, fitted_columns = self.regression, self.solution.columns
        covariance = regression.compute_covariance(self.solution)
        intercept_count, slope_count = self.solution.intercepts.size, self.solution.slope_count
        slope_errors = np.full((column_count, slope_count), np.nan)
        slope_errors[self.columns[fitted_columns]] = np.sqrt(
            covariance.diagonal()[intercept_count:]
        ).reshape(-1, slope_count)
        if regression.precision is not None:
            slope_errors[self.columns[regression.precision > 0]] = np.nan
        loadings = np.eye(slope_count) if slope_count > 1 else np.ones((intercept_count, 1))
        contrasts = np.hstack(
            [np.eye(intercept_count), np.kron(-regression.means[fitted_columns], loadings)]
        )
        return np.sqrt(np.vecdot(contrasts @ covariance, contrasts)), slope_errors

    def compute_slope_covariance(self, design_columns: Int64Array) -> FloatArray:
        """Return the covariance of `design_columns`, with the axes (column, slope, column, slope).

        It is NaN for a column that was not fitted or that has a prior.
        """
        solution, precision = self.solution, self.regression.precision
        first = solution.intercepts.size
        covariance = self.regression.compute_covariance(solution)[first:, first:]
        has_prior = False if precision is None else precision[solution.columns] > 0
        fitted_columns = np.where(has_prior, -1, self.columns[solution.columns])
        return _select_covariance(covariance, fitted_columns, design_columns, solution.slope_count)


@dataclass(frozen=True, eq=False)
class PenalizedFit:
    """The design columns that a penalty left in a model, with their ridge precisions."""

    likelihood: Likelihood
    design: DesignMatrix
    columns: Int64Array
    precision: FloatArray

    def compute_slope_covariance(self, design_columns: Int64Array) -> FloatArray:
        """Return the covariance as `MaximumLikelihoodFit` does, from the penalised information."""
        regression = Regression.from_matrix(self.likelihood, self.design.matrix, self.columns)
        regression = replace(regression, precision=self.precision)
        solution = regression.solve(regression.varying_columns)
        first = solution.intercepts.size
        covariance = regression.compute_covariance(solution)[first:, first:]
        fitted_columns = self.columns[solution.columns]
        return _select_covariance(covariance, fitted_columns, design_columns, solution.slope_count)


def _select_covariance(
    covariance: FloatArray, fitted_columns: Int64Array, columns: Int64Array, slope_count: int
) -> FloatArray:
    """Return the blocks of `columns`, with NaN for any that is not among `fitted_columns`."""
    indices = {column: index for index, column in enumerate(fitted_columns.tolist())}
    selected = [indices.get(column, -1) for column in columns.tolist()]
    blocks = covariance.reshape((fitted_columns.size, slope_count) * 2)
    padded = np.pad(blocks, [(0, 1), (0, 0)] * 2, constant_values=np.nan)
    return padded.take(selected, axis=0).take(selected, axis=2)


@dataclass(frozen=True, eq=False)
class FittedEquation:
    """The coefficients of a design matrix, with the likelihood of the rows they were fitted to."""

    likelihood: Likelihood
    design: DesignMatrix
    coefficients: FloatArray
    """One for each design column or, for three or more unordered classes, a row for each."""
    selected_terms: tuple[str, ...] = ()
    fit_warnings: tuple[str, ...] = ()
    tuned_parameters: tuple[tuple[str, float], ...] = ()
    """The label and value of each tuned parameter, such as the penalty strength."""
    intercepts: FloatArray | None = None
    """If None, any that the model has are estimated with the coefficients fixed."""
    unpenalized_fit: MaximumLikelihoodFit | None = None
    """The fit, if there was no selection or shrinkage, so that its standard errors are valid."""
    final_fit: MaximumLikelihoodFit | PenalizedFit | None = field(default=None, kw_only=True)
    """The last fit, whose covariance ignores any selection or shrinkage."""
    is_selected: bool = field(default=False, kw_only=True)
    """Whether the outcomes decided which terms it has, or their forms."""
    is_shrunk: bool = field(default=False, kw_only=True)
    index_strata: Int64Array | None = field(default=None, kw_only=True)
    """Each row's stratum code, if the index has an arbitrary origin in each stratum."""

    @cached_property
    def term_sum(self) -> FloatArray:
        """Each row's linear predictor, without `constants`."""
        total = compute_linear_predictor(self.design.matrix, self.coefficients)
        return total + self.likelihood.offset if self.likelihood.offset.size else total

    def list_terms(self) -> tuple[list[Node], Int64Array]:
        """Return the nodes that have a coefficient other than 0, and all their design columns."""
        spans = [
            (node, range(columns.start, columns.stop))
            for term in self.design.get_terms(self.nonzero_columns)
            for node, columns in self.design.iter_nodes(term)
            if self.coefficients[columns].any()
        ]
        indices = [column for _, columns in spans for column in columns]
        return [node for node, _ in spans], np.array(indices, np.int64)

    @property
    def nonzero_columns(self) -> Int64Array:
        return find_nonzero_columns(self.coefficients)

    @cached_property
    def constants(self) -> FloatArray:
        """The intercepts or, for a hazard, minus the mean linear predictor of the training rows."""
        likelihood = self.likelihood
        if not likelihood.intercept_count:
            total = self.term_sum.take(likelihood.rows) @ likelihood.counts
            return np.array([-total / likelihood.patient_count])
        if self.intercepts is not None:
            return self.intercepts
        no_columns = np.empty(0, np.int64)
        fixed = self.term_sum - likelihood.offset if likelihood.offset.size else self.term_sum
        offset_regression = Regression.from_matrix(
            likelihood, self.design.matrix, no_columns, fixed
        )
        return offset_regression.solve(no_columns).intercepts

    @property
    def constant(self) -> float:
        """The first of `constants`, which is the only one unless the outcome has classes."""
        return float(self.constants[0])

    def compute_index(self, rows: Int64Array | None) -> FloatArray:
        """Return the prognostic index of `rows`, or of every row if `rows` is None.

        A model of classes has a row of indices for each intercept.
        """
        term_sum = self.term_sum if rows is None else self.term_sum.take(rows, axis=-1)
        return self.likelihood.add_intercepts(term_sum, self.constants)

    def get_hazard_likelihood(self, stratum: int | None) -> HazardLikelihood:
        """Return the likelihood of `stratum`, or that of all rows if it has no training event."""
        likelihood = self.likelihood
        assert isinstance(likelihood, HazardLikelihood)
        if isinstance(likelihood, StratifiedLikelihood) and stratum in likelihood.strata:
            return likelihood.strata[stratum].likelihood
        return likelihood

    @cached_property
    def weibull_baseline(self) -> WeibullProfile | None:
        if not isinstance(likelihood := self.likelihood, WeibullLikelihood):
            return None
        return likelihood.fit_baseline(self.compute_index(likelihood.rows))

    def get_baseline(self, stratum: int | None, time: float) -> BaselineHazard:
        """Return the baseline of `stratum`. That of a Weibull model has only the row of `time`."""
        if weibull := self.weibull_baseline:
            log_hazard = min(weibull.log_rate + weibull.shape * np.log(time), MAX_LINEAR_PREDICTOR)
            return BaselineHazard(np.array([time]), np.exp([log_hazard]), is_step_function=False)
        likelihood = self.get_hazard_likelihood(stratum)
        if self.index_strata is not None and likelihood is self.likelihood:
            # Strata can be pooled only after centring the index in each of them.
            codes, index = self.index_strata, self.compute_index(None)
            means = np.bincount(codes, index) / np.bincount(codes)
            index += means[stratum] - means[codes]
            return _estimate_baseline(likelihood, index.take(likelihood.rows))
        if likelihood not in self._step_baselines:
            self._step_baselines[likelihood] = _estimate_baseline(
                likelihood, self.compute_index(likelihood.rows)
            )
        return self._step_baselines[likelihood]

    @cached_property
    def _step_baselines(self) -> dict[HazardLikelihood, BaselineHazard]:
        return {}

    @property
    def chi_square(self) -> float:
        """The likelihood ratio statistic against the null model."""
        likelihood = self.likelihood
        null_equation = replace(self, coefficients=0 * self.coefficients, intercepts=None)
        log_likelihood, null_log_likelihood = (
            likelihood.compute_log_likelihood(equation.compute_index(likelihood.rows))
            for equation in (self, null_equation)
        )
        return 2 * (log_likelihood - null_log_likelihood)

    @property
    def design_effect(self) -> float:
        columns, index = self.nonzero_columns, self.compute_index(self.likelihood.rows)
        return estimate_design_effect(self.likelihood, self.design.matrix, columns, index)

    def shrink_coefficients(self, factor: float) -> FittedEquation:
        """Return the equation with its coefficients times `factor`, and a refitted constant."""
        return replace(
            self,
            coefficients=factor * self.coefficients,
            intercepts=None,
            unpenalized_fit=None,
            is_shrunk=True,
        )


def _estimate_baseline(likelihood: HazardLikelihood, index: FloatArray) -> BaselineHazard:
    """Return the cumulative hazard at an `index` of 0, with a flat step to the end of follow-up."""
    times = likelihood.event_times
    hazards = likelihood.compute_cumulative_hazard(np.minimum(index, MAX_LINEAR_PREDICTOR))
    if likelihood.time[-1] > times[-1]:
        times, hazards = np.append(times, likelihood.time[-1]), np.append(hazards, hazards[-1])
    return BaselineHazard(times, hazards, is_step_function=True)
