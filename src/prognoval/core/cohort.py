"""A cohort as validated arrays, with no missing values and one element for each row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.incomplete_predictors import IncompletePredictors
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.core.missing_summary import MissingSummary
from prognoval.core.notices import CohortNotice
from prognoval.core.outcome import EventOutcome, Outcome
from prognoval.core.risk_curves import RiskCurves
from prognoval.core.schema import ColumnUse
from prognoval.core.study_design import StudyDesign
from prognoval.core.summaries import FactRecord, SourceSummary

type PredictionKind = Literal["risk", "score", "class", "class_risks", "value"]


@dataclass(frozen=True, eq=False)
class Prediction:
    """One model's predictions. Higher always means riskier."""

    model: str
    kind: PredictionKind
    values: FloatArray
    """A risk in [0, 1], a finite score, or a class's position from 1 (the best prognosis).

    For `class_risks`, a matrix with a column for each of the outcome's classes. For `value`, the
    prediction of a continuous outcome.
    """
    horizon: float | None = None
    """The time that a risk belongs to. None serves every horizon."""
    is_negated: bool = False
    """The user's score is lower for riskier patients, and `values` is its negative."""
    classes: tuple[str, ...] = ()
    """The classes' labels, best prognosis first."""
    groups: CategoricalArray | None = None
    """Each patient's risk group, best prognosis first, if the groups were defined elsewhere."""
    is_index: bool = False
    """The score is a log relative hazard, as a Cox model's index is, so its slope should be 1."""
    curves: RiskCurves | None = None
    """The risks at earlier times, if the model gives them."""

    def take(self, rows: Int64Array) -> Prediction:
        """Return the predictions at the indices `rows`."""
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self,
            values=self.values[rows],
            groups=groups,
            curves=self.curves and self.curves.take(rows),
        )


@dataclass(frozen=True, eq=False)
class Cohort[OutcomeT: Outcome = EventOutcome]:
    """Outcomes and predictions of the same patients, in the same order.

    A bare `Cohort` has an `EventOutcome`. Code that suits every kind takes `Cohort[Outcome]`.
    """

    outcome: OutcomeT
    predictions: tuple[Prediction, ...]
    source: SourceSummary
    notices: tuple[CohortNotice, ...] = ()
    """What loading the data detected, such as dropped rows."""
    inputs: Mapping[str, ModelInputs] = field(default_factory=dict)
    """Each model's inputs, by the model's name."""
    design: StudyDesign = field(default_factory=StudyDesign)
    facts: tuple[FactRecord, ...] = ()
    """Labelled lines on how the rows were chosen and read, for the top of a report."""
    missing_summary: MissingSummary | None = None
    """None unless rows were dropped or values were imputed."""
    imputed_masks: Mapping[str, BoolArray] = field(default_factory=dict)
    """For each input's name, a mask of the rows whose value was missing and has been imputed."""
    incomplete_predictors: IncompletePredictors | None = None
    """If set, the imputed inputs are only placeholders, on which no model may be fitted or
    evaluated.
    """
    landmark: float | None = None
    read_unfiltered: Callable[[float | None], Cohort[OutcomeT] | None] | None = None
    """Reads the data again without --where, at a given landmark. None if the result would be the
    same.
    """

    columns: tuple[ColumnUse, ...] = ()
    """How each column was read."""

    def take(self, rows: Int64Array) -> Self:
        """Return the patients at the indices `rows`, in that order."""
        return replace(
            self,
            outcome=self.outcome.take(rows),
            imputed_masks={name: mask[rows] for name, mask in self.imputed_masks.items()},
            incomplete_predictors=self.incomplete_predictors.take(rows)
            if self.incomplete_predictors
            else None,
            predictions=tuple(prediction.take(rows) for prediction in self.predictions),
            inputs={model: inputs.take(rows) for model, inputs in self.inputs.items()},
            design=self.design.take(rows),
        )

    def restore_missing_inputs(self) -> Self:
        """Return the cohort with its imputed inputs set to missing again."""

        def restore_missing(name: str, values: InputValues) -> InputValues:
            if name not in self.imputed_masks:
                return values
            if isinstance(values, CategoricalArray):
                return CategoricalArray(
                    np.where(self.imputed_masks[name], -1, values.codes), values.levels
                )
            return np.where(self.imputed_masks[name], np.nan, values)

        inputs = {
            model: replace(
                model_inputs,
                arrays={name: restore_missing(name, model_inputs[name]) for name in model_inputs},
            )
            for model, model_inputs in self.inputs.items()
        }
        return replace(self, inputs=inputs)


@dataclass(frozen=True, eq=False)
class GroupedCohort:
    """One cohort of a published table, with its groups from best to worst predicted prognosis."""

    study: str | None
    name: str
    groups: tuple[str, ...]
    ranks: Int64Array
    events: Int64Array
    patients: Int64Array
    predicted: FloatArray | None = None
    case_control: bool = False

    @property
    def group_names(self) -> tuple[str, ...]:
        """The case-folded group labels, which are equal for cohorts that have the same groups."""
        return tuple(map(str.casefold, self.groups))
