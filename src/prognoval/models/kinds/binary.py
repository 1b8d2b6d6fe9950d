"""Models of a binary outcome: logistic regression, and scores of points."""

from itertools import pairwise
from typing import Annotated, Literal, Self, override

import numpy as np
from pydantic import Field, field_validator, model_validator

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import InputError
from prognoval.core.formatting import format_exact, quote_text
from prognoval.core.inputs import ModelInputs
from prognoval.models.fields import BoundFloat, FiniteFloat, StrictBool
from prognoval.models.kinds.base import InterceptModel, SingleHorizonModel
from prognoval.models.links import to_logistic_risk

POINTS_DECIMALS = 9


class LogisticModel(SingleHorizonModel, InterceptModel):
    """Risk = 1 / (1 + exp(-index))."""

    kind: Literal["logistic"]
    terms_are: Literal["coefficients", "odds_ratios"] = "coefficients"

    @override
    def _compute_raw_risks(self, inputs: ModelInputs, time: float | None) -> FloatArray:
        return to_logistic_risk(self.compute_linear_predictor(inputs))


class PointsModel(SingleHorizonModel, InterceptModel):
    """A score, whose index is the total of its points."""

    kind: Literal["points"]
    terms_are: Literal["points"] = "points"
    intercept: FiniteFloat = 0.0
    lower_is_riskier: StrictBool = False
    risks: Annotated[tuple[tuple[BoundFloat, ...], ...], Field(max_length=10_000)] = ()
    """Rows of [points, risk] or of [from, to, risk]."""
    interpolate: StrictBool = False
    """A total between two rows has a risk on the line between theirs. If not, it is refused."""

    @property
    def bands(self) -> tuple[tuple[float, float, float], ...]:
        """The lowest and highest total of each row, both included, and its risk."""
        return tuple((row[0], row[-2], row[-1]) for row in self.risks)

    @property
    @override
    def has_risks(self) -> bool:
        return bool(self.risks)

    @property
    @override
    def is_index_protective(self) -> bool:
        return self.lower_is_riskier

    @override
    def compute_linear_predictor(self, inputs: ModelInputs) -> FloatArray:
        # Points of 0.1 and 0.2 must tie with 0.3, and find its row in the table.
        return np.round(super().compute_linear_predictor(inputs), POINTS_DECIMALS)

    @override
    def _compute_raw_risks(self, inputs: ModelInputs, time: float | None) -> FloatArray:
        if not self.risks:
            raise InputError(
                f"The model {quote_text(self.name)} has no table of risks, only points."
            )
        totals = self.compute_linear_predictor(inputs)
        lowest, highest, risks = np.array(self.bands).T
        row = np.searchsorted(lowest, totals, side="right") - 1
        is_between_rows = totals > highest[row]
        is_unlisted = (row < 0) | (totals > highest[-1] if self.interpolate else is_between_rows)
        if is_unlisted.any():
            row_index = int(is_unlisted.argmax())
            raise InputError(
                f"The patient at {inputs.format_location(row_index)} has "
                f"{format_exact(totals[row_index])} points, for which the model "
                f"{quote_text(self.name)} lists no risk. Check that row, or add the total to the "
                "model's risks."
            )
        patient_risks: FloatArray = risks[row]
        lower_row = row[is_between_rows]
        fraction = (totals[is_between_rows] - highest[lower_row]) / (
            lowest[lower_row + 1] - highest[lower_row]
        )
        patient_risks[is_between_rows] += fraction * (risks[lower_row + 1] - risks[lower_row])
        return patient_risks

    @override
    def describe_link(self, time: float | None) -> dict[str, object]:
        return {"name": self.kind, "rows": self.bands, "interpolate": self.interpolate}

    @field_validator("risks")
    @classmethod
    def _check_rows(cls, rows: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        if any(len(row) not in (2, 3) or row[0] > row[-2] for row in rows):
            raise ValueError("Write each row as [points, risk] or as [from, to, risk].")
        if any(not 0 <= row[-1] <= 1 for row in rows):
            raise ValueError("A risk lies between 0 and 1. Write 20% as 0.2.")
        if any(previous[-2] >= row[0] for previous, row in pairwise(rows)):
            raise ValueError("Each row's points must be above those of the row before.")
        return rows

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        if not self.risks and (self.interpolate or self.horizon):
            raise ValueError("interpolate and horizon are for a score with a table of risks.")
        return self
