"""What a protocol's criteria require of an analysis: metrics, horizons, thresholds and models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from prognoval.config.evaluation.metrics import parse_metric_selection
from prognoval.config.options.analysis import MetricOptions, PredictionOptions, ThresholdOptions
from prognoval.config.options.cohort import OutcomeOptions, OutcomeTypeOptions
from prognoval.config.options.declaration import AnyOption, Options
from prognoval.config.options.validation import ValidateOptions
from prognoval.core.threshold_rules import parse_threshold_rule
from prognoval.reporting.verdicts.applicability import (
    check_criteria_models,
    check_criterion_selector,
)
from prognoval.reporting.verdicts.criterion import Criterion
from prognoval.reporting.verdicts.protocol import StudyProtocol

_OPTIONS_BY_SELECTOR: frozendict[str, tuple[AnyOption, ...]] = frozendict(
    subgroup=(ValidateOptions.by, ValidateOptions.period),
    centre=(ValidateOptions.centre,),
    cohort=(ValidateOptions.landmark,),
)
"""For each field of a criterion, the options without which no estimate has a value for it."""


@dataclass(frozen=True)
class RunContext:
    """What `parse_config` may need beside the options."""

    data: object = None
    """The command's first argument, for a configuration that depends on its column names."""
    protocol: StudyProtocol | None = None

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.protocol.all_criteria if self.protocol else ()

    @property
    def required_thresholds(self) -> tuple[tuple[str | None, float], ...]:
        """The (model, threshold) pairs that the criteria name. A model of None means every model.

        They are evaluated in addition to the thresholds that the analysis would use anyway.
        """
        pairs = (
            (model, criterion.threshold)
            for criterion in self.criteria
            if criterion.threshold is not None
            for model in (criterion.model, criterion.versus or criterion.model)
        )
        return tuple(dict.fromkeys(pairs))

    def check_models(self, model_names: Sequence[str]) -> None:
        """Raise `InputError` if a criterion names another model. Call it before any long work."""
        check_criteria_models(self.criteria, model_names)


@dataclass(frozen=True)
class RequiredValues:
    """The values that criteria add to the options `measures`, `horizon` and `threshold`."""

    metric_names: tuple[str, ...] = ()
    horizons: tuple[float, ...] = ()
    thresholds: tuple[str, ...] = ()
    """Rules, such as `top:10%`. The context supplies the thresholds that are numbers."""

    @classmethod
    def from_criteria(cls, criteria: Sequence[Criterion], options: Options) -> RequiredValues:
        """Return what `criteria` need and `options` lack, of the options that the command has."""
        if not criteria:
            return cls()
        has_metrics = options.declares(MetricOptions.measures)
        has_horizons = options.declares(OutcomeOptions.horizon)
        return cls(
            _find_missing_metrics(criteria, options) if has_metrics else (),
            _find_missing_horizons(criteria, options) if has_horizons else (),
            _find_missing_rules(criteria, options)
            if options.declares(ThresholdOptions.threshold)
            else (),
        )

    def add_to[O: Options](self, options: O) -> O:
        """Return `options` with these values appended."""
        if self.metric_names:
            names = options.list_raw_items(MetricOptions.measures) or ["default"]
            options = options.with_value(MetricOptions.measures, [*names, *self.metric_names])
        if self.horizons:
            horizons = options.list_raw_items(OutcomeOptions.horizon)
            options = options.with_value(OutcomeOptions.horizon, [*horizons, *self.horizons])
        if self.thresholds:
            thresholds = options.list_raw_items(ThresholdOptions.threshold)
            options = options.with_value(
                ThresholdOptions.threshold, [*thresholds, *self.thresholds]
            )
        return options

    def format_flags_cited_in(self, message: str) -> list[str]:
        """Return `--option value` for each added value whose option an error `message` names."""
        added_values = (
            (MetricOptions.measures, self.metric_names),
            (OutcomeOptions.horizon, self.horizons),
            (ThresholdOptions.threshold, self.thresholds),
        )
        return [
            f"{declaration.flag} {value}"
            for declaration, values in added_values
            if declaration.name in message
            for value in values
        ]


def check_criteria_against_options(criteria: Sequence[Criterion], options: Options) -> None:
    """Raise `InputError` for a criterion that `options` rule out, before any data are read."""
    cuts = options.get(ValidateOptions.cuts)
    group_count = len(cuts) + 1 if cuts else options.get(ValidateOptions.groups)
    # A model file or a column of classes defines its own groups.
    is_group_count_known = not options.is_set(ValidateOptions.model, ValidateOptions.group)
    for criterion in criteria:
        for name, declarations in _OPTIONS_BY_SELECTOR.items():
            if not options.is_set(*declarations):
                is_available = any(map(options.declares, declarations))
                check_criterion_selector(criterion, name, (), has_hint=is_available)
        if isinstance(criterion.group, int) and is_group_count_known:
            check_criterion_selector(criterion, "group", range(1, group_count + 1))


def _find_missing_metrics(criteria: Sequence[Criterion], options: Options) -> tuple[str, ...]:
    selection = parse_metric_selection(options)
    selected_names = {metric.name for metric in selection.metrics}
    if options.get(OutcomeTypeOptions.outcome_type) not in (None, "binary"):
        selected_names = set(selection.explicit_names)  # A class gets few metrics by default.
    # Centres and periods get few metrics, unless more are requested by name.
    selected_names -= {
        criterion.measure for criterion in criteria if criterion.centre or criterion.subgroup
    }
    # Any metric of the risk groups produces their table.
    required_names = (
        criterion.measure if criterion.group is None else "p_worst" for criterion in criteria
    )
    return tuple(name for name in dict.fromkeys(required_names) if name not in selected_names)


def _find_missing_rules(criteria: Sequence[Criterion], options: Options) -> tuple[str, ...]:
    """Return the criteria's rules for all models, and for each that has its own thresholds."""
    entries = [str(text).rpartition("=") for text in options.get(ThresholdOptions.threshold) or ()]
    present = {f"{model}{sign}{parse_threshold_rule(value)}" for model, sign, value in entries}
    prefixes = dict.fromkeys(model + sign for model, sign, _ in entries) or [""]
    rules = dict.fromkeys(filter(None, (criterion.threshold_rule for criterion in criteria)))
    required = (prefix + rule for prefix in prefixes for rule in rules)
    return tuple(text for text in required if text not in present)


def _find_missing_horizons(criteria: Sequence[Criterion], options: Options) -> tuple[float, ...]:
    columns = (*options.get(PredictionOptions.risk), *options.get(PredictionOptions.score))
    has_column_horizons = any(re.search(r"@[\d.]+$", column) for column in columns)
    if has_column_horizons or options.is_set(OutcomeOptions.outcome):
        return ()
    required_horizons = dict.fromkeys(criterion.horizon for criterion in criteria)
    horizons = options.get(OutcomeOptions.horizon)
    return tuple(time for time in required_horizons if time is not None and time not in horizons)
