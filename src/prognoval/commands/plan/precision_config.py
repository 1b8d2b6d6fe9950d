"""Parses the target widths of a planned validation's confidence intervals."""

import math
from collections.abc import Collection, Mapping

from prognoval.analysis.planning.population import ValidationPopulation
from prognoval.commands.plan.assumptions import parse_assumptions
from prognoval.commands.plan.options import PlanOptions
from prognoval.commands.plan.precision import PrecisionPlanSpec, WidthTarget
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.parsing import parse_number
from prognoval.metrics.definition import AnyMetric, MetricRequirement
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.samples.ranked_sample import RankedSample

_DEFAULT_WIDTHS = frozendict(oe_ratio=0.2, calibration_slope=0.2, auc=0.1, psep=0.1)
_STANDARDIZED_NET_BENEFIT_WIDTH = 0.2
"""The default width for net benefit divided by the risk of the event."""
_DEFAULT_SIMULATION_COUNT = 200


def parse_precision_spec(options: PlanOptions) -> PrecisionPlanSpec:
    """Return the assumptions and target widths. Raises InputError if one cannot be planned."""
    options.reject([PlanOptions.power], "it is the chance of a verdict, which needs --protocol.")
    assumptions = parse_assumptions(options, options.horizon)
    sample = assumptions.simulator.population_sample
    targets = tuple(
        target
        for name, width in _parse_widths(options, assumptions.population).items()
        for target in _create_targets(METRIC_REGISTRY[name], width, sample)
    )
    if not targets:
        raise InputError("--width drops every measure. Keep one, or add one, as in brier=0.02.")
    if not any(target.metric.is_per_threshold for target in targets):
        options.reject(
            [PlanOptions.threshold], "no measure with a --width is taken at a threshold."
        )
    if not any(target.metric.section == "groups" for target in targets):
        options.reject(
            [PlanOptions.groups, PlanOptions.cuts],
            "no measure with a --width is taken on risk groups.",
        )
    return PrecisionPlanSpec(assumptions, targets, options.simulations or _DEFAULT_SIMULATION_COUNT)


def _parse_widths(options: PlanOptions, population: ValidationPopulation) -> dict[str, float]:
    widths = dict(_DEFAULT_WIDTHS)
    if options.threshold:
        widths["net_benefit"] = _STANDARDIZED_NET_BENEFIT_WIDTH * population.true.mean_risk
    event_names = [name for name, metric in METRIC_REGISTRY.items() if not metric.joint_kinds]
    return apply_width_options(options, widths, event_names)


def apply_width_options(
    options: PlanOptions, defaults: Mapping[str, float], names: Collection[str]
) -> dict[str, float]:
    """Return `defaults`, changed or extended to `names` by NAME=W, and reduced by NAME=none."""
    widths = dict(defaults)
    for entry in options.width:
        name, separator, value = (part.strip().lower() for part in entry.partition("="))
        if not separator or name not in names:
            hint = "" if name in names else format_suggestion(name, names)
            example = "auc" if "auc" in names else next(iter(names))
            raise InputError(
                f'--width takes a measure and a width, such as {example}=0.1, not "{entry}".{hint}'
            )
        widths[name] = math.inf if value == "none" else parse_number("width", value)
        if widths[name] <= 0:
            raise InputError(f"--width {entry}: the total width of an interval must be above 0.")
    return {name: width for name, width in widths.items() if math.isfinite(width)}


def _create_targets(metric: AnyMetric, width: float, sample: RankedSample) -> list[WidthTarget]:
    if metric.bootstrap_rule or MetricRequirement.SINGLE_CAUSE in metric.requirements:
        raise InputError(
            f"--width {metric.name} cannot be planned from an average study. Put a criterion on it "
            "in a --protocol, whose studies are simulated one by one."
        )
    if metric.find_unmet_requirement(sample):
        raise InputError(f"--width {metric.name} is for time to an event: give --horizon.")
    if not metric.is_per_threshold:
        return [WidthTarget(metric, None, width)]
    if not sample.parameters.thresholds:
        raise InputError(f"--width {metric.name} needs --threshold.")
    return [WidthTarget(metric, threshold, width) for threshold in sample.parameters.thresholds]
