"""The calibration curves of all classes together, and the spread of predictions by class."""

from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.splines import compute_spline_basis
from prognoval.metrics.binning import compute_tail_proportion, round_range_inwards
from prognoval.samples.class_views import list_class_views
from prognoval.samples.joint_sample import ClassSample
from prognoval.stats.multinomial import MultinomialModel

MAX_ROWS_PER_CLASS = 5_000
MIN_ROWS_FOR_QUARTILES = 20

_MIN_RISK = 1e-4
_KNOT_LEVELS = (0.05, 0.35, 0.65, 0.95)
_SMOOTHER_KNOT_LEVELS = (0.05, 0.275, 0.5, 0.725, 0.95)
_MAX_COEFFICIENTS = 120
_ROWS_PER_TERM = 5
_MIN_SINGULAR_VALUE_RATIO = 1e-3
_POINT_COUNT = 60


@dataclass(frozen=True, eq=False)
class ClassCurve:
    """The observed against the predicted risk of one class or split."""

    label: str
    predicted: FloatArray
    observed: FloatArray


@dataclass(frozen=True, eq=False)
class ClassFigures:
    """The numbers of one model's figures on all classes together."""

    curves: tuple[ClassCurve, ...]
    """Empty if the multinomial fit is not estimable."""
    quartiles: FloatArray
    """By prediction, observed class and quartile. NaN for a class that is too small.

    The predictions are each class's risk or, for ordered classes, only the expected rank from 0.
    """
    is_subsampled: bool


def compute_class_figures(sample: ClassSample) -> ClassFigures:
    """Return the curves and quartiles of `sample`, from at most `MAX_ROWS_PER_CLASS` of a class."""
    rows, weights = _select_rows(sample)
    codes, risks = sample.codes.take(rows), sample.class_risks.take(rows, axis=1)
    predictions = sample.ranking.values.take(rows)[None] if sample.outcome.is_ordered else risks
    quartiles = np.full((len(predictions), sample.outcome.class_count, 3), np.nan)
    for code in np.flatnonzero(sample.unweighted.class_totals >= MIN_ROWS_FOR_QUARTILES):
        for index, values in enumerate(predictions[:, codes == code]):
            quartiles[index, code] = _compute_quantiles(
                values, weights[codes == code], (0.25, 0.5, 0.75)
            )
    try:
        fitted = fit_nominal_recalibration(codes.astype(np.int64), risks, weights)
    except NotEstimableError:
        curves: tuple[ClassCurve, ...] = ()
    else:
        tail = compute_tail_proportion(sample.unweighted.patient_count, 0.005)
        curves = tuple(
            _smooth_curve(
                view.label, view.compute_risks(risks.T), view.compute_risks(fitted.T), weights, tail
            )
            for view in list_class_views(sample.outcome)
        )
    return ClassFigures(curves, quartiles.round(3), rows.size < sample.codes.size)


def _select_rows(sample: ClassSample) -> tuple[Int64Array, FloatArray]:
    """Return evenly spaced rows of each class, with weights that restore the class's total."""
    selected, weights = [], []
    for code in np.flatnonzero(sample.class_totals):
        rows = np.flatnonzero(sample.codes == code)
        count = min(rows.size, MAX_ROWS_PER_CLASS)
        selected.append(rows[(2 * np.arange(count) + 1) * rows.size // (2 * count)])
        counts = sample.counts.take(selected[-1])
        weights.append(counts * (sample.class_totals[code] / counts.sum()))
    return np.concatenate(selected), np.concatenate(weights)


def _compute_quantiles(
    values: FloatArray, weights: FloatArray, levels: tuple[float, ...]
) -> FloatArray:
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def compute_spline_terms(values: FloatArray, knots: FloatArray) -> FloatArray:
    """Return a restricted cubic spline of `values`, or a line with under three distinct `knots`."""
    knots = np.unique(knots)
    return compute_spline_basis(values, knots) if knots.size >= 3 else values[None]


def fit_nominal_recalibration(
    codes: Int64Array, risks: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return the class probabilities of a multinomial fit on splines of log(p_k / p_1).

    `risks` and the result have a row for each class (Van Hoorde et al., 2014). The terms are
    reduced to their principal components, since those of an ordinal model are nearly collinear. If
    the smallest class cannot support splines, the terms are linear.
    """
    present, codes, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if present.size < 2:
        raise NotEstimableError("every patient is in one class")
    log_risks = np.log(np.maximum(risks, _MIN_RISK))
    log_ratios = log_risks[1:] - log_risks[0]
    splines = [
        compute_spline_terms(values, _compute_quantiles(values, weights, _KNOT_LEVELS))
        for values in log_ratios
    ]
    max_terms = min(int(sizes.min()) // _ROWS_PER_TERM, _MAX_COEFFICIENTS // (present.size - 1))
    design = _compute_components(np.vstack(splines))
    if len(design) > max_terms:
        design = _compute_components(log_ratios)[: max(max_terms, 1)]
    model = MultinomialModel(design, codes, present.size)
    fitted = np.zeros(risks.shape)
    fitted[present] = model.predict_probabilities(model.fit(weights / weights.mean()))
    return fitted


def _compute_components(terms: FloatArray) -> FloatArray:
    """Return the principal components of the standardized `terms`, without negligible ones."""
    varying = terms[np.ptp(terms, axis=1) > 1e-9]
    if not len(varying):
        raise NotEstimableError("every patient has the same prediction")
    scaled = (varying - varying.mean(axis=1, keepdims=True)) / varying.std(axis=1, keepdims=True)
    variances, vectors = np.linalg.eigh(scaled @ scaled.T / scaled.shape[1])
    kept = np.flatnonzero(variances > _MIN_SINGULAR_VALUE_RATIO**2 * variances[-1])[::-1]
    components: FloatArray = (vectors[:, kept] / np.sqrt(variances[kept])).T @ scaled
    return components


def _smooth_curve(
    label: str, predicted: FloatArray, fitted: FloatArray, weights: FloatArray, tail: float
) -> ClassCurve:
    """Return the least-squares spline of the `fitted` risks on the `predicted` risks."""
    knots = _compute_quantiles(predicted, weights, _SMOOTHER_KNOT_LEVELS)
    limits = _compute_quantiles(predicted, weights, (tail, 1 - tail)).tolist()
    grid = np.linspace(*round_range_inwards(*limits), _POINT_COUNT)
    design, grid_design = (
        np.vstack([np.ones(values.size), compute_spline_terms(values, knots)])
        for values in (predicted, grid)
    )
    root_weights = np.sqrt(weights)
    coefficients = np.linalg.lstsq((design * root_weights).T, fitted * root_weights)[0]
    return ClassCurve(label, grid, np.clip(coefficients @ grid_design, 0, 1))
