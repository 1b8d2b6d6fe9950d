"""The configuration of `validate`."""

from dataclasses import dataclass

from prognoval.analysis.evaluation.spec import EvaluationSpec
from prognoval.analysis.outcome_types.views import OutcomeTypeSpec
from prognoval.analysis.transportability.development import DevelopmentSpec
from prognoval.cohort.spec import CohortSpec
from prognoval.config.cohort import parse_cohort_spec
from prognoval.config.evaluation.spec import parse_evaluation_spec
from prognoval.config.options.validation import ValidateOptions
from prognoval.config.outcome_types import parse_typed_outcome_columns
from prognoval.config.requirements import RunContext
from prognoval.core.verdicts import ValidationSetting
lazy from prognoval.config.evaluation.outcome_types import parse_outcome_type_spec


@dataclass(frozen=True)
class ValidateConfig:
    """The cohort to read, and the evaluation to run in it."""

    cohort: CohortSpec
    evaluation: EvaluationSpec
    setting: ValidationSetting | None
    """The validation setting that the user stated."""
    development: DevelopmentSpec | None
    outcome_type: OutcomeTypeSpec | None = None
    """Set for a multinomial, ordinal or continuous outcome."""


def parse_config(options: ValidateOptions, context: RunContext) -> ValidateConfig:
    """Return the configuration that `options` define, with its models opened."""
    outcome_type = None
    if outcome := parse_typed_outcome_columns(options):
        outcome_type = parse_outcome_type_spec(options, outcome, context.required_thresholds)
        evaluation = outcome_type.evaluation
    else:
        evaluation = parse_evaluation_spec(options, context.required_thresholds)
    context.check_models(evaluation.model_names)
    cohort = parse_cohort_spec(
        options, evaluation.outcome, evaluation.prediction_columns, evaluation.models.input_requests
    )
    data = options.development
    development = None if data is None else DevelopmentSpec(data, cohort)
    return ValidateConfig(cohort, evaluation, options.setting, development, outcome_type)
