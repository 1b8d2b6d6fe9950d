"""Extracts the studies to pool from reports and results files."""

import os
from dataclasses import replace
from typing import TypeGuard

from prognoval.commands.pool.study_estimates import StudyEstimates
from prognoval.core.errors import InputError
from prognoval.core.estimate import DEVELOPMENT, Estimate
from prognoval.core.outcome import OutcomeKind
from prognoval.core.paths import expand_path
from prognoval.core.report import Report
from prognoval.metrics.registry import METRIC_REGISTRY, get_metric
from prognoval.reporting.results_file import load_results

type SavedResult = Report | str | os.PathLike[str]


def is_saved_result(source: object) -> TypeGuard[SavedResult]:
    """Return whether `source` is a report or a results file, and not a published table."""
    if isinstance(source, str | os.PathLike):
        return expand_path(source).suffix.lower() == ".json"
    return isinstance(source, Report)


def load_saved_studies(source: SavedResult) -> list[StudyEstimates]:
    """Return a study for each cohort of `source`, with its overall, corrected estimates.

    Raises:
        InputError: If `source` is damaged, or holds no estimate that can be pooled.
    """
    if isinstance(source, Report):
        return _extract_studies(source, source.source.name if source.source else "result")
    path = expand_path(source)
    return _extract_studies(load_results(path), path.stem)


def _extract_studies(report: Report, name: str) -> list[StudyEstimates]:
    profile = report.profile
    if profile.is_meta_analysis or profile.is_hypothetical or profile.evaluates_alerts:
        raise InputError(f"{name} holds results of {report.command}. Give those of validations.")
    if not 0 < report.level < 1:
        raise InputError(f"{name} is damaged: its level is not between 0 and 1. Write it again.")
    rows_by_cohort: dict[str | None, list[Estimate]] = {}
    for row in filter(_is_poolable, report.measures):
        kind = report.outcome_type if row.outcome_class is None else None
        metric = get_metric(row.measure, OutcomeKind(kind) if kind else None)
        pooled_row = replace(row, measure=metric.name, cohort=None, stage=None, p_value=None)
        if "case_control" in row.traits:
            pooled_row = replace(
                pooled_row, estimate=None, se=None, lower=None, upper=None, note=None
            )
            pooled_row = replace(pooled_row, reason="it is a case-control sample", traits=())
        rows_by_cohort.setdefault(row.cohort, []).append(_check_estimate(pooled_row, name))
    if not rows_by_cohort:
        raise InputError(f"{name} holds no measure that can be pooled. Leave it out.")
    return [
        StudyEstimates(
            name if len(rows_by_cohort) == 1 else str(cohort), tuple(rows), report.level, report
        )
        for cohort, rows in rows_by_cohort.items()
    ]


def _is_poolable(row: Estimate) -> bool:
    is_between_cohorts = row.cohort is not None and row.versus is not None
    return (
        row.measure in METRIC_REGISTRY
        and row.centre is None
        and row.subgroup is None
        and row.stage in (None, "corrected")
        and not is_between_cohorts
        and row.versus != DEVELOPMENT  # Every study's change would share that cohort's error.
    )


def _check_estimate(row: Estimate, name: str) -> Estimate:
    metric = METRIC_REGISTRY[row.measure]
    low, high = metric.difference_bounds if row.versus else metric.bounds
    values = [
        value for value in (low, row.lower, row.estimate, row.upper, high) if value is not None
    ]
    if row.estimate is not None and (values != sorted(values) or not 0 <= (row.se or 0) < 1e100):
        raise InputError(f"{name} is damaged: its {row.measure} is impossible. Write it again.")
    return row
