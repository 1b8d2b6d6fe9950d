"""Selects the smoother of the calibration curve, and fits the lowess of `rms::val.prob`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.metrics.calibration_splines import CalibrationCurve, fit_logistic_curve
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
lazy from prognoval.kernels.local_regression import fit_local_line

_SPAN, _ANCHOR_SPACING, _MIN_SD = 2 / 3, 0.01, 0.001
"""R's defaults. The first is a proportion of the patients, and the others of the risks' range."""
_NODE_LEVELS = np.linspace(0, 1, 21)


def fit_calibration_curve(sample: RankedSample) -> CalibrationCurve:
    """Return the curve of `sample.parameters.smoother`. Raises NotEstimableError if it fails."""
    is_lowess = sample.parameters.smoother == "lowess"
    return fit_lowess_curve(sample) if is_lowess else fit_logistic_curve(sample)


@dataclass(frozen=True, eq=False)
class _LowessCurve(CalibrationCurve):
    """A lowess, whose sampling error is interpolated between a few nodes.

    Its coefficients are 1 and then its values at the nodes. The first term is the fixed remainder
    that makes the linear model equal to the lowess at every risk.
    """

    def compute_design(self, risk: FloatArray) -> FloatArray:
        return self.compute_terms(risk)


def _select_anchors(risks: FloatArray) -> FloatArray:
    """Return those of the ascending `risks` at which R fits a line. It interpolates the rest."""
    spacing, anchors = _ANCHOR_SPACING * (risks[-1] - risks[0]), [risks[0]]
    while anchors[-1] < risks[-1]:
        following, beyond = risks.searchsorted([anchors[-1], anchors[-1] + spacing], side="right")
        anchors.append(risks[max(following, beyond - 1)])
    return np.array(anchors)


@cache_per_sample
def _select_nodes(sample: RankedSample) -> FloatArray:
    """Return risks that are dense where the patients are, and leave no wide gap in the tails."""
    quantiles = sample.compute_quantiles(_NODE_LEVELS, values=sample.ranking.unrounded)
    return np.union1d(quantiles, np.linspace(quantiles[0], quantiles[-1], 7))


def _compute_small_window_covariance(loadings: np.ndarray) -> FloatArray:
    """Return a covariance with variances 1 / n², where n is each local fit's effective size.

    The sandwich variance is 0 where a window has no event, or where the line passes through one
    isolated patient. Wilson's interval adds the same term to the variance of a proportion.
    `loadings` has a row for each fit, with the coefficient of each patient's outcome.
    """
    gram = (loadings @ loadings.T).astype(np.float64)
    scale = np.sqrt(gram.diagonal())
    covariance: FloatArray = gram * np.outer(scale, scale)
    return covariance


@cache_per_sample
def fit_lowess_curve(sample: RankedSample) -> CalibrationCurve:
    """Return R's `lowess(risk, outcome, iter = 0)`, with censoring weights in each local fit.

    Censored patients count towards the span of a window, and have no weight in it.
    """
    sample.check_both_outcomes()
    risks, outcomes = sample.ranking.unrounded, sample.is_case.astype(np.float64)
    anchors, nodes = _select_anchors(risks[sample.counts > 0]), _select_nodes(sample.original)
    neighbour_count = float(max(math.floor(_SPAN * sample.patient_count + 1e-7), 2))
    rows = risks, outcomes, sample.counts, sample.weights
    window = neighbour_count, _MIN_SD * float(anchors[-1] - anchors[0])

    no_derivatives = np.empty(0), np.empty(0)
    values = np.array([fit_local_line(*rows, risk, *window, *no_derivatives) for risk in anchors])
    if np.isnan(values).any():
        raise NotEstimableError("a window of the lowess holds only censored patients")
    node_values = np.interp(nodes, anchors, values)

    def interpolate_nodes(risk: FloatArray, knots: FloatArray) -> FloatArray:
        return np.array([np.interp(risk, knots, unit) for unit in np.eye(knots.size)])

    def compute_terms(risk: FloatArray) -> FloatArray:
        risk = sample.ranking.unround(risk)
        basis = interpolate_nodes(risk, nodes)
        return np.vstack([np.interp(risk, anchors, values) - node_values @ basis, basis])

    def compute_derivatives(contrast: FloatArray) -> FloatArray:
        """Return the derivatives of `contrast` in the rows' weights, and in their outcomes."""
        anchor_contrast = interpolate_nodes(nodes, anchors) @ contrast[1:]
        total = np.zeros((2, risks.size))
        for index in np.flatnonzero(anchor_contrast):
            derivatives = np.zeros_like(total)
            fit_local_line(*rows, anchors[index], *window, derivatives[0], derivatives[1])
            total += anchor_contrast[index] * derivatives
        return total

    def compute_covariance() -> FloatArray:
        loadings = np.empty((nodes.size + 1, risks.size), np.float32)

        def iterate_influences() -> Iterator[FloatArray]:
            for index, contrast in enumerate(np.eye(nodes.size + 1)):
                weight_derivatives, loadings[index] = compute_derivatives(contrast)
                yield sample.compute_influence(weight_derivatives)

        sandwich = sample.compute_covariance(iterate_influences())
        return sandwich + _compute_small_window_covariance(loadings)

    return _LowessCurve(
        compute_terms=compute_terms,
        inverse_link=lambda fitted: fitted,
        coefficients=np.append(1.0, node_values),
        compute_fitted=lambda: np.interp(risks, anchors, values),
        compute_influence=lambda c: sample.compute_influence(compute_derivatives(c)[0]),
        compute_covariance=compute_covariance,
        knot_count=0,
    )
