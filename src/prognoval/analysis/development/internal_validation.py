"""Fits the final model, and estimates its apparent and corrected performance at each horizon."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prognoval.analysis.development.apparent import build_apparent_performance, build_group_rule
from prognoval.analysis.development.censoring import (
    choose_censoring_models,
    needs_censoring_index,
    predict_out_of_fold,
)
from prognoval.analysis.development.centres import estimate_centre_performance
from prognoval.analysis.development.design import (
    build_design,
    count_limiting_units,
    find_bootstrap_bias,
)
from prognoval.analysis.development.outcome_targets import DevelopmentTarget, list_outcome_targets
from prognoval.analysis.development.results import HorizonPerformance, InternalValidationResult
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.analysis.evaluation.cohort_evaluation import build_samples
from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.evaluation.performance import ModelPerformance, estimate_performance
from prognoval.analysis.evaluation.target import EvaluationTarget
from prognoval.analysis.evaluation.target_factory import TargetFactory
from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort, Prediction, PredictionKind
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.inputs import CategoricalArray
from prognoval.core.option_types import DesignKind
from prognoval.core.outcome import ClassOutcome, EventOutcome
from prognoval.core.progress import ProgressCallback
from prognoval.core.time_units import format_horizon
from prognoval.metrics.cluster_correction import adjust_degrees_of_freedom
from prognoval.metrics.definition import MetricRequirement
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.procedures.protocols import FittedModel, Procedure
from prognoval.resampling import out_of_bag
from prognoval.resampling.accumulators import CorrectedPerformance
from prognoval.resampling.fitting import derive_seed, predict_cohort
from prognoval.resampling.job import ApparentPerformance, ResamplingJob
from prognoval.resampling.parallel import ParallelConfig
from prognoval.resampling.splits import SamplingUnits
from prognoval.samples.censoring_choice import CensoringChoice, apply_strata
from prognoval.samples.ranked_sample import RankedSample
from prognoval.stats.intervals import IntervalSettings

_MAX_SORT_KEYS = 50
_DASK_BATCH_SIZE = 4
_MIN_CELLS_FOR_THREADS = 500_000
"""Rows times parameters. With fewer, kernels are so short that threads contend for the GIL."""


def validate_procedure(
    spec: InternalValidationSpec,
    cohort: Cohort[Any],
    procedure: Procedure,
    progress: ProgressCallback,
    check_final: Callable[[FittedModel], None] = lambda final_model: None,
    compared_procedures: Sequence[Procedure] = (),
) -> InternalValidationResult:
    """Fit the final model, and correct its performance by resampling.

    Args:
        spec: The horizons, metrics and design.
        cohort: The patients that `procedure` is bound to.
        procedure: The steps that build a model, all of which are repeated in each resample.
        progress: Called as resamples finish.
        check_final: Called with the final model before the resampling, which may be slow.
        compared_procedures: Every procedure, this one included, that shares its censoring weights.

    Raises:
        InputError: If no model can be fitted, or the design or a metric does not suit the cohort.
    """
    outcome, settings = cohort.outcome, spec.settings
    units = SamplingUnits.from_outcome(
        outcome, spec.horizons, _build_sort_keys(cohort), cohort.design.cluster
    )
    bootstrap_bias = find_bootstrap_bias(procedure, units, outcome)
    kind = spec.design.kind or ("kfold" if bootstrap_bias else "bootstrap")
    event_count = count_limiting_units(outcome, cohort.design.patient)
    design = build_design(
        kind,
        spec.design,
        units,
        cohort.design,
        outcome=outcome,
        event_count=event_count,
        seed=settings.seed,
    )

    final_model, predictions = _fit_final_model(spec, cohort, procedure)
    check_final(final_model)
    factory = spec.build_target_factory(
        _restrict_metrics(spec.selection, kind),
        {procedure.name: predictions[0].kind.replace("class_risks", "risk")},
    )
    if isinstance(outcome, EventOutcome):
        choices = _choose_censoring(
            spec, cohort, units, procedure, predictions, compared_procedures
        )
        targets = [
            _build_event_target(
                spec, replace(cohort, predictions=(prediction,)), factory, horizon, choice
            )
            for prediction, horizon, choice in zip(predictions, spec.horizons, choices, strict=True)
        ]
    else:
        supported_names = out_of_bag.SUPPORTED_METRICS if kind == "632plus" else None
        targets = list_outcome_targets(
            cohort, predictions[0], factory, spec.dependent_options, supported_names
        )
        choices = [CensoringChoice()] * len(targets)
    performances, apparent = [], []
    for source in targets:
        settings = adjust_degrees_of_freedom(settings, source.target.sample)
        performances += estimate_performance([source.target], settings)
        apparent.append(
            build_apparent_performance(
                performances[-1], source, factory, units, settings, is_stable=not bootstrap_bias
            )
        )

    result = design.run(
        ResamplingJob(
            procedure=procedure,
            apparent=apparent,
            units=units,
            settings=settings,
            parallel=_choose_parallel_config(spec, procedure, outcome.row_count),
            progress=progress,
        )
    )
    return InternalValidationResult(
        spec=spec,
        cohort=cohort,
        procedure=procedure,
        final_model=final_model,
        target_factory=factory,
        design=design,
        settings=settings,
        limiting_event_count=event_count,
        bootstrap_bias=bootstrap_bias,
        refits=result.refits,
        bootstrap_refits=result.bootstrap_refits,
        horizons=[
            _build_horizon_performance(*parts, factory, cohort.design.centre, spec.settings)
            for parts in zip(apparent, performances, result.horizons, choices, strict=True)
        ],
    )


def _build_event_target(
    spec: InternalValidationSpec,
    cohort: Cohort,
    factory: TargetFactory,
    horizon: float | None,
    censoring: CensoringChoice,
) -> DevelopmentTarget:
    (sample,) = apply_strata(build_samples(cohort, horizon), censoring.strata)
    target = factory.build_target(sample, format_horizon(horizon, spec.time_unit))
    _check_risk_metrics(factory.selection, target)
    factory.selection.check_applicable([target], spec.dependent_options)
    return DevelopmentTarget(target)


def _build_sort_keys(cohort: Cohort) -> list[FloatArray]:
    """Return enough predictors to sort the rows in an order that is independent of the input's."""
    keys = [] if cohort.design.weight is None else [cohort.design.weight]
    for inputs in cohort.inputs.values():
        for name in sorted(inputs)[:_MAX_SORT_KEYS]:
            values = inputs[name]
            if isinstance(values, CategoricalArray):
                ranks = np.argsort(np.argsort([level.casefold() for level in values.levels]))
                values = np.append(ranks, -1.0)[values.codes]
            keys.append(values)
    return keys


def _fit_final_model(
    spec: InternalValidationSpec, cohort: Cohort[Any], procedure: Procedure
) -> tuple[FittedModel, list[Prediction]]:
    """Return the model of all the rows, and its predictions at each horizon."""
    try:
        model = procedure.fit(
            np.ones(cohort.outcome.row_count), derive_seed(spec.settings.seed, -1)
        )
        values_by_horizon, _ = predict_cohort(procedure, model, spec.horizons)
    except NotEstimableError as failure:
        raise InputError(f"No model can be built from these patients: {failure}.") from None
    if not isinstance(cohort.outcome, EventOutcome):
        kind: PredictionKind = (
            "class_risks" if isinstance(cohort.outcome, ClassOutcome) else "value"
        )
        return model, [Prediction(procedure.name, kind, values_by_horizon[0])]
    has_no_horizon = cohort.outcome.is_time_to_event and not spec.horizon_times
    if procedure.is_risk_model and not has_no_horizon:
        pairs = zip(values_by_horizon, spec.horizons, strict=True)
        return model, [Prediction(procedure.name, "risk", *pair) for pair in pairs]
    is_index = has_no_horizon and not procedure.is_custom_learner
    return model, [
        Prediction(procedure.name, "score", values, is_index=is_index)
        for values in values_by_horizon
    ]


def _restrict_metrics(selection: MetricSelection, kind: DesignKind) -> MetricSelection:
    """Return the metrics of `selection` that the design `kind` can correct."""
    for metric in selection.metrics:
        if metric.is_validation_only and metric.name in selection.explicit_names:
            raise InputError(
                f"--measures {metric.name} is not corrected for optimism. Save the model, and "
                "validate it in other patients."
            )
    correctable = tuple(metric for metric in selection.metrics if not metric.is_validation_only)
    selection = replace(selection, metrics=correctable)
    if kind != "632plus":
        return selection
    for name in selection.explicit_names:
        if name not in out_of_bag.SUPPORTED_METRICS:
            raise InputError(
                f"--design 632plus corrects only AUC, C, the Brier score and log loss. For {name}, "
                "use another design."
            )
    supported = tuple(
        metric for metric in selection.metrics if metric.name in out_of_bag.SUPPORTED_METRICS
    )
    return replace(selection, metrics=supported)


def _choose_censoring(
    spec: InternalValidationSpec,
    cohort: Cohort,
    units: SamplingUnits,
    procedure: Procedure,
    predictions: Sequence[Prediction],
    compared_procedures: Sequence[Procedure],
) -> list[CensoringChoice]:
    """Test the final models' predictions, or cross-fitted ones where a model may be overfitted."""
    horizons, rule, seed = spec.horizons, spec.censoring_rule, spec.settings.seed
    if cohort.outcome.is_binary:
        return [CensoringChoice()] * len(horizons)
    may_condition = needs_censoring_index(cohort, horizons, rule)

    def compute_index(compared: Procedure) -> list[FloatArray]:
        may_overfit = may_condition and find_bootstrap_bias(compared, units, cohort.outcome)
        if may_overfit and (cross_fitted := predict_out_of_fold(compared, units, horizons, seed)):
            return cross_fitted
        final_predictions = (
            predictions if compared is procedure else _fit_final_model(spec, cohort, compared)[1]
        )
        return [prediction.values for prediction in final_predictions]

    indices = [compute_index(compared) for compared in compared_procedures or [procedure]]
    return choose_censoring_models(cohort, indices, horizons, rule)


def get_no_risk_reason(sample: RankedSample) -> str:
    """Return why metrics of risks are not estimable for `sample`, whose predictions are scores."""
    if sample.time_grid.has_endpoint:
        return "the learner gives scores, and not risks"
    return "a risk is a risk by some time: pass --horizon T"


def _check_risk_metrics(selection: MetricSelection, target: EvaluationTarget) -> None:
    """Raise InputError if an explicit metric needs risks, and `target` has scores."""
    for name in selection.explicit_names:
        requirement = METRIC_REGISTRY[name].find_unmet_requirement(target.sample)
        if requirement is MetricRequirement.PROBABILITY:
            reason = get_no_risk_reason(target.sample)
            raise InputError(f"--measures {name} needs risks, but {reason}.")


def _choose_parallel_config(
    spec: InternalValidationSpec, procedure: Procedure, row_count: int
) -> ParallelConfig:
    if spec.scheduler or procedure.is_custom_learner:
        batch_size = 1 if procedure.is_custom_learner else _DASK_BATCH_SIZE
        return ParallelConfig(
            spec.worker_count, has_processes=True, scheduler=spec.scheduler, batch_size=batch_size
        )
    is_small = row_count * (procedure.candidate_parameter_count or 1) < _MIN_CELLS_FOR_THREADS
    return ParallelConfig(spec.worker_count, has_processes=is_small, batch_size=None)


def _build_horizon_performance(
    apparent: ApparentPerformance,
    performance: ModelPerformance,
    corrected: CorrectedPerformance,
    censoring: CensoringChoice,
    factory: TargetFactory,
    centre: CategoricalArray | None,
    settings: IntervalSettings,
) -> HorizonPerformance:
    evaluator, rule = apparent.evaluator, build_group_rule(factory, apparent.sample)
    if centre is None:
        return HorizonPerformance(evaluator, performance, corrected, rule, censoring)
    centres = estimate_centre_performance(
        evaluator, performance, corrected, centre, factory, settings
    )
    return HorizonPerformance(
        evaluator, centres.apparent, centres.adjust_overall(corrected), rule, censoring, centres
    )
