"""One criterion of a protocol. It is rejected if no study could meet it, or none could fail it."""

import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainValidator, model_validator

from prognoval.core.errors import InputError, format_suggestion
from prognoval.core.formatting import format_exact, format_list, quote_text
from prognoval.core.parsing import parse_number
from prognoval.core.threshold_rules import parse_threshold_rule
from prognoval.metrics.alert_measures import (
    ALERT_MEASURES,
    AlertMeasure,
    depends_on_snooze,
    get_definition,
)
from prognoval.metrics.definition import AnyMetric
from prognoval.metrics.multiclass import PAIRWISE_AUC
from prognoval.metrics.registry import METRIC_REGISTRY, REPORTED_NAMES
from prognoval.models.fields import FiniteFloat, PositiveFloat, PrintableText, TomlRecord
from prognoval.reporting.verdicts.decision_rule import CriterionBounds
from prognoval.stats.intervals import Bounds


def _parse_percentage(value: Any) -> Any:
    try:
        return parse_number("", value) if isinstance(value, str) and value.endswith("%") else value
    except InputError:
        return value


def _check_pair(value: Any) -> Any:
    if not (isinstance(value, list | tuple) and len(value) == 2):
        raise ValueError("It must be two numbers, such as [0.8, 1.25].")
    return value


def _check_group_selector(value: Any) -> int | str:
    if (type(value) is int and value > 0) or (isinstance(value, str) and value.strip()):
        return value
    raise ValueError("It must be a group's name in quotes, or its position from 1, the best.")


def _format_class_number(value: Any) -> Any:
    return format_exact(value) if type(value) in (int, float) else value


type BoundValue = Annotated[FiniteFloat, BeforeValidator(_parse_percentage)]


class Criterion(TomlRecord):
    """Bounds on one metric. They apply to every model, cohort and horizon, unless one is named."""

    measure: PrintableText
    at_least: BoundValue | None = None
    at_most: BoundValue | None = None
    between: Annotated[tuple[BoundValue, BoundValue], BeforeValidator(_check_pair)] | None = None
    threshold: BoundValue | None = None
    threshold_rule: PrintableText | None = None
    """A `threshold` that is written as a rule, such as `top:10%`."""
    horizon: PositiveFloat | None = None
    snooze: FiniteFloat | None = None
    """For `alerts`, in hours. With None, the criterion applies to every snooze."""
    model: PrintableText | None = None
    cohort: PrintableText | None = None
    subgroup: PrintableText | None = None
    centre: PrintableText | None = None
    outcome_class: Annotated[PrintableText, BeforeValidator(_format_class_number)] | None = None
    """One class, an ordinal split such as `>= 2`, or a pair such as `A vs B`."""
    versus: PrintableText | None = None
    """The criterion is on the difference from this model or cohort."""
    group: Annotated[int | str, PlainValidator(_check_group_selector)] | None = None
    """The criterion is on this risk group's observed risk."""

    @property
    def metric(self) -> AnyMetric:
        return METRIC_REGISTRY[self.measure]

    @property
    def definition(self) -> AnyMetric | AlertMeasure:
        """The `metric`, or a measure of `alerts`, which is not registered."""
        return get_definition(self.measure)

    @property
    def stated_bounds(self) -> tuple[float | None, float | None]:
        """The lower and upper bounds, as the protocol gives them."""
        return self.between or (self.at_least, self.at_most)

    @property
    def bounds(self) -> CriterionBounds:
        lower_bound, upper_bound = self.stated_bounds
        if (
            self.measure == "psep_reciprocal"
            and lower_bound is None
            and upper_bound is not None
            and upper_bound > 1
        ):
            lower_bound = (
                1  # A reversed model's reciprocal is negative, which is not "small enough".
            )
        minimum, maximum = self._metric_range
        return CriterionBounds(
            -math.inf if lower_bound is None else lower_bound,
            math.inf if upper_bound is None else upper_bound,
            requires_certainty=lower_bound == maximum or upper_bound == minimum,
        )

    @property
    def _metric_range(self) -> Bounds:
        return self.definition.difference_bounds if self.versus else self.definition.bounds

    @model_validator(mode="before")
    @classmethod
    def _move_threshold_rule(cls, keys: Any) -> Any:
        text = keys.get("threshold") if isinstance(keys, dict) else None
        if isinstance(text, str) and (rule := parse_threshold_rule(text)):
            return keys | {"threshold": None, "threshold_rule": str(rule)}
        return keys

    @model_validator(mode="after")
    def _check_decidable(self) -> Self:
        if self.measure not in (*REPORTED_NAMES, *ALERT_MEASURES):
            hint = (
                format_suggestion(self.measure, (*REPORTED_NAMES, *ALERT_MEASURES))
                or f" Choose from {format_list([*REPORTED_NAMES], 'or')}."
            )
            raise ValueError(f"There is no measure called {quote_text(self.measure)}.{hint}")
        self._check_scope()
        self._check_shape()
        self._check_range()
        return self

    def _check_scope(self) -> None:
        if self.snooze is not None and not depends_on_snooze(self.measure):
            raise ValueError(f"{self.measure} does not depend on a snooze. Remove snooze.")
        if self.measure == "matched_sensitivity" and not self.versus:
            raise ValueError("matched_sensitivity is a difference. Name the reference with versus.")
        if not self.definition.has_interval:
            raise ValueError(f"{self.measure} has no interval, so it cannot be judged.")
        if (
            self.threshold is not None or self.threshold_rule
        ) and not self.definition.is_per_threshold:
            raise ValueError(
                f"{self.measure} takes no threshold. Remove it, or move it above the first "
                "[[criteria]] if it is an option of the study."
            )
        if self.outcome_class and self.definition.joint_kinds and self.measure != PAIRWISE_AUC.name:
            raise ValueError(f"{self.measure} describes the whole outcome. Remove outcome_class.")
        if self.versus and not self.definition.is_comparable:
            raise ValueError(f"{self.measure} is not compared between models. Remove versus.")
        if self.versus and self.versus == (self.cohort or self.model):
            raise ValueError(f"It compares {quote_text(self.versus)} with itself.")
        if self.group is not None and self.measure != "observed_risk":
            raise ValueError('A risk group is judged by its risk. Write measure = "observed_risk".')
        if self.group is not None and (self.subgroup or self.centre or self.versus):
            raise ValueError("A group is of one model's whole cohort. Use p_worst or p_best here.")

    def _check_shape(self) -> None:
        lower_bound, upper_bound = self.stated_bounds
        if lower_bound is None and upper_bound is None:
            raise ValueError("It needs at_least, at_most or between.")
        if self.between and (self.at_least, self.at_most) != (None, None):
            raise ValueError("Give between, or at_least and at_most, but not both.")
        if lower_bound is not None and upper_bound is not None and lower_bound >= upper_bound:
            raise ValueError(
                f"No interval can lie between {format_exact(lower_bound)} and "
                f"{format_exact(upper_bound)}. The first bound must be below the second."
            )

    def _check_range(self) -> None:
        minimum, maximum = self._metric_range
        name = f"A difference in {self.measure}" if self.versus else self.measure
        range_text = f"{name} runs from {minimum:.4g} to {maximum:.4g}"
        for bound in self.stated_bounds:
            if bound is not None and not minimum <= bound <= maximum:
                hint = f" For {bound:g}%, write {bound / 100:g}." if 1 < bound <= 100 else ""
                raise ValueError(
                    f"{range_text}, so a bound of {format_exact(bound)} is impossible.{hint}"
                )
        bounds = self.bounds
        if bounds.at_least <= minimum and bounds.at_most >= maximum:
            raise ValueError(
                f"{range_text}, so every model would meet this. Choose a tighter bound."
            )
        # Noise alone keeps an error above 0, so such a claim could not even be refuted.
        is_refutable = self.definition.is_percentage or self.definition.section in _COUNTED_SECTIONS
        if bounds.requires_certainty and not is_refutable:
            raise ValueError(
                f"{range_text}, so no study could meet this. Choose a bound inside that."
            )


_COUNTED_SECTIONS = ("discrimination", "groups")
