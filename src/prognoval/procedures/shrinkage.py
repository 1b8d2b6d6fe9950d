"""Uniform shrinkage. It is a step of the procedure, so the shrunk model is the one validated."""

from dataclasses import dataclass
from enum import Enum, auto

from prognoval.core.arrays import FloatArray
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.procedures.regression import RegressionProcedure


class FactorKind(Enum):
    """The source of a shrinkage factor."""

    HEURISTIC = auto()
    CALIBRATION_SLOPE = auto()
    COX_SLOPE = auto()
    """The corrected Cox slope at the last horizon."""
    INDEX_SLOPE = auto()
    """The corrected slope of the prognostic index over all follow-up."""
    COMPLETE_DATA_SLOPE = auto()
    """The corrected slope of the prognostic index in patients with no missing value."""
    RELATIVE_SLOPE = auto()
    """The corrected slope over the apparent slope."""
    MEAN_CLASS_SLOPE = auto()
    """The precision-weighted mean of that ratio over the classes or ordinal splits."""


@dataclass(frozen=True, eq=False)
class ShrinkageProcedure:
    """A regression whose coefficients are then multiplied by a factor."""

    base_procedure: RegressionProcedure
    slope: float | None
    """The shrinkage factor. If None, each model uses its own heuristic factor."""
    is_custom_learner = False

    @property
    def name(self) -> str:
        return self.base_procedure.name

    @property
    def factor_kind(self) -> FactorKind:
        context = self.base_procedure.context
        if self.slope is None:
            return FactorKind.HEURISTIC
        if context.imputation:
            return FactorKind.COMPLETE_DATA_SLOPE
        if context.classes:
            return FactorKind.MEAN_CLASS_SLOPE
        return FactorKind.INDEX_SLOPE if context.has_follow_up else FactorKind.CALIBRATION_SLOPE

    @property
    def is_risk_model(self) -> bool:
        return self.base_procedure.is_risk_model

    @property
    def candidate_terms(self) -> tuple[str, ...]:
        return self.base_procedure.candidate_terms

    @property
    def candidate_parameter_count(self) -> int:
        return self.base_procedure.candidate_parameter_count

    @property
    def unsavable_reason(self) -> str | None:
        return self.base_procedure.unsavable_reason

    def fit(self, counts: FloatArray, seed: int) -> FittedRegression:
        """Fit `base_procedure`, and shrink the coefficients of its model."""
        model = self.base_procedure.fit(counts, seed)
        return model.shrink_coefficients(self.compute_factor(model))

    def compute_factor(self, model: FittedRegression) -> float:
        """Return the factor for `model`, which is a fit of `base_procedure`."""
        return model.compute_heuristic_factor() if self.slope is None else self.slope
