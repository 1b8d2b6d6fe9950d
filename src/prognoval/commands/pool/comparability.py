"""Aligns the studies to pool, and records the ways in which they may not be comparable."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prognoval.commands.pool.study_estimates import StudyEstimates
from prognoval.core.errors import InputError
from prognoval.core.estimate import Estimate
from prognoval.core.formatting import format_exact, format_list, quote_text
from prognoval.core.recorded_settings import RecordedSettings
from prognoval.core.verdicts import ValidationSetting
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.verdicts.evidence import get_weakest_setting

_NON_EXTERNAL_SETTINGS = ("apparent", "internal")


@dataclass(frozen=True, kw_only=True)
class Comparability:
    """What the studies have in common, and the differences that pooling them ignores."""

    shared_options: Mapping[str, object]
    """The options that determine the meaning of a result, which the pooled report inherits."""
    setting: ValidationSetting | None
    """The weakest validation setting. It is external only if that of every study is."""
    has_shared_source: bool
    """Several results were computed from one data file."""
    non_external_labels: tuple[str, ...]
    may_include_development_cohort: bool
    """Several studies are the cohorts of one table of counts."""
    may_differ_in_cuts: bool
    merged_model_names: tuple[str, ...]
    """The different names under which the studies give the one pooled model."""
    has_dropped_thresholds: bool
    event_codes: tuple[str, ...]
    """The distinct values of --cause and --positive. Hospitals may code one event differently."""


def align_studies(studies: Sequence[StudyEstimates]) -> tuple[list[StudyEstimates], Comparability]:
    """Unify the model's name if each study has one model, and keep only the shared thresholds.

    Raises:
        InputError: If two studies are duplicates, or differ in their time unit, harm threshold or
            landmark.
    """
    reports = {study.label: study.report for study in studies if study.report}
    all_settings = [report.settings for report in reports.values()]
    shared_options = _find_shared_options(all_settings)
    _check_no_duplicates(studies)
    renamed_studies, merged_model_names = _merge_model_names(studies)
    aligned_studies = _keep_shared_thresholds(renamed_studies)
    distinct_reports = {id(report): report for report in reports.values()}.values()
    sources = (report.source for report in distinct_reports)
    hashes = [source.sha256 for source in sources if source and source.sha256]
    cohort_counts = Counter(
        id(report) for report in reports.values() if report.profile.has_group_counts
    )
    event_codes = {code.casefold() for settings in all_settings for code in settings.event_codes}
    return aligned_studies, Comparability(
        shared_options=shared_options,
        setting=_find_weakest_setting(studies),
        has_shared_source=len(set(hashes)) < len(hashes),
        non_external_labels=tuple(
            label for label, report in reports.items() if report.setting in _NON_EXTERNAL_SETTINGS
        ),
        may_include_development_cohort=any(count > 1 for count in cohort_counts.values()),
        may_differ_in_cuts=_may_differ_in_cuts(studies),
        merged_model_names=merged_model_names,
        has_dropped_thresholds=any(
            len(aligned.rows) < len(study.rows)
            for aligned, study in zip(aligned_studies, studies, strict=True)
        ),
        event_codes=tuple(sorted(event_codes)),
    )


def _find_shared_options(all_settings: Sequence[RecordedSettings]) -> dict[str, object]:
    units = sorted(filter(None, {settings.time_unit for settings in all_settings}))
    if len(units) > 1:
        raise InputError(
            f"The results count time in {format_list(units)}, so their horizons cannot be matched. "
            "Validate each in one unit."
        )
    harm_thresholds = sorted(filter(None, {settings.harm_threshold for settings in all_settings}))
    if len(harm_thresholds) > 1:
        values = format_list([*map(format_exact, harm_thresholds)])
        raise InputError(
            f"The results have a --harm-threshold of {values}, so their net benefits measure "
            "different things. Validate each with the same one."
        )
    if len({settings.specificity_range for settings in all_settings}) > 1:
        raise InputError(
            "The results differ in --specificity-range, so their partial AUCs measure different "
            "things. Validate each with the same one."
        )
    landmarks = {settings.landmarks for settings in all_settings}
    if len(landmarks) > 1 or any(len(times) > 1 for times in landmarks):
        raise InputError(
            "The results are for different landmarks, whose populations differ and may overlap. "
            "Validate each with the same single --landmark."
        )
    values_by_option: dict[str, Sequence[object]] = {
        "time_unit": units,
        "harm_threshold": harm_thresholds,
    }
    return {name: values[0] for name, values in values_by_option.items() if values}


def _check_no_duplicates(studies: Sequence[StudyEstimates]) -> None:
    labels_by_rows: dict[tuple[Estimate, ...], str] = {}
    for study in (study for study in studies if study.report):
        if (first_label := labels_by_rows.setdefault(study.rows, study.label)) != study.label:
            raise InputError(
                f"{quote_text(first_label)} and {quote_text(study.label)} hold the same results, "
                "which would count their patients twice. Give one."
            )


def _merge_model_names(
    studies: Sequence[StudyEstimates],
) -> tuple[Sequence[StudyEstimates], tuple[str, ...]]:
    """Return the studies, with no model name if each has one model, and the names removed."""
    names_by_study = [{row.model for row in study.rows} for study in studies]
    all_names = set.union(*names_by_study)
    has_several_sources = len({id(study.report) for study in studies}) > 1
    has_one_model_each = all(len(names) == 1 for names in names_by_study)
    if not (len(all_names) > 1 and has_several_sources and has_one_model_each):
        return studies, ()
    renamed_studies = [
        replace(study, rows=tuple(replace(row, model=None) for row in study.rows))
        for study in studies
    ]
    return renamed_studies, tuple(sorted(filter(None, all_names)))


def _keep_shared_thresholds(studies: Sequence[StudyEstimates]) -> list[StudyEstimates]:
    """Drop each threshold that some study lacks.

    Default thresholds depend on a cohort's risk, so the cohorts that share one are a biased sample.
    """
    keys_by_study = [
        {(row.model, row.horizon, row.outcome_class, row.threshold) for row in study.rows}
        for study in studies
    ]
    scope_counts = Counter(scope for keys in keys_by_study for scope in {key[:-1] for key in keys})
    key_counts = Counter(key for keys in keys_by_study for key in keys)

    def is_shared(row: Estimate) -> bool:
        scope = row.model, row.horizon, row.outcome_class
        return row.threshold is None or key_counts[*scope, row.threshold] == scope_counts[scope]

    return [replace(study, rows=tuple(filter(is_shared, study.rows))) for study in studies]


def _find_weakest_setting(studies: Sequence[StudyEstimates]) -> ValidationSetting | None:
    reports = [study.report for study in studies if study.report]
    for verdicts in filter(None, (report.verdicts for report in reports)):
        if any(
            case.development for case in (*verdicts.clinical.cases, *verdicts.statistical.cases)
        ):
            return "apparent"
    settings = [report.setting for report in reports if report.setting]
    setting = get_weakest_setting(*settings)
    return None if setting == "external" and len(settings) < len(studies) else setting


def _may_differ_in_cuts(studies: Sequence[StudyEstimates]) -> bool:
    cuts = {study.report.settings.cuts for study in studies if study.report}
    are_classes = all(
        study.report.profile.has_group_counts or study.report.settings.class_columns
        for study in studies
        if study.report
        and any(METRIC_REGISTRY[row.measure].section == "groups" for row in study.rows)
    )
    return not are_classes and (len(cuts) > 1 or cuts == {None})
