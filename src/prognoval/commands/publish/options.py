"""The options of `publish`."""

import os
from dataclasses import replace
from pathlib import Path

from prognoval.config.options.cohort import OutcomeOptions
from prognoval.config.options.declaration import Option, Options, option, option_group
from prognoval.config.options.value_types import (
    FilePath,
    OneOrMany,
    RawNumber,
    Real,
    Repeated,
    ScalarType,
)
from prognoval.core.errors import InputError
from prognoval.core.paths import expand_path

MAX_PUBLISHED_HORIZONS = 10
_MAX_RESULT_FILES = 50


class ResultsPath(ScalarType[Path]):
    """The path of a results file, with ~ expanded."""

    is_path = True

    def parse_item(self, option_name: str, item: object) -> Path:
        if not isinstance(item, str | os.PathLike):
            raise InputError(
                '--result takes a file. Save one first, as in result.save("here.json").'
            )
        return expand_path(item)


@option_group
class PublishOptions(Options):
    """The options of `publish`."""

    horizon: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Real(0), MAX_PUBLISHED_HORIZONS),
        "Outcome",
        "Show the risk by this time.",
        "T",
        default_description="the model's",
    )
    time_unit: Option[str, str | None] = replace(
        OutcomeOptions.time_unit, description="Of the horizon, unless the model's own unit."
    )
    result: Option[OneOrMany[FilePath], tuple[Path, ...]] = option(
        Repeated(ResultsPath(), _MAX_RESULT_FILES),
        "Input",
        "A results file (.json) for this model, to cite.",
        "FILE",
    )
