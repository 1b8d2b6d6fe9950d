"""Models of hazards: Cox, Fine-Gray and cause-specific."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self, override

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError, NotEstimableError, format_suggestion
from prognoval.core.formatting import (
    format_argument,
    quote_text,
)
from prognoval.core.inputs import ModelInputs
from prognoval.models.baseline import (
    BaselineHazard,
    SupportedHorizons,
    align_baselines,
    is_tabulated,
)
from prognoval.models.baseline_terms import (
    TIME_NAME,
    is_piecewise_constant,
)
from prognoval.models.equation import Equation, EquationTerm
from prognoval.models.fields import (
    PositiveFloat,
    PrintableText,
    StrictBool,
    TimeUnit,
    prefix_errors,
)
from prognoval.models.incidence import interpolate_incidence
from prognoval.models.integration import RiskIntegrator, add_time
from prognoval.models.kinds.base import (
    IndexRegression,
    ModelBase,
    describe_terms,
)
from prognoval.models.kinds.hazard_spec import HazardSpec
from prognoval.models.links import to_hazard_risk
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_term
from prognoval.terms.tree import Node

MAX_CAUSES = 10
MAX_EFFECT_CHANGES = 50


class HazardModel(ModelBase):
    """A model whose risk is the integral of one or more proportional hazards."""

    time_unit: TimeUnit
    time_scale: PrintableText | None = None
    """The input, such as age, that `t` counts. The risk runs from it to it plus the horizon."""
    max_horizon: PositiveFloat | None = None

    @property
    @abstractmethod
    def hazards(self) -> list[HazardSpec]:
        """The hazard of every cause, with the predicted cause first."""

    @property
    @abstractmethod
    def integrator(self) -> RiskIntegrator:
        """The parsed hazards, which give the risks if `is_continuous`."""

    @property
    def is_continuous(self) -> bool:
        """Whether it has a time scale or a continuous baseline, so that `t` is its time."""
        return bool(self.time_scale) or any(h.has_continuous_baseline for h in self.hazards)

    @property
    def has_time_varying_effects(self) -> bool:
        return self.is_continuous and any(
            hazard.baseline.input_names or hazard.effect_changes.size
            for hazard in self.integrator.hazards
        )

    @property
    @override
    def equations(self) -> tuple[Equation, ...]:
        return tuple(h.build_equation(0.0 - h.centring, self.scope) for h in self.hazards)

    @property
    @override
    def other_nodes(self) -> tuple[Node, ...]:
        baselines = (self.scope.parse(h.baseline_text) for h in self.hazards if h.baseline_text)
        time_scale = [tree.Input(self.time_scale)] if self.time_scale else []
        return *time_scale, *baselines, *super().other_nodes

    @property
    @override
    def reserved_names(self) -> frozenset[str]:
        return super().reserved_names.union([TIME_NAME] if self.is_continuous else [])

    @property
    @override
    def horizons(self) -> SupportedHorizons:
        limit = SupportedHorizons(self.time_unit, (self.max_horizon or math.inf,), True)
        if not self.is_continuous:
            return self._get_row_horizons().intersect(limit)
        start, end = self.integrator.time_range
        return SupportedHorizons(self.time_unit, (end - start,), True).intersect(limit)

    @property
    @override
    def is_ranked_by_index(self) -> bool:
        # One cause's index does not rank its risk, which the other causes change too.
        is_proportional = not (self.time_scale or self.has_time_varying_effects)
        return super().is_ranked_by_index and is_proportional and len(self.hazards) == 1

    @property
    @override
    def needs_format_2(self) -> bool:
        return super().needs_format_2 or self.is_continuous or self.max_horizon is not None

    @override
    def compute_linear_predictor(self, inputs: ModelInputs) -> FloatArray:
        """Return the index of the predicted cause at the moment of prediction."""
        return super().compute_linear_predictor(self._add_start_time(inputs))

    @override
    def iterate_design(self, inputs: ModelInputs) -> Iterator[tuple[EquationTerm, FloatArray]]:
        return super().iterate_design(self._add_start_time(inputs))

    @override
    def get_index_regression(self) -> IndexRegression:
        if self.time_scale:
            raise NotEstimableError(
                f"its time scale is {self.time_scale}, and the refit is on the time of follow-up"
            )
        if self.has_time_varying_effects:
            raise NotEstimableError("its effects vary with time, and the refit has constant ones")
        kind: Literal["cox", "fine_gray"] = "fine_gray" if self.kind == "fine_gray" else "cox"
        return IndexRegression(kind)

    def _add_start_time(self, inputs: ModelInputs) -> ModelInputs:
        if not self.has_time_varying_effects:
            return inputs
        start = tree.Input(self.time_scale) if self.time_scale else tree.Number(0.0)
        return add_time(inputs, evaluate_term(start, inputs)[0])

    @override
    def _compute_raw_risks(self, inputs: ModelInputs, time: float | None) -> FloatArray:
        if self.is_continuous:
            return self.integrator.compute_risks(inputs, self._require_time(time))
        return self._compute_row_risks(inputs, self._require_time(time))

    @override
    def describe_link(self, time: float | None) -> dict[str, object]:
        time = self._require_time(time)
        if self.is_continuous:
            return {"name": "integral", "horizon": time, **self.integrator.describe()}
        return {"name": "steps", **self._describe_steps(time)}

    @abstractmethod
    def _describe_steps(self, time: float) -> dict[str, object]:
        """Return only those rows of [time, cumulative hazard] that the risk by `time` needs."""

    @abstractmethod
    def _get_row_horizons(self) -> SupportedHorizons:
        """Return the horizons of baselines that are rows on the scale of follow-up."""

    @abstractmethod
    def _compute_row_risks(self, inputs: ModelInputs, time: float) -> FloatArray:
        """Return the risks from baselines that are rows on the scale of follow-up."""

    def _check_hazard(self, hazard: HazardSpec) -> None:
        hazard.check_terms(self.scope)
        if text := hazard.baseline_text:
            with prefix_errors(hazard.baseline_key):
                if TIME_NAME not in tree.list_input_names(self.parse_single_column(text)):
                    raise InputError("The term must use t. At one time, write [[time, value]].")
        elif hazard.baseline_hazard and hazard.baseline_hazard[0][0] and not self.time_scale:
            raise InputError("baseline_hazard must start at 0, unless time_scale names an input.")
        for text in hazard.terms if self.is_continuous else ():
            if not is_piecewise_constant(self.scope.parse(text)):
                raise InputError(
                    f"In the term {quote_text(text)}, t is time, which a term can only compare "
                    "with numbers, as in x * (t >= 5). Write a smooth time-varying effect in the "
                    "baseline. If t is an input, rename it."
                )

    def _check_time(self) -> None:
        if not self.horizons.times or self.horizons.times[-1] <= 0:
            raise InputError("The baselines and max_horizon leave no time to predict at.")
        if not self.is_continuous:
            return
        if self.time_scale in (*self.variables, *self.reserved_names):
            raise InputError("time_scale must name an input, and not a variable, t or risk.")
        if self.recalibration and TIME_NAME in tree.list_input_names(self.other_nodes[-1]):
            raise InputError("The recalibration cannot use t.")
        integrator = self.integrator
        if any(hazard.effect_changes.size > MAX_EFFECT_CHANGES for hazard in integrator.hazards):
            raise InputError(f"The terms compare t with more than {MAX_EFFECT_CHANGES} numbers.")
        if not self.time_scale:
            # With no last horizon, later times are checked when risks are computed.
            last_time = self.horizons.times[-1]
            integrator.check_baselines(last_time if math.isfinite(last_time) else 1.0)


class ProportionalHazardsModel(HazardModel, HazardSpec):
    """Risk = 1 - exp(-baseline cumulative hazard * exp(index)), for Cox and Fine-Gray alike."""

    kind: Literal["cox", "fine_gray"]

    @property
    @override
    def hazards(self) -> list[HazardSpec]:
        return [self]

    @property
    @override
    def integrator(self) -> RiskIntegrator:
        return RiskIntegrator([self.build_hazard(self.scope, allows_steps=True)], self.time_scale)

    @override
    def _get_row_horizons(self) -> SupportedHorizons:
        times = tuple(time for time in self.baseline.times.tolist() if time)
        return SupportedHorizons(
            self.time_unit, times[-1:] if self.step_function else times, self.step_function
        )

    @override
    def _describe_steps(self, time: float) -> dict[str, object]:
        rows = [[time, self.baseline.get_cumulative_hazard(time)]]
        return {"baselines": [rows], "product_limit": False}

    @override
    def _compute_row_risks(self, inputs: ModelInputs, time: float) -> FloatArray:
        return to_hazard_risk(self.compute_linear_predictor(inputs), self.baseline, time)

    @override
    def _check_sections(self) -> None:
        if self.time_scale and self.kind == "fine_gray":
            raise InputError(
                "A subdistribution hazard gives no risk from a later start, so a Fine-Gray model "
                'has no time_scale. Use kind = "cause_specific".'
            )
        self._check_hazard(self)
        self._check_time()


class CauseSpecificModel(HazardModel):
    """A hazard for each cause, joined into one cause's risk by the Aalen-Johansen formula."""

    kind: Literal["cause_specific"]
    cause: PrintableText
    """The name of the cause whose risk is predicted."""
    causes: Annotated[dict[str, HazardSpec], Field(min_length=2, max_length=MAX_CAUSES)]
    product_limit: StrictBool | None = None
    """True if the baselines jump at event times, and false if they tabulate continuous hazards.
    None infers it."""
    _publication_min_cell: int | None = PrivateAttr(None)
    """Set while the baselines jump at patients' event times, which `publish` must not write."""

    @property
    def publication_min_cell(self) -> int | None:
        return self._publication_min_cell

    def mark_event_times(self, min_cell: int) -> None:
        """Record that the baselines must be tabulated under `min_cell` before publication."""
        self._publication_min_cell = min_cell

    @property
    def uses_product_limit(self) -> bool:
        if self.product_limit is not None:
            return self.product_limit
        if any(h.has_continuous_baseline or not h.step_function for h in self.hazards):
            return False
        # Only a fitted model has a fingerprint, and its baselines list its event times.
        if self.development and self.development.fingerprint:
            return True
        return not is_tabulated([hazard.baseline for hazard in self.causes.values()])

    def get_baselines(self, horizon: float) -> list[BaselineHazard]:
        """Return the baselines to integrate up to `horizon`, in the order of `hazards`."""
        baselines = [hazard.baseline for hazard in self.hazards]
        return baselines if self.uses_product_limit else align_baselines(baselines, horizon)

    @property
    @override
    def hazards(self) -> list[HazardSpec]:
        return [self.causes[cause] for cause in self.cause_names]

    @property
    def cause_names(self) -> list[str]:
        """The name of every cause, with the predicted cause first."""
        return sorted(self.causes, key=self.cause.__ne__)

    @property
    @override
    def integrator(self) -> RiskIntegrator:
        product_limit = self.uses_product_limit
        hazards = [h.build_hazard(self.scope, allows_steps=product_limit) for h in self.hazards]
        return RiskIntegrator(hazards, self.time_scale, product_limit)

    @property
    @override
    def all_terms(self) -> tuple[EquationTerm, ...]:
        equations = dict(zip(self.cause_names, self.equations, strict=True))
        return tuple(term for cause in self.causes for term in equations[cause].terms)

    @override
    def replace_terms(self, terms: Mapping[int, Mapping[str, tuple[float, ...]]]) -> Self:
        causes = {
            self.cause_names[position]: self.hazards[position].model_copy(
                update=describe_terms(new)
            )
            for position, new in terms.items()
        }
        return self.model_copy(update={"causes": self.causes | causes})

    @override
    def _get_row_horizons(self) -> SupportedHorizons:
        last = min(float(hazard.baseline.times[-1]) for hazard in self.causes.values())
        return SupportedHorizons(self.time_unit, (last,), includes_earlier=True)

    @override
    def _describe_steps(self, time: float) -> dict[str, object]:
        baselines = [
            np.column_stack([b.times, b.cumulative_hazards])[: b.count_steps(time)].tolist()
            for b in self.get_baselines(time)
        ]
        return {"baselines": baselines, "product_limit": self.uses_product_limit}

    @override
    def _compute_row_risks(self, inputs: ModelInputs, time: float) -> FloatArray:
        return interpolate_incidence(
            [equation.compute_linear_predictor(inputs) for equation in self.equations],
            self.get_baselines(time),
            time,
            product_limit=self.uses_product_limit,
        )

    @override
    def _check_sections(self) -> None:
        for name, hazard in self.causes.items():
            with prefix_errors(f"causes.{format_argument(name)}"):
                self._check_hazard(hazard)
        self._check_time()

    @model_validator(mode="after")
    def _check_causes(self) -> Self:
        if self.cause not in self.causes:
            hint = format_suggestion(self.cause, self.causes)
            raise ValueError(f"The cause {quote_text(self.cause)} is not among the causes.{hint}")
        for name, hazard in self.causes.items():
            if self.product_limit and hazard.has_continuous_baseline:
                raise ValueError(
                    f"The baseline of {quote_text(name)} is continuous, so remove product_limit."
                )
            is_interpolated = hazard.has_continuous_baseline or (
                self.time_scale and not self.product_limit
            )
            if not (hazard.step_function or is_interpolated):
                raise ValueError(
                    f"The risk depends on the timing of each cause, so {quote_text(name)} needs "
                    "its baseline at every event time, or at several times, with step_function = "
                    "true."
                )
        return self
