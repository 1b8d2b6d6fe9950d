"""Parses what a planned validation assumes about its patients and its model."""

from collections.abc import Sequence

from scipy.optimize import brentq

from prognoval.analysis.planning.population import (
    AssumedFollowUp,
    LogitNormalRisks,
    StudySimulator,
    ValidationAssumptions,
    ValidationPopulation,
)
from prognoval.commands.plan.options import PlanOptions
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.options.value_types import Real
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_number, format_percent
from prognoval.samples.ranked_sample import MetricParameters

_LOGIT_SD_RANGE = (1e-4, 12.0)
_MIN_RISK = 1e-5
_SIMULATED_PREVALENCE = Real(_MIN_RISK, 1 - _MIN_RISK)
_SIMULATED_AUC = Real(0.5001, 0.9901)
"""The discretized population supports narrower ranges than the formulas for development."""
_MAX_CENSORING = 0.99


def parse_assumptions(
    options: PlanOptions,
    horizon: float | None,
    extra_thresholds: Sequence[float] = (),
    knot_count: int | None = None,
) -> ValidationAssumptions:
    """Return the assumed population, and a simulator of studies in it.

    `extra_thresholds` are evaluated in addition to those of `options`.

    Raises:
        InputError: If the assumptions are incomplete or cannot all hold.
    """
    prevalence, auc = options.prevalence, options.auc
    if prevalence:
        _SIMULATED_PREVALENCE.parse_item(PlanOptions.prevalence.name, prevalence)
    if auc:
        _SIMULATED_AUC.parse_item(PlanOptions.auc.name, auc)
    true, predicted = _parse_risk_distributions(options)
    follow_up = _parse_follow_up(options, horizon, true.mean_risk)
    population = ValidationPopulation(true, predicted, follow_up)
    if options.cuts:
        options.reject([PlanOptions.groups], "--cuts already says where the risk groups are cut.")
    cuts = tuple(sorted({*options.cuts})) or population.compute_quantiles(options.groups)
    thresholds = tuple(sorted({*options.threshold, *extra_thresholds}))
    parameters = MetricParameters(thresholds, knot_count=knot_count)
    simulator = StudySimulator(
        population.to_sample(parameters, cuts), parse_interval_settings(options)
    )
    return ValidationAssumptions(
        population, simulator, prevalence or true.mean_risk, auc or true.auc
    )


def _parse_risk_distributions(options: PlanOptions) -> tuple[LogitNormalRisks, LogitNormalRisks]:
    """Return the distributions of the true and of the predicted risks."""
    mean, sd, risk, auc = options.logit_mean, options.logit_sd, options.prevalence, options.auc
    if mean is not None and sd is not None:
        predicted = LogitNormalRisks(mean, sd)
        observed_risk = predicted.mean_risk * options.oe_ratio
        return _create_distribution(observed_risk, sd * options.slope, "observed"), predicted
    if mean is not None or sd is not None:
        raise InputError("--logit-mean and --logit-sd describe one distribution. Give both.")
    if not (risk and auc):
        raise InputError(
            "To plan a validation, give --prevalence and --auc, or --logit-mean and --logit-sd. "
            "To plan a model's development, give --prevalence and --parameters."
        )
    true_sd = brentq(
        lambda sd: LogitNormalRisks.from_mean_risk(risk, sd).auc - auc, *_LOGIT_SD_RANGE
    )
    predicted = _create_distribution(
        risk / options.oe_ratio, true_sd / options.slope, "mean predicted"
    )
    return LogitNormalRisks.from_mean_risk(risk, true_sd), predicted


def _create_distribution(mean_risk: float, sd: float, label: str) -> LogitNormalRisks:
    if not _MIN_RISK / 100 < mean_risk < 1 - _MIN_RISK / 100:
        raise InputError(
            f"These assumptions make the {label} risk {format_number(mean_risk)}, which is not "
            "clearly between 0 and 1. Check --oe-ratio, which is the observed risk divided by the "
            "mean predicted risk."
        )
    return LogitNormalRisks.from_mean_risk(mean_risk, sd)


def _parse_follow_up(
    options: PlanOptions, horizon: float | None, risk: float
) -> AssumedFollowUp | None:
    if horizon is None:
        options.reject(
            [PlanOptions.censoring, PlanOptions.competing_risk],
            "it needs --horizon, the time of the risk.",
        )
        return None
    if options.censoring is None or options.censoring > _MAX_CENSORING:
        raise InputError(
            "For time to an event, give --censoring: the proportion whose follow-up would end "
            "before the horizon if they had no event. It is 0 for complete follow-up, and at most "
            f"{_MAX_CENSORING}."
        )
    if risk + options.competing_risk >= 1 - 1e-6:
        raise InputError(
            f"The event's risk of {format_percent(risk, 3)} and a --competing-risk of "
            f"{format_percent(options.competing_risk, 3)} must add up to less than 100%."
        )
    return AssumedFollowUp(horizon, options.censoring, options.competing_risk)
