"""The findings on how the studies of `pool` were read, and on whether they are comparable."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from prognoval.cohort.term_columns import find_term_inputs
from prognoval.commands.pool.comparability import Comparability
from prognoval.commands.pool.published_estimates import SE_SOURCES
from prognoval.commands.pool.published_table import PublishedTable
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_list, format_truncated_list, quote_text
from prognoval.io.column_selection import fold_name
from prognoval.metrics.registry import METRIC_REGISTRY

_MAX_LISTED_HORIZONS = 10


def build_table_findings(
    table: PublishedTable, moderator_names: Iterable[str]
) -> Iterator[Finding]:
    """Yield the findings on how one published table was read."""
    used_names = {
        fold_name(column)
        for name in moderator_names
        for column in (name, *find_term_inputs([name]).get(name, ()))
    }
    unused_columns = (name for name in table.unused_columns if fold_name(name) not in used_names)
    yield _build_columns_finding(replace(table, unused_columns=tuple(unused_columns)))
    if len(table.labels_by_horizon) > 1:
        yield _build_horizon_finding(table)
    yield from _build_restored_se_findings(table)
    if table.inconsistent_labels:
        message = (
            f"In {_format_names(table.inconsistent_labels)}, the expected events do not agree with "
            "the patients times their mean predicted risk. The expected events were used; check "
            "them against the source."
        )
        yield Finding("expected_disagrees", message, "caution", policy=build_policy("cohort"))


def _format_names(names: Iterable[str], max_count: int = 8) -> str:
    return format_truncated_list([*map(quote_text, names)], max_count)


def _build_columns_finding(table: PublishedTable) -> Finding:
    prefixes = {"oe_ratio": "1 / "} if table.has_inverted_ratio else {}
    descriptions = [
        f"{role} from {prefixes.get(role, '')}{quote_text(name)}"
        for role, name in table.columns_by_role.items()
    ]
    message = (
        f"Read from {table.source.name}, with any intervals taken as 95%: "
        f"{format_list(descriptions)}."
    )
    if table.unused_columns:
        message += f" Not used, unless named with --map: {_format_names(table.unused_columns)}."
    return Finding("columns_read", message, "note", policy=NO_COUNTS)


def _build_horizon_finding(table: PublishedTable) -> Finding:
    groups = [
        f"{horizon} in {_format_names(labels, 3)}"
        for horizon, labels in table.labels_by_horizon.items()
    ]
    message = (
        f"The studies have different horizons in {quote_text(table.columns_by_role['horizon'])}: "
        f"{'; '.join(groups[:_MAX_LISTED_HORIZONS])}. Performance can change with the horizon, so "
        "the pooled estimates are averages over them. To avoid that, pool each horizon's rows."
    )
    return Finding("horizons_differ", message, "caution", policy=NO_COUNTS)


def _build_restored_se_findings(table: PublishedTable) -> Iterator[Finding]:
    for rows in zip(*(study.rows for study in table.studies), strict=True):
        descriptions = [
            f"{source} for {count} of {len(rows)}"
            for trait, source in SE_SOURCES.items()
            if (count := sum(trait in row.traits for row in rows))
        ]
        if descriptions:
            label = METRIC_REGISTRY[rows[0].measure].label
            message = f"{label}: a study's standard error was restored {format_list(descriptions)}."
            yield Finding("errors_restored", message, "note", policy=build_policy("cohort"))


def build_comparability_findings(comparability: Comparability) -> Iterator[Finding]:
    """Yield a finding for each difference between the studies that pooling ignores."""
    if comparability.has_shared_source:
        message = (
            "Some results come from the same data file. Pooling assumes that no patient is in two "
            "studies, and otherwise gives intervals that are too narrow."
        )
        yield Finding("same_data", message, "caution", policy=NO_COUNTS)
    if labels := comparability.non_external_labels:
        message = (
            f"In {_format_names(labels)}, the model is judged on patients from its own source, "
            "which flatters the pooled result as a guide to other places."
        )
        yield Finding("not_external", message, "caution", policy=NO_COUNTS)
    if comparability.may_include_development_cohort:
        message = (
            "Every cohort of a table of counts is pooled. If the model was built in one of them, "
            "that one flatters the result: run counts without it, with a predicted column."
        )
        yield Finding("development_pooled", message, "caution", policy=NO_COUNTS)
    if comparability.may_differ_in_cuts:
        message = (
            "The studies may cut their risk groups at different risks, so the pooled PSEP is an "
            "average over unlike groups. Validate each with the same --cuts."
        )
        yield Finding("cuts_differ", message, "note", policy=NO_COUNTS)
    if len(names := comparability.merged_model_names) > 1:
        message = (
            f"The studies name their model differently ({_format_names(names)}), and were pooled "
            "as one model. If they are different models, pool each by itself."
        )
        yield Finding("models_merged", message, "caution", policy=NO_COUNTS)
    if comparability.has_dropped_thresholds:
        message = (
            "Thresholds that only some studies have are not pooled. Validate each with the same "
            "--threshold."
        )
        yield Finding("thresholds_differ", message, "note", policy=NO_COUNTS)
    if len(codes := comparability.event_codes) > 1:
        message = (
            f"The studies code their event differently ({format_list([*map(quote_text, codes)])}). "
            "If these are different outcomes, the pooled results mean nothing."
        )
        yield Finding("outcomes_differ", message, "problem", policy=NO_COUNTS)
