"""The binary problems within a multinomial or ordinal outcome: classes, splits and pairs."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.core.cohort import Prediction
from prognoval.core.outcome import ClassOutcome, EventOutcome

SUM_DECIMALS = 14
"""Sums of risks are rounded to this, so that 0.1 + 0.2 ties with 0.3."""


@dataclass(frozen=True)
class ClassView:
    """The classes from index `start` up to `end`, against all the others."""

    label: str
    """The `outcome_class` of its estimates."""
    start: int
    end: int

    def to_binary_outcome(self, outcome: ClassOutcome) -> EventOutcome:
        """Return whether each row of `outcome` is in these classes."""
        is_case = (outcome.codes >= self.start) & (outcome.codes < self.end)
        return EventOutcome(is_case.view(np.int8), coding=outcome.coding)

    def compute_risks(self, class_risks: FloatArray) -> FloatArray:
        """Return each row's risk of these classes, from a matrix with a column for each class."""
        if self.end == self.start + 1:
            return np.ascontiguousarray(class_risks[:, self.start])
        total: FloatArray = class_risks[:, self.start : self.end].sum(axis=1).round(SUM_DECIMALS)
        return np.minimum(total, 1.0, out=total)

    def to_binary_prediction(self, prediction: Prediction) -> Prediction:
        return replace(prediction, kind="risk", values=self.compute_risks(prediction.values))


@dataclass(frozen=True)
class ClassPair:
    """The class at index `first` against that at `second`, among the patients of those two."""

    label: str
    """The `outcome_class` of its estimates."""
    first: int
    second: int

    def find_rows(self, outcome: ClassOutcome) -> Int64Array:
        """Return the indices of the rows in either class."""
        return np.flatnonzero((outcome.codes == self.first) | (outcome.codes == self.second))

    def to_binary_outcome(self, outcome: ClassOutcome) -> EventOutcome:
        """Return whether each row is in the first class. `outcome` must hold only `find_rows`."""
        return EventOutcome((outcome.codes == self.first).view(np.int8), coding=outcome.coding)

    def compute_scores(self, class_risks: FloatArray) -> FloatArray:
        """Return the risk of the first class given one of the two, or 0.5 if both risks are 0."""
        first = class_risks[:, self.first]
        total = first + class_risks[:, self.second]
        scores: FloatArray = np.divide(first, total, out=np.full(total.size, 0.5), where=total > 0)
        return scores.round(SUM_DECIMALS, out=scores)

    def to_binary_prediction(self, prediction: Prediction) -> Prediction:
        return replace(prediction, kind="score", values=self.compute_scores(prediction.values))


def format_view_labels(classes: tuple[str, ...], is_ordered: bool) -> tuple[str, ...]:
    """Return the label of each class, or of each split if the `classes` are ordered."""
    return tuple(f">= {label}" for label in classes[1:]) if is_ordered else classes


def list_class_views(outcome: ClassOutcome) -> list[ClassView]:
    """Return each class against the rest or, for an ordinal `outcome`, each split."""
    labels = format_view_labels(outcome.classes, outcome.is_ordered)
    if outcome.is_ordered:
        return [
            ClassView(label, index, outcome.class_count) for index, label in enumerate(labels, 1)
        ]
    return [ClassView(label, index, index + 1) for index, label in enumerate(labels)]


def list_class_pairs(outcome: ClassOutcome) -> list[ClassPair]:
    """Return each pair of classes that both have patients."""
    labels = outcome.classes
    return [
        ClassPair(f"{labels[first]} vs {labels[second]}", first, second)
        for first, second in combinations(np.flatnonzero(outcome.class_sizes).tolist(), 2)
    ]
