"""The broker's check of a look at a multinomial, ordinal or continuous outcome.

Such a look gives only measures of the whole cohort. Each is a sum of the outcomes, with
coefficients that the modeller chose by way of the predictions.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.outcome import ClassOutcome, ContinuousOutcome
from prognoval.reporting.disclosure.audit import SAMPLE_SIZE, has_interior_solution
from prognoval.reporting.disclosure.cell_rule import MIN_SEARCH_BITS, compute_search_bits
from prognoval.reporting.disclosure.integer_bounds import has_determined_outcome
from prognoval.samples.class_views import list_class_views
from prognoval.samples.ranking import clip_risk, logit

_MAX_LEVERAGE = 0.2
"""The sums then explain no more of one patient's variance than the mean of five patients does."""
_MAX_SQUARED_LEVERAGE = 0.8
"""The limit for standard errors. Valid, skewed predictions often have a square above 0.5."""
_RANK_TOLERANCE = 1e-9


def is_measurement_exposed(outcome: ContinuousOutcome, predictions: Sequence[FloatArray]) -> bool:
    """Return whether the sums behind the measures of `predictions` single out a patient's value.

    Squared errors and slopes are linear in the predictions, and absolute errors in their signs.
    Their standard errors weight each squared error by the square of such a score.
    """
    if any(_has_few_uncertain_signs(outcome.values, values) for values in predictions):
        return True
    differences = [values - predictions[0] for values in predictions[1:]]
    signs = [np.sign(values - outcome.values) for values in predictions]
    if _compute_max_leverage([*predictions, *differences, *signs]) > _MAX_LEVERAGE:
        return True
    return any(
        _compute_max_leverage([np.square(scores - scores.mean())]) > _MAX_SQUARED_LEVERAGE
        for scores in (*predictions, *differences)
        if np.ptp(scores) > _RANK_TOLERANCE * np.abs(scores).max()
    )


def _compute_max_leverage(score_rows: Sequence[FloatArray]) -> float:
    """Return the largest leverage in the regression on `score_rows` and an intercept."""
    scores = np.array(score_rows)
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.maximum(np.abs(scores).max(axis=1, keepdims=True), np.finfo(float).tiny)
    _, singular_values, directions = np.linalg.svd(scores, full_matrices=False)
    basis = directions[singular_values > _RANK_TOLERANCE * max(singular_values[0], 1)]
    return float(np.square(basis).sum(axis=0).max() + 1 / scores.shape[1])


def _has_few_uncertain_signs(observed: FloatArray, predicted: FloatArray) -> bool:
    """Return whether one patient dominates the variance of the count of positive errors.

    The sign of an error is known where the prediction is outside the range of the outcome. This
    uses only the outcome's distribution, so the result does not depend on that patient's sign.
    """
    proportions = np.sort(observed).searchsorted(predicted) / observed.size
    variances = proportions * (1 - proportions)
    return bool(variances.max() >= _MAX_LEVERAGE * variances.sum())


def is_class_exposed(outcome: ClassOutcome, predictions: Sequence[FloatArray]) -> bool:
    """Return whether the measures of the class risks in `predictions` could give a patient's class.

    Each class or split must pass the checks of a binary outcome. The classes constrain each other,
    so each must also be able to exchange patients with another, and leave every sum unchanged.
    """
    views = list_class_views(outcome)
    scores_by_view = [
        np.vstack([_compute_scores(view.compute_risks(risks)) for risks in predictions])
        for view in views
    ]
    for view, scores in zip(views, scores_by_view, strict=True):
        if _is_view_solvable(scores, view.to_binary_outcome(outcome).is_case):
            return True

    def can_exchange(first: int, second: int) -> bool:
        rows = np.flatnonzero((outcome.codes == first) | (outcome.codes == second))
        changed_scores = (
            scores[:, rows]
            for view, scores in zip(views, scores_by_view, strict=True)
            if (view.start <= first < view.end) != (view.start <= second < view.end)
        )
        log_ratios = (
            np.log(clip_risk(risks[rows, first]) / clip_risk(risks[rows, second]))
            for risks in predictions
        )
        equations = np.vstack([np.ones(rows.size), *changed_scores, *log_ratios])
        is_first = outcome.codes[rows] == first
        sample = _sample_rows(equations, is_first)
        return has_interior_solution([sparse.csr_array(equations[:, sample])], [is_first[sample]])

    unconfirmed = set(np.flatnonzero(outcome.class_sizes).tolist())
    # Neighbouring classes come first, since they change the fewest splits of an ordinal outcome.
    for pair in sorted(combinations(sorted(unconfirmed), 2), key=lambda pair: pair[1] - pair[0]):
        if not unconfirmed.isdisjoint(pair) and can_exchange(*pair):
            unconfirmed -= set(pair)
    return bool(unconfirmed)


def _compute_scores(risks: FloatArray) -> FloatArray:
    return np.array([risks, logit(risks), rankdata(risks) / risks.size])


def _is_view_solvable(scores: FloatArray, is_case: BoolArray) -> bool:
    if not is_case.any() or is_case.all():
        return False  # The rule for cells hides a class or split with one outcome.
    if compute_search_bits(is_case.size, int(is_case.sum())) < MIN_SEARCH_BITS:
        return True
    return has_determined_outcome(scores, is_case)


def _sample_rows(equations: FloatArray, is_first: BoolArray) -> Int64Array:
    """Return evenly spaced patients of each class, and those at the extremes of any equation."""
    spaced = (
        rows[:: rows.size // SAMPLE_SIZE + 1]
        for rows in (np.flatnonzero(is_first), np.flatnonzero(~is_first))
    )
    return np.unique(np.concatenate([*spaced, equations.argmin(axis=1), equations.argmax(axis=1)]))
