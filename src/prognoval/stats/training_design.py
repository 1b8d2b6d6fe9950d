"""The clusters, weights and imputed copies of training rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prognoval.core.arrays import FloatArray, Int32Array, Int64Array
from prognoval.core.study_design import StudyDesign, WeightedUnits

COMPLETE_ROW = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingDesign(WeightedUnits):
    """The units and weights of training rows, of which only the incomplete have imputed copies."""

    imputation: Int32Array
    """Each row's imputed data set, or `COMPLETE_ROW` for a row that is in all of them."""
    needs_sandwich: bool = True
    """Whether model-based standard errors would be invalid even with no missing values."""
    unweighted_counts: FloatArray | None = None
    """The number of times that each row was drawn. None means once."""

    @classmethod
    def from_design(cls, design: StudyDesign, row_count: int) -> TrainingDesign:
        """Return the design of `row_count` complete rows."""
        return cls(
            unit=design.assign_units(row_count),
            weights=design.weight,
            imputation=np.full(row_count, COMPLETE_ROW, np.int32),
            needs_sandwich=not design.is_iid,
        )

    def take(self, rows: Int64Array, unweighted_counts: FloatArray | None = None) -> Self:
        """Return the design of `rows`, which were drawn `unweighted_counts` times."""
        imputation = self.imputation.take(rows)
        return replace(
            super().take(rows), imputation=imputation, unweighted_counts=unweighted_counts
        )

    @property
    def _draw_counts(self) -> FloatArray:
        return np.ones(self.unit.size) if self.unweighted_counts is None else self.unweighted_counts

    @property
    def counts(self) -> FloatArray:
        """Each row's weighted count. The imputed copies of a patient share one count."""
        counts = self._draw_counts / np.where(
            self.imputation == COMPLETE_ROW, 1, self.imputation_count
        )
        if self.weights is None:
            return counts
        return counts * self.weights * (counts.sum() / (counts @ self.weights))

    @property
    def tie_counts(self) -> FloatArray:
        """Each row's count of whole patients, for Efron's correction."""
        return self._draw_counts * (self.imputation <= 0)

    def compute_covariance(
        self, influences: FloatArray, model_covariance: FloatArray | None
    ) -> FloatArray:
        """Return the covariance, from each row's `influences` per unit of count.

        `model_covariance` is the model-based one, or None if that is never valid. Imputed data sets
        are pooled by Rubin's rules, each one Newton step from the fit to all of them.
        """
        effects, is_complete = influences * self.counts, self.imputation == COMPLETE_ROW
        set_weights = [
            is_complete + self.imputation_count * (self.imputation == imputation)
            for imputation in range(self.imputation_count)
        ]
        if model_covariance is None or self.needs_sandwich:
            # A unit that was drawn twice is two units.
            draw_effects = effects / np.sqrt(np.maximum(self._draw_counts, 1))
            within = np.mean(
                [self._compute_sandwich(draw_effects * weights) for weights in set_weights], axis=0
            )
        else:
            within = model_covariance
        between = np.cov(effects @ np.transpose(set_weights)) if self.imputation_count > 1 else 0.0
        total: FloatArray = within + (1 + 1 / self.imputation_count) * between
        return total

    def _compute_sandwich(self, effects: FloatArray) -> FloatArray:
        totals: FloatArray = np.array(
            [np.bincount(self.unit, row_effects) for row_effects in effects]
        )
        return totals @ totals.T
