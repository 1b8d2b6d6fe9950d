"""Computes the estimates of `counts`."""

from dataclasses import dataclass

from prognoval.analysis.grouped.performance import (
    GroupedAnalysisSpec,
    GroupedCohortResult,
    GroupedStudyResult,
    evaluate_study,
)
from prognoval.cohort.counts import load_counts
from prognoval.commands.counts.config import CountsConfig
from prognoval.commands.counts.predictive_values import (
    AccuracySpec,
    PredictiveValues,
    estimate_predictive_values,
)
from prognoval.core.cohort import GroupedCohort
from prognoval.core.errors import InputError
from prognoval.core.progress import ProgressCallback
from prognoval.core.summaries import SourceSummary


@dataclass(frozen=True, eq=False)
class GroupedTableAnalysis:
    """The results of each study in a table of counts."""

    spec: GroupedAnalysisSpec
    source: SourceSummary
    studies: tuple[GroupedStudyResult, ...]


def analyze(
    table: object, config: CountsConfig, progress: ProgressCallback
) -> GroupedTableAnalysis | PredictiveValues:
    """Evaluate each cohort of `table` or, without one, the test that `config` describes.

    Raises:
        InputError: If `table` is invalid, or if an option applies to none of its cohorts.
    """
    if isinstance(config, AccuracySpec):
        return estimate_predictive_values(config)
    cohorts, source = load_counts(table, config.read_options)
    cohorts_by_study: dict[str | None, list[GroupedCohort]] = {}
    for cohort in cohorts:
        cohorts_by_study.setdefault(cohort.study, []).append(cohort)
    studies: list[GroupedStudyResult] = []
    results: list[GroupedCohortResult] = []
    for study_cohorts in cohorts_by_study.values():
        studies.append(evaluate_study(study_cohorts, config.spec))
        results += studies[-1].cohorts
        progress("Measuring", len(results), len(cohorts))
    if config.spec.thresholds and not any(result.by_risk for result in results):
        raise InputError(
            "--threshold is a predicted risk, and this table has none. Add a `predicted` column, "
            "or leave it out to flag at each group, with --harm-threshold for net benefit."
        )
    config.spec.selection.check_applicable(
        [performance.target for result in results for performance in result.performances],
        config.dependent_options,
    )
    return GroupedTableAnalysis(config.spec, source, tuple(studies))
