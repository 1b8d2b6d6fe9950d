"""The rows and counts of a training set, with the behaviour that most likelihoods share."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.kernels.design_matrix import find_separating_columns
from prognoval.stats.newton import compute_linear_predictor
from prognoval.stats.training_design import TrainingDesign


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The base of every likelihood.

    Coefficients are `intercept_count` intercepts, and then `slope_count` slopes for each column.
    """

    rows: Int64Array
    """Indices into the cohort. Every other array, and every design matrix, is in their order."""
    counts: FloatArray
    is_case: BoolArray
    """Whether each row has an event, or a class other than the commonest, or any measurement."""
    training_design: TrainingDesign | None = field(default=None, kw_only=True)
    """None if the rows are independent, unweighted and complete."""
    offset: FloatArray = field(default_factory=lambda: np.empty(0), kw_only=True)
    """The model's offset for every row of the cohort, or empty. `Regression` adds it."""

    @property
    def intercept_count(self) -> int:
        return 1

    @property
    def slope_count(self) -> int:
        return 1

    @property
    def outcome_scale(self) -> float:
        """The unit of the linear predictor in which tolerances, priors and penalties are set."""
        return 1.0

    @cached_property
    def patient_count(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def event_count(self) -> float:
        return float(self.counts @ self.is_case)

    @property
    def empty_design(self) -> FloatArray:
        return np.empty((0, self.rows.size))

    def with_counts(self, counts: FloatArray) -> Self:
        """Return the same rows with other `counts`, as for an inner fold."""
        training_design = self.training_design
        if training_design and training_design.unweighted_counts is not None:
            training_design = replace(
                training_design, unweighted_counts=training_design.unweighted_counts * (counts > 0)
            )
        return replace(self, counts=counts, training_design=training_design)

    def remove_stratum_effects(self, design: FloatArray) -> FloatArray:
        """Return `design` less a constant in each stratum, or `design` itself without strata."""
        return design

    def prepare_for_penalty(self) -> Self:
        """Return the likelihood in the form that glmnet penalises."""
        return self

    def to_model_slopes(self, slopes: FloatArray) -> FloatArray:
        """Convert `slopes` from the form of `prepare_for_penalty` to that of the model."""
        return slopes

    def compute_predictor(
        self, design: FloatArray, slopes: FloatArray, intercepts: FloatArray
    ) -> FloatArray:
        """Return the linear predictor. A model of classes has a row for each intercept."""
        return compute_linear_predictor(design, slopes, intercepts[0] if intercepts.size else 0.0)

    def add_intercepts(self, term_sum: FloatArray, intercepts: FloatArray) -> FloatArray:
        """Return the linear predictor whose terms sum to `term_sum`."""
        predictor: FloatArray = term_sum + intercepts[0]
        return predictor

    def compute_residual_scale(self, log_likelihood: float) -> float:
        """Return the change in a linear predictor over which the curvature may change e-fold."""
        return 1.0

    def find_separating_ranges(self, design: FloatArray) -> FloatArray:
        """Return the range of each two-valued column whose coefficient is infinite, and else 0."""
        ranges = np.empty(len(design))
        find_separating_columns(design, self.is_case, bool(self.intercept_count), ranges)
        return ranges

    def stratify_units(self, unit: Int64Array) -> Int64Array | None:
        """Return each `unit`'s stratum, or None if an inner fold would lack an outcome."""
        has_case = np.bincount(unit, self.is_case) > 0
        unit_counts = [np.count_nonzero(has_case)]
        if self.intercept_count:
            unit_counts.append(np.count_nonzero(np.bincount(unit, ~self.is_case)))
        return has_case.astype(np.int64) if min(unit_counts) >= 2 else None


def compute_row_counts(
    training_design: TrainingDesign | None, rows: Int64Array, unweighted_counts: FloatArray
) -> tuple[FloatArray, TrainingDesign | None]:
    """Return the weighted counts of `rows`, and their design. `unweighted_counts` has every row."""
    if training_design is None:
        return unweighted_counts.take(rows), None
    training_design = training_design.take(rows, unweighted_counts.take(rows))
    return training_design.counts, training_design
