"""Bootstrap draws and folds, which depend only on the seed and their index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.outcome import Outcome
from prognoval.resampling.replicates import draw_bootstrap_counts

TRAINING_ONLY, EXCLUDED = -1, -2
"""The labels of rows that only train, and of those that neither train nor test."""


@dataclass(frozen=True, eq=False)
class SamplingUnits:
    """The units that are drawn or held out. Rows of one unit always stay together."""

    row_units: Int64Array
    strata: Int64Array
    """The stratum of each unit. Folds are balanced within every stratum."""
    row_ranks: Int64Array
    """Each row's rank in an order that is independent of the order of the input."""

    @classmethod
    def from_outcome(
        cls,
        outcome: Outcome,
        horizons: Sequence[float | None],
        sort_keys: Sequence[FloatArray] = (),
        cluster: Int32Array | None = None,
    ) -> SamplingUnits:
        """Return a unit for each row or cluster, ordered by outcome and then by `sort_keys`."""
        strata, times = outcome.compute_strata(horizons), outcome.arrays[1:]
        tie_breakers: list[np.ndarray] = [] if cluster is None else [cluster]
        tie_breakers += [*sort_keys, *times]
        order = np.lexsort([*tie_breakers, strata])
        row_ranks = np.argsort(order)
        if cluster is None:
            return cls(row_ranks, strata[order], row_ranks)
        # A cluster is represented by its first event, if it has any.
        rows = order[np.argsort(~outcome.is_case[order], kind="stable")]
        cluster_ranks = row_ranks[rows[np.unique(cluster[rows], return_index=True)[1]]]
        return cls(
            np.argsort(np.argsort(cluster_ranks))[cluster],
            strata[order[np.sort(cluster_ranks)]],
            row_ranks,
        )

    @property
    def is_clustered(self) -> bool:
        return len(self) < self.row_units.size

    def __len__(self) -> int:
        return self.strata.size

    def draw_counts(self, seed: int, draw_index: int) -> FloatArray:
        """Return how often each row occurs in one bootstrap sample."""
        return draw_bootstrap_counts(len(self), seed, draw_index).take(self.row_units)


class Folds(Protocol):
    """A sequence of fits, grouped in rounds. Within a round, no row is held out twice."""

    @property
    def fit_count(self) -> int: ...

    @property
    def fits_per_round(self) -> int: ...

    def assign_rows(self, round_index: int) -> Int64Array:
        """Return, for each row, the index of the fit of this round that holds it out."""


@dataclass(frozen=True, eq=False)
class RandomFolds:
    """Stratified folds, which are drawn again in each round."""

    units: SamplingUnits
    test_sizes: tuple[int, ...]
    """The number of units that each fit of a round holds out."""
    fit_count: int
    seed: int

    @classmethod
    def from_k_fold(
        cls, units: SamplingUnits, fold_count: int, repeat_count: int, seed: int
    ) -> RandomFolds:
        """Return `repeat_count` rounds of `fold_count`-fold cross-validation."""
        sizes = tuple((len(units) + fold) // fold_count for fold in range(fold_count))
        return cls(units, sizes, fold_count * repeat_count, seed)

    @classmethod
    def from_splits(
        cls, units: SamplingUnits, train_size: int, split_count: int, seed: int
    ) -> RandomFolds:
        """Return random splits. The test sets of one round are disjoint, so they can be pooled."""
        test_size = len(units) - train_size
        return cls(
            units, (test_size,) * min(len(units) // test_size, split_count), split_count, seed
        )

    @property
    def fits_per_round(self) -> int:
        return len(self.test_sizes)

    def assign_rows(self, round_index: int) -> Int64Array:
        rng, unit_count = np.random.default_rng([self.seed, round_index]), len(self.units)
        sizes = np.array([unit_count - sum(self.test_sizes), *self.test_sizes])
        slot_folds = np.repeat(np.arange(sizes.size), sizes)
        slot_indices = np.arange(unit_count) - (np.cumsum(sizes) - sizes)[slot_folds]
        # Each fold's slots are spaced evenly along the strata, whose units are shuffled.
        positions = (slot_indices + rng.random(sizes.size)[slot_folds]) / sizes[slot_folds]
        labels = np.empty(unit_count, np.int64)
        shuffled = np.lexsort((rng.random(unit_count), self.units.strata))
        labels[shuffled] = slot_folds[np.argsort(positions)] + TRAINING_ONLY
        return labels.take(self.units.row_units)


@dataclass(frozen=True, eq=False)
class FixedFolds:
    """One round of given folds, such as single patients, centres, or the latest patients."""

    row_folds: Int64Array

    @property
    def fit_count(self) -> int:
        return int(self.row_folds.max()) + 1

    @property
    def fits_per_round(self) -> int:
        return self.fit_count

    def assign_rows(self, round_index: int) -> Int64Array:
        return self.row_folds
