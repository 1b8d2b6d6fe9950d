"""The options of `counts`."""

from prognoval.config.options.analysis import (
    DevelopmentCohortOptions,
    DisclosureOptions,
    IntervalOptions,
    MetricOptions,
    VerdictOptions,
)
from prognoval.config.options.cohort import FileOptions
from prognoval.config.options.declaration import Option, Options, option, option_group
from prognoval.config.options.value_types import (
    Integer,
    OneOrMany,
    Probability,
    RawNumber,
    Repeated,
)


@option_group
class GroupThresholdOptions(Options):
    """Thresholds on the predicted risks of groups."""

    threshold: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Probability()), "Analysis", "Flag groups at or past this predicted risk.", "P"
    )


@option_group
class CountsOptions(
    IntervalOptions,
    DisclosureOptions,
    GroupThresholdOptions,
    MetricOptions,
    VerdictOptions,
    FileOptions,
    DevelopmentCohortOptions,
):
    """The options of `counts`."""

    sensitivity: Option[RawNumber, float | None] = option(
        Probability(is_closed=True), "Without a table", "The sensitivity of a test or rule.", "P"
    )
    specificity: Option[RawNumber, float | None] = option(
        Probability(is_closed=True), "Without a table", "Its specificity.", "P"
    )
    prevalence: Option[RawNumber, float | None] = option(
        Probability(), "Without a table", "The proportion of patients with the event.", "P"
    )
    cases: Option[RawNumber, int | None] = option(
        Integer(1, 10**12), "Without a table", "Patients behind the sensitivity.", "N"
    )
    controls: Option[RawNumber, int | None] = option(
        Integer(1, 10**12), "Without a table", "Patients behind the specificity.", "N"
    )
