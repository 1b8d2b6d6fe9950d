"""Parses the options that describe a planned study of a continuous or a multinomial outcome."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations

from prognoval.commands.plan.development_config import check_size_is_requested
from prognoval.commands.plan.options import PlanOptions
from prognoval.commands.plan.outcome_types import (
    ExpectedPair,
    LinearDevelopmentSpec,
    LinearValidationSpec,
    MultinomialDevelopmentSpec,
    OutcomeTypeSpec,
)
from prognoval.commands.plan.precision_config import apply_width_options
from prognoval.config.options.declaration import AnyOption
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, format_list, format_number, quote_text
from prognoval.core.parsing import parse_number
from prognoval.stats.linear_sizes import ExpectedLinearPerformance
from prognoval.stats.riley import ExpectedBinaryOutcome

OUTCOME_TYPE_OPTIONS: tuple[AnyOption, ...] = (
    PlanOptions.r_squared,
    PlanOptions.mean,
    PlanOptions.sd,
    PlanOptions.class_proportion,
    PlanOptions.pairwise_auc,
)
_COMMON_OPTIONS: tuple[AnyOption, ...] = (
    PlanOptions.outcome_type,
    PlanOptions.patients,
    PlanOptions.level,
    PlanOptions.min_cell,
)
_DEVELOPMENT_OPTIONS: tuple[AnyOption, ...] = (PlanOptions.parameters, PlanOptions.shrinkage)
_DEFAULT_R_SQUARED_WIDTH, _DEFAULT_SLOPE_WIDTH = 0.1, 0.2
_DEFAULT_INTERCEPT_WIDTH_PER_RMSE = 0.2
_MIN_CLASS_COUNT, _MIN_PROPORTION = 3, 1e-5
_PROPORTION_SUM_TOLERANCE = 0.02


def parse_outcome_type_spec(options: PlanOptions) -> OutcomeTypeSpec:
    """Return the study of `options.outcome_type`. Raises InputError if it cannot be planned."""
    if options.outcome_type == "ordinal":
        raise InputError(
            "plan has no formula for --outcome-type ordinal. Plan it as multinomial, which needs "
            "more patients than proportional odds do, or plan its main split as a binary outcome."
        )
    if options.outcome_type == "multinomial":
        return _parse_multinomial(options)
    if options.r_squared is None:
        raise InputError("For a continuous outcome, give the model's expected --r-squared.")
    if options.is_set(*_DEVELOPMENT_OPTIONS, PlanOptions.mean):
        return _parse_linear_development(options, options.r_squared)
    return _parse_linear_validation(options, options.r_squared)


def _reject_others(options: PlanOptions, study: str, *applicable: AnyOption) -> None:
    others = (
        option
        for option in PlanOptions.declarations.values()
        if option not in (*applicable, *_COMMON_OPTIONS)
    )
    flags = format_list([option.flag for option in applicable])
    options.reject(others, f"a plan to {study} takes {flags}.")


def _parse_linear_development(options: PlanOptions, r_squared: float) -> LinearDevelopmentSpec:
    assumptions = (PlanOptions.r_squared, PlanOptions.mean, PlanOptions.sd)
    _reject_others(options, "develop a linear model", *_DEVELOPMENT_OPTIONS, *assumptions)
    check_size_is_requested(options)
    mean, sd = options.mean, options.sd
    if mean is None and sd is None:
        return LinearDevelopmentSpec(r_squared, None, options.shrinkage, options.parameters)
    if mean is None or sd is None:
        raise InputError("The precision of the mean outcome needs both --mean and --sd.")
    if abs(mean) < 1e-3 * sd:
        raise InputError(
            f"A --mean of {format_exact(mean)} is too near 0 to be estimated within 10% of itself. "
            "Leave out --mean and --sd."
        )
    return LinearDevelopmentSpec(r_squared, (mean, sd), options.shrinkage, options.parameters)


def _parse_linear_validation(options: PlanOptions, r_squared: float) -> LinearValidationSpec:
    assumptions = (PlanOptions.r_squared, PlanOptions.sd, PlanOptions.slope)
    _reject_others(options, "validate a linear model", *assumptions, PlanOptions.width)
    performance = ExpectedLinearPerformance(r_squared, options.slope, options.sd or 1.0)
    if performance.squared_correlation >= 1:
        raise InputError(
            f"Predictions with a --slope of {format_exact(options.slope)} cannot have an "
            f"--r-squared of {format_exact(r_squared)}. Give a slope nearer 1, or a lower R²."
        )
    defaults = {
        "r_squared": _DEFAULT_R_SQUARED_WIDTH,
        "calibration_intercept": _DEFAULT_INTERCEPT_WIDTH_PER_RMSE * performance.rmse,
        "calibration_slope": _DEFAULT_SLOPE_WIDTH,
    }
    widths = apply_width_options(options, defaults, performance.unit_variances.keys())
    for name in ("calibration_intercept", "rmse"):
        if options.sd is None and widths.get(name) not in (None, defaults.get(name)):
            raise InputError(f"--width {name} is in the outcome's unit, so it needs --sd.")
    for name, width in widths.items():
        if width < 1e-5 * math.sqrt(performance.unit_variances[name]):
            raise InputError(f"No study could reach --width {name}. Give a larger width.")
    return LinearValidationSpec(performance, options.sd is not None, widths)


def _parse_multinomial(options: PlanOptions) -> MultinomialDevelopmentSpec:
    strength = (PlanOptions.pairwise_auc, PlanOptions.auc, PlanOptions.nagelkerke)
    if not (options.parameters or options.patients):
        raise InputError(
            "For a multinomial outcome, give --parameters or --patients to plan development. To "
            "plan a validation, plan each class against the rest, with its --prevalence and --auc."
        )
    _reject_others(
        options,
        "develop a multinomial model",
        *_DEVELOPMENT_OPTIONS,
        PlanOptions.class_proportion,
        *strength,
    )
    proportions = _parse_proportions(options)
    pairs = tuple(_parse_pairs(options, proportions))
    has_all_aucs = all(pair.auc for pair in pairs)
    return MultinomialDevelopmentSpec(
        proportions=proportions,
        pairs=pairs,
        nagelkerke=options.nagelkerke,
        is_default_strength=not (has_all_aucs or options.is_set(PlanOptions.nagelkerke)),
        target_shrinkage=options.shrinkage,
        parameter_count=options.parameters,
    )


def _parse_named_numbers(options: PlanOptions, option: AnyOption) -> dict[str, float]:
    values: dict[str, float] = {}
    for entry in options.get(option):
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name or name in values:
            raise InputError(
                f"{option.flag} takes {option.metavar}, once for each, not {quote_text(entry)}."
            )
        values[name] = parse_number(option.name, value)
    return values


def _parse_proportions(options: PlanOptions) -> dict[str, float]:
    sizes = _parse_named_numbers(options, PlanOptions.class_proportion)
    if len(sizes) < _MIN_CLASS_COUNT:
        raise InputError(
            f"Give --class-proportion CLASS=P for each of at least {_MIN_CLASS_COUNT} classes. "
            "With two, plan a binary outcome with --prevalence."
        )
    total, smallest = sum(sizes.values()), min(sizes.values())
    if not smallest > max(_MIN_PROPORTION * total, 0):
        raise InputError(f"Each --class-proportion must be above {_MIN_PROPORTION:g} of the total.")
    if smallest < 1 and abs(total - 1) > _PROPORTION_SUM_TOLERANCE:
        raise InputError(
            f"The values of --class-proportion add up to {format_number(total)}. Give every "
            "class's proportion, or every class's count in an earlier study."
        )
    return {label: size / total for label, size in sizes.items()}


def _parse_pairs(options: PlanOptions, proportions: Mapping[str, float]) -> Iterator[ExpectedPair]:
    aucs = _parse_named_numbers(options, PlanOptions.pairwise_auc)
    for first, second in combinations(proportions, 2):
        label, total = f"{first} vs {second}", proportions[first] + proportions[second]
        auc = aucs.pop(label if label in aucs else f"{second} vs {first}", options.auc)
        if auc is not None and not 0.5001 <= auc <= 0.9999:
            raise InputError(f"The --pairwise-auc of {label} must be between 0.5 and 1.")
        outcome = ExpectedBinaryOutcome(proportions[second] / total)
        yield ExpectedPair(label, total, outcome, auc, options.nagelkerke)
    for label in aucs:
        raise InputError(
            f'--pairwise-auc names {quote_text(label)}. Give each pair once, as "A vs B=0.8", '
            f"from the classes {format_list([*proportions])}."
        )
