"""The columns that an analysis uses, parsed on every selected row, including incomplete ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.cohort.columns.dates import read_dates
from prognoval.cohort.columns.inputs import ParsedInput
from prognoval.cohort.columns.labels import LabelColumn
from prognoval.cohort.columns.numbers import NumericColumn
from prognoval.cohort.design_columns import DesignColumns, read_design_columns
from prognoval.cohort.outcome_columns import CohortColumns, read_cohort_columns
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.variables import Variable, read_variable, to_categorical_variable
from prognoval.core.arrays import BoolArray, Int64Array
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.errors import InputError
from prognoval.core.inputs import CategoricalArray
from prognoval.io.table import SourceTable


@dataclass(frozen=True, eq=False)
class ParsedColumns:
    """The parsed columns, partitioned by whether they can be imputed."""

    core: CohortColumns
    """The outcome, prediction and input columns."""
    design: DesignColumns
    outcome_variables: tuple[Variable, ...]
    non_imputable: tuple[Variable, ...]
    """The variables that are never imputed, which begin with `outcome_variables`."""
    imputable: tuple[Variable, ...]
    """The variables that can be imputed, with each column once."""

    @classmethod
    def from_table(
        cls, table: SourceTable, spec: CohortSpec, undecided_masks: Mapping[str, BoolArray]
    ) -> ParsedColumns:
        """Parse the columns of `spec`. `undecided_masks` is the field of that name in
        `FilteredTable`.
        """
        core_columns = read_cohort_columns(
            table, spec.outcome, spec.predictions, spec.inputs, spec.horizons
        )
        design = read_design_columns(table, spec)
        outcomes = [*_list_outcome_variables(core_columns, spec)]
        auxiliary = [read_variable(table, name) for name in spec.auxiliary]
        covariates = [*map(_to_variable, core_columns.predictors), *design.covariates, *auxiliary]
        _check_outcome_not_covariate(outcomes, [*auxiliary, *design.censoring_columns], spec)
        passthrough_columns = {variable.column for variable in _find_passed_missing(core_columns)}
        non_imputable = [*outcomes, *design.non_imputable]
        non_imputable += [
            covariate
            for covariate in covariates
            if covariate.values is None or covariate.column in passthrough_columns
        ]
        non_imputable_columns = {element.column for element in non_imputable}
        imputable = {
            element.column: element
            for element in reversed(covariates)
            if element.column not in non_imputable_columns
        }
        non_imputable += [
            Variable(table[name], None, element)
            for name, element in undecided_masks.items()
            if element.any()
        ]
        return cls(
            core_columns,
            design,
            tuple(outcomes),
            tuple(non_imputable),
            tuple(reversed(imputable.values())),
        )

    def check_missing_patterns(self) -> None:
        """Raise for missing values that neither dropping nor imputing can handle."""
        variables = (*self.variables, *_find_passed_missing(self.core))
        if any(variable.missing is not None for variable in variables):
            count = len(self.outcome_variables)
            self.core.outcome.check_missing_patterns(self.outcome_variables, variables[count:])

    @property
    def variables(self) -> tuple[Variable, ...]:
        return *self.non_imputable, *self.imputable

    def get_missing_masks(self, rows: Int64Array) -> dict[str, BoolArray]:
        """Return the missing-value mask on `rows` of each model input that is incomplete there."""
        return {
            input_values.input_column.name: input_values.missing[rows]
            for _, model_inputs in self.core.inputs
            for input_values in model_inputs
            if input_values.missing is not None and input_values.missing[rows].any()
        }

    @property
    def comparison_variables(self) -> tuple[Variable, ...]:
        """The variables on which incomplete patients are compared with the rest, with the status
        first.
        """
        return *self.core.outcome.comparison_variables, *self.variables


def _find_passed_missing(core_columns: CohortColumns) -> list[Variable]:
    """Return the inputs whose missing values a model takes as they are."""
    return [
        Variable(values.column, values.values, values.passed_missing)
        for _, inputs in core_columns.inputs
        for values in inputs
        if values.passed_missing is not None
    ]


def _list_outcome_variables(core_columns: CohortColumns, spec: CohortSpec) -> Iterator[Variable]:
    outcome, table, columns = spec.outcome, core_columns.table, core_columns.outcome.columns
    if isinstance(outcome, FollowUpColumns) and outcome.dates:
        # The user knows the two dates, and not the column that was made from them.
        times, columns = columns[0], columns[1:]
        for name in (outcome.dates.entry, outcome.dates.exit):
            has_missing = times.missing is not None
            missing = read_dates(table[name]).missing if has_missing else None
            yield Variable(table[name], None, missing)
    for parsed in columns:
        yield Variable(parsed.column, None, parsed.missing)


def _check_outcome_not_covariate(
    outcomes: Sequence[Variable], covariates: Sequence[Variable], spec: CohortSpec
) -> None:
    has_dates = isinstance(spec.outcome, FollowUpColumns) and spec.outcome.dates is not None
    # The date of entry is known at the start, and censoring often depends on it.
    after_entry = {outcome.column for outcome in outcomes[has_dates:]}
    for variable in covariates:
        if variable.column in after_entry:
            raise InputError(
                f"{variable.column.title} is part of the outcome, so it cannot be one of "
                "--auxiliary or --censoring-predictors. Leave it out of them."
            )


def _to_variable(parsed: LabelColumn | NumericColumn | ParsedInput) -> Variable:
    if isinstance(parsed, LabelColumn):
        return to_categorical_variable(parsed)
    variable = Variable(parsed.column, parsed.values, parsed.missing)
    if isinstance(parsed, NumericColumn) or not isinstance(values := parsed.values, np.ndarray):
        return variable
    levels = np.sort(np.array(parsed.input_column.levels, float))
    if parsed.input_column.infer_levels == "always":
        levels = np.unique(values[~np.isnan(values)])
    if levels.size < 3:
        return variable
    codes = np.where(np.isnan(values), -1, np.searchsorted(levels, values))
    return replace(
        variable, values=CategoricalArray(codes, tuple(f"{level:g}" for level in levels))
    )
