"""The options of `develop`."""

from typing import Literal

from prognoval.config.options.cohort import OutcomeOptions, OutcomeTypeOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.procedure import DesignOptions, ProcedureOptions, TrainingOptions
from prognoval.config.options.value_types import Choice

type ShrinkageMethod = Literal["heuristic", "slope"]


@option_group
class DevelopOptions(
    OutcomeOptions, OutcomeTypeOptions, ProcedureOptions, DesignOptions, TrainingOptions
):
    """The options of `develop`."""

    shrink: Option[ShrinkageMethod, ShrinkageMethod | None] = option(
        Choice(ShrinkageMethod),
        "Procedure",
        "Shrink all coefficients: heuristic, or the corrected slope.",
        "KIND",
    )
