"""The options of `pool`."""

from collections.abc import Mapping
from dataclasses import replace

from prognoval.config.options.analysis import (
    DisclosureOptions,
    IntervalOptions,
    MetricOptions,
    VerdictOptions,
)
from prognoval.config.options.cohort import ColumnOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.value_types import OneOrMany, Repeated, TableSource, Text

_MAX_MODERATORS = 10


class RoleEntries(Repeated[str]):
    """Entries ROLE=COL, which may be given as a mapping."""

    def __init__(self) -> None:
        super().__init__(Text())

    def parse(self, option_name: str, raw_value: object) -> tuple[str, ...]:
        if isinstance(raw_value, Mapping):
            return tuple(f"{role}={column}" for role, column in raw_value.items())
        return super().parse(option_name, raw_value)


@option_group
class PoolOptions(ColumnOptions, IntervalOptions, DisclosureOptions, VerdictOptions):
    """The options of `pool`."""

    map: Option[Mapping[str, str] | OneOrMany[str], tuple[str, ...]] = option(
        RoleEntries(), "Input", "A table's column for study, auc, auc_se...", "ROLE=COL"
    )
    measures: Option[OneOrMany[str], tuple[str, ...]] = replace(
        MetricOptions.measures, description="Only these measures."
    )
    moderator: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_MODERATORS),
        "Analysis",
        "Meta-regression on this characteristic of the studies.",
        "COL",
    )
    by: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_MODERATORS),
        "Analysis",
        'Subgroups of studies: a column, or a term like "age >= 65".',
        "COL",
    )
    categories: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_MODERATORS),
        "Analysis",
        "A moderator whose numbers are category codes.",
        "COL",
    )
    characteristics: Option[object, object] = option(
        TableSource(), "Input", "A table with a study column and the moderators.", "DATA"
    )
