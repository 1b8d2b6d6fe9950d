"""What loading a cohort detected, as typed records. `reporting.sections` words them as findings."""

from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.core.missing_summary import MissingSummary


@dataclass(frozen=True)
class HiddenRowsDropped:
    """Hidden rows of a spreadsheet were excluded."""

    row_count: int


@dataclass(frozen=True)
class FootnoteSkipped:
    """Text below the table was not read as data."""

    row_numbers: tuple[int, ...]


@dataclass(frozen=True)
class RowsDropped:
    """Incomplete rows were excluded."""

    dropped_count: int
    row_count: int
    missing_counts: Mapping[str, int]
    """The number of missing values, by column name."""


@dataclass(frozen=True)
class IncompletePatientsDiffer:
    """Some contrast between the incomplete and the complete patients is notable."""

    summary: MissingSummary


@dataclass(frozen=True)
class MissingValuesPassed:
    """A model that accepts missing values was given some."""

    columns: tuple[str, ...]
    incomplete_count: int
    row_count: int


@dataclass(frozen=True)
class NothingToImpute:
    """Imputation was requested, but no imputable value is missing."""


@dataclass(frozen=True)
class ValuesImputed:
    """Missing values were multiply imputed."""

    missing_counts: tuple[tuple[str, int], ...]
    """The name and the number of missing values of each imputable column."""
    imputation_count: int
    is_per_training_set: bool
    is_model_compatible: bool
    """Whether the imputation model included the prediction model's nonlinear terms."""


@dataclass(frozen=True)
class FewImputations:
    """The number of imputations is below the percentage of incomplete rows."""

    imputation_count: int
    incomplete_proportion: float


@dataclass(frozen=True)
class ImputedAcrossClusters:
    """The imputation model ignored the clustering of rows."""

    can_pool_imputations: bool
    """Whether the command accepts data sets that were imputed elsewhere."""


@dataclass(frozen=True)
class SingleMeasurements:
    """Some patients had one measurement by the landmark, so their trend was set to 0."""

    landmark: float
    patient_counts: Mapping[str, int]
    """The number of such patients, by the name of the trend."""


@dataclass(frozen=True)
class RepeatedScores:
    """The rows are scores that are repeated within hours, at the times in `time_column`."""

    time_column: str


@dataclass(frozen=True)
class RepeatedIdsDetected:
    """A column that no option named was used as the patient id."""

    column: str


@dataclass(frozen=True)
class SimilarLabels:
    """Some labels of a column differ only in punctuation."""

    column: str | None
    """None for the column of centres."""
    groups: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class NobodyCensored:
    """No level of the status column means censoring. Levels are quoted for a message."""

    column: str
    levels: tuple[str, ...]
    event_level: str
    competing_levels: tuple[str, ...]
    suggested_censored_value: str


@dataclass(frozen=True)
class SmallPercentages:
    """A risk column was read as percentages, and none exceeds 1%."""

    model: str
    column: str


@dataclass(frozen=True)
class EmptyClasses:
    """Some of the declared risk classes have no patients."""

    model: str
    column: str
    classes: tuple[str, ...]


@dataclass(frozen=True)
class UnknownLevels:
    """An input has levels that another library's model was not fitted on."""

    model: str
    column: str


@dataclass(frozen=True, kw_only=True)
class OutsideRange:
    """Some values of an input are outside the range that the model declares."""

    model: str
    column: str
    bounds: tuple[float, float]
    unit: str | None
    below_count: int
    above_count: int
    row_count: int
    rounded_median: float | None
    """Set only if most values are outside, which suggests another unit. It has two significant
    digits, because the exact median is one patient's value.
    """


@dataclass(frozen=True)
class LearnerUsesAllColumns:
    """No predictors were named, so a learner was given all of `columns`."""

    columns: tuple[str, ...]


@dataclass(frozen=True)
class LearnerRanksOnly:
    """A learner cannot predict risks for this outcome."""

    reason: str


type CohortNotice = (
    HiddenRowsDropped
    | FootnoteSkipped
    | RowsDropped
    | IncompletePatientsDiffer
    | MissingValuesPassed
    | NothingToImpute
    | ValuesImputed
    | FewImputations
    | ImputedAcrossClusters
    | SingleMeasurements
    | RepeatedIdsDetected
    | RepeatedScores
    | SimilarLabels
    | NobodyCensored
    | SmallPercentages
    | EmptyClasses
    | UnknownLevels
    | OutsideRange
    | LearnerUsesAllColumns
    | LearnerRanksOnly
)
