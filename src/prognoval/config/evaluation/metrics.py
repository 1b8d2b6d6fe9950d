"""Parses the options that select metrics, thresholds and risk groups."""

from collections.abc import Mapping, Sequence

from prognoval.analysis.evaluation.metric_selection import DependentOption, MetricSelection
from prognoval.analysis.evaluation.target_factory import CutPoints, TargetFactory
from prognoval.config.options.analysis import CalibrationCurveOptions, MethodOptions
from prognoval.config.options.cohort import ImputingOptions
from prognoval.config.options.declaration import AnyOption, Options
from prognoval.core.errors import InputError
from prognoval.core.threshold_rules import parse_threshold_rule
from prognoval.metrics.definition import MetricRequirement
from prognoval.metrics.registry import DISTANCE_METRICS, METRIC_REGISTRY, SMOOTHER_METRICS
from prognoval.samples.ranked_sample import MetricParameters

_NET_BENEFIT_METRICS = tuple(
    name
    for name, metric in METRIC_REGISTRY.items()
    if MetricRequirement.HARM_THRESHOLD in metric.requirements
)
_WALD_METRICS = ("oe_ratio", "psep", "psep_reciprocal")
_GROUP_OPTIONS = (MethodOptions.groups, MethodOptions.cuts, MethodOptions.min_group_size)


def parse_metric_selection(options: Options) -> MetricSelection:
    """Return the metrics that --measures selects."""
    return MetricSelection.from_names(options.get(MethodOptions.measures))


def parse_dependent_options(options: Options) -> tuple[DependentOption, ...]:
    """Return the options that are set and that only some metrics use.

    Which metrics apply depends on the data, so `MetricSelection.check_applicable` checks them.
    """
    is_imputing = isinstance(options, ImputingOptions) and options.missing == "impute"
    metric_names: dict[AnyOption, tuple[str, ...]] = {
        MethodOptions.knots: DISTANCE_METRICS,
        MethodOptions.specificity_range: ("partial_auc",),
        CalibrationCurveOptions.smoother: SMOOTHER_METRICS,
        CalibrationCurveOptions.risk_range: DISTANCE_METRICS,
    }
    if options.get(CalibrationCurveOptions.smoother) == "lowess":
        metric_names[MethodOptions.knots] = ("cox_ici",)
    if not (is_imputing or options.is_set(MethodOptions.bootstrap)):
        metric_names[MethodOptions.seed] = DISTANCE_METRICS
    metric_names[MethodOptions.harm_threshold] = _NET_BENEFIT_METRICS
    metric_names[MethodOptions.threshold] = tuple(
        name for name, metric in METRIC_REGISTRY.items() if metric.is_per_threshold
    )
    if options.get(MethodOptions.interval) == "wald":
        metric_names[MethodOptions.interval] = _WALD_METRICS
    return tuple(
        DependentOption(declaration.flag, metric_names.get(declaration))
        for declaration in (*metric_names, *_GROUP_OPTIONS)
        if options.is_set(declaration)
    )


def parse_target_factory(
    options: Options,
    selection: MetricSelection,
    kinds: Mapping[str, str],
    protocol_thresholds: Sequence[tuple[str | None, float]] = (),
) -> TargetFactory:
    """Return the thresholds, risk groups and metric parameters that `options` define.

    `kinds` gives each model's kind of prediction, by name.
    """
    continuous_models = [model for model, kind in kinds.items() if kind != "class"]
    if not continuous_models:
        options.reject(
            [MethodOptions.groups, MethodOptions.cuts],
            "a --group column's classes are its risk groups.",
        )
    if set(kinds.values()) == {"risk"}:
        options.reject(
            [MethodOptions.harm_threshold], "for a risk, --threshold is the harm threshold too."
        )
    cuts = _parse_cut_points(options, MethodOptions.cuts, continuous_models)
    if None in cuts.by_model or set(continuous_models) <= set(cuts.by_model):
        options.reject([MethodOptions.groups], "--cuts already defines the risk groups.")
    return TargetFactory(
        selection=selection,
        thresholds=_parse_cut_points(options, MethodOptions.threshold, list(kinds)),
        cuts=cuts,
        group_count=options.get(MethodOptions.groups),
        has_explicit_group_count=options.is_set(MethodOptions.groups),
        min_group_size=options.get(MethodOptions.min_group_size),
        parameters=MetricParameters(
            harm_threshold=options.get(MethodOptions.harm_threshold),
            knot_count=options.get(MethodOptions.knots),
            smoother=options.get(CalibrationCurveOptions.smoother),
            specificity_range=options.get(MethodOptions.specificity_range)
            or MetricParameters.specificity_range,
        ),
        risk_range=options.get(CalibrationCurveOptions.risk_range),
        protocol_thresholds=tuple(protocol_thresholds),
    )


def reject_threshold_rules(
    options: Options, reason: str, other_rules: Sequence[str | None] = ()
) -> None:
    """Raise InputError with `reason` if --threshold or `other_rules` has a rule."""
    for text in (*options.get(MethodOptions.threshold), *filter(None, other_rules)):
        if parse_threshold_rule(text.rpartition("=")[2]):
            raise InputError(f"--threshold {text} cannot be used: {reason} Give a number.")


def _parse_cut_points(options: Options, declaration: AnyOption, models: Sequence[str]) -> CutPoints:
    by_model: dict[str | None, list[str]] = {}
    for text in options.get(declaration):
        model = next((model for model in models if text.startswith(f"{model}=")), None)
        by_model.setdefault(model, []).append(text.removeprefix(f"{model}=") if model else text)
    if None in by_model and set(models) <= set(by_model):
        raise InputError(
            f"{declaration.flag} {by_model[None][0]} applies to no model: each has its own."
        )
    return CutPoints(declaration.name, by_model)
