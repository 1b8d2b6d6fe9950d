"""The performance of models in patients with outcomes, as `validate` estimates it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.characteristics import (
    CohortCharacteristics,
    summarize_characteristics,
)
from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.horizon_result import HorizonResult, analyze_horizon
from prognoval.analysis.evaluation.preparation import prepare_cohort
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.cohort.spec import CohortSpec
from prognoval.core.cohort import Cohort
from prognoval.core.inputs import ModelInputs
from prognoval.core.progress import ProgressCallback


@dataclass(frozen=True)
class PerformanceSpec:
    """A cohort with outcomes, and the evaluation of models in it."""

    cohort: CohortSpec
    evaluation: EvaluationSpec


@dataclass(frozen=True, eq=False)
class CohortPerformance:
    """The models' results at each horizon."""

    spec: EvaluationSpec
    cohort: Cohort
    """The cohort as it was loaded, without predictions."""
    characteristics: CohortCharacteristics
    horizons: tuple[HorizonResult, ...]


def estimate_cohort_performance(
    cohort: Cohort,
    inputs_by_model: Mapping[str, ModelInputs],
    spec: EvaluationSpec,
    progress: ProgressCallback,
) -> CohortPerformance:
    """Evaluate each model of `spec` on its own inputs.

    Raises:
        InputError: If an option has no effect on the selected metrics.
    """
    prepared_cohort = prepare_cohort(replace(cohort, inputs=inputs_by_model), spec)
    results = []
    for horizon in spec.horizons:
        evaluation = CohortEvaluation.from_cohort(spec, prepared_cohort, horizon, progress)
        spec.selection.check_applicable(evaluation.targets, spec.dependent_options)
        results.append(analyze_horizon(evaluation))
    return CohortPerformance(spec, cohort, summarize_characteristics(cohort), tuple(results))
