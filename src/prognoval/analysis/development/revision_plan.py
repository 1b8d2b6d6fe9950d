"""Binds the revision of a published model to a cohort."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

from prognoval.analysis.development.predictors import find_categories
from prognoval.analysis.development.regression_checks import check_strata
from prognoval.analysis.development.regression_plan import (
    check_regression_kind,
    list_regression_kinds,
)
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.option_types import RegressionKind
from prognoval.core.outcome import EventOutcome
from prognoval.models.kinds import Model, StratifiedModel
from prognoval.procedures.candidates import CandidateTerms
from prognoval.procedures.fit_context import FitContext
from prognoval.procedures.revision import (
    Revision,
    RevisionExtent,
    RevisionProcedure,
    list_revisions,
)
from prognoval.terms.formula_variables import ReferenceLevel
from prognoval.terms.tree import Node


@dataclass(frozen=True, eq=False, kw_only=True)
class RevisionPlan:
    """A revision of `model` that is specified, but not yet bound to a cohort."""

    model: Model
    input_spec: ModelInputSpec
    existing_terms: tuple[Node, ...]
    added_terms: tuple[Node, ...]
    category_references: Mapping[str, ReferenceLevel]
    extent: RevisionExtent | None
    """If None, a closed test at level `alpha` selects the extent."""
    alpha: float
    horizons: tuple[float, ...]
    time_unit: str | None

    def bind(self, cohort: Cohort) -> tuple[Cohort, RevisionProcedure]:
        """Return the procedure, and `cohort` with its inputs under both models' names."""
        model, inputs = self.model, cohort.inputs[self.input_spec.model]
        kind = _choose_regression_kind(model, cohort.outcome)
        categories = find_categories(self.added_terms, inputs, self.category_references)
        context = FitContext(kind, inputs, categories, self.horizons, self.time_unit, model)
        if isinstance(model, StratifiedModel):
            model.split_rows(inputs)  # It refuses a patient who is not in exactly one stratum.
            conditions = tuple(member.condition for member in model.members)
            context = replace(context, strata_terms=conditions if context.has_follow_up else ())
            subject = f"The stratified model {quote_text(model.name)}"
            check_strata(context, cohort.outcome, subject, "Exclude its patients with --where.")
        added_terms = CandidateTerms(
            self.added_terms, inputs, categories, existing_terms=self.existing_terms
        )
        has_added_terms = bool(self.added_terms)
        revisions = (
            (Revision(self.extent, has_added_terms),)
            if self.extent
            else list_revisions(model, not context.has_follow_up, has_added_terms)
        )
        procedure = RevisionProcedure(
            cohort.outcome, context.with_study_design(cohort), added_terms, revisions, self.alpha
        )
        return replace(cohort, inputs={model.name: inputs, procedure.name: inputs}), procedure


def _choose_regression_kind(model: Model, outcome: EventOutcome) -> RegressionKind:
    if model.kind == "points":
        default = list_regression_kinds(outcome)[0]
        return "fine_gray" if default == "cause_specific" else default
    if model.kind == "cause_specific" and (count := len(model.merge_equations())) > 2:
        raise InputError(
            f"The model {quote_text(model.name)} has {count} causes. Only a model "
            "with one competing cause can be updated."
        )
    kind = cast("RegressionKind", model.kind)
    if model.kind == "accelerated_failure_time":
        kind = model.get_index_regression().kind
        if kind != "cox":
            raise InputError(
                f"The model {quote_text(model.name)} cannot be updated: a log-logistic model has "
                "no proportional hazards."
            )
    check_regression_kind(kind, outcome, f"{quote_text(model.name)} cannot be updated here.")
    return kind
