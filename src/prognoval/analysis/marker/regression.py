"""Regressions that include a marker, with their log ratios and tests."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.analysis.development.predictors import find_categories
from prognoval.analysis.development.regression_plan import check_model_size, resolve_regression_kind
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.inputs import ModelInputs
from prognoval.core.option_types import RegressionKind
from prognoval.core.outcome import EventOutcome
from prognoval.procedures.candidates import CandidateTerms
from prognoval.procedures.design_matrix import DesignMatrix
from prognoval.procedures.equation import MaximumLikelihoodFit
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.procedures.regression import RegressionProcedure
from prognoval.procedures.regression_spec import RegressionSpec
from prognoval.stats import intervals
from prognoval.stats.chi_square import ChiSquareTest, compute_likelihood_ratio_test
from prognoval.stats.intervals import Interval, IntervalSettings
from prognoval.terms.tree import Node


@dataclass(frozen=True)
class TermTests:
    """The tests of one term of a regression."""

    likelihood_ratio: ChiSquareTest
    robust_wald: ChiSquareTest | None
    """Only for Fine and Gray's model, whose weighted likelihood ratio is not exactly chi-square."""

    @property
    def preferred(self) -> ChiSquareTest:
        return self.robust_wald or self.likelihood_ratio

    @property
    def weakest(self) -> ChiSquareTest:
        """The test with the larger P value, since the robust Wald test is slightly liberal."""
        return max(self.likelihood_ratio, self.preferred, key=lambda test: test.p_value)


class NamedProcedure(RegressionProcedure):
    """A regression procedure with a model name, and with no selection or penalty."""

    name = ""

    @classmethod
    def from_terms(
        cls,
        name: str,
        terms: Sequence[Node],
        inputs: ModelInputs,
        outcome: EventOutcome,
        spec: MarkerSpec,
    ) -> NamedProcedure:
        """Return the regression of `outcome` on `terms`. Raises InputError if it is too large."""
        categories = find_categories(terms, inputs, spec.category_references)
        candidates = CandidateTerms(terms, inputs, categories)
        check_model_size(RegressionSpec(), candidates)
        kind = _select_regression_kind(spec.regression_kind, outcome)
        horizons, time_unit = spec.validation.horizon_times, spec.validation.time_unit
        context = FitContext(kind, inputs, categories, horizons, time_unit)
        procedure = cls(outcome, context, candidates, RegressionSpec())
        procedure.name = name
        return procedure


def _select_regression_kind(
    requested: RegressionKind | None, outcome: EventOutcome
) -> RegressionKind:
    """Default to Fine and Gray's model for competing risks, since decisions depend on the risk."""
    kind = resolve_regression_kind(requested, outcome)
    return "fine_gray" if kind == "cause_specific" and requested is None else kind


@dataclass(frozen=True, eq=False)
class MarkerRegression:
    """The fitted equation of the event of interest. Its terms are identified by their nodes."""

    terms: Sequence[Node]
    model: FittedRegression

    @classmethod
    def fit(cls, procedure: NamedProcedure, counts: FloatArray | None = None) -> MarkerRegression:
        """Fit `procedure` with the frequency weights `counts`. Raises InputError if that fails."""
        counts = np.ones(procedure.context.inputs.size) if counts is None else counts
        try:
            model = procedure.fit(counts, 0)
        except NotEstimableError as error:
            raise InputError(f"No model can be built from these patients: {error}.") from None
        return cls(procedure.terms.terms, model)

    @property
    def kind(self) -> RegressionKind:
        return self.model.context.kind

    @property
    def _design(self) -> DesignMatrix:
        return self.model.equations[0].design

    @property
    def _likelihood_fit(self) -> MaximumLikelihoodFit:
        fit = self.model.equations[0].unpenalized_fit
        assert fit
        return fit

    @cached_property
    def _estimated_columns(self) -> Int64Array:
        """The indices of the design's columns that are not redundant."""
        return self._likelihood_fit.columns[self._likelihood_fit.solution.columns]

    @cached_property
    def _covariance(self) -> FloatArray:
        regression = self._likelihood_fit.regression
        intercept_count = regression.likelihood.intercept_count
        covariance = regression.compute_covariance(self._likelihood_fit.solution)
        return covariance[intercept_count:, intercept_count:]

    def _get_column_slice(self, term: Node) -> slice:
        return slice(*self._design.starts[self.terms.index(term) :][:2])

    def compute_design_matrix(self, terms: Sequence[Node], points: ModelInputs) -> FloatArray:
        """Return the design matrix of `terms` at `points`, with 0 for every other term."""
        matrix = np.zeros((len(self._design.matrix), points.size))
        for term in terms:
            columns = self._get_column_slice(term)
            nodes, width = self._design.nodes[self.terms.index(term)], columns.stop - columns.start
            matrix[columns] = DesignMatrix.from_nodes([nodes], [width], points).matrix
        return matrix

    def compute_term_indicator(self, term: Node) -> FloatArray:
        """Return contrast weights of 1 for the columns of `term`, and 0 for the others."""
        weights = np.zeros(len(self._design.matrix))
        weights[self._get_column_slice(term)] = 1
        return weights

    def estimate_log_ratio(self, weights: FloatArray, settings: IntervalSettings) -> Interval | str:
        """Return the weighted sum of the coefficients, or the reason why it is not estimable."""
        fit, estimated_weights = self._likelihood_fit, weights[self._estimated_columns]
        if np.count_nonzero(estimated_weights) < np.count_nonzero(weights):
            return "a column is constant, or a sum of other columns"
        if not estimated_weights.any():
            return "the term is the same at both values"
        prior = fit.regression.precision
        if prior is not None and (prior[fit.solution.columns] * estimated_weights).any():
            return "the patients of one category all had the same outcome"
        return self.estimate_contrast(weights, settings)

    def estimate_contrast(self, weights: FloatArray, settings: IntervalSettings) -> Interval:
        """Return the weighted sum under any prior, with 0 for a redundant column's coefficient."""
        estimated_weights = weights[self._estimated_columns]
        se = math.sqrt(estimated_weights @ self._covariance @ estimated_weights)
        method = "Wald, robust" if self.kind == "fine_gray" else "Wald"
        return intervals.compute_wald_interval(
            float(estimated_weights @ self._likelihood_fit.solution.slopes), se, settings, method
        )

    def compute_wald_test(self, term: Node) -> ChiSquareTest:
        """Return the Wald test that all coefficients of `term` are 0."""
        columns = np.flatnonzero(self.compute_term_indicator(term)[self._estimated_columns])
        slopes = self._likelihood_fit.solution.slopes[columns]
        statistic = slopes @ np.linalg.solve(self._covariance[np.ix_(columns, columns)], slopes)
        return ChiSquareTest(float(statistic), columns.size)

    def compute_likelihood_ratio_test(self, reduced: MarkerRegression) -> ChiSquareTest:
        """Return the likelihood ratio test against the nested regression `reduced`."""
        return compute_likelihood_ratio_test(
            self._likelihood_fit.solution, reduced._likelihood_fit.solution
        )

    def compute_term_tests(self, term: Node, reduced: MarkerRegression) -> TermTests:
        """Return the tests of `term`, which is the only term that `reduced` lacks."""
        robust_wald = self.compute_wald_test(term) if self.kind == "fine_gray" else None
        return TermTests(self.compute_likelihood_ratio_test(reduced), robust_wald)
