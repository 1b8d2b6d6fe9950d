"""Builds the report and the final model of `update`."""

from collections.abc import Iterator

from prognoval.commands.update.analysis import UpdateAnalysis, UpdatedModel
from prognoval.commands.update.closed_test import build_closed_test_table, build_revision_facts
from prognoval.commands.update.config import UpdateConfig
from prognoval.core.disclosure import NO_COUNTS, build_policy
from prognoval.core.errors import InputError
from prognoval.core.finding import Finding
from prognoval.core.report import Report
from prognoval.reporting.disclosure.single_patients import format_anonymous_error
from prognoval.reporting.final_model import build_final_models
from prognoval.reporting.sections.builder import ReportBuilder
from prognoval.reporting.sections.development.report import build_sections, build_validation_report
from prognoval.reporting.sections.development.stability import build_selection_section
from prognoval.reporting.sections.landmarks import merge_landmark_reports


def build_report(analysis: UpdateAnalysis, config: UpdateConfig) -> Report:
    """Return one report of every landmark's revised model."""
    return merge_landmark_reports(
        {landmark: _build_cohort_report(model) for landmark, model in analysis.items()}
    )


def build_model(analysis: UpdateAnalysis, config: UpdateConfig, report: Report) -> object:
    """Return the revised model or, with several landmarks, a dict of the models by landmark."""
    validations = {landmark: model.validation for landmark, model in analysis.items()}
    return build_final_models(validations, config.development.saved_model_name, report)


def _build_cohort_report(model: UpdatedModel) -> Report:
    validation, steps, builder = model.validation, model.closed_test_steps, ReportBuilder()
    name = validation.procedure.name
    originals = [
        None if isinstance(performance, InputError) else performance
        for performance in model.original_performances
    ]
    builder.add(
        _build_findings(model),
        build_closed_test_table(steps, name),
        build_sections(validation, originals),
        build_selection_section(validation, "Revision"),
    )
    return build_validation_report("update", name, validation, builder, build_revision_facts(steps))


def _build_findings(model: UpdatedModel) -> Iterator[Finding]:
    validation = model.validation
    message = (
        "The updated model has been evaluated only internally, in the patients who were used to "
        "update it. It still needs its own external validation."
    )
    yield Finding(
        "needs_external_validation", message, model=validation.procedure.name, policy=NO_COUNTS
    )
    for updated, original in zip(validation.horizons, model.original_performances, strict=True):
        if isinstance(original, InputError):
            message = (
                f"The model before updating is not shown{updated.target.horizon_label}. "
                f"{format_anonymous_error(original)}"
            )
            yield Finding("original_not_assessed", message, "note", policy=build_policy("measures"))
    if model.is_development_cohort:
        message = (
            "These are the patients that the model was built on, so even the corrected values "
            "flatter it. Update it in new patients."
        )
        yield Finding("own_cohort", message, "problem", policy=NO_COUNTS)
