"""The optional tables of a model file, which every kind of model shares."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from prognoval.cohort.columns.levels import Level, find_exact_spellings
from prognoval.core.formatting import format_list, format_number
from prognoval.core.quantities import QUANTITIES
from prognoval.io import limits
from prognoval.io.text import MISSING_SPELLINGS
from prognoval.models.fields import (
    BoundFloat,
    FiniteFloat,
    NonNegativeFloat,
    NonNegativeInt,
    NumberOrText,
    PositiveFloat,
    PrintableText,
    Probability,
    StrictBool,
    TomlRecord,
)
from prognoval.models.printed_numbers import PrintedNumber, parse_printed_number

# The largest error from rounding one proportion to an integer percentage.
_PROPORTION_ROUNDING_ERROR = 0.005


class InputDefinition(TomlRecord):
    """The label, unit and permitted values of one input."""

    label: PrintableText | None = None
    unit: PrintableText | None = None
    quantity: PrintableText | None = None
    """What is measured, such as creatinine, which lets `unit` be checked and converted."""
    levels: Annotated[tuple[NumberOrText, ...], Field(max_length=limits.MAX_LEVELS)] = ()
    """All text, or all numbers."""
    range: tuple[BoundFloat, BoundFloat] | None = None
    integer: StrictBool = False
    """The calculator accepts only whole numbers."""
    date: StrictBool = False
    """Its values are dates in calendar years, and the calculator asks for a date."""
    optional: StrictBool = False
    """It may be missing, and the model's terms or strata say what happens then."""

    @property
    def is_text(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[0], str)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.range and self.levels:
            raise ValueError("Give levels or a range, not both.")
        if self.quantity:
            self._check_quantity(self.quantity)
        if self.integer + self.date + bool(self.levels) > 1:
            raise ValueError("Give only one of levels, integer = true and date = true.")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("Write the range as [lowest, highest].")
        if len(set(map(type, self.levels))) > 1:
            raise ValueError("The levels must be all text or all numbers.")
        exact = find_exact_spellings(map(str, self.levels))
        if len({Level.from_value(level, exact).key for level in self.levels}) < len(self.levels):
            raise ValueError("Two levels are the same, apart from letter case or spelling.")
        for level in self.levels:
            if str(level).strip().lower() in MISSING_SPELLINGS:
                raise ValueError(f'In data, "{level}" means missing. Give the level another name.')
        return self

    def _check_quantity(self, name: str) -> None:
        if name not in QUANTITIES:
            raise ValueError(f"The quantity must be {format_list([*QUANTITIES], 'or')}.")
        if self.levels or self.date:
            raise ValueError("A quantity is for a measurement, and not for levels or a date.")
        if not QUANTITIES[name].find_unit(self.unit or ""):
            units = format_list([*QUANTITIES[name].factors], "or")
            raise ValueError(f"The quantity {name} needs a unit of {units}.")


class WorkedPatient(TomlRecord):
    """An example patient whose prediction the model's source prints."""

    inputs: dict[str, NumberOrText]
    horizon: PositiveFloat | None = None
    risk: PrintedNumber | None = None
    index: PrintedNumber | None = None
    points: FiniteFloat | None = None
    risks: dict[str, PrintedNumber] = Field(default_factory=dict)
    """The risks of some classes of a multinomial or ordinal outcome."""
    prediction: PrintedNumber | None = None
    tolerance: PositiveFloat | None = None
    """The absolute tolerance. It defaults to half a unit in the last printed digit."""

    @model_validator(mode="after")
    def _check_expected_values(self) -> Self:
        if not (self.risk or self.index or self.risks or self.prediction) and self.points is None:
            raise ValueError("Give the patient's risk, index or points, or risks or prediction.")
        for printed_risk in filter(None, [self.risk, *self.risks.values()]):
            risk, margin = parse_printed_number(printed_risk)
            if not 0 <= risk <= 1 or margin >= 0.5:
                raise ValueError('Write the risk as a decimal or a percentage: 0.20 or "20%".')
        return self


class GroupDefinition(TomlRecord):
    """Risk groups. A patient who is exactly at a cut belongs to the group above it."""

    on: Literal["risk", "index", "points"]
    cuts: Annotated[tuple[FiniteFloat, ...], Field(min_length=1, max_length=limits.MAX_LABELS - 1)]
    labels: tuple[PrintableText, ...]
    """From the lowest values to the highest."""
    horizon: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check_cuts(self) -> Self:
        if any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("Each cut must be above the one before.")
        if not len(set(self.labels)) == len(self.labels) == len(self.cuts) + 1:
            raise ValueError(f"These cuts need {len(self.cuts) + 1} labels, all different.")
        if self.on == "risk" and not (self.cuts[0] > 0 and self.cuts[-1] < 1):
            raise ValueError("Cuts on the risk lie between 0 and 1. Write 20% as 0.2.")
        if self.on != "risk" and self.horizon:
            raise ValueError("A horizon is only for cuts on the risk.")
        return self


class PerformanceClaim(TomlRecord):
    """A performance estimate that the model's developers reported."""

    measure: PrintableText
    stage: Literal["apparent", "corrected"]
    estimate: FiniteFloat
    se: NonNegativeFloat | None = None
    lower: FiniteFloat | None = None
    upper: FiniteFloat | None = None
    level: Annotated[FiniteFloat, Field(ge=0.5, lt=1)] = 0.95
    horizon: PositiveFloat | None = None
    threshold: FiniteFloat | None = None

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if self.lower is None and self.upper is None:
            return self
        if self.lower is None or self.upper is None:
            raise ValueError("Give both lower and upper, or neither.")
        if not self.lower <= self.estimate <= self.upper:
            raise ValueError("The estimate must lie between lower and upper.")
        return self


class MeanAndSd(TomlRecord):
    """The mean and standard deviation of a variable."""

    mean: FiniteFloat
    sd: NonNegativeFloat


class InputDistribution(TomlRecord):
    """The distribution of one input in the development cohort."""

    mean: FiniteFloat | None = None
    sd: NonNegativeFloat | None = None
    shares: dict[str, Probability] = Field(default_factory=dict)
    """By level. A level that is a number is written as it would be typed."""

    @model_validator(mode="after")
    def _check_summary(self) -> Self:
        if (self.mean is None) != (self.sd is None) or (self.mean is None) != bool(self.shares):
            raise ValueError("Give a mean and an sd, or the levels' shares.")
        total = sum(self.shares.values())
        if self.shares and abs(total - 1) > _PROPORTION_ROUNDING_ERROR * len(self.shares) + 1e-9:
            raise ValueError(f"The shares add up to {format_number(total)}, not 1.")
        return self


class DevelopmentRecord(TomlRecord):
    """The description of the cohort in which the model was developed."""

    patients: Annotated[NonNegativeInt, Field(ge=1)] | None = None
    events: NonNegativeInt | None = None
    fingerprint: PrintableText | None = None
    landmark: NonNegativeFloat | None = None
    """The time at which its patients were still at risk, and from which its times are counted."""
    index: MeanAndSd | None = None
    """The distribution of the linear predictor, including its intercept or centring."""
    inputs: dict[str, InputDistribution] = Field(default_factory=dict)
    claims: Annotated[tuple[PerformanceClaim, ...], Field(max_length=1_000)] = ()

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.patients and (self.events or 0) > self.patients:
            raise ValueError("There are more events than patients.")
        return self
