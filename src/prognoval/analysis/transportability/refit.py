"""Regressions of a sample's outcomes on a model's terms, allowing for its weights and clusters."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from prognoval.analysis.transportability.score_tests import ScoreStatistics
from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.study_design import CensoringStrata
from prognoval.kernels.follow_up import CASE, COMPETING
from prognoval.metrics.recalibration import RecalibrationFit
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.cox import CoxModel, RiskSets
from prognoval.stats.fine_gray import FineGrayModel
from prognoval.stats.likelihoods import BinaryLikelihood, HazardLikelihood, Likelihood
from prognoval.stats.logistic import LogisticModel
from prognoval.stats.newton import NewtonFit, symmetrize
from prognoval.stats.regression import Regression, RegressionFit

type RegressionKind = Literal["logistic", "cox", "fine_gray"]


@dataclass(frozen=True, eq=False)
class _WeightedHazardLikelihood(HazardLikelihood):
    """A hazard likelihood that supports sampling weights."""

    repeats: FloatArray | None = None
    """The unweighted count of each row, which Efron's method needs under sampling weights."""

    def _make_model(self, design: FloatArray, offset: FloatArray) -> CoxModel:
        return replace(super()._make_model(design, offset), unweighted_counts=self.repeats)

    def model(self, design: FloatArray, offset: FloatArray) -> CoxModel:
        return self._make_model(design, offset)


@dataclass(frozen=True, eq=False, kw_only=True)
class _TimeWeightedCox(CoxModel):
    """A Cox model that weights each event time's score, information and residuals."""

    weights: FloatArray
    """The positive weight of each event time."""

    @cached_property
    def _is_event(self) -> FloatArray:  # type: ignore[override]
        by_slot = np.zeros(2 * self.event_time_count + 1)
        by_slot[1::2] = self.weights
        return by_slot.take(self.slot)

    def _compute_risk_sets(
        self,
        coefficients: FloatArray,
        counts: FloatArray,
        events: FloatArray,
        event_terms: FloatArray,
    ) -> RiskSets:
        sets = super()._compute_risk_sets(coefficients, counts, events, event_terms)
        return replace(sets, efron=sets.efron * self.weights)


@dataclass(frozen=True, eq=False)
class SampleLikelihood:
    """The likelihood of a sample's outcomes, whose row indices refer to the cohort."""

    sample: RankedSample
    kind: RegressionKind
    likelihood: Likelihood
    degrees_of_freedom: float

    @classmethod
    def from_sample(
        cls, sample: RankedSample, kind: RegressionKind, degrees_of_freedom: float
    ) -> SampleLikelihood:
        """Return the likelihood of `kind`, truncated at the horizon. A logistic one has censoring
        weights.
        """
        if kind == "logistic":
            sample.check_both_outcomes()
            is_case = sample.to_cohort_order(sample.is_case.astype(np.float64)) > 0
            rows, weights = np.arange(is_case.size), sample.to_cohort_order(sample.weights)
            return cls(sample, kind, BinaryLikelihood(rows, weights, is_case), degrees_of_freedom)
        time_grid = sample.time_grid
        sample = sample if sample.needs_weighted_hazards else sample.without_entry_weights
        if kind == "fine_gray" and not time_grid.has_competing_events:
            kind = "cox"
        if kind == "fine_gray" and time_grid.has_delayed_entry:
            raise NotEstimableError("Fine and Gray's regression is not refitted with delayed entry")
        if kind == "fine_gray" and not sample.is_iid:
            raise NotEstimableError(
                "Fine and Gray's regression is fitted only to independent, unweighted patients"
            )
        order = np.argsort(sample.time_index)
        time_index = sample.time_index.take(order)
        slot = CoxModel.from_time_index(np.empty((0, 0)), time_index, time_grid.is_case).slot
        status = np.select([time_grid.is_case, time_grid.status == COMPETING], [CASE, COMPETING], 0)
        likelihood = _WeightedHazardLikelihood(
            sample.ranking.order.take(order),
            sample.counts.take(order),
            time_grid.is_case.take(time_index),
            time_grid.time.take(time_index),
            status.astype(np.int8).take(time_index),
            slot,
            time_grid.time[time_grid.is_case],
            kind == "fine_gray",
            None if sample.unweighted_counts is None else sample.unweighted_counts.take(order),
            censoring_group=_get_censoring_groups(sample, order),
            entry=sample.entries.entry.take(order) if sample.entries else None,
        )
        return cls(sample, kind, likelihood, degrees_of_freedom)

    @property
    def is_robust(self) -> bool:
        """Whether this is a pseudo-likelihood, which needs a sandwich covariance."""
        has_censoring_weights = self.kind == "logistic" and self.sample.time_grid.has_censoring
        return has_censoring_weights or self.kind == "fine_gray" or not self.sample.is_iid

    @cached_property
    def _row_indices(self) -> Int64Array:
        """The index of each row of the sample among the rows of the likelihood."""
        indices = np.empty(self.likelihood.rows.size, np.int64)
        indices[self.likelihood.rows] = np.arange(indices.size)
        return indices.take(self.sample.ranking.order)

    def compute_sandwich(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        """Return the sandwich covariance of `fit`."""
        sample, likelihood = self.sample, self.likelihood
        if not isinstance(likelihood, _WeightedHazardLikelihood):
            arguments = (
                design.take(self._row_indices, axis=1),
                sample.is_case,
                offset.take(self._row_indices),
            )
            return RecalibrationFit(LogisticModel(*arguments), fit).compute_covariance(sample)
        model = likelihood.model(design, offset)
        if isinstance(model, FineGrayModel):
            return model.compute_robust_covariance(fit, likelihood.counts)
        return self.compute_covariance(self.compute_influences(model, fit))

    def compute_influences(self, model: CoxModel, fit: NewtonFit) -> Iterator[FloatArray]:
        """Yield the influence function of each coefficient of `fit`."""
        for unit_vector in np.eye(len(model.design)):
            yield model.compute_dfbeta(fit, self.likelihood.counts, unit_vector)

    def compute_covariance(self, influences: Iterable[FloatArray]) -> FloatArray:
        """Return the covariance of `influences` under the sample's design."""
        return self.sample.compute_covariance(
            influence.take(self._row_indices) for influence in influences
        )

    def build_regression(self, matrix: FloatArray, offset: FloatArray | None = None) -> Regression:
        """Return the centred regression on `matrix` and `offset`, which are in the cohort's row
        order.
        """
        offset = np.empty(0) if offset is None else offset - offset.mean()
        return Regression.from_matrix(self.likelihood, matrix, np.arange(len(matrix)), offset)


def _get_censoring_groups(sample: RankedSample, order: Int64Array) -> Int32Array | None:
    """Return the censoring group of each of the sample's rows in `order`, if it has strata."""
    if (censoring := sample.censoring) is None:
        return None
    centre, group = np.divmod(censoring.stratum.take(sample.bins >> 1), censoring.group_count)
    return CensoringStrata(group, centre).merge_groups().take(order)


def _make_score_fit(coefficients: FloatArray) -> NewtonFit:
    """Return a fit with an identity covariance, whose influences are those of the score."""
    return NewtonFit(coefficients, np.eye(coefficients.size), 0.0)


@dataclass(frozen=True, eq=False)
class OffsetFit:
    """A regression whose slopes are the changes from the coefficients that its offset contains."""

    sample_likelihood: SampleLikelihood
    regression: Regression
    solution: RegressionFit
    design: FloatArray = field(repr=False)
    """The design matrix of the fitted columns."""

    @classmethod
    def from_design(
        cls,
        sample_likelihood: SampleLikelihood,
        matrix: FloatArray,
        offset: FloatArray,
        published: FloatArray,
    ) -> OffsetFit:
        """Fit `matrix` with `offset`, which contains the `published` coefficients."""
        unpenalized = sample_likelihood.build_regression(matrix, offset)
        # A prior would let redundant columns through, and they would count as degrees of freedom.
        regression, columns = (
            unpenalized.add_separation_prior(),
            unpenalized.find_independent_columns(unpenalized.varying_columns),
        )
        try:
            solution = regression.solve(columns)
        except NotEstimableError:
            # A published model may be too far out to start from, as after an error in a unit.
            start = np.append(
                sample_likelihood.likelihood.compute_start(np.empty(0)), -published[columns]
            )
            regression, solution = regression.solve_with_prior(columns, start)
        return cls(
            sample_likelihood, regression, solution, regression.select_design(solution.columns)
        )

    @property
    def penalized_columns(self) -> Int64Array:
        """The indices of the fitted columns whose coefficients only a prior keeps finite."""
        precision = self.regression.precision
        return np.flatnonzero([] if precision is None else precision[self.solution.columns])

    @cached_property
    def covariance(self) -> FloatArray:
        """The covariance of the slopes."""
        fit, slopes = (
            self.solution.fit,
            slice(self.sample_likelihood.likelihood.intercept_count, None),
        )
        model_based = fit.covariance[slopes, slopes]
        if not (self.sample_likelihood.is_robust and self.design.size):
            return model_based
        robust = self.sample_likelihood.compute_sandwich(self.design, self.regression.offset, fit)[
            slopes, slopes
        ]
        # Where all outcomes are alike, residuals vanish, and a sandwich would claim certainty.
        diagonal = self.penalized_columns, self.penalized_columns
        robust[diagonal] = np.maximum(robust[diagonal], model_based[diagonal])
        return robust

    def compute_added_scores(self, matrix: FloatArray) -> ScoreStatistics:
        """Return the scores for adding the columns of `matrix`, in the cohort's row order."""
        sample_likelihood, offset, fitted = (
            self.sample_likelihood,
            self.regression.offset,
            self.solution.fit,
        )
        design = np.vstack([self.design, sample_likelihood.build_regression(matrix).design])
        coefficients = np.append(fitted.coefficients, np.zeros(len(matrix)))
        _, score, information = sample_likelihood.likelihood.make_objective(design, offset)(
            coefficients
        )
        variance = (
            sample_likelihood.compute_sandwich(design, offset, _make_score_fit(coefficients))
            if sample_likelihood.is_robust
            else None
        )
        fitted_count = fitted.coefficients.size
        return ScoreStatistics(
            fitted_count,
            score,
            symmetrize(information),
            variance,
            sample_likelihood.degrees_of_freedom,
        )

    def compute_time_scores(self) -> ScoreStatistics:
        """Return the scores of each column times the cumulative incidence (Grambsch and Therneau's
        test).
        """
        sample_likelihood, likelihood = self.sample_likelihood, self.sample_likelihood.likelihood
        assert isinstance(likelihood, _WeightedHazardLikelihood)
        event_table, fit = sample_likelihood.sample.event_table, self.solution.fit
        at_risk = event_table.at_risk[event_table.time_grid.is_case]
        survival = np.cumprod(1 - event_table.counts[event_table.time_grid.is_case] / at_risk)
        # The test ignores a constant added to these, which keeps them above 0.
        trend = 2 - np.append(1.0, survival[:-1])
        unweighted = likelihood.model(self.design, self.regression.offset)
        arguments = (
            unweighted.design,
            unweighted.slot,
            unweighted.event_time_count,
            unweighted.unweighted_counts,
            unweighted.offset,
        )
        models = [
            unweighted,
            *(
                _TimeWeightedCox(*arguments, entry_slot=unweighted.entry_slot, weights=trend**power)
                for power in (1, 2)
            ),
        ]
        derivatives = [
            model.make_objective(likelihood.counts)(fit.coefficients) for model in models
        ]
        blocks = [symmetrize(information) for _, _, information in derivatives]
        variance = None
        if sample_likelihood.is_robust:
            score_fit = _make_score_fit(fit.coefficients)
            variance = sample_likelihood.compute_covariance(
                influence
                for model in models[:2]
                for influence in sample_likelihood.compute_influences(model, score_fit)
            )
        information = np.block([blocks[:2], blocks[1:]])
        score = np.append(derivatives[0][1], derivatives[1][1])
        return ScoreStatistics(
            len(self.design), score, information, variance, sample_likelihood.degrees_of_freedom
        )
