"""The partial likelihood of a hazard with a separate baseline in each stratum."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import override

import numpy as np

from prognoval.core.arrays import FloatArray, Int64Array
from prognoval.stats.likelihoods import HazardLikelihood
from prognoval.stats.newton import Derivatives, InformationFactors, NewtonFit, Objective


def group_rows(codes: Int64Array) -> Iterator[tuple[int, Int64Array]]:
    """Yield each value of `codes`, with the ascending indices of the rows that have it."""
    order = np.argsort(codes, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if codes.size else ():
        yield int(codes[members[0]]), members


@dataclass(frozen=True, eq=False)
class StratumLikelihood:
    """The partial likelihood of one stratum that has an event."""

    members: Int64Array
    """The indices of its rows among those of all strata."""
    likelihood: HazardLikelihood


@dataclass(frozen=True, eq=False)
class StratifiedLikelihood(HazardLikelihood):
    """The sum of the strata's partial likelihoods. Its inherited baseline pools the strata.

    Fine and Gray's censoring weights are estimated within each stratum.
    """

    stratum: Int64Array = field(kw_only=True)
    """The stratum code of each row."""

    @cached_property
    def strata(self) -> dict[int, StratumLikelihood]:
        """The strata that have an event, by code. The others carry no information."""
        event_counts = self.counts * self.is_case
        return {
            code: StratumLikelihood(members, self.take(members))
            for code, members in group_rows(self.stratum)
            if event_counts[members].any()
        }

    def _split_rows(
        self, design: FloatArray, offset: FloatArray
    ) -> Iterator[tuple[StratumLikelihood, FloatArray, FloatArray]]:
        """Yield each stratum with its columns of `design` and its part of `offset`."""
        for stratum in self.strata.values():
            stratum_offset = offset.take(stratum.members) if offset.size else offset
            yield stratum, design.take(stratum.members, axis=1), stratum_offset

    @override
    def make_objective(self, design: FloatArray, offset: FloatArray) -> Objective:
        objectives = [
            stratum.likelihood.make_objective(*rows)
            for stratum, *rows in self._split_rows(design, offset)
        ]

        @np.errstate(all="ignore")  # A trial step may overflow, and is then halved.
        def evaluate(coefficients: FloatArray) -> Derivatives:
            values, scores, matrices = zip(*(f(coefficients) for f in objectives), strict=True)
            return sum(values), np.sum(scores, axis=0), np.sum(matrices, axis=0)

        return evaluate

    @override
    def compute_log_likelihood(self, linear_predictor: FloatArray) -> float:
        return sum(
            stratum.likelihood.compute_log_likelihood(linear_predictor.take(stratum.members))
            for stratum in self.strata.values()
        )

    @override
    def compute_quadratic_expansion(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> tuple[FloatArray, InformationFactors]:
        expected_events, risk_set_factors = np.zeros(self.rows.size), []
        for stratum, *rows in self._split_rows(design, linear_predictor):
            _, (row_factor, *factors) = stratum.likelihood.compute_quadratic_expansion(*rows)
            expected_events[stratum.members] = row_factor[1]
            risk_set_factors += factors
        values, weights = map(np.hstack, zip(*risk_set_factors, strict=True))
        residuals = self.counts * self.is_case - expected_events
        return residuals, ((design, expected_events), (values, weights))

    @override
    def compute_influences(
        self, design: FloatArray, offset: FloatArray, fit: NewtonFit
    ) -> FloatArray:
        influences = np.zeros(design.shape)
        for stratum, stratum_design, stratum_offset in self._split_rows(design, offset):
            influences[:, stratum.members] = stratum.likelihood.compute_influences(
                stratum_design, stratum_offset, fit
            )
        return influences

    @override
    def differentiate_information(
        self, design: FloatArray, linear_predictor: FloatArray
    ) -> FloatArray:
        gradient = np.zeros(self.rows.size)
        for stratum, *rows in self._split_rows(design, linear_predictor):
            gradient[stratum.members] = stratum.likelihood.differentiate_information(*rows)
        return gradient

    @override
    def remove_stratum_effects(self, design: FloatArray) -> FloatArray:
        within = np.zeros(design.shape)
        for stratum in self.strata.values():
            values = design.take(stratum.members, axis=1)
            # Subtracting one of its own values makes a constant column exactly 0.
            values -= values[:, stratum.likelihood.counts.argmax(), None].copy()
            within[:, stratum.members] = values
        return within
