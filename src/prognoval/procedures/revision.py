"""Revises a published model, to the extent that a closed test selects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import Outcome
from prognoval.models import equation as published
from prognoval.models.kinds import (
    Model,
    MultinomialModel,
    OrdinalModel,
    list_imputable_terms,
    list_strata,
)
from prognoval.procedures.candidates import CandidateTerms, catch_imputed_value_errors
from prognoval.procedures.design_matrix import DesignMatrix
from prognoval.procedures.equation import WEAK_PRIOR_WARNING, FittedEquation, MaximumLikelihoodFit
from prognoval.procedures.families import Family, build_families, fit_each_cause, make_likelihood
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.fitted_regression import CAUSES, ClosedTestStep, FittedRegression
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.design_effect import compute_effective_parameters, compute_mean_design_effect
from prognoval.stats.likelihoods import Likelihood
from prognoval.stats.newton import compute_linear_predictor
from prognoval.stats.regression import Regression

type RevisionExtent = Literal["none", "intercept", "slope", "all"]

_FALLBACK_WARNING = (
    "a larger revision could not be fitted, so the closed test began from a smaller one"
)
_UNREVISED_WARNING = (
    "a column was constant in the training rows, or a sum of other columns, so its coefficient "
    "was not revised"
)


@dataclass(frozen=True)
class Revision:
    """Which parameters of a published model are estimated again."""

    extent: RevisionExtent
    has_added_terms: bool = False

    def format_label(self, context: FitContext) -> str:
        """Return the name of the revision."""
        has_several = len(context.classes) > 2
        constant_name = "baseline" if context.has_follow_up else "intercept" + "s" * has_several
        slope_name = "slope" + "s" * (has_several and context.kind == "multinomial")
        extent_label = {
            "none": "no change",
            "intercept": f"{constant_name} only" if not self.has_added_terms else constant_name,
            "slope": f"{constant_name} and {slope_name}",
            "all": "all coefficients",
        }[self.extent]
        return f"{extent_label}, with added predictors" if self.has_added_terms else extent_label


def list_revisions(
    model: Model, has_intercept: bool, has_added_terms: bool
) -> tuple[Revision, ...]:
    """Return the nested revisions that a closed test selects from, smallest first.

    A partial likelihood cannot test a baseline hazard, so that is always estimated again. A points
    score has no scale until a slope is estimated. A revision replaces any recalibration.
    """
    extents: list[RevisionExtent] = ["none", "intercept", "slope", "all"]
    can_stay = has_intercept and not any(
        stratum.model.recalibration for stratum in list_strata(model)
    )
    base_extents = extents[2 if model.kind == "points" else 0 if can_stay else 1 :]
    extended = [Revision(extent, has_added_terms=True) for extent in extents[2:] if has_added_terms]
    return *map(Revision, base_extents), *extended


@dataclass(frozen=True, eq=False)
class _OriginalEquation:
    """One equation of the published model, evaluated in the new cohort."""

    design: DesignMatrix
    coefficients: FloatArray
    constants: FloatArray
    term_sum: FloatArray
    """Each patient's linear predictor without `constants`, with a row for each if several."""

    @classmethod
    def from_equation(cls, equation: published.Equation, context: FitContext) -> _OriginalEquation:
        terms = equation.terms
        widths = [len(term.coefficients) for term in terms]
        design = DesignMatrix.from_nodes([(term.node,) for term in terms], widths, context.inputs)
        coefficients = np.array([value for term in terms for value in term.coefficients])
        term_sum = compute_linear_predictor(design.matrix, coefficients)
        return cls(design, coefficients, np.array([equation.constant]), term_sum)

    @classmethod
    def from_classes(
        cls, equations: Sequence[published.Equation], context: FitContext
    ) -> _OriginalEquation:
        """Return the equations of a multinomial model, with 0 for any term that one lacks."""
        by_node = [{term.node: term.coefficients for term in each.terms} for each in equations]
        widths = {node: len(values) for terms in by_node for node, values in terms.items()}
        design = DesignMatrix.from_nodes(
            [(node,) for node in widths], [*widths.values()], context.inputs
        )
        coefficients = np.transpose(
            [
                [
                    value
                    for node, width in widths.items()
                    for value in terms.get(node, [0.0] * width)
                ]
                for terms in by_node
            ]
        )
        constants = np.array([equation.constant for equation in equations])
        return cls(design, coefficients, constants, coefficients.T @ design.matrix)


def _list_original_equations(model: Model, context: FitContext) -> list[_OriginalEquation]:
    """Return an equation for each cause. Those of a multinomial model's classes count as one."""
    if isinstance(model, MultinomialModel) and len(model.classes) > 1:
        return [_OriginalEquation.from_classes(model.equations, context)]
    equations = [_OriginalEquation.from_equation(each, context) for each in model.merge_equations()]
    if isinstance(model, OrdinalModel):
        return [replace(equations[0], constants=np.array(model.split_intercepts))]
    return equations


@dataclass(frozen=True, eq=False)
class _RevisedFit:
    revision: Revision
    parameter_count: int
    log_likelihood: float
    equation: FittedEquation
    fitted_matrix: FloatArray | None = None
    """The design columns whose coefficients were estimated, or None if there were none."""


class RevisionProcedure:
    """Fits each revision of a published model, and selects one by a closed test."""

    is_custom_learner = False

    def __init__(
        self,
        outcome: Outcome,
        context: FitContext,
        added_terms: CandidateTerms,
        revisions: tuple[Revision, ...],
        alpha: float,
    ) -> None:
        assert context.original_model
        self.context = context
        self.original = context.original_model
        self.added_terms = added_terms
        self._revisions, self.alpha = revisions, alpha
        self.is_risk_model, self.unsavable_reason = context.is_risk_model, context.unsavable_reason
        self.name = f"{self.original.name}, updated"
        self.labels = {revision: revision.format_label(context) for revision in revisions}
        self.candidate_terms = tuple(self.labels.values()) if len(revisions) > 1 else ()
        self._families = build_families(outcome, context)
        self._original_equations = _list_original_equations(self.original, context)

    @property
    def candidate_parameter_count(self) -> int:
        """The parameters of the largest revision. An intercept or baseline alone counts as one."""
        largest = self._revisions[-1]
        original = self._original_equations[0]
        slope_count = len(np.atleast_2d(original.term_sum))
        revised_count = {"slope": slope_count, "all": len(original.coefficients)}.get(
            largest.extent, 0
        )
        return max((revised_count + len(self.added_terms.template.matrix)) * slope_count, 1)

    def fit(self, counts: FloatArray, seed: int) -> FittedRegression:
        """Revise the model in the rows weighted by `counts`. See `Procedure.fit`."""
        if imputation := self.context.imputation:
            terms = [*list_imputable_terms(self.original), *self.added_terms.terms]
            stack = imputation.build_stack(counts, seed, terms, self.added_terms.categories)
            context = self.context.with_stack(stack)
            added_terms = self.added_terms.with_imputed_inputs(context.inputs, context.categories)
            with catch_imputed_value_errors():
                imputed = RevisionProcedure(
                    stack.outcome, context, added_terms, self._revisions, self.alpha
                )
            return imputed.fit(stack.counts, seed)
        results = fit_each_cause(
            self._families, counts, lambda family: self._select_revision(family, counts)
        )
        causes = CAUSES if len(results) > 1 else (None,)
        steps = tuple(
            replace(step, cause=cause)
            for cause, (_, cause_steps) in zip(causes, results, strict=True)
            for step in cause_steps
        )
        equations = tuple(equation for equation, _ in results)
        original_coefficients = tuple(
            original.coefficients for original in self._original_equations
        )
        has_intercepts = not (self.context.has_follow_up or self.original.kind == "points")
        intercepts = self._original_equations[0].constants.tolist() if has_intercepts else ()
        return FittedRegression(
            self.context, equations, None, steps, original_coefficients, tuple(intercepts)
        )

    def _select_revision(
        self, family: Family, counts: FloatArray
    ) -> tuple[FittedEquation, list[ClosedTestStep]]:
        """Return the smallest revision not significantly worse than the largest, and each test."""
        likelihood = make_likelihood(family, counts, self.context)
        original = self._original_equations[family.cause - 1]
        added_design, fit_warnings = self.added_terms.build_design(likelihood)
        design, fits = original.design.concatenate(added_design), []
        for revision in self._revisions:
            try:
                fits.append(self._fit_revision(revision, likelihood, original, design))
            except NotEstimableError:
                if not fits:
                    raise
                fit_warnings += (_FALLBACK_WARNING,)
        fits.sort(key=lambda fit: fit.parameter_count)
        tests = [_compute_likelihood_ratio_test(fits[-1], fit) for fit in fits[:-1]]
        adequate_fits = (
            fit for fit, test in zip(fits, tests, strict=False) if test.p_value >= self.alpha
        )
        best = next(adequate_fits, fits[-1])
        steps = [
            ClosedTestStep(
                self.labels[fit.revision],
                fit.parameter_count,
                fit.log_likelihood,
                test,
                fit is best,
            )
            for fit, test in zip(fits, [*tests, None], strict=True)
        ]
        selected_labels = (self.labels[best.revision],) if self.candidate_terms else ()
        return replace(
            best.equation,
            selected_terms=selected_labels,
            fit_warnings=fit_warnings + best.equation.fit_warnings,
        ), steps

    def _fit_revision(
        self,
        revision: Revision,
        likelihood: Likelihood,
        original: _OriginalEquation,
        design: DesignMatrix,
    ) -> _RevisedFit:
        """Fit `revision` with the published index as an offset. Inestimable coefficients stay."""
        original_count, column_count = len(original.coefficients), len(design.matrix)
        coefficients = np.zeros((column_count, *original.coefficients.shape[1:]))
        coefficients[:original_count] = original.coefficients
        if revision.extent == "none":
            unchanged = FittedEquation(
                likelihood, design, coefficients, intercepts=original.constants
            )
            return _RevisedFit(
                revision,
                0,
                likelihood.compute_log_likelihood(unchanged.compute_index(likelihood.rows)),
                unchanged,
            )
        offset_weight = 0.0 if self.original.kind == "points" else 1.0
        is_revised = [revision.extent == "all"] * original_count
        is_revised += [revision.has_added_terms] * (column_count - original_count)
        columns = np.flatnonzero(is_revised + [revision.extent == "slope"] * likelihood.slope_count)
        matrix = np.vstack([design.matrix, original.term_sum])
        regression = Regression.from_matrix(
            likelihood, matrix, columns, offset_weight * original.term_sum
        ).add_separation_prior()
        regression, solution = regression.solve_with_prior(regression.varying_columns)
        likelihood_fit = MaximumLikelihoodFit(regression, solution, columns)
        change = likelihood_fit.expand_coefficients(len(matrix))
        fit_warnings = [_UNREVISED_WARNING] * (solution.columns.size < columns.size)
        fit_warnings += [WEAK_PRIOR_WARNING] * (regression.precision is not None)
        # Each multinomial equation has a slope on every published index (Van Calster et al., 2017).
        slopes = offset_weight * np.eye(likelihood.slope_count) + change[column_count:]
        rescaled = (coefficients.reshape(column_count, -1) @ slopes).reshape(coefficients.shape)
        has_single_slope = revision.extent == "slope" and slopes.size == 1
        has_standard_errors = revision.extent == "all" and not self.candidate_terms
        equation = FittedEquation(
            likelihood,
            design,
            rescaled + change[:column_count],
            fit_warnings=tuple(fit_warnings),
            tuned_parameters=(("Slope", slopes.item()),) if has_single_slope else (),
            intercepts=likelihood_fit.intercepts,
            unpenalized_fit=likelihood_fit if has_standard_errors else None,
            final_fit=likelihood_fit,
            is_selected=bool(self.candidate_terms) and bool(solution.slopes.size),
            index_strata=self.context.strata.codes if self.context.strata else None,
        )
        parameter_count = solution.fit.coefficients.size
        fitted_matrix = regression.select_design(solution.columns)
        return _RevisedFit(
            revision, parameter_count, solution.log_likelihood, equation, fitted_matrix
        )


def _compute_likelihood_ratio_test(largest: _RevisedFit, smaller: _RevisedFit) -> ChiSquareTest:
    statistic = 2 * (largest.log_likelihood - smaller.log_likelihood)
    df, likelihood = largest.parameter_count - smaller.parameter_count, largest.equation.likelihood
    if likelihood.training_design:
        index = largest.equation.compute_index(likelihood.rows)
        largest_count, smaller_count = (
            0.0
            if fit.fitted_matrix is None
            else compute_effective_parameters(likelihood, fit.fitted_matrix, index)
            for fit in (largest, smaller)
        )
        statistic /= compute_mean_design_effect(largest_count, smaller_count, df)
    return ChiSquareTest(max(statistic, 0.0), df)
