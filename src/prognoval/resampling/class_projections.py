"""Turns a model's class risks into the predictions of one binary problem."""

from dataclasses import dataclass, replace

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray
from prognoval.samples.class_views import ClassPair, ClassView
from prognoval.samples.ranked_sample import RankedSample

_EXCLUDED_SCORE = -1.0


@dataclass(frozen=True, eq=False)
class PairProjection:
    """A pair of classes, in a sample that keeps every row so that it shares the resamples."""

    pair: ClassPair
    is_in_pair: BoolArray

    @property
    def label(self) -> str:
        return self.pair.label

    def compute_risks(self, class_risks: FloatArray) -> FloatArray:
        """Return the pair's conditional risks, and a negative score for rows of other classes."""
        return np.where(self.is_in_pair, self.pair.compute_scores(class_risks), _EXCLUDED_SCORE)

    def restrict_sample(self, sample: RankedSample) -> RankedSample:
        """Return `sample` with a count of 0 for the rows of other classes."""
        is_kept, unweighted = sample.ranking.values > _EXCLUDED_SCORE, sample.unweighted_counts
        return replace(
            sample,
            counts=sample.counts * is_kept,
            unweighted_counts=None if unweighted is None else unweighted * is_kept,
        )


type ClassProjection = ClassView | PairProjection
