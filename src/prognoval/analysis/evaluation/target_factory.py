"""Builds each model's evaluation target, with explicit or default thresholds and risk groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prognoval.analysis.evaluation.metric_selection import MetricSelection
from prognoval.analysis.evaluation.rule_thresholds import resolve_rules
from prognoval.analysis.evaluation.target import EvaluationTarget, GroupingOrigin
from prognoval.core.cohort import Prediction
from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_distinct_numbers, format_list
from prognoval.core.parsing import format_flag, parse_number, parse_probability
from prognoval.core.threshold_rules import ThresholdRule, parse_threshold_rule
from prognoval.samples import grouping
from prognoval.samples.quantiles import get_order_statistics
from prognoval.samples.ranked_sample import MetricParameters, RankedSample
from prognoval.samples.ranking import logit

_ROUND_RISKS = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, *range(1000, 10_000, 1000)]) / 10_000
_DEFAULT_THRESHOLD_COUNT = 5


@dataclass(frozen=True)
class CutPoints:
    """Thresholds or cut points, for every model or for one model by name."""

    option: str
    """The name of the option, for error messages."""
    by_model: dict[str | None, list[str]]
    """Unparsed, since a class label resolves only against the data. None keys every model."""

    def get_values(self, sample: RankedSample) -> tuple[float, ...]:
        """Return the values for the model of `sample`, ascending on the ranked scale."""
        prediction = sample.ranking.prediction
        values = {
            sample.ranking.convert_scale(self._parse_value(value, prediction))
            for value in self._list_raw_values(prediction)
            if not self._parse_rule(value, prediction)
        }
        return tuple(sorted(values))

    def get_rules(self, prediction: Prediction) -> list[ThresholdRule]:
        """Return the rules, such as `top:10%`, for the model of `prediction`."""
        rules = (self._parse_rule(value, prediction) for value in self._list_raw_values(prediction))
        return list(dict.fromkeys(filter(None, rules)))

    def _list_raw_values(self, prediction: Prediction) -> list[str]:
        return self.by_model.get(prediction.model) or self.by_model.get(None, [])

    def _parse_rule(self, raw_value: str, prediction: Prediction) -> ThresholdRule | None:
        allows_rules = self.option == "threshold" and prediction.kind != "class"
        return parse_threshold_rule(raw_value) if allows_rules else None

    def _parse_value(self, raw_value: str, prediction: Prediction) -> float:
        if prediction.kind == "class":
            return _find_class_position(raw_value, prediction)
        if "=" in raw_value:
            name = raw_value.partition("=")[0]
            hint = format_suggestion(name, [prediction.model])
            raise InputError(
                f'{format_flag(self.option)} {raw_value}: no model is called "{name}".{hint}'
            )
        if self.option == "threshold" and re.match(r"\s*[a-z]{3}", raw_value, re.IGNORECASE):
            raise InputError(
                "--threshold must be a number or a rule such as top:10%, sensitivity:80% or "
                f'specificity:90%, not "{raw_value}".'
            )
        return (parse_probability if prediction.kind == "risk" else parse_number)(
            self.option, raw_value
        )


def _find_class_position(raw_value: str, prediction: Prediction) -> int:
    for position, label in enumerate(prediction.classes, 1):
        if label.casefold() in (raw_value.strip().casefold(), raw_value.removesuffix(".0")):
            return position
    raise InputError(
        f'--threshold {raw_value} is not a class of "{prediction.model}", whose classes are '
        f"{format_list(prediction.classes)}. Give each model its own, as --threshold NAME=VALUE."
    )


@dataclass(frozen=True)
class TargetFactory:
    """The settings from which each model's evaluation target is built."""

    selection: MetricSelection
    thresholds: CutPoints
    cuts: CutPoints
    group_count: int
    has_explicit_group_count: bool
    """If false, a model's predefined groups take precedence over `group_count`."""
    min_group_size: int | None
    parameters: MetricParameters
    protocol_thresholds: tuple[tuple[str | None, float], ...] = ()
    risk_range: tuple[float, float] | None = None
    event_phrase: str = EvaluationTarget.event_phrase

    def build_target(
        self, sample: RankedSample, horizon_label: str, development: RankedSample | None = None
    ) -> EvaluationTarget:
        """Return the target of `sample`. `development` is its model in the development cohort."""
        sample = replace(sample, parameters=self.parameters)
        metrics = self.selection.get_applicable_metrics(sample)
        thresholds = explicit_thresholds = self.thresholds.get_values(sample)
        rules = self.thresholds.get_rules(sample.ranking.prediction)
        if not (explicit_thresholds or rules) and any(
            metric.is_per_threshold for metric in metrics
        ):
            thresholds = _choose_default_thresholds(sample)
        thresholds = tuple(sorted({*thresholds, *self._get_protocol_thresholds(sample)}))
        threshold_rules = resolve_rules(sample, rules, thresholds)
        groups = origin = None
        if self.selection.has_groups:
            origin = self._choose_groups(sample, development)
            groups = origin.unmerged.merge_small_groups(sample, self.min_group_size)
        parameters = replace(
            self.parameters,
            thresholds=tuple(sorted({*thresholds, *threshold_rules})),
            threshold_rules=threshold_rules,
            group_edges=groups.edges if groups else (),
        )
        return EvaluationTarget(
            sample=replace(sample, parameters=parameters),
            metrics=metrics,
            model=sample.ranking.prediction.model,
            title=sample.ranking.prediction.model,
            horizon_label=horizon_label,
            grouping=groups,
            grouping_origin=origin,
            has_explicit_thresholds=bool(explicit_thresholds or rules),
            risk_range=self.risk_range,
            event_phrase=self.event_phrase,
        )

    def _get_protocol_thresholds(self, sample: RankedSample) -> Sequence[float]:
        """Return the protocol's thresholds. Every risk gets all of them, so that risks stay
        comparable.
        """
        ranking, thresholds = sample.ranking, self.protocol_thresholds
        if ranking.prediction.kind == "risk":
            return [value for _, value in thresholds if 0 < value < 1]
        model_thresholds = [
            value for model, value in thresholds if model in (None, ranking.prediction.model)
        ]
        if model_thresholds and ranking.prediction.kind == "class":
            return _choose_default_thresholds(sample)
        return [ranking.convert_scale(value) for value in model_thresholds]

    def _choose_groups(
        self, sample: RankedSample, development: RankedSample | None
    ) -> GroupingOrigin:
        prediction, min_size = sample.ranking.prediction, self.min_group_size
        if prediction.kind == "class":
            return GroupingOrigin("classes", grouping.group_by_classes(sample), min_size)
        if cuts := self.cuts.get_values(sample):
            return GroupingOrigin("cuts", grouping.group_by_values(sample, cuts), min_size)
        prefers_predefined = prediction.groups is not None and not self.has_explicit_group_count
        if prefers_predefined and (predefined := grouping.get_predefined_groups(sample)):
            return GroupingOrigin("model_file", predefined, min_size)
        quantile_cuts = grouping.compute_quantile_cuts(development or sample, self.group_count)
        return GroupingOrigin(
            "development_quantiles" if development else "quantiles",
            grouping.group_by_cuts(sample, quantile_cuts),
            min_size,
            quantile_count=self.group_count,
            replaces_predefined=prefers_predefined,
        )


def _choose_default_thresholds(sample: RankedSample) -> tuple[float, ...]:
    """Return round risks near the observed risk, a score's quartiles, or each higher class."""
    prediction = sample.ranking.prediction
    if prediction.kind == "class":
        return tuple(map(float, range(2, len(prediction.classes) + 1)))
    if prediction.kind == "risk":
        observed = np.array([np.clip(sample.event_table.risk, _ROUND_RISKS[0], _ROUND_RISKS[-1])])
        nearest = int(np.abs(logit(_ROUND_RISKS) - logit(observed)).argmin())
        start = np.clip(nearest - 2, 0, _ROUND_RISKS.size - _DEFAULT_THRESHOLD_COUNT)
        return tuple(_ROUND_RISKS[start : start + _DEFAULT_THRESHOLD_COUNT].tolist())
    values = sample.ranking.values
    ranks = np.floor(sample.patient_count * np.array([0.25, 0.5, 0.75]))
    quartiles = get_order_statistics(values, sample.cumulative_counts, ranks)
    rounded = (float(text.replace(",", "")) for text in format_distinct_numbers(quartiles.tolist()))
    return tuple(sorted({value for value in rounded if value > values[0]})) or (float(values[-1]),)
