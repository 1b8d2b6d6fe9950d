"""The keys and the operations that every kind of model shares."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Literal, Self, override

import numpy as np
from pydantic import Field, model_validator

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import (
    format_count,
    format_number,
    quote_text,
)
from prognoval.core.inputs import ModelInputs
from prognoval.models.baseline import (
    SupportedHorizons,
)
from prognoval.models.equation import Equation, EquationTerm
from prognoval.models.fields import (
    Coefficients,
    FiniteFloat,
    NumberOrText,
    PositiveFloat,
    PrintableText,
    TimeUnit,
    TomlRecord,
    prefix_errors,
)
from prognoval.models.metadata import (
    DevelopmentRecord,
    GroupDefinition,
    InputDefinition,
    WorkedPatient,
)
from prognoval.terms import limits, tree
from prognoval.terms.evaluate import TermEvaluator, evaluate_term, format_patient
from prognoval.terms.tree import Node
from prognoval.terms.variables import VariableScope

MAX_PATIENTS = 50
RISK_NAME = "risk"

type OutcomeType = Literal["event", "multinomial", "ordinal", "continuous"]

_FORMAT_2_FUNCTIONS = frozenset(["coalesce", "is_missing", "if_else", "round", "floor"])


@dataclass(frozen=True)
class IndexRegression:
    """The regression whose linear predictor is a model's index times `factor`, plus a constant."""

    kind: Literal["logistic", "cox", "fine_gray"]
    factor: float = 1.0


def describe_terms(terms: Mapping[str, tuple[float, ...]]) -> dict[str, object]:
    """Return the keys of a table whose `terms` are coefficients."""
    return {"terms": terms, "terms_are": "coefficients"}


class LinearTerms(TomlRecord):
    """A table of terms with their coefficients."""

    terms_are: str = "coefficients"
    terms: Annotated[dict[str, Coefficients], Field(max_length=limits.MAX_TERMS)]

    def build_equation(self, constant: float, scope: VariableScope) -> Equation:
        """Return the sum of `constant` and the terms, with the variables of `scope` written out."""
        scale = math.log if self.terms_are.endswith("ratios") else float
        terms = (
            EquationTerm(text, scope.parse(text), tuple(map(scale, values)))
            for text, values in self.terms.items()
        )
        return Equation(tuple(terms), constant, tuple(scope.nodes.values()))

    def check_terms(self, scope: VariableScope) -> None:
        """Raise InputError if a term is invalid or repeated, or has the wrong coefficients."""
        spellings: dict[tree.Node, str] = {}
        for text, values in self.terms.items():
            node, prefix = scope.parse(text), f"The term {quote_text(text)}"
            if tree.has_unplaced_knots(node):
                raise InputError(f"{prefix} must list its knots, as in knots=[40, 55, 70].")
            if not tree.list_input_names(node):
                raise InputError(f"{prefix} uses no input. Put it in the intercept or centring.")
            if len(values) != tree.count_columns(node):
                expected = format_count(tree.count_columns(node), "coefficient")
                raise InputError(f"{prefix} needs {expected}, but has {len(values)}.")
            if self.terms_are.endswith("ratios") and min(values) <= 0:
                raise InputError(f"{prefix} has a ratio that is not above 0. Is it a coefficient?")
            if spellings.setdefault(node, text) != text:
                raise InputError(f"{prefix} repeats {quote_text(spellings[node])}.")


class ModelBase(TomlRecord):
    """The keys and the operations that every kind of model has."""

    format: Literal[1, 2]
    name: PrintableText
    outcome: PrintableText | None = None
    """What is predicted, in words."""
    population: PrintableText | None = None
    """For whom the model is meant."""
    source: PrintableText | None = None
    inputs: dict[str, InputDefinition] = Field(default_factory=dict)
    groups: GroupDefinition | None = None
    patients: Annotated[tuple[WorkedPatient, ...], Field(max_length=MAX_PATIENTS)] = ()
    development: DevelopmentRecord | None = None
    variables: Annotated[dict[str, NumberOrText], Field(max_length=limits.MAX_VARIABLES)] = Field(
        default_factory=dict
    )
    recalibration: PrintableText | None = None
    """A term in `risk`, variables and inputs, which gives the final risk."""
    time_unit: TimeUnit | None = None

    if TYPE_CHECKING:

        @property
        def kind(self) -> str: ...

    @cached_property
    def scope(self) -> VariableScope:
        """The parser of the model's terms, which substitutes its variables."""
        return VariableScope(self.variables)

    @property
    @abstractmethod
    def equations(self) -> tuple[Equation, ...]:
        """Every linear predictor of the model. That of the predicted cause is first."""

    @property
    def equation(self) -> Equation:
        """The equation of the prognostic index."""
        return self.equations[0]

    @property
    def all_terms(self) -> tuple[EquationTerm, ...]:
        """The terms of every equation of the model."""
        return tuple(term for equation in self.equations for term in equation.terms)

    @property
    def other_nodes(self) -> tuple[Node, ...]:
        """The model's terms that have no coefficient, such as its recalibration."""
        return (self.scope.parse(self.recalibration),) if self.recalibration else ()

    @property
    def all_nodes(self) -> tuple[Node, ...]:
        return *(term.node for term in self.all_terms), *self.other_nodes

    @property
    def reserved_names(self) -> frozenset[str]:
        """The names in the model's terms that are not inputs."""
        return frozenset([RISK_NAME] if self.recalibration else [])

    @property
    def input_names(self) -> tuple[str, ...]:
        """Every input that the model reads, in the order of first use."""
        reserved_names = self.reserved_names
        names = tree.list_input_names(*self.all_nodes)
        return tuple(name for name in names if name not in reserved_names)

    @property
    def link_input_names(self) -> tuple[str, ...]:
        """The inputs that change the prediction at given indices, as a time scale does."""
        names = tree.list_input_names(*self.other_nodes)
        return tuple(name for name in names if name not in self.reserved_names)

    @property
    def horizons(self) -> SupportedHorizons | None:
        """None for a model that states no time."""
        return None

    @property
    def outcome_type(self) -> OutcomeType:
        return "event"

    @property
    def class_labels(self) -> tuple[str, ...]:
        """The classes of a multinomial or ordinal outcome, as `compute_class_risks` orders them."""
        return ()

    @property
    def has_risks(self) -> bool:
        """Whether the model predicts the risk of an event, and not only a score."""
        return self.outcome_type == "event"

    @property
    def has_fixed_horizon(self) -> bool:
        """Whether it predicts a binary outcome by one stated time."""
        return False

    @property
    def is_ranked_by_index(self) -> bool:
        """Whether the prognostic index orders patients as their risks do, at every horizon."""
        return self.recalibration is None

    @property
    def is_index_protective(self) -> bool:
        """Whether risk falls as the index rises."""
        return False

    @property
    def needs_format_2(self) -> bool:
        """Whether the model uses anything that format 1 lacks."""
        return bool(
            self.variables
            or self.population
            or self.recalibration
            or any(spec.optional or spec.quantity for spec in self.inputs.values())
            or _FORMAT_2_FUNCTIONS & tree.list_functions(*self.all_nodes)
        )

    def compute_linear_predictor(self, inputs: ModelInputs) -> FloatArray:
        """Return the linear predictor, or the total of points, for each row of `inputs`."""
        return self.equation.compute_linear_predictor(inputs)

    def iterate_design(self, inputs: ModelInputs) -> Iterator[tuple[EquationTerm, FloatArray]]:
        """Yield each of `all_terms` with its values, which have a row for each coefficient."""
        return ((term, evaluate_term(term.node, inputs)) for term in self.all_terms)

    def compute_risks(self, inputs: ModelInputs, time: float | None) -> FloatArray:
        """Return the risk of each row of `inputs` by `time`, which comes from `to_model_time`."""
        return self.recalibrate(self._compute_raw_risks(inputs, time), inputs)

    def compute_class_risks(self, inputs: ModelInputs) -> FloatArray:
        """Return a row of risks for each of `class_labels`, with a column for each patient."""
        raise InputError(f"The model {quote_text(self.name)} does not predict classes.")

    def get_index_regression(self) -> IndexRegression:
        """Return the regression that can refit the index. Raises NotEstimableError if none can."""
        return IndexRegression("logistic")

    def merge_equations(self) -> tuple[Equation, ...]:
        """Return one equation for each cause or class, on the scale of `get_index_regression`."""
        factor = self.get_index_regression().factor
        return tuple(equation.scale(factor) for equation in self.equations)

    def replace_terms(self, terms: Mapping[int, Mapping[str, tuple[float, ...]]]) -> Self:
        """Return an unchecked copy with other `terms`, keyed by position in `equations`."""
        return self.model_copy(update=describe_terms(terms[0]))

    def describe_link(self, time: float | None) -> dict[str, object]:
        """Return the name and parameters of the function from the indices to the prediction.

        It is the prediction at `time` and before recalibration, for a calculator to reproduce.
        """
        return {"name": self.kind}

    def recalibrate(self, risks: FloatArray, inputs: ModelInputs) -> FloatArray:
        """Return `risks` after any recalibration. Raises InputError if one is not then a risk."""
        if self.recalibration is None:
            return risks
        node = self.scope.parse(self.recalibration)
        [values] = TermEvaluator({**inputs, RISK_NAME: risks}, self.scope.nodes.values()).evaluate(
            node
        )
        if not (is_valid := (values >= 0) & (values <= 1)).all():
            index = int(is_valid.argmin())
            names = [name for name in tree.list_input_names(node) if name != RISK_NAME]
            result = "no number" if np.isnan(values[index]) else format_number(values[index], 4)
            raise InputError(
                f"The recalibration of the model {quote_text(self.name)} turns a risk of "
                f"{format_number(risks[index], 4)} into {result} at "
                f"{format_patient(names, inputs, index)}. It must give a risk from 0 to 1."
            )
        return values

    def check_equations(self) -> None:
        """Raise InputError if the model's terms, variables or baselines are invalid."""
        for name in self.scope.nodes:
            field = type(self).model_fields.get(name)
            # A missing scale is refused anyway, so a variable may have that natural name.
            if field and not field.is_required() and name != "scale":
                raise InputError(
                    f"{name} is under [variables], where it does not set the key {name}. Move it "
                    "above the first table or, if it is a variable, rename it."
                )
            if name in self.inputs or name in self.reserved_names:
                raise InputError(
                    f"The variable {quote_text(name)} shadows "
                    f"{'an input' if name in self.inputs else 'a reserved name'}. Rename it."
                )
        self._check_sections()
        if self.recalibration:
            with prefix_errors("recalibration"):
                self._check_recalibration(self.recalibration)

    @abstractmethod
    def _check_sections(self) -> None:
        """Raise InputError if a term or a baseline of this kind of model is invalid."""

    def _check_recalibration(self, text: str) -> None:
        node = self.parse_single_column(text)
        if not self.has_risks:
            raise InputError("This model has no risk of one event to recalibrate.")
        if RISK_NAME not in tree.list_input_names(node):
            raise InputError(f"The term must use {RISK_NAME}, the risk before recalibration.")
        if sum(RISK_NAME in tree.list_input_names(other) for other in self.all_nodes) > 1:
            raise InputError(f"{RISK_NAME} is the model's risk here, so rename that input.")

    def parse_single_column(self, text: str) -> Node:
        """Return the tree of a term that has one value. Raises InputError for a spline."""
        if tree.count_columns(node := self.scope.parse(text)) > 1:
            raise InputError(
                "A spline has several columns, so it cannot be used here. Write each of its parts, "
                "as in max(x - 2, 0)^3."
            )
        return node

    def _compute_raw_risks(self, inputs: ModelInputs, time: float | None) -> FloatArray:
        raise InputError(
            f"The model {quote_text(self.name)} predicts a {self.outcome_type} outcome, and not "
            "the risk of one event."
        )

    def _require_time(self, time: float | None) -> float:
        if time is None:
            raise InputError(f"The model {quote_text(self.name)} needs a horizon to give a risk.")
        return time


class InterceptModel(ModelBase, LinearTerms):
    """A model with one equation: an intercept plus terms."""

    intercept: FiniteFloat

    @property
    @override
    def equations(self) -> tuple[Equation, ...]:
        return (self.build_equation(self.intercept, self.scope),)

    @override
    def _check_sections(self) -> None:
        self.check_terms(self.scope)


class SingleHorizonModel(ModelBase):
    """A model whose outcome is observed at one time, which it may state."""

    horizon: PositiveFloat | None = None

    @property
    @override
    def has_fixed_horizon(self) -> bool:
        return self.horizon is not None

    @property
    @override
    def horizons(self) -> SupportedHorizons | None:
        if self.time_unit and self.horizon:
            return SupportedHorizons(self.time_unit, (self.horizon,))
        return None

    @model_validator(mode="after")
    def _check_time(self) -> Self:
        if (self.time_unit is None) != (self.horizon is None):
            raise ValueError("Give both horizon and time_unit, or neither.")
        return self
