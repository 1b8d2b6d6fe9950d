"""Parses the options of `marker added`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.evaluation.model_set import ModelSet
from prognoval.analysis.marker.spec import MarkerSpec
from prognoval.commands.marker.added.gains import MAIN_METRICS
from prognoval.commands.marker.added.options import AddedOptions
from prognoval.commands.marker.config import parse_bootstrap_validation, parse_marker_spec
from prognoval.config.evaluation.metrics import reject_threshold_rules
from prognoval.config.evaluation.models import parse_model_set
from prognoval.config.options.value_types import NamedModel
from prognoval.config.requirements import RunContext
from prognoval.core.errors import InputError
from prognoval.metrics.registry import select_metrics
from prognoval.reporting.verdicts.conventions import CONVENTIONAL_METRICS

_DEFAULT_METRICS = (
    *MAIN_METRICS,
    *("sensitivity", "specificity", "observed_risk", "calibration_intercept"),
    *CONVENTIONAL_METRICS,
)
"""Fewer than in `develop`, since each metric is computed four times in every replicate."""


@dataclass(frozen=True)
class AddedConfig:
    """A marker, and the established model to which it is added."""

    marker: MarkerSpec
    published_model: ModelSet | None
    """The established model, if it is given as a model rather than only as predictors."""
    cut_point: float | None
    target_sensitivity: float
    target_specificity: float
    check_model_names: Callable[[Sequence[str]], None]
    """Raises InputError if a criterion names a model that the analysis does not have."""


def parse_config(options: AddedOptions, context: RunContext) -> AddedConfig:
    """Return the analysis that `options` describe. Raises InputError if they are inconsistent."""
    reject_threshold_rules(options, "reclassification needs one threshold for both models.")
    validation = parse_bootstrap_validation(options, context)
    if options.outcome is None and not any(validation.horizons):
        options.reject([AddedOptions.threshold], "a risk needs a time. Pass --horizon T.")
    if not options.measures:
        names = [*_DEFAULT_METRICS, *(criterion.measure for criterion in context.criteria)]
        selection = MetricSelection(select_metrics(names), (), is_full_report=True)
        validation = replace(validation, selection=selection)
    models = [] if options.model is None else [NamedModel(None, options.model)]
    model_set = parse_model_set(options, models, validation.horizons, validation.time_unit)
    marker = parse_marker_spec(options, validation, model_set.input_requests)
    if not (marker.covariates or models):
        raise InputError('Say what is established: pass --predictors "age + sex" or --model FILE.')
    return AddedConfig(
        marker=marker,
        published_model=model_set if models else None,
        cut_point=options.marker_cut,
        target_sensitivity=options.sensitivity,
        target_specificity=options.specificity,
        check_model_names=context.check_models,
    )
