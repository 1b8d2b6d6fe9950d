"""Evaluates the models in each landmark's cohort at each horizon, overall and by stratum."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from prognoval.analysis.evaluation.characteristics import (
    CohortCharacteristics,
    summarize_characteristics,
)
from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.landmarks import analyze_landmarks
from prognoval.analysis.evaluation.preparation import prepare_cohort
from prognoval.cohort.loader import load_cohorts
from prognoval.commands.validate.config import ValidateConfig
from prognoval.commands.validate.horizon_analysis import HorizonValidation, analyze_evaluation
from prognoval.core.cohort import Cohort
from prognoval.core.progress import ProgressCallback
from prognoval.samples.ranking import Ranking
lazy from prognoval.analysis.transportability.analyzer import TransportabilityAnalyzer
lazy from prognoval.commands.validate.outcome_type_analysis import (
    OutcomeTypeValidation,
    analyze_outcome_type,
)

if TYPE_CHECKING:
    # A dataclass evaluates its annotations, which would resolve a lazy import of the model kinds.
    from prognoval.analysis.transportability.results import (
        TransportabilitySummary,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class CohortValidation:
    """The results of one cohort at every horizon."""

    cohort: Cohort
    characteristics: CohortCharacteristics | None
    horizons: tuple[HorizonValidation, ...]
    transportability: TransportabilitySummary | None


type ValidationAnalysis = dict[float | None, CohortValidation] | OutcomeTypeValidation
"""The results by landmark, which is None if there are no landmarks, or those of an outcome type."""


def analyze(data: object, config: ValidateConfig, progress: ProgressCallback) -> ValidationAnalysis:
    """Read the cohorts in `data`, and evaluate every model in each."""
    if config.outcome_type:
        (cohort,) = load_cohorts(data, config.cohort)
        return analyze_outcome_type(cohort, config.outcome_type, progress)
    return analyze_landmarks(
        load_cohorts(data, config.cohort), lambda cohort: _analyze_cohort(cohort, config, progress)
    )


def _analyze_cohort(
    cohort: Cohort, config: ValidateConfig, progress: ProgressCallback
) -> CohortValidation:
    spec = config.evaluation
    cohort = prepare_cohort(cohort, spec)
    characteristics = summarize_characteristics(cohort) if spec.selection.is_full_report else None
    has_model_file = any(predictor.model_file for predictor in spec.models.predictors)
    analyzer = None
    if config.development or has_model_file:
        analyzer = TransportabilityAnalyzer(spec, cohort, config.development)
    rankings: dict[str, Ranking] = {}
    horizons = []
    for horizon in spec.horizons:
        development_samples = analyzer.get_development_samples(horizon) if analyzer else ()
        evaluation = CohortEvaluation.from_cohort(
            spec, cohort, horizon, progress, rankings, development_samples
        )
        if horizon == spec.horizons[0]:
            spec.selection.check_applicable(evaluation.targets, spec.dependent_options)
        horizons.append(analyze_evaluation(evaluation, analyzer))
        if len(spec.horizons) * spec.cohort_count > 1:
            evaluation.release_caches()
    return CohortValidation(
        cohort=cohort,
        characteristics=characteristics,
        horizons=tuple(horizons),
        transportability=analyzer.summarize() if analyzer else None,
    )
