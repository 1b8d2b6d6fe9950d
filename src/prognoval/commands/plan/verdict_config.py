"""Parses a protocol into the criteria that are evaluated on each simulated study."""

from collections.abc import Iterable, Iterator, Sequence

from prognoval.analysis.planning.population import ValidationAssumptions
from prognoval.commands.plan.assumptions import parse_assumptions
from prognoval.commands.plan.options import PlanOptions
from prognoval.commands.plan.verdict_simulation import CriteriaSet, VerdictPlanSpec
from prognoval.config.options.analysis import MethodOptions
from prognoval.config.options.cohort import OutcomeOptions
from prognoval.config.options.declaration import AnyOption
from prognoval.config.protocol import fill_thresholds, merge_options
from prognoval.config.protocol_file import load_protocol
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, format_list
from prognoval.metrics.evaluator import MetricKey
from prognoval.metrics.registry import METRIC_REGISTRY
from prognoval.reporting.verdicts.conventions import build_conventional_criteria
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.judgements import format_criterion
from prognoval.reporting.verdicts.protocol import StudyProtocol
from prognoval.samples.ranked_sample import RankedSample

_SIMULATED_OPTIONS = ("threshold", "cuts", "groups", "knots", "level", "horizon", "seed")
_UNSIMULATED_OPTIONS = (
    *("bootstrap", "min_group_size", "cluster", "id"),
    *("weight", "prevalence", "where"),
)
"""These would change the intervals. A protocol's other options only locate the data."""
_SCORE_OPTIONS = ("score", "lower_is_riskier", "group")
_DEFAULT_SIMULATION_COUNT = 300
_DEFAULT_CURVE_SIMULATION_COUNT = 100
"""A calibration curve's interval is itself simulated, and takes far longer than any other."""


def get_simulated_values(protocol: StudyProtocol) -> dict[str, object]:
    """Return the protocol's values of the options that simulated studies follow."""
    return {name: value for name, value in protocol.options.items() if name in _SIMULATED_OPTIONS}


def merge_protocol(options: PlanOptions) -> tuple[PlanOptions, StudyProtocol]:
    """Load the protocol, and return it with `options` extended by its simulated options.

    Raises:
        InputError: If an option conflicts with the protocol, or no criterion depends on it.
    """
    options.reject([PlanOptions.width], "with --protocol, the criteria set the size.")
    if options.interval == "wald":
        options.reject([PlanOptions.interval], "verdicts always use the default intervals.")
    protocol = load_protocol(options.protocol)
    _check_single_horizon(OutcomeOptions.from_mapping(protocol.options).horizon)
    merged_options = merge_options(options, get_simulated_values(protocol))
    protocol = fill_thresholds(protocol, merged_options)
    criteria = protocol.all_criteria
    if "threshold" not in protocol.options and not any(item.threshold for item in criteria):
        options.reject([PlanOptions.threshold], "no criterion is taken at a threshold.")
    if not any(item.group or item.metric.section == "groups" for item in criteria):
        group_options: tuple[AnyOption, ...] = (PlanOptions.groups, PlanOptions.cuts)
        options.reject(
            (option for option in group_options if option.name not in protocol.options),
            "no criterion is about risk groups.",
        )
    return merged_options.with_value(PlanOptions.protocol, protocol.record.name), protocol


def parse_verdict_spec(options: PlanOptions, protocol: StudyProtocol) -> VerdictPlanSpec:
    """Return the criteria and assumptions. Raises InputError if a criterion cannot be simulated."""
    _check_plannable(protocol)
    assumptions = parse_assumptions(
        options,
        _parse_horizon(options, protocol),
        [criterion.threshold for criterion in protocol.all_criteria if criterion.threshold],
        MethodOptions.from_mapping(get_simulated_values(protocol)).knots,
    )
    criteria_sets = tuple(_create_criteria_sets(protocol, assumptions, options.simulations))
    if not criteria_sets:
        raise InputError("The protocol has no criterion to plan for. Add [[criteria]].")
    return VerdictPlanSpec(
        assumptions=assumptions,
        criteria_sets=criteria_sets,
        power=options.power,
        aim=protocol.record.aim,
        ignored_options=tuple(name for name in _UNSIMULATED_OPTIONS if name in protocol.options),
        is_apparent=protocol.options.get("setting") == "apparent",
    )


def _has_scores(protocol: StudyProtocol) -> bool:
    return any(name in protocol.options for name in _SCORE_OPTIONS)


def _check_plannable(protocol: StudyProtocol) -> None:
    criteria = protocol.all_criteria
    if (outcome_type := protocol.options.get("outcome_type", "binary")) != "binary":
        raise InputError(
            f"The verdicts of a protocol with outcome_type = {outcome_type} cannot be planned. "
            "Plan for widths with --outcome-type continuous, or each class as a binary outcome."
        )
    for criterion in criteria:
        if criterion.threshold_rule:
            raise InputError(
                f'"{format_criterion(criterion)}" cannot be planned. Give its threshold as a risk.'
            )
        if criterion.subgroup or criterion.centre or criterion.versus or criterion.outcome_class:
            raise InputError(
                f'"{format_criterion(criterion)}" cannot be planned, since a plan has one model '
                "and one population. Remove it; plan a subgroup by itself, with its own prevalence "
                "and AUC."
            )
    for field_name in ("model", "cohort"):
        if len({getattr(criterion, field_name) for criterion in criteria} - {None}) > 1:
            raise InputError(
                f"The criteria name more than one {field_name}. Plan for one at a time."
            )
    thresholds = [item.threshold for item in criteria if item.threshold is not None]
    has_score_cuts = _has_scores(protocol) and (thresholds or "cuts" in protocol.options)
    if has_score_cuts or not all(0 < threshold < 1 for threshold in thresholds):
        raise InputError(
            "A plan simulates predicted risks, so it cannot use a score's thresholds or cuts. "
            "Plan with a copy of the protocol that states them as risks, between 0 and 1."
        )


def _check_single_horizon(horizons: Iterable[float]) -> None:
    if len(labels := [format_exact(horizon) for horizon in sorted({*horizons})]) > 1:
        raise InputError(
            f"A plan has one horizon, and this has {format_list(labels)}. Plan for one at a time."
        )


def _parse_horizon(options: PlanOptions, protocol: StudyProtocol) -> float | None:
    candidates = (options.horizon, *(criterion.horizon for criterion in protocol.all_criteria))
    horizons = [horizon for horizon in candidates if horizon]
    _check_single_horizon(horizons)
    if not horizons and "time" in protocol.options:
        raise InputError("The protocol is about time to an event. Give --horizon and --censoring.")
    return next(iter(horizons), None)


def _create_criteria_sets(
    protocol: StudyProtocol, assumptions: ValidationAssumptions, simulation_count: int | None
) -> Iterator[CriteriaSet]:
    statistical = protocol.statistical_criteria
    if protocol.uses_conventions and ("risk" in protocol.options or not _has_scores(protocol)):
        mean_risk = assumptions.population.true.mean_risk
        statistical = (*build_conventional_criteria(mean_risk, statistical), *statistical)
    sample = assumptions.simulator.population_sample
    for kind, criteria in (("clinical", protocol.criteria), ("statistical", statistical)):
        if criteria:
            keys = tuple(_get_metric_key(criterion, sample) for criterion in criteria)
            yield CriteriaSet(kind, criteria, keys, simulation_count or _choose_default_count(keys))


def _choose_default_count(keys: Sequence[MetricKey]) -> int:
    metrics = (METRIC_REGISTRY[key.name] for key in keys)
    has_curve = any(metric.bootstrap_rule and metric.section == "calibration" for metric in metrics)
    return _DEFAULT_CURVE_SIMULATION_COUNT if has_curve else _DEFAULT_SIMULATION_COUNT


def _get_metric_key(criterion: Criterion, sample: RankedSample) -> MetricKey:
    if requirement := criterion.metric.find_unmet_requirement(sample):
        hint = "" if sample.time_grid.is_time_to_event else " Give --horizon and --censoring."
        raise InputError(
            f'"{format_criterion(criterion)}" cannot be planned: such measures '
            f"{requirement.value}.{hint}"
        )
    if criterion.group is None:
        return MetricKey(criterion.measure, criterion.threshold)
    names_by_group = {1: "p_best", len(sample.parameters.group_edges) - 1: "p_worst"}
    if not isinstance(criterion.group, int) or criterion.group not in names_by_group:
        raise InputError(
            f'"{format_criterion(criterion)}" cannot be planned. Only the best and the worst risk '
            "group can: state the criterion on p_best or p_worst."
        )
    return MetricKey(names_by_group[criterion.group])
