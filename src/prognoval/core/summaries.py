"""Typed records that describe the cohort and the methods. `core.fact_lines` formats them.

A count of None has been suppressed.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from prognoval.core.disclosure import INTERNAL, NO_COUNTS, DisclosurePolicy, build_policy


@dataclass(frozen=True)
class SampleSize:
    """The number of patients, rows or samples that were analysed."""

    count: int | None
    source_name: str
    dropped_count: int | None = 0
    """Rows excluded for missing values."""
    unit: Literal["patient", "row", "sample"] = "patient"


@dataclass(frozen=True)
class RowSelection:
    """The effect of --where."""

    condition: str
    """With every identifying value already removed."""
    excluded_count: int | None
    row_count: int | None
    """Before the selection."""
    is_withheld: bool = False
    """The data show that the condition identifies a patient, so no option may record it."""


@dataclass(frozen=True)
class ZeroWeightRows:
    """The rows that were excluded for a sampling weight of 0."""

    row_count: int | None


@dataclass(frozen=True, kw_only=True)
class LandmarkCounts:
    """The patients who were included and excluded at a landmark time."""

    time: float
    used_count: int | None
    visit_count: int | None
    not_at_risk_count: int | None
    no_visit_count: int | None


@dataclass(frozen=True)
class RepeatedRows:
    """The size of a cohort in which some patients have several rows."""

    row_count: int | None
    patient_count: int | None
    max_rows_per_patient: int | None = field(default=None, compare=False, metadata=INTERNAL)
    """It is one patient's value, so suppression always removes it."""


@dataclass(frozen=True)
class ClusterCounts:
    """The number of rows and of clusters of `column`."""

    row_count: int | None
    cluster_count: int | None
    column: str


@dataclass(frozen=True)
class OutcomeCoding:
    """How the outcome's values were interpreted, such as `status = Dead`."""

    description: str
    event_description: str = ""
    """The event alone. Empty if it would tell a reader nothing, as for a column named `event`."""
    has_competing_events: bool = False
    kind: Literal["multinomial", "ordinal", "continuous"] | None = field(
        default=None, metadata=INTERNAL
    )
    """None for a binary or time-to-event outcome."""
    classes: tuple[str, ...] = field(default=(), metadata=INTERNAL)


@dataclass(frozen=True, kw_only=True)
class EventCounts:
    """How follow-up had ended by one horizon."""

    event_count: int | None
    horizon: float | None = None
    horizon_label: str = ""
    """Such as ` by 5 years`."""
    risk: float | None = None
    """Of a binary outcome."""
    competing_count: int | None = 0
    censored_count: int | None = 0
    event_free_count: int | None = 0
    event_patient_count: int | None = None
    """If patients have several rows, which the other fields count: those with the event."""
    remark: str = ""
    """A clause with counts of its own, which are `remark_counts`."""
    remark_counts: tuple[int, ...] = ()

    @property
    def other_counts(self) -> tuple[int | None, int | None, int | None]:
        return self.competing_count, self.censored_count, self.event_free_count


@dataclass(frozen=True, kw_only=True)
class ArmSizes:
    """The size and label of each arm of a trial."""

    treated_count: int | None
    control_count: int | None
    treated_label: str
    control_label: str


@dataclass(frozen=True)
class DevelopmentSize:
    """The size of the --development cohort."""

    patient_count: int | None
    source_name: str
    dropped_count: int | None = 0
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelledTotal:
    """A count that is not one cohort's size, such as the number of pooled studies."""

    key: str
    """A constant of `MetadataKey`."""
    count: int | None
    noun: str
    suffix: str = ""
    policy: DisclosurePolicy = NO_COUNTS


def build_patient_total(key: str, count: int, suffix: str = "") -> LabelledTotal:
    """Return a total of patients, which is suppressed if it is small or if any of its parts is."""
    return LabelledTotal(key, count, "patient", suffix, build_policy("cohort", counts=(count,)))


@dataclass(frozen=True)
class PlannedSize:
    """A required sample size, with its expected number of events."""

    key: str
    patient_count: int
    event_count: int | None
    """None for an outcome that has no single event."""
    suffix: str = ""


@dataclass(frozen=True)
class ValidationDesign:
    """The resampling design of an internal validation, and the reason for choosing it."""

    description: str
    seed: int
    reason: str = ""
    policy: DisclosurePolicy = NO_COUNTS


@dataclass(frozen=True)
class EventsPerParameter:
    """The number of events for each candidate parameter."""

    value: float | None
    parameter_count: int


@dataclass(frozen=True, kw_only=True)
class CensoringSummary:
    """The censoring weights at a horizon before which somebody was censored."""

    model: Literal["marginal", "conditional"]
    conditioned_on: tuple[Literal["predictions", "centre", "censoring_predictors"], ...] = ()
    p_value: float | None = None
    """Of the test of dependence. None unless --censoring-model auto chose the model."""
    horizon: float | None = None
    horizon_label: str = ""
    has_delayed_entry: bool = False
    """Whether the weights, and the test of dependence, are of delayed entry too."""


@dataclass(frozen=True)
class Statement:
    """A line of text that no code parses. Its label is `key` followed by `qualifier`."""

    key: str
    text: str
    policy: DisclosurePolicy = NO_COUNTS
    qualifier: str = ""


@dataclass(frozen=True, kw_only=True)
class CohortSummary:
    """The patients of one cohort."""

    cohort: str | None = None
    size: SampleSize | None = None
    selection: RowSelection | None = None
    zero_weight_rows: ZeroWeightRows | None = None
    landmark: LandmarkCounts | None = None
    repeated_rows: RepeatedRows | None = None
    clusters: ClusterCounts | None = None
    outcome: OutcomeCoding | None = None
    events: tuple[EventCounts, ...] = ()
    arms: ArmSizes | None = None
    development: DevelopmentSize | None = None
    totals: tuple[LabelledTotal, ...] = ()

    def get_events(self, horizon: float | None) -> EventCounts | None:
        return next((counts for counts in self.events if counts.horizon == horizon), None)

    def get_total(self, key: str) -> int | None:
        return next((total.count for total in self.totals if total.key == key), None)


@dataclass(frozen=True, kw_only=True)
class MethodsSummary:
    """The analysis of one cohort."""

    cohort: str | None = None
    censoring: tuple[CensoringSummary, ...] = ()
    design: ValidationDesign | None = None
    events_per_parameter: EventsPerParameter | None = None
    planned_sizes: tuple[PlannedSize, ...] = ()
    statements: tuple[Statement, ...] = ()

    def get_statements(self, key: str) -> list[Statement]:
        return [statement for statement in self.statements if statement.key == key]

    def get_text(self, key: str) -> str | None:
        return next((statement.text for statement in self.get_statements(key)), None)

    def get_planned_size(self, key: str) -> PlannedSize | None:
        return next((size for size in self.planned_sizes if size.key == key), None)


type FactRecord = (
    SampleSize
    | RowSelection
    | ZeroWeightRows
    | LandmarkCounts
    | RepeatedRows
    | ClusterCounts
    | OutcomeCoding
    | EventCounts
    | ArmSizes
    | DevelopmentSize
    | LabelledTotal
    | ValidationDesign
    | EventsPerParameter
    | PlannedSize
    | CensoringSummary
    | Statement
)

_FIELD_NAMES: frozendict[type, str] = frozendict(
    {
        SampleSize: "size",
        RowSelection: "selection",
        ZeroWeightRows: "zero_weight_rows",
        LandmarkCounts: "landmark",
        RepeatedRows: "repeated_rows",
        ClusterCounts: "clusters",
        OutcomeCoding: "outcome",
        EventCounts: "events",
        ArmSizes: "arms",
        DevelopmentSize: "development",
        LabelledTotal: "totals",
        ValidationDesign: "design",
        EventsPerParameter: "events_per_parameter",
        PlannedSize: "planned_sizes",
        CensoringSummary: "censoring",
        Statement: "statements",
    }
)


def add_records[S: (CohortSummary, MethodsSummary)](summary: S, records: Iterable[FactRecord]) -> S:
    """Return `summary` with those `records` that it has a field for.

    A record replaces the value of a single-valued field, and is appended to a tuple.
    """
    values: dict[str, Any] = {f.name: getattr(summary, f.name) for f in fields(summary)}
    for record in records:
        name: str = _FIELD_NAMES[type(record)]
        if name in values:
            values[name] = (*values[name], record) if isinstance(values[name], tuple) else record
    return replace(summary, **values)


def list_records(*summaries: CohortSummary | MethodsSummary) -> list[FactRecord]:
    """Return every record of `summaries`, in the order of their fields."""
    values = (
        getattr(summary, name, None) for summary in summaries for name in _FIELD_NAMES.values()
    )
    groups = (value if isinstance(value, tuple) else (value,) for value in values if value)
    return [record for group in groups for record in group]


def find_record[R](records: Iterable[object], record_type: type[R]) -> R | None:
    """Return the first of `records` that is a `record_type`, or None."""
    return next((record for record in records if isinstance(record, record_type)), None)


@dataclass(frozen=True)
class SourceSummary:
    """The name, hash and row counts of the data source."""

    name: str
    """The file's base name, or `data frame`."""
    rows: int
    """Rows read, dropped ones included."""
    dropped: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    """The number of missing values in each used column that has any."""
    sha256: str | None = None
    is_suppressed: bool = field(default=False, metadata=INTERNAL)
    """The counts are withheld: they are 0 here, and null in a results file."""
