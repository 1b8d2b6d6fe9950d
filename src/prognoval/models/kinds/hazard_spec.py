"""One proportional hazard of a model file: its terms, and its baseline in any form."""

from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Discriminator, Field, Tag, model_validator

from prognoval.core.formatting import format_exact, format_list
from prognoval.models.baseline import BaselineHazard
from prognoval.models.baseline_terms import BaselineTerm, to_cumulative_hazard
from prognoval.models.fields import (
    UNION_TAGS,
    FiniteFloat,
    NonNegativeFloat,
    PositiveFloat,
    PrintableText,
    StrictBool,
)
from prognoval.models.integration import Hazard
from prognoval.models.kinds.base import LinearTerms
from prognoval.terms.variables import VariableScope

MAX_STEPS = 100_000
BASELINE_KEYS = (
    "baseline_survival",
    "baseline_risk",
    "baseline_cumulative_hazard",
    "baseline_hazard",
)

type BaselineRows = Annotated[
    tuple[tuple[NonNegativeFloat, NonNegativeFloat], ...], Field(min_length=1, max_length=MAX_STEPS)
]
type HazardRows = Annotated[
    tuple[tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat], ...],
    Field(min_length=1, max_length=MAX_STEPS),
]
type RowsOrTerm = Annotated[
    Annotated[BaselineRows, Tag(UNION_TAGS[0])] | Annotated[PrintableText, Tag(UNION_TAGS[1])],
    Discriminator(lambda value: UNION_TAGS[isinstance(value, str)]),
]


class HazardSpec(LinearTerms):
    """A proportional hazard: one of the baselines, times exp(sum of terms - centring)."""

    terms_are: Literal["coefficients", "hazard_ratios"] = "coefficients"
    centring: FiniteFloat
    step_function: StrictBool = False
    baseline_survival: RowsOrTerm | None = None
    baseline_risk: RowsOrTerm | None = None
    baseline_cumulative_hazard: RowsOrTerm | None = None
    baseline_hazard: HazardRows | None = None
    """Rows of [from, to, rate]."""
    constant_hazard_until: PositiveFloat | None = None
    """The time from which a baseline term holds."""

    @property
    def baseline_key(self) -> str:
        return next(key for key in BASELINE_KEYS if getattr(self, key))

    @property
    def baseline_text(self) -> str | None:
        """The baseline if it is a term in `t`, and otherwise None."""
        return value if isinstance(value := getattr(self, self.baseline_key), str) else None

    @property
    def has_continuous_baseline(self) -> bool:
        """Whether the baseline is a term or a table of rates, and so is known at every time."""
        return bool(self.baseline_text or self.baseline_hazard)

    @property
    def baseline(self) -> BaselineHazard:
        """The baseline of a hazard that has no `baseline_text`."""
        columns = np.array(getattr(self, self.baseline_key), np.float64).T
        if self.baseline_hazard:
            starts, ends, rates = columns
            hazards = np.append(0, np.cumsum(rates * (ends - starts)))
            return BaselineHazard(np.append(starts[0], ends), hazards, is_step_function=False)
        hazards = to_cumulative_hazard(self.baseline_key, columns[1])
        return BaselineHazard(columns[0], hazards, self.step_function)

    def build_hazard(self, scope: VariableScope, *, allows_steps: bool) -> Hazard:
        """Return the parsed hazard. Without `allows_steps`, rows are always interpolated."""
        equation = self.build_equation(0.0 - self.centring, scope)
        if text := self.baseline_text:
            start, shared_nodes = self.constant_hazard_until or 0.0, equation.shared_nodes
            term = BaselineTerm(self.baseline_key, scope.parse(text), start, shared_nodes)
            return Hazard(equation, term)
        is_step_function = allows_steps and self.step_function
        return Hazard(equation, replace(self.baseline, is_step_function=is_step_function))

    @model_validator(mode="after")
    def _check_baseline(self) -> Self:
        if sum(bool(getattr(self, key)) for key in BASELINE_KEYS) != 1:
            raise ValueError(
                f"Give one of {format_list(BASELINE_KEYS[:-1], 'or')}, as [[time, value], ...] or "
                "as a term in t, or else baseline_hazard, as [[from, to, rate], ...]."
            )
        if self.step_function and self.has_continuous_baseline:
            raise ValueError("step_function is only for a baseline of [time, value] rows.")
        if self.constant_hazard_until and not self.baseline_text:
            raise ValueError("constant_hazard_until is only for a baseline that is a term in t.")
        if any(row[1] != following[0] for row, following in pairwise(self.baseline_hazard or ())):
            raise ValueError("Each row of baseline_hazard must start where the last one ends.")
        if not self.baseline_text:
            self._check_rows()
        return self

    def _check_rows(self) -> None:
        with np.errstate(all="ignore"):
            times, hazards = self.baseline.times, self.baseline.cumulative_hazards
        if not (np.isfinite(hazards) & (hazards >= 0)).all() or not hazards.any():
            raise ValueError(
                f"{self.baseline_key} is out of range. Write [[time, value], ...], with a survival "
                "or a risk between 0 and 1, and a hazard above 0."
            )
        if (np.diff(times) <= 0).any() or times[-1] == 0:
            raise ValueError(f"The times in {self.baseline_key} must increase, and end above 0.")
        if (is_decreasing := np.diff(hazards) < 0).any():
            direction = "rises" if self.baseline_survival else "falls"
            time = format_exact(times[1:][is_decreasing][0])
            raise ValueError(
                f"{self.baseline_key} {direction} at time {time}, but it must be monotone."
            )
        if self.step_function and len(times) == 1:
            raise ValueError("A baseline at one time is not a step function.")
