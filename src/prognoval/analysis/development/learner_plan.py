"""Binds a user's learner to a cohort, and decides whether its predictions are risks."""

from dataclasses import dataclass, replace
from typing import Any

from prognoval.analysis.development.predictors import check_no_outcome_copy
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError
from prognoval.core.notices import LearnerRanksOnly, LearnerUsesAllColumns
from prognoval.core.option_types import LearnerOutput
from prognoval.core.outcome import EventOutcome, OutcomeKind
from prognoval.procedures.estimators import convert_text_to_categories
from prognoval.procedures.imputation import ImputationStep, build_training_design
from prognoval.procedures.learner import LearnerProcedure, LearnerStyle, get_final_step
from prognoval.procedures.outcome_learner import OutcomeLearnerProcedure


@dataclass(frozen=True, eq=False, kw_only=True)
class LearnerPlan:
    """A learner that is loaded, but not yet bound to a cohort."""

    learner: Any
    style: LearnerStyle
    input_spec: ModelInputSpec
    columns: tuple[str, ...]
    implicit_names: frozenset[str]
    """The columns that a pattern or `.` matched, which may be copies of the outcome."""
    has_all_columns: bool
    """Whether `columns` is every usable column, because none was specified."""
    requested_output: LearnerOutput | None
    outcome_names: tuple[str, ...]
    horizons: tuple[float, ...]

    def bind(self, cohort: Cohort[Any]) -> tuple[Cohort[Any], LearnerProcedure]:
        """Return the procedure, and `cohort` with its inputs under the procedure's name."""
        inputs = cohort.inputs[self.input_spec.model]
        check_no_outcome_copy(self.implicit_names, cohort, inputs)
        inputs = convert_text_to_categories(self.learner, inputs)
        is_event = isinstance(cohort.outcome, EventOutcome)
        reason = self._find_no_risk_reason(cohort.outcome) if is_event else None
        if reason and self.requested_output == "risk":
            raise InputError(f"The learner cannot give risks: {reason}. Leave out --learner-gives.")
        procedure = (LearnerProcedure if is_event else OutcomeLearnerProcedure)(
            learner=self.learner,
            style=self.style,
            inputs=inputs,
            columns=self.columns,
            outcome=cohort.outcome,
            outcome_names=self.outcome_names,
            horizons=self.horizons,
            is_risk_model=not reason and self.requested_output != "score",
            training_design=build_training_design(cohort),
            imputation=ImputationStep.from_cohort(cohort, inputs),
        )
        notices = [*cohort.notices]
        if reason and not self.requested_output:
            notices.append(LearnerRanksOnly(reason))
        if self.has_all_columns:
            notices.append(LearnerUsesAllColumns(self.columns))
        return replace(cohort, inputs={procedure.name: inputs}, notices=tuple(notices)), procedure

    def _find_no_risk_reason(self, outcome: EventOutcome) -> str | None:
        """Return why risks are not estimable from the learner, or None if they are."""
        if outcome.is_time_to_event and not self.horizons:
            return "there is no --horizon"
        if self.style == "classifier" and not hasattr(self.learner, "predict_proba"):
            return "it has no predict_proba"
        if self.style in ("survival", "lifelines") and outcome.kind is OutcomeKind.COMPETING_RISKS:
            return "it takes competing events for censoring, which would overstate every risk"
        final_step = get_final_step(self.learner)
        if self.style == "survival" and not hasattr(final_step, "predict_survival_function"):
            return "it has no predict_survival_function"
        return None
