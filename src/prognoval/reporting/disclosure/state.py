"""What has been suppressed among the estimates, for the elements that only repeat them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from prognoval.core.disclosure import DisclosurePolicy, DisclosureTopic
from prognoval.core.elements import IntervalCell, SectionElement
from prognoval.core.estimate import DEVELOPMENT, Estimate
from prognoval.core.finding import Finding
from prognoval.core.report import Report
from prognoval.core.scope import Scope
from prognoval.core.verdicts import CriterionResult
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.disclosure.cell_rule import CellRule
from prognoval.reporting.disclosure.characteristics import find_hidden_columns
from prognoval.reporting.disclosure.estimates import (
    HIGH_LEVERAGE_METRICS,
    EstimateFilter,
    get_family,
)

EVERY_SCOPE = Scope()
_OUTCOME_TOPICS = frozenset({"measures", "groups", "thresholds", "subgroups", "centres"})

type IntervalValues = tuple[float | None, float | None, float | None]


@dataclass(frozen=True, eq=False)
class SuppressionState:
    """Answers whether a topic, policy or value may be shown, given the suppressed estimates."""

    estimates: EstimateFilter
    class_decisions: tuple[tuple[Estimate, bool], ...] = ()
    """The rows of single classes, which the verdicts and the tables of all classes repeat."""

    @property
    def decisions(self) -> list[tuple[Estimate, bool]]:
        return [*self.estimates.decisions, *self.class_decisions]

    @property
    def report(self) -> Report:
        return self.estimates.report

    @property
    def rule(self) -> CellRule:
        return self.estimates.rule

    def shows_topics(self, scope: Scope, *topics: DisclosureTopic) -> bool:
        """Return whether nothing on `topics` is suppressed in `scope`, where None means all."""
        hidden_scopes = (other for topic in topics for other in self._hidden_scopes.get(topic, ()))
        return not any(_overlaps(scope, other) for other in hidden_scopes)

    def allows_policy(self, policy: DisclosurePolicy, scope: Scope) -> bool:
        """Return whether the conditions of `policy` hold in `scope`."""
        if policy.content == "unchecked":
            return False
        if self.rule.is_sealed and policy.counts and _OUTCOME_TOPICS.intersection(policy.topics):
            return False  # They are counts of outcomes in patients whom the audit does not know.
        quoted_scopes = (
            other for key in policy.estimates for other in self._hidden_scopes.get(key, ())
        )
        return (
            self.shows_topics(scope, *policy.topics)
            and self.rule.allows_counts(*policy.counts)
            and not any(_overlaps(scope, other) for other in quoted_scopes)
        )

    def shows_value(self, value: IntervalCell | CriterionResult) -> bool:
        """Return whether a row that is shown has this value, and none that is suppressed."""
        return get_interval_values(value) in self.shown_values

    @cached_property
    def shown_values(self) -> set[IntervalValues]:
        values: dict[bool, set[IntervalValues]] = {True: set(), False: set()}
        for row, is_shown in self.decisions:
            value = get_interval_values(row)
            values[is_shown].add(value)
            if is_shown or row.measure in METRIC_REGISTRY:  # A table may omit the limits of these.
                values[is_shown].add((value[0], None, None))
        return values[True] - values[False]

    @cached_property
    def has_hidden_rows(self) -> bool:
        return not all(is_shown for _, is_shown in self.decisions)

    @cached_property
    def _hidden_scopes(self) -> dict[object, set[Scope]]:
        """The scopes of what is suppressed, by topic and by (measure, threshold)."""
        estimates, hidden = self.estimates, dict[object, set[Scope]]()
        for row, is_shown in estimates.decisions:
            for topic in () if is_shown else self._list_topics(row):
                hidden.setdefault(topic, set()).add(Scope.from_element(row))
        for scope, cuts in estimates.cuts_by_scope.items():
            if not all(cuts.groups):
                hidden.setdefault("groups", set()).add(scope)
        shown_cohorts = {row.cohort for row, is_shown in estimates.decisions if is_shown}
        cohorts = {row.cohort for row in self.report.measures} - shown_cohorts
        hidden["size"] = {Scope(cohort=cohort) for cohort in cohorts if cohort or not shown_cohorts}
        is_shown_by_topic: dict[DisclosureTopic, bool] = {
            "development": estimates.shows_development,
            "exclusions": self.rule.allows_counts(*self._list_exclusion_counts()),
            "follow_up": self._shows_follow_up_counts(),
            "parameters": estimates.shows_events_per_parameter,
            "columns": not any(find_hidden_columns(estimates, t) for t in self.report.tables),
            "refits": not self.rule.is_sealed,
        }
        return hidden | {
            topic: {EVERY_SCOPE} for topic, is_shown in is_shown_by_topic.items() if not is_shown
        }

    def _list_topics(self, row: Estimate) -> Iterator[object]:
        populations, family = self.estimates.populations, get_family(row)
        if populations.get_member(row) is None:
            yield row.measure, row.threshold
        if not populations.shows_cohort(*Scope.from_element(row)):
            yield from ("cohort", *_OUTCOME_TOPICS)
        elif self.rule.is_sealed and row.measure in HIGH_LEVERAGE_METRICS:
            return
        elif not populations.is_overall(row):
            is_subgroup = row.subgroup is not None and row.centre is None
            yield from ["subgroups" if is_subgroup else "centres"] * (family == "measures")
        elif row.versus == DEVELOPMENT or row.measure == "events_per_parameter":
            return
        elif row.versus is None or family == "measures":
            yield family

    def _shows_follow_up_counts(self) -> bool:
        """Return whether the follow-up counts are allowed, at each horizon and between horizons."""
        for summary in self.report.cohort_summaries:
            for counts in zip(*(events.other_counts for events in summary.events), strict=True):
                if not self.rule.allows_differences([count or 0 for count in counts]):
                    return False
        return True

    def _list_exclusion_counts(self) -> Iterator[float]:
        """Yield the counts of excluded patients and missing values. All are shown, or none is."""
        report, source = self.report, self.report.source
        counts: list[float | None] = []
        for summary in report.cohort_summaries:
            sizes = (summary.size, summary.development)
            counts += (size.dropped_count for size in sizes if size)
            if selection := summary.selection:
                counts += selection.excluded_count, selection.row_count
            if summary.zero_weight_rows:
                counts.append(summary.zero_weight_rows.row_count)
            if landmark := summary.landmark:
                counts += landmark.used_count, landmark.not_at_risk_count, landmark.no_visit_count
        elements: list[Finding | SectionElement] = [*report.findings, *report.tables]
        for policy in (element.policy for element in elements):
            if "exclusions" in policy.topics and "columns" not in policy.topics:
                counts += policy.counts
        if source and source.is_suppressed:
            counts.append(1)
        elif source and not report.profile.has_aggregate_input:
            missing_counts = source.missing.values()
            counts += source.dropped, *missing_counts
            if source.dropped:  # Those who have a column's value, and those who lack several.
                counts += (source.dropped - count for count in missing_counts)
                counts.append(sum(missing_counts) - source.dropped if missing_counts else 0)
            # The flow of patients gives whatever else was set aside.
            analysed_counts = [row.n for row in report.measures if row.n is not None][:1]
            counts += (source.rows - source.dropped - count for count in analysed_counts)
        yield from (1 if count is None else count for count in counts)


def get_interval_values(row: Estimate | IntervalCell | CriterionResult) -> IntervalValues:
    """Return the estimate and limits of `row`, at the precision that every table keeps."""
    estimate = None if row.estimate is None else round(row.estimate, 9)
    return estimate, row.lower, row.upper


def _overlaps(scope: Scope, other: Scope) -> bool:
    return all(a is None or b is None or a == b for a, b in zip(scope, other, strict=True))
