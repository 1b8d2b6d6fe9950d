"""Compares two assays of the same samples, converts a model, and evaluates it with each assay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.marker.cohort import load_independent_cohort
from prognoval.cohort.loader import LoadedInputs
from prognoval.commands.marker.assay.comparison import (
    AssayComparison,
    ComparisonSpec,
    compare_assays,
)
from prognoval.commands.marker.assay.conversion import AssayConversion, find_marker_floor
from prognoval.commands.marker.assay.performance import (
    CohortPerformance,
    PerformanceSpec,
    estimate_cohort_performance,
)
from prognoval.commands.marker.assay.risk_changes import (
    RiskChanges,
    RiskChangeSpec,
    estimate_risk_changes,
)
from prognoval.commands.marker.assay.samples import SampleSpec, load_samples
from prognoval.core.errors import InputError, try_estimate
from prognoval.core.inputs import ModelInputs
from prognoval.core.progress import ProgressCallback
from prognoval.models.file_predictor import ModelFilePredictor
from prognoval.models.kinds import Model
from prognoval.models.predictor import build_input_requests
from prognoval.reporting.disclosure.single_patients import format_anonymous_error

ASSAY_NAMES = OLD_ASSAY, NEW_ASSAY, CONVERTED_ASSAY = "old assay", "new assay", "converted assay"


@dataclass(frozen=True)
class ConversionSpec:
    """A model for the old assay, and the regression by which it is converted."""

    predictor: ModelFilePredictor
    method: str
    is_required: bool
    """Whether a failure is an error, because the converted model is to be saved."""


@dataclass(frozen=True)
class PairedAssaySpec:
    """The analysis of samples that were measured by both assays."""

    comparison: ComparisonSpec
    samples: SampleSpec | PerformanceSpec
    conversion: ConversionSpec | None = None
    """None if there is no model."""
    risk_changes: RiskChangeSpec | None = None
    """None unless there is a model, and the samples have all of its inputs."""


@dataclass(frozen=True, eq=False)
class AssayPredictions:
    """The model's predictions with each assay. Mappings are by the assay's name."""

    predictors: tuple[ModelFilePredictor, ...]
    inputs: Mapping[str, ModelInputs]
    risk_changes: tuple[RiskChanges, ...]
    """At each horizon."""
    unconverted_error: str | None
    """The error that the new assay's values cause in the model, unless they are converted."""


@dataclass(frozen=True, eq=False)
class PairedAssayAnalysis:
    """The result of comparing two assays."""

    spec: PairedAssaySpec
    comparison: AssayComparison
    conversion: AssayConversion | str | None
    """The reason if it failed, and None if there is no model."""
    converted_model: Model | None
    predictions: AssayPredictions | None
    samples: LoadedInputs | CohortPerformance
    """The samples if they have no outcomes, and otherwise the performance with each assay."""


def analyze_paired_assays(
    data: object, spec: PairedAssaySpec, progress: ProgressCallback
) -> PairedAssayAnalysis:
    """Return the agreement of the assays and, if `spec` has a model, its effect on that model."""
    samples: LoadedInputs | CohortPerformance
    if isinstance(spec.samples, SampleSpec):
        samples = load_samples(data, spec.samples)
        inputs = samples.inputs
    else:
        cohort = load_independent_cohort(data, spec.samples.cohort)
        (inputs,) = cohort.inputs.values()
    comparison = compare_assays(inputs, spec.comparison)
    conversion, converted_model, predictions = None, None, None
    if spec.conversion:
        model = spec.conversion.predictor.model_file
        conversion = _fit_conversion(comparison, inputs, spec.conversion)
        converted_model = None if isinstance(conversion, str) else conversion.convert_model(model)
        if spec.risk_changes:
            predictions = _predict_with_each_assay(
                model, converted_model, inputs, spec.comparison, spec.risk_changes
            )
    if isinstance(spec.samples, PerformanceSpec):
        assert predictions
        evaluation = _replace_models(spec.samples.evaluation, predictions.predictors)
        samples = estimate_cohort_performance(cohort, predictions.inputs, evaluation, progress)
    return PairedAssayAnalysis(spec, comparison, conversion, converted_model, predictions, samples)


def _fit_conversion(
    comparison: AssayComparison, inputs: ModelInputs, spec: ConversionSpec
) -> AssayConversion | str:
    floor = find_marker_floor(spec.predictor.model_file, inputs, comparison.spec.old_name)
    conversion = try_estimate(
        lambda: AssayConversion.from_comparison(comparison, spec.method, floor)
    )
    if isinstance(conversion, str) and spec.is_required:
        raise InputError(
            f"The new assay's values cannot be converted: {conversion}. So there is no model to "
            "save."
        )
    return conversion


def _predict_with_each_assay(
    model: Model,
    converted_model: Model | None,
    inputs: ModelInputs,
    comparison: ComparisonSpec,
    spec: RiskChangeSpec,
) -> AssayPredictions:
    new_inputs = replace(
        inputs, arrays={**inputs, comparison.old_name: inputs[comparison.new_name]}
    )
    models = {OLD_ASSAY: model, NEW_ASSAY: model}
    inputs_by_assay = {OLD_ASSAY: inputs, NEW_ASSAY: new_inputs}
    if converted_model:
        models[CONVERTED_ASSAY], inputs_by_assay[CONVERTED_ASSAY] = converted_model, inputs
    predictors, predictions, unconverted_error = [], [], None
    for name, assay_model in models.items():
        predictor = ModelFilePredictor(assay_model, name)
        try:
            risks = predictor.build_predictions(
                inputs_by_assay[name], spec.horizons, spec.time_unit
            )
        except InputError as error:
            if name != NEW_ASSAY or not converted_model:
                raise
            unconverted_error = format_anonymous_error(error)
        else:
            predictors.append(predictor)
            predictions.append(risks)
    risk_changes = tuple(
        estimate_risk_changes(at_horizon, spec.thresholds, comparison.settings)
        for at_horizon in zip(*predictions, strict=True)
    )
    return AssayPredictions(tuple(predictors), inputs_by_assay, risk_changes, unconverted_error)


def _replace_models(
    spec: EvaluationSpec, predictors: Sequence[ModelFilePredictor]
) -> EvaluationSpec:
    """The parsed `spec` has the original model under each name, since conversion needs data."""
    input_requests = tuple(build_input_requests(predictors, {}))
    models = replace(spec.models, predictors=tuple(predictors), input_requests=input_requests)
    return replace(spec, models=models, model_names=tuple(model.name for model in predictors))
