"""Builds the report of `validate` for a multinomial, ordinal or continuous outcome."""

from collections.abc import Iterator
from dataclasses import replace

from prognoval.commands.validate.horizon_report import build_horizon_sections, build_strata_sections
from prognoval.commands.validate.outcome_type_analysis import OutcomeTypeValidation, ViewValidation
from prognoval.core.elements import Plot, Table
from prognoval.core.estimate import Estimate
from prognoval.core.finding import Finding
from prognoval.core.study_design import StudyDesign
from prognoval.reporting.class_parts import label_element
from prognoval.reporting.sections.builder import ReportElement
from prognoval.reporting.sections.evaluation import add_imputation_note
from prognoval.reporting.sections.outcome_types import classes, continuous, joint

_COHORT_FINDING_CODES = frozenset(
    {"few_events", "measures_absent", "few_clusters", "uneven_weights", "small_subgroup"}
    | {"few_centres", "lone_patient"}
)
"""They would repeat for each class what the report says once."""
_CLASS_PLOTS = frozenset({"calibration", "decision"})


def build_outcome_type_sections(result: OutcomeTypeValidation) -> Iterator[ReportElement]:
    """Yield the estimates, findings, tables and plots of every view of `result`."""
    cohort, design = result.cohort, result.cohort.design
    yield from joint.build_sample_size_findings(cohort)
    yield from joint.build_design_findings(result.views[0].result.overall, design)
    for model, figures in result.class_figures.items():
        yield from classes.build_class_plots(model, cohort.outcome, figures)
    for model, curves in result.continuous_figures.items():
        yield from continuous.build_local_bias_findings(model, curves)
        elements = continuous.build_continuous_elements(model, curves)
        yield from elements if design.imputation is None else map(add_imputation_note, elements)
    for view in result.views:
        if view.role == "joint":
            yield from joint.build_joint_sections(view.result.overall)
            yield from build_strata_sections(view.result)
    for roles, name in ((("class", "chosen_class"), "classes"), (("pair",), "class_pairs")):
        results = {
            str(v.label): v.result.overall.performances for v in result.views if v.role in roles
        }
        yield from classes.build_class_tables(name, results, cohort.outcome)
    for view in result.views:
        if view.role != "joint":
            yield from (
                element
                if isinstance(element, Finding) and element.code == "pooled_separately"
                else label_element(element, view.label)
                for element in _select_elements(view, design)
            )


def _select_elements(view: ViewValidation, design: StudyDesign) -> Iterator[ReportElement]:
    """Yield the binary report of a chosen class, or what the tables of all classes lack."""
    is_chosen = view.role == "chosen_class"
    for element in build_horizon_sections(view.result, design):
        match element:
            case Estimate():
                yield element
            case Finding():
                if view.role != "pair" and element.code not in _COHORT_FINDING_CODES:
                    yield element
            case Table(name="summary"):
                continue
            case Table(name="thresholds"):
                yield element if is_chosen else replace(element, headline=False)
            case Table():
                section = element.section
                if section == "summary":
                    section = "comparison" if "differences" in element.name else "pooling"
                yield replace(element, section=section, headline=False)
            case Plot() if not is_chosen:
                if element.name in _CLASS_PLOTS:
                    yield element
            case _:
                yield element
