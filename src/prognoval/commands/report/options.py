"""The options of `report`."""

from prognoval.config.options.analysis import DisclosureOptions
from prognoval.config.options.declaration import option_group


@option_group
class ReportOptions(DisclosureOptions):
    """The options of `report`."""
