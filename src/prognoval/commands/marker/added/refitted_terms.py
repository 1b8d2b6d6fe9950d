"""The marker's test against a published model whose terms are all refitted.

Against the model's index alone, a noisy copy of a predictor that the model misweights is
significant, although it holds no information that the model's inputs lack.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from prognoval.core.arrays import FloatArray
from prognoval.core.inputs import CategoricalArray, ModelInputs
from prognoval.terms import tree
from prognoval.terms.tree import Node
lazy from prognoval.models.predictor import Predictor

MAX_LEVELS = 50
"""A text input with more levels than this is not refitted."""


def add_model_columns(
    inputs: ModelInputs,
    model: Predictor,
    model_inputs: ModelInputs,
    excluded_names: Collection[str],
) -> tuple[ModelInputs, list[Node]]:
    """Return `inputs` with the columns of the model's terms and inputs, and a term for each.

    Terms that use an input in `excluded_names` are left out. Duplicate and constant columns are
    dropped.
    """
    distinct_columns = {
        column.tobytes(): column
        for column in _list_columns(model, model_inputs, excluded_names)
        if np.ptp(column)
    }
    columns = {
        f"model_column_{index}": column for index, column in enumerate(distinct_columns.values())
    }
    return replace(inputs, arrays={**inputs, **columns}), [*map(tree.Input, columns)]


def _list_columns(
    model: Predictor, inputs: ModelInputs, excluded_names: Collection[str]
) -> Iterator[FloatArray]:
    for term, columns in model.model_file.iterate_design(inputs) if model.model_file else ():
        if not any(name in excluded_names for name in tree.list_input_names(term.node)):
            yield from columns
    for name in (column.name for column in model.input_request.columns):
        if name in excluded_names:
            continue
        values = inputs[name]
        if isinstance(values, CategoricalArray):
            if (codes := np.unique(values.codes)).size <= MAX_LEVELS:
                yield from np.equal.outer(codes[1:], values.codes).astype(np.float64)
        else:
            # An optional input, or one of another library's model, may be missing.
            is_missing = np.isnan(numbers := np.asarray(values, np.float64))
            yield from (np.where(is_missing, 0.0, numbers), is_missing.astype(np.float64))
