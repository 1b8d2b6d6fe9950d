"""The configuration of `predict`."""

from dataclasses import dataclass

from prognoval.commands.predict.options import PredictOptions
from prognoval.config.evaluation.columns import parse_horizons
from prognoval.config.reading import parse_read_options
from prognoval.core.column_specs import ModelInputSpec, ReadOptions
from prognoval.core.errors import InputError
from prognoval.models.dispatch import open_model
from prognoval.models.predictor import Predictor, build_input_requests


@dataclass(frozen=True)
class PredictConfig:
    """A model, the columns that hold its inputs, and the predictions to make."""

    predictor: Predictor
    input_spec: ModelInputSpec
    read_options: ReadOptions
    horizons: tuple[float | None, ...]
    time_unit: str | None
    column_name: str | None
    """The stem of the new columns' names, or None for their default names."""


def parse_config(options: PredictOptions) -> PredictConfig:
    """Open the model, and check that it can predict at the requested horizons."""
    predictor = _open_predictor(options)
    horizons = tuple(parse_horizons(options, []))
    predictor.check_horizons(horizons, options.time_unit)
    [input_spec] = build_input_requests([predictor], options.map)
    return PredictConfig(
        predictor,
        input_spec,
        parse_read_options(options),
        horizons,
        options.time_unit,
        options.column,
    )


def _open_predictor(options: PredictOptions) -> Predictor:
    if options.model is None:
        raise InputError("Say which model predicts: pass --model FILE.")
    predictor = open_model(options.model, event=options.positive, inputs=options.inputs)
    horizon, time_unit = PredictOptions.horizon, PredictOptions.time_unit
    if not predictor.has_classes:
        options.reject([PredictOptions.positive], "the model has no classes to choose between.")
    if not predictor.is_time_dependent:
        options.reject([horizon, time_unit], "the model's prediction is for no stated time.")
    elif predictor.model_file is None:
        options.reject([time_unit], "give the horizon in the unit that the model was fitted in.")
    elif not options.horizon:
        options.reject([time_unit], "it is the unit of --horizon, which was not given.")
    return predictor
