"""Parses and checks the options of an evaluation, before any data are read."""

from collections.abc import Sequence

from prognoval.analysis.evaluation.bootstrap import BootstrapSpec
from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.config.censoring import parse_censoring_rule
from prognoval.config.evaluation.columns import (
    parse_horizons,
    parse_outcome_columns,
    parse_prediction_columns,
    parse_time_unit,
)
from prognoval.config.evaluation.metrics import (
    parse_dependent_options,
    parse_metric_selection,
    parse_target_factory,
)
from prognoval.config.evaluation.models import parse_model_set
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.options.analysis import MAX_MODELS, MethodOptions, ModelListOptions
from prognoval.config.options.cohort import LandmarkOptions
from prognoval.config.options.declaration import Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.options.value_types import NamedModel
from prognoval.core.cohort import PredictionKind
from prognoval.core.column_specs import FollowUpColumns, PredictionColumn
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.stats.intervals import IntervalSettings


def parse_evaluation_spec(
    options: Options,
    protocol_thresholds: Sequence[tuple[str | None, float]] = (),
    models: Sequence[NamedModel] | None = None,
) -> EvaluationSpec:
    """Return the evaluation that `options` define.

    Args:
        options: The options of any command. Those that it lacks take their defaults.
        protocol_thresholds: The (model, threshold) pairs that a protocol's criteria name.
        models: The models to run, in place of the option `model`.

    Raises:
        InputError: If options conflict, or a model cannot be used.
    """
    outcome, columns = parse_outcome_columns(options), parse_prediction_columns(options)
    horizons, time_unit = parse_horizons(options, columns), parse_time_unit(options)
    models = options.get(ModelListOptions.model) if models is None else models
    model_set = parse_model_set(options, models, horizons, time_unit)
    kinds = collect_prediction_kinds(columns, model_set)
    selection, settings = parse_metric_selection(options), parse_interval_settings(options)
    if isinstance(outcome, FollowUpColumns):
        options.reject(
            [ValidateOptions.prevalence],
            "it is for a binary outcome. With follow-up, use --weight.",
        )
    if not any(horizons):
        options.reject([ValidateOptions.censoring_predictors], "its weights are for a --horizon.")
    return EvaluationSpec(
        outcome=outcome,
        prediction_columns=tuple(columns),
        models=model_set,
        model_names=tuple(kinds),
        horizons=tuple(horizons),
        time_unit=time_unit,
        target_factory=parse_target_factory(options, selection, kinds, protocol_thresholds),
        interval_settings=settings,
        bootstrap=parse_bootstrap(options, settings),
        prevalence=options.get(ValidateOptions.prevalence),
        censoring_rule=parse_censoring_rule(options, horizons),
        dependent_options=parse_dependent_options(options),
        cohort_count=max(len(options.get(LandmarkOptions.landmark)), 1),
    )


def collect_prediction_kinds(
    predictions: list[PredictionColumn], models: ModelSet
) -> dict[str, PredictionKind]:
    """Return each model's kind of prediction. Raises InputError for none, or a repeated name."""
    kinds = {column.model: column.kind for column in predictions}
    for model in models.predictors:
        if model.name in kinds:
            raise InputError(
                f"Two models are called {quote_text(model.name)}. Name a column with NAME=COL, "
                'change a file\'s name, or in Python pass model={"first": ..., "second": ...}.'
            )
        kinds[model.name] = models.prediction_kinds[model.name]
    if not kinds:
        raise InputError(
            "No predictions are specified. Pass --risk COL for probabilities, --score COL for any "
            "ranking, --group COL for classes, or --model FILE."
        )
    if len(kinds) > MAX_MODELS:
        raise InputError(f"At most {MAX_MODELS} models can be compared in one run.")
    return kinds


def parse_bootstrap(options: Options, settings: IntervalSettings) -> BootstrapSpec | None:
    """Return the bootstrap that --bootstrap requests, or None."""
    if (replicate_count := options.get(MethodOptions.bootstrap)) is None:
        return None
    if settings.use_published:
        raise InputError("--interval wald and --bootstrap ask for different intervals. Give one.")
    return BootstrapSpec(replicate_count, settings.seed, options.get(MethodOptions.jobs))
