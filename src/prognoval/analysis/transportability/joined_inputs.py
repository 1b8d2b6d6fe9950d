"""Concatenates the inputs of two cohorts under a common encoding."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.cohort import Cohort
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.inputs import CategoricalArray, InputValues


@dataclass(frozen=True, eq=False)
class JoinedColumn:
    """A column with the development cohort's rows, followed by the validation cohort's."""

    values: FloatArray
    level_count: int = 0
    """The number of levels if `values` holds category codes, and otherwise 0."""


def join_values(development: InputValues, validation: InputValues) -> JoinedColumn | None:
    """Concatenate two cohorts' values. Return None if one is categorical and the other numeric."""
    if isinstance(development, CategoricalArray) and isinstance(validation, CategoricalArray):
        levels = {
            level: code
            for code, level in enumerate(sorted({*development.levels, *validation.levels}))
        }
        codes = (
            np.take([levels[name] for name in categories.levels], categories.codes)
            for categories in (development, validation)
        )
        return JoinedColumn(np.concatenate([*codes], dtype=np.float64), len(levels))
    if isinstance(development, CategoricalArray) or isinstance(validation, CategoricalArray):
        return None
    return JoinedColumn(np.append(development, validation))


def join_inputs(
    input_specs: Iterable[ModelInputSpec], development: Cohort, validation: Cohort
) -> list[JoinedColumn]:
    """Return each required column that `input_specs` names, once.

    A model that takes the whole table contributes no column.
    """
    columns: dict[str, JoinedColumn | None] = {}
    for input_spec in input_specs:
        development_inputs, validation_inputs = (
            development.inputs[input_spec.model],
            validation.inputs[input_spec.model],
        )
        for input_column in input_spec.columns:
            if (
                input_column.column not in columns
                and not input_column.is_optional
                and input_column.name in development_inputs
                and input_column.name in validation_inputs
            ):
                columns[input_column.column] = join_values(
                    development_inputs[input_column.name], validation_inputs[input_column.name]
                )
    return [column for column in columns.values() if column]


def take_first_imputation(cohort: Cohort) -> Cohort:
    """Return the first of any stacked imputed data sets, so that each patient occurs once."""
    imputation = cohort.design.imputation
    return cohort if imputation is None else cohort.take(np.flatnonzero(imputation == 0))
