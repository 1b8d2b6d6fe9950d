"""Smooth calibration curves: spline regressions of the outcome on the predicted risk."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.splines import KNOT_CENTILES, compute_spline_basis
from prognoval.metrics.recalibration import (
    RecalibrationFit,
    check_not_constant,
    fit_intercept_model,
    fit_slope_model,
)
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.samples.ranking import LOG_CLIP, cloglog, logit
from prognoval.stats.cox import CoxModel
from prognoval.stats.logistic import LogisticModel
from prognoval.stats.newton import NewtonFit

DEFAULT_KNOT_COUNT = 4
_EVENTS_FOR_EXTRA_KNOTS = (400, 800, 1600)
"""Each count that the rarer outcome reaches adds one knot."""
_TAIL_EVENTS = 20
"""Adaptive knots leave about this many events' worth of information beyond each outer knot."""


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """The observed risk as a linear model on a link scale, with an intercept and spline terms."""

    compute_terms: Callable[[FloatArray], FloatArray]
    inverse_link: Callable[[FloatArray], FloatArray]
    coefficients: FloatArray
    compute_fitted: Callable[[], FloatArray]
    """Returns the curve's value at each row."""
    compute_influence: Callable[[FloatArray], FloatArray]
    """Returns the influence function of a contrast of the coefficients."""
    compute_covariance: Callable[[], FloatArray]
    knot_count: int
    """The number of spline knots, which is 0 for a straight line."""

    @cached_property
    def covariance(self) -> FloatArray:
        return self.compute_covariance()

    def compute_design(self, risk: FloatArray) -> FloatArray:
        """Return the design matrix at `risk`, with a row for the intercept and for each term."""
        return np.vstack([np.ones(risk.size), self.compute_terms(risk)])

    def compute_band(self, risk: FloatArray, z: float) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the curve at `risk`, with its pointwise limits at the critical value `z`."""
        design = self.compute_design(risk)
        linear_predictor = self.coefficients @ design
        variance = np.einsum("ir,ij,jr->r", design, self.covariance, design)
        margin = z * np.sqrt(np.maximum(variance, 0))
        fitted, lower, upper = (
            self.inverse_link(linear_predictor + sign * margin) for sign in (0, -1, 1)
        )
        return fitted, lower, upper


def inverse_cloglog(linear_predictor: FloatArray) -> FloatArray:
    """Return the risk whose complementary log-log is `linear_predictor`."""
    risk: FloatArray = -np.expm1(-np.exp(np.minimum(linear_predictor, 700)))
    return risk


def _choose_knot_count(sample: RankedSample) -> int:
    """Return `sample.parameters.knot_count`, or by default a count that grows with the events."""
    return sample.parameters.knot_count or DEFAULT_KNOT_COUNT + bisect_right(
        _EVENTS_FOR_EXTRA_KNOTS, _count_rarer_outcome(sample)
    )


def _count_rarer_outcome(sample: RankedSample) -> float:
    """Return the count of the rarer outcome, in clusters where the rows are clustered."""
    table = sample.unweighted.event_table
    units_per_row = (
        min(sample.sampling.unit_count / table.patient_count, 1) if sample.sampling else 1
    )
    return min(table.event_count, table.patient_count - table.event_count) * units_per_row


def _compute_adaptive_knots(sample: RankedSample, x: FloatArray, count: int) -> FloatArray:
    """Return `count` knots that reach as far into the tails as the events allow.

    A restricted spline is linear beyond its outer knots. Harrell's centiles leave 5% of the
    patients there, who hold far more of the events when the outcome is rare. These centiles are
    of an equal mixture of the patients and their Fisher information, risk * (1 - risk).
    """
    risk = sample.ranking.unrounded
    information = np.cumsum(sample.counts * (risk * (1 - risk) + LOG_CLIP))
    mixture = (information / information[-1] + sample.cumulative_counts / sample.patient_count) / 2
    tail = np.clip(_TAIL_EVENTS / _count_rarer_outcome(sample), 0.005, 0.05)
    # Cosine spacing shortens the outer intervals, where one centile spans the most risk.
    spacing = np.linspace(0, 1, count)
    spacing = (spacing + (1 - np.cos(np.pi * spacing)) / 2) / 2
    knots: FloatArray = x[mixture.searchsorted(tail + (1 - 2 * tail) * spacing)]
    return knots


def _generate_candidate_knots(sample: RankedSample, x: FloatArray) -> Iterator[FloatArray]:
    for count in range(_choose_knot_count(sample), 2, -1):
        if sample.parameters.knot_count or count <= DEFAULT_KNOT_COUNT:
            knots = np.unique(sample.compute_quantiles(KNOT_CENTILES[count], values=x))
        else:
            knots = np.unique(_compute_adaptive_knots(sample, x, count))
        if knots.size >= 3:
            yield knots


@cache_per_sample
def _fit_logistic_spline(sample: RankedSample) -> tuple[RecalibrationFit, FloatArray]:
    """Return the converged fit with the most knots, and those knots."""
    sample.check_both_outcomes()
    if sample.parent:
        recalibration, knots = _fit_logistic_spline(sample.parent)
        return recalibration.refit(sample), knots
    x = sample.ranking.logit
    if np.ptp(sample.compute_quantiles([0, 1], values=x)) == 0:
        return fit_intercept_model(sample), np.empty(0)
    linear_fit = fit_slope_model(sample)
    for knots in _generate_candidate_knots(sample, x):
        model = LogisticModel(compute_spline_basis(x, knots), sample.is_case)
        start = np.append(linear_fit.fit.coefficients, np.zeros(knots.size - 2))
        try:
            return RecalibrationFit(model, model.fit(sample.weights, start)), knots
        except NotEstimableError:
            continue
    return linear_fit, np.empty(0)


@cache_per_sample
def fit_logistic_curve(sample: RankedSample) -> CalibrationCurve:
    """Return the logistic regression on a restricted cubic spline of the logit of the risk."""
    recalibration, knots = _fit_logistic_spline(sample)
    model, fit = recalibration.model, recalibration.fit
    # If all risks are equal, the offset is constant and is added to the intercept.
    offset = sample.compute_quantiles([0], values=model.offset) if model.offset.size else 0.0
    return CalibrationCurve(
        compute_terms=lambda risk: compute_spline_basis(logit(sample.ranking.unround(risk)), knots)[
            : len(model.design)
        ],
        inverse_link=expit,
        coefficients=fit.coefficients + offset,
        compute_fitted=lambda: model.predict_risk(fit),
        compute_influence=lambda contrast: recalibration.estimate_contrast(
            sample, contrast
        ).compute_influence(),
        compute_covariance=lambda: recalibration.compute_covariance(sample),
        knot_count=knots.size,
    )


@cache_per_sample
def _fit_cox_spline(sample: RankedSample) -> tuple[CoxModel, NewtonFit, FloatArray, FloatArray]:
    """Return the Cox model, its fit, its knots and the means of its terms."""
    sample.check_population()
    if sample.parent:
        model, fit, knots, term_means = _fit_cox_spline(sample.parent)
        model = replace(model, unweighted_counts=sample.unweighted_counts)
        return model, model.fit(sample.counts, fit.coefficients), knots, term_means

    def fit_with_knots(knots: FloatArray) -> tuple[CoxModel, NewtonFit, FloatArray, FloatArray]:
        basis = compute_spline_basis(x, knots)
        term_means = (basis @ sample.counts / sample.patient_count)[:, None]
        model = CoxModel.from_time_index(
            basis - term_means,
            sample.time_index,
            sample.time_grid.is_case,
            sample.unweighted_counts,
        )
        return model, model.fit(sample.counts), knots, term_means

    x = sample.ranking.cloglog
    check_not_constant(sample, x)
    for knots in _generate_candidate_knots(sample, x):
        try:
            return fit_with_knots(knots)
        except NotEstimableError:
            continue
    return fit_with_knots(np.empty(0))


@cache_per_sample
def fit_cox_curve(sample: RankedSample) -> CalibrationCurve:
    """Return the Cox regression on a spline of log(-log(1 - risk)).

    Its intercept is the log of the cumulative baseline hazard.
    """
    if sample.needs_weighted_hazards:
        curve = fit_cox_curve(sample.complete_cases)

        def compute_weighted_influence(contrast: FloatArray) -> FloatArray:
            return sample.compute_influence(curve.compute_influence(contrast))

        contrasts = np.eye(curve.coefficients.size)
        return replace(
            curve,
            compute_influence=compute_weighted_influence,
            compute_covariance=lambda: sample.compute_covariance(
                map(compute_weighted_influence, contrasts)
            ),
        )
    model, fit, knots, term_means = _fit_cox_spline(sample)
    hazard, gradient, variance = model.estimate_baseline_hazard(fit, sample.counts)
    coefficients = np.append(np.log(hazard), fit.coefficients)
    jacobian = np.vstack([gradient / hazard, np.eye(gradient.size)])
    covariance = jacobian @ fit.covariance @ jacobian.T
    covariance[0, 0] += variance / hazard**2

    def compute_influence(contrast: FloatArray) -> FloatArray:
        slope_influence = model.compute_dfbeta(fit, sample.counts, contrast @ jacobian)
        baseline_influence = model.compute_baseline_influence(fit, sample.counts) * float(
            contrast[0] / hazard
        )
        return slope_influence + baseline_influence

    return CalibrationCurve(
        compute_terms=lambda risk: (
            compute_spline_basis(cloglog(sample.ranking.unround(risk)), knots) - term_means
        ),
        inverse_link=inverse_cloglog,
        coefficients=coefficients,
        compute_fitted=lambda: inverse_cloglog(coefficients[0] + fit.coefficients @ model.design),
        compute_influence=compute_influence,
        compute_covariance=lambda: (
            covariance
            if sample.is_iid
            else sample.compute_covariance(map(compute_influence, np.eye(coefficients.size)))
        ),
        knot_count=knots.size,
    )
