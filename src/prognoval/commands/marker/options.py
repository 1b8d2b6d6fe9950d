"""The options that the marker commands share."""

from dataclasses import replace

from prognoval.config.options.analysis import (
    MAX_REPLICATES,
    CensoringOptions,
    DisclosureOptions,
    IntervalOptions,
    MethodOptions,
    VerdictOptions,
)
from prognoval.config.options.cohort import CohortOptions, OutcomeOptions, SelectionOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import (
    Choice,
    Integer,
    OneOrMany,
    RawNumber,
    Repeated,
    Text,
)
from prognoval.core.option_types import RegressionKind
from prognoval.terms.limits import MAX_TERMS


@option_group
class PatientOptions(CohortOptions, SelectionOptions):
    """For a command that needs one row for each patient."""

    id: Option[str, str | None] = option(
        Text(), "Patients", "Column of ids, to refuse repeats, or none.", "COL"
    )


@option_group
class MarkerOptions(
    OutcomeOptions, CensoringOptions, VerdictOptions, PatientOptions, DisclosureOptions
):
    """For a marker that is fitted in a regression."""

    marker: Option[str, str | None] = option(
        Text(), "Marker", 'A column or term: "log(pgr + 1)".', "TERM"
    )
    categories: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), MAX_TERMS),
        "Models",
        "A column of codes that are levels, as text always is.",
        "COL",
    )
    regression: Option[RegressionKind, RegressionKind | None] = option(
        Choice(RegressionKind),
        "Models",
        "With competing events: fine_gray or cause_specific.",
        "KIND",
        default_description="fine_gray",
    )
    replicates: Option[RawNumber, int] = option(
        Integer(20, MAX_REPLICATES), "Intervals", "Bootstrap draws.", "N", default=200
    )
    level: Option[RawNumber, float] = replace(IntervalOptions.level)
    seed: Option[RawNumber, int] = replace(MethodOptions.seed)
    jobs: Option[RawNumber, int | None] = replace(
        MethodOptions.jobs, default_description="to suit the size"
    )
