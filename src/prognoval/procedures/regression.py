"""The regression procedure: build the design matrix, screen, and then select or penalise."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import Outcome
from prognoval.procedures.candidates import CandidateTerms, catch_imputed_value_errors
from prognoval.procedures.design_matrix import DesignMatrix
from prognoval.procedures.equation import (
    COLLINEARITY_WARNING,
    WEAK_PRIOR_WARNING,
    FittedEquation,
    MaximumLikelihoodFit,
    PenalizedFit,
)
from prognoval.procedures.families import Family, build_families, fit_each_cause, make_likelihood
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.fitted_regression import REGRESSION_NAMES, FittedRegression
from prognoval.procedures.fractional_terms import select_fractional_forms
from prognoval.procedures.regression_spec import Penalty, RegressionSpec
from prognoval.stats.design_effect import estimate_design_effect
from prognoval.stats.empirical_bayes import add_level_prior, estimate_level_variance
from prognoval.stats.firth import FirthRegression
from prognoval.stats.likelihoods import Likelihood
from prognoval.stats.penalties import (
    CandidateColumns,
    RegularizationPath,
    assign_inner_folds,
    fit_at_strength,
    tune_strength,
)
from prognoval.stats.regression import Regression, find_nonzero_columns
from prognoval.stats.selection import MAX_SUBSET_TERMS, ModelSearch, SelectionCriterion
from prognoval.stats.univariable import compute_univariable_log_p
from prognoval.terms.tree import count_columns

MAX_FITTED_COLUMNS = 2_000
_UNTUNED_WARNING = (
    "one competing event cannot tune a penalty, so the strongest was used for that hazard"
)

type _WarmStart = tuple[FloatArray, FloatArray]
"""Initial coefficients and intercepts."""


@dataclass(frozen=True, eq=False)
class _ScreenedDesign:
    design: DesignMatrix
    terms: Int64Array
    """The indices of the terms that passed screening."""
    fit_warnings: tuple[str, ...]


class RegressionProcedure:
    """Fits a regression of any kind by the steps of `spec`."""

    is_custom_learner = False

    def __init__(
        self,
        outcome: Outcome,
        context: FitContext,
        candidates: CandidateTerms,
        spec: RegressionSpec,
    ) -> None:
        self.context, self.terms, self.spec = context, candidates, spec
        self.is_risk_model, self.unsavable_reason = context.is_risk_model, context.unsavable_reason
        self.candidate_terms = candidates.labels if spec.has_selection else ()
        self._marginal_terms = candidates.find_marginal_terms()
        self._forced_terms = self._add_marginal_terms(sorted(spec.forced_terms))
        self._families = build_families(outcome, context)
        self._warm_starts: dict[Family, _WarmStart] = {}
        is_forward = spec.selection_method == "forward"
        has_full_fit = not (spec.screening_limit or spec.penalty or spec.cut_terms or is_forward)
        if has_full_fit and not (
            context.imputation or context.stack or candidates.fractional_terms
        ):
            self._compute_warm_starts(outcome.row_count)

    @property
    def name(self) -> str:
        penalty = self.spec.penalty
        name = f"{penalty.name if penalty else ''} {REGRESSION_NAMES[self.context.kind]}".strip()
        return name[0].upper() + name[1:]

    @property
    def candidate_parameter_count(self) -> int:
        """The number of candidate coefficients, plus one for each cutpoint and each power."""
        column_count = len(self.terms.template.matrix) - (self.terms.pooled_index is not None)
        equation_count = len(self.context.classes) - 1 if self.context.kind == "multinomial" else 1
        power_count = sum(term.degree for term in self.terms.fractional_terms.values())
        return column_count * equation_count + len(self.spec.cut_terms) + power_count

    def fit(self, counts: FloatArray, seed: int) -> FittedRegression:
        """Repeat every step on the rows weighted by `counts`. See `Procedure.fit`."""
        if imputation := self.context.imputation:
            nodes = [
                *self.terms.imputation_terms,
                *self.context.offset_terms,
                *self.context.strata_terms,
            ]
            stack = imputation.build_stack(counts, seed, nodes, self.terms.categories)
            context = self.context.with_stack(stack)
            terms = self.terms.with_imputed_inputs(context.inputs, context.categories)
            imputed = RegressionProcedure(stack.outcome, context, terms, self.spec)
            with catch_imputed_value_errors():
                return imputed.fit(stack.counts, seed)
        equations = fit_each_cause(
            self._families, counts, lambda family: self._fit_family(family, counts, seed)
        )
        parameter_count: int | None = self.candidate_parameter_count
        if likelihood_fit := equations[0].unpenalized_fit:
            parameter_count = likelihood_fit.solution.slopes.size
        if self.spec.penalty or self.terms.pooled_index is not None:
            parameter_count = None
        return FittedRegression(self.context, equations, parameter_count)

    def _compute_warm_starts(self, row_count: int) -> None:
        """Fit all rows, to give later fits initial values, which do not affect their solutions."""
        for family in self._families:
            with suppress(NotEstimableError):
                likelihood = make_likelihood(family, np.ones(row_count), self.context)
                fitted = self._fit_unpenalized(
                    likelihood, self._screen_terms(likelihood), None, has_selection=False
                )
                self._warm_starts[family] = fitted.coefficients, fitted.constants

    def _fit_family(self, family: Family, counts: FloatArray, seed: int) -> FittedEquation:
        likelihood = make_likelihood(family, counts, self.context)
        screened = self._screen_terms(likelihood)
        if self.spec.penalty:
            return self._fit_penalized(likelihood, screened, self.spec.penalty, seed, family.cause)
        # With fractional polynomials, terms are selected together with their powers.
        has_selection = self.spec.selection_method is not None and not self.terms.fractional_terms
        equation = self._fit_unpenalized(
            likelihood, screened, self._warm_starts.get(family), has_selection
        )
        if self.spec.is_cut_last:
            labels = self.terms.labels
            selected = [
                term for term in screened.terms.tolist() if labels[term] in equation.selected_terms
            ]
            design = self.terms.dichotomize_terms(
                screened.design, self.spec.cut_terms.intersection(selected), likelihood
            )
            screened = _ScreenedDesign(design, np.array(selected, np.int64), screened.fit_warnings)
            equation = self._fit_unpenalized(likelihood, screened, None, has_selection=False)
        return equation

    def _screen_terms(self, likelihood: Likelihood) -> _ScreenedDesign:
        design, fit_warnings = self.terms.build_design(likelihood)
        if not self.spec.is_cut_last:
            design = self.terms.dichotomize_terms(design, self.spec.cut_terms, likelihood)
        terms = np.arange(len(design.nodes))
        if limit := self.spec.screening_limit:
            columns = np.arange(len(design.matrix) if limit < 1 else 0)
            design_effect = estimate_design_effect(likelihood, design.matrix, columns)
            log_p = compute_univariable_log_p(
                likelihood, design.matrix, design.starts, design_effect
            ).round(9)
            ranked = np.argsort(log_p, kind="stable")
            ranked = ranked[~np.isin(ranked, self._forced_terms)]
            passed = ranked[log_p[ranked] < math.log(limit)] if limit < 1 else ranked[: int(limit)]
            terms = self._add_marginal_terms([*self._forced_terms, *passed])
        if self.terms.fractional_terms:
            forced = self._forced_terms if self.spec.selection_method else terms
            forms = select_fractional_forms(
                likelihood,
                design,
                self.terms.fractional_terms,
                set(forced.tolist()),
                self._marginal_terms,
                self.spec.criterion,
            )
            design, terms = design.with_terms(forms.nodes, self.terms.inputs), forms.terms
            fit_warnings += forms.fit_warnings
        return _ScreenedDesign(design, terms, fit_warnings)

    def _add_marginal_terms(self, terms: Sequence[int]) -> Int64Array:
        marginal_terms = (
            marginal for term in terms for marginal in self._marginal_terms.get(term, ())
        )
        return np.unique(np.array([*terms, *marginal_terms], np.int64))

    def _fit_unpenalized(
        self,
        likelihood: Likelihood,
        screened: _ScreenedDesign,
        warm_start: _WarmStart | None,
        has_selection: bool,
    ) -> FittedEquation:
        columns = screened.design.get_columns(screened.terms)[0]
        regression = Regression.from_matrix(
            likelihood, screened.design.matrix, columns
        ).add_separation_prior()
        return regression.fit_with_prior(
            partial(
                self._fit_equation,
                screened=screened,
                warm_start=warm_start,
                has_selection=has_selection,
            )
        )

    def _fit_equation(
        self,
        regression: Regression,
        screened: _ScreenedDesign,
        warm_start: _WarmStart | None,
        has_selection: bool,
    ) -> FittedEquation:
        design, terms, likelihood = screened.design, screened.terms, regression.likelihood
        columns, starts = design.get_columns(terms)
        is_level = np.repeat(terms == self.terms.pooled_index, np.diff(starts))
        is_forward = has_selection and self.spec.selection_method == "forward"
        initial_columns = regression.varying_columns
        if is_forward:
            is_forced = np.repeat(np.isin(terms, self._forced_terms), np.diff(starts))
            initial_columns = initial_columns[is_forced[initial_columns]]
        self._check_column_count(
            likelihood, initial_columns.size - int(is_level[initial_columns].sum())
        )
        regression, tuned_parameters = self._shrink_levels(regression, initial_columns, is_level)
        start = (
            None
            if warm_start is None
            else _build_initial_values(warm_start, regression, columns, initial_columns)
        )
        solution = regression.solve(initial_columns, start)
        if has_selection and self.spec.selection_method and terms.size:
            criterion = self.spec.criterion
            if likelihood.training_design:
                index = regression.compute_linear_predictor(solution)
                design_effect = estimate_design_effect(
                    likelihood, design.matrix, columns[~is_level], index
                )
                criterion = replace(criterion, design_effect=design_effect)
            search = self._build_search(regression, terms, starts, criterion)
            best = search.select_terms(self.spec.selection_method, solution)
            terms, solution = terms[sorted(best.terms)], best.solution
            if tuned_parameters:
                regression, tuned_parameters = self._shrink_levels(
                    regression, solution.columns, is_level
                )
                solution = regression.solve(solution.columns)
        if self.spec.is_firth:
            regression = FirthRegression.from_regression(regression)
            independent = regression.find_independent_columns(solution.columns)
            solution = regression.solve(
                independent, regression.compute_warm_start(solution, independent)
            )
        likelihood_fit = MaximumLikelihoodFit(regression, solution, columns)
        fitted_columns = columns[solution.columns]
        fit_warnings = [*screened.fit_warnings]
        precision = regression.precision
        if precision is not None and (precision * ~is_level)[solution.columns].any():
            fit_warnings.append(WEAK_PRIOR_WARNING)
        has_unfitted_columns = fitted_columns.size < design.get_columns(terms)[0].size
        if has_unfitted_columns and self._has_collinear_columns(design, terms, fitted_columns):
            fit_warnings.append(COLLINEARITY_WARNING)
        return FittedEquation(
            likelihood,
            design,
            likelihood_fit.expand_coefficients(len(design.matrix)),
            self._get_selected_labels(design, fitted_columns),
            tuple(fit_warnings),
            tuned_parameters,
            # Firth's intercept is biased towards a risk of 1/2, so it is estimated again.
            None if self.spec.is_firth else likelihood_fit.intercepts,
            None if self._is_selected else likelihood_fit,
            final_fit=likelihood_fit,
            is_selected=self._is_selected,
        )

    @property
    def _is_selected(self) -> bool:
        return bool(self.spec.has_selection or self.spec.cut_terms or self.terms.fractional_terms)

    def _check_column_count(self, likelihood: Likelihood, column_count: int) -> None:
        if column_count >= min(likelihood.rows.size, MAX_FITTED_COLUMNS + 1):
            raise NotEstimableError("there are too many columns to fit with no penalty")

    def _shrink_levels(
        self, regression: Regression, columns: Int64Array, is_level: BoolArray
    ) -> tuple[Regression, tuple[tuple[str, float], ...]]:
        if self.terms.pooled_index is None:
            return regression, ()
        variance = estimate_level_variance(regression, columns, is_level)
        label = f"SD between levels of {self.terms.labels[self.terms.pooled_index]}"
        return add_level_prior(regression, is_level, variance), ((label, round(variance**0.5, 6)),)

    def _build_search(
        self,
        regression: Regression,
        terms: Int64Array,
        starts: Int64Array,
        criterion: SelectionCriterion,
    ) -> ModelSearch:
        def find_indices(term_indices: Iterable[int]) -> frozenset[int]:
            return frozenset(terms.searchsorted(list(term_indices)).tolist())

        if (
            self.spec.selection_method == "subsets"
            and terms.size - self._forced_terms.size > MAX_SUBSET_TERMS
        ):
            raise NotEstimableError(f"more than {MAX_SUBSET_TERMS} terms passed screening")
        marginal_terms = {
            int(terms.searchsorted(k)): find_indices(marginals)
            for k, marginals in self._marginal_terms.items()
            if k in terms
        }
        return ModelSearch(
            regression, starts, find_indices(self._forced_terms), marginal_terms, criterion
        )

    def _has_collinear_columns(
        self, design: DesignMatrix, terms: Int64Array, fitted_columns: Int64Array
    ) -> bool:
        """Return whether a column was dropped, other than for an absent level or merged knots."""
        unpooled_terms = terms[terms != self.terms.pooled_index]
        expected_count = sum(
            count_columns(node) for term in unpooled_terms for node in design.nodes[term]
        )
        return bool(
            np.isin(fitted_columns, design.get_columns(unpooled_terms)[0]).sum() < expected_count
        )

    def _get_selected_labels(self, design: DesignMatrix, columns: Int64Array) -> tuple[str, ...]:
        if not self.spec.has_selection:
            return ()
        return tuple(self.terms.labels[term] for term in design.get_terms(columns).tolist())

    def _fit_penalized(
        self,
        likelihood: Likelihood,
        screened: _ScreenedDesign,
        penalty: Penalty,
        seed: int,
        cause: int,
    ) -> FittedEquation:
        def build_path(training: Likelihood, candidates: _ScreenedDesign) -> RegularizationPath:
            is_unpenalized = np.isin(candidates.terms, self._forced_terms)
            unpenalized, penalized = (
                candidates.design.get_columns(candidates.terms[mask])[0]
                for mask in (is_unpenalized, ~is_unpenalized)
            )
            return RegularizationPath(
                training,
                CandidateColumns(candidates.design.matrix, unpenalized, penalized),
                penalty.l1_ratio,
            )

        path, strength = build_path(likelihood, screened), penalty.strength
        fit_warnings = [*screened.fit_warnings, *[WEAK_PRIOR_WARNING] * path.has_weak_prior]
        if strength is None and (folds := assign_inner_folds(likelihood, penalty.fold_count, seed)):
            # Screening and cutpoints are repeated in each inner fold, or tuning would be biased.
            strength = tune_strength(
                likelihood,
                lambda training: build_path(training, self._screen_terms(training)),
                path.compute_strengths(),
                folds,
            )
        elif strength is None:
            if cause == 1:
                raise NotEstimableError("too few patients have each outcome to tune the penalty")
            strength = float(path.compute_strengths()[0])
            fit_warnings.append(_UNTUNED_WARNING)
        coefficients = fit_at_strength(path, strength)
        active = path.get_active_columns()
        return FittedEquation(
            likelihood,
            screened.design,
            coefficients,
            self._get_selected_labels(screened.design, find_nonzero_columns(coefficients)),
            tuple(fit_warnings),
            (("Penalty strength", strength),),
            final_fit=PenalizedFit(likelihood, screened.design, *active) if active else None,
            is_selected=self._is_selected,
            is_shrunk=True,
        )


def _build_initial_values(
    warm_start: _WarmStart, regression: Regression, columns: Int64Array, fitted_columns: Int64Array
) -> FloatArray:
    coefficients, intercepts = warm_start
    slopes = coefficients[columns[fitted_columns]]
    centred_intercepts = intercepts + regression.means[fitted_columns] @ slopes
    return np.append(centred_intercepts[: regression.likelihood.intercept_count], slopes)
