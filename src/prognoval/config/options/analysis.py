"""Options that define which predictions are evaluated, and how."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from prognoval.config.options.cohort import MAX_HORIZONS
from prognoval.config.options.declaration import Option, Options, option, option_group
from prognoval.config.options.value_types import (
    Choice,
    ClassOrder,
    ClassRiskColumns,
    InputMap,
    InputSource,
    Integer,
    ModelSource,
    ModelSources,
    NamedModel,
    NumberOrText,
    OneOrMany,
    OutputPath,
    Probability,
    ProbabilityRange,
    RawNumber,
    Repeated,
    Switch,
    Text,
)
from prognoval.core.disclosure import DEFAULT_MIN_CELL
from prognoval.core.errors import InputError
from prognoval.core.option_types import CensoringRule, Smoother
from prognoval.core.paths import expand_path
from prognoval.core.verdicts import ValidationSetting
from prognoval.terms.limits import MAX_TERMS

MAX_MODELS = 50
MAX_GROUPS = 50
MAX_REPLICATES = 100_000
_MAX_PREDICTION_COLUMNS = MAX_MODELS * MAX_HORIZONS

type IntervalMethod = Literal["default", "wald"]


class MetricNames(Repeated[str]):
    """Names of metrics in lower case. Each entry may hold several, separated by commas."""

    def __init__(self) -> None:
        super().__init__(Text())

    def parse(self, option_name: str, raw_value: object) -> tuple[str, ...]:
        entries = super().parse(option_name, raw_value)
        return tuple(name.strip().lower() for entry in entries for name in entry.split(","))


class MinCell(Integer):
    """A minimum cell size other than 2, at which every suppressed count would be 1."""

    def parse_item(self, option_name: str, item: object) -> int:
        if (min_cell := super().parse_item(option_name, item)) == 2:
            raise InputError(
                "--min-cell must be 1, which hides nothing, or at least 3. With 2, every hidden "
                "count would be known to be 1."
            )
        return min_cell


@option_group
class PredictionOptions(Options):
    """Columns that hold predictions."""

    risk: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_PREDICTION_COLUMNS),
        "Models",
        "Column of probabilities: COL, or NAME=COL@HORIZON.",
        "COL",
    )
    percent: Option[bool, bool] = option(Switch(), "Models", "Risks are written from 0 to 100.")
    score: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_PREDICTION_COLUMNS),
        "Models",
        "Column of scores on any scale. Higher is riskier.",
        "COL",
    )
    lower_is_riskier: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text()), "Models", "A score that is lower for riskier patients.", "COL"
    )
    group: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_PREDICTION_COLUMNS), "Models", "Column of classes.", "COL"
    )
    order: Option[OneOrMany[str | float], tuple[str, ...]] = option(
        ClassOrder(), "Models", "The classes from best prognosis to worst: low,medium,high.", "LIST"
    )


@option_group
class TypedPredictionOptions(Options):
    """The predictions of a multinomial, ordinal or continuous outcome."""

    class_risk: Option[OneOrMany[str], tuple[str, ...]] = option(
        ClassRiskColumns(Text(), _MAX_PREDICTION_COLUMNS),
        "Models",
        "Column of one class's risk. For several models, MODEL:CLASS=COL.",
        "CLASS=COL",
    )
    prediction: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_MODELS),
        "Models",
        "Column that predicts a continuous outcome: COL, or NAME=COL.",
        "COL",
    )
    outcome_class: Option[str | float, str | None] = option(
        NumberOrText(), "Analysis", "The class, or ordinal split, to report in full.", "CLASS"
    )


@option_group
class ModelListOptions(Options):
    """Any number of models."""

    model: Option[object, tuple[NamedModel, ...]] = option(
        ModelSources(MAX_MODELS),
        "Models",
        "A model file. Python also takes a fitted model.",
        "FILE",
    )


@option_group
class SingleModelOptions(Options):
    """One model."""

    model: Option[object, object] = option(
        ModelSource(), "Models", "A model file. Python also takes a fitted model.", "FILE"
    )


@option_group
class InputMapOptions(Options):
    """The columns that hold a model's inputs."""

    map: Option[Mapping[str, str] | OneOrMany[str], frozendict[str, str]] = option(
        InputMap(),
        "Models",
        "The column that holds a model's input. COL:UNIT converts its unit, COL:VALUE=LEVEL,... "
        "recodes it, and INPUT==VALUE gives every patient one value.",
        "INPUT=COL",
    )


@option_group
class FittedModelOptions(Options):
    """For a fitted model, which can be passed only in Python."""

    inputs: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS),
        "Models",
        "The columns, in order, of a model with no names.",
        "COL",
        is_python_only=True,
    )


@option_group
class TitleOptions(Options):
    """The title, which the pipeline applies to the report of any command."""

    title: Option[str, str | None] = option(Text(), "Output", "The report's title.", "TEXT")


@option_group
class DisclosureOptions(TitleOptions):
    """Adds small-cell suppression, which the pipeline applies too."""

    min_cell: Option[RawNumber, int | None] = option(
        MinCell(1, 1_000_000),
        "Output",
        "Hide counts of under N patients.",
        "N",
        default_description=f"{DEFAULT_MIN_CELL}, in files only; 1 for none",
    )


@option_group
class IntervalOptions(Options):
    """The level and method of confidence intervals."""

    level: Option[RawNumber, float] = option(
        Probability(0.5, 0.9999, is_closed=True),
        "Intervals",
        "Confidence level.",
        "P",
        default=0.95,
    )
    interval: Option[IntervalMethod, IntervalMethod | None] = option(
        Choice(IntervalMethod),
        "Intervals",
        "wald gives the intervals and pooling that papers print.",
        "KIND",
    )


@option_group
class ThresholdOptions(Options):
    """Decision thresholds, each for all models or for one."""

    threshold: Option[OneOrMany[RawNumber], tuple[str, ...]] = option(
        Repeated(NumberOrText()),
        "Analysis",
        "Flag patients from: P, NAME=VALUE, top:10%, sensitivity:80% or specificity:90%.",
        "P",
    )


@option_group
class MetricOptions(Options):
    """The metrics and their parameters, for patient-level data or a table of counts."""

    harm_threshold: Option[RawNumber, float | None] = option(
        Probability(),
        "Analysis",
        "For a score's net benefit: the risk that is worth treating.",
        "P",
    )
    min_group_size: Option[RawNumber, int | None] = option(
        Integer(1, 10**9),
        "Analysis",
        "Merge the best or worst group with its neighbour below this size.",
        "N",
    )
    measures: Option[OneOrMany[str], tuple[str, ...]] = option(
        MetricNames(), "Analysis", "Only these measures. default and all are names too.", "NAME"
    )


@option_group
class CensoringOptions(Options):
    """The model behind inverse probability of censoring weights."""

    censoring_model: Option[CensoringRule, CensoringRule] = option(
        Choice(CensoringRule),
        "Outcome",
        "Censoring weights: auto, marginal or conditional.",
        "KIND",
        default="auto",
    )


@option_group
class MethodOptions(
    IntervalOptions, DisclosureOptions, ThresholdOptions, MetricOptions, CensoringOptions
):
    """How predictions are evaluated in patient-level data."""

    groups: Option[RawNumber, int] = option(
        Integer(2, MAX_GROUPS), "Analysis", "Equal-sized risk groups.", "N", default=3
    )
    cuts: Option[OneOrMany[RawNumber], tuple[str, ...]] = option(
        Repeated(NumberOrText(), MAX_GROUPS - 1),
        "Analysis",
        "Cut risk groups here: P, or NAME=VALUE.",
        "P",
    )
    knots: Option[RawNumber, int | None] = option(
        Integer(3, 7),
        "Analysis",
        "Of the calibration curve, 3 to 7.",
        "N",
        default_description="4, or more from 400 events",
    )
    specificity_range: Option[OneOrMany[RawNumber], tuple[float, float] | None] = option(
        ProbabilityRange(),
        "Analysis",
        "The limits of partial_auc.",
        "LOW HIGH",
        default_description="0.8 1",
    )
    bootstrap: Option[RawNumber, int | None] = option(
        Integer(20, MAX_REPLICATES),
        "Intervals",
        "Resample this many times.",
        "B",
        default_description="analytic",
    )
    seed: Option[RawNumber, int] = option(
        Integer(0, 2**53), "Intervals", "The seed of random draws.", "N", default=0
    )
    jobs: Option[RawNumber, int | None] = option(
        Integer(1, 1024), "Intervals", "Cores to use.", "N", default_description="all"
    )


@option_group
class CalibrationCurveOptions(Options):
    """How calibration curves are estimated and plotted."""

    smoother: Option[Smoother, Smoother] = option(
        Choice(Smoother),
        "Analysis",
        "Of the calibration curve: spline or lowess.",
        "KIND",
        default="spline",
    )
    risk_range: Option[OneOrMany[RawNumber], tuple[float, float] | None] = option(
        ProbabilityRange(),
        "Output",
        "The limits of both axes of calibration plots.",
        "LOW HIGH",
        default_description="to suit the risks",
    )


@option_group
class VerdictOptions(Options):
    """The pipeline adds verdicts to the report of any command that inherits these."""

    protocol: Option[object, object] = option(
        InputSource(),
        "Verdicts",
        "The aim and criteria, as TOML. Python also takes a dict.",
        "FILE",
    )
    setting: Option[ValidationSetting, ValidationSetting | None] = option(
        Choice(ValidationSetting),
        "Verdicts",
        "apparent, internal, temporal or external validation.",
        "KIND",
    )


@option_group
class AnalysisOptions(MethodOptions, VerdictOptions):
    """How patients are analysed, and how the results are judged."""


@option_group
class DevelopmentCohortOptions(Options):
    """For published counts, which may include the cohort that the model was developed in."""

    development_cohort: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text()),
        "Verdicts",
        "Where the model was built, or none.",
        "NAME",
        default_description="each study's first of several",
    )


class ModelOutputPath(OutputPath):
    """The path of a model file to write."""

    def parse(self, option_name: str, raw_value: object) -> Path:
        if not (raw_value and isinstance(raw_value, str | os.PathLike)):
            raise InputError("--save-model takes a file's name, such as model.toml.")
        return expand_path(raw_value)
