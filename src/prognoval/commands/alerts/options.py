"""The options of `alerts`."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from prognoval.config.options.analysis import (
    DisclosureOptions,
    IntervalOptions,
    MetricOptions,
    PredictionOptions,
    ThresholdOptions,
    VerdictOptions,
)
from prognoval.config.options.cohort import CohortOptions
from prognoval.config.options.declaration import Option, option, option_group
from prognoval.config.options.validation import PeriodUnit, ValidateOptions
from prognoval.config.options.value_types import (
    Choice,
    NumberOrText,
    OneOrMany,
    RawNumber,
    Repeated,
    ScalarType,
    TableSource,
    Text,
)
from prognoval.core.errors import InputError
from prognoval.core.parsing import format_flag

type ClockUnit = Literal["seconds", "minutes", "hours", "days"]

_MAX_SCORES = 10
_MAX_DURATIONS = 20
_MAX_HOURS = 24 * 3660
_MINUTES_BY_UNIT = frozendict(
    dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 1)
    | dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 60)
    | dict.fromkeys(("d", "day", "days"), 1440)
)


@dataclass(frozen=True)
class Duration(ScalarType[float]):
    """A length of time with its unit, such as 30min, 8h or 2d. It is parsed to hours."""

    allows_zero: bool = True

    def parse_item(self, option_name: str, item: object) -> float:
        flag = format_flag(option_name)
        match = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+) *([a-z]*)", str(item).strip().lower())
        if not match or not (match[2] in _MINUTES_BY_UNIT or float(match[1]) == 0):
            raise InputError(
                f"{flag} takes a duration with its unit, such as 30min, 8h or 2d, not {item}."
            )
        hours = float(match[1]) * _MINUTES_BY_UNIT.get(match[2], 0) / 60
        if hours > _MAX_HOURS or not (hours or self.allows_zero):
            lower_bound = "0 or more" if self.allows_zero else "above 0"
            raise InputError(f"{flag} must be {lower_bound} and at most 10 years, not {item}.")
        return hours


@option_group
class AlertsOptions(DisclosureOptions, VerdictOptions, CohortOptions):
    """The options of `alerts`."""

    id: Option[str, str | None] = option(
        Text(), "Patients", "Column of encounter ids, in every table.", "COL"
    )
    cluster: Option[str, str | None] = option(
        Text(), "Patients", "Column of patient ids, in the scores or the stays.", "COL"
    )
    stays: Option[object, object] = option(
        TableSource(), "Patients", "A table with a row for each encounter.", "DATA"
    )
    entry: Option[str, str | None] = option(
        Text(), "Patients", "Column of --stays with the start of the stay.", "COL"
    )
    exit: Option[str, str | None] = option(
        Text(), "Patients", "Column of --stays with its end, or empty if still open.", "COL"
    )
    by: Option[OneOrMany[str], tuple[str, ...]] = replace(ValidateOptions.by)
    centre: Option[str, str | None] = replace(ValidateOptions.centre)
    period: Option[str, str | None] = replace(ValidateOptions.period)
    period_unit: Option[PeriodUnit, PeriodUnit | None] = replace(ValidateOptions.period_unit)
    scored_at: Option[str, str | None] = option(
        Text(), "Models", "Column with the time of each score.", "COL"
    )
    score: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_SCORES),
        "Models",
        "Column of scores: COL, or NAME=COL. Higher is riskier.",
        "COL",
    )
    risk: Option[OneOrMany[str], tuple[str, ...]] = option(
        Repeated(Text(), _MAX_SCORES), "Models", "Column of probabilities: COL, or NAME=COL.", "COL"
    )
    lower_is_riskier: Option[OneOrMany[str], tuple[str, ...]] = replace(
        PredictionOptions.lower_is_riskier
    )
    events: Option[object, object] = option(
        TableSource(), "Outcome", "A table with a row for each event.", "DATA"
    )
    event_at: Option[str, str | None] = option(
        Text(), "Outcome", "Column of --events with the time of onset.", "COL"
    )
    acted_at: Option[str, str | None] = option(
        Text(), "Outcome", "Column of --events or --stays with when clinicians acted.", "COL"
    )
    extract_end: Option[RawNumber, str | None] = option(
        NumberOrText(),
        "Outcome",
        "The time after which no event is recorded.",
        "TIME",
        default_description="the last time, if a stay is open",
    )
    window: Option[OneOrMany[str], tuple[float, ...]] = option(
        Repeated(Duration(allows_zero=False), _MAX_DURATIONS),
        "Analysis",
        "An alert is true if onset follows within this time: 8h.",
        "DURATION",
    )
    threshold: Option[OneOrMany[RawNumber], tuple[str, ...]] = replace(
        ThresholdOptions.threshold, description="Alert from this score: VALUE, or NAME=VALUE."
    )
    snooze: Option[OneOrMany[RawNumber], tuple[float, ...]] = option(
        Repeated(Duration(), _MAX_DURATIONS),
        "Analysis",
        "After an alert, fire no other for this time.",
        "DURATION",
        default_description="0",
    )
    min_lead: Option[RawNumber, float | None] = option(
        Duration(), "Analysis", "Drop scores that are nearer than this to onset.", "DURATION"
    )
    measures: Option[OneOrMany[str], tuple[str, ...]] = replace(
        MetricOptions.measures, description="Further binary measures over scores, such as brier."
    )
    level: Option[RawNumber, float] = replace(IntervalOptions.level)
    time_zone: Option[str, str | None] = option(
        Text(), "Input", "Of times that state none: Europe/London, or UTC.", "ZONE"
    )
    time_unit: Option[ClockUnit, ClockUnit | None] = option(
        Choice(ClockUnit), "Input", "Of numeric times: seconds, minutes, hours or days.", "UNIT"
    )
