"""Builds the report of `pool`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from prognoval.commands.pool.analysis import PoolAnalysis, PooledPart
from prognoval.commands.pool.config import PoolConfig
from prognoval.commands.pool.findings import build_comparability_findings, build_table_findings
from prognoval.commands.pool.heterogeneity_report import build_heterogeneity_elements
from prognoval.commands.pool.study_estimates import StudyEstimates
from prognoval.core.disclosure import NO_COUNTS
from prognoval.core.finding import Finding
from prognoval.core.metadata_keys import MetadataKey
from prognoval.core.report import Report
from prognoval.core.summaries import LabelledTotal, Statement, build_patient_total
from prognoval.reporting.class_parts import label_element
from prognoval.reporting.sections.builder import ReportBuilder, ReportElement
from prognoval.reporting.sections.meta_analysis.section import build_pooled_section

_METHOD_DESCRIPTION = "random effects by REML, with Hartung-Knapp intervals"
_UNITS_FINDING = Finding(
    "same_unit_assumed",
    "The means, the calibration intercept, RMSE and MAE are in the outcome's unit, which is taken "
    "to be the same in every study.",
    "note",
    policy=NO_COUNTS,
)


def build_report(analysis: PoolAnalysis, config: PoolConfig) -> Report:
    """Return the report, whose options include those that all of the studies share."""
    builder = ReportBuilder()
    builder.add(
        *(
            build_table_findings(table, _list_moderator_names(analysis))
            for table in analysis.published_tables
        ),
        build_comparability_findings(analysis.comparability),
        [_UNITS_FINDING] if analysis.coding and analysis.coding.kind == "continuous" else [],
        *(_build_part_elements(part, config) for part in analysis.parts),
        analysis.study_rows,
    )
    method = Statement(MetadataKey.METHOD, _describe_method(analysis.parts))
    report = builder.build(
        "pool",
        f"Performance in {len(analysis.studies):,} studies",
        [*_build_totals(analysis.studies), *filter(None, [analysis.coding]), method],
        settings=config.interval_settings,
        source=analysis.source,
    )
    return replace(
        report,
        options={**config.recorded_options, **analysis.comparability.shared_options},
        setting=analysis.comparability.setting,
    )


def _list_moderator_names(analysis: PoolAnalysis) -> list[str]:
    characteristics = analysis.characteristics
    return [column.name for column in (*characteristics.moderators, *characteristics.subgroups)]


def _build_part_elements(part: PooledPart, config: PoolConfig) -> Iterator[ReportElement]:
    sections = (
        build_heterogeneity_elements(scope, config.interval_settings)
        for scope in part.heterogeneity
    )
    for element in chain(build_pooled_section(part.pooled), *sections):
        yield label_element(element, part.outcome_class)


def _describe_method(parts: Sequence[PooledPart]) -> str:
    if parts[0].pooled.settings.use_published:
        return _METHOD_DESCRIPTION
    uses_count_model = any(
        "count_model" in row.traits for part in parts for row in part.pooled.rows
    )
    clause = ", a count model for studies with few events," * uses_count_model
    return f"{_METHOD_DESCRIPTION}{clause} and prediction intervals that allow for the error in tau"


def _build_totals(studies: Sequence[StudyEstimates]) -> Iterator[LabelledTotal]:
    yield LabelledTotal(MetadataKey.STUDIES, len(studies), "study")
    if sizes := [study.patient_count for study in studies if study.patient_count is not None]:
        suffix = "" if len(sizes) == len(studies) else f" in the {len(sizes):,} that say"
        yield build_patient_total(MetadataKey.PATIENTS, sum(sizes), suffix)
