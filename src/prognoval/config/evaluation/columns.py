"""Parses the options that give the outcome columns, prediction columns, horizons and time unit."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from prognoval.config.options.analysis import PredictionOptions, TypedPredictionOptions
from prognoval.config.options.cohort import (
    MAX_HORIZONS,
    DateOptions,
    OutcomeOptions,
    OutcomeTypeOptions,
)
from prognoval.config.options.declaration import AnyOption, Options
from prognoval.core.cohort import PredictionKind
from prognoval.core.column_specs import (
    BinaryColumns,
    DateColumns,
    FollowUpColumns,
    PredictionColumn,
)
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_argument, format_exact, format_list

_PREDICTION_KINDS: frozendict[AnyOption, PredictionKind] = frozendict(
    {
        PredictionOptions.risk: "risk",
        PredictionOptions.score: "score",
        PredictionOptions.group: "class",
    }
)
FOLLOW_UP_OPTIONS = (
    OutcomeOptions.time,
    DateOptions.entry,
    DateOptions.exit,
    OutcomeOptions.event,
    OutcomeOptions.delayed_entry,
    OutcomeOptions.horizon,
    OutcomeOptions.cause,
    OutcomeOptions.censored,
    OutcomeOptions.time_unit,
)
_DATE_TIME_UNIT = "years"
"""The default unit of follow-up that is computed from dates."""
_SURV_PATTERN = re.compile(r"\s*Surv\(\s*(?:([^(),]+),\s*)?([^(),]+),\s*([^(),]+)\)\s*(?:~|$)")
_PREDICTION_PATTERN = re.compile(
    # An = inside brackets or backticks is part of a column's name or of a term.
    r"(?:(?P<name>(?:[^=(\[`]|\([^()]*\)|\[[^\[\]]*\])+)(?<![<>!])=(?!=))?"
    r"(?P<column>.+?)(?:@(?P<horizon>\d*\.?\d+))?",
    re.DOTALL,
)


def parse_time_unit(options: Options) -> str | None:
    """Return the unit of follow-up, or None if it is neither stated nor implied by dates."""
    default_unit = _DATE_TIME_UNIT if options.is_set(DateOptions.entry) else None
    return options.get(OutcomeOptions.time_unit) or default_unit


def parse_outcome_columns(options: Options) -> BinaryColumns | FollowUpColumns:
    """Return the columns of a binary outcome, or of follow-up. Other types are refused."""
    if (outcome_type := options.get(OutcomeTypeOptions.outcome_type)) not in (None, "binary"):
        raise InputError(
            f"This command does not take --outcome-type {outcome_type}. It needs a binary or a "
            "time-to-event outcome."
        )
    _reject_surv_call(options)
    if (outcome := options.get(OutcomeOptions.outcome)) is not None:
        options.reject(
            FOLLOW_UP_OPTIONS, "--outcome has no follow-up. Use --time and --event in its place."
        )
        has_type_option = options.declares(OutcomeTypeOptions.outcome_type)
        return BinaryColumns(outcome, options.get(OutcomeOptions.positive), has_type_option)
    time, event = options.get(OutcomeOptions.time), options.get(OutcomeOptions.event)
    if dates := _parse_date_columns(options):
        options.reject(
            [OutcomeOptions.delayed_entry],
            "it is a time on the scale of --time, and --entry and --exit are dates. Compute both "
            "times from the moment of prediction.",
        )
        time = f"{dates.entry} to {dates.exit}"
    if time is None or event is None:
        raise InputError(
            "No outcome is specified. Pass --outcome COL for a binary outcome, or both --time COL "
            "and --event COL for a time-to-event outcome."
        )
    options.reject(
        [OutcomeOptions.positive], "with --event, name the values with --cause and --censored."
    )
    cause, censored = options.get(OutcomeOptions.cause), options.get(OutcomeOptions.censored)
    return FollowUpColumns(
        time, event, cause, censored, dates, options.get(OutcomeOptions.delayed_entry)
    )


def _reject_surv_call(options: Options) -> None:
    """Raise `InputError`, with the equivalent options, if an option starts with R's `Surv(...)`."""
    for name in ("outcome", "predictors"):
        raw_value = options.raw_values.get(name)
        text = raw_value[0] if isinstance(raw_value, list) else raw_value
        if isinstance(text, str) and (match := _SURV_PATTERN.match(text)):
            entry, time, event = (format_argument(part or "") for part in match.groups())
            entry_option = f"--delayed-entry {entry} " if match[1] else ""
            raise InputError(
                f"--{name} does not take Surv(...). Pass {entry_option}--time {time} --event "
                f"{event}, and give --predictors only the terms after ~."
            )


def _parse_date_columns(options: Options) -> DateColumns | None:
    start, end = options.get(DateOptions.entry), options.get(DateOptions.exit)
    if start is None and end is None:
        return None
    if start is None or end is None or options.is_set(OutcomeOptions.time):
        raise InputError(
            "Follow-up needs either --time COL for its length, or both --entry COL and "
            "--exit COL for the dates on which it began and ended. For patients who came under "
            "observation after time 0, pass --time with --delayed-entry COL."
        )
    return DateColumns(start, end, options.get(OutcomeOptions.time_unit) or _DATE_TIME_UNIT)


def parse_prediction_columns(options: Options) -> list[PredictionColumn]:
    """Return the risk columns, then the score columns, then the class columns."""
    options.reject(
        [TypedPredictionOptions.class_risk, TypedPredictionOptions.outcome_class],
        "it needs --outcome-type multinomial or --outcome-type ordinal.",
    )
    options.reject([TypedPredictionOptions.prediction], "it needs --outcome-type continuous.")
    if not options.is_set(PredictionOptions.risk):
        options.reject([PredictionOptions.percent], "it is for --risk columns.")
    if not options.is_set(PredictionOptions.group):
        options.reject([PredictionOptions.order], "it is for --group columns.")
    columns = [
        replace(
            parse_prediction_column(raw_value, kind),
            is_percent=kind == "risk" and options.get(PredictionOptions.percent),
            order=options.get(PredictionOptions.order) if kind == "class" else (),
        )
        for declaration, kind in _PREDICTION_KINDS.items()
        for raw_value in options.get(declaration)
    ]
    return _apply_directions(columns, options.get(PredictionOptions.lower_is_riskier))


def parse_prediction_column(raw_value: str, kind: PredictionKind) -> PredictionColumn:
    """Parse `COL`, `NAME=COL` or `NAME=COL@HORIZON`."""
    match = _PREDICTION_PATTERN.fullmatch(raw_value)
    if not match:
        raise InputError("A prediction's column name is empty.")
    horizon = None if match["horizon"] is None else float(match["horizon"])
    return PredictionColumn(
        (match["name"] or match["column"]).strip(), match["column"], kind, horizon
    )


def _apply_directions(
    columns: list[PredictionColumn], reversed_names: Sequence[str]
) -> list[PredictionColumn]:
    def get_score_names(column: PredictionColumn) -> set[str]:
        return {column.model, column.column} if column.kind != "risk" else set()

    score_names = {name for column in columns for name in get_score_names(column)}
    for name in reversed_names:
        if name not in score_names and any(
            name in (column.model, column.column) for column in columns
        ):
            raise InputError(
                f'"{name}" is a risk, so --lower-is-riskier does not apply. If it is the '
                f'probability of no event, pass --risk "1 - {name}".'
            )
        if name not in score_names:
            hint = format_suggestion(name, score_names) or f" Pass --score {name} too."
            raise InputError(f'--lower-is-riskier names "{name}", which is not a --score.{hint}')
    return [
        replace(column, lower_is_riskier=not get_score_names(column).isdisjoint(reversed_names))
        for column in columns
    ]


def parse_horizons(
    options: Options, columns: Sequence[PredictionColumn] = ()
) -> list[float | None]:
    """Return the horizons in ascending order, or `[None]`. Each model needs one column for each."""
    column_horizons = {column.horizon for column in columns if column.horizon is not None}
    if column_horizons and options.is_set(OutcomeOptions.outcome):
        raise InputError("COL@HORIZON is for follow-up: use --time and --event, not --outcome.")
    if 0 in column_horizons:
        raise InputError("The horizon in COL@HORIZON must be above 0, not 0.")
    times = sorted(set(options.get(OutcomeOptions.horizon)) or column_horizons)
    if len(times) > MAX_HORIZONS:
        raise InputError(f"At most {MAX_HORIZONS} horizons can be used in one run.")
    for model in dict.fromkeys(column.model for column in columns):
        _check_model_columns(
            [column for column in columns if column.model == model],
            times,
            options.is_set(OutcomeOptions.event),
        )
    return [*times] or [None]


def _check_model_columns(
    columns: list[PredictionColumn], times: list[float], is_time_to_event: bool
) -> None:
    first = columns[0]
    horizon_counts = Counter(column.horizon for column in columns)
    if (
        max(horizon_counts.values()) > 1
        or (None in horizon_counts and len(horizon_counts) > 1)
        or len({column.kind for column in columns}) > 1
    ):
        raise InputError(f'Two predictions are called "{first.model}". Name each with NAME=COL.')
    if None not in horizon_counts:
        if set(horizon_counts) != set(times):
            actual = format_list(
                [format_exact(time) for time in horizon_counts if time is not None]
            )
            expected = format_list([format_exact(time) for time in times])
            raise InputError(
                f'Model "{first.model}" has columns for {actual}, but the horizons are {expected}. '
                "Give it one column for each horizon, all under one name: NAME=COL@HORIZON."
            )
    elif first.kind == "risk" and is_time_to_event and not times:
        raise InputError(
            "With a time-to-event outcome, --risk needs a horizon. Pass --horizon T for the time "
            f'that "{first.column}" predicts, or --score {first.column} to assess only its ranking.'
        )
    elif first.kind == "risk" and len(times) > 1:
        example = " ".join(f"--risk model=COL@{format_exact(time)}" for time in times[:2])
        raise InputError(
            f'Column "{first.column}" holds risks for one horizon, but {len(times)} were given. '
            f"Name a column for each: {example}."
        )
