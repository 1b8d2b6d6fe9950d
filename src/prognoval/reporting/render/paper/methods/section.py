"""Assembles the paragraphs of the Methods section, and its list of references."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from prognoval.core.formatting import format_list
from prognoval.core.report import Report
from prognoval.reporting.render.paper.methods import analysis, data, measures, meta_analysis, model
from prognoval.reporting.render.paper.methods.alerts import describe_alerts
from prognoval.reporting.render.paper.methods.context import MethodsContext
from prognoval.reporting.render.paper.paragraphs import (
    Paragraph,
    build_paragraphs,
    end_sentence,
    lower_initial,
)
from prognoval.reporting.render.paper.results import is_result


@dataclass(frozen=True)
class MethodsSection:
    """The paragraphs of the Methods section, and the references in the order of their numbers."""

    paragraphs: list[Paragraph]
    references: list[str]


def build_methods_section(report: Report) -> MethodsSection:
    """Return the Methods section, which is empty if `report` has no estimates."""
    context = MethodsContext(report)
    # The generators run in this order, which numbers the references.
    sentences = {
        "Data and outcome": data.describe_data(context),
        "Missing data": data.describe_missing_values(context),
        "Model": model.describe_model(context),
        "Internal validation": model.describe_internal_validation(context),
        "Marker analysis": model.describe_marker_analysis(context),
        "Performance measures": chain(
            measures.describe_outcome_type(context),
            measures.describe_measures(context, "discrimination", "accuracy", "groups"),
        ),
        "Calibration": measures.describe_measures(context, "calibration"),
        "Clinical utility": measures.describe_measures(context, "decisions"),
        "Censoring": measures.describe_censoring(context),
        "Meta-analysis": meta_analysis.describe_meta_analysis(context),
        "Statistical analysis": analysis.describe_analysis(context),
        "Criteria": analysis.describe_criteria(context),
    }
    if report.profile.is_hypothetical:
        sentences = {"Sample size": _describe_plan(context)}
    elif report.profile.evaluates_alerts:
        sentences = {"Alerts": describe_alerts(context), "Criteria": sentences["Criteria"]}
    elif not report.measures:
        return MethodsSection([], [])
    paragraphs = build_paragraphs({**sentences, "Software": _describe_software(report)})
    return MethodsSection(paragraphs, list(context.bibliography.numbers_by_entry))


def _describe_plan(context: MethodsContext) -> Iterator[str]:
    report = context.report
    if report.profile.develops_model:
        yield (
            "The sample size for developing the model was based on the criteria of Riley and "
            f"colleagues{context.cite('riley2020')}."
        )
    else:
        yield (
            "The sample size for validating the model was based on the expected precision of its "
            f"performance measures{context.cite('riley2021')}, or on the power to meet any "
            "prespecified criteria."
        )
    lines = (line for line in report.fact_lines if not is_result(line))
    clauses = [f"{lower_initial(line.label)} ({line.text})" for line in lines]
    yield end_sentence(
        f"No patient was studied, and the calculation used the {format_list(clauses)}"
    )


def _describe_software(report: Report) -> Iterator[str]:
    versions = report.provenance.versions if report.provenance else {}
    if {"prognoval", "python"} <= versions.keys():
        yield f"We used prognoval {versions['prognoval']}, on Python {versions['python']}."
