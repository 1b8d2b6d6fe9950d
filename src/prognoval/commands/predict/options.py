"""The options of `predict`."""

from dataclasses import replace

from prognoval.config.options.analysis import (
    FittedModelOptions,
    InputMapOptions,
    SingleModelOptions,
)
from prognoval.config.options.cohort import (
    CohortOptions,
    ColumnOptions,
    MissingRule,
    OutcomeOptions,
)
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import DataValue, OneOrMany, RawNumber, Text


@option_group
class PredictOptions(SingleModelOptions, InputMapOptions, FittedModelOptions, ColumnOptions):
    """The options of `predict`."""

    horizon: Option[OneOrMany[RawNumber], tuple[float, ...]] = replace(OutcomeOptions.horizon)
    time_unit: Option[str, str | None] = replace(
        OutcomeOptions.time_unit, description="Of the horizon: hours, days, weeks, months or years."
    )
    column: Option[str, str | None] = option(
        Text(), "Output", "The new column's name.", "NAME", default_description="risk"
    )
    positive: Option[str | float, str | float | None] = option(
        DataValue(), "Outcome", "A classifier's event, unless 1.", "VALUE", is_python_only=True
    )
    missing: Option[MissingRule, MissingRule] = replace(
        CohortOptions.missing, description="drop gives those rows no prediction."
    )
