"""The censoring weights of an internal validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prognoval.analysis.development.design import find_bootstrap_bias
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.analysis.evaluation.cohort_evaluation import build_samples
from prognoval.core.arrays import FloatArray, Int32Array
from prognoval.core.cohort import Cohort, Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.option_types import CensoringRule
from prognoval.core.outcome import OutcomeKind
from prognoval.procedures.protocols import Procedure
from prognoval.procedures.regression import RegressionProcedure
from prognoval.procedures.revision import RevisionProcedure
from prognoval.resampling.fitting import derive_seed, predict_cohort
from prognoval.resampling.splits import SamplingUnits
from prognoval.samples.censoring_choice import CensoringChoice, choose_censoring

_FOLD_COUNT = 5


def needs_censoring_index(
    cohort: Cohort, horizons: Sequence[float | None], rule: CensoringRule
) -> bool:
    """Return whether `rule` could condition on a prediction at any of `horizons`."""
    outcome, last_horizon = cohort.outcome, max(horizon or 0 for horizon in horizons)
    if not outcome.is_time_to_event or rule == "marginal":
        return False
    if outcome.entry is not None:
        return bool(last_horizon)
    return bool(((outcome.status == 0) & (outcome.follow_up_time < last_horizon)).any())


def predict_out_of_fold(
    procedure: Procedure, units: SamplingUnits, horizons: Sequence[float | None], seed: int
) -> list[FloatArray] | None:
    """Return cross-fitted predictions at each horizon, or None if a fit fails.

    An overfitted model's own predictions reveal the outcome, so strata of them would give the
    weight of censored patients to event-free patients only.
    """
    fold_of_unit = np.random.default_rng(seed).permutation(len(units)) % _FOLD_COUNT
    folds = fold_of_unit.take(units.row_units)
    predictions = np.empty((len(horizons), folds.size))
    for fold in np.unique(folds):
        is_held_out = folds == fold
        try:
            model = procedure.fit(1.0 - is_held_out, derive_seed(seed, -1))
            values, _ = predict_cohort(procedure, model, horizons)
        except NotEstimableError:
            return None
        predictions[:, is_held_out] = np.array(values)[:, is_held_out]
    return list(predictions)


def choose_censoring_models(
    cohort: Cohort,
    indices: Sequence[Sequence[FloatArray]],
    horizons: Sequence[float | None],
    rule: CensoringRule,
) -> list[CensoringChoice]:
    """Return a choice for each horizon. `indices` has each model's predictions at each horizon."""
    choices = []
    for horizon, *values in zip(horizons, *indices, strict=True):
        predictions = tuple(
            Prediction(str(model_index), "score", index) for model_index, index in enumerate(values)
        )
        samples = build_samples(replace(cohort, predictions=predictions), horizon)
        choices.append(choose_censoring(samples, cohort.design, rule))
    return choices


def _find_censoring_groups(
    spec: InternalValidationSpec, cohort: Cohort, procedure: Procedure
) -> Int32Array | None:
    """Return the groups for the weights of a Fine-Gray fit, or None if one group serves.

    Unlike a Cox fit, it is biased where censoring depends on its own index. It uses all
    follow-up, so censoring is tested up to the last event.
    """
    outcome, rule, seed = cohort.outcome, spec.censoring_rule, spec.settings.seed
    if not (
        isinstance(procedure, RegressionProcedure | RevisionProcedure)
        and procedure.context.kind == "fine_gray"
        and outcome.kind is OutcomeKind.COMPETING_RISKS
    ):
        return None
    horizons = [float(outcome.follow_up_time.max(initial=0, where=outcome.status == 1))]
    if outcome.entry is not None:
        # Each stratum needs a curve to this time, and few patients are at risk at the last event.
        median_time = float(np.median(outcome.follow_up_time[outcome.is_case]))
        horizons = [max(spec.horizon_times, default=median_time)]
    if not needs_censoring_index(cohort, horizons, rule):
        return None
    units = SamplingUnits.from_outcome(outcome, horizons, [], cohort.design.cluster)
    index = None
    if find_bootstrap_bias(procedure, units, outcome):
        index = predict_out_of_fold(procedure, units, [None], seed)
    if index is None:
        try:
            model = procedure.fit(np.ones(outcome.status.size), derive_seed(seed, -1))
            index, _ = predict_cohort(procedure, model, [None])
        except NotEstimableError:
            return None  # The fit of the final model reports this failure.
    (choice,) = choose_censoring_models(cohort, [index], horizons, rule)
    return None if choice.strata is None else choice.strata.merge_groups()


def stratify_censoring(
    spec: InternalValidationSpec, cohort: Cohort, procedure: Procedure
) -> Cohort:
    """Return `cohort` with the censoring groups that `procedure` needs, or else `cohort` itself."""
    if (group := _find_censoring_groups(spec, cohort, procedure)) is None:
        return cohort
    return replace(cohort, outcome=replace(cohort.outcome, censoring_group=group))
