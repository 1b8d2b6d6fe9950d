"""Models of multinomial, ordinal and continuous outcomes."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self, override

import numpy as np
from pydantic import Field, model_validator

from prognoval.cohort.columns.levels import Level, find_exact_spellings
from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import (
    format_argument,
    format_count,
)
from prognoval.core.inputs import ModelInputs
from prognoval.models.equation import Equation
from prognoval.models.fields import (
    ClassLabel,
    FiniteFloat,
    NonNegativeFloat,
    PrintableText,
    prefix_errors,
)
from prognoval.models.kinds.base import (
    InterceptModel,
    LinearTerms,
    OutcomeType,
    SingleHorizonModel,
    describe_terms,
)
from prognoval.models.links import to_logistic_risk

MAX_CLASSES = 50


class _OtherOutcomeModel(SingleHorizonModel):
    @property
    @override
    def needs_format_2(self) -> bool:
        return True

    @model_validator(mode="after")
    def _check_class_labels(self) -> Self:
        labels = self.class_labels
        exact = find_exact_spellings(labels)
        if len({Level.from_value(label, exact).key for label in labels}) < len(labels):
            raise ValueError("Two classes are the same, apart from letter case or spelling.")
        return self


class ClassSpec(LinearTerms):
    """The log odds of one class against the reference class."""

    terms_are: Literal["coefficients", "odds_ratios"] = "coefficients"
    intercept: FiniteFloat


class MultinomialModel(_OtherOutcomeModel):
    """Each class's risk is proportional to the exponential of its index, which is 0 for one."""

    kind: Literal["multinomial"]
    reference: ClassLabel
    classes: Annotated[
        dict[PrintableText, ClassSpec], Field(min_length=1, max_length=MAX_CLASSES - 1)
    ]
    """Every class but the reference."""

    @property
    @override
    def outcome_type(self) -> OutcomeType:
        return "multinomial"

    @property
    @override
    def class_labels(self) -> tuple[str, ...]:
        return self.reference, *self.classes

    @property
    @override
    def equations(self) -> tuple[Equation, ...]:
        return tuple(c.build_equation(c.intercept, self.scope) for c in self.classes.values())

    @property
    @override
    def is_ranked_by_index(self) -> bool:
        return False

    @override
    def compute_class_risks(self, inputs: ModelInputs) -> FloatArray:
        risks = np.zeros((len(self.class_labels), inputs.size))
        for row, equation in zip(risks[1:], self.equations, strict=True):
            row[:] = equation.compute_linear_predictor(inputs)
        with np.errstate(over="ignore"):
            risks -= risks.max(axis=0)
        np.exp(risks, out=risks)
        risks /= risks.sum(axis=0)
        return risks

    @override
    def replace_terms(self, terms: Mapping[int, Mapping[str, tuple[float, ...]]]) -> Self:
        classes = {
            label: spec.model_copy(update=describe_terms(terms[position]))
            for position, (label, spec) in enumerate(self.classes.items())
            if position in terms
        }
        return self.model_copy(update={"classes": self.classes | classes})

    @override
    def _check_sections(self) -> None:
        for label, spec in self.classes.items():
            with prefix_errors(f"classes.{format_argument(label)}"):
                spec.check_terms(self.scope)


class OrdinalModel(_OtherOutcomeModel, LinearTerms):
    """Proportional odds: the log odds of a class or above are its intercept plus the index."""

    kind: Literal["ordinal"]
    terms_are: Literal["coefficients", "odds_ratios"] = "coefficients"
    classes: Annotated[tuple[ClassLabel, ...], Field(min_length=2, max_length=MAX_CLASSES)]
    """From the lowest to the highest."""
    intercepts: tuple[FiniteFloat, ...] = ()
    """As `rms::lrm` gives them: logit P(Y >= class) = intercept + index, from the second class."""
    thresholds: tuple[FiniteFloat, ...] = ()
    """As `MASS::polr` gives them: logit P(Y <= class) = threshold - index."""

    @property
    def split_intercepts(self) -> tuple[float, ...]:
        """The intercept of the log odds of each class or a higher one, from the second class."""
        return self.intercepts or tuple(0.0 - threshold for threshold in self.thresholds)

    @property
    @override
    def outcome_type(self) -> OutcomeType:
        return "ordinal"

    @property
    @override
    def class_labels(self) -> tuple[str, ...]:
        return self.classes

    @property
    @override
    def equations(self) -> tuple[Equation, ...]:
        return (self.build_equation(0.0, self.scope),)

    @override
    def compute_class_risks(self, inputs: ModelInputs) -> FloatArray:
        index, intercepts = self.compute_linear_predictor(inputs), self.split_intercepts
        risks = np.ones((len(self.classes), inputs.size))
        # A difference of two logistic functions is this product, which does not cancel in a tail.
        for split, intercept in enumerate(intercepts):
            risks[split] *= to_logistic_risk(-intercept - index)
            risks[split + 1] = to_logistic_risk(intercept + index)
            if split:
                risks[split] *= -math.expm1(intercept - intercepts[split - 1])
        return risks

    @override
    def describe_link(self, time: float | None) -> dict[str, object]:
        return {"name": self.kind, "intercepts": self.split_intercepts}

    @override
    def _check_sections(self) -> None:
        self.check_terms(self.scope)
        count = len(self.classes) - 1
        if (self.intercepts and self.thresholds) or len(self.split_intercepts) != count:
            raise InputError(
                f"Give {format_count(count, 'number')} as either intercepts, for logit P(Y >= "
                "class) = intercept + index, or thresholds, for logit P(Y <= class) = threshold - "
                "index."
            )
        if any(first <= second for first, second in pairwise(self.split_intercepts)):
            raise InputError(
                "The intercepts must fall, or the thresholds rise. Is it the other of those keys?"
            )


class LinearModel(_OtherOutcomeModel, InterceptModel):
    """The prediction is the index."""

    kind: Literal["linear"]
    terms_are: Literal["coefficients"] = "coefficients"
    unit: PrintableText | None = None
    """The unit of the outcome."""
    residual_sd: NonNegativeFloat | None = None

    @property
    @override
    def outcome_type(self) -> OutcomeType:
        return "continuous"
