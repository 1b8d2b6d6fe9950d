"""Reads a model's input columns, and validates them against the model's declarations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
lazy import polars as pl

from prognoval.cohort.columns.fitted_categories import check_fitted_categories
from prognoval.cohort.columns.labels import LabelColumn, LevelCodes, read_labels
from prognoval.cohort.columns.levels import Level, find_exact_spellings
from prognoval.cohort.columns.missing_codes import check_numeric_codes, format_code_option
from prognoval.cohort.columns.numbers import NumericColumn, check_magnitude, read_numbers
from prognoval.cohort.columns.passthrough import (
    LibraryColumn,
    is_read_in_years,
    read_all_columns,
    read_passthrough_column,
)
from prognoval.cohort.columns.recoding import format_recoding_hint, match_sex_levels, recode_levels
from prognoval.cohort.columns.schema import get_schema
from prognoval.cohort.columns.units import Measurements, check_units
from prognoval.cohort.columns.values import read_as_numbers, read_values
from prognoval.cohort.missing import CompleteRows
from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.core.column_specs import InputColumn, ModelInputSpec
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.input_mapping import is_constant
from prognoval.core.inputs import CategoricalArray, InputValues, ModelInputs
from prognoval.core.notices import CohortNotice, MissingValuesPassed, OutsideRange
from prognoval.io import limits
from prognoval.io.table import SourceColumn, SourceTable
from prognoval.io.text import is_text_column
lazy from prognoval.cohort.columns.library_frames import build_library_frame

_CALENDAR_YEAR_RANGE = (1800, 2500)
_PERCENT_UNITS = ("%", "percent", "per cent")
_FRACTION_UNITS = ("fraction", "proportion")


@dataclass(frozen=True, eq=False)
class ParsedInput:
    """The values of one model input on every row of the source."""

    input_column: InputColumn
    column: SourceColumn
    values: InputValues | None
    """None for a type that only another library's model can use, such as dates."""
    missing: BoolArray | None
    passed_missing: BoolArray | None = None
    """The mask of missing values that are passed to the model, in which case `missing` is None."""


def read_inputs(table: SourceTable, input_spec: ModelInputSpec) -> list[ParsedInput]:
    """Return the values of each input column of `input_spec`."""
    inputs = _convert_units([_read_input(table, c, input_spec) for c in input_spec.columns])
    return [
        replace(parsed, missing=None, passed_missing=parsed.missing)
        if parsed.input_column.is_optional
        else parsed
        for parsed in inputs
    ]


def to_inputs(
    data: object,
    table: SourceTable,
    input_spec: ModelInputSpec,
    columns: list[ParsedInput],
    rows: CompleteRows,
) -> tuple[ModelInputs, tuple[CohortNotice, ...]]:
    """Return the model's inputs on the complete `rows`, and the notices about their values."""
    arrays = read_all_columns(table) if input_spec.includes_all_columns else {}
    arrays |= {
        input_values.input_column.name: input_values.values
        for input_values in columns
        if input_values.values is not None
    }
    frame = (
        build_library_frame(data, table, input_spec, arrays, rows.mask)
        if input_spec.is_passthrough
        else None
    )
    schemas = frozendict(
        {values.input_column.name: get_schema(values.column) for values in columns}
    )
    inputs = ModelInputs(arrays, table.height, table.rows.format_row, frame=frame, schemas=schemas)
    if rows.mask is not None:
        inputs = inputs.take(rows.mask)
    notices = (
        notice
        for input_values in columns
        for notice in _list_range_notices(input_values, inputs, input_spec.model)
    )
    return inputs, (*notices, *check_fitted_categories(input_spec, inputs))


def list_passed_missing(columns: list[ParsedInput], rows: CompleteRows) -> Iterator[CohortNotice]:
    """Yield a notice that counts the `rows` in which a model is given missing values, if any."""
    masks = {
        values.column.name.strip(): mask
        for values in columns
        if values.passed_missing is not None and (mask := rows.select(values.passed_missing)).any()
    }
    if masks:
        is_incomplete = np.logical_or.reduce(list(masks.values()))
        yield MissingValuesPassed(tuple(masks), int(is_incomplete.sum()), is_incomplete.size)


def _read_input(
    table: SourceTable, input_column: InputColumn, input_spec: ModelInputSpec
) -> ParsedInput:
    column = table[input_column.column]
    if input_spec.is_passthrough:
        if get_schema(column).is_numeric and column.numbers is not None:
            check_numeric_codes(read_numbers(table, input_column.column))
        has_labels = isinstance(input_column, LibraryColumn) and input_column.has_labels
        values, missing = (
            read_values(table, input_column.column)
            if is_read_in_years(table, input_column)
            else read_passthrough_column(table, input_column.column, has_labels=has_labels)
        )
        if isinstance(input_column, LibraryColumn) and input_column.accepts_missing:
            return ParsedInput(input_column, column, values, None, missing)
        return ParsedInput(input_column, column, values, missing)
    if input_column.infer_levels != "never":
        as_levels = input_column.infer_levels == "always"
        return ParsedInput(
            input_column, column, *read_values(table, input_column.column, as_levels=as_levels)
        )
    if not input_column.levels:
        numbers = _read_numeric_input(table, input_column)
        return ParsedInput(
            input_column, column, _convert_percentages(numbers, input_column), numbers.missing
        )
    codes, missing = _encode_levels(column, input_column)
    if isinstance(input_column.levels[0], str):
        return ParsedInput(
            input_column,
            column,
            CategoricalArray(codes, tuple(map(str, input_column.levels))),
            missing,
        )
    return ParsedInput(
        input_column, column, np.array([*input_column.levels, np.nan]).take(codes), missing
    )


def _convert_units(inputs: list[ParsedInput]) -> list[ParsedInput]:
    """Return `inputs` in the model's units. Raises InputError if one seems to be in another."""
    measurements = {
        parsed: Measurements.from_input(parsed.input_column, parsed.column, parsed.values)
        for parsed in inputs
        if parsed.input_column.quantity and isinstance(parsed.values, np.ndarray)
    }
    check_units(measurements.values())
    return [
        replace(parsed, values=measurements[parsed].convert_to_model_unit())
        if parsed in measurements
        else parsed
        for parsed in inputs
    ]


def _read_numeric_input(table: SourceTable, input_column: InputColumn) -> NumericColumn:
    """Read a numeric input. A date is read in years if the input's range allows calendar years."""
    minimum, maximum = input_column.range or (-math.inf, math.inf)
    is_year = input_column.range is None or (
        minimum >= _CALENDAR_YEAR_RANGE[0] and maximum <= _CALENDAR_YEAR_RANGE[1]
    )
    schema = get_schema(table[input_column.column])
    if schema.type == "date" and not is_year:
        return read_numbers(table, input_column.column)
    if (
        schema.type == "categorical"
        and not schema.codes
        and len(schema.levels) > 1
        and not any(Level.from_value(level).is_number for level in schema.levels)
    ):
        raise InputError(
            f"{table[input_column.column].title} holds text, but a term uses it as a number. "
            "Recode it, or compare it with one of its levels, such as "
            f"{quote_text(schema.levels[0])}."
        )
    numbers = read_as_numbers(table, input_column.column)
    check_magnitude(numbers)
    is_covered = (
        input_column.range and minimum <= numbers.minimum and numbers.maximum <= maximum < math.inf
    )
    if not is_covered:
        check_numeric_codes(numbers)
    return numbers


def _convert_percentages(numbers: NumericColumn, input_column: InputColumn) -> FloatArray:
    unit = (input_column.column_unit or input_column.unit or "").lower()
    if not numbers.has_percent_signs or unit in _FRACTION_UNITS:
        return numbers.values
    if unit not in _PERCENT_UNITS:
        numbers.column.reject_cells(
            ~np.isnan(numbers.values),
            "and it is unclear whether the model takes 50% as 50 or as 0.5. Remove the signs, or "
            f'give the input {quote_text(input_column.name)} unit = "%" or unit = "fraction".',
        )
    return np.round(numbers.values * 100, 11)


def _encode_levels(
    column: SourceColumn, input_column: InputColumn
) -> tuple[LevelCodes, BoolArray | None]:
    """Return each row's index among the model's levels, or -1 if missing, and the missing mask."""
    exact_codes = None if input_column.recoding else _encode_exact_levels(column, input_column)
    if exact_codes is not None:
        return exact_codes, None
    labels = read_labels(column, limits.MAX_LEVELS)
    spellings = find_exact_spellings(
        level for level in input_column.levels if isinstance(level, str)
    )
    model_levels = [Level.from_value(level, spellings) for level in input_column.levels]
    if input_column.recoding:
        indices = recode_levels(labels, input_column)
    else:
        indices = match_sex_levels(labels.levels, model_levels) or [
            _find_level_index(labels, level, model_levels, input_column) for level in labels.levels
        ]
    return np.array([*indices, -1], np.int16).take(labels.codes), labels.missing


def _encode_exact_levels(column: SourceColumn, input_column: InputColumn) -> LevelCodes | None:
    """Return the codes quickly if every cell is spelled exactly as a model level, or else None."""
    cells, levels = column.cells, input_column.levels
    if not (is_text_column(column) and isinstance(levels[0], str)) or column.value_labels:
        return None
    if not isinstance(cells.dtype, pl.Enum):
        cells = cells.cast(pl.String).cast(pl.Enum(map(str, levels)), strict=False)
    texts = cells.dtype.categories.to_list()  # type: ignore[attr-defined]
    if cells.has_nulls() or not set(texts) <= set(levels):
        return None
    codes, indices = cells.to_physical().to_numpy(), [levels.index(text) for text in texts]
    is_in_order = indices == list(range(len(texts)))
    return codes.astype(np.int16) if is_in_order else np.array(indices, np.int16).take(codes)


def _find_level_index(
    labels: LabelColumn, level: Level, model_levels: list[Level], input_column: InputColumn
) -> int:
    exact_spellings = {
        model_level.text for model_level in model_levels if model_level.key == model_level.text
    }
    if level.value_label in input_column.levels and all(
        column_level.value_label in input_column.levels for column_level in labels.levels
    ):
        return input_column.levels.index(level.value_label)
    if not level.value_label and level.text in exact_spellings:
        return [model_level.text for model_level in model_levels].index(level.text)
    keys = (
        {level.key, Level.from_value(level.value_label, exact_spellings).key}
        if level.value_label
        else {level.key}
    )
    if (truths := labels.infer_booleans()) and level.key not in (0, 1) and not level.is_number:
        keys.add(float(truths[level]))
    matches = [model_level for model_level in model_levels if model_level.key in keys]
    if not model_levels[0].is_number:
        # The value label No outranks a code of 1, which could otherwise pass for yes.
        matches = [
            model_level for model_level in matches if level.is_named_by(model_level)
        ] or matches
    if len(matches) == 1:
        return model_levels.index(matches[0])
    message_start = f"{labels.column.title} holds {labels.cite_level(level)}"
    if matches:
        raise InputError(
            f"{message_start}, whose code and value label are different levels of the model's "
            f"input {quote_text(input_column.name)}. Recode the column."
        )
    suggestion = format_suggestion(level.text, [model_level.text for model_level in model_levels])
    choices = format_truncated_list([model_level.quoted_text for model_level in model_levels], 20)
    if is_constant(input_column.column):
        raise InputError(
            f"In --map, {level.quoted_text} is not a level of the model's input "
            f"{quote_text(input_column.name)}.{suggestion} Its levels are {choices}."
        )
    raise InputError(
        f"{message_start}, which is not a level of the model's input "
        f"{quote_text(input_column.name)}.{suggestion} Its levels are {choices}. Recode the "
        f"column, or pass {format_code_option('--na', labels.column, level.text)} if it means "
        f"unknown.{format_recoding_hint(labels, input_column)}"
    )


def _list_range_notices(
    input_values: ParsedInput, inputs: ModelInputs, model: str
) -> Iterator[CohortNotice]:
    input_column = input_values.input_column
    if input_column.range is None or isinstance(
        values := inputs[input_column.name], CategoricalArray
    ):
        return
    minimum, maximum = input_column.range
    values = values[~np.isnan(values)] if input_column.is_optional else values
    if not values.size or (minimum <= values.min() and values.max() <= maximum):
        return
    below_count = int(np.count_nonzero(values < minimum))
    above_count = int(np.count_nonzero(values > maximum))
    is_mostly_outside = 2 * (below_count + above_count) > values.size
    median = float(np.median(values)) if is_mostly_outside else minimum
    yield OutsideRange(
        model=model,
        column=input_values.column.name.strip(),
        bounds=(minimum, maximum),
        unit=input_column.unit,
        below_count=below_count,
        above_count=above_count,
        row_count=inputs.size,
        rounded_median=None if minimum <= median <= maximum else float(f"{median:.2g}"),
    )
