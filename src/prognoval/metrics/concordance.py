"""Harrell's and Uno's C, with Wolbers's pairs under competing risks."""

from functools import cache, partial

import numpy as np

from prognoval.core.arrays import BoolArray, FloatArray, Int32Array
from prognoval.core.errors import NotEstimableError
from prognoval.kernels.follow_up import COMPETING
from prognoval.kernels.pairs import sum_lower_ranked
from prognoval.kernels.sums import dot_product
from prognoval.metrics.definition import Metric, MetricFamily, MetricRequirement
from prognoval.metrics.interval_rules import compute_concordance_interval
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample, cache_per_sample
from prognoval.stats.intervals import UNIT_BOUNDS, Interval, IntervalSettings


def concordance(sample: RankedSample, *, use_censoring_weights: bool) -> LinearizedEstimate:
    """Return the proportion of comparable pairs in which the case has the higher prediction.

    A case is compared with every patient in a later cell of the time grid, and with competing
    events in earlier cells. `use_censoring_weights` gives Uno's C. The jackknife holds marginal
    weights fixed.

    Under conditional censoring weights, unweighted pairs would be a biased sample. Both forms of C
    are then the concordance that complete follow-up to the horizon would give.

    With delayed entry a later patient must be at risk at the case's time. Uno's C to a horizon is
    that of the weighted population.
    """
    if sample.censoring:
        return _estimate_conditional_concordance(sample)
    if not use_censoring_weights:
        sample = sample.risk_set_sample
    time_grid, counts, entries = sample.time_grid, sample.event_table.counts, sample.entries
    if use_censoring_weights:
        sample.check_population()
    factor = (
        sample.event_table.inverse_censoring_weights
        if use_censoring_weights
        else np.ones(counts.size)
    )
    case_factor = factor * time_grid.is_case
    competing_factor = factor * (time_grid.status == COMPETING)
    case_pairs = case_factor * (
        case_factor * _count_survivors(sample) + _sum_before(counts * competing_factor)
    )
    pair_total = dot_product(counts, case_pairs)
    if not pair_total:
        raise NotEstimableError(
            "no patient with the event can be compared with one who outlived it"
        )

    def expand_to_rows(cell_values: FloatArray) -> FloatArray:
        return cell_values.take(sample.time_index)

    concordant = expand_to_rows(case_factor**2) * _count_lower_ranked_survivors(sample)
    if time_grid.has_competing_events:
        weights = sample.counts * expand_to_rows(competing_factor)
        concordant += expand_to_rows(case_factor) * _sum_lower_ranked(
            sample, weights, sample.is_case, in_later_cells=False
        )
    value = min(dot_product(sample.counts, concordant) / pair_total, 1.0)

    def compute_influence() -> FloatArray:
        # As a comparator, a row is concordant in all its pairs except those with a lower case.
        comparator_pairs = _sum_before(counts * case_factor**2)
        comparator_pairs += competing_factor * _sum_after(counts * case_factor)
        residuals = concordant + expand_to_rows(
            comparator_pairs - value * (case_pairs + comparator_pairs)
        )
        all_rows = np.ones(sample.counts.size, np.bool_)
        residuals -= _sum_lower_ranked(
            sample, sample.counts * expand_to_rows(case_factor**2), all_rows, in_later_cells=False
        )
        if entries:
            # A row is not compared with the cases that precede its entry.
            case_amounts = np.cumulative_sum(counts * case_factor**2, include_initial=True)
            residuals -= (1 - value) * case_amounts.take(entries.entry_index)
            residuals += _sum_lower_ranked_below(
                sample,
                sample.counts * expand_to_rows(case_factor**2),
                sample.time_index,
                entries.entry_index,
            )
        if time_grid.has_competing_events:
            competing_weights = expand_to_rows(competing_factor)
            residuals -= competing_weights * _sum_lower_ranked(
                sample,
                sample.counts * expand_to_rows(case_factor),
                competing_weights > 0,
                in_later_cells=True,
            )
        residuals /= pair_total
        return residuals

    return LinearizedEstimate.from_influence(value, sample, compute_influence)


@cache_per_sample
def _estimate_conditional_concordance(sample: RankedSample) -> LinearizedEstimate:
    result = sample.estimate_on_complete_cases(partial(concordance, use_censoring_weights=False))
    return LinearizedEstimate.from_influence(result.value, sample, cache(result.compute_influence))


@cache_per_sample
def _count_lower_ranked_survivors(sample: RankedSample) -> FloatArray:
    totals = _sum_lower_ranked(sample, sample.counts, sample.is_case, in_later_cells=True)
    if entries := sample.entries:
        cell_count = sample.time_grid.status.size
        totals -= sample.is_case * _sum_lower_ranked_below(
            sample, sample.counts, cell_count - entries.entry_index, cell_count - sample.time_index
        )
    return totals


def _count_survivors(sample: RankedSample) -> FloatArray:
    """Return the count that is still at risk after each cell."""
    table = sample.event_table
    return table.at_risk - table.counts if sample.entries else _sum_after(table.counts)


def _sum_lower_ranked_below(
    sample: RankedSample, weights: FloatArray, keys: Int32Array, bounds: Int32Array
) -> FloatArray:
    """Return each row's total of `weights` with a lower prediction, and `keys` below its bound."""

    def interleave(summed: np.ndarray, queried: np.ndarray) -> np.ndarray:
        return np.column_stack([summed, queried]).ravel()

    is_summed = np.zeros(weights.size, np.bool_)
    totals, tree = np.zeros(2 * weights.size), np.zeros(sample.time_grid.status.size + 2)
    sum_lower_ranked(
        interleave(weights, np.zeros(weights.size)),
        interleave(keys, bounds),
        interleave(is_summed, ~is_summed),
        interleave(is_summed, sample.ranking.is_tie_end),
        tree,
        totals,
    )
    return totals[1::2]


def _sum_lower_ranked(
    sample: RankedSample, weights: FloatArray, row_mask: BoolArray, *, in_later_cells: bool
) -> FloatArray:
    """Return, for each row in `row_mask`, the total of `weights` that have a lower prediction.

    The total is over later cells of the time grid if `in_later_cells`, and otherwise earlier ones.
    """
    tree_index = _reverse_time_index(sample.original) if in_later_cells else sample.time_index
    tree = np.zeros(sample.time_grid.status.size + 1)
    totals = np.zeros(weights.size)
    sum_lower_ranked(weights, tree_index, row_mask, sample.ranking.is_tie_end, tree, totals)
    return totals


@cache_per_sample
def _reverse_time_index(sample: RankedSample) -> Int32Array:
    return sample.time_grid.status.size - 1 - sample.time_index


def _sum_before(weights: FloatArray) -> FloatArray:
    return np.append(0.0, np.cumsum(weights[:-1]))


def _sum_after(weights: FloatArray) -> FloatArray:
    return _sum_before(weights[::-1])[::-1]


def _compute_interval(
    sample: RankedSample, estimate: LinearizedEstimate, settings: IntervalSettings
) -> Interval:
    sample = sample.without_entry_weights
    table, time_grid = sample.event_table, sample.time_grid
    comparators = _count_survivors(sample) + _sum_before(
        table.counts * (time_grid.status == COMPETING)
    )
    comparators_per_case = (
        dot_product(table.counts * time_grid.case_indicator, comparators) / table.event_count
    )
    method = "infinitesimal jackknife"
    if sample.censoring:
        method += ", on pairs with conditional censoring weights"
    return compute_concordance_interval(
        estimate, table.event_count, comparators_per_case, settings, method
    )


_define_metric = partial(
    Metric[RankedSample],
    section="discrimination",
    family=MetricFamily.CONCORDANCE,
    compute_interval=_compute_interval,
    compute_no_information_value=lambda _: 0.5,
    bounds=UNIT_BOUNDS,
)
METRICS = (
    _define_metric(
        name="harrell_c",
        label="Harrell's C",
        long_name="Harrell's C",
        interpretation=(
            "How often the patient whose event comes first is ranked higher. 0.5 is chance."
        ),
        estimate=partial(concordance, use_censoring_weights=False),
        uses_censoring_weights=False,
        requirements=(MetricRequirement.FOLLOW_UP, MetricRequirement.UNADJUSTED_CENSORING),
        better_direction="higher",
        is_headline=True,
    ),
    _define_metric(
        name="uno_c",
        label="Uno's C",
        long_name="Uno's C",
        interpretation=(
            "Harrell's C, weighted so that it does not depend on the pattern of censoring."
        ),
        estimate=partial(concordance, use_censoring_weights=True),
        requirements=(MetricRequirement.FOLLOW_UP,),
    ),
)
