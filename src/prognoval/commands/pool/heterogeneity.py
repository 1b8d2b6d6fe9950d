"""Runs the meta-regressions, subgroup analyses and tests of funnel plot asymmetry of `pool`."""

from collections.abc import Sequence
from dataclasses import dataclass

from prognoval.analysis.meta_analysis.asymmetry import AsymmetryTest, compute_asymmetry_test
from prognoval.analysis.meta_analysis.pooled_estimate import PooledEstimate
from prognoval.analysis.meta_analysis.pooling import MetaAnalysis
from prognoval.analysis.meta_analysis.regression import MetaRegression, regress_metric
from prognoval.analysis.meta_analysis.subgroups import SubgroupComparison, compare_subgroups
from prognoval.commands.pool.moderators import StudyCharacteristics
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_argument
from prognoval.reporting.sections.meta_analysis.section import select_main
from prognoval.stats.intervals import IntervalSettings


@dataclass(frozen=True, eq=False)
class HeterogeneityAnalysis:
    """What explains the differences between studies, for one model, cohort and horizon."""

    regressions: tuple[tuple[PooledEstimate, MetaRegression | str], ...]
    """Each metric with its meta-regression, or with the reason why it has none."""
    comparisons: tuple[SubgroupComparison, ...]
    asymmetry_tests: tuple[AsymmetryTest, ...]


def analyze_heterogeneity(
    pooled: MetaAnalysis, characteristics: StudyCharacteristics
) -> tuple[HeterogeneityAnalysis, ...]:
    """Analyse the main metrics of each scope of `pooled`.

    Raises:
        InputError: If no metric can be regressed on the moderators, or compared between subgroups.
    """
    analyses = tuple(
        _analyze_scope(
            [summary for summary in select_main(summaries) if summary.fit],
            characteristics,
            pooled.settings,
        )
        for summaries in pooled.summaries_by_scope
    )
    _check_any_fitted(
        [regression for analysis in analyses for _, regression in analysis.regressions],
        "--moderator",
        "Pass fewer moderators, merge categories, or add studies.",
    )
    comparisons = [comparison for analysis in analyses for comparison in analysis.comparisons]
    for moderator in characteristics.subgroups:
        _check_any_fitted(
            [item.regression for item in comparisons if item.moderator is moderator],
            f"--by {format_argument(moderator.name)}",
            "Each subgroup is a coefficient. For a number, pass --moderator.",
        )
    return analyses


def _analyze_scope(
    summaries: Sequence[PooledEstimate],
    characteristics: StudyCharacteristics,
    settings: IntervalSettings,
) -> HeterogeneityAnalysis:
    moderators, subgroups = characteristics.moderators, characteristics.subgroups
    return HeterogeneityAnalysis(
        tuple(
            (summary, regress_metric(summary, moderators, settings))
            for summary in summaries
            if moderators
        ),
        tuple(
            compare_subgroups(summary, column, settings, f"{column.name}=" * (len(subgroups) > 1))
            for column in subgroups
            for summary in summaries
        ),
        tuple(
            test
            for summary in summaries
            if summary.metric.depends_on_model
            and (test := compute_asymmetry_test(summary, settings))
        ),
    )


def _check_any_fitted(results: Sequence[MetaRegression | str], option: str, hint: str) -> None:
    if results and all(isinstance(result, str) for result in results):
        raise InputError(f"{option} cannot be fitted: {results[0]}. {hint}")
