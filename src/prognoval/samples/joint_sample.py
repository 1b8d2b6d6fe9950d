"""The samples of the metrics that take a multinomial, ordinal or continuous outcome as a whole.

They extend `RankedSample`, so weights, clusters, resamples and paired differences need no special
case. The inherited `is_case` splits the rows in two only for the small-sample and cluster
corrections of intervals, and no metric of these samples reads it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int8Array
from prognoval.core.cohort import Prediction
from prognoval.core.errors import NotEstimableError
from prognoval.core.formatting import quote_text
from prognoval.core.outcome import (
    ClassOutcome,
    ContinuousOutcome,
    EventOutcome,
    OutcomeKind,
)
from prognoval.samples.class_views import SUM_DECIMALS
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassSample(RankedSample):
    """Class risks and classes, ranked by the expected rank if the classes are ordered."""

    outcome: ClassOutcome
    """In the cohort's order."""
    codes: Int8Array
    class_risks: FloatArray
    """A row for each class, and a column for each ranked row."""

    @property
    def outcome_kind(self) -> OutcomeKind:
        return self.outcome.kind

    @cached_property
    def class_totals(self) -> FloatArray:
        """The total count of each class."""
        return self.sum_by_class(self.counts)

    def sum_by_class(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.codes, values, self.outcome.class_count).astype(np.float64)

    def check_all_classes(self) -> None:
        """Raise NotEstimableError if a class has no patients."""
        for index in np.flatnonzero(self.class_totals == 0):
            label = quote_text(self.outcome.classes[index])
            raise NotEstimableError(f"no patient is in the class {label}")


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousSample(RankedSample):
    """Measurements, ranked by their predictions, which are `ranking.values`."""

    observed: FloatArray

    @property
    def outcome_kind(self) -> OutcomeKind:
        return OutcomeKind.CONTINUOUS

    @cached_property
    def residuals(self) -> FloatArray:
        """The observed minus the predicted values."""
        return self.observed - self.ranking.values


def build_joint_sample(
    outcome: ClassOutcome | ContinuousOutcome, prediction: Prediction
) -> ClassSample | ContinuousSample:
    """Return the sample of `prediction`, with a count of 1 for each row.

    `prediction.values` is a vector for a continuous outcome, and otherwise a matrix with a row for
    each patient and a column for each class.
    """
    if isinstance(outcome, ContinuousOutcome):
        ranking = Ranking.from_prediction(prediction)
        base = _build_base(ranking, outcome.values > np.median(outcome.values))
        return ContinuousSample(
            *(ranking, base.time_grid, base.time_index, base.is_case, base.counts),
            observed=outcome.values.take(ranking.order),
        )
    class_risks = np.ascontiguousarray(prediction.values.T)
    if outcome.is_ordered:
        ranks = np.arange(outcome.class_count) @ class_risks / class_risks.sum(axis=0)
        order = np.argsort(ranks.round(SUM_DECIMALS - 2, out=ranks))
        ranking, class_risks = (
            Ranking(prediction, order, ranks.take(order)),
            class_risks.take(order, axis=1),
        )
    else:
        ranking = Ranking(prediction, np.arange(outcome.row_count), np.zeros(outcome.row_count))
    base = _build_base(ranking, outcome.is_case)
    return ClassSample(
        *(ranking, base.time_grid, base.time_index, base.is_case, base.counts),
        outcome=outcome,
        codes=outcome.codes.take(ranking.order),
        class_risks=class_risks,
    )


def _build_base(ranking: Ranking, is_case: BoolArray) -> RankedSample:
    return RankedSample.from_ranking(
        ranking, *build_time_grid(EventOutcome(is_case.view(np.int8)), None)
    )
