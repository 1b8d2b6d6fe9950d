"""Wald tests of a model's coefficients, and score tests of additional columns."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.metrics.group_tests import HypothesisTest
from prognoval.stats.chi_square import ChiSquareTest

type TestOrReason = HypothesisTest | str
"""A test, or the reason why it cannot be performed."""

# A direction is redundant if less than this proportion of its information remains.
_REDUNDANCY_TOLERANCE = 1e-9
_TOO_FEW_EVENTS_REASON = "too few patients or events bear on it"
_TOO_FEW_CLUSTERS_REASON = "there are too few clusters for so many coefficients"


def to_test(name: str, chi_square: ChiSquareTest) -> TestOrReason:
    """Return `chi_square` as a test called `name`, or the reason why it is undefined."""
    if not chi_square.df:
        return "there is nothing left to test"
    if not math.isfinite(chi_square.statistic):
        return "the published index is too extreme for these patients. Check the inputs' units"
    return HypothesisTest(name, chi_square.p_value, chi_square.statistic, chi_square.df)


def _compute_quadratic_form(values: FloatArray, covariance: FloatArray) -> float | None:
    """Return the Wald statistic of `values`, or None if `covariance` is singular."""
    if not (covariance.diagonal() > 0).all():
        return None
    scale = covariance.diagonal() ** -0.5
    eigenvalues, eigenvectors = np.linalg.eigh(covariance * scale * scale[:, None])
    if eigenvalues.size and eigenvalues[0] < 1e-12:
        return None
    return float(np.square((values * scale) @ eigenvectors) @ (1 / eigenvalues))


def run_wald_test(
    values: FloatArray, covariance: FloatArray, is_robust: bool, degrees_of_freedom: float
) -> TestOrReason:
    """Test that `values` are 0. For `degrees_of_freedom` + 1 clusters, use Hotelling's test."""
    df, statistic = values.size, _compute_quadratic_form(values, covariance)
    if df > degrees_of_freedom:
        return _TOO_FEW_CLUSTERS_REASON
    if statistic is None:
        return _TOO_FEW_EVENTS_REASON
    test = to_test("Robust Wald" if is_robust else "Wald", ChiSquareTest(statistic, df))
    if isinstance(test, str) or math.isinf(degrees_of_freedom):
        return test
    denominator_df = degrees_of_freedom - df + 1
    return replace(
        test,
        p_value=float(
            fdtrc(df, denominator_df, statistic * denominator_df / (df * degrees_of_freedom))
        ),
    )


@dataclass(frozen=True, eq=False)
class ScoreStatistics:
    """The score and information at the maximum over the first `fitted_count` coefficients.

    The remaining coefficients are 0.
    """

    fitted_count: int
    score: FloatArray
    information: FloatArray
    variance: FloatArray | None
    """The robust variance of the score, or None if it equals the information."""
    degrees_of_freedom: float

    def run_test(self, columns: Int64Array) -> TestOrReason:
        """Return the score test for adding `columns`, indexed from the first unfitted column."""
        base, added = np.arange(self.fitted_count), self.fitted_count + columns
        added = added[self.information.diagonal()[added] > 0]
        included = np.append(base, added)
        if _compute_quadratic_form(self.score[base], self.information[np.ix_(base, base)]) is None:
            return _TOO_FEW_EVENTS_REASON
        scale = self.information.diagonal()[included] ** -0.5
        information = self.information[np.ix_(included, included)] * scale * scale[:, None]
        fitted = slice(self.fitted_count)
        shifts = np.linalg.solve(
            information[fitted, fitted], information[fitted, self.fitted_count :]
        ).T
        # Each added column's score, less what the fitted coefficients would take up.
        contrasts = np.hstack([-shifts, np.eye(added.size)])
        residual_information, directions = np.linalg.eigh(contrasts @ information @ contrasts.T)
        contrasts = (
            directions[:, residual_information > _REDUNDANCY_TOLERANCE].T @ contrasts * scale
        )
        if len(contrasts) > self.degrees_of_freedom:
            return _TOO_FEW_CLUSTERS_REASON
        variance = self.information if self.variance is None else self.variance
        score = self.score[included]
        statistic = _compute_quadratic_form(
            contrasts @ score, contrasts @ variance[np.ix_(included, included)] @ contrasts.T
        )
        if statistic is None:
            return _TOO_FEW_EVENTS_REASON
        name = "Score" if self.variance is None else "Robust score"
        return to_test(name, ChiSquareTest(statistic, len(contrasts)))
