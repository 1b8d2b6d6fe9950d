"""Words the notices from loading a cohort as findings."""

from collections.abc import Iterable
from functools import singledispatch

from prognoval.cohort.missing import format_missing_counts
from prognoval.cohort.similar_labels import format_similar_labels_hint
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import (
    format_argument,
    format_count,
    format_exact,
    format_number,
    format_percent,
    format_truncated_list,
    quote_text,
)
from prognoval.core.notices import (
    CohortNotice,
    EmptyClasses,
    FewImputations,
    FootnoteSkipped,
    HiddenRowsDropped,
    ImputedAcrossClusters,
    IncompletePatientsDiffer,
    LearnerRanksOnly,
    LearnerUsesAllColumns,
    MissingValuesPassed,
    NobodyCensored,
    NothingToImpute,
    OutsideRange,
    RepeatedIdsDetected,
    RepeatedScores,
    RowsDropped,
    SimilarLabels,
    SingleMeasurements,
    SmallPercentages,
    UnknownLevels,
    ValuesImputed,
)
from prognoval.reporting.sections.missing_values import build_contrast_finding


def build_notice_findings(notices: Iterable[CohortNotice]) -> list[Finding]:
    """Return one finding for each of `notices`, in the same order."""
    return [build_notice_finding(notice) for notice in notices]


@singledispatch
def build_notice_finding(notice: object) -> Finding:
    """Return the finding for one `CohortNotice`. Each type of notice registers its builder."""
    raise TypeError(f"No finding is registered for a notice of type {type(notice).__name__}.")


@build_notice_finding.register
def _build_hidden_rows_finding(notice: HiddenRowsDropped) -> Finding:
    message = f"--hidden-rows drop excluded {format_count(notice.row_count, 'hidden row')}."
    return Finding("hidden_rows_dropped", message, "note", policy=NO_COUNTS)


@build_notice_finding.register
def _build_footnote_finding(notice: FootnoteSkipped) -> Finding:
    rows = format_truncated_list([str(row) for row in notice.row_numbers])
    message = f"Text below the table was read as a footnote and not as data (row {rows})."
    return Finding("footnote_skipped", message, "note", policy=NO_COUNTS)


@build_notice_finding.register
def _build_dropped_rows_finding(notice: RowsDropped) -> Finding:
    verb = "was" if notice.dropped_count == 1 else "were"
    return Finding(
        "rows_dropped",
        f"{notice.dropped_count:,} of {notice.row_count:,} rows {verb} left out for missing values "
        f"({format_missing_counts(notice.missing_counts.items())}). The results may be biased if "
        "those patients differ from the rest.",
        policy=build_policy(
            "size",
            "exclusions",
            counts=(notice.dropped_count, *notice.missing_counts.values()),
            fallback="Some rows were left out for missing values, which may bias the results.",
        ),
    )


@build_notice_finding.register
def _build_incomplete_patients_finding(notice: IncompletePatientsDiffer) -> Finding:
    return build_contrast_finding(notice.summary)


@build_notice_finding.register
def _build_passed_missing_finding(notice: MissingValuesPassed) -> Finding:
    count, row_count = notice.incomplete_count, notice.row_count
    predicate = (
        f"have missing values in {format_truncated_list([*map(quote_text, notice.columns)])}. "
        "The model takes missing values, so it was given them as they are."
    )
    policy = build_policy(counts=(count, row_count - count), fallback=f"Some rows {predicate}")
    message = f"{count:,} of {row_count:,} rows {predicate}"
    return Finding("missing_values_passed", message, "note", policy=policy)


@build_notice_finding.register
def _build_nothing_to_impute_finding(_notice: NothingToImpute) -> Finding:
    message = "No value that can be imputed is missing."
    return Finding("nothing_to_impute", message, "note", policy=NO_COUNTS)


@build_notice_finding.register
def _build_imputation_finding(notice: ValuesImputed) -> Finding:
    repetitions = f"were imputed {notice.imputation_count} times"
    assumption = "This assumes that whether a value is missing depends only on"
    if notice.is_per_training_set:
        method = " in each training set, from its other columns and outcomes"
        interpretation = (
            "Patients who are tested have their gaps filled without their outcomes, so the "
            "results show how the model does when values are missing as they are here."
        )
    else:
        method = ", from the other columns and the outcome"
        method += ", compatibly with the model's terms" * notice.is_model_compatible
        interpretation = "The results show how the model does when every value is known."
    return Finding(
        "values_imputed",
        f"Missing values ({format_missing_counts(notice.missing_counts)}) {repetitions}{method}. "
        f"{assumption} those. {interpretation}",
        "note",
        policy=build_policy(
            "size",
            "exclusions",
            counts=(count for _, count in notice.missing_counts),
            fallback=f"Missing values {repetitions}. {assumption} the other columns and the "
            "outcome.",
        ),
    )


@build_notice_finding.register
def _build_few_imputations_finding(notice: FewImputations) -> Finding:
    proportion = notice.incomplete_proportion
    return Finding(
        "few_imputations",
        f"{format_percent(proportion)} of the rows lack a value, so with {notice.imputation_count} "
        "imputations the results vary from seed to seed. Pass --imputations "
        f"{round(100 * proportion)} for a report.",
        "note",
        policy=build_policy(
            "size",
            "exclusions",
            fallback="With so few imputations, results vary from seed to seed.",
        ),
    )


@build_notice_finding.register
def _build_clustered_imputation_finding(notice: ImputedAcrossClusters) -> Finding:
    message = (
        "The imputation treats rows as independent, which makes clusters and centres look more "
        "alike than they are."
    )
    if notice.can_pool_imputations:
        message += " For a multilevel imputation, make it elsewhere and pass --imputation."
    return Finding("imputed_across_clusters", message, policy=NO_COUNTS)


@build_notice_finding.register
def _build_single_measurement_finding(notice: SingleMeasurements) -> Finding:
    counts = notice.patient_counts
    descriptions = [f"{quote_text(name)} for {count:,}" for name, count in counts.items() if count]
    return Finding(
        "one_measurement",
        "Some patients were measured only once by the landmark of "
        f"{format_exact(notice.landmark)}, so their trend was taken to be 0: "
        f"{format_truncated_list(descriptions)}.",
        policy=build_policy(
            counts=counts.values(),
            fallback="Some patients were measured only once, so their trend was taken to be 0.",
        ),
    )


@build_notice_finding.register
def _build_detected_id_finding(notice: RepeatedIdsDetected) -> Finding:
    message = (
        f"Rows with the same {quote_text(notice.column)} were taken to be one patient, and were "
        "clustered. If they are different patients, pass --id none."
    )
    return Finding("repeated_ids", message, "note", policy=NO_COUNTS)


@build_notice_finding.register
def _build_repeated_scores_finding(notice: RepeatedScores) -> Finding:
    message = (
        f"Column {quote_text(notice.time_column)} shows that each patient was scored many times, "
        "hours or less apart. These results count scores and not patients, and any score from "
        "after the event inflates them. To evaluate such a score, use prognoval alerts."
    )
    return Finding("repeated_scores", message, "problem", policy=NO_COUNTS)


@build_notice_finding.register
def _build_similar_labels_finding(notice: SimilarLabels) -> Finding:
    location = (
        "Among the centres" if notice.column is None else f"In column {quote_text(notice.column)}"
    )
    message = f"{location}, {format_similar_labels_hint(notice.groups)}"
    return Finding("similar_labels", message, policy=NO_COUNTS)


@build_notice_finding.register
def _build_no_censoring_finding(notice: NobodyCensored) -> Finding:
    message = (
        f"Column {quote_text(notice.column)} holds {format_truncated_list(notice.levels)}. It was "
        f"read with {notice.event_level} as the event, "
        f"{format_truncated_list(notice.competing_levels)} as competing, and nobody censored. "
        "If that is wrong, pass --censored, such as --censored "
        f"{format_argument(notice.suggested_censored_value)}."
    )
    return Finding("nobody_censored", message, policy=NO_COUNTS)


@build_notice_finding.register
def _build_small_percentages_finding(notice: SmallPercentages) -> Finding:
    message = (
        f"Column {quote_text(notice.column)} was read as percentages, so no risk is above 1%. If "
        "it holds probabilities, as spreadsheet cells formatted as percentages do, leave out "
        "--percent."
    )
    return Finding("small_percentages", message, model=notice.model, policy=NO_COUNTS)


@build_notice_finding.register
def _build_empty_classes_finding(notice: EmptyClasses) -> Finding:
    message = (
        f"Column {quote_text(notice.column)} has no patients in "
        f"{format_truncated_list([*map(quote_text, notice.classes)])}, which --order names."
    )
    return Finding("empty_class", message, "note", notice.model, policy=build_policy("groups"))


@build_notice_finding.register
def _build_unknown_levels_finding(notice: UnknownLevels) -> Finding:
    message = (
        f"Column {quote_text(notice.column)} has levels that the model {quote_text(notice.model)} "
        "was not fitted on, so it predicts for those rows as for an unknown level. Check the "
        "column's coding."
    )
    return Finding("unknown_levels", message, "caution", notice.model, policy=NO_COUNTS)


@build_notice_finding.register
def _build_range_finding(notice: OutsideRange) -> Finding:
    count = notice.above_count + notice.below_count
    counts = count, notice.row_count - count
    sides = {"above": notice.above_count, "below": notice.below_count}
    direction = " and ".join(side for side, side_count in sides.items() if side_count)
    bounds = " to ".join(map(format_exact, notice.bounds))
    unit = f" {notice.unit}" if notice.unit else ""
    opening = f"Column {quote_text(notice.column)} is outside the model's range of {bounds}{unit}"
    message = f"{opening} in {count:,} of {notice.row_count:,} rows, which lie {direction} it."
    if notice.rounded_median is not None:
        cause = "so it may be in another unit."
        return Finding(
            "unit_error",
            f"{message} Its median is about {format_number(notice.rounded_median)}, {cause}",
            "problem",
            notice.model,
            policy=build_policy("size", counts=counts, fallback=f"{opening} in most rows, {cause}"),
        )
    caveat = "They were used as they are, though the model may not hold for them."
    return Finding(
        "outside_range",
        f"{message} {caveat}",
        model=notice.model,
        policy=build_policy("size", counts=counts, fallback=f"{opening} in some rows. {caveat}"),
    )


@build_notice_finding.register
def _build_all_columns_finding(notice: LearnerUsesAllColumns) -> Finding:
    columns = format_truncated_list([*map(quote_text, notice.columns)], 20)
    message = (
        f"The learner was given every other column: {columns}. If one is an id, or is known only "
        "after the outcome, name the rest with --predictors."
    )
    return Finding("all_columns", message, policy=NO_COUNTS)


@build_notice_finding.register
def _build_ranking_only_finding(notice: LearnerRanksOnly) -> Finding:
    message = f"Only the learner's ranking of patients is judged, because {notice.reason}."
    return Finding("ranking_only", message, "note", policy=NO_COUNTS)
