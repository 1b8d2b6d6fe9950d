"""Builds the report of `plan`."""

from dataclasses import replace

from prognoval.commands.plan.analysis import Plan
from prognoval.commands.plan.config import PlanConfig
from prognoval.commands.plan.development import DevelopmentPlan
from prognoval.commands.plan.development_report import build_development_content
from prognoval.commands.plan.outcome_type_report import build_outcome_type_content
from prognoval.commands.plan.outcome_types import OutcomeTypePlan
from prognoval.commands.plan.precision import PrecisionPlan
from prognoval.commands.plan.precision_report import build_precision_content
from prognoval.commands.plan.verdict_report import build_verdict_content
from prognoval.core.report import Report
from prognoval.reporting.sections.builder import ReportBuilder


def build_report(plan: Plan, config: PlanConfig) -> Report:
    """Return the report of any kind of plan."""
    if isinstance(plan, DevelopmentPlan):
        content = build_development_content(plan, config.patient_count)
    elif isinstance(plan, PrecisionPlan):
        content = build_precision_content(plan, config.patient_count)
    elif isinstance(plan, OutcomeTypePlan):
        content = build_outcome_type_content(plan, config.patient_count)
    else:
        content = build_verdict_content(plan, config.patient_count)
    report = ReportBuilder(content.elements).build(
        "plan", content.title, content.facts, settings=config.settings, source=None
    )
    return replace(report, options=dict(config.recorded_options))
