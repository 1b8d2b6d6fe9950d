"""The options of `update`."""

from prognoval.config.options.cohort import OutcomeOptions, OutcomeTypeOptions
from prognoval.config.options.declaration import option_group
from prognoval.config.options.procedure import DesignOptions, RevisionOptions, TrainingOptions


@option_group
class UpdateOptions(
    OutcomeOptions, OutcomeTypeOptions, RevisionOptions, DesignOptions, TrainingOptions
):
    """The options of `update`."""
