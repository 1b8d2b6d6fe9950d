"""Estimates the interaction, the absolute benefit and the gain from treating by the marker."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.development.censoring import stratify_censoring
from prognoval.analysis.development.internal_validation import validate_procedure
from prognoval.analysis.development.results import InternalValidationResult
from prognoval.analysis.evaluation.characteristics import (
    CohortCharacteristics,
    summarize_characteristics,
)
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.commands.marker.treatment.absolute_benefit import (
    AbsoluteBenefit,
    estimate_absolute_benefit,
)
from prognoval.commands.marker.treatment.benefit_model import BenefitModel
from prognoval.commands.marker.treatment.config import TreatmentConfig
from prognoval.commands.marker.treatment.interaction import InteractionResult, estimate_interaction
from prognoval.commands.marker.treatment.marker_models import compute_midranks
from prognoval.commands.marker.treatment.rule import RuleEvaluation, evaluate_rules
from prognoval.commands.marker.treatment.trial import MarkerTrial, load_trial
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.progress import ProgressCallback
from prognoval.resampling.accumulators import check_failure_rate
from prognoval.resampling.replicates import Replicates, run_replicates
from prognoval.resampling.splits import SamplingUnits


@dataclass(frozen=True, eq=False)
class HorizonBenefit:
    """The benefit of treatment at one horizon."""

    target: EvaluationTarget
    absolute: AbsoluteBenefit
    rules: RuleEvaluation


@dataclass(frozen=True, eq=False)
class TreatmentAnalysis:
    """The result of `marker treatment`."""

    trial: MarkerTrial
    characteristics: CohortCharacteristics
    imbalance_z: float
    """The statistic of a rank test of the marker between the arms."""
    interaction: InteractionResult
    validation: InternalValidationResult
    """The validation of the risks from which benefit is computed."""
    benefits: tuple[HorizonBenefit, ...]
    replicate_count: int
    failure_counts: Mapping[str, int]
    """The number of replicates in which benefit could not be modelled, by reason."""


def analyze(data: object, config: TreatmentConfig, progress: ProgressCallback) -> TreatmentAnalysis:
    """Return the marker's effects on the relative and the absolute scale."""
    trial = load_trial(data, config.trial)
    if trial.marker.levels is not None and config.has_explicit_group_count:
        raise InputError("--groups would have no effect: the marker's levels are its groups.")
    spec = trial.spec.validation
    linear_procedure = trial.create_procedure(trial.terms, trial.inputs)
    trial = replace(trial, cohort=stratify_censoring(spec, trial.cohort, linear_procedure))
    interaction = estimate_interaction(trial, config.plausible_interaction)
    procedure = trial.create_procedure(interaction.model.terms, interaction.model.inputs)
    validation = validate_procedure(spec, trial.cohort, procedure, progress)
    evaluators = [performance.evaluator for performance in validation.horizons]
    if trial.cohort.outcome.entry is not None and any(
        performance.censoring.strata for performance in validation.horizons
    ):
        raise InputError(
            "With --delayed-entry, each arm's observed risk needs entry and censoring that do not "
            "depend on the marker or the arm, and marginal weights. Use --where to select the "
            "patients who were followed from randomization, and leave out --delayed-entry."
        )
    model = BenefitModel(
        interaction.model, config.benefit_thresholds, config.group_count, evaluators
    )
    replicates = _run_bootstrap(trial, model, config.replicate_count, progress)
    return TreatmentAnalysis(
        trial=trial,
        characteristics=summarize_characteristics(trial.cohort),
        imbalance_z=_compute_imbalance(trial),
        interaction=interaction,
        validation=validation,
        benefits=tuple(_estimate_benefits(trial, model, replicates, validation)),
        replicate_count=config.replicate_count,
        failure_counts=replicates[0].failures,
    )


def _run_bootstrap(
    trial: MarkerTrial, model: BenefitModel, replicate_count: int, progress: ProgressCallback
) -> list[Replicates]:
    spec = trial.spec.validation
    sort_keys = [trial.marker.numeric_values, trial.is_treated.astype(np.float64)]
    units = SamplingUnits.from_outcome(trial.cohort.outcome, spec.horizons, sort_keys)
    return run_replicates(
        lambda index: model.compute_records(units.draw_counts(spec.settings.seed, index)),
        model.record_shapes,
        replicate_count,
        row_count=len(units),
        worker_count=spec.worker_count,
        progress=progress,
    )


def _estimate_benefits(
    trial: MarkerTrial,
    model: BenefitModel,
    replicates: Sequence[Replicates],
    validation: InternalValidationResult,
) -> Iterator[HorizonBenefit]:
    """`replicates` holds the curves and then the gains, for each horizon in turn."""
    settings, is_fitted = trial.spec.validation.settings, ~np.isnan(replicates[0].values[:, 0])

    def get_fitted_values(index: int) -> FloatArray | str:
        try:
            check_failure_rate(replicates[index].failures, is_fitted.size, "resamples")
        except NotEstimableError as error:
            return str(error)
        return replicates[index].values[is_fitted]

    for index, risks in enumerate(model.predict_risks(np.ones(trial.is_treated.size))):
        arms = model.arms[index]
        curves, gains = get_fitted_values(2 * index), get_fitted_values(2 * index + 1)
        yield HorizonBenefit(
            validation.horizons[index].target,
            estimate_absolute_benefit(model, arms, risks, curves, settings),
            evaluate_rules(arms, risks.benefit, model.thresholds, gains, settings),
        )


def _compute_imbalance(trial: MarkerTrial) -> float:
    ranks = compute_midranks(trial.marker.numeric_values)
    return float(np.corrcoef(ranks, trial.is_treated)[0, 1]) * math.sqrt(ranks.size - 1)
