"""The regression of the outcome with which imputed values must be compatible.

It is the default regression of that kind of outcome, with a Cox model for each cause.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.outcome import ClassOutcome, EventOutcome, Outcome
from prognoval.core.study_design import StudyDesign
from prognoval.stats.class_likelihoods import ClassLikelihood
from prognoval.stats.likelihoods import HazardLikelihood, Likelihood, RegressionFamily
from prognoval.stats.linear import LinearLikelihood
from prognoval.stats.outcome_families import ClassFamily, LinearFamily, build_family
from prognoval.stats.regression import Regression, RegressionFit
from prognoval.stats.training_design import TrainingDesign

type TermEvaluator = Callable[[Int64Array, Int64Array], FloatArray]
"""Maps some rows, and each column's donor for them, to a row of values for each extra term."""

_PRIOR_SD = 10.0
"""The prior SD of a standardized coefficient. It keeps duplicate and separating columns finite."""
_STEP_TOLERANCE = 0.3
_MAX_LINEAR_PREDICTOR = 500.0


@dataclass(frozen=True, eq=False)
class CauseFit:
    """One cause's coefficients, and each row's linear predictor and outcome."""

    coefficients: FloatArray
    linear_predictor: FloatArray
    is_case: BoolArray
    cumulative_hazard: FloatArray | None
    """The baseline over each row's time at risk. None for a binary outcome."""

    def compute_log_ratios(self, rows: Int64Array, shift: FloatArray) -> FloatArray:
        """Return the change in the log likelihood of `rows` from adding `shift` to them."""
        old = self.linear_predictor[rows]
        gain: FloatArray = self.is_case[rows] * shift
        if self.cumulative_hazard is None:
            return gain - np.logaddexp(0, old + shift) + np.logaddexp(0, old)
        new_hazard, old_hazard = np.exp(np.minimum([old + shift, old], _MAX_LINEAR_PREDICTOR))
        gain -= self.cumulative_hazard[rows] * (new_hazard - old_hazard)
        return gain


@dataclass(frozen=True, eq=False)
class OutcomeFit:
    """The same for a multinomial, ordinal or continuous outcome."""

    coefficients: FloatArray
    linear_predictor: FloatArray
    likelihood: ClassLikelihood | LinearLikelihood
    order: Int64Array
    """Each row's index in `likelihood`."""

    def compute_log_ratios(self, rows: Int64Array, shift: FloatArray) -> FloatArray:
        """Return the change in the log likelihood of `rows` from adding `shift` to them."""
        old, indices = self.linear_predictor[..., rows], self.order[rows]
        compute = self.likelihood.compute_row_log_likelihoods
        return compute(old + shift, indices) - compute(old, indices)


type ImputationFit = CauseFit | OutcomeFit


class OutcomeModel:
    """Fits the outcome of rows whose `counts` are all above 0, each time from the last fit."""

    def __init__(self, outcome: Outcome, counts: FloatArray) -> None:
        families = _list_families(outcome)
        self._likelihoods = [family.make_likelihood(counts) for family in families]
        self._solutions: list[RegressionFit | None] = [None] * len(families)

    def fit_causes(self, matrix: FloatArray, weights: FloatArray) -> list[ImputationFit]:
        """Return each cause's fit on the rows of `matrix`, under Bayesian bootstrap `weights`."""
        fits = []
        for cause, unweighted in enumerate(self._likelihoods):
            likelihood = unweighted.with_counts(weights[unweighted.rows])
            regression = Regression.from_matrix(likelihood, matrix, np.arange(len(matrix)))
            regression = replace(
                regression,
                precision=regression.variances / (_PRIOR_SD * likelihood.outcome_scale) ** 2,
            )
            columns, previous = regression.varying_columns, self._solutions[cause]
            start = regression.compute_warm_start(previous, columns) if previous else None
            solution = self._solutions[cause] = regression.solve(columns, start, _STEP_TOLERANCE)
            linear_predictor = regression.compute_linear_predictor(solution)
            fits.append(
                _build_cause_fit(likelihood, regression.expand_slopes(solution), linear_predictor)
            )
        return fits


def _list_families(outcome: Outcome) -> Sequence[RegressionFamily | ClassFamily | LinearFamily]:
    """Return a family for each cause, or none if every row has the same outcome."""
    if isinstance(outcome, EventOutcome) and outcome.is_time_to_event:
        training_design = TrainingDesign.from_design(StudyDesign(), outcome.row_count)
        causes = (cause for cause in (1, 2) if cause in outcome.status)
        return [RegressionFamily(outcome, "cox", cause, training_design) for cause in causes]
    if not np.ptp(outcome.arrays[0]):
        return []
    if isinstance(outcome, EventOutcome):
        return [RegressionFamily(outcome, "logistic")]
    if isinstance(outcome, ClassOutcome):
        present_codes, codes = np.unique(outcome.codes, return_inverse=True)
        return [ClassFamily(codes, present_codes.size, outcome.is_ordered)]
    return [build_family(outcome, None)]


def _build_cause_fit(
    likelihood: Likelihood, coefficients: FloatArray, linear_predictor: FloatArray
) -> ImputationFit:
    order, baseline = np.empty_like(likelihood.rows), None
    order[likelihood.rows] = np.arange(order.size)
    if isinstance(likelihood, LinearLikelihood):
        likelihood = likelihood.fix_variance(linear_predictor)
    if isinstance(likelihood, ClassLikelihood | LinearLikelihood):
        return OutcomeFit(coefficients, linear_predictor[..., order], likelihood, order)
    if isinstance(likelihood, HazardLikelihood):
        baseline = likelihood.compute_row_cumulative_hazard(linear_predictor)[order]
    return CauseFit(coefficients, linear_predictor[order], likelihood.is_case[order], baseline)
