"""The effect of each predictor of a fitted regression, as in rms's Predict, summary and anova."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.special import fdtrc

from prognoval.analysis.development.predictor_values import (
    PredictorValues,
    build_points,
    evaluate_columns,
)
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.procedures.equation import FittedEquation
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.intervals import IntervalSettings
from prognoval.terms import tree
from prognoval.terms.columns import find_nonlinear_columns
from prognoval.terms.tree import Node

_MIN_CORRELATION_EIGENVALUE = 1e-11


@dataclass(frozen=True)
class WaldTest(ChiSquareTest):
    """A Wald test, which is an F test if its covariance has finite degrees of freedom."""

    denominator_df: float = math.inf

    @property
    def p_value(self) -> float:
        if math.isinf(self.denominator_df):
            return super().p_value
        return float(fdtrc(self.df, self.denominator_df, self.statistic / self.df))


@dataclass(frozen=True, eq=False)
class PredictorEffect:
    """The effect of one predictor in one equation, with the others at their typical values.

    Each array has the axes (slope, statistic, value). There is a slope for each class but the first
    of a multinomial model, and else one. The statistics are the difference in the linear predictor
    and its lower and upper limit, which are NaN if the covariance is not known.
    """

    predictor: PredictorValues
    comparisons: FloatArray
    curve: FloatArray
    """At `predictor.grid`, against `predictor.typical`."""
    overall_test: WaldTest | None
    """Of every coefficient whose term uses the predictor, interactions included."""
    nonlinearity_test: WaldTest | None
    interacts_with: tuple[str, ...]


def limit_to_residual_df(model: FittedRegression, settings: IntervalSettings) -> IntervalSettings:
    """Return `settings` with at most the residual degrees of freedom, for a linear model."""
    if model.context.kind != "linear":
        return settings
    (equation,) = model.equations
    residual_df = max(equation.likelihood.patient_count - equation.nonzero_columns.size - 1, 1)
    return replace(settings, degrees_of_freedom=min(settings.degrees_of_freedom, residual_df))


def estimate_effects(
    model: FittedRegression,
    equation: FittedEquation,
    predictors: Sequence[PredictorValues],
    settings: IntervalSettings,
) -> list[PredictorEffect]:
    """Return the effect of each of `predictors` that a term of `equation` uses."""
    terms, columns = equation.list_terms()
    likelihood, offsets = equation.likelihood, model.context.offset_terms
    slope_count = likelihood.slope_count
    slopes = equation.coefficients[columns].reshape(columns.size, slope_count)
    covariance = np.full((*slopes.shape, *slopes.shape), np.nan)
    if equation.final_fit:
        with suppress(NotEstimableError):
            covariance = equation.final_fit.compute_slope_covariance(columns)
    # A coefficient that was dropped or penalised to 0 is not tested, and adds no variance.
    is_estimated = slopes != 0
    covariance = np.where(np.multiply.outer(is_estimated, is_estimated), covariance, 0)
    typical = {predictor.name: [predictor.typical] for predictor in predictors}
    term_names = [tree.list_input_names(term) for term in terms]
    widths = [tree.count_columns(term) for term in terms]

    def estimate_contrasts(
        name: str, values: Sequence[str | float], references: Sequence[str | float]
    ) -> FloatArray:
        if not values:
            return np.empty((slope_count, 3, 0))
        first, second = (
            evaluate_columns([*terms, *offsets], build_points(point, model.context.inputs))
            for point in ({**typical, name: values}, {**typical, name: references})
        )
        weights, offset_changes = np.split(first - second, [columns.size])
        estimates = slopes.T @ weights + offset_changes.sum(axis=0)
        margins = settings.z * np.sqrt(_compute_variances(weights, covariance))
        return np.stack([estimates, estimates - margins, estimates + margins], axis=1)

    def test_columns(is_tested: BoolArray) -> WaldTest | None:
        is_slope_tested = (is_estimated & is_tested[:, None]).ravel()
        block = covariance.reshape(slopes.size, -1)[np.ix_(is_slope_tested, is_slope_tested)]
        return _compute_wald_test(slopes.ravel()[is_slope_tested], block, settings)

    return [
        PredictorEffect(
            predictor,
            estimate_contrasts(
                name, *([pair[k] for pair in predictor.comparisons] for k in (0, 1))
            ),
            estimate_contrasts(name, predictor.grid, [predictor.typical]),
            test_columns(np.repeat([name in names for names in term_names], widths)),
            test_columns(np.array(find_nonlinear_columns(terms, name))),
            tuple(dict.fromkeys(_iter_interacting_names(terms, name))),
        )
        for predictor in predictors
        if any((name := predictor.name) in names for names in term_names)
    ]


def _compute_variances(weights: FloatArray, covariance: FloatArray) -> FloatArray:
    """Return the variance of each contrast, for each slope. It is NaN if it uses an unknown one."""
    by_slope = np.moveaxis(covariance.diagonal(axis1=1, axis2=3), -1, 0)
    is_unknown = np.isnan(by_slope.diagonal(axis1=1, axis2=2)) @ (weights != 0)
    variances = (np.nan_to_num(by_slope) @ weights * weights).sum(axis=1)
    return np.where(is_unknown, np.nan, np.maximum(variances, 0))


def _compute_wald_test(
    slopes: FloatArray, covariance: FloatArray, settings: IntervalSettings
) -> WaldTest | None:
    """Return None if `covariance` is unknown or singular, as with fewer clusters than slopes."""
    if not (slopes.size and np.isfinite(covariance).all() and (covariance.diagonal() > 0).all()):
        return None
    errors = np.sqrt(covariance.diagonal())
    eigenvalues, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    if eigenvalues[0] < _MIN_CORRELATION_EIGENVALUE:
        return None
    statistic = float(np.square((slopes / errors) @ vectors) @ (1 / eigenvalues))
    return WaldTest(statistic, slopes.size, settings.degrees_of_freedom)


def _iter_interacting_names(terms: Sequence[Node], name: str) -> Iterator[str]:
    for names in map(tree.list_input_names, terms):
        if name in names:
            yield from (other for other in names if other != name)
