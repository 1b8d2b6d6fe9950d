"""The regression families of multinomial, ordinal and continuous outcomes."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.outcome import ClassOutcome, ContinuousOutcome, Outcome
from prognoval.stats.class_likelihoods import (
    ClassLikelihood,
    MultinomialLikelihood,
    OrdinalLikelihood,
)
from prognoval.stats.linear import LinearLikelihood
from prognoval.stats.training_design import TrainingDesign
from prognoval.stats.training_rows import compute_row_counts


@dataclass(frozen=True, eq=False)
class ClassFamily:
    """Multinomial logistic or, if `is_ordered`, proportional-odds regression of `codes`."""

    codes: Int64Array
    class_count: int
    is_ordered: bool
    training_design: TrainingDesign | None = None
    cause: ClassVar[int] = 1

    @cached_property
    def _rows_sorted_by_class(self) -> Int64Array:
        return np.argsort(self.codes, kind="stable")

    def make_likelihood(self, counts: FloatArray) -> ClassLikelihood:
        """Return the likelihood of the rows whose count is above 0."""
        rows = self._rows_sorted_by_class.compress(counts.take(self._rows_sorted_by_class) > 0)
        counts, training_design = compute_row_counts(self.training_design, rows, counts)
        codes = self.codes.take(rows)
        is_case = codes != np.bincount(codes, counts).argmax()
        likelihood_class = OrdinalLikelihood if self.is_ordered else MultinomialLikelihood
        return likelihood_class(
            rows, counts, is_case, codes, self.class_count, training_design=training_design
        )


@dataclass(frozen=True, eq=False)
class LinearFamily:
    """Linear regression of `values`."""

    values: FloatArray
    training_design: TrainingDesign | None = None
    cause: ClassVar[int] = 1

    def make_likelihood(self, counts: FloatArray) -> LinearLikelihood:
        """Return the likelihood of the rows whose count is above 0."""
        rows = np.flatnonzero(counts > 0)
        counts, training_design = compute_row_counts(self.training_design, rows, counts)
        is_case, values = np.ones(rows.size, np.bool_), self.values.take(rows)
        return LinearLikelihood(rows, counts, is_case, values, training_design=training_design)


def build_family(
    outcome: Outcome, training_design: TrainingDesign | None
) -> ClassFamily | LinearFamily:
    """Return the family of a multinomial, ordinal or continuous `outcome`."""
    if isinstance(outcome, ClassOutcome):
        codes = outcome.codes.astype(np.int64)
        return ClassFamily(codes, outcome.class_count, outcome.is_ordered, training_design)
    assert isinstance(outcome, ContinuousOutcome)
    return LinearFamily(outcome.values, training_design)
