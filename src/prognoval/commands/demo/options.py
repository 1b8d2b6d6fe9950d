"""The options of `demo`."""

from pathlib import Path

from prognoval.config.options.analysis import DisclosureOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import Directory, FilePath


@option_group
class DemoOptions(DisclosureOptions):
    """The options of `demo`."""

    files: Option[FilePath, Path | None] = option(
        Directory(), "Output", "Copy the example cohorts and models here.", "DIR"
    )
