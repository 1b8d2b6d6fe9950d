"""The inputs and settings that all the fits of one regression procedure share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.inputs import ModelInputs
from prognoval.core.option_types import RegressionKind
from prognoval.core.outcome import ClassOutcome
from prognoval.procedures.categories import CategoricalInput
from prognoval.procedures.imputation import ImputationStep, ImputedStack, build_training_design
from prognoval.procedures.strata import Strata
from prognoval.stats.training_design import TrainingDesign
from prognoval.terms.evaluate import evaluate_term
from prognoval.terms.tree import Node
lazy from prognoval.models.kinds import Model


@dataclass(frozen=True, eq=False)
class FitContext:
    """The state that all the fits of one procedure share."""

    kind: RegressionKind
    inputs: ModelInputs
    categories: Mapping[str, CategoricalInput]
    horizons: tuple[float, ...] = ()
    time_unit: str | None = None
    original_model: Model | None = None
    """The published model, for a revision."""
    training_design: TrainingDesign | None = None
    imputation: ImputationStep | None = None
    """The imputation step, if `inputs` have missing values."""
    stack: ImputedStack | None = None
    """The imputed rows of one training set, if `inputs` are those rows."""
    classes: tuple[str, ...] = ()
    """The labels of a multinomial or ordinal outcome."""
    strata_terms: tuple[Node, ...] = ()
    """The categories and conditions whose combinations each have a baseline hazard."""
    offset_terms: tuple[Node, ...] = ()

    @cached_property
    def strata(self) -> Strata | None:
        if not self.strata_terms:
            return None
        if self.original_model:
            return Strata.from_partition(self.strata_terms, self.inputs)
        return Strata.from_variables(self.strata_terms, self.inputs, self.categories)

    @property
    def has_scalable_index(self) -> bool:
        """Whether predictions differ only by the fitted terms, so that a slope can rescale them."""
        return not (self.strata_terms or self.offset_terms)

    @property
    def stratum_codes(self) -> Sequence[int | None]:
        """The code of each stratum, or only None without strata."""
        return range(len(self.strata.conditions)) if self.strata else (None,)

    @cached_property
    def offset(self) -> FloatArray:
        """Each row's sum of `offset_terms`."""
        columns = (evaluate_term(term, self.inputs)[0] for term in self.offset_terms)
        return sum(columns, np.zeros(self.inputs.size))

    def with_study_design(self, cohort: Cohort[Any]) -> FitContext:
        """Return the context with the clusters, weights and imputation step of `cohort`."""
        return replace(
            self,
            training_design=build_training_design(cohort),
            imputation=ImputationStep.from_cohort(cohort, self.inputs),
            classes=cohort.outcome.classes if isinstance(cohort.outcome, ClassOutcome) else (),
        )

    def with_stack(self, stack: ImputedStack) -> FitContext:
        """Return the context for the imputed rows of `stack`."""
        categories = {
            name: CategoricalInput.from_values(name, stack.inputs[name]) for name in self.categories
        }
        return replace(
            self,
            inputs=stack.inputs,
            categories=categories,
            training_design=stack.training_design,
            imputation=None,
            stack=stack,
        )

    @property
    def has_follow_up(self) -> bool:
        return self.kind not in ("logistic", "multinomial", "ordinal", "linear")

    @property
    def equation_labels(self) -> tuple[str, ...]:
        """The class or ordinal split of each intercept. It is empty for other outcomes."""
        prefix = ">= " if self.kind == "ordinal" else ""
        return tuple(prefix + label for label in self.classes[1:])

    @property
    def is_risk_model(self) -> bool:
        return not self.has_follow_up or bool(self.horizons)

    @property
    def unsavable_reason(self) -> str | None:
        """Why no model file can be written, if that is known before fitting."""
        if self.has_follow_up and self.time_unit is None:
            return "a model file must state its unit of time. Pass --time-unit, such as years"
        return None
