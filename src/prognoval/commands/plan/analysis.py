"""Computes the kind of plan that the config describes."""

from prognoval.commands.plan.config import PlanConfig
from prognoval.commands.plan.development import (
    DevelopmentPlan,
    DevelopmentPlanSpec,
    compute_development_plan,
)
from prognoval.commands.plan.outcome_types import OutcomeTypePlan, compute_outcome_type_plan
from prognoval.commands.plan.precision import (
    PrecisionPlan,
    PrecisionPlanSpec,
    compute_precision_plan,
)
from prognoval.commands.plan.verdict_simulation import (
    VerdictPlan,
    VerdictPlanSpec,
    compute_verdict_plan,
)
from prognoval.core.progress import ProgressCallback

type Plan = DevelopmentPlan | PrecisionPlan | VerdictPlan | OutcomeTypePlan


def analyze(data: object, config: PlanConfig, progress: ProgressCallback) -> Plan:
    """Return the sample sizes of the plan. `data` is unused, since a plan reads no patients."""
    spec, patient_count = config.spec, config.patient_count
    if isinstance(spec, DevelopmentPlanSpec):
        return compute_development_plan(spec, patient_count, config.settings.z)
    if isinstance(spec, PrecisionPlanSpec):
        return compute_precision_plan(spec, patient_count, progress)
    if isinstance(spec, VerdictPlanSpec):
        return compute_verdict_plan(spec, patient_count, progress)
    return compute_outcome_type_plan(spec, patient_count, config.settings.level)
