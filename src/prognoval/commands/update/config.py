"""Parses the options of `update`."""

from dataclasses import dataclass, replace

from prognoval.analysis.development.workflow import DevelopmentSpec
from prognoval.commands.update.options import UpdateOptions
from prognoval.config.evaluation.metrics import reject_threshold_rules
from prognoval.config.internal_validation import parse_development_spec, parse_internal_validation
from prognoval.config.procedures.revision import parse_revision_plan
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import ClassColumns
from prognoval.core.errors import InputError
from prognoval.core.formatting import quote_text
from prognoval.models.dispatch import open_model
from prognoval.models.kinds import Model
from prognoval.procedures.revision import RevisionProcedure


@dataclass(frozen=True)
class UpdateConfig:
    """Everything that `update` needs beside the data."""

    development: DevelopmentSpec[RevisionProcedure]


def parse_config(options: UpdateOptions, context: RunContext) -> UpdateConfig:
    """Return the configuration of `update`. Raises InputError if `options` conflict."""
    model = None if options.model is None else open_model(options.model).model_file
    if model:
        options = _adopt_outcome_type(options, model)
    reject_threshold_rules(options, "the models before and after updating share one threshold.")
    validation = parse_internal_validation(options, context)
    if model and isinstance(outcome := validation.outcome, ClassColumns):
        labels = model.class_labels
        validation = replace(
            validation, outcome=replace(outcome, order=labels, predicted_classes=labels)
        )
    plan = parse_revision_plan(options, validation)
    return UpdateConfig(parse_development_spec(options, context, validation, plan))


def _adopt_outcome_type(options: UpdateOptions, model: Model) -> UpdateOptions:
    """Return `options` with the type of outcome that `model` predicts, which they must not deny."""
    if options.order != model.class_labels:
        options.reject([UpdateOptions.order], "the model file defines the outcome's classes.")
    is_event, name = model.outcome_type == "event", quote_text(model.name)
    if options.outcome_type not in (None, "binary" if is_event else model.outcome_type):
        raise InputError(
            f"The model {name} is not for --outcome-type {options.outcome_type}. Leave that option "
            "out, since the model file gives the type."
        )
    if is_event:
        return options
    if options.outcome is None:
        raise InputError(
            f"The model {name} is for --outcome-type {model.outcome_type}. Pass --outcome COL."
        )
    return options.with_value(UpdateOptions.outcome_type, model.outcome_type)
