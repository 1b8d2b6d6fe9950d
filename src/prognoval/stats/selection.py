"""Backward, forward and all-subsets selection, by likelihood ratios.

Fitting every neighbour of every model is slow. A Wald or score statistic bounds a likelihood ratio,
because the curvature changes by at most exp(shift), where shift is the largest change in any linear
predictor. So only neighbours whose bound could beat the best are fitted.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
lazy from scipy.special import chdtri

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.option_types import SelectionMethod
from prognoval.stats.chi_square import (
    compute_likelihood_ratio_test,
    compute_log_p,
    compute_score_tests,
)
from prognoval.stats.regression import Regression, RegressionFit

type TermSet = frozenset[int]

MAX_SUBSET_TERMS = 20
MAX_FORWARD_TRIALS = 25
# The log likelihood's error is then about a thousandth of the last step's own gain.
_TRIAL_TOLERANCE = 1e-2


@dataclass(frozen=True)
class SelectionCriterion:
    """The rule that decides whether a term stays in a model."""

    name: Literal["aic", "bic", "p"] = "aic"
    alpha: float = 0.05
    design_effect: float = 1.0
    """The divisor of each chi-square."""

    def compute_penalty(self, sample_size: float) -> float:
        """Return the chi-square that one parameter must add to be selected."""
        if self.name == "p":
            return self.design_effect * float(chdtri(1, self.alpha))
        return self.design_effect * (2.0 if self.name == "aic" else math.log(sample_size))

    def compute_net_gains(
        self, statistics: FloatArray, df: Int64Array, sample_size: float
    ) -> FloatArray:
        """Return a score for each term that is above 0 if the term meets the criterion."""
        if self.name == "p":
            return math.log(self.alpha) - compute_log_p(statistics / self.design_effect, df)
        return statistics - self.compute_penalty(sample_size) * df


@dataclass(frozen=True, eq=False)
class CandidateModel:
    """A set of terms with its fit."""

    terms: TermSet
    solution: RegressionFit


@dataclass(frozen=True, eq=False)
class ModelSearch:
    """A search over the subsets of a regression's terms."""

    regression: Regression
    starts: Int64Array
    """Term k has the columns from `starts[k]` to `starts[k + 1]`."""
    forced: TermSet
    required_terms: Mapping[int, TermSet]
    """The main effects that each interaction requires."""
    criterion: SelectionCriterion

    def select_terms(self, method: SelectionMethod, initial_fit: RegressionFit) -> CandidateModel:
        """Return the selected model. `initial_fit` has all terms, or the forced if forward."""
        if method == "forward":
            best = self._select_forward(CandidateModel(self.forced, initial_fit))
        else:
            full = CandidateModel(frozenset(range(self.starts.size - 1)), initial_fit)
            best = self._select_backward(full)
            if method == "subsets":
                best = self._select_best_subset(full, self.forced, best)
        columns, start = best.solution.columns, best.solution.fit.coefficients
        return CandidateModel(best.terms, self.regression.solve(columns, start))

    @cached_property
    def column_terms(self) -> Int64Array:
        return np.repeat(np.arange(self.starts.size - 1), np.diff(self.starts))

    @cached_property
    def term_widths(self) -> list[int]:
        """The number of varying columns of each term."""
        varying = self.column_terms[self.regression.varying_columns]
        return list(map(int, np.bincount(varying, minlength=self.starts.size - 1)))

    def get_columns(self, terms: Iterable[int]) -> Int64Array:
        is_included = np.zeros(self.starts.size - 1, np.bool_)
        is_included[list(terms)] = True
        return np.flatnonzero(is_included[self.column_terms] & (self.regression.variances > 0))

    def _compute_net_gain(self, larger: CandidateModel, smaller: CandidateModel) -> float:
        test = compute_likelihood_ratio_test(larger.solution, smaller.solution)
        if test.df <= 0:
            return -math.inf
        return float(self._compute_net_gains(np.array(test.statistic), np.array(test.df)))

    def _compute_net_gains(self, statistics: FloatArray, df: Int64Array) -> FloatArray:
        return self.criterion.compute_net_gains(
            statistics, df, self.regression.likelihood.bic_sample_size
        )

    def _select_backward(self, model: CandidateModel) -> CandidateModel:
        while True:
            required = self.forced.union(
                *(self.required_terms[k] for k in model.terms & self.required_terms.keys())
            )
            removals = _RemovalBounds(self, model)
            terms = np.array(sorted(model.terms - required), np.int64)
            lower_bounds = self._compute_net_gains(removals.lower_bounds[terms], removals.df[terms])
            lower_bounds[removals.is_unbounded[terms]] = -math.inf
            best, min_gain = model, 0.0
            for index in np.argsort(lower_bounds, kind="stable").tolist():
                if lower_bounds[index] >= min_gain:
                    break
                trial = removals.fit_without(int(terms[index]))
                if (net_gain := self._compute_net_gain(model, trial)) < min_gain:
                    best, min_gain = trial, net_gain
            if best is model:
                return model
            model = best

    def _select_forward(self, model: CandidateModel) -> CandidateModel:
        while True:
            tests = compute_score_tests(self.regression, model.solution, self.starts)
            is_eligible = tests.df > 0
            is_eligible[list(model.terms)] = False
            is_eligible[
                [k for k, required in self.required_terms.items() if not required <= model.terms]
            ] = False
            terms = np.flatnonzero(is_eligible)
            estimated_gains = self._compute_net_gains(tests.statistics[terms], tests.df[terms])
            terms = terms[np.argsort(-estimated_gains, kind="stable")[:MAX_FORWARD_TRIALS]]
            max_statistics = tests.statistics[terms] * _compute_max_score_ratio(
                2 * tests.max_shift[terms]
            )
            best, max_gain = model, 0.0
            for term, upper_bound in zip(
                terms, self._compute_net_gains(max_statistics, tests.df[terms]), strict=True
            ):
                if upper_bound > max_gain:
                    trial = self.refit(model, model.terms | {int(term)})
                    if (net_gain := self._compute_net_gain(trial, model)) > max_gain:
                        best, max_gain = trial, net_gain
            if best is model:
                return model
            model = best

    def refit(self, start_model: CandidateModel, terms: TermSet) -> CandidateModel:
        """Fit `terms` to the trial tolerance, starting from `start_model`."""
        columns = self.get_columns(terms)
        start = self.regression.compute_warm_start(start_model.solution, columns)
        return CandidateModel(terms, self.regression.solve(columns, start, _TRIAL_TOLERANCE))

    def _select_best_subset(
        self, model: CandidateModel, fixed_terms: TermSet, best: CandidateModel
    ) -> CandidateModel:
        """Search the submodels of `model` that contain `fixed_terms`, by branch and bound."""
        penalty = self.criterion.compute_penalty(self.regression.likelihood.bic_sample_size)

        def compute_cost(candidate: CandidateModel) -> float:
            return penalty * candidate.solution.slopes.size - 2 * candidate.solution.log_likelihood

        if all(
            self.required_terms[term] <= model.terms
            for term in model.terms & self.required_terms.keys()
        ):
            best = model if compute_cost(model) < compute_cost(best) - 1e-9 else best
        removals = _RemovalBounds(self, model)
        deviance = -2 * model.solution.log_likelihood
        for term in sorted(
            model.terms - fixed_terms, key=lambda term: -removals.lower_bounds[term]
        ):
            min_penalty = penalty * int(removals.df[list(fixed_terms)].sum())
            if deviance + removals.lower_bounds[term] + min_penalty < compute_cost(best):
                best = self._select_best_subset(removals.fit_without(term), fixed_terms, best)
            fixed_terms |= {term}
        return best


class _RemovalBounds:
    """Bounds on the likelihood ratio of dropping each term, from a quadratic expansion."""

    def __init__(self, search: ModelSearch, model: CandidateModel) -> None:
        self._search, self._model = search, model
        solution, term_count = model.solution, search.starts.size - 1
        likelihood = search.regression.likelihood
        self._intercept_count = likelihood.intercept_count
        slope_columns = solution.columns.repeat(solution.slope_count)
        self._column_terms = search.column_terms[slope_columns]
        self.df = np.bincount(self._column_terms, minlength=term_count)
        covariance, slopes = (
            solution.fit.covariance[self._intercept_count :, self._intercept_count :],
            solution.slopes.ravel(),
        )
        self._scaled_slopes = slopes / covariance.diagonal()
        for term in np.flatnonzero(self.df > 1):
            term_columns = np.flatnonzero(self._column_terms == term)
            self._scaled_slopes[term_columns] = np.linalg.solve(
                covariance[np.ix_(term_columns, term_columns)], slopes[term_columns]
            )
        shifts = search.regression.column_max_abs[slope_columns] @ np.abs(
            covariance * self._scaled_slopes
        )
        shifts /= likelihood.compute_residual_scale(solution.log_likelihood)
        wald = np.bincount(self._column_terms, self._scaled_slopes * slopes, term_count)
        self.lower_bounds = wald * _compute_min_wald_ratio(
            2 * np.bincount(self._column_terms, shifts, term_count)
        )
        """The least that the likelihood ratio can be."""
        self.is_unbounded = self.df == 0
        # A column that was redundant may take the place of one that is dropped.
        self._has_redundant_columns = (
            sum(search.term_widths[k] for k in model.terms) > solution.columns.size
        )
        if self._has_redundant_columns:
            self.lower_bounds[:], self.is_unbounded[:] = 0.0, True

    def fit_without(self, term: int) -> CandidateModel:
        search, solution, terms = self._search, self._model.solution, self._model.terms - {term}
        if self._has_redundant_columns:
            return search.refit(self._model, terms)
        is_term_column = self._column_terms == term
        shift = solution.fit.covariance[:, self._intercept_count :] @ (
            self._scaled_slopes * is_term_column
        )
        start = (solution.fit.coefficients - shift)[
            np.append([True] * self._intercept_count, ~is_term_column) > 0
        ]
        columns = solution.columns[~is_term_column[:: solution.slope_count]]
        return CandidateModel(terms, search.regression.solve(columns, start, _TRIAL_TOLERANCE))


def _compute_min_wald_ratio(shift: FloatArray) -> FloatArray:
    """Return the lower bound of a likelihood ratio divided by its Wald statistic."""
    shift = np.maximum(shift, 1e-3)
    return 2 * (np.expm1(-shift) + shift) / shift**2


def _compute_max_score_ratio(shift: FloatArray) -> FloatArray:
    """Return the bound on a likelihood ratio over its score statistic, finite below 1."""
    clipped = np.clip(shift, 1e-3, 0.999)
    return np.where(
        shift < 0.999, 2 * (clipped + (1 - clipped) * np.log1p(-clipped)) / clipped**2, 1e9
    )
