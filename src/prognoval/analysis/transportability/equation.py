"""Tests of a published equation, by regressions with its prognostic index as an offset."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.analysis.transportability.refit import OffsetFit, SampleLikelihood
from prognoval.analysis.transportability.score_tests import (
    ScoreStatistics,
    TestOrReason,
    run_wald_test,
    to_test,
)
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError, try_estimate
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.core.splines import KNOT_CENTILES, compute_spline_basis
from prognoval.models.kinds import Model, PointsModel
from prognoval.models.kinds.base import IndexRegression
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats import intervals
from prognoval.stats.chi_square import compute_likelihood_ratio_test
from prognoval.stats.intervals import Interval, IntervalSettings
from prognoval.terms import tree

MAX_COEFFICIENTS = 100
MAX_DESIGN_SIZE = 10**8
"""The limit on the number of patients times the number of coefficients."""
_MIN_DISTINCT_VALUES = 3


@dataclass(frozen=True)
class PublishedCoefficient:
    """One coefficient of the equation, with the inputs of its term."""

    label: str
    inputs: tuple[str, ...]
    published: float


@dataclass(frozen=True)
class InputTest:
    """A test of one input, or of all inputs if `input_name` is None."""

    input_name: str | None
    test: TestOrReason


def choose_regression(model: Model, sample: RankedSample) -> IndexRegression:
    """Return the regression that tests `model`. Raises NotEstimableError if none is valid."""
    if model.recalibration:
        raise NotEstimableError(
            "its risks are recalibrated, so its coefficients are not the effects that it predicts"
        )
    regression = model.get_index_regression()
    is_risk = sample.ranking.prediction.kind == "risk"
    if regression.kind != "logistic" or is_risk or not sample.time_grid.is_time_to_event:
        return regression
    if model.kind == "accelerated_failure_time":
        raise NotEstimableError("a log-logistic model is refitted only at a horizon")
    return IndexRegression("cox")


@dataclass(frozen=True, eq=False)
class EquationRefit:
    """A published equation refitted to the validation cohort, on its index and on its terms."""

    model: Model
    inputs: ModelInputs
    likelihood: SampleLikelihood
    settings: IntervalSettings
    index: FloatArray
    """The prognostic index on the regression's scale, in the cohort's row order."""
    scale: float
    """The regression's coefficient for one unit of the index. It is fitted for a points score."""
    index_fit: OffsetFit
    terms_fit: OffsetFit

    @classmethod
    def from_model(
        cls,
        model: Model,
        inputs: ModelInputs,
        index: FloatArray,
        sample: RankedSample,
        settings: IntervalSettings,
    ) -> EquationRefit:
        """Refit `model` to `sample`. Raises `NotEstimableError` if it is too large or cannot be
        fitted.
        """
        regression = choose_regression(model, sample)
        published = np.array(
            [coefficient for term in model.equation.terms for coefficient in term.coefficients]
        )
        if published.size > MAX_COEFFICIENTS or published.size * index.size > MAX_DESIGN_SIZE:
            raise NotEstimableError(
                f"a model is refitted only up to {MAX_COEFFICIENTS} coefficients, and "
                f"{MAX_DESIGN_SIZE:,} patients times coefficients"
            )
        if not np.ptp(index):
            raise NotEstimableError("every patient has the same index")
        # Hotelling's test needs the number of clusters, not an interval's degrees of freedom.
        degrees_of_freedom = (
            sample.sampling.degrees_of_freedom if sample.sampling else settings.degrees_of_freedom
        )
        likelihood = SampleLikelihood.from_sample(sample, regression.kind, degrees_of_freedom)
        scale = regression.factor
        if isinstance(model, PointsModel):
            unscaled_fit = OffsetFit.from_design(
                likelihood, index[None], np.zeros(index.size), np.zeros(1)
            )
            scale = abs(unscaled_fit.solution.slopes[0]) * (-1 if model.lower_is_riskier else 1)
            if abs(scale) * np.ptp(index) < 1e-6:
                raise NotEstimableError("the total of points has no relation to the outcome")
        index = index * scale
        design = np.vstack([values for _, values in model.equation.iterate_design(inputs)])
        index_fit = OffsetFit.from_design(likelihood, index[None], index, np.ones(1))
        terms_fit = OffsetFit.from_design(likelihood, design, index, published * scale)
        return cls(model, inputs, likelihood, settings, index, scale, index_fit, terms_fit)

    @property
    def is_points(self) -> bool:
        return isinstance(self.model, PointsModel)

    @cached_property
    def coefficients(self) -> list[PublishedCoefficient]:
        return [
            PublishedCoefficient(
                term.text + (f", {number} of {width}" if width > 1 else ""),
                tree.list_input_names(term.node),
                value * self.scale,
            )
            for term in self.model.equation.terms
            for width in [len(term.coefficients)]
            for number, value in enumerate(term.coefficients, 1)
        ]

    @cached_property
    def _published(self) -> FloatArray:
        """The published coefficients of the fitted columns."""
        return np.array(
            [self.coefficients[column].published for column in self.terms_fit.solution.columns]
        )

    @cached_property
    def columns_by_input(self) -> dict[str, Int64Array]:
        """Each input's indices among the fitted columns. An interaction belongs to each of its
        inputs.
        """
        fitted = [self.coefficients[column] for column in self.terms_fit.solution.columns]
        return {
            name: np.flatnonzero([name in coefficient.inputs for coefficient in fitted])
            for name in self.model.equation.input_names
        }

    def _run_wald_test(self, values: FloatArray, covariance: FloatArray) -> TestOrReason:
        return run_wald_test(
            values, covariance, self.likelihood.is_robust, self.likelihood.degrees_of_freedom
        )

    def _compute_interval(self, estimate: float, variance: float) -> Interval:
        method = "sandwich" if self.likelihood.is_robust else "Wald"
        return intervals.compute_wald_interval(
            float(estimate), float(variance) ** 0.5, self.settings, method
        )

    def estimate_input_effect(self, name: str) -> tuple[TestOrReason, Interval | str]:
        """Return a test of no effect of input `name`, and its effect as a multiple of the published
        one.
        """
        if not (columns := self.columns_by_input[name]).size:
            return (NOT_FITTED_REASON,) * 2
        published, covariance = (
            self._published[columns],
            self.terms_fit.covariance[np.ix_(columns, columns)],
        )
        refitted = published + self.terms_fit.solution.slopes[columns]
        test = self._run_wald_test(refitted, covariance)
        if isinstance(test, str) or not published.any():
            return test, test if isinstance(test, str) else "its published coefficient is 0"
        weights = np.linalg.solve(covariance, published)
        precision = float(weights @ published)
        return test, self._compute_interval(float(weights @ refitted) / precision, 1 / precision)

    def estimate_coefficient_changes(self) -> Iterator[tuple[PublishedCoefficient, Interval | str]]:
        """Yield each coefficient with its refitted minus its published value."""
        solution, variances = self.terms_fit.solution, self.terms_fit.covariance.diagonal()
        changes = {
            column: self._compute_interval(change, variance)
            for column, change, variance in zip(
                solution.columns, solution.slopes, variances, strict=True
            )
        }
        return (
            (coefficient, changes.get(column, NOT_FITTED_REASON))
            for column, coefficient in enumerate(self.coefficients)
        )

    @cached_property
    def slope(self) -> Interval:
        """The calibration slope of the prognostic index."""
        return self._compute_interval(
            1 + self.index_fit.solution.slopes[0], self.index_fit.covariance[0, 0]
        )

    def _test_against_published(self, refit: OffsetFit) -> TestOrReason:
        """Test `refit` against the published model with a new intercept or baseline hazard."""
        if self.likelihood.is_robust:
            return self._run_wald_test(refit.solution.slopes, refit.covariance)
        published = try_estimate(lambda: refit.regression.solve(np.empty(0, np.int64)))
        if isinstance(published, str):
            return self._run_wald_test(refit.solution.slopes, refit.covariance)
        return to_test("Likelihood ratio", compute_likelihood_ratio_test(refit.solution, published))

    @cached_property
    def slope_test(self) -> TestOrReason:
        return self._test_against_published(self.index_fit)

    @cached_property
    def joint_test(self) -> TestOrReason:
        """The test that all coefficients equal the published ones."""
        return self._test_against_published(self.terms_fit)

    @cached_property
    def proportionality_test(self) -> TestOrReason:
        """The test that the coefficients equal the published ones times a common factor."""
        terms, index = self.terms_fit, self.index_fit
        if not self.likelihood.is_robust:
            return to_test(
                "Likelihood ratio", compute_likelihood_ratio_test(terms.solution, index.solution)
            )
        # The index in the fitted columns, which is not just their part of it if one is redundant.
        gram = terms.design @ terms.design.T
        column_norms = np.sqrt(gram.diagonal())
        products = terms.design @ index.design[0] / column_norms
        direction = np.linalg.lstsq(gram / column_norms / column_norms[:, None], products)[0]
        contrasts = np.linalg.svd(direction[None])[2][1:] * column_norms
        return self._run_wald_test(
            contrasts @ terms.solution.slopes, contrasts @ terms.covariance @ contrasts.T
        )

    def run_form_tests(self) -> list[InputTest]:
        """Test a spline of each numeric input, added to the refitted terms. The joint test comes
        first.
        """
        splines = {
            name: basis
            for name in self.columns_by_input
            if not isinstance(values := self.inputs[name], CategoricalArray)
            and (basis := _build_spline_basis(values)) is not None
        }
        if not splines:
            return []
        scores = self.terms_fit.compute_added_scores(np.vstack([*splines.values()]))
        ends = np.cumsum([len(basis) for basis in splines.values()])
        column_indices = dict(zip(splines, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        return _run_score_tests(scores, column_indices, int(ends[-1]))

    def run_link_test(self) -> TestOrReason:
        """Test a spline of the index, added to its linear term."""
        if (basis := _build_spline_basis(self.index)) is None:
            return "the index has only two values"
        return self.index_fit.compute_added_scores(basis[1:]).run_test(np.arange(len(basis) - 1))

    def run_proportional_hazards_tests(self) -> tuple[TestOrReason, list[InputTest]]:
        """Test proportional hazards for the index, and then for all terms and for each input's
        terms.
        """
        if np.count_nonzero(self.likelihood.sample.time_grid.is_case) < 2:
            return "all the events are at one time", []
        index_test = self.index_fit.compute_time_scores().run_test(np.arange(1))
        return index_test, _run_score_tests(
            self.terms_fit.compute_time_scores(), self.columns_by_input, self._published.size
        )


NOT_FITTED_REASON = "it is constant here, or a sum of other terms"


def _run_score_tests(
    scores: ScoreStatistics, column_indices: dict[str, Int64Array], column_count: int
) -> list[InputTest]:
    input_tests = (
        InputTest(name, scores.run_test(columns)) for name, columns in column_indices.items()
    )
    return [InputTest(None, scores.run_test(np.arange(column_count))), *input_tests]


def _build_spline_basis(values: FloatArray) -> FloatArray | None:
    """Return a basis with Harrell's four knots, or None if `values` has fewer than three distinct
    values.

    If ties merge the knots, three are placed among the distinct values.
    """
    if (
        is_missing := np.isnan(values)
    ).any():  # An optional input has no curve where it is missing.
        observed = None if is_missing.all() else _build_spline_basis(values[~is_missing])
        if observed is None:
            return None
        basis = np.zeros((len(observed), values.size))
        basis[:, ~is_missing] = observed
        return basis
    knots = np.unique(np.quantile(values, KNOT_CENTILES[4]))
    if knots.size < _MIN_DISTINCT_VALUES:
        distinct = np.unique(values)
        if distinct.size < _MIN_DISTINCT_VALUES:
            return None
        knots = np.quantile(distinct, KNOT_CENTILES[3])
    span = knots[-1] - knots[0]
    return compute_spline_basis((values - knots[0]) / span, (knots - knots[0]) / span)
