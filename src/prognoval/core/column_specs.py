"""Specifications of the columns to read, and of how to interpret them."""

from dataclasses import dataclass, field
from typing import Literal

from prognoval.core.cohort import PredictionKind
from prognoval.core.option_types import ClassLabel
from prognoval.core.outcome import OutcomeKind
from prognoval.core.schema import DateOrder


@dataclass(frozen=True)
class ReadOptions:
    """The options that control how a source is opened and its cells are parsed."""

    sheet: str | None = None
    encoding: str | None = None
    missing: Literal["refuse", "drop"] = "refuse"
    hidden_rows: Literal["keep", "drop"] | None = None
    """None refuses a workbook whose table has hidden or filtered rows."""
    date_order: DateOrder | None = None
    na: tuple[str, ...] = ()
    """Codes that mean missing, each as VALUE or COL=VALUE."""
    not_na: tuple[str, ...] = ()
    """Suspected codes that are real values, in the same form."""
    is_shared: bool = False
    """`hidden_rows` and `date_order` also serve a second source, so may not apply to this one."""


@dataclass(frozen=True)
class BinaryColumns:
    """The column of a binary outcome, and the label of its event."""

    outcome: str
    positive: ClassLabel | None = None
    has_type_option: bool = field(default=False, compare=False)
    """Whether the command takes --outcome-type, which a message about more values then offers."""


@dataclass(frozen=True)
class ClassColumns:
    """The column of a multinomial or ordinal outcome."""

    outcome: str
    is_ordered: bool
    order: tuple[str, ...] = ()
    """The labels from the lowest class, or from the reference class of a multinomial outcome."""
    predicted_classes: tuple[str, ...] = ()
    """The names by which models call the classes. These are classes even if no patient has them."""
    model_order: tuple[str, ...] = ()
    """The order of an ordinal model's classes, used if neither `order` nor the data give one."""

    @property
    def kind(self) -> OutcomeKind:
        return OutcomeKind.ORDINAL if self.is_ordered else OutcomeKind.MULTINOMIAL


@dataclass(frozen=True)
class ContinuousColumns:
    """The column of a continuous outcome."""

    outcome: str

    @property
    def kind(self) -> OutcomeKind:
        return OutcomeKind.CONTINUOUS


@dataclass(frozen=True)
class DateColumns:
    """The columns of entry and exit dates, and the unit of the time between them."""

    entry: str
    exit: str
    unit: str


@dataclass(frozen=True)
class FollowUpColumns:
    """The columns of a time-to-event outcome, and the labels of the event and of censoring."""

    time: str
    """With `dates`, the name to give the time between them."""
    event: str
    cause: ClassLabel | None = None
    censored: ClassLabel | None = None
    dates: DateColumns | None = None
    entry: str | None = None
    """The column of delayed entry, on the scale of `time`."""


type OutcomeColumns = BinaryColumns | FollowUpColumns | ClassColumns | ContinuousColumns


@dataclass(frozen=True)
class PredictionColumn:
    """A column that holds one model's risks, scores or classes."""

    model: str
    column: str
    kind: PredictionKind
    horizon: float | None = None
    is_percent: bool = False
    lower_is_riskier: bool = False
    order: tuple[str, ...] = ()
    """A class column's labels, best prognosis first."""
    outcome_class: str | None = None
    """For `class_risks`: the class whose risk it holds. The model has one column for each."""


@dataclass(frozen=True)
class InputColumn:
    """The column of one model input, and the values that it may hold."""

    name: str
    """The input's name in the model."""
    column: str
    levels: tuple[float | str, ...] = ()
    """The allowed values, all text or all numbers. If it is empty, any number is allowed."""
    range: tuple[float, float] | None = None
    unit: str | None = None
    infer_levels: Literal["never", "if_text", "always"] = "never"
    """For a model that is not fitted yet: when to treat the column as categorical, with any levels.
    """
    is_optional: bool = False
    """Its missing values are passed to the model, which says what happens then."""
    quantity: str | None = None
    """A key of `QUANTITIES`, which lets `unit` be checked and converted."""
    column_unit: str | None = None
    """The unit of the column, if the user stated it."""
    recoding: tuple[tuple[str, int], ...] = ()
    """Values of the column, each with the index in `levels` that the user gave it."""


@dataclass(frozen=True)
class ModelInputSpec:
    """The columns that one model reads."""

    model: str
    columns: tuple[InputColumn, ...]
    is_passthrough: bool = False
    """For another library's model: text stays text, and a frame's columns keep their types."""
    includes_all_columns: bool = False
    """The model also receives all other columns, which may have missing values."""
    terms: tuple[str, ...] = ()
    """The terms of its equation, if that is known. Imputed values must be compatible with them."""
