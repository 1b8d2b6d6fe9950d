"""The options of `marker assay`."""

from pathlib import Path
from typing import Literal

from prognoval.commands.marker.options import PatientOptions
from prognoval.config.options.analysis import (
    AnalysisOptions,
    InputMapOptions,
    ModelOutputPath,
    SingleModelOptions,
)
from prognoval.config.options.cohort import OutcomeOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import (
    Choice,
    FilePath,
    ModelSource,
    NumberOrText,
    OneOrMany,
    RawNumber,
    Real,
    Repeated,
    Switch,
    Text,
)

type ConversionMethod = Literal["passing_bablok", "deming", "least_squares"]


@option_group
class AssayOptions(
    OutcomeOptions, SingleModelOptions, InputMapOptions, AnalysisOptions, PatientOptions
):
    """The options of `marker assay`."""

    marker: Option[str, str | None] = option(
        Text(), "Marker", "The model's input, by the old assay.", "COL"
    )
    new: Option[str, str | None] = option(
        Text(), "Marker", "The same by the new assay. Without it: a stress test.", "COL"
    )
    log: Option[bool, bool] = option(
        Switch(), "Marker", "Errors grow with the value, so work on the log scale."
    )
    conversion: Option[ConversionMethod, ConversionMethod] = option(
        Choice(ConversionMethod),
        "Marker",
        "passing_bablok, deming or least_squares.",
        "KIND",
        default="passing_bablok",
    )
    error_ratio: Option[RawNumber, float] = option(
        Real(1e-12, 1e12, is_closed=True),
        "Marker",
        "Deming's error variance, new over old.",
        "RATIO",
        default=1.0,
    )
    model: Option[object, object] = option(
        ModelSource(), "Models", "The model file for the old assay.", "FILE"
    )
    threshold: Option[OneOrMany[RawNumber], tuple[str, ...]] = option(
        Repeated(NumberOrText()), "Analysis", "A risk at which you would act.", "P"
    )
    save_model: Option[FilePath, Path | None] = option(
        ModelOutputPath(), "Output", "Write a .toml for the new assay.", "FILE"
    )
