"""Parses the options that describe a planned development study."""

from prognoval.commands.plan.development import DevelopmentPlanSpec, ModelStrength
from prognoval.commands.plan.options import PlanOptions
from prognoval.config.options.declaration import AnyOption
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, format_list, format_number
from prognoval.stats.riley import ExpectedBinaryOutcome, ExpectedOutcome, ExpectedSurvivalOutcome

DEVELOPMENT_OPTIONS: tuple[AnyOption, ...] = (
    PlanOptions.parameters,
    PlanOptions.cox_snell,
    PlanOptions.nagelkerke,
    PlanOptions.shrinkage,
    PlanOptions.rate,
    PlanOptions.follow_up,
)
"""If any of these is set, the study develops a model."""
_COMMON_OPTIONS: tuple[AnyOption, ...] = (
    PlanOptions.outcome_type,
    PlanOptions.prevalence,
    PlanOptions.auc,
    PlanOptions.horizon,
    PlanOptions.patients,
    PlanOptions.level,
    PlanOptions.min_cell,
    PlanOptions.title,
)
"""These apply to both development and validation."""
_SURVIVAL_OPTIONS = (PlanOptions.rate, PlanOptions.follow_up, PlanOptions.horizon)
_STRENGTH_OPTIONS: tuple[AnyOption, ...] = (
    PlanOptions.cox_snell,
    PlanOptions.nagelkerke,
    PlanOptions.auc,
)


def parse_development_spec(options: PlanOptions) -> DevelopmentPlanSpec:
    """Return the development study that `options` describe.

    Raises:
        InputError: If an option is for a validation, or the outcome or the size is not specified.
    """
    development_flag = next(filter(options.is_set, DEVELOPMENT_OPTIONS)).flag
    applicable = (*DEVELOPMENT_OPTIONS, *_COMMON_OPTIONS)
    options.reject(
        (option for option in PlanOptions.declarations.values() if option not in applicable),
        f"it is for a validation, and {development_flag} is for developing a model.",
    )
    outcome = _parse_outcome(options)
    strength = _parse_strength(options, outcome)
    check_size_is_requested(options)
    return DevelopmentPlanSpec(outcome, strength, options.shrinkage, options.parameters)


def check_size_is_requested(options: PlanOptions) -> None:
    """Raise InputError unless `options` fix the number of parameters or of patients."""
    if not (options.parameters or options.patients):
        raise InputError(
            "Give --parameters, the number of candidate coefficients, for the sample size that "
            "they need, or --patients for the number of parameters that a sample size allows."
        )


def _parse_outcome(options: PlanOptions) -> ExpectedOutcome:
    rate, follow_up, horizon = options.rate, options.follow_up, options.horizon
    if rate and follow_up and horizon:
        options.reject([PlanOptions.prevalence], "--rate and --horizon already give the risk.")
        if rate * follow_up > 1:
            raise InputError(
                f"--rate times --follow-up is {format_number(rate * follow_up)} events for each "
                "patient, and cannot exceed 1. Give both in one unit of time: 6.5 events in 100 "
                "years of follow-up is --rate 0.065."
            )
        return ExpectedSurvivalOutcome(rate, follow_up, horizon)
    if options.is_set(*_SURVIVAL_OPTIONS):
        flags = format_list([item.flag for item in _SURVIVAL_OPTIONS if not options.is_set(item)])
        raise InputError(f"To develop a model of time to an event, give {flags} too.")
    if options.prevalence is None:
        raise InputError(
            "Say how common the event is: --prevalence for a binary outcome, or --rate, "
            "--follow-up and --horizon for time to an event."
        )
    return ExpectedBinaryOutcome(options.prevalence)


def _parse_strength(options: PlanOptions, outcome: ExpectedOutcome) -> ModelStrength:
    flags = [option.flag for option in _STRENGTH_OPTIONS if options.is_set(option)]
    if len(flags) > 1:
        raise InputError(f"{format_list(flags)} each say how strong the model will be. Give one.")
    if options.cox_snell:
        if options.cox_snell >= outcome.max_cox_snell:
            raise InputError(
                f"--cox-snell cannot reach {format_number(outcome.max_cox_snell)} for an event as "
                f"common as this, and was given {format_exact(options.cox_snell)}. If that is "
                "Nagelkerke's, use --nagelkerke."
            )
        return ModelStrength("cox_snell", options.cox_snell)
    if options.auc:
        return ModelStrength("concordance", options.auc)
    return ModelStrength("nagelkerke", options.nagelkerke, is_default=not flags)
