"""The options of `validate`, which are shared because `plan` and `broker` read its protocols."""

from dataclasses import replace
from typing import Literal

from prognoval.config.options.analysis import (
    AnalysisOptions,
    CalibrationCurveOptions,
    FittedModelOptions,
    InputMapOptions,
    ModelListOptions,
    PredictionOptions,
    TypedPredictionOptions,
)
from prognoval.config.options.cohort import (
    DateOptions,
    ImputingOptions,
    LandmarkOptions,
    OutcomeOptions,
    OutcomeTypeOptions,
    SelectionOptions,
    WeightOptions,
)
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import (
    Choice,
    OneOrMany,
    Probability,
    RawNumber,
    Repeated,
    TableSource,
    Text,
)

_MAX_SUBGROUP_COLUMNS = 20

type PeriodUnit = Literal["year", "quarter", "month"]


@option_group
class ValidateOptions(
    OutcomeOptions,
    OutcomeTypeOptions,
    PredictionOptions,
    TypedPredictionOptions,
    ModelListOptions,
    InputMapOptions,
    FittedModelOptions,
    AnalysisOptions,
    CalibrationCurveOptions,
    SelectionOptions,
    WeightOptions,
    DateOptions,
    LandmarkOptions,
    ImputingOptions,
):
    """The options of `validate`."""

    order: Option[OneOrMany[str | float], tuple[str, ...]] = replace(
        PredictionOptions.order,
        description="The classes of --group from best to worst, or of the outcome from the lowest.",
    )
    censoring_predictors: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text()), "Outcome", 'What censoring depends on: "age + stage".', "TERMS"
    )
    development: Option[object, object] = option(
        TableSource(), "Models", "The cohort that the model was built on, to compare with.", "DATA"
    )
    prevalence: Option[RawNumber, float | None] = option(
        Probability(), "Analysis", "Reweight the patients to this proportion of events.", "P"
    )
    by: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_SUBGROUP_COLUMNS),
        "Patients",
        'Subgroups: a column, or a term like "age >= 65".',
        "COL",
    )
    centre: Option[str, str | None] = option(
        Text(), "Patients", "Column of hospitals or studies.", "COL"
    )
    period: Option[str, str | None] = option(
        Text(), "Patients", "Column of dates or years, to show drift over time.", "COL"
    )
    period_unit: Option[PeriodUnit, PeriodUnit | None] = option(
        Choice(PeriodUnit),
        "Patients",
        "year, quarter or month.",
        "UNIT",
        default_description="to suit the span",
    )
    imputation: Option[str, str | None] = option(
        Text(), "Missing values", "Column that numbers stacked imputed data sets.", "COL"
    )
