"""Matches a column's values to the levels of a model's input that are spelled differently."""

from collections.abc import Iterable

from prognoval.cohort.columns.labels import LabelColumn
from prognoval.cohort.columns.levels import Level
from prognoval.core.column_specs import InputColumn
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.core.input_mapping import format_map_option

_MAX_VALUES_IN_HINT = 20
_IS_MALE: dict[float | str, bool] = {
    **dict.fromkeys(("f", "female", "w", "woman", "women"), False),
    **dict.fromkeys(("m", "male", "man", "men"), True),
}


def match_sex_levels(levels: Iterable[Level], model_levels: list[Level]) -> list[int] | None:
    """Return the index in `model_levels` of each of `levels`, if all are words for the sexes."""
    model_sexes = [_IS_MALE.get(level.key) for level in model_levels]
    sexes = [
        _IS_MALE.get(Level.from_value(level.value_label or level.text).key) for level in levels
    ]
    if model_sexes not in ([False, True], [True, False]) or None in sexes:
        return None
    return [model_sexes.index(sex) for sex in sexes]


def recode_levels(labels: LabelColumn, input_column: InputColumn) -> list[int]:
    """Return the index among the input's levels of each of `labels`, as its `recoding` states.

    Text that is one of the levels need not be listed. A number must be, since it may be a code.
    Raises InputError for any other value.
    """
    index_by_key = {
        Level.from_value(level).key: index
        for index, level in enumerate(input_column.levels)
        if isinstance(level, str) and not Level.from_value(level).is_number
    }
    recoded = {Level.from_value(value).key: index for value, index in input_column.recoding}
    indices = []
    for level in labels.levels:
        keys = level.key, Level.from_value(level.value_label or level.text).key
        matches = [table[key] for table in (recoded, index_by_key) for key in keys if key in table]
        if not matches:
            raise InputError(
                f"{labels.column.title} holds {labels.cite_level(level)}, for which --map gives "
                f"no level of the input {quote_text(input_column.name)}. Add it as VALUE=LEVEL, "
                "or pass it with --na if it means unknown."
            )
        indices.append(matches[0])
    return indices


def format_recoding_hint(labels: LabelColumn, input_column: InputColumn) -> str:
    """Return a sentence with the --map that recodes `labels`, or "" if that is impractical."""
    if len(labels.levels) > _MAX_VALUES_IN_HINT:
        return ""
    pairs = ",".join(f"{level.text}=LEVEL" for level in labels.levels)
    option = format_map_option(input_column.name, input_column.column, pairs)
    return f" To state what each value means, pass {option} with a level for each LEVEL."
