"""Builds and validates a model in each landmark's cohort."""

from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.analysis.development.results import InternalValidationResult
from prognoval.analysis.development.workflow import bind_procedure, develop_model
from prognoval.analysis.evaluation.landmarks import analyze_landmarks
from prognoval.cohort.loader import load_cohorts
from prognoval.commands.develop.config import DevelopConfig
from prognoval.commands.develop.shrinkage import (
    ShrinkageFactors,
    add_shrinkage,
    compute_shrinkage_factors,
)
from prognoval.core.cohort import Cohort
from prognoval.core.progress import ProgressCallback


@dataclass(frozen=True, eq=False)
class DevelopedModel:
    """The final model of one cohort, with its internal validation."""

    validation: InternalValidationResult
    shrinkage: ShrinkageFactors | None


type DevelopAnalysis = Mapping[float | None, DevelopedModel]
"""By landmark, or under None without landmarks."""


def analyze(data: object, config: DevelopConfig, progress: ProgressCallback) -> DevelopAnalysis:
    """Read the cohorts from `data`, and develop a model in each."""
    spec = config.development

    def analyze_cohort(cohort: Cohort) -> DevelopedModel:
        cohort, procedure = bind_procedure(spec, cohort)
        if method := config.shrinkage_method:
            procedure = add_shrinkage(method, config.slope_validation, cohort, procedure, progress)
        validation = develop_model(spec, cohort, procedure, progress)
        return DevelopedModel(validation, compute_shrinkage_factors(validation))

    return analyze_landmarks(load_cohorts(data, spec.cohort), analyze_cohort)
