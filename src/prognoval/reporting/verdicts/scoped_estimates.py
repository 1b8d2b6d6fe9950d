"""A report's estimates, grouped by model, cohort and horizon."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from prognoval.core.elements import IntervalCell, Table
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.outcome import OutcomeKind
from prognoval.core.report import Report
from prognoval.core.scope import HasScope, Scope
from prognoval.core.time_units import format_horizon
from prognoval.core.traits import EstimateTrait
from prognoval.io.column_selection import fold_text
from prognoval.metrics.alert_measures import ALERT_MEASURES
from prognoval.metrics.multiclass import PAIRWISE_AUC
from prognoval.metrics.registry import METRIC_REGISTRY, get_metric
from prognoval.reporting.class_parts import (
    format_class_phrase,
    list_class_labels,
    select_class_part,
)
from prognoval.reporting.verdicts.criterion import Criterion

_ROW_SELECTOR_FIELDS = ("versus", "threshold", "subgroup", "centre")
"""The fields that distinguish one metric's rows within a scope. None means the whole cohort."""
_CHANGED_GROUPS_CODES = ("empty_group", "groups_merged", "fewer_groups")


def is_same_value(actual: object, requested: object) -> bool:
    """Return whether two labels match, ignoring case and spaces, or two numbers are close."""
    if isinstance(actual, str) and isinstance(requested, str):
        return fold_text(actual).replace(" ", "") == fold_text(requested).replace(" ", "")
    if isinstance(actual, int | float) and isinstance(requested, int | float):
        return math.isclose(actual, requested)
    return actual == requested


def is_pooled(row: Estimate) -> bool:
    """Return whether `row` is a random-effects summary."""
    return "random_effects" in row.traits


def _matches_selectors(row: Estimate, criterion: Criterion) -> bool:
    if row.threshold_rule != criterion.threshold_rule:
        return False
    if criterion.snooze is not None and not is_same_value(row.snooze, criterion.snooze):
        return False
    if row.threshold_rule:
        row = replace(row, threshold=None)
    return all(
        is_same_value(getattr(row, name), getattr(criterion, name)) for name in _ROW_SELECTOR_FIELDS
    )


@dataclass(frozen=True, eq=False)
class ScopedEstimates:
    """The estimates of one model in one cohort at one horizon."""

    report: Report
    scope: Scope
    name: str
    """The label that distinguishes this scope from the others. It is empty if there are none."""
    rows: list[Estimate]
    """Every row of a registered metric, including subgroups and centres, but not the optimism."""
    group_tables: list[Table] = field(default_factory=list)
    is_development: bool = False
    has_changed_groups: bool = False
    is_comparator: bool = False
    outcome_class: str | None = None

    @cached_property
    def overall_rows(self) -> tuple[Estimate, ...]:
        """The estimable rows of the whole cohort, corrected for optimism if any row has a stage."""
        has_stages = any(row.stage for row in self.rows)
        return tuple(
            row
            for row in self.rows
            if row.centre is row.subgroup is None
            and row.estimate is not None
            and "case_control" not in row.traits
            and (row.stage == "corrected" or not has_stages)
        )

    @property
    def horizon_label(self) -> str:
        """A phrase such as ` by 5 years`, or an empty string if there is no horizon."""
        return format_horizon(self.scope.horizon, self.report.settings.time_unit)

    @property
    def horizon_suffix(self) -> str:
        """The horizon label, unless `name`, which precedes the sentence, already includes it."""
        return "" if self.name.lower().endswith(self.horizon_label.strip()) else self.horizon_label

    @property
    def event_phrase(self) -> str:
        """What the cases did, such as `had the event`."""
        label = self.outcome_class
        return "had the event" if label is None else f"were in {format_class_phrase(label)}"

    @property
    def has_centres(self) -> bool:
        return any(row.centre for row in self.rows)

    @property
    def has_risks(self) -> bool:
        return self.has_metric("oe_ratio", "mean_risk", "calibration_slope", "brier")

    @property
    def is_apparent(self) -> bool:
        return self.report.setting == "apparent" or self.is_development

    @property
    def is_corrected(self) -> bool:
        return any(row.stage == "corrected" for row in self.overall_rows)

    def get_row(
        self, *metric_names: str, threshold: float | None = None, is_difference: bool = False
    ) -> Estimate | None:
        """Return the overall row of the first of `metric_names` that has one."""
        matches = (
            row
            for metric_name in metric_names
            for row in self.overall_rows
            if (row.measure, row.threshold, row.versus is not None)
            == (metric_name, threshold, is_difference)
        )
        return next(matches, None)

    def get_value(self, metric_name: str, threshold: float | None = None) -> float | None:
        """Return the overall estimate of `metric_name`, or None if there is none."""
        row = self.get_row(metric_name, threshold=threshold)
        return row.estimate if row else None

    def has_metric(self, *metric_names: str) -> bool:
        """Return whether any of `metric_names` was computed, even if it was not estimable."""
        return any(row.measure in metric_names for row in self.rows)

    def matches_scope(self, element: HasScope) -> bool:
        is_same_class = getattr(element, "outcome_class", None) == self.outcome_class
        return is_same_class and Scope.from_element(element) == self.scope

    def is_row_apparent(self, row: Estimate) -> bool:
        """Return whether `row` is apparent. If any row has a stage, every uncorrected row is."""
        has_stages = any(other.stage for other in self.rows)
        return self.is_development or (has_stages and row.stage != "corrected")

    def is_selected_by(self, criterion: Criterion) -> bool:
        """Return whether `criterion` applies to this scope."""
        if (self.is_comparator and criterion.model is None) or not self._matches_class(criterion):
            return False
        if self.report.profile.evaluates_alerts and not self.has_metric(criterion.measure):
            return False  # Only some measures of alerts have a window.
        pairs = zip(self.scope, Scope.from_element(criterion), strict=True)
        if not all(
            requested is None or is_same_value(actual, requested) for actual, requested in pairs
        ):
            return False
        if criterion.versus is None:
            return True
        is_compared = any(is_same_value(row.versus, criterion.versus) for row in self.rows)
        # Cohorts are compared only within their own study.
        return is_compared or not (
            self.scope.cohort or is_same_value(self.scope.model, criterion.versus)
        )

    def _matches_class(self, criterion: Criterion) -> bool:
        """With no `outcome_class`, a criterion is on the whole outcome if its metric can be.

        Otherwise it is on every class or split, or on every pair.
        """
        label = self.outcome_class
        if criterion.outcome_class is not None:
            is_named = is_same_value(label, criterion.outcome_class)
            return is_named and self._is_pair == (criterion.measure == PAIRWISE_AUC.name)
        if (outcome_type := self.report.outcome_type) is None:
            return True
        if criterion.measure == PAIRWISE_AUC.name:
            return self._is_pair
        is_joint = bool(get_metric(criterion.measure, OutcomeKind(outcome_type)).joint_kinds)
        return label is None if is_joint else label is not None and not self._is_pair

    @property
    def _is_pair(self) -> bool:
        return self.has_metric(PAIRWISE_AUC.name)

    def find_rows(self, criterion: Criterion) -> list[tuple[Estimate, str | None]]:
        """Return the rows that `criterion` selects, each with the label of any risk group.

        Rows that are corrected for optimism take precedence.
        """
        if criterion.group is not None:
            return list(self._find_group_rows(criterion))
        rows = [
            row
            for row in self.rows
            if row.measure == criterion.measure and _matches_selectors(row, criterion)
        ]
        corrected = [row for row in rows if row.stage == "corrected"]
        if corrected and criterion.centre is None:
            # Leaving out centres makes a claim about new ones, which their summary must bear out.
            corrected = [
                row
                for row in self.rows
                if row.measure == criterion.measure
                and is_pooled(row)
                and _matches_selectors(replace(row, centre=None), criterion)
            ] or corrected
        return [(row, None) for row in corrected or rows]

    def _find_group_rows(self, criterion: Criterion) -> Iterator[tuple[Estimate, str]]:
        traits: tuple[EstimateTrait, ...] = ("score_interval",)
        if any("case_control" in row.traits for row in self.rows):
            traits += ("case_control",)
        for table in self.group_tables:
            sizes = (cells["patients"] for cells in table.rows)
            patient_count = sum(size for size in sizes if isinstance(size, int))
            for position, cells in enumerate(table.rows, 1):
                label, risk = str(cells["group"]), cells.get("observed")
                # Once a group is merged or left out, a position would name another group.
                names = (label,) if self.has_changed_groups else (label, position)
                if isinstance(risk, IntervalCell) and any(
                    is_same_value(name, criterion.group) for name in names
                ):
                    row = Estimate(measure="observed_risk", n=patient_count, traits=traits)
                    row = replace(row, estimate=risk.estimate, reason=risk.reason)
                    yield replace(row, lower=risk.lower, upper=risk.upper), label


def group_estimates(
    report: Report, development_cohorts: Sequence[str] | None
) -> list[ScopedEstimates]:
    """Return the estimates of `report` grouped by scope and by class of the outcome.

    `development_cohorts` names the development cohorts. If it is empty, each model's first of
    several cohorts is one. If it is None, there are none.
    """
    return [
        replace(
            estimates,
            report=report,
            outcome_class=label,
            name=add_class_name(estimates.name, label),
        )
        for label in list_class_labels(report)
        for estimates in _group_class_part(select_class_part(report, label), development_cohorts)
    ]


def add_class_name(name: str, label: str | None) -> str:
    """Return the `name` of a scope, followed by its class if `label` is not None."""
    return ", ".join(filter(None, (name, label and format_class_phrase(label))))


def _group_class_part(
    report: Report, development_cohorts: Sequence[str] | None
) -> list[ScopedEstimates]:
    rows: dict[Scope, list[Estimate]] = {}
    for row in report.measures:
        if row.stage != "optimism" and (
            row.measure in METRIC_REGISTRY or row.measure in ALERT_MEASURES
        ):
            rows.setdefault(Scope.from_element(row), []).append(row)
    groups: dict[Scope, list[Table]] = {}
    for table in report.tables:
        if table.name == "groups":
            groups.setdefault(Scope.from_element(table), []).append(table)
    development_scopes = (
        () if development_cohorts is None else _find_development_scopes(rows, development_cohorts)
    )
    changed_models = {
        finding.model for finding in report.findings if finding.code in _CHANGED_GROUPS_CODES
    }
    return [
        ScopedEstimates(
            report,
            scope,
            _format_scope_name(keep_varying_fields(scope, rows)),
            scope_rows,
            groups.get(scope, []),
            is_development=scope in development_scopes,
            has_changed_groups=scope.model in changed_models,
            is_comparator=scope.model in report.comparators,
        )
        for scope, scope_rows in rows.items()
    ]


def keep_varying_fields(scope: Scope, scopes: Collection[Scope]) -> Scope:
    """Return `scope` with None in each field that has the same value in all of `scopes`."""
    return Scope(
        scope.model if any(peer.model != scope.model for peer in scopes) else None,
        scope.cohort if any(peer.cohort != scope.cohort for peer in scopes) else None,
        scope.horizon if any(peer.horizon != scope.horizon for peer in scopes) else None,
    )


def _format_scope_name(scope: Scope) -> str:
    model, cohort, horizon = scope
    label = f"{cohort} ({model})" if cohort and model else cohort or model or ""
    return f"{label} at horizon {format_exact(float(horizon))}".strip() if horizon else label


def _find_development_scopes(scopes: Collection[Scope], names: Sequence[str]) -> set[Scope]:
    if not names:
        scopes_by_model: dict[str | None, list[Scope]] = {}
        for scope in scopes:
            scopes_by_model.setdefault(scope.model, []).append(scope)
        return {cohorts[0] for cohorts in scopes_by_model.values() if len(cohorts) > 1}
    cohorts = [cohort for _, cohort, _ in scopes if cohort]
    for name in names:
        if [*names] != ["none"] and not any(is_same_value(name, cohort) for cohort in cohorts):
            hint = format_suggestion(name, cohorts) or " Name one of the table's, or give none."
            raise InputError(f"--development-cohort: there is no cohort {quote_text(name)}.{hint}")
    return {scope for scope in scopes if any(is_same_value(name, scope.cohort) for name in names)}
