"""Builds the report of `validate`."""

from dataclasses import replace

from prognoval.commands.validate.analysis import (
    CohortValidation,
    ValidationAnalysis,
)
from prognoval.commands.validate.config import ValidateConfig
from prognoval.commands.validate.horizon_report import build_horizon_sections
from prognoval.core.cohort import Cohort
from prognoval.core.report import Report
from prognoval.core.summaries import FactRecord
from prognoval.core.verdicts import ValidationSetting
from prognoval.reporting.sections import metadata
from prognoval.reporting.sections.builder import ReportBuilder
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.cohort_table import build_cohort_table
from prognoval.reporting.sections.evidence_findings import build_replicate_count_findings
from prognoval.reporting.sections.horizon_plots import add_horizon_plots
from prognoval.reporting.sections.landmarks import merge_landmark_reports
from prognoval.reporting.sections.missing_values import build_cohort_tables
from prognoval.reporting.verdicts.evidence import get_weakest_setting
lazy from prognoval.commands.validate.outcome_type_analysis import OutcomeTypeValidation
lazy from prognoval.commands.validate.outcome_type_report import build_outcome_type_sections
lazy from prognoval.reporting.sections.outcome_types.joint import build_outcome_facts
lazy from prognoval.reporting.sections.transportability.findings import build_own_cohort_findings
lazy from prognoval.reporting.sections.transportability.report import (
    build_development_facts,
    build_summary_findings,
)


def build_report(analysis: ValidationAnalysis, config: ValidateConfig) -> Report:
    """Return the report of `analysis`, with the landmarks side by side if there are several."""
    if not isinstance(analysis, dict):
        return _build_outcome_type_report(analysis, config)
    return merge_landmark_reports(
        {landmark: _build_cohort_report(result, config) for landmark, result in analysis.items()}
    )


def _build_cohort_report(result: CohortValidation, config: ValidateConfig) -> Report:
    cohort = result.cohort
    builder = _start_report(result, config)
    facts = [*metadata.build_cohort_facts(cohort)]
    for horizon in result.horizons:
        builder.add(build_horizon_sections(horizon, cohort.design))
        facts += metadata.build_horizon_facts(horizon.overall)
    inferred_setting = None
    if transportability := result.transportability:
        builder.add(build_summary_findings(transportability))
        facts += build_development_facts(transportability)
        inferred_setting = transportability.setting
    setting = get_weakest_setting(config.setting, inferred_setting)
    report = _finish_report(builder, facts, setting, cohort, config)
    return replace(report, setting=inferred_setting)


def _build_outcome_type_report(result: OutcomeTypeValidation, config: ValidateConfig) -> Report:
    builder, cohort = _start_report(result, config), result.cohort
    own_models = result.models_built_on_cohort
    builder.add(build_own_cohort_findings(own_models), build_outcome_type_sections(result))
    facts = [*metadata.build_cohort_facts(cohort), *build_outcome_facts(cohort)]
    setting: ValidationSetting | None = "apparent" if own_models else None
    report = _finish_report(builder, facts, setting or config.setting, cohort, config)
    return replace(report, setting=setting)


def _start_report(
    result: CohortValidation | OutcomeTypeValidation, config: ValidateConfig
) -> ReportBuilder:
    builder = ReportBuilder()
    builder.add(
        build_notice_findings(result.cohort.notices),
        build_cohort_tables(result.cohort),
        build_replicate_count_findings(config.evaluation.bootstrap),
        build_cohort_table(result.characteristics) if result.characteristics else (),
    )
    return builder


def _finish_report(
    builder: ReportBuilder,
    facts: list[FactRecord],
    setting: str | None,
    cohort: Cohort,
    config: ValidateConfig,
) -> Report:
    spec = config.evaluation
    facts += metadata.build_method_facts(setting, spec.interval_settings, spec.bootstrap)
    report = builder.build(
        "validate",
        metadata.format_title(spec.model_names),
        facts,
        settings=spec.interval_settings,
        source=cohort.source,
    )
    report = add_horizon_plots(report, spec.time_unit)
    return replace(report, equations=spec.models.equation_digests)
