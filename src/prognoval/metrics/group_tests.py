"""Tests of a difference, and of a trend, in the event rates of risk groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, gammaln

from prognoval.core.arrays import FloatArray
from prognoval.kernels.follow_up import COMPETING
from prognoval.samples.event_table import EventTable
from prognoval.stats.life_table import divide_or_zero

_SMALL_EXPECTED_COUNT = 5
_MAX_TABLE_COUNT = 2_000_000


@dataclass(frozen=True)
class HypothesisTest:
    """The name and result of one test."""

    name: str
    p_value: float | None
    """None when the groups hold no information, as with no events."""
    chi_square: float | None = None
    degrees_of_freedom: int | None = None


def compute_group_tests(groups: Sequence[EventTable]) -> tuple[HypothesisTest, HypothesisTest]:
    """Return a test of any difference between `groups`, and one of a linear trend."""
    time_grid = groups[0].time_grid
    counts = np.array([group.counts for group in groups])
    if not time_grid.is_time_to_event:
        return _compute_proportion_tests(counts[:, 0], counts.sum(axis=1))
    at_risk = np.array([group.at_risk for group in groups])
    if not time_grid.has_competing_events:
        cases = time_grid.is_case
        return compute_group_score_tests(
            "Log-rank", *_compute_log_rank_scores(counts[:, cases], at_risk[:, cases])
        )
    starts = np.flatnonzero(np.append(True, np.diff(time_grid.time) > 0))
    events, competing = (
        np.add.reduceat(np.where(cell_mask, counts, 0.0), starts, axis=1)
        for cell_mask in (time_grid.is_case, time_grid.status == COMPETING)
    )
    has_event = (events + competing).any(axis=0)
    return compute_group_score_tests(
        "Gray",
        *_compute_gray_scores(
            events[:, has_event], competing[:, has_event], at_risk[:, starts[has_event]]
        ),
    )


def compute_group_score_tests(
    name: str, excess: FloatArray, covariance: FloatArray
) -> tuple[HypothesisTest, HypothesisTest]:
    """Return the overall and trend tests, from each group's observed minus expected events."""

    def compute_test(label: str, contrasts: FloatArray) -> HypothesisTest:
        eigenvalues, eigenvectors = np.linalg.eigh(contrasts @ covariance @ contrasts.T)
        is_informative = eigenvalues > 1e-10 * max(eigenvalues[-1], 1)
        if not is_informative.any():
            return HypothesisTest(label, None)
        scores = (contrasts @ excess) @ eigenvectors[:, is_informative]
        statistic, degrees_of_freedom = (
            float((scores**2 / eigenvalues[is_informative]).sum()),
            scores.size,
        )
        return HypothesisTest(
            label, float(chdtrc(degrees_of_freedom, statistic)), statistic, degrees_of_freedom
        )

    trend = np.arange(excess.size, dtype=np.float64)[None]
    return compute_test(f"{name} test", np.eye(excess.size)[1:]), compute_test(
        f"{name} test for trend", trend
    )


def _compute_multinomial_covariance(proportions: FloatArray, weights: FloatArray) -> FloatArray:
    return np.diag(proportions @ weights) - (proportions * weights) @ proportions.T


def _compute_proportion_tests(
    events: FloatArray, patient_counts: FloatArray
) -> tuple[HypothesisTest, HypothesisTest]:
    """Return Pearson's chi-square test, or Fisher's if sparse, and the Cochran-Armitage test."""
    risk, proportions = events.sum() / patient_counts.sum(), patient_counts / patient_counts.sum()
    variance = np.array([patient_counts.sum() * risk * (1 - risk)])
    covariance = _compute_multinomial_covariance(proportions[:, None], variance)
    overall, trend = compute_group_score_tests(
        "Chi-square", events - risk * patient_counts, covariance
    )
    is_sparse = patient_counts.min() * min(risk, 1 - risk) < _SMALL_EXPECTED_COUNT
    if overall.p_value is not None and (is_sparse or events.size == 2):
        exact_p_value = compute_fisher_p_value(events, patient_counts)
        overall = (
            overall
            if exact_p_value is None
            else HypothesisTest("Fisher's exact test", exact_p_value)
        )
    return overall, trend


def compute_fisher_p_value(events: FloatArray, patient_counts: FloatArray) -> float | None:
    """Return the P value of Fisher's exact test, or None if there are too many tables."""

    def compute_log_binomial(size: float, successes: FloatArray) -> FloatArray:
        return gammaln(size + 1) - gammaln(successes + 1) - gammaln(size - successes + 1)

    if 2 * events.sum() > patient_counts.sum():
        events = patient_counts - events
    total, sizes = events.sum(), np.sort(patient_counts)
    partial_totals, log_weights = np.zeros(1), np.zeros(1)
    for size in sizes[:-1]:
        if partial_totals.size * (min(size, total) + 1) > _MAX_TABLE_COUNT:
            return None
        group_events = np.arange(min(size, total) + 1)
        partial_totals, log_weights = (
            np.add.outer(partial_totals, group_events),
            np.add.outer(log_weights, compute_log_binomial(size, group_events)),
        )
        partial_totals, log_weights = (
            partial_totals[partial_totals <= total],
            log_weights[partial_totals <= total],
        )
    is_feasible = total - partial_totals <= sizes[-1]
    log_weights = log_weights[is_feasible] + compute_log_binomial(
        sizes[-1], total - partial_totals[is_feasible]
    )
    observed = math.fsum(
        compute_log_binomial(size, event_count)
        for size, event_count in zip(patient_counts, events, strict=True)
    )
    probabilities = np.exp(log_weights - log_weights.max())
    return float(probabilities[log_weights <= observed + 1e-7].sum() / probabilities.sum())


def _compute_log_rank_scores(
    cases: FloatArray, at_risk: FloatArray
) -> tuple[FloatArray, FloatArray]:
    total_cases, total_at_risk = cases.sum(axis=0), at_risk.sum(axis=0)
    proportions = divide_or_zero(at_risk, total_at_risk)
    variance = total_cases * divide_or_zero(total_at_risk - total_cases, total_at_risk - 1)
    return cases.sum(axis=1) - proportions @ total_cases, _compute_multinomial_covariance(
        proportions, variance
    )


def _compute_gray_scores(
    cases: FloatArray, competing: FloatArray, at_risk: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return Gray's (1988) scores for equal cumulative incidence. Arrays are groups by times."""
    survival = np.cumprod(1 - divide_or_zero(cases + competing, at_risk), axis=1)
    survival_before = np.hstack([np.ones((len(cases), 1)), survival[:, :-1]])
    uncensored = divide_or_zero(at_risk, survival_before)
    increments = divide_or_zero(cases, uncensored)
    subdistribution_at_risk = uncensored * (1 - np.cumsum(increments, axis=1) + increments)
    total_cases, total_uncensored = cases.sum(axis=0), uncensored.sum(axis=0)
    excess = (
        cases.sum(axis=1)
        - divide_or_zero(subdistribution_at_risk, subdistribution_at_risk.sum(axis=0)) @ total_cases
    )

    pooled_increment = divide_or_zero(total_cases, total_uncensored)
    pooled_survival = 1 - np.cumsum(pooled_increment)
    pooled_hazard = divide_or_zero(pooled_increment, pooled_survival + pooled_increment)
    covariance = np.zeros((len(cases), len(cases)))
    for group, group_uncensored in enumerate(uncensored):
        # An event in this group changes each score directly, and through later risk sets.
        direct_effect = -uncensored * divide_or_zero(group_uncensored, total_uncensored)
        direct_effect[group] += group_uncensored
        cumulative_effect = np.cumsum(direct_effect * pooled_hazard, axis=1)
        later_effect = cumulative_effect[:, -1:] - cumulative_effect
        competing_effect = later_effect * divide_or_zero(pooled_survival, survival[group])
        case_effect = direct_effect + later_effect - competing_effect
        case_ties = divide_or_zero(
            np.maximum(total_cases - 1, 0), total_uncensored * survival_before[group] - 1
        )
        competing_ties = divide_or_zero(np.maximum(competing[group] - 1, 0), at_risk[group] - 1)
        case_variance = (1 - case_ties) * divide_or_zero(pooled_increment, group_uncensored)
        competing_variance = (1 - competing_ties) * divide_or_zero(
            competing[group], group_uncensored**2
        )
        covariance += (case_effect * case_variance) @ case_effect.T
        covariance += (competing_effect * competing_variance) @ competing_effect.T
    return excess, covariance
