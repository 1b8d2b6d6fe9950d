"""Cox regression with Efron ties, in which a count stands for repeated rows."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import compute_entry_index
from prognoval.kernels.design_matrix import add_gram_matrix
from prognoval.kernels.efron import (
    compute_efron_sums,
    compute_risk_set_sums,
    factor_risk_set_means,
    scale_to_expected_events,
)
from prognoval.kernels.sums import add_by_cell, dot_product
from prognoval.stats.newton import (
    Derivatives,
    InformationFactors,
    NewtonFit,
    Objective,
    compute_column_max_abs,
    compute_linear_predictor,
    maximize_likelihood,
)

# Above this, 1/D^2 underflows, and a diverging fit would seem to have converged.
_MAX_RISK_SET_SUM = 1e130
NO_ENTRY_SLOTS = np.empty(0, np.int32)


def assign_entry_slots(entry: FloatArray | None, event_times: FloatArray) -> Int32Array:
    """Return `CoxModel.entry_slot` for rows that are at risk only after their `entry` times."""
    return NO_ENTRY_SLOTS if entry is None else 2 * compute_entry_index(entry, event_times)


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Sums over each event time's risk set. Row 0 sums hazards, and each other row a term."""

    hazard: FloatArray
    """Each row's relative hazard."""
    at_risk: FloatArray
    tied: FloatArray
    efron: FloatArray
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class CoxModel:
    """A Cox model on fixed rows, which can be fitted under any counts."""

    design: FloatArray
    """A row for each term, roughly centred, and a column for each patient."""
    slot: Int32Array
    """2k + 1 for an event at event time k, and 2k for leaving between event times k - 1 and k."""
    event_time_count: int
    unweighted_counts: FloatArray | None = None
    """The number of times that each row occurs, if the counts include sampling weights."""
    offset: FloatArray = field(default_factory=lambda: np.empty(0))
    entry_slot: Int32Array = field(default_factory=lambda: NO_ENTRY_SLOTS, kw_only=True)
    """2k for a row that is first at risk at event time k. Empty without delayed entry."""

    @classmethod
    def from_time_index(
        cls,
        design: FloatArray,
        time_index: Int32Array,
        is_event_cell: BoolArray,
        unweighted_counts: FloatArray | None = None,
        entry_slot: Int32Array = NO_ENTRY_SLOTS,
    ) -> CoxModel:
        """Build a model from each row's cell of the time grid, and the mask of event cells."""
        slots = (2 * np.cumsum(is_event_cell) - is_event_cell).astype(np.int32)
        slot, event_time_count = slots.take(time_index), int(is_event_cell.sum())
        return cls(design, slot, event_time_count, unweighted_counts, entry_slot=entry_slot)

    @cached_property
    def _is_event(self) -> BoolArray:
        return (self.slot & 1).astype(np.bool_)

    def fit(self, counts: FloatArray, start: FloatArray | None = None) -> NewtonFit:
        """Return the maximum partial likelihood fit under `counts`, from `start` or 0."""
        start = np.zeros(len(self.design)) if start is None else start
        return maximize_likelihood(
            self.make_objective(counts), start, compute_column_max_abs(self.design)
        )

    def make_objective(self, counts: FloatArray) -> Objective:
        """Return the log likelihood, score and information as a function of coefficients."""
        events = self._count_events(counts)
        if not events.any():
            raise NotEstimableError("there are no events")
        event_counts = counts * self._is_event
        event_terms = self.design @ event_counts
        event_offset = dot_product(self.offset, event_counts) if self.offset.size else 0.0

        # A trial step may overflow. Its likelihood is then not a number, and the step is halved.
        @np.errstate(all="ignore")
        def evaluate(coefficients: FloatArray) -> Derivatives:
            risk_sets = self._compute_risk_sets(coefficients, counts, events, event_terms)
            score = (
                event_terms
                - risk_sets.at_risk[1:] @ risk_sets.efron[0]
                + risk_sets.tied[1:] @ risk_sets.efron[1]
            )
            information = np.zeros((score.size, score.size))
            for values, weights in self._factor_information(risk_sets, counts):
                add_gram_matrix(values, weights, information)
            return risk_sets.log_likelihood + event_offset, score, information

        return evaluate

    @np.errstate(all="ignore")
    def compute_offset_log_likelihood(self, counts: FloatArray) -> float:
        """Return the log partial likelihood of the offset alone."""
        event_offset = dot_product(self.offset, counts * self._is_event)
        return event_offset + self._compute_null_risk_sets(counts).log_likelihood

    def compute_information_factors(self, counts: FloatArray) -> InformationFactors:
        """Return the information factors at 0, whose first weights are expected events."""
        return self._factor_information(self._compute_null_risk_sets(counts), counts)

    def compute_hazard_increments(self, counts: FloatArray) -> FloatArray:
        """Return the baseline hazard's increment at each event time, for the offset alone."""
        steps: FloatArray = self._compute_null_risk_sets(counts).efron[0]
        return steps

    def compute_dfbeta(
        self, fit: NewtonFit, counts: FloatArray, contrast: FloatArray
    ) -> FloatArray:
        """Return the derivative of a `contrast` of the coefficients in each row's count."""
        risk_sets, events = self._compute_fitted_risk_sets(fit, counts)
        direction = fit.covariance @ contrast
        term = compute_linear_predictor(self.design, direction)
        at_risk, tied = direction @ risk_sets.at_risk[1:], direction @ risk_sets.tied[1:]
        inverse, tied_inverse, squared, tied_squared, doubly_tied_squared = risk_sets.efron
        event_mean = np.zeros(2 * self.event_time_count + 1)
        event_mean[1::2] = (at_risk * inverse - tied * tied_inverse) / np.where(
            events > 0, events, 1
        )
        expected_mean = self._accumulate_by_row(
            at_risk * squared - tied * tied_squared,
            at_risk * tied_squared - tied * doubly_tied_squared,
        )
        expected = term * self._accumulate_by_row(inverse, tied_inverse) - expected_mean
        residual: FloatArray = (
            self._is_event * term - event_mean[self.slot] - risk_sets.hazard * expected
        )
        return residual

    def compute_influences(self, fit: NewtonFit, counts: FloatArray) -> FloatArray:
        """Return the derivative of each coefficient in each row's count."""
        return np.array(
            [
                self.compute_dfbeta(fit, counts, unit_vector)
                for unit_vector in np.eye(len(self.design))
            ]
        )

    def estimate_baseline_hazard(
        self, fit: NewtonFit, counts: FloatArray
    ) -> tuple[float, FloatArray, float]:
        """Return Efron's cumulative hazard at the end of follow-up, where every term is 0.

        The second and third results are its gradient in the coefficients, and its variance for
        known coefficients.
        """
        risk_sets, _ = self._compute_fitted_risk_sets(fit, counts)
        inverse, _, squared, tied_squared, _ = risk_sets.efron
        gradient = risk_sets.tied[1:] @ tied_squared - risk_sets.at_risk[1:] @ squared
        return float(inverse.sum()), gradient, float(squared.sum())

    def compute_baseline_influence(self, fit: NewtonFit, counts: FloatArray) -> FloatArray:
        """Return the baseline hazard's derivative in each row's count, at fixed slopes."""
        risk_sets, events = self._compute_fitted_risk_sets(fit, counts)
        inverse, _, squared, tied_squared, _ = risk_sets.efron
        event_increments = np.zeros(2 * self.event_time_count + 1)
        event_increments[1::2] = inverse / np.where(events > 0, events, 1)
        return event_increments[self.slot] - risk_sets.hazard * self._accumulate_by_row(
            squared, tied_squared
        )

    def differentiate_information(self, counts: FloatArray) -> FloatArray:
        """Return the derivative of the information's trace at 0 in each row's offset.

        The trace sums each event's risk-set variance of the terms. The squared length of a row's
        terms is appended as one more term, to give its risk-set means.
        """
        squared_lengths = np.square(self.design).sum(axis=0)
        extended = replace(self, design=np.vstack([self.design, squared_lengths]))
        risk_sets, events = extended._compute_null_risk_sets(counts), self._count_events(counts)
        tie_counts = self._count_ties(events).astype(np.int64)
        time_index = np.repeat(np.arange(self.event_time_count), tie_counts)
        ties, first_index = tie_counts[time_index], (tie_counts.cumsum() - tie_counts)[time_index]
        fractions = (np.arange(time_index.size) - first_index) / ties
        sums = risk_sets.at_risk[:, time_index] - fractions * risk_sets.tied[:, time_index]
        steps, means = events[time_index] / ties / sums[0], sums[1:] / sums[0]

        def accumulate(values: FloatArray | float) -> FloatArray:
            weighted = steps * values
            totals = (
                np.bincount(time_index, w, events.size) for w in (weighted, fractions * weighted)
            )
            return self._accumulate_by_row(*(np.asarray(total, np.float64) for total in totals))

        gradient = squared_lengths * accumulate(1.0)
        gradient += accumulate(2 * np.square(means[:-1]).sum(axis=0) - means[-1])
        for term, term_means in zip(self.design, means[:-1], strict=True):
            gradient -= 2 * term * accumulate(term_means)
        weighted_gradient: FloatArray = counts * risk_sets.hazard * gradient
        return weighted_gradient

    def _count_ties(self, events: FloatArray) -> FloatArray:
        """Return the number of tied events at each event time, whose weighted sums are `events`."""
        if self.unweighted_counts is None:
            return events
        # Only a patient's first imputed copy is counted, and it may be in another stratum.
        return np.maximum(self._sum_by_slot(self.unweighted_counts)[1::2], events > 0)

    def _compute_null_risk_sets(self, counts: FloatArray) -> RiskSets:
        zeros = np.zeros(len(self.design))
        return self._compute_risk_sets(zeros, counts, self._count_events(counts), zeros)

    def _compute_fitted_risk_sets(
        self, fit: NewtonFit, counts: FloatArray
    ) -> tuple[RiskSets, FloatArray]:
        events = self._count_events(counts)
        unused_terms = np.zeros(len(self.design))
        return self._compute_risk_sets(fit.coefficients, counts, events, unused_terms), events

    def _compute_risk_sets(
        self,
        coefficients: FloatArray,
        counts: FloatArray,
        events: FloatArray,
        event_terms: FloatArray,
    ) -> RiskSets:
        hazard = compute_linear_predictor(self.design, coefficients)
        if self.offset.size:
            hazard += self.offset
        np.exp(hazard, out=hazard)
        at_risk, tied = self._sum_risk_sets(counts, hazard)
        efron = np.empty((5, self.event_time_count))
        ties = self._count_ties(events)
        log_denominators = compute_efron_sums(at_risk[0], tied[0], events, ties, efron)
        log_likelihood = dot_product(coefficients, event_terms) - log_denominators
        largest_sum = at_risk[0].max() if self.entry_slot.size else at_risk[0, 0]
        is_in_range = math.isfinite(log_likelihood) and largest_sum < _MAX_RISK_SET_SUM
        checked_log_likelihood = log_likelihood if is_in_range else -math.inf
        return RiskSets(hazard, at_risk, tied, efron, checked_log_likelihood)

    def _sum_risk_sets(
        self, counts: FloatArray, hazard: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the sums over the rows at risk at each event time, and over its tied events."""
        at_risk, tied = np.empty((2, len(self.design) + 1, self.event_time_count))
        scratch = np.empty(2 * self.event_time_count + 1)
        compute_risk_set_sums(
            self.design, self.slot, self.entry_slot, counts, hazard, scratch, at_risk, tied
        )
        return at_risk, tied

    def _factor_information(self, risk_sets: RiskSets, counts: FloatArray) -> InformationFactors:
        """Return the information factors. This overwrites the arrays of `risk_sets`."""
        expected = self._compute_expected_events(risk_sets, counts)
        factor_risk_set_means(risk_sets.at_risk, risk_sets.tied, risk_sets.efron)
        return (
            (self.design, expected),
            (risk_sets.at_risk[1:], risk_sets.at_risk[0]),
            (risk_sets.tied[1:], risk_sets.tied[0]),
        )

    def _compute_expected_events(self, risk_sets: RiskSets, counts: FloatArray) -> FloatArray:
        cumulative_steps = self._accumulate_by_slot(risk_sets.efron[0], risk_sets.efron[1])
        scale_to_expected_events(
            risk_sets.hazard, counts, self.slot, self.entry_slot, cumulative_steps
        )
        return risk_sets.hazard

    def _count_events(self, counts: FloatArray) -> FloatArray:
        return self._sum_by_slot(counts)[1::2].copy()

    def _sum_by_slot(self, values: FloatArray) -> FloatArray:
        totals = np.zeros(2 * self.event_time_count + 1)
        add_by_cell(totals, self.slot, values)
        return totals

    def _accumulate_by_row(self, steps: FloatArray, tie_corrections: FloatArray) -> FloatArray:
        """Return, for each row, the sum of `steps` over the event times at which it was at risk."""
        slot_totals = self._accumulate_by_slot(steps, tie_corrections)
        totals = slot_totals.take(self.slot)
        if self.entry_slot.size:
            totals -= slot_totals.take(self.entry_slot)
        return totals

    def _accumulate_by_slot(self, steps: FloatArray, tie_corrections: FloatArray) -> FloatArray:
        slot_totals = np.zeros(2 * self.event_time_count + 1)
        slot_totals[2::2] = steps.cumsum()
        slot_totals[1::2] = slot_totals[2::2] - tie_corrections
        return slot_totals
