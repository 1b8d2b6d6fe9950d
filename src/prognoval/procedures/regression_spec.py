"""The screening, selection and penalty settings of a regression."""

from dataclasses import dataclass, field

from prognoval.core.option_types import SelectionMethod
from prognoval.stats.selection import SelectionCriterion


@dataclass(frozen=True)
class Penalty:
    """An elastic net penalty."""

    l1_ratio: float
    """0 for ridge and 1 for the lasso."""
    strength: float | None
    """If None, the strength is tuned by inner cross-validation."""
    fold_count: int

    @property
    def name(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio, "elastic net")


@dataclass(frozen=True)
class RegressionSpec:
    """The steps that build a regression. Each term is an index among the candidates."""

    forced_terms: frozenset[int] = frozenset()
    """The terms that are never screened out, dropped or penalised."""
    cut_terms: frozenset[int] = frozenset()
    is_cut_last: bool = False
    """Whether cutpoints are estimated after selection, and not before it."""
    screening_limit: float | None = None
    """The number of terms that screening keeps or, if below 1, their maximum P value."""
    selection_method: SelectionMethod | None = None
    criterion: SelectionCriterion = field(default_factory=SelectionCriterion)
    penalty: Penalty | None = None
    is_firth: bool = False
    """Whether the selected model is fitted with Firth's correction."""

    @property
    def has_selection(self) -> bool:
        return bool(
            self.screening_limit
            or self.selection_method
            or (self.penalty and self.penalty.l1_ratio)
        )
