"""Tests whether entry or censoring depends on the predictions, and defines strata for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array, Int64Array
from prognoval.kernels.follow_up import CENSORED
from prognoval.samples.censoring_dependence import (
    MIN_CLUSTER_COUNT,
    TREND_WEIGHT,
    assign_groups,
    combine_p_values,
    compute_normal_score_terms,
    compute_score_p_value,
)
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.cox import CoxModel
from prognoval.stats.newton import NewtonFit

_GROUP_COUNT = 32


@dataclass(frozen=True, eq=False)
class _ScoreTest:
    """Robust Cox scores at 0. Each model has two terms: its normal score, and the square of it."""

    score: FloatArray
    covariance: FloatArray

    def compute_p_value(self, model_index: int) -> float:
        trend, both = (slice(2 * model_index, 2 * model_index + size) for size in (1, 2))
        p_values = [
            compute_score_p_value(self.score[terms], self.covariance[terms, terms])
            for terms in (trend, both)
        ]
        return combine_p_values(p_values, [TREND_WEIGHT, 1 - TREND_WEIGHT])

    @property
    def p_value(self) -> float:
        return combine_p_values([*map(self.compute_p_value, range(self.score.size // 2))])


class EntryDependence:
    """The evidence that entry or censoring depends on some models' predictions.

    Entry is tested in reverse time: under independence, the patients who enter at a time are like
    those who are at risk then, since both are survivors to it.

    Parameters:
        samples: One for each model, on the same rows, with delayed entry.
    """

    def __init__(self, samples: Sequence[RankedSample]) -> None:
        sampling = samples[0].without_entry_weights.sampling
        assert sampling
        assert sampling.entry
        self._samples, self._sampling, self._rows = samples, sampling, sampling.entry.rows
        self._terms = np.vstack([compute_normal_score_terms(sample) for sample in samples])

    def _run_tests(self, indices: Int64Array) -> tuple[_ScoreTest, _ScoreTest]:
        """Return the tests of entry and of censoring, in the rows at `indices`."""
        indices = indices[(self._rows.entry_index <= self._rows.time_index).take(indices)]
        rows = self._rows.take(indices)
        exit_time = rows.time_grid.time.take(rows.time_index)
        return (
            self._run_test(indices, -exit_time, -rows.entry, rows.entry > 0),
            self._run_test(indices, rows.entry_index - 1, rows.time_index, rows.status == CENSORED),
        )

    def _run_test(
        self, indices: Int64Array, start: np.ndarray, stop: np.ndarray, is_event: BoolArray
    ) -> _ScoreTest:
        """Return the test of `is_event` in the rows at `indices`, at risk in (`start`, `stop`]."""
        sampling, term_count = self._sampling, len(self._terms)
        if not (event_times := np.unique(stop[is_event])).size:
            return _ScoreTest(np.zeros(term_count), np.zeros((term_count, term_count)))
        entry_slot, slot = (
            2 * event_times.searchsorted(times, side="right").astype(np.int32)
            for times in (start, stop)
        )
        model = CoxModel(
            self._terms.take(indices, axis=1),
            slot - is_event,
            event_times.size,
            np.ones(indices.size),
            entry_slot=entry_slot,
        )
        counts = sampling.cohort_weights[0].take(indices)
        null_fit = NewtonFit(np.zeros(term_count), np.eye(term_count), 0.0)
        residuals = model.compute_influences(null_fit, counts) * counts
        if sampling.cluster_count >= MIN_CLUSTER_COUNT:
            totals = np.array([np.bincount(sampling.unit.take(indices), row) for row in residuals])
        else:
            totals = residuals * sampling.imputation_count**0.5
        return _ScoreTest(residuals.sum(axis=1), totals @ totals.T)

    @cached_property
    def _tests(self) -> tuple[_ScoreTest, _ScoreTest]:
        return self._run_tests(np.arange(self._rows.entry.size))

    @property
    def p_value(self) -> float:
        """The P value for entry and censoring being independent of the predictions."""
        return combine_p_values([test.p_value for test in self._tests])

    def compute_subset_p_value(self, indices: Int64Array) -> float:
        """Return `p_value` within the rows at `indices`."""
        return combine_p_values([test.p_value for test in self._run_tests(indices)])

    def build_groups(self) -> Int32Array:
        """Return ordered groups of the prediction, or of the best combination of several."""
        ranking = self._samples[0].ranking
        order, index = ranking.order, ranking.values
        if len(self._samples) > 1:
            test = min(self._tests, key=lambda test: test.p_value)
            slopes = np.linalg.lstsq(test.covariance[::2, ::2], test.score[::2], rcond=1e-6)[0]
            # Rounding keeps the rows that have the same predictions tied.
            index = (slopes @ self._terms[::2]).round(9)
            order = np.argsort(index)
            index = index.take(order)
        group = np.empty(order.size, np.int32)
        group[order] = assign_groups(index, _GROUP_COUNT)
        return group
