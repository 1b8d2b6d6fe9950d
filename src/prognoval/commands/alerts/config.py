"""Parses the options of `alerts`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from zoneinfo import available_timezones

from prognoval.analysis.alerts.performance import WINDOW_PROPORTIONS
from prognoval.analysis.alerts.spec import AlertSpec
from prognoval.commands.alerts.options import AlertsOptions, ClockUnit
from prognoval.config.intervals import parse_interval_settings
from prognoval.config.reading import parse_read_options
from prognoval.config.requirements import RunContext
from prognoval.core.column_specs import ReadOptions
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_list, quote_text
from prognoval.core.outcome import OutcomeKind
from prognoval.core.parsing import parse_number, parse_probability
from prognoval.core.threshold_rules import parse_threshold_rule
from prognoval.metrics.alert_measures import ALERT_MEASURES, NUMBER_NEEDED
from prognoval.metrics.definition import MetricRequirement
from prognoval.metrics.registry import select_metrics

_MAX_THRESHOLDS = 200
_REQUIRED_OPTIONS = (
    *(AlertsOptions.id, AlertsOptions.scored_at, AlertsOptions.events),
    *(AlertsOptions.event_at, AlertsOptions.window),
)
_DEFAULT_NAMES = frozenset({"default", "auc", NUMBER_NEEDED, *WINDOW_PROPORTIONS, *ALERT_MEASURES})
_RISK_REQUIREMENTS = frozenset(
    {MetricRequirement.PROBABILITY, MetricRequirement.HAZARD, MetricRequirement.HARM_THRESHOLD}
)


@dataclass(frozen=True)
class ScoreColumn:
    """The name and column of one score."""

    name: str
    column: str
    is_risk: bool
    is_negated: bool


@dataclass(frozen=True, kw_only=True)
class AlertsConfig:
    """The tables and columns to read, and the rules to evaluate."""

    id: str
    scored_at: str
    scores: tuple[ScoreColumn, ...]
    events: object
    event_at: str
    stays: object
    stay_columns: tuple[str, ...]
    """The columns of entry and exit. It is empty without `stays`."""
    cluster: str | None
    acted_at: str | None
    by: tuple[str, ...]
    centre: str | None
    period: str | None
    period_unit: str | None
    min_lead: float
    extract_end: str | None
    time_zone: str | None
    time_unit: ClockUnit | None
    read_options: ReadOptions
    spec: AlertSpec

    @property
    def stratum_columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.by, self.centre, self.period)))


def parse_config(options: AlertsOptions, context: RunContext) -> AlertsConfig:
    """Return the configuration. Raises InputError for an option that is missing or inapplicable."""
    if flags := [option.flag for option in _REQUIRED_OPTIONS if not options.is_set(option)]:
        raise InputError(f"alerts needs {format_list(flags)}.")
    assert options.id
    assert options.scored_at
    assert options.event_at
    if options.stays is None:
        options.reject([AlertsOptions.entry, AlertsOptions.exit], "it names a column of --stays.")
    elif not (options.entry and options.exit):
        raise InputError("--stays needs --entry and --exit, the columns of its start and end.")
    if not options.period:
        options.reject([AlertsOptions.period_unit], "it is for --period.")
    _check_time_zone(options)
    windows, min_lead = tuple(sorted({*options.window})), options.min_lead or 0.0
    if min_lead >= windows[0]:
        raise InputError("--min-lead must be shorter than every --window, or no alert can be true.")
    scores = _parse_scores(options)
    context.check_models([score.name for score in scores])
    criteria = context.criteria
    spec = AlertSpec(
        thresholds=_parse_thresholds(options.threshold, scores, context),
        windows=windows,
        snoozes=tuple(sorted({*options.snooze})) or (0.0,),
        settings=parse_interval_settings(options),
        metric_names=tuple(
            _parse_metric_names([*options.measures, *(c.measure for c in criteria)], scores)
        ),
    )
    return AlertsConfig(
        id=options.id,
        scored_at=options.scored_at,
        scores=scores,
        events=options.events,
        event_at=options.event_at,
        stays=options.stays,
        stay_columns=tuple(filter(None, (options.entry, options.exit))),
        cluster=options.cluster,
        acted_at=options.acted_at,
        by=tuple(dict.fromkeys(options.by)),
        centre=options.centre,
        period=options.period,
        period_unit=options.period_unit,
        min_lead=min_lead,
        extract_end=options.extract_end,
        time_zone=options.time_zone,
        time_unit=options.time_unit,
        read_options=parse_read_options(options),
        spec=spec,
    )


def _check_time_zone(options: AlertsOptions) -> None:
    if options.time_unit:
        options.reject([AlertsOptions.time_zone], "with --time-unit, the times are numbers.")
    if options.time_zone and options.time_zone not in (zones := available_timezones()):
        hint = format_suggestion(options.time_zone, zones) or " Give one such as Europe/London."
        raise InputError(f"--time-zone: there is no zone {quote_text(options.time_zone)}.{hint}")


def _parse_scores(options: AlertsOptions) -> tuple[ScoreColumn, ...]:
    scores = []
    for entries, is_risk in ((options.risk, True), (options.score, False)):
        for entry in entries:
            name, _, column = (part.strip() for part in entry.partition("="))
            column = column or name
            is_negated = not is_risk and not {name, column}.isdisjoint(options.lower_is_riskier)
            scores.append(ScoreColumn(name, column, is_risk, is_negated))
    if not scores:
        raise InputError("alerts needs --score or --risk, the column of the scores.")
    if len({score.name for score in scores}) < len(scores):
        raise InputError("Two scores have the same name. Name each, as in --score NAME=COL.")
    negated = {text for s in scores if s.is_negated for text in (s.name, s.column)}
    for name in options.lower_is_riskier:
        if name not in negated:
            raise InputError(f"--lower-is-riskier names {quote_text(name)}, which is no --score.")
    return tuple(scores)


def _parse_thresholds(
    entries: Sequence[str], scores: Sequence[ScoreColumn], context: RunContext
) -> dict[str, tuple[float, ...]]:
    """A threshold with no name is for every score that has none of its own."""
    texts: dict[str, list[str]] = {"": [], **{score.name: [] for score in scores}}
    for entry in entries:
        name, _, text = (part.strip() for part in entry.rpartition("="))
        if name not in texts:
            hint = format_suggestion(name, [score.name for score in scores])
            raise InputError(f"--threshold names {quote_text(name)}, which is no score.{hint}")
        if parse_threshold_rule(text):
            raise InputError(f"--threshold {text} is a rule, and alerts takes only score values.")
        texts[name].append(text)
    if texts[""] and all(texts[score.name] for score in scores):
        raise InputError(f"--threshold {texts[''][0]} would have no effect: write NAME=VALUE.")
    thresholds = {}
    for score in scores:
        parse = parse_probability if score.is_risk else parse_number
        values = {parse("threshold", text) for text in texts[score.name] or texts[""]}
        values |= {
            criterion.threshold
            for criterion in context.criteria
            if criterion.threshold is not None
            and (criterion.versus or criterion.model) in (None, score.name)
        }
        if len(values) > _MAX_THRESHOLDS:
            raise InputError(f"--threshold may be given at most {_MAX_THRESHOLDS} times a score.")
        thresholds[score.name] = tuple(sorted(values))
    if not any(thresholds.values()):
        raise InputError("alerts needs --threshold, the score from which an alert fires.")
    return thresholds


def _parse_metric_names(names: Sequence[str], scores: Sequence[ScoreColumn]) -> Iterator[str]:
    if "all" in names:
        raise InputError("--measures all is not available in alerts. Name each measure.")
    further_names = [name for name in names if name not in _DEFAULT_NAMES]
    for metric in select_metrics(further_names) if further_names else ():
        is_binary = OutcomeKind.BINARY in metric.outcome_kinds
        requirements = set(metric.requirements) - {MetricRequirement.HORIZON}
        is_applicable = requirements <= {*_RISK_REQUIREMENTS, MetricRequirement.SINGLE_CAUSE}
        if metric.section == "groups" or not (is_binary and is_applicable and metric.has_interval):
            raise InputError(f"--measures {metric.reported_name} is not available in alerts.")
        if requirements & _RISK_REQUIREMENTS and not all(score.is_risk for score in scores):
            raise InputError(f"--measures {metric.name} needs every score to be a --risk.")
        yield metric.name
