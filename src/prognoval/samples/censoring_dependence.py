"""Tests whether censoring depends on the predictions or the centre, and defines strata for it."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from prognoval.core.arrays import FloatArray, Int32Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.study_design import CensoringStrata
from prognoval.kernels.sums import add_by_cell, dot_product
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.stratified import assign_slots
from prognoval.stats.cox import CoxModel

_TEST_GROUP_COUNT = 20
TREND_WEIGHT = 0.8
"""The trend test's weight in the combined P value. A trend causes the most bias for a given P."""
_INCLUSION_LEVEL = 0.1
"""A further model or the centre enters the strata below this P value. Including one needlessly
costs a little precision, whereas omitting one causes bias."""
MIN_CLUSTER_COUNT = 30
_MIN_EXPECTED_COUNT = 2
_MIN_GROUP_COUNT, _MAX_GROUP_COUNT, _MAX_STRATUM_COUNT = 8, 128, 512


@cache
def _compute_group_bounds(group_count: int) -> FloatArray:
    """Return quantile levels that are closer in the tails, where a normal index is sparse."""
    bounds: FloatArray = ndtr(math.sqrt(2) * ndtri(np.arange(1, group_count) / group_count))
    return bounds


def assign_groups(sorted_values: FloatArray, group_count: int) -> Int32Array:
    """Return the group of each of `sorted_values`. A tie stays in one group."""
    bounds = _compute_group_bounds(group_count) * sorted_values.size
    cuts = sorted_values.take(bounds.astype(np.int64))
    before, after = (sorted_values.searchsorted(cuts, side) for side in ("left", "right"))
    edges = np.unique([0, *np.where(bounds - before <= after - bounds, before, after)])
    lengths = np.diff(edges, append=sorted_values.size)
    return np.repeat(np.arange(lengths.size, dtype=np.int32), lengths)


def combine_p_values(p_values: Sequence[float], weights: Sequence[float] | None = None) -> float:
    """Return the weighted harmonic mean, which is a P value where it is small (Wilson 2019)."""
    return float(1 / np.average(1 / np.maximum(p_values, 1e-300), weights=weights))


def compute_score_p_value(score: FloatArray, covariance: FloatArray) -> float:
    """Return the P value of a score test, over the directions in which `covariance` is not 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_informative = eigenvalues > 1e-9 * max(eigenvalues[-1], 1)
    if not is_informative.any():
        return 1.0
    statistic = ((score @ eigenvectors[:, is_informative]) ** 2 / eigenvalues[is_informative]).sum()
    return float(chdtrc(np.count_nonzero(is_informative), statistic))


@dataclass(frozen=True, eq=False)
class _CensoringTable:
    """One model's exits by slot and by group of the prediction. Row arrays are in ranked order."""

    sample: RankedSample
    slots: Int32Array
    """The slot of each cell of the time grid."""

    @cached_property
    def group(self) -> Int32Array:
        return assign_groups(self.sample.ranking.values, _TEST_GROUP_COUNT)

    @cached_property
    def _table_index(self) -> Int32Array:
        return self.slots.take(self.sample.time_index) * np.int32(self.group[-1] + 1) + self.group

    @cached_property
    def exits(self) -> FloatArray:
        table = np.zeros((self.slots[-1] + 1, self.group[-1] + 1))
        add_by_cell(table.ravel(), self._table_index, self.sample.counts)
        return table

    @cached_property
    def _risk_sets(self) -> tuple[FloatArray, FloatArray]:
        """The numbers censored and at risk, by censoring time and group."""
        return self.exits[1::2], np.cumsum(self.exits[::-1], axis=0)[::-1][1::2]

    @cached_property
    def normal_scores(self) -> FloatArray:
        """The normal score of each group's middle rank."""
        sizes = self.exits.sum(axis=0)
        scores: FloatArray = ndtri(
            np.clip((sizes.cumsum() - sizes / 2) / sizes.sum(), 1e-9, 1 - 1e-9)
        )
        return scores

    def _compute_log_rank(
        self, time_weights: FloatArray, terms: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the score and covariance of contrasts, each a function of time times a term."""
        censored, at_risk = self._risk_sets
        total_censored, total_at_risk = censored.sum(axis=1), at_risk.sum(axis=1)
        proportions = at_risk / total_at_risk[:, None]
        centred = time_weights[:, :, None] * (terms[:, None] - (terms @ proportions.T)[:, :, None])
        variance = (
            total_censored * (total_at_risk - total_censored) / np.maximum(total_at_risk - 1, 1)
        )
        flat = centred.reshape(len(terms), -1)
        return flat @ censored.ravel(), (flat * (proportions * variance[:, None]).ravel()) @ flat.T

    def _compute_row_residuals(self, at_censoring: FloatArray, hazard: FloatArray) -> FloatArray:
        """Return each row's `at_censoring`, less its sum over the `hazard` while at risk."""
        residuals = np.zeros(self.exits.shape)
        residuals[2::2] = -np.cumsum(at_censoring * hazard, axis=0)
        residuals[1::2] = residuals[2::2] + at_censoring
        return residuals.ravel().take(self._table_index)

    @cached_property
    def design_effect(self) -> float:
        """The sandwich variance of the trend's score over its model-based variance."""
        if (sampling := self.sample.sampling) is None:
            return 1.0
        censored, at_risk = self._risk_sets
        total_at_risk = at_risk.sum(axis=1, keepdims=True)
        centred = self.normal_scores - at_risk @ self.normal_scores[:, None] / total_at_risk
        hazard = censored.sum(axis=1, keepdims=True) / total_at_risk
        residuals = self._compute_row_residuals(centred, hazard)
        residuals -= self.sample.estimate_mean(residuals).value
        model_based = float((at_risk * hazard * (1 - hazard) * centred**2).sum())
        if sampling.cluster_count >= MIN_CLUSTER_COUNT:
            totals = self.sample.sum_runs_by_unit([(0, residuals)], is_influence=False)
        else:  # A sandwich over few clusters cannot reach a small P, however strong the trend.
            totals = self.sample.counts * residuals * math.sqrt(sampling.imputation_count)
        return max(dot_product(totals, totals) / model_based, 1.0) if model_based > 1e-9 else 1.0

    @cached_property
    def p_value(self) -> float:
        """The combined P value of log-rank tests of trend, curvature and change over time."""
        censored = self._risk_sets[0].sum(axis=1)
        time = (censored.cumsum() - censored / 2) / censored.sum() - 0.5
        time_powers, score_powers = np.array(
            [(0, 1), (0, 2), (0, 3), (0, 4), (1, 1), (1, 2), (2, 1)]
        ).T[:, :, None]
        score, covariance = self._compute_log_rank(
            time**time_powers, self.normal_scores**score_powers
        )
        covariance *= self.design_effect
        p_values = [
            compute_score_p_value(score[:size], covariance[:size, :size]) for size in (1, None)
        ]
        return combine_p_values(p_values, [TREND_WEIGHT, 1 - TREND_WEIGHT])

    @cached_property
    def residuals(self) -> tuple[FloatArray, FloatArray]:
        """Each row's censorings less those expected in its group, and the variance of that."""
        censored, at_risk = self._risk_sets
        hazard = np.divide(censored, at_risk, out=np.zeros(at_risk.shape), where=at_risk > 0)
        variances = np.zeros(self.exits.shape)
        steps = hazard * (1 - hazard) * at_risk / np.maximum(at_risk - 1, 1)
        variances[1:] = np.cumsum(steps, axis=0).repeat(2, axis=0)
        counts = self.sample.counts
        return (
            counts * self._compute_row_residuals(np.ones(hazard.shape), hazard),
            counts * self.design_effect * variances.ravel().take(self._table_index),
        )

    def compute_added_p_value(self, terms: FloatArray) -> float:
        """Return the P value of `terms`, in the cohort's order, given this model's groups."""
        residuals, variances = self.residuals
        terms = terms.take(self.sample.ranking.order, axis=1)
        totals = np.maximum(np.bincount(self.group, variances), 1e-300)
        for term in terms:
            term -= (np.bincount(self.group, variances * term) / totals).take(self.group)
        return compute_score_p_value(terms @ residuals, (terms * variances) @ terms.T)

    def compute_centre_p_value(self, centre: Int32Array) -> float:
        """Return the P value of any difference between centres, given this model's groups.

        It is combined with that of a trend in the centres' event rates, which causes the bias.
        """
        sample = self.sample
        centre = centre.take(sample.ranking.order)
        residuals, variances = (np.bincount(centre, values) for values in self.residuals)
        is_small = variances < _MIN_EXPECTED_COUNT * self.design_effect
        excess, pooled_variances = (
            np.append(values[~is_small], values[is_small].sum())
            for values in (residuals, variances)
        )
        is_used = pooled_variances > 1e-9
        if np.count_nonzero(is_used) < 2:
            return 1.0
        statistic = (excess[is_used] ** 2 / pooled_variances[is_used]).sum()
        any_difference = float(chdtrc(np.count_nonzero(is_used) - 1, statistic))

        cell_counts = sample.event_table.counts
        at_risk = np.maximum(np.cumsum(cell_counts[::-1])[::-1], 1e-300)
        cumulative_hazard = np.cumsum(cell_counts * sample.time_grid.case_indicator / at_risk)
        expected = np.bincount(centre, sample.counts * cumulative_hazard.take(sample.time_index))
        rate = (np.bincount(centre, sample.counts * sample.is_case) + 1) / (expected + 1)
        rate -= rate @ variances / variances.sum()
        trend = compute_score_p_value(
            np.array([rate @ residuals]), np.array([[rate**2 @ variances]])
        )
        return combine_p_values([any_difference, trend])

    @cached_property
    def terms(self) -> FloatArray:
        return compute_normal_score_terms(self.sample)


def compute_normal_score_terms(sample: RankedSample) -> FloatArray:
    """Return the normal score of each row's prediction and its square, in the cohort's order."""
    group = assign_groups(sample.ranking.values, _MAX_STRATUM_COUNT)
    sizes = np.bincount(group)
    scores = sample.to_cohort_order(ndtri((sizes.cumsum() - sizes / 2) / group.size).take(group))
    return np.array([scores, scores**2 - 1])


class CensoringDependence:
    """The evidence that censoring depends on some models' predictions, or on the centre.

    Parameters:
        samples: One for each model, on the same rows, of which some are censored.
        centre: Each row's centre in the cohort's order, numbered from 0, or None.
    """

    def __init__(self, samples: Sequence[RankedSample], centre: Int32Array | None = None) -> None:
        slots = assign_slots(samples[0].time_grid, samples[0].event_table.counts)
        self._tables = [_CensoringTable(sample, slots) for sample in samples]
        self._centre = centre

    @cached_property
    def _strongest(self) -> _CensoringTable:
        return min(self._tables, key=lambda table: table.p_value)

    @cached_property
    def _centre_p_value(self) -> float:
        return 1.0 if self._centre is None else self._strongest.compute_centre_p_value(self._centre)

    @property
    def p_value(self) -> float:
        """The P value for censoring being independent of the predictions and the centre."""
        p_value = combine_p_values([table.p_value for table in self._tables])
        if self._centre is None:
            return p_value
        return combine_p_values([p_value, self._centre_p_value], [2, 1])

    def build_strata(self) -> CensoringStrata:
        """Return groups of the censoring index, within each centre if censoring depends on it."""
        ranking = self._rank_by_censoring_index()
        row_count = ranking.order.size
        centre = np.zeros(row_count, np.int32)
        if self._centre is not None and self._centre_p_value < _INCLUSION_LEVEL:
            centre = self._centre.astype(np.int32)
        sampling = self._strongest.sample.sampling
        patient_count = row_count / (sampling.imputation_count if sampling else 1)
        # The bias within groups falls as 1 / group_count**2, faster than the standard error.
        group_count = min(
            round(math.sqrt(patient_count)),
            _MAX_GROUP_COUNT,
            _MAX_STRATUM_COUNT // (int(centre.max()) + 1),
        )
        group = np.empty(row_count, np.int32)
        group[ranking.order] = assign_groups(ranking.values, max(group_count, _MIN_GROUP_COUNT))
        return CensoringStrata(group, centre)

    def _rank_by_censoring_index(self) -> Ranking:
        """Rank by the strongest model, or by a Cox model of censoring if others add to it."""
        strongest = self._strongest
        sample = strongest.sample
        added = [
            table.terms
            for table in self._tables
            if table is not strongest
            and strongest.compute_added_p_value(table.terms) < _INCLUSION_LEVEL
        ]
        if added:
            design = _orthonormalize(np.vstack([strongest.terms, *added]))
            slots = np.empty_like(sample.time_index)
            slots[sample.ranking.order] = strongest.slots.take(sample.time_index)
            model = CoxModel(design, slots, int(strongest.slots[-1]) // 2)
            with suppress(NotEstimableError):
                index = model.fit(sample.to_cohort_order(sample.counts)).coefficients @ design
                # Rounding keeps the rows that have the same predictions tied.
                prediction = replace(sample.ranking.prediction, values=index.round(9), groups=None)
                return Ranking.from_prediction(prediction)
        return sample.ranking


def _orthonormalize(terms: FloatArray) -> FloatArray:
    """Return uncorrelated terms of unit variance that span `terms`, which may be collinear."""
    centred = terms - terms.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    is_kept = eigenvalues > 1e-8 * eigenvalues[-1]
    basis: FloatArray = (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).T @ centred
    return basis
