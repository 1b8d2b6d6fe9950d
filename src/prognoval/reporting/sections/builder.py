"""Accumulates report elements and assembles them into a report."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from prognoval.core.elements import Plot, Table, ThresholdSlider
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding, sort_by_severity
from prognoval.core.report import Report
from prognoval.core.summaries import FactRecord, SourceSummary
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.sections.outline import SECTIONS, get_sections
from prognoval.stats.intervals import IntervalSettings

type ReportElement = Estimate | Finding | Table | Plot | ThresholdSlider


@dataclass
class ReportBuilder:
    """A mutable collection of report elements, in the order of their addition."""

    elements: list[ReportElement] = field(default_factory=list)

    def add(self, *iterables: Iterable[ReportElement]) -> None:
        """Append the elements of each of `iterables`."""
        for iterable in iterables:
            self.elements += iterable

    def build(
        self,
        command: str,
        title: str,
        facts: Iterable[FactRecord],
        *,
        settings: IntervalSettings,
        source: SourceSummary | None,
    ) -> Report:
        """Return the report, with duplicate findings merged and plots of one name adjacent."""
        findings: dict[str, Finding] = {}
        for finding in self._filter_by_type(Finding):
            # A message that two models share is attributed to neither.
            previous = findings.get(finding.message, finding)
            findings[finding.message] = (
                previous if previous.model == finding.model else replace(previous, model=None)
            )
        plots = self._filter_by_type(Plot)
        # Plots of one kind go side by side, where they can be compared.
        plot_names = [plot.name for plot in plots]
        report = Report(
            command=command,
            title=title,
            facts=(),
            level=settings.level,
            measures=tuple(map(_apply_alias, self._filter_by_type(Estimate))),
            findings=sort_by_severity(findings.values()),
            sections=SECTIONS,
            tables=self._filter_by_type(Table),
            plots=tuple(sorted(plots, key=lambda plot: plot_names.index(plot.name))),
            sliders=self._filter_by_type(ThresholdSlider),
            source=source,
        )
        report = report.add_facts(*facts)
        return replace(report, sections=get_sections(report.outcome_type))

    def _filter_by_type[T](self, element_type: type[T]) -> tuple[T, ...]:
        return tuple(element for element in self.elements if isinstance(element, element_type))


def _apply_alias(row: Estimate) -> Estimate:
    metric = METRIC_REGISTRY.get(row.measure)
    return replace(row, measure=metric.alias) if metric and metric.alias else row
