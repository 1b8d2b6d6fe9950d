"""Records of a cohort's missing values, and of how its incomplete patients differ."""

from dataclasses import dataclass

MIN_CONTRAST_GROUP_SIZE = 5
"""The mean of a smaller group would come close to disclosing one patient's value."""
NOTABLE_STANDARDIZED_DIFFERENCE = 0.1


@dataclass(frozen=True)
class ColumnMissingCounts:
    """The missing values of one column, by what happened to their rows."""

    column: str
    dropped_count: int
    imputed_count: int

    @property
    def missing_count(self) -> int:
        return self.dropped_count + self.imputed_count


@dataclass(frozen=True)
class MissingContrast:
    """The mean of one variable, or the proportion at one level, by completeness."""

    label: str
    is_proportion: bool
    complete_mean: float
    incomplete_mean: float
    standardised_difference: float | None
    """None if the groups differ but neither varies."""
    z: float
    """The absolute difference in standard errors."""
    is_notable: bool = False
    """Whether the difference is both large and significant after a Bonferroni correction."""


@dataclass(frozen=True, kw_only=True)
class MissingSummary:
    """The missing values among `row_count` rows, before any row was dropped."""

    row_count: int
    dropped_count: int
    incomplete_count: int
    columns: tuple[ColumnMissingCounts, ...]
    contrasts: tuple[MissingContrast, ...]
    """The contrasts in variable order, which starts with the outcome."""

    @property
    def has_imputed_values(self) -> bool:
        return any(column.imputed_count for column in self.columns)
