"""The model-based AUC and C: the exact values that a correct model would give in a sample."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from prognoval.core.arrays import FloatArray
from prognoval.core.errors import NotEstimableError
from prognoval.core.outcome import EventOutcome
from prognoval.kernels.pairs import sum_lower_ranked
from prognoval.kernels.sums import dot_product
from prognoval.metrics.calibration_splines import inverse_cloglog
from prognoval.metrics.curve_areas import auc
from prognoval.metrics.recalibration import solve_shift
from prognoval.samples.linearization import LinearizedEstimate
from prognoval.samples.ranked_sample import RankedSample
from prognoval.samples.ranking import Ranking
from prognoval.samples.time_grid import build_time_grid
from prognoval.stats.cox import CoxModel

_MAX_TIED_PAIR_PROPORTION = 0.01
"""A proportion of the comparable pairs, at which the expected C is too low by about 0.002."""
_MAX_INDEX_RANGE = 500
_SHIFT_STEP = 1e-3
"""The step of the finite difference in the index."""


def estimate_expected_auc(sample: RankedSample) -> LinearizedEstimate:
    """Return the AUC with each patient as a case of weight risk, and a control of 1 - risk."""
    risk, row_count = sample.ranking.values, sample.counts.size
    if (
        not (expected_cases := dot_product(sample.counts, risk))
        or expected_cases == sample.patient_count
    ):
        raise NotEstimableError("every predicted risk is 0, or every one is 1")
    outcome_weights = np.column_stack([risk, 1 - risk])
    is_case = np.tile([True, False], row_count)
    time_grid, time_index = build_time_grid(EventOutcome(is_case.view(np.int8)), None)
    ranking = Ranking(sample.ranking.prediction, sample.ranking.order.repeat(2), risk.repeat(2))
    counts = (outcome_weights * sample.counts[:, None]).ravel()
    doubled_auc = auc(
        RankedSample(ranking, time_grid, time_index, is_case, counts, unweighted_counts=counts)
    )
    # Nobody is paired with themselves, which that AUC counts as a tie.
    pair_weight = expected_cases * (sample.patient_count - expected_cases)
    self_pair_weight = dot_product(np.square(sample.counts), risk * (1 - risk))
    if self_pair_weight >= pair_weight * (1 - 1e-12):
        raise NotEstimableError("there is no pair of patients")
    value = (doubled_auc.value * pair_weight - self_pair_weight / 2) / (
        pair_weight - self_pair_weight
    )

    def compute_influence() -> FloatArray:
        doubled_influence = doubled_auc.compute_influence()
        mixed: FloatArray = doubled_influence[::2] * risk + doubled_influence[1::2] * (1 - risk)
        return mixed

    return LinearizedEstimate.from_influence(min(value, 1.0), sample, compute_influence)


def estimate_recalibrated_auc(sample: RankedSample, *, is_logistic: bool) -> LinearizedEstimate:
    """Return the expected AUC once the intercept or baseline hazard gives the observed risk.

    The AUC at a horizon depends on the level of risk as well as on the coefficients, so only this
    value tests the coefficients. `is_logistic` shifts the logit, and otherwise the log hazard.
    """
    sample.check_both_outcomes()
    ranking = sample.ranking
    index, to_risk = (ranking.logit, expit) if is_logistic else (ranking.cloglog, inverse_cloglog)

    def compute_mean_risk(shift: float) -> LinearizedEstimate:
        return sample.estimate_mean(to_risk(index + shift))

    def compute_auc(shift: float) -> LinearizedEstimate:
        shifted = replace(ranking, values=to_risk(index + shift))
        return estimate_expected_auc(replace(sample, ranking=shifted))

    observed = sample.estimate_observed_risk()
    shift = solve_shift(lambda value: compute_mean_risk(value).value, observed.value)
    expected, mean_risk = compute_auc(shift), compute_mean_risk(shift)
    auc_change = compute_auc(shift - _SHIFT_STEP).value - expected.value
    risk_change = compute_mean_risk(shift - _SHIFT_STEP).value - mean_risk.value
    # The second term is 0, and carries the influence of estimating the shift.
    return expected + (observed - mean_risk).apply_delta_method(0.0, auc_change / risk_change)


def estimate_expected_c(sample: RankedSample) -> LinearizedEstimate:
    """Return the expected Harrell's C of a Cox model's index, under the follow-up of `sample`.

    At each event time, the model assigns the event to a patient at risk with probability
    proportional to exp(index). Summed over times, a pair's weight is the cumulative baseline hazard
    until the first of them leaves, and the pair is concordant when the higher index has the event.
    The influence function holds that baseline fixed.
    """
    if sample.time_grid.has_delayed_entry:
        raise NotEstimableError(
            "it does not allow for delayed entry. Pass --horizon, to use the AUC"
        )
    if sample.censoring:
        return sample.estimate_on_complete_cases(estimate_expected_c)
    index, counts = sample.ranking.values, sample.counts
    _check_tied_pair_proportion(sample)
    if index[-1] - index[0] > _MAX_INDEX_RANGE:
        raise NotEstimableError("the index is too widely spread. Check the inputs' units")
    centred = index - (index[0] + index[-1]) / 2
    cox = CoxModel.from_time_index(
        np.empty((0, index.size)), sample.time_index, sample.time_grid.is_case
    )
    hazard_increments = np.zeros(sample.time_grid.status.size)
    hazard_increments[sample.time_grid.is_case] = replace(
        cox, offset=centred, unweighted_counts=sample.unweighted_counts
    ).compute_hazard_increments(counts)
    baseline, hazard = np.cumsum(hazard_increments), np.exp(centred)
    self_pairs = counts * hazard * baseline.take(sample.time_index)
    all_exposure, lower_exposure = _sum_shared_exposure(sample, baseline, counts)
    all_hazard, lower_hazard = _sum_shared_exposure(sample, baseline, counts * hazard)
    concordant = hazard * lower_exposure + all_hazard - lower_hazard - self_pairs
    pairs = hazard * all_exposure + all_hazard - 2 * self_pairs
    if (total := dot_product(counts, pairs)) <= 1e-12 * dot_product(counts, self_pairs):
        raise NotEstimableError("there is no pair of patients")
    value = min(dot_product(counts, concordant) / total, 1.0)
    return LinearizedEstimate.from_influence(
        value, sample, lambda: 2 * (concordant - value * pairs) / total
    )


def _sum_shared_exposure(
    sample: RankedSample, baseline: FloatArray, amounts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each row's sums of `amounts` times `baseline` over the time shared at risk.

    The first array sums over all rows, and the second over those with a lower index, where a tie
    counts a half.
    """
    time_index, amounts_by_time = sample.time_index, sample.sum_by_time_index(amounts)
    row_baseline, amounts_at_risk = (
        baseline.take(time_index),
        np.cumsum(amounts_by_time[::-1])[::-1],
    )
    earlier_exposure = np.cumulative_sum(amounts_by_time * baseline, include_initial=True)[:-1]

    def sum_lower_ranked_earlier_rows(values: FloatArray, order: np.ndarray) -> FloatArray:
        sums, tree = np.zeros(time_index.size), np.zeros(baseline.size + 2)
        is_requested = np.ones(time_index.size, np.bool_)
        sum_lower_ranked(values, order, is_requested, sample.ranking.is_tie_end, tree, sums)
        return sums

    tie_ends = np.flatnonzero(sample.ranking.is_tie_end)
    cumulative_amounts = np.append(0, np.cumsum(amounts)[tie_ends])
    all_lower = np.repeat(
        (cumulative_amounts[:-1] + cumulative_amounts[1:]) / 2, np.diff(tie_ends, prepend=-1)
    )
    lower_at_risk = all_lower - sum_lower_ranked_earlier_rows(amounts, time_index)
    all_exposure = (earlier_exposure + baseline * amounts_at_risk).take(time_index)
    lower_earlier_exposure = sum_lower_ranked_earlier_rows(amounts * row_baseline, time_index)
    return all_exposure, lower_earlier_exposure + row_baseline * lower_at_risk


def _check_tied_pair_proportion(sample: RankedSample) -> None:
    counts = sample.unweighted.event_table.counts
    events = counts * sample.time_grid.case_indicator
    comparable = dot_product(events, counts.sum() - np.cumsum(counts))
    if dot_product(events, np.maximum(events - 1, 0)) / 2 > _MAX_TIED_PAIR_PROPORTION * comparable:
        raise NotEstimableError("too many events share a time. Pass --horizon, to use the AUC")
