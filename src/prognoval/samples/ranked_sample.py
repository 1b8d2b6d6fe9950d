"""The cohort sorted by prediction, with a count for each row. Every metric is a function of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, wraps
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array
from prognoval.core.errors import NotEstimableError
from prognoval.core.option_types import DEFAULT_SPECIFICITY_RANGE, Smoother
from prognoval.core.outcome import OutcomeKind
from prognoval.core.threshold_rules import ThresholdRule
from prognoval.kernels.sums import (
    add_by_cell,
    add_products_by_cell,
    dot_product,
    scale_and_shift_by_cell,
)
from prognoval.samples.event_table import EventTable
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.quantiles import compute_quantiles
from prognoval.samples.ranking import Ranking
from prognoval.samples.sampling import SamplingDesign
from prognoval.samples.stratified import StratifiedCensoring, StratifiedEventTable, TabulatedRows
from prognoval.samples.time_grid import EventTimeGrid
from prognoval.samples.truncated_table import TruncatedEventTable, TruncatedRows
from prognoval.samples.truncation_weights import DelayedEntry
from prognoval.stats.cox import NO_ENTRY_SLOTS
from prognoval.stats.newton import compute_weighted_gram

_MIN_RANK_CORRELATION = 0.95
"""A prediction with this rank correlation with the censoring index is taken to determine it."""


@dataclass(frozen=True)
class MetricParameters:
    """The parameters that an analysis fixes in advance, and that every replicate keeps."""

    thresholds: tuple[float, ...] = ()
    """The decision thresholds on the ranked scale, in ascending order."""
    threshold_rules: frozendict[float, ThresholdRule] = field(default=frozendict(), kw_only=True)
    """The rule of each of `thresholds` that was estimated from the cohort."""
    rule_cuts: frozendict[float, float] | None = field(default=None, kw_only=True)
    """Where each rule cuts these rows. With None, it is estimated from them."""
    harm_threshold: float | None = None
    group_edges: tuple[int, ...] = ()
    """The first row of each risk group, and then the number of rows."""
    knot_count: int | None = None
    """The calibration curve's number of knots. With None it depends on the events."""
    smoother: Smoother = "spline"
    specificity_range: tuple[float, float] = DEFAULT_SPECIFICITY_RANGE
    """The limits of the partial AUC."""
    is_training_data: bool = False
    """Whether the model was fitted to these rows, so that a slope fit should start from 1."""


@dataclass(frozen=True, eq=False)
class RankedSample:
    """One model's predictions and the outcomes at one horizon. Every array is in ranked order."""

    ranking: Ranking
    time_grid: EventTimeGrid
    time_index: Int32Array
    """Each row's cell in `time_grid`."""
    is_case: BoolArray
    counts: FloatArray
    """Frequency weights, so that 2 equals a repeated row. Sampling weights give fractions."""
    parameters: MetricParameters = field(default_factory=MetricParameters)
    parent: Self | None = None
    """The sample from which this replicate was drawn, or None if it is not a replicate."""
    sampling: SamplingDesign | None = None
    unweighted_counts: FloatArray | None = None
    """The counts before weighting, or None if there are no weights."""
    censoring: StratifiedCensoring | None = None
    """Set where the censoring weights are conditional on strata."""
    stratified_bins: Int32Array | None = None
    ranked_entries: TruncatedRows | None = None
    """Set with delayed entry. Estimators read `entries`."""
    cache: dict[object, object] = field(default_factory=dict, init=False)

    @classmethod
    def from_ranking(
        cls,
        ranking: Ranking,
        time_grid: EventTimeGrid,
        time_index: Int32Array,
        counts: FloatArray | None = None,
    ) -> RankedSample:
        """Build a sample from `time_index` and `counts`, which are in the cohort's order."""
        time_index = time_index.take(ranking.order)
        counts = np.ones(time_index.size) if counts is None else counts.take(ranking.order)
        return cls(ranking, time_grid, time_index, time_grid.is_case.take(time_index), counts)

    @property
    def outcome_kind(self) -> OutcomeKind:
        return self.time_grid.outcome_kind

    def release_caches(self) -> None:
        """Free every cached array and fit, here and in the ranking. They are recomputed on use."""
        self.cache.clear()
        for owner in (self, self.ranking):
            for name in vars(owner).keys() - {attribute.name for attribute in fields(owner)}:
                del vars(owner)[name]

    def count_patients(self, rows: BoolArray) -> int | None:
        """Return how many patients have one of `rows`, or None if each has only one row."""
        if self.sampling is None or self.sampling.patient is None:
            return None
        patient_ids = self.sampling.patient.take(self.ranking.order)[rows & (self.counts > 0)]
        return int(np.count_nonzero(np.bincount(patient_ids)))

    def with_sampling(self, sampling: SamplingDesign | None) -> Self:
        """Return the same rows with the clusters and weights of `sampling`."""
        order = self.ranking.order
        entries = sampling.entry.rows.take(order) if sampling and sampling.entry else None
        sample = replace(self, sampling=sampling, ranked_entries=entries)
        if sampling is None or not sampling.is_weighted:
            return sample
        counts = sampling.cohort_weights[0].take(order)
        return replace(sample, counts=counts, unweighted_counts=self.counts)

    def with_censoring(self, censoring: StratifiedCensoring | None) -> RankedSample:
        """Return the same rows with weights conditional on `censoring`, or marginal for None."""
        bins = None if censoring is None else censoring.row_bins.take(self.ranking.order)
        return replace(self, censoring=censoring, stratified_bins=bins)

    @property
    def delayed_entry(self) -> DelayedEntry | None:
        return self.sampling.entry if self.sampling else None

    @property
    def has_entry_weights(self) -> bool:
        """Whether the counts stand for the population from time 0, and so have no late entrants."""
        return bool(self.sampling and self.sampling.entry and self.sampling.reweighting)

    @property
    def entries(self) -> TruncatedRows | None:
        """Each row's entry, if the counts are of observed patients of whom some entered late."""
        return None if self.has_entry_weights else self.ranked_entries

    @property
    def entry_slot(self) -> Int32Array:
        """The `CoxModel.entry_slot` of each row."""
        if (entries := self.entries) is None:
            return NO_ENTRY_SLOTS
        event_counts = np.cumulative_sum(self.time_grid.is_case, include_initial=True)
        return (2 * event_counts).astype(np.int32).take(entries.entry_index)

    @property
    def without_entry_weights(self) -> Self:
        """The sample on its own risk sets, without any weights for delayed entry."""
        return self._observed_copy if self.has_entry_weights else self

    @cached_property
    def _observed_copy(self) -> Self:
        assert self.sampling
        assert self.unweighted_counts is not None
        sampling = self.sampling.without_reweighting
        counts = sampling.apply_weights(self.to_cohort_order(self.unweighted_counts))[0]
        return replace(
            self,
            sampling=sampling,
            counts=counts.take(self.ranking.order),
            unweighted_counts=self.unweighted_counts if sampling.is_weighted else None,
            parent=self.parent and self.parent.without_entry_weights,
        )

    @property
    def risk_set_sample(self) -> RankedSample:
        """`without_entry_weights`, unless entry or censoring depends on the predictions."""
        return (
            self
            if self.delayed_entry and self.delayed_entry.is_conditional
            else self.without_entry_weights
        )

    def check_population(self) -> None:
        """Raise NotEstimableError if the counts lack the weights that delayed entry requires."""
        if self.entries and self.time_grid.has_endpoint:
            self.event_table.weights  # noqa: B018

    @property
    def bins(self) -> Int32Array:
        """Each row's bin in an event table."""
        if self.entries:
            return np.arange(self.counts.size, dtype=np.int32)
        return self.time_index if self.stratified_bins is None else self.stratified_bins

    @cached_property
    def needs_weighted_hazards(self) -> bool:
        """Whether censoring depends on more than this prediction, on which a Cox fit conditions.

        Otherwise the partial likelihood is valid without censoring weights, and more precise.
        """
        if self.parent:
            return self.parent.needs_weighted_hazards
        if censoring := self.censoring:
            if censoring.stratum_count > censoring.group_count:
                return True
            group = censoring.stratum.take(self.bins >> 1)
        elif self.has_entry_weights and (entry := self.delayed_entry) and entry.group is not None:
            group = entry.group.take(self.ranking.order)
        else:
            return False
        sizes = np.bincount(group)
        if np.count_nonzero(sizes) < 2:
            return False
        correlation = np.corrcoef((sizes.cumsum() - sizes / 2).take(group), np.arange(group.size))
        return bool(correlation[0, 1] < _MIN_RANK_CORRELATION)

    @cached_property
    def complete_cases(self) -> RankedSample:
        """The rows with their censoring weights as counts, so that no row is censored.

        `compute_influence` converts an influence on these rows to one on the rows of this sample.
        """
        unweighted_counts = (
            self.counts if self.unweighted_counts is None else self.unweighted_counts
        ) * (self.weights > 0)
        parent = self.parent and self.parent.complete_cases
        rows = (self.ranking, self.time_grid, self.time_index, self.is_case, self.weights)
        return RankedSample(*rows, self.parameters, parent, unweighted_counts=unweighted_counts)

    def estimate_on_complete_cases(
        self, estimate: Callable[[RankedSample], LinearizedEstimate]
    ) -> LinearizedEstimate:
        """Apply `estimate`, which must be unchanged by scaling the counts, to `complete_cases`."""
        result = estimate(self.complete_cases)
        return LinearizedEstimate.from_influence(
            result.value, self, lambda: self.compute_influence(result.compute_influence())
        )

    def resample(self, counts: FloatArray) -> Self:
        """Return the replicate with `counts`, in the cohort's order, and refitted weights."""
        unweighted_counts = None
        if self.sampling and self.sampling.is_weighted:
            unweighted_counts = counts.take(self.ranking.order)
            try:
                counts = self.sampling.apply_weights(counts)[0]
            except NotEstimableError:
                if not self.has_entry_weights:
                    raise
                # Cox fits and C remain estimable, and other metrics give the reason.
                return self.without_entry_weights.resample(counts)
        counts = counts.take(self.ranking.order)
        return replace(self, counts=counts, unweighted_counts=unweighted_counts, parent=self)

    def truncate(self, horizon: float) -> RankedSample:
        """Return the same rows with their outcomes at an earlier `horizon`."""
        time_grid = self.time_grid.truncate(horizon)
        last_cell = time_grid.status.size - 1
        time_index = np.minimum(self.time_index, last_cell)
        bins = self.stratified_bins
        return replace(
            self,
            time_grid=time_grid,
            time_index=time_index,
            is_case=time_grid.is_case.take(time_index),
            ranked_entries=self.entries and self.entries.truncate(horizon),
            stratified_bins=None
            if bins is None
            else np.where(time_index < last_cell, bins, bins & ~1),
        )

    @property
    def unweighted(self) -> Self:
        """The sample without weights or imputed copies, whose counts are reported."""
        if self.sampling is None or (
            self.unweighted_counts is None and self.sampling.imputation_count == 1
        ):
            return self
        return self._unweighted_copy

    @cached_property
    def _unweighted_copy(self) -> Self:
        assert self.sampling
        counts = (
            self.counts if self.unweighted_counts is None else self.unweighted_counts
        ) / self.sampling.imputation_count
        return replace(self, counts=counts, unweighted_counts=None, sampling=None)

    @property
    def original(self) -> Self:
        """A replicate's parent, or else this sample. It caches knots and starting values."""
        return self.parent or self

    @cached_property
    def event_table(self) -> EventTable:
        return self.tabulate_rows(0, self.counts.size)

    def tabulate_rows(self, start: int, end: int) -> EventTable:
        """Return the event table of the ranked rows from `start` up to `end`."""
        return self.make_event_table(self.count_by_bin(start, end), start, end)

    def count_by_bin(self, start: int, end: int) -> FloatArray:
        """Return the total count in each bin, over the rows from `start` up to `end`."""
        bin_values = (
            self.counts if self.entries else (self.censoring or self.time_grid).case_indicator
        )
        totals = np.zeros(bin_values.size)
        add_by_cell(totals, self.bins[start:end], self.counts[start:end])
        return totals

    def make_event_table(self, bin_counts: FloatArray, start: int, end: int) -> EventTable:
        """Return the event table of the rows from `start` up to `end`, given their `bin_counts`."""
        bins, has_units = self.bins[start:end], self.sampling and not self.parent

        def sum_by_unit(values: FloatArray, is_influence: bool) -> FloatArray:
            return self.sum_runs_by_unit([(start, values)], is_influence)

        if self.censoring:
            rows = TabulatedRows(
                self.time_index[start:end],
                bins,
                self.counts[start:end],
                sum_by_unit if has_units else None,
            )
            return StratifiedEventTable(self.time_grid, self.censoring, rows, bin_counts)

        def sum_bins_by_unit(values: FloatArray, is_influence: bool) -> FloatArray:
            return sum_by_unit(values.take(bins), is_influence)

        unit_summer = sum_bins_by_unit if has_units else None
        if self.entries:
            return TruncatedEventTable(self.entries, bin_counts, unit_summer)
        return EventTable(self.time_grid, bin_counts, unit_summer)

    @cached_property
    def _unit(self) -> Int32Array:
        assert self.sampling
        return self.sampling.unit.take(self.ranking.order)

    def sum_runs_by_unit(
        self, runs: Sequence[tuple[int, FloatArray]], is_influence: bool = True
    ) -> FloatArray:
        """Return each unit's total of counts times values. A run is (first row, values)."""
        assert self.sampling
        totals = np.zeros(self.sampling.unit_count)
        reweighted = self.sampling.cohort_weights[1] if is_influence else None
        log_weight_gradient = np.zeros(self.counts.size if reweighted else 0)
        for start, values in runs:
            rows = slice(start, start + values.size)
            add_products_by_cell(totals, self._unit[rows], self.counts[rows], values)
            if reweighted:
                log_weight_gradient[self.ranking.order[rows]] = self.counts[rows] * values
        if reweighted:
            add_by_cell(
                totals, self.sampling.unit, reweighted.compute_weight_influence(log_weight_gradient)
            )
        totals *= self.sampling.sd_factor if is_influence else 1
        return totals

    def sum_by_unit(self, values: FloatArray) -> FloatArray | None:
        return self.sum_runs_by_unit([(0, values)]) if self.sampling else None

    @cached_property
    def effective_sample_size(self) -> float:
        """Kish's effective number of independent, equally weighted patients."""
        if self.sampling is None:
            return self.patient_count
        totals = self.sum_runs_by_unit([(0, np.ones(self.counts.size))], is_influence=False)
        return self.patient_count**2 / dot_product(totals, totals)

    def compute_covariance(self, influences: Iterable[FloatArray]) -> FloatArray:
        """Return the covariance matrix of the estimates that have these `influences`."""
        if self.sampling:
            unit_totals = np.array([self.sum_runs_by_unit([(0, values)]) for values in influences])
            return unit_totals @ unit_totals.T
        return compute_weighted_gram(np.array(list(influences)), self.counts)

    @property
    def is_iid(self) -> bool:
        """Whether rows are independent and unweighted, so that model-based errors hold."""
        return self.sampling is None

    def sum_by_time_index(self, values: FloatArray) -> FloatArray:
        totals = np.zeros(self.time_grid.status.size)
        add_by_cell(totals, self.time_index, values)
        return totals

    @cached_property
    def patient_count(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def cumulative_counts(self) -> FloatArray:
        return np.cumsum(self.counts)

    def compute_quantiles(self, levels: ArrayLike, values: FloatArray | None = None) -> FloatArray:
        """Return quantiles of the predictions, or of `values` that ascend with them."""
        return compute_quantiles(
            self.ranking.values if values is None else values, self.cumulative_counts, levels
        )

    @cached_property
    def weights(self) -> FloatArray:
        """Each row's count times its case or control weight. They sum to the number of patients."""
        if not self.time_grid.has_censoring:
            return self.counts
        return self.counts * self.event_table.weights.take(self.bins)

    def compute_influence(self, weight_derivatives: FloatArray) -> FloatArray:
        """Convert derivatives in the weights to those in the counts, adding the term for G."""
        if not self.time_grid.has_censoring:
            return weight_derivatives
        log_weight_gradient, influence = (
            np.zeros(self.event_table.bin_counts.size),
            np.empty(self.time_index.size),
        )
        add_products_by_cell(log_weight_gradient, self.bins, self.weights, weight_derivatives)
        censoring_influence = self.event_table.compute_censoring_influence(log_weight_gradient)
        scale_and_shift_by_cell(
            weight_derivatives,
            self.bins,
            self.event_table.influence_weights,
            censoring_influence,
            influence,
        )
        return influence

    def estimate_weighted_mean(self, values: FloatArray) -> LinearizedEstimate:
        """Return the mean of `values` that depend on the outcome, under the censoring weights."""
        mean = dot_product(self.weights, values) / self.patient_count
        return LinearizedEstimate.from_influence(
            mean, self, lambda: self.compute_influence((values - mean) / self.patient_count)
        )

    def estimate_mean(
        self, values: FloatArray, start: int = 0, end: int | None = None
    ) -> LinearizedEstimate:
        """Return the mean of fully observed `values`, over the rows from `start` up to `end`."""
        rows = slice(start, end)
        patient_count = float(self.counts[rows].sum())
        if not patient_count:
            raise NotEstimableError("there are no such patients")
        mean = dot_product(self.counts[rows], values[rows]) / patient_count

        def compute_influence() -> FloatArray:
            deviations = np.zeros(values.size)
            np.subtract(values[rows], mean, out=deviations[rows])
            deviations[rows] /= patient_count
            return deviations

        return LinearizedEstimate.from_influence(mean, self, compute_influence)

    def estimate_observed_risk(self) -> LinearizedEstimate:
        """Return the crude, Kaplan-Meier or Aalen-Johansen risk at the horizon."""
        table = self.event_table
        return LinearizedEstimate.from_influence(
            table.risk, self, lambda: table.compute_risk_influence().take(self.bins)
        )

    def check_both_outcomes(self) -> None:
        check_both_outcomes(self.event_table.risk, 1 - self.event_table.risk)

    def to_cohort_order(self, values: FloatArray) -> FloatArray:
        reordered = np.empty(values.size)
        reordered[self.ranking.order] = values
        return reordered


def check_both_outcomes(cases: float, controls: float) -> None:
    """Raise NotEstimableError if the weight of `cases` or of `controls` is 0."""
    if not cases:
        raise NotEstimableError("nobody had the event")
    if not controls:
        raise NotEstimableError("everybody had the event")


def cache_per_sample[S: RankedSample, T](compute: Callable[[S], T]) -> Callable[[S], T]:
    """Decorate `compute` to cache its result, or its NotEstimableError, on each sample."""

    @wraps(compute)
    def compute_cached(sample: S) -> T:
        if compute not in sample.cache:
            try:
                sample.cache[compute] = compute(sample)
            except NotEstimableError as error:
                sample.cache[compute] = NotEstimableError(*error.args)
        result = sample.cache[compute]
        if isinstance(result, NotEstimableError):
            raise NotEstimableError(*result.args)
        return cast(T, result)

    return compute_cached
