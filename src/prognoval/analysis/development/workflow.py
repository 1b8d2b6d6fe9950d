"""The steps that `develop` and `update` share: bind a procedure to a cohort, then validate it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from prognoval.analysis.development.censoring import stratify_censoring
from prognoval.analysis.development.internal_validation import validate_procedure
from prognoval.analysis.development.regression_checks import check_saved_strata
from prognoval.analysis.development.results import InternalValidationResult
from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.cohort.spec import CohortSpec
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.core.progress import ProgressCallback
from prognoval.procedures.fitted_regression import FittedRegression
from prognoval.procedures.protocols import FittedModel, Procedure


class ProcedurePlan[P: Procedure](Protocol):
    """A procedure that is specified, but not yet bound to a cohort."""

    @property
    def input_spec(self) -> ModelInputSpec:
        """The columns that the procedure reads."""

    def bind(self, cohort: Cohort[Any]) -> tuple[Cohort[Any], P]:
        """Return the procedure, and `cohort` with its inputs under the procedure's name."""


@dataclass(frozen=True, kw_only=True)
class DevelopmentSpec[P: Procedure]:
    """The cohort, procedure and internal validation of a model that is to be built."""

    cohort: CohortSpec
    plan: ProcedurePlan[P]
    validation: InternalValidationSpec
    saved_model_name: str | None
    """The name of the final model in its file, or None if it is not to be saved."""
    min_cell: int
    """The fewest events that a saved baseline may describe."""
    check_model_names: Callable[[Sequence[str]], None]
    """Raises InputError if a protocol is about other models."""


def bind_procedure[P: Procedure](
    spec: DevelopmentSpec[P], cohort: Cohort[Any]
) -> tuple[Cohort[Any], P]:
    """Return `spec.plan.bind(cohort)`, with censoring groups in the outcome if the fit needs them.

    Raises:
        InputError: If `cohort` does not suit the horizons or the procedure, or if the model is to
            be saved and no model file can hold it.
    """
    spec.validation.check_horizons(cohort)
    bound_cohort, procedure = spec.plan.bind(cohort)
    stratified = bound_cohort
    if isinstance(cohort.outcome, EventOutcome):
        stratified = stratify_censoring(spec.validation, bound_cohort, procedure)
    if stratified is not bound_cohort:
        bound_cohort, procedure = spec.plan.bind(replace(cohort, outcome=stratified.outcome))
    if spec.saved_model_name is not None and procedure.unsavable_reason:
        raise InputError(f"--save-model cannot be used: {procedure.unsavable_reason}.")
    spec.check_model_names([procedure.name])
    return bound_cohort, procedure


def develop_model[P: Procedure](
    spec: DevelopmentSpec[P], cohort: Cohort[Any], procedure: Procedure, progress: ProgressCallback
) -> InternalValidationResult:
    """Fit and validate `procedure`. A model that cannot be saved fails before the resampling."""

    def check_model_file(model: FittedModel) -> None:
        if spec.saved_model_name is not None and isinstance(model, FittedRegression):
            check_saved_strata(model, spec.min_cell)
            try:
                model.build_model(spec.saved_model_name)
            except NotEstimableError as failure:
                raise InputError(f"There is no model to save: {failure}.") from None

    return validate_procedure(spec.validation, cohort, procedure, progress, check_model_file)
