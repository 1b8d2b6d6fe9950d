"""Clinical quantities, with their units and the values that reveal a wrong unit."""

import math
import unicodedata
from dataclasses import dataclass, field

from prognoval.core.errors import InputError
from prognoval.core.formatting import format_list, quote_text
lazy from prognoval.core.arrays import FloatArray

# 100.4 F must convert to exactly 38 C, since a score may have a cut there.
_DECIMALS = 10


def fold_unit(text: str) -> str:
    """Return a key that ignores letter case, punctuation, and the spelling of micro."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u03bc", "u")
    return "".join(character for character in folded if character.isalnum() or character == "%")


@dataclass(frozen=True)
class Quantity:
    """A measurement that is recorded in several units."""

    factors: dict[str, float]
    """The size of each unit in the base unit, which is first."""
    possible_range: tuple[float, float]
    """The values that a patient can have, in the base unit."""
    median_range: tuple[float, float] = (-math.inf, math.inf)
    """The medians that a cohort is likely to have, in the base unit."""
    zero_points: dict[str, float] = field(default_factory=dict)
    """The value in each unit at which the base unit is 0, unless that is 0."""

    @property
    def base_unit(self) -> str:
        return next(iter(self.factors))

    def find_unit(self, text: str) -> str | None:
        """Return the standard spelling of the unit `text`, or None if it is not one of these."""
        return next((unit for unit in self.factors if fold_unit(unit) == fold_unit(text)), None)

    def parse_unit(self, text: str) -> str:
        """Return the standard spelling of the unit `text`. Raises InputError if it is unknown."""
        if (unit := self.find_unit(text)) is None:
            units = format_list([*self.factors], "or")
            raise InputError(f"The unit must be {units}, and not {quote_text(text)}.")
        return unit

    def convert(self, values: FloatArray, source_unit: str, target_unit: str) -> FloatArray:
        """Return `values`, which are in `source_unit`, in `target_unit`."""
        if source_unit == target_unit:
            return values
        base_values = (values - self.zero_points.get(source_unit, 0)) * self.factors[source_unit]
        converted = base_values / self.factors[target_unit] + self.zero_points.get(target_unit, 0)
        return converted.round(_DECIMALS)


_CHOLESTEROL_UNITS = {"mg/dL": 1, "mmol/L": 38.67, "g/L": 100}

QUANTITIES = frozendict(
    age=Quantity({"years": 1, "months": 1 / 12, "days": 1 / 365.25}, (0, 125)),
    albumin=Quantity({"g/dL": 1, "g/L": 0.1}, (0.3, 8)),
    bilirubin=Quantity({"mg/dL": 1, "umol/L": 1 / 17.1}, (0, 90), (0.2, 8)),
    blood_pressure=Quantity({"mmHg": 1, "cmHg": 10, "kPa": 7.50062}, (20, 400)),
    calcium=Quantity({"mg/dL": 1, "mmol/L": 4.008}, (3.5, 25)),
    creatinine=Quantity({"mg/dL": 1, "umol/L": 1 / 88.4, "mg/L": 0.1}, (0.05, 40), (0.2, 6)),
    egfr=Quantity({"mL/min/1.73m2": 1, "mL/s/1.73m2": 60}, (0, 300), (4, 160)),
    glucose=Quantity({"mg/dL": 1, "mmol/L": 18.016, "g/L": 100}, (15, 2_000), (60, 400)),
    haemoglobin=Quantity({"g/dL": 1, "g/L": 0.1, "mmol/L": 1.611}, (1, 28), (9.5, 19)),
    hba1c=Quantity({"mmol/mol": 1, "%": 1 / 0.09148}, (15, 250), zero_points={"%": 2.152}),
    hdl_cholesterol=Quantity(_CHOLESTEROL_UNITS, (5, 250), (28, 90)),
    height=Quantity({"cm": 1, "m": 100, "in": 2.54}, (20, 275), (100, 200)),
    monovalent_ion=Quantity({"mmol/L": 1, "mEq/L": 1}, (0, 250)),
    phosphate=Quantity({"mg/dL": 1, "mmol/L": 3.097}, (0.3, 30), (2.4, 7)),
    psa=Quantity({"ng/mL": 1, "ug/L": 1}, (0, 100_000)),
    saturation=Quantity({"%": 1, "fraction": 100}, (5, 100)),
    temperature=Quantity({"C": 1, "F": 5 / 9}, (10, 47), zero_points={"F": 32}),
    total_cholesterol=Quantity(_CHOLESTEROL_UNITS, (30, 2_000), (120, 400)),
    triglycerides=Quantity({"mg/dL": 1, "mmol/L": 88.57}, (10, 4_000), (50, 600)),
    urea=Quantity({"mmol/L": 1, "BUN_mg/dL": 0.357, "urea_mg/dL": 0.1665}, (0.1, 200), (2, 13)),
    urine_acr=Quantity({"mg/g": 1, "mg/mmol": 8.84}, (0, 100_000), (10, 5_000)),
    weight=Quantity({"kg": 1, "lb": 0.45359237}, (0.2, 650), (30, 125)),
)
