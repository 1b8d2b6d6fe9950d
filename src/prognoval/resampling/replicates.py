"""Runs indexed replicates on threads. The results do not depend on the number of threads."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.progress import ProgressCallback
from prognoval.kernels.sums import count_draws
from prognoval.resampling.parallel import ParallelConfig, map_replicates

type ReplicateValue = float | FloatArray | str
"""One replicate's value of one quantity, or the reason why it has none."""

# Enough rows for a batch to outweigh its overhead, and few enough for Ctrl-C to be prompt.
_ROWS_PER_BATCH = 2_000_000
_MAX_BATCH_SIZE = 25


@dataclass(frozen=True, eq=False)
class Replicates:
    """One quantity across replicates."""

    values: FloatArray
    """A row for each replicate, which is NaN where it failed."""
    failures: Counter[str]

    @property
    def successful_values(self) -> FloatArray:
        is_failed = np.isnan(self.values.reshape(len(self.values), -1)[:, 0])
        return self.values[~is_failed]


def draw_bootstrap_counts(row_count: int, seed: int, replicate_index: int) -> FloatArray:
    """Return how often each row is drawn in one bootstrap replicate."""
    indices = np.random.default_rng([seed, replicate_index]).integers(
        row_count, size=row_count, dtype=np.int32
    )
    counts = np.zeros(row_count)
    count_draws(counts, indices)
    return counts


def run_replicates(
    replicate: Callable[[int], Sequence[ReplicateValue]],
    shapes: Sequence[tuple[int, ...]],
    replicate_count: int,
    *,
    row_count: int,
    worker_count: int | None,
    progress: ProgressCallback,
) -> list[Replicates]:
    """Call `replicate` with each index. It returns one value for each of `shapes`."""
    quantities = [
        Replicates(np.full((replicate_count, *shape), np.nan), Counter()) for shape in shapes
    ]
    batch_size = min(max(_ROWS_PER_BATCH // row_count, 1), _MAX_BATCH_SIZE)
    results = map_replicates(
        replicate, replicate_count, ParallelConfig(worker_count, batch_size=batch_size), progress
    )
    for index, values in enumerate(results):
        for quantity, value in zip(quantities, values, strict=True):
            if isinstance(value, str):
                quantity.failures[value] += 1
            else:
                quantity.values[index] = value
    return quantities
