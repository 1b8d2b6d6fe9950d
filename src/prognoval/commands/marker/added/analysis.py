"""Validates the nested models on the same resamples, and compares them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from prognoval.analysis.development.internal_validation import validate_procedure
from prognoval.analysis.development.results import HorizonPerformance, InternalValidationResult
from prognoval.analysis.evaluation.characteristics import (
    CohortCharacteristics,
    summarize_characteristics,
)
from prognoval.analysis.marker.regression import MarkerRegression, NamedProcedure
from prognoval.commands.marker.added.association import (
    MarkerAssociation,
    compute_linearity_test,
    estimate_association,
)
from prognoval.commands.marker.added.config import AddedConfig
from prognoval.commands.marker.added.gains import PerformanceGains, estimate_gains
from prognoval.commands.marker.added.nested_models import (
    CUT_MARKER_MODEL,
    NestedModels,
    load_nested_models,
)
from prognoval.commands.marker.added.reclassification import (
    Reclassification,
    estimate_reclassification,
)
from prognoval.commands.marker.added.risk_shift import RiskShift, compute_risk_shift
from prognoval.commands.marker.added.usefulness import (
    Usefulness,
    classify_usefulness,
    compute_chi_square_loss,
)
from prognoval.core.profile import ESTABLISHED_MODEL, MARKER_MODEL
from prognoval.core.progress import ProgressCallback
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.stats.chi_square import ChiSquareTest
from prognoval.stats.intervals import IntervalSettings
from prognoval.stats.required_odds_ratio import RequiredOddsRatio, compute_required_odds_ratio


@dataclass(frozen=True, eq=False)
class HorizonComparison:
    """The comparison of the nested models at one horizon. Mappings are by model name."""

    performances: Mapping[str, HorizonPerformance]
    gains: Mapping[str, PerformanceGains]
    """The gains of each model with a marker over the established model."""
    cut_cost: PerformanceGains | None
    """The model with the dichotomized marker minus that with the continuous one."""
    reclassifications: tuple[Reclassification, ...]
    usefulness: Usefulness | None
    mean_risk_change: float | None
    """The mean absolute change in risk in the patients of the `RiskShift`, if there are risks."""


@dataclass(frozen=True, eq=False)
class AddedAnalysis:
    """The result of `marker added`. Mappings are by model name."""

    models: NestedModels
    characteristics: CohortCharacteristics
    validations: Mapping[str, InternalValidationResult]
    associations: Mapping[str, MarkerAssociation]
    comparisons: tuple[HorizonComparison, ...]
    risk_shift: RiskShift
    linearity_test: ChiSquareTest | None
    chi_square_loss: float | None
    """The proportion of the marker's chi-square that dichotomizing loses, if it loses any."""
    required_ratio: RequiredOddsRatio


def analyze(data: object, config: AddedConfig, progress: ProgressCallback) -> AddedAnalysis:
    """Return the marker's association with the outcome, and the gains from adding it."""
    models = load_nested_models(data, config.marker, config.published_model, config.cut_point)
    config.check_model_names(list(models.procedures))
    spec = config.marker.limit_workers(models.cohort.outcome.status.size)
    settings, procedures = spec.validation.settings, list(models.procedures.values())
    # One cohort and one seed give every procedure the same resamples.
    validations = {
        name: validate_procedure(
            spec.validation, models.cohort, procedure, progress, compared_procedures=procedures
        )
        for name, procedure in models.procedures.items()
    }
    fits = {
        name: _get_final_fit(models.procedures[name], validations[name]) for name in validations
    }
    associations = {name: estimate_association(models, name, fits, spec) for name in models.markers}
    main_fit, association = fits[models.main_name], associations[models.main_name]
    index_change = main_fit.model.compute_index() - fits[ESTABLISHED_MODEL].model.compute_index()
    shift = compute_risk_shift(index_change, association.established_test, settings.z)
    comparisons = tuple(
        _compare_models(
            models, dict(zip(validations, performances, strict=True)), association, shift, settings
        )
        for performances in zip(*(result.horizons for result in validations.values()), strict=True)
    )
    chi_square_loss = None
    if CUT_MARKER_MODEL in associations:
        chi_square_loss = compute_chi_square_loss(
            associations[CUT_MARKER_MODEL].established_test,
            associations[MARKER_MODEL].established_test,
        )
    return AddedAnalysis(
        models=models,
        characteristics=summarize_characteristics(models.cohort),
        validations=validations,
        associations=associations,
        comparisons=comparisons,
        risk_shift=shift,
        linearity_test=compute_linearity_test(models, main_fit, spec),
        chi_square_loss=chi_square_loss,
        required_ratio=compute_required_odds_ratio(
            config.target_sensitivity, config.target_specificity
        ),
    )


def _get_final_fit(
    procedure: NamedProcedure, validation: InternalValidationResult
) -> MarkerRegression:
    assert isinstance(validation.final_model, FittedRegression)
    return MarkerRegression(procedure.terms.terms, validation.final_model)


def _compare_models(
    models: NestedModels,
    performances: Mapping[str, HorizonPerformance],
    association: MarkerAssociation,
    shift: RiskShift,
    settings: IntervalSettings,
) -> HorizonComparison:
    gains = {
        name: estimate_gains(performances[name], performances[ESTABLISHED_MODEL], settings)
        for name in models.markers
    }
    main_gains, cut_cost, mean_risk_change = gains[models.main_name], None, None
    if CUT_MARKER_MODEL in performances:
        cut_cost = estimate_gains(
            performances[CUT_MARKER_MODEL], performances[MARKER_MODEL], settings
        )
    before = main_gains.versus.evaluator.final_prediction
    after = main_gains.model.evaluator.final_prediction
    if after.kind == "risk":
        mean_risk_change = float(np.abs(after.values - before.values)[shift.rows].mean())
    return HorizonComparison(
        performances=performances,
        gains=gains,
        cut_cost=cut_cost,
        reclassifications=tuple(estimate_reclassification(main_gains, settings)),
        usefulness=classify_usefulness(association, main_gains, shift, 1 - settings.level),
        mean_risk_change=mean_risk_change,
    )
