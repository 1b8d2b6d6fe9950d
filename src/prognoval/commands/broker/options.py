"""The options of `broker seal`, `broker score` and `broker log`."""

from dataclasses import replace
from pathlib import Path

from prognoval.config.options.analysis import (
    MAX_MODELS,
    DisclosureOptions,
    InputMapOptions,
    MethodOptions,
    ModelListOptions,
    PredictionOptions,
    TitleOptions,
    TypedPredictionOptions,
    VerdictOptions,
)
from prognoval.config.options.cohort import (
    CohortOptions,
    ColumnOptions,
    OutcomeOptions,
    OutcomeTypeOptions,
    SelectionOptions,
)
from prognoval.config.options.declaration import Option, Options, option, option_group
from prognoval.config.options.value_types import (
    Directory,
    FilePath,
    Integer,
    ModelSources,
    NamedModel,
    OneOrMany,
    OutputPath,
    Probability,
    RawNumber,
    Repeated,
    Text,
)

_MAX_LISTED_COLUMNS = 10_000


@option_group
class VaultOptions(Options):
    """The location of the vault."""

    vault: Option[FilePath, Path | None] = option(
        Directory(), "Broker", "The vault's directory.", "DIR"
    )


@option_group
class JoinOptions(VaultOptions):
    """Adds the key on which predictions are joined to outcomes."""

    id: Option[str, str | None] = option(
        Text(), "Broker", "Column that names each patient once.", "COL"
    )


@option_group
class SealOptions(
    TitleOptions,
    JoinOptions,
    OutcomeOptions,
    OutcomeTypeOptions,
    VerdictOptions,
    CohortOptions,
    SelectionOptions,
):
    """The options of `broker seal`."""

    output: Option[FilePath, Path | None] = option(
        OutputPath(), "Broker", "The blinded copy: .csv, .tsv, .txt, .xlsx or .parquet.", "FILE"
    )
    withhold: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_LISTED_COLUMNS),
        "Broker",
        "Another column that reveals the outcome.",
        "COL",
    )
    release: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_LISTED_COLUMNS),
        "Broker",
        "A column to release although it tracks the outcome.",
        "COL",
    )
    holdout: Option[RawNumber, float | None] = option(
        Probability(), "Broker", "Seal only this proportion of the patients, at random.", "P"
    )
    training: Option[FilePath, Path | None] = option(
        OutputPath(), "Broker", "With --holdout, the file for the rest, with outcomes.", "FILE"
    )
    seed: Option[RawNumber, int] = replace(
        MethodOptions.seed, group="Broker", description="The seed of --holdout."
    )


@option_group
class ScoreOptions(
    JoinOptions, PredictionOptions, ModelListOptions, InputMapOptions, MethodOptions, ColumnOptions
):
    """The options of `broker score`."""

    class_risk: Option[OneOrMany[str], tuple[str, ...]] = replace(TypedPredictionOptions.class_risk)
    prediction: Option[OneOrMany[str], tuple[str, ...]] = replace(TypedPredictionOptions.prediction)
    horizon: Option[OneOrMany[RawNumber], tuple[float, ...]] = replace(OutcomeOptions.horizon)
    time_unit: Option[str, str | None] = replace(
        OutcomeOptions.time_unit, description="Of follow-up, for a --model, unless it was sealed."
    )
    model: Option[object, tuple[NamedModel, ...]] = option(
        ModelSources(MAX_MODELS), "Models", "A model file, to run on the blinded copy.", "FILE"
    )
    again: Option[str, str | None] = option(
        Text(), "Broker", "Why another look is needed. It goes on the record.", "REASON"
    )


@option_group
class LogOptions(VaultOptions, DisclosureOptions):
    """The options of `broker log`."""

    expect: Option[str, str | None] = option(
        Text(), "Broker", "A receipt, which the log must still hold.", "HASH"
    )
    look: Option[RawNumber, int | None] = option(
        Integer(1, None), "Broker", "Give this look's report again, in place of the list.", "N"
    )
