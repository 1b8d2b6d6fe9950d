"""Opens the models that the options name, and checks them against the outcome."""

from collections.abc import Sequence

from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.config.options.analysis import FittedModelOptions, InputMapOptions
from prognoval.config.options.cohort import OutcomeOptions
from prognoval.config.options.declaration import Options
from prognoval.config.options.value_types import NamedModel
from prognoval.core.column_specs import ClassColumns, ContinuousColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
lazy from prognoval.models.dispatch import open_model
lazy from prognoval.models.predictor import Predictor, build_input_requests


def parse_model_set(
    options: Options,
    models: Sequence[NamedModel],
    horizons: Sequence[float | None],
    time_unit: str | None,
    typed_outcome: ClassColumns | ContinuousColumns | None = None,
) -> ModelSet:
    """Open `models`, with the event class and the input columns that `options` give.

    Raises:
        InputError: If a model cannot be opened, or cannot predict the outcome at `horizons`.
    """
    if not models:
        options.reject(
            [InputMapOptions.map, FittedModelOptions.inputs], "it is for a --model's inputs."
        )
        return ModelSet()
    is_binary = options.is_set(OutcomeOptions.outcome)
    event = options.get(OutcomeOptions.positive if is_binary else OutcomeOptions.cause)
    input_names = options.get(FittedModelOptions.inputs)
    predictors = tuple(
        open_model(source, name=name, event=event, inputs=input_names, outcome=typed_outcome)
        for name, source in models
    )
    for predictor in predictors:
        predictor.check_outcome_type(typed_outcome.kind.value if typed_outcome else "event")
        _check_outcome_type(predictor, horizons, is_binary=is_binary)
        predictor.check_horizons(horizons, time_unit)
    requests = tuple(build_input_requests(predictors, options.get(InputMapOptions.map)))
    return ModelSet(predictors, requests, tuple(horizons), time_unit)


def _check_outcome_type(
    model: Predictor, horizons: Sequence[float | None], *, is_binary: bool
) -> None:
    name = f"The model {quote_text(model.name)}"
    is_survival_model = model.is_time_dependent and not model.has_fixed_horizon
    if is_binary and is_survival_model:
        raise InputError(
            f"{name} predicts the time to an event, so it needs --time and --event. If everybody's "
            "outcome by one time is known, write its risks with `predict`, and pass them as --risk."
        )
    if not (is_binary or is_survival_model or any(horizons)) and model.has_risks:
        raise InputError(f"{name} predicts the risk by one time. Pass that time as --horizon.")
