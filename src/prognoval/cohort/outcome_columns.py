"""Reads the outcome, prediction and input columns, and converts their complete rows to a cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from prognoval.cohort.columns.class_risks import to_class_risk_predictions
from prognoval.cohort.columns.inputs import (
    ParsedInput,
    list_passed_missing,
    read_inputs,
    to_inputs,
)
from prognoval.cohort.columns.labels import LabelColumn
from prognoval.cohort.columns.missing_codes import check_numeric_codes
from prognoval.cohort.columns.numbers import NumericColumn, check_magnitude, read_numbers
from prognoval.cohort.columns.predictions import to_risk_prediction, to_score_prediction
from prognoval.cohort.columns.risk_classes import read_risk_classes, to_class_prediction
from prognoval.cohort.columns.schema import get_schema
from prognoval.cohort.columns.values import read_as_numbers
from prognoval.cohort.missing import CompleteRows
from prognoval.cohort.parsed_outcomes import ParsedOutcome, read_outcome
from prognoval.cohort.term_columns import find_term_inputs
from prognoval.core.cohort import Cohort, Prediction
from prognoval.core.column_specs import (
    FollowUpColumns,
    ModelInputSpec,
    OutcomeColumns,
    PredictionColumn,
)
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.notices import CohortNotice
from prognoval.core.outcome import ClassOutcome
from prognoval.io.table import SourceTable

_PREDICTION_FLAGS = frozendict(
    risk="--risk", score="--score", class_risks="--class-risk", value="--prediction"
)


@dataclass(frozen=True, eq=False)
class CohortColumns:
    """A cohort's columns on every row of a table, missing values included."""

    table: SourceTable
    outcome: ParsedOutcome
    predictions: tuple[tuple[PredictionColumn, LabelColumn | NumericColumn], ...]
    inputs: tuple[tuple[ModelInputSpec, list[ParsedInput]], ...]

    @property
    def predictors(self) -> tuple[LabelColumn | NumericColumn | ParsedInput, ...]:
        inputs = (column for _, model_inputs in self.inputs for column in model_inputs)
        return (*(column for _, column in self.predictions), *inputs)


def read_cohort_columns(
    table: SourceTable,
    outcome: OutcomeColumns,
    predictions: Sequence[PredictionColumn] = (),
    inputs: Sequence[ModelInputSpec] = (),
    horizons: Sequence[float] = (),
) -> CohortColumns:
    """Parse the outcome, `predictions` and `inputs`. Times within rounding of `horizons` are set to
    them.
    """
    return CohortColumns(
        table,
        read_outcome(table, outcome, horizons),
        tuple(
            (prediction_spec, _read_prediction(table, prediction_spec))
            for prediction_spec in predictions
        ),
        tuple((input_spec, read_inputs(table, input_spec)) for input_spec in inputs),
    )


def to_cohort(data: object, columns: CohortColumns, rows: CompleteRows) -> Cohort[Any]:
    """Return the cohort of the complete `rows` of `columns`."""
    inputs_by_model = {
        input_spec.model: to_inputs(data, columns.table, input_spec, model_inputs, rows)
        for input_spec, model_inputs in columns.inputs
    }
    outcome, outcome_notices = columns.outcome.encode(
        slice(None) if rows.mask is None else rows.mask
    )
    predictions = [
        _to_prediction(column, prediction_spec, rows)
        for prediction_spec, column in columns.predictions
        if prediction_spec.kind != "class_risks"
    ]
    if isinstance(outcome, ClassOutcome):
        predictions += to_class_risk_predictions(columns.predictions, outcome, rows)
    return Cohort(
        outcome,
        tuple(prediction for prediction, _ in predictions),
        rows.source,
        (
            *rows.notices,
            *outcome_notices,
            *list_passed_missing(
                [values for _, model_inputs in columns.inputs for values in model_inputs], rows
            ),
            *(
                notice
                for _, notices in (*predictions, *inputs_by_model.values())
                for notice in notices
            ),
        ),
        {model: values for model, (values, _) in inputs_by_model.items()},
    )


def get_input_columns(input_specs: Sequence[ModelInputSpec]) -> tuple[str, ...]:
    """Return the columns that the models read. Raises `InputError` if two have one name."""
    if len({input_spec.model for input_spec in input_specs}) < len(input_specs):
        raise InputError("Two models have the same name. Give each its own.")
    return tuple(
        dict.fromkeys(column.column for input_spec in input_specs for column in input_spec.columns)
    )


def get_outcome_inputs(outcome: OutcomeColumns) -> tuple[str, ...]:
    """Return the names that define the outcome after entry, and the inputs of their terms."""
    names = get_outcome_names(outcome)
    if isinstance(outcome, FollowUpColumns) and outcome.dates:
        names = (outcome.dates.exit, outcome.event)
    return (*names, *(name for inputs in find_term_inputs(names).values() for name in inputs))


def get_outcome_names(outcome: OutcomeColumns) -> tuple[str, ...]:
    """Return the names of the outcome's columns, with the status last."""
    if isinstance(outcome, FollowUpColumns):
        return *filter(None, [outcome.entry]), outcome.time, outcome.event
    return (outcome.outcome,)


def _read_prediction(
    table: SourceTable, prediction_spec: PredictionColumn
) -> LabelColumn | NumericColumn:
    if prediction_spec.kind == "class":
        return read_risk_classes(table[prediction_spec.column], prediction_spec.order)
    schema = get_schema(table[prediction_spec.column])
    if (
        schema.type == "categorical"
        and schema.levels
        and all(level[0].isalpha() for level in schema.levels)
        and not schema.codes
    ):
        raise InputError(
            f"{table[prediction_spec.column].title} holds labels such as "
            f"{quote_text(schema.levels[0])}, where {_PREDICTION_FLAGS[prediction_spec.kind]} "
            "needs numbers."
            + " If they are risk groups, pass --group."
            * (prediction_spec.kind in ("risk", "score"))
        )
    allows_booleans = prediction_spec.kind == "score" and schema.type != "date"
    numbers = (read_as_numbers if allows_booleans else read_numbers)(table, prediction_spec.column)
    check_magnitude(numbers)
    check_numeric_codes(numbers)
    return numbers


def _to_prediction(
    column: LabelColumn | NumericColumn, prediction_spec: PredictionColumn, rows: CompleteRows
) -> tuple[Prediction, tuple[CohortNotice, ...]]:
    if isinstance(column, LabelColumn):
        return to_class_prediction(column, prediction_spec, rows)
    if prediction_spec.kind == "risk":
        return to_risk_prediction(column, prediction_spec, rows)
    if prediction_spec.kind == "value":
        return Prediction(prediction_spec.model, "value", rows.select(column.values)), ()
    return to_score_prediction(column, prediction_spec, rows), ()
