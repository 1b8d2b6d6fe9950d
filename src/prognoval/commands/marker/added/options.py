"""The options of `marker added`."""

from dataclasses import replace

from prognoval.commands.marker.options import MarkerOptions
from prognoval.config.options.analysis import (
    MAX_GROUPS,
    InputMapOptions,
    MethodOptions,
    MetricOptions,
    SingleModelOptions,
)
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import (
    AtMostOne,
    ModelSource,
    NumberOrText,
    OneOrMany,
    Probability,
    RawNumber,
    Real,
    Repeated,
    Text,
)
from prognoval.terms.limits import MAX_TERMS


@option_group
class AddedOptions(MarkerOptions, SingleModelOptions, InputMapOptions):
    """The options of `marker added`."""

    visit: Option[str, str | None] = option(
        Text(), "Patients", "With --id and a row for each visit: its time.", "COL"
    )
    landmark: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        AtMostOne(Real(0, is_closed=True)),
        "Patients",
        "Use visits up to T: X, X_change and X_slope.",
        "T",
    )
    predictors: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS), "Models", "The established terms: age + sex.", "TERMS"
    )
    model: Option[object, object] = option(
        ModelSource(), "Models", "The established model's file.", "FILE"
    )
    marker_cut: Option[RawNumber, float | None] = option(
        Real(), "Marker", "Show what cutting its column here would cost.", "VALUE"
    )
    sensitivity: Option[RawNumber, float] = option(
        Probability(),
        "Marker",
        "The target sensitivity, for the odds ratio needed.",
        "P",
        default=0.8,
    )
    specificity: Option[RawNumber, float] = option(
        Probability(), "Marker", "The target specificity.", "P", default=0.9
    )
    threshold: Option[OneOrMany[RawNumber], tuple[str, ...]] = option(
        Repeated(NumberOrText()), "Analysis", "A risk at which you would act.", "P"
    )
    groups: Option[RawNumber, int] = replace(
        MethodOptions.groups, description="Equal groups for PSEP."
    )
    cuts: Option[OneOrMany[RawNumber], tuple[str, ...]] = option(
        Repeated(NumberOrText(), MAX_GROUPS - 1), "Analysis", "Cut the groups at this risk.", "P"
    )
    measures: Option[OneOrMany[str], tuple[str, ...]] = replace(
        MetricOptions.measures, description="Only these measures."
    )
