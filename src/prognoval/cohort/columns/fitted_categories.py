"""Matches a column's values to the categories that another library's model was fitted on.

An encoder with `handle_unknown="ignore"`, and every booster, predicts for an unknown category
without an error, so a column in another coding would lose its effect unnoticed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from prognoval.cohort.columns.levels import Level
from prognoval.cohort.columns.passthrough import LibraryColumn
from prognoval.core.column_specs import ModelInputSpec
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_truncated_list, quote_text
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.core.notices import CohortNotice, UnknownLevels
from prognoval.core.schema import ColumnSchema


def get_value_labels(schema: ColumnSchema) -> dict[float, str]:
    """Return the label of each code in a column of labelled codes, or else an empty dict."""
    return dict(zip(schema.codes, schema.levels, strict=True)) if schema.codes else {}


def match_categories(
    values: Sequence[Any], categories: Sequence[Any], value_labels: Mapping[float, str]
) -> list[Any]:
    """Match each value exactly, or else to the only category that is another spelling of it.

    A value without a match is returned unchanged.
    """
    categories = [c.item() if isinstance(c, np.generic) else c for c in categories]
    exact = {category: category for category in categories}
    by_key = defaultdict(list)
    for category in categories:
        by_key[Level.from_value(category).key].append(category)

    def find_category(value: Any) -> Any:
        for spelling in (value, value_labels.get(value, value)):
            if spelling in exact:
                return exact[spelling]
        spellings = by_key.get(Level.from_value(value).key, ())
        return spellings[0] if len(spellings) == 1 else value

    return [find_category(value) for value in values]


def check_fitted_categories(
    input_spec: ModelInputSpec, inputs: ModelInputs
) -> Iterator[CohortNotice]:
    """Yield a notice for each column with some values that the model was not fitted on.

    Raises `InputError` for a column in which it was fitted on none of the values.
    """
    for column in input_spec.columns:
        if not (isinstance(column, LibraryColumn) and column.categories and column.name in inputs):
            continue
        values = inputs[column.name]
        if isinstance(values, CategoricalArray):
            distinct = [values.levels[code] for code in np.unique(values.codes) if code >= 0]
        else:
            distinct = np.unique(values[~np.isnan(values)]).tolist()
        labels = get_value_labels(inputs.schemas[column.name])
        # The reader strips the spaces around a label.
        fitted_categories = {c.strip() if isinstance(c, str) else c for c in column.categories}
        matched = match_categories(distinct, [*fitted_categories], labels)
        unknown_levels = [
            Level.from_value(value).quoted_text
            for value in matched
            if value not in fitted_categories
        ]
        if not unknown_levels:
            continue
        name, model = quote_text(column.column), quote_text(input_spec.model)
        fitted = format_truncated_list(
            [Level.from_value(category).quoted_text for category in column.categories]
        )
        if len(unknown_levels) == len(distinct):
            raise InputError(
                f"Column {name} holds {format_truncated_list(unknown_levels)}, but the model "
                f"{model} was fitted on other levels: {fitted}. Recode the column. If these are "
                "new levels, such as new centres, pass a function that calls the model."
            )
        yield UnknownLevels(input_spec.model, column.column)
