"""Parses the options of `develop`."""

from dataclasses import dataclass, replace
from functools import partial

from prognoval.analysis.development.spec import InternalValidationSpec
from prognoval.analysis.development.workflow import DevelopmentSpec, ProcedurePlan
from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.commands.develop.options import DevelopOptions, ShrinkageMethod
from prognoval.config.evaluation.metrics import parse_target_factory
from prognoval.config.internal_validation import parse_development_spec, parse_internal_validation
from prognoval.config.procedures.regression import parse_regression_plan
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import FollowUpColumns
from prognoval.core.errors import InputError
from prognoval.procedures.protocols import Procedure
lazy from prognoval.config.procedures.learner import parse_learner_plan


@dataclass(frozen=True)
class DevelopConfig:
    """Everything that `develop` needs beside the data."""

    development: DevelopmentSpec[Procedure]
    shrinkage_method: ShrinkageMethod | None
    slope_validation: InternalValidationSpec
    """The validation of the slope alone, which gives the factor of the method `slope`."""


def parse_config(options: DevelopOptions, context: RunContext) -> DevelopConfig:
    """Return the configuration of `develop`. Raises InputError if `options` conflict."""
    validation = parse_internal_validation(options, context)
    _check_shrinkage_options(options)
    parse_plan = parse_regression_plan if options.learner is None else parse_learner_plan
    plan: ProcedurePlan[Procedure] = parse_plan(context.data, options, validation)
    return DevelopConfig(
        parse_development_spec(options, context, validation, plan),
        options.shrink,
        _restrict_to_slope(validation),
    )


def _check_shrinkage_options(options: DevelopOptions) -> None:
    if options.learner is not None:
        options.reject([DevelopOptions.shrink], "a --learner has no coefficients to shrink.")
    if options.penalty:
        options.reject([DevelopOptions.shrink], "--penalty already shrinks the coefficients.")
    if options.shrink == "slope" and options.design == "632plus":
        raise InputError(
            "--design 632plus gives no slope. Use --shrink heuristic, or another design."
        )


def _restrict_to_slope(validation: InternalValidationSpec) -> InternalValidationSpec:
    """Return the same design for the slope over all follow-up, with no thresholds or groups."""
    name = "cox_slope" if isinstance(validation.outcome, FollowUpColumns) else "calibration_slope"
    return replace(
        validation,
        horizons=(None,),
        selection=MetricSelection.from_names([name]),
        dependent_options=(),
        build_target_factory=partial(parse_target_factory, DevelopOptions()),
    )
