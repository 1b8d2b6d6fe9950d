"""Builds the model that `develop` or `update` returns, under the report's suppression rule."""

from collections.abc import Mapping
from typing import cast

from prognoval.analysis.development.model_file import build_model_file
from prognoval.analysis.development.results import InternalValidationResult
from prognoval.core.errors import NotEstimableError
from prognoval.core.formatting import format_exact
from prognoval.core.report import Report
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.reporting.disclosure.model_file import prepare_unsaved_model, suppress_model
from prognoval.reporting.min_cell import prepare_for_saving
from prognoval.reporting.sections.development.methods import format_design, format_procedure
lazy from prognoval.procedures.learner import FittedLearner


def build_final_models(
    validations: Mapping[float | None, InternalValidationResult],
    saved_model_name: str | None,
    report: Report,
) -> object:
    """Return the final model or, with several landmarks, a dict of the models by landmark.

    A regression gives the record of a model file, or None if no file can hold it. A learner gives
    its fitted predictor.
    """
    models = {
        landmark: _build_final_model(validation, landmark, saved_model_name, report)
        for landmark, validation in validations.items()
    }
    return models if len(models) > 1 else next(iter(models.values()))


def _build_final_model(
    validation: InternalValidationResult,
    landmark: float | None,
    saved_model_name: str | None,
    report: Report,
) -> object:
    if not isinstance(validation.final_model, FittedRegression):
        return cast("FittedLearner", validation.final_model).predictor
    name = validation.procedure.name if saved_model_name is None else saved_model_name
    try:
        model = build_model_file(validation, name, _format_source(validation, landmark))
    except NotEstimableError:
        return None
    if saved_model_name is None:
        return prepare_unsaved_model(model, validation, report)
    return suppress_model(model, validation, prepare_for_saving(report))


def _format_source(validation: InternalValidationResult, landmark: float | None) -> str:
    procedure, design = format_procedure(validation.procedure), format_design(validation.design)
    source = f"{procedure} Validated by {design}."
    if landmark is not None:
        source += (
            f" It is for patients still at risk at the landmark of {format_exact(landmark)}, from "
            "which its times are counted."
        )
    return source
