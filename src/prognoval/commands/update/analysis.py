"""Revises and validates the published model, and evaluates it as it was before the revision."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from prognoval.analysis.development.results import HorizonPerformance, InternalValidationResult
from prognoval.analysis.development.workflow import bind_procedure, develop_model
from prognoval.analysis.evaluation.landmarks import analyze_landmarks
from prognoval.analysis.evaluation.performance import ModelPerformance, estimate_performance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.cohort.loader import load_cohorts
from prognoval.commands.update.config import UpdateConfig
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError
from prognoval.core.progress import ProgressCallback
from prognoval.models.file_predictor import ModelFilePredictor
from prognoval.models.fingerprint import is_development_cohort
from prognoval.models.kinds import Model
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.fitted_regression import ClosedTestStep, FittedRegression
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking


@dataclass(frozen=True, eq=False)
class UpdatedModel:
    """The revised model of one cohort, with its internal validation."""

    validation: InternalValidationResult
    closed_test_steps: tuple[ClosedTestStep, ...]
    original_performances: tuple[ModelPerformance | InputError, ...]
    """The published model's performance at each horizon, or the error that prevented it."""
    is_development_cohort: bool
    """Whether the published model was fitted to these same patients."""


type UpdateAnalysis = Mapping[float | None, UpdatedModel]
"""By landmark, or under None without landmarks."""


def analyze(data: object, config: UpdateConfig, progress: ProgressCallback) -> UpdateAnalysis:
    """Read the cohorts from `data`, and revise the published model in each."""
    spec = config.development

    def analyze_cohort(cohort: Cohort) -> UpdatedModel:
        cohort, procedure = bind_procedure(spec, cohort)
        validation = develop_model(spec, cohort, procedure, progress)
        original, revised = procedure.original, validation.final_model
        assert isinstance(revised, FittedRegression)
        performances: list[ModelPerformance | InputError] = []
        for updated in validation.horizons:
            try:
                performances.append(
                    _evaluate_original(original, revised.context, validation, updated)
                )
            except InputError as error:
                performances.append(error)
        return UpdatedModel(
            validation,
            revised.closed_test_steps,
            tuple(performances),
            is_development_cohort(original, cohort, original.name),
        )

    return analyze_landmarks(load_cohorts(data, spec.cohort), analyze_cohort)


def _evaluate_original(
    model: Model,
    context: FitContext,
    validation: InternalValidationResult,
    updated: HorizonPerformance,
) -> ModelPerformance:
    """Evaluate `model` at the horizon of `updated`. It has no optimism in a new cohort."""
    if not validation.has_event_outcome:
        return estimate_performance(
            [_build_outcome_target(model, context, updated)], validation.settings
        )[0]
    evaluator = updated.evaluator
    (prediction,) = ModelFilePredictor(model).build_predictions(
        context.inputs, [evaluator.time_grid.horizon], validation.spec.time_unit
    )
    if context.stack:
        # Missing values are imputed just as for the updated model.
        values = context.stack.average_fills(prediction.values)
        prediction = replace(prediction, values=values, groups=None)
    prediction = replace(prediction, is_index=prediction.kind == "score" and model.kind == "cox")
    sample = RankedSample.from_ranking(
        Ranking.from_prediction(prediction), evaluator.time_grid, evaluator.time_index
    )
    sample = sample.with_sampling(evaluator.sampling).with_censoring(evaluator.censoring)
    # Thresholds and cutpoints apply only on the scale that they were given for.
    is_same_scale = prediction.kind == "risk" and updated.is_risk
    factory = validation.target_factory
    if not is_same_scale:
        factory = replace(factory, cuts=replace(factory.cuts, by_model={}))
    target = factory.build_target(sample, updated.target.horizon_label)
    thresholds = evaluator.parameters.thresholds if is_same_scale else ()
    parameters = replace(target.sample.parameters, thresholds=thresholds)
    target = replace(target, sample=replace(target.sample, parameters=parameters))
    return estimate_performance([target], validation.settings)[0]


def _build_outcome_target(
    model: Model, context: FitContext, updated: HorizonPerformance
) -> EvaluationTarget:
    """Return the target of a multinomial, ordinal or linear `model` that matches `updated`."""
    evaluator, predictor = updated.evaluator, ModelFilePredictor(model)
    predict = predictor.predict_class_risks if context.classes else predictor.predict_values
    values = predict(context.inputs)
    if context.stack:
        values = context.stack.average_fills(values)
    sample = evaluator.restrict_sample(
        evaluator.build_sample(evaluator.project_predictions(values))
    )
    return replace(
        updated.target,
        sample=replace(sample, parameters=replace(sample.parameters, is_training_data=False)),
        metrics=tuple(metric for metric in updated.target.metrics if metric.section != "groups"),
    )
