"""The registry of all metrics, in the order of the report."""

from collections.abc import Sequence
from typing import get_args

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.outcome import OutcomeKind
from prognoval.metrics import (
    calibration_error,
    classification,
    clinical_utility,
    concordance,
    continuous,
    cox_slopes,
    curve_areas,
    integrated_brier,
    multiclass,
    overall_risk,
    partial_auc,
    pseudo_values,
    recalibration,
    scoring_rules,
    separation,
    threshold_ratios,
    value_of_information,
)
from prognoval.metrics.definition import AnyMetric, MetricFamily, MetricSection
from prognoval.metrics.estimated_thresholds import adapt_to_estimated_threshold
from prognoval.metrics.rounded_risks import adapt_to_rounding
from prognoval.stats.pooling_scale import PoolingScale

_SECTIONS = get_args(MetricSection.__value__)
_ALL_METRICS: tuple[AnyMetric, ...] = (
    *curve_areas.METRICS,
    *partial_auc.METRICS,
    *concordance.METRICS,
    *overall_risk.METRICS,
    *recalibration.METRICS,
    *cox_slopes.METRICS,
    *calibration_error.METRICS,
    *pseudo_values.METRICS,
    *scoring_rules.METRICS,
    *integrated_brier.METRICS,
    *separation.METRICS,
    *classification.METRICS,
    *threshold_ratios.METRICS,
    *clinical_utility.METRICS,
    *multiclass.METRICS,
    *continuous.METRICS,
    *value_of_information.METRICS,
)

METRIC_REGISTRY = frozendict(
    {
        metric.name: adapt_to_estimated_threshold(adapt_to_rounding(metric))
        for metric in sorted(_ALL_METRICS, key=lambda metric: _SECTIONS.index(metric.section))
    }
)
"""The metrics by name. One that has an `alias` is renamed only when a report is assembled."""
REPORTED_NAMES = tuple(dict.fromkeys(metric.reported_name for metric in METRIC_REGISTRY.values()))
SELECTION_KEYWORDS = ("default", "all")


def _list_family(family: MetricFamily) -> tuple[str, ...]:
    return tuple(name for name, metric in METRIC_REGISTRY.items() if metric.family is family)


CONCORDANCE_METRICS = _list_family(MetricFamily.CONCORDANCE)
PROPORTION_METRICS = _list_family(MetricFamily.PROPORTION)
INTERCEPT_METRICS = _list_family(MetricFamily.CALIBRATION_INTERCEPT)
SLOPE_METRICS = _list_family(MetricFamily.CALIBRATION_SLOPE)
DISTANCE_METRICS = _list_family(MetricFamily.CALIBRATION_DISTANCE)
SMOOTHER_METRICS = tuple(name for name in DISTANCE_METRICS if name != "cox_ici")
"""The distances from the curve that --smoother selects."""
MODEL_FREE_METRICS = tuple(
    name for name, metric in METRIC_REGISTRY.items() if not metric.depends_on_model
)


def get_pooling_scale(metric_name: str, *, is_difference: bool = False) -> PoolingScale:
    """Return the pooling scale of a metric, or of its difference between two models."""
    metric = METRIC_REGISTRY[metric_name]
    return (
        PoolingScale("linear", metric.difference_bounds) if is_difference else metric.pooling_scale
    )


def select_metrics(names: Sequence[str]) -> tuple[AnyMetric, ...]:
    """Return the metrics called `names`, which may include `default` and `all`.

    The keywords select only the metrics of an event, and empty `names` mean `default`.
    An unknown name raises InputError.
    """
    valid_names = [*REPORTED_NAMES, *SELECTION_KEYWORDS]
    for name in names:
        if name not in valid_names:
            hint = format_suggestion(name, valid_names) or f" Choose from {', '.join(valid_names)}."
            raise InputError(f'--measures: there is no measure called "{name}".{hint}')
    includes_defaults = not names or "default" in names
    return tuple(
        metric
        for name, metric in METRIC_REGISTRY.items()
        if name in names
        or (
            not metric.joint_kinds and ("all" in names or (includes_defaults and metric.is_default))
        )
    )


def list_joint_metrics(kind: OutcomeKind, names: Sequence[str] = ()) -> tuple[AnyMetric, ...]:
    """Return the metrics that take a joint sample of `kind`, and that `names` select.

    `pairwise_auc` is never among them, since it takes the sample of a pair of classes.
    """
    includes_all = not names or not set(names).isdisjoint(SELECTION_KEYWORDS)
    return tuple(
        metric
        for metric in METRIC_REGISTRY.values()
        if kind in metric.joint_kinds
        and metric is not multiclass.PAIRWISE_AUC
        and (includes_all or metric.reported_name in names)
    )


def get_metric(reported_name: str, kind: OutcomeKind | None = None) -> AnyMetric:
    """Return the metric that a report's row names.

    `kind` is that of the outcome if the row describes it as a whole, and None for one class.
    """
    aliased = (
        metric
        for metric in METRIC_REGISTRY.values()
        if metric.alias == reported_name and kind in metric.joint_kinds
    )
    return next(aliased, METRIC_REGISTRY[reported_name])
