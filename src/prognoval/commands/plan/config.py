"""Parses the options of `plan` into one of its kinds of plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from prognoval.commands.plan.development import DevelopmentPlanSpec
from prognoval.commands.plan.development_config import DEVELOPMENT_OPTIONS, parse_development_spec
from prognoval.commands.plan.options import PlanOptions
from prognoval.commands.plan.outcome_type_config import (
    OUTCOME_TYPE_OPTIONS,
    parse_outcome_type_spec,
)
from prognoval.commands.plan.outcome_types import OutcomeTypeSpec
from prognoval.commands.plan.precision import PrecisionPlanSpec
from prognoval.commands.plan.precision_config import parse_precision_spec
from prognoval.commands.plan.verdict_config import (
    get_simulated_values,
    merge_protocol,
    parse_verdict_spec,
)
from prognoval.commands.plan.verdict_simulation import VerdictPlanSpec
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.recording import record_options
from prognoval.config.requirements import RunContext
from prognoval.stats.intervals import IntervalSettings

type PlanSpec = DevelopmentPlanSpec | PrecisionPlanSpec | VerdictPlanSpec | OutcomeTypeSpec


@dataclass(frozen=True)
class PlanConfig:
    """The study to plan."""

    spec: PlanSpec
    patient_count: int | None
    """The size of the study, if it is fixed. Otherwise the required size is computed."""
    settings: IntervalSettings
    recorded_options: Mapping[str, object]
    """The options as the report stores them, including those taken from a protocol."""


def parse_config(options: PlanOptions, context: RunContext) -> PlanConfig:
    """Return the plan that `options` describe. Raises InputError if they are inconsistent."""
    spec: PlanSpec
    protocol_values: dict[str, object] = {}
    is_event = options.outcome_type in (None, "binary")
    if is_event:
        options.reject(OUTCOME_TYPE_OPTIONS, "it is for --outcome-type continuous or multinomial.")
    if not is_event:
        spec = parse_outcome_type_spec(options)
    elif options.is_set(*DEVELOPMENT_OPTIONS):
        spec = parse_development_spec(options)
    elif options.is_set(PlanOptions.protocol):
        options, protocol = merge_protocol(options)
        spec, protocol_values = (
            parse_verdict_spec(options, protocol),
            get_simulated_values(protocol),
        )
    else:
        spec = parse_precision_spec(options)
    recorded_options = protocol_values | record_options(options)
    return PlanConfig(spec, options.patients, parse_interval_settings(options), recorded_options)
