"""Builds the report and the final model of `develop`."""

from collections.abc import Iterator

from prognoval.commands.develop.analysis import DevelopAnalysis, DevelopedModel
from prognoval.commands.develop.config import DevelopConfig
from prognoval.commands.develop.shrinkage import ShrinkageFactors
from prognoval.core.disclosure import build_policy
from prognoval.core.elements import Table, TableColumn
from prognoval.core.finding import Finding
from prognoval.core.formatting import format_number
from prognoval.core.report import Report
from prognoval.procedures.shrinkage import FactorKind
from prognoval.reporting.final_model import build_final_models
from prognoval.reporting.sections.builder import ReportBuilder
from prognoval.reporting.sections.development.methods import FACTOR_LABELS
from prognoval.reporting.sections.development.report import build_sections, build_validation_report
from prognoval.reporting.sections.development.stability import build_selection_section
from prognoval.reporting.sections.landmarks import merge_landmark_reports

_FACTOR_NOTES = frozendict(
    {
        FactorKind.CALIBRATION_SLOPE: (
            " That factor came from these resamples, so the corrected slope is near 1."
        ),
        FactorKind.MEAN_CLASS_SLOPE: (
            " That factor came from these resamples, so the corrected slopes are near 1."
        ),
        FactorKind.COMPLETE_DATA_SLOPE: (
            " That factor is for patients whose values are all known. The corrected slope is "
            "for patients with gaps like these, so it may differ from 1."
        ),
        FactorKind.INDEX_SLOPE: (
            " That factor is the corrected slope of the prognostic index over all follow-up. "
            "The calibration slope and the Cox slope stop at a horizon, so they may differ from 1."
        ),
    }
)


def build_report(analysis: DevelopAnalysis, config: DevelopConfig) -> Report:
    """Return one report of every landmark's model."""
    return merge_landmark_reports(
        {landmark: _build_cohort_report(model) for landmark, model in analysis.items()}
    )


def build_model(analysis: DevelopAnalysis, config: DevelopConfig, report: Report) -> object:
    """Return the final model or, with several landmarks, a dict of the models by landmark."""
    validations = {landmark: model.validation for landmark, model in analysis.items()}
    return build_final_models(validations, config.development.saved_model_name, report)


def _build_cohort_report(model: DevelopedModel) -> Report:
    validation, builder = model.validation, ReportBuilder()
    name = validation.procedure.name
    builder.add(build_sections(validation), build_selection_section(validation))
    if factors := model.shrinkage:
        horizon_label = validation.horizons[-1].target.horizon_label
        table = _build_shrinkage_table(factors, name, horizon_label)
        builder.add([table], _build_shrinkage_findings(factors, name))
    title = f"{name}: development and internal validation"
    return build_validation_report("develop", title, validation, builder)


def _build_shrinkage_table(factors: ShrinkageFactors, model_name: str, horizon_label: str) -> Table:
    return Table(
        name="shrinkage",
        title="Shrinkage factors",
        section="model",
        model=model_name,
        columns=(
            TableColumn("method", "Method", "text"),
            TableColumn("factor", "Factor"),
            TableColumn("applied", "Applied", "text"),
        ),
        rows=tuple(
            {
                "method": FACTOR_LABELS[kind] + horizon_label * (kind is FactorKind.COX_SLOPE),
                "factor": factor,
                "applied": "yes" if kind is factors.applied_kind else "no",
            }
            for kind, factor in factors.by_kind.items()
        ),
        note="Coefficients are multiplied by the factor. The intercept or baseline is then "
        "estimated again.",
        policy=build_policy("measures"),
    )


def _build_shrinkage_findings(factors: ShrinkageFactors, model_name: str) -> Iterator[Finding]:
    (kind, factor), policy = next(iter(factors.by_kind.items())), build_policy("measures")
    if factors.applied_kind and not factor:
        message = "The shrinkage factor is 0: the predictors show no signal, so none is kept."
        yield Finding("shrunk_to_nothing", message, "problem", model_name, policy=policy)
    elif factors.applied_kind:
        note = _FACTOR_NOTES.get(kind, "")
        message = f"The coefficients were multiplied by {format_number(factor)}.{note}"
        yield Finding("shrunk", message, "note", model_name, policy=policy)
    elif factors.is_needed:
        method = "heuristic" if kind is FactorKind.HEURISTIC else "slope"
        message = (
            "The coefficients are too large for new patients, and call for a factor of about "
            f"{max(factor, 0):.2f}. Pass --shrink {method}, or --penalty ridge."
        )
        yield Finding("needs_shrinkage", message, "caution", model_name, policy=policy)
