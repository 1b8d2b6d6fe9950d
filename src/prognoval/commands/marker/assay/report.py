"""Builds the report of `marker assay`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from prognoval.commands.marker.assay.analysis import AssayAnalysis
from prognoval.commands.marker.assay.comparison_report import build_agreement_section
from prognoval.commands.marker.assay.config import AssayConfig
from prognoval.commands.marker.assay.conversion import AssayConversion
from prognoval.commands.marker.assay.paired_analysis import NEW_ASSAY, PairedAssayAnalysis
from prognoval.commands.marker.assay.performance import CohortPerformance
from prognoval.commands.marker.assay.risk_changes_report import build_risk_change_section
from prognoval.commands.marker.assay.stress_test_report import build_stress_test_section
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.finding import Finding
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import FactRecord, SampleSize, SourceSummary, Statement
from prognoval.core.verdicts import ValidationSetting
from prognoval.reporting.sections.builder import ReportBuilder, ReportElement
from prognoval.reporting.sections.cohort_notices import build_notice_findings
from prognoval.reporting.sections.cohort_table import build_cohort_table
from prognoval.reporting.sections.columns import build_columns_table
from prognoval.reporting.sections.evaluation import build_evaluation_sections
from prognoval.reporting.sections.metadata import (
    build_cohort_facts,
    build_horizon_facts,
    build_method_facts,
)
from prognoval.reporting.sections.missing_values import build_cohort_tables
from prognoval.reporting.sections.sampling_findings import build_censoring_findings

_UNVALIDATED_CONVERSION_NOTE = (
    "The conversion was learnt from these samples, without their outcomes, and the intervals for "
    "the converted assay take it as known. Check it on other samples before relying on it."
)
_NO_INPUTS_MESSAGE = (
    "The table has none of the model's other inputs, so how far risks move is unknown. Validate "
    "the saved model in patients who were measured by the new assay."
)


def build_report(analysis: AssayAnalysis, config: AssayConfig) -> Report:
    """Return the report of a comparison of two assays, or of a stress test."""
    if isinstance(analysis, PairedAssayAnalysis):
        report = _build_paired_report(analysis, config)
        return replace(report, options=dict(config.implied_options))
    performance, builder = analysis.performance, ReportBuilder()
    builder.add(
        _build_cohort_section(performance),
        _build_performance_section(performance),
        build_stress_test_section(analysis),
    )
    report = builder.build(
        "marker assay",
        f"{analysis.spec.predictor.name} under drift in {analysis.spec.marker}",
        _build_performance_facts(performance, (), config.setting),
        settings=config.settings,
        source=performance.cohort.source,
    )
    return replace(report, equations=performance.spec.models.equation_digests)


def _build_paired_report(analysis: PairedAssayAnalysis, config: AssayConfig) -> Report:
    spec, samples, builder = analysis.spec, analysis.samples, ReportBuilder()
    old_name, new_name = spec.comparison.names
    title = f"Agreement of {new_name} with {old_name}"
    if spec.conversion:
        title = f"{spec.conversion.predictor.name}: {new_name} in place of {old_name}"
        if not spec.risk_changes:
            builder.add([Finding("risks_not_compared", _NO_INPUTS_MESSAGE, policy=NO_COUNTS)])
    facts: list[FactRecord] = []
    if isinstance(conversion := analysis.conversion, AssayConversion):
        text = f"{conversion.formula}, by {conversion.method_description}"
        facts.append(Statement(MetadataKey.CONVERSION, text, build_policy("size")))
    equations = {}
    if isinstance(samples, CohortPerformance):
        builder.add(_build_cohort_section(samples), _build_comparison_section(analysis))
        builder.add(_build_performance_section(samples))
        facts = _build_performance_facts(samples, facts, config.setting)
        source, equations = samples.cohort.source, samples.spec.models.equation_digests
        # The unconverted values go through the same equation, but it was not fitted to them.
        equations.pop(NEW_ASSAY, None)
    else:
        table, sample_count = samples.table, samples.inputs.size
        builder.add(build_notice_findings(samples.notices), [build_columns_table(samples.columns)])
        builder.add(_build_comparison_section(analysis))
        facts.insert(0, SampleSize(sample_count, table.name, unit="sample"))
        excluded_count = table.height - sample_count
        source = SourceSummary(table.name, table.height, excluded_count, sha256=table.sha256)
    report = builder.build("marker assay", title, facts, settings=config.settings, source=source)
    return replace(report, equations=equations)


def _build_comparison_section(analysis: PairedAssayAnalysis) -> Iterator[ReportElement]:
    yield from build_agreement_section(analysis.comparison)
    if isinstance(analysis.conversion, str):
        message = f"The new assay's values cannot be converted: {analysis.conversion}."
        yield Finding("no_conversion", message, "problem", policy=NO_COUNTS)
    elif analysis.conversion:
        message = _UNVALIDATED_CONVERSION_NOTE
        yield Finding("conversion_not_validated", message, "note", policy=NO_COUNTS)
    if (predictions := analysis.predictions) and analysis.spec.risk_changes:
        if (error := predictions.unconverted_error) is not None:
            message = f"The model cannot take the new assay's values unconverted. {error}"
            yield Finding("needs_conversion", message, "problem", policy=NO_COUNTS)
        for changes in predictions.risk_changes:
            yield from build_risk_change_section(changes, analysis.spec.risk_changes)


def _build_cohort_section(performance: CohortPerformance) -> Iterator[ReportElement]:
    yield from build_notice_findings(performance.cohort.notices)
    yield from build_cohort_tables(performance.cohort)
    yield from build_cohort_table(performance.characteristics)


def _build_performance_section(performance: CohortPerformance) -> Iterator[ReportElement]:
    for result in performance.horizons:
        yield from build_evaluation_sections(result)
        yield from build_censoring_findings(result.censoring, result.targets[0])


def _build_performance_facts(
    performance: CohortPerformance,
    assay_facts: Sequence[FactRecord],
    setting: ValidationSetting | None,
) -> list[FactRecord]:
    spec = performance.spec
    return [
        *build_cohort_facts(performance.cohort),
        *(fact for result in performance.horizons for fact in build_horizon_facts(result)),
        *assay_facts,
        *build_method_facts(setting, spec.interval_settings, spec.bootstrap),
    ]
