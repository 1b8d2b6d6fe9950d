"""A two-arm trial with a marker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.marker.cohort import PREDICTORS_KEY, load_marker_cohort
from prognoval.analysis.marker.marker import Marker
from prognoval.analysis.marker.regression import NamedProcedure
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.cohort.columns.levels import Level, group_similar_labels
from prognoval.cohort.similar_labels import format_similar_labels_hint
from prognoval.core.arrays import BoolArray
from prognoval.core.cohort import Cohort
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.inputs import InputValues, ModelInputs
from prognoval.core.schema import ColumnSchema
from prognoval.procedures.categories import CategoricalInput
from prognoval.terms import tree
from prognoval.terms.tree import Node

MODEL_NAME = "marker model"
ARMS_KEY = "(arms)"
"""The key of the treatment column in `Cohort.inputs`."""


@dataclass(frozen=True)
class TrialSpec:
    """The marker and the treatment column of a trial."""

    marker: MarkerSpec
    treatment_column: str
    treated_value: str | float | None
    """The value that means treatment. If None, it is 1 or its equivalent."""
    is_polynomial: bool
    """Whether the marker was written as a polynomial, which may be of degree 1."""


@dataclass(frozen=True, eq=False)
class MarkerTrial:
    """The cohort, marker and randomised arms of a trial."""

    spec: MarkerSpec
    cohort: Cohort
    marker: Marker
    treatment_column: str
    """The name of the input that is 1 for the treated and 0 for the controls."""
    is_treated: BoolArray
    arm_labels: tuple[str, str]
    """The labels of the control arm and of the treated arm."""
    has_fixed_shape: bool
    """Whether the marker was given as a spline or a polynomial."""

    @property
    def inputs(self) -> ModelInputs:
        return self.cohort.inputs[PREDICTORS_KEY]

    @property
    def arm_term(self) -> Node:
        return tree.Input(self.treatment_column)

    @property
    def interaction_term(self) -> Node:
        return tree.Arithmetic("*", self.marker.term, self.arm_term)

    @property
    def terms(self) -> list[Node]:
        return [self.marker.term, self.arm_term, self.interaction_term]

    def create_points(self, values: InputValues) -> ModelInputs:
        """Return synthetic patients with these marker `values`, as controls and then as treated."""
        value_count = len(values)
        marker, arm = values[np.tile(np.arange(value_count), 2)], np.repeat([0.0, 1.0], value_count)
        return ModelInputs({self.marker.name: marker, self.treatment_column: arm}, 2 * value_count)

    def create_procedure(self, terms: Sequence[Node], inputs: ModelInputs) -> NamedProcedure:
        """Return the regression of the trial's outcome on `terms`."""
        return NamedProcedure.from_terms(MODEL_NAME, terms, inputs, self.cohort.outcome, self.spec)


def load_trial(data: object, spec: TrialSpec) -> MarkerTrial:
    """Load the trial. Raises InputError unless it has two arms, in which the marker varies."""
    cohort, marker = load_marker_cohort(data, spec.marker)
    column, arm_inputs = spec.treatment_column, cohort.inputs[ARMS_KEY]
    category = CategoricalInput.from_values(column, arm_inputs[column])
    is_treated, arm_labels = _identify_arms(
        category, arm_inputs.schemas[column], spec.treated_value
    )
    for label, is_in_arm in zip(arm_labels, (~is_treated, is_treated), strict=True):
        if not np.ptp(marker.numeric_values[is_in_arm]):
            raise InputError(
                f"The marker is the same for every patient in arm {label}, so there is no "
                "interaction to estimate. It needs a trial in which both arms span the marker."
            )
    inputs = cohort.inputs[PREDICTORS_KEY]
    inputs = replace(inputs, arrays={**inputs, column: is_treated.astype(np.float64)})
    return MarkerTrial(
        spec=spec.marker.limit_workers(is_treated.size),
        cohort=replace(cohort, inputs={PREDICTORS_KEY: inputs}),
        marker=marker,
        treatment_column=column,
        is_treated=is_treated,
        arm_labels=arm_labels,
        has_fixed_shape=spec.is_polynomial or marker.operand != marker.term,
    )


def _identify_arms(
    category: CategoricalInput, schema: ColumnSchema, treated_value: object
) -> tuple[BoolArray, tuple[str, str]]:
    """Return whether each patient was treated, and the labels of the control and treated arms."""
    levels = [Level.from_value(level) for level in category.levels]
    labels = [level.quoted_text for level in levels]
    description = f"Column {quote_text(category.name)} holds {format_truncated_list(labels)}"
    if len(levels) != 2:
        hint = format_similar_labels_hint(group_similar_labels(level.text for level in levels))
        hint = hint or "Pick two with --where, or name another column."
        raise InputError(f"{description}, but --treatment needs exactly two arms. {hint}")
    treated_level = Level.from_value(1 if treated_value is None else treated_value)
    keys = [level.key for level in levels]
    if treated_value is None or treated_level.key not in keys:
        # A labelled column is also identified by its stored codes.
        codes = dict(zip(schema.levels, schema.codes, strict=False))
        keys = [Level.from_value(codes.get(str(level), level)).key for level in category.levels]
    if treated_value is None and set(keys) != {0, 1}:
        raise InputError(f"{description}. Pass --treated with the one that means treatment.")
    if treated_level.key not in keys:
        raise InputError(
            f"{description}, but not {treated_level.quoted_text}. Pass --treated with one of its "
            "values."
        )
    treated_index = keys.index(treated_level.key)
    return category.codes == treated_index, (labels[1 - treated_index], labels[treated_index])
