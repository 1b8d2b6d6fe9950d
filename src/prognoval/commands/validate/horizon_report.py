"""The report elements of one evaluation, overall and by stratum."""

from collections.abc import Iterator

from prognoval.commands.validate.horizon_analysis import HorizonValidation
from prognoval.core.study_design import StudyDesign
from prognoval.reporting.disclosure.single_patients import build_single_patient_findings
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.evaluation import build_evaluation_sections
from prognoval.reporting.sections.model_plots import build_centre_calibration_plot
from prognoval.reporting.sections.sampling_findings import (
    build_coarse_time_findings,
    build_sampling_findings,
)
lazy from prognoval.reporting.sections.drift import build_drift_section
lazy from prognoval.reporting.sections.meta_analysis.section import build_pooled_section
lazy from prognoval.reporting.sections.subgroups import build_subgroup_section
lazy from prognoval.reporting.sections.transportability.report import (
    build_transportability_sections,
)


def build_horizon_sections(
    result: HorizonValidation, design: StudyDesign
) -> Iterator[ReportElement]:
    """Yield every element on `result`, overall and by stratum."""
    yield from build_evaluation_sections(result.overall)
    yield from build_sampling_findings(result.overall)
    yield from build_coarse_time_findings(result.coarse_times)
    yield from build_single_patient_findings(design)
    yield from build_strata_sections(result)


def build_strata_sections(result: HorizonValidation) -> Iterator[ReportElement]:
    """Yield the elements on subgroups, centres, periods and the development data."""
    for subgroups in result.subgroups:
        yield from build_subgroup_section(subgroups)
    if result.centres:
        yield from result.centres.estimates
        yield from build_pooled_section(result.centres.meta_analysis)
        yield from map(build_centre_calibration_plot, result.centres.curves)
    if result.drift:
        yield from build_drift_section(result.drift)
    if result.transportability:
        yield from build_transportability_sections(result.transportability)
