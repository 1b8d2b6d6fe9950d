"""One model's predictions, sorted once for all metrics and replicates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int64Array
from prognoval.core.cohort import Prediction
from prognoval.stats.mixed_rounding import infer_coarsest_rounding
from prognoval.stats.rounding import Rounding

LOG_CLIP = 1e-12
"""The smallest distance of a risk from 0 and 1, on a log or logit scale."""


@dataclass(frozen=True, eq=False)
class Ranking:
    """A prediction's `values` in ascending order."""

    prediction: Prediction
    order: Int64Array
    """The cohort's rows, from the lowest prediction to the highest."""
    values: FloatArray

    @classmethod
    def from_prediction(cls, prediction: Prediction) -> Ranking:
        order = np.argsort(prediction.values)
        if prediction.groups and (np.diff(prediction.groups.codes[order]) < 0).any():
            # Totals of points may share a risk and yet lie in different groups.
            order = np.lexsort((prediction.groups.codes, prediction.values))
        return cls(prediction, order, prediction.values.take(order))

    @cached_property
    def is_tie_end(self) -> BoolArray:
        """True for the last row of each distinct value."""
        return np.append(self.values[1:] != self.values[:-1], True)

    @cached_property
    def rounding(self) -> Rounding | None:
        """Set for rounded risks that include 0 or 1."""
        return infer_coarsest_rounding(self.values) if self.prediction.kind == "risk" else None

    @cached_property
    def unrounded(self) -> FloatArray:
        """The risks that metrics on a logit or log scale use."""
        return self.unround(self.values)

    def unround(self, risk: FloatArray) -> FloatArray:
        """Return the mean risk that `risk` represents under `rounding`, or else `risk` itself."""
        return self.rounding.unround(risk) if self.rounding else risk

    @cached_property
    def logit(self) -> FloatArray:
        return logit(self.unrounded)

    @cached_property
    def cloglog(self) -> FloatArray:
        return cloglog(self.unrounded)

    def find_first_at_least(self, value: float) -> int:
        """Return the index of the first ranked row whose prediction is at least `value`."""
        return int(self.values.searchsorted(value))

    def convert_scale(self, value: float) -> float:
        """Convert `value` from the ranked scale to the user's scale, or back."""
        return 0.0 - value if self.prediction.is_negated else value


def clip_risk(risk: FloatArray) -> FloatArray:
    """Return `risk` clipped to `LOG_CLIP` from 0 and 1."""
    return np.clip(risk, LOG_CLIP, 1 - LOG_CLIP)


def logit(risk: FloatArray) -> FloatArray:
    """Return the log odds of the clipped `risk`."""
    odds = clip_risk(risk)
    odds /= 1 - odds
    return np.log(odds, out=odds)


def cloglog(risk: FloatArray) -> FloatArray:
    """Return log(-log(1 - risk)) of the clipped `risk`."""
    return np.log(-np.log1p(-clip_risk(risk)))
