"""Terms for an interaction that hold for any distribution and shape of the marker.

A misfitted prognostic effect imitates an interaction, because the arms' events come from different
ranges of the marker. A skewed marker also lets a few extreme values decide the test. Normal scores
have no extreme values, and a spline in them follows the prognostic effect wherever patients are.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from prognoval.commands.marker.treatment.trial import MarkerTrial
from prognoval.core.arrays import FloatArray
from prognoval.core.inputs import InputValues, ModelInputs
from prognoval.core.splines import KNOT_CENTILES
from prognoval.terms import tree
from prognoval.terms.evaluate import evaluate_term
from prognoval.terms.tree import Node

_SCORE_INPUT_NAME = "(normal score of the marker)"
_KNOTS_BY_MIN_EVENT_COUNT = ((1000, 7), (300, 5), (60, 4), (0, 3))
_MAX_SKEWNESS = 0.75
_MIN_SCORE_CORRELATION = 0.95
"""Between a marker and its normal scores. It detects heavy tails, and is 0.98 if uniform."""


@dataclass(frozen=True, eq=False)
class MarkerModel:
    """A regression's terms in the marker and the arm, with the inputs that they need."""

    trial: MarkerTrial

    @property
    def terms(self) -> list[Node]:
        return self.trial.terms

    @property
    def inputs(self) -> ModelInputs:
        return self.trial.inputs

    def create_points(self, values: InputValues) -> ModelInputs:
        """Return patients with these `values` of the marker, as controls and then treated."""
        return self.trial.create_points(values)


@dataclass(frozen=True, eq=False)
class FlexibleModel(MarkerModel):
    """Adds a spline in the marker's normal scores, and the scores' interaction with the arm.

    The marker's own interaction stays, since the treatment's effect may be linear on either scale.
    """

    @property
    def terms(self) -> list[Node]:
        return [*self.main_effects, self.score_interaction, self.trial.interaction_term]

    @cached_property
    def inputs(self) -> ModelInputs:
        return _add_scores(self.trial.inputs, self._scores)

    def create_points(self, values: InputValues) -> ModelInputs:
        points, order = super().create_points(values), self._values.argsort()
        operand = evaluate_term(self.trial.marker.operand, points)[0]
        return _add_scores(points, np.interp(operand, self._values[order], self._scores[order]))

    @property
    def is_skewed(self) -> bool:
        """Whether a few extreme values would decide the slope of a straight line."""
        standardised = (self._values - self._values.mean()) / self._values.std()
        correlation = np.corrcoef(standardised, self._scores)[0, 1]
        skewness = np.mean(standardised**3)
        return bool(abs(skewness) > _MAX_SKEWNESS or correlation < _MIN_SCORE_CORRELATION)

    @cached_property
    def spline(self) -> Node:
        outcome = self.trial.cohort.outcome
        event_count = outcome.limiting_sample_size
        selected_knot_count = next(
            knot_count
            for minimum, knot_count in _KNOTS_BY_MIN_EVENT_COUNT
            if event_count >= minimum
        )
        return tree.Spline("rcs", tree.Input(_SCORE_INPUT_NAME), selected_knot_count)

    @property
    def main_effects(self) -> list[Node]:
        curves = [self.spline, *[self._modifier] * isinstance(self._modifier, tree.Spline)]
        return [*dict.fromkeys(curves), self.trial.marker.operand, self.trial.arm_term]

    @property
    def score_interaction(self) -> Node:
        return tree.Arithmetic("*", self._modifier, self.trial.arm_term)

    @property
    def _modifier(self) -> Node:
        """The normal score, or a spline in it with as many columns as the user's own term."""
        score, width = tree.Input(_SCORE_INPUT_NAME), tree.count_columns(self.trial.marker.term)
        return tree.Spline("rcs", score, min(width + 1, max(KNOT_CENTILES))) if width > 1 else score

    @cached_property
    def _values(self) -> FloatArray:
        values: FloatArray = evaluate_term(self.trial.marker.operand, self.trial.inputs)[0]
        return values

    @cached_property
    def _scores(self) -> FloatArray:
        scores: FloatArray = ndtri(compute_midranks(self._values))
        return scores


def _add_scores(inputs: ModelInputs, scores: FloatArray) -> ModelInputs:
    return replace(inputs, arrays={**inputs, _SCORE_INPUT_NAME: scores})


def compute_midranks(values: FloatArray) -> FloatArray:
    """Return each value's rank as a proportion, strictly between 0 and 1. Ties share the mean."""
    _, index, tie_counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: FloatArray = (tie_counts.cumsum() - tie_counts / 2)[index] / values.size
    return ranks
