"""What the sentences of the Methods section need to know about a report."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from prognoval.core.estimate import SUPPRESSED_REASON, Estimate
from prognoval.core.report import Report
from prognoval.reporting.render.paper.paragraphs import end_sentence
from prognoval.reporting.render.paper.references import Bibliography


@dataclass(eq=False)
class MethodsContext:
    """A report, with the references and the header lines that its Methods have used so far."""

    report: Report
    bibliography: Bibliography = field(default_factory=Bibliography)
    described_keys: set[str] = field(default_factory=set)

    def cite(self, *keys: str) -> str:
        """Return the citation of `keys`, to follow a word directly."""
        return self.bibliography.cite(*keys)

    def fill_templates(self, templates: Mapping[str, str]) -> Iterator[str]:
        """Yield a sentence for each header line whose key has a template."""
        phrases = {line.key: line.phrase for line in self.report.fact_lines}
        self.described_keys.update(templates)
        for key, template in templates.items():
            if key in phrases:
                yield end_sentence(template.format(phrases[key]))

    @cached_property
    def rows(self) -> list[Estimate]:
        """The rows that were estimated, including those that were then suppressed."""
        return [
            row
            for row in self.report.measures
            if row.estimate is not None or row.reason == SUPPRESSED_REASON
        ]

    @cached_property
    def measures(self) -> set[str]:
        return {row.measure for row in self.rows}

    @cached_property
    def models(self) -> list[str]:
        return list(dict.fromkeys(row.model for row in self.report.measures if row.model))

    @cached_property
    def table_names(self) -> set[str]:
        return {table.name for table in self.report.tables}

    @cached_property
    def plot_names(self) -> set[str]:
        return {plot.name for plot in self.report.plots}

    @property
    def has_patient_rows(self) -> bool:
        return self.report.profile.input_kind == "patients"

    @property
    def is_time_to_event(self) -> bool:
        return self.report.settings.is_time_to_event

    @property
    def has_competing_events(self) -> bool:
        outcome = self.report.cohort_summary.outcome
        return outcome is not None and outcome.has_competing_events
