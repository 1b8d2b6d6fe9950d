"""Builds the report of `marker treatment`."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from prognoval.analysis.development.results import InternalValidationResult
from prognoval.commands.marker.treatment.absolute_benefit_report import (
    build_absolute_benefit_section,
)
from prognoval.commands.marker.treatment.analysis import TreatmentAnalysis
from prognoval.commands.marker.treatment.config import TreatmentConfig
from prognoval.commands.marker.treatment.interaction_report import (
    ANSWERS,
    build_interaction_section,
)
from prognoval.commands.marker.treatment.marker_models import FlexibleModel
from prognoval.commands.marker.treatment.rule_report import build_rule_section
from prognoval.commands.marker.treatment.trial import MODEL_NAME
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_number, format_truncated_list
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import ArmSizes, FactRecord, Statement
from prognoval.procedures.fitted_regression import REGRESSION_NAMES
from prognoval.reporting.sections.builder import ReportBuilder, ReportElement
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.cohort_table import build_cohort_table
from prognoval.reporting.sections.development.findings import (
    build_evidence_findings,
    build_resampling_section,
    build_target_findings,
)
from prognoval.reporting.sections.development.report import build_censoring_facts, build_design_fact
from prognoval.reporting.sections.development.tables import build_stage_tables
from prognoval.reporting.sections.evidence_findings import build_cohort_findings
from prognoval.reporting.sections.marker import BIAS_HINT, build_answer_statements
from prognoval.reporting.sections.metadata import build_cohort_facts, build_event_counts
from prognoval.reporting.sections.missing_values import build_cohort_tables
from prognoval.terms.formatting import format_term

_MAX_IMBALANCE_Z = 3.29
"""The critical value of a two-sided test at P = 0.001."""
_RANDOMIZATION_NOTE = (
    "This analysis assumes that treatment was randomised, that the marker was measured before it "
    "and chosen beforehand, and that the event is to be avoided. If doctors chose the treatment, "
    "benefit and interaction are confounded."
)


def build_report(analysis: TreatmentAnalysis, config: TreatmentConfig) -> Report:
    """Return the report on whether the marker predicts the benefit of treatment."""
    trial, cohort = analysis.trial, analysis.trial.cohort
    settings, builder = trial.spec.validation.settings, ReportBuilder()
    builder.add(
        build_notice_findings(cohort.notices),
        build_cohort_tables(cohort),
        build_interaction_section(analysis.interaction),
        _build_randomization_findings(analysis.imbalance_z),
        build_cohort_table(analysis.characteristics),
    )
    for benefit in analysis.benefits:
        builder.add(
            build_absolute_benefit_section(
                benefit.absolute, trial, benefit.target, config.group_count
            ),
            build_rule_section(benefit.rules, benefit.target, settings),
        )
    builder.add(_build_failure_findings(analysis), _build_risk_model_section(analysis.validation))
    title = f"Does {trial.marker.label} predict the benefit of treatment?"
    facts = [*build_answer_statements(builder.elements, ANSWERS), *_build_facts(analysis)]
    report = builder.build(
        "marker treatment", title, facts, settings=settings, source=cohort.source
    )
    return replace(report, setting="internal")


def _build_randomization_findings(imbalance_z: float) -> Iterator[Finding]:
    yield Finding("assumes_randomisation", _RANDOMIZATION_NOTE, "note", policy=NO_COUNTS)
    if abs(imbalance_z) > _MAX_IMBALANCE_Z:
        message = (
            "The marker differs between the arms by more than chance explains (rank test, z = "
            f"{format_number(imbalance_z)}). Was treatment randomised, and the marker measured "
            "before it?"
        )
        yield Finding("arms_differ", message, "problem", policy=build_policy("cohort"))


def _build_failure_findings(analysis: TreatmentAnalysis) -> Iterator[Finding]:
    for reason, failure_count in analysis.failure_counts.items():
        message = (
            f"Benefit could not be modelled in {failure_count:,} of {analysis.replicate_count:,} "
            f"resamples: {reason}."
        )
        yield Finding(
            "resamples_failed", message, model=MODEL_NAME, policy=build_policy("measures")
        )


def _build_risk_model_section(validation: InternalValidationResult) -> Iterator[ReportElement]:
    """Yield the performance of the predicted risks, on which the statistical verdict rests."""
    for performance in validation.horizons:
        for key in performance.apparent.estimates:
            yield from performance.build_stage_rows(key)
        yield from build_cohort_findings(performance.target)
        horizon_label = performance.target.horizon_label
        title = f"The risks behind the benefit{horizon_label}, corrected for optimism"
        for table in build_stage_tables(performance, is_full_report=False):
            yield replace(table, name="risk_model", title=title, section="model", headline=False)
    yield from build_target_findings(validation)
    yield from build_evidence_findings(validation, BIAS_HINT)
    yield from build_resampling_section(validation)


def _build_facts(analysis: TreatmentAnalysis) -> Iterator[FactRecord]:
    trial, validation, interaction = analysis.trial, analysis.validation, analysis.interaction
    yield from build_cohort_facts(trial.cohort)
    yield from (build_event_counts(performance.target) for performance in validation.horizons)
    yield from build_censoring_facts(validation)
    treated_count = int(np.count_nonzero(trial.is_treated))
    control_label, treated_label = trial.arm_labels
    yield ArmSizes(
        treated_count=treated_count,
        control_count=trial.is_treated.size - treated_count,
        treated_label=f"{trial.treatment_column} = {treated_label}",
        control_label=str(control_label),
    )
    regression_name = REGRESSION_NAMES[interaction.regression_kind]
    description = f"{regression_name} on the marker, the arm and their interaction"
    if isinstance(interaction.model, FlexibleModel):
        description += ", with a spline and an interaction in the marker's normal scores"
    yield Statement(MetadataKey.MODEL, description)
    if labels := list(map(format_term, trial.spec.covariates)):
        yield Statement(MetadataKey.RATIOS_ADJUSTED_FOR, format_truncated_list(labels))
    yield build_design_fact(validation)
