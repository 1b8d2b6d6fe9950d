"""Applies one entry of `--map` to a model's input: its column, and any unit or recoding."""

import re
from dataclasses import replace

from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.recoding import match_sex_levels
from prognoval.core.column_specs import InputColumn
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.input_mapping import QUALIFIER_SEPARATOR, is_constant
from prognoval.core.quantities import QUANTITIES
lazy from prognoval.cohort.term_columns import try_parse_term

_RECODING = re.compile(rf"(?P<column>[^=]+){QUALIFIER_SEPARATOR}(?P<pairs>[^:=]+=.*)")
# A value may hold commas, as "Black, non-Hispanic" does, and may start like <=20.
_PAIR = re.compile(r"(?P<value>.+?)(?<![<>])=(?P<level>[^,]*)(?:,|$)")


def map_input(input_column: InputColumn, text: str) -> InputColumn:
    """Return `input_column` as `text` maps it.

    `text` is COLUMN, =VALUE, COLUMN:UNIT or COLUMN:VALUE=LEVEL,..., and a term may replace COLUMN.

    Raises:
        InputError: If the unit or a level is not one of the input's.
    """
    column, _, suffix = text.rpartition(QUALIFIER_SEPARATOR)
    if not column or is_constant(text) or try_parse_term(text):
        return replace(input_column, column=text)
    try:
        if input_column.levels and (match := _RECODING.fullmatch(text)):
            recoding = _parse_recoding(match["pairs"], input_column)
            return replace(input_column, column=match["column"].strip(), recoding=recoding)
        if input_column.quantity:
            unit = QUANTITIES[input_column.quantity].parse_unit(suffix)
            return replace(input_column, column=column.strip(), column_unit=unit)
        if input_column.unit and any(
            quantity.find_unit(suffix) for quantity in QUANTITIES.values()
        ):
            raise InputError("To convert units, give the input a quantity in the model file.")
    except InputError as error:
        raise InputError(
            f"In --map {quote_text(f'{input_column.name}={text}')}: {error} If the colon is part "
            "of the column's name, put the name in backticks."
        ) from None
    return replace(input_column, column=text)


def format_mapping(input_column: InputColumn) -> str:
    """Return the text from which `map_input` gives `input_column`."""
    pairs = (f"{value}={input_column.levels[index]}" for value, index in input_column.recoding)
    qualifier = input_column.column_unit or ",".join(pairs)
    return QUALIFIER_SEPARATOR.join(filter(None, [input_column.column, qualifier]))


def _parse_recoding(text: str, input_column: InputColumn) -> tuple[tuple[str, int], ...]:
    levels = [Level.from_value(level) for level in input_column.levels]
    keys = [level.key for level in levels]
    if _PAIR.sub("", text):
        raise InputError("Write each value as VALUE=LEVEL, with commas between them.")
    recoding: dict[float | str, tuple[str, int]] = {}
    for value, name in _PAIR.findall(text):
        target = Level.from_value(name)
        sex_indices = match_sex_levels([target], levels)
        if (key := keys[sex_indices[0]] if sex_indices else target.key) not in keys:
            choices = format_truncated_list([level.quoted_text for level in levels], 20)
            raise InputError(f"{quote_text(name)} is not a level. The levels are {choices}.")
        if keys.count(key) > 1:
            raise InputError(f"{quote_text(name)} could be several levels. Recode the column.")
        if (value_key := Level.from_value(value).key) in recoding:
            raise InputError(f"The value {quote_text(value)} is given twice.")
        recoding[value_key] = value.strip(), keys.index(key)
    return tuple(recoding.values())
