"""The tables and findings of risk groups: predicted and observed risks, their order, and tests."""

from collections.abc import Iterator, Sequence

from prognoval.analysis.evaluation.group_order import has_reversal
from prognoval.analysis.evaluation.risk_groups import RiskGroupResult
from prognoval.analysis.evaluation.target import EvaluationTarget, GroupingOrigin
from prognoval.core.disclosure import DisclosurePolicy, build_policy
from prognoval.core.elements import Cell, Table, TableColumn
from prognoval.core.finding import Finding, Severity
from prognoval.core.formatting import format_count, format_list
from prognoval.metrics.group_tests import HypothesisTest
from prognoval.reporting.sections.cells import to_interval_cell
from prognoval.samples.grouping import MIN_GROUP_SIZE, RiskGroups
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.error_budget import ErrorBudget

SMALL_GROUP_SIZE = 20
"""Below this, an interval for a group's risk can be 40 points wide."""
_GROUPS_POLICY = build_policy("groups")
_SMALL_GROUP_POLICY = build_policy(
    "groups", fallback="An extreme risk group is small, so PSEP is imprecise."
)


TEST_COLUMNS = (
    TableColumn("test", "Test", "text"),
    TableColumn("chi_square", "Chi-square"),
    TableColumn("df", "Degrees of freedom", "count"),
    TableColumn("p_value", "P", "p_value"),
)


def build_test_row(test: HypothesisTest) -> dict[str, Cell]:
    """Return `test` as a row of a table with `TEST_COLUMNS`."""
    return {
        "test": test.name,
        "chi_square": test.chi_square,
        "df": test.degrees_of_freedom,
        "p_value": test.p_value,
    }


def format_grouping_origin(origin: GroupingOrigin | None) -> str:
    """Return the note that says where the risk groups were cut."""
    if origin is None:
        return ""
    quantiles = f"Cut to give {origin.quantile_count} equal-sized groups of"
    note = {
        "classes": "The groups are the model's classes.",
        "cuts": "Cut where --cuts says.",
        "model_file": "The groups are the model file's.",
        "quantiles": f"{quantiles} this cohort. To compare PSEP with another study's, pass its "
        "--cuts.",
        "development_quantiles": f"{quantiles} the development cohort.",
    }[origin.source]
    if origin.replaces_predefined:
        return f"The model's own groups do not follow its risks at this horizon. {note}"
    return note


def format_order_violations(groups: RiskGroupResult) -> list[str]:
    """Return a clause for each group that did no worse than the group below it."""
    violations = groups.order_violations or ()
    return [f'"{higher}" did no worse than "{lower}"' for lower, higher in violations]


def build_grouping_findings(target: EvaluationTarget) -> Iterator[Finding]:
    """Yield findings if ties or merging left `target` with fewer risk groups than requested."""
    origin, model = target.grouping_origin, target.model
    if origin is None or target.grouping is None:
        return
    if len(origin.unmerged.labels) < origin.quantile_count:
        allowed = format_count(len(origin.unmerged.labels), "risk group")
        message = f'Tied predictions of "{model}" allow {allowed}, not {origin.quantile_count}.'
        yield Finding("fewer_groups", message, "caution", model, policy=_GROUPS_POLICY)
    yield from build_merged_group_findings(
        origin.unmerged, target.grouping, target.sample, origin.min_size, model
    )


def build_merged_group_findings(
    requested: RiskGroups,
    final: RiskGroups,
    sample: RankedSample,
    min_size: int | None,
    model: str | None,
) -> Iterator[Finding]:
    """Yield findings on the groups of `requested` that were merged to give `final`."""
    model_suffix = f' of "{model}"' if model else ""
    if min_size and len(final.labels) == 2 and min(final.count_patients(sample)) < min_size:
        message = (
            f"A risk group{model_suffix} has under {min_size} patients, but merging further would "
            "leave one group."
        )
        yield Finding("small_group", message, "caution", model, policy=_SMALL_GROUP_POLICY)
    if merged_labels := [f'"{label}"' for label in final.labels if label not in requested.labels]:
        message = (
            f"Risk groups{model_suffix} with under {min_size or MIN_GROUP_SIZE} patients were "
            f"merged, giving {format_list(merged_labels)}."
        )
        if not min_size:
            message += (
                " Their results would be single patients' data. --min-group-size 1 keeps them."
            )
        level: Severity = "note" if min_size else "caution"
        yield Finding("groups_merged", message, level, model, policy=_GROUPS_POLICY)


def build_risk_group_tables(groups: RiskGroupResult, note: str | None = None) -> Iterator[Table]:
    """Yield the table of `groups` and then that of their tests. `note` replaces their origin."""
    note = format_grouping_origin(groups.target.grouping_origin) if note is None else note
    yield _build_groups_table(groups, note)
    if groups.tests:
        yield _build_tests_table(groups)


def _build_groups_table(groups: RiskGroupResult, note: str) -> Table:
    target, time_grid = groups.target, groups.target.sample.time_grid
    ratio_label = "Odds ratio"
    if time_grid.is_time_to_event:
        ratio_label = (
            "Cause-specific hazard ratio" if time_grid.has_competing_events else "Hazard ratio"
        )
    observed_cells = [*map(to_interval_cell, groups.observed_risks)]
    columns: dict[TableColumn, Sequence[Cell]] = {
        TableColumn("group", "Group", "text"): groups.grouping.labels,
        TableColumn("patients", "Patients", "count"): [*map(round, groups.patient_counts)],
        TableColumn("events", "Events", "count"): [*map(round, groups.event_counts)],
        TableColumn("predicted", "Predicted risk", "percent"): groups.predicted_risks,
        TableColumn("observed", "Observed risk", "percent"): observed_cells,
        TableColumn("ratio", ratio_label, detail=True): [1, *map(to_interval_cell, groups.ratios)],
    }
    columns = {column: cells for column, cells in columns.items() if cells}
    keys = [column.key for column in columns]
    return Table(
        name="groups",
        title=f"Risk groups {target.scope_label}{target.horizon_label}",
        section="groups",
        columns=tuple(columns),
        rows=tuple(
            dict(zip(keys, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ),
        note=note,
        **target.scope,
        policy=DisclosurePolicy(content="risk_groups", cuts=groups.cut_counts),
    )


def _build_tests_table(groups: RiskGroupResult) -> Table:
    target, violations = groups.target, groups.order_violations
    order_text = "did not hold" if violations else "held"
    order_text = "cannot be told" if violations is None else order_text
    return Table(
        name="group_tests",
        title=f"Do the groups {target.scope_label} differ{target.horizon_label}?",
        section="groups",
        columns=TEST_COLUMNS,
        rows=tuple(map(build_test_row, groups.tests)),
        note=f"The predicted order of the groups {order_text}.",
        **target.scope,
        policy=DisclosurePolicy(content="all_risk_groups"),
    )


def build_risk_group_findings(groups: RiskGroupResult) -> Iterator[Finding]:
    """Yield findings on `groups` that are out of order, small or empty."""
    target, labels = groups.target, groups.grouping.labels
    sample, model, cohort = target.sample, target.model, target.cohort
    if groups.order_violations and 0 < sample.event_table.event_count < sample.patient_count:
        message = (
            f"The risk groups of {target.display_name} are out of order{target.horizon_label}: "
            f"{format_list(format_order_violations(groups))}."
        )
        budget = ErrorBudget(groups.settings)
        is_significant = has_reversal(groups.observed_risks, groups.ratios, budget)
        message += "" if is_significant else " Chance could explain that."
        level: Severity = "caution" if is_significant else "note"
        yield Finding("order_not_held", message, level, **target.scope, policy=_GROUPS_POLICY)
    small_groups = [
        f'"{labels[index]}" has {format_count(groups.patient_counts[index], "patient")}'
        for index in (0, -1)
        if len(labels) > 1 and groups.patient_counts[index] < SMALL_GROUP_SIZE
    ]
    if small_groups:
        message = (
            f"An extreme risk group of {target.display_name} is small, so PSEP is imprecise: "
            f"{format_list(small_groups)}."
        )
        if len(labels) > 2:
            message += f" --min-group-size {SMALL_GROUP_SIZE} merges it with its neighbour."
        yield Finding("small_group", message, "caution", model, cohort, policy=_SMALL_GROUP_POLICY)
    if groups.grouping.empty_labels:
        empty_labels = format_list([f'"{label}"' for label in groups.grouping.empty_labels])
        message = (
            f"For {target.display_name}, nobody falls in {empty_labels}. PSEP uses the groups that "
            "remain."
        )
        yield Finding("empty_group", message, "caution", model, cohort, policy=_GROUPS_POLICY)
