"""Multiple imputation. A missing cell takes a donor's cell, so it is parsed like any other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.cohort.imputation_terms import NonlinearTerms, list_generic_terms
from prognoval.cohort.parsed_columns import ParsedColumns
from prognoval.cohort.spec import CohortSpec
from prognoval.cohort.variables import Variable
from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.errors import InputError, NotEstimableError
from prognoval.core.formatting import (
    format_count,
)
from prognoval.core.incomplete_predictors import IncompletePredictors
from prognoval.core.inputs import CategoricalArray, InputValues
from prognoval.core.notices import (
    CohortNotice,
    FewImputations,
    ImputedAcrossClusters,
    ValuesImputed,
)
from prognoval.core.outcome import Outcome
from prognoval.io import limits
from prognoval.io.table import SourceTable
from prognoval.stats.imputation import Imputer
from prognoval.stats.outcome_model import TermEvaluator
from prognoval.terms.parse import parse_term

MAX_COEFFICIENTS = 200
MAX_CATEGORIES = 50
_MIN_RISK = 1e-6


@dataclass(frozen=True, eq=False)
class ImputedTable:
    """A table after imputation, with the source of each row."""

    table: SourceTable
    """The table, with no missing value in the imputed columns."""
    rows: Int64Array
    """The row of the parsed columns for each row of `table`."""
    notices: tuple[CohortNotice, ...]
    incomplete_predictors: IncompletePredictors | None = None


@dataclass(frozen=True, eq=False)
class _ImputationModel:
    """The variables of the imputation model, on rows in an order that is independent of the
    table's.
    """

    parsed: ParsedColumns
    rows: Int64Array
    targets: Sequence[Variable]
    """The imputable variables, with the predictors first."""
    values: FloatArray
    """One row for each target, and then one for each design variable."""
    is_category: tuple[bool, ...]

    @classmethod
    def from_columns(cls, parsed: ParsedColumns, kept_rows: Int64Array) -> _ImputationModel:
        core_columns = parsed.core
        predictors = {variable.column for variable in core_columns.predictors}
        targets = sorted(parsed.imputable, key=lambda variable: variable.column not in predictors)
        columns = [
            *(_transform_for_imputation(variable, parsed)[kept_rows] for variable in targets),
            *_list_design_values(parsed, kept_rows),
        ]
        _check_coefficient_limit(targets, columns)
        values = np.array([_to_floats(column) for column in columns])
        keys = [parsed.design.ids, *parsed.design.sort_keys]
        outcome, _ = core_columns.outcome.encode(kept_rows)
        order = np.lexsort(
            [*outcome.arrays, *(key[kept_rows] for key in keys if key is not None), *values]
        )
        is_category = tuple(isinstance(column, CategoricalArray) for column in columns)
        return cls(parsed, kept_rows[order], targets, values[:, order], is_category)

    @cached_property
    def missing_counts(self) -> list[int]:
        """The number of missing values in each target."""
        return [int(np.isnan(values).sum()) for values in self.values[: len(self.targets)]]

    @cached_property
    def outcome(self) -> Outcome:
        return self.parsed.core.outcome.encode(self.rows)[0]

    def build_term_evaluator(self) -> TermEvaluator | None:
        """Return the function that gives the models' nonlinear terms.

        None if linear imputation is compatible with every model that has an incomplete input.
        """
        indices = {target.column: index for index, target in enumerate(self.targets)}
        case_count = int(np.count_nonzero(self.outcome.is_case))
        models = []
        for input_spec, model_inputs in self.parsed.core.inputs:
            inputs, is_observed = {}, {}
            columns: dict[str, int] = {}
            for input_values in model_inputs:
                if input_values.values is not None and input_values.column in indices:
                    name, index = input_values.input_column.name, indices[input_values.column]
                    inputs[name] = input_values.values[self.rows]
                    is_observed[name] = ~np.isnan(self.values[index])
                    columns |= {name: index} if self.missing_counts[index] else {}
            if columns:
                terms = [*map(parse_term, input_spec.terms)]
                terms = terms or list_generic_terms(inputs, columns, case_count)
                models.append(NonlinearTerms.from_terms(terms, inputs, columns, is_observed))
        if not any(model.needs_outcome_model(self.outcome) for model in models):
            return None
        return lambda rows, donors: np.vstack([model.evaluate(rows, donors) for model in models])

    def build_imputer(self) -> Imputer:
        try:
            return Imputer(self.values, self.is_category, self.outcome, np.ones(self.rows.size))
        except NotEstimableError:
            max_missing_count = max(self.missing_counts)
            target = self.targets[self.missing_counts.index(max_missing_count)]
            raise InputError(
                f"{target.column.title} is known in only "
                f"{format_count(self.rows.size - max_missing_count, 'row')}, too few to impute "
                "from. Pass --missing drop, or use fewer columns."
            ) from None

    def fill_table(
        self, donors: Sequence[Mapping[int, Int64Array]]
    ) -> tuple[SourceTable, Int64Array]:
        """Return the table with its rows once for each element of `donors`, and the source of each
        row.

        Each element maps a target's index to its donor rows.
        """
        table, rows = self.parsed.core.table, np.tile(self.rows, len(donors))
        positions = {column: position for position, column in table.columns.items()}
        donor_rows = {
            positions[self.targets[index].column]: self.rows[
                np.hstack([set_donors[index] for set_donors in donors])
            ]
            for index in np.flatnonzero(self.missing_counts).tolist()
        }
        return table.take(rows, donor_rows), rows


def impute_table(parsed: ParsedColumns, kept_rows: Int64Array, spec: CohortSpec) -> ImputedTable:
    """Return `kept_rows` once for each of the imputations that `spec` requests."""
    imputation_count = spec.imputation_count
    _check_row_limit(kept_rows.size, imputation_count)
    _check_class_risks_complete(parsed, kept_rows)
    model = _ImputationModel.from_columns(parsed, kept_rows)
    imputer, incomplete_targets = model.build_imputer(), np.flatnonzero(model.missing_counts)
    terms = model.build_term_evaluator()
    draws = imputer.draw_sets(imputation_count, spec.seed, terms)
    try:
        donors = [
            dict(zip(incomplete_targets.tolist(), draw[incomplete_targets], strict=True))
            for draw in draws
        ]
    except NotEstimableError as error:
        raise InputError(
            f"The regression of the outcome that imputation needs failed: {error}. Pass "
            "--missing drop, or impute elsewhere and pass --imputation."
        ) from None
    return ImputedTable(
        *model.fill_table(donors), (*_list_notices(model, spec, is_model_compatible=bool(terms)),)
    )


def defer_imputation(
    parsed: ParsedColumns, kept_rows: Int64Array, spec: CohortSpec
) -> ImputedTable:
    """Return `kept_rows` once, with placeholders, and the values for training sets to impute."""
    imputation_count = spec.imputation_count
    _check_row_limit(kept_rows.size, 2 * imputation_count)
    model = _ImputationModel.from_columns(parsed, kept_rows)
    target_indices = {target.column: index for index, target in enumerate(model.targets)}
    index_by_input = {
        input_values.input_column.name: target_indices[input_values.column]
        for _, model_inputs in parsed.core.inputs
        for input_values in model_inputs
        if input_values.column in target_indices
    }
    incomplete = IncompletePredictors(
        model.values,
        model.is_category,
        len({*index_by_input.values()}),
        {name: index for name, index in index_by_input.items() if model.missing_counts[index]},
        imputation_count,
    )
    placeholder_donors = model.build_imputer().draw_donors(np.random.default_rng(spec.seed))
    return ImputedTable(
        *model.fill_table([dict(enumerate(placeholder_donors))]),
        (*_list_notices(model, spec, is_model_compatible=False),),
        incomplete,
    )


def _transform_for_imputation(variable: Variable, parsed: ParsedColumns) -> InputValues:
    """Return the values of `variable`, with risks as log odds, which are closer to linear."""
    values = variable.values
    assert values is not None
    risk_columns = [
        prediction_column.column
        for prediction_spec, prediction_column in parsed.core.predictions
        if prediction_spec.kind in ("risk", "class_risks")
    ]
    if isinstance(values, CategoricalArray) or variable.column not in risk_columns:
        return values
    scale = 100 if np.nanmax(values) > 1 else 1
    risk = np.clip(values / scale, _MIN_RISK, 1 - _MIN_RISK)
    return np.log(risk / (1 - risk))


def _list_design_values(parsed: ParsedColumns, kept_rows: Int64Array) -> Iterator[InputValues]:
    """Yield the variables that the analysis stratifies or weights by, which imputation must
    include.
    """
    design = parsed.design
    if design.weight is not None:
        yield np.log(design.weight[kept_rows])
    if design.centre is not None and len(design.centre.levels) <= MAX_CATEGORIES:
        yield design.centre[kept_rows]
    if design.dates is not None:
        yield design.dates.seconds[kept_rows]
    for name, groups in design.subgroups.items():
        if name not in parsed.core.table and groups.codes[kept_rows].min() >= 0:
            yield groups[kept_rows]


def _to_floats(values: InputValues) -> FloatArray:
    if isinstance(values, CategoricalArray):
        return np.where(values.codes < 0, np.nan, values.codes)
    return values


def _check_class_risks_complete(parsed: ParsedColumns, kept_rows: Int64Array) -> None:
    for prediction_spec, risks in parsed.core.predictions:
        has_missing = risks.missing is not None and risks.missing[kept_rows].any()
        if prediction_spec.kind == "class_risks" and has_missing:
            raise InputError(
                f"{risks.column.title} has missing values, and --missing impute cannot fill in a "
                "--class-risk, since a patient's risks must sum to 1. Pass the --model so that its "
                "inputs are imputed, or pass --missing drop."
            )


def _check_row_limit(patient_count: int, imputation_count: int) -> None:
    if patient_count * imputation_count > limits.MAX_ROWS:
        raise InputError(
            f"{imputation_count} imputations of {patient_count:,} rows exceed the limit of "
            f"{limits.MAX_ROWS:,} rows. Pass fewer --imputations, or use a random sample of the "
            "patients."
        )


def _check_coefficient_limit(targets: Sequence[Variable], columns: Sequence[InputValues]) -> None:
    widths = [
        len(column.levels) - 1 if isinstance(column, CategoricalArray) else 1 for column in columns
    ]
    for variable, width in zip(targets, widths, strict=False):
        if width >= MAX_CATEGORIES:
            raise InputError(
                f"{variable.column.title} has more than {MAX_CATEGORIES} categories, too many for "
                "imputation. Merge the rare ones, or pass --missing drop."
            )
    if sum(widths) > MAX_COEFFICIENTS:
        raise InputError(
            f"The imputation model would have {sum(widths):,} coefficients, and the limit is "
            f"{MAX_COEFFICIENTS}. Use fewer columns, or pass --missing drop."
        )


def _list_notices(
    model: _ImputationModel, spec: CohortSpec, *, is_model_compatible: bool
) -> Iterator[CohortNotice]:
    names = [target.name for target in model.targets]
    yield ValuesImputed(
        tuple(zip(names, model.missing_counts, strict=True)),
        spec.imputation_count,
        spec.is_for_training,
        is_model_compatible,
    )
    incomplete_proportion = float(np.isnan(model.values).any(axis=0).mean())
    if spec.imputation_count < min(100, round(100 * incomplete_proportion)):
        yield FewImputations(spec.imputation_count, incomplete_proportion)
    design = model.parsed.design
    ids = design.ids
    has_repeated_ids = ids is not None and ids.max() + 1 < np.count_nonzero(ids >= 0)
    has_many_centres = design.centre is not None and len(design.centre.levels) > MAX_CATEGORIES
    if has_repeated_ids or has_many_centres or design.cluster is not None:
        yield ImputedAcrossClusters(can_pool_imputations=not spec.is_for_training)
