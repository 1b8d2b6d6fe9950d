"""The serialisable result of a command, from which every output format is rendered.

Every number in these records is a finite built-in int or float, or None. No record holds a
patient's row.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

from prognoval.core.disclosure import INTERNAL
from prognoval.core.elements import Plot, Section, Table, ThresholdSlider
from prognoval.core.estimate import Estimate
from prognoval.core.fact_lines import FactLine, format_fact_lines
from prognoval.core.finding import Finding
from prognoval.core.profile import ReportProfile
from prognoval.core.provenance import Provenance
from prognoval.core.recorded_settings import RecordedSettings
from prognoval.core.summaries import (
    CohortSummary,
    FactRecord,
    MethodsSummary,
    SourceSummary,
    add_records,
    list_records,
)
from prognoval.core.verdicts import ValidationSetting, Verdicts

RESULTS_FORMAT = 1
"""The format version of the JSON file that holds a Report."""

type Tone = Literal["good", "bad", "unsure", "neutral"]
type SummaryTopic = Literal[
    "scope", "purpose", "calibration", "discrimination", "decisions", "other"
]


@dataclass(frozen=True)
class SummaryItem:
    """One question of the plain-language summary, with its answer."""

    question: str
    text: str
    """Sentences that stand alone. Each of several models or cohorts may have a line."""
    short: str = ""
    """The answer in a few words, such as `No` or `Cannot tell`, to go before `text`."""
    tone: Tone = "neutral"
    topic: SummaryTopic = "other"
    names: tuple[str, ...] = ()
    """The model or cohort names that start a line of `text`, before a colon, and may be emphasised.
    """


@dataclass(frozen=True, kw_only=True)
class Report:
    """The estimates, findings, tables, plots and verdicts of one command."""

    command: str
    """The name of the command, for display and provenance. Other code reads `profile`."""
    profile: ReportProfile = field(default_factory=ReportProfile)
    title: str
    facts: tuple[tuple[str, str], ...]
    """Labelled lines that say who and what was studied, such as ("Patients", "686").

    They are for display only, and are formatted from the summaries.
    """
    level: float
    """The confidence level of every interval."""
    measures: tuple[Estimate, ...]
    findings: tuple[Finding, ...]
    sections: tuple[Section, ...]
    """In the report's order. One with no table or plot is not drawn."""
    tables: tuple[Table, ...]
    plots: tuple[Plot, ...]
    answers: tuple[SummaryItem, ...] = ()
    """The items of the plain-language summary, in order."""
    sliders: tuple[ThresholdSlider, ...] = ()
    source: SourceSummary | None = None
    options: dict[str, object] = field(default_factory=dict)
    """The options that were given, as JSON values."""
    provenance: Provenance | None = None
    setting: ValidationSetting | None = None
    """Set by a command that determines its validation setting. The weaker of it and --setting
    applies.
    """
    equations: dict[str, str] = field(default_factory=dict)
    """By the name of each model that is a model file: the digest of its equation."""
    comparators: tuple[str, ...] = ()
    """Models that are there for comparison. Only a criterion that names one judges it."""
    verdicts: Verdicts | None = None
    """None for a command that judges nothing."""
    alert: str = ""
    """What a reader must know before anything else, such as that this is a second look."""
    receipt: str | None = None
    """The hash of the broker's latest entry, for the user to keep elsewhere."""
    cohort_summaries: tuple[CohortSummary, ...] = ()
    methods_summaries: tuple[MethodsSummary, ...] = ()
    """There is one cohort summary and one methods summary for each landmark, or else one of each.
    """
    min_cell: int | None = field(default=None, compare=False)
    """The minimum cell size that has been applied, if any."""
    is_sealed: bool = field(default=False, metadata=INTERNAL)
    """The broker's rule has been applied, so no outcome can be solved from the results."""

    @property
    def settings(self) -> RecordedSettings:
        return RecordedSettings(self.options)

    @property
    def cohort_summary(self) -> CohortSummary:
        """The cohort summary of the only cohort, or of the first landmark."""
        return next(iter(self.cohort_summaries), CohortSummary())

    @property
    def outcome_type(self) -> Literal["multinomial", "ordinal", "continuous"] | None:
        """None for a binary or time-to-event outcome."""
        coding = self.cohort_summary.outcome
        return coding.kind if coding else None

    @property
    def methods_summary(self) -> MethodsSummary:
        """The methods summary of the only cohort, or of the first landmark."""
        return next(iter(self.methods_summaries), MethodsSummary())

    @property
    def lines_by_cohort(self) -> dict[str | None, list[FactLine]]:
        pairs = zip(self.cohort_summaries, self.methods_summaries, strict=False)
        return {pair[0].cohort: format_fact_lines(list_records(*pair)) for pair in pairs}

    @property
    def fact_lines(self) -> list[FactLine]:
        """The lines that hold for every cohort."""
        first, *others = [*self.lines_by_cohort.values()] or [[]]
        return [line for line in first if all(line in lines for lines in others)]

    def add_facts(self, *records: FactRecord) -> Report:
        """Return the report with `records` in every cohort's summaries, and `facts` reformatted."""
        cohorts = self.cohort_summaries or (CohortSummary(),)
        methods = self.methods_summaries or (MethodsSummary(),)
        report = replace(
            self,
            cohort_summaries=tuple(add_records(summary, records) for summary in cohorts),
            methods_summaries=tuple(add_records(summary, records) for summary in methods),
        )
        return replace(report, facts=tuple((line.label, line.text) for line in report.fact_lines))
