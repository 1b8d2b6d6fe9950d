"""Analyzes one evaluation overall, and by subgroup, centre and period."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.horizon_result import HorizonResult, analyze_horizon
from prognoval.analysis.evaluation.time_resolution import CoarseTimes, diagnose_coarse_times
from prognoval.core.study_design import StudyDesign
lazy from prognoval.analysis.evaluation.drift import DriftAnalysis, analyze_drift
lazy from prognoval.analysis.evaluation.strata import CentreAnalysis, analyze_centres
lazy from prognoval.analysis.evaluation.subgroups import SubgroupAnalysis, analyze_subgroups
lazy from prognoval.analysis.transportability.analyzer import TransportabilityAnalyzer

if TYPE_CHECKING:
    # A dataclass evaluates its annotations, which would resolve a lazy import of the model kinds.
    from prognoval.analysis.transportability.results import (
        HorizonTransportability,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class HorizonValidation:
    """The results of one cohort at one horizon."""

    overall: HorizonResult
    coarse_times: CoarseTimes | None
    subgroups: tuple[SubgroupAnalysis, ...]
    centres: CentreAnalysis | None
    drift: DriftAnalysis | None
    transportability: HorizonTransportability | None


def analyze_evaluation(
    evaluation: CohortEvaluation, analyzer: TransportabilityAnalyzer | None
) -> HorizonValidation:
    """Return the results of `evaluation`, compared with the development data by `analyzer`."""
    design = evaluation.cohort.design
    overall = analyze_horizon(evaluation)
    axes = {
        index: diagram.axis
        for index, model in enumerate(overall.models)
        for diagram in model.calibration_diagrams
        if diagram.method == "logistic"
    }
    return HorizonValidation(
        overall=overall,
        coarse_times=diagnose_coarse_times(evaluation.cohort, evaluation.horizon),
        subgroups=tuple(_analyze_subgroup_columns(evaluation)),
        centres=None if design.centre is None else analyze_centres(evaluation, design.centre, axes),
        drift=_analyze_periods(evaluation),
        transportability=analyzer.analyze_horizon(evaluation) if analyzer else None,
    )


def _has_several_partitions(design: StudyDesign) -> bool:
    """Return whether a stratum's label needs the name of its column to be unambiguous."""
    return len(design.subgroups) + (design.period is not None) > 1


def _analyze_subgroup_columns(evaluation: CohortEvaluation) -> Iterator[SubgroupAnalysis]:
    design = evaluation.cohort.design
    is_prefixed = _has_several_partitions(design)
    for column, levels in design.subgroups.items():
        if analysis := analyze_subgroups(evaluation, column, levels, is_prefixed=is_prefixed):
            yield analysis


def _analyze_periods(evaluation: CohortEvaluation) -> DriftAnalysis | None:
    design = evaluation.cohort.design
    if design.period is None:
        return None
    years = dict(zip(design.period.levels, design.period_years, strict=True))
    is_prefixed = _has_several_partitions(design)
    return analyze_drift(evaluation, design.period, years, is_prefixed=is_prefixed)
