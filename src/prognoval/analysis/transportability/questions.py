"""The statistics that answer the six questions of Altman and Royston (2000, section 4.5)."""

from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.group_order import has_reversal
from prognoval.analysis.evaluation.performance import ModelPerformance
from prognoval.analysis.evaluation.risk_groups import RiskGroupResult, analyze_risk_groups
from prognoval.analysis.transportability.budget import allocate_aspect_budget
from prognoval.analysis.transportability.stratum_checks import (
    ChecksByStratum,
    check_equation,
    find_miscalibrated_strata,
    pool_slopes,
)
from prognoval.core.arrays import FloatArray
from prognoval.core.inputs import ModelInputs
from prognoval.models.kinds import Model, StratifiedModel
from prognoval.stats.intervals import Interval


@dataclass(frozen=True, eq=False, kw_only=True)
class QuestionResults:
    """The results of one model file at one horizon."""

    performance: ModelPerformance
    is_points: bool
    equations: ChecksByStratum
    index_slope: Interval | str
    is_oe_ratio_rejected: bool
    miscalibrated_strata: Mapping[str, float]
    """The O/E ratio of each stratum, by label, in which it differs significantly from 1."""
    is_calibration_slope_rejected: bool
    groups: RiskGroupResult | None
    """None unless there are at least two risk groups."""
    has_group_reversal: bool


def analyze_questions(
    model: Model,
    inputs: ModelInputs,
    index: FloatArray,
    evaluation: CohortEvaluation,
    position: int,
) -> QuestionResults:
    """Refit `model` with `index` as an offset, and test its calibration and its risk groups.

    `position` is that of the model among the targets of `evaluation`.
    """
    performance, settings = evaluation.performances[position], evaluation.interval_settings
    target, budget = performance.target, allocate_aspect_budget(settings)
    equations = check_equation(model, inputs, index, evaluation, position)
    groups = analyze_risk_groups(target, settings) if target.grouping else None
    if groups and groups.group_count < 2:
        groups = None
    oe_ratio, slope = map(performance.get_interval, ("oe_ratio", "calibration_slope"))
    oe_budget, miscalibrated_strata = budget, {}
    if oe_ratio and isinstance(model, StratifiedModel):
        oe_budget = budget.split(2)
        miscalibrated_strata = find_miscalibrated_strata(
            model, inputs, evaluation, position, oe_budget
        )
    return QuestionResults(
        performance=performance,
        is_points=model.kind == "points",
        equations=equations,
        index_slope=pool_slopes(equations, evaluation),
        is_oe_ratio_rejected=bool(oe_ratio and oe_budget.rejects_oe_ratio(oe_ratio)),
        miscalibrated_strata=miscalibrated_strata,
        is_calibration_slope_rejected=bool(slope and budget.rejects(slope, 1)),
        groups=groups,
        has_group_reversal=bool(
            groups
            and groups.order_violations
            and has_reversal(groups.observed_risks, groups.ratios, budget)
        ),
    )
