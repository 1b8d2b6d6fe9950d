"""Parses the option --censoring-model."""

from collections.abc import Sequence

from prognoval.config.options.analysis import CensoringOptions
from prognoval.config.options.declaration import Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.errors import InputError
from prognoval.core.option_types import CensoringRule


def parse_censoring_rule(options: Options, horizons: Sequence[float | None]) -> CensoringRule:
    """Return the value of --censoring-model.

    Raises:
        InputError: If it contradicts --censoring-predictors, or needs a horizon.
    """
    rule = options.get(CensoringOptions.censoring_model)
    if rule == "marginal" and options.is_set(ValidateOptions.censoring_predictors):
        raise InputError(
            "--censoring-model marginal takes censoring to depend on nothing, and "
            "--censoring-predictors names what it depends on. Give one of them."
        )
    if rule == "conditional" and not any(horizons):
        raise InputError(
            "--censoring-model conditional gives weights at a horizon, so it needs follow-up "
            "(--time and --event) and --horizon."
        )
    return rule
