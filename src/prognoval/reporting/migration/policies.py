"""The disclosure policy of each finding, table and plot of a results file that states none."""

import re
from collections.abc import Iterator
from dataclasses import replace

from prognoval.core.disclosure import (
    ESTIMATES,
    NO_COUNTS,
    UNCHECKED,
    ContentKind,
    DisclosurePolicy,
    DisclosureTopic,
    build_policy,
)
from prognoval.core.elements import Plot, Table
from prognoval.core.finding import Finding
from prognoval.core.report import Report
from prognoval.reporting.migration.facts import parse_counts

_CODES_BY_TOPICS: frozendict[tuple[DisclosureTopic, ...], str] = frozendict(
    {
        (): """all_columns assumes_randomisation case_control claims_not_compared columns_read
            conversion_not_validated cuts_differ development_pooled few_centres few_replicates
            few_studies forest_shortened imputed_across_clusters looks_after_receipt
            marker_in_model measures_absent model_rule models_merged needs_conversion
            needs_external_validation no_conversion no_protocol no_receipt not_compared
            not_external nothing_to_impute optimistic_design other_development_cohort
            ignores_competing_events other_landmark
            outcomes_differ overlap_unknown own_cohort pooled_separately possible_leak ranking_only
            receipt_matches same_data similar_labels single_split small_percentages
            smaller_training_set thresholds_differ verdicts_ignore_wald nobody_censored
            stray_event_code risks_not_compared rows_shuffled not_drawn
            small_counts_hidden no_intervals""",
        ("cohort",): """few_events few_pairs no_censoring one_outcome reweighed uneven_weights
            arms_differ errors_restored expected_disagrees""",
        ("measures",): """assays_differ cannot_tell drift_borne
            fails_without_drift fewer_knots gain_uncertain interaction_from_curve large_optimism
            marker_adds marker_curves marker_not_shown marker_ranks_better marker_redundant
            miscalibrated model_better model_worse needs_shrinkage odds_ratio_needed predictive
            prognostic prognostic_and_predictive ranking_not_shown reversed_ranking
            risks_too_high risks_too_low shrunk shrunk_to_nothing significant_but_useless
            too_extreme too_timid trial_too_small uneven_scatter unstable_risks unstable_selection
            weak_correlation cut_cost original_not_assessed heterogeneity narrow_pooled_interval
            gain_seems_small resamples_failed resample_rule interaction_from_scale""",
        ("groups",): """empty_class empty_group fewer_groups groups_merged less_separation
            order_not_held small_group psep_rose""",
        ("thresholds",): """net_harm patients_cross rule_changes_nothing rule_gains rule_not_shown
            threshold_outside_range""",
        # How often a resample lacks a kind of patient tells how few there are.
        ("measures", "groups", "thresholds"): "bootstrap_failures measure_failed not_estimable",
        ("measures", "refits"): "equation_departs",
        ("groups", "development"): "psep_fell",
        ("measures", "development"): "below_expected discrimination_fell",
        ("subgroups",): "drift small_subgroup subgroup_differs",
        ("centres",): """centres_adjusted centres_left_out small_centres small_studies
            studies_adjusted studies_left_out""",
        ("centres", "groups", "thresholds"): "criterion_by_place",
        ("cohort", "exclusions"): "few_imputations rows_dropped values_imputed",
        ("cohort", "follow_up"): "few_followed",
        ("cohort", "parameters"): "events_per_parameter_under",
    }
)
_TOPICS = frozendict(
    {code: topics for topics, codes in _CODES_BY_TOPICS.items() for code in codes.split()}
)
_MAY_QUOTE_CUTS = frozenset(
    {"model_better", "model_worse", "marker_adds", "gain_uncertain", "gain_seems_small"}
    | {"significant_but_useless", "cut_cost", "heterogeneity", "large_optimism", "drift_borne"}
)
_CUT_MEASURE = re.compile(r"(?i)sensitivity|specificity|[pn]pv|net benefit|flagged|psep|group")

_RANGE = r"(Column .* is outside the model's range of .*) in [\d,]+ of [\d,]+ rows?, which lie"
_FALLBACKS = frozendict(
    outside_range=(_RANGE, "{} in some rows, which were used as they are."),
    unit_error=(_RANGE, "{} in most rows, so it may be in another unit."),
    rows_dropped=("", "Some rows were left out for missing values, which may bias the results."),
    values_imputed=(r".*\) were imputed (\d+ times.*)", "Missing values were imputed {}"),
    few_imputations=("", "With so few imputations, the results vary from seed to seed."),
    few_events=("", "There are too few events to tell much."),
    one_outcome=("", "Some measures need more patients with each outcome."),
    lone_patient=("", "Some very small parts of the cohort have no results of their own."),
    patients_selected=(r"(The patients were selected by .*), which leaves out", "{}."),
    few_followed=("", "Few patients are still followed at the horizon. Consider an earlier one."),
    few_clusters=("", "There are few clusters, so the intervals may be too narrow."),
    small_subgroup=("", "Some subgroups have few events, so a real difference could be missed."),
    small_centres=("", "Some centres have few events, and pooling is rough for those."),
    small_studies=("", "Some studies have few events, and pooling is rough for those."),
    small_group=("", "An extreme risk group is small, so PSEP is imprecise."),
    centres_left_out=("", "Some centres were left out of one measure or more."),
    centres_adjusted=("", "Some centres were kept in the pooling by an adjustment."),
    certain_risks=("", "Some patients had a risk of exactly 0 or 1, which can sway measures."),
    overlap=(
        r".* are in the development cohort too: (.*)",
        "Some or all of the patients are in the development cohort too: {}",
    ),
    incomplete_patients_differ=("", "The patients with missing values differ from the rest."),
    measure_failed=("", "Some measures could not be taken in every resample."),
    not_estimable=("", "Some measures cannot be estimated."),
)
"""By a finding's code, a pattern for the safe parts of its message, and the fallback's template."""

_ESTIMATE_TABLES = """absolute accuracy agreement association calibration centres cut_cost decisions
    development other_cut_cost differences discrimination gains index_spread landmarks
    main_changes main_differences main_pooled other_gains periods pooled reclassification relative
    risk_model risk_movement rule separation studies subgroup_differences subgroup_thresholds
    subgroups summary thresholds"""

_TABLES_BY_TOPICS: frozendict[tuple[DisclosureTopic, ...], str] = frozendict(
    {
        (): "log",
        ("measures",): "closed_test selection shrinkage stability",
        ("measures", "refits"): "coefficients equation_tests variables",
        ("measures", "development"): "expected explanation",
        ("measures", "groups", "thresholds"): "failures test_sets",
        ("cohort", "exclusions"): "missing_values",
        ("centres",): "adjusted left_out",
    }
)


def _build_measures_policy(content: ContentKind) -> DisclosurePolicy:
    return DisclosurePolicy(content=content, topics=("measures",))


TABLE_POLICIES = frozendict(
    {
        **dict.fromkeys(_ESTIMATE_TABLES.split(), ESTIMATES),
        **{
            name: build_policy(*topics)
            for topics, names in _TABLES_BY_TOPICS.items()
            for name in names.split()
        },
        "groups": DisclosurePolicy(content="risk_groups"),
        "group_tests": DisclosurePolicy(content="all_risk_groups"),
        "questions": DisclosurePolicy(content="questions", topics=("measures", "refits")),
        "drift": _build_measures_policy("period_trend"),
        "benefit_groups": _build_measures_policy("benefit_groups"),
        "cohort": DisclosurePolicy(content="characteristics"),
        "clinical_criteria": DisclosurePolicy(content="criteria"),
        "statistical_criteria": DisclosurePolicy(content="criteria"),
        "flow": DisclosurePolicy(content="derived"),
        "landmark_patients": DisclosurePolicy(content="derived"),
    }
)
PLOT_POLICIES = frozendict(
    {
        **dict.fromkeys(
            ("roc", "decision", "precision_recall"), _build_measures_policy("cut_curve")
        ),
        **dict.fromkeys(("calibration", "cox_calibration"), _build_measures_policy("calibration")),
        **dict.fromkeys(
            ("subgroup_calibration", "subgroup_cox_calibration"),
            DisclosurePolicy(content="calibration", topics=("measures", "subgroups")),
        ),
        **dict.fromkeys(
            ("risks_by_outcome", "index_spread", "risk_movement"),
            _build_measures_policy("histogram"),
        ),
        **dict.fromkeys(("risk_by_arm", "benefit", "stability"), build_policy("measures")),
        **dict.fromkeys(
            ("limits_of_agreement", "assay_lines"), build_policy("measures", counts=(10,))
        ),
        "predictiveness": _build_measures_policy("predictiveness"),
        "event_curves": _build_measures_policy("event_curves"),
        "psep_over_time": _build_measures_policy("risk_difference_curve"),
        "groups": _build_measures_policy("all_risk_groups"),
        "benefit_groups": _build_measures_policy("benefit_groups"),
        "calibration_together": DisclosurePolicy(content="derived"),
    }
)
_PLOT_POLICIES_BY_PREFIX = frozendict(
    forest=DisclosurePolicy(content="forest"), drift=ESTIMATES, landmark=ESTIMATES
)


def migrate_finding(finding: Finding) -> Finding:
    """Return `finding` with the policy of its code."""
    topics = _TOPICS.get(finding.code.rstrip("_0123456789"))
    if topics == ():
        return replace(finding, policy=NO_COUNTS)
    if topics and finding.code in _MAY_QUOTE_CUTS and _CUT_MEASURE.search(finding.message):
        topics = (*topics, "groups", "thresholds")
    pattern, template = _FALLBACKS.get(finding.code, ("", ""))
    match = re.match(pattern, finding.message, re.DOTALL)
    policy = UNCHECKED if topics is None else build_policy(*topics)
    fallback = template.format(*match.groups()) if match else ""
    return replace(finding, policy=replace(policy, fallback=fallback))


_PROPORTION_NAMES = {
    "Observed risk": "observed_risk",
    "Risk in the worst group": "p_worst",
    "Risk in the best group": "p_best",
}


def migrate_table(table: Table, report: Report) -> Table:
    """Return `table`, which belongs to `report`, with the policy of its name."""
    policy = TABLE_POLICIES.get(table.name, UNCHECKED)
    if table.name == "cohort":
        return replace(table, policy=replace(policy, row_groups=_parse_column_names(table)))
    if table.name == "development":
        measures = (_PROPORTION_NAMES.get(str(row.get("measure")), "") for row in table.rows)
        policy = replace(policy, row_groups=tuple(measures))
    if table.name == "missing_values":
        policy = replace(policy, counts=tuple(_list_missing_counts(table)))
    if table.name == "case_mix":
        size, development = report.cohort_summary.size, report.cohort_summary.development
        totals = {
            "here": size.count if size else None,
            "development": development.patient_count if development else None,
        }
        policy = build_policy("size", "columns", counts=_compute_implied_counts(table, totals))
    if table.name == "incomplete_patients":
        totals = {
            column.key: next(iter(parse_counts(column.label)), 1)
            for column in table.columns
            if column.key in ("complete", "incomplete")
        }
        counts = _compute_implied_counts(table, totals)
        policy = build_policy("cohort", "exclusions", "columns", counts=counts)
    return replace(table, policy=policy)


def _list_missing_counts(table: Table) -> Iterator[float]:
    for row in table.rows:
        cells = (row.get(key) for key in ("missing", "imputed"))
        missing, imputed = (cell if isinstance(cell, int | float) else 0 for cell in cells)
        yield from (missing, imputed, missing - imputed)


def _parse_column_names(table: Table) -> tuple[str, ...]:
    labels = ((str(row.get("characteristic")), "share" in row) for row in table.rows)
    return tuple(label.partition(": ")[0] if is_level else label for label, is_level in labels)


def _compute_implied_counts(table: Table, totals: dict[str, int | None]) -> tuple[float, ...]:
    return tuple(
        count
        for key, total in totals.items()
        if total
        for count in (total, *table.compute_implied_counts(key, total))
    )


def migrate_plot(plot: Plot) -> Plot:
    """Return `plot` with the policy of its name."""
    by_prefix = _PLOT_POLICIES_BY_PREFIX.get(plot.name.partition("_")[0])
    policy = by_prefix or PLOT_POLICIES.get(plot.name, UNCHECKED)
    series = tuple(
        replace(line, **_parse_series_label(plot, line.label))  # type: ignore[arg-type]
        for line in plot.figure.series
    )
    return replace(plot, policy=policy, figure=replace(plot.figure, series=series))


def _parse_series_label(plot: Plot, label: str) -> dict[str, str]:
    if plot.name == "roc" and label != "Chance":
        return {"model": plot.model or label}
    if plot.name == "risks_by_outcome":
        return {"population": "controls" if label == "No event" else "events"}
    return (
        {"population": "development"}
        if (plot.name, label) == ("index_spread", "Development")
        else {}
    )
