"""The model files that a look runs: those that were sealed, or else those of --model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from prognoval.commands.broker.entries import SealEntry
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.errors import InputError
from prognoval.core.input_mapping import is_constant
from prognoval.io.column_selection import fold_name
lazy from prognoval.models.dispatch import open_model
lazy from prognoval.models.files import parse_model
lazy from prognoval.models.input_mapping import format_mapping
lazy from prognoval.models.predictor import build_input_requests


@dataclass(frozen=True)
class LookModels:
    """The input columns and options of the models in one look."""

    columns: Mapping[str, str]
    """For each column that the models read, a name that differs from the sealed columns."""
    options: Mapping[str, object]
    """The options to pass to `validate`."""
    optional_columns: frozenset[str] = frozenset()
    """Those of the new names whose values may be missing in every model that reads them."""


def select_look_models(
    options: ValidateOptions, seal: SealEntry, sealed_columns: Sequence[str]
) -> LookModels:
    """Return the models to run. Their inputs never come from the vault's withheld columns."""
    if seal.models and options.model:
        raise InputError("The protocol's model was sealed with the outcomes. Leave out --model.")
    sources = [*map(parse_model, seal.models), *options.list_raw_items(ValidateOptions.model)]
    predictors = [open_model(source) for source in sources]
    if not predictors:
        return LookModels({}, {})
    if not all(predictor.model_file for predictor in predictors):
        raise InputError(
            "The broker runs only model files, since other code could read the outcomes. Write "
            "the model's risks with predict, and pass them as --risk."
        )
    reserved_names = set(map(fold_name, sealed_columns))
    inputs = [
        model_input
        for spec in build_input_requests(predictors, options.map)
        for model_input in spec.columns
    ]
    columns = {
        model_input.column: model_input.column
        + " (input)" * (fold_name(model_input.column) in reserved_names)
        for model_input in inputs
        if not is_constant(model_input.column)
    }
    column_map = {
        item.name: format_mapping(replace(item, column=columns.get(item.column, item.column)))
        for item in inputs
    }
    models = [predictor.model_file for predictor in predictors]
    required = {columns.get(each.column) for each in inputs if not each.is_optional}
    optional = frozenset(columns.values()) - required
    return LookModels(columns, {"model": models, "map": column_map}, optional)
