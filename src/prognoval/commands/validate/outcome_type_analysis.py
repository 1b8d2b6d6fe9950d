"""Evaluates the models of a multinomial, ordinal or continuous outcome, one view at a time."""

from dataclasses import dataclass, replace
from typing import Any

from prognoval.analysis.evaluation.characteristics import (
    CohortCharacteristics,
    summarize_characteristics,
)
from prognoval.analysis.evaluation.cohort_evaluation import CohortEvaluation
from prognoval.analysis.evaluation.preparation import prepare_cohort
from prognoval.analysis.outcome_types.class_curves import ClassFigures, compute_class_figures
from prognoval.analysis.outcome_types.continuous_curves import (
    ContinuousFigures,
    compute_continuous_figures,
)
from prognoval.analysis.outcome_types.views import (
    OutcomeTypeSpec,
    OutcomeView,
    ViewRole,
    iterate_views,
)
from prognoval.commands.validate.horizon_analysis import HorizonValidation, analyze_evaluation
from prognoval.core.cohort import Cohort
from prognoval.core.progress import ProgressCallback
from prognoval.samples.joint_sample import ClassSample, ContinuousSample
lazy from prognoval.models.fingerprint import is_development_cohort


@dataclass(frozen=True, eq=False)
class ViewValidation:
    """The results of the whole outcome, of one class or split, or of one pair of classes."""

    role: ViewRole
    label: str | None
    result: HorizonValidation


@dataclass(frozen=True, eq=False)
class OutcomeTypeValidation:
    """The results of one cohort with a multinomial, ordinal or continuous outcome."""

    cohort: Cohort[Any]
    characteristics: CohortCharacteristics | None
    views: tuple[ViewValidation, ...]
    class_figures: dict[str, ClassFigures]
    continuous_figures: dict[str, ContinuousFigures]
    """Both kinds of figure are by model, and are computed only for a full report."""
    models_built_on_cohort: tuple[str, ...] = ()
    """The models whose files record this cohort as the one that they were developed in."""


def analyze_outcome_type(
    cohort: Cohort[Any], spec: OutcomeTypeSpec, progress: ProgressCallback
) -> OutcomeTypeValidation:
    """Return the results of every view of `cohort`."""
    cohort, is_full_report = (
        prepare_cohort(cohort, spec.evaluation),
        spec.joint_selection.is_full_report,
    )
    views, class_figures, continuous_figures = [], {}, {}
    has_checked_options = False
    for view in iterate_views(cohort, spec):
        evaluation = CohortEvaluation.from_cohort(view.spec, _select_design(view), None, progress)
        if view.spec.selection is spec.evaluation.selection and not has_checked_options:
            view.spec.selection.check_applicable(evaluation.targets, view.spec.dependent_options)
            has_checked_options = True
        views.append(ViewValidation(view.role, view.label, analyze_evaluation(evaluation, None)))
        for target in evaluation.targets if is_full_report else ():
            if isinstance(target.sample, ClassSample):
                class_figures[target.title] = compute_class_figures(target.sample)
            elif isinstance(target.sample, ContinuousSample):
                continuous_figures[target.title] = compute_continuous_figures(
                    target.sample, view.spec.target_factory, evaluation.interval_settings
                )
        evaluation.release_caches()
    if not has_checked_options:
        # The figures of a continuous outcome use its groups and knots, though no metric does.
        unused_options = [
            option
            for option in spec.evaluation.dependent_options
            if not (
                continuous_figures and (option.metric_names is None or option.flag == "--knots")
            )
        ]
        spec.evaluation.selection.check_applicable((), unused_options)
    characteristics = summarize_characteristics(cohort) if is_full_report else None
    own_models = tuple(
        model.name
        for model in spec.evaluation.models.predictors
        if model.model_file and is_development_cohort(model.model_file, cohort, model.name)
    )
    return OutcomeTypeValidation(
        cohort, characteristics, tuple(views), class_figures, continuous_figures, own_models
    )


def _select_design(view: OutcomeView) -> Cohort[Any]:
    """Return the cohort of `view`. A pair has strata only if its metric was requested by name."""
    if view.role != "pair" or view.spec.selection.explicit_names:
        return view.cohort
    design = replace(view.cohort.design, subgroups={}, centre=None, period=None)
    return replace(view.cohort, design=design)
