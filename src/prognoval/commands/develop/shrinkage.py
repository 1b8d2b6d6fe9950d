"""Estimates uniform shrinkage factors, and whether a model needs one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.development.internal_validation import validate_procedure
from prognoval.analysis.development.results import InternalValidationResult
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.commands.develop.imputed_shrinkage import estimate_slope_ratio
from prognoval.commands.develop.options import ShrinkageMethod
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.estimate import Estimate
from prognoval.core.outcome import TIME_TO_EVENT_KINDS
from prognoval.core.progress import ProgressCallback
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.procedures.protocols import Procedure
from prognoval.procedures.regression import RegressionProcedure
from prognoval.procedures.shrinkage import FactorKind, ShrinkageProcedure
from prognoval.resampling.fitting import derive_seed

_MIN_ACCEPTABLE_FACTOR = 0.9


@dataclass(frozen=True)
class ShrinkageFactors:
    """The shrinkage factors that could be estimated for the final model."""

    by_kind: dict[FactorKind, float]
    """The applied or preferred factor comes first."""
    applied_kind: FactorKind | None
    is_needed: bool
    """Whether the factors show that the coefficients are too large."""


def add_shrinkage(
    method: ShrinkageMethod,
    slope_spec: InternalValidationSpec,
    cohort: Cohort,
    procedure: Procedure,
    progress: ProgressCallback,
) -> ShrinkageProcedure:
    """Return the regression `procedure`, followed by shrinkage by `method`.

    Raises:
        InputError: If the factor of `method` is not estimable.
    """
    assert isinstance(procedure, RegressionProcedure)
    if method == "slope" and not procedure.context.has_scalable_index:
        raise InputError(
            "--shrink slope cannot be used with strata() or offset(), which are part of each "
            "prediction but are not shrunk. Use --shrink heuristic, or --penalty ridge."
        )
    if method == "slope":
        slope = _estimate_index_slope(slope_spec, cohort, procedure, progress)
        return ShrinkageProcedure(procedure, slope)
    if procedure.terms.pooled_index is not None:
        raise InputError(
            "The heuristic factor is for freely fitted coefficients, and a category's levels are "
            "already shrunk. Use --shrink slope."
        )
    return ShrinkageProcedure(procedure, None)


def _estimate_index_slope(
    spec: InternalValidationSpec,
    cohort: Cohort,
    procedure: RegressionProcedure,
    progress: ProgressCallback,
) -> float:
    """Return the corrected slope of the index in the model's own likelihood, clipped to [0, 1]."""
    outcome, is_fine_gray = cohort.outcome, procedure.context.kind == "fine_gray"
    if procedure.context.has_follow_up:
        is_competing, time = outcome.status == 2, outcome.follow_up_time
        if is_fine_gray:
            time = np.where(is_competing, time.max(), time)
        outcome = replace(outcome, status=outcome.status * ~is_competing, time=time)
    validation = validate_procedure(spec, replace(cohort, outcome=outcome), procedure, progress)
    slopes = _list_slopes(validation)
    for _, corrected in slopes:
        if corrected.estimate is None:
            raise InputError(
                f"--shrink slope needs the corrected slope, and there is none: {corrected.reason}. "
                "Use --shrink heuristic, or --penalty ridge."
            )
    # Keeping competing events at risk, with no weights, shifts both slopes alike. So does imputing
    # values whose missingness depends on the outcome. Neither is overfitting.
    is_imputed = cohort.incomplete_predictors is not None
    is_relative = is_fine_gray or is_imputed or bool(procedure.context.classes)
    slope = _average_slopes(slopes, is_relative=is_relative)
    if is_imputed and slope > 0:
        slope *= estimate_slope_ratio(validation, progress)
    return min(max(slope, 0.0), 1.0)


def _list_slopes(validation: InternalValidationResult) -> list[tuple[Estimate, Estimate]]:
    """Return the apparent and corrected slope at the last horizon, or of each class or split."""
    has_follow_up = validation.cohort.outcome.kind in TIME_TO_EVENT_KINDS
    name = "cox_slope" if has_follow_up else "calibration_slope"
    return [
        (row, performance.corrected.estimates[key])
        for performance in validation.horizons[-1 if has_follow_up else 0 :]
        for key, row in performance.apparent.estimates.items()
        if key.metric.reported_name == name
    ]


def _average_slopes(slopes: Sequence[tuple[Estimate, Estimate]], *, is_relative: bool) -> float:
    """Return the precision-weighted mean corrected slope, over the apparent if `is_relative`."""
    values = [
        (corrected.estimate or 0) / (apparent.estimate or 1 if is_relative else 1)
        for apparent, corrected in slopes
    ]
    weights = [(apparent.se or 1) ** -2 for apparent, _ in slopes]
    return float(np.average(values, weights=weights)) if values[1:] else values[0]


def compute_shrinkage_factors(validation: InternalValidationResult) -> ShrinkageFactors | None:
    """Return the factors of the final model, or None if it has none, as after a penalty."""
    procedure, model, cohort = validation.procedure, validation.final_model, validation.cohort
    if not isinstance(model, FittedRegression):
        return None
    slopes = [pair for pair in _list_slopes(validation) if pair[1].estimate is not None]
    factors: dict[FactorKind, float] = {}
    applied_kind = None
    if isinstance(procedure, ShrinkageProcedure):
        seed = derive_seed(validation.settings.seed, -1)
        model = procedure.base_procedure.fit(np.ones(cohort.outcome.row_count), seed)
        applied_kind = procedure.factor_kind
        factors[applied_kind] = procedure.compute_factor(model)
    elif slopes and model.parameter_count is not None and model.context.has_scalable_index:
        is_relative = bool(cohort.incomplete_predictors or model.context.classes) and all(
            (apparent.estimate or 0) > 0 for apparent, _ in slopes
        )
        kind = FactorKind.COX_SLOPE if model.context.has_follow_up else FactorKind.CALIBRATION_SLOPE
        if is_relative:
            kind = (
                FactorKind.MEAN_CLASS_SLOPE if model.context.classes else FactorKind.RELATIVE_SLOPE
            )
        factors[kind] = _average_slopes(slopes, is_relative=is_relative)
    with suppress(NotEstimableError):
        factors[FactorKind.HEURISTIC] = model.compute_heuristic_factor()
    if not factors:
        return None
    # A held-out slope is noisy, so the heuristic factor or the slope's interval must agree.
    is_low = [factor < _MIN_ACCEPTABLE_FACTOR for factor in factors.values()]
    has_low_interval = any(row.upper is not None and row.upper < 1 for _, row in slopes)
    is_needed = all(is_low) or (is_low[0] and has_low_interval)
    return ShrinkageFactors(factors, applied_kind, is_needed)
